"""The auxiliary regression: a model's residuals regressed again, with whatever has been found so far allowed for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg import blas, lapack

from residql.engine.arrays import Floats, Integers, Mask
from residql.engine.clock import checkpoint
from residql.engine.distributions import f_upper
from residql.engine.lazy import cached
from residql.engine.least_squares import Solution, inverse_triangle, regress
from residql.search.levels import AbsorbedCodes, Sweep
from residql.search.rows import Cases

_PINNED = 1e-8  # of 1 - h
_WIDE = 40  # columns, past which a fit with a few more is updated and not made afresh
_WELL_POSED = 1e-5  # the share of each column's square that is new, for the normal equations to be safe
_DENSE_WORK = 5e7
_REPEATS = 1e-9  # the share of a column's square that must be new for it to count


class Whitener(Protocol):
    """Makes dependent errors independent, and leaves their variance as it was."""

    def __call__(self, values: Floats, keep: Mask) -> Floats: ...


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
class Auxiliary:
    """Fitted on the `keep` rows; the others get prediction errors."""

    columns: Floats
    response: Floats
    keep: Mask
    scale: Floats | None = None  # each row's relative SD
    whitener: Whitener | None = None
    effects: AbsorbedCodes | None = None
    linear: Floats | None = None  # under a link, where the likelihood is expanded, if not at the model's own fit
    link_scale: Floats | None = None  # each row's SD there, over its SD at the model's own fit

    @classmethod
    def of(cls, cases: Cases) -> "Auxiliary":
        """The model as it stands."""
        return cls(cases.x, cases.residual, cases.drawn, effects=cases.effects)

    def plus(self, *blocks: Floats) -> "Auxiliary":
        if not blocks:
            return self
        wider = replace(self, columns=np.concatenate([self.columns, *blocks]))
        if len(self.columns) > _WIDE:
            vars(wider)["_narrower"] = self  # no field, since a copy with other rows or weights must start afresh
        return wider

    def _updated(self, narrower: "Auxiliary") -> tuple[Solution, Floats, Floats] | None:
        """Borders the narrower fit's triangle, at the cost of the new columns alone. None if they nearly repeat."""
        (old, columns, residual), count = narrower._solved, len(narrower.columns)
        new = self.whiten(self.columns[count:])
        known = narrower.basis @ (counted := self.masked(new)).T
        fresh = new - known.T @ narrower.basis
        root, failed = lapack.dpotrf(gram := self.masked(fresh) @ fresh.T)
        least = np.maximum(_WELL_POSED * gram.diagonal(), _REPEATS / 10 * np.sum(counted**2, axis=1))
        if not len(new) or failed or not (root.diagonal() ** 2 > least).all():
            return None
        inverse, below = inverse_triangle(root), np.zeros(known.T.shape)
        axes = inverse.T @ fresh
        projections = axes @ self.masked(residual)
        residual = residual - projections @ axes
        vars(self)["basis"] = np.concatenate([narrower.basis, axes])
        solution = Solution(
            np.append(old.kept, np.arange(count, len(self.columns))),
            np.block([[old.root, known], [below, root]]),
            np.block([[old.inverse_root, -old.inverse_root @ known @ inverse], [below, inverse]]),
            np.append(old.projections, projections)[:, None],
            np.array([self.masked(residual) @ residual]),
            np.pad(old.repeats, ((0, len(new)), (0, 0))),
        )
        return solution, np.concatenate([columns, new]), residual

    def keeping(self, keep: Mask) -> "Auxiliary":
        return self if np.array_equal(keep, self.keep) else replace(self, keep=keep)

    def scaled(self, scale: Floats | None) -> "Auxiliary":
        return self if scale is self.scale else replace(self, scale=scale)

    def whitened(self, whitener: Whitener | None) -> "Auxiliary":
        return self if whitener is self.whitener else replace(self, whitener=whitener)

    @cached
    def _sd(self) -> Floats | None:
        if self.scale is None or self.link_scale is None:
            return self.link_scale if self.scale is None else self.scale
        return self.scale * self.link_scale

    @cached
    def sweep(self) -> Sweep | None:
        return self.effects and Sweep(self.effects, self.keep, self._sd)

    def whiten(self, values: Floats) -> Floats:
        """With any absorbed levels taken out; twice if there is a whitener, which mixes them back in."""
        if self._sd is not None:
            values = values / self._sd
        if self.whitener is not None:
            values = self.whitener(self.sweep(values) if self.sweep else values, self.keep)
        return self.sweep(values) if self.sweep else values

    @cached
    def _mask(self) -> Floats | None:
        return None if self.keep.all() else self.keep.astype(float)

    def masked(self, values: Floats) -> Floats:
        return values if self._mask is None else values * self._mask

    @cached
    def _solved(self) -> tuple[Solution, Floats, Floats]:
        checkpoint()
        if (narrower := vars(self).pop("_narrower", None)) and (updated := self._updated(narrower)):
            return updated
        columns, present = self.columns, np.arange(len(self.columns))
        if len(columns) > 100:  # a sample may hold only some of a category's levels, and empty columns are slow to drop
            present = present[np.einsum("ij,ij,j->i", columns, columns, 1.0 * self.keep) > 0]
            columns = columns if len(present) == len(columns) else columns[present]
        columns, response = self.whiten(columns), self.whiten(self.response)
        solution = _regress(columns, response, self._mask)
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
    def coefficients(self) -> Floats:
        """One for each column, and 0 for any that repeats the others."""
        found = np.zeros(len(self.columns))
        found[self.solution.kept] = self.solution.coefficients[:, 0]
        return found

    @cached
    def explained(self) -> Floats:
        """The part of the response that the columns and any absorbed levels follow, not whitened."""
        explained, sd = self.coefficients @ self.columns, 1.0 if self._sd is None else self._sd
        return self.response - self.sweep((self.response - explained) / sd) * sd if self.sweep else explained

    @cached
    def basis(self) -> Floats:
        """Orthonormal on the kept rows."""
        solution, columns, _ = self._solved
        updated: Floats | None = vars(self).get("basis")
        if updated is not None:
            return updated
        if len(columns) > _WIDE:  # a triangular product takes half the work
            return blas.dtrmm(1.0, solution.inverse_root, columns.T, side=1).T
        return solution.inverse_root.T @ columns

    @cached
    def leverage(self) -> Floats:
        own: Floats = np.einsum("ij,ij->j", self.basis, self.basis)
        return own + self.sweep.leverage if self.sweep else own

    @cached
    def size(self) -> int:
        return int(np.count_nonzero(self.keep))

    @property
    def df(self) -> int:
        return self.size - self.solution.rank - (self.sweep.df if self.sweep else 0)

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
        """Residuals over `sqrt(1 - h)` and prediction errors over `sqrt(1 + h)`, all with SD sigma; 0 where h is 1."""
        variance = np.where(self.keep, 1 - self.leverage, 1 + self.leverage)
        return np.where(self.free, self.residual / np.sqrt(np.maximum(variance, _PINNED)), 0.0)

    @cached
    def standardized(self) -> Floats:
        """Of the kept rows that are free."""
        return self.adjusted[self.keep & self.free] / self.sigma

    @cached
    def left_out(self) -> Floats:
        """Each row's error when it is predicted from the other kept rows, `e / (1 - h)`; 0 where h is 1."""
        return np.where(self.free, self.residual / np.maximum(1 - self.leverage * self.keep, _PINNED), 0.0)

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

    def gain_by_level(self, codes: Integers, column: Floats) -> Gain:
        """Of giving the column a coefficient of its own at each level, from sums within levels, however many.

        The one row of `axes` holds those coefficients. The test is exact unless a whitener mixes the levels.
        """
        if self.sweep:
            return self._gain_among_effects(codes, column)
        column = self.masked(self.whiten(column))
        lengths = np.sqrt(np.bincount(codes, column * column))
        inverse = np.divide(1, lengths, out=np.zeros(len(lengths)), where=lengths > 1e-9 * lengths.max())
        scores = np.bincount(codes, column * self.residual) * inverse
        known = np.array([np.bincount(codes, column * own) for own in self.basis]) * inverse
        # The new columns' Gram matrix, once projected, is I - K'K, which differs from I in only a few directions.
        followed, turns = np.linalg.eigh(known @ known.T)
        new = followed < 1 - 1e-7
        along = turns[:, new].T @ (known @ scores)
        solved = scores + (turns[:, new] @ (along / (1 - followed[new]))) @ known
        df = max(int(np.count_nonzero(inverse) - np.count_nonzero(~new)), 0)
        share = min(float(solved @ scores) / self.sse, 1.0) if df else 0.0
        return Gain(share, df, self.df - df, (solved * inverse)[None, :])

    def _gain_among_effects(self, codes: Integers, column: Floats) -> Gain:
        """As columns, where those are affordable. Otherwise the levels are taken out of the one column first."""
        if (count := int(codes.max()) + 1) ** 2 * len(codes) > _DENSE_WORK:
            swept = replace(self, columns=self.basis, response=self.residual, scale=None, link_scale=None)
            gain = replace(swept, whitener=None, effects=None).gain_by_level(codes, self.whiten(column))
            return gain._replace(df_left=self.df - gain.df)
        block = (codes == np.arange(count)[:, None]) * column
        gain = self.gain(block)
        return gain._replace(axes=(self.masked(self.residual) @ self.whiten(gain.axes @ block).T @ gain.axes)[None, :])

    def score_terms(self, root_weights: Floats | None) -> tuple[Floats, Floats]:
        """Each row's weighted standardised residual and its weight, for rough scores that project nothing."""
        root = np.ones(len(self.keep)) if root_weights is None else root_weights
        root = self.masked(root if self._sd is None else root / self._sd)
        return root * self.residual / self.sigma, root * root

    def product_scores(self, columns: Floats, root_weights: Floats | None) -> Floats:
        """For every pair of these unweighted columns, a rough chi-square of their product."""
        pull, weight = (own.astype(columns.dtype) for own in self.score_terms(root_weights))
        work = columns * pull
        scores = work @ columns.T
        np.multiply(columns, columns, out=work)
        if np.ptp(weight):
            work *= np.sqrt(weight)
        return np.asarray(scores, float) ** 2 / (np.asarray(work @ work.T, float) + 1e-300)


def _regress(columns: Floats, response: Floats, mask: Floats | None) -> Solution:
    """By the normal equations, which are several times quicker, unless they would lose digits that matter."""
    kept = columns if mask is None else columns * mask
    gram = kept @ kept.T
    root, failed = lapack.dpotrf(gram)
    if failed or not (root.diagonal() ** 2 > _WELL_POSED * gram.diagonal()).all():
        return regress(columns.T, response, mask)
    inverse = inverse_triangle(root)
    projections = inverse.T @ (kept @ response)
    left = (response if mask is None else response * mask) - (inverse @ projections) @ kept
    everything, nothing = np.arange(len(root)), np.empty((len(root), 0))
    return Solution(everything, root, inverse, projections[:, None], np.array([left @ left]), nothing)
