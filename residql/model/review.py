"""The last pass of a fit: sandwich sums, the likelihood's terms, and the rows that stand out."""

from typing import Any, NamedTuple

import numpy as np

from residql.engine.arrays import Floats, Integers
from residql.engine.indicated import GroupedTriangle, Indicated
from residql.engine.influence import largest
from residql.engine.moments import Extent
from residql.formula.faults import Tally
from residql.model.equation import Design
from residql.model.fitted import Fitted
from residql.model.method import Estimate
from residql.model.problem import Problem
from residql.model.sample import WHOLE_UP_TO, in_sample
from residql.model.standard_errors import Sandwich

_EXTREMES = 40


class Ranked(NamedTuple):
    """The rows that are largest by one measure."""

    rows: Integers
    sizes: Floats

    @classmethod
    def of(cls, rows: Integers, sizes: Floats) -> "Ranked":
        top = largest(sizes, _EXTREMES)
        return cls(rows[top], sizes[top])

    def merge(self, other: "Ranked") -> "Ranked":
        return Ranked.of(np.concatenate([self.rows, other.rows]), np.concatenate([self.sizes, other.sizes]))


class Review(NamedTuple):
    log_weights: float
    log_jacobian: float
    pinned: Tally  # rows at leverage 1
    pinned_basis: tuple[Floats, ...]  # those rows of Q, where the standard errors depend on leverage
    residuals: Extent  # whitened, as are the sampled ones
    sampled: tuple[Floats, ...]
    frequencies: tuple[Floats, ...]  # of the sampled ones, if they have any
    extremes: tuple[Ranked, ...]  # by standardized residual, Cook's distance and leverage; only where a sample is drawn
    meat: Any


def review(problem: Problem, estimate: Estimate, sandwich: Sandwich | None) -> Review:
    n, response, df = problem.n, problem.response, problem.observations - estimate.solved.df

    def job(design: Design) -> Review:
        fitted = Fitted(design, estimate, df)
        influence, residual = fitted.influence, fitted.whitened_residual
        log_jacobian, meat, extremes = 0.0, None, ()
        if response.transform.steps:
            own = problem.evaluator.numbers(response.expr, design.block).data
            slopes = np.where(estimate.method.family.has_density(design.y), response.transform.slope(own), 1)
            log_jacobian = design.total(np.log(np.abs(slopes)))
        if sandwich:
            inflation = np.broadcast_to(sandwich.inflation(fitted), len(fitted))
            score = estimate.method.score(residual) * inflation
            if (own_scores := estimate.method.scores(design, fitted.linear)) is not None:
                meat = sandwich.summarise(fitted, own_scores * inflation[:, None])
            elif sandwich.independent and isinstance(columns := fitted.design.columns, Indicated):
                scales = score if fitted.root_weights is None else score * fitted.root_weights
                meat = GroupedTriangle.of(columns, root_weights=scales)
            else:
                meat = sandwich.summarise(fitted, influence.basis * score[:, None])
        if n > WHOLE_UP_TO:
            measures = (np.abs(influence.standardized), influence.cooks_distance, influence.leverage)
            extremes = tuple(Ranked.of(fitted.rows, sizes) for sizes in measures)  # type: ignore[assignment]
        drawn = in_sample(fitted.rows, n)
        return Review(
            0.0 if fitted.root_weights is None else 2 * float(np.log(fitted.root_weights).sum()),
            log_jacobian,
            Tally.of(fitted.rows[influence.pinned]),
            (influence.x[influence.pinned] @ influence.inverse_root,) if sandwich and sandwich.leverage_power else (),
            Extent.of(residual),
            (residual[drawn],),
            (design.weights[drawn],) if design.weights is not None and design.weighting == "frequency" else (),
            extremes,
            meat,
        )

    def merge(a: Review, b: Review) -> Review:
        return Review(
            a.log_weights + b.log_weights,
            a.log_jacobian + b.log_jacobian,
            a.pinned.merge(b.pinned),
            a.pinned_basis + b.pinned_basis,
            a.residuals.merge(b.residuals),
            a.sampled + b.sampled,
            a.frequencies + b.frequencies,
            tuple(first.merge(second) for first, second in zip(a.extremes, b.extremes, strict=True)),
            (GroupedTriangle.merge if isinstance(a.meat, GroupedTriangle) else sandwich.merge)(a.meat, b.meat)
            if sandwich
            else None,
        )

    return problem.fold(job, merge)
