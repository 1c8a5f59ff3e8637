"""Finds the absorbed levels that tell nothing: those with one row, and under a log link those with only zeros.

Leaving out one level's rows may make another level such a one, and so on (Correia 2015). No row need be held to follow
that chain: each level sums its rows' codes, and once it has one row left, those sums are that row's own codes.
"""

from collections.abc import Callable

import numpy as np

from residql.engine.arrays import Floats, Integers, Mask
from residql.engine.clock import checkpoint
from residql.engine.groups import Distinct
from residql.engine.levels import LevelSums

_ROWS, _COUNT, _NONZERO, _CODES = range(4)


def census(codes: Integers, counts: Floats, nonzero: Floats, left_out: Mask) -> LevelSums:
    """One block's share of what `informative_levels` reads, over the rows that have no level among those left out."""
    kept = ~left_out[codes].any(axis=1)
    return LevelSums(codes[kept], len(left_out), np.column_stack([np.ones(len(codes)), counts, nonzero, codes])[kept])


def informative_levels(whole_census: Callable[[Mask], Floats], levels: int, fewest: int) -> tuple[Floats, Mask]:
    """The count that each level keeps, which is 0 or at least `fewest`, and the levels that go for being all zeros."""
    left_out, zeros = np.zeros(levels, dtype=bool), np.zeros(levels, dtype=bool)
    while True:
        sums, near = whole_census(left_out), np.arange(levels)
        rows, counts, nonzero = sums.T[:_CODES]
        while len(idle := near[(rows[near] > 0) & ((counts[near] < fewest) | (nonzero[near] == 0))]):
            checkpoint()
            left_out[idle], zeros[idle] = True, zeros[idle] | (nonzero[idle] == 0)
            near = _remove_lone_rows(sums, idle[rows[idle] == 1])
        if not rows[left_out].any():  # only another pass can remove a level of several rows
            return counts * (rows > 0), zeros


def _remove_lone_rows(sums: Floats, lone: Integers) -> Integers:
    """Takes the one row of each of these levels out of the sums, and gives the levels that changed."""
    codes = sums[lone, _CODES:].astype(np.int64)
    # A row that is alone in several of the levels is taken only once.
    first = np.where(np.isin(codes, lone), codes, len(sums)).min(axis=1) == lone
    codes, removed = codes[first], sums[lone[first]]
    for column, values in zip(sums.T, removed.T, strict=True):
        np.subtract.at(column, codes.ravel(), values.repeat(codes.shape[1]))
    return np.asarray(Distinct.of(codes.ravel()).values())
