"""Statements that keep a model beyond its session."""

from residql.interpreter.registry.entry import StatementEntry

ENTRIES = {
    "save": StatementEntry(
        "saving:save",
        'save [NAME] to "model.rqm"',
        'Writes a model as JSON that holds no rows and no code. After `load "model.rqm"` it predicts, smears, explains '
        "and tests as before, without its table.",
        'fit log(dist) ~ speed on cars; save to "stopping.rqm"; load "stopping.rqm"; smear predict at speed = 20',
    ),
}
