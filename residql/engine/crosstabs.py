"""The weight that each pair of levels shares, for several factors, summed across blocks of rows."""

from collections.abc import Sequence
from itertools import accumulate, combinations_with_replacement
from typing import Any

import numpy as np

from residql.engine.arrays import Floats, Integers
from residql.engine.fold import ordered_map

THREADED_CELLS = 200_000
_HELD_ROWS = 1 << 20

# By pair of factors, a dense or sparse table with a row for each level of the first. A factor with itself has a vector.
Tables = dict[tuple[int, int], Any]


def largest_first(sizes: Sequence[int]) -> list[int]:
    first = int(np.argmax(sizes))
    return [first, *(at for at in range(len(sizes)) if at != first)]


def crosstabs(codes: Integers, weights: Floats, sizes: Sequence[int], threaded: bool = True) -> Tables:
    """Each pair is in the order of `largest_first`."""
    starts = [0, *accumulate(sizes)]

    def shared(pair: tuple[int, int]) -> Any:
        (a, b), (rows, columns) = pair, (codes[:, at] - starts[at] for at in pair)
        if a == b:
            return np.bincount(rows, weights, sizes[a])
        if (cells := sizes[a] * sizes[b]) > 2 * len(weights):
            from scipy.sparse import csr_array

            return csr_array((weights, (rows, columns)), shape=(sizes[a], sizes[b]))
        return np.bincount(rows.astype(np.int64) * sizes[b] + columns, weights, cells).reshape(sizes[a], -1)

    pairs = list(combinations_with_replacement(largest_first(sizes), 2))
    threaded = threaded and codes.size > THREADED_CELLS
    return dict(zip(pairs, ordered_map(pairs, shared) if threaded else map(shared, pairs), strict=True))


def add_tables(total: Tables, more: Tables) -> None:
    for pair, table in more.items():
        total[pair] = total[pair] + table if pair in total else table


class Crosstabs:
    """Rows are tabulated in large batches, so memory grows with the pairs that occur and not with the rows."""

    def __init__(self, codes: Integers, weights: Floats, sizes: Sequence[int]) -> None:
        self.tables: Tables = {}
        self._waiting, self._sizes = [(codes, weights)], sizes

    def merge(self, other: "Crosstabs") -> "Crosstabs":
        """In place."""
        if sum(len(codes) for codes, _ in self._waiting) >= _HELD_ROWS:
            add_tables(self.tables, crosstabs(*self.waiting(), self._sizes, threaded=False))
            self._waiting = []
        self._waiting += other._waiting
        add_tables(self.tables, other.tables)
        return self

    def waiting(self) -> tuple[Integers, Floats]:
        """The codes and weights of the rows that are not yet in `tables`."""
        codes, weights = zip(*self._waiting, strict=True)
        self._waiting = [(np.concatenate(codes), np.concatenate(weights))]
        return self._waiting[0]
