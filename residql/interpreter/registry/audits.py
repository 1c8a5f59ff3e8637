"""Statements on other tools' predictions."""

from residql.interpreter.registry.entry import StatementEntry

ENTRIES = {
    "audit": StatementEntry(
        "auditing:audit_predictions",
        "audit RESPONSE ~ PREDICTED [vs COLUMN, ...] [on TABLE] [where COND] [as NAME]",
        "Makes a model of another tool's predictions, which are on the scale of the left side, or are chances of a "
        "yes-or-no response. `check`, `plot`, `report`, `smear predict` and `expect` then work on it, watching the "
        "`vs` columns: by default, all.",
        "derive guess = 1.6 * log(speed) - 0.7 on cars; audit log(dist) ~ guess; check residuals",
        changes=True,
    ),
}
