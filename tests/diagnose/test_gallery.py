"""Each unhealthy residual plot, simulated: the cause is named alone, and its fix clears it."""

import datetime
import re

import numpy as np
import pytest
from simulated import Checked, Sim
from support import last


def stated(pattern, finding):
    return float(re.search(pattern, finding["message"])[1])


# The formula, the true response, the one problem, and what its fix must contain.
FIXABLE = {
    "skewed response": ("y ~ x", lambda s: np.exp(0.14 * s.x + 0.5 * s.e), "variance", "log(y)"),
    "fan": ("y ~ x", lambda s: s.x - 5 + np.exp(0.25 * s.x) * s.e, "variance", "variance(x)"),
    "spread by level": ("y ~ g", lambda s: s.e * (1 + 3 * (s.g == "a")), "variance", "variance(g)"),
    "square": ("y ~ x + z", lambda s: (s.x - 5) ** 2 / 3 + s.z + s.e, "linearity", "x + x^2 + z"),
    "log": ("y ~ x", lambda s: 8 * np.log(s.x) - 5 + s.e, "linearity", "log(x)"),
    "wave": ("y ~ x", lambda s: 3 * np.sin(s.x) + s.e, "linearity", "spline(x"),
    "stiff spline": ("y ~ spline(x, 3)", lambda s: 3 * np.sin(2 * s.x) + s.e, "linearity", "spline(x, 1"),
    "curve on a log scale": ("log(y) ~ x", lambda s: np.exp(s.x**2 / 20 + s.e / 9), "linearity", "x^2"),
    "no intercept": ("y ~ 0 + x", lambda s: 5 + s.x + s.e, "linearity", "refit y ~ x"),
    "two numbers": ("y ~ x + z", lambda s: s.x * s.z / 2 + s.e, "interaction", "x + z + x:z"),
    "number and category": ("y ~ x + g", lambda s: s.x * (s.g == "a") + s.e, "interaction", "x + g + x:g"),
    "drift": ("y ~ x", lambda s: s.x + s.drifting(0.7), "independence", "hac("),
    "own past": ("y ~ x + lag(y)", lambda s: s.x + s.drifting(0.7), "independence", "lag(x)"),
    "long tail": ("y ~ x", lambda s: s.x - s.rng.exponential(size=s.n), "normality", "huber"),
    "spread by an unused column": ("y ~ x", lambda s: s.e * np.exp(0.5 * s.z), "normality", "variance(z)"),
    "wrong weights": ("y ~ x weights 1/x^2", lambda s: s.x + s.e, "variance", "weights none"),
}


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("name", FIXABLE)
def test_the_cause_is_named_alone_and_its_fix_clears_it(name, seed):
    formula, response, concern, fix = FIXABLE[name]
    sim = Sim(seed)
    checked = Checked(formula, sim.table(response(sim)))
    assert checked.problems == [concern]
    assert fix in checked[concern]["fix"]
    assert checked.problems_after(concern) == []


def test_a_curve_and_a_fan_are_both_named_and_the_curve_comes_first():
    sim = Sim()
    checked = Checked("y ~ x", sim.table((sim.x - 5) ** 2 - 9 + sim.x * sim.e / 2))
    assert checked.problems == ["linearity", "variance"]


def test_the_size_of_a_fan_is_the_true_one():
    sim = Sim(n=5000)
    finding = Checked("y ~ x", sim.table(np.exp(0.15 * sim.x) * sim.e), "check variance")["variance"]
    assert finding["effect"] == pytest.approx(np.exp(0.15 * 0.8 * 9), rel=0.1)
    wide = np.abs(sim.x - 9.55) < 0.4
    errors = np.exp(0.15 * sim.x) * sim.e
    covered = np.mean(np.abs(errors[wide]) < 1.96 * errors.std())
    assert stated(r"cover about (\d+)%", finding) == pytest.approx(100 * covered, abs=4)


