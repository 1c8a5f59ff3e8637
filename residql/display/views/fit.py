"""A fitted model."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from residql.display.document import HOW_TO_SAVE, Document, Element, Grid, Heading, Paragraph
from residql.engine.distributions import f_upper
from residql.formula.coding import INTERCEPT, CodedTerm
from residql.formula.terms import label
from residql.model.model import Fit
from residql.model.summary import Coefficient, FitSummary
from residql.syntax.printer import quoted_text
from residql.words import counted, listing, number, p_value

_MOST_COEFFICIENTS, _MOST_IN_EQUATION = 60, 12
_MOST_LEVELS = 12  # so that months are listed
STARS = ((0.001, "***"), (0.01, "**"), (0.05, "*"))
R_SQUARED = {
    "centred": "R-squared",
    "uncentred": "Uncentred R-squared",
    "deviance": "Deviance R-squared",
    "latent": "Latent R-squared",
}


def fit_view(fit: FitSummary, model: Fit) -> Document:
    document: list[Element] = [Heading(f"{fit.name}: {fit.formula}"), Paragraph(_fitted_on(fit, model), quiet=True)]
    if model.chance:
        document += [
            Heading(f"The chance that {fit.event}"),
            *_part(fit, model.chance, fit.chance, f"log odds({fit.event})"),
            Heading(f"The amount, in the {counted(model.observations, 'row')} where {fit.event}"),
        ]
    document += _part(fit, model, fit.coefficients, modelled(model))
    document += [Paragraph(f"{smooth.term} uses {number(smooth.df, 3)} degrees of freedom.") for smooth in fit.smooths]
    return document + [Paragraph(line) for line in _figures(fit, model)]


def left_side(model: Fit) -> str:
    """Without the `I(...)` that holds a condition."""
    return label(model.spec.formula.left) if model.response.transform.steps else model.response.name


def modelled(model: Fit) -> str:
    """What the linear predictor gives."""
    left = left_side(model)
    if model.family.is_normal:
        return left
    return {"binomial": f"log odds({left})", "censored": f"latent {left}"}.get(model.family.name, f"log(mean {left})")


def _fitted_on(fit: FitSummary, model: Fit) -> str:
    rows = f"{counted((model.chance or model).n, 'row')} of {fit.table}"
    if model.spec.weighting == "frequency":
        rows = f"{counted(fit.n, 'observation')} in {rows}"
    weights, method = "", fit.method.removeprefix("weighted ") if model.spec.case_weights else fit.method
    if model.spec.weight:
        trials = fit.family == "binomial" and model.spec.weights
        kind = "trials" if trials else f"{model.spec.weighting} weights".removeprefix("precision ")
        weights = f", with {kind} {label(model.spec.weight)}"
    errors = "" if fit.standard_errors == "classical" else f"; standard errors {fit.standard_errors}"
    event = f" The event is {fit.event}." if fit.event and not model.chance and "=" in fit.event else ""
    return f"{rows}, fitted by {method}{weights}{errors}.{event}"


def _part(fit: FitSummary, model: Fit, rows: Sequence[Coefficient], left: str) -> list[Element]:
    """The equation and the coefficients of one linear predictor."""
    folded = [term for term in model.recipe.terms if has_many_levels(term)]
    hidden = {name for smooth in fit.smooths for name in smooth.columns}
    hidden |= {row.term for term in folded for row in rows[term.start : term.stop]}
    listed = [row for row in rows if row.term not in hidden]
    unlisted = [*(term.label for term in folded), *(smooth.term for smooth in fit.smooths), *fit.offsets]
    unlisted += [f"{name} effect" for name in fit.absorbed]
    joint, statistic = [_joint_test(model, term) for term in folded], "z" if math.isinf(model.covariance.df) else "t"
    table = [_coefficients(listed, joint, fit.level, statistic)] if listed or joint else []
    return [Paragraph(_equation(left, listed, unlisted)), *table]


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
    within = model.covariance.joint_df(contrasts) if model.sandwich or by_column is None else by_column[term.start]
    f = np.nan if model.exact else model.covariance.wald(contrasts, contrasts @ model.coefficients)
    said = f"chi2 {number(f * df, 3)}" if math.isinf(within) else f"F {number(f, 3)}"
    return JointTest(term.label, df, "-" if math.isnan(f) else said, f_upper(f, df, within))


def _coefficients(listed: Sequence[Coefficient], joint: Sequence[JointTest], level: float, statistic: str) -> Grid:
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
        tested = any(not math.isnan(own.p_value) for own in joint)
        state = "are tested jointly" if tested else "have no joint test"
        said.append(f"The levels of {listing(own.term for own in joint)} {state}. `{how}` lists them.")
    return Grid(
        ("term", "estimate", "std err", statistic, "p", "", f"{100 * level:g}% interval"),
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


def _equation(left: str, listed: Sequence[Coefficient], unlisted: Sequence[str]) -> str:
    known = [row for row in listed if not math.isnan(row.estimate)]
    parts = [
        f"{'-' if row.estimate < 0 else '+'} {number(abs(row.estimate))} {row.term}".removesuffix(f" {INTERCEPT}")
        for row in known[:_MOST_IN_EQUATION]
    ]
    parts += [f"+ {term}" for term in unlisted] + (["+ ..."] if len(known) > _MOST_IN_EQUATION else [])
    right = " ".join(parts)
    return f"{left} = {right[2:] if right[0] == '+' else '-' + right[2:]}"


def _figures(fit: FitSummary, model: Fit) -> Iterator[str]:
    facts, df = dict(fit.facts), f"{number(fit.df_residual, 5)} degrees of freedom"
    if fit.absorbed:
        levels = (f"{name} ({counted(count, 'level')})" for name, count in fit.absorbed.items())
        yield f"Absorbed: {listing(levels)}. `show groups` lists them."
    if model.family.fixed_dispersion:
        yield f"Deviance {number(facts.pop('deviance'), 5)} on {df}"
    elif fit.r_squared_kind == "latent":
        yield f"Latent SD (sigma) {number(fit.sigma)}"
    else:
        least, first, median, third, greatest = map(number, fit.residual_quartiles)
        about = "about " if fit.quartiles_sampled else ""
        yield f"Residuals from {least} to {greatest}; quartiles {about}{first}, {median}, {third}"
        yield f"Residual SD (sigma) {number(fit.sigma)} on {df}"
    adjusted = "" if model.method.z_tests else f", adjusted {_share(fit.adj_r_squared)}"
    adjusted += "" if fit.within_r_squared is None else f", within {_share(fit.within_r_squared)}"
    criteria = "" if math.isnan(fit.aic) else f"AIC {fit.aic:.1f}, BIC {fit.bic:.1f}"
    of_one_part = f"; {criteria}" if criteria and not model.chance else ""
    yield f"{R_SQUARED[fit.r_squared_kind]} {_share(fit.r_squared)}{adjusted}{of_one_part}"
    if not math.isnan(fit.f_statistic):
        tested, within = fit.f_df
        test = f"F {number(fit.f_statistic)} on {number(tested, 5)} and {number(within, 5)}"
        test = f"Wald chi2 {number(fit.f_statistic * tested)} on {number(tested, 5)}" if math.isinf(within) else test
        yield f"{test} degree{'' if (tested, within) == (1, math.inf) else 's'} of freedom, p {p_value(fit.f_p_value)}"
    if facts:
        yield "; ".join(f"{name} {number(value)}" for name, value in facts.items())
    if criteria and model.chance:
        yield f"Both parts together: {criteria}"


def _share(value: float) -> str:
    """With digits enough that a near-perfect fit does not read as a perfect one."""
    return number(value, 8 if 0.9999 < value < 1 else 4)
