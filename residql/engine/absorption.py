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
from residql.engine.crosstabs import THREADED_CELLS, Tables, add_tables, crosstabs, largest_first
from residql.engine.fold import WORKERS, ordered_map
from residql.engine.levels import LevelVariance
from residql.engine.seeds import DEFAULT_SEED

TOLERANCE = 1e-11  # of the normal equations, as a share of each column's length
_QUICK_STEPS = 80  # enough for any well-connected panel
_FIRST_STEPS, _PROGRESS = 12, 1e-6  # by then such a panel's squared residual has fallen this far
_NARROW = 64  # levels
_MOST_STEPS = 20_000
_FORMED_CELLS = 150_000_000
_FACTORED_WORK, _FACTORED_CELLS = 5e10, 1e8
_RIDGE = 1e-11
_ROOT_CELLS, _ROOT_WORK = 2e6, 1e8


class NotConverged(ArithmeticError):
    pass


class LevelEquations:
    """`D'WD`, for the indicators D of rows with these codes and weights, and of any that are `tabulated` already."""

    def __init__(self, codes: Integers, weights: Floats, sizes: Sequence[int], tabulated: Tables | None = None) -> None:
        spans = [slice(*ends) for ends in pairwise([0, *accumulate(sizes)])]
        first, *others = largest_first(sizes)
        tables = crosstabs(codes, weights, sizes)
        add_tables(tables, tabulated or {})
        self.weights = np.concatenate([tables[at, at] for at in range(len(sizes))])
        self._largest, self._rest = spans[first], np.delete(np.arange(sum(sizes)), spans[first])
        self._inverse, self.total = 1 / tables[first, first][:, None], float(tables[first, first].sum())
        self._across = [tables[first, at] for at in others]
        self._parts = [slice(*ends) for ends in pairwise([0, *accumulate(sizes[at] for at in others)])]
        self._among = {(at, at): sparse.diags_array(tables[own, own]) for at, own in enumerate(others)}
        self._among |= {(a, b): tables[others[a], others[b]] for a, b in combinations(range(len(others)), 2)}
        self._wide = [at for at, own in enumerate(others) if sizes[own] > _NARROW]

    def solve(self, sums: Floats, lengths: Floats) -> Floats:
        """Coefficients of the levels, for columns with these weighted sums in each level and these lengths."""
        levels = np.empty_like(sums)

        def solve_some(columns: slice) -> None:
            means = sums[self._largest, columns] * self._inverse
            if len(self._rest):
                rest = self._solve_rest(sums[self._rest, columns] - self._to_rest(means), lengths[columns])
                levels[self._rest, columns] = rest
                means -= self._to_largest(rest) * self._inverse
            levels[self._largest, columns] = means

        step = -(-len(lengths) // (WORKERS if sums.size > THREADED_CELLS else 1)) or 1
        list(ordered_map((slice(at, at + step) for at in range(0, len(lengths), step)), solve_some))
        return levels

    def variance(self, rows: int) -> LevelVariance:
        """The inverse of `D'WD`: exact if that is affordable for so many rows, and otherwise as if balanced."""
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
        idle, rest = (
            np.empty((len(self.weights), 2)),
            np.random.default_rng(DEFAULT_SEED).normal(size=(len(self._rest), 2)),
        )
        rest -= self._solve_rest(self._reduced_times(rest), np.full(2, np.sqrt(self.total)))
        idle[self._rest], idle[self._largest] = rest, -self._to_largest(rest) * self._inverse
        return idle

    def _to_largest(self, rest: Floats, factors: Sequence[int] = ()) -> Floats:
        first, *others = (self._across[at] @ rest[self._parts[at]] for at in factors or range(len(self._across)))
        for other in others:
            first += other
        return first

    def _to_rest(self, largest: Floats) -> Floats:
        return np.concatenate([table.T @ largest for table in self._across])

    def _formed(self, unformed: Sequence[int]) -> Any:
        """The equations of the other factors once the largest is eliminated, but for what it links among `unformed`."""
        blocks = {pair: sparse.csr_array(among) for pair, among in self._among.items()}
        for a, b in blocks:
            if a not in unformed or b not in unformed:
                scaled = sparse.diags_array(self._inverse[:, 0]) @ self._across[b]
                blocks[a, b] = blocks[a, b] - sparse.csr_array(self._across[a].T @ scaled)
        count = range(len(self._across))
        rows = [[blocks[a, b] if a <= b else sparse.csr_array(blocks[b, a].T) for b in count] for a in count]
        return sparse.block_array(rows, format="csr")

    @cached_property
    def _cheaply_formed(self) -> Any:
        return self._formed(self._wide)

    def _reduced_times(self, rest: Floats) -> Floats:
        product: Floats = self._cheaply_formed @ rest
        if self._wide:
            largest = self._to_largest(rest, self._wide)
            largest *= self._inverse
            for at in self._wide:
                product[self._parts[at]] -= self._across[at].T @ largest
        return product

    @cached_property
    def _direct(self) -> Callable[[Floats], Floats] | None:
        links = sum(np.diff(table.indptr) for table in self._across if sparse.issparse(table))
        if min(np.sum(np.square(links, dtype=np.float64)), len(self._rest) ** 2) > _FORMED_CELLS:
            return None
        return _factored(self._formed(()), self.weights[self._rest])

    @cached_property
    def _preconditioner(self) -> Floats:
        weights = self.weights[self._rest]
        diagonal = weights - np.concatenate([(table * table).T @ self._inverse[:, 0] for table in self._across])
        # A level that shares no level of the largest factor with another has nothing left to estimate.
        return np.divide(1, diagonal, out=np.zeros_like(diagonal), where=diagonal > 1e-12 * weights)[:, None]

    def _solve_rest(self, sums: Floats, lengths: Floats) -> Floats:
        weights, inverse = self.weights[self._rest], self._preconditioner
        goal, measure = (TOLERANCE * lengths) ** 2, (inverse[:, 0] > 0) / weights

        def unsolved(residual: Floats) -> Mask:
            return ~(measure @ (residual * residual) <= goal)

        levels, residual, direction, before = np.zeros_like(sums), sums.copy(), np.zeros_like(sums), np.ones(len(goal))
        at_first = measure @ (sums * sums)
        for count in range(_MOST_STEPS):
            checkpoint()
            if not (active := unsolved(residual)).any():
                return levels
            left = measure @ (residual * residual)
            slow = count == _QUICK_STEPS or (count == _FIRST_STEPS and (left > _PROGRESS * at_first)[active].any())
            if slow and (direct := self._direct):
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


def _factored(matrix: Any, weights: Floats) -> Callable[[Floats], Floats] | None:
    """A direct solver, where the levels can be put in an order that keeps its factor thin.

    That is so of just those panels on which iteration is slow: long chains of levels, each linked to a few neighbours.
    """
    from scipy.sparse.csgraph import reverse_cuthill_mckee
    from scipy.sparse.linalg import splu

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
