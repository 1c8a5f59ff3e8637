"""The statement registry, from which dispatch, help, completion and the reference all come."""

from types import MappingProxyType

from residql.interpreter.registry import (
    audits,
    checks,
    choices,
    models,
    predictions,
    questions,
    saving,
    showing,
    tables,
)

_GROUPS = (tables, models, saving, checks, audits, predictions, questions, choices, showing)
STATEMENTS = MappingProxyType({verb: entry for group in _GROUPS for verb, entry in group.ENTRIES.items()})
