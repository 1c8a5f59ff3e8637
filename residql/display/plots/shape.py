"""The shape of the residuals' distribution."""

import math
from dataclasses import replace

import numpy as np

from residql.display.plots.axes import panel, span_of
from residql.display.plots.bins import bars, bin_counts, bin_edges, bin_of
from residql.display.plots.cloud import POINTS_UP_TO, joined, taken
from residql.display.plots.envelope import (
    DESIGN_MATTERS_UP_TO,
    design_envelope,
    large_envelope,
    normal_scores,
    telling_ranks,
)
from residql.display.plots.marks import Axis, Line, Mark, Panel, Plot, Points, Rule
from residql.display.plots.scene import Caption, Scene
from residql.engine.arrays import Floats, Integers
from residql.engine.influence import largest
from residql.engine.moments import Extent, Moments
from residql.model.fitted import Fitted
from residql.model.held_out import is_held_out

_FINE, _FARTHEST = 2000, 12  # bins to a unit of asinh(residual), and how many units they span on either side
_TAIL, _TALLEST_STACK = 100, 16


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
    place, refitted = scene.placing(scene.normal, scene.normal), model.family.is_normal and not is_held_out(model)
    points, counts = place(fitted), None
    if scene.sampled:
        counts, tails = scene.fold(
            lambda own: _counted(place(own)), lambda a, b: (a[0] + b[0], _tails(joined(a[1], b[1])))
        )
        points = joined(taken(points, ~np.isin(points.rows, tails.rows)), tails)  # type: ignore[arg-type]
    order, n = np.argsort(points.y, kind="stable"), len(points.y) if counts is None else int(counts.sum())
    points = taken(points, order)
    ranks = np.arange(1.0, n + 1) if counts is None else _ranks_among_all(counts, points.y)
    points = replace(points, x=normal_scores(ranks, n))
    labels = scene.labels(points, np.abs(points.y))
    if len(order) > POINTS_UP_TO:  # the middle of the line is solid with far fewer
        telling = np.minimum(np.searchsorted(ranks, telling_ranks(n)), len(order) - 1)
        points = taken(
            points, np.unique(np.concatenate([telling, np.arange(_TAIL), len(order) - 1 - np.arange(_TAIL)]))
        )
    marks: list[Mark] = [Line("reference", points.x[[0, -1]], points.x[[0, -1]]), points, labels]
    if not refitted:
        marks.insert(0, large_envelope(n, scene.seed, standardized=False))
    elif _assumes_normal(scene) and (model.n > DESIGN_MATTERS_UP_TO or model.spec.absorbed):
        marks.insert(0, large_envelope(n, scene.seed))
    elif _assumes_normal(scene):
        marks.insert(0, design_envelope(fitted.whitened_x, fitted.influence.one_minus_h, scene.seed))
    return panel(title, Axis("normal quantile"), scene.normal.axis, marks, *_caption(scene))


def _fine_bin(values: Floats) -> Integers:
    return ((np.clip(np.arcsinh(values), -_FARTHEST, _FARTHEST) + _FARTHEST) * _FINE).astype(np.int64)


def _tails(points: Points) -> Points:
    return taken(points, np.union1d(largest(points.y, _TAIL), largest(-points.y, _TAIL)))


def _counted(points: Points) -> tuple[Integers, Points]:
    return np.bincount(_fine_bin(points.y), minlength=2 * _FARTHEST * _FINE + 1), _tails(points)


def _ranks_among_all(counts: Integers, ordered: Floats) -> Floats:
    """Where a sample's residuals stand among every row's, so that the extremes are drawn in their true places."""
    own = _fine_bin(ordered)
    first, last = np.searchsorted(own, own), np.searchsorted(own, own, side="right")
    within = (np.arange(len(own)) - first + 0.5) / (last - first)
    return np.clip((counts.cumsum() - counts)[own] + within * counts[own] + 0.5, 1, counts.sum())


def _span(scene: Scene) -> tuple[float, float]:
    read = scene.residual.read
    assert read is not None
    extent = scene.fold(lambda fitted: Extent.of(read(fitted)), Extent.merge)
    return span_of(np.zeros(1) if scene.model.exact else np.array([extent.low, extent.high]))


def _binned(scene: Scene, edges: Floats) -> tuple[Integers, Moments]:
    """Every residual, counted by group."""
    place = scene.placing(scene.residual, scene.residual)
    stacks = len(scene.legend.levels) if scene.legend else 1

    def count(fitted: Fitted) -> tuple[Integers, Moments]:
        points = place(fitted)
        return bin_counts(points.x, edges, points.groups, stacks), Moments.of(points.x)

    return scene.fold(count, lambda a, b: (a[0] + b[0], a[1].merge(b[1])))


def histogram(scene: Scene) -> Plot:
    title = "Distribution of the residuals"
    if scene.model.exact:
        return scene.plot("histogram", scene.blank(title))
    edges = bin_edges(scene.residual.data[scene.sample.drawn], *_span(scene))
    counts, moments = _binned(scene, edges)
    mean, sd, area = moments.extent.mean, moments.sd, scene.model.n * (edges[1] - edges[0])
    along = np.unique(np.append(np.linspace(edges[0], edges[-1], 60), mean + sd * np.linspace(-3, 3, 61)))
    height = area * np.exp(-(((along - mean) / sd) ** 2) / 2) / (sd * math.tau**0.5)
    marks = [*bars(edges, counts), Line("fit", along, height, "normal curve")]
    rows = Axis("rows", "whole", low=0.0)
    return scene.plot("histogram", panel(title, scene.residual.axis, rows, marks, *_caption(scene)))


def dots(scene: Scene) -> Plot:
    edges = np.linspace(*_span(scene), 42 if scene.model.n > 30 else 22)
    counts, middles = _binned(scene, edges)[0], (edges[:-1] + edges[1:]) / 2
    totals = counts.sum(axis=0)
    each = math.ceil(totals.max() / _TALLEST_STACK)
    heights = -(-totals // each)
    bins = np.repeat(np.arange(len(totals)), heights)
    steps = np.arange(len(bins)) - np.repeat(heights.cumsum() - heights, heights)
    groups = (counts.cumsum(axis=0)[:, bins] <= steps * each).sum(axis=0) if scene.by else None
    if each > 1:
        scene.notes.append(f"Each dot stands for up to {each:,} rows.")
    # A label goes on top of its row's stack.
    values, own = scene.residual.data, bin_of(scene.residual.data, edges)
    labels = scene.labels(Points(middles[own], heights[own].astype(np.float64), scene.fitted.rows), np.abs(values))
    marks: list[Mark] = [Rule("x", 0.0), Points(middles[bins], steps + 1.0, groups=groups), labels]
    # These limits give each dot one or two whole lines of the terminal, so that no stack has a false gap.
    low, high = (0.25, 8.75) if heights.max() <= _TALLEST_STACK / 2 else (0.5, _TALLEST_STACK + 1.5)
    up = Axis("rows" if each == 1 else "dots", "whole", low=low, high=high)
    return scene.plot("dots", panel("Residuals as dots", scene.residual.axis, up, marks, *_caption(scene)))