def test_the_size_of_a_curve_is_what_the_residuals_show():
    sim = Sim(n=2000)
    bend = (sim.x - 5.5) ** 2
    finding = Checked("y ~ x", sim.table(bend + sim.e), "check linearity")["linearity"]
    where = stated(r"near x = ([\d.]+),", finding)
    assert stated(r"about ([\d.]+) above", finding) == pytest.approx((where - 5.5) ** 2 - bend.mean(), abs=1)
    assert finding["effect"] == pytest.approx(bend.var() / (bend.var() + 1), abs=0.01)


def test_an_outlier_is_named_with_its_label_and_never_deleted():
    sim = Sim()
    checked = Checked("y ~ x", sim.table(sim.x + sim.e + 12 * (sim.row == 17), shop=[f"shop {k}" for k in sim.row]))
    assert checked.problems == ["outliers"]
    assert (checked["outliers"]["rows"], checked["outliers"]["fix"]) == ([17], "impact rows 17")
    assert "17 (shop 17)" in checked["outliers"]["message"]
    assert checked["normality"]["cause"] == "outliers"
    assert checked.session.run(checked["outliers"]["fix"])[-1].to_dict()["kind"] == "impact"


def test_outliers_cannot_hide_each_other_and_keep_their_row_numbers():
    sim = Sim(n=60)
    table = sim.table(sim.x + sim.e + 10 * np.isin(sim.row, [20, 30, 40]))
    assert sorted(Checked("y ~ x without rows 1, 2", table)["outliers"]["rows"]) == [20, 30, 40]


@pytest.mark.parametrize("seed", range(20))
def test_one_stray_predictor_value_is_influence_and_not_a_curve(seed):
    sim = Sim(seed, n=100)
    checked = Checked("y ~ x + z", sim.table(2 * sim.x + sim.z + sim.e, x=sim.x + 30 * (sim.row == 30)))
    assert checked.problems[0] == "influence"
    assert checked["linearity"]["verdict"] != "problem"
    assert checked["influence"]["rows"] == [30]


def test_a_remote_row_on_the_line_is_no_problem():
    sim = Sim(n=100)
    x = sim.x + 30 * (sim.row == 30)
    assert Checked("y ~ x", sim.table(2 * x + sim.e * (sim.row != 30), x=x)).problems == []


def test_separate_bands_are_counted_and_traced_to_a_column():
    sim = Sim()
    y = sim.x + sim.e + 8 * (sim.g == "a")
    checked = Checked("y ~ x", sim.table(y))
    assert checked.problems == ["groups"]
    assert stated(r"2 separate bands, about ([\d.]+) apart", checked["groups"]) == pytest.approx(8, abs=0.5)
    assert checked.problems_after("groups") == []
    unexplained = Checked("y ~ x", {"x": sim.x, "y": y})
    assert unexplained["groups"]["fix"] is None
    assert "next: plot residuals" in unexplained.text


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda y: np.minimum(y, 8), "cap at 8"),
        (lambda y: np.maximum(y, 3), "floor at 3"),
        (lambda y: np.round(y / 3), "stripes"),
    ],
)
def test_a_limit_or_rounding_explains_the_faults_that_it_causes(spoil, words):
    sim = Sim()
    checked = Checked("y ~ x", sim.table(spoil(sim.x + sim.e)))
    assert checked.problems == ["groups"]
    assert words in checked["groups"]["message"]


def test_a_bunched_predictor_and_a_repeated_one_are_only_notes():
    sim = Sim()
    bunched = np.exp(1.2 * sim.z)
    checked = Checked("y ~ x + w + b", sim.table(sim.x + bunched + sim.e, w=sim.x + sim.z / 9, b=bunched))
    assert checked.problems == []
    assert (checked["balance"]["verdict"], checked["balance"]["variables"]) == ("note", ["b"])
    inflation = np.linalg.inv(np.corrcoef([sim.x, sim.x + sim.z / 9, bunched])).diagonal().max()
    assert checked["collinearity"]["verdict"] == "note"
    assert checked["collinearity"]["effect"] == pytest.approx(inflation)


def test_a_square_is_not_collinear():
    sim = Sim()
    assert Checked("y ~ x + x^2", sim.table(sim.x + sim.e))["collinearity"]["verdict"] == "ok"


