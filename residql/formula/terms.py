"""What the right side of a formula means: a list of terms, each a product of variables."""

from collections.abc import Iterable, Sequence
from itertools import product
from typing import NamedTuple

from residql import limits
from residql.engine.clock import checkpoint
from residql.errors import ResidqlError
from residql.syntax.expressions import (
    Binary,
    Call,
    Dot,
    Expr,
    Formula,
    Items,
    Name,
    Number,
    Text,
    Unary,
    literal_number,
    walk,
)
from residql.syntax.printer import operand_text, text_of

Term = tuple[Expr, ...]
SignedTerm = tuple[str, Expr]


class Terms(NamedTuple):
    terms: tuple[Term, ...]  # main effects first, then pairs, and so on
    intercept: bool
    parts: tuple[SignedTerm, ...]  # the right side as typed, less what was removed or repeated
    offsets: tuple[Expr, ...] = ()  # the terms whose coefficient is 1


def is_offset(expr: Expr) -> bool:
    return isinstance(expr, Call) and expr.function == "offset"


def label(expr: Expr) -> str:
    """A variable's name in results: a bare column goes by its own spelling."""
    return expr.name if isinstance(expr, Name) else text_of(expr)


def term_label(term: Term, suffixes: Iterable[str] | None = None) -> str:
    suffixes = [""] * len(term) if suffixes is None else list(suffixes)
    bare = len(term) == 1 and not suffixes[0]
    names = (label(expr) if bare or isinstance(expr, Name) else operand_text(expr) for expr in term)
    return ":".join(name + suffix for name, suffix in zip(names, suffixes, strict=True))


def term_expr(term: Term) -> Expr:
    joined = term[0]
    for variable in term[1:]:
        joined = Binary(":", joined, variable)
    return joined


def substitute(formula: Formula, old: Formula) -> Formula:
    """`formula` with each `.` standing for that side of `old`."""

    def fill(expr: Expr, side: Expr) -> Expr:
        return side if isinstance(expr, Dot) else expr.with_children(tuple([fill(c, side) for c in expr.children]))

    listed = [part for _, part in old.right if literal_number(part) is None]
    whole = sum_of([part for part in listed if not is_offset(part)])
    right: list[SignedTerm] = []
    if any(sign == "+" and has_dot(part) and not isinstance(part, Dot) for sign, part in formula.right):
        # `. * z` brings back no intercept, and crosses no offset.
        right += [pair for pair in old.right if pair[1] == Number(0.0) or is_offset(pair[1])]
    for sign, part in formula.right:
        _refuse_listed(len(right), part)
        if isinstance(part, Dot):
            right += old.right if sign == "+" else [("-", each) for each in listed]
        else:
            right.append((sign, fill(part, whole)))
    left = fill(formula.left, old.left)
    _refuse_overgrown([left, *(part for _, part in right)])
    return Formula(left, tuple(right))


def _refuse_overgrown(level: list[Expr]) -> None:
    """Each `refit` may wrap or repeat the old formula, which the limits on a script's text never see."""
    hint = "write the model out with `fit`"
    size = depth = 0
    while level:
        size, depth = size + len(level), depth + 1
        limits.enforce(depth, limits.NESTING, "with `.` written out, this formula is nested {} deep or more", hint)
        size_ahead = size + sum(len(node.children) for node in level)
        limits.enforce(
            size_ahead, limits.REFITTED_PARTS, "with `.` written out, this formula has {} parts or more", hint
        )
        level = [child for node in level for child in node.children]


def sum_of(parts: Sequence[Expr]) -> Expr:
    """A balanced sum, so that thousands of parts do not nest deeply."""
    if len(parts) <= 1:
        return parts[0] if parts else Number(1.0)
    middle = len(parts) - 1 if len(parts) <= 32 else len(parts) // 2
    return Binary("+", sum_of(parts[:middle]), sum_of(parts[middle:]))


