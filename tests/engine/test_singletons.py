"""Which absorbed levels are left out, and the weight that pairs of levels share, against plain loops over the rows."""

import numpy as np
import pytest

from residql.engine.absorption import LevelEquations
from residql.engine.crosstabs import Crosstabs
from residql.engine.singletons import census, informative_levels


def random_codes(rng, rows, sizes):
    return (rng.integers(0, sizes, (rows, len(sizes))) + np.cumsum([0, *sizes[:-1]])).astype(np.int32)


@pytest.mark.parametrize("seed", range(30))
def test_levels_go_as_they_do_when_rows_are_removed_in_rounds(seed):
    rng, sizes = np.random.default_rng(seed), [60, 45, 9][: 1 + seed % 3]
    codes, levels = random_codes(rng, 150, sizes), sum(sizes)
    counts = rng.choice([1.0, 2.0], 150, p=[0.9, 0.1])
    nonzero = 1.0 * (rng.random(150) < (0.7 if seed % 2 else 1))
    found, _ = informative_levels(lambda left_out: census(codes, counts, nonzero, left_out).totals(), levels, 2)

    def totals(values):
        return np.bincount(codes.ravel(), values.repeat(len(sizes)), levels)

    kept = np.ones(150, dtype=bool)
    for _ in range(150):
        kept &= ((totals(counts * kept) >= 2) & (totals(nonzero * kept) > 0))[codes].all(axis=1)
    assert found.tolist() == totals(counts * kept).tolist()


@pytest.mark.parametrize("batch", [1, 90, 10_000])
def test_rows_tabulated_in_batches_give_the_least_squares_levels(batch, monkeypatch):
    monkeypatch.setattr("residql.engine.crosstabs._HELD_ROWS", batch)
    rng, sizes = np.random.default_rng(1), [12, 70, 3]
    codes, weights, y = random_codes(rng, 900, sizes), rng.uniform(0.5, 2, 900), rng.normal(size=(900, 1))
    first, *later = (
        Crosstabs(codes[part], weights[part], sizes) for part in np.split(np.arange(900), [0, 30, 60, 500])
    )
    merged = first.merge(later[0]).merge(later[1].merge(later[2]).merge(later[3]))
    dummies, roots = np.eye(sum(sizes))[codes].sum(axis=1), np.sqrt(weights)[:, None]
    levels = LevelEquations(*merged.waiting(), sizes, merged.tables).solve(dummies.T @ (y * roots**2), np.ones(1))
    assert dummies @ levels == pytest.approx(dummies @ np.linalg.lstsq(dummies * roots, y * roots)[0], abs=1e-8)
