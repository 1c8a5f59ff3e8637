"""`table`, `derive` and `describe`."""

from dataclasses import replace

from residql import limits
from residql.display.views.tables import derived_view, profile_view, table_view
from residql.errors import ResidqlError
from residql.formula.derive import derive
from residql.formula.terms import label
from residql.formula.typed import typed_table
from residql.interpreter.result import Result
from residql.interpreter.workspace import Context
from residql.model.serial import follows_clock
from residql.syntax.statements import Derive, MakeTable, SubjectStatement
from residql.tables.block import Needs
from residql.tables.profile import Split, profile
from residql.tables.rows import Rows
from residql.tables.table import Table


def rows_of(table: Table) -> Rows:
    """A table's rows, made only when they are read."""
    names = list(table.columns)
    return Rows(lambda: table.map(lambda block: block.frame(names), Needs(frozenset(names))), table.height)


def table_result(kind: str, table: Table) -> Result:
    kinds = {name: "unusable" if column.defect else column.kind for name, column in table.columns.items()}
    value = {"name": table.name, "n": table.height, "columns": list(kinds), "types": list(kinds.values())}
    if kind == "table":  # as for `show`, that kind always has its rows
        value["rows"] = rows_of(table)
    if kind == "derive":
        return Result(kind, value, lambda: derived_view(table.name, *list(kinds.items())[-1]), (), rows_of(table))
    return Result(kind, value, lambda: table_view(table.name, table.height, kinds), table.notes, rows_of(table))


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
    if wider.columns[name].kind == "date" and _is_followed(context, table) and wider.implied != table.implied:
        wider = replace(wider, clock=table.implied.clock)
        context.notes.append(f"{table.name} stays {table.implied.clock.described}, until `time` says otherwise.")
    context.widen(table, wider)
    return table_result("derive", wider)


def _is_followed(context: Context, table: Table) -> bool:
    """Whether a column or a model already rests on the table's clock."""
    models = (model.whole for model in context.workspace.models.values() if model.table is table)
    return table.stored(table.everything()).timed or any(map(follows_clock, models))


def describe(context: Context, statement: SubjectStatement) -> Result:
    if statement.subject and (on := statement.clauses.on):
        raise ResidqlError("the table is named twice", "keep one of them", on.span)
    table = context.selected(context.table(statement.subject))
    described = profile(table, _split(context, table) if statement.clauses.by else None)
    return Result("describe", described, lambda: profile_view(described), described.notes, "rows")


def _split(context: Context, table: Table) -> Split:
    groups = context.groups(table)
    hint = "`cut(x, 4)` puts a number into a few groups"
    limits.enforce(len(groups.positions), limits.DESCRIBED_GROUPS, "`by` makes {} groups", hint, groups.exprs[0].span)
    columns = groups.columns().values()
    names = [", ".join(values.spelled_at(at) for values in columns) for at in range(len(groups.positions))]
    return Split(tuple(map(label, groups.exprs)), names, groups.codes, groups.needs)
