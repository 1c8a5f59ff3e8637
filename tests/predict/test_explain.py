"""`explain`, against R's coefficients and against differences of predictions."""

import numpy as np
import pytest
from support import column, last, refusal


def numbers(effect):
    return [effect["effect"], effect["conf_low"], effect["conf_high"]]


# R: b <- c(coef(m)[term], confint(m)[term, ]), then the expression beside each
LEVEL = [3.9324088, 3.0969643, 4.7678532]  # b
LOG_LEVEL = [12.835993, 10.133136, 15.605182]  # 100 * expm1(b)
LEVEL_LOG = [0.4627616, 0.34388963, 0.58163356]  # b * log(1.01)
LOG_LOG = [1.6072112, 1.3239543, 1.8912599]  # 100 * (1.01^b - 1)


@pytest.mark.parametrize(
    ("formula", "expected", "unit", "estimand"),
    [
        ("dist ~ speed", LEVEL, "units", "mean"),
        ("1 - dist / 10 ~ scale(speed)", LEVEL, "units", "mean"),
        ("log(dist) ~ speed", LOG_LEVEL, "percent", "median"),
        ("-log10(dist) ~ speed", LOG_LEVEL, "percent", "median"),
        ("dist ~ log(speed)", LEVEL_LOG, "units", "mean"),
        ("dist ~ log2(speed)", LEVEL_LOG, "units", "mean"),
        ("log(dist) ~ log(speed)", LOG_LOG, "percent", "median"),
        ("log2(dist) ~ log10(speed)", LOG_LOG, "percent", "median"),
    ],
)
def test_levels_and_logs_in_any_base(formula, expected, unit, estimand):
    found = last(f"fit {formula} on cars; explain")
    (effect,) = found["effects"]
    assert numbers(effect) == pytest.approx(expected, rel=1e-6)
    assert (effect["unit"], found["estimand"]) == (unit, estimand)
    assert f"goes with a {estimand} dist" in effect["sentence"]


def test_a_step_compounds_exactly():
    (by_units,) = last("fit log(dist) ~ speed on cars; explain speed by -5")["effects"]
    assert by_units["effect"] == pytest.approx(100 * (1.12835993**-5 - 1)) and "5 less speed" in by_units["sentence"]
    (tenfold,) = last("table t: x = 1..5, y = 3 * x; fit log10(y) ~ log10(x); explain x by 900%")["effects"]
    assert tenfold["effect"] == pytest.approx(900) and tenfold["conf_low"] is None


def test_levels_are_set_against_their_base():
    low, medium = last("fit log(breaks) ~ tension on warpbreaks; explain")["effects"]
    assert (low["level"], low["base"]) == ("L", "H")
    # R: 100 * expm1(b) for lm(log(breaks) ~ relevel(tension, "H"), warpbreaks)
    assert numbers(low) + numbers(medium) == pytest.approx(
        [63.113279, 25.262065, 112.40223, 22.403281, -6.000984, 59.390638]
    )
    assert "may be either" in medium["sentence"] and "may be either" not in low["sentence"]


def test_a_column_of_zeros_and_ones_reads_as_a_switch():
    (effect,) = last("fit mpg ~ wt + am on mtcars; explain am")["effects"]
    assert numbers(effect) == pytest.approx([-0.02361522, -3.1848149, 3.1375844])  # R: b for lm(mpg ~ wt + am, mtcars)
    assert effect["sentence"].startswith("am being 1 rather than 0")


def test_an_interaction_gives_the_effect_in_each_group():
    after, before = last("fit Gas ~ Insul * Temp on whiteside; explain Temp")["effects"]
    assert (after["level"], before["level"]) == ("After", "Before")
    # R: b for lm(Gas ~ Insul / Temp, whiteside)
    assert numbers(after) == pytest.approx([-0.27793495, -0.32393585, -0.23193405])
    assert numbers(before) == pytest.approx([-0.39323882, -0.43836236, -0.34811529])


@pytest.mark.parametrize("terms", ["poly(disp, 3)", "spline(disp, 3)", "smooth(disp)", "1/disp"])
def test_a_curve_is_stepped_from_low_middle_and_high_values(terms):
    fit = f"fit mpg ~ {terms} on mtcars"
    effects = last(f"{fit}; explain disp by 10")["effects"]
    starts = np.array([effect["at"] for effect in effects])
    assert len(starts) == 3 and (np.diff(starts) > 0).all()
    before, after = (column(last(f"{fit}; predict on new", new={"disp": x}), "estimate") for x in (starts, starts + 10))
    assert [effect["effect"] for effect in effects] == pytest.approx(np.subtract(after, before))


def test_the_turning_point_of_a_parabola():
    rng = np.random.default_rng(1)
    x = rng.uniform(0, 10, 100)
    d = {"x": x, "y": 60 - (x - 6) ** 2 + rng.normal(size=100)}
    (c, b, _), covariance = np.polyfit(x, d["y"], 2, cov=True)
    gradient = np.array([b / (2 * c**2), -1 / (2 * c), 0])
    reach = 1.984723 * np.sqrt(gradient @ covariance @ gradient)  # R: qt(0.975, 97)
    (turn,) = last("fit y ~ x + x^2 on d; explain", d=d)["turning_points"]
    assert turn["shape"] == "peak"
    assert [turn["conf_low"], turn["at"], turn["conf_high"]] == pytest.approx(
        -b / (2 * c) + np.array([-reach, 0, reach])
    )
    assert last("fit 1/y ~ x + x^2 on d; explain", d=d)["turning_points"][0]["shape"] == "peak"


