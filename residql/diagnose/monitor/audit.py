"""Makes a model of another tool's predictions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from residql.engine.arrays import Floats
from residql.engine.clock import checkpoint
from residql.engine.fold import add
from residql.errors import ResidqlError
from residql.formula.evaluate import Evaluator
from residql.formula.function import Function
from residql.formula.learn import learn
from residql.formula.resolve import columns_in, needs_of, resolve
from residql.formula.selection import select
from residql.formula.terms import has_dot, label
from residql.model.fit import fit
from residql.model.fitted import Fitted
from residql.model.held_out import Audit
from residql.model.model import Model
from residql.model.spec import ModelSpec
from residql.predict.row_spread import spreads_of
from residql.search.rows import Explanatory, cases_of, ranks_of
from residql.search.significance import CLEAR
from residql.syntax.expressions import Call, Expr, Formula, Name, Number
from residql.syntax.printer import text_of
from residql.tables.block import Block
from residql.tables.table import Table
from residql.words import listing

HELD_OUT = (
    "Audit predictions for rows that the outside model was not trained on. On its own training rows a flexible "
    "model's residuals are too small, so the ranges would be too narrow and smeared means too low."
)
_SURE = 1e-6  # how near a chance may come to 0 or 1, so that its log odds are finite
_A_COPY = 0.995  # the rank correlation past which a column only restates the response or the error
_ROWS_A_COLUMN, _MOST_COLUMNS = 10, 200


def audit(
    formula: Formula,
    table: Table,
    functions: Mapping[str, Function],
    name: str,
    where: Expr | None = None,
    vs: Sequence[Expr] = (),
) -> Audit:
    (sign, typed), *more = formula.right
    if more or sign == "-" or has_dot(typed):
        hint = "name other columns with `vs`, and put arithmetic inside `I(...)`"
        raise ResidqlError("`audit` takes one column of predictions", hint, (more[0][1] if more else typed).span)
    left, predicted, *named = (resolve(expr, table, functions) for expr in (formula.left, typed, *vs))
    for expr in (predicted, *named):
        if not columns_in(expr) or set(columns_in(expr)) <= set(columns_in(left)):
            raise ResidqlError(f"`{text_of(expr)}` must use a column other than the response", span=expr.span)
    chances = _log_odds(left, predicted, table.restricted(*select(table, functions, where).filters), functions)
    offset = Call("offset", (chances or predicted,), span=predicted.span)
    spec = ModelSpec(Formula(left, (("+", Number(0.0)), ("+", offset))), where)
    model = fit(spec.using(Name("logistic")) if chances else spec, table, functions, name)
    with np.errstate(all="ignore"):
        watched = tuple(dict.fromkeys(named or _watchable(model)))
        corrected, passed_over = _corrected(model, watched)
        notes = (*model.notes, *_on_scale(model, predicted), *passed_over, HELD_OUT)
        model = _with_figures(_following_spread(model, corrected))
    own: dict[str, Any] = {"notes": notes, "smearings": {}}
    own |= {"predicted": predicted, "vs": tuple(named), "watched": watched, "corrected": corrected}
    return Audit(**model.fields_of(Model) | own)


def _log_odds(left: Expr, predicted: Expr, rows: Table, functions: Mapping[str, Function]) -> Expr | None:
    """Of the predictions, if the response is yes or no and the predictions lie between 0 and 1."""
    evaluator = learn([left, predicted], Evaluator(functions), rows)

    def others(block: Block) -> Floats:
        y, chance = evaluator(left, block), evaluator(predicted, block)
        if chance.kind not in ("number", "boolean") or chance.data.ndim > 1:
            hint = "for a yes-or-no response, give the predicted chance"
            raise ResidqlError(f"the predictions `{text_of(predicted)}` must be numbers", hint, predicted.span)
        amounts = y.kind not in ("text", "boolean") and ((y.data != 0) & (y.data != 1) & ~np.isnan(y.data)).any()
        beyond = np.abs(chance.data - 0.5) - 0.5
        return np.array([amounts, (beyond > 0).any(), (beyond == 0).any(), y.kind == "text"])

    amounts, outside, sure, text = rows.fold(others, add, needs_of(left, predicted))
    if text and outside:
        message = f"`{text_of(left)}` is text, so `{text_of(predicted)}` must hold chances between 0 and 1"
        raise ResidqlError(message, "divide a percentage by 100", predicted.span)
    bounded = Call("min", (Call("max", (predicted, Number(_SURE))), Number(1 - _SURE)))
    return None if amounts or outside else Call("logit", (bounded if sure else predicted,))


def _watchable(model: Model) -> Iterator[Expr]:
    cases = cases_of(model)
    copied = np.array([ranks_of(cases.response), ranks_of(cases.fitted.residual), ranks_of(abs(cases.fitted.residual))])
    for own in cases.unused:
        means = np.bincount(own.codes, cases.response)[own.codes] / np.bincount(own.codes)[own.codes]
        restates = np.abs(np.corrcoef(own.ranks, copied)[0, 1:]).max() > _A_COPY
        if own.expr and not (restates or (own.distinct <= 2 and np.array_equal(means, cases.response))):
            yield own.expr


def _corrected(model: Model, watched: Sequence[Expr]) -> tuple[Model | None, list[str]]:
    """With as many watched columns as the rows can bear, those that say most of the errors first."""
    cases = cases_of(model)
    room, terms, left = min(model.n // _ROWS_A_COLUMN, _MOST_COLUMNS), [model.recipe.offsets[0].children[0]], []

    def explained(own: Explanatory) -> float:
        cells = own.codes if own.levels else (own.ranks * _ROWS_A_COLUMN).astype(np.int64)
        counts, centred = np.bincount(cells), cases.residual - cases.residual.mean()
        return float(np.sum(np.bincount(cells, centred) ** 2 / np.maximum(counts, 1)) / np.count_nonzero(counts))

    for expr in sorted(watched, key=lambda expr: -explained(cases.predictor(expr))):
        width = max(len(cases.predictor(expr).levels) - 1, 1)
        if width <= room and cases.complete(expr) and cases.predictor(expr).distinct > 1:
            room, terms = room - width, [*terms, expr]
        else:
            left.append(label(expr))
    why = "for their gaps, or since the rows cannot bear more columns"
    notes = [f"Only shifts are sought along {listing(left)}, {why}."] if left else []
    spec = replace(model.spec, formula=Formula(model.spec.formula.left, tuple(("+", term) for term in terms)))
    try:
        return (None if model.exact else fit(spec, model.table, model.functions, model.name)), notes
    except ResidqlError as refusal:
        checkpoint()  # a time limit still stops the audit
        return None, [f"Only shifts are sought, since a correction cannot be fitted: {refusal.message}."]


def _following_spread(model: Model, corrected: Model | None) -> Model:
    """Adds, with no coefficients, the columns that the errors' spread follows, so that means and ranges follow them."""
    if corrected is None or corrected.exact or not model.family.is_normal:
        return model
    spread = spreads_of(corrected).clear(CLEAR["variance"], 1.0)
    follows = set(columns_in(*filter(None, spread.learned.follows))) - set(model.recipe.predictors) if spread else set()
    own = corrected.recipe
    variables = tuple(variable for variable in own.variables if follows & set(columns_in(variable.base)))
    recipe = replace(
        model.recipe,
        evaluator=own.evaluator,
        variables=variables,
        variable_summaries={**own.variable_summaries, **model.recipe.variable_summaries},
        shifts=model.recipe.shifts._replace(centres=own.shifts.centres),
    )
    return replace(model, recipe=recipe) if variables else model


