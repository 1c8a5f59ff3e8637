"""From terms to the columns of the design matrix, by R's rules for contrasts."""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from residql import limits
from residql.engine.arrays import Floats
from residql.errors import ResidqlError
from residql.formula.evaluate import Evaluator, loose_block
from residql.formula.library.curves import basis_labels
from residql.formula.survey import VariableSummary
from residql.formula.terms import Term, label, term_label
from residql.syntax.expressions import Binary, Call, Expr, Number, names_in
from residql.syntax.printer import text_of
from residql.tables.values import Values
from residql.words import listing, unknown

INTERCEPT = "(Intercept)"


class Variable(NamedTuple):
    """A number (`base` to a whole `power`), a category (`levels`, the base level first) or a basis (`labels`)."""

    expr: Expr
    base: Expr
    power: int = 1
    levels: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()

    @property
    def is_number(self) -> bool:
        return not (self.levels or self.labels)

    def codes(self, values: Values) -> Floats:
        """Each row's position in `levels`; NaN for a gap or a level that the fit never saw."""
        categories = values.as_categories()
        position = {level: float(at) for at, level in enumerate(self.levels)}
        return categories.by_level([position.get(level, np.nan) for level in categories.levels])


class CodedTerm(NamedTuple):
    variables: tuple[Variable, ...]
    skips: tuple[int, ...]  # 1 where a category's base level has no column
    start: int
    stop: int

    @property
    def exprs(self) -> Term:
        return tuple(variable.expr for variable in self.variables)

    @property
    def label(self) -> str:
        return term_label(self.exprs) or INTERCEPT

    def choices(self) -> list[tuple[int, ...]]:
        """For each column, the level or basis function of each variable. The first variable changes fastest."""
        ranges = [
            range(skip, len(v.levels or v.labels) or 1) for v, skip in zip(self.variables, self.skips, strict=True)
        ]
        return [choice[::-1] for choice in product(*ranges[::-1])]

    def bases_held(self, always: bool) -> list[int]:
        """For each column, how many of its categories are at their base level, if a base is asked for or `always`."""
        if not (always or any(_without_base(expr) != expr for expr in self.exprs)):
            return [0] * (self.stop - self.start)
        categories = [at for at, variable in enumerate(self.variables) if variable.levels]
        return [sum(not choice[at] for at in categories) for choice in self.choices()]

    def column_names(self) -> list[str]:
        def suffixes(choice: tuple[int, ...]) -> list[str]:
            pairs = zip(self.variables, choice, strict=True)
            return ["" if v.is_number else f"[{(v.levels or v.labels)[at]}]" for v, at in pairs]

        shown = tuple(_without_base(expr) for expr in self.exprs)
        return [term_label(shown, suffixes(choice)) or INTERCEPT for choice in self.choices()]


def _without_base(expr: Expr) -> Expr:
    return Call("factor", expr.arguments[:1]) if isinstance(expr, Call) and expr.function == "factor" else expr


def split_power(expr: Expr) -> tuple[Expr, int]:
    """`x^3` and `I(x^3)` are x to the power 3; anything else is itself to the power 1."""
    match expr:
        case Call("I", (inner,)):
            return split_power(inner)
        case Binary("^", base, Number(power)) if power.is_integer() and 2 <= power <= limits.POWER:
            return base, int(power)
    return expr, 1


def variable_of(expr: Expr, variable_summaries: Mapping[Expr, VariableSummary], evaluator: Evaluator) -> Variable:
    base, power = split_power(expr)
    seen = variable_summaries[base]
    if power > 1:
        if seen.kind == "text" or seen.width:
            hint = "a category or a curve has no powers"
            raise ResidqlError(
                f"`{text_of(base)}` is not one number, so `{text_of(expr)}` has no meaning", hint, expr.span
            )
        return Variable(expr, base, power)
    if seen.width:
        return Variable(expr, base, labels=tuple(basis_labels(base, seen.width)))
    if not seen.levels:
        return Variable(expr, base)
    levels = seen.sorted_levels
    if len(levels) == 1:
        message = f'`{label(expr)}` is "{levels[0]}" in every fitted row, so it has no effect to estimate'
        raise ResidqlError(message, "leave it out of the formula", expr.span)
    first = _base_level(base, levels, seen, evaluator)
    return Variable(expr, base, levels=(first, *(level for level in levels if level != first)))


def _base_level(expr: Expr, levels: tuple[str, ...], seen: VariableSummary, evaluator: Evaluator) -> str:
    if not (isinstance(expr, Call) and expr.function == "factor" and len(expr.arguments) == 2):
        return levels[0]
    chosen = expr.arguments[1].children[1]
    if names_in(chosen):
        example = listing((f'"{level}"' for level in levels), "or", 3)
        raise ResidqlError("`base` needs a level, not a column", f"put it in quotes: {example}", chosen.span)
    values = evaluator(chosen, loose_block(1))
    ranked = (level for level in levels if values.kind == "number" and seen.levels[level] == values.data[0] != 0)
    name = values.spelled_at(0)
    if name not in levels and (name := next(ranked, name)) not in levels:
        raise unknown("level", name, levels, chosen.span, f" of `{label(expr.arguments[0])}` in the fitted rows")
    return name


def redundancy_order(terms: Sequence[CodedTerm], absorbing: bool) -> list[int]:
    """Of columns that repeat, the one that is latest in this order has no estimate: within a term, its base level."""
    return [term.start + int(at) for term in terms for at in np.argsort(term.bases_held(absorbing), kind="stable")]


def code(terms: Sequence[Term], intercept: bool, variables: Mapping[Expr, Variable]) -> tuple[CodedTerm, ...]:
    """A category drops its base level where an earlier term already holds the rest of its term."""
    coded = [CodedTerm((), (), 0, 1)] if intercept else []
    earlier: list[frozenset[Expr]] = []
    needs_constant = not intercept
    total = len(coded)
    for term in terms:
        members, skips = frozenset(term), []
        for expr in term:
            rest = members - {expr}
            skip = bool(variables[expr].levels) and (not rest or any(rest <= other for other in earlier))
            if skip and needs_constant:
                skip = needs_constant = False
            skips.append(int(skip))
        earlier.append(members)
        own = tuple(variables[expr] for expr in term)
        width = math.prod((len(v.levels or v.labels) or 1) - skip for v, skip in zip(own, skips, strict=True))
        coded.append(CodedTerm(own, tuple(skips), total, total + width))
        total += width
    hint = "absorb a category of many levels, as in `y ~ x | g`, or leave out its interactions"
    limits.enforce(total, limits.MODEL_COLUMNS, "this model needs {} columns", hint)
    return tuple(coded)
