"""Models side by side: on their common rows, and in the response's own units."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

from residql.diagnose.check import check
from residql.engine.fold import add
from residql.engine.seeds import DEFAULT_SEED
from residql.errors import ResidqlError
from residql.model.fit import fit
from residql.model.model import Model
from residql.model.summary import summarise
from residql.select.contest import Contest, contest
from residql.select.folds import Folds
from residql.select.likelihood import atoms
from residql.select.nesting import NestedTest, nested_test
from residql.select.scores import Scores, ScoringRule
from residql.select.splits import suited
from residql.select.validate import on_dependence
from residql.tables.block import Needs
from residql.tables.source import MemorySource
from residql.tables.table import Table
from residql.words import counted, listing, number

_CLEAR_AIC_GAP = 4


class Compared(NamedTuple):
    model: str
    formula: str
    clauses: str  # its weights and `using`
    parameters: float
    aic: float
    bic: float
    rmse: float  # held out, as are the next three, which are NaN unless the response is yes or no
    log_loss: float
    brier: float
    auc: float
    problems: tuple[str, ...]
    statistic: float  # against the row above: F, or chi-square where `df` is one number
    df: tuple[float, ...]
    p_value: float


@dataclass(frozen=True)
class ModelComparison:
    n: int
    response: str
    method: str
    rows: tuple[Compared, ...]
    best: str | None  # by held-out error
    clear: bool  # whether its lead over every other is beyond noise
    reading: str
    notes: tuple[str, ...]


def obstacle(first: Model, other: Model) -> ResidqlError | None:
    """Why two models cannot be compared."""
    if not _same_rows(first.table, other.table):
        tables = listing(dict.fromkeys([first.table.name, other.table.name]))
        message = f"{first.name} and {other.name} were fitted on different tables ({tables})"
        return ResidqlError(message, "fit both on one table, or score each with `validate on TABLE`")
    if first.response.expr != other.response.expr:
        said = [f"{model.name} has `{model.response.name}`" for model in (first, other)]
        hint = "write any transform in the formula, as in `log(y) ~ x`, so that it can be undone"
        return ResidqlError(f"models of different responses cannot be compared: {listing(said)}", hint)
    counts = [model.spec.weight if model.spec.weighting == "frequency" else None for model in (first, other)]
    if counts[0] != counts[1]:
        message = f"{first.name} and {other.name} count their rows differently"
        return ResidqlError(message, "give both the same `weights frequency(n)`")
    return None


def _same_rows(a: Table, b: Table) -> bool:
    if any(a.derived[name].expr != b.derived[name].expr for name in a.derived.keys() & b.derived.keys()):
        return False
    if isinstance(a.source, MemorySource) and isinstance(b.source, MemorySource) and a.source is not b.source:
        return a.source.frame.equals(b.source.frame)
    return a.source is b.source


def compare(models: Sequence[Model], folds: int | None = None, seed: int = DEFAULT_SEED) -> ModelComparison:
    for other in models[1:]:
        if error := obstacle(models[0], other):
            raise error
    models, notes = _on_common_rows(models)
    first = models[0].whole
    split = suited(models, folds, seed)
    held_out = contest([Folds(model, split) for model in models])
    tests = [NestedTest(), *(nested_test(*pair) for pair in pairwise(models))]
    rows = tuple(map(_row, models, held_out.scores, tests))
    notes += [f"{models[at].name} has no held-out error: {why}." for at, why in sorted(held_out.failures.items())]
    if not split.forward and 0 < (scored := max(own.n for own in held_out.scores)) < first.observations:
        lost = counted(first.observations - scored, "row")
        notes.append(f"Held-out error omits {lost} that some model cannot predict, as with a level seen only there.")
    notes += [*(test.note for test in tests if test.note), *([] if split.related else on_dependence(*models))]
    if lacking := [row.model for row in rows if math.isnan(row.aic)]:
        notes.append(f"There is no likelihood, and so no AIC or BIC, for {listing(lacking)}.")
    alike = _by_likelihood(models, rows)
    if len(alike) > 1:
        kinds = " against ".join(f"{listing(row.model for row in own)}" for own in alike)
        notes.append(f"AIC and BIC cannot weigh {kinds}: one gives a value a chance where another gives a density.")
    notes += ScoringRule.of(*models).notes()
    verdict = _verdict(rows, held_out, first.response.extent.magnitude, _by_aic(rows) if len(alike) == 1 else "")
    return ModelComparison(first.observations, models[0].response.name, split.description, rows, *verdict, tuple(notes))


def _on_common_rows(models: Sequence[Model]) -> tuple[list[Model], list[str]]:
    derived = {name: column for model in models for name, column in model.table.derived.items()}
    table = replace(models[0].table, derived=derived)
    common = table.restricted(*(row_filter for model in models for row_filter in model.whole.filters))
    n = common.fold(len, add, Needs())
    if not n:
        message = f"{listing(model.name for model in models)} have no fitted row in common"
        raise ResidqlError(message, "`validate on TABLE` scores each on the same rows")

    def on_common(model: Model) -> Model:
        if model.whole.n == n:
            return model if model.table.derived.keys() == derived.keys() else model.on_wider(table)
        try:
            return fit(model.spec, common, model.functions, model.name)
        except ResidqlError as error:
            message = f"on the {counted(n, 'row')} in common, {model.name} cannot be fitted: {error.message}"
            raise ResidqlError(message, error.hint) from error

    larger = [f"{model.name} (from {model.whole.n:,})" for model in models if model.whole.n > n]
    notes = [f"Refitted on the {counted(n, 'row')} in common: {listing(larger)}."] if larger else []
    return list(map(on_common, models)), notes


def _row(model: Model, scores: Scores, test: NestedTest) -> Compared:
    summary, texts = summarise(model), model.spec.clause_texts()
    clauses = " ".join(f"{word} {texts[word]}" for word in ("weights", "using") if texts[word])
    rmse, log_loss, brier, auc = (scores.figures[name] for name in ("rmse", "log_loss", "brier", "auc"))
    figures = (model.parameters, summary.aic, summary.bic, rmse, log_loss, brier, auc)
    return Compared(model.name, model.formula, clauses, *figures, check(model, fixes=False).problems, *test[:3])


def _by_likelihood(models: Sequence[Model], rows: Sequence[Compared]) -> list[list[Compared]]:
    """The sets within which AIC means the same."""
    alike: dict[object, list[Compared]] = {}
    for model, row in zip(models, rows, strict=True):
        if not math.isnan(row.aic):
            alike.setdefault(atoms(model), []).append(row)
    return list(alike.values())


def _verdict(rows: Sequence[Compared], held_out: Contest, unit: float, by_aic: str) -> tuple[str | None, bool, str]:
    errors = held_out.errors
    ranked = sorted((at for at, error in enumerate(errors) if not math.isnan(error)), key=errors.__getitem__)
    if len(ranked) < 2:
        return None, False, f"Held-out error cannot rank these models. {by_aic}".strip()
    best, rest = rows[ranked[0]], ranked[1:]
    close = [rows[at] for at in rest if not held_out.beyond_noise(ranked[0], at)]
    second = rows[rest[0]]
    measure = "error" if held_out.criterion == "rmse" else "log loss"
    gap = f"held-out {measure} {number(errors[ranked[0]])} against {number(errors[rest[0]])} for {second.model}"
    if not close:
        said = [f"{best.model} predicts best, and the gap is beyond noise: {gap}."]
    elif all(abs(row.rmse - best.rmse) <= 1e-13 * unit + 1e-9 * best.rmse for row in close):
        said = [f"{listing(row.model for row in (best, *close))} predict equally well."]
    else:
        others = listing(row.model for row in close)
        said = [f"{best.model} predicts best ({gap}), but its lead over {others} is within noise."]
    said.append(by_aic)
    sound = [row.model for row in (best, *close) if not row.problems]
    if best.problems:
        instead = f"; it finds none in {listing(sound)}" if sound else ""
        said.append(f"`check` still finds a problem in {best.model} ({listing(best.problems)}){instead}.")
    return best.model, not close, " ".join(filter(None, said))


def _by_aic(rows: Sequence[Compared]) -> str:
    ranked = sorted((row for row in rows if not math.isnan(row.aic)), key=lambda row: row.aic)
    if len(ranked) < 2:
        return ""
    lowest = ranked[0]
    near = [row for row in ranked if row.aic - lowest.aic < _CLEAR_AIC_GAP]
    if len(near) == 1:
        return f"AIC favours {lowest.model}, by {ranked[1].aic - lowest.aic:.1f}."
    simplest, next_simplest = sorted(near, key=lambda row: row.parameters)[:2]
    simpler = f", and {simplest.model} is simpler" if simplest.parameters < next_simplest.parameters - 0.5 else ""
    return f"AIC hardly separates {listing(row.model for row in near)}{simpler}."
