"""`predict`: inverted fits, and one row of output for each row of input."""

import numpy as np
import pytest
from support import column, last, refusal, shown

import residql

LIMITS = ("estimate", "conf_low", "conf_high", "pred_low", "pred_high")
# R: m <- lm(LEFT ~ speed, cars); predict(m, data.frame(speed = 21), interval = "confidence"), and "prediction"
PLAIN = np.array([65.001489, 58.597384, 71.405594, 33.422574, 96.580404])
LOG = np.array([4.2121924, 4.0263391, 4.3980458, 3.2957417, 5.1286432])
ROOT = np.array([8.0477129, 7.5886694, 8.5067563, 5.7841501, 10.311276])


def numbers(script, **tables):
    (row,) = last(script, **tables)["rows"]
    return [row[name] for name in LIMITS]


@pytest.mark.parametrize(
    ("left", "expected", "estimand"),
    [
        ("dist", PLAIN, "mean"),
        ("3 - dist / 10", PLAIN, "mean"),
        ("log(dist)", np.exp(LOG), "median"),
        ("log10(dist)", np.exp(LOG), "median"),
        ("-log2(5 * dist)", np.exp(LOG), "median"),
        ("log(1 / dist)", np.exp(LOG), "median"),
        ("boxcox(dist, 0)", np.exp(LOG), "median"),
        ("sqrt(dist)", ROOT**2, "median"),
        ("1 - dist^0.5", ROOT**2, "median"),
        ("boxcox(dist, 0.5)", ROOT**2, "median"),
    ],
)
def test_every_spelling_of_a_scale_inverts_to_the_same_limits(left, expected, estimand):
    script = f"fit {left} ~ speed on cars; predict at speed = 21"
    assert numbers(script) == pytest.approx(expected, rel=1e-6)
    assert (last(script)["estimand"], last(script)["response"]) == (estimand, "dist")


@pytest.mark.parametrize(
    ("fit", "expected"),
    [
        # R: exp(x %*% b + c(0, -1, 1) * qt(0.975, df) * sqrt(x %*% V %*% x)) at x = c(1, 21), with b and V from:
        ("log(dist) ~ speed using hc3", [67.504377, 57.602782, 79.108]),  # vcovHC(m)
        ("log(dist) ~ speed using cluster(speed)", [67.504377, 57.098254, 79.80701]),  # vcovCL(m, ~speed), 18 df
        ("log(dist) ~ speed using hac(2)", [67.504377, 57.523993, 79.216353]),  # NeweyWest(m, 2, , FALSE, TRUE)
        ("log(dist) ~ speed using huber", [63.758763, 54.254402, 74.928111]),  # rlm(acc = 1e-10)
        ("log(dist) ~ speed using variance(speed)", [62.374624, 56.371774, 69.016698]),  # gls(varExp, method = "ML")
        ("log(dist) ~ speed using random(speed)", [67.202332, 54.175393, 83.36171]),  # lme(random = ~1 | speed), 17 df
        ("dist ~ speed using gamma", [68.901785, 57.958265, 81.91163]),  # glm(Gamma("log"))
        ("dist ~ speed using poisson", [65.203414, 57.789755, 73.568148]),  # glm(quasipoisson)
    ],
)
def test_intervals_follow_the_estimator_and_its_errors(fit, expected):
    assert numbers(f"fit {fit} on cars; predict at speed = 21")[:3] == pytest.approx(expected, rel=1e-4)


def test_a_new_value_has_the_spread_of_its_own_weight():
    # R: exp(predict(lm(log(dist) ~ speed, cars, weights = speed), new, interval = "prediction", weights = 21))
    found = numbers("fit log(dist) ~ speed on cars weights speed; predict at speed = 21")
    assert found == pytest.approx([63.665435, 55.578242, 72.929396, 32.955244, 122.99371], rel=1e-6)


def test_a_row_without_its_weight_has_no_range_for_a_new_value():
    (row,) = last("fit mpg ~ wt on mtcars weights hp; predict at wt = 3")["rows"]
    assert row["conf_low"] < row["estimate"] and row["pred_low"] is None and "hp" in row["note"]


def test_a_limit_past_a_pole_is_open():
    # R: predict(lm(I(1 / dist) ~ speed, cars), data.frame(speed = 21), interval = "confidence")
    script = "fit 1/dist ~ speed on cars; predict at speed = 21"
    assert numbers(script)[:3] == [pytest.approx(1 / 0.00065694442), pytest.approx(1 / 0.026988152), None]
    assert "37.05 or more" in shown(script) and "unbounded" in shown(script)


