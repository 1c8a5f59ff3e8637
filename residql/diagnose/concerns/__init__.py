"""One file for each concern: `judge` makes its finding, and `remedies` lists revisions to try, the simplest first."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from types import MappingProxyType

from residql.diagnose.concerns import (
    balance,
    collinearity,
    groups,
    independence,
    influence,
    interaction,
    linearity,
    normality,
    omitted,
    outliers,
    variance,
)
from residql.diagnose.inquiry import Inquiry, Judge
from residql.model.spec import ModelSpec
from residql.syntax.expressions import Expr

JUDGES: Mapping[str, Judge] = MappingProxyType(
    {
        "linearity": linearity.judge,
        "interaction": interaction.judge,
        "variance": variance.judge,
        "normality": normality.judge,
        "outliers": outliers.judge,
        "influence": influence.judge,
        "independence": independence.judge,
        "groups": groups.judge,
        "omitted": omitted.judge,
        "collinearity": collinearity.judge,
        "balance": balance.judge,
    }
)
# Those that may call for a new scale come first, so that the others can share it.
REMEDIES: Mapping[str, Callable[[Inquiry, Sequence[Expr]], Iterator[ModelSpec]]] = MappingProxyType(
    {
        "variance": variance.remedies,
        "normality": normality.remedies,
        "linearity": linearity.remedies,
        "interaction": interaction.remedies,
        "groups": groups.remedies,
        "independence": independence.remedies,
        "omitted": omitted.remedies,
    }
)
TAKE_COLUMNS = ("linearity", "interaction", "variance", "independence", "omitted")
