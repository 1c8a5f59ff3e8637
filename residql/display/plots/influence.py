"""Leverage and Cook's distance."""

import math

import numpy as np

from residql.display.plots.axes import holding, panel
from residql.display.plots.cloud import joined, taken
from residql.display.plots.marks import Axis, Labels, Line, Mark, Panel, Plot, Points, Rule, Stems
from residql.display.plots.residuals import ZERO
from residql.display.plots.scene import ROW, Scene
from residql.engine.influence import largest
from residql.errors import ResidqlError
from residql.model.held_out import is_held_out

_CONTOURS = (0.5, 1.0)
_MOST_STEMS = 1000


def has_leverage(scene: Scene) -> bool:
    """Whether these rows decided any coefficient."""
    return scene.model.estimate.solved.df > 0 and not is_held_out(scene.model)


def _refuse_without_leverage(scene: Scene) -> None:
    if not has_leverage(scene):
        message = f"no coefficient of {scene.model.name} was estimated from these rows, so none has influence"
        raise ResidqlError(message, "`plot residuals` labels the largest misses")


def leverage(scene: Scene) -> Plot:
    _refuse_without_leverage(scene)
    return scene.plot("leverage", leverage_panel(scene))


def leverage_panel(scene: Scene) -> Panel:
    title = "Residuals against leverage"
    if scene.model.exact:
        return scene.blank(title)
    influence, standardized = scene.fitted.influence, scene.standardized
    distances, known = influence.cooks_distance, np.isfinite(standardized.data)
    x = holding(Axis("leverage", low=0.0), influence.leverage[known])
    y = holding(standardized.axis, standardized.data, np.array([-2.0, 2.0]))
    greatest, levels = float(distances[known].max(initial=0)), _CONTOURS
    # Where no row comes near the usual contours, a lower one shows how far off they are.
    lower = (10.0 ** math.floor(math.log10(greatest)),) if 0 < greatest < _CONTOURS[0] else ()
    marks: list[Mark] = [ZERO]
    for level in (*lower, *levels):
        marks += _contour(level, influence.levels.parameters if influence.levels else scene.fitted.x.shape[1], x, y)
    marks += scene.scatter(
        scene.measure(x, lambda fitted: fitted.influence.leverage), standardized, distances, trend=False
    )
    return panel(title, x, y, marks, *scene.caption("influence"))


def _contour(level: float, columns: float, x: Axis, y: Axis) -> list[Mark]:
    """Where `residual^2 h / ((1 - h) columns)` equals `level`, above and below zero."""
    marks: list[Mark] = []
    for edge in (y.low, y.high):
        start, end = level * columns / (edge**2 + level * columns), min(x.high, 1.0)
        if start < end:
            # It starts well off the panel, which may yet grow.
            along = np.append(np.geomspace(start / 100, start, 20, endpoint=False), np.geomspace(start, end, 60))
            height = np.copysign(np.sqrt(level * columns * (1 - along) / along), edge)
            marks += [
                Line("contour", along, height, "Cook's distance D; over 0.5 is large"),
                Labels(along[[60]], height[[60]], (f"D={level:g}",)),
            ]
    return marks


def cooks(scene: Scene) -> Plot:
    _refuse_without_leverage(scene)
    title = "Cook's distance"
    if scene.model.exact:
        return scene.plot("cooks", scene.blank(title))
    rows = scene.variable(ROW)
    place = scene.placing(rows, scene.standardized._replace(read=lambda fitted: fitted.influence.cooks_distance))
    shown = scene.fold(lambda fitted: _tallest(place(fitted)), lambda a, b: _tallest(joined(a, b)))
    shown = taken(shown, np.argsort(shown.x))
    if scene.model.n > _MOST_STEMS:
        scene.notes.append(f"Only the {_MOST_STEMS:,} largest of the {scene.model.n:,} distances are drawn.")
    marks: list[Mark] = [Rule("y", level, "contour", f"distance {level:g}") for level in _CONTOURS]
    marks = [
        *marks[: int(np.searchsorted(_CONTOURS, shown.y.max(initial=0)))],
        Stems(shown.x, shown.y, shown.rows, shown.groups),
    ]
    x = holding(Axis("row", "whole"), rows.data[[0, -1]], shown.x)
    marks.append(scene.labels(shown, shown.y))
    return scene.plot("cooks", panel(title, x, Axis(title, low=0.0), marks, *scene.caption("influence")))


def _tallest(points: Points) -> Points:
    return taken(points, largest(points.y, _MOST_STEMS))
