"""`test a = b` and `estimate`, against Wald statistics worked out in R from `coef` and `vcov`."""

import numpy as np
import pytest
from support import by_term, last, refusal

CARS = "fit mpg ~ wt + hp + factor(cyl) on mtcars"


@pytest.mark.parametrize(
    ("script", "statistic", "df"),
    [
        (f'{CARS}; test wt = 100 * hp, coef("factor(cyl)[6]") = coef("factor(cyl)[8]")', 0.246684638, [2, 27]),
        (f"{CARS}; test cyl = 0", 2.87756, [2, 27]),
        (f"{CARS} using hc3; test factor(cyl) = 0", 3.84344416, [2, 27]),
        (f"{CARS}; test wt = 0, 2 * wt = 0", 19.54583, [1, 27]),
        ("fit deny ~ pirat + lvrat + afam on hmda using logistic; test pirat = lvrat", 8.72225615, [1]),
    ],
)
def test_joint_tests_agree_with_r(script, statistic, df):
    found = last(script)
    assert (found["statistic"], found["df"]) == (pytest.approx(statistic, rel=1e-5), df)


def test_a_ratio_has_the_delta_method_s_error_and_a_warning_of_its_divisor():
    found = last(f"{CARS}; estimate wt / hp, exp(log(-wt) - log(-hp))")
    for row in found["rows"]:
        assert (row["estimate"], row["std_error"]) == pytest.approx((137.6051171, 78.1428541))
    assert any("may be zero" in note for note in found["notes"])


@pytest.mark.parametrize(
    "rest",
    [
        "using hc1",
        "using cluster(gear)",
        "using gamma",
        "using huber",
        "using mm",
        "using random(carb)",
        "using censored(high = 33.9)",
        "weights frequency(gear)",
        "using hac(2)",
    ],
)
def test_one_coefficient_is_as_the_fit_gives_it(rest):
    fit = f"fit mpg ~ wt + hp on mtcars {rest}"
    (row,), wanted = last(f"{fit}; estimate wt")["rows"], last(fit)["coefficients"][1]
    fields = ["estimate", "std_error", "p_value", "conf_low"]
    assert [row[name] for name in fields] == pytest.approx([wanted[name] for name in fields])
    assert last(f"{fit}; test wt = 0")["p_value"] == pytest.approx(wanted["p_value"])


def test_a_sum_of_coefficients_is_one_coefficient_of_the_model_rewritten():
    rng = np.random.default_rng(0)
    d = {"a": rng.normal(1e3, 1, 60), "b": rng.normal(size=60), "y": rng.normal(size=60), "g": np.arange(60) % 12}
    (row,) = last("fit y ~ a + b | g on d using hc1; estimate a + b", d=d)["rows"]
    rewritten = last("derive gap = b - a on d; fit y ~ a + gap | g using hc1", d=d)
    assert (row["estimate"], row["std_error"]) == pytest.approx(
        (by_term(rewritten)["a"], by_term(rewritten, "std_error")["a"])
    )


def test_what_the_rows_cannot_estimate_is_null_with_the_reason():
    fit = "derive twice = 2 * wt on mtcars; fit mpg ~ wt + twice"
    lost, whole = last(f"{fit}; estimate twice, wt + 2 * twice")["rows"]
    assert lost["estimate"] is None and "cannot tell" in lost["sentence"]
    assert whole["estimate"] == pytest.approx(-5.344472)  # R: coef(lm(mpg ~ wt, mtcars))
    assert last(f"{fit}; test twice = 0")["p_value"] is None


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("test wt > hp", "`estimate wt - hp`"),
        ("test wt", "`test wt = 0`"),
        ("test wt = 1, wt = 2", "cannot all be true"),
        ("test 1 = 1", "says nothing"),
        ("estimate 2", "says nothing"),
        ("estimate cyl", "has 2 coefficients"),
        ('estimate coef("factor(cyl)[4]")', "base level"),
        ("estimate lag(wt)", "works on a column"),
        ("estimate qsec", "no term"),
    ],
)
def test_refusals_say_what_is_wrong(statement, words):
    assert words in refusal(f"{CARS}; {statement}")
