"""A streamed table gives what the same table gives in memory, which the other tests hold to outside values."""

import os
import pickle

import numpy as np
import polars as pl
import pytest
from support import refusal
from tables.agreement import FIT, SCRIPTS, differences, results, write_tables

import residql
from residql.tables.block import Needs
from residql.tables.paths import Files
from residql.tables.reading import read_table
from residql.tables.reading.spans import ByteRange


@pytest.fixture
def folder(tmp_path, monkeypatch):
    write_tables(tmp_path)
    monkeypatch.setattr("residql.tables.reading.delimited.PART_ROWS", 40)
    monkeypatch.setattr("residql.tables.reading.columnar.PART_ROWS", 70)
    return tmp_path


@pytest.fixture
def streamed(monkeypatch):
    monkeypatch.setenv("RESIDQL_STREAM_ABOVE", "1kB")


@pytest.mark.parametrize("script", SCRIPTS, ids=range(len(SCRIPTS)))
def test_every_statement_agrees_with_memory(folder, request, script):
    held = results(script, folder)
    request.getfixturevalue("streamed")
    assert differences(results(script, folder), held) == []


@pytest.mark.parametrize("path", ["d.parquet", "p*.parquet", "p*.csv.gz"])
def test_rows_are_numbered_and_lagged_across_files(folder, request, path):
    script = "fit y ~ lag(x, 110) + g; show residuals"
    held = results(script, folder)
    request.getfixturevalue("streamed")
    assert differences(results(script, folder, path), held) == []


def test_size_decides_and_load_says_so(folder, monkeypatch):
    assert read_table(Files(folder), "d.csv").source.in_memory
    monkeypatch.setenv("RESIDQL_STREAM_ABOVE", "0.001 MB")
    table = read_table(Files(folder), "d.csv")
    assert not table.source.in_memory
    assert "streamed" in table.notes[0]
    monkeypatch.setenv("RESIDQL_STREAM_ABOVE", "lots")
    assert "must be a size" in refusal('load "d.csv"', folder)


@pytest.mark.parametrize("path", ["d.csv", "d.parquet"])
def test_a_pass_reads_only_the_columns_that_it_needs(folder, streamed, path):
    table = read_table(Files(folder), path)
    assert set(table.map(lambda block: tuple(block.chunk.frame.columns), Needs(frozenset("xg")))) == {("x", "g")}
    assert np.concatenate(list(table.map(lambda block: block.rows, Needs()))).tolist() == list(range(1, 241))


def test_per_row_output_is_made_as_it_is_read(folder, streamed, monkeypatch):
    monkeypatch.setattr("residql.engine.fold._WAVE", 2)
    rows = residql.run(f'load "d.csv"; {FIT}; predict', files=folder)[-1].rows
    reads, read = [], ByteRange.read
    monkeypatch.setattr(ByteRange, "read", lambda span, *rest: reads.append(span.start) or read(span, *rest))
    assert rows.head(3)["row"].to_list() == [1, 2, 3]
    assert len(reads) <= 2


def test_per_row_output_streams_to_its_file(folder, request):
    held = residql.run(f'load "d.csv"; {FIT}; smear predict', files=folder)[-1].table
    request.getfixturevalue("streamed")
    residql.run(f'load "d.csv"; {FIT}; smear predict to "out.parquet"', files=folder)
    assert differences(pl.read_parquet(folder / "out.parquet").to_dicts(), held.to_dicts()) == []


@pytest.mark.parametrize(
    ("path", "file"), [("d.csv", "d.csv"), ("p*.parquet", "p10.parquet"), ("p*.csv.gz", "p11.csv.gz")]
)
@pytest.mark.parametrize("change", ["rewritten", "removed"])
def test_a_file_that_changes_between_passes_is_an_error(folder, streamed, path, file, change):
    session = residql.Session(files=folder)
    session.run(f'load "{path}"; {FIT}')
    before = os.stat(folder / file)
    if change == "removed":
        (folder / file).unlink()
    else:  # to the same size, with its old time put back
        (folder / file).write_bytes((folder / file).read_bytes().replace(b"1", b"2"))
        os.utime(folder / file, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(residql.ResidqlError, match=f'"{file}" has changed'):
        session.run("refit . ~ x")


def test_labels_and_constants_are_judged_on_every_part(tmp_path, streamed, small_parts):
    rows = "".join(f"n{row % 199},id{row},{'b' if row == 150 else 'a'},a\n" for row in range(200))
    (tmp_path / "d.csv").write_text("name,id,rare,same\n" + rows)
    table = read_table(Files(tmp_path), "d.csv")
    assert table.labels([151]) == {151: "id150"}
    assert [table.useless(table.columns[name]) for name in ("rare", "same")] == [None, "has only one value"]


def test_a_source_travels_without_its_parts(folder, streamed):
    assert len(pickle.dumps(read_table(Files(folder), "d.csv").source)) < 1000


def test_blocks_of_a_file_in_memory_share_its_numbers(tmp_path):
    pl.DataFrame({"x": np.random.default_rng(1).normal(size=400_000)}).write_csv(tmp_path / "d.csv")
    table = read_table(Files(tmp_path), "d.csv")
    chunks = [chunk.to_numpy() for chunk in table.source.frame["x"].get_chunks()]
    blocks = list(table.map(lambda block: block.column("x").data, Needs(frozenset("x"))))
    shared = [len(block) for block in blocks if any(np.shares_memory(block, chunk) for chunk in chunks)]
    assert sum(map(len, blocks)) == 400_000
    assert sum(shared) > 300_000


def test_little_memory_lowers_the_size_that_is_held(folder, monkeypatch):
    monkeypatch.setattr("residql.tables.streaming.memory_allowed", lambda: 4 * (folder / "d.csv").stat().st_size)
    assert not read_table(Files(folder), "d.csv").source.in_memory
