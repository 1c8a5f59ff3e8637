"""The notes below a fit: columns with no estimate, estimates with no standard error, and exact fits."""

from collections.abc import Iterator

import numpy as np

from residql.engine.covariance import Covariance
from residql.engine.few_clusters import FEW
from residql.formula.coding import INTERCEPT
from residql.model.method import Estimate
from residql.model.problem import Problem
from residql.model.review import Review
from residql.model.standard_errors import Sandwich
from residql.words import counted, listing, number

_MOST_NOTED = 10


def on_redundancy(problem: Problem, estimate: Estimate) -> Iterator[str]:
    solved, recipe = estimate.solved, problem.recipe
    if not len(solved.dropped):
        return
    names, lengths = recipe.names, np.linalg.norm(solved.solution.root, axis=0)
    effects = f"the effects of {listing(problem.factors.names)}" if problem.factors and problem.spec.absorbed else ""
    repeats = dict(zip(solved.dropped.tolist(), solved.solution.repeats.T, strict=True))
    notes = []
    for term in recipe.terms:
        own = [column for column in range(term.start, term.stop) if column in repeats]
        if effects and len(own) == term.stop - term.start and not any(repeats[column].any() for column in own):
            notes.append(f"{term.label} has no estimate: {effects} absorb it.")
            continue
        bases = term.bases_held(bool(effects))
        if held := [column for column in own if bases[column - term.start] and len(own) < len(bases)]:
            notes.append(
                f"The rest of {term.label} is measured from its base, {listing((names[at] for at in held), most=3)}."
            )
        for column in (column for column in own if column not in held):
            sizes = np.abs(repeats[column]) * lengths
            involved = solved.solution.kept[sizes > 1e-7 * sizes.max(initial=0)]
            repeated = [names[at] for at in involved if names[at] != INTERCEPT]
            reason = f"it repeats {listing(repeated)}" if repeated else "it does not vary in the fitted rows"
            if effects:
                reason = f"{reason}, given {effects}" if repeated else f"{effects} absorb it"
            notes.append(f"{names[column]} has no estimate: {reason}.")
    yield from notes[:_MOST_NOTED]
    if len(notes) > _MOST_NOTED:
        yield f"Nor have {counted(len(notes) - _MOST_NOTED, 'more column')}, for like reasons."


def on_standard_errors(
    problem: Problem, estimate: Estimate, covariance: Covariance, sandwich: Sandwich
) -> Iterator[str]:
    if sandwich.leverage_power and estimate.solved.effects and not estimate.solved.effects.variance.exact:
        yield f"With so many levels, the leverages behind these {sandwich.label} errors are approximate."
    if not covariance.clusters:
        return
    errors, names = covariance.errors(estimate.solved.to_terms(problem.recipe)), np.array(problem.recipe.names)
    for lost, reason in errors.reasons:
        each = "" if lost.sum() == 1 else "in each case "
        yield f"There is no standard error for {listing(names[lost], 'or', 3)}: {each}{reason}."
    for few, name in errors.corrected:
        least, most = (number(end(errors.df[few]), 2) for end in (np.min, np.max))
        yield (
            f"In effect, fewer than {FEW} clusters of {name} determine {listing(names[few], most=3)}, which "
            f"{'takes' if few.sum() == 1 else 'take'} Bell and McCaffrey's correction, with "
            f"{least if least == most else f'{least} to {most}'} degrees of freedom."
        )


def on_awkward_fit(problem: Problem, estimate: Estimate, found: Review, sandwich: Sandwich | None) -> Iterator[str]:
    if estimate.r_squared_kind == "uncentred" and problem.recipe.width:
        yield "With no intercept, R-squared is uncentred: it cannot be compared with that of a model that has one."
    if estimate.exact:
        cause = "it has as many coefficients as rows" if np.isnan(estimate.sigma) else "every residual is zero"
        yield f"The fit is exact: {cause}, so there are no standard errors or tests."
        return
    if found.pinned.total:
        lost = (
            f", and so are the {sandwich.label} errors that rest on it" if sandwich and sandwich.leverage_power else ""
        )
        yield (
            f"The fit must pass through {found.pinned.named(problem.table)}: at leverage 1 a residual says nothing, "
            f"so its influence is undefined{lost}."
        )
    if not np.isfinite(found.log_jacobian):
        yield "There is no AIC or BIC, since the response's transform is flat or vertical at one of its values."
