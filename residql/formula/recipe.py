"""The frozen recipe: turns any block of rows into the design matrix, and never learns from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from residql.engine.arrays import Floats, Mask
from residql.engine.moments import Extent
from residql.errors import ResidqlError
from residql.formula.coding import CodedTerm, Variable, code, variable_of
from residql.formula.evaluate import Evaluator
from residql.formula.resolve import columns_in, needs_of
from residql.formula.shifts import Shifts, plan_shifts
from residql.formula.survey import VariableSummary
from residql.formula.terms import Terms, label
from residql.syntax.expressions import Expr, Name
from residql.syntax.printer import text_of
from residql.tables.block import Block, Needs
from residql.tables.values import spelled
from residql.words import number

RowReason = tuple[Mask, str]  # rows, and what to say of them

_LARGEST, _SMALLEST = 1e100, 1e-100


@dataclass(frozen=True, eq=False)
class Recipe:
    evaluator: Evaluator
    terms: tuple[CodedTerm, ...]  # the intercept, if any, is the first and has no variables
    variables: tuple[Variable, ...]
    shifts: Shifts
    variable_summaries: Mapping[
        Expr, VariableSummary
    ]  # of the variables and the columns that they read, on the fitted rows
    offsets: tuple[Expr, ...] = ()
    groups: tuple[Expr, ...] = ()  # whose absorbed or random levels are added to the columns' combination

    @classmethod
    def of(
        cls,
        terms: Terms,
        evaluator: Evaluator,
        variable_summaries: Mapping[Expr, VariableSummary],
        absorbing: bool = False,
    ) -> "Recipe":
        """Absorbed effects hold the intercept, so beside them it has no column, though terms are coded as if it had."""
        variables = {expr: variable_of(expr, variable_summaries, evaluator) for term in terms.terms for expr in term}
        coded = code(terms.terms, terms.intercept or absorbing, variables)
        extents = {expr: seen.extent for expr, seen in variable_summaries.items()}
        for term in coded:
            refuse_extreme([(v.base, extents[v.base], v.power) for v in term.variables if v.is_number])
        if absorbing:
            coded = tuple(term._replace(start=term.start - 1, stop=term.stop - 1) for term in coded[1:])
        shifts = plan_shifts(coded, extents, absorbing=absorbing)
        return cls(evaluator, coded, tuple(variables.values()), shifts, variable_summaries, terms.offsets)

    def without_terms(self) -> "Recipe":
        return replace(self, terms=(), variables=(), shifts=plan_shifts((), {}))

    @property
    def width(self) -> int:
        return self.terms[-1].stop if self.terms else 0

    @property
    def intercept(self) -> bool:
        return bool(self.terms) and not self.terms[0].variables

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(name for term in self.terms for name in term.column_names())

    @cached_property
    def predictors(self) -> tuple[str, ...]:
        """The table's columns that the terms read."""
        return columns_in(*(variable.expr for variable in self.variables), *self.offsets)

    @cached_property
    def needs(self) -> Needs:
        return needs_of(*(variable.expr for variable in self.variables), *self.offsets, *self.groups)

    def offset(self, block: Block) -> Floats | None:
        """The sum of the terms whose coefficient is 1."""
        parts = [self.evaluator(offset, block).data for offset in self.offsets]
        return sum(parts[1:], parts[0]) if parts else None

    def matrix(self, block: Block) -> Floats:
        """Every column, shifted. A row with a gap, a fault or an unseen level holds NaN."""
        transposed = np.empty((self.width, len(block)))
        pieces: dict[Expr, Floats] = {}
        for term in self.terms:
            columns = None
            if len(term.variables) == 1 and (only := term.variables[0]).is_number and only.power == 1:
                numbers = self.evaluator.numbers(only.base, block).data
                np.subtract(numbers, self.shifts.centres[only.base], out=transposed[term.start])
                continue
            for variable, skip in zip(term.variables, term.skips, strict=True):
                if variable.expr not in pieces:
                    pieces[variable.expr] = self._piece(variable, block)
                piece = pieces[variable.expr][skip:]
                if columns is not None:
                    piece = (piece[:, None, :] * columns).reshape(len(piece) * len(columns), len(block))
                columns = piece
            transposed[term.start : term.stop] = 1 if columns is None else columns
        return transposed.T

    def _piece(self, variable: Variable, block: Block) -> Floats:
        """A variable's own columns, as rows."""
        if variable.is_number:
            shifted = self.evaluator.numbers(variable.base, block).data - self.shifts.centres[variable.base]
            raised = shifted
            for _ in range(variable.power - 1):
                raised = raised * shifted
            return raised[None, :]
        values = self.evaluator(variable.base, block)
        if variable.labels:
            return values.data.T
        codes = variable.codes(values)
        indicators = codes == np.arange(len(variable.levels))[:, None]
        return indicators + codes * 0 if np.isnan(codes.sum()) else indicators

    def obstacles(self, block: Block) -> list[RowReason]:
        """Why rows of `matrix` hold NaN."""
        remarks: list[RowReason] = []
        for variable in (*self.variables, *(Variable(offset, offset.children[0]) for offset in self.offsets)):
            values = self.evaluator(variable.base, block)
            remarks += [(fault.rows, f"{text_of(fault.expr)} has no finite value") for fault in values.faults]
            remarks.append((values.missing, f"{label(variable.base)} is missing"))
            if variable.levels:
                categories = values.as_categories()
                unseen = np.isnan(variable.codes(values)) & ~values.absent
                for at in np.unique(categories.data[unseen])[:20].tolist():
                    own = categories.data == at
                    remarks.append((own, f'{label(variable.base)} "{categories.levels[int(at)]}" was not in the fit'))
                    unseen &= ~own
                remarks.append((unseen, f"this level of {label(variable.base)} was not in the fit"))
        return list({text: (rows, text) for rows, text in remarks if rows.any()}.values())

    def extrapolations(self, block: Block) -> list[RowReason]:
        """Rows where a predictor lies outside its fitted range."""
        remarks = []
        for name in columns_in(*(variable.expr for variable in self.variables if not variable.levels)):
            seen = self.variable_summaries[Name(name)]
            if seen.kind in ("number", "date") and (values := block.column(name)).kind != "text":
                low, high = seen.extent.low, seen.extent.high
                if (outside := (values.data < low) | (values.data > high)).any():
                    digits = 12 if high - low < 1e-3 * seen.extent.magnitude else 6
                    ends = (spelled("date", end) if seen.kind == "date" else number(end, digits) for end in (low, high))
                    remarks.append((outside, f"extrapolation: {name} was fitted from {' to '.join(ends)}"))
        return remarks


def refuse_extreme(powers: Sequence[tuple[Expr, Extent, int]]) -> None:
    """Sums of squares of such a product would overflow or vanish, and give a plausible wrong answer."""
    digits = sum(power * np.log10(extent.magnitude) for _, extent, power in powers if extent.magnitude)
    if not np.log10(_SMALLEST) <= digits <= np.log10(_LARGEST):
        expr, size = powers[0][0], "large" if digits > 0 else "small"
        message = f"the values of `{text_of(expr)}` are too {size} to compute with: about 1e{digits:.0f} in the model"
        raise ResidqlError(message, "change its units, to bring it between 1e-100 and 1e100", expr.span)
