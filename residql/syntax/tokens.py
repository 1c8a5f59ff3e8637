"""Splits a script into tokens, and settles what the grammar leaves open: soft keywords and line ends."""

from collections.abc import Container, Iterator, Sequence

from lark import Lark, Token, UnexpectedCharacters

from residql.errors import Span
from residql.syntax.printer import first_stray
from residql.syntax.statements import CONTINUES, RESERVED, RUNS_ON

# Text that is no token still gets a type, which no rule accepts, so that half-typed statements can be read.
STRAY, UNCLOSED = "STRAY", "UNCLOSED"


class PlacedToken(Token):
    """A token that knows its span, so that one builder serves every script and thread."""

    __slots__ = ("span",)
    span: Span


def placed(kind: str, source: str, start: int, end: int) -> PlacedToken:
    token = PlacedToken(kind, source[start:end], start)
    token.span = Span(start, end, source)
    return token


def unquoted(token: str) -> str:
    return token[1:-1].replace(token[0] * 2, token[0])


def tokens(grammar: Lark, source: str) -> Iterator[PlacedToken]:
    """The tokens, less the line ends that a statement runs over."""
    depth, previous, verb = 0, ";", ""
    line_end: PlacedToken | None = None
    for token in _lexed(grammar, source):
        if token == "\n":
            line_end = line_end or token
            continue
        if line_end and (verb == "help" or (depth <= 0 and previous not in RUNS_ON and token not in CONTINUES)):
            yield line_end
            depth, verb = 0, ""
        line_end, previous = None, token
        depth, verb = (
            (0, "") if token == ";" else (depth + (token in ("(", "[")) - (token in (")", "]")), verb or token)
        )
        yield token


def _lexed(grammar: Lark, source: str) -> Iterator[PlacedToken]:
    offset = 0
    while offset < len(source):
        try:
            for raw in grammar.parse_interactive(source[offset:]).lexer_thread.lex(None):  # `Lark.lex` builds a lexer
                start = offset + (raw.start_pos or 0)
                if raw.type == "NAME" and not raw.isascii() and (stray := first_stray(raw)) is not None:
                    yield from [placed("NAME", source, start, start + stray)] if stray else []
                    start += stray
                    break
                yield placed(raw.type, source, start, start + len(raw))
            else:
                return
        except UnexpectedCharacters as error:
            start = offset + (error.pos_in_stream or 0)
        quote = source[start] in "\"'`"
        offset = start + (len(source[start:].partition("\n")[0]) if quote else 1)
        yield placed(UNCLOSED if quote else STRAY, source, start, offset)


def soften(token: PlacedToken, before: Sequence[PlacedToken], acceptable: Container[str]) -> None:
    """Makes a keyword a name where the keyword could not stand. After `help`, anything is a topic."""
    if before and before[0].type == "HELP":
        token.type = token.type if token.type in ("_END", "QUOTED_NAME") else "NAME"
    elif token.type not in acceptable and token.isalpha() and token not in RESERVED:
        token.type = "NAME"


def open_brackets(statement: Sequence[PlacedToken]) -> list[PlacedToken]:
    opened = []
    for token in statement:
        if token.type in ("LPAR", "LSQB"):
            opened.append(token)
        elif token.type in ("RPAR", "RSQB") and opened:
            opened.pop()
    return opened
