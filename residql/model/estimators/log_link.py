"""`using gamma` and `using poisson`: a log-linear mean with estimated dispersion, by reweighted least squares."""

from functools import partial
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
from scipy import special

from residql.engine.arrays import Floats
from residql.engine.covariance import Covariance
from residql.engine.fold import add
from residql.engine.indicated import PartialFactor, merge_factors, partial_factor, scaled_rows, whole_factor
from residql.errors import ResidqlError
from residql.formula.faults import Tally
from residql.model.equation import Design
from residql.model.estimators.ordinary import constant_of, not_converged
from residql.model.family import Gamma, LogLinear, Poisson
from residql.model.method import Estimate, Method
from residql.model.problem import Problem
from residql.model.solving import Solved, solve_factor
from residql.syntax.printer import text_of
from residql.words import listing

_STEPS = 300
_PATIENCE = 25  # steps after which a coefficient that still marches is going to infinity


class LogLink(Method):
    ordinary = False
    unsupported = MappingProxyType({"normality": "this method does not assume normal errors"})
    family: LogLinear

    def __init__(self, word: str) -> None:
        self.family = Gamma() if word == "gamma" else Poisson()
        self.label = f"{'gamma' if word == 'gamma' else 'quasi-Poisson'} regression with a log link"

    def deviance(self, design: Design, linear: Floats) -> float:
        return float(scaled_rows(self.family.deviance(design.y, linear), design.weights).sum())


class _Trial(NamedTuple):
    """What one pass learns of some coefficients."""

    factor: PartialFactor  # of the working problem there
    deviance: float
    change: float  # the most that any row's linear predictor moved to get there

    def merge(self, other: "_Trial") -> "_Trial":
        factor = merge_factors(self.factor, other.factor)
        return _Trial(factor, self.deviance + other.deviance, max(self.change, other.change))


def estimate(problem: Problem) -> Estimate:
    assert problem.spec.estimator is not None
    method = LogLink(problem.spec.estimator.function)
    mean = _usable_mean(problem, method)
    slack = 1e-12 * problem.n * mean ** (2 - method.family.power)

    def trial(coefficients: Floats | None, step: Floats) -> _Trial:
        return problem.fold(partial(_try, method, mean, coefficients, step), _Trial.merge)

    first = solve_factor(problem, whole_factor(trial(None, np.zeros(problem.recipe.width)).factor))
    coefficients = step = first.coefficients
    current = trial(coefficients, step)
    for count in range(_STEPS):
        factor = whole_factor(current.factor)
        solved = solve_factor(problem, factor) if np.isfinite(factor).all() else None
        marching = method.family.power == 1 and count > _PATIENCE and current.change > 0.5
        if solved is None or solved.solution.rank < first.solution.rank or marching:
            break
        if count and current.change < 1e-9:
            return _finished(problem, method, solved, factor, mean)
        step = solved.coefficients - coefficients
        # Under a penalty the deviance may rightly rise, so there a step is halved only if it overflows.
        ceiling = np.inf if solved.penalised else current.deviance * (1 + 1e-12) + slack
        while not (proposed := trial(coefficients + step, step)).deviance < ceiling and proposed.change > 1e-12:
            step = step / 2
        coefficients, current = coefficients + step, proposed
    moving = np.abs(step[first.solution.kept]) * np.linalg.norm(first.solution.root, axis=0)
    names = [problem.recipe.names[at] for at in first.solution.kept[moving > moving.max() / 10]]
    why = f"the estimate for {listing(names)} keeps moving"
    if method.family.power == 1:
        why += ", as it does where the response is 0 in all the rows that a term singles out"
    raise not_converged(problem, why, "merge such groups with others, or leave them out with `where`")


