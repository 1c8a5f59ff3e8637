"""Builds the typed tree as the parser reduces each rule of the grammar."""

import math
from dataclasses import replace
from typing import Any

from lark import Token, Transformer

from residql import limits
from residql.errors import ResidqlError, Span
from residql.syntax import statements as st
from residql.syntax.expressions import Binary, Call, Dot, Expr, Formula, Items, Name, Number, Text, Unary
from residql.syntax.printer import first_stray
from residql.words import listing

_SPELLINGS = {"==": "=", "**": "^"}
_HEADS: dict[str, type[st.Statement]] = {
    **dict.fromkeys(("fit", "refit"), st.FormulaStatement),
    **dict.fromkeys(("load", "describe", "test", "plot_data", "expect"), st.SubjectStatement),
    **dict.fromkeys(("use", "show", "plot", "explain", "help"), st.NameStatement),
    **dict.fromkeys(("check", "compare", "expect_no_problems"), st.NamesStatement),
    "impact": st.Impact,
    "table": st.MakeTable,
    "derive": st.Derive,
}
_NOWHERE = Span(0, 0, "")


class PlacedToken(Token):
    """A token that knows its span, so that one builder serves every script and thread."""

    __slots__ = ("span",)
    span: Span


def _covering(parts: list[Any]) -> Span:
    span: Span = parts[0].span
    return span.through(parts[-1].span)


def _unquoted(token: str) -> str:
    return token[1:-1].replace(token[0] * 2, token[0])


def _refuse_deep(root: Expr) -> None:
    """Later stages recurse, so depth is measured here, without recursion."""
    level, depth = [root], 0
    while level:
        depth += 1
        level = [child for node in level for child in node.children]
    hint = "name its parts with `derive`"
    limits.enforce(depth, limits.NESTING, "this expression is nested {} deep", hint, root.span)


class Builder(Transformer[Token, Any]):
    def start(self, statements: list[st.Statement]) -> tuple[st.Statement, ...]:
        return tuple(statements)

    def statement(self, parts: list[Any]) -> st.Statement:
        head, *clauses = parts
        verb, fields = str(head.data), head.children
        kind = _HEADS.get(verb, st.Statement)
        if kind in (st.NamesStatement, st.Impact):
            fields = [fields[0] or ()]
        elif verb == "help":
            fields = [Name(" ".join(word.name for word in fields), span=_covering(fields)) if fields else None]
        for field in fields:
            if isinstance(field, Expr):
                _refuse_deep(field)
        return kind(verb, _NOWHERE, self._gathered(verb, clauses), *fields)

    def _gathered(self, verb: str, clauses: list[list[Any]]) -> st.Clauses:
        allowed = st.CLAUSES_OF[verb]
        found: dict[str, Any] = {}
        for word, *rest in clauses:
            if word not in allowed:
                hint = f"it takes {listing(f'`{name}`' for name in allowed)}" if allowed else None
                raise ResidqlError(f"`{st.spoken(verb)}` takes no `{word}` clause", hint, word.span)
            key = f"{word}_" if word in ("as", "with") else str(word)
            if key in found:
                hint = "join the two with `and`" if word == "where" else "keep one of them"
                raise ResidqlError(f"`{word}` is given twice", hint, word.span)
            if word == "by":
                found["by_percent"] = rest.pop() is not None
            found[key] = value = rest[-1]
            if isinstance(value, Expr):
                _refuse_deep(value)
            if word == "without" and isinstance(value, Name):
                if value.name != "none":
                    raise ResidqlError("`without` needs the word `rows`", "write `without rows 23, 49`", value.span)
                found[key] = (value,)
        return st.Clauses(**found)

    def clause(self, parts: list[Any]) -> list[Any]:
        return parts

    def names(self, parts: list[Any]) -> tuple[Any, ...]:
        return tuple(parts)

    bindings = names

    def expressions(self, parts: list[Expr]) -> tuple[Expr, ...]:
        for part in parts:
            _refuse_deep(part)
        return tuple(parts)

    def binding(self, parts: list[Any]) -> st.Binding:
        _refuse_deep(parts[1])
        return st.Binding(*parts)

    def formula(self, parts: list[Any]) -> Formula:
        left, _, *signed = parts
        right = tuple((str(sign or "+"), part) for sign, part in zip(signed[::2], signed[1::2], strict=True))
        for side in (left, *signed[1::2]):
            _refuse_deep(side)
        return Formula(left, right)

    def binary(self, parts: list[Any]) -> Expr:
        left, operator, right = parts
        return Binary(_SPELLINGS.get(operator, str(operator)), left, right, span=_covering(parts))

    def not_in(self, parts: list[Any]) -> Expr:
        span = _covering(parts)
        return Unary("not", Binary("in", parts[0], parts[-1], span=span), span=span)

    def unary(self, parts: list[Any]) -> Expr:
        return Unary(str(parts[0]), parts[1], span=_covering(parts))

    def call(self, parts: list[Any]) -> Expr:
        return Call(parts[0].name, parts[2] or (), span=_covering(parts))

    def group(self, parts: list[Any]) -> Expr:
        inner: Expr = parts[1]
        return replace(inner, span=_covering(parts))

    def items(self, parts: list[Any]) -> Expr:
        return Items(parts[1] or (), span=_covering(parts))

    def dot(self, parts: list[PlacedToken]) -> Expr:
        return Dot(span=parts[0].span)

    def number(self, parts: list[PlacedToken]) -> Expr:
        (token,) = parts
        if math.isinf(value := float(token)):
            raise ResidqlError("this number is too large to hold", "the largest is about 1e308", token.span)
        return Number(value, span=token.span)

    def string(self, parts: list[PlacedToken]) -> Expr:
        return Text(_unquoted(parts[0]), span=parts[0].span)

    def name(self, parts: list[PlacedToken]) -> Name:
        (token,) = parts
        if token.type == "QUOTED_NAME":
            return Name(_unquoted(token), span=token.span)
        if not token.isascii() and (position := first_stray(token)) is not None:
            raise stray_character(token.span.source, token.span.start + position)
        return Name(str(token), span=token.span)


def stray_character(source: str, position: int) -> ResidqlError:
    character = source[position]
    span = Span(position, position + 1, source)
    if character in "\"'`":
        return ResidqlError(f"this {character} is never closed", f"end the text with {character} on this line", span)
    hints = {
        "“”‘’„": "type straight quotes, \" or '",
        "−–—": "type a plain minus, -",
        "×·": "multiply with *",
        "²³": "write a power with ^, as in x^2",
        "≤≥≠": "write <=, >= or !=",
        "&": "join conditions with `and`",
        "|": "join conditions with `or`; for a random intercept, write `using random(g)`",
        "!": "write `not`, or != for unequal",
        "$": "name the column alone, and its table with `on`",
    }
    usual = "a name that holds it goes in backticks, as in `cost ($)`"
    hint = next((hint for characters, hint in hints.items() if character in characters), usual)
    shown = character if character.isprintable() else f"U+{ord(character):04X}"
    return ResidqlError(f"the character {shown} has no meaning here", hint, span)
