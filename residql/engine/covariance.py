"""Covariances of coefficients, and the sums that sandwich estimators need (Zeileis 2004)."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from residql.engine.arrays import Floats, Mask
from residql.engine.distributions import t_multiplier
from residql.engine.few_clusters import HeavyClusters
from residql.engine.indicated import Matrix, squared_lengths
from residql.engine.least_squares import inverse_triangle, triangle


class StandardErrors(NamedTuple):
    """The standard errors and degrees of freedom of several combinations of the coefficients."""

    std_error: Floats  # NaN where there is none
    df: Floats
    reasons: tuple[tuple[Mask, str], ...] = ()  # which have none, and why, as in "it rests on one cluster of state"
    corrected: tuple[tuple[Mask, str], ...] = ()  # which rest on few clusters, and of what

    def reach(self, level: float) -> Floats:
        """Half the width of each confidence interval."""
        alike = len(self.df) and self.df.min() == self.df.max()  # quantiles are slow
        return t_multiplier(level, self.df[0] if alike else self.df) * self.std_error


class Stratum(NamedTuple):
    """The coefficients that are estimated within a random intercept's groups, and so have more degrees of freedom."""

    columns: Mask
    df: float


class Covariance(NamedTuple):
    """`root @ root.T`. Kept as a root, it stays accurate and positive under any change of basis.

    `root` may go on to further parameters. `within` and `clusters` read only the coefficients, which come first.
    """

    root: Floats
    df: float  # of the t and F distributions that go with it, unless `errors` says otherwise
    # Where rows have leverage 1: R^-1, and a basis for those rows of Q. Whatever leans on them has no standard error.
    unknown: tuple[Floats, Floats] | None = None
    within: Stratum | None = None
    clusters: tuple[HeavyClusters, ...] = ()  # for each way of clustering under which something may rest on a few
    nested: tuple[tuple[int, str], ...] = ()  # the absorbed factors whose levels lie within clusters, and of what
    one_way: tuple[Floats, ...] = ()  # under two-way clusters, the root for each way alone

    def errors(self, contrasts: Matrix) -> StandardErrors:
        """The standard error of each row of `contrasts` times the coefficients."""
        variances = squared_lengths(contrasts, self.root)
        df, reasons, corrected = np.full(len(variances), float(self.df)), [], []
        if self.unknown is not None:
            inverse_root, pinned = self.unknown
            leaning = squared_lengths(contrasts, inverse_root @ pinned)
            lost = leaning > 1e-14 * squared_lengths(contrasts, inverse_root)
            reasons.append((lost, "it rests on a row of leverage 1"))
        if self.within is not None:
            outer = np.diag(np.linalg.norm(self.root, axis=1))[:, np.flatnonzero(~self.within.columns)]
            df[squared_lengths(contrasts, outer) <= 1e-18 * variances] = self.within.df
        for heavy in self.clusters:
            found = heavy.judge(contrasts)
            few = found.few
            variances[few] = np.maximum(variances[few] - found.plain, 0) + found.corrected
            df[few] = np.minimum(df[few], found.df)
            reasons.append((found.lone, f"it rests on what single clusters of {heavy.name} determine alone"))
            corrected.append((few, heavy.name))
        for lost, _ in reasons:
            variances[lost] = np.nan
        given, few_of = (tuple(own for own in marks if own[0].any()) for marks in (reasons, corrected))
        return StandardErrors(np.sqrt(variances), df, given, few_of)

    def standard_errors(self, contrasts: Matrix) -> Floats:
        return self.errors(contrasts).std_error

    def joint_root(self, contrasts: Floats) -> Floats:
        """The root of the contrasts' covariance. If any of them rests on few clusters, all take the correction."""
        root = contrasts @ self.root
        for heavy in self.clusters:
            if heavy.judge(contrasts).few.any():
                own = contrasts[:, : len(heavy.plain)]
                plain, scales = own @ heavy.plain, np.fmax(np.linalg.norm(root, axis=1), 1e-300)[:, None]
                root, plain = np.nan_to_num(root / scales), np.nan_to_num(plain / scales)
                rest = positive_root(root @ root.T - plain @ plain.T, 1e-12) * scales
                root = np.column_stack([rest, own @ heavy.corrected])
        return root

    def joint_df(self, contrasts: Floats) -> float:
        """The denominator's degrees of freedom in `wald`: the least of any of the contrasts."""
        return float(self.errors(contrasts).df.min()) if len(contrasts) and (self.within or self.clusters) else self.df

    def wald(self, contrasts: Floats, values: Floats) -> float:
        """The F statistic for `values`, the contrasts' estimates, all being zero; NaN where that cannot be tested."""
        errors = self.standard_errors(contrasts)
        if not len(values) or not (errors > 0).all():
            return np.nan
        factor = triangle(self.joint_root(contrasts).T / errors)
        if np.abs(factor.diagonal()).min() < 1e-6:
            return np.nan
        statistic = np.mean(((values / errors) @ inverse_triangle(factor)) ** 2)
        # A two-way covariance is a difference, which chance often leaves near 0 in some direction. So a joint test
        # takes the least of the three statistics.
        alone = (root for root in self.one_way if len(values) > 1 and len(root) == contrasts.shape[1])
        return float(np.min([statistic, *(Covariance(root, self.df).wald(contrasts, values) for root in alone)]))


def positive_root(matrix: Floats, floor: float = 0.0) -> Floats:
    """A root of a symmetric matrix, without its eigenvalues up to `floor`."""
    values, axes = np.linalg.eigh(matrix)
    return axes * np.sqrt(values * (values > floor))


def sandwich_root(inverse_root: Floats, meat: Floats) -> Floats:
    """The root of `R^-1 meat R^-T`, for a meat summed over scores in the orthonormal basis `X R^-1`."""
    # Pivoted, since a meat summed over few clusters is singular.
    factor, pivots, rank, _ = lapack.dpstrf(meat, lower=True)
    root = np.tril(factor) * (np.arange(len(meat)) < rank)
    # A two-way meat may be indefinite, and then the factor would depend on how rounding broke ties between pivots.
    rest = pivots[rank:] - 1
    left = meat[np.ix_(rest, rest)] - root[rank:] @ root[rank:].T
    if np.abs(left).max(initial=0) > 1e-8 * np.abs(meat).max(initial=0):
        return inverse_root @ positive_root(meat)
    return inverse_root[:, pivots - 1] @ root
