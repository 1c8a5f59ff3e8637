"""A model's coefficients and overall figures, in users' terms."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats
from residql.engine.distributions import f_upper, t_multiplier, t_two_sided
from residql.engine.refinement import precise_product
from residql.model.model import Fit, Model
from residql.model.sample import WHOLE_UP_TO
from residql.model.solving import is_smooth
from residql.syntax.printer import text_of


class Coefficient(NamedTuple):
    term: str
    estimate: float
    std_error: float
    statistic: float
    p_value: float
    conf_low: float
    conf_high: float


class Smooth(NamedTuple):
    term: str
    df: float  # effective
    columns: tuple[str, ...]


@dataclass(frozen=True)
class FitSummary:
    name: str
    formula: str
    statement: str
    table: str
    left: str
    method: str
    family: str
    link: str  # "identity", "log" or "logit"
    log_link: bool
    event: str | None  # what a logistic model gives the chance of
    offsets: tuple[str, ...]
    absorbed: dict[str, int]  # each factor's number of levels
    weights: str | None
    statistic_name: str  # "t" or "z"
    standard_errors: str
    level: float
    n: int
    df_residual: float
    sigma: float
    sse: float
    correlation: float
    r_squared: float
    r_squared_kind: str
    adj_r_squared: float
    within_r_squared: float | None  # of what absorbed effects leave
    f_statistic: float
    f_df: tuple[float, float]
    f_p_value: float
    log_likelihood: float
    aic: float
    bic: float
    box_cox_lambda: float | None
    theta: float | None  # of `negbin`
    rho: float | None  # of `ar1`
    residual_quartiles: tuple[float, ...]  # least, the three quartiles, greatest; weighted
    quartiles_sampled: bool
    coefficients: tuple[Coefficient, ...]
    chance: tuple[Coefficient, ...]  # of `two_part`
    smooths: tuple[Smooth, ...]
    facts: dict[str, float]
    notes: tuple[str, ...]


def term_estimates(model: Fit) -> Floats:
    """One for each of the recipe's names. Undoing a shift cancels digits, so it is done in twice the precision."""
    high, low = precise_product(model.to_terms, model.coefficients)
    correction = model.estimate.correction
    estimates = high + (low if correction is None else low + model.to_terms @ correction)
    estimates[model.estimate.solved.dropped] = np.nan  # where all are, `to_terms` has no cell to hold a NaN
    return estimates


def coefficients(model: Fit, level: float = 0.95) -> tuple[Coefficient, ...]:
    estimates, (errors, df, *_) = term_estimates(model), model.covariance.errors(model.to_terms)
    if model.estimate.term_df is not None and not model.sandwich:
        df = model.estimate.term_df
    errors[np.isnan(estimates)] = np.nan
    statistics = estimates / errors
    reach = t_multiplier(level, df) * errors
    columns = np.array(
        [estimates, errors, statistics, t_two_sided(statistics, df), estimates - reach, estimates + reach]
    )
    return tuple(Coefficient(name, *row) for name, row in zip(model.recipe.names, columns.T.tolist(), strict=True))