def test_a_doubtful_turn_gets_no_interval():
    (turn,) = last("fit mpg ~ disp + disp^2 on mtcars; explain")["turning_points"]
    assert turn["at"] == pytest.approx(419.290748)  # R: -b1 / (2 * b2)
    assert turn["conf_low"] is None and "do not clearly show" in turn["sentence"]


@pytest.mark.parametrize("left", ["sqrt(cost)", "log(cost + 1)", "asinh(cost)", "boxcox(cost)", "cost^-0.25"])
@pytest.mark.parametrize(("verb", "option"), [("predict", ""), ("smear predict", 'with unit = "units"')])
def test_other_transforms_give_the_average_change_in_the_responses_units(costs, left, verb, option):
    fit, new = f"fit {left} ~ x + plan on d", costs | {"x": costs["x"] + 1}
    before, after = (column(last(f"{fit}; {verb} on {name}", d=costs, new=new), "estimate") for name in ("d", "new"))
    found = last(f"{fit}; explain x {option}", d=costs)
    (effect,) = found["effects"]
    assert (effect["unit"], found["estimand"]) == ("units", "mean" if option else "median")
    assert effect["effect"] == pytest.approx(np.mean(after) - np.mean(before), rel=1e-5)
    assert 0 < effect["conf_low"] < effect["effect"] < effect["conf_high"]


def test_a_steep_inverse_does_not_hide_a_clear_direction():
    rng = np.random.default_rng(2)
    x = rng.uniform(1, 10, 100)
    d = {"x": x, "y": np.exp(0.22 * x + 0.6 * rng.normal(size=100))}
    assert last("fit 1/y ~ x on d", d=d)["coefficients"][1]["p_value"] < 1e-6
    assert last("fit 1/y ~ x on d; explain x by 0.5", d=d)["effects"][0]["conf_low"] > 0


def test_the_interval_of_an_average_effect_covers_it():
    rng, x, covered = np.random.default_rng(3), np.linspace(0, 4, 40), []
    true = np.mean(1 / (3 - 0.4 * (x + 1)) - 1 / (3 - 0.4 * x))
    for _ in range(200):
        d = {"x": x, "y": 1 / (3 - 0.4 * x + 0.3 * rng.normal(size=40))}
        (effect,) = last("fit 1/y ~ x on d; explain", d=d)["effects"]
        covered.append(effect["conf_low"] < true < effect["conf_high"])
    assert 0.92 <= np.mean(covered) <= 0.98


@pytest.mark.parametrize(
    ("fit", "estimand"),
    [
        ("dist ~ speed using gamma", "mean"),
        ("dist ~ speed using poisson, hc3", "mean"),
        ("log(dist) ~ speed using huber", "robust"),
        ("log(dist) ~ speed using cluster(speed)", "median"),
        ("log(dist) ~ speed using variance(speed)", "median"),
        ("log(dist) ~ speed using random(speed)", "median"),
    ],
)
def test_percentages_follow_each_estimators_own_interval(fit, estimand):
    slope, found = last(f"fit {fit} on cars")["coefficients"][1], last(f"fit {fit} on cars; explain")
    expected = 100 * np.expm1([slope["estimate"], slope["conf_low"], slope["conf_high"]])
    assert numbers(found["effects"][0]) == pytest.approx(expected) and found["estimand"] == estimand


def test_a_derived_square_moves_with_its_column():
    derived = last("derive square = speed^2 on cars; fit dist ~ speed + square; explain")["effects"]
    written = last("fit dist ~ speed + speed^2 on cars; explain")["effects"]
    assert [numbers(effect) for effect in derived] == [pytest.approx(numbers(effect)) for effect in written]


def test_columns_that_repeat_each_other_have_no_effects_of_their_own():
    effects = last("fit y ~ a + b on d; explain", d={"a": [1, 2, 3, 4], "b": [2, 4, 6, 8], "y": [1, 3, 2, 5]})[
        "effects"
    ]
    assert [effect["effect"] for effect in effects] == [None, None] and "no estimate" in effects[0]["sentence"]


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("explain hp", "not a predictor"),
        ("explain cyl by 2", "takes no step"),
        ("explain by 2", "name it"),
        ("explain wt by 0", "not 0"),
        ("explain wt by -100%", "above -100"),
    ],
)
def test_refusals_say_what_is_wrong(statement, words):
    assert words in refusal(f"fit mpg ~ wt + factor(cyl) on mtcars; {statement}")


def test_a_factor_s_base_is_no_column():
    found = last("fit mpg ~ I(2 * factor(cyl, base = 6)) on mtcars; explain")
    assert {effect["variable"] for effect in found["effects"]} == {"cyl"}
