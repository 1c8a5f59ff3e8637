"""`using censored(...)`: a normal response that is recorded at a bound wherever it passes it (Tobin 1958)."""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special

from residql.engine.arrays import Floats, Mask
from residql.engine.covariance import Covariance
from residql.engine.fold import add
from residql.engine.indicated import PartialFactor, merge_factors, partial_factor, scaled_rows, whole_factor
from residql.errors import ResidqlError
from residql.model.equation import Design
from residql.model.estimators.glm import PATIENCE, STEPS, Diverged, keeps_moving
from residql.model.estimators.ordinary import not_converged, start_for
from residql.model.family import Family
from residql.model.method import Estimate, Method
from residql.model.problem import Problem
from residql.model.solving import Solved, factor_of, solve_factor
from residql.syntax.expressions import Binary, Name
from residql.syntax.printer import text_of
from residql.words import counted, number

_LEAST_INFORMATION = 1e-30


def _mills(z: Floats) -> Floats:
    """The normal density over its lower tail."""
    return math.sqrt(2 / math.pi) / special.erfcx(-z / math.sqrt(2))


@dataclass(frozen=True)
class CensoredNormal(Family):
    """The linear predictor is the latent mean. The bounds are on the model's scale."""

    name = "censored"
    canonical = False

    low: float
    high: float
    sigma: float

    @property
    def support(self) -> tuple[float, float]:
        return self.low, self.high

    def side(self, y: Floats) -> Floats:
        """-1 at the lower bound, 1 at the upper, and otherwise 0."""
        return (y >= self.high) - (y <= self.low).astype(np.float64)

    def has_density(self, y: Floats) -> Mask:
        return self.side(y) == 0

    def derivatives(self, y: Floats, linear: Floats) -> tuple[Floats, Floats]:
        """The log density's slope on the latent mean, and its curvature, in units of sigma."""
        side, slope, curvature = self.side(y), (y - linear) / self.sigma, np.ones(len(y))
        at = np.flatnonzero(side)
        past = -side[at] * slope[at]
        pull = _mills(past)
        slope[at], curvature[at] = side[at] * pull, np.maximum(pull * (pull + past), _LEAST_INFORMATION)
        return slope, curvature

    def root_weights(self, linear: Floats) -> Floats | None:
        """From the expected information, which falls to 0 where a row is all but sure to be censored."""
        above, below = (self.low - linear) / self.sigma, (linear - self.high) / self.sigma
        information = special.ndtr(-np.maximum(above, below)) - special.ndtr(np.minimum(above, below))
        for bound, past in ((self.low, above), (self.high, below)):
            if math.isfinite(bound):
                information += np.exp(-past * past / 2) / math.sqrt(2 * math.pi) * (past + _mills(past))
        return np.sqrt(np.maximum(information, _LEAST_INFORMATION))

    def working_residual(self, y: Floats, linear: Floats) -> Floats:
        return self.sigma * self.derivatives(y, linear)[0] / np.square(self.root_weights(linear))  # type: ignore[arg-type]

    def deviance(self, y: Floats, linear: Floats) -> Floats:
        side, each = self.side(y), (y - linear) ** 2
        at = np.flatnonzero(side)
        each[at] = -2 * self.sigma**2 * special.log_ndtr(side[at] * (linear - y)[at] / self.sigma)
        return each

    def cumulative(self, y: Floats, linear: Floats, spread: Floats) -> tuple[Floats, Floats]:
        share = special.ndtr((y - linear) / spread)
        return np.where(y <= self.low, 0.0, share), np.where(y >= self.high, 1.0, share)

    def new_value_limits(
        self, linear: Floats, error: Floats, spread: Floats, level: float, df: float
    ) -> tuple[Floats, Floats]:
        low, high = super().new_value_limits(linear, error, spread, level, df)
        return low.clip(self.low, self.high), high.clip(self.low, self.high)


