"""Holds predicted means to the data: they should add up to the observed total, overall and along the fitted values."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from residql.engine.arrays import Floats
from residql.engine.indicated import scaled_rows
from residql.model.dependence import sandwich_of
from residql.model.fitted import Fitted
from residql.model.model import Model
from residql.predict.residuals import counts_of
from residql.predict.row_spread import RowSpread
from residql.words import number

_PLACES = (
    "over the fitted rows",
    *(f"in the {own} quarter of the fitted values" for own in ("lowest", "second", "third", "highest")),
    *(f"where the residual spread is {own}" for own in ("narrow", "wide")),
)
_ROWS_TO_SPLIT = 80
# In standard errors. A right model's overall total strays less than these suggest, since its smearing is learned from
# the same rows. The quarters are several, and totals of skewed values stray further than normal theory says.
_OVERALL, _IN_QUARTER = 2.0, 4.0
_NEGLIGIBLE = 0.03
_IMPLIED = 2.5, 3.5  # the same two, in the standard errors that the method itself implies
_UNSEEN_TAIL = 3.0  # how many times the data's SD a method may claim that a total has

# For each row, the SD of its response as the method has it, and its mean's slope on the linear predictor.
Noise = Callable[[Fitted], tuple[Floats, Floats]]


class Miss(NamedTuple):
    """The place where predicted and observed means differ most."""

    size: float  # above 1, more than the place's own errors explain
    fails: bool  # whether chance cannot explain it
    predicted: float
    observed: float
    where: str

    def __str__(self) -> str:
        return f"average {number(self.predicted)} {self.where}, where the data average {number(self.observed)}"


def worst_miss(
    model: Model, means_of: Callable[[Fitted], Floats], spread: RowSpread | None = None, noise: Noise | None = None
) -> Miss:
    """From sums over every fitted row. Rows that have no mean are left out of both totals.

    With a `spread`, its narrow and wide rows are judged apart too, since one pooled spread errs both ways there. With
    `noise`, a miss must also exceed what chance would give if the method were right.
    """
    sample, centre = model.sample, model.response.extent.mean
    linear = np.sort(sample.fitted.linear[sample.drawn])
    cuts = linear[np.arange(1, 4) * len(linear) // 4] if model.observations >= _ROWS_TO_SPLIT else linear[:0]
    spread = spread if len(cuts) else None
    middle = np.exp(np.log(spread.of_residuals(model, sample.fitted)).mean()) if spread else 0.0
    sandwich = sandwich_of(model)
    dependent = sandwich if sandwich and not sandwich.independent else None

    def places(fitted: Fitted) -> Floats:
        inside = np.ones((1 + 4 * bool(len(cuts)), len(fitted)))
        if len(cuts):
            inside[1:] = (fitted.linear > cuts[:, None]).sum(axis=0) == np.arange(4)[:, None]
        if spread:
            wide = spread.of_residuals(model, fitted) > middle
            inside = np.concatenate([inside, [~wide, wide]])
        return inside

    def job(fitted: Fitted) -> tuple[Floats, Any]:
        means, observed = means_of(fitted), model.evaluator.numbers(model.response.expr, fitted.block).data
        known = np.isfinite(means)
        inside = places(fitted) * known
        errors, departures = np.where(known, observed - means, 0), observed - centre
        repeats = counts_of(fitted) if model.spec.weighting == "sampling" else inside[0]
        terms = np.array([inside[0], departures, departures**2, np.abs(observed), errors, errors**2, repeats])
        inside = scaled_rows(inside.T, fitted.design.case_weights).T
        together = dependent and dependent.summarise(fitted, np.concatenate([inside * errors, inside]).T)
        return np.dot(terms, inside.T), together

    def merge(a: tuple[Floats, Any], b: tuple[Floats, Any]) -> tuple[Floats, Any]:
        return a[0] + b[0], dependent and dependent.merge(a[1], b[1])

    sums, together = model.fold(job, merge) if sample.note else job(sample.fitted)
    counts = np.maximum(sums[0], 1)
    seen, seen_square, magnitude, gap, square, design_effect = sums[1:] / counts
    # A few wild means must not widen the allowance that they are judged by.
    variance = np.minimum(square, seen_square - seen**2).clip(0) / counts * (1 if dependent else design_effect)
    if dependent:
        centring = np.concatenate([np.eye(len(gap)), -np.diag(gap)])
        summed = (
            centring.T @ dependent.finish(together, model.observations, model.observations).matrix @ centring
        ).diagonal()
        variance *= np.fmax(summed / (counts * (square - gap**2)), 1)
    overall = np.arange(len(gap)) == 0
    chance = np.where(overall, _OVERALL, _IN_QUARTER) * np.sqrt(variance)
    floor = _NEGLIGIBLE * np.maximum(magnitude, magnitude[0] / 4)
    sizes = np.nan_to_num(np.abs(gap) / np.maximum(chance, floor)) * (counts >= 10)
    size = float(sizes.max())
    if noise and size > 1:
        of_values, of_fit = _implied(model, places(sample.fitted), *noise(sample.fitted))
        # Only a total that falls short can lack the far tail, and the overall one holds whatever tail was seen.
        unseen = np.where((gap < 0) & ~overall, _UNSEEN_TAIL**2, 1)
        of_values = np.minimum(of_values, unseen * (seen_square - seen**2).clip(0) / counts * design_effect)
        sizes = np.fmin(sizes, np.abs(gap) / (np.where(overall, *_IMPLIED) * np.sqrt(of_values + of_fit)))
    at = 0 if sizes[0] > 1 else int(np.argmax(sizes))
    return Miss(size, bool(sizes.max() > 1), float(centre + seen[at] - gap[at]), float(centre + seen[at]), _PLACES[at])


def _implied(model: Model, inside: Floats, sd: Floats, slopes: Floats) -> tuple[Floats, Floats]:
    """The variance of each place's gap under a right method: from the responses, and from the coefficients.

    A place's own errors understate both. Its total is low just when it lacks the far tail, which would have shown its
    variance. And its means rest on the other rows too, through their residuals and their pull on the coefficients.
    """
    sample, fitted = model.sample, model.sample.fitted
    counts, scale = counts_of(fitted) * sample.drawn, np.count_nonzero(sample.drawn) / model.n
    repeats = counts if model.spec.weighting == "frequency" else 1.0 * sample.drawn
    each = counts / np.where(repeats, repeats, 1)
    shares = inside * each / np.maximum(inside @ counts, 1e-300)[:, None]
    on_values = shares * sd - np.outer(shares @ (sd * repeats), each / counts.sum())
    gradient = (shares * (slopes * repeats)) @ fitted.x
    pulls = gradient @ model.estimate.solved.solution.inverse_root @ fitted.influence.basis.T
    on_fit = pulls * (1 - inside) * fitted.whitened_residual * each
    return scale * on_values**2 @ repeats, on_fit**2 @ repeats / scale