def _usable_mean(problem: Problem, method: LogLink) -> float:
    """The response's mean, once it is known to suit the method."""
    left, word = problem.spec.formula.left, "gamma" if method.family.power == 2 else "poisson"
    if problem.response.transform.bends:
        message = f"`{word}` takes the log of the mean itself, so the response goes in untransformed"
        raise ResidqlError(message, f"put `{text_of(problem.response.expr)}` alone on the left", left.span)
    extent = problem.recipe.sightings[left].extent
    if extent.low > 0 or (extent.low == 0 < extent.high and method.family.power == 1):
        return extent.mean
    strict = method.family.power == 2 or extent.high == 0
    rows = problem.fold(lambda d: Tally.of(d.block.rows[(d.y <= 0) if strict else (d.y < 0)]), Tally.merge)
    state = "0" if extent.low == 0 else "0 or negative" if strict else "negative"
    hint = "`using poisson, hc3` accepts zeros" if extent.low == 0 < extent.high else "fit it by least squares"
    message = f"`{word}` needs a positive mean, but `{text_of(left)}` is {state} in {rows.named(problem.table)}"
    raise ResidqlError(message, hint, left.span)


def _try(method: LogLink, mean: float, coefficients: Floats | None, step: Floats, design: Design) -> _Trial:
    """Without coefficients, it starts from the data, drawn towards their mean since they may hold zeros."""
    if coefficients is None:
        linear = np.log((design.y + mean) / 2 if method.family.power == 1 else design.y)
    else:
        linear = design.linear(coefficients)
    working, ones = linear + method.family.working_residual(design.y, linear), np.ones(len(linear))
    factor = partial_factor(design.columns, working, ones, root_weights=method.root_weights(design, linear))
    return _Trial(factor, method.deviance(design, linear), float(np.abs(design.columns @ step).max(initial=0)))


def _finished(problem: Problem, method: LogLink, solved: Solved, factor: Floats, mean: float) -> Estimate:
    constant = constant_of(problem, solved, float(np.linalg.norm(factor[:, -1])))

    def sums(design: Design) -> Floats:
        linear = design.linear(solved.coefficients)
        pearson = scaled_rows(method.family.working_residual(design.y, linear), method.root_weights(design, linear))
        weights = np.ones(len(linear)) if design.weights is None else design.weights
        return np.array([pearson @ pearson, method.deviance(design, linear), weights @ design.y, weights.sum()])

    sse, deviance, total, weight = problem.fold(sums, add).tolist()
    level = np.log(total / weight) if constant is not None else 0.0
    null = problem.fold(lambda design: method.deviance(design, np.full(len(design.y), level)), add)
    df = problem.n - solved.df
    exact = bool(df < 1e-6 or np.sqrt(sse) <= 1e-13 * np.linalg.norm(factor[:, -1]))
    sigma = np.nan if df < 1e-6 else 0.0 if exact else float(np.sqrt(sse / df))
    has_likelihood = method.family.power == 2 and not exact
    return Estimate(
        method,
        solved,
        0.0 if exact else sse,
        sigma,
        Covariance(solved.solution.inverse_root * (np.nan if exact else sigma), df),
        r_squared=1 - deviance / null if null > 1e-13 * weight * mean ** (2 - method.family.power) else np.nan,
        r_squared_kind="deviance",
        exact=exact,
        constant=constant,
        log_likelihood=_gamma_likelihood(problem, solved, deviance) if has_likelihood else np.nan,
        facts=(("dispersion", sigma**2), ("deviance", deviance)),
        notes=()
        if method.family.power == 2
        else ("A quasi-likelihood has no AIC or BIC; `compare` gives held-out error.",),
    )


def _gamma_likelihood(problem: Problem, solved: Solved, deviance: float) -> float:
    """With the dispersion set to the mean deviance, as in R. A weight multiplies its row's shape."""

    def log_density(design: Design) -> float:
        shape = (1.0 if design.weights is None else design.weights) * problem.n / deviance
        ratio = design.y * np.exp(-design.linear(solved.coefficients))
        return float(np.sum(shape * (np.log(shape * ratio) - ratio) - np.log(design.y) - special.gammaln(shape)))

    return float(problem.fold(log_density, add))
