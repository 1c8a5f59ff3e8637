"""A fitted model."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from residql.display.document import HOW_TO_SAVE, Document, Element, Grid, Heading, Paragraph
from residql.engine.distributions import f_upper
from residql.formula.coding import INTERCEPT, CodedTerm
from residql.model.model import Fit
from residql.model.summary import Coefficient, FitSummary
from residql.syntax.printer import quoted_text
from residql.words import counted, listing, number, p_value

_MOST_COEFFICIENTS, _MOST_IN_EQUATION = 60, 12
_MOST_LEVELS = 12  # so that months are listed
STARS = ((0.001, "***"), (0.01, "**"), (0.05, "*"))
R_SQUARED = {"centred": "R-squared", "uncentred": "Uncentred R-squared", "deviance": "Deviance R-squared"}


def fit_view(fit: FitSummary, model: Fit | None = None) -> Document:
    errors = "" if fit.standard_errors == "classical" else f"; standard errors {fit.standard_errors}"
    folded = [term for term in model.recipe.terms if has_many_levels(term)] if model else []
    hidden = {name for smooth in fit.smooths for name in smooth.columns}
    hidden |= {row.term for term in folded for row in fit.coefficients[term.start : term.stop]}
    listed = [row for row in fit.coefficients if row.term not in hidden]
    unlisted = [*(term.label for term in folded), *(smooth.term for smooth in fit.smooths)]
    document: list[Element] = [
        Heading(f"{fit.name}: {fit.formula}"),
        Paragraph(f"{counted(fit.n, 'row')} of {fit.table}, fitted by {fit.method}{errors}.", quiet=True),
        Paragraph(_equation(fit, listed, unlisted)),
        _coefficients(listed, [_joint_test(model, term) for term in folded if model], fit.level),
    ]
    document += [Paragraph(f"{smooth.term} uses {number(smooth.df, 3)} degrees of freedom.") for smooth in fit.smooths]
    return document + [Paragraph(line) for line in _figures(fit)]


def has_many_levels(term: CodedTerm) -> bool:
    return term.stop - term.start > _MOST_LEVELS and any(variable.levels for variable in term.variables)


def stars(p: float) -> str:
    return next((own for bound, own in STARS if p < bound), "")


class JointTest(NamedTuple):
    term: str
    df: int
    statistic: str
    p_value: float


def _joint_test(model: Fit, term: CodedTerm) -> JointTest:
    """Wald's, that all of the term's coefficients are zero."""
    contrasts = model.to_terms[term.start : term.stop]
    contrasts = contrasts[~np.isnan(contrasts).any(axis=1)]
    by_column, df = model.estimate.term_df, len(contrasts)
    within = model.covariance.df if model.sandwich or by_column is None else float(by_column[term.start])
    f = np.nan if model.exact else model.covariance.wald(contrasts, contrasts @ model.coefficients)
    said = f"chi2 {number(f * df, 3)}" if math.isinf(within) else f"F {number(f, 3)}"
    return JointTest(term.label, df, "-" if math.isnan(f) else said, f_upper(f, df, within))


def _coefficients(listed: Sequence[Coefficient], joint: Sequence[JointTest], level: float) -> Grid:
    """An interval is one cell, so that a narrow screen never parts its ends."""
    shown, more = listed[:_MOST_COEFFICIENTS], len(listed) - _MOST_COEFFICIENTS
    room = max((len(_ends(row)[1]) for row in shown), default=0)

    def cells(row: Coefficient) -> list[str]:
        low, high = _ends(row)
        figures = number(row.estimate), number(row.std_error), number(row.statistic, 3), p_value(row.p_value)
        return [row.term, *figures, stars(row.p_value), "-" if low == "-" else f"{low} to {high:>{room}}"]

    rows = list(map(cells, shown))
    rows += [
        [f"{own.term} ({own.df:,} df)", "", "", own.statistic, p_value(own.p_value), stars(own.p_value), ""]
        for own in joint
    ]
    said = [f"... and {counted(more, 'more term')}. {HOW_TO_SAVE}"] if more > 0 else []
    if joint:
        how = f"show coefficients with keep = {quoted_text(joint[0].term)}"
        said.append(f"The levels of {listing(own.term for own in joint)} are tested jointly. `{how}` lists them.")
    return Grid(
        ("term", "estimate", "std err", "t", "p", "", f"{100 * level:g}% interval"),
        rows,
        (False, True, True, True, True, False, True),
        " ".join(said) or None,
        together=6,
    )


def _ends(row: Coefficient) -> tuple[str, str]:
    """With digits enough to tell them apart."""
    size = abs(row.statistic)
    digits = 3 if not size > 30 else 4 if size < 300 else 6
    return number(row.conf_low, digits), number(row.conf_high, digits)


def _equation(fit: FitSummary, listed: Sequence[Coefficient], unlisted: Sequence[str]) -> str:
    known = [row for row in listed if not math.isnan(row.estimate)]
    parts = [
        f"{'-' if row.estimate < 0 else '+'} {number(abs(row.estimate))} {row.term}".removesuffix(f" {INTERCEPT}")
        for row in known[:_MOST_IN_EQUATION]
    ]
    parts += [f"+ {term}" for term in unlisted] + (["+ ..."] if len(known) > _MOST_IN_EQUATION else [])
    right = " ".join(parts)
    left = f"log(mean {fit.left})" if fit.log_link else fit.left
    return f"{left} = {right[2:] if right[0] == '+' else '-' + right[2:]}"


def _figures(fit: FitSummary) -> list[str]:
    least, first, median, third, greatest = map(number, fit.residual_quartiles)
    about = "about " if fit.quartiles_sampled else ""
    lines = [
        f"Residuals from {least} to {greatest}; quartiles {about}{first}, {median}, {third}",
        f"Residual SD (sigma) {number(fit.sigma)} on {number(fit.df_residual, 5)} degrees of freedom",
        f"{R_SQUARED[fit.r_squared_kind]} {_share(fit.r_squared)}, adjusted {_share(fit.adj_r_squared)}",
    ]
    if not math.isnan(fit.f_statistic):
        degrees = " and ".join(number(df, 5) for df in fit.f_df)
        lines.append(f"F {number(fit.f_statistic)} on {degrees} degrees of freedom, p {p_value(fit.f_p_value)}")
    if not math.isnan(fit.aic):
        lines[2] += f"; AIC {fit.aic:.1f}, BIC {fit.bic:.1f}"
    return [*lines, "; ".join(f"{name} {number(value)}" for name, value in fit.facts.items())] if fit.facts else lines


def _share(value: float) -> str:
    """With digits enough that a near-perfect fit does not read as a perfect one."""
    return number(value, 8 if 0.9999 < value < 1 else 4)
