"""Round bins for a histogram, and the counts in them."""

import math

import numpy as np

from residql.display.plots.axes import round_step, span_of
from residql.display.plots.marks import Bars, Mark, Points
from residql.engine.arrays import Floats, Integers

_MOST_BINS = 80


def bin_edges(sample: Floats, low: float, high: float, whole: bool = False) -> Floats:
    """From `low` to `high`, about as wide as Freedman and Diaconis's rule asks. `whole` numbers sit mid-bin."""
    low, high = span_of(np.array([low, high]))
    first, third = np.quantile(sample, [0.25, 0.75]) if len(sample) else (low, high)
    sturges = (high - low) / (math.log2(len(sample) + 1) + 1)
    width = min(2 * (third - first) / max(len(sample), 1) ** (1 / 3), sturges) or sturges
    step = round_step(max(width * 0.65, (high - low) / _MOST_BINS, 1.0 if whole else 0.0))
    shift = 0.5 if whole else 0.0
    return np.arange(math.floor((low + shift) / step), math.floor((high + shift) / step) + 2) * step - shift


def bin_of(values: Floats, edges: Floats) -> Integers:
    """A bin holds its left edge, even where rounding has put a value just short of it."""
    return np.clip(((values - edges[0]) / (edges[1] - edges[0]) + 1e-9).astype(np.int64), 0, len(edges) - 2)


def bin_counts(values: Floats, edges: Floats, groups: Integers | None, count: int) -> Integers:
    """A row for each of `count` groups. NaN is not counted."""
    bins, present = len(edges) - 1, np.isfinite(values)
    cells = bin_of(values[present], edges) + (0 if groups is None else groups[present] * bins)
    return np.bincount(cells, minlength=bins * count).reshape(count, bins)


def bars(edges: Floats, counts: Integers) -> list[Mark]:
    """A bar too low to see is marked with a point, coloured as its largest group."""
    totals = counts.sum(axis=0)
    faint = (totals > 0) & (totals < totals.max() / 150)
    groups = counts.argmax(axis=0)[faint] if len(counts) > 1 else None
    points = Points((edges[:-1] + edges[1:])[faint] / 2, totals[faint].astype(np.float64), groups=groups)
    return [Bars(edges, counts), points] if faint.any() else [Bars(edges, counts)]
