"""What each column is taken for. Expected values are those written into the file."""

from datetime import date, datetime

import pytest
from support import by_term, column, last, refusal

import residql


def table(cells, separator=";"):
    """The cells as the column `v`, beside the row numbers."""
    return f"k{separator}v\n" + "".join(f'{row}{separator}"{cell}"\n' for row, cell in enumerate(cells, 1))


@pytest.mark.parametrize(
    ("cells", "values", "said"),
    [
        (["1,234.5", "12", "1,234,567"], [1234.5, 12, 1234567], "thousands"),
        (["1.234,5", "12", "1.234"], [1234.5, 12, 1234], "decimal comma"),
        (["1\u00a0234,5", "1 000", "0,5"], [1234.5, 1000, 0.5], "thousands"),
        (["1'234.50", "2’000"], [1234.5, 2000], "thousands"),
        (["12,34,567", "1,00,000"], [1234567, 100000], "thousands"),
        (["0,250", "1,125"], [0.25, 1.125], "decimal comma"),
        (["$1,200.50", "-$3", "$-4", "($5.00)", "6"], [1200.5, -3, -4, -5, 6], "without the $"),
        (["3,50 €", "1.200,00 €"], [3.5, 1200], "without the €"),
        (["12%", "7.5 %", "-1%"], [12, 7.5, -1], "12% is 12"),
        (["12 kg", "7.5kg"], [12, 7.5], "without the kg"),
        (["\u22121.5", "2.5-", "(3)", "１２", "+1e3"], [-1.5, -2.5, -3, 12, 1000], ""),
        (["1.5", "", "NA", "NaN", "n/a", "NULL", ".", "#DIV/0!", "#N/A", "2"], [1.5, *[None] * 8, 2], ""),
        (["1760000000566000123", "1760000005433000456"], [1760000000566000123, 1760000005433000456], ""),
        (["3", "15", "07", "120", *["8"] * 9], [3, 15, 7, 120, *[8] * 9], ""),
        (["TRUE", "false", "NA"], [True, False, None], ""),
        (["007", "012", "113"], ["007", "012", "113"], "zeros in front"),
        (["900000000000000001", "900000000000000002"], ["900000000000000001", "900000000000000002"], "many digits"),
        (["red", "NA", "", " blue ", "null"], ["red", None, None, "blue", "null"], "NA as missing"),
        (["M", "F", "NA"], ["M", "F", None], "NA as missing"),
        (["EU", "NA", "AS"], ["EU", "NA", "AS"], "NA as a code"),
        (["caf\u00e9", "cafe\u0301", "St\u00a0Ives"], ["caf\u00e9", "caf\u00e9", "St Ives"], ""),
        (["East", "east", "West"], ["East", "east", "West"], '"East" and "east", which count as different'),
        (["10mg", "20mg", "placebo"], ["10mg", "20mg", "placebo"], ""),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"], ""),
    ],
)
def test_a_column_is_decided_as_a_whole(load, cells, values, said):
    loaded = load(table(cells))
    assert loaded.columns["v"] == values
    assert said in loaded.notes


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01-09", "2024-03-21"],
        ["2024/1/9", "2024/3/21"],
        ["09/01/2024", "21/03/2024"],
        ["1/9/2024", "3/21/2024"],
        ["1/9/24", "3/21/24"],
        ["9.1.2024", "21.03.2024"],
        ["9 Jan 2024", "21st March 2024"],
        ["09-JAN-24", "21MAR2024"],
        ["Jan. 9, 2024", "Thursday, March 21, 2024"],
        ["2024-01-09 00:00:00", "21/03/2024"],
        ["2024年1月9日", "2024年3月21日"],
    ],
)
def test_the_usual_spellings_of_dates(load, cells):
    assert load(table([*cells, "NA"])).columns["v"] == [date(2024, 1, 9), date(2024, 3, 21), None]


@pytest.mark.parametrize(
    "cell",
    [
        "2024-03-21T15:04:00",
        "2024-03-21 15:04",
        "3/21/2024 3:04 PM",
        "2024-03-21T15:04:00+01:00",
        "2024-03-21T15:04:00.000Z",
    ],
)
def test_times_of_day(load, cell):
    assert load(table([cell] * 2)).columns["v"] == [datetime(2024, 3, 21, 15, 4)] * 2


