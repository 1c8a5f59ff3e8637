"""Splits a script into tokens, and settles what the grammar leaves open: soft keywords and line ends."""

from collections.abc import Container, Iterator

from lark import Lark, UnexpectedCharacters

from residql.errors import Span
from residql.syntax.builder import PlacedToken, stray_character
from residql.syntax.statements import CLAUSE_WORDS, RESERVED

_RUNS_ON = RESERVED | {"+", "-", "*", "/", "^", "**", ":", "~", ",", "..", "=", "==", "!=", "<", "<=", ">", ">="}
_CONTINUES = frozenset({*CLAUSE_WORDS, "+"})


def placed(kind: str, text: str, span: Span) -> PlacedToken:
    token = PlacedToken(kind, text, span.start)
    token.span = span
    return token


def tokens(grammar: Lark, source: str) -> Iterator[PlacedToken]:
    """The tokens, less the line ends that a statement runs over."""
    depth = 0
    previous = ";"
    line_end: PlacedToken | None = None
    try:
        for raw in grammar.parse_interactive(source).lexer_thread.lex(None):  # `Lark.lex` would build a new lexer
            start = raw.start_pos or 0
            token = placed(raw.type, raw.value, Span(start, start + len(raw), source))
            if token == "\n":
                line_end = line_end or token
                continue
            if line_end and depth <= 0 and previous not in _RUNS_ON and token not in _CONTINUES:
                yield line_end
            line_end, previous = None, token
            depth += (token in ("(", "[")) - (token in (")", "]"))
            yield token
    except UnexpectedCharacters as error:
        raise stray_character(source, error.pos_in_stream or 0) from None


def soften(token: PlacedToken, acceptable: Container[str]) -> None:
    """Makes a keyword a name where the keyword could not stand."""
    if token.type not in acceptable and token.isalpha() and token not in RESERVED:
        token.type = "NAME"
