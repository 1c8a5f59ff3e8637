"""One predictor's effect depends on another."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from residql.diagnose.concerns.linearity import apart_from, gravest_first, only_at_the_limit, verdict_of
from residql.diagnose.finding import Finding
from residql.diagnose.inquiry import Inquiry, inapplicable, side_effect
from residql.diagnose.phrases import columns_of
from residql.diagnose.revisions import adding, own_column, rescaled
from residql.diagnose.stages.mean import Feature
from residql.diagnose.unused import complete
from residql.model.spec import ModelSpec
from residql.syntax.expressions import Binary, Expr
from residql.words import listing, number

_MOST_PARTNERS = 30
_MOST_LEVELS = 30


def _products(inquiry: Inquiry, against: Sequence[Expr]) -> list[Feature]:
    evidence, subject = inquiry.evidence, inquiry.subject
    if not against:
        found = (*evidence.mean.features, *evidence.mean.rejected)
        return gravest_first([feature for feature in found if feature.concern == "interaction"])
    named = [p for p in map(subject.predictor, against) if p.distinct > 1 and len(p.levels) <= _MOST_LEVELS]
    partners = named if len(against) > 1 else evidence.search.crossable[:_MOST_PARTNERS]
    pairs = list({frozenset([a, b]): (a, b) for a in partners for b in named if a.columns != b.columns}.values())
    main_effects = [subject.weighted(p.contrasts) for p in named if p not in subject.predictors]
    products = [
        evidence.search.product(apart_from(inquiry, *pair).plus(*main_effects), *pair, len(pairs)) for pair in pairs
    ]
    return gravest_first([product for product in products if product.gain.df])


def judge(inquiry: Inquiry, against: Sequence[Expr]) -> Finding:
    products = _products(inquiry, against)
    if not products:
        if inquiry.evidence.search.pairs and not against:
            return Finding("interaction", "skipped", "There are too few rows to cross the predictors.")
        return inapplicable("interaction", "No pair of predictors is left to cross.")
    first = products[0]
    verdict, share = verdict_of(first), first.share
    message, method = "No pair of predictors interacts.", "F test of a product"
    finding = Finding("interaction", verdict, message, method, first.gain.statistic, first.p_value, share)
    if verdict == "ok":
        return inquiry.nothing(finding)
    named = [product for product in products if verdict_of(product) == verdict]
    if only_at_the_limit(inquiry, first):
        return side_effect(finding, f"{listing(p.name for p in first.predictors)} seem to interact", "groups")
    one, other = sorted(first.predictors, key=lambda predictor: (bool(predictor.levels), predictor.distinct == 2))
    depends = {"problem": "depends", "unclear": "may depend", "note": "depends a little"}[verdict]
    message = (
        f"The effect of {one.name} {depends} on {other.name}{_slopes(inquiry, first)}. "
        f"That is {inquiry.of_the_variance(share)}."
    )
    if further := [":".join(predictor.name for predictor in product.predictors) for product in named[1:]]:
        message += f" Likewise {listing(further, most=3)}."
    return replace(finding, message=message, variables=columns_of(*(p for each in named for p in each.predictors)))


def _slopes(inquiry: Inquiry, product: Feature) -> str:
    """The slope of a number at the two ends of its partner, where it has just one slope now."""
    subject, model = inquiry.subject, inquiry.model
    one, other = sorted(product.predictors, key=lambda predictor: (bool(predictor.levels), predictor.distinct == 2))
    at = own_column(subject, one.expr)
    uses = sum(variable.base == one.expr for term in model.recipe.terms for variable in term.variables)
    if one.levels or at is None or uses > 1 or other not in subject.predictors:
        return ""
    fit = inquiry.evidence.base.plus(subject.weighted(subject.fitted.x[:, at] * other.contrasts))
    changes = np.zeros(len(fit.columns))
    changes[fit.solution.kept] = fit.solution.coefficients[:, 0] * model.sigma
    slopes = model.coefficients[at] + changes[at] + changes[-len(other.contrasts) :] @ other.contrasts
    if other.levels or other.distinct == 2:
        ends = [int(np.argmin(slopes)), int(np.argmax(slopes))]
    else:
        ends = [int(np.argmin(np.abs(other.ranks - share))) for share in (0.1, 0.9)]
    first, second = (f"{number(slopes[end], 3)} where {other.name} is {other.spelled_at(end)}" for end in ends)
    return f": its slope is {first}, and {second}"


def remedies(inquiry: Inquiry, against: Sequence[Expr]) -> Iterator[ModelSpec]:
    products, spec = _products(inquiry, against), inquiry.model.spec
    variables = {variable.expr for variable in inquiry.model.recipe.variables}
    for product in [each for each in products if verdict_of(each) == verdict_of(products[0])][:3]:
        first, second = (predictor.expr for predictor in product.predictors)
        assert first is not None
        assert second is not None
        fresh = [p.expr for p in product.predictors if p.expr and p not in inquiry.subject.predictors]
        if all(complete(inquiry.subject, expr) for expr in fresh):
            alone = {term.exprs for term in inquiry.model.recipe.terms}
            lower = [expr for expr in (first, second) if expr in fresh or (expr in variables and (expr,) not in alone)]
            spec = adding(spec, *lower, Binary(":", first, second))
    yield spec
    yield from rescaled(inquiry)
