"""Sums within groups, merged across blocks."""

from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats, Integers


class GroupSums(NamedTuple):
    """Pieces of (keys, a row of sums for each key). They are pooled only as they double, so merging stays linear."""

    pieces: tuple[tuple[Integers, Floats], ...]

    @classmethod
    def of(cls, keys: Integers, values: Floats) -> "GroupSums":
        distinct, group = np.unique(keys, return_inverse=True)
        sums = np.empty((len(distinct), values.shape[1]))
        for position, column in enumerate(values.T):
            sums[:, position] = np.bincount(group, column, len(distinct))
        return cls(((distinct, sums),))

    def merge(self, other: "GroupSums") -> "GroupSums":
        joined = GroupSums(self.pieces + other.pieces)
        sizes = [len(keys) for keys, _ in joined.pieces]
        return GroupSums((joined.totals(),)) if sum(sizes) > 2 * sizes[0] else joined

    def totals(self) -> tuple[Integers, Floats]:
        """The sorted keys, and each one's sums."""
        if len(self.pieces) == 1:
            return self.pieces[0]
        keys, sums = zip(*self.pieces, strict=True)
        return GroupSums.of(np.concatenate(keys), np.concatenate(sums)).pieces[0]
