"""An unused column, or a date's weekend or month, explains the residuals."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from residql.diagnose.checker import Checker, inapplicable, too_little_left
from residql.diagnose.finding import Finding
from residql.diagnose.phrases import columns_of, exprs_of, percent
from residql.engine.arrays import Floats
from residql.engine.influence import largest
from residql.model.spec import ModelSpec
from residql.search.auxiliary import Auxiliary
from residql.search.dependence import Serial, find_grouped, find_serial
from residql.search.edits import adding, call
from residql.search.families import LIMIT_MATTERS, Exposure
from residql.search.forms import calendar_terms
from residql.search.link import by_likelihood
from residql.search.rows import Explanatory, ranks_of
from residql.search.significance import ALLOWED_FOR, CLEAR
from residql.syntax.expressions import Expr
from residql.words import listing, number

_SHORTLIST = 12
_FEWEST_MARKED, _MARKS = 5, 0.7  # far rows, and the share of the residual variance that a column must explain
_FEW_LEVELS = 12  # a category with more is a grouping, not a term


class Unused(NamedTuple):
    predictor: Explanatory
    statistic: float
    p_value: float  # allowing for the search
    share: float  # of the residual variance
    size: float  # that share, as a multiple of the least that matters
    is_grouping: bool = False

    @property
    def tells(self) -> bool:
        return self.p_value < CLEAR["omitted"] and self.size >= 1


def unused_columns(checker: Checker, against: Sequence[Expr] = ()) -> list[Unused]:
    """The most telling first. Groups that the rows are listed by are left to `independence`."""
    fit = checker.evidence.fit.whitened(None)
    marking = [] if against else checker.once(marking_strays)
    return marking or _unused_in(checker, fit, against)


def marking_strays(checker: Checker) -> list[Unused]:
    """Unused categories that single out the far rows, which are then a group and no mistakes."""
    fit, strays = checker.evidence.fit.whitened(None), checker.evidence.strays
    if len(strays.positions) < _FEWEST_MARKED or checker.cases.is_sample:
        return []
    keep = fit.keep.copy()
    keep[strays.positions] = True
    found = [own for own in _unused_in(checker, fit.keeping(keep), ()) if own.tells and own.share > _MARKS]
    found.sort(key=lambda own: -own.statistic)  # so that fewer levels win where they explain about as much
    return [
        own
        for own in found
        if own.predictor.levels and not own.is_grouping and not comes_from_the_response(checker, own.predictor)
    ]


def _unused_in(checker: Checker, fit: Auxiliary, against: Sequence[Expr]) -> list[Unused]:
    cases = checker.cases
    columns = [cases.predictor(expr) for expr in against] or [*cases.unused, *cases.numbers]
    group = checker.evidence.dependence.group
    told = group if not against and group and (group.distinct > _FEW_LEVELS or not group.levels) else None
    candidates = [own for own in columns if own not in cases.predictors and own is not told and np.ptp(own.values)]
    candidates += [part for own in columns for part in calendar_terms(cases, own)]
    searched = len(candidates)
    if searched > _SHORTLIST:
        scores = np.array([_score(own, fit.masked(fit.residual) / fit.sigma) for own in candidates])
        candidates = [candidates[at] for at in largest(scores, _SHORTLIST)]
    found = [
        own._replace(p_value=min(own.p_value * searched, 1.0))
        for each in candidates
        for own in _tested(checker, fit, each)
    ]
    return sorted(found, key=lambda own: (not own.tells, own.p_value, -own.share))


def _score(predictor: Explanatory, residual: Floats) -> float:
    if not predictor.levels:
        return float(predictor.standard @ residual) ** 2 / len(residual)
    sums, df = np.bincount(predictor.codes, residual), len(predictor.levels) - 1
    return float(sums @ (sums / np.bincount(predictor.codes)) - df) / np.sqrt(df) + 1


def _tested(checker: Checker, fit: Auxiliary, predictor: Explanatory) -> Iterator[Unused]:
    whitener = checker.evidence.base.whitener
    if len(predictor.levels) > min(_FEW_LEVELS, fit.df / 2):
        if grouped := find_grouped(fit, predictor):
            yield Unused(
                predictor,
                grouped.statistic,
                grouped.p_value,
                grouped.rho,
                checker.size_of(grouped.rho),
                is_grouping=True,
            )
        return
    block = checker.cases.whitened(predictor.contrasts)
    gain = by_likelihood(checker.cases, fit, block, fit.gain(block))
    # Two things that drift look related, so a column is tested without any serial correlation that it would leave.
    if isinstance(whitener, Serial) and find_serial(fit.plus(block), whitener.links).p_value < ALLOWED_FOR:
        gain = checker.evidence.fit.gain(block)
    if gain.df:
        yield Unused(predictor, gain.statistic, gain.p_value, gain.net_share, checker.size_of(gain.net_share))


def comes_from_the_response(checker: Checker, column: Explanatory) -> bool:
    """Whether it is the response on another scale, a bound on it, or a part of a sum or product that makes it."""
    cases, model = checker.cases, checker.model
    keep = checker.evidence.base.keep & cases.known(column)
    if column.levels:  # the far rows may be all that one of its levels has
        keep[checker.evidence.strays.positions] = True
        keep &= cases.known(column)
    y, values = cases.response[keep], column.values[keep]
    if column.levels or column.distinct == 2:  # classes that were cut from it
        return bool(np.count_nonzero(np.diff(values[np.lexsort((values, y))])) < column.distinct)
    if np.mean(at_floor := y == y.min()) >= LIMIT_MATTERS and not at_floor.all():  # it is nil wherever the response is
        nil = values <= values.min() + 1e-3 * np.ptp(values)
        if nil[at_floor].mean() > 0.85 and nil[~at_floor].mean() < 0.25:
            return True
    if cases.is_binary:  # it was cut from this number
        return bool(np.count_nonzero(np.diff(y[np.lexsort((y, values))])) < 2)
    if abs(np.corrcoef(ranks_of(y), ranks_of(values))[0, 1]) > 0.995:
        return True
    if column.distinct > 5 and ((y >= values).all() or (y <= values).all()):
        added = checker.evidence.raw.keeping(keep).plus(cases.whitened(column.standard[None, :]))
        slope = added.coefficients[-1] * model.sigma / column.values.std() / np.median(model.scale.slope(y))
        gaps = np.abs(y - values)
        if 0.3 < slope < 3 and (gaps.min() < 3 * gaps.std() or gaps.std() < y.std() / 3):  # in its units, and close
            return True
    others = [own.values[keep] for own in (*cases.numbers, *cases.unused) if not own.levels and own is not column]
    rows = np.array([y, *others[: len(y) // 4], values])
    positive = rows[:, (y > 0) & (values > 0)]
    has_logs = positive.shape[1] > max(len(y) / 2, len(rows) + 3)
    return _completes(rows) or (has_logs and _completes(np.log(positive[positive.min(axis=1) > 0])))


def _completes(rows: Floats) -> bool:
    """Whether the last row, with the middle ones, gives the first all but exactly, where they alone do not."""
    rows = rows - rows.mean(axis=1, keepdims=True)
    others = Auxiliary(
        np.concatenate([np.ones_like(rows[:1]), rows[1:-1]]), rows[0], np.ones(rows.shape[1], dtype=bool)
    )
    return others.sse > 1e-12 * (rows[0] @ rows[0]) and others.gain(rows[-1:]).share > 0.99


def telling_column(checker: Checker, least_share: float) -> Unused | None:
    """The unused category that explains most, if it explains this much. A number might be a result of the response."""
    usable = (own for own in checker.once(unused_columns, ()) if own.tells and own.share >= least_share)
    usable = (own for own in usable if own.predictor.levels or own.predictor.distinct <= _FEW_LEVELS)
    return next(
        (own for own in usable if not own.is_grouping and not comes_from_the_response(checker, own.predictor)), None
    )


def with_column(checker: Checker, unused: Unused | None) -> Iterator[ModelSpec]:
    spec = checker.model.spec
    if unused and (expr := unused.predictor.expr) and checker.cases.complete(expr):
        if not unused.is_grouping:
            yield adding(spec, expr)
        elif spec.estimator is None:
            yield spec.using(call("random", expr))


def _on_exposure(checker: Checker, exposure: Exposure) -> Finding:
    column, gain, name = exposure.predictor, exposure.gain, checker.model.response.name
    return Finding("omitted", "problem", "", "test of an exposure", gain.statistic, exposure.p_value).saying(
        f"{name} is about proportional to {column.name}, which is not in the model: its log has a slope of "
        f"{number(exposure.slope, 2)}.",
        "If that is each row's exposure, the fit compares sizes and not rates.",
        effect=gain.net_share,
        variables=column.columns,
        about=exprs_of(column),
        kind="exposure",
        remedies=lambda: [exposure.spec],
    )


def judge(checker: Checker, against: Sequence[Expr]) -> Finding:
    if (exposure := checker.families.exposure) and (not against or exposure.predictor.expr in against):
        return _on_exposure(checker, exposure)
    if not (candidates := checker.once(unused_columns, tuple(against))):
        return inapplicable("omitted", "There is no unused column to try.")
    if checker.evidence.noiseless:
        return too_little_left("omitted")
    best = {own.predictor.columns: own for own in reversed(candidates) if own.tells}  # the best form of each column
    telling = [own for own in candidates if own in best.values()]
    if not against and checker.first_problem("independence"):  # whose fix already brings in its time or groups
        told = checker.finding("independence").variables
        telling = [
            own for own in telling if own.predictor.name not in told or 0 < len(own.predictor.levels) <= _FEW_LEVELS
        ]
    results = [own.predictor for own in telling if comes_from_the_response(checker, own.predictor)]
    telling = [own for own in telling if own.predictor not in results]
    names = listing((own.name for own in results), most=3)
    passed = f"Left aside as perhaps a part of the response, or a bound on it: {names}." if results else ""
    if not telling:
        first = next((own for own in candidates if own.predictor not in results), None)
        figures = (
            (None,) * 4
            if first is None
            else ("F test of each unused column", first.statistic, first.p_value, first.share)
        )
        said = f"No {'other ' * bool(results)}unused column explains the residuals."
        return checker.nothing(Finding("omitted", "ok", "", *figures).saying(said, passed))
    first, column = telling[0], telling[0].predictor
    if first.is_grouping:
        own = find_grouped(checker.evidence.raw, column)
        share = f"{percent(own.rho if own else first.share)} of the residual variance"
    else:
        share = checker.share_of(checker.cases.whitened(column.contrasts), first.share)
    others = [own.predictor.name for own in telling[1:]]
    if not checker.cases.known(column).all():
        advice = "It has gaps, so adding it would lose rows."
    else:
        advice = (
            "Add it unless it is itself a result of the response."
            if not first.is_grouping and column.kind != "date"
            else ""
        )
    return Finding(
        "omitted", "note", "", "F test of each unused column", first.statistic, first.p_value, first.share
    ).saying(
        f"{column.name} is not in the model, and explains {share}.",
        f"{listing(others, most=3)} {'explains' if len(others) == 1 else 'explain'} some too." if others else "",
        advice,
        passed,
        variables=columns_of(*(own.predictor for own in telling)),
        about=exprs_of(column),
        remedies=lambda: with_column(checker, first),
    )
