"""Each operator and function, against the standard library and truth tables."""

import math
from datetime import date, datetime, timedelta

import pytest
from support import last, refusal

import residql
from residql.formula.library import FUNCTIONS

X = [0.25, 0.5, None, 0.75]
DAYS = [date(1899, 12, 25) + timedelta(days=397 * step) for step in range(130)]


def values(expr, **columns):
    return residql.run(f"derive out = {expr} on t", {"t": columns})[0].table["out"].to_list()


@pytest.mark.parametrize(
    ("expr", "reference"),
    [
        ("log(x)", math.log),
        ("log(x, 3)", lambda x: math.log(x, 3)),
        ("log(x, base = 0.5)", lambda x: math.log(x, 0.5)),
        ("log2(x)", math.log2),
        ("log10(x)", math.log10),
        ("log1p(x * 1e-20)", lambda x: x * 1e-20),
        ("exp(x)", math.exp),
        ("sqrt(x)", math.sqrt),
        ("cbrt(-x)", lambda x: -math.cbrt(x)),
        ("abs(x - 0.6)", lambda x: abs(x - 0.6)),
        ("asinh(-x)", lambda x: math.asinh(-x)),
        ("logit(x)", lambda x: math.log(x / (1 - x))),
        ("boxcox(x, 0)", math.log),
        ("boxcox(x, 1e-14)", math.log),
        ("boxcox(x, lambda = -1/2)", lambda x: (x**-0.5 - 1) / -0.5),
        ("center(x)", lambda x: x - 0.5),
        ("scale(x)", lambda x: (x - 0.5) / 0.25),
        ("I(1 - x - 2 * x / 4 / 2)", lambda x: 1 - x - 2 * x / 4 / 2),
        ("-x^2", lambda x: -(x**2)),
        ("2^x**2", lambda x: 2 ** (x**2)),
        ("x^-1", lambda x: 1 / x),
        ("x^0 + 1^x + 0 * x", lambda x: 2),
        ("(x > 0.3) + true + pi", lambda x: (x > 0.3) + 1 + math.pi),
        ("if(x < 0.5, x, -x)", lambda x: x if x < 0.5 else -x),
    ],
)
def test_arithmetic_is_right_and_keeps_gaps(expr, reference):
    assert values(expr, x=X) == [x and pytest.approx(reference(x), rel=1e-12, abs=1e-30) for x in X]


def test_integers_do_not_wrap_or_truncate():
    assert values("x * x + 1 / 2", x=[2**40, 3]) == [2.0**80, 9.5]


@pytest.mark.parametrize(
    ("expr", "expected"),
    [
        ("x = 0.5", "FT-F"),
        ("x == 0.5", "FT-F"),
        ("x != 0.5", "TF-T"),
        ("x < 0.5", "TF-F"),
        ("x <= 0.5", "TT-F"),
        ("x > 0.5", "FF-T"),
        ("x >= 0.5", "FT-T"),
        ("not x > 0.5", "TT-F"),
        ("missing(x)", "FFTF"),
        ("missing(g)", "FFFT"),
        ("x in [1/4, 0.75, -1]", "TF-T"),
        ("x not in [0.25]", "FT-T"),
        ("x in []", "FF-F"),
        ("x in 0.3..0.75", "FT-T"),
        ("x in 0.75..0.3", "FT-T"),
        ("x in [0..0.3, 0.75]", "TF-T"),
        ("0.5 in [x, 7]", "FT-F"),
        ("0.5 in [x, 0.5]", "TTTT"),
        ('g in ["a", "z", "a"]', "FTF-"),
        ('g < "b"', "FTF-"),
        ('g != "nowhere"', "TTT-"),
        ('factor(x) > "0.3"', "FT-T"),
        ("factor(x) < factor(1 - x)", "TF-F"),
    ],
)
def test_conditions(expr, expected):
    assert values(expr, x=X, g=["b", "a", "c", None]) == [{"T": True, "F": False, "-": None}[at] for at in expected]


