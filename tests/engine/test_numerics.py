from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.interpolate import CubicSpline

from residql.engine.clock import time_limit
from residql.engine.covariance import sandwich_root
from residql.engine.fold import fold_over
from residql.engine.groups import GroupSums
from residql.engine.influence import Influence
from residql.engine.least_squares import regress, triangle
from residql.engine.log_variance import fit_log_variance
from residql.engine.moments import Moments
from residql.engine.quantiles import quantiles
from residql.engine.refinement import precise_product
from residql.engine.splines import NaturalSpline
from residql.errors import ResidqlError

RANDOM = st.integers(0, 2**32 - 1).map(np.random.default_rng)


def in_pieces(rng, *arrays):
    """A fold over the arrays, cut at random; some pieces are empty."""
    cuts = np.sort(rng.integers(0, len(arrays[0]), 6))
    pieces = list(zip(*(np.split(array, cuts) for array in arrays), strict=True))
    return fold_over(*(piece if len(piece) > 1 else piece[0] for piece in pieces))


@given(RANDOM)
def test_precise_products_survive_cancellation(rng):
    matrix, vector = rng.normal(size=(1, 30)) * 10.0 ** rng.integers(-3, 4, 30), rng.normal(size=30)
    matrix[0, -1] = -(matrix[0, :-1] @ vector[:-1]) / vector[-1]
    high, low = precise_product(matrix, vector)
    exact = sum(Fraction(a) * Fraction(b) for a, b in zip(matrix[0], vector, strict=True))
    assert abs(Fraction(high[0]) + Fraction(low[0]) - exact) < 1e-27 * np.abs(matrix[0] * vector).sum()


@given(RANDOM)
def test_repeated_columns_are_dropped_and_traced(rng):
    a, b, c, y = rng.normal(size=(4, 12))
    solution = regress(np.column_stack([a, 0 * a, b, a - 2 * b, c]), y)
    expected, sse, *_ = np.linalg.lstsq(np.column_stack([a, b, c]), y)
    assert solution.kept.tolist() == [0, 2, 4]
    assert [*solution.coefficients[:, 0], *solution.sse] == pytest.approx([*expected, *sse])
    assert pytest.approx(np.array([[0, 0, 0], [1, -2, 0]]), abs=1e-12) == solution.repeats.T


@given(RANDOM)
def test_leave_one_out_figures_equal_refits(rng):
    x, y = rng.normal(size=(9, 3)), rng.normal(size=9)
    b, (sse,), *_ = np.linalg.lstsq(x, y)
    influence = Influence(x, y - x @ b, regress(x, y).inverse_root, np.sqrt(sse / 6), 6)
    without, (sse_without,), *_ = np.linalg.lstsq(x[1:], y[1:])
    assert influence.coefficient_shifts[0] == pytest.approx(b - without)
    assert influence.sigma_without[0] == pytest.approx(np.sqrt(sse_without / 5))
    assert influence.cooks_distance[0] == pytest.approx(np.sum((x @ (b - without)) ** 2) / (3 * sse / 6))


@given(RANDOM)
def test_group_sums_merge(rng):
    keys, values = rng.integers(0, 8, 50), rng.normal(size=(50, 2))
    found, sums = in_pieces(rng, keys, values)(lambda block: GroupSums.of(*block), GroupSums.merge).totals()
    assert found.tolist() == sorted(set(keys.tolist()))
    assert sums == pytest.approx(np.array([values[keys == key].sum(axis=0) for key in found]))


@given(RANDOM)
def test_moments_merge(rng):
    values = 1e6 + rng.exponential(size=40)
    merged = in_pieces(rng, values)(Moments.of, Moments.merge)
    assert [merged.sd, merged.skew] == pytest.approx([values.std(ddof=1), stats.skew(values)], rel=1e-6)


@pytest.mark.parametrize("gathered", [0, 1000])
def test_quantiles_are_exact_whether_gathered_or_selected(monkeypatch, gathered):
    monkeypatch.setattr("residql.engine.quantiles._GATHERED", gathered)
    rng, shares = np.random.default_rng(1), [0, 0.1, 0.5, 0.77, 1]
    values = np.concatenate([rng.normal(size=200) * 10.0 ** rng.integers(-5, 5, 200), np.zeros(30)])
    assert quantiles(in_pieces(rng, values), 230, shares) == pytest.approx(np.quantile(values, shares), rel=1e-14)


@given(RANDOM)
def test_a_spline_is_the_natural_cubic_through_its_coefficients_and_straight_outside(rng):
    knots, heights = np.cumsum(rng.uniform(0.2, 2, 6)), np.append(0, rng.normal(size=5))
    curve, spline = CubicSpline(knots, heights, bc_type="natural"), NaturalSpline(knots)
    inside = rng.uniform(knots[0], knots[-1], 20)
    assert spline.basis(inside) @ heights[1:] == pytest.approx(curve(inside))
    ends, beyond = knots[[0, -1]], np.array([-3.0, 4.0])
    assert spline.basis(ends + beyond) @ heights[1:] == pytest.approx(curve(ends) + beyond * curve(ends, 1))


@given(RANDOM)
def test_the_variance_model_of_two_groups_is_their_mean_squares(rng):
    group = np.arange(30) % 2
    squares = (rng.normal(size=30) * 40.0**group) ** 2
    found = fit_log_variance(in_pieces(rng, np.column_stack([np.ones(30), group, group]), squares))
    first, second = squares[::2].mean(), squares[1::2].mean()
    assert found.converged
    assert found.coefficients == pytest.approx([np.log(first), np.log(second / first), 0], abs=1e-6)


def test_a_wide_triangle_is_built_in_steps_that_a_time_limit_can_stop(monkeypatch):
    monkeypatch.setattr("residql.engine.least_squares._UNINTERRUPTED", 1e4)
    x = np.random.default_rng(0).normal(size=(300, 70))
    assert np.abs(triangle(x)) == pytest.approx(np.abs(np.linalg.qr(x, mode="r")), abs=1e-11)
    with time_limit(0, -np.inf), pytest.raises(ResidqlError, match="time limit"):
        triangle(x)


def test_an_indefinite_meat_loses_only_its_negative_eigenvalues():
    root = sandwich_root(np.eye(2), np.array([[1.0, 2.0], [2.0, 1.0]]))
    assert root @ root.T == pytest.approx(np.full((2, 2), 1.5))


def test_squared_lengths_of_mostly_zero_rows():
    from residql.engine.indicated import squared_lengths

    rng = np.random.default_rng(4)
    x, other = rng.normal(size=(400, 350)) * (rng.random((400, 350)) < 0.01), rng.normal(size=(350, 20))
    x[7] = np.nan
    assert squared_lengths(x, other) == pytest.approx(((x @ other) ** 2).sum(axis=1), nan_ok=True)
