"""The function registry, from which evaluation, help and completion all come."""

from types import MappingProxyType

from residql.formula.library import categories, conversions, curves, dates, numbers, rounding

GROUPS = MappingProxyType(
    {
        "numbers": numbers.ALL + rounding.ALL,
        "curves": curves.ALL,
        "categories and conditions": categories.ALL,
        "dates": dates.ALL,
        "conversions": conversions.ALL,
    }
)
FUNCTIONS = MappingProxyType({function.name: function for group in GROUPS.values() for function in group})
