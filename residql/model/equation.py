"""What a model says of any row, before anything is estimated: its left side, its columns and its weights."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np

from residql.engine.arrays import Floats, Integers
from residql.engine.indicated import Matrix
from residql.engine.lazy import cached
from residql.engine.levels import row_totals
from residql.engine.moments import Extent
from residql.formula.evaluate import Evaluator
from residql.formula.recipe import Recipe
from residql.formula.resolve import columns_in, needs_of
from residql.formula.response import Response
from residql.model.factors import Factors
from residql.model.indicators import ManyLevels, many_levels_in
from residql.model.spec import ModelSpec
from residql.syntax.expressions import Binary, Call, Expr
from residql.tables.block import Block, Needs

_BLOCK_CELLS = 4_000_000


@dataclass(frozen=True, eq=False)
class Equation:
    """Frozen on the fitted rows, of which it holds none."""

    spec: ModelSpec  # with names resolved and `.` written out
    n: int
    recipe: Recipe
    spread_recipe: Recipe | None  # of `using variance(...)`
    response: Response
    total_weight: float  # of the frequency or sampling weights; without them, n
    factors: Factors | None = field(default=None, kw_only=True)  # of `spec.groups`

    @property
    def evaluator(self) -> Evaluator:
        return self.recipe.evaluator

    @cached_property
    def needs(self) -> Needs:
        """What a fitted row is read from."""
        spec = self.spec
        own = self.recipe.needs | needs_of(spec.formula.left, *spec.method_columns, *filter(None, [spec.weight]))
        return Needs(own.columns, own.lookback + (spec.estimator_name == "ar1"), spec.is_serial)

    @property
    def left_extent(self) -> Extent:
        """The range and mean of the left side on the fitted rows, after any transform."""
        return self.recipe.variable_summaries[self.spec.formula.left].extent

    @property
    def observations(self) -> int:
        """The rows, each counted as often as its frequency says."""
        return round(self.total_weight) if self.spec.weighting == "frequency" else self.n

    @cached_property
    def many_levels(self) -> ManyLevels | None:
        """Absorbed effects, a random intercept and `ar1` mix rows, which codes cannot express."""
        return None if self.factors or self.spec.estimator_name == "ar1" else many_levels_in(self.recipe)

    @cached_property
    def equation(self) -> "Equation":
        """This much alone, for what must not keep a table alive or send it to a worker."""
        return Equation(**self.fields_of(Equation))

    def design(self, block: Block) -> "Design":
        return Design(self.equation, block)

    def weights(self, block: Block) -> Floats | None:
        """Inverse variances."""
        return None if self.spec.weights is None else self.evaluator.numbers(self.spec.weights, block).data

    def case_weights(self, block: Block) -> Floats | None:
        """How many rows each stands for. Sampling weights are scaled to average 1 on the fitted rows."""
        if self.spec.case_weights is None:
            return None
        given = self.evaluator.numbers(self.spec.case_weights.arguments[0], block).data
        return given * (self.n / self.total_weight) if self.spec.weighting == "sampling" else given

    @cached_property
    def averaging_weight(self) -> Expr | None:
        """What averages over rows are weighted by. Inverse variances count only as a ratio's own denominator."""
        if self.spec.case_weights:
            return self.spec.weight
        return self.spec.weights if self.spec.weights in _denominators(self.response.expr) else None

    def linear(self, block: Block, columns: Matrix, coefficients: Floats) -> Floats:
        """The linear predictor of these rows, but for any levels. Nothing else multiplies columns by coefficients."""
        linear, offset = columns @ coefficients, self.recipe.offset(block)
        return linear if offset is None else linear + offset

    def pieces(self, block: Block) -> list[Block]:
        """A block, split if its design matrix would be very large."""
        step = _BLOCK_CELLS // max(self.recipe.width, 1)
        return (
            [block] if len(block) <= step else [block.take(slice(at, at + step)) for at in range(0, len(block), step)]
        )

    def fields_of(self, kind: type) -> dict[str, Any]:
        """The fields that it has from `kind`: its own class, or a base."""
        return {own.name: getattr(self, own.name) for own in fields(kind)}

    def __getstate__(self) -> dict[str, Any]:
        """Without what it has cached, which may hold rows."""
        return self.fields_of(type(self))


def _denominators(expr: Expr) -> list[Expr]:
    """The denominator of a ratio, however it is scaled: `pop` in `I(deaths / pop * 10000)`."""
    if isinstance(expr, Call) and expr.function == "I":
        return _denominators(expr.arguments[0])
    if not (isinstance(expr, Binary) and expr.operator in "*/"):
        return []
    if not columns_in(expr.right):
        return _denominators(expr.left)
    if expr.operator == "/":
        return [expr.right]
    return [] if columns_in(expr.left) else _denominators(expr.right)


class Design:
    """One block as numbers. Nothing is computed until it is asked for."""

    def __init__(self, equation: Equation, block: Block) -> None:
        self.block = block
        self.factors = equation.factors
        self._equation = equation
        self.y = equation.evaluator.numbers(equation.spec.formula.left, block).data
        self.precisions, self.case_weights = equation.weights(block), equation.case_weights(block)
        self.weighting = equation.spec.weighting
        self.weights = self.precisions if self.case_weights is None else self.case_weights  # as estimators use them

    @cached
    def offset(self) -> Floats | float:
        offset = self._equation.recipe.offset(self.block)
        return 0.0 if offset is None else offset

    @property
    def target(self) -> Floats:
        """What the columns have to explain: the left side, less any offset."""
        return self.y - self.offset if self._equation.recipe.offsets else self.y

    @cached
    def x(self) -> Floats:
        """Every column of the recipe, shifted."""
        return self._equation.recipe.matrix(self.block)

    @cached
    def columns(self) -> Matrix:
        """`x`, in whichever form is quicker to multiply and factor."""
        coded = self._equation.many_levels
        return coded.matrix(self.block) if coded else self.x

    @cached
    def codes(self) -> Integers:
        """Each row's level in each of the equation's factors."""
        assert self.factors is not None
        return self.factors.codes(self._equation.evaluator, self.block)

    @property
    def root_weights(self) -> Floats | None:
        return None if self.weights is None else np.sqrt(self.weights)

    def total(self, values: Floats) -> float:
        """Their sum, with each row counted as often as it stands for."""
        return float(values.sum() if self.case_weights is None else values @ self.case_weights)

    def linear(self, parameters: Floats) -> Floats:
        """For a coefficient on every column of the recipe, and after those any value for every level."""
        width = self._equation.recipe.width
        linear = self._equation.linear(self.block, self.columns, parameters[:width])
        return linear + row_totals(parameters[width:], self.codes) if len(parameters) > width else linear
