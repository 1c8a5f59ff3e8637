"""Text to statements."""

import os
import re
import sys
import threading
import zlib
from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from itertools import chain
from pathlib import Path

import lark
from lark import Lark, UnexpectedToken
from lark.parsers.lalr_interactive_parser import InteractiveParser

from residql import limits
from residql.engine.clock import checkpoint
from residql.errors import ResidqlError, Span
from residql.syntax import mistakes
from residql.syntax.builder import Builder
from residql.syntax.statements import Statement
from residql.syntax.tokens import PlacedToken, placed, soften, tokens

_SURROGATE = re.compile("[\ud800-\udfff]")
_building = threading.Lock()
_built: list[Lark] = []


def grammar(cache: Path | None = None) -> Lark:
    """The parser, built once. A copy in `cache` is unpickled, so only this user may write to that folder."""
    with _building:
        if not _built:
            text = grammar_text()
            _built.append(_cached(text, cache) if cache else _parser(text))
        return _built[0]


def grammar_text() -> str:
    """A wheel carries the grammar beside this module; a checkout has it in grammar/."""
    here = Path(__file__).resolve().parent
    packaged = here / "residql.lark"
    return (packaged if packaged.exists() else here.parents[1] / "grammar" / "residql.lark").read_text(encoding="utf-8")


def _parser(text: str) -> Lark:
    return Lark(text, parser="lalr", lexer="basic", transformer=Builder())


def _cached(text: str, folder: Path) -> Lark:
    """lark's own `cache` writes in place, where two commands that start at once could mix their copies."""
    kept = folder / f"grammar-{zlib.crc32(text.encode()):08x}-{lark.__version__}-{sys.implementation.cache_tag}"
    with suppress(Exception), kept.open("rb") as stream:  # missing or damaged, it is built again
        return Lark.load(stream)
    parser, draft = _parser(text), folder / f"draft-{os.getpid()}"
    with suppress(OSError):
        with draft.open("wb") as written:
            parser.save(written)
        draft.replace(kept)
    return parser


def parse(text: str) -> tuple[Statement, ...]:
    """Checks a script's syntax and returns its statements. Nothing runs."""
    if not isinstance(text, str):
        raise ResidqlError(f"a script must be text, not a value of type {type(text).__name__}")
    hint = "load long data from a file"
    limits.enforce(len(text), limits.SCRIPT_CHARACTERS, "this script has {} characters", hint)
    source = text.replace("\r\n", "\n").replace("\r", "\n").removeprefix("\ufeff")
    if half := _SURROGATE.search(source):
        raise ResidqlError("this is not valid Unicode text", "was it decoded as UTF-8?", Span(*half.span(), source))
    parser, end = grammar().parse_interactive(), len(source)
    spans: list[Span] = []
    current: list[PlacedToken] = []
    for token in chain(tokens(grammar(), source), [placed("_END", source, end, end)]):
        checkpoint()
        if not feed(parser, token, current):
            raise mistakes.explain(token, current, acceptable_after(current))
        if token.type != "_END":
            current.append(token)
        elif current:
            spans.append(current[0].span.through(current[-1].span))
            current = []
    statements: tuple[Statement, ...] = parser.feed_token(placed("$END", source, end, end))
    return tuple(replace(statement, span=span) for statement, span in zip(statements, spans, strict=True))


def feed(parser: InteractiveParser, token: PlacedToken, before: Sequence[PlacedToken]) -> bool:
    """Advances the parser by one token, if that can follow `before`, the statement so far."""
    soften(token, before, parser.choices())
    try:
        parser.feed_token(token)
    except UnexpectedToken:
        return False
    return True


def recogniser() -> InteractiveParser:
    """A parser that builds no nodes, so that a trial token cannot raise a builder's refusal."""
    parser = grammar().parse_interactive()
    parser.parser_state.parse_conf = parse_conf = copy(parser.parser_state.parse_conf)
    parse_conf.callbacks = {}
    return parser


def acceptable_after(before: Sequence[PlacedToken]) -> set[str]:
    """The terminals that may follow these tokens of one statement: none, if they hold a mistake."""
    parser = recogniser()
    try:
        for token in before:
            parser.feed_token(token)
    except UnexpectedToken:
        return set()
    return set(parser.accepts())
