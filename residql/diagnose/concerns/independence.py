"""Residuals that resemble their neighbours: in row order, in time, in a group or in space."""

from collections.abc import Sequence

from residql.diagnose.checker import Checker, too_little_left
from residql.diagnose.dependence.grouped import in_groups
from residql.diagnose.dependence.serial import in_order
from residql.diagnose.dependence.space import in_space
from residql.diagnose.finding import Finding
from residql.errors import ResidqlError
from residql.search.along import cases_in_groups, cases_in_series
from residql.search.evidence import gather
from residql.search.order import clock_of, order_by, order_of
from residql.syntax.expressions import Expr

_HINT = "write `vs TIME`, `vs GROUP`, `vs GROUP, TIME`, or two coordinates as in `vs long, lat`"


def along(checker: Checker, against: tuple[Expr, ...]) -> Checker:
    """The search made again with this dependence allowed for, on rows drawn along it. Places need neither."""
    if len(against) > 2:
        raise ResidqlError("independence is checked against one column or two", _HINT, against[2].span)
    first, *others = sorted(map(checker.cases.predictor, against), key=lambda own: (not own.levels, own.kind == "date"))
    if others and others[0].levels:
        raise ResidqlError(f"`{first.name}` and `{others[0].name}` are both categories", _HINT, against[1].span)
    assert first.expr is not None
    cases = cases_in_groups(checker.cases, first)
    group = cases.predictor(first.expr)
    repeats = bool(group.levels) or group.distinct <= len(group.values) / 2
    if not others and repeats:
        return Checker(gather(cases, order_of(cases), group), checker.judges)
    time = others[0] if others else first
    assert time.expr is not None
    if others and not (
        first.levels
        or time.kind == "date"
        or (repeats and not (group.values % 1).any() and not (time.values % 1).any())
    ):
        return checker
    cases = cases_in_series(checker.cases, time, first if others else None)
    order = order_by(cases, cases.predictor(time.expr), cases.predictor(first.expr) if others else None)
    return Checker(gather(cases, order), checker.judges)


def _along_the_clock(checker: Checker) -> Checker:
    cases = cases_in_series(checker.cases, *clock_of(checker.cases))
    return checker if cases is checker.cases else Checker(gather(cases, order_of(cases)), checker.judges)


def on_linked_rows(checker: Checker, against: Sequence[Expr]) -> Checker:
    """With cases that hold the neighbours in question."""
    if against:
        return checker if _is_along(checker, against) else checker.once(along, tuple(against))
    return checker.once(_along_the_clock) if checker.cases.is_sample else checker


def judge(checker: Checker, against: Sequence[Expr]) -> Finding:
    own = on_linked_rows(checker, against)
    group = own.evidence.dependence.group
    if own.evidence.noiseless:
        return too_little_left("independence")
    if against and not _is_along(own, against):
        finding = in_space(own, *map(own.cases.predictor, against))
    elif against and own.evidence.given and group:
        finding = in_groups(own, group)
    else:
        finding = in_order(own, named=bool(against))
    if finding.verdict == "ok":
        return checker.nothing(finding)
    estimator = checker.model.spec.estimator
    # A random intercept's own weights are wrong where the mean is.
    mixed = estimator and estimator.function == "random"
    cause = (
        checker.first_problem("linearity", "interaction")
        if mixed
        else finding.kind == "serial" and checker.swamped_by()
    )
    if cause and finding.verdict in ("problem", "unclear"):
        return checker.side_effect(finding, "Neighbouring rows have similar residuals", cause, sure=False)
    return finding


def _is_along(checker: Checker, against: Sequence[Expr]) -> bool:
    """Whether the search has allowed for just these columns."""
    order, group = checker.evidence.order, checker.evidence.given
    columns = [group] if group else [order.time, order.within] if order and order.time else []
    return {own.expr for own in columns if own} == set(against)
