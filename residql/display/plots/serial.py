"""Residuals against those that came before them."""

import math
import zlib
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from residql.display.plots.axes import holding, panel
from residql.display.plots.marks import Axis, Band, Mark, Plot, Rule, Stems
from residql.display.plots.residuals import ZERO
from residql.display.plots.scene import ROW, Caption, Measure, Scene
from residql.engine.arrays import Floats, Integers, Mask
from residql.errors import ResidqlError
from residql.formula.evaluate import Evaluator
from residql.formula.resolve import needs_of
from residql.formula.terms import label
from residql.model.grouping import crossed
from residql.model.sample import in_sample
from residql.syntax.expressions import Expr, Name
from residql.tables.block import Block
from residql.tables.table import RowFilter
from residql.words import listing

_MOST_LAGS, _STRETCH = 30, 20_000


class _Sequence(NamedTuple):
    scene: Scene
    order: Integers  # positions in the scene's rows, series by series and each in order of time
    steps: Integers  # which rise along it, and differ by k only where a row is k steps before another
    described: str = ""
    absorbed: int = 0  # how many series have had their own mean taken out

    def pairs(self, lag: int) -> tuple[Integers, Integers]:
        """The positions of the earlier and later rows."""
        earlier = np.searchsorted(self.steps, self.steps - lag)
        found = self.steps[earlier] == self.steps - lag
        return self.order[earlier[found]], self.order[found]


def _in_sequence(scene: Scene) -> _Sequence:
    """By `vs`, or else by the table's clock, whether it was set or is only the likeliest."""
    clock = scene.model.table.implied.clock
    own = Name(clock.time) if clock.time else None
    time, groups = scene.vs or own, [Name(name) for name in clock.groups if scene.vs in (None, own)]
    if time is None or time == ROW:
        return _in_row_order(scene, groups)
    if scene.values(time).kind not in ("number", "date") and time != own:
        hint = f"`plot residuals vs {label(time)}` shows its groups"
        raise ResidqlError(f"`{label(time)}` holds categories, which put the rows in no order", hint, time.span)
    if scene.sampled:
        scene = _unbroken(scene, time, groups)
    times, series = scene.variable(time).data, _series(scene, groups)
    order = np.lexsort((times, series))
    order = order[np.isfinite(times[order])]
    steps = np.unique(times[order], return_inverse=True)[1]
    steps = steps + series[order] * (len(order) + _MOST_LAGS)
    if not np.diff(steps).all():
        scene.notes.append(f"Rows with the same {label(time)} are taken in row order.")
        steps = np.arange(len(order)) + series[order] * _MOST_LAGS
    within = f" within {listing(map(label, groups))}" if groups else ""
    absorbed = bool(groups) and {*groups} in [{*crossed(expr)} for expr in scene.model.spec.absorbed]
    return _Sequence(scene, order, steps, f", by {label(time)}{within}", absorbed * (int(series.max()) + 1))


def _series(scene: Scene, groups: Sequence[Expr]) -> Integers:
    keys = [np.zeros(len(scene.fitted)), *(np.nan_to_num(scene.values(expr).data, nan=np.inf) for expr in groups)]
    return np.unique(np.column_stack(keys), axis=0, return_inverse=True)[1].ravel()


def _in_row_order(scene: Scene, groups: Sequence[Expr]) -> _Sequence:
    model, order = scene.model, np.flatnonzero(scene.sample.drawn)
    rows, breaks = scene.fitted.rows[order], np.zeros(len(order), dtype=np.int64)
    if scene.sampled:
        scene.notes.append(f"Drawn from runs of consecutive rows: {len(rows):,} of the {model.n:,}.")
        # A run ends where the sample passes over a row; a gap of any other kind is no break.
        apart = np.flatnonzero(np.diff(rows) > 1)
        breaks[apart + 1] = [not in_sample(np.arange(rows[at], rows[at + 1], 8), model.n).all() for at in apart]
    series = _series(scene, groups)[order]
    by_series = np.argsort(series, kind="stable")
    runs = (series * len(order) + breaks.cumsum())[by_series]
    return _Sequence(scene, order[by_series], np.arange(len(order)) + runs * _MOST_LAGS)


