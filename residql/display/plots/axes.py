"""How far an axis reaches, and where its ticks go."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from residql.display.plots.marks import Axis, Band, Bars, Density, Intervals, Line, Mark, Panel, Points, Rule, Stems
from residql.engine.arrays import Floats

_MARGIN = 0.05
# numpy's unit, its length in days, and the multiples of it that make good steps
_CALENDAR = (
    ("s", 1 / 86_400, (1, 5, 15, 30)),
    ("m", 1 / 1440, (1, 5, 15, 30)),
    ("h", 1 / 24, (1, 3, 6, 12)),
    ("D", 1.0, (1, 2, 7, 14)),
    ("M", 30.44, (1, 2, 3, 6)),
    ("Y", 365.25, (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 5000)),
)


def panel(title: str, x: Axis, y: Axis, marks: Sequence[Mark], subtitle: str = "", verdict: str | None = None) -> Panel:
    """A panel whose axes hold its data. Smoothers, contours and references may run off the edge."""
    reaches = [reach for mark in marks for reach in _reach(mark)]
    across, up = ([values for name, values in reaches if name == own] for own in "xy")
    return Panel(title, subtitle, verdict, holding(x, *across), holding(y, *up), tuple(marks))


def widened(old: Panel) -> Panel:
    """With room for any rows that were added since its limits were set."""
    reaches = [reach for mark in old.marks if isinstance(mark, Points | Density) for reach in _reach(mark)]

    def wider(axis: Axis, own: str) -> Axis:
        every = np.concatenate([[axis.low, axis.high], *(values for name, values in reaches if name == own)])
        low, high = float(every.min()), float(every.max())
        margin = _MARGIN * (high - low)
        below = low - margin if low < axis.low != 0 else axis.low  # an axis that starts at zero keeps it
        return replace(axis, low=below, high=high + margin if high > axis.high else axis.high)

    return replace(old, x=wider(old.x, "x"), y=wider(old.y, "y"))


def _reach(mark: Mark) -> Iterator[tuple[str, Floats]]:
    match mark:
        case Points() | Line(role="fit" | "mean"):
            yield from (("x", mark.x), ("y", mark.y))
        case Stems():
            yield from (("x", mark.x), ("y", np.append(mark.y, 0)))
        case Density():
            yield from (("x", mark.x_edges), ("y", mark.y_edges))
        case Bars():
            yield from (("x", mark.edges), ("y", mark.counts.sum(axis=0).astype(np.float64)))
        case Band(role="envelope") | Intervals(role="fit"):
            yield from (("x", mark.x), ("y", mark.low), ("y", mark.high))
        case Rule(role="reference"):
            yield mark.axis, np.array([mark.at])


def holding(axis: Axis, *values: Floats) -> Axis:
    """The axis, with any limit that it lacks set just beyond these values."""
    if axis.kind == "category":
        return replace(axis, low=-0.6, high=len(axis.levels) - 0.4)
    every = np.concatenate([[axis.low, axis.high], *values])
    low, high = span_of(every[np.isfinite(every)])
    margin = _MARGIN * (high - low)
    return replace(
        axis,
        low=low - margin if math.isnan(axis.low) else axis.low,
        high=high + margin if math.isnan(axis.high) or axis.high <= axis.low else axis.high,
    )


def span_of(values: Floats) -> tuple[float, float]:
    """The least and the greatest, moved apart if they differ only by rounding."""
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
    if high - low > 1e-13 * max(abs(low), abs(high)):
        return low, high
    reach = min(abs(low) / 10, max(abs(low) * 1e-6, 1)) or 1.0
    return low - reach, high + reach


def round_step(least: float) -> float:
    """The first of 1, 2 and 5 times a power of ten that is at least this."""
    unit = 10.0 ** math.floor(math.log10(least))
    return next(unit * multiple for multiple in (1, 2, 5, 10) if unit * multiple >= least * (1 - 1e-9))


def ticks(axis: Axis, most: int) -> list[tuple[float, str]]:
    """About `most` round places on the axis, each with its text."""
    if axis.kind == "category":
        return [(float(at), level) for at, level in enumerate(axis.levels)][:: math.ceil(len(axis.levels) / most) or 1]
    least = (axis.high - axis.low) / most
    if axis.kind == "date" and max(-axis.low, axis.high) < 3e6:
        return _date_ticks(axis, least)
    step = max(round_step(least), 1 if axis.kind == "whole" else 0)
    places = [count * step for count in range(math.ceil(axis.low / step), math.floor(axis.high / step) + 1)]
    if len(places) < 2 and most < 20:
        return ticks(axis, most + 1)
    power, size = math.floor(math.log10(step) + 1e-9), max(abs(axis.low), abs(axis.high))
    if power >= -5 and (size < 1e7 or (power < 5 and size < 1e15)):
        return [(place, f"{place:.{max(-power, 0)}f}") for place in places]
    digits = max(math.floor(math.log10(size)) - power, 0)
    return [(place, f"{place:.{digits}e}".replace("e+", "e").replace("e0", "e") if place else "0") for place in places]


def _date_ticks(axis: Axis, least: float) -> list[tuple[float, str]]:
    steps = [(unit, count, days * count) for unit, days, counts in _CALENDAR for count in counts]
    unit, count, _ = next((step for step in steps if step[2] >= least), steps[-1])
    ends = np.array([axis.low * 86_400, axis.high * 86_400]).astype(np.int64).astype("datetime64[s]")
    first, last = ends.astype(f"datetime64[{unit}]").astype(np.int64).tolist()
    origin = 1970 if unit == "Y" else 0
    moments = np.arange(first - (first + origin) % count, last + 1, count).astype(f"datetime64[{unit}]")
    days = moments.astype("datetime64[s]").astype(np.int64) / 86_400
    texts = np.datetime_as_string(moments.astype("datetime64[m]") if unit == "h" else moments).tolist()
    found = [(day, text) for day, text in zip(days.tolist(), texts, strict=True) if axis.low <= day <= axis.high]
    # A time of day carries its date only where the date changes.
    dates = ["", *(text.partition("T")[0] for _, text in found)]
    return [
        (day, text.removeprefix(f"{before}T").replace("T", " "))
        for (day, text), before in zip(found, dates, strict=False)
    ]


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: max(most - 3, 1)]}..."
