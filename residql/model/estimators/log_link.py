"""`using gamma` and `using poisson`: a log-linear mean with estimated dispersion, by reweighted least squares."""

from functools import partial
from types import MappingProxyType

import numpy as np
from scipy import special

from residql.engine.arrays import Floats
from residql.engine.covariance import Covariance
from residql.engine.distributions import t_multiplier
from residql.engine.fold import add
from residql.engine.least_squares import merge_triangles, triangle
from residql.errors import ResidqlError
from residql.formula.faults import Tally
from residql.formula.transforms import LOG, Chain
from residql.model.estimators.ordinary import constant_of, not_converged
from residql.model.method import Estimate, Method
from residql.model.problem import Design, Problem
from residql.model.solving import Solved, penalty_roots, solve_factor
from residql.syntax.printer import text_of
from residql.words import listing

_STEPS = 200
_PATIENCE = 40  # steps after which a coefficient that still marches is going to infinity


class LogLink(Method):
    """The variance is `sigma^2 mean^power`: 1 for poisson, 2 for gamma."""

    link = Chain((LOG,))
    ordinary = False
    unsupported = MappingProxyType({"normality": "this method does not assume normal errors"})

    def __init__(self, word: str) -> None:
        self.power = 2 if word == "gamma" else 1
        self.label = f"{'gamma' if word == 'gamma' else 'quasi-Poisson'} regression with a log link"

    def root_weights(self, design: Design, linear: Floats) -> Floats:
        own = np.exp(linear * (1 - self.power / 2))
        return own if design.root_weights is None else own * design.root_weights

    def working_residual(self, design: Design, linear: Floats) -> Floats:
        return design.y * np.exp(-linear) - 1

    def deviance(self, design: Design, linear: Floats) -> float:
        y, mean = design.y, np.exp(linear)
        each = y / mean - 1 - np.log(y / mean) if self.power == 2 else special.xlogy(y, y / mean) - (y - mean)
        return 2 * float(each.sum() if design.weights is None else each @ design.weights)

    def new_value_limits(
        self, linear: Floats, error: Floats, spread: Floats, level: float, df: float
    ) -> tuple[Floats, Floats]:
        """Of the gamma distribution with the new value's mean and variance, that of the estimate included."""
        relative = spread**2 * np.exp(linear * (self.power - 2))
        shape = 1 / (relative + error**2 * (1 + relative))
        tail = special.ndtr(-t_multiplier(level, df))
        low, high = (linear + np.log(special.gammaincinv(shape, share) / shape) for share in (tail, 1 - tail))
        # Small counts are often exactly 0, which a gamma distribution never is.
        return np.where((self.power == 1) & (np.exp(-1 / relative) > tail), -np.inf, low), high


def estimate(problem: Problem) -> Estimate:
    assert problem.spec.estimator is not None
    method = LogLink(problem.spec.estimator.function)
    mean = _usable_mean(problem, method)
    penalised = bool(penalty_roots(problem.recipe))
    coefficients: Floats | None = None
    factor, deviance = problem.fold(partial(_step, problem, method, mean, None), _merge)
    reach = problem.fold(lambda design: np.abs(design.x).max(axis=0, initial=0), np.maximum)
    for count in range(_STEPS):
        solved = solve_factor(problem, factor)
        step = solved.coefficients - (0 if coefficients is None else coefficients)
        moving = np.abs(step) * reach
        if coefficients is not None and _largest_change(problem, step) < 1e-10:
            return _finished(problem, method, solved, factor, mean)
        if count > _PATIENCE and moving.max() > 0.5 and method.power == 1:
            break
        for _ in range(40):
            proposed = step if coefficients is None else coefficients + step
            factor, trial = problem.fold(partial(_step, problem, method, mean, proposed), _merge)
            better = (
                coefficients is None
                or penalised
                or trial <= deviance + 1e-12 * (abs(deviance) + problem.n * mean ** (2 - method.power))
            )
            if better and np.isfinite(trial) and np.isfinite(factor).all():
                break
            step = step / 2
        else:
            break
        coefficients, deviance = proposed, trial
        if method.power == 1 and count > 8 and _vanishes(problem, proposed, mean) and moving.max() > 0.5:
            break
    names = [name for name, size in zip(problem.recipe.names, moving, strict=True) if size > moving.max() / 2]
    why = f"the estimate for {listing(names)} keeps moving"
    if method.power == 1:
        why += ", as it does where the response is 0 in all the rows that a term singles out"
    raise not_converged(problem, why, "merge such groups with others, or leave them out with `where`")


