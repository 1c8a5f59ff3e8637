"""`%%rq` and `%rq`, for IPython and Jupyter."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic import no_var_expand
from IPython.display import display

from residql.display.text import Style, render_error
from residql.errors import ResidqlError
from residql.interpreter.session import Session
from residql.syntax.expressions import Expr, Name
from residql.syntax.parser import parse
from residql.syntax.statements import NameStatement, Statement, SubjectStatement
from residql.tables.host import adopt
from residql.tables.paths import Files
from residql.tables.table import Table

_FRAMES = (("polars", "DataFrame"), ("polars", "LazyFrame"), ("pandas", "DataFrame"), ("pyarrow", "Table"))


class Stopped(UsageError):
    """Ends a cell, and so a run of all cells, with the refusal in place of a Python traceback."""

    def _render_traceback_(self) -> list[str]:
        return str(self).split("\n")


class Notebook:
    """One session for the life of the kernel."""

    def __init__(self, shell: Any) -> None:
        self._shell = shell
        # The notebook's author already runs Python here, so their scripts may use any path, as the command's do.
        self._session = Session(files=Files(Path(), confined=False))
        self._copies: dict[str, Table] = {}

    @no_var_expand
    def rq(self, line: str, cell: str | None = None) -> None:
        """Runs residql statements, and shows each result.

        `%rq STATEMENTS` runs a line and `%%rq` a cell. The notebook's data frames are tables, under their own names.
        `%%rq NAME` also keeps the cell's results, as a list, in the Python variable NAME.
        """
        text, name = (line, "") if cell is None else (cell, line.strip())
        if name and not name.isidentifier():
            raise UsageError("%%rq takes only a name for the results; statements start on the next line")
        results = []
        try:
            self._refresh(text)
            for result in self._session.stream(text):
                results.append(result)
                display(result)
        except ResidqlError as error:
            raise Stopped(render_error(error, Style())) from None
        finally:
            if name:
                self._shell.user_ns[name] = results
        if results and results[-1].failed:
            raise Stopped("an `expect` failed")

    def _refresh(self, text: str) -> None:
        """Copies in the frames that the text may use. One that has not changed keeps its derived columns."""
        space = self._session.workspace
        names = {table.name for table in map(_table_named, parse(text)) if isinstance(table, Name)}
        for name in names | ({space.table.name} & self._copies.keys() if space.table else set()):
            if not _is_frame(frame := self._shell.user_ns.get(name)):
                continue
            table, earlier = adopt(name, frame), self._copies.get(name)
            if earlier and _same_rows(earlier, table):
                continue
            old, self._copies[name] = space.tables.get(name), table
            if old and old.derived:
                print(f"{name} has changed, so it was read again, without its derived columns.")
            current = table if space.table and space.table.name == name else space.table
            self._session.workspace = space = replace(space, tables={**space.tables, name: table}, table=current)


def _table_named(statement: Statement) -> Expr | None:
    if isinstance(statement, SubjectStatement) and statement.verb == "describe" and statement.subject:
        return statement.subject
    return statement.name if isinstance(statement, NameStatement) and statement.verb == "show" else statement.clauses.on


def _is_frame(value: object) -> bool:
    return any(
        module in sys.modules and isinstance(value, getattr(sys.modules[module], kind)) for module, kind in _FRAMES
    )


def _same_rows(first: Table, second: Table) -> bool:
    return first.columns == second.columns and first.whole().chunk.frame.equals(second.whole().chunk.frame)
