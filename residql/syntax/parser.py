"""Text to statements."""

import threading
from copy import copy
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

from lark import Lark, UnexpectedToken
from lark.parsers.lalr_interactive_parser import InteractiveParser

from residql import limits
from residql.errors import Span
from residql.syntax import mistakes
from residql.syntax.builder import Builder, PlacedToken
from residql.syntax.statements import Statement
from residql.syntax.tokens import placed, soften, tokens

_building = threading.Lock()
_built: list[Lark] = []


def grammar(cache: Path | None = None) -> Lark:
    """The parser, built once. lark unpickles `cache`, so it must lie in a folder that only this user can write."""
    with _building:
        if not _built:
            text = files("residql.syntax").joinpath("residql.lark").read_text(encoding="utf-8")
            stored = str(cache) if cache else False
            _built.append(Lark(text, parser="lalr", lexer="basic", transformer=Builder(), cache=stored))
        return _built[0]


def parse(text: str) -> tuple[Statement, ...]:
    """Checks a script's syntax and returns its statements. Nothing runs."""
    hint = "load long data from a file"
    limits.enforce(len(text), limits.SCRIPT_CHARACTERS, "this script has {} characters", hint)
    source = text.replace("\r\n", "\n").replace("\r", "\n").removeprefix("\ufeff")
    parser = grammar().parse_interactive()
    spans: list[Span] = []
    current: list[PlacedToken] = []
    end = Span(len(source), len(source), source)
    for token in (*tokens(grammar(), source), placed("_END", "", end)):
        feed(parser, token, current)
        if token.type != "_END":
            current.append(token)
        elif current:
            spans.append(current[0].span.through(current[-1].span))
            current = []
    statements: tuple[Statement, ...] = parser.feed_token(placed("$END", "", end))
    return tuple(replace(statement, span=span) for statement, span in zip(statements, spans, strict=True))


def feed(parser: InteractiveParser, token: PlacedToken, before: list[PlacedToken]) -> None:
    """Advances the parser by one token. `before` is the statement so far."""
    soften(token, parser.choices())
    if before and before[0].type == "HELP" and token.isalpha():  # any word may be a topic
        token.type = "NAME"
    try:
        parser.feed_token(token)
    except UnexpectedToken:
        raise mistakes.explain(token, before, acceptable_after(before)) from None


def acceptable_after(before: list[PlacedToken]) -> set[str]:
    """The terminals that may follow these tokens of one statement."""
    parser = grammar().parse_interactive()
    # Without callbacks the parser builds no nodes, so a trial token cannot raise a builder's refusal.
    parser.parser_state.parse_conf = parse_conf = copy(parser.parser_state.parse_conf)
    parse_conf.callbacks = {}
    for token in before:
        parser.feed_token(token)
    return set(parser.accepts())
