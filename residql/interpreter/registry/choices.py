"""Statements that choose among models."""

from residql.interpreter.registry.entry import LEVEL, SEED, StatementEntry

_FOLDS = {"folds": "how many parts the rows are split into; 10 by default", **SEED}

ENTRIES = {
    "compare": StatementEntry(
        "selecting:compare",
        "compare [NAME, ...]",
        "Sets models side by side, on their common rows and in the response's own units.",
        "fit dist ~ speed on cars as line; refit log(.) ~ log(speed) as curve; compare line, curve",
        _FOLDS,
    ),
    "validate": StatementEntry(
        "selecting:validate",
        "validate [on TABLE [where COND] | using loo | by GROUP | vs TIME] [with folds = 10]",
        "Measures the error of predicted means on rows that were not fitted.",
        "fit dist ~ speed on cars; validate using loo",
        {**_FOLDS, **LEVEL},
        changes=True,
    ),
    "improve": StatementEntry(
        "improving:improve",
        "improve [as NAME]",
        "Tries revisions of the model and rechecks them. The best becomes current.",
        "fit spending ~ years on health; improve",
        changes=True,
    ),
}
