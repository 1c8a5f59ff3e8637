"""Runs scripts for the command and the prompt, and prints what comes of them."""

import io
import json
import os
import sys
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from residql.errors import ResidqlError
from residql.shell.scripts import Script

if TYPE_CHECKING:
    from residql.interpreter.result import Result
    from residql.interpreter.session import Session

PASSED, FAILED, ERROR = 0, 1, 2
INTERRUPTED, PIPE_CLOSED = 130, 141  # as shells report SIGINT and SIGPIPE


class Console:
    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json
        self.on_result: Callable[[Result], None] = lambda result: None
        for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
            if getattr(sys, name) is None:  # closed by whoever started us
                setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")

    def run_all(self, session: "Session", scripts: Iterable[Script]) -> int:
        """Stops at the first that does not pass, and gives its exit status."""
        return next(filter(None, (self.run(session, script) for script in scripts)), PASSED)

    def run(self, session: "Session", script: Script) -> int:
        from residql.shell.progress import progress
        from residql.syntax.parser import parse

        try:
            results = session.stream(script.text)
            for statement in parse(script.text):
                with progress(statement.span.source[statement.span.start : statement.span.end]):
                    result = next(results)
                    shown = self._shown(result)
                print(shown, flush=True)
                self.on_result(result)
                if result.failed:
                    return FAILED
        except ResidqlError as error:
            return self.refuse(error, script.origin)
        return PASSED

    def refuse(self, error: ResidqlError, origin: str = "") -> int:
        from residql.display.text import Style, render_error

        if self.as_json:
            print(_json({**error.to_dict(), "file": origin or None}), flush=True)
        else:
            print(render_error(error, Style.of(sys.stderr), origin), file=sys.stderr, flush=True)
        return ERROR

    def _shown(self, result: "Result") -> str:
        from residql.display.text import Style

        return _json(result.to_dict()) if self.as_json else result.text(Style.of(sys.stdout)) + "\n"


def _json(fields: dict[str, Any]) -> str:
    return json.dumps(fields, allow_nan=False)
