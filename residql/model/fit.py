"""Fits a spec on a table."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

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
        covariance, on_errors = robust_covariance(found, estimate, sandwich, problem.observations)
    notes = [*problem.notes, *_on_redundancy(problem, estimate), *_on_awkward_fit(problem, estimate, found, sandwich)]
    if lam is not None:
        notes.append(f"lambda is estimated as {number(lam)}; standard errors treat it as known.")
    notes += [*estimate.notes, *on_errors]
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
    solved, names = estimate.solved, problem.recipe.names
    lengths = np.linalg.norm(solved.solution.root, axis=0) if len(solved.dropped) else 0
    for column, shares in zip(solved.dropped[:_MOST_NOTED], solved.solution.repeats.T, strict=False):
        sizes = np.abs(shares) * lengths
        repeated = [names[at] for at in solved.solution.kept[sizes > 1e-7 * sizes.max()] if names[at] != INTERCEPT]
        reason = f"repeats {listing(repeated)}" if repeated else "does not vary in the fitted rows"
        yield f"{names[column]} has no estimate: it {reason}."
    if len(solved.dropped) > _MOST_NOTED:
        yield f"Nor have {counted(len(solved.dropped) - _MOST_NOTED, 'more column')}, for like reasons."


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
