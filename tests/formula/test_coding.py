"""Terms and contrasts against R's model.matrix. designs.R gives each column's name and its sum weighted by row^2."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from support import by_term, last, refusal

import residql

ROW = np.arange(1, 25)
DATA = {
    "x": ROW * 7 % 11 + ROW / 4,
    "z": ROW * 5 % 13 - 3,
    "g": np.array(list("abc"))[ROW % 3],
    "h": np.array(list("uv"))[ROW % 2],
    "k": np.array(list("pq"))[ROW // 6 % 2],
    "y": np.sin(ROW),
}
DESIGNS = json.loads(Path(__file__).with_name("designs.json").read_text())


def fitted(side):
    session = residql.Session({"t": DATA})
    session.run(f"fit y ~ {side} on t as m")
    return session.workspace.models["m"]


@pytest.mark.parametrize("side", DESIGNS)
def test_the_design_is_rs_column_for_column(side):
    model = fitted(side)
    recipe = model.recipe
    raw = recipe.matrix(model.table.whole()) @ np.linalg.inv(recipe.shifts.back)
    assert [re.sub(r"[\[\]]", "", name) for name in recipe.names] == list(DESIGNS[side])
    assert ROW**2 @ raw == pytest.approx(list(DESIGNS[side].values()), rel=1e-10)


@pytest.mark.parametrize("side", [*DESIGNS, "x * z - x", "poly(x + z, 3) - I(x + z)^2", "g + h:g + x:g - g", ". - k"])
def test_a_printed_formula_fits_the_same_model(side):
    model = fitted(side)
    assert fitted(model.formula.partition("~")[2]).recipe.names == model.recipe.names


@pytest.mark.parametrize(
    ("side", "terms"),
    [
        ("x^2 + x**3", ["x^2", "x^3"]),
        ("1/x + poly(z, 2)", ["1/x", "z", "z^2"]),
        (". - k - h", ["x", "z", "g[b]", "g[c]"]),
        ("(x > 5)", ["(x > 5)[true]"]),
        ('factor(g, base = "c")', ["factor(g)[a]", "factor(g)[b]"]),
        ("season(x, 7)", ["season(x, 7)[sin1]", "season(x, 7)[cos1]"]),
        ("spline(x, 2):h", [f"spline(x, 2)[{at}]:h[{level}]" for level in "uv" for at in (1, 2)]),
        ("X", ["x"]),
    ],
)
def test_terms_are_named_as_documented(side, terms):
    assert list(fitted(side).recipe.names) == ["(Intercept)", *terms]


def test_numeric_levels_sort_as_numbers():
    fit = last("table t: g = [10, 2, -1, 10, 2, -1], y = 1..6; fit y ~ factor(g)")
    assert by_term(fit) == pytest.approx({"(Intercept)": 4.5, "factor(g)[2]": -1, "factor(g)[10]": -2})


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        # R: coef(lm(dist ~ poly(speed, 3, raw = TRUE), cars))
        ("dist ~ poly(speed, 3) on cars", [-19.50504910491, 6.801105974997, -0.349657813571, 0.01025204786983]),
        # R: coef(lm(mpg ~ scale(wt) * I(hp - mean(hp)), mtcars))
        (
            "mpg ~ scale(wt) * center(hp) on mtcars",
            [18.89840008211, -4.042642755732, -0.03050763579955, 0.027248227996],
        ),
        # R: coef(lm(mpg ~ wt + relevel(factor(cyl), "8"), mtcars))
        (
            "mpg ~ wt + factor(cyl, base = 8) on mtcars",
            [27.91993432864, -3.205613256193, 6.070859680491, 1.81527727852],
        ),
    ],
)
@pytest.mark.usefixtures("small_blocks")
def test_coefficients_agree_with_r(formula, expected):
    assert list(by_term(last(f"fit {formula}")).values()) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize(
    ("side", "said"),
    [
        ("(x + z)^2", "`x * z` for the terms"),
        ("x/z", "`x + x:z` for nesting"),
        ("x*x", "`x^2` for the square"),
        ("x:x", "`x^2` for the square"),
        (".^2", "each square"),
        ("2*x", "write `I(2 * x)`"),
        ("x - z", "removes a term that the model does not have"),
        ("x + 2", "`2` is not a term"),
        ('"x"', "backticks"),
        ("0", "no terms"),
        ("y", "both sides"),
        ("g^2", "has no powers"),
        ("poly(x, 1.5)", "whole degree"),
        ("log(poly(x, 2))", "stands only among"),
        ("log(spline(x, 2))", "several columns"),
        ('factor(g, base = "d")', "no level `d`"),
        ("factor(g, base = h)", "needs a level"),
        ("factor(g, ref = 1)", "no option `ref`"),
        ("ln(x)", "did you mean `log`"),
        ("sqrt(x, 2)", "write `sqrt(x)`"),
        ('g where g = "a"', "no effect to estimate"),
    ],
)
def test_a_doubtful_formula_is_refused_with_a_way_forward(side, said):
    assert said in refusal(f"fit y ~ {side} on t", t=DATA)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("x + g", "log(. + 2) ~ . - g + z", "log(y + 2) ~ x + z"),
        ("x + z", ". ~ . * h", "y ~ (x + z) * h"),
        ("0 + x", ". ~ . * z", "y ~ 0 + x * z"),
        ("0 + x", ". ~ . + 1", "y ~ x"),
        ("0 + x", ". ~ z", "y ~ z"),
    ],
)
def test_the_dot_of_refit_is_the_old_side(old, new, expected):
    assert last(f"fit y ~ {old} on t; refit {new}", t=DATA)["formula"] == expected
