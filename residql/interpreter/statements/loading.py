"""`load`, and a path that stands for a table."""

from dataclasses import replace
from pathlib import PurePath

from residql.interpreter.result import Result
from residql.interpreter.statements.tables import table_result
from residql.interpreter.workspace import Context
from residql.syntax.expressions import Text
from residql.syntax.statements import SubjectStatement
from residql.tables.reading import read_table
from residql.tables.table import Table


def load(context: Context, statement: SubjectStatement) -> Result:
    assert isinstance(statement.subject, Text)
    path, given = statement.subject.value, statement.clauses.as_
    name = given.name if given else PurePath(path).name.partition(".")[0]
    table = replace(read_table(context.files, path), name=name, path=None)
    context.keep_table(table)
    return table_result("load", table)


def opened(context: Context, typed: Text) -> Table:
    space = context.workspace
    if typed.value not in space.opened:
        table = read_table(context.files, typed.value)
        context.notes += table.notes
        context.workspace = replace(space, opened={**space.opened, typed.value: table})
    return context.workspace.opened[typed.value]
