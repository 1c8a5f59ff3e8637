"""One predictor's effect depends on another."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from residql.diagnose.checker import Checker, inapplicable
from residql.diagnose.concerns.groups import only_at_the_limit
from residql.diagnose.concerns.linearity import doubt, graded, rival_rows
from residql.diagnose.finding import Finding
from residql.diagnose.phrases import columns_of, exprs_of, percent
from residql.model.spec import ModelSpec
from residql.search.edits import adding
from residql.search.mean import Feature
from residql.search.rows import Explanatory
from residql.search.significance import CLEAR
from residql.syntax.expressions import Binary, Expr
from residql.words import listing, number


def _products(checker: Checker, against: Sequence[Expr]) -> list[Feature]:
    evidence, cases = checker.evidence, checker.cases
    if not against:
        return [own for own in (*evidence.features, *evidence.mean.rejected) if own.concern == "interaction"]
    named = [own for own in map(cases.predictor, against) if own.distinct > 1 and len(own.levels) < evidence.fit.df / 4]
    named = [own for own in named if len(own.levels) ** 2 * len(cases.rows) < 1e9]  # each level's mean is a column
    partners = named if len(against) > 1 else cases.predictors
    pairs = list({frozenset([a, b]): (a, b) for a in partners for b in named if a.columns != b.columns}.values())
    main_effects = [cases.whitened(own.contrasts) for own in named if own not in cases.predictors]
    shared, found = evidence.fit.plus(*main_effects), []
    for pair in pairs:
        is_feature = any(set(own.predictors) == set(pair) for own in evidence.features)
        fit = evidence.apart_from(*pair).plus(*main_effects) if is_feature else shared
        found.append(evidence.search.product(fit, *pair, len(pairs)))
    return [own for own in found if own.gain.df]


def judge(checker: Checker, against: Sequence[Expr]) -> Finding:
    if not (products := graded(checker, _products(checker, against))):
        if checker.evidence.search.crossable.any() and not against:
            return Finding("interaction", "skipped", "There are too few rows to cross the predictors.")
        return inapplicable("interaction", "No pair of predictors is left to cross.")
    verdict, first = products[0]
    finding = Finding(
        "interaction", verdict, "", "F test of a product", first.gain.statistic, first.p_value, first.share
    )
    if verdict == "ok":
        slight = first.p_value < CLEAR["interaction"]
        said = "Any interaction is too slight to matter." if slight else "No pair of predictors interacts."
        return checker.nothing(finding.saying(said))
    named = [product for own, product in products if own == verdict]
    one, other = sorted(first.predictors, key=lambda predictor: (bool(predictor.levels), predictor.distinct == 2))
    finding = replace(finding, variables=columns_of(*(own for each in named for own in each.predictors)))
    if only_at_the_limit(checker, first):
        return checker.side_effect(finding, f"{one.name} and {other.name} seem to interact", "groups")
    depends = {"problem": "depends", "unclear": "may depend", "note": "depends a little"}[verdict]
    share = f"{percent(first.share)} of the residual variance"
    further = [":".join(predictor.name for predictor in product.predictors) for product in named[1:]]
    return finding.saying(
        f"The effect of {one.name} {depends} on {other.name}{_slopes(checker, first, one, other)}.",
        f"That is {share if first.by_level else checker.share_of(first.tested, first.share)}.",
        f"Likewise {listing(further, most=3)}." if further else "",
        doubt(checker, first),
        rival_rows(checker),
        about=exprs_of(*first.predictors),
        remedies=lambda: _crossed(checker, named),
    )


def _slopes(checker: Checker, product: Feature, one: Explanatory, other: Explanatory) -> str:
    """The slope of a number at the two ends of its partner, where it has just one slope now."""
    cases, model, at = checker.cases, checker.model, checker.cases.own_column(one.expr)
    uses = sum(variable.base == one.expr for term in model.recipe.terms for variable in term.variables)
    if one.levels or at is None or uses > 1 or other not in cases.predictors or product.by_level:
        return ""
    plain = checker.evidence.raw.keeping(checker.evidence.base.keep)
    changes = plain.plus(cases.whitened(cases.fitted.x[:, at] * other.contrasts)).coefficients * model.sigma
    slopes = model.coefficients[at] + changes[at] + changes[-len(other.contrasts) :] @ other.contrasts
    if other.levels or other.distinct == 2:
        ends = [int(np.argmin(slopes)), int(np.argmax(slopes))]
    else:
        ends = [int(np.argmin(np.abs(other.ranks - share))) for share in (0.1, 0.9)]
    first, second = (f"{number(slopes[end], 3)} where {other.name} is {other.spelled_at(end)}" for end in ends)
    return f": its slope is {first}, and {second}"


def _crossed(checker: Checker, products: list[Feature]) -> Iterator[ModelSpec]:
    """For where no move pays for itself on rows left out."""
    spec, cases = checker.model.spec, checker.cases
    for product in products[:3]:
        fresh = exprs_of(*(own for own in product.predictors if own not in cases.predictors))
        if all(map(cases.complete, fresh)):
            yield (spec := adding(spec, *fresh, Binary(":", *exprs_of(*product.predictors))))