class Censored(Method):
    """The error in log sigma is `scale_slopes` times that in the coefficients, plus one with SD `scale_error`."""

    label = "censored regression"
    ordinary = False
    z_tests = True
    family: CensoredNormal

    def __init__(self, family: CensoredNormal, newton: "_Newton", solved: Solved) -> None:
        self.family = family
        inverse_root, shifts = newton.solved.solution.inverse_root, newton.solved.solution.coefficients[:, 1]
        self._kept, self._shifts, self._tau_variance = solved.solution.kept, shifts, 1 / newton.information
        self._to_basis = solved.solution.root.T
        self._inverse_root = inverse_root
        self.root = family.sigma * np.column_stack([inverse_root, shifts * self._tau_variance**0.5])
        along = newton.solved.solution.projections[:, 1]
        left = newton.information + along @ along
        self.scale_slopes = -(along @ newton.solved.solution.root) / left
        self.scale_error = float(family.sigma / np.sqrt(left))

    def scores(self, design: Design, linear: Floats) -> Floats | None:
        """Each row's score for the coefficients, with the pull that it has on them through sigma."""
        x, sigma = design.x[:, self._kept], self.family.sigma
        slope, inside = self.family.derivatives(design.y, linear)[0], self.family.side(design.y) == 0
        on_tau = (sigma * inside - (design.y - linear - x @ self._shifts) * slope) * self._tau_variance
        direct = (x * slope[:, None]) @ self._inverse_root @ self._inverse_root.T
        return sigma * (direct + np.outer(on_tau, self._shifts)) @ self._to_basis


class _Pass(NamedTuple):
    factor: PartialFactor  # of the columns, the working response and the residual, under the observed information
    deviance: float
    change: float

    def merge(self, other: "_Pass") -> "_Pass":
        factor = merge_factors(self.factor, other.factor)
        return _Pass(factor, self.deviance + other.deviance, max(self.change, other.change))


class _Newton(NamedTuple):
    """A step in Olsen's (1978) concave terms: the coefficients over sigma, and tau = 1/sigma."""

    solved: Solved
    information: float  # on tau, with the coefficients free
    tau_step: float

    @classmethod
    def of(cls, problem: Problem, found: _Pass, sigma: float, inside: float) -> "_Newton":
        factor = whole_factor(found.factor)
        solved = solve_factor(problem, factor, sigma**2)
        projections = solved.solution.projections
        shared = factor[:, -2] @ factor[:, -1] - projections[:, 0] @ projections[:, 1]
        information = float(solved.solution.sse[1] + inside * sigma**2)
        return cls(solved, information, float(inside * sigma - shared / sigma) / information)

    def taken(self, coefficients: Floats, sigma: float, share: float) -> tuple[Floats, float]:
        shifts = np.zeros(len(coefficients))
        shifts[self.solved.solution.kept] = self.solved.solution.coefficients[:, 1]
        tau = max(1 / sigma + share * self.tau_step, 0.1 / sigma)
        step = share * ((self.solved.coefficients - coefficients) / sigma + shifts * self.tau_step)
        return coefficients + step / tau, 1 / tau


def estimate(problem: Problem) -> Estimate:
    low, high = _bounds(problem)
    start = start_for(problem)
    coefficients, family = start.solved.coefficients, CensoredNormal(low, high, start.sigma)
    at_low, at_high = problem.fold(lambda design: (design.total(design.y <= low), design.total(design.y >= high)), add)  # type: ignore[arg-type]
    inside = problem.observations - at_low - at_high
    if inside < 0.5:
        raise not_converged(problem, "every row is at a bound", "for a yes-or-no response, write `using logistic`")

    def log_likelihood(found: _Pass, sigma: float) -> float:
        return -found.deviance / (2 * sigma**2) - inside * math.log(math.sqrt(2 * math.pi) * sigma)

    step = np.zeros(len(coefficients))
    current = problem.fold(partial(_pass, family, coefficients, step), _Pass.merge)
    for count in range(STEPS):
        newton = _Newton.of(problem, current, family.sigma, inside)
        height = log_likelihood(current, family.sigma)
        if newton.solved.solution.rank < start.solved.solution.rank or (count > 2 * PATIENCE and current.change > 0.01):
            break
        if family.sigma < 1e-8 * start.sigma:
            raise not_converged(problem, "the rows between the bounds lie exactly on one fit", "use fewer terms")
        if count and current.change < 1e-7 and abs(newton.tau_step) * family.sigma < 1e-9:
            return _finished(problem, start, family, newton, height, (at_low, at_high))
        floor = -np.inf if newton.solved.penalised else height - 1e-12 * (abs(height) + problem.observations)
        for share in 0.5 ** np.arange(40):
            moved, sigma = newton.taken(coefficients, family.sigma, share)
            step, tried = moved - coefficients, CensoredNormal(low, high, sigma)
            current = problem.fold(partial(_pass, tried, moved, step), _Pass.merge)
            if log_likelihood(current, sigma) > floor:
                break
        coefficients, family = moved, tried
    raise keeps_moving(problem, Diverged(problem, start.solved, step), "at a bound")


