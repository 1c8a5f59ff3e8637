"""`time`."""

from dataclasses import replace

from residql.display.document import Paragraph
from residql.errors import ResidqlError
from residql.interpreter.result import Result
from residql.interpreter.workspace import Context
from residql.model.serial import follows_clock
from residql.syntax.expressions import Expr, Name
from residql.syntax.printer import quoted_name
from residql.syntax.statements import SubjectStatement
from residql.tables.block import Needs
from residql.tables.clock import Clock
from residql.tables.table import Table
from residql.words import counted


def set_clock(context: Context, statement: SubjectStatement) -> Result:
    table = context.table()
    clock = _clock_of(context, statement, table)
    timed = replace(table, clock=clock)
    timeline = timed.timeline
    kept = {
        name: model.on_wider(replace(table, clock=table.implied.clock))
        for name, model in context.workspace.models.items()
        if model.table is table and follows_clock(model.whole) and table.implied.clock != clock
    }
    context.widen(table, timed)
    context.workspace = replace(context.workspace, models={**context.workspace.models, **kept})
    notes = [f"{name} keeps its rows {table.implied.clock.described}; `fit` it again to change that." for name in kept]
    if timeline.untimed:
        notes.append(f"The clock has no place for {counted(timeline.untimed, 'row')} with no time or no group.")
    value = {"name": table.name, "time": clock.time, "groups": list(clock.groups), "series": timeline.series}
    said = f"{table.name} runs {clock.described}" + (f": {timeline.series:,} series." if clock.groups else ".")
    return Result("time", value, lambda: [Paragraph(said)], tuple(notes))


def _clock_of(context: Context, statement: SubjectStatement, table: Table) -> Clock:
    subject, clauses = statement.subject, statement.clauses
    assert subject is not None
    if clauses.by_percent:
        raise ResidqlError("`by` needs a column that tells the series apart", "as in `by firm`", clauses.by[0].span)
    groups = tuple(dict.fromkeys(_column(context, typed, table) for typed in clauses.by))
    quoted = subject.span is not None and subject.span.source[subject.span.start] == "`"
    if isinstance(subject, Name) and subject.name.lower() == "row" and not quoted:
        return Clock(None, groups)
    time = _column(context, subject, table)
    if (kind := table.columns[time].kind) not in ("number", "date"):
        hint = f'make one first, as in `derive day = date({quoted_name(time)}, "%Y-%m")`, or type `time row`'
        raise ResidqlError(f"a clock needs a column of numbers or dates, and `{time}` is {kind}", hint, subject.span)
    if time in groups:
        raise ResidqlError(f"`{time}` cannot be both the time and a group", "as in `time year by firm`", subject.span)
    return Clock(time, groups)


def _column(context: Context, typed: Expr, table: Table) -> str:
    name = context.column(typed, table)
    if table.stored(Needs(frozenset([name]))).lookback:
        raise ResidqlError(f"`{name}` is made with `lag`, so it depends on the clock", "choose another", typed.span)
    return name
