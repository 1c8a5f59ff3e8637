"""The covariates whose effects `explain` gives, and rows with some of them moved while the rest stay put.

A covariate is usually a column. It is an expression where that is what varies apart: `month(date)` beside a trend in
`date`, `lag(x)` beside `x`, or a ratio whose columns are used nowhere else.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple, TypeVar

import numpy as np

from residql.errors import ResidqlError
from residql.formula.arithmetic import ARITHMETIC
from residql.formula.coding import Variable
from residql.formula.evaluate import loose_block
from residql.formula.resolve import columns_in, operands
from residql.formula.terms import label
from residql.model.grouping import crossed
from residql.model.model import Model
from residql.predict.effects.summaries import CovariateSummary, summary_of
from residql.predict.settings import inputs_of
from residql.syntax.expressions import Call, Expr, Name, walk
from residql.tables.block import Block
from residql.tables.values import Values
from residql.words import listing

_LOGS = ("log", "log2", "log10")
Key = TypeVar("Key")
Item = TypeVar("Item")


class Covariate(NamedTuple):
    expr: Expr
    name: str
    variables: tuple[Variable, ...]  # those of the model that move with it
    offsets: tuple[Expr, ...]  # and the offsets that do
    terms: tuple[int, ...]  # the positions of the terms that hold those variables
    levels: Values | None  # a category's, the base first

    @property
    def is_season(self) -> bool:
        return isinstance(self.expr, Call) and self.expr.function == "season"


class Covariates:
    """`wanted` is a column that must be a covariate itself, if the model reads it at all."""

    def __init__(self, model: Model, wanted: str | None = None) -> None:
        self.model, self._wanted = model, wanted and Name(wanted)
        self._opened: dict[str, list[Expr]] = {}
        recipe = model.recipe
        self._reading = _index((name, v.base) for v in recipe.variables for name in self._inputs(v.base))
        moved = _index((expr, v) for v in recipe.variables for expr in self._of_variable(v))
        offsets = _index((expr, own) for own in recipe.offsets for expr in self._within(own, in_formula=False))
        terms = _index((v.expr, at) for at, term in enumerate(recipe.terms) for v in term.variables)
        self.all: list[Covariate] = []
        for expr in dict.fromkeys([*moved, *offsets]):
            own, positions = tuple(moved[expr]), tuple(sorted({at for v in moved[expr] for at in terms[v.expr]}))
            self.all.append(Covariate(expr, label(expr), own, tuple(offsets[expr]), positions, self._levels(expr, own)))
        self._in_term = _index((at, k) for k, own in enumerate(self.all) for at in (*own.terms, *own.offsets))
        pinned = [
            (k, c) for k, c in enumerate(self.all) if not isinstance(c.expr, Name) or c.name in model.table.derived
        ]
        self._pinned = _index((name, k) for k, own in pinned for name in self._inputs(own.expr))

    def made_from(self, column: str) -> list[Covariate]:
        """The column itself first, and whatever else is made from it, such as its month or its lag."""
        model = self.model
        found = [own for own in self.all if column in inputs_of(model, columns_in(own.expr), [column])]
        if self.is_absorbed(Name(column)):
            hint = "move it before the `|` to estimate its effect; `show groups` lists its levels"
            raise ResidqlError(f"`{column}` is absorbed, so the model has no estimate of its effect", hint)
        if not found and column in columns_in(*model.spec.groups):
            raise ResidqlError(
                f"`{column}` only groups the rows in this model", "`show groups` lists the groups' levels"
            )
        if not found:
            names = listing(inputs_of(model, model.recipe.predictors), "or")
            raise ResidqlError(f"`{column}` is not a predictor in this model", f"name {names}" if names else None)
        return sorted(found, key=lambda own: own.expr != Name(column))

    def is_absorbed(self, expr: Expr) -> bool:
        return any(crossed(own) == (expr,) for own in self.model.spec.absorbed)

    def summary(self, covariate: Covariate) -> CovariateSummary:
        if covariate.levels is not None:
            return CovariateSummary(covariate.levels)
        return summary_of(self.model, covariate.expr)

    def moderators(self, covariate: Covariate) -> list[Covariate]:
        """Those on which its effect depends."""
        beside = {k for term in (*covariate.terms, *covariate.offsets) for k in self._in_term[term]}
        return [self.all[k] for k in sorted(beside) if self.all[k] is not covariate]

    def moved(self, block: Block, changes: Sequence[tuple[Covariate, Values]]) -> Block:
        """With these covariates changed. Any other that is made from the same columns stays as it was."""
        pinned = {
            other.name: self.model.evaluator(other.expr, block) for own, _ in changes for other in self._tied(own)
        }
        return block.holding({**pinned, **{own.name: values for own, values in changes}})

    def typical_rows(self, moved: Sequence[Covariate], size: int = 1) -> Block:
        """Rows of no table, in which these and whatever bears on their effects have one typical value each."""
        related = [other for own in moved for other in (own, *self.moderators(own))]
        related += [other for own in related for other in self._tied(own)]
        last = np.full(size, -1)
        held = {own.name: self.summary(own).typical.take(last) for own in related}
        loose = loose_block(size)
        return Block(loose.chunk, loose.index, self.model.table.derived, held)

    def is_logged(self, covariate: Covariate) -> bool:
        """Whether the model reads it only through logs."""

        @cache
        def bare(expr: Expr) -> bool:
            if expr == covariate.expr:
                return True
            if isinstance(expr, Call) and expr.function in _LOGS:
                return False
            derived = self.model.table.derived.get(expr.name) if isinstance(expr, Name) else None
            return any(map(bare, [derived.expr] if derived else expr.children))

        return not any(map(bare, [*(variable.base for variable in covariate.variables), *covariate.offsets]))

    def _inputs(self, *exprs: Expr) -> list[str]:
        return inputs_of(self.model, columns_in(*exprs))

    def _tied(self, covariate: Covariate) -> list[Covariate]:
        found = {k for name in self._inputs(covariate.expr) for k in self._pinned[name]}
        return [self.all[k] for k in found if self.all[k] is not covariate]

    def _of_variable(self, variable: Variable) -> Iterator[Expr]:
        yield from [_unfactored(variable.base)] if variable.levels else self._within(variable.base, in_formula=True)

    def _within(self, expr: Expr, in_formula: bool) -> Iterator[Expr]:
        """Inside a derived column or an offset, only columns and lags vary apart."""
        if isinstance(expr, Name):
            derived = self.model.table.derived.get(expr.name)
            if derived is None or expr == self._wanted or self._stands_alone(expr):
                yield expr
                return
            if expr.name not in self._opened:
                self._opened[expr.name] = list(dict.fromkeys(self._within(derived.expr, in_formula=False)))
            yield from self._opened[expr.name]
        elif (isinstance(expr, Call) and expr.function == "lag") or (in_formula and self._varies_apart(expr)):
            yield expr
        else:
            for child in operands(expr):
                yield from self._within(child, in_formula)

    def _varies_apart(self, expr: Expr) -> bool:
        if isinstance(expr, Call):
            return expr.function == "year" or (expr.function == "season" and isinstance(expr.arguments[0], Name))
        joins = getattr(expr, "operator", "") in ARITHMETIC and all(map(columns_in, expr.children))
        return joins and len(expr.children) == 2 and len(columns_in(expr)) > 1 and self._stands_alone(expr)

    def _stands_alone(self, expr: Expr) -> bool:
        model, inputs = self.model, self._inputs(expr)

        def outside(node: Expr) -> Iterator[str]:
            if node != expr:
                yield from [node.name] if isinstance(node, Name) else (n for c in operands(node) for n in outside(c))

        if self._wanted and self._wanted.name in inputs_of(model, columns_in(expr), [self._wanted.name]):
            return False
        # A ratio can move while the exposure in its denominator stays put.
        readers = [base for name in inputs for base in self._reading[name]]
        readers += model.recipe.offsets if len(inputs) == 1 else ()
        return set(inputs).isdisjoint(inputs_of(model, [name for reader in readers for name in outside(reader)]))

    def _levels(self, expr: Expr, variables: tuple[Variable, ...]) -> Values | None:
        model = self.model
        coded = next((variable for variable in variables if variable.levels), None)
        seen = model.recipe.variable_summaries.get(expr)
        kind = seen.kind if seen else model.table.columns[expr.name].kind if isinstance(expr, Name) else "number"
        if coded is None:
            plain = kind in ("text", "boolean") and not any(isinstance(node, Call) for node in walk(expr))
            return summary_of(model, expr).typical if plain else None
        ranks = tuple(model.recipe.variable_summaries[coded.base].levels[level] for level in coded.levels)
        if kind != "text":
            return Values(kind, np.array(ranks))
        return Values(kind, np.arange(len(ranks), dtype=np.float64), coded.levels, ranks if any(ranks) else None)


def _unfactored(expr: Expr) -> Expr:
    is_factor = isinstance(expr, Call) and expr.function == "factor" and isinstance(expr.arguments[0], Name)
    return expr.children[0] if is_factor else expr


def _index(pairs: Iterable[tuple[Key, Item]]) -> defaultdict[Key, list[Item]]:
    """The distinct items of each key, in order."""
    found = defaultdict[Key, list[Item]](list)
    for key, item in dict.fromkeys(pairs):
        found[key].append(item)
    return found
