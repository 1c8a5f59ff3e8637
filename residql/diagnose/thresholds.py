"""How large a departure must be to matter."""

from residql.diagnose.finding import Verdict
from residql.search.significance import CLEAR, SUGGESTIVE

SHARE = 0.04  # of the residual variance, for a curve, an interaction or an unused column
SPREAD_RATIO = 1.6
CORRELATION = 0.2  # between neighbours in time; half of it within groups, or between places
SKEWNESS = 0.6
KURTOSIS = 2.0
COOKS_DISTANCE = 1.0
GLARING = 0.001  # of a concern's level, for a fault that a graver one beside it could have caused

FEWEST_DF = 3  # below this, residuals say nothing
ENOUGH_DF = 15  # below this, to find nothing is no comfort


def grade(concern: str, p_value: float, size: float) -> Verdict:
    """`size` is the effect as a multiple of the least that matters."""
    if p_value < CLEAR[concern]:
        return "problem" if size >= 1 else "note" if size >= 0.5 else "ok"
    return "unclear" if p_value < SUGGESTIVE and size >= 1 else "ok"
