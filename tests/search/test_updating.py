"""A wide auxiliary regression takes further columns without being solved afresh."""

import numpy as np
import pytest

from residql.search.auxiliary import Auxiliary


@pytest.mark.parametrize("repeats", [False, True])
def test_further_columns_give_the_least_squares_fit(repeats):
    rng = np.random.default_rng(1)
    x, y, keep, sd = rng.normal(size=(64, 300)), rng.normal(size=300), rng.random(300) < 0.9, rng.uniform(1, 3, 300)
    x[5] = x[4]
    x[63] = x[0] + x[61] if repeats else x[63]
    fit = Auxiliary(x[:60], y, keep, sd).plus(x[60:62]).plus(x[62:63], x[63:])
    white = (x / sd).T
    inverse = np.linalg.pinv(white[keep], rcond=1e-10)
    assert fit.explained == pytest.approx(inverse @ (y / sd)[keep] @ x)
    assert fit.residual == pytest.approx((y - fit.explained) / sd)
    assert fit.leverage == pytest.approx(np.sum((white @ inverse) ** 2, axis=1))
    assert (fit.df, fit.sse) == (keep.sum() - 63 + repeats, pytest.approx(np.sum(fit.residual[keep] ** 2)))
