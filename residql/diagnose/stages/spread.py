"""Searches for what the residuals' spread depends on, and models it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from residql.diagnose.predictors import Predictor, ranks_of
from residql.diagnose.stages.peel import credit_for_peeling, peel
from residql.diagnose.stages.shape import shape_of, skew_evidence
from residql.diagnose.subject import Subject
from residql.diagnose.thresholds import CLEAR, SUGGESTIVE
from residql.diagnose.working import Working
from residql.engine.arrays import Floats, Mask
from residql.engine.distributions import chi_squared_upper, f_upper
from residql.engine.fold import fold_over
from residql.engine.log_variance import fit_log_variance

_FEW_ROWS = 300
_WORTH_MODELLING = 0.4
_MOST_LEVELS = 6
_UNDER_SKEW = 2.5  # how much too often the rank test rejects in a few skewed rows
_MOST_DRIVERS = 3
_FOR_A_TREND = 0.85  # of the test's level; the rest is for a spread that rises and falls


class Trend(NamedTuple):
    """A test of the residuals' sizes against one driver."""

    driver: Predictor
    statistic: float
    p_value: float  # allowing for the search
    share: float  # of the variance of the sizes' scores
    turns: bool = False


class Spread(NamedTuple):
    trends: tuple[Trend, ...]  # the strongest first
    p_value: float
    scale: Floats | None = None  # each row's SD, with a mean square of 1
    ratio: float = 1.0  # of the 90th percentile of those to the 10th
    at_face_value: float = 1.0  # the p-value with no allowance for a long tail, which can pass for a fan


def drivers_of(subject: Subject) -> list[Predictor]:
    drivers, weights = list(subject.predictors), subject.model.spec.weights
    if len(drivers) != 1 and len(subject.x) > 1 and subject.level.distinct > 1:
        drivers.append(subject.level)
    if weights is not None and (own := subject.predictor(weights)).distinct > 1 and own not in drivers:
        drivers.append(own)
    return drivers


def find_spread(subject: Subject, fit: Working, drivers: Sequence[Predictor]) -> Spread:
    """`fit` has no scale, and leaves out the rows that look like outliers without one."""
    if not drivers or fit.df < 6:
        return Spread((), 1.0)
    first = strongest_trend(fit.adjusted, subject.drawn & fit.free, drivers)
    small = fit.size <= _FEW_ROWS
    if first.p_value > (_WORTH_MODELLING if small else SUGGESTIVE) or first.share < 0.003:
        return Spread((first,), first.p_value)
    columns = _columns(first, fit, simple=small)
    if small:
        p_value, scale = _sharpened(subject, first, len(drivers), columns, fit)
    else:
        p_value, scale = first.p_value, _scale(columns, fit)
    trends = [first]
    if p_value < CLEAR["variance"]:
        if small and fit.df >= 60:
            columns = _columns(first, fit, simple=False)
        trends, scale = _refined(subject, fit, drivers, first, columns, scale)
    ordered = np.sort(scale[subject.drawn])
    edge = len(ordered) // (40 if first.driver.levels or first.driver.distinct < 4 else 10)
    return Spread(tuple(trends), p_value, scale, float(ordered[-1 - edge] / ordered[edge]), first.p_value)


def _refined(
    subject: Subject, fit: Working, drivers: Sequence[Predictor], first: Trend, columns: Floats, scale: Floats
) -> tuple[list[Trend], Floats]:
    """Adds any further drivers, and takes back rows that were set aside but are only the wide end of the fan."""
    trends, weighted, small = [first], fit.scaled(scale), fit.size <= _FEW_ROWS
    while len(trends) < min(_MOST_DRIVERS, len(drivers)):
        left = [driver for driver in drivers if all(driver is not trend.driver for trend in trends)]
        further = strongest_trend(fit.adjusted / scale, subject.drawn & fit.free, left)
        if further.p_value > CLEAR["variance"] or further.share < 0.01:
            break
        trends.append(further)
        columns = np.concatenate([columns, _columns(further, weighted, simple=small)])
        scale = _scale(columns, weighted)
    if fit.size < subject.size:
        whole = fit.keeping(subject.drawn).correlated(0.0).scaled(scale)
        weighted = fit.scaled(scale).keeping(peel(subject, whole).others(subject.drawn))
    return trends, _scale(columns, weighted) if small or fit.size < subject.size else scale


