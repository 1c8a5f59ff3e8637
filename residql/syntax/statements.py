"""Statement nodes, and the clauses that each statement takes."""

from dataclasses import dataclass
from types import MappingProxyType
from typing import NamedTuple

from residql.errors import Span
from residql.syntax.expressions import Expr, Formula, Name, Text


class Binding(NamedTuple):
    name: Name
    value: Expr


class Clauses(NamedTuple):
    """A statement's clauses. One that was not typed is None or empty."""

    on: Name | Text | None = None
    where: Expr | None = None
    without: tuple[Expr, ...] = ()
    weights: Expr | None = None
    using: tuple[Expr, ...] = ()
    as_: Name | None = None
    of: Name | None = None
    also_of: tuple[Name, ...] = ()  # the models after the first, for a statement that sets several side by side
    at: tuple[Binding, ...] = ()
    vs: tuple[Expr, ...] = ()
    by: tuple[Expr, ...] = ()
    by_percent: bool = False  # whether the first of `by` is a percentage
    to: Text | None = None
    with_: tuple[Binding, ...] = ()


@dataclass(frozen=True)
class Statement:
    """A statement that is its verb and clauses alone: `predict`, `smear`, `validate`, `improve`, `report`."""

    verb: str
    span: Span
    clauses: Clauses


@dataclass(frozen=True)
class FormulaStatement(Statement):
    """`fit`, `refit` and `audit`."""

    formula: Formula | None
    absorbed: tuple[Expr, ...] = ()  # what follows `|`


@dataclass(frozen=True)
class SubjectStatement(Statement):
    """A verb with at most one thing to act on: `load`, `describe`, `plot_data`, `expect`, `time`, `contrast`..."""

    subject: Expr | None


@dataclass(frozen=True)
class NameStatement(Statement):
    """A verb with at most one name: `use`, `show`, `plot`, `explain`, `solve`, `save`, `help`."""

    name: Name | None


@dataclass(frozen=True)
class NamesStatement(Statement):
    """A verb with a list of names: `check`, `compare`, `expect_no_problems`."""

    names: tuple[Name, ...]


@dataclass(frozen=True)
class ListStatement(Statement):
    """A verb with a list of expressions: `test`, `estimate`, and `impact` with its rows."""

    items: tuple[Expr, ...]


@dataclass(frozen=True)
class Suppose(Statement):
    changes: tuple[Binding, ...]


@dataclass(frozen=True)
class MakeTable(Statement):
    name: Name
    columns: tuple[Binding, ...]


@dataclass(frozen=True)
class Derive(Statement):
    name: Name
    value: Expr


CLAUSE_WORDS = ("on", "where", "without", "weights", "using", "as", "of", "at", "vs", "by", "to", "with")
RESERVED = frozenset({"and", "or", "not", "in"})
# A statement runs over a line end that follows one of the first, or that comes before one of the second.
RUNS_ON = RESERVED | {"+", "-", "*", "/", "^", "**", ":", "~", "|", ",", "..", "=", "==", "!=", "<", "<=", ">", ">="}
CONTINUES = frozenset({*CLAUSE_WORDS, "+", "|"})

CLAUSES_OF = MappingProxyType(
    {
        verb: tuple(words.split())
        for verb, words in {
            "load": "as with",
            "table": "to",
            "derive": "on to",
            "describe": "on where by as to",
            "time": "on by",
            "fit": "on where without weights using as to with",
            "refit": "on where without weights using as of to with",
            "use": "",
            "save": "of to",
            "audit": "on where vs as",
            "show": "on of where as to with",
            "check": "on of where vs as to with",
            "test": "of vs",
            "impact": "of as to",
            "plot": "on of where vs by to with",
            "plot_data": "on of where vs by to with",
            "predict": "on of at where by as to with",
            "smear": "on of at where by using as to with",
            "forecast": "on of as to with",
            "explain": "on of where by as to with",
            "estimate": "of as to with",
            "contrast": "on of where by as to with",
            "suppose": "on of where by as to with",
            "solve": "of at as to with",
            "compare": "as to with",
            "validate": "on of where using by vs with",
            "improve": "of as to with",
            "expect": "of",
            "expect_no_problems": "on of where vs",
            "report": "on of where to",
            "help": "",
        }.items()
    }
)
VERBS = tuple(dict.fromkeys(verb.partition("_")[0] for verb in CLAUSES_OF))


def spoken(verb: str) -> str:
    """A verb as users type it."""
    return "smear predict" if verb == "smear" else verb.replace("_", " ")
