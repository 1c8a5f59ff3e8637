"""The statement registry, from which dispatch, help, completion and the reference all come."""

from types import MappingProxyType

from residql.interpreter.registry import checks, choices, models, predictions, questions, showing, tables

_GROUPS = (tables, models, checks, predictions, questions, choices, showing)
STATEMENTS = MappingProxyType({verb: entry for group in _GROUPS for verb, entry in group.ENTRIES.items()})
