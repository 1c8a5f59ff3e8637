"""Covariances of coefficients, and the sums that sandwich estimators need (Zeileis 2004)."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from residql.engine.arrays import Floats
from residql.engine.indicated import Matrix, squared_lengths
from residql.engine.least_squares import inverse_triangle, triangle


class Covariance(NamedTuple):
    """`root @ root.T`. Kept as a root, it stays accurate and positive under any change of basis."""

    root: Floats
    df: float  # of the t and F distributions that go with it
    # Where rows have leverage 1: R^-1, and a basis for those rows of Q. Whatever leans on them has no standard error.
    unknown: tuple[Floats, Floats] | None = None

    def standard_errors(self, contrasts: Matrix) -> Floats:
        """The standard error of each row of `contrasts` times the coefficients; NaN where it is undefined."""
        errors = np.sqrt(squared_lengths(contrasts, self.root))
        if self.unknown is not None:
            inverse_root, pinned = self.unknown
            leaning = squared_lengths(contrasts, inverse_root @ pinned)
            errors[leaning > 1e-14 * squared_lengths(contrasts, inverse_root)] = np.nan
        return errors

    def wald(self, contrasts: Floats, values: Floats) -> float:
        """The F statistic for `values`, the contrasts' estimates, all being zero; NaN where that cannot be tested."""
        errors = self.standard_errors(contrasts)
        if not len(values) or not (errors > 0).all():
            return np.nan
        factor = triangle((contrasts @ self.root).T / errors)
        if np.abs(factor.diagonal()).min() < 1e-6:
            return np.nan
        return float(np.mean(((values / errors) @ inverse_triangle(factor)) ** 2))


def sandwich_root(inverse_root: Floats, meat: Floats) -> Floats:
    """The root of `R^-1 meat R^-T`, for a meat summed over scores in the orthonormal basis `X R^-1`."""
    # Pivoted, since a meat summed over few clusters is singular.
    factor, pivots, rank, _ = lapack.dpstrf(meat, lower=True)
    return inverse_root[:, pivots - 1] @ (np.tril(factor) * (np.arange(len(meat)) < rank))
