"""Puts a forecast together, as the rows of `smear predict` with their groups and times."""

from dataclasses import replace

import numpy as np
import polars as pl

from residql import limits
from residql.errors import ResidqlError
from residql.predict.forecast import linear, simulated
from residql.predict.forecast.future import Future
from residql.predict.forecast.layout import SeriesLayout
from residql.predict.output import frame_of, own_names
from residql.predict.prediction import Prediction, prediction_of
from residql.predict.predictor import Predicted, Predictor, finite
from residql.predict.ranges import Ranges
from residql.predict.remarks import Remark
from residql.tables.block import Block
from residql.tables.clock import Clock
from residql.tables.rows import Rows
from residql.tables.table import Table
from residql.words import listing

_SHOWN_INPUTS = 2


def forecast(predictor: Predictor, steps: int, given: Table | None, level: float, seed: int) -> Prediction:
    model = predictor.model
    carries = model.spec.estimator_name == "ar1"
    if carries:  # the shape and spread of its residuals were judged as though they were independent
        predictor = replace(predictor, ranges=Ranges())
    future = Future(model, predictor.needs, steps, given)
    layout, clock, notes = future.layout, future.clock, future.notes
    if layout.feedback and model.chance:
        hint = "fit it `using poisson`, or without lags of the response"
        raise ResidqlError("`forecast` cannot feed back the response of a `two_part` model", hint)
    with np.errstate(all="ignore"):
        parts, is_simulated = _parts(predictor, layout, level, seed)
        frames = [_frame(part, clock, future.inputs, block, found) for part, block, found in parts]
    frame = pl.concat(frames, how="vertical_relaxed")
    frame = frame.with_columns(pl.Series("row", np.arange(1, frame.height + 1)))
    if lost := frame.get_column("estimate").null_count():
        if lost == frame.height:
            why = frame.get_column("note")[0]
            hint = "a forecast needs each term's value at the times to come, and the last rows for its lags"
            raise ResidqlError(f"no row has a forecast: in the first, {why}", hint)
        notes.append(f"{lost:,} of {frame.height:,} rows have no forecast: the `note` column says why.")
    if is_simulated:
        notes.append(f"Where lags of the response are fed back, these come from {simulated.PATHS:,} simulated paths.")
    if future.assumed:
        notes.append(f"The ranges take the values of {listing(future.assumed)} as known.")
    names = own_names(_own_columns(clock, future.inputs))
    shown = [new for name, new in names.items() if name not in future.inputs or name in future.current[:_SHOWN_INPUTS]]
    found = prediction_of(predictor, level, Rows.of(frame), shown, notes)
    return replace(found, factor=None) if carries or layout.feedback else found


def _parts(
    predictor: Predictor, layout: SeriesLayout, level: float, seed: int
) -> tuple[list[tuple[SeriesLayout, Block, Predicted]], bool]:
    """Some series at a time, and whether they were simulated."""
    model, feedback = predictor.model, layout.feedback
    carries = model.spec.estimator_name == "ar1"
    first = 0 if carries else feedback.lag if feedback else layout.steps

    def merged(part: SeriesLayout, block: Block, ahead: Predicted | None) -> tuple[SeriesLayout, Block, Predicted]:
        """Until something is fed back or carried, a forecast is just a prediction."""
        plain = predictor(block, level)
        if ahead is None:
            return part, block, plain
        later = np.tile(np.arange(layout.steps) >= first, part.series)
        numbers = [np.where(later, finite(new), old) for new, old in zip(ahead[:-1], plain[:-1], strict=True)]
        found = Predicted(*numbers, plain.remarks)  # type: ignore[call-arg, arg-type]
        lost = np.isnan(found.estimate) & ~np.isnan(plain.estimate)
        found.remarks.append(Remark(lost, "obstacle", "on some paths the response runs away, or has no finite value"))
        unbounded = later & np.isinf([ahead.conf_low, ahead.conf_high, ahead.pred_low, ahead.pred_high]).any(axis=0)
        found.remarks.append(Remark(unbounded & ~lost, "limits", "a limit is unbounded"))
        return part, block, found

    if first >= layout.steps:
        parts = layout.parts(layout.width * max(model.recipe.width, 1))
        return [merged(part, part.block(part.future), None) for part in parts], False
    hint = "forecast fewer steps, or fit fewer series"
    if model.family.is_normal or model.exact:
        cells, found = linear.cells_for(layout), []
        limits.enforce(cells * layout.series, limits.FORECAST_WORK, "this forecast takes {} cells", hint)
        for part in layout.parts(cells):
            if (responses := linear.responses_of(part)) is None:
                break
            ahead = None if model.exact else linear.forecast_linear(predictor, responses, level)
            found.append(merged(part, responses.block, ahead))
        else:
            return found, False
    cells = simulated.cells_for(layout)
    limits.enforce(cells * layout.series, limits.FORECAST_WORK, "simulating this forecast takes {} cells", hint)
    parts = layout.parts(cells)
    return [merged(part, *simulated.forecast_simulated(predictor, part, level, seed)) for part in parts], True


def _own_columns(clock: Clock, inputs: list[str]) -> list[str]:
    step = "steps_ahead" if "step" in (*clock.groups, *inputs) else "step"
    return [*clock.groups, clock.time or step, *inputs]


def _frame(layout: SeriesLayout, clock: Clock, inputs: list[str], block: Block, found: Predicted) -> pl.DataFrame:
    model, recorded = layout.model, layout.block(layout.future)
    names = own_names(_own_columns(clock, inputs))
    steps = pl.Series(np.tile(np.arange(1, layout.steps + 1), layout.series))
    own = [
        recorded.column(name).series(new) if name in layout.columns else steps.alias(new) for name, new in names.items()
    ]
    # Every forecast lies beyond the fitted times, so only its other predictors are remarked on.
    passed = [name for name in layout.columns if name not in inputs]
    blank = {name: recorded.column(name)._replace(data=np.full(len(recorded), np.nan)) for name in passed}
    remarks = [remark for remark in found.remarks if remark.kind != "extrapolation"]
    remarks += [Remark(rows, "extrapolation", text) for rows, text in model.recipe.extrapolations(block.holding(blank))]
    observed = model.evaluator.numbers(model.response.expr, recorded).data
    return frame_of(recorded.rows, found._replace(remarks=remarks), observed, own)
