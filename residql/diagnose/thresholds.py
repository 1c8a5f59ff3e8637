"""How clear and how large a departure must be to be called a problem."""

from types import MappingProxyType

from residql.diagnose.finding import Verdict

# Each concern's share of the false alarms. Its p-value already allows for every column that was searched.
CLEAR = MappingProxyType(
    {
        "linearity": 0.005,
        "interaction": 0.003,
        "variance": 0.008,
        "normality": 0.007,
        "outliers": 0.004,
        "independence": 0.004,
        "groups": 0.002,
        "omitted": 0.005,
    }
)
SUGGESTIVE = 0.05

SHARE = 0.04  # of the residual variance, for a curve, an interaction or an unused column
SPREAD_RATIO = 1.6
CORRELATION = 0.2
GROUP_CORRELATION = 0.05
SPATIAL_CORRELATION = 0.1
SKEWNESS = 0.6
KURTOSIS = 2.0
COOKS_DISTANCE = 1.0
INFLATION = 10.0

FEWEST_DF = 3  # below this, residuals say nothing
ENOUGH_DF = 15  # below this, to find nothing is no comfort


def grade(concern: str, p_value: float, size: float) -> Verdict:
    """`size` is the effect as a multiple of the least that matters."""
    if p_value < CLEAR[concern]:
        return "problem" if size >= 1 else "note" if size >= 0.5 else "ok"
    return "unclear" if p_value < SUGGESTIVE and size >= 1 else "ok"
