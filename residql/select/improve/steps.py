"""Tells the way from a model to its revision, with what was measured for each change."""

from collections.abc import Iterator

import numpy as np

from residql.formula.terms import label, term_expr
from residql.model.spec import ModelSpec
from residql.select.improve.judge import Judge, Trial
from residql.select.improve.outcome import Step, StepKind
from residql.select.improve.space import Draft
from residql.syntax.printer import formula_text, text_of
from residql.words import listing, number

_CURVES = {
    "line": "A straight line in {} fits better than the curve did",
    "log": "Each doubling of {} has about the same effect",
    "root": "The effect of {} tapers as it grows",
    "reciprocal": "The effect of {} levels off",
    "plateau": "The effect of {} levels off",
    "growth": "The effect of {} compounds as it grows",
    "square": "The residuals curve with {}",
    "cube": "The residuals curve with {}, one way and then the other",
    "spline": "The residuals bend with {}, and a spline follows that best",
    "jump": "The response jumps at one value of {}",
    "hinge": "The slope of {} changes at one point",
}


def spread_ratio(judge: Judge, trial: Trial) -> float:
    """How many times wider the added variance terms make the widest rows than the narrowest."""
    plain = judge.trial(trial.draft.evenly_spread, trial)
    low, high = np.quantile(trial.found.variance / (plain.found.variance if plain else 1), [0.05, 0.95])
    return float(np.sqrt(high / low))


def steps_to(judge: Judge, best: Trial, written: Draft, start: ModelSpec) -> tuple[Step, ...]:
    """`written` is the best's draft, less any variance terms that are too slight to write."""
    steps = []
    if (base := judge.space.original) != start:
        reason = (
            f"{judge.bench.model.response.name} has zeros, so it has no log, but its mean grows by ratios. This models "
            "the log of the mean itself."
        )
        change = f"Fit {text_of(base.formula.left)} `using {base.clause_texts()['using']}`"
        steps.append(Step("method", change, reason, formula_text(base.formula), base.refit_from(start)))
        start = base
    for kind, draft, change, reason in _changes(judge, best, written):
        spec = judge.space.spec(draft)
        if spec != start:
            steps.append(Step(kind, change, reason, formula_text(spec.formula), spec.refit_from(start)))
        start = spec
    return tuple(steps)


def _changes(judge: Judge, best: Trial, goal: Draft) -> Iterator[tuple[StepKind, Draft, str, str]]:
    space = judge.space
    draft = space.start._replace(scale=goal.scale)
    if goal.scale:
        old, new = (text_of(space.scales[at].left) for at in (0, goal.scale))
        yield "response", draft, f"Model {new} in place of {old}", _for_scale(judge, best)
    shares = {at: _share(judge, best, space.reformed(best.draft, at, 0)) for at, form in enumerate(goal.forms) if form}
    for at in sorted(shares, key=lambda at: -shares[at]):
        predictor, draft = space.predictors[at], space.reformed(draft, at, goal.forms[at])
        own, form = predictor.forms[0].variables, predictor.forms[goal.forms[at]]
        if form.variables[: len(own)] == own:
            change = f"Add {listing(map(text_of, form.variables[len(own) :]))}"
        else:
            change = f"Use {' + '.join(map(text_of, form.variables))} in place of {' + '.join(map(text_of, own))}"
        yield "predictor", draft, change, _with_share(_CURVES[form.kind].format(label(predictor.core)), shares[at])
    for cross in goal.crosses:
        draft = draft._replace(crosses=(*draft.crosses, cross))
        first, second = (space.predictors[at] for at in cross[:2])
        if first.spreads[-1].kind == "levels" or space.bench.values(first.core).kind == "text":
            first, second = second, first
        said = f"The {'curve in' if cross.depth else 'effect of'} {label(first.core)} depends on {label(second.core)}"
        others = tuple(c for c in best.draft.crosses if set(c[:2]) != set(cross[:2]) or c.depth < cross.depth)
        reason = _with_share(said, _share(judge, best, best.draft._replace(crosses=others)))
        yield "interaction", draft, f"Add {text_of(term_expr(space.cross_term(goal, cross)))}", reason
    if any(goal.spreads):
        names = listing(label(p.core) for p, at in zip(space.predictors, goal.spreads, strict=True) if at)
        reason = (
            f"The spread changes with {names}: it is about {number(spread_ratio(judge, best), 2)} times wider in some "
            "rows than in others. Precise rows now count for more, and intervals follow the spread."
        )
        added = listing(text_of(term[0]) for term in space.added_spread(goal))
        yield "variance", goal, f"Let the variance follow {added}", reason


def _share(judge: Judge, best: Trial, without: Draft) -> float:
    """Of the residual variance, were everything else revised."""
    other = judge.trial(without, best)
    return float(-np.expm1(min(best.found.deviance - other.found.deviance, 0) / judge.bench.n)) if other else 0.0


def _with_share(said: str, share: float) -> str:
    amount = "over 99%" if share > 0.99 else f"{number(100 * share, 2)}%"
    return f"{said}: this removes {amount} of the residual variance." if share > 0 else f"{said}."


def _for_scale(judge: Judge, best: Trial) -> str:
    (old_fan, old_skew), (new_fan, new_skew) = (
        _shape_of(judge, trial) for trial in (judge.start, judge.trial(best.draft.evenly_spread, best) or best)
    )
    reasons = []
    if abs(np.log(old_fan)) > max(np.log(1.4), abs(np.log(new_fan)) + 0.15):
        reasons.append(
            f"The spread is more even: its ratio, high fitted values to low, goes from {number(old_fan, 2)} to "
            f"{number(new_fan, 2)}."
        )
    if abs(old_skew) > max(0.5, abs(new_skew) + 0.3):
        reasons.append(f"The residuals are less skewed: {round(new_skew, 1) + 0.0:.1f}, from {old_skew:.1f}.")
    return " ".join(reasons) or "The effects are straighter on this scale, and add up more simply."


def _shape_of(judge: Judge, trial: Trial) -> tuple[float, float]:
    """The residual spread in the top third of the fitted responses over that in the bottom third, and the skewness."""
    found, scale = trial.found, judge.space.scales[trial.draft.scale]
    fitted = judge.target(trial.draft.scale).values - found.residual * found.miss_sd
    residual = np.clip(found.residual, -6, 6)
    ordered = residual[np.argsort(fitted if scale.transform.increasing else -fitted)]
    third = max(len(ordered) // 3, 2)
    low, high = (np.abs(part - part.mean()).mean() + 1e-9 for part in (ordered[:third], ordered[-third:]))
    centred = residual - residual.mean()
    return float(high / low), float(np.mean(centred**3) / (centred.std() ** 3 + 1e-300))
