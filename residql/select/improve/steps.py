"""Words for each move, with what was measured for it."""

from collections.abc import Iterator, Sequence

import numpy as np

from residql.diagnose.finding import Finding
from residql.formula.terms import label, term_expr
from residql.model.spec import ModelSpec
from residql.search.candidates import Candidate
from residql.search.moves import Move, Search
from residql.search.scoring import Scored
from residql.search.spread import find_spread
from residql.select.improve.outcome import TakenMove
from residql.syntax.printer import text_of
from residql.words import listing, number

_CURVES = {
    "line": "A straight line in {} fits as well as the curve did",
    "log": "Each doubling of {} has about the same effect",
    "root": "The effect of {} tapers as it grows",
    "reciprocal": "The effect of {} levels off",
    "plateau": "The effect of {} levels off",
    "square": "The residuals curve with {}",
    "cube": "The residuals curve with {}, one way and then the other",
    "spline": "The residuals curve with {}, in a way that no simple formula follows",
    "hinge": "The slope in {} changes at one point",
    "jump": "The response jumps at one value of {}",
}


def steps_of(search: Search, spec: ModelSpec, moves: Sequence[Move], of_chance: bool) -> tuple[TakenMove, ...]:
    """From `spec`. `of_chance` says that the search was of a two-part model's chance."""
    steps, before = [], search.candidates.start
    for move in moves:
        edits, reasons = zip(*_edits(search, before, move.candidate), strict=True)
        change, reason = listing(edits, most=6), _reason(search, before, move, reasons)
        reason += " That is in the chance of a positive amount." * of_chance
        formula, statement = move.spec.formula_text, move.spec.refit_from(spec)
        steps.append(TakenMove(move.kind, change[0].upper() + change[1:], reason, formula, statement))
        before, spec = move.candidate, move.spec
    return tuple(steps)


def family_step(old: ModelSpec, new: ModelSpec, fault: Finding) -> TakenMove:
    change = f"Fit {text_of(new.formula.left)} `using {new.clause_texts()['using']}`"
    if new.estimator == old.estimator and (
        added := [part for part in new.formula.right if part not in old.formula.right]
    ):
        change = f"Add {text_of(added[0][1])}"
    return TakenMove("method", change, fault.headline, new.formula_text, new.refit_from(old))


def _edits(search: Search, before: Candidate, after: Candidate) -> Iterator[tuple[str, str]]:
    """Each difference between the two, and what it means."""
    candidates = search.candidates
    if after.scale is not before.scale:
        old, new = text_of(before.scale.left), text_of(after.scale.left)
        if after.scale.kind == "poisson":
            yield f"fit {new} `using {candidates.spec(after).clause_texts()['using']}`", ""
        else:
            yield f"model {new} in place of {old}", ""
    for effect, was, form in zip(candidates.effects, before.forms, after.forms, strict=True):
        if form is not was:
            if form.variables[: len(was.variables)] == was.variables:
                edit = f"add {' + '.join(map(text_of, form.variables[len(was.variables) :]))}"
            else:
                edit = f"use {' in place of '.join(' + '.join(map(text_of, own.variables)) for own in (form, was))}"
            yield edit, _CURVES[form.kind].format(effect.predictor.name)
    for product in after.products:
        if product not in before.products:
            pair = (candidates.effects[at].predictor for at in product[:2])
            first, second = sorted(pair, key=lambda own: bool(own.levels))
            terms = " + ".join(text_of(term_expr(term)) for term in candidates.product_terms(after, product))
            yield (
                f"add {terms}",
                f"The {'curve in' if product.curved else 'effect of'} {first.name} depends on {second.name}",
            )
    if after.spread != before.spread:
        yield f"let the variance follow {listing(map(label, after.spread))}", ""


def _reason(search: Search, before: Candidate, move: Move, reasons: Sequence[str]) -> str:
    old, new = search.scorer(before), search.scorer(move.candidate)
    said = "; ".join(
        reason if not at else reason[0].lower() + reason[1:] for at, reason in enumerate(reasons[:3]) if reason
    )
    if move.kind == "method":
        return "The mean grows by ratios, and this models its log, which zeros do not prevent."
    if move.kind == "variance":
        ratio = find_spread(search.cases, new.fit).ratio if new else 1
        wider = f": it is about {number(ratio, 2)} times wider in some rows than in others" if ratio > 1 else ""
        return f"The spread is uneven{wider}. Precise rows count for more, and intervals follow the spread."
    if not (old and new):
        return f"{said}." if said else ""
    if move.kind == "response":
        return _for_scale(old, new)
    share = 1 - new.unexplained / old.unexplained
    amount = "over 99%" if share > 0.99 else f"{number(100 * share, 2)}%"
    left = "residual variance" if move.candidate.scale.family.is_normal else "deviance"
    return f"{said}: this removes {amount} of the {left}." if share > 0 else f"{said}."


def _for_scale(old: Scored, new: Scored) -> str:
    (old_fan, old_skew), (new_fan, new_skew) = _shape_of(old), _shape_of(new)
    reasons = []
    if abs(np.log(old_fan)) > max(np.log(1.4), abs(np.log(new_fan)) + 0.15):
        reasons.append(
            f"The spread is more even: its ratio, high fitted values to low, goes from {number(old_fan, 2)} to "
            f"{number(new_fan, 2)}."
        )
    if abs(old_skew) > max(0.5, abs(new_skew) + 0.3):
        reasons.append(f"The residuals are less skewed: {round(new_skew, 1) + 0.0:.1f}, from {old_skew:.1f}.")
    return " ".join(reasons) or "The effects are straighter on this scale, and add up more simply."


def _shape_of(scored: Scored) -> tuple[float, float]:
    """The residual spread in the top third of the fitted responses over that in the bottom third, and the skewness."""
    keep = scored.fit.keep
    residual, fitted = scored.fit.residual[keep], scored.candidate.scale.chain.inverse(scored.linear[keep])
    ordered, third = residual[np.argsort(fitted)], max(len(residual) // 3, 2)
    low, high = (np.abs(part - part.mean()).mean() + 1e-300 for part in (ordered[:third], ordered[-third:]))
    centred = residual - residual.mean()
    return float(high / low), float(np.mean((centred / (centred.std() + 1e-300)) ** 3))


def untried(search: Search) -> Iterator[str]:
    """What the search could not try, and why."""
    model = search.cases.model
    name, extent, estimator = model.response.name, model.response.extent, model.spec.estimator
    if not model.family.is_normal:
        if not model.family.discrete:
            yield f"{name} was not transformed, since `{model.spec.estimator_name}` sets its scale."
    elif model.recipe.offsets:
        yield f"{name} was not transformed, since the offset is on its present scale."
    elif extent.low < 0 <= extent.high:
        yield f"No log or root of {name} was tried, since it has negative values."
    elif not search.cases.has_constant:
        yield "No logs or splines were tried, since a model with no intercept must pass through zero."
    elif extent.low == 0:
        yield f"No log of {name} was tried, since it has zeros."
    alone = {term.exprs for term in model.recipe.terms}
    numbers = (own for own in search.candidates.effects if not own.predictor.levels)
    if names := [own.predictor.name for own in numbers if own.own.variables[:1] not in alone]:
        yield f"No new form of {listing(names, 'or')} was tried, since it has no main effect to reshape."
    if estimator and estimator.function != "variance" and model.family.is_normal:
        yield f"No variance model was added, since `{estimator.function}` cannot have one."
