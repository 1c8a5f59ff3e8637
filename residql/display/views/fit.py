"""A fitted model."""

import math

from residql.display.document import HOW_TO_SAVE, Document, Element, Grid, Heading, Paragraph
from residql.formula.coding import INTERCEPT
from residql.model.summary import Coefficient, FitSummary
from residql.words import counted, number, p_value

_MOST_COEFFICIENTS, _MOST_IN_EQUATION = 60, 12
_STARS = ((0.001, "***"), (0.01, "**"), (0.05, "*"))
_R_SQUARED = {"centred": "R-squared", "uncentred": "Uncentred R-squared", "deviance": "Deviance R-squared"}


def fit_view(fit: FitSummary) -> Document:
    errors = "" if fit.standard_errors == "classical" else f"; standard errors {fit.standard_errors}"
    in_smooths = {name for smooth in fit.smooths for name in smooth.columns}
    listed = [row for row in fit.coefficients if row.term not in in_smooths]
    document: list[Element] = [
        Heading(f"{fit.name}: {fit.formula}"),
        Paragraph(f"{counted(fit.n, 'row')} of {fit.table}, fitted by {fit.method}{errors}.", quiet=True),
        Paragraph(_equation(fit, listed)),
        _coefficients(listed, fit.level),
    ]
    document += [Paragraph(f"{smooth.term} uses {number(smooth.df, 3)} degrees of freedom.") for smooth in fit.smooths]
    return document + [Paragraph(line) for line in _figures(fit)]


def _coefficients(listed: list[Coefficient], level: float) -> Grid:
    """An interval is one cell, so that a narrow screen never parts its ends."""
    shown, more = listed[:_MOST_COEFFICIENTS], len(listed) - _MOST_COEFFICIENTS
    room = max((len(_ends(row)[1]) for row in shown), default=0)

    def cells(row: Coefficient) -> list[str]:
        low, high = _ends(row)
        figures = number(row.estimate), number(row.std_error), number(row.statistic, 3), p_value(row.p_value)
        return [row.term, *figures, _stars(row.p_value), "-" if low == "-" else f"{low} to {high:>{room}}"]

    return Grid(
        ("term", "estimate", "std err", "t", "p", "", f"{100 * level:g}% interval"),
        list(map(cells, shown)),
        (False, True, True, True, True, False, True),
        f"... and {counted(more, 'more term')}. {HOW_TO_SAVE}" if more > 0 else None,
    )


def _ends(row: Coefficient) -> tuple[str, str]:
    """With digits enough to tell them apart."""
    size = abs(row.statistic)
    digits = 3 if not size > 30 else 4 if size < 300 else 6
    return number(row.conf_low, digits), number(row.conf_high, digits)


def _stars(p: float) -> str:
    return next((stars for bound, stars in _STARS if p < bound), "")


def _equation(fit: FitSummary, listed: list[Coefficient]) -> str:
    known = [row for row in listed if not math.isnan(row.estimate)]
    parts = [
        f"{'-' if row.estimate < 0 else '+'} {number(abs(row.estimate))} {row.term}".removesuffix(f" {INTERCEPT}")
        for row in known[:_MOST_IN_EQUATION]
    ]
    parts += [f"+ {smooth.term}" for smooth in fit.smooths] + (["+ ..."] if len(known) > _MOST_IN_EQUATION else [])
    right = " ".join(parts)
    left = f"log(mean {fit.left})" if fit.log_link else fit.left
    return f"{left} = {right[2:] if right[0] == '+' else '-' + right[2:]}"


def _figures(fit: FitSummary) -> list[str]:
    least, first, median, third, greatest = map(number, fit.residual_quartiles)
    about = "about " if fit.quartiles_sampled else ""
    lines = [
        f"Residuals from {least} to {greatest}; quartiles {about}{first}, {median}, {third}",
        f"Residual SD (sigma) {number(fit.sigma)} on {number(fit.df_residual, 5)} degrees of freedom",
        f"{_R_SQUARED[fit.r_squared_kind]} {_share(fit.r_squared)}, adjusted {_share(fit.adj_r_squared)}",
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