def _on_scale(model: Model, predicted: Expr) -> Iterator[str]:
    cases, left = cases_of(model), model.spec.formula.left
    if model.response.transform.steps and not model.exact:
        as_typed, as_response = (
            np.median(abs(own - cases.fitted.linear)) for own in (cases.fitted.observed, cases.response)
        )
        if as_response < as_typed / 2:
            yield (
                f"{label(predicted)} is nearer to {model.response.name} than to {label(left)}, but is taken to be on "
                "the scale of the left side. If it is not, transform it in the same way."
            )


class Accuracy(NamedTuple):
    """On the scale of the left side, but for the totals."""

    bias: float  # predicted less observed
    mae: float
    rmse: float
    r_squared: float
    observed_total: float
    predicted_total: float  # of the predictions, inverted and not smeared


def accuracy_of(model: Model) -> Accuracy:
    """Learned once for each model, which may outlive its rows."""
    if "accuracy" not in model.smearings:
        model.smearings["accuracy"] = _measured(model)
    found: Accuracy = model.smearings["accuracy"]
    return found


def _measured(model: Model) -> Accuracy:
    scale, response = model.scale, model.response
    centre = float(response.transform.forward(np.array([response.extent.mean]))[0])
    evaluator, weight = model.evaluator, model.averaging_weight

    def sums(fitted: Fitted) -> Floats:
        error, own = -fitted.residual, evaluator.numbers(response.expr, fitted.block).data
        weights = evaluator.numbers(weight, fitted.block).data if weight else np.ones(len(own))
        about = fitted.observed - centre
        parts = (np.ones(len(own)), error, np.abs(error), error**2, about, about**2, own, scale.inverse(fitted.linear))
        return np.array(parts) @ weights

    count, *means, observed, predicted = model.fold(sums, add).tolist()
    bias, mae, square, mean, about = (own / count for own in means)
    r_squared = 1 - square / (about - mean**2) if about > mean**2 else np.nan
    return Accuracy(bias, mae, square**0.5, r_squared, observed, predicted)


def _with_figures(model: Model) -> Model:
    """R squared about the response's own mean, as other tools give it."""
    estimate = model.estimate._replace(r_squared=_measured(model).r_squared, r_squared_kind="centred")
    return replace(model, estimate=estimate)
