"""Colours the input as the parser reads it, so that a column called `on` does not look like a keyword."""

from collections.abc import Callable, Iterator
from itertools import zip_longest

from prompt_toolkit.document import Document
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.formatted_text.utils import split_lines
from prompt_toolkit.lexers import Lexer

from residql.syntax.partial import is_keyword, statements_in
from residql.syntax.tokens import STRAY, UNCLOSED, PlacedToken

_ROLES = {"STRING": "string", UNCLOSED: "string", "NUMBER": "number", STRAY: "stray", "TILDE": "keyword"}
COLOURS = {
    "verb": "bold ansiblue",
    "keyword": "ansimagenta",
    "function": "ansicyan",
    "string": "ansigreen",
    "number": "ansiyellow",
    "comment": "italic ansibrightblack",
    "stray": "underline ansired",
}


def roles(text: str) -> Iterator[tuple[str, str]]:
    """All of the text in pieces, each with its key in `COLOURS` or with none."""
    done = 0
    for statement in statements_in(text):
        for token, following in zip_longest(statement, statement[1:]):
            yield from _between(text[done : token.span.start])
            yield _role(token, token is statement[0], following), str(token)
            done = token.span.end
    yield from _between(text[done:])


def _between(gap: str) -> Iterator[tuple[str, str]]:
    for line in gap.splitlines(keepends=True):
        space, mark, comment = line.partition("#")
        yield from (piece for piece in (("", space), ("comment", mark + comment)) if piece[1])


def _role(token: PlacedToken, first: bool, following: PlacedToken | None) -> str:
    if is_keyword(token):
        return "verb" if first or token.type in ("PREDICT", "DATA", "NO", "PROBLEMS") else "keyword"
    if token.type == "NAME" and following == "(":
        return "function"
    return "" if token.startswith("`") else _ROLES.get(token.type, "")


class Highlighter(Lexer):
    def lex_document(self, document: Document) -> Callable[[int], StyleAndTextTuples]:
        lines = list(split_lines([(f"class:{role}" if role else "", piece) for role, piece in roles(document.text)]))
        return lambda number: lines[number] if number < len(lines) else []
