"""What is learned at the fit is replayed on new rows."""

import numpy as np
import pytest
from support import column, last, refusal

import residql


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(
    ("side", "expected"),
    [
        # R: predict(lm(dist ~ ns(speed, df), cars), data.frame(speed = c(0, 4, 12.5, 25, 40))), and likewise
        ("spline(speed, 1)", [-17.57909489051, -1.849459854015, 31.57601459854, 80.73112408759, 139.7172554745]),
        ("spline(speed, 3)", [-11.95706652333, 2.593670411839, 31.54420441307, 90.84812087392, 193.6108081182]),
        ("spline(speed, 6)", [4.214437240351, 7.419429363156, 33.00454935945, 99.67175741651, 309.8793813886]),
        ("0 + spline(speed, 3)", [-16.38285594647, 0, 31.78639253378, 91.01517599205, 195.1961034111]),
        ("spline(log(speed + 1), 4)", [3.23741297713, 7.128166364644, 32.11699448166, 92.4431135337, 179.7904086596]),
    ],
)
def test_a_spline_spans_rs_ns_inside_and_beyond_the_data(side, expected):
    found = last(f"fit dist ~ {side} on cars; predict at speed = [0, 4, 12.5, 25, 40]")
    assert column(found, "estimate") == pytest.approx(expected, abs=1e-9)


def test_a_spline_crosses_with_a_category():
    # R: deviance(lm(mpg ~ ns(wt, 2) * factor(am), mtcars))
    assert last("fit mpg ~ spline(wt, 2) * factor(am) on mtcars")["sse"] == pytest.approx(183.0434617787)


def test_tied_knots_are_refused():
    assert "too few distinct values" in refusal("fit mpg ~ spline(am, 3) on mtcars")


def test_a_season_is_sines_and_cosines():
    time = np.arange(40.0) + 1e6
    y = 1 + 2 * np.sin(2 * np.pi * time / 12) - 3 * np.cos(4 * np.pi * time / 12)
    fit = last("fit y ~ season(time, 12, 2) on t", t={"time": time, "y": y})
    assert [row["estimate"] for row in fit["coefficients"]] == pytest.approx([1, 2, 0, 0, -3], abs=1e-8)


@pytest.mark.parametrize(
    "formula",
    [
        "mpg ~ scale(wt) * center(hp)",
        "scale(mpg) ~ spline(scale(wt), 3) + factor(cyl)",
        "boxcox(mpg) ~ smooth(hp) + poly(wt, 2):factor(am)",
        "mpg ~ standard + (center(hp) > 0)",
    ],
)
def test_a_row_is_predicted_alike_alone_and_among_the_fitted_rows(formula):
    session = residql.Session()
    cars, *_, together = session.run(f"show mtcars; derive standard = scale(wt) on mtcars; fit {formula}; predict")
    for row in (0, 17, 30):
        alone = session.run("predict on new", {"new": cars.table[row]})[0]
        assert alone.table["estimate"][0] == pytest.approx(together.table["estimate"][row], rel=1e-12)


def test_centres_and_levels_come_from_the_fitted_rows_alone():
    data = {"x": [1, 2, 3, 6, 100, 500], "y": [1, 2, 4, 5, None, 9], "g": list("bcbcaa")}
    fit = last("fit y ~ center(x) on t where x < 200", t=data)
    assert fit["coefficients"][0]["estimate"] == pytest.approx(3)
    assert last("fit y ~ g on t where x < 200", t=data)["coefficients"][1]["term"] == "g[c]"


def test_a_new_row_that_cannot_be_predicted_says_why():
    data = {"x": [-1, 2, 3, 6], "y": [1, 2, 4, 5], "g": list("abab")}
    new = {"x": [2, 2, None, 0, 9], "g": ["a", "z", "a", "a", "a"]}
    found = last("fit y ~ 1/x + g on t; predict on new", t=data, new=new)
    assert [value is None for value in column(found, "estimate")] == [False, True, True, True, False]
    for note, said in zip(column(found, "note")[1:], ['"z"', "missing", "no finite", "extrapolation"], strict=True):
        assert said in note


@pytest.mark.parametrize("term", ["weekend(v)", 'I(g = "a")', 'I(g in ["a"])', "I(not b)", 'if(b, g, "z")'])
def test_an_empty_column_of_new_rows_may_be_of_any_kind(term):
    typed = 'table t: y = 1..4, v = "2024-01-04".."2024-01-07", g = ["a", "b", "a", "a"], b = y > 2'
    found = last(f"{typed}; fit y ~ {term}; predict on new", new=dict.fromkeys("vgb"))
    assert column(found, "estimate") == [None]
    assert "missing" in column(found, "note")[0]