def _pass(family: CensoredNormal, coefficients: Floats, step: Floats, design: Design) -> _Pass:
    linear = design.linear(coefficients)
    slope, curvature = family.derivatives(design.y, linear)
    working = linear - design.offset + family.sigma * slope / curvature
    root_weights = scaled_rows(np.sqrt(curvature), design.root_weights)
    factor = partial_factor(design.columns, working, design.y - linear, root_weights=root_weights)
    change = float(np.abs(design.columns @ step).max(initial=0)) / family.sigma
    return _Pass(factor, design.total(family.deviance(design.y, linear)), change)


def _finished(
    problem: Problem,
    start: Estimate,
    family: CensoredNormal,
    newton: _Newton,
    height: float,
    counts: tuple[float, float],
) -> Estimate:
    """Leverage and the search use the expected information; the covariance, as in `survreg`, the observed."""
    coefficients = newton.solved.coefficients

    def expected(design: Design) -> PartialFactor:
        linear = design.linear(coefficients)
        working = linear - design.offset + family.working_residual(design.y, linear)
        root_weights = scaled_rows(np.asarray(family.root_weights(linear)), design.root_weights)
        return partial_factor(design.columns, working, root_weights=root_weights)

    def latent(design: Design) -> Floats:
        departure = design.linear(coefficients) - problem.left_extent.mean
        return np.array([design.total(departure), design.total(departure**2)])

    solved = solve_factor(problem, factor_of(problem, expected), family.sigma**2)._replace(coefficients=coefficients)
    if not np.array_equal(solved.solution.kept, newton.solved.solution.kept):
        raise keeps_moving(
            problem, Diverged(problem, start.solved, coefficients - start.solved.coefficients), "at a bound"
        )
    method, (mean, square) = Censored(family, newton, solved), problem.fold(latent, add) / problem.observations
    bounds = problem.response.transform.inverse(np.array(family.support)).tolist()
    at_bounds = [
        f"{counted(round(count), 'row')} at {number(bound)}"
        for count, bound in zip(counts, bounds, strict=True)
        if count
    ]
    return Estimate(
        method,
        solved,
        solved.sse,
        family.sigma,
        Covariance(method.root, np.inf),
        r_squared=1 - family.sigma**2 / (square - mean**2 + family.sigma**2),
        r_squared_kind="latent",
        constant=start.constant,
        log_likelihood=height,
        notes=(
            f"Censored: {' and '.join(at_bounds) or 'no row'}. The coefficients and sigma are of the latent response.",
        ),
    )


def _bounds(problem: Problem) -> tuple[float, float]:
    """The low and high bounds on the model's scale. They are typed in the response's own units."""
    call, response = problem.spec.estimator, problem.response
    assert call is not None
    given: dict[str, float] = {}
    for argument in call.arguments:
        name = argument.left if isinstance(argument, Binary) and argument.operator == "=" else None
        if not (isinstance(name, Name) and name.name in {"low", "high"} - given.keys()):
            raise ResidqlError("`censored` takes `low`, `high` or both", "as in `censored(low = 0)`", argument.span)
        given[name.name] = problem.evaluator.constant(argument.children[1])
    low, high = given.get("low", -math.inf), given.get("high", math.inf)
    if not low < high:
        raise ResidqlError("`low` must be below `high`", span=call.span)
    if response.extent.low < low or response.extent.high > high:

        def outside(design: Design) -> np.ndarray:
            own = problem.evaluator.numbers(response.expr, design.block).data
            return (own < low) | (own > high)

        name_text = text_of(response.expr)
        hint = f"give the bounds in the units of {name_text}; to censor it yourself, `derive` it with `min` or `max`"
        problem.refuse_rows(outside, f"`{name_text}` is past the bounds of `{text_of(call)}`", hint, call.span)
    # A bound's own row must land on it exactly, so it goes through the very steps that the rows do.
    ends = [-math.inf, math.inf] if response.transform.increasing else [math.inf, -math.inf]
    extent = problem.left_extent
    seen = [extent.low, extent.high] if response.transform.increasing else [extent.high, extent.low]
    for at, (bound, reached) in enumerate(((low, response.extent.low), (high, response.extent.high))):
        moved = float(response.transform.forward(np.array([bound]))[0])
        ends[at] = seen[at] if bound == reached else moved if math.isfinite(bound + moved) else ends[at]
    return min(ends), max(ends)
