"""Parquet, Arrow, workbooks, globs, standard input and the options of `load`."""

import io
from datetime import date

import polars as pl
import pytest
import xlsxwriter
from support import last, refusal

import residql
from residql.tables.paths import Files

COLUMNS = {
    "^a$": [k / 3 for k in range(12)],
    "n": list(range(12)),
    "code": ["007", "012"] * 6,
    "day": [date(2024, 1, k + 1) for k in range(12)],
    "open": [True, False, None] * 4,
}


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for position, row in enumerate(rows):
                sheet.write_row(position, 0, row)


@pytest.mark.parametrize(
    ("name", "write"), [("d.parquet", "write_parquet"), ("d.arrow", "write_ipc"), ("d.arrows", "write_ipc_stream")]
)
def test_typed_files_keep_their_types(load, tmp_path, name, write):
    getattr(pl.DataFrame(COLUMNS), write)(tmp_path / name)
    assert load(name=name).columns == COLUMNS
    assert load(name=name, options='missing = [0, "007"]').columns["n"][:2] == [None, 1]
    assert "does not apply" in refusal(f'load "{name}" with separator = ";"', tmp_path)


@pytest.mark.parametrize("name", ["d.parquet", "d.arrow", "d.xlsx"])
def test_a_damaged_file(tmp_path, name):
    (tmp_path / name).write_bytes(b"not what its name says")
    assert "could not be read" in refusal(f'load "{name}"', tmp_path)


def test_a_sheet_with_a_title_totals_and_a_cover(load, tmp_path, capfd, caplog):
    rows = [[None, *row] for row in [list(COLUMNS), *zip(*COLUMNS.values(), strict=True), ["Total", 66]]]
    workbook(tmp_path / "d.xlsx", Cover=[["Exported by Ann"]], Data=[[], [None, "Takings"], [], *rows], Blank=[])
    for options in ("", 'sheet = "data"', "sheet = 2, header = 4"):
        loaded = load(name="d.xlsx", options=options)
        assert loaded.columns == COLUMNS | {"^a$": pytest.approx(COLUMNS["^a$"], rel=1e-15)}
        assert "line 4" in loaded.notes
    assert 'Read the sheet "Data"' in load(name="d.xlsx").notes
    assert '"Cover", "Data" or "Blank"' in refusal('load "d.xlsx" with sheet = "x"', tmp_path)
    assert (capfd.readouterr().err, caplog.text) == ("", "")


def test_a_sheet_with_text_among_its_numbers(load, tmp_path):
    rows = [["a", "b", "c", "d"], [1.234, 1e-12, 1, 1], [2.345, "n/a", "few", True], [3.456, "2.5", 3, 3]]
    workbook(tmp_path / "d.xlsx", Data=rows)
    loaded = load(name="d.xlsx")
    assert (loaded.columns["a"], loaded.columns["b"]) == ([1.234, 2.345, 3.456], [1e-12, None, 2.5])
    assert (loaded.types["c"], loaded.types["d"]) == ("unusable", "unusable")
    assert load(name="d.xlsx", options='decimal = ","').columns["a"] == [1.234, 2.345, 3.456]


def test_a_glob_is_one_table_whose_columns_are_decided_together(load, tmp_path):
    (tmp_path / "p2.csv").write_text("code,y,day\n113,1,01/02/2024\n")
    (tmp_path / "p10.csv").write_text("Title\nday;y;code\n13/02/2024;2.5;007\n")
    (tmp_path / "p11.csv").write_text("code,y,day\n")
    (tmp_path / "p12.csv").write_text("")
    loaded = load(name="p*.csv")
    assert loaded.columns == {"code": ["113", "007"], "y": [1, 2.5], "day": [date(2024, 2, 1), date(2024, 2, 13)]}
    assert '"p12.csv", which is empty' in loaded.notes
    (tmp_path / "p12.csv").write_text("code,y,day\n114,?,14/02/2024\n115,3,15/02/2024\n")
    assert 'row 3 (in "p12.csv") has "?"' in refusal('fit y ~ 1 on "p*.csv"', tmp_path)
    (tmp_path / "p13.csv").write_text("code,z,day\n114,1,14/02/2024\n")
    assert '`y`, but "p13.csv" does not' in refusal('load "p*.csv"', tmp_path)


def test_parquet_files_whose_types_differ(load, tmp_path):
    pl.DataFrame({"x": [1, 2], "z": [1, 2]}).write_parquet(tmp_path / "a.parquet")
    pl.DataFrame({"z": ["u"], "x": [2.5]}).write_parquet(tmp_path / "b.parquet")
    loaded = load(name="*.parquet")
    assert (loaded.columns["x"], loaded.types["z"]) == ([1, 2, 2.5], "unusable")


def test_standard_input(tmp_path):
    files = Files(tmp_path, confined=False, stdin=io.BytesIO(b"x;y\n1;2,5\n2;3,5\n3;5\n"))
    assert last('load "-"; fit y ~ x', files)["n"] == 3
    assert "only once" in refusal('load "-"', files)
    assert "not available" in refusal('load "-"', tmp_path)


def test_a_path_is_read_once_unless_its_file_changes(tmp_path):
    (tmp_path / "d.csv").write_text("x,y\n1,2\n2,3\n3,5\n")
    session = residql.Session(files=tmp_path)
    session.run('derive z = x^2 on "d.csv"')
    assert session.run('fit y ~ z on "d.csv"')[0].to_dict()["n"] == 3
    (tmp_path / "d.csv").write_text("x,y\n1,2\n2,3\n3,5\n4,4\n")
    fit = session.run('fit y ~ x on "d.csv"')[0].to_dict()
    assert fit["n"] == 4
    assert "has changed" in fit["notes"][0]


def test_a_table_knows_its_files_and_how_to_load_it_again(tmp_path):
    (tmp_path / "my data.csv").write_text("x,y\n1,?\n2,3\n")
    session = residql.Session(files=tmp_path)
    session.run("load 'my data.csv' with missing = ['?', -9]")
    table = session.workspace.tables["my data"]
    assert table.files == (tmp_path.resolve() / "my data.csv",)
    assert last(table.script[0], tmp_path)["types"] == ["number", "number"]


@pytest.mark.parametrize(
    "option",
    [
        'separator = "ab"',
        'decimal = ";"',
        'encoding = "klingon"',
        'encoding = "zlib"',
        "header = 0",
        "header = 99",
        'dates = "dd/mm/yyyy"',
        'dates = "%Y %H"',
        "sheet = 1",
        "missing = x + 1",
        'text = "z"',
    ],
)
def test_a_bad_option_is_refused_by_name(tmp_path, option):
    (tmp_path / "d.csv").write_text("x,y\n1,2\n")
    assert f"`{option.split()[0]}`" in refusal(f'load "d.csv" with {option}', tmp_path)
