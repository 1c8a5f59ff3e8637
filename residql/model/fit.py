"""Fits a spec on a table."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from residql.formula.function import Function
from residql.formula.library import FUNCTIONS
from residql.model import estimators
from residql.model.boxcox import with_estimated_lambda
from residql.model.equation import Equation
from residql.model.fit_notes import on_awkward_fit, on_redundancy, on_standard_errors
from residql.model.method import Estimate
from residql.model.model import Model
from residql.model.prepare import prepare
from residql.model.problem import Problem
from residql.model.review import Review, review
from residql.model.robust_covariance import robust_covariance
from residql.model.serial import on_short_series
from residql.model.spec import ModelSpec
from residql.model.standard_errors import sandwich_for
from residql.syntax.expressions import Call
from residql.tables.table import Table
from residql.words import number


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
        on_errors += tuple(on_standard_errors(problem, estimate, covariance, sandwich))
    notes = [*problem.notes, *on_redundancy(problem, estimate), *on_awkward_fit(problem, estimate, found, sandwich)]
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
    """The log likelihood in the response's own units. NaN for a survey, whose rows were not drawn alike."""
    own, n = np.nan if problem.spec.weighting == "sampling" else estimate.log_likelihood, problem.observations
    if own is None and not estimate.exact:
        own = (found.log_weights - n * (np.log(2 * np.pi * estimate.sse / n) + 1)) / 2
    total = np.nan if own is None else own + found.log_jacobian
    return float(total) if np.isfinite(total) else np.nan
