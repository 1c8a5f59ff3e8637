"""Expression and formula nodes. Nodes that mean the same are equal, wherever they were typed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from residql.errors import Span


@dataclass(frozen=True)
class Expr:
    span: Span | None = field(default=None, compare=False, repr=False, kw_only=True)

    @property
    def children(self) -> tuple["Expr", ...]:
        return ()

    def with_children(self, children: tuple["Expr", ...]) -> "Expr":
        return self


@dataclass(frozen=True)
class Number(Expr):
    value: float


@dataclass(frozen=True)
class Text(Expr):
    value: str


@dataclass(frozen=True)
class Name(Expr):
    name: str


@dataclass(frozen=True)
class Dot(Expr):
    """Every other column in `fit`; the old side in `refit`."""


@dataclass(frozen=True)
class Unary(Expr):
    operator: str
    operand: Expr

    @property
    def children(self) -> tuple[Expr, ...]:
        return (self.operand,)

    def with_children(self, children: tuple[Expr, ...]) -> Expr:
        return Unary(self.operator, children[0], span=self.span)


@dataclass(frozen=True)
class Binary(Expr):
    operator: str
    left: Expr
    right: Expr

    @property
    def children(self) -> tuple[Expr, ...]:
        return (self.left, self.right)

    def with_children(self, children: tuple[Expr, ...]) -> Expr:
        return Binary(self.operator, children[0], children[1], span=self.span)


@dataclass(frozen=True)
class Call(Expr):
    function: str
    arguments: tuple[Expr, ...]

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.arguments

    def with_children(self, children: tuple[Expr, ...]) -> Expr:
        return replace(self, arguments=children)


@dataclass(frozen=True)
class Items(Expr):
    items: tuple[Expr, ...]

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.items

    def with_children(self, children: tuple[Expr, ...]) -> Expr:
        return Items(children, span=self.span)


@dataclass(frozen=True)
class Formula:
    """`left ~ right`. The right side is flat, as (sign, part) pairs, since it may list thousands of terms."""

    left: Expr
    right: tuple[tuple[str, Expr], ...]

    def plus(self, *parts: Expr) -> "Formula":
        return Formula(self.left, (*self.right, *(("+", part) for part in parts)))

    def minus(self, *parts: Expr) -> "Formula":
        return Formula(self.left, (*self.right, *(("-", part) for part in parts)))


def walk(expr: Expr) -> Iterator[Expr]:
    """Every node, children before their parent."""
    for child in expr.children:
        yield from walk(child)
    yield expr


def rewrite(expr: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """Applies `change` to every node, children first."""
    if children := expr.children:
        expr = expr.with_children(tuple([rewrite(child, change) for child in children]))
    return change(expr)


def names_in(*exprs: Expr) -> tuple[str, ...]:
    """The columns that these expressions read, in order of first use."""
    return tuple(dict.fromkeys(node.name for expr in exprs for node in walk(expr) if isinstance(node, Name)))


def literal_number(expr: Expr) -> float | None:
    """The value of `2`, `-1` or `1/3`; None for anything else."""
    match expr:
        case Number(value):
            return value
        case Unary("-", operand) if (inner := literal_number(operand)) is not None:
            return -inner
        case Binary("/", left, Number(divisor)) if divisor and (inner := literal_number(left)) is not None:
            return inner / divisor
    return None


def number_node(value: float) -> Expr:
    """A number as the parser would give it, so that it prints and parses back to itself."""
    return Unary("-", Number(-float(value))) if value < 0 else Number(float(value))
