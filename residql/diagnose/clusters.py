"""Measures how far residuals in one group resemble each other."""

from typing import NamedTuple

import numpy as np

from residql.diagnose.working import Working
from residql.engine.arrays import Integers
from residql.engine.distributions import f_upper

_FEWEST_SHARED = 5


class Clustering(NamedTuple):
    correlation: float  # between two rows of one group
    statistic: float
    p_value: float
    groups: int


def clustering(fit: Working, codes: Integers) -> Clustering | None:
    """An analysis of variance, with the degrees of freedom that the terms take from between the groups removed.

    None where the terms already follow every group, or hardly any rows share one.
    """
    own = codes[fit.keep]
    counts = np.bincount(own)
    groups, inverse = int(np.count_nonzero(counts)), 1 / np.maximum(counts, 1)
    between = float(np.bincount(own, fit.residual[fit.keep]) ** 2 @ inverse)
    followed = sum(np.bincount(own, column[fit.keep]) ** 2 for column in fit.basis)
    df_between = groups - float(followed @ inverse)
    df_within = fit.df - df_between
    if df_between < 0.5 or df_within < _FEWEST_SHARED:
        return None
    statistic = between / df_between / (max(fit.sse - between, 1e-16 * fit.sse) / df_within)
    typical_size = max((fit.size - float(np.sum(followed))) / df_between, 1.0)
    correlation = (statistic - 1) / (statistic - 1 + typical_size)
    return Clustering(max(correlation, 0.0), statistic, f_upper(statistic, df_between, df_within), groups)
