"""Statements that ask a model about effects."""

from residql.interpreter.registry.entry import LEVEL, StatementEntry

ENTRIES = {
    "explain": StatementEntry(
        "explaining:explain",
        "explain [COLUMN [by 10 | by 10%]]",
        "Gives each predictor's effect as a number, an interval and a sentence.",
        "fit log(dist) ~ log(speed) on cars; explain speed by 10%",
        {"unit": '"units" gives the average difference in means, whatever the model', **LEVEL},
    ),
}