@pytest.mark.parametrize(
    ("cells", "words", "option", "values"),
    [
        (
            ["01/02/2024", "03/04/2024"],
            "day first or month first",
            'dates = "%m/%d/%Y"',
            [date(2024, 1, 2), date(2024, 3, 4)],
        ),
        (
            ["24-01-13", "24-01-14"],
            "day first or year first",
            'dates = "%y-%m-%d"',
            [date(2024, 1, 13), date(2024, 1, 14)],
        ),
        (["1.234", "2.500"], '"1.234" in row 1', 'decimal = ","', [1234, 2500]),
        (["1,234", "2,500"], '"1,234" in row 1', 'decimal = ","', [1.234, 2.5]),
        (["1", "?", "3"], 'row 2 has "?"', 'missing = "?"', [1, None, 3]),
        (["1", "2", "3+"], 'row 3 has "3+"', 'text = "v"', ["1", "2", "3+"]),
        (
            ["2024-01-09", "soon", "2024-01-10"],
            'row 2 has "soon"',
            'missing = "soon"',
            [date(2024, 1, 9), None, date(2024, 1, 10)],
        ),
    ],
)
def test_a_doubtful_column_is_refused_with_the_option_that_settles_it(load, tmp_path, cells, words, option, values):
    assert load(table(cells)).types["v"] == "unusable"
    said = refusal('fit k ~ v on "d.csv"', tmp_path)
    assert words in said
    assert option in said
    assert load(options=option).columns["v"] == values


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (["1.5", "2,5", "3.5"], 'row 2 has "2,5"'),
        (["$5", "€6"], "mixes units"),
        (["5%", "0.06"], "mixes units"),
        (["13/01/2024", "01/14/2024", "15/01/2024"], 'row 2 has "01/14/2024"'),
        (["2024-02-28", "2024-02-30", "2024-03-01"], 'row 2 has "2024-02-30"'),
    ],
)
def test_cells_are_never_read_each_in_its_own_way(load, tmp_path, cells, words):
    assert load(table(cells)).columns["v"] == cells
    assert words in refusal('fit k ~ v on "d.csv"', tmp_path)


def test_numbers_with_one_common_word_never_become_a_factor(tmp_path):
    (tmp_path / "d.csv").write_text(table(["<LOD"] * 12 + [f"{k}.5" for k in range(8)]))
    assert '"<LOD" (12 cells in all)' in refusal('fit k ~ v on "d.csv"', tmp_path)


def test_one_column_settles_the_others_in_its_file(load):
    loaded = load("a;b;c;d\n1.234;0,5;01/02/2024;13/02/2024\n2.500;1,5;03/04/2024;14/04/2024\n")
    assert loaded.columns["a"] == [1234, 2500]
    assert loaded.columns["c"] == [date(2024, 2, 1), date(2024, 4, 3)]


def test_a_comma_separator_stands_for_a_decimal_point(load):
    assert load('a,b\n"1,234",1.234\n"2,500",2.500\n').columns == {"a": [1234, 2500], "b": [1.234, 2.5]}
    assert load('a,b\n"1,2",1.234\n"2,5",2.500\n').types["b"] == "unusable"


def test_marks_for_missing_values(load):
    loaded = load("a,b,c\n-999,x,1.5\n2,none,-999.0\n3,y,?\n", 'missing = [-999, "none", "?"]')
    assert loaded.columns == {"a": [None, 2, 3], "b": ["x", None, "y"], "c": [1.5, None, None]}
    assert load(table(["EU", "NA"]), 'missing = "NA"').columns["v"] == ["EU", None]


def test_a_row_of_na_is_a_row(load):
    assert load("a,b\n1,2\nNA,NA\n\n3,4\n").columns["a"] == [1, None, 3]


def test_dates_written_as_plain_digits_need_their_format(load):
    loaded = load("d,n\n20240109,12\n20240321,13\n", 'dates = "%Y%m%d"')
    assert loaded.columns == {"d": [date(2024, 1, 9), date(2024, 3, 21)], "n": [12, 13]}


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(
    ("separator", "usual", "odd", "values"),
    [
        (",", "12", "2.5", [12, 2.5]),
        (",", "12", "NA", [12, None]),
        (",", "1.5", '"1,200.5"', [1.5, 1200.5]),
        (",", "10001", "02134", ["10001", "02134"]),
        (";", "1,5", "1.200,5", [1.5, 1200.5]),
        (";", "12", "1.200", "could be a decimal mark"),
        (",", "1.5", "twelve", 'row 90001 has "twelve"'),
    ],
)
def test_an_odd_cell_far_from_either_end(tmp_path, monkeypatch, streamed, separator, usual, odd, values):
    monkeypatch.setenv("RESIDQL_STREAM_ABOVE", "0" if streamed else "1GB")
    rows = f"1{separator}{usual}\n2{separator}{usual}\n"
    (tmp_path / "d.csv").write_text(f"k{separator}v\n{rows * 45_000}3{separator}{odd}\n{rows * 10_000}")
    session = residql.Session(files=tmp_path)
    loaded, fit = session.run('load "d.csv"; fit k ~ 1')
    assert fit.to_dict()["n"] == 110_001
    if isinstance(values, str):
        with pytest.raises(residql.ResidqlError, match=values):
            session.run("fit k ~ v")
    else:
        assert loaded.table["v"][89_999:90_001].to_list() == values


