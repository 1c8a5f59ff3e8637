"""What an estimator leaves behind: its numbers, and how it reads a block of rows."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Literal, NamedTuple

import numpy as np

from residql.engine.arrays import Floats
from residql.engine.covariance import Covariance
from residql.engine.indicated import scaled_rows
from residql.model.equation import Design
from residql.model.family import Family
from residql.model.solving import Solved
from residql.tables.block import Block, Needs


class Method:
    """Least squares. Other estimators override what differs, so that nothing above `model/` asks which it has."""

    label = "least squares"
    family = Family()
    centre: Literal["mean", "robust"] = "mean"
    # Whether the weights were fixed in advance and nothing is penalised, so that deletion algebra, F tests between
    # nested models and the classical tests are exact.
    ordinary = True
    z_tests = False  # whether the variance is taken as known, as in maximum likelihood
    parameters = 1  # estimated beside the coefficients, for AIC
    between = 0.0  # the variance of a new group's random level, in units of sigma squared
    needs = Needs()  # what `relative_spread` reads
    # Concerns that cannot be judged, and those that the method itself answers, each with the reason.
    unsupported: Mapping[str, str] = MappingProxyType({})
    answers: Mapping[str, str] = MappingProxyType({})

    def root_weights(self, design: Design, linear: Floats) -> Floats | None:
        """The roots of the inverse variances that the model implies, up to sigma, on the linear predictor's scale."""
        own, given = self.family.root_weights(linear), None if design.precisions is None else design.root_weights
        return given if own is None else scaled_rows(own, given)

    def whiten(self, design: Design, columns: Floats, root_weights: Floats | None) -> Floats:
        """Columns of the design, or residuals, on the scale where errors are independent with SD sigma."""
        return scaled_rows(columns, root_weights)

    def whiten_new(self, design: Design, columns: Floats, root_weights: Floats | None) -> Floats:
        """As `whiten`, for any other columns, from this block alone."""
        return self.whiten(design, columns, root_weights)

    def score(self, whitened: Floats) -> Floats:
        """What each whitened residual contributes to the estimating equations."""
        return whitened

    def scores(self, design: Design, linear: Floats) -> Floats | None:
        """Each row's term in the estimating equations, in the basis `X R^-1`, where that is more than `score` gives."""
        return None

    def relative_spread(self, block: Block, weights: Floats | None) -> Floats:
        """The SD of a new value about its linear predictor, in units of sigma."""
        return np.ones(len(block)) if weights is None else 1 / np.sqrt(np.where(weights > 0, weights, np.nan))


class Estimate(NamedTuple):
    method: Method
    solved: Solved
    sse: float  # of the whitened residuals
    sigma: float
    covariance: Covariance  # as the method itself gives it
    r_squared: float
    r_squared_kind: str = "centred"
    exact: bool = False
    constant: Floats | None = None  # the combination of kept columns that is 1 in every row
    correction: Floats | None = None  # the digits of the kept coefficients that float64 could not hold
    explained: float | None = None  # the model's sum of squares, where the classical F test applies
    log_likelihood: float | None = None  # where it is not that of the whitened residuals; NaN where there is none
    bread: Floats | None = None  # the inverse root of the curvature, where that is not X'WX
    term_df: Floats | None = None  # for each column of the recipe, where they differ
    within_r_squared: float | None = None  # of what absorbed effects leave
    facts: tuple[tuple[str, float], ...] = ()  # the method's own figures, such as a group SD
    notes: tuple[str, ...] = ()
