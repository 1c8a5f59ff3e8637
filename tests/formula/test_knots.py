"""Knots on columns whose values tie."""

import numpy as np
from support import last

from residql.engine.fold import fold_over
from residql.engine.quantiles import distinct_values


def test_a_spline_fits_a_column_that_is_mostly_zero():
    rng = np.random.default_rng(1)
    dose = np.where(rng.random(400) < 0.6, 0, rng.uniform(0, 20, 400))
    fit = last("fit y ~ spline(dose, 4) on t", t={"dose": dose, "y": np.sin(dose / 4) + rng.normal(0, 0.1, 400)})
    assert len(fit["coefficients"]) == 5
    assert fit["sigma"] < 0.11


def test_a_smooth_follows_a_curve_through_the_tail_of_a_tied_column():
    rng = np.random.default_rng(2)
    x = rng.geometric(0.15, 2000) * (rng.random(2000) < 0.6)
    assert last("fit y ~ smooth(x) on t", t={"x": x, "y": 2 * np.sin(x / 2) + rng.normal(size=2000)})["sigma"] < 1.04


def test_distinct_values_do_not_depend_on_the_blocks():
    values = np.random.default_rng(3).normal(size=90_000).round(5)
    whole = distinct_values(fold_over(values))
    assert np.array_equal(whole, distinct_values(fold_over(*np.array_split(values, 3), values[:0])))
    assert (whole[0], whole[-1]) == (values.min(), values.max())
