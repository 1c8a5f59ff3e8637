"""One file for each concern, whose `judge` makes its finding."""

from collections.abc import Mapping, Sequence
from functools import partial
from types import MappingProxyType

from residql.diagnose.checker import Checker, Judge, inapplicable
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
from residql.diagnose.finding import Finding
from residql.syntax.expressions import Expr


def _unless_yes_or_no(concern: str, judge: Judge, checker: Checker, against: Sequence[Expr]) -> Finding:
    """A straight line through a yes-or-no response has every fault, and `groups` names their one cause."""
    if checker.once(groups.is_yes_or_no) and (concern in _OF_SHAPE or checker.first_problem("groups")):
        return inapplicable(concern, "Not checked, since the response is yes or no.")
    return judge(checker, against)


_OF_SHAPE = ("variance", "normality", "outliers", "influence")
_OF_RESIDUALS: dict[str, Judge] = {
    "linearity": linearity.judge,
    "interaction": interaction.judge,
    "variance": variance.judge,
    "normality": normality.judge,
    "outliers": outliers.judge,
    "influence": influence.judge,
    "independence": independence.judge,
    "omitted": omitted.judge,
}
JUDGES: Mapping[str, Judge] = MappingProxyType(
    {concern: partial(_unless_yes_or_no, concern, judge) for concern, judge in _OF_RESIDUALS.items()}
    | {"groups": groups.judge, "collinearity": collinearity.judge, "balance": balance.judge}
)
TAKE_COLUMNS = ("linearity", "interaction", "variance", "independence", "omitted")
