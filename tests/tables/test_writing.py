import csv
import gzip
import json
import os
import subprocess
import sys
import zipfile
from datetime import date, datetime, time, timedelta
from xml.etree import ElementTree

import fastexcel
import numpy as np
import polars as pl
import pytest
from support import last, refusal

import residql
from residql.tables.paths import Files
from residql.tables.rows import Rows
from residql.tables.writing import write_rows

READERS = {
    "csv": pl.read_csv,
    "csv.gz": pl.read_csv,
    "tsv": lambda path: pl.read_csv(path, separator="\t"),
    "parquet": pl.read_parquet,
    "xlsx": lambda path: pl.DataFrame(fastexcel.read_excel(path).load_sheet(0)),
    "json": lambda path: pl.DataFrame(json.loads(path.read_text(), parse_constant=pytest.fail)),
}
FORMATS = pytest.mark.parametrize("ending", READERS)
FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "{=1}", "http://example.invalid", "<r>&</r>"]


def batched(*frames):
    return Rows(lambda: iter(frames), sum(frame.height for frame in frames))


def written(folder, ending, *frames):
    write_rows(batched(*frames), path := folder / f"out.{ending}")
    return path


def cells(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@FORMATS
def test_numbers_come_back_bit_for_bit(tmp_path, ending):
    random = np.random.default_rng(1)
    frame = pl.DataFrame({"x": random.normal(size=300) * 10.0 ** random.integers(-300, 300, 300), "n": range(300)})
    path = written(tmp_path, ending, frame[:0], frame[:100], frame[:0], frame[100:])
    assert READERS[ending](path).rows() == frame.rows()
    assert os.listdir(tmp_path) == [path.name]


@FORMATS
def test_odd_names_text_and_gaps_come_back(tmp_path, ending):
    frame = pl.DataFrame(
        {"^a$": [1.5, np.nan, None], "*": ['a,"b"\tc', "é\n日", None], "<b>": [True, None, False], "n": [1, 2, 3]}
    )
    assert READERS[ending](written(tmp_path, ending, frame)).to_dict(as_series=False) == {
        **frame.to_dict(as_series=False),
        "^a$": [1.5, None, None],
    }


@pytest.mark.parametrize("ending", ["csv", "parquet", "xlsx"])
def test_no_rows_leave_a_header(tmp_path, ending):
    back = READERS[ending](written(tmp_path, ending, pl.DataFrame({"a": [1.0], "b": ["x"]})[:0]))
    assert (back.columns, back.height) == (["a", "b"], 0)


def test_a_later_batch_may_need_wider_types(tmp_path):
    first = pl.DataFrame({"when": [date(2024, 1, 1)], "note": [None], "x": [1]})
    second = pl.DataFrame({"when": [datetime(2024, 1, 2, 12)], "note": ["late"], "x": [2.5]})
    expected = [(datetime(2024, 1, 1), None, 1.0), (datetime(2024, 1, 2, 12), "late", 2.5)]
    assert pl.read_parquet(written(tmp_path, "parquet", first, second)).rows() == expected
    assert pl.read_csv(written(tmp_path, "csv", first, second), try_parse_dates=True).rows() == expected


def test_lists_are_joined_in_flat_files_and_kept_in_others(tmp_path):
    frame = pl.DataFrame({"rows": [[23, 49], [], None], "deep": [{"a": 1}] * 3, "wait": [timedelta(hours=1)] * 3})
    assert cells(written(tmp_path, "csv", frame))[1:3] == [
        ["23, 49", '{"a": 1}', "1:00:00"],
        ["", '{"a": 1}', "1:00:00"],
    ]
    assert pl.read_excel(written(tmp_path, "xlsx", frame))["rows"].to_list() == ["23, 49", None, None]
    for ending in ("json", "parquet"):
        assert READERS[ending](written(tmp_path, ending, frame))["rows"].to_list() == [[23, 49], [], None]


def test_json_has_iso_dates_and_no_infinities(tmp_path):
    frame = pl.DataFrame({"t": [datetime(2024, 1, 2, 3)], "d": [date(2024, 1, 2)], "x": [np.inf], "c": [time(3)]})
    expected = [("2024-01-02T03:00:00.000000", "2024-01-02", None, "03:00:00")]
    assert READERS["json"](written(tmp_path, "json", frame)).rows() == expected
    assert json.loads(written(tmp_path, "json", frame[:0]).read_text()) == []


def test_formulas_in_a_csv_are_made_text_and_negative_numbers_are_not(tmp_path):
    text = [*FORMULAS[:6], "-5", "-1.5e3", "-", "a=b"]
    frame = pl.DataFrame({"=cmd": text, "x": [-1.5] * 10, "g": pl.Series(["=A1"] * 10, dtype=pl.Categorical)})
    header, *body = cells(written(tmp_path, "csv", frame))
    assert header == ["'=cmd", "x", "g"]
    assert [row[0] for row in body] == [f"'{cell}" for cell in text[:6]] + text[6:]
    assert {tuple(row[1:]) for row in body} == {("-1.5", "'=A1")}
    assert b"'=1+1" in gzip.decompress(written(tmp_path, "tsv.gz", frame).read_bytes())


def test_a_sheet_holds_text_as_it_is_with_no_formula_or_link(tmp_path):
    path = written(tmp_path, "xlsx", pl.DataFrame({"=cmd": FORMULAS}))
    sheet = ElementTree.fromstring(zipfile.ZipFile(path).read("xl/worksheets/sheet1.xml"))
    assert not {"f", "hyperlink"} & {node.tag.rpartition("}")[2] for node in sheet.iter()}
    assert ["".join(cell.itertext()) for cell in sheet.iterfind(".//{*}c")] == ["=cmd", *FORMULAS]


def test_what_excel_would_round_or_misdate_goes_in_as_text(tmp_path):
    frame = pl.DataFrame({"id": [2**60 + 1], "old": [date(1850, 1, 1)], "new": [date(2024, 2, 29)], "x": [-np.inf]})
    assert pl.read_excel(written(tmp_path, "xlsx", frame)).row(0) == (
        str(2**60 + 1),
        "1850-01-01",
        date(2024, 2, 29),
        "-inf",
    )


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        (Rows(lambda: pytest.fail("the rows were made"), 1_048_576), "1,048,576 rows"),
        (batched(pl.DataFrame({str(at): [1] for at in range(16_385)})), "16,385 columns"),
        (batched(pl.DataFrame({"a": ["x", "x" * 32_768]})), "row 3, column 1 .* 32,768 characters"),
    ],
)
def test_excels_limits_are_refused(tmp_path, rows, said):
    with pytest.raises(residql.ResidqlError, match=said):
        write_rows(rows, tmp_path / "out.xlsx")
    assert os.listdir(tmp_path) == []


