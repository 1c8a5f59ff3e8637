"""Builds the typed tree as the parser reduces each rule of the grammar."""

import math
from dataclasses import replace
from typing import Any

from lark import Token, Transformer

from residql import limits
from residql.errors import ResidqlError, Span
from residql.syntax import statements as st
from residql.syntax.expressions import Binary, Call, Dot, Expr, Formula, Items, Name, Number, Text, Unary
from residql.syntax.tokens import PlacedToken, unquoted
from residql.words import listing

_SPELLINGS = {"==": "=", "**": "^"}
_HEADS: dict[str, type[st.Statement]] = {
    **dict.fromkeys(("fit", "refit", "audit"), st.FormulaStatement),
    **dict.fromkeys(("load", "describe", "plot_data", "expect", "time", "forecast", "contrast"), st.SubjectStatement),
    **dict.fromkeys(("use", "show", "plot", "explain", "solve", "save", "help"), st.NameStatement),
    **dict.fromkeys(("check", "compare", "expect_no_problems"), st.NamesStatement),
    **dict.fromkeys(("test", "estimate", "impact"), st.ListStatement),
    "suppose": st.Suppose,
    "table": st.MakeTable,
    "derive": st.Derive,
}
_NOWHERE = Span(0, 0, "")


def _covering(parts: list[Any]) -> Span:
    span: Span = parts[0].span
    return span.through(parts[-1].span)


def _refuse_deep(root: object) -> None:
    """Later stages recurse, so the depth of each expression in `root` is measured here, level by level."""
    if not isinstance(root, Expr):
        for part in root if isinstance(root, list | tuple) else ():
            _refuse_deep(part)
        return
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
        if kind in (st.NamesStatement, st.ListStatement):
            fields = [fields[0] or ()]
        elif verb in ("fit", "refit"):
            fields = [fields[0], fields[1] or ()]
        elif verb == "help":
            fields = [Name(" ".join(word.name for word in fields), span=_covering(fields)) if fields else None]
        _refuse_deep(fields)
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
                steps, percent, *_, groups = rest
                if percent and len(steps) > 1:
                    raise ResidqlError("a percentage comes first after `by`", "as in `by 10%, region`", percent.span)
                found["by_percent"], rest = percent is not None, [steps + (groups or ())]
            if word == "of":
                first, *others = rest[-1]
                if others and verb not in ("show", "plot"):
                    raise ResidqlError(
                        f"`{st.spoken(verb)}` takes one model", "`compare` takes several", others[0].span
                    )
                found["also_of"], rest = tuple(others), [first]
            found[key] = value = rest[-1]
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

    bindings = expressions = absorbed = names

    def binding(self, parts: list[Any]) -> st.Binding:
        return st.Binding(*parts)

    def formula(self, parts: list[Any]) -> Formula:
        left, _, *signed = parts
        right = tuple((str(sign or "+"), part) for sign, part in zip(signed[::2], signed[1::2], strict=True))
        _refuse_deep([left, right])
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
        return Text(unquoted(parts[0]), span=parts[0].span)

    def name(self, parts: list[PlacedToken]) -> Name:
        (token,) = parts
        return Name(unquoted(token) if token.type == "QUOTED_NAME" else str(token), span=token.span)
