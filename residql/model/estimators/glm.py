"""Generalised linear models of any `Family`, by iteratively reweighted least squares (Nelder and Wedderburn 1972)."""

from dataclasses import replace
from functools import partial
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from residql.engine.arrays import Floats
from residql.engine.covariance import Covariance
from residql.engine.fold import add
from residql.engine.indicated import PartialFactor, merge_factors, partial_factor, scaled_rows, whole_factor
from residql.engine.least_squares import solve
from residql.errors import ResidqlError
from residql.formula.coding import INTERCEPT
from residql.model.absorbed import ColumnSums, Within, column_sums, solve_within
from residql.model.equation import Design
from residql.model.estimators.ordinary import constant_of, not_converged
from residql.model.family import Family
from residql.model.method import Estimate, Method
from residql.model.problem import Problem
from residql.model.sample import WHOLE_UP_TO, in_sample
from residql.model.solving import Solved, factor_of, solve_factor
from residql.syntax.printer import text_of
from residql.tables.table import RowFilter
from residql.words import listing

STEPS = 300
_WIDEST_ROUGH = 100  # with more columns a sample's estimates are too noisy to start from
PATIENCE = 25  # steps after which a coefficient that still marches may be going to infinity
_CERTAIN = 1e-7  # of the way from a bound to the mean response
_REMOTE = 100.0  # past this size, a linear predictor's change is measured in proportion to it


class Generalised(Method):
    ordinary = False
    unsupported = MappingProxyType({"normality": "this method does not assume normal errors"})

    def __init__(self, family: Family, label: str, parameters: int = 1) -> None:
        self.family, self.label, self.parameters = family, label, parameters
        self.z_tests = family.fixed_dispersion


class Converged(NamedTuple):
    solved: Solved  # its `sse` is Pearson's statistic
    deviance: float
    weight: float  # the length of a column of ones, under the working weights


class Diverged(Exception):
    """Some coefficients run to infinity."""

    def __init__(self, problem: Problem, first: Solved, step: Floats) -> None:
        kept = first.solution.kept
        moving = np.abs(step[kept]) * np.linalg.norm(first.solution.root, axis=0)
        moving[[problem.recipe.names[at] == INTERCEPT for at in kept]] *= 1e-9  # it only makes up for the others
        self.columns = [problem.recipe.names[at] for at in kept[moving > moving.max(initial=0) / 10]]


class _Trial(NamedTuple):
    """What one pass learns of some coefficients."""

    sums: PartialFactor | ColumnSums  # of the working problem there
    deviance: float
    change: float  # the most that any row's linear predictor moved to get there

    def merge(self, other: "_Trial") -> "_Trial":
        merge: Any = ColumnSums.merge if isinstance(self.sums, ColumnSums) else merge_factors
        return _Trial(merge(self.sums, other.sums), self.deviance + other.deviance, max(self.change, other.change))


def refuse_transform(problem: Problem) -> None:
    if problem.response.transform.bends:
        message = f"`{problem.spec.estimator_name}` transforms the mean itself, so the response goes in untransformed"
        raise ResidqlError(
            message, f"put `{text_of(problem.response.expr)}` alone on the left", problem.spec.formula.left.span
        )


def keeps_moving(problem: Problem, diverged: Diverged, where: str = "") -> ResidqlError:
    why = f"the estimate for {listing(diverged.columns)} keeps moving"
    why += f", as it does where the response is {where} in all the rows that a term singles out" if where else ""
    return not_converged(problem, why, "merge such groups with others, or leave them out with `where`")