def _usable_mean(problem: Problem, method: LogLink) -> float:
    """The response's mean, once it is known to suit the method."""
    left, word = problem.spec.formula.left, "gamma" if method.power == 2 else "poisson"
    if problem.response.transform.bends:
        message = f"`{word}` takes the log of the mean itself, so the response goes in untransformed"
        raise ResidqlError(message, f"put `{text_of(problem.response.expr)}` alone on the left", left.span)
    extent = problem.recipe.sightings[left].extent
    if extent.low > 0 or (extent.low == 0 < extent.high and method.power == 1):
        return extent.mean
    strict = method.power == 2 or extent.high == 0
    rows = problem.fold(lambda d: Tally.of(d.block.rows[(d.y <= 0) if strict else (d.y < 0)]), Tally.merge)
    state = "0" if extent.low == 0 else "0 or negative" if strict else "negative"
    hint = "`using poisson, hc3` accepts zeros" if extent.low == 0 < extent.high else "fit it by least squares"
    message = f"`{word}` needs a positive mean, but `{text_of(left)}` is {state} in {rows.named(problem.table)}"
    raise ResidqlError(message, hint, left.span)


def _step(
    problem: Problem, method: LogLink, mean: float, coefficients: Floats | None, design: Design
) -> tuple[Floats, float]:
    """The working problem's triangle, and the deviance. The first step starts between the data and their mean."""
    linear = (
        np.log((design.y + mean) / 2 if method.power == 1 else design.y)
        if coefficients is None
        else design.x @ coefficients
    )
    working = linear + method.working_residual(design, linear)
    root_weights = method.root_weights(design, linear)
    factor = triangle(design.x, working, np.ones(len(linear)), root_weights=root_weights)
    return factor, method.deviance(design, linear)


def _merge(a: tuple[Floats, float], b: tuple[Floats, float]) -> tuple[Floats, float]:
    return merge_triangles(a[0], b[0]), a[1] + b[1]


def _largest_change(problem: Problem, step: Floats) -> float:
    return float(problem.fold(lambda design: np.abs(design.x @ step).max(initial=0), max))


def _vanishes(problem: Problem, coefficients: Floats, mean: float) -> bool:
    return bool(problem.fold(lambda design: (design.x @ coefficients).min(initial=np.inf), min) < np.log(mean) - 30)


def _finished(problem: Problem, method: LogLink, solved: Solved, factor: Floats, mean: float) -> Estimate:
    constant = constant_of(problem, solved, float(np.linalg.norm(factor[:, -1])))

    def sums(design: Design) -> Floats:
        linear = design.x @ solved.coefficients
        pearson = method.working_residual(design, linear) * method.root_weights(design, linear)
        weights = np.ones(len(linear)) if design.weights is None else design.weights
        return np.array([pearson @ pearson, method.deviance(design, linear), weights @ design.y, weights.sum()])

    sse, deviance, total, weight = problem.fold(sums, add).tolist()
    level = np.log(total / weight) if constant is not None else 0.0
    null = problem.fold(lambda design: method.deviance(design, np.full(len(design.y), level)), add)
    df = problem.n - solved.df
    exact = bool(df < 1e-6 or np.sqrt(sse) <= 1e-13 * np.linalg.norm(factor[:, -1]))
    sigma = np.nan if df < 1e-6 else 0.0 if exact else float(np.sqrt(sse / df))
    has_likelihood = method.power == 2 and not exact
    return Estimate(
        method,
        solved,
        0.0 if exact else sse,
        sigma,
        Covariance(solved.solution.inverse_root * (np.nan if exact else sigma), df),
        r_squared=1 - deviance / null if null > 1e-13 * weight * mean ** (2 - method.power) else np.nan,
        r_squared_kind="deviance",
        exact=exact,
        constant=constant,
        log_likelihood=_gamma_likelihood(problem, solved, deviance) if has_likelihood else np.nan,
        facts=(("dispersion", sigma**2), ("deviance", deviance)),
        notes=() if method.power == 2 else ("A quasi-likelihood has no AIC or BIC; `compare` gives held-out error.",),
    )


def _gamma_likelihood(problem: Problem, solved: Solved, deviance: float) -> float:
    """With the dispersion set to the mean deviance, as in R. A weight multiplies its row's shape."""

    def log_density(design: Design) -> float:
        shape = (1.0 if design.weights is None else design.weights) * problem.n / deviance
        ratio = design.y * np.exp(-design.x @ solved.coefficients)
        return float(np.sum(shape * (np.log(shape * ratio) - ratio) - np.log(design.y) - special.gammaln(shape)))

    return float(problem.fold(log_density, add))