def summarise(model: Model, level: float = 0.95) -> FitSummary:
    estimate, n, df = model.estimate, model.whole.observations, model.df_residual
    rows = coefficients(model, level)
    centred = estimate.constant is not None
    tested = float(estimate.solved.freedom.sum()) - centred
    f_statistic, f_within = _overall_f(model, tested)
    f_df = (_tidy(tested), _tidy(f_within))
    centred |= bool(model.spec.absorbed)
    slopes = [row.estimate for row in rows[model.recipe.intercept :] if not np.isnan(row.estimate)]
    sign = np.sign(slopes[0]) if len(slopes) == 1 and model.recipe.intercept else 1
    link, facts = next((step.kind for step in model.family.link.steps), "identity"), dict(estimate.facts)
    factors = model.factors if model.spec.absorbed else None
    return FitSummary(
        name=model.name,
        formula=model.formula,
        statement=model.statement,
        table=model.table.name,
        left=text_of(model.spec.formula.left),
        method=f"weighted {model.method.label}" if model.spec.weight and model.method.ordinary else model.method.label,
        family=model.family.name,
        link=link,
        log_link=link == "log",
        event=model.whole.response.name if model.whole.family.name == "binomial" else None,
        offsets=tuple(map(text_of, model.recipe.offsets)),
        absorbed=dict(zip(factors.names, factors.sizes, strict=True)) if factors else {},
        weights=model.spec.clause_texts()["weights"],
        statistic_name="z" if model.covariance.df == np.inf else "t",
        standard_errors=model.sandwich.label if model.sandwich else "classical",
        level=level,
        n=n,
        df_residual=_tidy(df),
        sigma=np.nan if model.family.fixed_dispersion else model.sigma,
        sse=estimate.sse,
        correlation=float(sign * np.sqrt(estimate.r_squared)),
        r_squared=estimate.r_squared,
        r_squared_kind=estimate.r_squared_kind,
        adj_r_squared=1 - (1 - estimate.r_squared) * (model.observations - centred) / df if df >= 1e-6 else np.nan,
        within_r_squared=estimate.within_r_squared,
        f_statistic=f_statistic,
        f_df=f_df,
        f_p_value=f_upper(f_statistic, *f_df),
        log_likelihood=model.log_likelihood,
        aic=-2 * model.log_likelihood + 2 * model.parameters,
        bic=-2 * model.log_likelihood + float(np.log(n)) * model.parameters,
        box_cox_lambda=model.lam,
        theta=facts.get("theta"),
        rho=facts.get("rho"),
        residual_quartiles=_quartiles(model),
        quartiles_sampled=model.n > WHOLE_UP_TO,
        coefficients=rows,
        chance=coefficients(model.chance, level) if model.chance else (),
        smooths=_smooths(model),
        facts=facts,
        notes=model.notes,
    )


def _tidy(df: float) -> float:
    return int(df) if float(df).is_integer() else df


def _overall_f(model: Model, tested: float) -> tuple[float, float]:
    """The overall F and its denominator's df, against a constant mean, a zero one, or the absorbed effects alone.

    With robust errors it is Wald's, so that it is robust too.
    """
    estimate, covariance = model.estimate, model.covariance
    if estimate.exact or tested < 0.5:
        return np.nan, covariance.df
    if estimate.explained is not None and not model.sandwich:
        return estimate.explained / tested / model.sigma**2, covariance.df
    contrasts = np.eye(len(model.coefficients))
    if (constant := estimate.constant) is not None:
        anchor = int(np.argmax(np.abs(constant)))
        contrasts[:, anchor] -= constant / constant[anchor]
        contrasts = np.delete(contrasts, anchor, axis=0)
    wald = covariance.wald(contrasts, contrasts @ model.coefficients)
    return wald * len(contrasts) / tested, covariance.joint_df(contrasts)


def _quartiles(model: Model) -> tuple[float, ...]:
    review = model.review
    sampled, extent = np.concatenate(review.sampled), review.residuals
    if model.exact or not len(sampled):
        return (0.0 if model.exact else np.nan,) * 5
    if review.frequencies:
        order = np.argsort(sampled)
        sampled, ends = sampled[order], np.concatenate(review.frequencies)[order].cumsum()
    else:
        sampled, ends = np.sort(sampled), np.arange(1.0, len(sampled) + 1)
    places = np.array([0.25, 0.5, 0.75]) * (ends[-1] - 1)
    below, above = (sampled[np.searchsorted(ends, end(places), side="right")] for end in (np.floor, np.ceil))
    inner = below + places % 1 * (above - below)
    return (extent.low, *inner.tolist(), extent.high)


def _smooths(model: Model) -> tuple[Smooth, ...]:
    solved, found = model.estimate.solved, []
    for term in model.recipe.terms:
        if any(is_smooth(variable.base) for variable in term.variables):
            own = (solved.solution.kept >= term.start) & (solved.solution.kept < term.stop)
            found.append(
                Smooth(term.label, float(solved.freedom[own].sum()), model.recipe.names[term.start : term.stop])
            )
    return tuple(found)
