"""A picture as data. Both renderers and `to_dict` read only this; every string in it is plain text."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from residql.engine.arrays import Floats, Integers

Role = Literal["fit", "mean", "smoother", "reference", "contour", "confidence", "prediction", "envelope"]
STRIPS_SHARE = 0.6  # of the room between two names, which the ranges of several groups take up


@dataclass(frozen=True)
class Axis:
    """Dates count days from 1970, and a category is its position in `levels`. A limit that is NaN is still to find."""

    label: str
    kind: Literal["number", "whole", "date", "category"] = "number"
    levels: tuple[str, ...] = ()
    low: float = math.nan
    high: float = math.nan


@dataclass(frozen=True)
class Points:
    x: Floats
    y: Floats
    rows: Integers | None = None
    groups: Integers | None = None  # positions in the plot's legend
    mark: str = "points"


@dataclass(frozen=True)
class Stems:
    """Lines from zero."""

    x: Floats
    y: Floats
    rows: Integers | None = None
    groups: Integers | None = None
    mark: str = "stems"


@dataclass(frozen=True)
class Density:
    x_edges: Floats
    y_edges: Floats
    counts: Integers  # a row for each step of y
    mark: str = "density"


@dataclass(frozen=True)
class Bars:
    edges: Floats
    counts: Integers  # a row for each group, stacked
    mark: str = "bars"


@dataclass(frozen=True)
class Line:
    role: Role
    x: Floats
    y: Floats
    name: str = ""  # for the key
    group: int | None = None
    mark: str = "line"


@dataclass(frozen=True)
class Band:
    role: Role
    x: Floats
    low: Floats
    high: Floats
    name: str = ""
    group: int | None = None
    mark: str = "band"


@dataclass(frozen=True)
class Intervals:
    """An estimate and its limits at each of a few places: a line and its band, where x has no in-between."""

    role: Role
    x: Floats
    y: Floats
    low: Floats
    high: Floats
    name: str = ""
    group: int | None = None
    mark: str = "intervals"


@dataclass(frozen=True)
class PointRanges:
    """Estimates and their limits along x, one for each place on an axis of names."""

    x: Floats
    y: Floats
    low: Floats
    high: Floats
    group: int | None = None
    mark: str = "ranges"


@dataclass(frozen=True)
class Rule:
    """A line right across a panel, where one coordinate has this value."""

    axis: Literal["x", "y"]
    at: float
    role: Role = "reference"
    name: str = ""
    mark: str = "rule"


@dataclass(frozen=True)
class Labels:
    x: Floats
    y: Floats
    texts: tuple[str, ...]
    rows: Integers | None = None  # None where they name lines
    mark: str = "labels"


Mark = Points | Stems | Density | Bars | Line | Band | Intervals | PointRanges | Rule | Labels


@dataclass(frozen=True)
class Panel:
    title: str
    subtitle: str
    verdict: str | None  # of the finding in the subtitle
    x: Axis
    y: Axis
    marks: tuple[Mark, ...]  # the later is drawn over the earlier

    @property
    def strips(self) -> int:
        """How many lines of ranges each name on the upright axis has."""
        return sum(isinstance(mark, PointRanges) for mark in self.marks)

    @property
    def finding(self) -> str:
        return f"{self.verdict}: {self.subtitle}" if self.verdict else self.subtitle


@dataclass(frozen=True)
class Legend:
    title: str
    levels: tuple[str, ...]


@dataclass(frozen=True)
class Plot:
    """A `grid` wraps its panels to fit. The small panels of `lineup` and `pairs` are read as one picture."""

    plot: str
    title: str
    panels: tuple[Panel, ...]
    subtitle: str = ""
    layout: Literal["grid", "lineup", "pairs"] = "grid"
    legend: Legend | None = None
    facts: Mapping[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def pair_place(position: int) -> tuple[int, int]:
    """The row and column of a panel of `pairs`, which fill a lower triangle row by row."""
    row = (math.isqrt(8 * position + 1) - 1) // 2
    return row, position - row * (row + 1) // 2
