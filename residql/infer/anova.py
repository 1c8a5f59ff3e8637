"""Type II tests: each term against the model that holds every other term but those that contain it."""

from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats, Integers
from residql.engine.clock import checkpoint
from residql.engine.covariance import Covariance
from residql.engine.distributions import f_upper
from residql.errors import ResidqlError
from residql.formula.coding import CodedTerm
from residql.infer.hypotheses import Estimable
from residql.infer.parts import require_coefficients
from residql.model.model import Model
from residql.model.solving import is_smooth
from residql.words import listing, number

APPROXIMATE_SMOOTH = "The test of a smooth is approximate, since its smoothness was chosen from these rows."


class TermTest(NamedTuple):
    term: str
    sum_sq: float
    df: int
    statistic: float
    p_value: float


def tested_terms(model: Model) -> tuple[CodedTerm, ...]:
    require_coefficients(model)
    if not (terms := model.recipe.terms[model.recipe.intercept :]):
        raise ResidqlError(f"{model.name} has no terms but its intercept", "add one, as in `refit . ~ . + x`")
    return terms


def is_penalised(term: CodedTerm) -> bool:
    return any(is_smooth(variable.base) for variable in term.variables)


def anova(model: Model) -> tuple[list[TermTest], list[str]]:
    """The rows, and notes on them."""
    terms, estimable = tested_terms(model), Estimable(model)
    classical = model.method.ordinary and not model.sandwich
    unscaled = Covariance(model.estimate.solved.solution.inverse_root, model.df_residual)
    covariance = unscaled if classical or model.exact else model.covariance
    rows, members = [], [frozenset(term.exprs) for term in terms]
    for term, parts in zip(terms, members, strict=True):
        checkpoint()
        higher = [other for other, its in zip(terms, members, strict=True) if parts < its]
        theirs = estimable.among(_columns(higher))
        own = estimable.contrasts(estimable.among(_columns([term, *higher]), theirs))
        if is_penalised(term):
            own = well_determined(model, term, covariance)
        own = _uncorrelated(own, estimable.contrasts(theirs), covariance)
        wald, df = covariance.wald(own, own @ model.coefficients), len(own)
        statistic = np.nan if model.exact else wald / model.sigma**2 if classical else wald
        p_value = f_upper(statistic, df, _df_residual(model, term, own))
        statistic *= df if _is_chi_square(model) else 1
        rows.append(TermTest(term.label, wald * df if classical else np.nan, df, statistic, p_value))
    return rows, _notes(model, terms, rows, classical)


def _is_chi_square(model: Model) -> bool:
    return bool(np.isinf(model.covariance.df))


def _columns(terms: list[CodedTerm]) -> Integers:
    return np.array([at for term in terms for at in range(term.start, term.stop)], dtype=np.int64)


def _uncorrelated(contrasts: Floats, others: Floats, covariance: Covariance) -> Floats:
    """What the contrasts would estimate if the others were known to be zero."""
    if not (len(contrasts) and len(others)):
        return contrasts
    spread = others @ covariance.root
    lengths = np.linalg.norm(spread, axis=1, keepdims=True)
    lengths[lengths == 0] = 1
    shares = np.linalg.lstsq((spread / lengths).T, (contrasts @ covariance.root).T)[0]
    return contrasts - shares.T @ (others / lengths)


def well_determined(model: Model, term: CodedTerm, covariance: Covariance) -> Floats:
    """The leading directions of a smooth curve, as many as the penalty leaves free (after Wood 2013)."""
    solved = model.estimate.solved
    solution, penalty = solved.solution, solved.penalty_rows.T @ solved.penalty_rows
    own = np.flatnonzero((solution.kept >= term.start) & (solution.kept < term.stop))
    shrunk = solution.inverse_root @ solution.inverse_root.T @ penalty
    rank = max(int(np.ceil((1 - np.einsum("ij,ji->i", shrunk, shrunk))[own].sum() - 0.05)), 1)
    gram = solution.root.T @ solution.root - penalty
    if (constant := model.estimate.constant) is not None:
        gram = gram - np.outer(gram @ constant, gram @ constant) / (constant @ gram @ constant)
    sizes, axes = np.linalg.eigh(gram[np.ix_(own, own)])
    curve = (axes * np.sqrt(np.maximum(sizes, 0))).T @ np.eye(solution.rank)[own]
    return np.linalg.svd(curve @ covariance.root, full_matrices=False).U[:, :rank].T @ curve


def _df_residual(model: Model, term: CodedTerm, contrasts: Floats) -> float:
    by_column = model.estimate.term_df
    return model.covariance.joint_df(contrasts) if model.sandwich or by_column is None else float(by_column[term.start])


def _notes(model: Model, terms: tuple[CodedTerm, ...], rows: list[TermTest], classical: bool) -> list[str]:
    if model.exact:
        notes = ["The fit is exact, so there are no tests."]
    elif classical:
        df = number(model.df_residual)
        notes = [f"The residual sum of squares is {number(model.estimate.sse)}, on {df} degrees of freedom."]
    else:
        errors = f"standard errors {model.sandwich.label}" if model.sandwich else model.method.label
        kind = "chi-square" if _is_chi_square(model) else "F"
        notes = [f"These are Wald {kind} tests ({errors}), which have no sums of squares."]
    if repeated := [row.term for row in rows if not row.df]:
        notes.append(f"There is no test of {listing(repeated)}: other terms hold the same columns.")
    if not model.exact and (lost := [row.term for row in rows if row.df and np.isnan(row.statistic)]):
        notes.append(f"There is no test of {listing(lost)}: too few rows or clusters lie behind its standard errors.")
    if any(map(is_penalised, terms)):
        notes.append(APPROXIMATE_SMOOTH)
    if powered := raised_bases(terms):
        notes.append(f"Each power of {listing(powered)} is tested with the others kept, so read the highest first.")
    return notes


def raised_bases(terms: tuple[CodedTerm, ...]) -> list[str]:
    """The variables that appear both plain and to a power."""
    raised = {variable.base for term in terms for variable in term.variables if variable.power > 1}
    return [term.label for term in terms if len(term.exprs) == 1 and term.exprs[0] in raised]