def expand(right: Sequence[SignedTerm], others: Sequence[Expr] = ()) -> Terms:
    """`others` is what `.` stands for."""
    intercept, listed = True, 0
    chosen: dict[frozenset[Expr], Term] = {}
    added: list[tuple[Expr, list[Term]]] = []
    for sign, part in _flattened(right):
        if isinstance(part, Number) and part.value in (0, 1):
            intercept = (sign == "+") == (part.value == 1)
            continue
        terms = _terms_of(part, others)
        listed += len(terms)
        _refuse_listed(listed, part)
        if sign == "+":
            added.append((part, terms))
            for term in terms:
                chosen.setdefault(frozenset(term), term)
            _refuse_many(len(chosen), part)
        else:
            if not others:
                _refuse_removal_of_nothing(part, terms, chosen)
            for term in terms:
                chosen.pop(frozenset(term), None)
    # As in R, the variables of an interaction stand in the order of their first mention.
    parts = _tidied(added, set(chosen), intercept)
    mentioned = dict.fromkeys(variable for _, part in parts for variable in _variables_in(part, others))
    mention = {variable: at for at, variable in enumerate(mentioned)}
    ordered = sorted((tuple(sorted(term, key=mention.__getitem__)) for term in chosen.values()), key=len)
    offsets = tuple(term[0] for term in ordered if len(term) == 1 and is_offset(term[0]))
    free = tuple(term for term in ordered if len(term) > 1 or term[0] not in offsets)
    within = [*(variable for term in free for variable in term), *(offset.children[0] for offset in offsets)]
    for node in (node for expr in within for node in walk(expr) if is_offset(node)):
        raise ResidqlError("an offset is a term of its own", "add it with `+`, outside any interaction", node.span)
    return Terms(free, intercept, parts, offsets)


def _variables_in(expr: Expr, others: Sequence[Expr]) -> list[Expr]:
    if isinstance(expr, Binary) and expr.operator in ("+", "-", "*", ":"):
        return _variables_in(expr.left, others) + _variables_in(expr.right, others)
    return [] if isinstance(expr, Number) else [variable for (variable,) in _terms_of(expr, others)]


def _flattened(right: Sequence[SignedTerm]) -> Iterable[SignedTerm]:
    """Opens brackets that only group added terms, so that a 0 or a 1 among them is seen."""
    for sign, part in right:
        if sign == "+" and isinstance(part, Binary) and part.operator == "+":
            yield from _flattened([("+", part.left), ("+", part.right)])
        elif sign == "+" and isinstance(part, Unary) and part.operator == "-" and isinstance(part.operand, Number):
            yield "-", part.operand
        else:
            yield sign, part


def _tidied(
    added: list[tuple[Expr, list[Term]]], left: set[frozenset[Expr]], intercept: bool
) -> tuple[SignedTerm, ...]:
    parts: list[Expr] = [] if intercept else [Number(0.0)]
    unlisted = set(left)
    for part, terms in added:
        fresh = [term for term in terms if frozenset(term) in unlisted]
        intact = all(frozenset(term) in left for term in terms) and not has_dot(part)
        parts += [part] if fresh and intact else [term_expr(term) for term in fresh]
        unlisted -= {frozenset(term) for term in terms}
    return tuple(("+", part) for part in parts or [Number(1.0)])


def has_dot(expr: Expr) -> bool:
    return isinstance(expr, Dot) or any(map(has_dot, expr.children))


def _terms_of(expr: Expr, others: Sequence[Expr]) -> list[Term]:
    match expr:
        case Dot():
            return [(other,) for other in others]
        case Call("poly", (variable, degree)):
            if isinstance(variable, Binary | Unary):  # so that each power, printed alone, is still one term
                variable = Call("I", (variable,), span=variable.span)
            return [(variable if k == 1 else Binary("^", variable, Number(float(k))),) for k in _degrees(expr, degree)]
        case Binary("+" | "-" | "*" | ":" as operator, left, right):
            if literal_number(left) is not None or literal_number(right) is not None:
                raise _arithmetic_among_terms(expr)
            return _combined(expr, operator, _terms_of(left, others), _terms_of(right, others))
        case Binary("/", left, right) if left != Number(1.0):
            raise _ratio(expr)
        case Binary("^", left, _) if isinstance(left, Dot) or (isinstance(left, Binary) and left.operator in "+-*:"):
            raise _power_of_terms(expr)
        case Unary("-", _):
            raise _arithmetic_among_terms(expr)
        case Text(text):
            raise ResidqlError(f'"{text}" is text, not a column', f"a name goes in backticks: `{text}`", expr.span)
        case Number() | Items():
            raise ResidqlError(f"`{text_of(expr)}` is not a term", "0 drops the intercept and 1 keeps it", expr.span)
    return [(expr,)]


