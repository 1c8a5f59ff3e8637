"""The S- and MM-estimates."""

import numpy as np
import pytest
from support import last

from residql.engine.robust import mm_fit


def test_stackloss_agrees_with_r():
    # R: coef(robustbase::lmrob(stack.loss ~ ., stackloss))
    rows = last("show stackloss")["rows"]
    x = np.array([[1, row["Air.Flow"], row["Water.Temp"], row["Acid.Conc."]] for row in rows], dtype=float)
    fit = mm_fit(x, np.array([row["stack.loss"] for row in rows], dtype=float))
    assert fit.coefficients == pytest.approx([-41.524617, 0.938845, 0.579553, -0.112922], rel=1e-4)


@pytest.mark.parametrize("n", [100, 5000])
def test_a_third_of_the_rows_may_be_bad_at_high_leverage(n):
    rng = np.random.default_rng(n)
    x = np.column_stack([np.ones(n), rng.normal(size=(n, 2)), np.arange(n) % 25 == 24])
    y = x @ [1, 2, -1, 3] + rng.normal(0, 0.1, n)
    x[(np.arange(n) < n // 3) & (x[:, 3] == 0), 1] += 30
    assert mm_fit(x, y).coefficients == pytest.approx([1, 2, -1, 3], abs=0.2)


def test_a_majority_on_one_line_gives_that_line_and_no_scale():
    x = np.column_stack([np.ones(20), np.arange(20.0)])
    fit = mm_fit(x, 2 * x[:, 1] + 9 * (x[:, 1] > 15))
    assert (fit.scale, fit.converged) == (0, False)
    assert fit.coefficients == pytest.approx([0, 2], abs=1e-6)
