import gzip
import io
import struct
import zipfile
from pathlib import Path

import polars as pl
import pytest
from support import last, refusal

CSV, COLUMNS = "x;y\n1;2,5\n2;3,5\n", {"x": [1, 2], "y": [2.5, 3.5]}


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def test_the_one_table_among_its_notes(load, tmp_path):
    beside = {"README.txt": "About", "codebook.pdf": "%PDF", "__MACOSX/data/._d.csv": "\0", "about.json": "{}"}
    assert load(zipped({**beside, "data/": "", "../data/d.csv": CSV}), name="d.zip").columns == COLUMNS
    assert load(zipped({"README.txt": "About", "d.txt": CSV}), name="d.zip").columns == COLUMNS
    assert [path.name for path in tmp_path.iterdir()] == ["d.zip"]


@pytest.mark.parametrize("kind", ["xlsx", "parquet", "json"])
def test_any_format_may_be_inside(load, kind):
    getattr(pl.DataFrame(COLUMNS), f"write_{kind.replace('xlsx', 'excel')}")(inner := io.BytesIO())
    assert load(zipped({f"d.{kind}": inner.getvalue()}), name="d.zip").columns == COLUMNS


def test_a_zipped_stata_file(tmp_path):
    (tmp_path / "d.zip").write_bytes(zipped({"d.dta": (Path(__file__).parent / "samples/survey.dta").read_bytes()}))
    assert last('fit y ~ size on "d.zip"', tmp_path)["n"] == 5


def test_one_of_several_tables_is_chosen_by_name(load, tmp_path):
    assert load(zipped({"a.csv": "z\n1\n", "b.csv": CSV}), 'sheet = "b.csv"', "d.zip").columns == COLUMNS
    assert '"a.csv" or "b.csv"' in refusal('load "d.zip"', tmp_path)


def test_the_unpacked_size_is_limited_whatever_the_header_says(tmp_path, monkeypatch):
    monkeypatch.setattr("residql.limits.UNPACKED_BYTES", 1000)
    honest = zipped({"d.csv": "x\n" + "1\n" * 5000})
    (tmp_path / "d.zip").write_bytes(honest)
    assert "10,002 bytes, and the limit is 1,000" in refusal('load "d.zip"', tmp_path)
    (tmp_path / "d.zip").write_bytes(honest.replace(struct.pack("<I", 10_002), struct.pack("<I", 10)))
    assert "could not be read" in refusal('load "d.zip"', tmp_path)
    (tmp_path / "d.rds").write_bytes(gzip.compress(bytes(5000)))
    assert "the limit is 1,000" in refusal('load "d.rds"', tmp_path)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (zipped({}), "no table"),
        (zipped({"inner.zip": zipped({"d.csv": CSV})}), "no table"),
        (zipped({"d.csv": gzip.compress(CSV.encode())}), "packed twice"),
        (zipped({"d.csv": CSV})[:-30], "could not be read"),
        (zipped({"d.csv": CSV}, zipfile.ZIP_STORED).replace(b"2,5", b"2,6"), "could not be read"),
        (zipped({"d.csv": CSV}, zipfile.ZIP_BZIP2), "Deflate"),
        (zipped({"d.csv": CSV}).replace(b"\x14\0\0\0\x08\0", b"\x14\0\x01\0\x08\0"), "password"),
        (b"x,y\n1,2\n", "could not be read"),
    ],
    ids=range(8),
)
def test_a_zip_that_cannot_be_read(tmp_path, content, said):
    (tmp_path / "d.zip").write_bytes(content)
    assert said in refusal('load "d.zip"', tmp_path)
