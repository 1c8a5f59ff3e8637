"""Expressions as trees, what their functions learned, and the columns that they read."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, get_args

from residql import limits
from residql.engine.splines import NaturalSpline
from residql.errors import ResidqlError
from residql.formula.derive import evaluator_of, restored
from residql.formula.evaluate import CONSTANTS, Evaluator
from residql.formula.function import Function
from residql.formula.library import FUNCTIONS
from residql.formula.resolve import columns_in, needs_of, resolve
from residql.formula.transforms import Step
from residql.model.loaded import EmptiedTable, NoRows
from residql.saved.document import Field, Json
from residql.syntax.expressions import Binary, Call, Dot, Expr, Items, Name, Number, Text, Unary, walk
from residql.tables.block import Needs
from residql.tables.clock import Clock
from residql.tables.table import Table
from residql.tables.values import Column, Kind
from residql.words import listing

KINDS: tuple[Kind, ...] = get_args(Kind)
_OPERATORS = ("+", "-", "*", "/", "^", ":", "..", "=", "!=", "<", "<=", ">", ">=", "in", "and", "or")
_MOST_KNOTS = 1_000


class HostMismatch(ResidqlError):
    """The file is sound, and the session lacks what it needs."""


class Writer:
    """Writes expressions, and then the columns and the host's functions that they turned out to use."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._used: list[Expr] = []

    def expr(self, expr: Expr) -> Any:
        self._used.append(expr)
        return tree_of(expr)

    def exprs(self, exprs: Iterable[Expr]) -> list[Any] | None:
        return [self.expr(expr) for expr in exprs] or None

    def learned(self, evaluator: Evaluator) -> list[Json] | None:
        return [{"of": self.expr(call), **_state(call, own)} for call, own in evaluator.learned.items()] or None

    def table(self, needs: Needs) -> Json:
        """Call it after the last expression. `needs` are the model's, which may follow the table's clock."""
        table, read, derived = self._table, set(columns_in(*self._used)), list[Json]()
        clock = table.implied.clock if table.stored(needs | needs_of(*self._used)).timed else None
        read.update(clock.columns if clock else ())
        for name, own in reversed(list(table.derived.items())):  # each is derived only from earlier ones
            if name in read:
                read.update(columns_in(own.expr))
                made = {"is": self.expr(own.expr), "learned": self.learned(evaluator_of(own))}
                derived.insert(0, {"name": name, "kind": own.column.kind, **made})
        stored = [own for name, own in table.source.columns.items() if name in read - table.derived.keys()]
        return {
            "name": table.name,
            "path": table.path,
            "rows": table.height,
            "columns": [{"name": own.name, "kind": own.kind} for own in stored],
            "clock": clock and {"time": clock.time, "by": clock.groups or None, "set": table.clock is not None},
            "derived": derived or None,
            "aliases": [{"name": name, "for": own} for name, own in table.aliases.items() if own in read] or None,
        }

    def functions(self) -> list[str] | None:
        called = {node.function for expr in self._used for node in walk(expr) if isinstance(node, Call)}
        return sorted(called - {*FUNCTIONS, *CONSTANTS}) or None


