"""Statements that make and keep models."""

from residql.interpreter.registry.entry import LEVEL, StatementEntry

_FIT_CLAUSES = "[on TABLE] [where COND] [without rows 23, 49] [weights EXPR] [using METHOD, ...] [as NAME]"

ENTRIES = {
    "fit": StatementEntry(
        "fitting:fit_model",
        f"fit FORMULA [| GROUP + ...] {_FIT_CLAUSES}",
        "Fits a model, by least squares unless `using` names another method. Weights are inverse variances, "
        "unless they are written as `frequency(n)` or `sampling(w)`. Groups after `|` are absorbed as fixed effects: "
        "see `help panels`.",
        "fit log(dist) ~ speed + speed^2 on cars",
        LEVEL,
        changes=True,
    ),
    "refit": StatementEntry(
        "fitting:refit_model",
        f"refit [FORMULA] [| GROUP + ...] {_FIT_CLAUSES}",
        "Fits the current model again with changes, as a new model. `.` is the old side of the formula. Clauses "
        "persist: a repeated one replaces the old, `none` clears it, and a new table clears `without rows`. "
        "Absorbed effects persist too: `| . + g` adds one, and `| none` clears them.",
        "fit dist ~ speed on cars; refit log(.) ~ . + speed^2",
        LEVEL,
        changes=True,
    ),
    "use": StatementEntry(
        "fitting:use_model",
        "use NAME",
        "Makes a model the current one.",
        "fit dist ~ speed on cars as line; refit . ~ . + speed^2; use line",
        changes=True,
    ),
}
