"""The short cuts that keep the cost of smearing from growing with rows times residuals."""

import numpy as np
import pytest

from residql.predict.interpolation import interpolated
from residql.predict.residuals import Residuals


@pytest.mark.parametrize("inverse", [np.sinh, lambda t: np.maximum(t, 0) ** 2 + 1, lambda t: 1 / (t + 9)])
def test_interpolation_is_within_ten_parts_in_a_million_from_far_fewer_points(inverse):
    rng, asked = np.random.default_rng(1), []
    z, a, b = rng.normal(size=50), rng.uniform(0.5, 4, 50_000), rng.uniform(0.2, 1, 50_000)

    def compute(linear, spread):
        asked.append(len(linear))
        return inverse(linear[:, None] + spread[:, None] * z).mean(axis=1)[None, :]

    found = interpolated(compute, a, b)
    assert sum(asked) < len(a) / 10
    np.testing.assert_allclose(found, compute(a, b), rtol=1e-5)


@pytest.mark.parametrize("draw", [lambda rng, n: rng.normal(size=n), lambda rng, n: rng.standard_t(5, n)])
def test_binned_residuals_keep_the_smearing_factor(draw):
    z = draw(np.random.default_rng(2), 300_000)
    points, shares = Residuals.of(z)
    assert len(points) < 1_000
    assert np.exp(points) @ shares == pytest.approx(np.exp(z).mean(), rel=1e-6)
