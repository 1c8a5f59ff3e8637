"""Least squares on the indicators of several factors, which may have millions of levels.

The normal equations need only the weight that each pair of levels shares. The largest factor is eliminated exactly, and
the rest are solved by conjugate gradients, so that an iteration costs what the levels cost, not the rows.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import accumulate, combinations, pairwise
from typing import Any

import numpy as np
from scipy import sparse

from residql.engine.arrays import Floats, Integers, Mask
from residql.engine.clock import checkpoint
from residql.engine.levels import LevelVariance
from residql.engine.seeds import DEFAULT_SEED

TOLERANCE = 1e-11  # of the normal equations, as a share of each column's length
_QUICK_STEPS = 80  # enough for any well-connected panel
_MOST_STEPS = 20_000
_FORMED_CELLS = 150_000_000
_FACTORED_WORK, _FACTORED_CELLS = 5e10, 1e8
_RIDGE = 1e-11
_ROOT_CELLS, _ROOT_WORK = 2e6, 1e8


class NotConverged(ArithmeticError):
    pass


class LevelEquations:
    """`D'WD`, for the indicators D of rows with these codes and weights."""

    def __init__(self, codes: Integers, weights: Floats, sizes: Sequence[int]) -> None:
        spans = [slice(*ends) for ends in pairwise([0, *accumulate(sizes)])]
        own = [codes[:, at] - span.start for at, span in enumerate(spans)]
        totals = [np.bincount(own[at], weights, size) for at, size in enumerate(sizes)]
        self.weights, self.total = np.concatenate(totals), float(totals[0].sum())

        def shared(a: int, b: int) -> Any:
            if (cells := sizes[a] * sizes[b]) > 2 * len(weights):
                return sparse.csr_array((weights, (own[a], own[b])), shape=(sizes[a], sizes[b]))
            return np.bincount(own[a].astype(np.int64) * sizes[b] + own[b], weights, cells).reshape(sizes[a], -1)

        first = int(np.argmax(sizes))
        others = [at for at in range(len(sizes)) if at != first]
        self._largest, self._rest = spans[first], np.delete(np.arange(sum(sizes)), spans[first])
        self._inverse = 1 / totals[first][:, None]
        self._across = [shared(first, at) for at in others]
        self._edges = list(accumulate(sizes[at] for at in others))[:-1]
        self._among = {(at, at): sparse.diags_array(totals[own]) for at, own in enumerate(others)}
        self._among |= {(a, b): shared(others[a], others[b]) for a, b in combinations(range(len(others)), 2)}

    def times(self, levels: Floats) -> Floats:
        product, first, rest = np.empty_like(levels), levels[self._largest], levels[self._rest]
        product[self._largest] = first / self._inverse
        if len(rest):
            product[self._largest] += self._to_largest(rest)
            product[self._rest] = self._to_rest(first) + self._whole_among @ rest
        return product

    def solve(self, sums: Floats, lengths: Floats) -> Floats:
        """Coefficients of the levels, for columns with these weighted sums in each level and these lengths."""
        levels = np.empty_like(sums)
        means = np.multiply(sums[self._largest], self._inverse, out=levels[self._largest])
        if len(self._rest):
            levels[self._rest] = rest = self._solve_rest(sums[self._rest] - self._to_rest(means), lengths)
            means -= self._to_largest(rest) * self._inverse
        return levels

    def variance(self, rows: int) -> LevelVariance:
        """Exact, if that is affordable for so many rows."""
        own, others, factors = np.zeros(len(self.weights)), len(self._rest), len(self._across) + 1
        own[self._largest] = self._inverse[:, 0]
        if not others:
            return LevelVariance(own)
        if others * len(own) > _ROOT_CELLS or others * rows > _ROOT_WORK:
            return LevelVariance(1 / self.weights, None, (factors - 1) / factors / self.weights.sum())
        scales = self.weights[self._rest, None] ** -0.5
        values, axes = np.linalg.eigh(self._reduced_times(np.eye(others)) * scales * scales.T)
        rest = axes[:, values > 1e-11] * scales / np.sqrt(values[values > 1e-11])
        root = np.empty((len(own), rest.shape[1]))
        root[self._rest], root[self._largest] = rest, -self._to_largest(rest) * self._inverse
        return LevelVariance(own, root)

    def idle(self) -> Floats | None:
        """Two random changes in the levels that change no row's sum. Any other sum of levels they do change."""
        if not len(self._rest):
            return None
        drawn = np.zeros((len(self.weights), 2))
        drawn[self._rest] = np.random.default_rng(DEFAULT_SEED).normal(size=(len(self._rest), 2))
        return drawn - self.solve(self.times(drawn), np.full(2, np.sqrt(self.weights.sum())))

    def _to_largest(self, rest: Floats) -> Floats:
        first, *others = (table @ part for table, part in zip(self._across, np.split(rest, self._edges), strict=True))
        for other in others:
            first += other
        return first  # type: ignore[no-any-return]

    def _to_rest(self, largest: Floats) -> Floats:
        return np.concatenate([table.T @ largest for table in self._across])

    @cached_property
    def _whole_among(self) -> Any:
        return _symmetric(self._among, len(self._across))

    @cached_property
    def _reduced(self) -> Any:
        """The equations of the other factors once the largest is eliminated; None where they would be too dense."""
        links = sum(np.diff(table.indptr) for table in self._across if sparse.issparse(table))
        if min(np.sum(np.square(links, dtype=np.float64)), len(self._rest) ** 2) > _FORMED_CELLS:
            return None
        blocks = {}
        for (a, b), among in self._among.items():
            first, second = self._across[a], self._across[b]
            first = sparse.diags_array(self._inverse[:, 0]) @ first
            blocks[a, b] = sparse.csr_array(among) - sparse.csr_array(first.T @ second)
        return _symmetric(blocks, len(self._across))

    def _reduced_times(self, rest: Floats) -> Floats:
        if self._reduced is not None:
            return self._reduced @ rest  # type: ignore[no-any-return]
        return self._whole_among @ rest - self._to_rest(self._to_largest(rest) * self._inverse)  # type: ignore[no-any-return]

    def _solve_rest(self, sums: Floats, lengths: Floats) -> Floats:
        weights = self.weights[self._rest]
        diagonal = weights - np.concatenate([(table * table).T @ self._inverse[:, 0] for table in self._across])
        # A level that shares no level of the largest factor with another has nothing left to estimate.
        inverse = np.divide(1, diagonal, out=np.zeros_like(diagonal), where=diagonal > 1e-12 * weights)[:, None]
        goal, measure = (TOLERANCE * lengths) ** 2, (inverse[:, 0] > 0) / weights

        def unsolved(residual: Floats) -> Mask:
            return ~(measure @ (residual * residual) <= goal)

        levels, residual, direction, before = np.zeros_like(sums), sums.copy(), np.zeros_like(sums), np.ones(len(goal))
        for count in range(_MOST_STEPS):
            checkpoint()
            if not (active := unsolved(residual)).any():
                return levels
            if count == _QUICK_STEPS and (direct := _factored(self._reduced, weights)):
                for _ in range(_QUICK_STEPS):
                    levels += direct(residual)
                    if not unsolved(residual := sums - self._reduced_times(levels)).any():
                        return levels
                break
            scaled = residual * inverse
            size = np.einsum("ij,ij->j", residual, scaled)
            direction *= np.divide(size, before, out=np.zeros_like(size), where=active)
            direction += scaled
            image, before = self._reduced_times(direction), size
            step = np.divide(size, np.einsum("ij,ij->j", direction, image), out=np.zeros_like(size), where=active)
            if not np.isfinite(step).all():
                break
            levels += direction * step
            residual -= image * step
        raise NotConverged


