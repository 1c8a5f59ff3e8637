"""Expressions of the coefficients: which one a name means, and the value and gradient of any function of them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.linalg import block_diag

from residql.engine.arrays import Floats
from residql.errors import ResidqlError
from residql.formula.arithmetic import ARITHMETIC
from residql.formula.coding import CodedTerm
from residql.formula.evaluate import Evaluator, loose_block
from residql.formula.resolve import columns_in, constant_word, resolve
from residql.formula.terms import label
from residql.infer.hypotheses import clean_product, idle_directions
from residql.infer.parts import Part, coefficient_names, parts_of, require_coefficients
from residql.model.model import Model
from residql.model.summary import term_estimates
from residql.predict.joint import covariance_of
from residql.predict.quantities import Quantities
from residql.syntax.expressions import Binary, Call, Expr, Name, Number, Text, Unary, walk
from residql.syntax.printer import quoted_text, text_of
from residql.tables.table import Table
from residql.tables.values import Values
from residql.words import listing, unknown

_OF_ROWS = ("lag", "uniform", "poly", "season", "factor")
_STENCIL, _STENCIL_WEIGHTS = np.array([0.0, -2, -1, 1, 2]), np.array([0.0, 1, -8, 8, -1]) / 12


class Named(NamedTuple):
    """One coefficient, or all of a term's."""

    columns: range  # among the coefficients of all the parts
    term: CodedTerm
    part: Part

    @property
    def label(self) -> str:
        return self.part.prefix + self.term.label


class Coefficients:
    """Finds coefficients by name, whatever the spaces, the letter case or the order of an interaction."""

    def __init__(self, model: Model) -> None:
        require_coefficients(model)
        self.model, self.names = model, coefficient_names(model)
        terms = [
            Named(range(part.start + term.start, part.start + term.stop), term, part)
            for part in parts_of(model)
            for term in part.model.recipe.terms
        ]
        self._exact: dict[str, Named] = {}
        for whole in terms:
            plain = ":".join(map(_unfactored, whole.term.exprs)) or "Intercept"
            self._exact |= dict.fromkeys([whole.label, whole.part.prefix + plain], whole)
        for whole in terms:
            self._exact |= {self.names[at]: whole._replace(columns=range(at, at + 1)) for at in whole.columns}
        self._loose: dict[tuple[str, ...], set[Named]] = {}
        for name, named in self._exact.items():
            self._loose.setdefault(_loosely(name), set()).add(named)

    def find(self, name: str) -> Named | None:
        loose = self._loose.get(_loosely(name), set())
        found = self._exact.get(name) or (next(iter(loose)) if len(loose) == 1 else None)
        return found or self._exact.get(self.model.table.aliases.get(name, ""))

    def argument(self, call: Call) -> Named:
        """Of `coef("term")` and the like."""
        if len(call.arguments) != 1:
            raise ResidqlError(f"`{call.function}` takes one term", f'as in `{call.function}("speed")`', call.span)
        (typed,) = call.arguments
        return self._required(typed.value if isinstance(typed, Text) else label(typed), typed)

    def named_by(self, expr: Expr) -> Named | None:
        """None if the expression is arithmetic, and not itself a name."""
        if isinstance(expr, Call) and expr.function == "coef":
            return self.argument(expr)
        if isinstance(expr, Text):
            return self._required(expr.value, expr)
        if isinstance(expr, Name):
            return self.find(expr.name) if constant_word(expr) else self._required(expr.name, expr)
        if isinstance(expr, Binary) and expr.operator == ":":
            return self._required(text_of(expr), expr) if _sign_first(expr) is expr else None
        found = self.find(text_of(expr))
        inner = [node.name for node in walk(expr) if isinstance(node, Name)]
        if found and len(found.columns) == 1 and inner and all(map(self.find, inner)):
            message = f"`{text_of(expr)}` could be the term of that name, or arithmetic on coefficients"
            hint = f"write {_written(found.term.label)} for the term, or {_written(inner[0])} in the arithmetic"
            raise ResidqlError(message, hint, expr.span)
        return found

    def one(self, named: Named, typed: Expr) -> int:
        if len(named.columns) > 1:
            choices = listing((_written(self.names[at]) for at in named.columns), "or", 4)
            message = f"`{named.label}` has {len(named.columns)} coefficients, and one is needed here"
            raise ResidqlError(message, f"name one: {choices}", typed.span)
        return named.columns[0]

    def _required(self, name: str, typed: Expr) -> Named:
        if found := self.find(name):
            return found
        error = unknown("term", name, self.names, typed.span)
        column = (self.model.table.match(name) or [name])[0]
        if reading := [term.label for term in self.model.recipe.terms if column in columns_in(*term.exprs)]:
            error.hint = f"`{column}` enters the model as {listing(map(_written, reading), 'and', 4)}"
        for variable in self.model.recipe.variables:
            if variable.levels and _loosely(name) == _loosely(f"{label(variable.base)}[{variable.levels[0]}]"):
                error.hint = f"{variable.levels[0]} is the base level, whose coefficient is 0"
        raise error


class Differentiated(NamedTuple):
    value: float
    gradient: Floats  # over the coefficients as users see them


