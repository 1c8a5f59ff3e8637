"""`check` offers the family that the response calls for, and judges each family on its own terms."""

import numpy as np
import pytest
from scipy.special import expit
from simulated import Checked, Sim


def events(sim, linear):
    return 1 * (sim.rng.random(sim.n) < expit(linear))


# What follows the formula, and a response that the method suits, given its linear predictor.
FAMILIES = {
    "using logistic": lambda s, linear: events(s, 1.5 * linear),
    "using negbin": lambda s, linear: s.rng.poisson(s.rng.gamma(3, np.exp(1 + 0.6 * linear) / 3)),
    "using censored(low = 0)": lambda s, linear: np.maximum(linear + s.e, 0),
    "using two_part(gamma)": lambda s, linear: s.rng.gamma(3, np.exp(0.6 * linear)) * events(s, 1 + s.z),
}
FAULTS = {
    None: lambda s: 0,
    "linearity": lambda s: 0.12 * ((s.x - 5.5) ** 2 - 7),
    "interaction": lambda s: 0.3 * (s.x - 5.5) * s.z,
}


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_the_mean_is_named_alone_and_fixed(family, fault):
    sim = Sim(n=900)
    y = FAMILIES[family](sim, 0.2 * (sim.x - 5.5) + 0.4 * sim.z + FAULTS[fault](sim))
    checked = Checked(f"y ~ x + z {family}", sim.table(y))
    assert checked.problems == [fault] * bool(fault)
    assert not fault or checked.problems_after(fault) == []


@pytest.mark.parametrize(
    ("fit", "response", "concern", "fix"),
    [
        ("y ~ x", lambda s: events(s, s.x - 5), "groups", "refit using logistic"),
        ("y ~ x", lambda s: 1 + events(s, s.x - 5), "groups", "I(y = 2) ~ x using logistic"),
        ("y ~ x", lambda s: np.minimum(s.x + s.e, 8), "groups", "censored(high = 8)"),
        ("y ~ x", lambda s: np.clip(s.x + s.e, 3, 8), "groups", "censored(low = 3, high = 8)"),
        ("y ~ x", lambda s: np.exp(s.x / 5 + s.e) * events(s, 0.5), "groups", "log(y) ~ x using two_part"),
        ("I(y / m) ~ x", lambda s: s.rng.binomial(20, expit(0.8 * s.x - 4)), None, "weights m using logistic"),
        ("y ~ x using poisson", lambda s: s.rng.poisson(s.rng.gamma(2, np.exp(s.x / 4))), "variance", "negbin"),
        ("y ~ x using poisson", lambda s: s.rng.poisson(6 + s.x) * events(s, 1), "groups", "two_part"),
        ("y ~ x using negbin", lambda s: s.rng.poisson(6 + s.x) * events(s, 1), "groups", "two_part"),
        (
            "I(y / m) ~ x weights m using logistic",
            lambda s: s.rng.binomial(20, s.rng.beta(2, 2, s.n)),
            "variance",
            "hc3",
        ),
    ],
)
def test_the_family_that_the_response_calls_for_is_offered(fit, response, concern, fix):
    sim = Sim(n=600)
    checked = Checked(fit, sim.table(response(sim), m=np.full(sim.n, 20)))
    assert concern is None or checked.problems == [concern]
    assert fix in checked[checked.problems[0]]["fix"]
    assert checked.problems_after(checked.problems[0]) == []


def test_the_dispersion_is_that_of_r():
    # R: summary(glm(Days ~ Eth + Sex + Age + Lrn, quasipoisson, MASS::quine))$dispersion
    finding = Checked("Days ~ Eth + Sex + Age + Lrn on quine using poisson")["variance"]
    assert finding["statistic"] == pytest.approx(13.167, abs=1e-3)
    assert finding["fix"] == "refit using negbin"


@pytest.mark.parametrize("method", ["", "using poisson", "using negbin"])
def test_counts_are_sent_to_their_exposure(method):
    checked = Checked(f"Claims ~ District + Group + Age on insurance {method}")
    assert checked.problems == ["omitted"]
    assert "offset(log(Holders))" in checked["omitted"]["fix"]
    assert checked.problems_after("omitted") == []


@pytest.mark.parametrize(
    ("power", "offset", "fix"), [(1, "size", "offset(log(size))"), (0.3, "log(size)", "+ log(size)")]
)
def test_a_wrong_offset_is_named(power, offset, fix):
    sim = Sim()
    size = sim.rng.uniform(0.2, 5, sim.n)
    table = sim.table(sim.rng.poisson(size**power * np.exp(1 + sim.x / 5)), size=size)
    checked = Checked(f"y ~ x + offset({offset}) using poisson", table)
    assert fix in checked["linearity"]["fix"]
    assert checked.problems_after("linearity") == []


def test_a_curve_in_the_chance_of_a_positive_amount_is_found():
    sim = Sim(n=900)
    y = np.exp(sim.x / 5 + sim.e) * events(sim, 2 - 0.2 * (sim.x - 5.5) ** 2)
    checked = Checked("log(y) ~ x using two_part", sim.table(y))
    assert checked.problems == ["linearity"]
    assert "chance that y is positive" in checked["linearity"]["message"]
    assert checked.problems_after("linearity") == []


def test_rare_events_still_show_a_curve():
    sim = Sim(n=8000)
    table = sim.table(events(sim, -4.5 + 0.08 * (sim.x - 5.5) ** 2))
    assert Checked("y ~ x using logistic", table).problems == ["linearity"]


def test_frequencies_are_judged_as_the_rows_that_they_stand_for():
    x, counts = np.tile(np.arange(7.0), 2), np.array([30, 55, 70, 75, 70, 55, 30])
    table = {"y": np.repeat([1, 0], 7), "x": x, "n": np.append(counts, 100 - counts)}
    counted = Checked("y ~ x weights frequency(n) using logistic", table)["linearity"]
    listed = Checked("y ~ x using logistic", {name: np.repeat(table[name], table["n"]) for name in "yx"})["linearity"]
    assert counted["verdict"] == "problem"
    assert counted["statistic"] == pytest.approx(listed["statistic"])


def test_events_that_are_listed_together_are_no_series():
    sim = Sim()
    y = events(sim, sim.x / 3 - 2)
    order = np.lexsort((y, sim.row // 100))
    assert Checked("y ~ x using logistic", {"y": y[order], "x": sim.x[order]}).problems == []
