"""Residuals against those that came before them."""

import math

import numpy as np

from residql.display.plots.axes import holding, panel
from residql.display.plots.marks import Axis, Band, Mark, Plot, Rule, Stems
from residql.display.plots.residuals import ZERO
from residql.display.plots.scene import ROW, Caption, Measure, Scene
from residql.engine.arrays import Floats, Integers
from residql.errors import ResidqlError
from residql.formula.resolve import needs_of
from residql.formula.terms import label
from residql.model.sample import in_sample
from residql.tables.table import RowFilter

_MOST_LAGS, _STRETCH = 30, 20_000


def _in_sequence(scene: Scene) -> tuple[Scene, Integers, Integers]:
    """Positions in order of time, and a number for each that is shared within an unbroken run of fitted rows."""
    model, time = scene.model, scene.vs
    if time is None or time == ROW:
        order = np.flatnonzero(scene.sample.drawn)
        rows = scene.fitted.rows[order]
        if not scene.sampled:
            return scene, order, np.zeros(len(order), dtype=np.int64)
        scene.notes.append(f"Drawn from runs of consecutive rows: {len(rows):,} of the {model.n:,}.")
        # A run ends where the sample passes over a row; a gap of any other kind is no break.
        apart = np.flatnonzero(np.diff(rows) > 1)
        breaks = np.zeros(len(rows), dtype=np.int64)
        breaks[apart + 1] = [not in_sample(np.arange(rows[at], rows[at + 1], 8), model.n).all() for at in apart]
        return scene, order, breaks.cumsum()
    if scene.values(time).kind not in ("number", "date"):
        hint = f"`plot residuals vs {label(time)}` shows its groups"
        raise ResidqlError(f"`{label(time)}` holds categories, which put the rows in no order", hint, time.span)
    if scene.sampled:
        scene = _middle_stretch(scene)
    times = scene.variable(time).data
    order = np.argsort(times, kind="stable")[: np.isfinite(times).sum()]
    if (np.diff(times[order]) == 0).any():
        scene.notes.append(f"Rows with the same {label(time)} are taken in row order.")
    return scene, order, np.zeros(len(order), dtype=np.int64)


def _middle_stretch(scene: Scene) -> Scene:
    """Neighbours in a sample are not neighbours in time, so this takes every row of one period instead."""
    model, time = scene.model, scene.vs
    assert time is not None
    share = _STRETCH / model.n / 2
    low, high = np.nanquantile(scene.variable(time).data, [0.5 - share, 0.5 + share], method="nearest")
    evaluator = scene.evaluator
    stretch = Scene(model, time, scene.by)
    within = RowFilter(lambda block: ((at := evaluator(time, block).data) >= low) & (at <= high), needs_of(time))
    stretch.sample = scene.gathered(within)
    stretch.notes.append(f"Drawn from the middle {len(stretch.fitted):,} of the {model.n:,} rows by {label(time)}.")
    return stretch


def _caption(scene: Scene) -> Caption:
    return scene.caption("independence", against=[] if scene.vs is None or scene.vs == ROW else [scene.vs])


def lag(scene: Scene) -> Plot:
    scene, order, runs = _in_sequence(scene)
    axis, values, _ = scene.residual
    before, joined = np.full(len(values), np.nan), runs[1:] == runs[:-1]
    before[order[1:][joined]] = values[order[:-1][joined]]
    by_time = f", by {label(scene.vs)}" if scene.vs and scene.vs != ROW else ""
    x = Measure(Axis(f"previous {axis.label}{by_time}"), before)
    marks = [ZERO, Rule("x", 0.0), *scene.scatter(x, scene.residual, np.abs(values))]
    drawn = panel("Each residual against the one before", x.axis, axis, marks, *_caption(scene))
    return scene.plot("lag", drawn)


def acf(scene: Scene) -> Plot:
    title = "Autocorrelation of the residuals"
    if scene.model.exact:
        return scene.plot("acf", scene.blank(title))
    scene, order, runs = _in_sequence(scene)
    values, n = scene.residual.data[order], len(order)
    values = values - values.mean()
    lags = np.arange(1, max(min(int(10 * math.log10(n)), n - 1, _MOST_LAGS), 1) + 1)
    joined = [runs[step:] == runs[:-step] for step in lags]
    products = np.array([(values[step:] * values[:-step])[own].sum() for step, own in zip(lags, joined, strict=True)])
    # The usual estimate divides by n at every lag. Across broken runs that would shrink it badly.
    pairs = np.array([own.sum() if runs[-1] else n for own in joined])
    held = pairs > 0
    steps, correlations = lags[held].astype(np.float64), products[held] / pairs[held] / np.mean(values**2)
    reach: Floats = 1.959964 / np.sqrt(np.pad(pairs[held], 1, mode="edge"))
    along = np.concatenate([steps[:1] - 0.5, steps, steps[-1:] + 0.5])
    marks: list[Mark] = [
        Band("envelope", along, -reach, reach, "95% band at each lag"),
        ZERO,
        Stems(steps, correlations),
    ]
    y = holding(Axis("correlation"), correlations, reach, -reach, np.array([-0.2, 0.2]))
    return scene.plot("acf", panel(title, Axis("lag", "whole"), y, marks, *_caption(scene)))
