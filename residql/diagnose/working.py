"""The working fit: the model's residuals regressed again, with whatever has been found so far allowed for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats, Integers, Mask
from residql.engine.clock import checkpoint
from residql.engine.distributions import f_upper
from residql.engine.lazy import cached
from residql.engine.least_squares import Solution, regress

_PINNED = 1e-8
_REPEATS = 1e-9
_WIDE = 100


class Links(NamedTuple):
    """Pairs of rows, each the next after the other in some order."""

    earlier: Integers
    later: Integers

    def within(self, keep: Mask) -> "Links":
        both = keep[self.earlier] & keep[self.later]
        return Links(self.earlier[both], self.later[both])


class Gain(NamedTuple):
    """What some further columns would explain."""

    share: float  # of the residual sum of squares
    df: int
    df_left: int
    axes: Floats  # combinations of the columns that repeat nothing already fitted

    @property
    def statistic(self) -> float:
        return self.share / max(1 - self.share, 1e-16) * self.df_left / self.df if self.df else 0.0

    @property
    def p_value(self) -> float:
        return f_upper(self.statistic, self.df, self.df_left) if self.df and self.df_left > 1 else 1.0

    @property
    def net_share(self) -> float:
        """Less what as many columns of noise would explain."""
        return max(1 - (1 - self.share) * (self.df + self.df_left) / max(self.df_left, 1), 0.0)


@dataclass(frozen=True, eq=False)
class Working:
    """Fitted on the `keep` rows; the others get prediction errors. Matrices have a row for each column."""

    columns: Floats
    response: Floats
    keep: Mask
    scale: Floats | None = None  # each row's relative SD
    rho: float = 0.0  # the correlation across `links`
    links: Links | None = None

    def plus(self, *blocks: Floats) -> "Working":
        return replace(self, columns=np.concatenate([self.columns, *blocks])) if blocks else self

    def keeping(self, keep: Mask) -> "Working":
        return self if np.array_equal(keep, self.keep) else replace(self, keep=keep)

    def scaled(self, scale: Floats | None) -> "Working":
        return self if scale is self.scale else replace(self, scale=scale)

    def correlated(self, rho: float, links: Links | None = None) -> "Working":
        return self if rho == self.rho else replace(self, rho=rho, links=links)

    def whiten(self, values: Floats) -> Floats:
        """By the scale, and then by Prais and Winsten's transform."""
        if self.scale is not None:
            values = values / self.scale
        if not self.rho or self.links is None:
            return values
        earlier, later = self.links.within(self.keep)
        before = np.arange(len(self.keep))
        before[later] = earlier
        own, carried = np.ones(len(before)), np.zeros(len(before))
        own[later] = 1 / np.sqrt(1 - self.rho**2)
        carried[later] = self.rho * own[later]
        return values * own - values.take(before, axis=-1) * carried

    @cached
    def _mask(self) -> Floats | None:
        return None if self.keep.all() else self.keep.astype(float)

    def masked(self, values: Floats) -> Floats:
        return values if self._mask is None else values * self._mask

    @cached
    def _solved(self) -> tuple[Solution, Floats, Floats]:
        checkpoint()
        columns, present = self.columns, np.arange(len(self.columns))
        if len(columns) > _WIDE:  # a sample may hold only some of a category's levels
            present = present[(columns != 0) @ self.keep]
            columns = columns[present]
        columns, response = self.whiten(columns), self.whiten(self.response)
        solution = regress(columns.T, response, self._mask)
        columns = columns if solution.rank == len(columns) else columns[solution.kept]
        solution = solution._replace(kept=present[solution.kept])
        return solution, columns, response - solution.coefficients[:, 0] @ columns

    @property
    def solution(self) -> Solution:
        return self._solved[0]

    @property
    def residual(self) -> Floats:
        """Whitened."""
        return self._solved[2]

    @cached
    def explained(self) -> Floats:
        """The part of the response that the columns follow, not whitened."""
        return self.solution.coefficients[:, 0] @ self.columns[self.solution.kept]

    @cached
    def basis(self) -> Floats:
        """Orthonormal on the kept rows."""
        return self.solution.inverse_root.T @ self._solved[1]

    @cached
    def leverage(self) -> Floats:
        return np.einsum("ij,ij->j", self.basis, self.basis)

    @cached
    def size(self) -> int:
        return int(np.count_nonzero(self.keep))

    @property
    def df(self) -> int:
        return self.size - self.solution.rank

    @property
    def sse(self) -> float:
        return max(float(self.solution.sse[0]), 1e-300)

    @property
    def sigma(self) -> float:
        return float(np.sqrt(self.sse / max(self.df, 1)))

    @cached
    def free(self) -> Mask:
        """Rows that the fit need not pass through."""
        return ~self.keep | (self.leverage < 1 - _PINNED)

    @cached
    def adjusted(self) -> Floats:
        """Residuals and prediction errors, all with SD sigma; 0 where the fit must pass through a row."""
        slack = np.where(self.keep, 1 - self.leverage, 1 + self.leverage)
        return np.where(self.free, self.residual / np.sqrt(np.maximum(slack, _PINNED)), 0.0)

    @cached
    def standardized(self) -> Floats:
        """Of the kept rows that are free."""
        return self.adjusted[self.keep & self.free] / self.sigma

    @property
    def deviance(self) -> float:
        """Minus twice the restricted log likelihood, less a constant, for comparing scales."""
        spread = 0.0 if self.scale is None else np.log(self.scale[self.keep]).sum()
        return float(self.df * np.log(self.sse) + 2 * (spread + np.log(np.abs(self.solution.root.diagonal())).sum()))

    def gains(self, block: Floats, parts: Sequence[slice] = (slice(None),)) -> list[Gain]:
        """Projects the block once, and tests each part of it."""
        block = self.masked(self.whiten(block))
        gram, known = block @ block.T, block @ self.basis.T
        lengths = np.sqrt(gram.diagonal()) + 1e-150
        fresh = (gram - known @ known.T) / lengths / lengths[:, None]
        scores = block @ self.residual / lengths
        found = []
        for part in parts:
            own = fresh[part, part]
            sizes, axes = (own[0], np.ones((1, 1))) if len(own) == 1 else np.linalg.eigh(own)
            new = sizes > _REPEATS
            axes = axes[:, new] / np.sqrt(sizes[new])
            along = scores[part] @ axes
            share = min(float(along @ along) / self.sse, 1.0)
            found.append(Gain(share, len(along), self.df - len(along), axes.T / lengths[part]))
        return found

    def gain(self, block: Floats) -> Gain:
        return self.gains(block)[0]
