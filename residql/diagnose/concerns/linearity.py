"""A curve that the terms cannot follow, or a missing intercept."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from residql.diagnose.concerns.groups import limit_of
from residql.diagnose.dependence.time import season_in
from residql.diagnose.finding import VERDICTS, Finding, Verdict
from residql.diagnose.inquiry import Inquiry, inapplicable, side_effect
from residql.diagnose.phrases import columns_of, missed_by, percent
from residql.diagnose.predictors import Predictor
from residql.diagnose.revisions import adding, call, own_column, plain_column, power, rescaled, swapping
from residql.diagnose.stages.mean import Feature
from residql.diagnose.thresholds import CLEAR, SHARE, SUGGESTIVE, grade
from residql.diagnose.unused import complete
from residql.diagnose.working import Gain, Working
from residql.engine.arrays import Floats
from residql.engine.splines import NaturalSpline
from residql.model.spec import ModelSpec
from residql.syntax.expressions import Binary, Call, Expr, Formula, Number
from residql.words import listing

_METHOD = "F test of a square or a spline"
_STRONG_DRIFT = 0.7


def verdict_of(feature: Feature) -> Verdict:
    return grade(feature.concern, feature.p_value, feature.share / SHARE)


def gravest_first(features: list[Feature]) -> list[Feature]:
    return sorted(features, key=lambda feature: (VERDICTS.index(verdict_of(feature)), -feature.share))


def apart_from(inquiry: Inquiry, *predictors: Predictor) -> Working:
    """The working fit, with every feature but the one in these predictors."""
    evidence = inquiry.evidence
    others = (f.columns for f in evidence.mean.features if set(f.predictors) != set(predictors))
    return evidence.base.plus(*others)


def _bends(inquiry: Inquiry, against: Sequence[Expr]) -> list[Feature]:
    evidence = inquiry.evidence
    if not against:
        found = (*evidence.mean.features, *evidence.mean.rejected)
        return gravest_first([feature for feature in found if feature.concern == "linearity"])
    bends = []
    for predictor in map(inquiry.subject.predictor, against):
        if not predictor.levels and predictor.distinct > 2:
            fit = apart_from(inquiry, predictor).plus(inquiry.subject.weighted(predictor.contrasts))
            bends.append(evidence.search.bend(fit, predictor, len(against)))
    return gravest_first(bends)


def _intercept(inquiry: Inquiry) -> Gain | None:
    if not inquiry.subject.lacks_constant:
        return None
    base = inquiry.evidence.base
    return replace(base, columns=base.columns[:-1]).gain(base.columns[-1:])


def judge(inquiry: Inquiry, against: Sequence[Expr]) -> Finding:
    bends, offset = _bends(inquiry, against), None if against else _intercept(inquiry)
    verdict = verdict_of(bends[0]) if bends else "ok"
    if offset:
        own = grade("linearity", offset.p_value, offset.net_share / SHARE)
        if not bends or (own != "ok" and VERDICTS.index(own) <= VERDICTS.index(verdict)):
            return _on_intercept(inquiry, offset, own, bends[0] if verdict == "problem" else None)
    if not bends:
        return inapplicable("linearity", "No predictor is a number with three values or more, so none can bend.")
    first, named = bends[0], [bend.predictors[0] for bend in bends if verdict_of(bend) == verdict]
    share = first.share
    finding = Finding("linearity", verdict, "No curve is left.", _METHOD, first.gain.statistic, first.p_value, share)
    if verdict == "ok":
        return _like_a_drift(inquiry, bends, finding) or inquiry.nothing(finding, enough=8)
    finding = replace(finding, variables=columns_of(*named))
    names = listing((predictor.name for predictor in named), most=4)
    if verdict == "note":
        message = f"There is a slight curve in {names}, but it is only {percent(share)} of the residual variance."
        return replace(finding, message=message)
    if only_at_the_limit(inquiry, first):
        return side_effect(finding, f"The residuals curve with {names}", "groups")
    if len(named) == 1 and _is_a_season(inquiry, first):
        message = f"The residuals curve with {names}, but most of that comes from a season."
        return replace(finding, verdict="note", message=message, cause="independence")
    opening = "The residuals curve with" if verdict == "problem" else "The residuals may curve with"
    which = "The curve" if len(named) == 1 else f"The curve in {named[0].name}"
    message = f"{opening} {names}: {_worst(inquiry, first)}. {which} is {inquiry.of_the_variance(share)}."
    return replace(finding, message=message)


def _on_intercept(inquiry: Inquiry, gain: Gain, verdict: Verdict, bend: Feature | None) -> Finding:
    message = "Nothing calls for an intercept."
    if verdict != "ok":
        message = (
            "With no intercept the fit is forced through zero, and the rows "
            f"{'may ' * (verdict == 'unclear')}disagree: "
            f"an intercept would remove {percent(gain.net_share)} of the residual variance. Without one the "
            "slopes are biased."
        )
    if bend:
        message += f" The residuals also curve with {bend.predictors[0].name}."
    variables = columns_of(*bend.predictors) if bend else ()
    method = "F test of an intercept"
    finding = Finding("linearity", verdict, message, method, gain.statistic, gain.p_value, gain.net_share, variables)
    return inquiry.nothing(finding, enough=8) if verdict == "ok" else finding


def only_at_the_limit(inquiry: Inquiry, bend: Feature) -> bool:
    """Whether the curve is gone among the rows that are too far from a floor or a cap to meet it."""
    limit, subject = limit_of(inquiry), inquiry.subject
    if limit is None or not inquiry.first_problem("groups"):
        return False
    # The spread narrows at the limit, and weights from it would favour the very rows that are in doubt.
    fit = apart_from(inquiry, *bend.predictors).scaled(None).keeping(subject.drawn)
    edge = subject.fitted.observed[limit.positions[0]]
    expected = subject.fitted.linear + subject.unweighted(inquiry.evidence.fit.explained)
    clear = fit.keep & (np.abs(expected - edge) > 2 * inquiry.model.sigma)
    if np.count_nonzero(clear) < max(0.2 * fit.size, len(fit.columns) + 15):
        return False
    gain = fit.keeping(clear).gain(bend.tested)
    return gain.p_value > CLEAR["linearity"] or gain.net_share < SHARE


def _like_a_drift(inquiry: Inquiry, bends: list[Feature], finding: Finding) -> Finding | None:
    """Removing a strong serial correlation also removes a slow curve, so finding none then says little."""
    evidence = inquiry.evidence
    if evidence.base.rho < _STRONG_DRIFT:
        return None
    plain = evidence.base.correlated(0.0)
    largest = max((evidence.search.bend(plain, bend.predictors[0]) for bend in bends), key=lambda bend: bend.share)
    if largest.share < 4 * SHARE:
        return None
    message = (
        f"The residuals may curve with {largest.predictors[0].name}: a curve would explain {percent(largest.share)} "
        "of their variance, but errors that drift as these do can draw one."
    )
    return replace(finding, verdict="unclear", message=message, variables=columns_of(*largest.predictors))


def _is_a_season(inquiry: Inquiry, bend: Feature) -> bool:
    """A spline can follow a few cycles, but would not carry them on."""
    if (season := season_in(inquiry, bend.predictors[0])) is None:
        return False
    fit = apart_from(inquiry, *bend.predictors).plus(inquiry.subject.weighted(season.block))
    gain = fit.gain(bend.tested)
    return gain.p_value > CLEAR["linearity"] or gain.net_share < max(SHARE, bend.share / 3)


def _worst(inquiry: Inquiry, bend: Feature) -> str:
    """Where a smooth of the residuals strays most, leaving aside the farthest rows, where it is least sure."""
    (predictor,), subject, keep = bend.predictors, inquiry.subject, inquiry.evidence.base.keep
    line = subject.weighted(np.array([np.ones(len(keep)), predictor.standard]))
    missed = subject.unweighted(Working(np.concatenate([line, bend.tested]), subject.residual, keep).explained)
    inner = keep & (np.abs(predictor.ranks - 0.5) < 0.48)
    at = int(np.argmax(np.abs(missed) * inner))
    return f"near {predictor.name} = {predictor.spelled_at(at)}, {missed_by(inquiry.model, missed[at])}"


def remedies(inquiry: Inquiry, against: Sequence[Expr]) -> Iterator[ModelSpec]:
    spec, bends = inquiry.model.spec, _bends(inquiry, against)
    wanted = "problem" if any(verdict_of(bend) == "problem" for bend in bends) else "unclear"
    predictors = [bend.predictors[0] for bend in bends if verdict_of(bend) == wanted][:5]
    if (offset := _intercept(inquiry)) and offset.p_value < SUGGESTIVE:
        right = tuple(pair for pair in spec.formula.right if pair[1] != Number(0.0))
        spec = replace(spec, formula=Formula(spec.formula.left, right))
        yield spec
    if not predictors:
        return
    if any(p not in inquiry.subject.predictors for p in predictors):
        predictors = [p for p in predictors if p.expr and complete(inquiry.subject, p.expr)]
    simple = flexible = spec
    for predictor in predictors:
        simple = _reshaped(simple, predictor, _best_form(inquiry, predictor))
        flexible = _reshaped(flexible, predictor, "smooth" if predictor.distinct > 8 else "factor")
    if inquiry.model.method.link.steps:  # working residuals exaggerate a curve, so the screen asks for too much
        yield reduce(lambda revised, predictor: _reshaped(revised, predictor, "square"), predictors, spec)
    yield simple
    yield from rescaled(inquiry)
    yield flexible


def _best_form(inquiry: Inquiry, predictor: Predictor) -> str:
    """The simplest form that leaves little more than the best one does."""
    subject, expr, z = inquiry.subject, predictor.expr, predictor.standard
    assert expr is not None
    fit = apart_from(inquiry, predictor)
    added: dict[str, list[Floats]] = {"square": [z, z * z], "cube": [z, z * z, z**3]}
    for df in (4, 6, 9):
        knots = np.unique(predictor.quantiles(np.linspace(0, 1, df + 1)))
        if len(knots) > df and fit.df > 4 * df and predictor.distinct > 2 * df:
            added[f"spline {df}"] = list(NaturalSpline(knots).basis(predictor.values).T)
    gains = {form: fit.gain(subject.weighted(np.array(rows))) for form, rows in added.items()}
    left = {form: (fit.sse * (1 - gain.share), float(gain.df)) for form, gain in gains.items() if gain.df}
    at, lowest = own_column(subject, expr), subject.lowest(expr)
    if at is not None and plain_column(subject, expr) and lowest >= 0:
        # The response here is a residual, so the part that the old column explained must be put back.
        line = subject.x[at] * inquiry.model.coefficients[at] / inquiry.model.sigma
        without = replace(fit, columns=np.delete(fit.columns, at, axis=0), response=fit.response + line)
        forms = {"log": np.log, "sqrt": np.sqrt, "reciprocal": np.reciprocal} if lowest > 0 else {"sqrt": np.sqrt}
        for form, function in forms.items():
            gain = without.gain(subject.weighted(function(predictor.values)[None, :]))
            left[form] = without.sse * (1 - gain.share), 0 if form == "log" else 0.7
    # Past a few hundred rows a further term must earn its place by its size, not by its significance.
    price = max(4 / fit.df, 0.012)
    costs = {form: np.log(sse + 1e-12 * fit.sse) + price * df for form, (sse, df) in left.items()}
    return min(costs, key=costs.__getitem__, default="smooth")


def _reshaped(spec: ModelSpec, predictor: Predictor, form: str) -> ModelSpec:
    expr = predictor.expr
    assert expr is not None
    curves = [part for _, part in spec.formula.right if isinstance(part, Call) and part.arguments[:1] == (expr,)]
    curves = [part for part in curves if part.function in ("spline", "smooth", "poly")]
    if form in ("square", "cube"):
        if not curves:
            return adding(spec, expr, *(power(expr, k) for k in range(2, 3 if form == "square" else 4)))
        form = "smooth"
    function, *df = form.split()
    new = Binary("/", Number(1.0), expr) if form == "reciprocal" else call(function, expr, *map(float, df))
    if function in ("spline", "smooth") and isinstance(expr, Call) and expr.function == "I":
        new = call(function, expr.arguments[0], *map(float, df))
    replaced = {*curves, *(power(expr, k) for k in range(2, 10))}
    right = tuple(pair for pair in spec.formula.right if pair[1] not in replaced)
    trimmed = replace(spec, formula=Formula(spec.formula.left, right))
    swapped = swapping(trimmed, {expr: new})
    return swapped if swapped != trimmed else adding(trimmed, new)
