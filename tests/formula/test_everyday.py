"""Small steps on columns. Expected values are R's, or exact."""

import numpy as np
import pytest
from support import by_term, column, last, refusal, shown


def derived(expr, **columns):
    return column(last(f"derive z = {expr} on t; show t", t=columns), "z")


@pytest.mark.parametrize(
    ("expr", "expected"),
    [
        ("min(x, 1)", [-1.5, 0.5, 1, None]),
        ("max(x, 0, -x)", [1.5, 0.5, 2.567, None]),
        ("round(x)", [-2, 0, 3, None]),
        ("round(x, digits = 2)", [-1.5, 0.5, 2.57, None]),
        ("round(100 * x, -2)", [-200, 0, 300, None]),
        ("floor(x)", [-2, 0, 2, None]),
        ("ceil(x)", [-1, 1, 3, None]),
        ("cut(x, [-1.5, 1])", ["up to -1.5", "-1.5 to 1", "over 1", None]),
    ],
)
def test_row_by_row(expr, expected):
    assert derived(expr, x=[-1.5, 0.5, 2.567, None]) == expected


def test_cut_into_equal_counts_agrees_with_r(any_blocks):
    # R: coef(lm(mpg ~ cut(wt, quantile(wt, 0:4 / 4), include.lowest = TRUE), mtcars))
    found = by_term(last("fit mpg ~ cut(wt, 4) on mtcars"))
    assert list(found.values()) == pytest.approx([28.0875, -7.15, -11.3625, -13.475], abs=1e-4)


def test_cut_keeps_its_breaks_on_new_rows():
    fitted = last("fit mpg ~ cut(wt, 2) on mtcars; predict at wt = [3.3, 3.4, 9]")
    light, heavy, heaviest = column(fitted, "estimate")
    assert light > heavy == heaviest


@pytest.mark.parametrize(("expr", "words"), [("cut(cyl, 8)", "too many equal"), ("cut(wt, [3, 2])", "must rise")])
def test_cut_refuses(expr, words):
    assert words in refusal(f"derive z = {expr} on mtcars")


def test_draws_are_uniform_repeatable_and_apart_by_seed(any_blocks):
    rows = {"x": np.arange(4000.0)}
    first, again, other = (np.array(derived(expr, **rows)) for expr in ("uniform()", "uniform()", "uniform(2)"))
    assert (first == again).all()
    assert np.abs(np.sort(first) - np.linspace(0, 1, 4000)).max() < 0.03
    assert abs(np.corrcoef(first, other)[0, 1]) < 0.05
    assert len(set(column(last("table t: x = 1..5, u = uniform()"), "u"))) == 5


def test_describe_by_groups(any_blocks):
    # R: tapply(warpbreaks$breaks, warpbreaks$tension, mean), on wool A
    rows = last('describe warpbreaks where wool = "A" by tension')["rows"]
    found = {row["group"]: (row["n"], row["mean"]) for row in rows if row["column"] == "breaks"}
    assert found == {"H": (9, pytest.approx(221 / 9)), "L": (9, pytest.approx(401 / 9)), "M": (9, pytest.approx(24))}


def test_derive_names_only_the_new_column():
    assert shown("derive fast = speed > 15 on cars") == "cars has a new column, fast (boolean)."