def _symmetric(upper: dict[tuple[int, int], Any], count: int) -> Any:
    blocks = [[upper[a, b] if a <= b else upper[b, a].T for b in range(count)] for a in range(count)]
    return sparse.block_array([[sparse.csr_array(block) for block in row] for row in blocks], format="csr")


def _factored(matrix: Any, weights: Floats) -> Callable[[Floats], Floats] | None:
    """A direct solver, where the levels can be put in an order that keeps its factor thin.

    That is so of just those panels on which iteration is slow: long chains of levels, each linked to a few neighbours.
    """
    from scipy.sparse.csgraph import reverse_cuthill_mckee
    from scipy.sparse.linalg import splu

    if matrix is None:
        return None
    matrix = sparse.csr_array(matrix + sparse.diags_array(_RIDGE * weights))  # the equations are singular
    links = np.diff(matrix.indptr)
    hubs = links > 10 * np.median(links) + 50  # such as years, which would make every level a neighbour of all
    others = np.flatnonzero(~hubs)
    order = np.append(others[reverse_cuthill_mckee(matrix[others][:, others], True)], np.flatnonzero(hubs))
    matrix = matrix[order][:, order]
    first = np.minimum.reduceat(matrix.indices, matrix.indptr[:-1])
    heights = np.cumsum(np.bincount(first, minlength=len(order)) - 1.0) + 1
    if heights @ heights > _FACTORED_WORK or heights.sum() > _FACTORED_CELLS:
        return None
    factor = splu(matrix.tocsc(), "NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True})
    back = np.argsort(order)
    return lambda sums: factor.solve(sums[order])[back]
