"""`check` on panels and series: absorbed effects, clusters and the table's clock."""

import numpy as np
import pytest
from scipy.signal import lfilter
from simulated import Checked


def panel(errors, firms=40, years=10, seed=0, shuffled=True):
    """`errors` maps a generator and x, a row for each firm, to what is added to y."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(firms, 1)) + rng.normal(size=(firms, years))
    firm, year = np.indices(x.shape)
    table = {"y": x + errors(rng, x), "x": x, "firm": np.char.add("f", firm.astype(str)), "year": 2001 + year}
    order = rng.permutation(x.size) if shuffled else slice(None)
    return {name: values.ravel()[order] for name, values in table.items()}


def noise(rng, x):
    return rng.normal(size=x.shape)


def levels(rng, x):
    return 3 * rng.normal(size=(len(x), 1)) + noise(rng, x)


def related(rng, x):
    return -2 * x.mean(axis=1, keepdims=True) + rng.normal(size=(len(x), 1)) + noise(rng, x)


def carried(rng, x):
    return lfilter([1], [1, -0.7], noise(rng, x))


def shocks(rng, x):
    return levels(rng, x) + rng.normal(size=x.shape[1])


@pytest.mark.parametrize("fit", ["y ~ x | firm", "y ~ x | firm + year", "y ~ x | firm using cluster(firm, year)"])
@pytest.mark.parametrize("years", [3, 10])
def test_absorbed_levels_leave_no_problem(fit, years):
    assert Checked(fit, panel(levels, years=years)).problems == []


@pytest.mark.parametrize(
    ("fit", "errors", "fix"),
    [
        ("y ~ x", lambda rng, x: levels(rng, x) / 3 + noise(rng, x), "refit using random(firm)"),
        ("y ~ x", levels, "refit | firm"),
        ("y ~ x", related, "refit | firm"),
        ("y ~ x | firm", carried, "refit using cluster(firm)"),
        ("y ~ x | firm", shocks, "refit | firm + year"),
        ("y ~ x using cluster(firm)", lambda rng, x: shocks(rng, x) + 2 * rng.normal(size=10), "refit | year"),
    ],
)
def test_each_kind_of_dependence_in_a_panel_gets_its_cure(fit, errors, fix):
    checked = Checked(fit, panel(errors))
    assert checked.problems == ["independence"]
    assert checked["independence"]["fix"].startswith(fix)
    assert checked.problems_after("independence") == []


def test_a_random_intercept_is_no_stand_in_for_related_levels():
    checked = Checked("y ~ x using random(firm)", panel(related, firms=150, years=3))
    assert checked["independence"]["fix"].startswith("refit | firm")
    assert checked.problems_after("independence") == []


def test_a_few_long_series_are_given_their_clock():
    checked = Checked("y ~ x", panel(carried, firms=3, years=120, seed=1))
    assert checked["independence"]["fix"] == "time year by firm on d; refit using ar1"
    assert checked.problems_after("independence") == []


def test_a_named_time_becomes_the_clock():
    table = panel(carried, firms=1, years=200)
    checked = Checked(
        "y ~ x", {"y": table["y"], "x": table["x"], "step": table["year"] - 2000}, "check residuals vs step"
    )
    assert checked["independence"]["fix"] == "time step on d; refit using ar1"
    assert checked.problems_after("independence") == []


def test_a_curve_among_absorbed_levels_is_tested_as_with_their_columns():
    table = panel(lambda rng, x: levels(rng, x) + 0.3 * x**2)
    absorbed, listed = (Checked(fit, table)["linearity"] for fit in ("y ~ x | firm", "y ~ x + firm"))
    assert absorbed["statistic"] == pytest.approx(listed["statistic"], rel=1e-6)
    assert absorbed["fix"] == "refit y ~ x + x^2"


def test_an_outlier_does_not_take_its_level_with_it():
    table = panel(levels, years=4, shuffled=False)
    table["y"][41] += 60
    assert Checked("y ~ x | firm", table)["outliers"]["rows"] == [42]


def test_a_large_shuffled_panel_is_sampled_by_whole_levels():
    checked = Checked("y ~ x | firm", panel(lambda rng, x: carried(rng, x) + 0.2 * x**2, firms=8000, years=8))
    assert sorted(checked.problems) == ["independence", "linearity"]


@pytest.mark.parametrize(("firms", "years"), [(4000, 20), (300, 200)])
def test_a_large_panel_that_is_sorted_by_time_is_sampled_along_its_series(firms, years):
    table = panel(carried, firms=firms, years=years, shuffled=False)
    order = np.argsort(table["year"], kind="stable")
    finding = Checked("y ~ x", {name: own[order] for name, own in table.items()}, "check independence")["independence"]
    assert finding["effect"] == pytest.approx(0.7, abs=0.04)
    assert finding["fix"] == "refit using cluster(firm)"


@pytest.mark.parametrize("seed", range(4))
def test_a_random_walk_is_no_curve_and_no_season(seed):
    steps = lfilter([1], [1, -0.3], np.random.default_rng(seed).normal(size=500))
    checked = Checked("y ~ year", {"y": steps.cumsum(), "year": np.arange(1520, 2020)})
    assert checked.problems == ["independence"]
    assert "ar1" in checked["independence"]["fix"]
    assert "season" not in checked.text


def test_absorbing_comes_before_a_change_of_form():
    checked = Checked("y ~ x", panel(lambda rng, x: 2 * related(rng, x) + 0.5 * x**2))
    assert checked.problems[0] == "independence"


def test_levels_alone_can_be_checked():
    assert Checked("y ~ 1 | firm", panel(levels)).problems == []
