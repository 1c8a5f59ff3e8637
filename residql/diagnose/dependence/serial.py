"""Dependence in time or in row order: errors that carry over, or the groups or the pattern that they come from."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from residql.diagnose.checker import Checker, inapplicable
from residql.diagnose.concerns.omitted import telling_column, with_column
from residql.diagnose.dependence.grouped import answered, clustered_over, clustering, in_groups
from residql.diagnose.dependence.patterns import Pattern, pattern_in_rows
from residql.diagnose.finding import Finding
from residql.diagnose.phrases import columns_of, exprs_of, on_errors, row_weights
from residql.diagnose.thresholds import CORRELATION, GLARING, SHARE
from residql.formula.resolve import columns_in
from residql.limits import LAG
from residql.model.spec import ModelSpec
from residql.search.dependence import Serial, find_serial
from residql.search.edits import adding, call
from residql.search.order import Order, running_column
from residql.search.rows import Explanatory
from residql.search.significance import CLEAR
from residql.syntax.expressions import Call, Expr, Name, walk
from residql.tables.clock import Clock
from residql.words import number

_BEYOND_HAC = 0.9  # a correlation that `hac` alone leaves errors far too small for
_IF_ORDERED = "No column shows that the rows are in order of time, so this holds only if their order means something."


def in_order(checker: Checker, named: bool = False) -> Finding:
    """Of a panel, the gravest of three: its groups' levels, its times' levels, and each series' own carry-over.

    Where the time was `named`, the carry-over is what was asked about.
    """
    order, group = checker.evidence.order, checker.evidence.dependence.group
    in_panel = order and order.within and order.time and order.time.distinct <= checker.cases.size / 3
    groups = [] if named else [group, order.time if order and in_panel else None]
    found = [own for own in (in_groups(checker, group) for group in groups if group) if own.kind]
    found = [own for own in found if own.verdict in ("problem", "note")]
    serial = checker.evidence.dependence.serial
    if (
        found
        and in_panel
        and serial
        and found[0].kind == "grouped"
        and found[0].about == exprs_of(group)
        and serial.rho > 3 * (found[0].effect or 0)
    ):
        found = found[1:]  # errors that carry over make a series' rows that much alike
    if found and (found[0].verdict == "problem" or not in_panel):
        return found[0]
    return min([*found, _in_series(checker)], key=lambda own: own.gravity)


def _in_series(checker: Checker) -> Finding:
    evidence = checker.evidence
    order, group = evidence.order, evidence.dependence.group
    if order is None or evidence.dependence.serial is None:
        counted = checker.model.spec.weighting == "frequency"
        reason = "Each row stands for several" if counted else "The rows are sorted by the response"
        return inapplicable("independence", f"{reason}, so their order says nothing. Name a time or a group with `vs`.")
    serial = evidence.dependence.serial
    if min(len(serial.links.later), evidence.fit.df + 2) < 10:
        return Finding("independence", "skipped", "Too few rows follow one another to compare neighbours.")
    within = group if group and serial.links.same(group).all() else None
    finding = _on_serial(checker, order, serial, within)
    pattern = None if within else checker.once(pattern_in_rows)
    if pattern and (pattern.time or (finding.verdict == "problem" and pattern.share > 5 * SHARE)):
        finding = _on_pattern(checker, pattern, finding)
    unordered = finding.verdict not in ("ok", "note") and not _is_timed(checker, order, within)
    return finding.adding(_IF_ORDERED if unordered else "")


def _is_timed(checker: Checker, order: Order, within: Explanatory | None) -> bool:
    return bool(order.time or within or checker.model.table.clock or running_column(checker.cases))


def _clock_for(checker: Checker, order: Order, within: Explanatory | None) -> Clock | None:
    """The clock that `ar1`, `hac` and `lag` would need in order to follow these links, unless the table has it."""
    implied = checker.model.table.implied
    wanted = Clock(order.time.columns[0] if order.time else None, within.columns if within else ())
    in_step = wanted == Clock() and not implied.clock.groups and checker.model.table.clock is None
    return None if (in_step or wanted == implied.clock) and not implied.doubt else wanted


def _on_serial(checker: Checker, order: Order, serial: Serial, within: Explanatory | None) -> Finding:
    model, raw = checker.model, checker.evidence.raw
    earlier, later = serial.links.within(raw.keep)
    first, second = raw.residual[earlier], raw.residual[later]
    seen = float(first @ second / np.sqrt((first @ first) * (second @ second) + 1e-300))
    before = f"the one before it in {order.time.name}" if order.time else "the one in the row before"
    before += f" for the same {within.name}" if within else ""
    verdict = checker.grade("independence", serial.p_value, abs(serial.rho) / CORRELATION)
    finding = Finding("independence", verdict, "", "lag-1 correlation", serial.statistic, serial.p_value, seen)
    finding = replace(
        finding, variables=columns_of(within, order.time), about=exprs_of(within, order.time), kind="serial"
    )
    finding = replace(finding, clock=_clock_for(checker, order, within))
    # Where nothing shows that the order means anything, a likeness must be plain to see, or else the only fault.
    is_timed = _is_timed(checker, order, within)
    if verdict == "ok" or (verdict == "unclear" and not is_timed and seen < 1.5 * CORRELATION):
        finding = replace(finding, verdict="ok")
        return _apparent(checker, finding, serial) or finding.saying(f"No residual is clearly tied to {before}.")
    if verdict == "problem" and not is_timed:
        glaring = abs(seen) >= 2 * CORRELATION and serial.p_value < CLEAR["independence"] * GLARING**2
        faults = ("influence", "outliers", "groups", "linearity", "interaction", "variance")
        is_sure = glaring or (serial.rho > 0 and not checker.first_problem(*faults))
        finding = finding if is_sure else replace(finding, verdict="unclear")
    how = {"problem": "tends to", "unclear": "may", "note": "tends slightly to"}[finding.verdict]
    is_hidden = abs(seen) < min(CORRELATION, abs(serial.rho) / 2)
    others = "the absorbed levels" if model.spec.absorbed else "the other faults"
    hidden = f", and {number(serial.rho, 2)} with {others} allowed for" if is_hidden else ""
    verb = "resemble" if serial.rho > 0 else "swing away from"
    finding = finding.saying(f"Each residual {how} {verb} {before} (correlation {number(seen, 2)}{hidden}).")
    if verdict == "note":
        return finding
    lagged = [own for own in checker.cases.numbers if own.expr and _is_lag(own.expr)]
    if not set(columns_in(model.spec.formula.left)).isdisjoint(columns_of(*lagged)):
        biased = "With the response's own past as a predictor, that biases the coefficients."
        return finding.adding(biased, remedies=lambda: _further_lags(checker))
    spec, errors = model.spec, model.spec.errors
    if (errors and errors.function == "hac" and not finding.clock) or (within and clustered_over(checker, within)):
        return answered(checker, finding, "predictions still ignore what a row's neighbours could tell")
    weights, is_series = row_weights(raw), is_timed or serial.rho > _BEYOND_HAC
    both = (serial.rho if is_hidden else np.clip(serial.rho, seen - 0.15, seen + 0.15)) * np.einsum(
        "ij,ij->i", weights[:, earlier], weights[:, later]
    )

    def remedies() -> Iterator[ModelSpec]:
        if within:
            yield from clustering(checker, within)
        elif not order.time:
            yield from with_column(checker, telling_column(checker, 0.3))
        if order.time and not isinstance(order.time.expr, Name):  # a clock is a column
            return
        if spec.estimator is None and not (errors or spec.absorbed) and is_series:
            yield spec.using(call("ar1"))
            if serial.rho > _BEYOND_HAC:
                yield spec.using(call("ar1"), call("hac", max(round(model.n ** (1 / 3)), 1)))
        if not (errors and errors.function == "cluster"):
            lags = 1.1447 * (4 * serial.rho**2 / (1 - serial.rho**2) ** 2 * model.n) ** (1 / 3)  # Andrews (1991)
            longest = model.n // (within.distinct if within else 1)
            yield spec.using(call("hac", int(max(min(lags, longest // 4, LAG // 10), 1))))

    left = "That is beyond what `ar1` removes." if spec.estimator_name == "ar1" else ""
    return finding.adding(left, on_errors((1 + both) / (1 - both)), remedies=remedies)


def _is_lag(expr: Expr) -> bool:
    return any(isinstance(node, Call) and node.function == "lag" for node in walk(expr))


def _further_lags(checker: Checker) -> Iterator[ModelSpec]:
    """Errors that carry over are the same as one more lag of everything."""
    spec = checker.model.spec
    own = call("lag", spec.formula.left, 2)
    others = [call("lag", expr) for expr in exprs_of(*checker.cases.numbers) if not _is_lag(expr)]
    yield from (adding(spec, own), adding(spec, *others), adding(spec, own, *others))


def _apparent(checker: Checker, finding: Finding, serial: Serial) -> Finding | None:
    """Runs of residuals that a curve leaves in sorted rows."""
    if checker.evidence.features and (cause := checker.first_problem("linearity", "interaction")):
        seen = find_serial(checker.evidence.raw, serial.links)
        if seen.p_value < CLEAR["independence"] and seen.rho > CORRELATION:
            return checker.side_effect(finding, "Neighbouring rows have similar residuals", cause)
    return None


def _on_pattern(checker: Checker, pattern: Pattern, serial: Finding) -> Finding:
    """A pattern is a fault in the mean, which robust errors alone never mend."""

    rising = (own for own in checker.cases.unused if not own.levels and (np.diff(own.values) >= 0).all())
    sorted_by = next(rising, None) if pattern.term is None and pattern.kind == "break" else None

    def remedies() -> Iterator[ModelSpec]:
        if not serial.variables:
            yield from with_column(checker, telling_column(checker, 0.8 * pattern.share))
        if sorted_by and sorted_by.expr and checker.cases.complete(sorted_by.expr):
            yield adding(checker.model.spec, sorted_by.expr)
        if pattern.term is not None and checker.cases.complete(pattern.term):
            yield (revised := adding(checker.model.spec, pattern.term))
            carried = (own for own in serial.remedies() if own.formula == checker.model.spec.formula)
            yield from (replace(own, formula=revised.formula) for own in carried)
        elif pattern.kind == "season":
            yield from serial.remedies()

    share = checker.share_of(checker.cases.whitened(pattern.block), pattern.share)
    lacking = "Add a column that gives each row's time, so that a term can follow it." if pattern.term is None else ""
    return Finding(
        "independence", "problem", "", f"F test of a {pattern.kind}", pattern.statistic, pattern.p_value
    ).saying(
        pattern.message,
        f"That is {share}, and predictions and standard errors ignore it.",
        f"The rows are sorted by {sorted_by.name}." if sorted_by else lacking,
        effect=pattern.share,
        variables=columns_of(pattern.time),
        rows=pattern.rows,
        kind=pattern.kind,
        clock=serial.clock,
        about=(pattern.term,) if pattern.by_calendar and pattern.term else exprs_of(pattern.time),
        remedies=remedies,
    )