def reweight(problem: Problem, family: Family, start: Floats | None = None) -> Converged:
    """The maximum of the likelihood, by Fisher scoring with halved steps. Raises `Diverged` where there is none."""
    mean = problem.left_extent.mean
    rounding = 1e-12 * problem.observations * mean**2 / float(family.variance(np.array(mean)))

    within: Within | None = None  # the latest step, where effects are absorbed

    def trial(parameters: Floats | None, step: Floats) -> _Trial:
        return problem.fold(partial(_try, family, mean, parameters, step), _Trial.merge)

    def solve_step(found: _Trial, parameters: Floats | None) -> tuple[Solved | None, float]:
        """The working problem's solution, or None if its weights overflowed, and the length of a column of ones."""
        nonlocal within
        if isinstance(found.sums, ColumnSums):
            if not np.isfinite(found.sums.squares).all():
                return None, np.nan
            within = solve_within(problem, lambda design: _working(family, mean, parameters, design)[1:], found.sums)
            return within.solved, within.weight**0.5
        if not np.isfinite(factor := whole_factor(found.sums)).all() and parameters is not start:
            return None, np.nan
        return solve_factor(problem, factor, 1.0 if family.fixed_dispersion else None), float(
            np.linalg.norm(factor[:, -1])
        )

    start, step = _rough(problem, family) if start is None else start, np.zeros(problem.recipe.width)
    current = trial(start, step)
    first, _ = solve_step(current, start)
    assert first is not None
    parameters = first.parameters if start is None else start
    if start is None:
        current = trial(parameters, step := parameters)
    # Newton's next step is about the square of its last.
    settled = (1e-6 if within else 1e-4) if family.canonical and not first.penalised else 1e-9
    share, whole = 1.0, step
    for count in range(STEPS):
        solved, weight = solve_step(current, parameters)
        marching = family.discrete and count > PATIENCE and current.change > 0.5
        if solved is None or solved.solution.rank < first.solution.rank:
            raise Diverged(problem, first, step)
        if marching and (within or _rank_in_doubt(problem, family, mean, parameters) < first.solution.rank):
            raise Diverged(problem, first, step)
        if count and current.change < settled:
            return Converged(within.finished(problem.n) if within else solved, current.deviance, weight)
        previous, whole = whole, solved.parameters - parameters
        if count and not (family.canonical or within or solved.penalised):
            share = _secant_share(solved, step, previous - whole)
        step = share * whole
        # Under a penalty the deviance may rightly rise, so there a step is halved only if it overflows.
        ceiling = np.inf if solved.penalised else current.deviance * (1 + 1e-12) + rounding
        while not (proposed := trial(parameters + step, step)).deviance < ceiling and proposed.change > 1e-12:
            step, settled = step / 2, 1e-9
        parameters, current = parameters + step, proposed
    raise not_converged(problem, f"the estimates still moved after {STEPS} steps", "try a model with fewer terms")


def _secant_share(solved: Solved, taken: Floats, closed: Floats) -> float:
    """How much of a scoring step to take, if `taken` shortened the last by `closed` (Barzilai and Borwein 1988).

    Where the observed information is over twice the expected, whole steps would swing about the maximum for ever.
    """
    taken, closed = (solved.solution.root @ own[solved.solution.kept] for own in (taken, closed))
    return float(np.clip(taken @ closed / (closed @ closed), 0.01, 1)) if taken @ closed > 0 else 1.0


def _rank_in_doubt(problem: Problem, family: Family, mean: float, parameters: Floats) -> int:
    """The design's rank without the rows that are fitted for certain, at a bound of the response.

    If that is full, the other rows pin every coefficient, and a long march is only a remote row's, or a steep curve's.
    """

    def factor(design: Design) -> PartialFactor:
        y, fitted = design.y, family.link.inverse(design.linear(parameters))
        certain = np.isin(y, family.support) & (np.abs(fitted - y) < _CERTAIN * np.abs(mean - y))
        return partial_factor(design.columns, y, root_weights=np.where(certain, 0.0, 1.0))

    return solve(factor_of(problem, factor), problem.recipe.width, problem.recipe.shifts.noise).rank


def _rough(problem: Problem, family: Family) -> Floats | None:
    """Starting coefficients from a sample of many rows. None if it cannot be fitted: then all the rows decide why."""
    if (n := problem.n) < 4 * WHOLE_UP_TO or problem.recipe.width > _WIDEST_ROUGH or problem.factors:
        return None
    drawn = RowFilter(lambda block: in_sample(block.rows, n))
    gathered = replace(problem, table=problem.rows.gather(drawn, problem.needs), filters=())
    try:
        return reweight(gathered.restricted(drawn), family).solved.coefficients
    except (Diverged, ResidqlError):
        return None


def _working(
    family: Family, mean: float, parameters: Floats | None, design: Design
) -> tuple[Floats, list[Floats], Floats]:
    """The linear predictor, the working response and its root weights.

    Without parameters, it starts from the data, drawn towards their mean if they may lie on a bound.
    """
    if parameters is None:
        linear = family.link.forward((design.y + mean) / 2 if family.discrete else design.y)
    else:
        linear = design.linear(parameters)
    working = linear - design.offset + family.working_residual(design.y, linear)
    return linear, [working], _root_weights(family, design, linear)


