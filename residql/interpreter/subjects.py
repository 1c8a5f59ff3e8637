"""What `show` can be asked for by a word of its own."""

from collections.abc import Collection, Mapping
from types import MappingProxyType

from residql.syntax.statements import NameStatement

# What each takes, beside `as` and `to`.
SUBJECTS: Mapping[str, str] = MappingProxyType(
    {
        "model": "[of NAME] [with level = 0.9]",
        "coefficients": "[of NAME, ...] [with keep = [x, z], stars = false, intervals = true, level = 0.9, digits = 2]",
        "vcov": "[of NAME]",
        "groups": "[of NAME]",
        "models": "",
        "tables": "",
        "residuals": "[of NAME] [on TABLE] [where COND]",
        "dfbetas": "[of NAME]",
        "anova": "[of NAME]",
        "vif": "[of NAME]",
    }
)
_LIKELY_TABLES = ("coefficients", "vcov", "groups")  # a user's table or model of such a name comes first


def subject_of(statement: NameStatement, own: Collection[str]) -> str | None:
    """None where the statement names a table or a model. `own` are the names of those."""
    name = statement.name.name if statement.name else "model"
    shadowed = name in _LIKELY_TABLES and name in own and not statement.clauses.of
    return name if name in SUBJECTS and not shadowed else None
