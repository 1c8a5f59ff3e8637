"""Sums within groups, merged across blocks."""

from typing import Any, NamedTuple

import numpy as np

from residql.engine.arrays import Floats, Integers


class Distinct(NamedTuple):
    """The values that occur. Pieces are pooled only as they double, so merging stays linear."""

    pieces: tuple[Any, ...]

    @classmethod
    def of(cls, values: Floats | Integers) -> "Distinct":
        ordered = np.sort(values)  # many times quicker than the hash table of `np.unique`
        return cls((np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]]),))

    def merge(self, other: "Distinct") -> "Distinct":
        joined = Distinct(self.pieces + other.pieces)
        return Distinct((joined.values(),)) if sum(map(len, joined.pieces)) > 2 * len(joined.pieces[0]) else joined

    def values(self) -> Any:
        """Sorted."""
        return (self if len(self.pieces) == 1 else Distinct.of(np.concatenate(self.pieces))).pieces[0]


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