def _try(family: Family, mean: float, parameters: Floats | None, step: Floats, design: Design) -> _Trial:
    linear, working, root_weights = _working(family, mean, parameters, design)
    change = np.abs(design.columns @ step[: design.columns.shape[1]] / np.maximum(np.abs(linear) / _REMOTE, 1))
    change = change.max(initial=0)
    sums: PartialFactor | ColumnSums
    if design.factors:
        sums = column_sums(lambda _: (working, root_weights), design)
        # Levels may together drive the means of some zeros towards 0 for ever, while the coefficients settle.
        matters = np.where(design.y > 0, 1, np.minimum(np.exp(linear) / mean, 1))
        change = np.abs((design.linear(step) - design.offset) * matters).max(initial=change)
    else:
        sums = partial_factor(design.columns, *working, np.ones(len(linear)), root_weights=root_weights)
    return _Trial(sums, _deviance(family, design, linear), float(change))


def _root_weights(family: Family, design: Design, linear: Floats) -> Floats:
    own = family.root_weights(linear)
    return scaled_rows(np.ones(len(linear)) if own is None else own, design.root_weights)


def _deviance(family: Family, design: Design, linear: Floats) -> float:
    return float(scaled_rows(family.deviance(design.y, linear), design.weights).sum())


def estimate_from(problem: Problem, method: Generalised, found: Converged) -> Estimate:
    """The covariance, share of deviance and likelihood. The dispersion is Pearson's, unless the family fixes it."""
    family, (solved, deviance, weight) = method.family, found
    constant, df = None if problem.factors else constant_of(problem, solved, weight), problem.observations - solved.df
    exact = not family.fixed_dispersion and bool(df < 1e-6 or np.sqrt(solved.sse) <= 1e-13 * weight)
    sigma = (
        1.0 if family.fixed_dispersion else np.nan if df < 1e-6 else 0.0 if exact else float(np.sqrt(solved.sse / df))
    )
    null = _null_deviance(problem, family, constant is not None or bool(problem.factors))
    return Estimate(
        method,
        solved,
        0.0 if exact else solved.sse,
        sigma,
        Covariance(solved.solution.inverse_root * (np.nan if exact else sigma), np.inf if method.z_tests else df),
        r_squared=1 - deviance / null if null > 1e-13 * weight**2 else np.nan,
        r_squared_kind="deviance",
        exact=exact,
        constant=constant,
        within_r_squared=_within_share(problem, family, deviance, solved.effects.values) if solved.effects else None,
        log_likelihood=np.nan if exact else _log_likelihood(problem, family, deviance),
        facts=(*([] if family.fixed_dispersion else [("dispersion", sigma**2)]), ("deviance", deviance)),
    )


def _within_share(problem: Problem, family: Family, deviance: float, levels: Floats) -> float:
    """The share that the terms explain of the deviance that the absorbed effects alone leave."""
    if not problem.recipe.width:
        return 0.0
    alone = reweight(replace(problem, recipe=problem.recipe.without_terms()), family, levels).deviance
    return max(1 - deviance / alone, 0) if alone > 1e-9 else np.nan


def _null_deviance(problem: Problem, family: Family, intercept: bool) -> float:
    """The deviance of the model with no terms but its intercept and offsets."""

    def totals(design: Design) -> Floats:
        weights = scaled_rows(np.ones(len(design.y)), design.weights)
        return np.array([weights @ design.y, np.sum(weights * design.offset), weights.sum()])

    def sums(level: float, design: Design) -> Floats:
        linear = np.full(len(design.y), level) + design.offset
        weights = _root_weights(family, design, linear) ** 2
        pull = weights @ family.working_residual(design.y, linear)
        return np.array([_deviance(family, design, linear), pull, weights.sum()])

    total, offset, weight = problem.fold(totals, add)
    level = float(family.link.forward(total / weight) - offset / weight) if intercept else 0.0
    for _ in range(STEPS):
        deviance, pull, information = problem.fold(partial(sums, level), add)
        if not (intercept and abs(pull / information) > 1e-7):
            break
        level += float(np.clip(pull / information, -2, 2))
    return float(deviance)


def _log_likelihood(problem: Problem, family: Family, deviance: float) -> float:
    """An estimated dispersion is set to the mean deviance, as in R. A weight divides its row's dispersion."""
    dispersion = 1.0 if family.fixed_dispersion else deviance / problem.observations

    def saturated(design: Design) -> float:
        precisions = scaled_rows(np.ones(len(design.y)), design.precisions)
        return design.total(family.saturated(design.y, np.sqrt(dispersion / precisions)))

    return float(problem.fold(saturated, add) - deviance / (2 * dispersion))
