"""Means within bins, which show what single yes-or-no rows cannot: binned residuals, and calibration."""

import math
from collections.abc import Callable

import numpy as np

from residql.diagnose.phrases import Z95
from residql.display.plots.axes import holding, panel, span_of
from residql.display.plots.marks import Axis, Band, Intervals, Line, Mark, Panel, Plot, Points
from residql.display.plots.residuals import ZERO, pattern_caption
from residql.display.plots.scene import Caption, Measure, Scene
from residql.display.plots.variables import dodge
from residql.engine.arrays import Floats
from residql.engine.fold import add
from residql.errors import ResidqlError
from residql.model.fitted import Fitted
from residql.model.model import Model
from residql.words import number

_MOST_BINS, _CALIBRATION_BINS = 40, 10


def is_yes_or_no(model: Model) -> bool:
    """Whether each row is one trial."""
    return model.family.name == "binomial" and model.spec.weights is None


def _bin_means(scene: Scene, x: Measure, most: int, read: Callable[[Fitted], tuple[Floats, Floats]]) -> Floats:
    """For each group and bin, over every row: the means of x and of a value, and the variance of the latter.

    `read` gives each row's value, and its variance at weight 1. Bins hold equal counts, and never part rows that tie.
    """
    across, groups, stacks = x.read, scene.read_groups, len(scene.legend.levels) if scene.legend else 1
    assert across is not None
    sampled = x.data[scene.sample.drawn & np.isfinite(x.data)]
    wanted = int(np.clip(math.sqrt(len(sampled) / stacks), 2, most))
    tops = np.arange(float(len(x.axis.levels))) if x.axis.levels else np.unique(sampled)
    if not x.axis.levels and len(tops) > wanted:
        tops = np.unique(np.quantile(sampled, np.arange(1, wanted + 1) / wanted, method="lower"))

    def sums(fitted: Fitted) -> Floats:
        design, places, codes, (value, variance) = fitted.design, across(fitted), groups(fitted), read(fitted)
        cells = np.searchsorted(tops[:-1], places) + (0 if codes is None else codes * len(tops))
        weight = np.ones(len(places)) if design.weights is None else design.weights
        spread = variance * (weight**2 if design.weighting == "sampling" else weight)
        parts, placed = (weight, weight * places, weight * value, spread), np.isfinite(places + value)
        return np.array([np.bincount(cells[placed], own[placed], stacks * len(tops)) for own in parts], np.float64)

    weight, places, total, variance = scene.fold(sums, add).reshape(4, stacks, len(tops))
    weight[weight == 0] = np.nan
    return np.stack([places / weight, total / weight, variance / weight**2], axis=1)


def binned(scene: Scene) -> Plot:
    return scene.plot("binned", binned_panel(scene, pattern_caption(scene)))


def binned_panel(scene: Scene, caption: Caption) -> Panel:
    """Gelman and Hill (2007, 5.6), with the limits that the model itself implies."""
    model, x = scene.model, scene.along
    title = f"Binned residuals against {x.axis.label if scene.vs else 'fitted values'}"
    if model.exact:
        return scene.blank(title)
    method, family, sigma, latent = model.method, model.family, model.sigma, model.family.name == "censored"

    def read(fitted: Fitted) -> tuple[Floats, Floats]:
        if latent:
            return fitted.quantile_residual, np.ones(len(fitted))
        spread = sigma * method.relative_spread(fitted.block, None)
        return fitted.residual, family.variance(fitted.fitted) * spread**2

    marks: list[Mark] = [ZERO]
    for at, means in enumerate(_bin_means(scene, x, _MOST_BINS, read)):
        places, residual, variance = means[:, np.isfinite(means).all(axis=0)]
        group, reach = at if scene.legend else None, Z95 * np.sqrt(variance)
        if x.axis.levels or scene.legend or len(places) < 5:
            places = places + dodge(x.axis, at, scene.legend)
            said = "mean, 95% interval"
            marks.append(Intervals("fit", places, residual, residual - reach, residual + reach, said, group))
        else:
            marks += [Band("envelope", places, -reach, reach, "95% band for each bin"), Points(places, residual)]
    return panel(title, x.axis, Axis("mean quantile residual" if latent else "mean residual"), marks, *caption)


def calibration(scene: Scene) -> Plot:
    if scene.model.whole.family.name != "binomial":
        message = f"`plot calibration` is for chances, and {scene.model.name} predicts none"
        raise ResidqlError(message, "`plot actual` sets the response against its predictions")
    return scene.whole.plot("calibration", calibration_panel(scene.whole))


def calibration_panel(scene: Scene) -> Panel:
    """The share of events in each tenth of the predicted chances, with Wilson's interval."""
    event = scene.model.response.name
    x = scene.measure(Axis(f"predicted chance of {event}"), lambda fitted: fitted.fitted)
    bins = _bin_means(scene, x, _CALIBRATION_BINS, lambda fitted: (fitted.observed, np.ones(len(fitted))))
    shown: list[Intervals] = []
    for at, means in enumerate(bins):
        chance, share, inverse_count = means[:, np.isfinite(means).all(axis=0)]
        room = Z95**2 * inverse_count
        middle, reach = share + room / 2, np.sqrt(room * share * (1 - share) + room**2 / 4)
        low, high = (middle - reach) / (1 + room), (middle + reach) / (1 + room)
        shown.append(Intervals("fit", chance, share, low, high, "share, 95% interval", at if scene.legend else None))
    ends = np.array(span_of(np.concatenate([np.r_[own.x, own.low, own.high] for own in shown])))
    gap = np.nanmean(np.abs(bins[:, 1] - bins[:, 0]))
    missed = sum(int(((own.x < own.low) | (own.x > own.high)).sum()) for own in shown)
    said = f"Shares differ from the chances by {number(100 * gap, 2)} points on average; "
    said += f"{missed} of the {sum(len(own.x) for own in shown)} intervals miss{'es' * (missed == 1)} the diagonal."
    marks: list[Mark] = [Line("reference", ends, ends, "observed = predicted"), *shown]
    return panel("Calibration", holding(x.axis, ends), holding(Axis("observed share"), ends), marks, said)
