"""The concerns that are judged on other rows, and in an audit. It imports nothing heavy."""

from collections.abc import Mapping
from types import MappingProxyType

from residql.diagnose.registry import Concern

ON_OTHER_ROWS = ("bias", "groups", "linearity", "drift", "coverage", "outliers", "extrapolation")
OF_AN_AUDIT = (*ON_OTHER_ROWS[:4], "interaction", "outliers", "variance", "independence", "normality")

_SMALL = "fit dist ~ speed on cars where speed < 18; check"
# Those that `check` does not judge on a model's own rows.
HELD_OUT_CONCERNS: Mapping[str, Concern] = MappingProxyType(
    {
        "bias": Concern(
            "On other rows, or in an audit: whether the predictions are too high or too low overall.",
            f"{_SMALL} bias where speed >= 18",
        ),
        "drift": Concern(
            "On other rows, or in an audit: whether the errors change with time or row order.",
            "fit Ozone ~ Temp on airquality where Month < 7; check drift where Month >= 7",
        ),
        "coverage": Concern(
            "On other rows: whether the 95% ranges for a new value hold 95% of them.",
            f"{_SMALL} coverage where speed >= 18",
        ),
        "extrapolation": Concern(
            "On other rows: whether many have values, levels or combinations that the fit never saw.",
            f"{_SMALL} extrapolation where speed >= 18",
        ),
    }
)
