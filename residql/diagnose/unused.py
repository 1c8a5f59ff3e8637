"""Sets the residuals against the columns that a model leaves out."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from residql.diagnose.clusters import Clustering, clustering
from residql.diagnose.evidence import Evidence
from residql.diagnose.predictors import Predictor
from residql.diagnose.stages.serial import find_serial
from residql.diagnose.subject import Subject
from residql.diagnose.working import Gain, Working
from residql.engine.fold import add
from residql.engine.influence import largest
from residql.formula.resolve import columns_in, needs_of
from residql.syntax.expressions import Call, Expr, Name

_MOST_COLUMNS = 500
_SHORTLIST = 12
_MOST_LEVELS = 12
_STILL_DRIFTS = 0.02
_CALENDAR = (("weekend", 7), ("weekday", 14), ("month", 300))  # each with the days that the dates must span


class Unused(NamedTuple):
    predictor: Predictor
    statistic: float
    p_value: float  # allowing for the search
    share: float  # of the residual variance
    grouping: Clustering | None = None  # where it has too many levels to be a term

    @property
    def expr(self) -> Expr:
        assert self.predictor.expr is not None
        return self.predictor.expr


def unused_columns(subject: Subject, evidence: Evidence) -> list[Unused]:
    candidates = [predictor for expr in _unused(subject) for predictor in forms_of(subject, expr)]
    return weighed(subject, evidence, candidates)


def weighed(subject: Subject, evidence: Evidence, candidates: list[Predictor]) -> list[Unused]:
    if not candidates:
        return []
    fit, searched = evidence.fit.correlated(0.0), len(candidates)
    if searched > _SHORTLIST:
        residual = fit.masked(fit.residual)
        candidates = [candidates[at] for at in largest(np.array([_hint(c, residual) for c in candidates]), _SHORTLIST)]
    found = []
    for predictor in candidates:
        if len(predictor.levels) > min(_MOST_LEVELS, fit.df / 2):
            if groups := clustering(_with_its_line(subject, fit, predictor), predictor.codes):
                p_value = min(groups.p_value * searched, 1.0)
                found.append(Unused(predictor, groups.statistic, p_value, groups.correlation, groups))
        elif (gain := _gain(subject, fit, evidence.fit, predictor)).df:
            found.append(Unused(predictor, gain.statistic, min(gain.p_value * searched, 1.0), gain.net_share))
    return sorted(found, key=lambda unused: (unused.p_value, -unused.share))


def _with_its_line(subject: Subject, fit: Working, group: Predictor) -> Working:
    """Whole numbers name groups only if they explain more than their own straight line does."""
    assert group.expr is not None
    if subject.values(group.expr).kind != "number":
        return fit
    return fit.plus(subject.weighted(subject.predictor(group.expr).contrasts))


def _gain(subject: Subject, fit: Working, whitened: Working, predictor: Predictor) -> Gain:
    """Two things that drift look related, so a number is tested without any serial correlation that it would leave."""
    block = subject.weighted(predictor.contrasts)
    if predictor.levels or not whitened.rho or whitened.links is None:
        return fit.gain(block)
    drifts = find_serial(fit.plus(block), whitened.links).p_value < _STILL_DRIFTS
    return (whitened if drifts else fit).gain(block)


def _hint(predictor: Predictor, residual: np.ndarray) -> float:
    if not predictor.levels:
        return float(predictor.standard @ residual) ** 2 / float(residual @ residual + 1e-300)
    sums, df = np.bincount(predictor.codes, residual), len(predictor.levels) - 1
    squares = float(sums @ (sums / np.bincount(predictor.codes))) * len(residual) / float(residual @ residual + 1e-300)
    return (squares - df) / np.sqrt(df) + 1


def _unused(subject: Subject) -> Iterator[Expr]:
    """A date is listed even if it is used, since its weekend or month may not be."""
    model, table = subject.model, subject.model.table
    spec = model.spec

    def sources(*names: str) -> set[str]:
        return set(table.stored(needs_of(*map(Name, names))).columns) if table.derived else set(names)

    response = sources(*columns_in(spec.formula.left))
    methods = [argument for call in (spec.estimator, spec.errors) if call for argument in call.arguments]
    used = {*model.recipe.predictors, *columns_in(*methods)}
    names = [
        name
        for name, column in table.columns.items()
        if not column.defect
        and (column.kind == "date" or (name not in used and name not in table.index))
        and response.isdisjoint(sources(name))
    ]
    return map(Name, names[:_MOST_COLUMNS])


def forms_of(subject: Subject, expr: Expr) -> Iterator[Predictor]:
    """The ways in which a column might matter: as itself, by its calendar, or as the name of a group."""
    values = subject.values(expr)
    size = len(values.data)
    if np.count_nonzero(values.absent) > size / 2:
        return
    own = Predictor.of(expr, values)
    if own.distinct < 2 or len(own.levels) > size / 1.5:
        return
    in_model = {predictor.expr for predictor in subject.predictors}
    if expr not in in_model:
        yield own
    if own.kind == "date":
        for function, days in _CALENDAR:
            part = Call(function, (expr,))
            spanned = own.ordered[-1] - own.ordered[0] >= days
            if spanned and part not in in_model and (predictor := subject.predictor(part)).distinct > 1:
                yield predictor
    elif not own.levels and _MOST_LEVELS < own.distinct <= size / 2:
        runs = 1 + np.count_nonzero(own.values[1:] != own.values[:-1])
        if runs == own.distinct and not (own.values % 1).any():
            yield Predictor.of(expr, values.as_categories())


def complete(subject: Subject, expr: Expr) -> bool:
    """Whether every fitted row has a value, so that a fix which uses it loses none."""
    model = subject.model
    if isinstance(expr, Call) and expr.function == "season":  # several columns, with the gaps of its time
        expr = expr.arguments[0]
    if subject.values(expr).absent.any():
        return False
    if subject.note is None or all(name in model.recipe.predictors for name in columns_in(expr)):
        return True
    evaluator = model.evaluator
    return not model.rows.fold(lambda block: int(evaluator(expr, block).absent.sum()), add, needs_of(expr))
