"""What `predict` and `smear predict` give: a prediction for each row, each point of a grid, or each group."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from residql import limits
from residql.engine.fold import add
from residql.errors import ResidqlError
from residql.formula.resolve import columns_in, needs_of
from residql.formula.terms import label
from residql.predict.averages import at_points, average, weighting_notes
from residql.predict.cloud import cloud_of
from residql.predict.groups import Groups
from residql.predict.new_table import ready
from residql.predict.output import frame_of, own_names
from residql.predict.predictor import Predicted, Predictor
from residql.predict.remarks import Kind, Remark
from residql.predict.response import meaning_of_mean, response_notes
from residql.predict.settings import ReferenceGrid, grid_block, inputs_of, size_of
from residql.syntax.expressions import Call, walk
from residql.syntax.printer import text_of
from residql.tables.block import Block, Needs
from residql.tables.rows import Rows
from residql.tables.table import Table
from residql.tables.values import Values
from residql.words import counted, listing, number

MOST_PREDICTIONS = 1_000_000_000
_SHOWN_INPUTS, _SHOWN_REASONS = 2, 4


@dataclass(frozen=True)
class Prediction:
    response: str
    estimand: str
    method: str | None
    factor: float | None
    reason: str | None  # for the method
    level: float
    rows: Rows
    shown: tuple[str, ...] = field(repr=False)  # the columns that tell the rows apart
    unsmeared: str = field(repr=False)  # what the `median` column estimates
    averaged: bool = field(repr=False)
    chances: bool = field(repr=False)  # whether the response is yes or no, so that its mean is a chance
    latent: bool = field(repr=False)  # whether `fitted` is of a response that is not seen past its bounds
    meaning: str | None = field(repr=False)  # of the mean, where the model has others
    warning: str | None = field(repr=False)
    notes: tuple[str, ...] = field(repr=False)


def predict_rows(predictor: Predictor, table: Table, level: float, fitted: bool = False) -> Prediction:
    """One row for each of the table's, in order. `fitted` says that they are among the model's own."""
    model, names = predictor.model, own_names(table.columns)
    rows = ready(model, table)
    observed = _has_response(predictor, rows)
    notes = _on_fitted_rows(predictor, table) if fitted else []
    predictor = predictor if fitted else replace(predictor, cloud=cloud_of(model))

    def on_piece(block: Block) -> pl.DataFrame:
        seen = model.evaluator.numbers(model.response.expr, block).data if observed else None
        own = block.frame(names).get_columns()
        own = [
            series if names[name] == name else series.alias(names[name])
            for name, series in zip(names, own, strict=True)
        ]
        return frame_of(block.rows, predictor(block, level), seen, own)

    def job(block: Block) -> pl.DataFrame:
        frames = [on_piece(piece) for piece in model.pieces(block)]
        return frames[0] if len(frames) == 1 else pl.concat(frames, how="vertical_relaxed")

    count = (
        model.whole.n
        if table is model.whole.rows
        else rows.fold(len, add, Needs())
        if table.filters
        else table.source.height
    )
    found = rows.emit(job, predictor.needs | table.everything() | needs_of(*[model.response.expr] * observed), count)
    if found.frame.get_column("estimate").null_count() if table.is_small else not fitted or _may_reach_pole(predictor):
        notes += _on_rows_lost(predictor, rows, count)
    read = [*columns_in(*model.recipe.groups), *model.recipe.predictors]
    inputs = [own for name in inputs_of(model, read, names) for own in table.match(name)[:1]]
    return prediction_of(predictor, level, found, [names[name] for name in inputs[:_SHOWN_INPUTS]], notes)


def predict_at(predictor: Predictor, grid: ReferenceGrid, level: float) -> Prediction:
    """For a grid that leaves no predictor out."""
    found = replace(predictor, cloud=cloud_of(predictor.model))(grid_block(predictor.model, grid), level)
    return _of_cells(predictor, level, found, None, grid, _on_lags(predictor, grid), averaged=False)


def predict_averages(
    predictor: Predictor, table: Table, grid: ReferenceGrid, groups: Groups | None, level: float
) -> Prediction:
    """Over the rows of a table that is ready, within each group, at each point of the grid."""
    points, observed = size_of(grid), not grid and _has_response(predictor, table)
    what, hint = "averaging at every value takes {} predictions", "give fewer values, or a value for every predictor"
    limits.enforce(points * predictor.model.whole.n, MOST_PREDICTIONS, what, hint)
    found = average(predictor, table, at_points(predictor, grid) if grid else None, points, groups, observed)
    cells = np.arange(len(found.rows))
    columns = {name: values.take(cells // points) for name, values in (groups.columns() if groups else {}).items()}
    columns |= {name: values.take(cells % points) for name, values in grid.items()}
    predicted, sizes = found.predicted(predictor, level), np.array([found.rows, found.skipped], dtype=np.int64)
    for count, skipped in np.unique(sizes, axis=1).T.tolist()[::-1]:
        text = f"average of {counted(count, 'row')}" + (f", leaving out {skipped:,}" if skipped else "")
        predicted.remarks.insert(0, Remark((sizes[0] == count) & (sizes[1] == skipped), "count", text))
    over = left_out(predictor, grid) if grid else []
    notes = [f"`at` leaves out {listing(over)}, so each prediction is averaged over the fitted rows."] if over else []
    notes += weighting_notes(predictor.model, table)
    if predictor.estimand == "median":
        notes.append("These are averages of each row's median, which is not the median of the rows together.")
    return _of_cells(predictor, level, predicted, found.observed, columns, notes + _on_lags(predictor, grid), True)


def left_out(predictor: Predictor, given: Collection[str]) -> list[str]:
    """The columns that the estimate depends on, and that are not given. Weights are not predictors."""
    model = predictor.model
    on_spread = sorted(model.method.needs.columns) if predictor.smearing else []
    read = [*model.recipe.predictors, *columns_in(*model.spec.absorbed), *on_spread]
    return [name for name in inputs_of(model, read, given) if name not in given]


def _has_response(predictor: Predictor, table: Table) -> bool:
    model = predictor.model
    own = [(table.columns[name], model.table.columns[name]) for name in columns_in(model.response.expr)]
    return all(column.kind == fitted.kind and not column.defect for column, fitted in own)


def _of_cells(
    predictor: Predictor,
    level: float,
    found: Predicted,
    observed: np.ndarray | None,
    columns: Mapping[str, Values],
    notes: list[str],
    averaged: bool,
) -> Prediction:
    lost = np.isnan(found.estimate).all() and any(remark.kind == "pole" for remark in found.remarks)
    _refuse_without_mean(predictor, bool(lost))
    names = own_names(columns)
    own = [values.series(names[name]) for name, values in columns.items()]
    frame = frame_of(np.arange(1, len(found.estimate) + 1), found, observed, own)
    return prediction_of(predictor, level, Rows.of(frame), list(names.values()), notes, averaged)


def prediction_of(
    predictor: Predictor, level: float, rows: Rows, shown: list[str], notes: list[str], averaged: bool = False
) -> Prediction:
    model, smearing = predictor.model, predictor.smearing
    factor, reason, warning = (predictor.factor, smearing.reason, smearing.warning) if smearing else (None, None, None)
    said = (
        *filter(None, [warning, reason, None if averaged else predictor.ranges.note(model)]),
        *notes,
        *response_notes(model),
    )
    name, estimand, method = model.response.name, predictor.estimand, predictor.method
    chances = model.family.name == "binomial" and model.spec.weights is None
    words = (tuple(shown), model.estimand, averaged, chances, predictor.censored, meaning_of_mean(model), warning, said)
    return Prediction(name, estimand, method, factor, reason, level, rows, *words)


def _on_rows_lost(predictor: Predictor, rows: Table, count: int) -> list[str]:
    """Counts the rows that get no prediction, each under its first reason. Refuses if no row has a mean."""

    def job(block: Block) -> Counter[tuple[Kind, str]]:
        counts = Counter[tuple[Kind, str]]()
        for piece in predictor.model.pieces(block):
            if (lost := np.isnan(predictor.estimates(piece))).any():
                for remark in (own for own in predictor.with_gradient(piece).remarks if own.is_reason):
                    counts[remark.kind, remark.text] += int(np.count_nonzero(lost & remark.rows))
                    lost &= ~remark.rows
                counts["obstacle", "the mean is too large to compute"] += int(np.count_nonzero(lost))
        return +counts

    counts = rows.fold(job, add, predictor.needs)
    total, commonest = counts.total(), counts.most_common(_SHOWN_REASONS)
    _refuse_without_mean(predictor, total == count and any(kind == "pole" for kind, _ in counts))
    reasons = [text + (f" ({counted(own, 'row')})" if len(counts) > 1 else "") for (_, text), own in commonest]
    if others := total - sum(own for _, own in commonest):
        reasons.append(f"the `note` column explains {others:,} more")
    has = "has" if total == 1 else "have"
    return [f"{total:,} of {counted(count, 'row')} {has} no prediction: {'; '.join(reasons)}."] if total else []


def _may_reach_pole(predictor: Predictor) -> bool:
    return predictor.censored and bool(predictor.model.scale.bends)


def _on_fitted_rows(predictor: Predictor, table: Table) -> list[str]:
    """Refuses a model that has no mean for its own rows, and reports clipping."""
    model, smearing = predictor.model, predictor.smearing
    if smearing is None or predictor.smeared.log:
        return []
    fitted = model.sample.fitted
    asked = np.all(
        [
            model.sample.drawn,
            *(own.keeps(fitted.block) for own in table.filters[len(model.whole.filters) + len(model.table.filters) :]),
        ],
        0,
    )
    linear = fitted.linear[asked]
    spread = smearing.spread.sd(model, fitted.block.where(asked), linear)
    poles = predictor.smeared.at_pole(linear, spread)
    _refuse_without_mean(
        predictor, bool(poles.any()), f" for {number(100 * poles.sum() / max(len(poles), 1), 2)}% of these rows"
    )
    shares = predictor.smeared.clipped(linear, spread)
    if shares is None or not shares.sum() > 1e-9 * len(shares):
        return []
    return [
        f"{number(100 * shares.mean(), 2)}% of the smeared values fall past the root's zero, and are clipped there."
    ]


def _refuse_without_mean(predictor: Predictor, lost: bool, where: str = " here") -> None:
    """After `censored` the rows keep their nulls, since no other statement would give their medians."""
    if lost and not predictor.censored:
        model = predictor.model
        name, left = model.response.name, label(model.spec.formula.left)
        message = (
            f"the mean of {name} does not exist{where}: the errors of {left} reach the pole, where {name} is infinite"
        )
        ways, using = ([], "two_part(gamma)") if model.chance else (["`predict` gives the median"], "gamma")
        if model.response.extent.low > 0:
            ways.append(f"`refit {text_of(model.response.expr)} ~ . using {using}` models the mean itself")
        raise ResidqlError(message, "; ".join(ways))


def _on_lags(predictor: Predictor, grid: ReferenceGrid) -> list[str]:
    model = predictor.model
    if not (grid and model.table.stored(model.recipe.needs).lookback):
        return []
    exprs = [variable.expr for variable in model.recipe.variables] + [own.expr for own in model.table.derived.values()]
    lags = [node for expr in exprs for node in walk(expr) if isinstance(node, Call) and node.function == "lag"]
    held = [name for name in inputs_of(model, columns_in(*lags), grid) if name in grid]
    return (
        [f"A value given for {listing(held)} holds in the earlier rows too, so `lag` has that value."] if held else []
    )
