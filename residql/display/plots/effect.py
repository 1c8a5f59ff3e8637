"""The mean response along one predictor, averaged over the others."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from residql.diagnose.monitor.placed import predictor_on
from residql.diagnose.phrases import sentence
from residql.display.plots.axes import holding, panel
from residql.display.plots.binned import is_yes_or_no
from residql.display.plots.marks import Axis, Band, Intervals, Legend, Line, Mark, Panel, Plot
from residql.display.plots.response import averaged_over, curve_places, settable
from residql.display.plots.scene import ROW, Measure, Scene
from residql.display.plots.variables import MOST_GROUPS, dodge
from residql.errors import ResidqlError
from residql.formula.terms import label
from residql.predict.curve import curve, most_rows
from residql.predict.predictor import Predictor
from residql.syntax.expressions import Expr, Name
from residql.syntax.printer import quoted_name
from residql.tables.table import among
from residql.tables.values import Values
from residql.words import listing, number

_MOST_PANELS = 12
_SETTINGS = (0.1, 0.5, 0.9)  # the quantiles at which a number is held


def effect(scene: Scene) -> Plot:
    model, columns, scene = scene.model, settable(scene.model), scene.whole
    if scene.by and scene.vs == scene.by:
        raise ResidqlError("`vs` and `by` name the same column", "leave `by` out", scene.by.span)
    if scene.vs and not (isinstance(scene.vs, Name) and scene.vs.name in columns):
        hint = f"choose from {listing((f'`{quoted_name(name)}`' for name in columns), 'or')}" if columns else None
        name = "row" if scene.vs == ROW else label(scene.vs)
        raise ResidqlError(f"`{name}` is not a column that {model.name} predicts from", hint, scene.vs.span)
    names = [label(scene.vs)] if scene.vs else [name for name in columns if Name(name) != scene.by]
    if not names:
        raise ResidqlError(f"{model.name} has no predictor to draw an effect along", "try `plot residuals`")
    legend, settings = _settings(scene, scene.by)
    predictor = predictor_on(model, mean=True, as_typed=True)
    panels = [_panel(scene, name, predictor, legend, settings) for name in scene.first_few(names, _MOST_PANELS)]
    # On one scale, the steeper curve is the larger effect.
    up = replace(panels[0].y, low=min(own.y.low for own in panels), high=max(own.y.high for own in panels))
    return replace(scene.plot("effect", *(replace(own, y=up) for own in panels)), legend=legend)


def _settings(scene: Scene, by: Expr | None) -> tuple[Legend | None, list[Values | None]]:
    """For each curve, the value at which a predictor is held. Any other `by` parts the rows, and holds nothing."""
    if by is None:
        return None, [None]
    coded = settable(scene.model).get(by.name) if isinstance(by, Name) else None
    if coded is None:
        assert scene.legend is not None
        return scene.legend, [None] * len(scene.legend.levels)
    values = scene.values(by)
    distinct, first, counts = np.unique(values.data, return_index=True, return_counts=True)
    if len(distinct) > MOST_GROUPS and coded:
        first = first[np.sort(np.argsort(-counts, kind="stable")[:MOST_GROUPS])]
        scene.notes.append(f"These are the commonest {MOST_GROUPS} of the {len(distinct):,} levels of {label(by)}.")
    elif len(distinct) > MOST_GROUPS:
        held = np.unique(np.quantile(values.data[scene.sample.drawn], _SETTINGS, method="nearest"))
        first = first[np.searchsorted(distinct, held)]
        scene.notes.append(f"{label(by)} is held at its 10th, 50th and 90th percentiles.")
    rounded = values.kind == "number" and len(distinct) > MOST_GROUPS and not coded
    levels = tuple(number(values.data[at]) if rounded else values.spelled_at(at) for at in first.tolist())
    return Legend(label(by), levels), [values.take(np.array([at])) for at in first]


def _along(scene: Scene, name: str) -> Measure:
    """A number is drawn as categories where the model takes it so, or where it has nothing between two values."""
    x, values = scene.variable(Name(name)), scene.values(Name(name))
    _, first, places = np.unique(x.data, return_index=True, return_inverse=True)
    if x.axis.levels or not (settable(scene.model)[name] or len(first) <= 2):
        return x
    return Measure(Axis(name, "category", tuple(map(values.spelled_at, first.tolist()))), places.astype(np.float64))


def _panel(
    scene: Scene, name: str, predictor: Predictor, legend: Legend | None, settings: list[Values | None]
) -> Panel:
    model, x = scene.subject, _along(scene, name)
    marks = list(_curves(scene, name, x, predictor, legend, settings))
    held = {name, *([legend.title] if legend and settings[0] is not None else [])}
    within = ", within each group" if legend and settings[0] is None else ""
    rest = averaged_over(model, held)
    said = f"Averaged over {listing(rest, most=4)}{within}." if rest else ""
    if rest and model.n > (most := most_rows(model)):
        scene.notes.append(f"Averages are over {most} typical rows; `smear predict at` averages over them all.")
    # A band can run away at the edge of the data, and would then flatten the curve.
    curves = np.concatenate([mark.y for mark in marks if isinstance(mark, Line | Intervals)])
    edges = np.concatenate([np.r_[mark.low, mark.high] for mark in marks if isinstance(mark, Band | Intervals)])
    if not np.isfinite(curves).any():
        raise ResidqlError(f"{model.name} gives no mean along `{name}`", "`smear predict` says why")
    reach = max(np.nanmax(curves) - np.nanmin(curves), model.response.extent.high - model.response.extent.low)
    edges = np.clip(edges, np.nanmin(curves) - reach, np.nanmax(curves) + reach)
    mean = f"{'chance of' if is_yes_or_no(model) else 'mean'} {model.response.name}"
    up = holding(Axis(mean), curves, edges)
    return panel(f"{sentence(mean)} by {name}", x.axis, up, marks, said)


def _curves(
    scene: Scene, name: str, x: Measure, predictor: Predictor, legend: Legend | None, settings: list[Values | None]
) -> Iterator[Mark]:
    """A group's curve runs over that group's own range, so that it does not extrapolate."""
    values, columns = scene.values(Name(name)), settable(scene.model)
    discrete, percent = x.axis.kind == "category", f"{100 * scene.level:g}%"
    for at, setting in enumerate(settings):
        group, rows, within = at if legend else None, np.arange(len(x.data)), None
        if legend and setting is None:
            rows = np.flatnonzero(scene.groups == at)
            within = among(scene.fitted.rows[rows])
        elif legend and setting is not None and columns[legend.title] and not discrete:
            rows = np.flatnonzero(scene.values(Name(legend.title)).data == setting.data[0])
        if not len(rows):
            continue
        if discrete:
            first = rows[np.unique(x.data[rows], return_index=True)[1]]
            along, places = values.take(first), x.data[first] + dodge(x.axis, at, legend)
        else:
            places = curve_places(x.data[rows], x.axis)
            along = values._replace(data=places, faults=())
        held = {legend.title: setting} if legend and setting is not None else {}
        found = curve(predictor, name, along, scene.level, held, within)
        if discrete:
            yield Intervals(
                "fit", places, found.estimate, found.conf_low, found.conf_high, f"mean, {percent} interval", group
            )
        else:
            yield Band("confidence", places, found.conf_low, found.conf_high, f"{percent} for the mean", group)
            yield Line("fit", places, found.estimate, "mean", group)
