"""Tail areas and quantiles, from scipy.special since scipy.stats is slow to import."""

from typing import Any

import numpy as np
from scipy import special


def t_two_sided(statistic: Any, df: Any) -> Any:
    return 2 * special.stdtr(df, -np.abs(statistic))


def t_multiplier(level: float, df: Any) -> Any:
    """How many standard errors a two-sided interval at this level reaches."""
    return special.stdtrit(df, (1 + level) / 2)


def f_upper(statistic: float, df_tested: float, df_residual: float) -> float:
    return float(special.fdtrc(df_tested, df_residual, np.maximum(statistic, 0)))


def chi_squared_upper(statistic: float, df: float) -> float:
    return float(special.chdtrc(df, np.maximum(statistic, 0)))
