"""Verdicts at the edges: few rows, many rows, sound models, and the tables that courses use."""

import re

import numpy as np
import pytest
from simulated import Checked, Sim
from support import last, refusal

from residql.diagnose.registry import CONCERNS


def test_five_rows_are_never_called_ok():
    sim = Sim(n=5)
    checked = Checked("y ~ x", {"x": sim.x, "y": sim.x + sim.e})
    assert [finding["concern"] for finding in checked.findings] == list(CONCERNS)
    assert {finding["concern"] for finding in checked.findings if finding["verdict"] == "ok"} <= {
        "collinearity",
        "balance",
    }
    assert "could not be judged" in checked.text


def test_five_rows_can_still_show_an_exact_curve():
    x = np.arange(1.0, 6)
    assert Checked("y ~ x", {"x": x, "y": (x - 2) ** 2 - 1})["linearity"]["fix"] == "refit y ~ x + x^2"


def test_an_exact_fit_skips_every_check():
    checked = Checked("y ~ x", {"x": np.arange(20.0), "y": 3 * np.arange(20.0)})
    assert {finding["verdict"] for finding in checked.findings} == {"skipped"}
    assert "nothing could be checked" in checked.text


@pytest.mark.parametrize("n", [20, 50, 200])
def test_sound_models_seldom_raise_an_alarm(n):
    sims = [Sim(seed, n) for seed in range(60)]
    assert sum(bool(Checked("y ~ x + z + g", sim.table(sim.x + sim.e)).problems) for sim in sims) <= 4


def test_a_long_tail_is_not_taken_for_a_fan():
    sims = [Sim(seed, 400) for seed in range(100)]
    tables = [{"x": sim.x, "y": sim.x - 20 + sim.rng.exponential(size=sim.n)} for sim in sims]
    assert sum(Checked("y ~ x", table, "check variance")["variance"]["p_value"] < 0.05 for table in tables) <= 10


def test_many_rows_leave_trivial_faults_alone_and_still_find_one_wild_row():
    sim = Sim(n=200_000)
    y = sim.x + 0.005 * sim.x**2 + (1 + sim.x / 100) * sim.e + 40 * (sim.row == 123_456)
    checked = Checked("y ~ x", {"x": sim.x, "y": y})
    assert checked.problems == ["outliers"]
    assert checked["outliers"]["rows"] == [123_456]
    assert "sample" in " ".join(checked.notes)


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, 0), (1, -1e6)])
def test_units_do_not_change_a_diagnosis(scale, shift):
    sim = Sim()
    y = (sim.x - 5) ** 2 - 20 + sim.x * sim.e / 2
    plain = Checked("y ~ x", {"x": sim.x, "y": y})
    moved = Checked("y ~ x", {"x": sim.x * scale + shift, "y": y * scale + shift})
    assert [f["verdict"] for f in moved.findings] == [f["verdict"] for f in plain.findings]
    assert moved["variance"]["effect"] == pytest.approx(plain["variance"]["effect"], rel=1e-3)


@pytest.mark.parametrize(
    ("fit", "problems"),
    [
        ("y1 ~ x1 on anscombe", []),
        ("y2 ~ x2 on anscombe", ["linearity"]),
        ("y3 ~ x3 on anscombe", ["outliers"]),
        ("y4 ~ x4 on anscombe", ["influence"]),
        ("y ~ x on ohm", []),
        ("y ~ x on health", ["linearity"]),
        ("Gas ~ Temp + Insul on whiteside", ["interaction"]),
        ("log(brain) ~ log(body) on mammals", []),
        ("buchanan ~ bush on florida", ["outliers", "variance"]),
    ],
)
def test_textbook_tables_get_the_textbook_reading(fit, problems):
    assert Checked(fit).problems == problems


def test_without_palm_beach_dade_is_a_side_effect_of_the_scale():
    checked = Checked("buchanan ~ bush on florida without rows 50")
    assert checked.problems == ["linearity", "variance"]
    assert checked["variance"]["fix"] == checked["linearity"]["fix"] == "refit log(buchanan) ~ log(bush)"
    assert (checked["influence"]["rows"], checked["influence"]["verdict"]) == ([13], "note")
    assert checked.problems_after("variance") == []


def test_a_fan_that_a_long_tail_might_explain_is_unclear_and_not_ok():
    assert Checked("dist ~ speed on cars")["variance"]["verdict"] == "unclear"