@FORMATS
def test_a_failure_part_way_keeps_the_old_file(tmp_path, ending):
    def batches():
        yield pl.DataFrame({"a": [1]})
        raise residql.ResidqlError("row 2 is broken")

    (path := tmp_path / f"out.{ending}").write_text("old")
    with pytest.raises(residql.ResidqlError, match=r"^row 2 is broken$"):
        write_rows(Rows(batches, 2), path)
    assert (path.read_text(), os.listdir(tmp_path)) == ("old", [path.name])


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_running_out_of_room_is_a_plain_refusal(tmp_path):
    program = f"""
import resource, residql
session = residql.Session(files={str(tmp_path)!r})
session.run("table t: x = 1..20000, y = sqrt(x)")
resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
for ending in {list(READERS)}:
    try:
        session.run(f'show t to "out.{{ending}}"')
    except residql.ResidqlError as error:
        print(error.message)
"""
    done = subprocess.run([sys.executable, "-B", "-c", program], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == [f'"out.{ending}" was not written: file too large' for ending in READERS]
    assert (done.stderr, os.listdir(tmp_path)) == ("", [])


def test_to_writes_a_statements_rows(tmp_path):
    fit = last('fit dist ~ speed on cars to "fit.CSV"', tmp_path)
    assert pl.read_csv(tmp_path / "fit.CSV").to_dicts() == fit["coefficients"]
    assert 'Wrote "fit.CSV".' in fit["notes"]


@pytest.mark.parametrize(
    ("path", "said"), [("out.xls", "names no format"), ("out", ".csv, .tsv"), ("gone/out.csv", "no folder")]
)
def test_a_bad_destination_is_refused_before_the_work(tmp_path, path, said):
    assert said in refusal(f'fit no_such_column ~ speed on cars to "{path}"', tmp_path)


@pytest.fixture
def data(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "data.csv").write_text("x,y\n1,2\n2,5\n3,5\n")
    (tmp_path / "soft.csv").symlink_to("data.csv")
    (tmp_path / "hard.csv").hardlink_to(tmp_path / "data.csv")
    yield tmp_path
    assert (tmp_path / "data.csv").read_text() == "x,y\n1,2\n2,5\n3,5\n"


@pytest.mark.parametrize("spelling", ["data.csv", "./data.csv", "sub/../data.csv", "soft.csv", "hard.csv"])
def test_a_loaded_file_is_never_overwritten(data, spelling):
    assert "has loaded" in refusal(f'load "data.csv"; show cars to "{spelling}"', data)


@pytest.mark.parametrize(
    "earlier", ['load "data.csv" as t; table t: a = 1', 'describe "data.csv"', 'fit y ~ x on "soft.csv"']
)
def test_however_and_whenever_it_was_read(data, earlier):
    session = residql.Session(files=data)
    session.run(earlier)
    with pytest.raises(residql.ResidqlError, match="has loaded"):
        session.run('show cars to "data.csv"')


def test_nor_by_the_statement_that_reads_it_or_after_one_that_failed(data):
    assert "has loaded" in refusal('describe "data.csv" to "data.csv"', data)
    session = residql.Session(files=data)
    for script, said in (('fit z ~ x on "data.csv"', "no column"), ('show cars to "data.csv"', "has loaded")):
        with pytest.raises(residql.ResidqlError, match=said):
            session.run(script)


def test_nor_is_the_script(data):
    assert "is this script" in refusal('show cars to "soft.csv"', Files(data, script=data / "data.csv"))


def test_an_earlier_output_is_replaced(tmp_path):
    last('show cars to "out.csv"; show trees to "out.csv"', tmp_path)
    assert pl.read_csv(tmp_path / "out.csv").height == 31


def test_parquet_is_compressed_only_where_that_saves_room(tmp_path):
    noise = pl.DataFrame({"x": np.random.default_rng(1).normal(size=20_000)})
    assert pl.read_parquet(written(tmp_path, "parquet", noise)).equals(noise)
    wordy = noise.with_columns(
        note=pl.format("a remark that is the same in every row but for {}", pl.int_range(20_000))
    )
    assert written(tmp_path, "parquet", wordy).stat().st_size < wordy.estimated_size() / 2
