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


def _unless_wrong_family(concern: str, judge: Judge, checker: Checker, against: Sequence[Expr]) -> Finding:
    """A straight line through a yes-or-no response has every fault, as have counts that lack their exposure."""
    if checker.families.is_yes_or_no and (concern in _OF_SHAPE or checker.first_problem("groups")):
        return inapplicable(concern, "Not checked, since the response is yes or no.")
    return _unless_no_exposure(judge, checker, against)


def _unless_no_exposure(judge: Judge, checker: Checker, against: Sequence[Expr]) -> Finding:
    found = judge(checker, against)
    is_doubtful = found.verdict in ("problem", "unclear") and found.kind not in ("exposure", "mistake")
    if (is_doubtful or found.cause) and checker.families.exposure:
        return Finding(found.concern, "skipped", "This cannot be judged until the exposure is in the model.")
    return found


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
    {concern: partial(_unless_wrong_family, concern, judge) for concern, judge in _OF_RESIDUALS.items()}
    | {
        "groups": partial(_unless_no_exposure, groups.judge),
        "collinearity": collinearity.judge,
        "balance": balance.judge,
    }
)
TAKE_COLUMNS = ("linearity", "interaction", "variance", "independence", "omitted")
