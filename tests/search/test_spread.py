"""The search for what the spread follows, on simulations whose truth is known."""

import pickle

import numpy as np
import pytest
from scipy import stats

import residql
from residql.search.auxiliary import Auxiliary
from residql.search.rows import cases_of
from residql.search.spread import find_spread


def searched(formula, **columns):
    session = residql.Session(tables={"d": columns})
    session.run(f"fit {formula} on d as m")
    cases = cases_of(session.workspace.models["m"])
    return cases, find_spread(cases, Auxiliary.of(cases))


def names(spread):
    return [driver.name for driver in spread.drivers]


def test_two_groups_get_brown_and_forsythes_test():
    rng, g = np.random.default_rng(1), np.repeat([0.0, 1.0], [30, 31])
    y = rng.normal(size=61) * (1 + g)
    errors = [(y[g == k] - y[g == k].mean()) / np.sqrt(1 - 1 / (g == k).sum()) for k in (0, 1)]
    middle = np.median(np.concatenate(errors))
    expected = stats.f_oneway(*(np.abs(own - middle) for own in errors))
    spread = searched("y ~ g", y=y, g=g)[1]
    assert (spread.statistic, spread.p_value) == pytest.approx(tuple(expected))


@pytest.mark.parametrize("errors", ["normal", "exponential", "laplace"])
def test_the_p_value_is_honest_whatever_the_shape_of_the_errors(errors):
    rng, found = np.random.default_rng(2), []
    for _ in range(200):
        x, z = rng.normal(size=(2, 60))
        found.append(searched("y ~ x + z", x=x, z=z, y=x + z + getattr(rng, errors)(size=60))[1].p_value)
    assert 0.04 <= np.mean(np.array(found) < 0.1) <= 0.14


def test_the_last_of_many_predictors_is_found_and_measured():
    rng, n = np.random.default_rng(3), 4_000
    v, others = rng.uniform(0, 1, n), {f"x{j}": rng.normal(size=n) for j in range(50)}
    spread = searched("y ~ .", y=rng.normal(0, 0.3 + v), **others, v=v)[1]
    assert names(spread) == ["v"] and spread.ratio == pytest.approx(1.2 / 0.4, rel=0.12)


def test_a_rare_level_counts_at_its_full_size():
    rng, n = np.random.default_rng(4), 10_000
    x, rare = rng.uniform(0, 10, n), rng.random(n) < 0.02
    for g in (np.where(rare, "b", "a"), rare * 1.0):
        spread = searched("y ~ x + g", x=x, g=g, y=x + rng.normal(0, 1 + 3 * rare))[1]
        assert names(spread) == ["g"] and spread.ratio == pytest.approx(4, rel=0.15)


def test_many_small_levels_are_shrunk_to_beat_their_own_variances():
    rng, g = np.random.default_rng(5), np.arange(120).repeat(8)
    sd = np.exp(rng.normal(0, 0.3, 120))
    y = rng.normal(0, sd[g])
    spread = searched("y ~ factor(g)", g=g, y=y)[1]
    shrunk, own = np.log(spread.scale[::8] / sd), np.log(y.reshape(120, 8).std(axis=1) / sd)
    assert shrunk.std() < 0.85 * own.std()


def test_the_model_replays_after_pickling_and_is_bounded_as_a_whole():
    rng, n = np.random.default_rng(6), 3_000
    a, b = rng.normal(size=(2, n))
    cases, spread = searched("y ~ a + b", a=a, b=b, y=rng.normal(0, np.exp(0.3 * a + 0.3 * b)))
    model = pickle.loads(pickle.dumps(spread.model))
    inputs = model.inputs(cases.model.evaluator, cases.block, cases.linear.values)
    replayed = model.sd(inputs)
    assert np.ptp(replayed / spread.scale) < 1e-12
    assert model.sd({expr: np.array([1e6]) for expr in inputs})[0] <= np.quantile(replayed, 0.995)
