"""A model's error on rows that it was not fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass

from residql import limits
from residql.engine.clock import checkpoint
from residql.engine.fold import add
from residql.engine.seeds import DEFAULT_SEED
from residql.errors import ResidqlError
from residql.model.dependence import sandwich_of
from residql.model.model import Model
from residql.model.variables import Variables
from residql.predict.new_table import ready
from residql.select import splits
from residql.select.folds import Folds, Predicts, predicting
from residql.select.leave_one_out import has_shortcut, leave_one_out
from residql.select.scores import Scores, is_yes_or_no
from residql.select.splits import DEFAULT_FOLDS, MOST_FOLDS, Split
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
    if not split.related and split.parts >= model.n:
        return without_each_row(model, level)
    return _over(model, split, level, [] if split.related else on_dependence(model))


def without_each_row(model: Model, level: float = 0.95) -> Validation:
    notes = on_dependence(model)
    if not has_shortcut(model):
        hint = "plain `validate` uses 10 folds, and on this many rows gives nearly the same"
        what = f"only a refit can learn {_learned(model)} without a row, so leaving out each takes {{}} fits"
        limits.enforce(model.n, MOST_FOLDS, what, hint)
        return _over(model, splits.at_random(model.rows, model.n, model.n, DEFAULT_SEED), level, notes)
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
    variables = Variables.beside(model, group)
    return _over(variables.model, splits.by_group(variables, folds, seed), level, _on_gaps(variables))


def forward(model: Model, time: Sequence[Expr], folds: int = DEFAULT_FOLDS, level: float = 0.95) -> Validation:
    variables = Variables.beside(model, time)
    split = splits.forward_in_time(variables, folds)
    first = variables.model.rows.restricted(split.training(0)).fold(len, add, Needs())
    notes = [f"The earliest {counted(first, 'row')} only start the fit, and count as unscored.", *_on_gaps(variables)]
    return _over(variables.model, split, level, notes)


def on_table(model: Model, table: Table, level: float = 0.95) -> Validation:
    table = ready(model, table, response=True)
    notes = []
    if table.source is model.table.source:
        notes.append(f"{model.name} was fitted on this table, so its own rows flatter it; plain `validate` does not.")
    scores = _scored(model, predicting(model, level), table)
    return _validation(model, f"the rows of {table.name}", scores, table.fold(len, add, Needs()), level, notes)


def _scored(model: Model, predicts: Predicts, rows: Table) -> Scores:
    chances = is_yes_or_no(model)

    def job(block: Block) -> Scores:
        return Scores.of(model, predicts.job(block), chances) if len(block) else Scores()

    return rows.fold(job, Scores.merge, predicts.needs)


def _over(model: Model, split: Split, level: float, notes: list[str]) -> Validation:
    folds, scores, failures = Folds(model, split, level), Scores(), []
    for part in [None] if folds.shared else range(split.parts):
        try:
            predicts = folds.predicts(part or 0)
        except ResidqlError as error:
            checkpoint()  # a time limit is no fault of this part's
            failures.append(error.message)
            continue
        scores = scores.merge(_scored(model, predicts, split.rows_of(model, part)))
    if failures:
        reason = f"the fit failed without {len(failures):,} of the {split.parts:,} parts ({failures[0]})"
        scores = Scores(reasons=(reason,)).merge(scores)
    return _validation(model, split.description, scores, model.n, level, notes)


def _validation(model: Model, method: str, scores: Scores, total: int, level: float, notes: list[str]) -> Validation:
    n, why = scores.n, "; ".join(scores.reasons)
    if not n:
        hint = "each held-out row needs a response, and levels that the fitted rows also have"
        raise ResidqlError(f"no row could be scored{f': {why}' if why else ''}", hint)
    if scores.reasons:
        notes = [*notes, f"Why rows went unscored: {why}."]
    if model.spec.weights:
        notes = [*notes, "Weights shape each fit, but every row's error counts the same."]
    figures = scores.figures
    return Validation(model.name, model.response.name, method, n, total - n, level=level, notes=tuple(notes), **figures)


def _on_gaps(variables: Variables) -> list[str]:
    gaps = variables.gaps(variables.exprs[0])
    return [f"{variables.name} is missing in {gaps.named(variables.model.table)}: left unused."] if gaps.total else []


def on_dependence(*models: Model) -> list[str]:
    for model in models:
        sandwich = sandwich_of(model)
        if (sandwich and "independence" in sandwich.answers) or model.table.stored(model.recipe.needs).lookback:
            return [
                f"{model.name} treats rows as related, and rows held out at random have their neighbours in the fit. "
                "`validate by GROUP` or `validate vs TIME` is the harder test."
            ]
    return []
