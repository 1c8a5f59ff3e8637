"""Averages by group and over predictors that `at` leaves out, and the differences between them."""

import numpy as np
import pytest
from support import column, last, refusal

PLANS = ["basic", "plus", "pro"]
FIT = "fit log(cost) ~ x + plan on d"


@pytest.mark.parametrize("verb", ["predict", "smear predict"])
def test_by_averages_each_groups_own_rows(costs, verb, any_blocks):
    rows = np.array(column(last(f"{FIT}; {verb}", d=costs), "estimate"))
    found = last(f"{FIT}; {verb} by plan", d=costs)
    assert column(found, "plan") == PLANS
    for name, values in (("estimate", rows), ("observed", costs["cost"])):
        assert column(found, name) == pytest.approx([values[costs["plan"] == plan].mean() for plan in PLANS])


def test_at_gives_every_row_the_value_and_explain_gives_the_difference(costs, any_blocks):
    def everyone_on(plan):
        new = {"x": costs["x"], "plan": [plan] * len(costs["x"])}
        return np.mean(column(last(f"{FIT}; smear predict on new", d=costs, new=new), "estimate"))

    basic, plus, pro = map(everyone_on, PLANS)
    found = last(f'{FIT}; smear predict at plan = ["basic", "plus", "pro"]', d=costs)
    assert column(found, "estimate") == pytest.approx([basic, plus, pro])
    effects = last(f'{FIT}; explain plan with unit = "units"', d=costs)["effects"]
    assert [effect["effect"] for effect in effects] == pytest.approx([plus - basic, pro - basic])


def test_the_average_of_a_line_has_the_interval_of_its_middle():
    (average,) = last("fit mpg ~ wt + hp on mtcars; predict at wt = 3")["rows"]
    (middle,) = last("fit mpg ~ wt + hp on mtcars; predict at wt = 3, hp = 146.6875")["rows"]
    for name in ("estimate", "conf_low", "conf_high"):
        assert average[name] == pytest.approx(middle[name])
    assert average["pred_low"] is None


def test_rows_that_cannot_be_predicted_are_counted_and_a_missing_group_comes_last():
    new = {"speed": [10, None, 20, 15], "lane": ["b", "b", None, "a"]}
    found = last("fit dist ~ speed on cars; predict on new by lane", new=new)
    assert column(found, "lane") == ["a", "b", None]
    # R: predict(lm(dist ~ speed, cars), data.frame(speed = c(15, 10, 20)))
    assert column(found, "estimate") == pytest.approx([41.407036, 21.744993, 61.069080])
    assert "leaving out 1" in found["rows"][1]["note"]


def test_a_column_cannot_be_both_set_and_grouped_by(costs):
    assert "both `at` and `by`" in refusal(f'{FIT}; predict at plan = "pro" by plan', d=costs)


def test_a_difference_that_comes_only_from_the_spread_is_found_and_covered():
    rng, covered, found = np.random.default_rng(1), [], []
    true = np.exp(0.9**2 / 2) - np.exp(0.4**2 / 2)
    for _ in range(150):
        d = {"g": np.repeat(["a", "b"], 150), "y": np.exp(rng.normal(size=300) * np.repeat([0.4, 0.9], 150))}
        (effect,) = last('fit log(y) ~ g on d; explain with unit = "units"', d=d)["effects"]
        found.append(effect["effect"])
        covered.append(effect["conf_low"] < true < effect["conf_high"])
    assert np.mean(found) == pytest.approx(true, rel=0.08) and np.mean(covered) >= 0.92
