"""Runs scripts, and keeps tables and models between them."""

import os
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from importlib import import_module
from numbers import Real
from pathlib import Path
from typing import Any

from residql.engine import clock
from residql.engine.blas import one_blas_thread
from residql.errors import ResidqlError, Span
from residql.formula.host import registry_with
from residql.interpreter.guard import guarded
from residql.interpreter.options import Options
from residql.interpreter.registry import STATEMENTS
from residql.interpreter.result import Result
from residql.interpreter.workspace import Context, Visit, Workspace
from residql.model.loaded import NeedsRows
from residql.syntax.expressions import Name
from residql.syntax.parser import parse
from residql.syntax.statements import CLAUSES_OF, Clauses, NameStatement, Statement
from residql.tables.paths import Files
from residql.tables.table import Table
from residql.words import counted

Folder = str | os.PathLike[str] | Files | None

_OWN_FORMATS = ("plot", "plot_data", "report", "save", "show")  # whose handlers check the ending of a `to`
_OF_THE_FIT = tuple(map(Name, ("dfbetas", "leverage", "cooks", "added", "boxcox")))  # which no other rows can give
_POLL_SECONDS = 0.02
_SHORT = 1_000  # characters
_parse_remembered = lru_cache(64)(parse)  # a service runs the same short script on each request


class Session:
    """An interpreter that never prints, exits, runs Python or opens a connection.

    tables: polars, pandas or Arrow tables, or dicts of arrays, by name. They are copied.
    files: the one folder that scripts may read and write under. Without it they touch no file.
    functions: the host's own, by name. Each is a function of arrays, or a `Transform`.
    time_limit: the seconds that one call of `run` may take.
    client: a dask.distributed client, whose workers then read and fold the files that scripts load.
    """

    def __init__(
        self,
        tables: Mapping[str, Any] | None = None,
        files: Folder = None,
        functions: Mapping[str, Any] | None = None,
        time_limit: float | None = None,
        client: Any = None,
    ) -> None:
        if time_limit is not None and not _is_duration(time_limit):
            raise ResidqlError(f"`time_limit` must be a number of seconds, not {time_limit!r}", "None sets no limit")
        if client is not None and not hasattr(client, "submit"):
            raise _wrong_type("client", client, "a dask.distributed Client")
        self.files = _allowed(files)
        self.functions = registry_with(_by_name("functions", functions, '{"tanh": numpy.tanh}'))
        self.time_limit = None if time_limit is None else float(time_limit)
        self.client = client
        self.workspace = Workspace(tables=_adopted(tables))
        self._loaded: frozenset[Path] = frozenset()
        self._changing = threading.RLock()
        self._recording = threading.Lock()

    def run(self, text: str, tables: Mapping[str, Any] | None = None) -> list[Result]:
        """One result for each statement, ending at any `expect` that fails. `tables` are lent for this call.

        Scripts that change the session take turns. Any other runs at once, on the session as it stood at the call.
        """
        started = time.monotonic()
        statements, visit = self._prepared(text, tables, started)
        if not any(map(_changes, statements)):
            return list(self._results(statements, visit, started, self.workspace))
        with self._turn(started):
            return list(self._results(statements, visit, started))

    def stream(self, text: str, tables: Mapping[str, Any] | None = None) -> Iterator[Result]:
        """As `run`, but each statement runs when its result is asked for, and takes a turn of its own."""
        started = time.monotonic()
        yield from self._results(*self._prepared(text, tables, started), started)

    def save_text(self, name: str | None = None) -> str:
        """What `save` would write of this model, or of the current one."""
        from residql.saved.model import model_text

        with self._outside_scripts(time.monotonic(), "save", Clauses(of=_model_name(name))) as context:
            return model_text(context.model())

    def load_text(self, text: str | bytes, name: str | None = None) -> Result:
        """As `load`, from what `save_text` gave or a saved file holds."""
        from residql.interpreter.statements.saving import kept

        if not isinstance(text, str | bytes):
            raise _wrong_type("text", text, "the text of a saved model")
        started, clauses = time.monotonic(), Clauses(as_=_model_name(name))
        with self._turn(started), self._outside_scripts(started, "load", clauses) as context:
            result = kept(context, text, "this text")
            self.workspace = context.workspace
        return result

    @contextmanager
    def _outside_scripts(self, started: float, verb: str, clauses: Clauses) -> Iterator[Context]:
        statement = Statement(verb, Span(0, 0, ""), clauses)
        with guarded(None), clock.time_limit(self.time_limit, started), one_blas_thread():
            yield self._context(statement, Visit({}), self.workspace)

    def _context(self, statement: Statement, visit: Visit, space: Workspace) -> Context:
        options = Options(statement)
        return Context(statement, space, visit, self.files, self.functions, self.client, options, self._loaded)

    def _prepared(
        self, text: str, tables: Mapping[str, Any] | None, started: float
    ) -> tuple[tuple[Statement, ...], Visit]:
        with guarded(None), clock.time_limit(self.time_limit, started):
            is_short = isinstance(text, str) and len(text) <= _SHORT
            return (_parse_remembered if is_short else parse)(text), Visit(_adopted(tables))

    def _results(
        self, statements: tuple[Statement, ...], visit: Visit, started: float, fixed: Workspace | None = None
    ) -> Iterator[Result]:
        for statement in statements:
            turn = self._turn(started) if _changes(statement) else nullcontext()
            with guarded(statement.span), turn, clock.time_limit(self.time_limit, started):
                result = self._execute(statement, visit, fixed or self.workspace)
            yield result
            if result.failed:
                return

    @contextmanager
    def _turn(self, started: float) -> Iterator[None]:
        with clock.time_limit(self.time_limit, started):
            while not self._changing.acquire(timeout=_POLL_SECONDS):
                clock.checkpoint()
        try:
            yield
        finally:
            self._changing.release()

    def _execute(self, statement: Statement, visit: Visit, before: Workspace) -> Result:
        clock.checkpoint()
        context = self._context(statement, visit, space := visit.entering(before))
        try:
            with one_blas_thread():
                result = _carry_out(statement, context)
        except NeedsRows as refusal:
            refusal.hint = _way_to_rows(statement)
            raise
        finally:
            if context.workspace is not space:  # a file that was read is protected even if its statement failed
                with self._recording:
                    self._loaded |= context.files_read
        if _changes(statement):
            self.workspace = visit.leaving(context.workspace, before)
        return result


