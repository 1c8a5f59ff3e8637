"""Fits a spec on a table."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from residql.engine.covariance import Covariance
from residql.engine.few_clusters import FEW
from residql.formula.coding import INTERCEPT
from residql.formula.function import Function
from residql.formula.library import FUNCTIONS
from residql.model import estimators
from residql.model.boxcox import with_estimated_lambda
from residql.model.equation import Equation
from residql.model.method import Estimate
from residql.model.model import Model
from residql.model.prepare import prepare
from residql.model.problem import Problem
from residql.model.review import Review, review, robust_covariance
from residql.model.serial import on_short_series
from residql.model.spec import ModelSpec
from residql.model.standard_errors import Sandwich, sandwich_for
from residql.syntax.expressions import Call
from residql.tables.table import Table
from residql.words import counted, listing, number

_MOST_NOTED = 10


def fit(spec: ModelSpec, table: Table, functions: Mapping[str, Function] = FUNCTIONS, name: str = "") -> Model:
    if spec.estimator_name == "two_part":
        return _two_part(spec, table, functions, name)
    return fit_problem(*with_estimated_lambda(prepare(spec, table, functions)), name)


def _two_part(spec: ModelSpec, table: Table, functions: Mapping[str, Function], name: str) -> Model:
    """The amount's model, on the positive rows, holding the model of the chance that a row is positive."""
    from residql.model.estimators.two_part import chance_spec, refuse_unfit

    amounts = prepare(spec, table, functions)
    rows = prepare(chance_spec(amounts), table, functions)
    refuse_unfit(rows)
    chance = fit_problem(rows, name=name)
    amount = fit_problem(*with_estimated_lambda(replace(amounts, notes=())), name)
    notes = tuple(dict.fromkeys((*chance.notes, *amount.notes)))
    return replace(amount, chance=chance, log_likelihood=amount.log_likelihood + chance.log_likelihood, notes=notes)


def fit_problem(problem: Problem, lam: float | None = None, name: str = "") -> Model:
    """Fits rows whose recipe is already frozen."""
    errors = problem.spec.errors or (Call("hc1", ()) if problem.spec.weighting == "sampling" else None)
    sandwich = sandwich_for(errors, problem.evaluator) if errors else None
    estimate = estimators.estimate(problem)
    found = review(problem, estimate, None if estimate.exact else sandwich)
    covariance = estimate.covariance
    on_errors: tuple[str, ...] = ()
    if sandwich and not estimate.exact:
        covariance, on_errors = robust_covariance(problem, found, estimate, sandwich)
        on_errors += tuple(_on_errors(problem, estimate, covariance, sandwich))
    notes = [*problem.notes, *_on_redundancy(problem, estimate), *_on_awkward_fit(problem, estimate, found, sandwich)]
    if lam is not None:
        notes.append(f"lambda is estimated as {number(lam)}; standard errors treat it as known.")
    notes += [*estimate.notes, *on_errors, *on_short_series(problem)]
    return Model(
        **problem.fields_of(Equation),
        estimate=estimate,
        covariance=covariance,
        sandwich=sandwich,
        lam=lam,
        log_likelihood=_log_likelihood(estimate, found, problem),
        notes=tuple(notes),
        name=name,
        table=problem.table,
        filters=problem.filters,
        review=found._replace(meat=None),
    )


def _log_likelihood(estimate: Estimate, found: Review, problem: Problem) -> float:
    """Rows of a survey were not drawn alike, so they have none."""
    own, n = np.nan if problem.spec.weighting == "sampling" else estimate.log_likelihood, problem.observations
    if own is None and not estimate.exact:
        own = (found.log_weights - n * (np.log(2 * np.pi * estimate.sse / n) + 1)) / 2
    total = np.nan if own is None else own + found.log_jacobian
    return float(total) if np.isfinite(total) else np.nan


def _on_redundancy(problem: Problem, estimate: Estimate) -> Iterator[str]:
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


def _on_errors(problem: Problem, estimate: Estimate, covariance: Covariance, sandwich: Sandwich) -> Iterator[str]:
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


def _on_awkward_fit(problem: Problem, estimate: Estimate, found: Review, sandwich: Sandwich | None) -> Iterator[str]:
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
