"""The `residql` command."""

import argparse
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from residql.display.text import Style, render_error
from residql.errors import ResidqlError

if TYPE_CHECKING:
    from residql.interpreter.session import Session

PASSED, FAILED, ERROR = 0, 1, 2


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="residql", description="Regression and residual analysis.")
    parser.add_argument("file", nargs="?", type=Path, help="a .rq script")
    parser.add_argument("-e", metavar="TEXT", dest="text", help="run these statements")
    parser.add_argument("--json", action="store_true", help="print one JSON result on each line")
    options = parser.parse_args(arguments)
    from residql.interpreter.session import Session
    from residql.tables.paths import Files

    session = Session(files=Files(options.file.parent if options.file else Path(), confined=False))
    if options.file:
        try:
            text = options.file.read_text(encoding="utf-8-sig")
        except (OSError, UnicodeError) as error:
            return _refused(ResidqlError(f"{options.file} could not be read: {error}"), "", options.json)
        return run_script(session, text, str(options.file), options.json)
    if options.text is not None or not sys.stdin.isatty():
        return run_script(session, sys.stdin.read() if options.text is None else options.text, "", options.json)
    from prompt_toolkit import PromptSession

    prompt: PromptSession[str] = PromptSession("rq> ")
    try:
        while (line := prompt.prompt()).strip() != "quit":
            run_script(session, line, "", options.json)
    except (EOFError, KeyboardInterrupt):
        pass
    return PASSED


def run_script(session: "Session", text: str, origin: str, as_json: bool) -> int:
    try:
        for result in session.stream(text):
            print(json.dumps(result.to_dict()) if as_json else result.text(Style.of(sys.stdout)) + "\n", flush=True)
            if result.failed:
                return FAILED
    except ResidqlError as error:
        return _refused(error, origin, as_json)
    return PASSED


def _refused(error: ResidqlError, origin: str, as_json: bool) -> int:
    if as_json:
        print(json.dumps(error.to_dict()))
    else:
        print(render_error(error, Style.of(sys.stderr), origin), file=sys.stderr)
    return ERROR