def _combined(expr: Expr, operator: str, left: list[Term], right: list[Term]) -> list[Term]:
    checkpoint()
    if operator == "-":
        removed = {frozenset(term) for term in right}
        return [term for term in left if frozenset(term) not in removed]
    terms = [] if operator == ":" else left + right
    if operator != "+":
        _refuse_many(len(left) * len(right) + len(terms), expr)
        for first, second in product(left, right):
            if shared := set(first) & set(second):
                name = operand_text(shared.pop())
                message = f"`{text_of(expr)}` crosses `{name}` with itself, which R reads as plain `{name}`"
                raise ResidqlError(message, f"write `{name}^2` for the square, or `{name}` alone", expr.span)
            terms.append(first + second)
    distinct = {frozenset(term): term for term in terms}
    _refuse_many(len(distinct), expr)
    return list(distinct.values())


def _degrees(call: Expr, degree: Expr) -> range:
    value = literal_number(degree)
    if value is None or not value.is_integer() or value < 1:
        raise ResidqlError("`poly` needs a whole degree of 1 or more", "as in `poly(x, 3)`", degree.span)
    limits.enforce(value, limits.POWER, "this polynomial has degree {}", "a `spline` bends more safely", call.span)
    return range(1, int(value) + 1)


def _refuse_many(count: int, expr: Expr) -> None:
    hint = "list only the interactions that you need"
    limits.enforce(count, limits.MODEL_COLUMNS, "this model has at least {} terms", hint, expr.span)


def _refuse_listed(count: int, expr: Expr) -> None:
    limits.enforce(count, limits.LISTED_TERMS, "with repeats, this formula lists at least {} terms", span=expr.span)


def _refuse_removal_of_nothing(part: Expr, terms: list[Term], chosen: dict[frozenset[Expr], Term]) -> None:
    """`y ~ high - low` is likelier a difference than the removal of a term that is not there."""
    if terms and not any(frozenset(term) in chosen for term in terms):
        hint = f"for a difference, write `I(a - {operand_text(part)})`"
        raise ResidqlError(f"`- {text_of(part)}` removes a term that the model does not have", hint, part.span)


def _arithmetic_among_terms(expr: Expr) -> ResidqlError:
    message = f"`{text_of(expr)}` is arithmetic, and outside a function these signs join terms"
    return ResidqlError(message, f"write `I({text_of(expr)})`", expr.span)


def _ratio(expr: Binary) -> ResidqlError:
    if literal_number(expr.left) is not None or literal_number(expr.right) is not None:
        return _arithmetic_among_terms(expr)
    a, b = operand_text(expr.left), operand_text(expr.right)
    hint = f"write `I({a} / {b})` for the ratio, or `{a} + {a}:{b}` for nesting"
    return ResidqlError(f"`{a}/{b}` could be a ratio or, as in R, {b} nested in {a}", hint, expr.span)


def _power_of_terms(expr: Binary) -> ResidqlError:
    base = expr.left
    if any(literal_number(child) is not None for child in base.children):
        return _arithmetic_among_terms(expr)
    a, b = map(operand_text, base.children) if base.children else ("a", "b")
    hint = f"write `I({text_of(expr)})` for the power, or `{a} * {b}` for the terms and their interactions"
    if isinstance(base, Dot):
        hint = "write each square as `x^2`, and each interaction as `a * b`"
    return ResidqlError(f"`{text_of(expr)}` could be a power or, as in R, interactions", hint, expr.span)
