"""The coefficients, their covariance, and the figures of the fit."""

import numpy as np

from residql.engine.least_squares import Solution, inverse_triangle
from residql.model.equation import Equation
from residql.model.method import Estimate, Method
from residql.model.model import Fit
from residql.model.solving import Solved
from residql.saved.covariances import covariance_fields, read_covariance
from residql.saved.document import Field, Json
from residql.saved.groups import level_fields, read_levels

_R_SQUARED_KINDS = ("centred", "uncentred", "deviance", "latent")


def estimate_fields(fit: Fit) -> Json:
    estimate, solved = fit.estimate, fit.estimate.solved
    solution = solved.solution
    return {
        "columns": solution.kept,
        "coefficients": fit.coefficients,
        "further_digits": estimate.correction,
        "covariance": covariance_fields(fit.covariance),
        "classical_covariance": None
        if fit.covariance is estimate.covariance
        else covariance_fields(estimate.covariance),
        "levels": solved.effects and level_fields(solved.effects),
        "column_df": estimate.term_df,
        "information_root": solution.root,
        "redundant": {"columns": solved.dropped, "repeat": solution.repeats} if len(solved.dropped) else None,
        "penalty": {"root": solved.penalty_rows, "df": solved.freedom} if solved.penalised else None,
        "constant": estimate.constant,
        "exact": estimate.exact,
        "sigma": estimate.sigma,
        "residual_sum_of_squares": estimate.sse,
        "explained_sum_of_squares": estimate.explained,
        "r_squared": {"kind": estimate.r_squared_kind, "value": estimate.r_squared},
        "within_r_squared": estimate.within_r_squared,
        "figures": [{"name": name, "value": value} for name, value in estimate.facts] or None,
    }


def read_estimate(field: Field, equation: Equation, method: Method) -> Estimate:
    """What only the fitting needed is NaN."""
    solved = _read_solved(field, width := equation.recipe.width)
    rank = solved.solution.rank
    if equation.factors:
        solved = solved._replace(effects=read_levels(field["levels"], equation))
    facts = {own["name"].text(): own["value"].number() for own in field.each("figures")}
    field.require("deviance" in facts or not method.family.fixed_dispersion, "complete in its figures")
    return Estimate(
        method,
        solved,
        solved.sse,
        field["sigma"].number(0),
        read_covariance(field.get("classical_covariance") or field["covariance"], rank),
        r_squared=field["r_squared"]["value"].number(),
        r_squared_kind=field["r_squared"]["kind"].word(_R_SQUARED_KINDS),
        exact=field["exact"].flag(),
        constant=own.array(rank) if (own := field.get("constant")) else None,
        correction=own.array(rank) if (own := field.get("further_digits")) else None,
        explained=own.number() if (own := field.get("explained_sum_of_squares")) else None,
        term_df=own.array(width, finite=False) if (own := field.get("column_df")) else None,
        within_r_squared=own.number() if (own := field.get("within_r_squared")) else None,
        facts=tuple(facts.items()),
    )


def _read_solved(field: Field, width: int) -> Solved:
    kept = field["columns"].positions(width)
    rank, dropped, repeats = len(kept), kept[:0], np.empty((len(kept), 0))
    if own := field.get("redundant"):
        dropped = own["columns"].positions(width)
        repeats = own["repeat"].array(rank, len(dropped))
    field["columns"].require(sorted([*kept, *dropped]) == list(range(width)), "all of the design's columns")
    root = field["information_root"].array(rank, rank)
    field["information_root"].require(root.diagonal().all() and not np.tril(root, -1).any(), "an upper triangle")
    coefficients = np.zeros(width)
    coefficients[kept] = field["coefficients"].array(rank)
    freedom, penalty = np.ones(rank), np.empty((0, rank))
    if own := field.get("penalty"):
        freedom, penalty = own["df"].array(rank), own["root"].array(None, rank)
    sse = field["residual_sum_of_squares"].number(0)
    solution = Solution(kept, root, inverse_triangle(root), root @ coefficients[kept, None], np.array([sse]), repeats)
    return Solved(solution, dropped, coefficients, freedom, sse, penalty, np.nan)
