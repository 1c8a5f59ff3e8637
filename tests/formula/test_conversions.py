"""`number`, `text` and `date`. Expected values are those written into the cells."""

from datetime import date, datetime

import pytest
from support import by_term, column, last, refusal

import residql


def converted(expr, cells):
    results = residql.run(f"derive out = {expr} on t; show t", tables={"t": {"v": cells}})
    return results[-1].table["out"].to_list()


@pytest.mark.parametrize(
    ("expr", "cells", "values"),
    [
        ("number(v)", ["007", " 1.5", "-2e3", None, "NA", ""], [7, 1.5, -2000, None, None, None]),
        ("number(v)", ["$1,200", "1,234.5", "(3)", "12%", "0:01:30"], [1200, 1234.5, -3, 12, 90]),
        ("number(v)", ["0.25", "1.5", "2.75", "3.5", "4.5", "5.5", "6.5"], [0.25, 1.5, 2.75, 3.5, 4.5, 5.5, 6.5]),
        ("number(v)", [True, False], [1, 0]),
        ("number(v)", [date(1970, 1, 11), date(1969, 12, 31)], [10, -1]),
        ("number(month(v))", [date(2024, 3, 5)], [3]),
        ("number(factor(v))", [30, 4], [30, 4]),
        ('if(text(v) = "few", 0, number(v))', ["3", "few"], [3, 0]),
        ("text(v)", [10, 2.5, None], ["10", "2.5", None]),
        ("text(v)", [date(2024, 3, 5)], ["2024-03-05"]),
        ("date(v)", ["2024-03-05", "5 Mar 2024", "13/03/2024", "NA"], [date(2024, 3, d) for d in (5, 5, 13)] + [None]),
        ("date(v)", [20240305, 2024, None], [date(2024, 3, 5), date(2024, 1, 1), None]),
        ("date(v)", ["2024-03-05T20:00-08:00"], [datetime(2024, 3, 5, 20)]),
        ('date(v, "%d/%m/%Y")', ["05/03/2024", None], [date(2024, 3, 5), None]),
        ('date(v, format = "%m/%d/%y")', ["05/03/65", "05/03/24"], [date(1965, 5, 3), date(2024, 5, 3)]),
        ('date(v, "%d%m%Y")', [1122024, 11022024], [date(2024, 12, 1), date(2024, 2, 11)]),
        ('date(v, "%Y%m")', [192607], [date(1926, 7, 1)]),
        ('date(v, "%Y")', [1926], [date(1926, 1, 1)]),
        ('date("1899-12-30") + v', [45356], [date(2024, 3, 5)]),
    ],
)
def test_a_conversion(expr, cells, values):
    assert converted(expr, cells) == values


@pytest.mark.parametrize(
    ("expr", "cells", "said"),
    [
        ("number(v)", ["1", "few", "3"], '"few" in row 2'),
        ("number(v)", ["1", "1,234"], "decimal mark"),
        ("number(v)", ["1.5", "2,5"], "decimal mark"),
        ("number(v)", ["5 kg", "5 lb"], '"5 kg" and other cells in rows 1'),
        ("date(v)", ["13/03/2024", "05/03/2024"], '"05/03/2024" in row 2'),
        ("date(v)", ["15-Jun-60"], "give its format"),
        ("date(v)", [20240305, 20240230], '"20240230" in row 2'),
        ("date(v)", [45356], 'date("1899-12-30") + v'),
        ('date(v, "%d/%m/%Y")', ["05/03/2024", "05/13/2024"], '"05/13/2024" in row 2'),
        ('date(v, "dd/mm/yyyy")', ["05/03/2024"], "no format for a date"),
        ('date(v, "%Y %H")', ["2024 10"], "no format for a date"),
        ("date(v, 3)", ["05/03/2024"], "no format for a date"),
    ],
)
def test_a_cell_that_will_not_convert_is_named(expr, cells, said):
    assert said in refusal(f"derive out = {expr} on t", t={"v": cells})


def test_a_cell_in_a_later_block_is_named_unless_its_row_is_left_out():
    t = {"v": ["01", "02"] * 20_000 + ["none"], "y": [3, 5] * 20_000 + [0]}
    assert '"none" in row 40001' in refusal("fit y ~ number(v) on t", t=t).replace(",", "")
    assert by_term(last('fit y ~ number(v) on t where text(v) != "none"', t=t))["number(v)"] == pytest.approx(2)


def test_a_format_settles_a_file_s_doubtful_dates_and_new_rows_follow(tmp_path):
    (tmp_path / "d.csv").write_text("d,hour,y\n01/02/2024,01,3\n02/02/2024,04,10\n04/02/2024,02,8\n05/02/2024,09,23\n")
    (tmp_path / "new.csv").write_text("d,hour\n06/02/2024,10\n")
    script = 'fit y ~ date(d, "%d/%m/%Y") + number(hour) on "d.csv"; predict on "new.csv"'
    assert column(last(script, tmp_path), "estimate") == pytest.approx([26])
