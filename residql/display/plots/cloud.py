"""Rows as points or, where they are many, as density with the lone ones kept."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from residql.display.plots.marks import Density, Mark, Points
from residql.engine.arrays import Floats, Integers, Mask
from residql.engine.influence import largest
from residql.engine.seeds import uniform_by_number

POINTS_UP_TO = 3000
THINNED = "The shading counts every row. The coloured points are a sample of them, and those that lie alone."
_ACROSS, _UP = 96, 64  # cells over the expected range. As many again lie around it.
_LONELY = 4  # rows in a cell and the eight around it
_COLOURED, _STRAYS = 1500, 500
AxisLimits = tuple[float, float]


def taken(points: Points, index: Mask | Integers) -> Points:
    rows, groups = (None if values is None else values[index] for values in (points.rows, points.groups))
    return Points(points.x[index], points.y[index], rows, groups)


def known(points: Points) -> Points:
    both = np.isfinite(points.x + points.y)
    return points if both.all() else taken(points, both)


def joined(first: Points, second: Points) -> Points:
    pairs = ((first.rows, second.rows), (first.groups, second.groups))
    rows, groups = (None if a is None or b is None else np.concatenate([a, b]) for a, b in pairs)
    return Points(np.concatenate([first.x, second.x]), np.concatenate([first.y, second.y]), rows, groups)


class BinnedCounts(NamedTuple):
    """Counts on a fixed grid, which merge across blocks, with one row from each cell and the farthest beyond it."""

    across: AxisLimits
    up: AxisLimits
    counts: Integers
    example: Floats  # x, y, row and group
    strays: Points

    @classmethod
    def of(cls, points: Points, across: AxisLimits, up: AxisLimits) -> "BinnedCounts":
        size, outside = 4 * _UP * _ACROSS, _distances(points, across, up) >= 1
        strays = _farthest(taken(points, outside), across, up)
        points = taken(points, ~outside) if len(strays.x) else points
        cell, last = _cells(points, across, up), np.full(size, -1)
        last[cell] = np.arange(len(cell))
        held, example = np.flatnonzero(last >= 0), np.zeros((4, size))
        for place, values in enumerate((points.x, points.y, points.rows, points.groups)):
            if values is not None:
                example[place, held] = values[last[held]]
        return cls(across, up, np.bincount(cell, minlength=size), example, strays)

    def merge(self, other: "BinnedCounts") -> "BinnedCounts":
        example = np.where(self.counts > 0, self.example, other.example)
        strays = _farthest(joined(self.strays, other.strays), self.across, self.up)
        return self._replace(counts=self.counts + other.counts, example=example, strays=strays)

    def marks(self, sample: Points) -> list[Mark]:
        """Density has no colours to spare, so groups are shown by some of the sample's points on top of it."""
        counts = self.counts.reshape(2 * _UP, 2 * _ACROSS)
        lone = (counts == 1) & (sliding_window_view(np.pad(counts, 1), (3, 3)).sum(axis=(2, 3)) <= _LONELY)
        x, y, rows, groups = self.example[:, lone.ravel()]
        points = Points(x, y, rows.astype(np.int64), None if sample.groups is None else groups.astype(np.int64))
        points = joined(points, self.strays)
        if sample.groups is not None and sample.rows is not None and points.rows is not None:
            some = uniform_by_number(sample.rows, 2) < _COLOURED / max(len(sample.rows), 1)
            points = joined(taken(sample, some & ~np.isin(sample.rows, points.rows)), points)
        return [*self._density(np.where(lone, 0, counts)), points]

    def _density(self, counts: Integers) -> list[Mark]:
        rows, columns = np.nonzero(counts)
        if not len(rows):
            return []
        x, y = np.arange(columns.min(), columns.max() + 2), np.arange(rows.min(), rows.max() + 2)
        edges = (
            low + (high - low) * (steps / count - 0.5)
            for (low, high), steps, count in ((self.across, x, _ACROSS), (self.up, y, _UP))
        )
        return [Density(next(edges), next(edges), counts[y[0] : y[-1], x[0] : x[-1]])]


def _unit(values: Floats, span: AxisLimits) -> Floats:
    """From -1 to 1 over the grid."""
    return (values - (span[0] + span[1]) / 2) / (span[1] - span[0])


def _distances(points: Points, across: AxisLimits, up: AxisLimits) -> Floats:
    return np.maximum(np.abs(_unit(points.x, across)), np.abs(_unit(points.y, up)))


def _farthest(points: Points, across: AxisLimits, up: AxisLimits) -> Points:
    return taken(points, largest(_distances(points, across, up), _STRAYS))


def _cells(points: Points, across: AxisLimits, up: AxisLimits) -> Integers:
    row = ((_unit(points.y, up) + 1) * _UP).astype(np.int64).clip(0, 2 * _UP - 1)
    return row * 2 * _ACROSS + ((_unit(points.x, across) + 1) * _ACROSS).astype(np.int64).clip(0, 2 * _ACROSS - 1)


def merge_cells(first: list[BinnedCounts], second: list[BinnedCounts]) -> list[BinnedCounts]:
    return [a.merge(b) for a, b in zip(first, second, strict=True)]
