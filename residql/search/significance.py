"""The significance levels of the search. Each p-value already allows for every column or row that was looked at."""

from types import MappingProxyType

# Each concern's share of the false alarms.
CLEAR = MappingProxyType(
    {
        "linearity": 0.005,
        "interaction": 0.003,
        "variance": 0.01,
        "normality": 0.007,
        "outliers": 0.004,
        "independence": 0.004,
        "groups": 0.002,
        "omitted": 0.005,
    }
)
SUGGESTIVE = 0.05
ALLOWED_FOR = 0.02  # under this, far rows are set aside and dependence is removed, before other faults are sought