@pytest.mark.parametrize("verb", ["predict", "smear predict"])
def test_every_new_row_stays_with_its_columns_and_a_reason(costs, verb, small_blocks):
    new = {"X": [2, None, 50, 3, 4, -1] * 3, "plan": ["pro", "pro", "plus", "gold", None, "pro"] * 3}
    found = last(f"fit log(cost) ~ log(x) + plan on d; {verb} on new", d=costs, new=new | {"note": list(range(18))})
    assert column(found, "row") == list(range(1, 19))
    assert column(found, "X") == new["X"] and column(found, "note_input") == list(range(18))
    assert [value is None for value in column(found, "estimate")] == [False, True, False, True, True, True] * 3
    first, *others = column(found, "note")[12:]
    assert first is None
    for note, word in zip(others, ["missing", "extrapolation", "gold", "missing", "log"], strict=True):
        assert word in note


def test_fitted_rows_keep_their_numbers_and_observed_values():
    found = last("fit log(Ozone) ~ Temp on airquality; predict")
    assert column(found, "row")[:6] == [1, 2, 3, 4, 6, 7] and len(found["rows"]) == 116
    assert column(found, "observed")[:6] == [41, 36, 12, 18, 28, 23]


def test_an_empty_cell_of_factors_has_no_prediction():
    fit = 'fit breaks ~ wool * tension on warpbreaks where not (wool == "B" and tension == "H")'
    seen, unseen = last(f'{fit}; predict at wool = ["A", "B"], tension = "H"')["rows"]
    assert seen["estimate"] == pytest.approx(221 / 9)  # that cell's mean
    assert unseen["estimate"] is None and "no fitted row" in unseen["note"]


def test_a_redundant_column_must_keep_to_what_it_repeats():
    script = "table t: a = 1..5, b = 2 * a, y = [1, 3, 2, 5, 4]; fit y ~ a + b; predict at a = 3, b = [6, 7]"
    assert column(last(script), "estimate") == [pytest.approx(3), None]


def test_an_exact_fit_has_estimates_without_intervals():
    script = "table t: x = 1..5, y = 2^x; fit log(y) ~ x; smear predict at x = 6"
    assert numbers(script) == [pytest.approx(64), None, None, None, None]
    assert "exact" in shown(script)


def test_only_the_row_at_leverage_one_loses_its_robust_interval():
    d = {"g": ["a"] * 5 + ["b"], "y": [2.0, 5, 7, 6, 9, 30]}
    found = last("fit log(y) ~ g on d using hc3; smear predict", d=d)
    assert [low is None for low in column(found, "conf_low")] == [False] * 5 + [True]
    assert "leverage 1" in found["rows"][-1]["note"]


def test_new_rows_teach_the_model_nothing(costs):
    session = residql.Session(tables={"d": costs, "new": {"x": costs["x"][:3]}})
    session.run("derive root = sqrt(x) on d; fit boxcox(cost) ~ spline(x, 3) + scale(root)")
    own, new = (session.run(text)[-1].table["estimate"][:3].to_list() for text in ("predict", "predict on new"))
    assert new == pytest.approx(own)


def test_at_crosses_its_values_with_the_last_changing_fastest():
    found = last("fit mpg ~ wt + factor(cyl) on mtcars; predict at wt = 2..3, cyl = [4, 8]")
    assert [(row["wt"], row["cyl"]) for row in found["rows"]] == [(2, 4), (2, 8), (3, 4), (3, 8)]


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("predict at hp = 100", "would change nothing"),
        ("predict at wt = 1, wt = 2", "given twice"),
        ('predict at wt = "heavy"', "holds numbers"),
        ("predict on cars", "no column `wt`"),
        ("predict at wt = 1 on mtcars", "keep one"),
        ("predict where wt > 99", "no rows are left"),
        ("smear predict using duane", "did you mean `duan`"),
        ("smear predict using lognormal", "for a logged response"),
    ],
)
def test_refusals_say_what_is_wrong(statement, words):
    assert words in refusal(f"fit sqrt(mpg) ~ wt on mtcars; {statement}")


def test_the_display_sets_mean_beside_median_within_80_columns():
    text = residql.run("fit log(Ozone) ~ Temp + Wind on airquality; smear predict on airquality")[-1].text()
    (header,) = [line for line in text.splitlines() if line.split()[:1] == ["row"]]
    assert " ".join(header.split()) == "row Temp Wind observed median mean 95% interval one new value"
    assert "[1] extrapolation: Temp was fitted from 57 to 97" in text


def test_a_robust_fit_is_not_called_a_median():
    assert "median" not in shown("fit log(dist) ~ speed on cars using huber; smear predict at speed = 10")