class CoefficientFunctions:
    """Evaluates expressions of the coefficients, with their gradients. A redundant column's coefficient counts as 0."""

    def __init__(self, model: Model) -> None:
        self.model, self.coefficients = model, Coefficients(model)
        parts = parts_of(model)
        fits = [part.model for part in parts]
        self._values = np.nan_to_num(np.concatenate(list(map(term_estimates, fits))))
        self._idle = block_diag(*(clean_product(fit.recipe.shifts.back, idle_directions(fit)) for fit in fits))
        self._to_terms = np.nan_to_num(block_diag(*(fit.to_terms for fit in fits)))
        self._dropped = np.concatenate([part.start + part.model.estimate.solved.dropped for part in parts])

    def __call__(self, expr: Expr) -> Differentiated:
        gradient, expr = np.zeros(len(self._values)), _sign_first(expr)
        if named := self.coefficients.named_by(expr):
            at = self.coefficients.one(named, expr)
            gradient[at] = 1
            return Differentiated(self._values[at], gradient)
        match expr:
            case Number() | Name():
                return Differentiated(Evaluator({}).constant(constant_word(expr) or expr), gradient)
            case Unary("-", operand):
                value, gradient = self(operand)
                return Differentiated(-value, -gradient)
            case Binary(operator, left, right) if operator in ARITHMETIC:
                return _arithmetic(operator, self(left), self(right))
            case Call():
                return self._call(expr)
        message = f"`{text_of(expr)}` is not arithmetic on the coefficients"
        raise ResidqlError(message, "a hypothesis is written as in `test a = b`", expr.span)

    def on_fit(self, found: Differentiated) -> Differentiated:
        """With its gradient over the parts' own coefficients, and NaN for a value that the rows cannot give."""
        lost = self.lacking(found) or not np.isfinite(found.value + found.gradient.sum())
        gradient = np.nan_to_num(found.gradient, posinf=0, neginf=0) @ self._to_terms
        return Differentiated(np.nan if lost else found.value, gradient)

    def quantities(self, values: Floats, gradients: Floats) -> Quantities:
        """Of what `on_fit` gives. What rests on one part alone is judged as that part's own coefficients are."""
        model = self.model
        amount, chance = np.hsplit(gradients, [len(model.coefficients)])
        if not (model.chance and chance.any()):
            return Quantities(model, values, amount, model.covariance)
        if not amount.any():
            return Quantities(model.chance, values, chance, model.chance.covariance)
        return Quantities(model, values, gradients, covariance_of(model))

    def quantity(self, found: Differentiated) -> Quantities:
        value, gradient = self.on_fit(found)
        return self.quantities(np.array([value]), gradient[None])

    def confounded(self, found: Differentiated) -> list[str]:
        """The redundant columns whose omission decides its value."""
        moves = clean_product(np.nan_to_num(found.gradient), self._idle)
        return [self.coefficients.names[at] for at in self._dropped[moves != 0]]

    def lacking(self, found: Differentiated) -> list[str]:
        """The coefficients that it needs and that have no estimate."""
        used = [self.coefficients.names[at] for at in self._dropped[found.gradient[self._dropped] != 0]]
        return used if used and self.confounded(found) else []

    def _call(self, call: Call) -> Differentiated:
        """Each argument's slope is found from five nearby values."""
        varying: dict[str, Differentiated] = {}
        arguments = list(call.arguments)
        for at, typed in enumerate(arguments):
            is_option = at and isinstance(typed, Binary) and typed.operator == "="  # such as `base = 2`
            if not is_option and any(isinstance(node, Name | Text) for node in walk(typed)):
                varying[f"argument {at + 1}"], arguments[at] = self(typed), Name(f"argument {at + 1}")
        centre = {name: np.full(len(_STENCIL), own.value) for name, own in varying.items()}
        functions = self.model.functions
        resolved = resolve(call.with_children(tuple(arguments)), Table.of("", pl.DataFrame(centre)), functions)
        if functions[call.function].learn or call.function in _OF_ROWS:
            raise ResidqlError(f"`{call.function}` works on a column, and not on a coefficient", span=call.span)

        def values(at: Mapping[str, Floats]) -> Floats:
            block = loose_block(len(_STENCIL), {name: Values("number", own) for name, own in at.items()})
            return Evaluator(functions).numbers(resolved, block).data

        value, gradient = float(values(centre)[0]), np.zeros(len(self._values))
        for name, own in varying.items():
            error = float(self.quantity(own).errors()[0][0])
            step = 1e-3 * (min(abs(own.value), error if error > 0 else np.inf) or 1.0)
            around = values(centre | {name: own.value + step * _STENCIL})
            gradient += own.gradient * ((around - value) @ _STENCIL_WEIGHTS / step)
        if any(own.gradient.any() for own in varying.values()) and not gradient.any():
            message = f"`{call.function}` is flat here, so the delta method gives it no standard error"
            raise ResidqlError(message, "use a smooth function of the coefficients", call.span)
        return Differentiated(value, gradient)


def _arithmetic(operator: str, left: Differentiated, right: Differentiated) -> Differentiated:
    a, b = np.float64(left.value), np.float64(right.value)
    slopes = {
        "+": (1, 1),
        "-": (1, -1),
        "*": (b, a),
        "/": (1 / b, -a / b**2),
        "^": (b * a ** (b - 1), a**b * np.log(a)),
    }
    pairs = zip(slopes[operator], (left.gradient, right.gradient), strict=True)
    gradient = np.sum([np.where(own != 0, slope * own, 0) for slope, own in pairs], axis=0)
    return Differentiated(float(ARITHMETIC[operator](a, b)), gradient)


def _sign_first(expr: Expr) -> Expr:
    """A sign binds more tightly than `:`, but `-a:b` means the negative of that coefficient."""
    if isinstance(expr, Binary) and expr.operator == ":" and isinstance(left := _sign_first(expr.left), Unary):
        return left.with_children((expr.with_children((left.children[0], expr.right)),))
    return expr


def _unfactored(expr: Expr) -> str:
    return label(expr.arguments[0] if isinstance(expr, Call) and expr.function == "factor" else expr)


def _loosely(name: str) -> tuple[str, ...]:
    return tuple(sorted(name.replace(" ", "").replace("`", "").casefold().split(":")))


def _written(name: str) -> str:
    return f"`coef({quoted_text(name)})`"