def strongest_trend(residuals: Floats, judged: Mask, drivers: Sequence[Predictor]) -> Trend:
    """Fligner and Killeen's normal scores of the sizes, which neither outliers nor a long tail can sway."""
    chosen = slice(None) if judged.all() else np.flatnonzero(judged)
    own = residuals[chosen]
    middle = np.partition(own, len(own) // 2)[len(own) // 2]
    scores = special.ndtri(0.5 + ranks_of(np.abs(own - middle).round(10)) / 2)
    scores -= scores.sum() / len(scores)
    inflation = _inflation_by_skew(own - middle, scores) if len(own) > _FEW_ROWS else 1.0
    scores /= np.sqrt(inflation * (scores @ scores)) + 1e-150
    best = min((_trend(driver, scores, chosen) for driver in drivers), key=lambda t: (t.p_value, -t.share))
    return best._replace(p_value=min(best.p_value * len(drivers), 1.0))


def _inflation_by_skew(residuals: Floats, scores: Floats) -> float:
    """Under skew, the error in a fitted slope shifts the scores too, and so widens the test's null distribution."""
    some = np.arange(0, len(residuals), 1 + len(residuals) // 2000)
    some = some[np.argsort(np.abs(residuals[some]))]
    residuals, scores = residuals[some], scores[some]
    sizes = np.abs(residuals)
    if not (step := 0.3 * sizes[len(sizes) // 2]):
        return 1.0
    moved = [np.interp(np.abs(residuals + shift), sizes, scores).mean() for shift in (step, -step)]
    reach = sizes[-1 - len(sizes) // 100]
    corrected = scores - (moved[0] - moved[1]) / (2 * step) * np.clip(residuals, -reach, reach)
    return max(float(corrected.var() / (scores.var() + 1e-150)), 1.0)


def _trend(driver: Predictor, scores: Floats, chosen: slice | np.ndarray) -> Trend:
    size = len(scores)

    def tested(share: float, df: int, level: float = 1.0, turns: bool = False) -> Trend:
        if not 0 < df < size - 2:
            return Trend(driver, 0.0, 1.0, 0.0)
        statistic = share / max(1 - share, 1e-16) * (size - df - 1) / df
        return Trend(driver, statistic, f_upper(statistic, df, size - df - 1) / level, share - df / size, turns)

    if driver.levels:
        counts = np.bincount(driver.codes[chosen])
        sums = np.bincount(driver.codes[chosen], scores)
        if size < 4 * np.count_nonzero(counts):  # the residuals of a pair are each other's mirror
            return tested(0.0, 0)
        # A level's residuals add up to zero, which ties their sizes together: m of them count as m - 1.
        shares = sums**2 * np.maximum(counts - 1, 0) / np.maximum(counts, 1) ** 2
        return tested(float(shares.sum()), int(np.count_nonzero(counts)) - 1)
    line = driver.ranks[chosen]
    line = line - line.sum() / size
    line /= np.sqrt(line @ line) + 1e-150
    rising = float(line @ scores) ** 2
    if driver.distinct < 3:
        return tested(rising, 1)
    bowl = line * line - 1 / size
    bowl -= (bowl @ line) * line
    turning = float(bowl @ scores) ** 2 / (bowl @ bowl + 1e-20)
    both = tested(rising, 1, _FOR_A_TREND), tested(rising + turning, 2, 1 - _FOR_A_TREND, turns=True)
    return min(both, key=lambda trend: (trend.p_value, -trend.share))


def _columns(trend: Trend, fit: Working, simple: bool) -> Floats:
    driver = trend.driver
    if 0 < len(driver.levels) <= min(_MOST_LEVELS, fit.df / 8) and np.bincount(driver.codes).min() >= 5:
        return driver.contrasts
    if driver.levels:
        # One column, however many levels: each one's variance, drawn toward the pooled one where its rows are few.
        used, count = fit.keep & fit.free, len(driver.levels)
        squares = np.bincount(driver.codes[used], fit.standardized**2, count)
        return np.log((squares + 2) / (np.bincount(driver.codes[used], minlength=count) + 2))[driver.codes][None, :]
    line = 2 * driver.ranks - 1
    if simple:
        return np.array([line, line * line] if trend.turns else [line])
    columns = [line, line * line, special.ndtri(0.001 + 0.998 * driver.ranks)]
    return np.array(columns if fit.size < 1000 else [*columns, line * line * line, columns[1] ** 2])


def _scale(columns: Floats, fit: Working) -> Floats:
    used = fit.keep & fit.free
    squares = (fit.adjusted if fit.scale is None else fit.adjusted * fit.scale)[used] ** 2
    v = np.concatenate([np.ones((1, len(used))), columns])
    start = None
    if fit.scale is not None:
        start = np.linalg.lstsq(v @ v.T, v @ np.log(fit.scale * fit.sigma) * 2, rcond=1e-10)[0]
    block = v.compress(used, axis=1).T, squares + 1e-5 * squares.sum() / len(squares)
    logs = fit_log_variance(fold_over(block), start, tolerance=0.3).coefficients @ v
    scale = np.exp((np.clip(logs, logs[used].min(), logs[used].max()) - logs[used].max()) / 2)
    return scale / np.sqrt(scale[used] @ scale[used] / len(squares))


def _sharpened(subject: Subject, trend: Trend, searched: int, columns: Floats, fit: Working) -> tuple[float, Floats]:
    """In few rows, ranks waste evidence that the likelihood has. It counts unless skew or outliers explain more."""
    ratio, weighted = _likelihood_ratio(columns, fit)
    rival = fit
    if fit.size < subject.size:
        whole = fit.keeping(subject.drawn)
        own, other = _likelihood_ratio(columns, whole)
        if (own := own - credit_for_peeling(whole, fit)) > ratio:
            ratio, weighted, rival = own, other, whole
    assert weighted.scale is not None
    df = len(trend.driver.levels) - 1 if trend.driver.levels else len(columns)
    side = np.sign(shape_of(rival.standardized).skewness)
    if skew_evidence(rival.standardized, side) > max(ratio - 2, 4):
        return min(trend.p_value * _UNDER_SKEW, 1.0), weighted.scale
    if df > _MOST_LEVELS:
        return trend.p_value, weighted.scale
    ratio /= max(1.0, 1 + shape_of(weighted.standardized).kurtosis / 2)
    likelihood = chi_squared_upper(ratio, df) * searched / (1 - _FOR_A_TREND if trend.turns else _FOR_A_TREND)
    return float(min(likelihood, 1.0) ** 0.7 * trend.p_value**0.3), weighted.scale


def _likelihood_ratio(columns: Floats, plain: Working) -> tuple[float, Working]:
    """Reweights only while that could change the verdict."""
    scale = _scale(columns, plain)
    weighted = plain.scaled(scale)
    if 2.5 < plain.deviance - weighted.deviance < 30:
        # An unweighted fit spreads the wide end's errors over the narrow end, so the first estimate falls short.
        steeper = scale**1.4
        further = plain.scaled(steeper / np.sqrt(np.mean(steeper[plain.keep] ** 2)))
        if further.deviance < weighted.deviance + 1:
            weighted = min(weighted, further, plain.scaled(_scale(columns, further)), key=lambda fit: fit.deviance)
    return plain.deviance - weighted.deviance, weighted
