"""Every statement after every remedy, against the truth of the simulation that the remedy suits."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest
from support import by_term, column

import residql
from residql.errors import InternalError

N, GROUPS = 900, 60
PLOTS = "diagnostics fit actual residuals qq histogram dots scale leverage cooks lag acf partial added boxcox lineup"


def line(x):
    return 25 + 2 * x


def growth(x):
    return np.exp(0.5 + 0.3 * x)


def wave(x):
    return 20 + 4 * np.sin(x)


def strays(rng, x, g):
    return line(x) + rng.normal(size=N) + (np.arange(N) % 40 == 0) * rng.choice([-12, 12], N)


class Case(NamedTuple):
    remedy: str
    concern: str  # what `check` finds without it
    mean: Callable
    draw: Callable
    refused: dict[str, str]  # plots, each with a part of the reason


CASES = [
    Case("using variance(x)", "variance", line, lambda rng, x, g: rng.normal(line(x), 0.3 * 1.3**x), {}),
    Case("using huber", "outliers", line, strays, {}),
    Case("using gamma", "variance", growth, lambda rng, x, g: rng.gamma(6, growth(x) / 6), {}),
    Case("using poisson", "variance", growth, lambda rng, x, g: rng.poisson(growth(x)), {"boxcox": "positive"}),
    Case(
        "using random(g)", "independence", line, lambda rng, x, g: rng.normal(line(x) + rng.normal(size=GROUPS)[g]), {}
    ),
    Case("y ~ smooth(x)", "linearity", wave, lambda rng, x, g: rng.normal(wave(x)), {"added": "no term here"}),
]


@pytest.fixture(params=CASES, ids=lambda case: case.remedy)
def case(request):
    return request.param


@pytest.fixture
def table(case):
    rng = np.random.default_rng(4)
    x, g = rng.uniform(1, 10, N), np.repeat(np.arange(GROUPS), N // GROUPS)
    return {"x": x, "g": np.char.add("g", g.astype(str)), "y": case.draw(rng, x, g)}


@pytest.fixture
def run(case, table, tmp_path):
    session = residql.Session(tables={"d": table}, files=tmp_path)
    session.run(f"fit y ~ x on d as plain; refit {case.remedy} as cured")
    return lambda script: session.run(script)[-1].to_dict()


def is_near(truth, row, name):
    """Within about 3.5 standard errors, by the row's own interval."""
    return abs(row[name] - truth) < 0.9 * (row["conf_high"] - row["conf_low"])


def test_a_remedy_clears_its_finding_and_improve_leaves_it(case, run):
    assert case.concern in run("check residuals of plain")["problems"]
    assert run("check residuals of cured")["problems"] == []
    assert not run("improve of cured")["changed"]


@pytest.mark.parametrize("verb", ["predict", "smear predict"])
def test_predictions_are_near_the_true_mean(case, run, verb):
    found = run(f"{verb} at x = [2, 5, 9]")
    assert found["estimand"] == ("robust" if (case.remedy, verb) == ("using huber", "predict") else "mean")
    for row in found["rows"]:
        assert is_near(case.mean(row["x"]), row, "estimate")
        assert row["estimate"] == pytest.approx(case.mean(row["x"]), rel=0.06)
        assert row["pred_low"] < row["conf_low"] < row["conf_high"] < row["pred_high"]


def test_effects_are_near_the_true_ones(case, run, table):
    effects = run("explain x")["effects"]
    assert effects
    for effect in effects:
        at = 5 if effect["at"] is None else effect["at"]
        before, after = case.mean(at), case.mean(at + 1)
        assert effect["unit"] == ("percent" if case.mean is growth else "units")
        assert is_near(100 * (after / before - 1) if case.mean is growth else after - before, effect, "effect")
    (average,) = run('explain x by 0.1 with unit = "units"')["effects"]
    assert is_near(np.mean(case.mean(table["x"] + 0.1) - case.mean(table["x"])), average, "effect")


def test_held_out_error_is_that_of_the_true_mean(case, run, table):
    least = np.sqrt(np.mean((table["y"] - case.mean(table["x"])) ** 2))
    for script in ("validate", "validate by g with folds = 5"):
        found = run(script)
        assert (found["n"], found["unscored"]) == (N, 0)
        assert found["rmse"] == pytest.approx(least, rel=0.03)
        assert found["coverage"] == pytest.approx(0.95, abs=0.025)
    compared = run("compare plain, cured")
    assert column(compared, "rmse")[1] == pytest.approx(least, rel=0.03)
    assert column(compared, "problems")[1] == []
    plain, cured = column(compared, "aic")
    if case.remedy in ("using huber", "using poisson"):
        assert cured is None and "no likelihood" in " ".join(compared["notes"])
    else:
        assert cured < plain - 100


def test_impact_is_a_refit_without_the_rows(case, run):
    found = run("impact rows 1, 2")
    assert by_term(found) == pytest.approx(by_term(run("show model")))
    assert max(map(abs, by_term(found, "shift").values())) < 0.5
    if "smooth" not in case.remedy:  # whose knots `impact` holds still, and a refit moves
        assert by_term(found, "without") == pytest.approx(by_term(run("refit without rows 1, 2")), rel=1e-6)


def test_each_plot_is_drawn_or_refused_with_its_reason(case, run):
    for kind in PLOTS.split():
        if kind not in case.refused:
            assert all(panel["marks"] for panel in run(f"plot {kind}")["panels"]), kind
            continue
        with pytest.raises(residql.ResidqlError, match=case.refused[kind]) as caught:
            run(f"plot {kind}")
        assert not isinstance(caught.value, InternalError)


def test_the_report_is_of_the_remedied_model(case, run, tmp_path):
    run('report to "page.html"')
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert case.remedy in page and "<img" in page
