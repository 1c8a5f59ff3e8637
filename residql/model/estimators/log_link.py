"""`using gamma` and `using poisson`: a log-linear mean, with the dispersion estimated."""

import numpy as np

from residql.engine.arrays import Mask
from residql.engine.indicated import scaled_rows
from residql.model.equation import Design
from residql.model.estimators.glm import Diverged, Generalised, estimate_from, keeps_moving, refuse_transform, reweight
from residql.model.family import Gamma, Poisson
from residql.model.method import Estimate
from residql.model.problem import Problem
from residql.syntax.printer import text_of


def estimate(problem: Problem) -> Estimate:
    return estimate_poisson(problem) if problem.spec.estimator_name == "poisson" else estimate_gamma(problem)


def estimate_gamma(problem: Problem) -> Estimate:
    refuse_negative(problem, zeros=False)
    try:
        found = reweight(problem, Gamma())
    except Diverged as diverged:
        raise keeps_moving(problem, diverged) from None
    return estimate_from(problem, Generalised(Gamma(), "gamma regression with a log link"), found)


def estimate_poisson(problem: Problem) -> Estimate:
    refuse_negative(problem, zeros=True)
    try:
        found = reweight(problem, Poisson())
    except Diverged as diverged:
        raise keeps_moving(problem, diverged, "0") from None
    whole = not problem.fold(lambda design: bool(_fractional(design).any()), max)
    family = Poisson(whole, found.solved.sse / max(problem.observations - found.solved.df, 1e-6))
    made = estimate_from(problem, Generalised(family, "quasi-Poisson regression with a log link"), found)
    return made._replace(notes=("A quasi-likelihood has no AIC or BIC; `compare` gives held-out error.",))


def _fractional(design: Design) -> Mask:
    """Rows that are no count, nor a count over an exposure that is their weight."""
    count = scaled_rows(design.y, design.precisions)
    return np.abs(count - np.rint(count)) > 1e-6


def refuse_negative(problem: Problem, zeros: bool) -> None:
    """`zeros` says whether some may be 0."""
    refuse_transform(problem)
    left = problem.spec.formula.left
    extent = problem.left_extent
    if extent.low > 0 or (extent.low == 0 < extent.high and zeros):
        return
    strict = not zeros or extent.high == 0
    state = "0" if extent.low == 0 else "0 or negative" if strict else "negative"
    hint = "fit it by least squares"
    if extent.low == 0 < extent.high:
        hint = "`using two_part(gamma)` and `using poisson, hc3` accept zeros"
    message = f"`{problem.spec.estimator_name}` needs a positive mean, but `{text_of(left)}` is {state}"
    problem.refuse_rows(lambda design: (design.y <= 0) if strict else (design.y < 0), message, hint, left.span)
