"""`check` under weights, each estimator and each kind of standard error."""

import numpy as np
import pytest
from simulated import Checked, Sim


def arch(sim):
    return (sim.x - 5) ** 2


# What follows the formula, and a response that the method suits, given its linear predictor.
METHODS = {
    "weights 1/x^2": lambda s, mean: mean + s.x * s.e / 20,
    "using variance(x)": lambda s, mean: mean + np.exp(0.2 * s.x) * s.e / 10,
    "using huber": lambda s, mean: mean + s.rng.standard_t(3, s.n) / 5,
    "using gamma": lambda s, mean: s.rng.gamma(5, np.exp(mean)),
    "using poisson": lambda s, mean: s.rng.poisson(np.exp(mean)),
    "using random(id)": lambda s, mean: mean + (2 * s.u + s.e) / 5,
}


@pytest.mark.parametrize("method", METHODS)
def test_a_method_that_suits_the_data_has_no_problem(method):
    sim = Sim()
    assert Checked(f"y ~ x + g {method}", sim.table(METHODS[method](sim, 1 + sim.x / 4), id=sim.id)).problems == []


@pytest.mark.parametrize("method", METHODS)
def test_a_curve_is_named_alone_and_fixed_under_each_method(method):
    sim = Sim()
    checked = Checked(f"y ~ x {method}", sim.table(METHODS[method](sim, 1 + 0.08 * arch(sim)), id=sim.id))
    assert checked.problems == ["linearity"]
    assert checked["linearity"]["fix"] == "refit y ~ x + x^2"
    assert checked.problems_after("linearity") == []


@pytest.mark.parametrize(
    ("fit", "response", "fix"),
    [
        ("y ~ x using poisson", lambda s: s.rng.gamma(3, np.exp(s.x / 3)), "using gamma"),
        ("y ~ x using gamma", lambda s: s.rng.poisson(8 * np.exp(s.x / 3)), "using poisson"),
        ("y ~ x + z using variance(x)", lambda s: np.exp(0.6 * s.z) * s.e, "variance(x, z)"),
        ("y ~ x using huber", lambda s: s.x * s.e, "huber, hc3"),
        ("y ~ x using random(id)", lambda s: 2 * s.u + s.x * s.e / 3, "random(id), hc3"),
        ("y ~ smooth(x)", lambda s: 3 * np.sin(s.x) + s.x * s.e / 4, "using variance("),
    ],
)
def test_a_spread_that_the_method_misses_is_fixed(fit, response, fix):
    sim = Sim()
    checked = Checked(fit, sim.table(response(sim), id=sim.id))
    assert checked.problems == ["variance"]
    assert fix in checked["variance"]["fix"]
    assert checked.problems_after("variance") == []


@pytest.mark.parametrize(
    ("errors", "response", "concern", "still"),
    [
        ("hc3", lambda s: s.x * s.e, "variance", "still less precise"),
        ("hac(8)", lambda s: s.drifting(0.7), "independence", "predictions still"),
        ("cluster(id)", lambda s: 2 * s.u + s.e, "independence", "still"),
    ],
)
def test_robust_errors_turn_a_problem_into_a_note_on_what_is_left(errors, response, concern, still):
    sim = Sim()
    table = sim.table(response(sim), **({"id": sim.id} if "id" in errors else {}))
    assert Checked("y ~ x", table).problems == [concern]
    finding = Checked(f"y ~ x using {errors}", table)[concern]
    assert finding["verdict"] == "note"
    assert still in finding["message"]


def test_errors_that_are_robust_to_something_else_answer_nothing():
    sim = Sim()
    assert Checked("y ~ x using hc3", sim.table(sim.drifting(0.7))).problems == ["independence"]
    assert Checked("y ~ x + lag(y) using hac(8)", sim.table(sim.x + sim.drifting(0.7))).problems == ["independence"]


def test_huber_answers_an_outlier_but_still_names_it():
    sim = Sim()
    finding = Checked("y ~ x using huber", sim.table(sim.x + sim.e + 12 * (sim.row == 17)))["outliers"]
    assert (finding["verdict"], finding["rows"]) == ("note", [17])


def test_a_curve_under_a_log_link_is_sized_as_a_ratio():
    sim = Sim(n=2000)
    checked = Checked("y ~ x using gamma", sim.table(sim.rng.gamma(50, np.exp(0.1 * (sim.x - 5.5) ** 2))))
    true = np.exp(0.1 * 4.3**2) / np.mean(np.exp(0.1 * (sim.x - 5.5) ** 2))
    said = float(checked["linearity"]["message"].split("is about ")[1].split(" times")[0])
    assert said == pytest.approx(true, rel=0.1)
    assert checked["normality"]["verdict"] == "skipped"


@pytest.mark.parametrize(
    "formula", ["y ~ 1", "y ~ g", "y ~ 0 + g + x", "y ~ x * g", "y ~ spline(x, 4)", "y ~ smooth(x)"]
)
def test_noise_has_no_problem_whatever_the_terms(formula):
    sim = Sim()
    assert Checked(formula, sim.table(5 + sim.e)).problems == []


def test_a_line_that_does_pass_through_zero_needs_no_intercept():
    sim = Sim()
    assert Checked("y ~ 0 + x", sim.table(2 * sim.x + sim.e)).problems == []
