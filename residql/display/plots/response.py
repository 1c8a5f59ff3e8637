"""The response in its own units: against a predictor with the fitted curve, and against its predictions."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from residql.diagnose.monitor.placed import predictor_on
from residql.display.plots.axes import holding, panel, span_of
from residql.display.plots.binned import calibration_panel, is_yes_or_no
from residql.display.plots.marks import Axis, Band, Intervals, Line, Mark, Panel, Plot
from residql.display.plots.scene import ROW, Caption, Measure, Scene
from residql.display.plots.variables import MOST_GROUPS, dodge
from residql.engine.arrays import Floats, Mask
from residql.engine.clock import checkpoint
from residql.errors import ResidqlError
from residql.formula.resolve import columns_in, needs_of
from residql.formula.terms import label
from residql.model.model import Model
from residql.predict.curve import curve
from residql.predict.predictor import Predicted, Predictor
from residql.syntax.expressions import Call, Expr, Name
from residql.tables.table import among
from residql.words import listing, number

_MOST_PANELS, _PLACES, _MOST_ROWS = 6, 120, 1500
_CENTRES = {"mean": "mean", "median": "median", "robust": "robust centre"}


def _observed(scene: Scene) -> Measure:
    response, evaluator = scene.subject.response, scene.model.evaluator
    return scene.measure(Axis(response.name), lambda fitted: evaluator.numbers(response.expr, fitted.block).data)


def actual(scene: Scene) -> Plot:
    if is_yes_or_no(scene.model):
        return scene.plot("calibration", calibration_panel(scene))
    model, scene = scene.model, scene.whole
    y, predictor = _observed(scene), predictor_on(model, mean=bool(model.chance), as_typed=True, ranges=False)
    centre = "" if predictor.estimand == "mean" else f" ({_CENTRES[predictor.estimand]})"
    x = scene.measure(Axis(f"predicted {y.axis.label}{centre}"), lambda fitted: predictor.estimates(fitted.block))
    ends = np.array(span_of(x.data[np.isfinite(x.data)]))
    # The smoother follows the mean, which lies off the diagonal wherever the predictions are of something else.
    marks = scene.scatter(x, y, scene.misses, trend=predictor.estimand == "mean")
    marks.insert(0, Line("reference", ends, ends, "observed = predicted"))
    miss = np.nanmedian(np.abs(y.data - x.data)[scene.sample.drawn])
    said = "The fit is exact." if model.exact else f"Half of the rows are predicted to within {number(miss, 3)}."
    axes = holding(x.axis, ends), holding(y.axis, ends)
    return scene.plot("actual", panel("Observed against predicted", *axes, marks, said))


def settable(model: Model) -> dict[str, bool]:
    """The predictors that a curve can run along, and whether the model takes each as categories. A lag is neither."""
    found: dict[str, bool] = {}
    for variable in (variable for term in model.recipe.terms for variable in term.variables):
        base = variable.base
        coded = bool(variable.levels) and (
            isinstance(base, Name) or (isinstance(base, Call) and base.function == "factor")
        )
        for name in () if needs_of(base).lookback else columns_in(base):
            found[name] = found.get(name, False) or coded or model.table.columns[name].kind in ("text", "boolean")
    return found


def fit(scene: Scene) -> Plot:
    model, columns, scene = scene.model, settable(scene.model), scene.whole
    if not (model.recipe.width or scene.vs):
        raise ResidqlError(f"{model.name} has no predictor to draw a curve along", "try `plot actual`")
    categories = [name for name in columns if columns[name]]
    free = [name for name in columns if Name(name) != scene.by] or list(columns)
    numbers = [name for name in free if not columns[name]]
    # Along a date of which the model reads only the weekday, the curve is a comb.
    smooth = columns_in(*(variable.base for variable in model.recipe.variables if not variable.levels))
    names = [name for name in numbers if name in smooth] or numbers or free[:1]
    subjects: list[Expr] = [scene.vs] if scene.vs else [Name(name) for name in names] or [ROW]
    others = [Name(name) for name in categories if Name(name) not in subjects]
    if scene.by is None and len(columns) == 2 and len(others) == 1:
        levels = np.unique(scene.values(others[0]).data)
        scene = replace(scene, by=others[0]) if len(levels) <= MOST_GROUPS else scene
    predictors = [predictor_on(model, mean=bool(model.chance), as_typed=True)]
    if predictors[0].estimand == "median" and not (model.exact or scene.by):
        try:
            predictors.append(predictor_on(model, mean=True, as_typed=True))
        except ResidqlError as error:
            checkpoint()  # a time limit still stops the plot
            scene.notes.append(f"No mean is drawn: {error.message}.")
    return scene.plot("fit", *(_fit(scene, subject, predictors) for subject in scene.first_few(subjects, _MOST_PANELS)))


def _fit(scene: Scene, subject: Expr, predictors: list[Predictor]) -> Panel:
    model, x, y = scene.model, scene.variable(subject), _observed(scene)
    *points, labels = scene.scatter(x, y, scene.misses, trend=is_yes_or_no(scene.subject) and not scene.by)
    if isinstance(subject, Name) and subject.name in settable(model):
        fixed = {subject.name, *(columns_in(scene.by) if scene.grouping and scene.grouping.cuts is None else ())}  # type: ignore[arg-type]
        rest = averaged_over(model, fixed)
        curves = list(_curves(scene, subject.name, x, predictors, bool(rest)))
        said = f"The fit is averaged over {listing(rest, most=4)}; the points are not adjusted." if rest else ""
    elif x.axis.kind == "category":
        hint = f"`plot residuals vs {label(subject)}` shows whether it should be"
        raise ResidqlError(f"`{label(subject)}` is not a predictor in {model.name}", hint, subject.span)
    else:
        curves, said = _row_by_row(scene, x, predictors[0]), "The line joins the predictions for the rows themselves."
    # A band may run far past the data after a transform, and would then squash them.
    reach, edges = (
        np.ptp(y.data) / 3,
        [edge for mark in curves if isinstance(mark, Band) for edge in (mark.low, mark.high)],
    )
    up = holding(
        y.axis,
        y.data,
        *(np.clip(edge, y.data.min() - reach, y.data.max() + reach) for edge in edges),
        *(mark.y for mark in curves if isinstance(mark, Line | Intervals)),
    )
    caption = Caption(said) if said or x.axis.levels else scene.caption("linearity", "interaction")
    return panel(f"{y.axis.label} against {x.axis.label}", x.axis, up, [*points, *curves, labels], *caption)


def averaged_over(model: Model, fixed: set[str]) -> list[str]:
    read = dict.fromkeys((*model.recipe.predictors, *columns_in(*model.recipe.groups)))
    return [name for name in read if name not in fixed and not _follows(model, name, fixed)]


def _follows(model: Model, name: str, fixed: set[str]) -> bool:
    """Whether this is a column derived from those alone."""
    derived = model.table.derived.get(name)
    return derived is not None and all(own in fixed or _follows(model, own, fixed) for own in derived.needs.columns)


def _curves(scene: Scene, name: str, x: Measure, predictors: list[Predictor], averaged: bool) -> Iterator[Mark]:
    """One for each group, over that group's own range, where the groups' predictions can differ."""
    by, groups, values = scene.by, scene.groups, scene.values(Name(name))
    columns, discrete = settable(scene.model), settable(scene.model)[name]
    modelled = isinstance(by, Name) and by.name in columns and by.name != name
    parts: list[tuple[int | None, Mask]] = [(None, np.ones(len(x.data), dtype=bool))]
    if groups is not None and by != Name(name) and (modelled or averaged or len(columns) > 1):
        parts = [(group, groups == group) for group in np.unique(groups).tolist()]
    for group, own in parts:
        rows = np.flatnonzero(own)
        if discrete:
            first = rows[np.unique(x.data[rows], return_index=True)[1]]
            along, places = values.take(first), x.data[first]
            places = places + (0 if group is None else dodge(x.axis, group, scene.legend))
        else:
            places = curve_places(x.data[rows], x.axis)
            along = values._replace(data=places, faults=())
        held, within = {}, None if group is None else among(scene.fitted.rows[rows])
        if group is not None and modelled and isinstance(by, Name) and np.ptp(scene.values(by).data[rows]) == 0:
            held = {by.name: scene.values(by).take(rows[:1])}
        for predictor in predictors[: 1 if discrete else 2]:
            found = curve(predictor, name, along, holding=held, within=within)
            if predictor is not predictors[0]:
                yield from [Line("mean", places, found.estimate, "mean")] if np.isfinite(found.estimate).any() else []
            elif discrete:
                said = f"{_CENTRES[predictor.estimand]}, 95% interval"
                yield Intervals("fit", places, found.estimate, found.conf_low, found.conf_high, said, group)
            else:
                yield from _banded(places, found, predictor, group)


def curve_places(x: Floats, axis: Axis) -> Floats:
    """Evenly spaced, and closer where the rows are. Days stay whole, since a model may read their weekday."""
    even = np.linspace(x.min(), x.max(), _PLACES)
    if axis.kind == "date" and not (x % 1).any():
        return np.arange(x.min(), x.max() + 1) if np.ptp(x) < _MOST_ROWS / 2 else np.unique(np.round(even))
    return np.unique(np.append(even, np.quantile(x, np.linspace(0, 1, _PLACES // 3))))


def _banded(x: Floats, found: Predicted, predictor: Predictor, group: int | None = None) -> list[Mark]:
    centre = _CENTRES[predictor.estimand]
    bands = [Band("confidence", x, found.conf_low, found.conf_high, f"95% for the {centre}", group)]
    if group is None and not is_yes_or_no(predictor.model):
        bands.insert(0, Band("prediction", x, found.pred_low, found.pred_high, "95% for a new value"))
    known = [band for band in bands if np.isfinite(band.low + band.high).any()]
    return [*known, Line("fit", x, found.estimate, f"fitted {centre}", group)]


def _row_by_row(scene: Scene, x: Measure, predictor: Predictor) -> list[Mark]:
    order = np.argsort(x.data, kind="stable")[: np.isfinite(x.data).sum()]
    order = order[:: -(-len(order) // _MOST_ROWS)]
    return _banded(x.data[order], predictor(scene.fitted.block.take(order)), predictor)
