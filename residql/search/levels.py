"""Absorbed levels within an auxiliary regression, which estimates them afresh under its own rows and weights."""

from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats, Integers, Mask
from residql.engine.lazy import cached

_SET_ASIDE = 1e-9  # the weight of a row that is not kept, so that a level which has no other is still fitted


class AbsorbedCodes(NamedTuple):
    codes: Integers  # a row for each factor, each numbered from 0
    sizes: list[int]
    root_weights: Floats

    @classmethod
    def of(cls, codes: Integers, root_weights: Floats | None) -> "AbsorbedCodes":
        own = np.array([np.unique(column, return_inverse=True)[1] for column in codes.T])
        return cls(own, (own.max(axis=1) + 1).tolist(), np.ones(len(codes)) if root_weights is None else root_weights)

    @property
    def largest(self) -> Integers:
        """The codes of the factor with most levels."""
        return np.asarray(self.codes[np.argmax(self.sizes)])

    def emptied(self, keep: Mask) -> Mask:
        """Rows in a level that has no kept row."""
        return np.asarray(np.any([np.bincount(own, keep)[own] == 0 for own in self.codes], axis=0))


class Sweep:
    """Takes the levels out of weighted columns. Its figures are exact for one factor, and for a balanced panel."""

    def __init__(self, levels: AbsorbedCodes, keep: Mask, sd: Floats | None) -> None:
        from residql.engine.absorption import LevelEquations

        self._levels, self._keep = levels, keep
        self._roots = levels.root_weights if sd is None else levels.root_weights / sd
        self._counted = np.where(keep, 1.0, _SET_ASIDE)
        self._numbered = levels.codes + np.cumsum([0, *levels.sizes[:-1]])[:, None]
        self._equations = LevelEquations(self._numbered.T, self._roots**2 * self._counted, levels.sizes)

    def __call__(self, values: Floats) -> Floats:
        from residql.engine.levels import indicators

        if not (columns := np.atleast_2d(values)).size:
            return values
        members = indicators(np.ascontiguousarray(self._numbered.T), len(self._equations.weights))
        sums = members.T @ (columns * (self._roots * self._counted)).T
        fitted = (members @ self._equations.solve(sums, np.linalg.norm(columns, axis=1))).T * self._roots
        left = columns - fitted
        # What is left of a column that the levels absorb is rounding error, which must not pass for a new column.
        left[np.linalg.norm(left, axis=1) < 1e-7 * np.linalg.norm(columns, axis=1)] = 0
        return np.asarray(left.reshape(values.shape))

    @cached
    def _shares(self) -> Floats:
        """For each factor, the root of each row's share of its level's weight."""
        counted = np.where(self._levels.emptied(self._keep), _SET_ASIDE, 1.0)
        return np.asarray(self._roots * np.sqrt(counted / self._equations.weights[self._numbered]))

    @cached
    def leverage(self) -> Floats:
        return np.asarray(1 - np.prod(1 - np.minimum(self._shares**2, 1), axis=0))

    @cached
    def df(self) -> int:
        """The levels that have kept rows, less one for each set of them that is linked to no other."""
        present = [len(np.unique(own[self._keep])) for own in self._levels.codes]
        if len(present) == 1:
            return present[0]
        from scipy import sparse
        from scipy.sparse.csgraph import connected_components

        (first, second), total = self._numbered[np.argsort(present)[-2:]][:, self._keep], sum(self._levels.sizes)
        parts = connected_components(sparse.coo_array((np.ones(len(first)), (first, second)), (total, total)))[0]
        return int(total - parts + sum(own - 1 for own in sorted(present)[:-2]))

    def between(self, earlier: Integers, later: Integers) -> float:
        """The sum of the levels' hat matrix over these pairs of rows."""
        same = self._numbered[:, earlier] == self._numbered[:, later]
        common = (len(same) - 1) * len(later) / self._keep.sum()
        return float(np.sum(self._shares[:, earlier] * self._shares[:, later] * same) - common)

    def within(self, groups: Integers) -> Floats:
        """The sum of the levels' hat matrix over the pairs of kept rows in each group."""
        groups, counts = groups[self._keep], np.bincount(groups[self._keep])
        total = -(len(self._shares) - 1) * counts**2 / len(groups)
        for codes, shares in zip(self._levels.codes[:, self._keep], self._shares[:, self._keep], strict=True):
            cells, which = np.unique(codes * len(counts) + groups, return_inverse=True)
            total = total + np.bincount(cells % len(counts), np.bincount(which, shares) ** 2, len(counts))
        return np.asarray(np.minimum(total, counts))
