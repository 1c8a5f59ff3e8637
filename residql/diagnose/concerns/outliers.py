"""A few rows far from the pattern of the rest."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from residql.diagnose.checker import Checker, too_little_left
from residql.diagnose.concerns.influence import advised, pulling, tips_of_curves
from residql.diagnose.concerns.normality import tail_of
from residql.diagnose.concerns.omitted import marking_strays, with_column
from residql.diagnose.finding import Finding
from residql.diagnose.mistakes import on_codes
from residql.diagnose.phrases import logs_named, sentence
from residql.diagnose.thresholds import GLARING
from residql.diagnose.without import Removal, every_row_like, removal
from residql.engine.arrays import Integers, Mask
from residql.engine.distributions import t_two_sided
from residql.search.link import on_normal_scale
from residql.search.significance import ALLOWED_FOR, CLEAR, SUGGESTIVE
from residql.search.strays import FAR, likeliest_subset
from residql.syntax.expressions import Expr
from residql.words import counted, number

_METHOD = "generalised ESD test"
_GROSS = 4.5  # SDs, short of which a row is a problem only if it sways the fit
_GAP = 2.5  # a row this many times as far out as the next is no part of a tail


def judge(checker: Checker, against: Sequence[Expr]) -> Finding:
    if coded := on_codes(checker, "outliers"):
        return coded
    evidence, strays = checker.evidence, checker.evidence.strays
    if evidence.rival and len(evidence.rival.rows) and not checker.once(pulling):
        return _on_rival(checker, evidence.rival.rows)
    if not len(strays.positions):
        return too_little_left("outliers") if evidence.noiseless else _none_found(checker)
    chosen, cause = np.ones(len(strays.positions), dtype=bool), None
    for concern, explained in _other_causes(checker):
        if chosen.any() and not (chosen := chosen & ~explained).any():
            cause = concern
    # A wrong form makes moderate outliers of its own, so beside one only a gross outlier is sure.
    in_doubt = checker.first_problem("linearity", "interaction", "variance")
    clear = chosen & (strays.p_values < CLEAR["outliers"] * (GLARING if in_doubt else 1))
    strays = strays if cause else strays.where(clear if clear.any() else chosen)
    size = float(np.nan_to_num(np.abs(_studentized(checker)[strays.positions])).max())
    finding = Finding(
        "outliers", "problem" if clear.any() else "unclear", "", _METHOD, size, float(strays.p_values[0]), size
    )
    if not cause and not clear.any() and size < FAR and evidence.base.scale is not None:
        return _none_found(checker)  # far only for the narrow end of a fan, and not clearly even there
    if cause == "influence":
        return checker.side_effect(
            replace(finding, rows=checker.finding(cause).rows), "Some rows lie far from the rest", cause
        )
    if cause:
        return _put_down_to(checker, finding, strays.positions, cause)
    if marking := checker.once(marking_strays):
        rows = checker.cases.rows[strays.positions]
        return finding.saying(
            f"{counted(len(rows), 'row')} lie far out, but {marking[0].predictor.name} accounts for them.",
            rows=tuple(rows.tolist()),
            remedies=lambda: with_column(checker, marking[0]),
        )
    without = removal(checker, every_row_like(checker, strays.positions))
    if not without.matters and size < _GROSS:
        finding = replace(finding, verdict="unclear")
    hidden = size < FAR and len(strays.positions) > 1  # they draw the fit to themselves, which `huber` would not resist
    finding = finding.saying(*_described(checker, strays.positions[0], without.rows))
    return advised(checker, finding, strays.positions, without, "mm" if hidden else "huber")


def _studentized(checker: Checker) -> np.ndarray:
    cases = checker.cases
    return cases.fitted.influence.studentized if checker.model.family.is_normal else cases.scores


def _other_causes(checker: Checker) -> list[tuple[str, Mask]]:
    """Each fault that accounts for some of the strays, and which."""
    strays, pulled = checker.evidence.strays, checker.once(pulling)
    found = [("influence", strays.among(pulled[0]))] if pulled else []
    found.append(("linearity", tips_of_curves(checker)))
    tail, fit = checker.once(tail_of), on_normal_scale(checker.cases, checker.evidence.fit)
    sizes = np.append(np.abs(strays.distances), np.abs(fit.standardized).max())
    in_a_tail = np.arange(len(sizes) - 1) > np.flatnonzero(sizes[:-1] > _GAP * sizes[1:]).max(initial=-1)
    if checker.first_problem("groups"):
        found.append(("groups", in_a_tail))
    elif checker.once(marking_strays):
        return found
    elif (tail.verdict == "problem" and not tail.needs_its_tip) or not checker.model.family.is_normal:
        found.append(("normality", in_a_tail & (strays.distances * tail.side >= 0)))
    return found


def _put_down_to(checker: Checker, finding: Finding, positions: Integers, cause: str) -> Finding:
    """A sample cannot count the rows in a tail, so then only the farthest is named."""
    rows = checker.cases.rows[positions[:1] if checker.cases.is_sample else positions]
    others = ", among others," if checker.cases.is_sample and len(positions) > 1 else ""
    far = f"{sentence(checker.named(rows))}{others} {'lies' if len(rows) == 1 else 'lie'} far out"
    finding = replace(finding, rows=tuple(rows.tolist()))
    if cause != "normality":
        return checker.side_effect(finding, far, cause)
    if checker.model.family.is_normal:
        return finding.saying(f"{far}, but no farther than a long tail reaches.", verdict="note", cause=cause)
    advice = "" if checker.model.sandwich else "`using hc3` gives standard errors that allow for it."
    return finding.saying(f"{far}, in a longer tail than this family has.", advice, verdict="note")


def _none_found(checker: Checker) -> Finding:
    """The farthest row on screen may have come into line under a curve, a fan or another scale."""
    sizes, model, logs = np.nan_to_num(np.abs(_studentized(checker))), checker.model, checker.evidence.logs
    at = np.argmax(sizes, keepdims=True)
    worst = float(sizes.max())
    p_value = min(model.n * float(t_two_sided(worst, min(max(model.df_residual - 1, 1), 40))), 1.0)
    finding = Finding("outliers", "ok", "No row stands apart from the rest.", _METHOD, worst, p_value, worst)
    if p_value >= ALLOWED_FOR or checker.evidence.codes:
        return _doubtful(checker, finding) or checker.nothing(finding, enough=8)
    tail = ["normality"] * (checker.once(tail_of).verdict == "problem")
    for cause in (checker.first_problem("variance", "linearity", "interaction"), *tail):
        if cause:
            return _put_down_to(checker, finding, at, cause)
    rows = checker.cases.rows[at]
    other = f"it would be in line with {logs_named(model, logs)}" if logs else "a slight curve or fan could explain it"
    return finding.saying(
        *_described(checker, int(at[0]), rows),
        f"That may be a mistake, but {other}.",
        verdict="unclear",
        rows=tuple(rows.tolist()),
        fix=Removal(rows, 0, ()).statement,
    )


def _on_rival(checker: Checker, positions: Integers) -> Finding:
    without = removal(checker, every_row_like(checker, positions))
    finding = Finding("outliers", "unclear", rows=tuple(without.rows.tolist()), fix=without.statement)
    bend = "a curve or an interaction would explain that about as well"
    return finding.saying(f"{sentence(checker.named(without.rows))} may be at fault, but {bend}.", without.said)


def _doubtful(checker: Checker, finding: Finding) -> Finding | None:
    """A few rows that stand apart together, though none does so clearly alone."""
    evidence = checker.evidence
    if not checker.model.family.is_normal or checker.first_problem("linearity", "interaction", "variance", "groups"):
        return None
    positions, p_value = likeliest_subset(evidence.base.whitened(None))
    if p_value >= SUGGESTIVE or checker.once(tail_of).verdict == "problem":
        return None
    without = removal(checker, checker.cases.rows[positions])
    lie = "lies" if len(positions) == 1 else "lie"
    finding = replace(finding, verdict="unclear", method="F test of a subset of rows", p_value=p_value)
    finding = finding.saying(f"{sentence(checker.named(without.rows))} {lie} apart from a fit to the others.")
    return advised(checker, finding, positions, without, "mm")


def _described(checker: Checker, at: int, rows: Integers) -> list[str]:
    cases, model, fit = checker.cases, checker.model, checker.evidence.fit
    expected = cases.fitted.linear + cases.unweighted(fit.keeping(fit.keep & (cases.rows != cases.rows[at])).explained)
    usual = float(model.scale.inverse(expected[at : at + 1])[0])
    values = f"{model.response.name} is {number(float(cases.response[at]))}"
    values += f" where the other rows suggest {number(usual, 3)}" if np.isfinite(usual) else ""
    if model.family.is_normal and abs(own := float(_studentized(checker)[at])) < 1e6:
        values += f" (studentized residual {number(own, 2)})"
    if len(rows) == 1:
        return [f"{sentence(checker.named(rows))} lies far out: {values}."]
    first = f"{counted(len(rows), 'row')} lie far out: {checker.named(rows)}."
    return [
        first if len(rows) > 5 else f"{sentence(checker.named(rows))} lie far out.",
        f"In row {cases.rows[at]}, {values}.",
    ]
