"""The prompt."""

import sys
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from prompt_toolkit import PromptSession
from prompt_toolkit.application import create_app_session
from prompt_toolkit.history import InMemoryHistory
from prompt_toolkit.output import ColorDepth, create_output
from prompt_toolkit.styles import Style as Colours

from residql.display.document import Code, Paragraph
from residql.display.terminal import render
from residql.display.text import Style, clipped, visible, width_of
from residql.errors import ResidqlError
from residql.shell.console import PASSED, Console
from residql.shell.editing import History, NextInput, Words, keys
from residql.shell.highlighting import COLOURS, Highlighter
from residql.shell.private import history_file
from residql.shell.progress import progress
from residql.shell.scripts import Script
from residql.syntax.habits import LEAVING
from residql.syntax.parser import parse

if TYPE_CHECKING:
    from residql.interpreter.result import Result
    from residql.interpreter.session import Session

FIRST_TRY = "fit log(y) ~ x + x^2 on cars; check residuals; smear predict"
_COLOURS = {**COLOURS, "prompt": "bold", "auto-suggestion": "italic ansibrightblack"}


def converse(start: Callable[[], "Session"], console: Console, scripts: Sequence[Script], folder: Path) -> int:
    """Runs the scripts, then reads statements until the user leaves. `start` does the slow imports, on a thread."""
    terminal = sys.stdout if sys.stdout.isatty() else sys.stderr
    with ThreadPoolExecutor(1, "residql imports") as importer, create_app_session(output=create_output(terminal)):
        repl = _Repl(importer.submit(start), console, terminal)
        repl.greet(bool(scripts), folder)
        repl.run(scripts)
        while repl.read_and_run():
            pass
    return PASSED


class _Repl:
    def __init__(self, starting: "Future[Session]", console: Console, terminal: TextIO) -> None:
        self.starting, self.console, self.terminal = starting, console, terminal
        self.style, self.next_input = Style.of(terminal), NextInput()
        self.proposed_for: object = None  # the model that the proposed statement is about
        console.on_result = self._note
        words, history = Words(self.session, self.style.spell), history_file()
        self.prompt: PromptSession[str] = PromptSession(
            [("class:prompt", "rq> ")],
            multiline=True,
            prompt_continuation=lambda width, line, wraps: [("class:prompt", "" if wraps else "... ")],
            lexer=Highlighter(),
            completer=words,
            auto_suggest=self.next_input,
            history=History(history) if history else InMemoryHistory(),
            key_bindings=keys(words),
            bottom_toolbar=self._status,
            style=Colours.from_dict(_COLOURS),
            color_depth=None if self.style.colour else ColorDepth.MONOCHROME,
            include_default_pygments_style=False,
            enable_suspend=True,
            reserve_space_for_menu=6,
        )
        self.prompt.default_buffer.on_text_changed += self.next_input.offer

    def session(self, wait: bool) -> "Session | None":
        return self.starting.result() if wait or self.starting.done() else None

    def greet(self, busy: bool, folder: Path) -> None:
        version = import_module("residql").__version__
        said = [f"residql {version}. `help` lists the statements, and Ctrl-D leaves."]
        said += [f"Relative paths start at {folder}."] if folder != Path() else []
        if not busy:
            said.append("Try:")
            self.next_input.proposed = FIRST_TRY
        print(render([Paragraph(" ".join(said))], self.style), file=self.terminal)
        print("" if busy else render([Code(FIRST_TRY)], self.style) + "\n", file=self.terminal)

    def read_and_run(self) -> bool:
        """Whether to go on."""
        try:
            text = self.prompt.prompt(pre_run=self._offer, handle_sigint=False)
        except KeyboardInterrupt:
            return True
        except EOFError:
            return False
        script, _, last = text.rstrip("; \t\n").rpartition("\n")
        if leaving := last.strip() in LEAVING:
            text = script
        if text.strip():
            if text.strip() == self.next_input.proposed:
                self.next_input.proposed = None
            self.run([Script(text)])
        return not leaving

    def run(self, scripts: Sequence[Script]) -> None:
        try:
            for script in scripts:
                parse(script.text)  # a slip is answered without waiting for the imports
                with progress("starting"):
                    session = self.starting.result()
                if self.console.run(session, script):
                    break
        except ResidqlError as error:
            self.console.refuse(error)
        except KeyboardInterrupt:
            print("\rStopped. Your tables and models are kept.", file=self.terminal)

    def _offer(self) -> None:
        self.next_input.offer(self.prompt.default_buffer)

    def _note(self, result: "Result") -> None:
        """A fix stays on offer through plots and the like, until the model that it is for is no longer current."""
        space = self.starting.result().workspace
        model = space.models[space.model].spec if space.model else None
        stale = model is not self.proposed_for or self.next_input.proposed == FIRST_TRY or result.kind == "check"
        if result.suggestion or stale:
            self.next_input.proposed, self.proposed_for = result.suggestion, model

    def _status(self) -> str:
        session = self.session(False)
        space = session.workspace if session else None
        table = f"table {space.table.name}" if space and space.table else "no table"
        model = f"{space.model}: {space.models[space.model].formula}" if space and space.model else "no model"
        buffer = self.prompt.default_buffer
        advice = "Tab takes the suggestion" if buffer.suggestion and not buffer.text else "Tab completes"
        room = self.prompt.output.get_size().columns - len(advice) - 5
        table = clipped(self.style.spell(visible(table)), room // 2)
        state = f"{table} | {clipped(self.style.spell(visible(model)), room - width_of(table) - 3)}"
        return f" {state}{' ' * (room + 2 - width_of(state))}{advice}"