def test_logic_has_three_values():
    a, b = [True] * 3 + [False] * 3 + [None] * 3, [True, False, None] * 3
    assert values("a and b", a=a, b=b) == [True, False, None, False, False, False, None, False, None]
    assert values("a or b", a=a, b=b) == [True, True, True, True, False, None, True, None, None]


def test_if_gives_text_or_gaps():
    assert values('if(x > 0.3, g, "low")', x=X, g=list("abcd")) == ["low", "b", None, "d"]
    assert values('if(x > 0.3, "high", NA)', x=X) == [None, "high", None, "high"]


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(
    ("expr", "reference"),
    [
        ("year(d)", lambda d: d.year),
        ("month(d)", lambda d: d.ctime()[4:7]),
        ("month(d) + 0", lambda d: d.month),
        ("weekday(d)", lambda d: d.ctime()[:3]),
        ("weekday(d) * 1", date.isoweekday),
        ("weekend(d)", lambda d: d.isoweekday() > 5),
        ('month(d) >= "Oct"', lambda d: d.month >= 10),
        ('month(d) in ["Feb", "Dec"]', lambda d: d.month in (2, 12)),
        ("month(d) in 6..8", lambda d: 6 <= d.month <= 8),
        ('factor(year(d)) > "1950"', lambda d: d.year > 1950),
        ('d < "1970-06-01"', lambda d: d < date(1970, 6, 1)),
        ("d + 1", lambda d: d + timedelta(1)),
        ("d - (d - 3)", lambda d: 3),
        ("0 - d", lambda d: (date(1970, 1, 1) - d).days),
    ],
)
def test_dates(expr, reference):
    assert values(expr, d=[*DAYS, None]) == [*map(reference, DAYS), None]


def test_a_time_before_1970_belongs_to_its_own_day():
    assert values("year(d)", d=[datetime(1969, 12, 31, 23, 59)]) == [1969]


@pytest.mark.usefixtures("small_blocks")
def test_lags_reach_across_blocks_and_through_derived_columns():
    x = list(range(30))
    assert values("lag(x)", x=x) == [None, *x[:-1]]
    assert values("lag(lag(x, 4), k = 2 + 3)", x=x) == [None] * 9 + x[:-9]
    table = residql.run("table t: x = 0..29; derive a = lag(x, 8); derive b = x + lag(a, 3)")[-1].table
    assert table["b"].to_list() == [None] * 11 + [2 * at - 11 for at in x[11:]]


def test_a_lag_reads_rows_that_are_not_fitted():
    fit = last("table t: x = (1..9)^2, y = [0, 1, 4, 9, 16, 25, 36, 49, 64]; fit y ~ lag(x) where x != 16")
    assert (fit["n"], fit["coefficients"][1]["estimate"]) == (7, pytest.approx(1))


@pytest.mark.parametrize(
    ("expr", "said"),
    [
        ("g + 1", "`g` is text, where a number is needed"),
        ("g = 1", "compares text with a number"),
        ("g in [1]", "compares text with a number"),
        ("x and true", "true or false is needed"),
        ("x = NA", "missing(x)"),
        ("x in 3", "needs a list or a range"),
        ("x + [1]", "no meaning here"),
        ("x:x", "is not arithmetic"),
        ("year(x)", "a date is needed"),
        ('d > "31/01/2024"', "year first"),
        ('month(d) != "January"', "did you mean `Jan`"),
        ('if(x > 1, "a", 2)', "make both alike"),
        ("lag(x, 0)", "whole number from 1"),
        ("lag(x, x)", "fixed number"),
        ("log(x, 1)", "base of a log"),
        ("scale(x * 0)", "no usable spread"),
        ("spline(x, 1)", "several columns"),
        ('factor(g, base = "b")', "belongs to a model"),
        ("year(d + 1e300)", "no finite value"),
    ],
)
def test_what_has_no_meaning_is_refused(expr, said):
    assert said in refusal(f"derive out = {expr} on t", t={"x": [1, 2], "g": ["a", "b"], "d": DAYS[:2]})


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_functions_example_runs(name):
    assert last(FUNCTIONS[name].example)["n"] > 0
