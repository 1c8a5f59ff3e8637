"""A model's error on rows that it was not fitted to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from residql import limits
from residql.engine.arrays import Floats
from residql.engine.clock import checkpoint
from residql.engine.fold import add
from residql.engine.seeds import DEFAULT_SEED
from residql.errors import ResidqlError
from residql.formula.resolve import columns_in
from residql.model.dependence import sandwich_of
from residql.model.model import Model
from residql.model.serial import follows_clock
from residql.model.variables import Variables
from residql.predict.new_table import is_lacking, ready
from residql.select import splits
from residql.select.folds import Folds, Predicts, predicting
from residql.select.leave_one_out import has_shortcut, leave_one_out
from residql.select.scores import Scores, ScoringRule
from residql.select.splits import DEFAULT_FOLDS, MOST_FOLDS, Partition
from residql.syntax.expressions import Expr
from residql.tables.block import Block, Needs
from residql.tables.table import Table
from residql.words import counted


@dataclass(frozen=True)
class Validation:
    model: str
    response: str
    method: str
    n: int
    unscored: int
    rmse: float
    mae: float
    bias: float  # predicted less observed
    coverage: float  # of prediction intervals at `level`
    level: float
    sd: float  # of the response in the scored rows: about the error of a guess that uses no predictor
    log_loss: float  # these three are NaN unless the response is yes or no
    brier: float
    auc: float
    notes: tuple[str, ...]


def in_folds(model: Model, folds: int | None = None, seed: int = DEFAULT_SEED, level: float = 0.95) -> Validation:
    split = splits.suited([model], folds, seed)
    if not split.related and (folds or DEFAULT_FOLDS) >= model.whole.observations:
        return without_each_row(model, level)
    return _over(model, split, level, [] if split.related else on_dependence(model))


def without_each_row(model: Model, level: float = 0.95) -> Validation:
    notes = on_dependence(model)
    if not has_shortcut(model):
        hint = "plain `validate` uses 10 folds, and on this many rows gives nearly the same"
        what = f"only a refit can learn {_learned(model)} without a row, so leaving out each takes {{}} fits"
        limits.enforce(model.whole.n, MOST_FOLDS, what, hint)
        return _over(model, splits.at_random(model, model.whole.observations, DEFAULT_SEED), level, notes)
    if model.scale.bends:
        notes.append("Duan's smearing suits this model; its factor is learned afresh without each row.")
    if model.sandwich:
        notes.append("Coverage is that of classical prediction intervals.")
    return _validation(model, "leave-one-out", leave_one_out(model, level), model.n, level, notes)


def _learned(model: Model) -> str:
    return "this model's smearing" if model.ordinary and not model.evaluator.learned else "this model"


def by_group(
    model: Model, group: Sequence[Expr], folds: int | None = None, seed: int = DEFAULT_SEED, level: float = 0.95
) -> Validation:
    variables = Variables.beside(model.whole, group)
    return _over(_on_table_of(model, variables), splits.by_group(variables, folds, seed), level, _on_gaps(variables))


def forward(model: Model, time: Sequence[Expr], folds: int = DEFAULT_FOLDS, level: float = 0.95) -> Validation:
    variables = Variables.beside(model.whole, time)
    return _over(_on_table_of(model, variables), splits.forward_in_time(variables, folds), level, _on_gaps(variables))


def _on_table_of(model: Model, variables: Variables) -> Model:
    return model if variables.model.table is model.table else model.on_wider(variables.model.table)


def on_table(model: Model, table: Table, level: float = 0.95, where: str | None = None) -> Validation:
    """`where` words the condition that the table's rows have met."""
    table, rule, notes = ready(model, table, response=True), ScoringRule.of(model), []
    if rule.weight and (lacking := [name for name in columns_in(rule.weight) if is_lacking(table, name)]):
        raise ResidqlError(f"{table.name} has no column `{lacking[0]}`, which weights each row's error", "add it")
    if table.source is model.table.source and (seen := _fitted_among(model, table)):
        notes.append(f"{model.name} was fitted on {seen:,} of these rows, which flatter it; plain `validate` does not.")
    scores = _scored(rule, predicting(model, level), table, rule.weights)
    total = table.fold(lambda block: np.nansum(rule.weights(block)) if rule.repeats else len(block), add, rule.needs)
    method = f"the rows of {table.name}{f' where {where}' if where else ''}"
    return _validation(model, method, scores, round(total), level, notes)


def _fitted_among(model: Model, table: Table) -> int:
    return table.restricted(*model.table.filters, *model.whole.filters).fold(len, add, Needs())


def _scored(rule: ScoringRule, predicts: Predicts, rows: Table, weights: Callable[[Block], Floats]) -> Scores:
    def job(block: Block) -> Scores:
        return rule.scores(predicts.job(block), weights(block)) if len(block) else Scores()

    return rows.fold(job, Scores.merge, predicts.needs | rule.needs)


def _over(model: Model, split: Partition, level: float, notes: list[str]) -> Validation:
    folds, rule, scores, failures = Folds(model, split, level), ScoringRule.of(model), Scores(), []
    for part in [None] if folds.shared else range(split.parts):
        try:
            predicts = folds.predicts(part or 0)
        except ResidqlError as error:
            checkpoint()  # a time limit is no fault of this part's
            failures.append(error.message)
            continue
        scores = scores.merge(_scored(rule, predicts, split.rows_of(model, part), partial(split.weights, rule, part)))
    if split.forward:
        first = counted(model.whole.rows.restricted(split.training(0)).fold(len, add, Needs()), "row")
        notes = [f"The earliest {first} only start the fit, and count as unscored.", *notes]
    if failures:
        reason = f"the fit failed without {len(failures):,} of the {split.parts:,} parts ({failures[0]})"
        scores = Scores(reasons=(reason,)).merge(scores)
    return _validation(model, split.description, scores, model.whole.observations, level, notes)


def _validation(model: Model, method: str, scores: Scores, total: int, level: float, notes: list[str]) -> Validation:
    n, why = scores.n, "; ".join(scores.reasons)
    if not n:
        hint = "each held-out row needs a response, and levels that the fitted rows also have"
        raise ResidqlError(f"no row could be scored{f': {why}' if why else ''}", hint)
    if scores.reasons:
        notes = [*notes, f"Why rows went unscored: {why}."]
    notes, figures = [*notes, *ScoringRule.of(model).notes(model)], scores.figures
    return Validation(model.name, model.response.name, method, n, total - n, level=level, notes=tuple(notes), **figures)


def _on_gaps(variables: Variables) -> list[str]:
    gaps = variables.gaps(variables.exprs[0])
    return [f"{variables.name} is missing in {gaps.named(variables.model.table)}: left unused."] if gaps.total else []


def on_dependence(*models: Model) -> list[str]:
    for model in models:
        sandwich = sandwich_of(model)
        if (sandwich and "independence" in sandwich.answers) or follows_clock(model):
            return [
                f"{model.name} treats rows as related, and each row held out has its neighbours in the fit. So this "
                "error is for more rows of the same groups and times, and not for new ones."
            ]
    return []
