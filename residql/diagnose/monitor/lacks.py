"""What to do about a fault in predictions: fit again on the new rows, or give the outside model what it lacks."""

from dataclasses import replace

from residql.diagnose.finding import Finding
from residql.formula.resolve import columns_in
from residql.formula.terms import label
from residql.model.held_out import Audit, OutOfSample, origin_of
from residql.syntax.expressions import Binary, Call, Expr, Formula, Name
from residql.syntax.printer import formula_text
from residql.words import listing

_FEW_VALUES = 12
_ON_SPREAD = "`smear predict` allows for this in its means and ranges, but one range for all rows would mislead."
_ADVICE = {
    "bias": "The outside model lacks a constant: its level is off.",
    "drift": "The outside model lacks whatever changes over time, such as a trend or a season.",
    "variance": _ON_SPREAD,
    "normality": "`smear predict` uses the errors' own shape; ranges that assume normal errors would mislead.",
    "outliers": "Check these rows' data. If it is right, the outside model lacks whatever sets them apart.",
    "independence": "The outside model lacks what neighbouring rows share, such as an earlier value or their group.",
}


def with_remedy(model: OutOfSample | Audit, finding: Finding) -> Finding:
    if finding.verdict not in ("problem", "unclear") or finding.cause:
        return finding
    if finding.kind == "data":
        return finding.adding(fix=f"describe {model.table.typed}")
    origin = origin_of(model)
    advice, terms = _lacked(origin, model, finding) if isinstance(origin, Audit) else ("", _unused(model, finding))
    rows = f" {model.judged_on}" if isinstance(model, OutOfSample) else ""
    if terms is None:
        usual = "smear predict" if finding.concern in ("variance", "normality") else None
        return finding.adding(advice, fix=f"plot residuals{rows}" if rows else usual)
    left, right = origin.spec.formula.left, origin.spec.formula.right
    kept = [pair for pair in right if not isinstance(origin, Audit) or isinstance(pair[1], Call)]  # less its 0
    revised = replace(origin.spec, formula=Formula(left, (*kept, *(("+", term) for term in terms))))
    fix = f"refit {formula_text(revised.formula)}" if isinstance(origin, Audit) else revised.refit_from(origin.spec)
    rows += " where none" * bool(isinstance(model, OutOfSample) and origin.spec.where and not model.where)
    return finding.adding(advice, fix=fix + rows, revision=revised)


def _as_term(model: OutOfSample | Audit, finding: Finding, expr: Expr) -> Expr:
    coded = isinstance(expr, Name) and model.table.columns[expr.name].kind == "number" and finding.concern == "groups"
    return Call("factor", (expr,)) if coded else expr


def _unused(model: OutOfSample | Audit, finding: Finding) -> list[Expr]:
    used = set(model.recipe.predictors)
    return [_as_term(model, finding, expr) for expr in finding.about if not set(columns_in(expr)) <= used]


def _lacked(audit: Audit, model: OutOfSample | Audit, finding: Finding) -> tuple[str, list[Expr] | None]:
    """In words, and as the terms that would correct the predictions for it, if any would."""
    concern, offset = finding.concern, audit.recipe.offsets[0].children[0]
    about = finding.about or tuple(map(Name, finding.variables))
    own = [expr for expr in about if not set(columns_in(expr)) <= set(columns_in(offset))]
    named = listing(map(label, own))
    if concern == "bias" or (concern == "drift" and own):
        return _ADVICE[concern], own
    if concern == "groups" and own and finding.kind == "shift":
        return f"The outside model lacks the effect of {named}.", [_as_term(model, finding, expr) for expr in own]
    if concern == "linearity" and own:
        return f"The outside model lacks some of the effect of {named}.", [_curve(model, expr) for expr in own]
    if concern == "linearity":
        return "The outside model is miscalibrated: its errors follow its own predictions.", [_curve(model, offset)]
    if concern == "interaction" and len(about) == 2:
        pair = [offset if expr not in own else expr for expr in about]
        return f"The outside model lacks the interaction of {listing(map(label, pair))}.", [Binary("*", *pair)]
    return _ADVICE.get(concern, ""), None


def _curve(model: OutOfSample | Audit, expr: Expr) -> Expr:
    values = model.evaluator(expr, model.sample.fitted.block).data
    return Call("smooth", (expr,)) if len(set(values.tolist())) > _FEW_VALUES else expr
