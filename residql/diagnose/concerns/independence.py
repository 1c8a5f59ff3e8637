"""Residuals that resemble their neighbours: in row order, in time, in a group or in space."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from residql.diagnose.dependence.found import Dependence
from residql.diagnose.dependence.grouped import in_groups
from residql.diagnose.dependence.space import in_space
from residql.diagnose.dependence.time import in_row_order, in_time
from residql.diagnose.finding import Finding
from residql.diagnose.inquiry import Inquiry, side_effect, too_little_left
from residql.errors import ResidqlError
from residql.model.spec import ModelSpec
from residql.syntax.expressions import Expr

_HINT = "write `vs TIME`, `vs GROUP`, `vs GROUP, TIME`, or two coordinates as in `vs long, lat`"


def _dependence(inquiry: Inquiry, against: Sequence[Expr]) -> Dependence:
    if not against:
        return in_row_order(inquiry)
    if len(against) > 2:
        raise ResidqlError("independence is checked against one column or two", _HINT, against[2].span)
    first, *others = sorted(map(inquiry.subject.predictor, against), key=lambda predictor: not predictor.levels)
    if not others:
        repeated = first.distinct <= len(first.values) / 2
        return in_groups(inquiry, first) if first.levels or repeated else in_time(inquiry, first)
    (second,) = others
    if second.levels:
        raise ResidqlError(f"`{first.name}` and `{second.name}` are both categories", _HINT, against[1].span)
    if first.kind == "date":
        first, second = second, first
    if first.levels or second.kind == "date":
        return in_time(inquiry, second, within=first)
    return in_space(inquiry, first, second)


def judge(inquiry: Inquiry, against: Sequence[Expr]) -> Finding:
    found = _dependence(inquiry, against)
    finding, sandwich = found.finding, inquiry.model.sandwich
    if inquiry.evidence.noiseless:
        return too_little_left("independence")
    if finding.verdict == "ok":
        return inquiry.nothing(finding)
    if finding.verdict not in ("problem", "unclear"):
        return finding
    if not inquiry.model.method.link.steps and (cause := inquiry.distorted_by()):
        return side_effect(finding, "Neighbouring rows have similar residuals", cause, sure=False)
    if sandwich and found.answered:
        message = f"{finding.message} The standard errors ({sandwich.label}) allow for this; {found.still}."
        return replace(finding, verdict="note", message=message)
    return replace(finding, message=f"{finding.message} {found.consequence}".strip())


def remedies(inquiry: Inquiry, against: Sequence[Expr]) -> Iterator[ModelSpec]:
    return _dependence(inquiry, against).remedies()