def test_the_four_odd_days_of_stackloss_are_in_doubt():
    # Daniel and Wood (1971), and Rousseeuw and Leroy (1987), single out these rows.
    finding = Checked("stack.loss ~ . on stackloss")["outliers"]
    assert (finding["verdict"], sorted(finding["rows"])) == ("unclear", [1, 3, 4, 21])


def test_a_new_scale_is_not_offered_for_a_missing_column():
    assert "month(date)" in Checked("passengers ~ date on airpassengers")["omitted"]["fix"]


@pytest.mark.parametrize(
    "fit",
    [
        "medv ~ . on boston",
        "Ozone ~ Solar.R + Wind + Temp on airquality",
        "weight ~ time + diet on chickweight",
        "wage ~ education + experience + gender on cps1985",
        "time ~ dist + climb on hills",
    ],
)
def test_every_fix_for_real_data_runs_and_helps(fit):
    checked = Checked(fit)
    assert checked.problems
    for finding in checked.findings:
        if (finding["fix"] or "").startswith("refit") and not re.search("only (part|a first)", finding["message"]):
            assert finding["concern"] not in checked.problems_after(finding["concern"])


def test_a_crowded_diagnosis_is_abridged_and_a_named_concern_is_not():
    crowded = Checked("medv ~ . on boston")
    assert len(crowded.result.text().splitlines()) <= 40
    assert crowded["variance"]["message"] not in crowded.text
    assert crowded["variance"]["message"] in Checked("medv ~ . on boston", check="check variance").text


def test_each_skip_shows_its_own_reason():
    text = Checked("dist ~ speed on cars").text
    assert "interaction: no pair of predictors is left to cross" in text
    assert "omitted: there is no unused column to try" in text


def test_a_fix_for_another_model_names_that_model():
    script = "fit y ~ x on health as a; fit dist ~ speed on cars; "
    fix = last(f"{script} check linearity of a")["findings"][0]["fix"]
    assert fix.endswith(" of a")
    assert "years" in last(script + fix)["formula"]


def test_a_wrong_request_is_refused_with_a_way_on():
    assert "variance" in refusal("fit dist ~ speed on cars; check varience")
    assert "`vs` goes with" in refusal("fit dist ~ speed on cars; check normality vs speed")


@pytest.mark.parametrize(
    ("script", "passed", "words"),
    [
        ("fit y ~ x on ohm; expect no problems", True, "none found"),
        ("fit y ~ x on health; expect no problems", False, "linearity is a problem"),
        ("fit y ~ x on health; expect no problems in outliers", True, "none found"),
        ("fit y1 ~ x1 on anscombe; expect no problems", False, "could not be checked"),
        ("fit y ~ x on ohm; expect no problems in interaction", False, "could not be checked"),
        # R: lm(dist ~ speed, cars) has slope 3.932409 and sigma 15.37959.
        ('fit dist ~ speed on cars; expect coef("speed") > 3.9 and sigma < 16', True, "3.93241"),
        ("fit dist ~ speed on cars; expect sigma < 15", False, "15.3796"),
        ("fit dist ~ 1 on cars; expect not (f_statistic > 1)", False, "undefined"),
    ],
)
def test_expect_is_a_gate(script, passed, words):
    result = last(script)
    assert result["passed"] is passed
    assert words in result["message"]


def test_an_outlier_that_moves_nothing_waits_for_the_curve():
    sim = Sim(n=20_000)
    y = sim.x**2 / 5 + sim.e + 12 * (sim.row == 17)
    assert Checked("y ~ x", {"x": sim.x, "y": y}).problems == ["linearity", "outliers"]


def test_row_order_can_be_named():
    sim = Sim()
    assert Checked("y ~ x", sim.table(sim.drifting(0.7)), "check independence vs row").problems == ["independence"]


def test_rounding_is_not_judged_as_scatter():
    """Anscombe's second set is a parabola, rounded to two decimals."""
    assert last("fit y2 ~ x2 + x2^2 on anscombe; check residuals")["problems"] == []


def test_a_sorted_number_with_repeats_is_offered_as_a_term_and_not_as_a_group():
    findings = {each["concern"]: each for each in last("fit dist ~ 1 on cars; check residuals")["findings"]}
    assert findings["omitted"]["fix"].endswith("speed")
    assert "random" not in (findings["independence"]["fix"] or "")