@pytest.mark.parametrize(("new", "estimates"), [("113\n", [30]), ("007\n113\n", [10, 30])])
def test_codes_match_between_files(tmp_path, new, estimates):
    (tmp_path / "d.csv").write_text("code,y\n007,9\n007,11\n012,19\n012,21\n113,29\n113,31\n")
    (tmp_path / "new.csv").write_text("code\n" + new)
    assert by_term(last('fit y ~ code on "d.csv"', tmp_path))["code[012]"] == pytest.approx(10)
    assert column(last('fit y ~ code on "d.csv"; predict on "new.csv"', tmp_path), "estimate") == pytest.approx(
        estimates
    )


def test_eight_digits_are_dates_where_the_name_says_so(load):
    rows = "".join(f"202402{day},202402{day},202402{day + 10}\n" for day in range(10, 30))
    found = load("OrderDate,batch,date\n" + rows + "NA,20240301,20240301\n")
    assert found.columns["OrderDate"][-2:] == [date(2024, 2, 29), None]
    assert (found.types["batch"], found.types["date"]) == ("number", "number")
    assert '`batch` as numbers; if they are dates, `load ... with dates = "%Y%m%d"`' in found.notes


@pytest.mark.parametrize(
    "zone", ["-08:00", "+0530", " -0800", "-08", " PST", " GMT-8", " UTC+5:30", "-08:00[America/Los_Angeles]"]
)
def test_a_time_keeps_its_clock_whatever_its_zone(load, zone):
    cells = [f"2024-01-05 20:00:00{zone}", f"2024-01-06 01:30:00{zone}"]
    evening, night = datetime(2024, 1, 5, 20), datetime(2024, 1, 6, 1, 30)
    assert load(table(cells)).columns["v"] == [evening, night]
    assert load(table(cells), 'dates = "%Y-%m-%d %H:%M:%S%z"').columns["v"] == [evening, night]


@pytest.mark.parametrize(
    "years",
    [range(1960, 1980), range(1926, 2024), range(1995, 2012), range(2025, 2046), range(1930, 1946), [1941, 1977, 2008]],
)
@pytest.mark.parametrize(("form", "option"), [("%d-%b-%y", ""), ("%m/%d/%y", ""), ("%d%m%y", 'dates = "%d%m%y"')])
def test_two_digit_years_stay_together(load, years, form, option):
    days = [date(year, 6, 15) for year in years]
    loaded = load(table([day.strftime(form) for day in days]), option)
    assert loaded.columns["v"] == days
    assert f"{years[0]} to {years[-1]}" in loaded.notes


def test_two_digit_years_of_more_than_a_century_are_refused(load):
    assert "centuries cannot be told" in load(table([f"15-Jun-{year % 100:02}" for year in range(1900, 2020)])).notes


@pytest.mark.parametrize(
    "form",
    ["%b-%Y", "%B %Y", "%b%Y", "%B, %Y", "%b-%y", "%b '%y", "%Y-%b", "%Y %b", "%Y-%m", "%Y/%m", "%m/%Y", "%YM%m"],
)
def test_a_month_is_its_first_day(load, form):
    months = [date(year, month, 1) for year in (1981, 1982) for month in range(1, 13)]
    assert load(table([month.strftime(form) for month in months])).columns["v"] == months


@pytest.mark.parametrize("form", ["1981Q{}", "1981-Q{}", "1981 q{}", "Q{} 1981"])
def test_a_quarter_is_its_first_day(load, form):
    assert load(table([form.format(k) for k in (1, 2, 4)])).columns["v"] == [date(1981, m, 1) for m in (1, 4, 10)]


@pytest.mark.parametrize("cells", [["Jun-01", "Jun-02", "Jun-03"], ["2009-10", "2010-11", "2011-12", "2012-13"]])
def test_days_without_a_year_and_seasons_are_no_months(load, cells):
    assert load(table(cells)).columns["v"] == cells


def test_a_format_may_have_no_day(load):
    assert load(table(["Jun-01", "Jun-02"]), 'dates = "%b-%y"').columns["v"] == [date(2001, 6, 1), date(2002, 6, 1)]


def test_durations_are_seconds(load):
    loaded = load(table(["0:25:00", "26:00:01.5", "5:30.25", "-0:00:10", "NA", "#SPILL!"]))
    assert loaded.columns["v"] == [1500, 93601.5, 330.25, -10, None, None]
    assert "in seconds" in loaded.notes
    assert load(table(["0:25:00", "DNF", "0:26:00"])).types["v"] == "unusable"
