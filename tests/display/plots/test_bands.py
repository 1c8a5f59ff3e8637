"""Bands hold what they say they do, by simulation from a known truth."""

import numpy as np
import pytest

from residql.display.plots.envelope import design_envelope, large_envelope, telling_ranks
from residql.display.plots.smoother import smoother


def held(band, ordered):
    return np.mean(((ordered >= band.low) & (ordered <= band.high)).all(axis=1))


@pytest.mark.parametrize("n", [11, 200])
def test_the_qq_band_is_simultaneous(n):
    random = np.random.default_rng(9)
    x = np.column_stack([np.ones(n), random.exponential(size=(n, 2))])
    hat = x @ np.linalg.pinv(x)
    residuals, one_minus_h = random.normal(size=(4000, n)) @ (np.eye(n) - hat), 1 - hat.diagonal()
    standardized = residuals / np.sqrt((residuals**2).sum(axis=1, keepdims=True) / (n - 3) * one_minus_h)
    assert held(design_envelope(x, one_minus_h, 1), np.sort(standardized)) == pytest.approx(0.95, abs=0.02)


def test_so_is_the_band_for_many_rows():
    errors = np.random.default_rng(9).normal(size=(1500, 3000))
    ordered = np.sort((errors - errors.mean(axis=1, keepdims=True)) / errors.std(axis=1, keepdims=True))
    ranks = telling_ranks(3000).astype(int)
    assert held(large_envelope(3000, 1), ordered[:, ranks - 1]) == pytest.approx(0.95, abs=0.02)


@pytest.mark.parametrize("n", [11, 50, 2000])
def test_the_smoothers_band_covers_a_level_mean_under_a_fan(n):
    random, covered = np.random.default_rng(n), []
    for _ in range(150):
        x = random.uniform(1, 3, n)
        band = smoother(x, x * random.normal(size=n))[0]
        covered.append(np.mean((band.low < 0) & (band.high > 0)))
    assert np.mean(covered) == pytest.approx(0.95, abs=0.03)


def test_the_smoother_leaves_a_line_alone_and_follows_a_curve():
    x = 1e9 + np.random.default_rng(0).uniform(-1, 1, 5000)
    line = smoother(x, 3 * (x - 1e9))[1]
    assert line.y == pytest.approx(3 * (line.x - 1e9), abs=1e-5)
    curve = smoother(x, (x - 1e9) ** 2)[1]
    assert curve.y == pytest.approx((curve.x - 1e9) ** 2, abs=0.06)
