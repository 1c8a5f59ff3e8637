"""The F test between two models of the same rows, where one's columns span the other's."""

from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats
from residql.engine.distributions import f_upper
from residql.engine.least_squares import merge_triangles, solve_independent, triangle
from residql.model.fitted import Fitted
from residql.model.model import Model

_OUTSIDE = 1e-8
_WIDE = 100  # columns, past which a pass over both designs is slow


class NestedTest(NamedTuple):
    statistic: float = np.nan
    df: tuple[float, ...] = ()
    p_value: float = np.nan
    note: str | None = None


def nested_test(first: Model, second: Model) -> NestedTest:
    """In either order. It is Wald's F with the larger model's covariance: the classical F, unless that is robust."""
    small, large = sorted((first, second), key=lambda model: len(model.coefficients))
    rank, inner = len(large.coefficients), len(small.coefficients)
    alike = [(model.spec.formula.left, model.lam, model.spec.weights, model.spec.estimator) for model in (small, large)]
    if rank == inner or alike[0] != alike[1]:
        return NestedTest()

    if (contrasts := _added(small, large)) is None:
        return NestedTest()
    pair = f"{small.name} within {large.name}"
    if not (small.ordinary and large.ordinary):
        return NestedTest(note=f"There is no F test of {pair}, as they are not plain least squares: see `show anova`.")
    statistic, df = (
        large.covariance.wald(contrasts, contrasts @ large.coefficients),
        (rank - inner, large.covariance.df),
    )
    robust = large.sandwich and f"The test of {pair} is Wald's, with standard errors {large.sandwich.label}."
    return NestedTest(statistic, df, f_upper(statistic, *df), robust or None)


def _added(small: Model, large: Model) -> Floats | None:
    """The contrasts that are zero if the smaller model is enough. None if it does not lie within the larger."""
    rank, inner, own = len(large.coefficients), len(small.coefficients), set(small.recipe.names)
    further = [name not in own for name in large.recipe.names]
    if rank > _WIDE and (rank, inner) == (len(further), len(own)) and sum(further) == rank - inner:
        return large.to_terms[further]

    def factor(fitted: Fitted) -> Floats:
        return triangle(fitted.x, small.fitted(fitted.block).x, root_weights=fitted.design.root_weights)

    both = large.fold(factor, merge_triangles, small.problem.needs)
    solution, lengths = solve_independent(both, rank), np.linalg.norm(both[:, rank:], axis=0)
    if (np.sqrt(solution.sse) > _OUTSIDE * lengths).any():
        return None
    return np.linalg.qr(solution.projections / lengths, mode="complete").Q[:, inner:].T @ solution.root