class Reader:
    """Reads expressions, each of which must be one that a fit on these columns could have held."""

    def __init__(self, model: Field, functions: Mapping[str, Function], source: str) -> None:
        if lacking := [name for own in model.each("functions") if (name := own.text()) not in functions]:
            message = f"{source} needs {listing(f'`{name}`' for name in lacking)}, which this session was not given"
            raise HostMismatch(message, "the host that fitted it supplied that; pass it in the session's `functions`")
        self.functions, field = functions, model["table"]
        columns = {own.name: own for own in map(_column, field["columns"])}
        aliases = {own["name"].text(): own["for"].text() for own in field.each("aliases")}
        path = own.text() if (own := field.get("path")) else None
        clock, is_set = (_clock(own), own["set"].flag()) if (own := field.get("clock")) else (Clock(), False)
        rows = NoRows(columns, field["rows"].whole(), clock)
        self.table: Table = EmptiedTable(field["name"].text(), rows, path=path, clock=clock if is_set else None)
        for own in field.each("derived"):
            own.require((column := _column(own)).name not in self.table.columns, "a new column")
            expr = self.expr(own["is"])
            self.table = self.table.with_derived(restored(column, expr, self.evaluator(own, [expr]), self.table))
        field.require({*aliases.values(), *clock.columns} <= self.table.columns.keys(), "complete in its columns")
        self.table = replace(self.table, aliases=aliases)

    def expr(self, field: Field) -> Expr:
        field.require(self.is_sound(expr := expr_of(field)), "an expression of the model's columns")
        return expr

    def is_sound(self, expr: Expr) -> bool:
        try:
            return resolve(expr, self.table, self.functions) == expr and needs_of(expr).lookback <= limits.LAG
        except ResidqlError:
            return False

    def transform(self, field: Field) -> Step:
        name = field.word(self.functions.keys() - FUNCTIONS.keys())
        if (steps := self.functions[name].steps) is None:
            raise HostMismatch(f"`{name}` must be a `residql.Transform`, as it was when this model was fitted")
        return steps(Evaluator(self.functions), Call(name, ()))[0]

    def optional(self, field: Field | None) -> Expr | None:
        return self.expr(field) if field else None

    def evaluator(self, field: Field, exprs: Iterable[Expr]) -> Evaluator:
        """One that has learned whatever `exprs` need."""
        learned = {}
        for own in field.each("learned"):
            own.require(isinstance(call := self.expr(own["of"]), Call), "about a function")
            assert isinstance(call, Call)
            learned[call] = _read_state(call, own)
        self.require_learned(field, learned, exprs)
        return Evaluator(self.functions, learned)

    def require_learned(self, field: Field, learned: Mapping[Call, Any], exprs: Iterable[Expr]) -> None:
        for node in (node for expr in exprs for node in walk(expr) if isinstance(node, Call)):
            function = self.functions.get(node.function)
            field.require(node in learned or not (function and function.learn), "complete in what it learned")


def tree_of(expr: Expr) -> Any:
    parts = [tree_of(child) for child in expr.children]
    match expr:
        case Name(name):
            return name
        case Number(value):
            return {"number": value}
        case Text(text):
            return {"text": text}
        case Dot():
            return {"operator": ".", "of": []}
        case Items():
            return {"list": parts}
        case Call(function):
            return {"call": function, "of": parts}
        case Unary(operator) | Binary(operator):
            return {"operator": operator, "of": parts}
    raise AssertionError(expr)


def expr_of(field: Field, depth: int = 0) -> Expr:
    """As it was written, whatever its names mean."""
    field.require(depth <= 2 * limits.NESTING, "within the limit on nesting")
    if field.holds(str):
        return Name(field.text())
    if own := field.get("number"):
        return Number(own.number())
    if own := field.get("text"):
        return Text(own.text())
    parts = tuple([expr_of(part, depth + 1) for part in field.get("list") or field["of"]])
    if field.get("list"):
        return Items(parts)
    if own := field.get("call"):
        return Call(own.text(), parts)
    field["of"].require(len(parts) <= 2, "an operator's operands")
    if not parts:
        field["operator"].word(["."])
        return Dot()
    if len(parts) == 1:
        return Unary(field["operator"].word(("-", "not")), parts[0])
    return Binary(field["operator"].word(_OPERATORS), *parts)


def _column(field: Field) -> Column:
    return Column(field["name"].text(), field["kind"].word(KINDS))


def _clock(field: Field) -> Clock:
    time, groups = field.get("time"), field.get("by")
    return Clock(time.text() if time else None, groups.distinct_texts() if groups else ())


def _state(call: Call, state: Any) -> Json:
    match call.function:
        case "center" | "scale":
            return {"centre": state[0], "divisor": state[1]}
        case "spline" | "smooth":
            return {"knots": state.knots}
        case "cut":
            return {"breaks": state}
        case "boxcox":
            return {"lambda": state}
    raise AssertionError(call)


def _read_state(call: Call, field: Field) -> Any:
    match call.function:
        case "center" | "scale":
            return field["centre"].finite(), field["divisor"].positive()
        case "spline" | "smooth":
            knots = field["knots"].rising(2, _MOST_KNOTS)
            field.require(len(set(knots.tolist())) == len(knots), "a curve whose knots differ")
            return NaturalSpline(knots)
        case "cut":
            breaks = tuple(field["breaks"].rising().tolist())
            field.require(len(set(breaks)) == len(breaks), "a cut whose breaks differ")
            return breaks
    field.require(call.function == "boxcox", "about a function that learns")
    return field["lambda"].finite()
