"""Quantiles and distinct values of a column that need not fit in memory."""

from collections.abc import Sequence

import numpy as np

from residql.engine.arrays import Floats, Integers
from residql.engine.fold import Fold, add
from residql.engine.seeds import uniform_by_number

_GATHERED = 2_000_000
_DISTINCT = 20_000
_DIGIT = 16
_SIGN = np.uint64(1 << 63)


def quantiles(column: Fold[Floats], size: int, shares: Sequence[float]) -> Floats:
    """R's default (type 7) quantiles of `size` values, none of them missing."""
    places = np.asarray(shares) * (size - 1)
    below, above = np.floor(places).astype(np.int64), np.ceil(places).astype(np.int64)
    ranks = np.concatenate([below, above])
    if size <= _GATHERED:
        found = np.partition(np.concatenate(column(lambda values: [values], add)), np.unique(ranks))[ranks]
    else:
        found = _select(column, ranks)
    low, high = found[: len(places)], found[len(places) :]
    return low + (places - below) * (high - low)


def distinct_values(column: Fold[Floats]) -> Floats:
    """Sorted. Of very many, the two ends and an even draw, the same however rows are split into blocks."""

    def drawn(*parts: Floats) -> Floats:
        values = np.unique(np.concatenate(parts) + 0.0)  # -0 and 0 differ in their bits
        if len(values) <= _DISTINCT:
            return values
        chosen = np.argpartition(uniform_by_number(values.view(np.int64)), _DISTINCT)[:_DISTINCT]
        return np.union1d(values[chosen], values[[0, -1]])

    return column(drawn, drawn)


def _select(column: Fold[Floats], ranks: Integers) -> Floats:
    """Radix selection: four passes, each fixing sixteen more bits of every wanted value."""
    prefixes = np.zeros(len(ranks), dtype=np.uint64)
    ranks = ranks.copy()
    for shift in range(64 - _DIGIT, -1, -_DIGIT):
        distinct, which = np.unique(prefixes, return_inverse=True)

        def count(values: Floats, shift: int = shift, distinct: np.ndarray = distinct) -> Integers:
            bits = np.ascontiguousarray(values).view(np.uint64)
            keys = np.where(bits & _SIGN, ~bits, bits | _SIGN) >> np.uint64(shift)
            digits, leading = (keys & np.uint64(2**_DIGIT - 1)).astype(np.int64), keys >> np.uint64(_DIGIT)
            return np.array([np.bincount(digits[leading == prefix], minlength=2**_DIGIT) for prefix in distinct])

        running = column(count, add).cumsum(axis=1)
        for position, row in enumerate(running[which]):
            digit = int(np.searchsorted(row, ranks[position], side="right"))
            ranks[position] -= row[digit - 1] if digit else 0
            prefixes[position] = int(prefixes[position]) << _DIGIT | digit
    return np.where(prefixes & _SIGN, prefixes ^ _SIGN, ~prefixes).view(np.float64)