def _unbroken(scene: Scene, time: Expr, groups: Sequence[Expr]) -> Scene:
    """Neighbours in a sample are not neighbours in time, so this takes every row of one period, or of some series."""
    model, evaluator, times = scene.model, scene.evaluator, scene.variable(time).data
    share, stretch = _STRETCH / model.n, Scene(model, time, scene.by)
    if groups and len(np.unique(times)) * share < 2 * _MOST_LAGS:
        wanted = RowFilter(partial(_of_some_series, evaluator, groups[0], share), needs_of(groups[0]))
        which = f"some of the series, with {{:,}} of the {model.n:,} rows"
    else:
        low, high = np.nanquantile(times, [0.5 - share / 2, 0.5 + share / 2], method="nearest")
        wanted = RowFilter(lambda block: ((at := evaluator(time, block).data) >= low) & (at <= high), needs_of(time))
        which = f"the middle {{:,}} of the {model.n:,} rows"
    stretch.sample = scene.gathered(wanted)
    stretch.notes.append(f"Drawn from {which.format(len(stretch.fitted))} by {label(time)}.")
    return stretch


def _of_some_series(evaluator: Evaluator, group: Expr, share: float, block: Block) -> Mask:
    names = evaluator(group, block).as_categories()
    return names.by_level([zlib.crc32(level.encode(errors="replace")) / 2**32 for level in names.levels]) < share


def _caption(scene: Scene) -> Caption:
    return scene.caption("independence", against=[] if scene.vs is None or scene.vs == ROW else [scene.vs])


def lag(scene: Scene) -> Plot:
    caption, sequence = _caption(scene), _in_sequence(scene)
    scene, (earlier, later) = sequence.scene, sequence.pairs(1)
    axis, values, _ = scene.residual
    before = np.full(len(values), np.nan)
    before[later] = values[earlier]
    x = Measure(Axis(f"previous {axis.label}{sequence.described}"), before)
    marks = [ZERO, Rule("x", 0.0), *scene.scatter(x, scene.residual, np.abs(values))]
    drawn = panel("Each residual against the one before", x.axis, axis, marks, *caption)
    return scene.plot("lag", drawn)


def acf(scene: Scene) -> Plot:
    title = "Autocorrelation of the residuals"
    if scene.model.exact:
        return scene.plot("acf", scene.blank(title))
    caption, sequence = _caption(scene), _in_sequence(scene)
    scene, order, steps = sequence[:3]
    values, n = scene.residual.data - scene.residual.data[order].mean(), len(order)
    lags = np.arange(1, max(min(int(10 * math.log10(n)), n - 1, _MOST_LAGS), 1) + 1)
    paired = [sequence.pairs(step) for step in lags.tolist()]
    products = np.array([values[earlier] @ values[later] for earlier, later in paired])
    # The usual estimate divides by n at every lag. Across broken runs that would shrink it badly.
    pairs = np.array([len(later) if np.ptp(steps) >= n else n for _, later in paired])
    if not pairs.any():
        raise ResidqlError("no two fitted rows are near enough in time to compare", "`time` sets the table's clock")
    centre = 0.0
    if sequence.absorbed:
        scene.notes.append("The band is below zero, since absorbed effects make each series' residuals sum to zero.")
        centre = -sequence.absorbed / max(n - sequence.absorbed, 1)
    held = pairs > 0
    drawn, correlations = lags[held].astype(np.float64), products[held] / pairs[held] / np.mean(values[order] ** 2)
    reach: Floats = 1.959964 / np.sqrt(np.pad(pairs[held], 1, mode="edge"))
    along = np.concatenate([drawn[:1] - 0.5, drawn, drawn[-1:] + 0.5])
    marks: list[Mark] = [
        Band("envelope", along, centre - reach, centre + reach, "95% band at each lag"),
        ZERO,
        Stems(drawn, correlations),
    ]
    y = holding(Axis("correlation"), correlations, centre + reach, centre - reach, np.array([-0.2, 0.2]))
    return scene.plot("acf", panel(title, Axis(f"lag{sequence.described}", "whole"), y, marks, *caption))
