"""How the prompt answers keys: completion, suggestions, history and lines that go on."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from prompt_toolkit.auto_suggest import AutoSuggestFromHistory, Suggestion
from prompt_toolkit.buffer import Buffer, CompletionState
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.filters import is_searching
from prompt_toolkit.history import FileHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from residql.display.text import clipped, visible
from residql.shell.completion import offers
from residql.syntax.partial import goes_on
from residql.syntax.statements import CONTINUES

if TYPE_CHECKING:
    from residql.interpreter.session import Session

_WIDEST_LABEL = 40


class Words(Completer):
    def __init__(self, session: Callable[[bool], "Session | None"], spell: Callable[[str], str]) -> None:
        """`session` is told whether to wait for the imports, which only Tab is worth."""
        self._session, self._spell = session, spell

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        cursor, asked = document.cursor_position, complete_event.completion_requested
        start, found = offers(document.text, cursor, self._session(asked))
        typed = document.text[start:cursor]
        # Unasked, a menu opens only on a word that is begun and is not yet whole.
        if asked or (typed and all(offer.text != typed for offer in found)):
            for offer in found:
                label = clipped(self._spell(visible(offer.label or offer.text)), _WIDEST_LABEL)
                yield Completion(offer.text, start - cursor, label, self._spell(visible(offer.about)))


class NextInput(AutoSuggestFromHistory):
    """The statement that the last result proposed, or else an earlier input that starts the same way."""

    proposed: str | None = None

    def get_suggestion(self, buffer: Buffer, document: Document) -> Suggestion | None:
        if self.proposed and self.proposed.startswith(document.text):
            return Suggestion(self.proposed.removeprefix(document.text))
        return super().get_suggestion(buffer, document)

    def offer(self, buffer: Buffer) -> None:
        """prompt_toolkit asks for a suggestion only after a key, so an empty line is given one here."""
        if not buffer.text:
            buffer.suggestion = self.get_suggestion(buffer, buffer.document)


class History(FileHistory):
    def store_string(self, string: str) -> None:
        with suppress(OSError, UnicodeError):  # a full disk is no reason to lose the session
            super().store_string(string)


def keys(words: Words) -> KeyBindings:
    bindings = KeyBindings()

    @bindings.add("enter", filter=~is_searching)
    @bindings.add("c-j", filter=~is_searching)
    def enter(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        chosen = buffer.complete_state and buffer.complete_state.current_completion
        buffer.complete_state = None
        if chosen and not _pasted(event):
            return
        # Enter on an empty line runs even an unfinished statement, so that its fault is shown.
        unfinished = goes_on(buffer.text) and buffer.document.lines[-1].strip()
        if unfinished or _next_word(_pasted(event)) in CONTINUES:
            buffer.cursor_position = len(buffer.text)
            buffer.newline(copy_margin=False)
        else:
            buffer.validate_and_handle()

    @bindings.add("escape", "enter", filter=~is_searching)
    def add_line(event: KeyPressEvent) -> None:
        event.current_buffer.newline()

    @bindings.add("tab", filter=~is_searching)
    def tab(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if not buffer.text and buffer.suggestion:
            buffer.insert_text(buffer.suggestion.text)
        elif buffer.complete_state and buffer.complete_state.current_completion:
            buffer.complete_next()
        elif not _pasted(event) or buffer.document.current_line_before_cursor.strip():
            _complete(buffer, words)
        else:
            buffer.insert_text("  ")

    return bindings


def _complete(buffer: Buffer, words: Words) -> None:
    """Done at once, where prompt_toolkit's own would be dropped if the menu for the last key were still pending."""
    was_open = buffer.complete_state is not None
    asked = CompleteEvent(completion_requested=True)
    found = list(words.get_completions(buffer.document, asked))
    if len(found) == 1:
        buffer.apply_completion(found[0])
    elif found:
        start = found[0].start_position
        shared = os.path.commonprefix([completion.text for completion in found])  # noqa: RUF071  (not paths)
        if longer := len(shared) > -start:
            buffer.apply_completion(Completion(shared, start))
            found = list(words.get_completions(buffer.document, asked))
        buffer.complete_state = CompletionState(buffer.document, found) if found else None
        if was_open and not longer:
            buffer.complete_next()


def _pasted(event: KeyPressEvent) -> str:
    """Keys that arrived with this one, as they do where a terminal does not mark what is pasted."""
    return "".join(press.data for press in event.key_processor.input_queue)


def _next_word(text: str) -> str:
    found = re.match(r"(?:\s|#[^\r\n]*)*+([\w.]+|\+)", text)
    return found[1] if found else ""
