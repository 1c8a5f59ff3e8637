"""Tests of the residuals' distribution."""

import math

import numpy as np
from scipy import special

from residql import limits
from residql.engine.arrays import Floats
from residql.engine.distributions import chi_squared_upper, t_two_sided
from residql.engine.fold import add
from residql.infer.classical.outcome import ALPHA, Outcome, Question, reading
from residql.infer.deletion import is_sole_miss
from residql.model.fitted import Fitted
from residql.words import number, rows_named

SHAPIRO_ROWS = 5_000
SORTED_ROWS = 10_000_000
_NOT_NORMAL = "the residuals are not normal"


def _standardised_powers(question: Question) -> tuple[float, float, float, float]:
    """The residuals' mean, SD (over n), skewness and kurtosis, in units of sigma."""
    model = question.model
    mean = model.review.residuals.mean / model.sigma
    if not model.family.is_normal:  # a censored row's residual is normal only once it is placed within its tail
        mean = model.fold(lambda fitted: float(fitted.quantile_residual.sum()), add) / model.n

    def sums(fitted: Fitted) -> Floats:
        centred = fitted.quantile_residual - mean
        squared = centred * centred
        return np.array([squared.sum(), squared @ centred, squared @ squared])

    second, third, fourth = (model.fold(sums, add) / model.n).tolist()
    if second < 1e-20:
        raise question.refusal("has nothing to test, since every residual is the same")
    return mean, second**0.5, third / second**1.5, fourth / second**2


def _sorted_scores(question: Question, least: int, most: int, instead: str) -> Floats:
    model = question.model
    question.require_rows(least)
    question.require_spare_rows(2)
    limits.enforce(model.n, most, f"`{question.name}` is asked to sort {{}} residuals", instead)
    mean, sd, *_ = _standardised_powers(question)
    residuals = np.concatenate(model.fold(lambda fitted: [fitted.quantile_residual], add))
    residuals.sort()
    return (residuals - mean) / (sd * math.sqrt(model.n / (model.n - 1)))


def shapiro_wilk(question: Question) -> Outcome:
    """By Royston's (1995) approximation, which holds up to 5,000 rows."""
    scores = _sorted_scores(question, 3, SHAPIRO_ROWS, "use `test anderson_darling` or `test jarque_bera`")
    from scipy.stats import shapiro

    statistic, p_value = map(float, shapiro(scores))
    return Outcome(statistic, (), p_value, reading(p_value, _NOT_NORMAL))


def anderson_darling(question: Question) -> Outcome:
    """With the mean and variance estimated; p-values from D'Agostino and Stephens (1986), as in R's nortest."""
    scores = _sorted_scores(question, 8, SORTED_ROWS, "`test jarque_bera` takes any number of rows")
    n = len(scores)
    tails = special.log_ndtr(scores) + special.log_ndtr(-scores[::-1])
    statistic = float(-np.sum(np.arange(1, 2 * n, 2) / n * tails + 1))
    a, notes = statistic * (1 + 0.75 / n + 2.25 / n**2), []
    if a < 0.2:
        p_value = -math.expm1(-13.436 + 101.14 * a - 223.73 * a**2)
    elif a < 0.34:
        p_value = -math.expm1(-8.318 + 42.796 * a - 59.938 * a**2)
    elif a < 0.6:
        p_value = math.exp(0.9177 - 4.279 * a - 1.38 * a**2)
    elif a < 10:
        p_value = math.exp(1.2937 - 5.709 * a + 0.0186 * a**2)
    else:
        p_value, notes = 3.7e-24, ["The p-value is an upper bound: the published approximation ends there."]
    return Outcome(statistic, (), p_value, reading(p_value, _NOT_NORMAL), notes=tuple(notes))


def jarque_bera(question: Question) -> Outcome:
    question.require_rows(4)
    question.require_spare_rows(2)
    *_, skewness, kurtosis = _standardised_powers(question)
    n = question.model.n
    statistic = n / 6 * (skewness**2 + (kurtosis - 3) ** 2 / 4)
    p_value = chi_squared_upper(statistic, 2)
    claim = f"{_NOT_NORMAL}: skewness {number(skewness, 2)} and kurtosis {number(kurtosis, 3)}, against 0 and 3"
    notes = ("The p-value is a large-sample one, and rough on this few rows.",) if n < 100 else ()
    return Outcome(statistic, (2,), p_value, reading(p_value, claim), notes=notes)


def outlier(question: Question) -> Outcome:
    """The largest studentized residual, with its p-value multiplied by the number of rows that have one."""
    model = question.model
    question.require_spare_rows(2)

    def worst(fitted: Fitted) -> tuple[float, int, float]:
        if not len(fitted):
            return -1.0, 0, math.nan
        sizes = np.nan_to_num(np.abs(fitted.influence.standardized), nan=-1)
        at = int(np.argmax(sizes))
        statistic = float(fitted.influence.studentized[at])
        if is_sole_miss(fitted.influence)[at]:
            statistic = math.copysign(math.inf, statistic)
        return float(sizes[at]), -int(fitted.rows[at]), statistic

    _, negated_row, statistic = model.fold(worst, max)
    row, df = -negated_row, round(model.df_residual) - 1
    p_value = min(float((model.n - model.review.pinned.total) * t_two_sided(statistic, df)), 1.0)
    named = rows_named([row], model.table.labels([row]))
    claim = f"{named} is an outlier" + f"; `impact rows {row}` shows whether it matters" * bool(model.recipe.width)
    if p_value >= ALPHA:
        claim = f"any row is an outlier: the furthest out is {named}"
    notes = ("The other rows fit exactly, so the statistic is infinite.",) if math.isinf(statistic) else ()
    return Outcome(statistic, (df,), p_value, reading(p_value, claim), rows=(row,), notes=notes)
