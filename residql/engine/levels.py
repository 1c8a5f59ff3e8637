"""Sums over the levels of several factors. Levels are numbered through all the factors: a row has a code for each."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from residql.engine.arrays import Floats, Integers


def indicators(codes: Integers, levels: int, values: Floats | None = None) -> Any:
    """The sparse matrix with a row for each row of `codes`, which holds its value, or 1, at each code but -1."""
    from scipy.sparse import csr_array

    rows, factors = codes.shape
    at, entries = codes.ravel(), np.ones(codes.size) if values is None else np.repeat(values, factors)
    if at.min(initial=0) < 0:
        at, entries = np.maximum(at, 0), entries * (at >= 0)
    return csr_array((entries, at, np.arange(0, codes.size + 1, factors, dtype=codes.dtype)), shape=(rows, levels))


def row_totals(values: Floats, codes: Integers) -> Floats:
    """Each row's levels, summed. A code of -1 adds nothing."""
    if codes.min(initial=0) < 0:
        return np.where(codes < 0, 0, values.take(codes)).sum(axis=1)
    return reduce(np.add, (values.take(own) for own in codes.T))


class LevelSums:
    """Sums of some columns for each level. A block's sums cover only its own levels until there are enough to pool."""

    def __init__(self, codes: Integers, levels: int, columns: Floats | None, weights: Floats | None = None) -> None:
        """Without columns, the rows are counted."""
        local, present, start = np.empty_like(codes), [], 0
        at: Any  # the levels of one factor that have sums here
        for own, renumbered in zip(codes.T, local.T, strict=True):
            low, high = (int(own.min()), int(own.max()) + 1) if len(own) else (0, 0)
            if high - low <= len(own):
                at, count = slice(low, high), high - low
                np.add(own, start - low, out=renumbered)
            else:
                at, position = np.unique(own, return_inverse=True)
                count, renumbered[:] = len(at), position + start
            present.append((at, slice(start, start := start + count)))
        if columns is None:
            sums = np.bincount(local.ravel(), minlength=start)[:, None].astype(np.float64)
        else:
            sums = indicators(local, start, weights).T @ columns
        self._pieces: list[tuple[Any, Floats]] = [(at, sums[part]) for at, part in present]
        self._shape = (levels, sums.shape[1])
        self._pooled: Floats | None = None

    def merge(self, other: "LevelSums") -> "LevelSums":
        """In place."""
        self._pieces += other._pieces
        if other._pooled is not None:
            self._pooled = self.totals() + other._pooled
        elif self._pooled is not None or sum(len(sums) for _, sums in self._pieces) > self._shape[0]:
            self.totals()
        return self

    def totals(self) -> Floats:
        if self._pooled is None:
            self._pooled = np.zeros(self._shape)
        for present, sums in self._pieces:
            self._pooled[present] += sums
        self._pieces = []
        return self._pooled


class LevelVariance(NamedTuple):
    """The inverse of `D'WD`, as `diag(own) + root root'`.

    Where that root would be too large, each factor is taken to be balanced against the others. All of them then hold
    the overall mean, and `overlap` takes back what is counted more than once.
    """

    own: Floats
    root: Floats | None = None
    overlap: float = 0.0

    @property
    def exact(self) -> bool:
        return not self.overlap

    def of_rows(self, codes: Integers) -> Floats:
        """As `of`, for each row's sum of its levels."""
        if self.root is not None or codes.min(initial=0) < 0:
            return self.of(indicators(codes, len(self.own)))
        return row_totals(self.own, codes) - self.overlap * codes.shape[1] ** 2

    def of(self, gradients: Any) -> Floats:
        """The variance of each row of `gradients`, dense or sparse, times the levels."""
        variance = (gradients * gradients) @ self.own
        if self.root is not None:
            variance += np.einsum("ij,ij->i", spread := gradients @ self.root, spread)
        return variance if self.exact else variance - self.overlap * gradients.sum(axis=1) ** 2
