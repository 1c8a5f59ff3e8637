"""The things whose effects `explain` gives, and rows with some of them moved while the rest stay put.

A subject is usually a column. It is an expression where that is what varies apart: `month(date)` beside a trend in
`date`, `lag(x)` beside `x`, or a ratio whose columns are used nowhere else.
"""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from residql.formula.arithmetic import ARITHMETIC
from residql.formula.coding import Variable
from residql.formula.evaluate import Evaluator
from residql.formula.resolve import columns_in, operands
from residql.formula.terms import label
from residql.model.model import Model
from residql.predict.settings import inputs_of
from residql.syntax.expressions import Call, Expr, Name, walk
from residql.tables.block import Block
from residql.tables.values import Values

_LOGS = ("log", "log2", "log10")


class Subject(NamedTuple):
    expr: Expr
    variables: tuple[Variable, ...]  # those of the model that move with it
    levels: Values | None  # a category's, the base first

    @property
    def name(self) -> str:
        return label(self.expr)

    @property
    def is_season(self) -> bool:
        return isinstance(self.expr, Call) and self.expr.function == "season"


class _HoldingEvaluator(Evaluator):
    """Lets a block hold an expression, as it does a column."""

    def __init__(self, evaluator: Evaluator, keys: Mapping[Expr, str]) -> None:
        super().__init__(evaluator.functions, evaluator.learned)
        self._keys = keys

    def __call__(self, expr: Expr, block: Block) -> Values:
        key = None if isinstance(expr, Name) else self._keys.get(expr)
        return block.held[key] if key is not None and key in block.held else super().__call__(expr, block)


class Subjects:
    """`wanted` is a column that must be a subject itself, if the model reads it at all."""

    def __init__(self, model: Model, wanted: str | None = None) -> None:
        self._model, self._wanted = model, wanted and Name(wanted)
        self._opened: dict[str, list[Expr]] = {}
        variables = model.recipe.variables
        within = {variable: list(dict.fromkeys(self._of_variable(variable))) for variable in variables}
        exprs = dict.fromkeys(expr for found in within.values() for expr in found)
        moved = {expr: tuple(variable for variable in variables if expr in within[variable]) for expr in exprs}
        self.all = [Subject(expr, moved[expr], self._levels(expr, moved[expr])) for expr in exprs]
        self._pinned = [s for s in self.all if not isinstance(s.expr, Name) or s.name in model.table.derived]
        evaluator = _HoldingEvaluator(model.evaluator, {subject.expr: subject.name for subject in self._pinned})
        self.model = model.with_evaluator(evaluator)  # the one that reads moved blocks

    def values(self, subject: Subject, block: Block) -> Values:
        return self.model.evaluator(subject.expr, block)

    def moved(self, block: Block, changes: Mapping[str, Values]) -> Block:
        pinned = {subject.name: self.values(subject, block) for subject in self._pinned}
        return block.holding({**pinned, **changes})

    def moderators(self, subject: Subject) -> list[Subject]:
        """Those on which its effect depends."""
        terms = [term.variables for term in self.model.recipe.terms if set(term.variables) & set(subject.variables)]
        beside = {variable for term in terms for variable in term}
        return [other for other in self.all if other is not subject and beside.intersection(other.variables)]

    def is_logged(self, subject: Subject) -> bool:
        """Whether the model reads it only through logs."""

        @cache
        def bare(expr: Expr) -> bool:
            if expr == subject.expr:
                return True
            if isinstance(expr, Call) and expr.function in _LOGS:
                return False
            derived = self.model.table.derived.get(expr.name) if isinstance(expr, Name) else None
            return any(map(bare, [derived.expr] if derived else expr.children))

        return not any(bare(variable.base) for variable in subject.variables)

    def _of_variable(self, variable: Variable) -> Iterator[Expr]:
        base = variable.base
        if not variable.levels:
            yield from self._within(base, in_formula=True)
        elif isinstance(base, Call) and base.function == "factor" and isinstance(base.arguments[0], Name):
            yield base.arguments[0]
        else:
            yield base

    def _within(self, expr: Expr, in_formula: bool) -> Iterator[Expr]:
        """Inside a derived column, only columns and lags can be held."""
        if isinstance(expr, Name):
            derived = self._model.table.derived.get(expr.name)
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
        model = self._model

        def outside(node: Expr) -> Iterator[str]:
            if node != expr:
                yield from [node.name] if isinstance(node, Name) else (n for c in operands(node) for n in outside(c))

        if self._wanted and self._wanted.name in inputs_of(model, columns_in(expr), [self._wanted.name]):
            return False
        others = [name for variable in model.recipe.variables for name in outside(variable.base)]
        return set(inputs_of(model, columns_in(expr))).isdisjoint(inputs_of(model, others))

    def _levels(self, expr: Expr, variables: tuple[Variable, ...]) -> Values | None:
        model = self._model
        coded = next((variable for variable in variables if variable.levels), None)
        seen = model.recipe.sightings.get(expr)
        kind = seen.kind if seen else model.table.columns[expr.name].kind if isinstance(expr, Name) else "number"
        if coded is None:
            if kind not in ("text", "boolean") or any(isinstance(node, Call) for node in walk(expr)):
                return None
            values = model.evaluator(expr, model.sample.fitted.block)
            return values._replace(data=np.unique(values.data[~values.absent]), faults=())
        ranks = tuple(model.recipe.sightings[coded.base].levels[level] for level in coded.levels)
        if kind != "text":
            return Values(kind, np.array(ranks))
        return Values(kind, np.arange(len(ranks), dtype=np.float64), coded.levels, ranks if any(ranks) else None)
