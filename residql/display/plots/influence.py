"""Leverage and Cook's distance."""

import math

import numpy as np

from residql.display.plots.axes import holding, panel
from residql.display.plots.cloud import taken
from residql.display.plots.marks import Axis, Labels, Line, Mark, Panel, Plot, Points, Rule, Stems
from residql.display.plots.residuals import ZERO
from residql.display.plots.scene import Scene
from residql.display.plots.variables import Variable
from residql.engine.influence import largest

_CONTOURS = (0.5, 1.0)
_MOST_STEMS = 1000


def leverage(scene: Scene) -> Plot:
    return scene.plot("leverage", leverage_panel(scene))


def leverage_panel(scene: Scene) -> Panel:
    title = "Residuals against leverage"
    if scene.model.exact:
        return scene.blank(title)
    influence, standardized = scene.fitted.influence, scene.standardized
    distances, known = influence.cooks_distance, np.isfinite(standardized)
    x = holding(Axis("leverage", low=0.0), influence.leverage[known])
    y = holding(Axis("standardized residual"), standardized, np.array([-2.0, 2.0]))
    greatest, levels = float(distances[known].max(initial=0)), _CONTOURS
    # Where no row comes near the usual contours, a lower one shows how far off they are.
    lower = (10.0 ** math.floor(math.log10(greatest)),) if 0 < greatest < _CONTOURS[0] else ()
    marks: list[Mark] = [ZERO]
    for level in (*lower, *levels):
        marks += _contour(level, scene.fitted.x.shape[1], x, y)
    marks += scene.scatter(Variable(x, influence.leverage), standardized, distances, trend=False)
    return panel(title, x, y, marks, *scene.caption("influence", "outliers"))


def _contour(level: float, columns: int, x: Axis, y: Axis) -> list[Mark]:
    """Where `residual^2 h / ((1 - h) columns)` equals `level`, above and below zero."""
    marks: list[Mark] = []
    named = False
    for edge in sorted((y.low, y.high), key=abs, reverse=True):
        start, end = level * columns / (edge**2 + level * columns), min(x.high, 1.0)
        if start < end:
            along = np.geomspace(start, end, 60)
            height = np.copysign(np.sqrt(level * columns * (1 - along) / along), edge)
            marks.append(Line("contour", along, height, "Cook's distance"))
            if not named:
                marks.append(Labels(along[15:16], height[15:16], (f"{level:g}",)))
                named = True
    return marks


def cooks(scene: Scene) -> Plot:
    title = "Cook's distance"
    if scene.model.exact:
        return scene.plot("cooks", scene.blank(title))
    rows = scene.fitted.rows
    distances = np.where(np.isfinite(scene.standardized), scene.fitted.influence.cooks_distance, np.nan)
    shown = taken(Points(rows.astype(np.float64), distances, rows, scene.groups), largest(distances, _MOST_STEMS))
    shown = taken(shown, np.argsort(shown.x))
    if len(rows) > _MOST_STEMS:
        scene.notes.append(f"Only the {_MOST_STEMS:,} largest of these distances are drawn.")
    marks: list[Mark] = [Rule("y", level, "contour", f"distance {level:g}") for level in _CONTOURS]
    marks = [*marks[: int(np.searchsorted(_CONTOURS, shown.y.max(initial=0)))], Stems(shown.x, shown.y, shown.groups)]
    x = holding(Axis("row", "whole"), rows[[0, -1]].astype(np.float64))
    marks.append(scene.labels(shown, shown.y))
    return scene.plot("cooks", panel(title, x, Axis(title, low=0.0), marks, *scene.caption("influence")))
