"""Tukey's studentized range, by the trapezoid rule. scipy.stats integrates each value apart, which is far slower."""

from functools import lru_cache

import numpy as np
from scipy import special

from residql.engine.arrays import Floats
from residql.engine.distributions import t_multiplier, t_two_sided

_WIDEST = 50.0  # a range of normal values past which the tail underflows
_NODES, _AT_ONCE = 600, 2_000


def tukey_p_values(statistics: Floats, means: int, df: Floats) -> Floats:
    """The chance that any difference among so many equal means has a t statistic as large as this."""
    if means == 2:
        return np.asarray(t_two_sided(statistics, df))
    q, df = np.sqrt(2) * np.abs(statistics), np.minimum(df, 1e9)
    parts = (slice(start, start + _AT_ONCE) for start in range(0, len(q), _AT_ONCE))
    return np.concatenate([_upper(q[part, None], means, df[part, None]) for part in parts])


def tukey_multipliers(level: float, means: int, df: Floats) -> Floats:
    """How many standard errors the intervals reach, so that all of them together cover at this level."""
    distinct, which = np.unique(df, return_inverse=True)
    low, high = t_multiplier(level, distinct), t_multiplier(1 - (1 - level) / (means * (means - 1) / 2), distinct)
    for _ in range(35):  # between the limits of one interval alone and of Bonferroni's
        middle = (low + high) / 2
        is_short = tukey_p_values(middle, means, distinct) > 1 - level
        low, high = np.where(is_short, middle, low), np.where(is_short, high, middle)
    return np.asarray(high[which])


def _upper(q: Floats, means: int, df: Floats) -> Floats:
    """Averages the normal range's tail over the log of the estimated SD."""
    spread, peak = 1 / np.sqrt(2 * df), -np.log1p(q * q / (2 * df)) / 2
    around = -np.maximum(10 * spread, 25 / df) + (np.maximum(10 * spread, 25 / df) + 10 * spread) * np.linspace(
        0, 1, _NODES
    )

    def log_density(log_sd: Floats) -> Floats:
        return df * (log_sd - np.expm1(2 * log_sd) / 2)

    tails = np.interp(q * np.exp(peak + around), *_log_tails(means), right=-np.inf)
    total = np.exp(log_density(peak + around) + tails).sum(axis=1) / np.exp(log_density(around)).sum(axis=1)
    return np.minimum(total, 1.0)


@lru_cache(maxsize=8)
def _log_tails(means: int) -> tuple[Floats, Floats]:
    """Ranges of so many standard normal values, and the log of the chance of a wider one."""
    ranges, step = np.append(np.linspace(0, 10, 2_000, endpoint=False), np.linspace(10, _WIDEST, 2_000)), 0.2
    largest = ranges[:, None] / 2 + np.arange(-7, 8, step)
    below = special.ndtr(largest)
    with np.errstate(divide="ignore"):
        any_far = -np.expm1((means - 1) * np.log1p(-special.ndtr(largest - ranges[:, None]) / below))
    density = means * np.exp(-largest * largest / 2) / np.sqrt(2 * np.pi) * below ** (means - 1)
    return ranges, np.log(step * np.sum(density * any_far, axis=1))
