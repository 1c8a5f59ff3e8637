"""The shape of the residuals' distribution."""

import math

import numpy as np

from residql.display.plots.axes import holding, panel, span_of
from residql.display.plots.bins import bin_counts, bin_edges, bin_of
from residql.display.plots.cloud import POINTS_UP_TO, taken
from residql.display.plots.envelope import (
    DESIGN_MATTERS_UP_TO,
    design_envelope,
    large_envelope,
    normal_scores,
    telling_ranks,
)
from residql.display.plots.marks import Axis, Bars, Line, Mark, Panel, Plot, Points, Rule
from residql.display.plots.scene import Caption, Scene
from residql.engine.arrays import Floats, Integers
from residql.engine.fold import add
from residql.model.fitted import Fitted
from residql.model.model import Model

_FINE, _FARTHEST = 2000, 12  # bins to a unit of asinh(residual), and how many units they span on either side
_TALLEST_STACK = 20


def _caption(scene: Scene) -> Caption:
    return scene.caption("normality", "outliers") if _assumes_normal(scene) else scene.caption("normality")


def _assumes_normal(scene: Scene) -> bool:
    return "normality" not in scene.model.method.unsupported


def qq(scene: Scene) -> Plot:
    return scene.plot("qq", qq_panel(scene))


def qq_panel(scene: Scene) -> Panel:
    title, model, fitted = "Normal QQ plot", scene.model, scene.fitted
    if model.exact:
        return scene.blank(title)
    values = scene.standardized
    order = np.argsort(values, kind="stable")[: np.isfinite(values).sum()]
    n = model.n - model.review.pinned.total
    ranks = _ranks_among_all(model, values[order]) if scene.sampled else np.arange(1.0, n + 1)
    points = taken(Points(values, values, fitted.rows, scene.groups), order)
    points = Points(normal_scores(ranks, n), points.y, points.rows, points.groups)
    labels = scene.labels(points, np.abs(points.y))
    if len(order) > POINTS_UP_TO:  # the middle of the line is solid with far fewer
        telling = np.minimum(np.searchsorted(ranks, telling_ranks(n)), len(order) - 1)
        points = taken(points, np.unique(np.concatenate([telling, np.arange(40), len(order) - 1 - np.arange(40)])))
    marks: list[Mark] = [Line("reference", points.x[[0, -1]], points.x[[0, -1]]), points, labels]
    if _assumes_normal(scene) and model.n > DESIGN_MATTERS_UP_TO:
        marks.insert(0, large_envelope(n, scene.seed))
    elif _assumes_normal(scene):
        marks.insert(0, design_envelope(fitted.whitened_x, fitted.influence.slack, scene.seed))
    return panel(title, Axis("normal quantile"), Axis("standardized residual"), marks, *_caption(scene))


def _fine_bin(values: Floats) -> Integers:
    return ((np.clip(np.arcsinh(values), -_FARTHEST, _FARTHEST) + _FARTHEST) * _FINE).astype(np.int64)


def _ranks_among_all(model: Model, ordered: Floats) -> Floats:
    """Where a sample's residuals stand among every row's, so that the extremes are drawn in their true places."""

    def count(fitted: Fitted) -> Integers:
        values = fitted.influence.standardized
        return np.bincount(_fine_bin(values[np.isfinite(values)]), minlength=2 * _FARTHEST * _FINE + 1)

    counts, own = model.fold(count, add), _fine_bin(ordered)
    first, last = np.searchsorted(own, own), np.searchsorted(own, own, side="right")
    within = (np.arange(len(own)) - first + 0.5) / (last - first)
    return np.clip((counts.cumsum() - counts)[own] + within * counts[own] + 0.5, 1, counts.sum())


def histogram(scene: Scene) -> Plot:
    title = "Distribution of the residuals"
    if scene.model.exact:
        return scene.plot("histogram", scene.blank(title))
    axis, values = scene.residual
    drawn, groups = scene.sample.drawn, scene.groups
    body, edges = values[drawn], bin_edges(values[drawn], values.min(), values.max())
    stacks = len(scene.grouping.legend.levels) if scene.grouping else 1
    marks: list[Mark] = [Bars(edges, bin_counts(body, edges, None if groups is None else groups[drawn], stacks))]
    mean, sd = body.mean(), body.std(ddof=1)
    along = np.unique(np.append(np.linspace(edges[0], edges[-1], 60), mean + sd * np.linspace(-3, 3, 61)))
    height = len(body) * (edges[1] - edges[0]) * np.exp(-(((along - mean) / sd) ** 2) / 2) / (sd * math.tau**0.5)
    marks.append(Line("fit", along, height, "normal curve"))
    if scene.sampled:  # a bar of one row would be too low to see
        marks.append(taken(Points(values, np.zeros(len(values)), scene.fitted.rows, groups), ~drawn))
    rows = Axis("rows of the sample" if scene.sampled else "rows", "whole", low=0.0)
    return scene.plot("histogram", panel(title, axis, rows, marks, *_caption(scene)))


def dots(scene: Scene) -> Plot:
    axis, values = scene.residual
    rows, drawn = scene.fitted.rows, scene.sample.drawn
    edges = np.linspace(*span_of(values), 42)
    bins = bin_of(values, edges)
    counts = np.bincount(bins[drawn], minlength=len(edges) - 1)
    each = math.ceil(counts.max() / _TALLEST_STACK)
    order = np.lexsort((np.zeros(len(rows)) if scene.groups is None else scene.groups, ~drawn, bins))
    place = np.empty(len(rows), dtype=np.int64)
    place[order] = np.arange(len(rows)) - np.searchsorted(bins[order], bins[order])
    shown = (place % each == 0) & (drawn | (place == 0))
    points = Points((edges[bins] + edges[bins + 1]) / 2, place // each + 1.0, rows, scene.groups)
    if each > 1:
        scene.notes.append(f"Each dot stands for up to {each:,} rows.")
    marks = [Rule("x", 0.0), taken(points, shown), scene.labels(points, np.abs(values))]
    height = holding(Axis("rows" if each == 1 else "dots", "whole", low=0.0), points.y[shown], np.array([8.0]))
    return scene.plot("dots", panel("Residuals as dots", axis, height, marks, *_caption(scene)))
