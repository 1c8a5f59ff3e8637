"""Runs scripts, and keeps tables and models between them."""

import os
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from importlib import import_module
from pathlib import Path
from typing import Any

from residql.engine import clock
from residql.errors import ResidqlError
from residql.formula.host import registry_with
from residql.interpreter.guard import guarded
from residql.interpreter.options import Options
from residql.interpreter.registry import STATEMENTS
from residql.interpreter.result import Result
from residql.interpreter.workspace import Context, Workspace
from residql.syntax.parser import parse
from residql.syntax.statements import Statement
from residql.tables.paths import Files
from residql.tables.table import Table
from residql.words import counted


class Session:
    """An interpreter that never prints, exits, runs Python or opens a connection.

    tables: polars, pandas or Arrow tables, or dicts of arrays, by name.
    files: the one folder that scripts may read and write under. Without it they touch no file.
    functions: the host's own, by name. Each is a function of arrays, or a `Transform`.
    time_limit: the seconds that one call of `run` may take.
    client: a dask.distributed client, whose workers then read and fold the files that scripts load.
    """

    def __init__(
        self,
        tables: Mapping[str, Any] | None = None,
        files: str | os.PathLike[str] | Files | None = None,
        functions: Mapping[str, Any] | None = None,
        time_limit: float | None = None,
        client: Any = None,
    ) -> None:
        self.files = files if isinstance(files, Files) else Files(None if files is None else Path(files).resolve())
        self.functions = registry_with(functions or {})
        self.time_limit = time_limit
        self.client = client
        self.workspace = Workspace(tables=_adopted(tables))
        self._changing = threading.Lock()

    def run(self, text: str, tables: Mapping[str, Any] | None = None) -> list[Result]:
        """One result for each statement, ending at any `expect` that fails. `tables` are lent for this call."""
        return list(self.stream(text, tables))

    def stream(self, text: str, tables: Mapping[str, Any] | None = None) -> Iterator[Result]:
        """As `run`, but each statement runs when its result is asked for."""
        started = time.monotonic()
        with guarded(None):
            statements, lent = parse(text), _adopted(tables)
        for statement in statements:
            with guarded(statement.span), clock.time_limit(self.time_limit, started):
                result = self._execute(statement, lent)
            yield result
            if result.failed:
                return

    def _execute(self, statement: Statement, lent: dict[str, Table]) -> Result:
        clock.checkpoint()
        entry, clauses = STATEMENTS[statement.verb], statement.clauses
        module, _, function = entry.handler.partition(":")
        handler = getattr(import_module(f"residql.interpreter.statements.{module}"), function)
        changes = entry.changes or clauses.as_ is not None
        with self._changing if changes else nullcontext():
            before, options = self.workspace, Options(statement)
            context = Context(statement, before, lent, self.files, self.functions, self.client, options)
            if clauses.to:
                context.destination(clauses.to)  # refused before the work, if it is going to be
            result: Result = handler(context, statement)
            result.notes[:0] = context.notes
            if clauses.as_ and not entry.changes:
                context.keep_table(Table.of(clauses.as_.name, result.rows.frame), current=False)
                result.notes.append(f"Kept {counted(result.rows.count, 'row')} as the table {clauses.as_.name}.")
            if clauses.to:
                result.save(context.destination(clauses.to))
                result.notes.append(f'Wrote "{clauses.to.value}".')
            if changes:
                self.workspace = context.workspace
        return result


def run(text: str, **settings: Any) -> list[Result]:
    """Runs a script in a new `Session`, which takes the settings."""
    return Session(**settings).run(text)


def _adopted(tables: Mapping[str, Any] | None) -> dict[str, Table]:
    if not tables:
        return {}
    from residql.tables.host import adopt

    if not isinstance(tables, Mapping):
        raise ResidqlError("`tables` must map names to tables", 'as in `tables={"sales": frame}`')
    with guarded(None):
        return {name: adopt(name, data) for name, data in tables.items()}
