"""The statements that make a table or a model again, in a new session."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from residql.interpreter.subjects import subject_of
from residql.model.loaded import is_loaded
from residql.model.model import Model
from residql.syntax.printer import quoted_name, quoted_text, text_of
from residql.syntax.statements import MakeTable, NamesStatement, NameStatement, Statement, SubjectStatement
from residql.tables.bundled import BUNDLED, bundled_table
from residql.tables.table import Table

if TYPE_CHECKING:
    from residql.interpreter.workspace import Context

_MOST_STATEMENTS = 200  # so that a host which remakes one table for ever does not keep every step


def table_script(table: Table) -> list[str]:
    source = _named(table)
    derived = [f"derive {quoted_name(name)} = {text_of(own.expr)} on {source}" for name, own in table.derived.items()]
    if table.clock:  # after the columns that it reads, and before any that look back along it
        at = max((at for at, name in enumerate(table.derived, 1) if name in table.clock.columns), default=0)
        derived.insert(at, f"{table.clock.statement} on {source}")
    bundled = table.name in BUNDLED and table.source is bundled_table(table.name).source
    if table.script or table.path or bundled:
        return [*table.script, *derived]
    return [f"# The table {source} must be supplied, as it was when this model was fitted.", *derived]


def _named(table: Table) -> str:
    return quoted_text(table.path) if table.path else quoted_name(table.name)


def model_script(model: Model) -> list[str]:
    if is_loaded(model):
        return [*model.table.script] or [f"# The saved model {quoted_name(model.name)} must be supplied."]
    return [*table_script(model.table), f"{model.statement} as {quoted_name(model.name)}"]


def validation_script(model: Model, context: "Context") -> tuple[str, ...]:
    """The `validate` that is being run, after whatever makes the table that it names."""
    held = context.table() if context.statement.clauses.on else model.table
    return (*(table_script(held) if held.source is not model.table.source else ()), _typed(context.statement))


def with_script(table: Table, context: "Context") -> Table:
    """A table that `table` or `as` has just made, and not yet kept, with the statements that led to it."""
    statement = context.statement
    script = [*_sources(context, statement), _typed(statement) + _implied(context, statement)]
    return replace(table, script=tuple(script)) if len(script) <= _MOST_STATEMENTS else table


def _sources(context: "Context", statement: Statement) -> list[str]:
    space = context.workspace
    if isinstance(statement, MakeTable):
        return []
    if isinstance(statement, SubjectStatement) and statement.verb == "describe":
        return table_script(context.table(statement.subject))
    clauses, subject = statement.clauses, None
    names = [clauses.of, *clauses.also_of]
    if isinstance(statement, NameStatement) and statement.verb == "show":
        subject = subject_of(statement, {*space.models, *space.tables, *context.lent})
        if subject == "tables":
            return []
        if not subject and statement.name:
            if statement.name.name not in space.models:
                return table_script(context.table(statement.name))
            names = [statement.name]
    if statement.verb == "compare" or subject == "models":
        named = [name.name for name in statement.names] if isinstance(statement, NamesStatement) else []
        models = [space.models[name] for name in (named if len(named) > 1 else space.models)]
    else:
        models = list(map(context.model, names))
    steps: list[str] = []
    for model in models:
        *made, fitted = model_script(model)
        steps += [fitted] if set(made) <= set(steps) else [*made, fitted]
    if statement.clauses.on and (table := context.table()) is not models[-1].table:
        steps += table_script(table)
    return steps


def _implied(context: "Context", statement: Statement) -> str:
    """Names the current table, which in a new session could be another."""
    if isinstance(statement, SubjectStatement) and not (statement.subject or statement.clauses.on):
        return f" on {_named(context.table())}"
    return ""


def _typed(statement: Statement) -> str:
    """Less any `to`, since running it again should write no file."""
    start, end, source = statement.span
    if (to := statement.clauses.to) and to.span:
        return re.sub(r"\s*to\s*$", "", source[start : to.span.start]) + source[to.span.end : end]
    return source[start:end]
