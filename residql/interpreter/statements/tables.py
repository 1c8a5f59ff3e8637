"""`table`, `derive` and `describe`."""

from collections.abc import Sequence

from residql.display.views.tables import profile_view, table_view
from residql.errors import ResidqlError
from residql.formula.derive import derive
from residql.formula.typed import typed_table
from residql.interpreter.result import Result
from residql.interpreter.workspace import Context
from residql.syntax.statements import Derive, MakeTable, SubjectStatement
from residql.tables.block import Needs
from residql.tables.profile import profile
from residql.tables.rows import Rows
from residql.tables.table import Table


def rows_of(table: Table) -> Rows:
    """A table's rows, made only when they are read."""
    names = list(table.columns)
    return Rows(lambda: table.map(lambda block: block.frame(names), Needs(frozenset(names))), table.height)


def table_result(kind: str, table: Table, notes: Sequence[str] | None = None) -> Result:
    kinds = {name: "unusable" if column.defect else column.kind for name, column in table.columns.items()}
    value = {"name": table.name, "n": table.height, "columns": list(kinds), "types": list(kinds.values())}
    if kind == "table":  # as for `show`, that kind always has its rows
        value["rows"] = rows_of(table)
    said = table.notes if notes is None else notes
    return Result(kind, value, lambda: table_view(table.name, table.height, kinds), said, rows_of(table))


def make_table(context: Context, statement: MakeTable) -> Result:
    table = typed_table(statement.name.name, statement.columns, context.functions)
    context.keep_made(table)
    return table_result("table", table)


def derive_column(context: Context, statement: Derive) -> Result:
    table, name = context.table(), statement.name.name
    if name in table.columns:
        hint = f"`derive` never replaces a column, so choose a new name, such as `{name}2`"
        raise ResidqlError(f"{table.name} already has a column `{name}`", hint, statement.name.span)
    wider = table.with_derived(derive(name, statement.value, table, context.functions))
    context.widen(table, wider)
    return table_result("derive", wider, ())


def describe(context: Context, statement: SubjectStatement) -> Result:
    described = profile(context.table(statement.subject))
    return Result("describe", described, lambda: profile_view(described), described.notes, "rows")