def test_a_missing_column_is_a_note_with_its_true_share():
    sim = Sim()
    finding = Checked("y ~ x", sim.table(sim.x + sim.z + sim.e))["omitted"]
    assert (finding["verdict"], finding["fix"]) == ("note", "refit y ~ x + z")
    assert finding["effect"] == pytest.approx(0.5, abs=0.1)


def test_a_missing_weekend_is_found_in_a_date():
    sim = Sim()
    dates = [datetime.date(2024, 1, 1) + datetime.timedelta(days=day) for day in range(sim.n)]
    weekend = np.array([date.weekday() >= 5 for date in dates])
    assert "weekend(date)" in Checked("y ~ x", sim.table(sim.x + 2 * weekend + sim.e, date=dates))["omitted"]["fix"]


@pytest.mark.parametrize(
    ("pattern", "words", "fix"),
    [
        (lambda t: 6.0 * (t > 170), "break at t = 171", "I(t >= 171)"),
        (lambda t: 2 * np.sin(2 * np.pi * t / 12), "every 12 units of t", "season(t, 12)"),
        (lambda t: t / 60, "trend in t", "x + t"),
    ],
)
def test_a_break_a_season_and_a_trend_are_told_apart_in_shuffled_rows(pattern, words, fix):
    sim = Sim()
    t = sim.rng.permutation(sim.row)
    checked = Checked("y ~ x", sim.table(sim.x + pattern(t) + sim.e, t=t), "check independence vs t")
    assert words in checked["independence"]["message"]
    assert fix in checked["independence"]["fix"]
    assert checked.problems_after("independence") == []


def test_dependence_in_groups_has_its_true_correlation():
    sim = Sim()
    checked = Checked("y ~ x", sim.table(sim.x + sim.u + sim.e, id=sim.id), "check independence vs id")
    assert checked["independence"]["effect"] == pytest.approx(sim.u.var() / (sim.u.var() + 1), abs=0.08)
    assert "random(id)" in checked["independence"]["fix"]
    assert checked.problems_after("independence") == []


def test_dependence_in_space_is_found_only_where_it_is():
    sim = Sim()
    east, north = sim.rng.uniform(size=(2, sim.n))
    flat, hilly = (
        Checked("y ~ x", sim.table(sim.x + hill + sim.e, east=east, north=north), "check independence vs east, north")
        for hill in (0, 2 * np.sin(5 * east) * np.cos(4 * north))
    )
    assert (flat.problems, hilly.problems) == ([], ["independence"])
    assert hilly.problems_after("independence") == []


def test_the_far_ends_of_a_curve_are_not_outliers():
    sims = [Sim(seed, n=2000) for seed in range(30)]
    tables = [{"x": sim.z, "y": 0.5 * sim.z**2 + sim.e} for sim in sims]
    assert [Checked("y ~ x", table, "check outliers").problems for table in tables] == [[]] * len(sims)


@pytest.mark.parametrize(("bend", "problems"), [(0, {"independence"}), (40, {"independence", "linearity"})])
def test_a_few_years_of_seasons_are_not_a_curve(bend, problems):
    days = np.arange(1461)
    y = 8 * np.cos(2 * np.pi * days / 365.25) + bend * (days / 1461 - 0.5) ** 2
    table = {"day": np.datetime64("2012-01-01") + days, "y": y + Sim(3, n=1461).drifting(0.6)}
    found = last("fit y ~ day on d; check residuals", d=table)
    assert set(found["problems"]) == problems
    assert "season(day, 365.25)" in next(own["fix"] for own in found["findings"] if own["concern"] == "independence")


def test_a_slow_curve_under_drifting_errors_is_not_called_straight():
    time = np.linspace(0, 1, 400)
    table = {"time": time, "y": 40 * (time - 0.5) ** 2 + Sim(1, n=400).drifting(0.95)}
    assert last("fit y ~ time on d; check linearity", d=table)["findings"][0]["verdict"] in ("unclear", "problem")