def run(
    text: str,
    tables: Mapping[str, Any] | None = None,
    files: Folder = None,
    functions: Mapping[str, Any] | None = None,
    time_limit: float | None = None,
    client: Any = None,
) -> list[Result]:
    """Runs a script in a new `Session`, which takes the other arguments."""
    return Session(tables, files, functions, time_limit, client).run(text)


def _changes(statement: Statement) -> bool:
    return STATEMENTS[statement.verb].changes or statement.clauses.as_ is not None


def _carry_out(statement: Statement, context: Context) -> Result:
    entry, clauses = STATEMENTS[statement.verb], statement.clauses
    if clauses.to:  # refused before the work, if it is going to be
        path = context.destination(clauses.to)
        if statement.verb not in _OWN_FORMATS:
            from residql.tables.writing import writer_for

            writer_for(path)
    module, _, function = entry.handler.partition(":")
    result: Result = getattr(import_module(f"residql.interpreter.statements.{module}"), function)(context, statement)
    result.notes[:0] = context.notes
    if clauses.as_ and not entry.changes:
        name = clauses.as_.name
        replaced = ", in place of the earlier one" if name in context.workspace.tables else ""
        context.keep_rows(name, result.rows)
        result.notes.append(
            f"Kept {counted(context.workspace.tables[name].height, 'row')} as the table {name}{replaced}."
        )
    if clauses.to:
        result.save(context.destination(clauses.to))
        result.notes.append(f'Wrote "{clauses.to.value}".')
    return result


def _way_to_rows(statement: Statement) -> str:
    if statement.clauses.at and statement.verb in ("predict", "smear"):
        return "give every predictor a value after `at`; `suppose x = 1 on TABLE` averages over a table's rows"
    if statement.verb == "solve":
        return "give every other predictor a value after `at`"
    of_the_fit = isinstance(statement, NameStatement) and statement.name in _OF_THE_FIT
    if "on" in CLAUSES_OF[statement.verb] and not (statement.clauses.on or of_the_fit):
        return "add `on TABLE`"
    return "`refit on TABLE` fits it again, on rows"


def _model_name(name: object) -> Name | None:
    if name is not None and not (isinstance(name, str) and name):
        raise ResidqlError(f"a model is named by text, not by {name!r}")
    return Name(name) if name else None


def _is_duration(seconds: object) -> bool:
    return isinstance(seconds, Real) and not isinstance(seconds, bool) and float(seconds) >= 0


def _wrong_type(argument: str, given: object, wanted: str, hint: str | None = None) -> ResidqlError:
    return ResidqlError(f"`{argument}` must be {wanted}, not a value of type {type(given).__name__}", hint)


def _allowed(files: Folder) -> Files:
    if files is None or isinstance(files, Files):
        return files or Files()
    if not isinstance(files, str | os.PathLike):
        raise _wrong_type("files", files, "the path of one folder")
    if not os.path.isdir(files):
        raise ResidqlError(f'`files` must be a folder, and there is none at "{files}"')
    return Files(Path(os.fsdecode(files)).resolve())


def _by_name(argument: str, given: Mapping[str, Any] | None, example: str) -> Mapping[str, Any]:
    if given is None:
        return {}
    hint = f"as in `{argument}={example}`"
    if not isinstance(given, Mapping):
        raise _wrong_type(argument, given, f"a dict of {argument} by name", hint)
    for name in given:
        if not (isinstance(name, str) and name):
            raise ResidqlError(f"each of `{argument}` must be named by text, not by {name!r}", hint)
    return given


def _adopted(tables: Mapping[str, Any] | None) -> dict[str, Table]:
    if not (named := _by_name("tables", tables, '{"sales": frame}')):
        return {}
    from residql.tables.host import adopt

    with guarded(None):
        return {name: adopt(name, data) for name, data in named.items()}
