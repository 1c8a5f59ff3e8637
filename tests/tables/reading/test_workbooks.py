"""What only a workbook can hold: merged cells, durations, errors and cells far away."""

from contextlib import contextmanager
from datetime import date, datetime
from zipfile import ZipFile

import pytest
import xlsxwriter

import residql

ROWS = [[k + 1, k * 7 % 5 + 0.5] for k in range(6)]
X, Y = map(list, zip(*ROWS, strict=True))


@contextmanager
def sheet_of(folder, rows=(["x", "y"], *ROWS), left=0, **options):
    with xlsxwriter.Workbook(folder / "d.xlsx", options) as book:
        sheet = book.add_worksheet("Data & more")
        for position, row in enumerate(rows):
            sheet.write_row(position, left, row)
        yield book, sheet


def read(folder):
    (loaded,) = residql.run('load "d.xlsx"', files=folder)
    return loaded.table.to_dict(as_series=False), " ".join(loaded.notes)


def test_a_merged_cell_stands_in_each_of_its_rows(tmp_path):
    with sheet_of(tmp_path, [[], ["x", "y"], *ROWS], left=3) as (_, sheet):
        for cells, value in {"B1:B2": "site", "C1:C2": "dose", "D1:E1": "Figures", "B3:B6": "north"}.items():
            sheet.merge_range(cells, value)
        sheet.merge_range("C3:C4", 10)
        sheet.merge_range("C5:C8", 20)
        sheet.write("B7", "south")
        sheet.merge_range("B10:E11", "Source: made up")
    site, dose = [*["north"] * 4, "south", None], [10, 10, 20, 20, 20, 20]
    assert read(tmp_path)[0] == {"site": site, "dose": dose, "x": X, "y": Y}


@pytest.mark.parametrize("form", ["[h]:mm:ss", "h:mm", "mm:ss.0", "[mm]:ss"])
@pytest.mark.parametrize("date_1904", [False, True])
def test_durations_are_seconds(tmp_path, form, date_1904):
    seconds = [0, 90.5, 1500, 43_200, 90_000, 200_000]
    with sheet_of(tmp_path, date_1904=date_1904) as (book, sheet):
        sheet.write_column("C1", ["taken", *(own / 86_400 for own in seconds)], book.add_format({"num_format": form}))
    columns, notes = read(tmp_path)
    assert columns["taken"] == seconds
    assert "in seconds" in notes


def test_dates_keep_their_times(tmp_path):
    moments = [datetime(2024, 3, 1 + k, 6 * k % 24) for k in range(6)]
    with sheet_of(tmp_path, default_date_format="d/m/yy h:mm") as (_, sheet):
        sheet.write_column("C1", ["at", *moments])
    assert read(tmp_path)[0]["at"] == moments


@pytest.mark.parametrize("error", ["#SPILL!", "#CALC!", "#N/A", "#BUSY!", "#GETTING_DATA", "#FIELD!"])
def test_an_error_is_missing(tmp_path, error):
    with sheet_of(tmp_path) as (_, sheet):
        sheet.write_formula("B3", "=1/0", None, "#DIV/0!")
    with ZipFile(tmp_path / "d.xlsx") as old:
        parts = {name: old.read(name).replace(b"#DIV/0!", error.encode()) for name in old.namelist()}
    with ZipFile(tmp_path / "d.xlsx", "w") as new:
        for name, part in parts.items():
            new.writestr(name, part)
    assert read(tmp_path)[0]["y"] == [Y[0], None, *Y[2:]]


@pytest.mark.parametrize("cell", ["XFD1048576", "CA1000000", "A1048576", "XFD3", "XFD1", "Z900"])
@pytest.mark.parametrize("value", ["x", 1, " "])
def test_a_stray_cell_far_away_is_left_out(tmp_path, cell, value):
    with sheet_of(tmp_path) as (_, sheet):
        sheet.write(cell, value)
    assert read(tmp_path)[0] == {"x": X, "y": Y}


def test_cells_scattered_over_a_whole_sheet_are_refused(tmp_path):
    with sheet_of(tmp_path) as (_, sheet):
        for k in range(1, 300):
            sheet.write(900 * k, 50 * k, k)
    with pytest.raises(residql.ResidqlError, match=r"mostly empty.*VCA269101"):
        read(tmp_path)


@pytest.mark.parametrize("repeats", [1, 200])
def test_a_second_table_is_left_out(tmp_path, repeats):
    with sheet_of(tmp_path, [["x", "y"], *ROWS * repeats, [], ["Last year"], ["x", "y"], *ROWS]):
        pass
    columns, notes = read(tmp_path)
    assert columns["y"] == Y * repeats
    assert f"header = {6 * repeats + 4}" in notes


@pytest.mark.parametrize(
    ("names", "last"), [([2023, 2024], "2024"), ([date(2024, 1, 1), date(2024, 2, 1)], "2024-02-01")]
)
def test_years_and_dates_can_be_names(tmp_path, names, last):
    rows = [
        ["Prices"],
        ["geo", *names],
        ["AA", ":", ":"],
        *([f"T{x}", x, y] for x, y in ROWS),
        [],
        [":", "not available"],
    ]
    with sheet_of(tmp_path, rows, default_date_format="mmm-yy"):
        pass
    assert read(tmp_path)[0][last] == [None, *Y]
