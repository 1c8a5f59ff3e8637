"""An unused column, or a date's weekend or month, explains the residuals."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from residql.diagnose.finding import Finding
from residql.diagnose.inquiry import Inquiry, inapplicable, too_little_left
from residql.diagnose.phrases import columns_of, percent
from residql.diagnose.revisions import adding, call
from residql.diagnose.thresholds import CLEAR, SHARE
from residql.diagnose.unused import Unused, complete, forms_of, weighed
from residql.model.spec import ModelSpec
from residql.syntax.expressions import Expr
from residql.words import listing


def _candidates(inquiry: Inquiry, against: Sequence[Expr]) -> list[Unused]:
    if not against:
        return inquiry.unused
    forms = [form for expr in against for form in forms_of(inquiry.subject, expr)]
    return weighed(inquiry.subject, inquiry.evidence, forms)


def _telling(candidates: list[Unused]) -> list[Unused]:
    """The best form of each column."""
    best: dict[tuple[str, ...], Unused] = {}
    for unused in candidates:
        if unused.p_value < CLEAR["omitted"] and unused.share >= SHARE:
            best.setdefault(unused.predictor.columns, unused)
    return list(best.values())


def judge(inquiry: Inquiry, against: Sequence[Expr]) -> Finding:
    if not (candidates := _candidates(inquiry, against)):
        return inapplicable("omitted", "There is no unused column to try.")
    if inquiry.evidence.noiseless:
        return too_little_left("omitted")
    telling = _telling(candidates)
    first = (telling or candidates)[0]
    message, method = "No unused column explains the residuals.", "F test of each unused column"
    finding = Finding("omitted", "ok", message, method, first.statistic, first.p_value, first.share)
    if not telling:
        return inquiry.nothing(finding)
    message = f"{first.predictor.name} is not in the model, and explains {_share(inquiry, first)}."
    if others := [unused.predictor.name for unused in telling[1:]]:
        message += f" {listing(others, most=3)} {'explains' if len(others) == 1 else 'explain'} some too."
    if inquiry.subject.values(first.expr).absent.any():
        message += " It has gaps, so adding it would lose rows."
    elif first.predictor.kind == "number":
        message += " Add it unless it is itself a result of the response."
    return replace(finding, verdict="note", message=message, variables=columns_of(*(u.predictor for u in telling)))


def _share(inquiry: Inquiry, unused: Unused) -> str:
    """Of the model's own residuals where that says as much, since a reader can check it by refitting."""
    if unused.grouping:
        return f"{percent(unused.share)} of the residual variance"
    plain = inquiry.evidence.raw.gain(inquiry.subject.weighted(unused.predictor.contrasts)).net_share
    return f"{percent(plain)} of the residual variance" if plain >= SHARE else inquiry.of_the_variance(unused.share)


def remedies(inquiry: Inquiry, against: Sequence[Expr]) -> Iterator[ModelSpec]:
    first, spec = _telling(_candidates(inquiry, against))[0], inquiry.model.spec
    if not complete(inquiry.subject, first.expr):
        return
    if not first.grouping:
        yield adding(spec, first.expr)
    elif spec.estimator is None:
        yield spec.using(call("random", first.expr))
