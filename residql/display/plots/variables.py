"""From an expression's values to places on an axis, and to coloured groups."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from residql.display.plots.marks import Axis, Legend, Mark, Points
from residql.display.plots.smoother import means, smoother
from residql.engine.arrays import Floats, Integers
from residql.engine.seeds import uniform_by_number
from residql.tables.values import Values, spelled
from residql.words import number

MOST_GROUPS = 8
_BANDED_GROUPS = 3


def spread(axis: Axis, places: Floats, rows: Integers, seed: int = 3) -> Floats:
    """Sets a category's rows a little apart, so that they do not hide each other."""
    return places + (uniform_by_number(rows, seed) - 0.5) * 0.44 if axis.kind == "category" else places


def apart(axis: Axis, points: Points, legend: Legend | None) -> Points:
    """Spread about their category, in a strip for each group."""
    if axis.kind != "category" or points.rows is None:
        return points
    middles = points.x if points.groups is None else points.x + dodge(axis, points.groups, legend)
    return replace(points, x=middles + (spread(axis, points.x, points.rows) - points.x) / _strips(axis, legend))


def _strips(axis: Axis, legend: Legend | None) -> int:
    return len(legend.levels) if legend and axis.kind == "category" and legend.title != axis.label else 1


def axis_for(label: str, kind: str, levels: Mapping[str, float]) -> Axis:
    if kind in ("text", "boolean"):
        return Axis(label, "category", tuple(sorted(levels, key=lambda level: (levels[level], level))))
    return Axis(label, "date" if kind == "date" else "number")


def places(axis: Axis, values: Values) -> Floats:
    return _coded(values, axis.levels, np.nan) if axis.kind == "category" else values.data


def _coded(values: Values, levels: tuple[str, ...], otherwise: float) -> Floats:
    categories, position = values.as_categories(), {level: float(at) for at, level in enumerate(levels)}
    return categories.by_level([position.get(level, otherwise) for level in categories.levels])


class PlotGroups(NamedTuple):
    """A few groups: a column's commonest levels or the quarters of a number, and one more for any other row."""

    legend: Legend
    levels: tuple[str, ...] = ()
    cuts: Floats | None = None

    @classmethod
    def of(cls, label: str, values: Values) -> "PlotGroups":
        present = values.data[~values.absent]
        distinct, counts = np.unique(present, return_counts=True)
        gaps = len(present) < len(values.data)
        if values.kind in ("number", "date") and len(distinct) > MOST_GROUPS - gaps:
            cuts = np.unique(np.quantile(present, [0.25, 0.5, 0.75], method="lower"))
            cuts = cuts[cuts < distinct[-1]] if cuts[0] < distinct[-1] else distinct[-2:-1]
            said = [spelled("date", cut) if values.kind == "date" else number(cut) for cut in cuts.tolist()]
            names = (f"up to {said[0]}", *(f"{low} to {high}" for low, high in pairwise(said)), f"over {said[-1]}")
            return cls(Legend(label, (*names, "(missing)") if gaps else names), cuts=cuts)
        crowded = len(distinct) + gaps > MOST_GROUPS
        room = MOST_GROUPS - crowded
        kept = np.sort(distinct[np.argsort(-counts, kind="stable")[:room]]).tolist()
        levels = tuple(values.levels[int(at)] if values.kind == "text" else spelled(values.kind, at) for at in kept)
        rest = ("(other)",) if crowded else ("(missing)",) if gaps else ()
        return cls(Legend(label, levels + rest), levels)

    def codes(self, values: Values) -> Integers:
        last = len(self.legend.levels) - 1
        found = _coded(values, self.levels, last) if self.cuts is None else np.searchsorted(self.cuts, values.data)
        return np.where(values.absent, last, found).astype(np.int64)


def trends(axis: Axis, points: Points, legend: Legend | None, weights: Floats | None = None) -> list[Mark]:
    """A smoother for each group or, along categories, their means. The points are not yet spread."""
    trend = means if axis.kind == "category" else smoother
    if points.groups is None:
        return trend(points.x, points.y, weights)
    marks: list[Mark] = []
    groups = np.unique(points.groups).tolist()
    for group in groups:
        own = points.groups == group
        x = points.x[own] + dodge(axis, group, legend)
        marks += trend(x, points.y[own], None if weights is None else weights[own], group)
    return [mark for mark in marks if len(groups) <= _BANDED_GROUPS or mark.mark != "band"]


def dodge(axis: Axis, group: int | Integers, legend: Legend | None) -> Floats:
    """How far one of several groups stands from the middle of a category."""
    count = _strips(axis, legend)
    return 0.7 * ((np.asarray(group) % count + 0.5) / count - 0.5)
