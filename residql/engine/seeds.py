"""Chance that depends only on a seed and a row's number, so it is the same however rows are split into blocks."""

import numpy as np

from residql.engine.arrays import Floats, Integers

DEFAULT_SEED = 1


def uniform_by_number(numbers: Integers, seed: int = DEFAULT_SEED) -> Floats:
    """A draw from [0, 1) for each number, by the SplitMix64 finaliser."""
    state = (numbers.astype(np.uint64) + np.uint64(seed * 0x632BE59BD9B4E019 % 2**64)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state = (state ^ (state >> np.uint64(shift))) * np.uint64(multiplier)
    return ((state ^ (state >> np.uint64(31))) >> np.uint64(11)) / 2.0**53
