"""The test between two models of the same rows, where one's columns span the other's."""

from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats
from residql.engine.distributions import f_upper
from residql.engine.least_squares import merge_triangles, solve_independent, triangle
from residql.model.fitted import Fitted
from residql.model.model import Model
from residql.select.folds import is_penalised

_OUTSIDE = 1e-8


class NestedTest(NamedTuple):
    statistic: float = np.nan
    df: tuple[float, ...] = ()
    p_value: float = np.nan
    note: str | None = None


def nested_test(first: Model, second: Model) -> NestedTest:
    """In either order. After maximum likelihood it is the likelihood ratio's chi-square, unless the errors are robust.

    Otherwise it is Wald's test with the larger model's covariance, which for least squares is the classical F.
    """
    small, large = sorted((first, second), key=lambda model: len(model.coefficients))
    added = len(large.coefficients) - len(small.coefficients)
    if not added or _apart_from_terms(small) != _apart_from_terms(large) or (contrasts := _added(small, large)) is None:
        return NestedTest()
    pair, ratio = f"{small.name} within {large.name}", 2 * (large.log_likelihood - small.log_likelihood)
    by_likelihood = (large.method.z_tests or large.chance) and np.isfinite(ratio) and not large.sandwich
    reweighted = large.family.is_normal and not large.method.ordinary
    if is_penalised(small) or is_penalised(large) or reweighted or (large.chance and not by_likelihood):
        return NestedTest(note=f"There is no F test of {pair}, as they are not plain least squares: see `show anova`.")
    if by_likelihood:
        df = round(large.parameters - small.parameters)
        return NestedTest(max(ratio, 0.0), (df,), f_upper(max(ratio, 0.0) / df, df, np.inf))
    statistic, df_left = (
        large.covariance.wald(contrasts, contrasts @ large.coefficients),
        large.covariance.joint_df(contrasts),
    )
    robust = large.sandwich and f"The test of {pair} is Wald's, with standard errors {large.sandwich.label}."
    found = NestedTest(statistic, (added, df_left), f_upper(statistic, added, df_left), robust or None)
    return found if np.isfinite(df_left) else found._replace(statistic=statistic * added, df=(added,))


def _apart_from_terms(model: Model) -> tuple[object, ...]:
    spec = model.spec
    return (
        spec.formula.left,
        model.lam,
        spec.weights,
        spec.case_weights,
        spec.estimator,
        {*model.recipe.offsets, *spec.absorbed},
    )


def _added(small: Model, large: Model) -> Floats | None:
    """The contrasts that are zero if the smaller model is enough. None if it does not lie within the larger."""
    rank, inner, own = len(large.coefficients), len(small.coefficients), set(small.recipe.names)
    further = [name not in own for name in large.recipe.names]
    if (rank, inner) == (len(further), len(own)) and sum(further) == rank - inner:
        return large.to_terms[further]

    def factor(fitted: Fitted) -> Floats:
        return triangle(fitted.x, small.fitted(fitted.block).x, root_weights=fitted.design.root_weights)

    both = large.fold(factor, merge_triangles, small.problem.needs)
    solution, lengths = solve_independent(both, rank), np.linalg.norm(both[:, rank:], axis=0)
    if (np.sqrt(solution.sse) > _OUTSIDE * lengths).any():
        return None
    return np.linalg.qr(solution.projections / lengths, mode="complete").Q[:, inner:].T @ solution.root
