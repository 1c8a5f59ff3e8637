"""Rows as points or, where they are many, as density with the lone ones kept."""

from typing import NamedTuple

import numpy as np

from residql.display.plots.axes import span_of
from residql.display.plots.marks import Density, Mark, Points
from residql.engine.arrays import Floats, Integers, Mask
from residql.engine.seeds import uniform_by_number

POINTS_UP_TO = 3000
_ACROSS, _UP = 96, 64
_LONELY = 4  # rows in a cell and the eight around it
_COLOURED = 2000
Span = tuple[float, float]


class Cells(NamedTuple):
    """Counts on a fixed grid, which merge across blocks, with one row from each cell."""

    across: Span
    up: Span
    counts: Integers
    example: Floats  # x, y, row and group

    @classmethod
    def of(cls, points: Points, across: Span, up: Span) -> "Cells":
        cell = _steps(points.y, up, _UP) * _ACROSS + _steps(points.x, across, _ACROSS)
        last = np.full(_UP * _ACROSS, -1)
        last[cell] = np.arange(len(cell))
        held, example = last >= 0, np.zeros((4, _UP * _ACROSS))
        for place, values in enumerate((points.x, points.y, points.rows, points.groups)):
            if values is not None:
                example[place, held] = values[last[held]]
        return cls(across, up, np.bincount(cell, minlength=_UP * _ACROSS), example)

    def merge(self, other: "Cells") -> "Cells":
        example = np.where(self.counts > 0, self.example, other.example)
        return self._replace(counts=self.counts + other.counts, example=example)

    def marks(self, sample: Points) -> list[Mark]:
        """Density has no colours to spare, so groups are shown by some of the sample's points in its place."""
        counts = self.counts.reshape(_UP, _ACROSS)
        padded = np.pad(counts, 1)
        around = sum(padded[i : i + _UP, j : j + _ACROSS] for i in range(3) for j in range(3))
        sparse = (counts > 0) & (around <= _LONELY)
        if sample.groups is None:
            lone = sparse & (counts == 1)
            x, y, rows, _ = self.example[:, lone.ravel()]
            edges = np.linspace(*self.across, _ACROSS + 1), np.linspace(*self.up, _UP + 1)
            return [Density(*edges, np.where(lone, 0, counts)), Points(x, y, rows.astype(np.int64))]
        assert sample.rows is not None
        some = taken(sample, uniform_by_number(sample.rows, 2) < _COLOURED / max(len(sample.rows), 1))
        cell = _steps(some.y, self.up, _UP) * _ACROSS + _steps(some.x, self.across, _ACROSS)
        # A tight knot of strays is kept too, though the sample missed it.
        covered = np.pad(np.bincount(cell, minlength=_UP * _ACROSS).reshape(_UP, _ACROSS), 4)
        near = sum(covered[i : i + _UP, j : j + _ACROSS] for i in range(9) for j in range(9))
        x, y, rows, groups = self.example[:, (sparse | ((counts == around) & (counts > 0) & (near == 0))).ravel()]
        return [some, Points(x, y, rows.astype(np.int64), groups.astype(np.int64))]


def _steps(values: Floats, span: Span, count: int) -> Integers:
    return np.clip(((values - span[0]) / (span[1] - span[0]) * count).astype(np.int64), 0, count - 1)


def taken(points: Points, index: Mask | Integers) -> Points:
    rows, groups = (None if values is None else values[index] for values in (points.rows, points.groups))
    return Points(points.x[index], points.y[index], rows, groups)


def cloud(points: Points, drawn: Mask) -> list[Mark]:
    """Rows that are not `drawn` are there only because they are extreme, so each is always a point."""
    if len(points.x) <= POINTS_UP_TO:
        return [points]
    body = taken(points, drawn)
    marks = Cells.of(body, span_of(points.x), span_of(points.y)).marks(body)
    return marks if drawn.all() else [*marks, taken(points, ~drawn)]
