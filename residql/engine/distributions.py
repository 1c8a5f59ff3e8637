"""Tail areas and quantiles, from scipy.special since scipy.stats is slow to import."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from residql.engine.arrays import Floats, Integers

_AS_NORMAL = 1e15
_LARGEST_COUNT = 1e12  # past which a count's steps no longer matter


def t_two_sided(statistic: Any, df: Any) -> Any:
    """An infinite df gives the normal tail."""
    return 2 * special.stdtr(np.minimum(df, _AS_NORMAL), -np.abs(statistic))


def t_multiplier(level: float, df: Any) -> Any:
    """How many standard errors a two-sided interval at this level reaches."""
    return special.stdtrit(np.minimum(df, _AS_NORMAL), (1 + level) / 2)


def f_upper(statistic: float, df_tested: float, df_residual: float) -> float:
    if df_residual == np.inf:
        return chi_squared_upper(statistic * df_tested, df_tested)
    return float(special.fdtrc(df_tested, df_residual, np.maximum(statistic, 0)))


def chi_squared_upper(statistic: float, df: float) -> float:
    return float(special.chdtrc(df, np.maximum(statistic, 0)))


def count_cumulative(count: Floats, mean: Floats, variance: Floats) -> Floats:
    """The chance of at most this count: negative binomial, Poisson or binomial, whichever has that variance."""
    ratio = variance / mean
    ratio = np.where(np.abs(ratio - 1) < 1e-7, 1 + 1e-7, ratio)
    size = mean / np.abs(ratio - 1)
    first = np.where(ratio > 1, size, size - count)
    share = special.betainc(first, count + 1, np.minimum(ratio, 1 / ratio))
    return np.where(count < 0, 0.0, np.where(first <= 0, 1.0, share))


def count_limits(mean: Floats, variance: Floats, reach: float) -> tuple[Floats, Floats]:
    """The counts that lie as far out as `reach` does in a normal distribution."""
    relative = variance / (9 * mean**2)

    def limit(score: float) -> Floats:
        guess = mean * np.maximum(1 - relative + score * np.sqrt(relative), 0) ** 3  # Wilson and Hilferty
        share = float(special.ndtr(score))
        return least_whole(lambda count, at: count_cumulative(count, mean[at], variance[at]) >= share, guess)

    return limit(-reach), limit(reach)


def least_whole(enough: Callable[[Floats, Integers], np.ndarray], guess: Floats) -> Floats:
    """For each row, the least count that is `enough`, by doubling steps out from a guess and then halving."""
    high = np.rint(guess)
    low, rows = high - 1, np.flatnonzero(high < _LARGEST_COUNT)
    short = ~enough(high[rows], rows)
    at, step = rows[short], 1.0
    while len(at) and step < _LARGEST_COUNT:
        low[at], high[at] = high[at], high[at] + step
        at, step = at[~enough(high[at], at)], 2 * step
    at, step = rows[~short], 1.0
    while len(at := at[enough(low[at], at)]):
        high[at], low[at], step = low[at], np.maximum(low[at] - step, -1), 2 * step
    while len(rows := rows[high[rows] - low[rows] > 1]):
        middle = np.floor((low[rows] + high[rows]) / 2)
        met = enough(middle, rows)
        high[rows[met]], low[rows[~met]] = middle[met], middle[~met]
    return high
