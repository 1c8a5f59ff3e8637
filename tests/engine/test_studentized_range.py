import numpy as np
import pytest
from scipy import stats

from residql.engine.studentized_range import tukey_multipliers, tukey_p_values


# R: ptukey(q, means, df, lower.tail = FALSE)
@pytest.mark.parametrize(
    ("q", "means", "df", "expected"),
    [
        (3.5, 4, 10, 0.124886561),
        (6, 10, 40, 4.46122596e-3),
        (8, 50, 1000, 2.36905697e-5),
        (5, 5, np.inf, 3.73027381e-3),
    ],
)
def test_tails_agree_with_r(q, means, df, expected):
    assert tukey_p_values(np.array([q / 2**0.5]), means, np.array([df])) == pytest.approx([expected], rel=2e-5)


# R: qtukey(0.95, means, df)
@pytest.mark.parametrize(("means", "df", "expected"), [(3, 5, 4.60172545), (6, 48, 4.19723703), (20, 120, 5.12594288)])
def test_quantiles_agree_with_r(means, df, expected):
    assert tukey_multipliers(0.95, means, np.array([df])) * 2**0.5 == pytest.approx([expected], rel=1e-5)


def test_tails_agree_with_scipy_at_any_degrees_of_freedom():
    rng = np.random.default_rng(0)
    for means, df in zip([3, 4, 12, 100, 400] * 3, np.exp(rng.uniform(0, 7, 15)), strict=True):
        q = rng.uniform(0.5, 7)
        found = tukey_p_values(np.array([q / 2**0.5]), means, np.array([df]))
        assert found == pytest.approx([stats.studentized_range.sf(q, means, df)], rel=5e-5)
