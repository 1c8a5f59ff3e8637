"""What every plot of a model starts from: its sample, the clauses, and the findings."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from typing import NamedTuple, TypeVar

import numpy as np

from residql.diagnose.check import check
from residql.diagnose.finding import Diagnosis, Finding
from residql.display.plots.axes import panel, shortened
from residql.display.plots.cloud import cloud, taken
from residql.display.plots.marks import Axis, Labels, Mark, Panel, Plot, Points
from residql.display.plots.registry import PLOTS
from residql.display.plots.variables import Grouping, Variable, trends
from residql.engine.arrays import Floats, Integers
from residql.engine.influence import largest
from residql.engine.seeds import DEFAULT_SEED
from residql.errors import ResidqlError
from residql.formula.learn import learn
from residql.formula.resolve import needs_of
from residql.formula.terms import label
from residql.model.fitted import Fitted
from residql.model.model import Model
from residql.model.sample import Sample
from residql.syntax.expressions import Call, Expr
from residql.tables.block import Needs
from residql.tables.table import RowFilter
from residql.tables.values import Values
from residql.words import counted

ROW = Call("row", ())  # stands for the row number in `vs`
_GRAVITY = ("problem", "unclear", "note", "ok", "skipped")
_LABELLED, _LONGEST_LABEL = 3, 22
_SENTENCE_END = re.compile(r"(?<=[^A-Z]\.) (?=[A-Z])(?![^(]*\))")
Item = TypeVar("Item")


class Caption(NamedTuple):
    subtitle: str = ""
    verdict: str | None = None


@dataclass(eq=False)
class Scene:
    """`vs` and `by` are resolved. `diagnosis` is a whole one, where the caller already has it."""

    model: Model
    vs: Expr | None = None
    by: Expr | None = None
    seed: int = DEFAULT_SEED
    reveal: bool = False
    diagnosis: Diagnosis | None = None
    notes: list[str] = field(default_factory=list)
    _checked: dict[object, Diagnosis] = field(default_factory=dict)

    def draw(self, kind: str) -> Plot:
        module, _, function = PLOTS[kind].builder.partition(":")
        return getattr(import_module(f"residql.display.plots.{module}"), function)(self)

    @cached_property
    def sample(self) -> Sample:
        """The model's own, unless `vs` or `by` looks back on rows that it does not hold."""
        sample = self.model.sample
        if sample.table is self.model.table or not self.needs.lookback:
            return sample
        rows = sample.fitted.rows
        return self.gathered(RowFilter(lambda block: np.isin(block.rows, rows)))._replace(drawn=sample.drawn)

    @property
    def needs(self) -> Needs:
        return self.model.table.stored(needs_of(*filter(None, [self.vs, self.by])))

    def gathered(self, wanted: RowFilter) -> Sample:
        """Some other fitted rows than the model's sample."""
        model = self.model
        table = model.rows.gather(wanted, model.table.everything() | model.problem.needs | self.needs)
        fitted = model.fitted(table.whole())
        return Sample(table, fitted, np.ones(len(fitted), dtype=bool), None)

    @property
    def fitted(self) -> Fitted:
        return self.sample.fitted

    @property
    def sampled(self) -> bool:
        return len(self.fitted) < self.model.n

    def values(self, expr: Expr) -> Values:
        if expr == ROW:
            return Values("number", self.fitted.rows.astype(np.float64))
        evaluator = learn([expr], self.model.evaluator, self.model.rows)
        values = evaluator(expr, self.fitted.block)
        return values if values.data.ndim == 1 else evaluator.numbers(expr, self.fitted.block)

    def variable(self, expr: Expr) -> Variable:
        if expr == ROW:
            return Variable(Axis("row", "whole"), self.values(expr).data)
        found = Variable.of(label(expr), self.values(expr))
        gaps = int(np.isnan(found.data).sum())
        if gaps == len(found.data):
            raise ResidqlError(f"`{label(expr)}` has no value in any fitted row", span=expr.span)
        if gaps:
            self.notes.append(f"Left out {counted(gaps, 'row')} where {label(expr)} has no value.")
        return found

    @cached_property
    def along(self) -> Variable:
        """What residuals are set against: `vs`, or else the fitted values on the scale where the model is linear."""
        if self.vs:
            return self.variable(self.vs)
        left = label(self.model.spec.formula.left)
        name = f"log of fitted {left}" if self.model.method.link.steps else f"fitted {left}"
        return Variable(Axis(name), self.fitted.linear)

    @cached_property
    def residual(self) -> Variable:
        """Scaled, where the model expects some rows to vary more than others, so that an even band is always right."""
        fitted = self.fitted
        if self.model.exact or np.allclose(fitted.whitened_residual, fitted.residual, rtol=1e-9, atol=0):
            return Variable(Axis("residual"), fitted.residual)
        self.notes.append(
            "Residuals are scaled so that, if the model is right, they are independent and have equal spread."
        )
        return Variable(Axis("scaled residual"), fitted.whitened_residual)

    @cached_property
    def standardized(self) -> Floats:
        influence = self.fitted.influence
        if not self.model.exact and (pinned := self.model.review.pinned).total:
            self.notes.append(f"Left out {pinned.named(self.model.table)}: at leverage 1 a residual says nothing.")
        return influence.standardized

    @cached_property
    def grouping(self) -> Grouping | None:
        return Grouping.of(label(self.by), self.values(self.by)) if self.by else None

    @cached_property
    def groups(self) -> Integers | None:
        return self.grouping.codes(self.values(self.by)) if self.grouping and self.by else None

    def scatter(
        self, x: Variable, y: Floats, sizes: Floats, trend: bool = True, weights: Floats | None = None
    ) -> list[Mark]:
        """The rows, their trend, and labels on those with the largest `sizes`."""
        rows, known = self.fitted.rows, np.isfinite(x.data) & np.isfinite(y)
        points, drawn = Points(x.spread(rows), y, rows, self.groups), known & self.sample.drawn
        marks = cloud(taken(points, known), self.sample.drawn[known])
        if trend and not self.model.exact:
            unspread = taken(Points(x.data, y, rows, self.groups), drawn)
            marks += trends(x.axis, unspread, None if weights is None else weights[drawn])
        return [*marks, self.labels(points, np.where(known, sizes, np.nan))]

    def labels(self, points: Points, sizes: Floats) -> Labels:
        assert points.rows is not None
        top = largest(np.where(sizes > 0, sizes, np.nan), min(_LABELLED, len(sizes) // 3))
        rows = points.rows[top].tolist()
        names = {row: shortened(name, _LONGEST_LABEL) for row, name in self.sample.table.labels(rows).items()}
        texts = tuple(f"{row} {names[row]}" if row in names else str(row) for row in rows)
        return Labels(points.x[top], points.y[top], texts, points.rows[top])

    def finding(self, *concerns: str, against: Sequence[Expr] = ()) -> Finding | None:
        """The gravest on these concerns, and among equals the first."""
        asked = (concerns, tuple(against))
        if asked not in self._checked:
            self._checked[asked] = self.diagnosis or check(self.model, concerns, against, fixes=False)
        found = [own for concern in concerns for own in self._checked[asked].findings if own.concern == concern]
        return min(found, key=lambda finding: _GRAVITY.index(finding.verdict), default=None)

    def caption(self, *concerns: str, against: Sequence[Expr] = ()) -> Caption:
        """The first sentence of that finding."""
        if self.model.exact:
            return Caption("The fit is exact, so every residual is zero.")
        finding = self.finding(*concerns, against=against)
        return Caption(_SENTENCE_END.split(finding.message, maxsplit=1)[0], finding.verdict) if finding else Caption()

    def first_few(self, items: Sequence[Item], most: int) -> Sequence[Item]:
        if len(items) > most:
            self.notes.append(f"These are the first {most} of {len(items):,} panels; `vs COLUMN` chooses one.")
        return items[:most]

    def blank(self, title: str) -> Panel:
        return panel(title, Axis(""), Axis(""), [], "The fit is exact, so there is nothing to draw.")

    def plot(self, kind: str, *panels: Panel, facts: Mapping[str, float] | None = None, extremes: bool = True) -> Plot:
        model, notes = self.model, self.notes
        if self.sampled and extremes:
            sample = f"Drawn from a sample of {len(self.fitted):,} of the {model.n:,} rows"
            notes = [f"{sample}, with the most extreme of them all included.", *notes]
        legend = self.grouping.legend if self.grouping else None
        title = f"{model.name}: {model.formula}"
        return Plot(kind, title, panels, legend=legend, facts=facts or {}, notes=tuple(dict.fromkeys(notes)))
