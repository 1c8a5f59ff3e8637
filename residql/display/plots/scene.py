"""What every plot of a model starts from: its rows, the clauses, and the findings.

Smoothers and labels come from the model's sample. Density counts every row, since a sample with the extremes added
would show a gap between the two that the data do not have.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib import import_module
from typing import NamedTuple, TypeVar

import numpy as np

from residql.diagnose.finding import VERDICTS, Diagnosis, Finding
from residql.diagnose.monitor.judging import judged
from residql.display.plots.axes import panel, shortened, span_of, widened
from residql.display.plots.cloud import POINTS_UP_TO, THINNED, BinnedCounts, known, merge_cells, taken
from residql.display.plots.columns import read_columns, single
from residql.display.plots.marks import Axis, Labels, Legend, Mark, Panel, Plot, Points
from residql.display.plots.registry import PLOTS
from residql.display.plots.variables import PlotGroups, apart, axis_for, places, trends
from residql.display.views.fit import modelled
from residql.engine.arrays import Floats, Integers
from residql.engine.fold import Summary
from residql.engine.influence import largest
from residql.engine.seeds import DEFAULT_SEED
from residql.errors import ResidqlError
from residql.formula.evaluate import Evaluator
from residql.formula.learn import learn
from residql.formula.resolve import columns_in, needs_of
from residql.formula.terms import label
from residql.model.fitted import Fitted
from residql.model.held_out import Audit, OutOfSample, is_held_out
from residql.model.model import Model
from residql.model.sample import Sample
from residql.syntax.expressions import Call, Expr
from residql.tables.block import Needs
from residql.tables.table import RowFilter, among
from residql.tables.values import Values
from residql.words import counted

ROW = Call("row", ())  # stands for the row number in `vs`
_LABELLED, _LONGEST_LABEL, _FEW_LEVELS = 3, 22, 100
# On rows that were not fitted, what else speaks of the picture for a concern.
_HELD_OUT = {
    "linearity": ("bias", "groups"),
    "omitted": ("linearity", "groups"),
    "variance": ("coverage",),
    "normality": ("coverage",),
    "independence": ("drift",),
}
Item = TypeVar("Item")
Reading = Callable[[Fitted], Floats]  # goes to wherever the blocks are, so it must not capture a scene
Placing = Callable[[Fitted], Points]


class Caption(NamedTuple):
    subtitle: str = ""
    verdict: str | None = None


class Measure(NamedTuple):
    """A number for each fitted row."""

    axis: Axis
    data: Floats  # on the sample; NaN where a row has none
    read: Reading | None = None  # None where only the sample has it


@dataclass(eq=False)
class Scene:
    """`vs` and `by` are resolved. `diagnosis` is a whole one, where the caller already has it.

    `owner` is the model that was asked about, where `model` is its chance of a positive amount.
    """

    model: Model
    vs: Expr | None = None
    by: Expr | None = None
    seed: int = DEFAULT_SEED
    reveal: bool = False
    diagnosis: Diagnosis | None = None
    level: float = 0.95
    owner: Model | None = None
    notes: list[str] = field(default_factory=list)
    _checked: dict[object, Diagnosis] = field(default_factory=dict)
    _crowds: list[tuple[Points, Placing | None]] = field(default_factory=list)

    def draw(self, kind: str) -> Plot:
        module, _, function = PLOTS[kind].builder.partition(":")
        return getattr(import_module(f"residql.display.plots.{module}"), function)(self)

    @cached_property
    def whole(self) -> "Scene":
        """On all the rows that were fitted: for `two_part`, zeros included."""
        if self.model.chance is None:
            return self
        return replace(self, model=self.model.chance, owner=self.model, _crowds=[])

    @property
    def subject(self) -> Model:
        return self.owner or self.model

    @cached_property
    def _clauses(self) -> list[Expr]:
        return [expr for expr in (self.vs, self.by) if expr and expr != ROW]

    @cached_property
    def needs(self) -> Needs:
        return needs_of(*self._clauses)

    @cached_property
    def evaluator(self) -> Evaluator:
        return learn(self._clauses, self.model.evaluator, self.model.rows)

    @cached_property
    def sample(self) -> Sample:
        """The model's own, unless `vs` or `by` looks back on rows that it does not hold."""
        sample = self.model.sample
        if sample.table is self.model.table or not self.needs.lookback:
            return sample
        return self.gathered(among(sample.fitted.rows))._replace(drawn=sample.drawn)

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

    def fold(self, job: Callable[[Fitted], Summary], merge: Callable[[Summary, Summary], Summary]) -> Summary:
        """Over every fitted row."""
        return self.model.fold(job, merge, self.needs) if self.sampled else job(self.fitted)

    def measure(self, axis: Axis, read: Reading) -> Measure:
        return Measure(axis, read(self.fitted), read)

    def uses(self, expr: Expr) -> bool:
        return set(columns_in(expr)) <= set(self.model.recipe.predictors)

    def values(self, expr: Expr) -> Values:
        return single(self.evaluator, expr, self.fitted.block)

    def variable(self, expr: Expr) -> Measure:
        if expr == ROW:
            return self.measure(Axis("row", "whole"), lambda fitted: fitted.rows.astype(np.float64))
        evaluator, values = self.evaluator, self.values(expr)
        axis = axis_for(label(expr), values.kind, values.present_levels())
        if self.sampled and 0 < len(axis.levels) <= _FEW_LEVELS:  # the sample may lack a rare one
            axis = read_columns(self.model.rows, [expr], None, evaluator).reader.axes[expr]
        found = self.measure(axis, lambda fitted: places(axis, evaluator(expr, fitted.block)))
        gaps = int(np.isnan(found.data).sum())
        if gaps == len(found.data):
            raise ResidqlError(f"`{label(expr)}` has no value in any fitted row", span=expr.span)
        if gaps:
            rows = "the rows" if self.sampled else counted(gaps, "row")
            self.notes.append(f"Left out {rows} where {label(expr)} has no value.")
        return found

    @cached_property
    def along(self) -> Measure:
        """What residuals are set against: `vs`, or else the fitted values on the scale where the model is linear."""
        if self.vs:
            return self.variable(self.vs)
        return self.measure(Axis(f"fitted {modelled(self.model)}"), lambda fitted: fitted.linear)

    @cached_property
    def residual(self) -> Measure:
        """Scaled, where the model expects some rows to vary more than others, so that an even band is always right."""
        self._note_part()
        if not (self.model.family.is_normal or self.model.exact):
            return self._quantile_residual
        if self.model.exact or np.allclose(self.fitted.whitened_residual, self.fitted.residual, rtol=1e-9, atol=0):
            return self.measure(Axis("residual"), lambda fitted: fitted.residual)
        self.notes.append("Residuals are scaled so that, if the model is right, they all have the same spread.")
        return self.measure(Axis("scaled residual"), lambda fitted: fitted.whitened_residual)

    def _note_part(self) -> None:
        if self.model.chance:
            self.notes.append(f"Residuals are those of the amount, in the {counted(self.model.n, 'positive row')}.")

    @cached_property
    def _quantile_residual(self) -> Measure:
        ties = self.model.family.discrete or self.model.family.name == "censored"
        drawn = " A seeded draw spreads out values that tie, so that they form no stripes." * ties
        self.notes.append(f"Quantile residuals are standard normal if the model is right.{drawn}")
        return self.measure(Axis("quantile residual"), lambda fitted: fitted.quantile_residual)

    @cached_property
    def normal(self) -> Measure:
        """Standard normal, if the model is right."""
        if not self.model.family.is_normal:
            return self.residual
        if is_held_out(self.model):  # leverage shrinks only a fitted row's residual
            return self.measure(Axis("standardized residual"), lambda fitted: fitted.quantile_residual)
        return self.standardized

    @property
    def misses(self) -> Floats:
        """The size of each residual, which chooses the rows to label in a plot that does not draw residuals."""
        return np.abs(self.fitted.whitened_residual)

    @cached_property
    def standardized(self) -> Measure:
        self._note_part()
        if not self.model.exact and (pinned := self.model.review.pinned).total:
            self.notes.append(f"Left out {pinned.named(self.model.table)}: at leverage 1 a residual says nothing.")
        return self.measure(Axis("standardized residual"), lambda fitted: fitted.influence.standardized)

    @cached_property
    def grouping(self) -> PlotGroups | None:
        if self.by and self.sampled:
            return read_columns(self.model.rows, [], self.by, self.evaluator).reader.grouping
        return PlotGroups.of(label(self.by), self.values(self.by)) if self.by else None

    @property
    def legend(self) -> Legend | None:
        return self.grouping.legend if self.grouping else None

    @cached_property
    def read_groups(self) -> Callable[[Fitted], Integers | None]:
        grouping, by, evaluator = self.grouping, self.by, self.evaluator
        return lambda fitted: grouping.codes(evaluator(by, fitted.block)) if grouping and by else None

    @cached_property
    def groups(self) -> Integers | None:
        return self.read_groups(self.fitted)

    def placing(self, x: Measure, y: Measure) -> Placing:
        """Any block's points, less those that have no place."""
        axis, across, up, groups = x.axis, x.read, y.read, self.read_groups
        assert across is not None and up is not None
        legend = self.legend
        return lambda own: known(apart(axis, Points(across(own), up(own), own.rows, groups(own)), legend))

    def scatter(
        self, x: Measure, y: Measure, sizes: Floats, trend: bool = True, weights: Floats | None = None
    ) -> list[Mark]:
        """The rows, their trend, and labels on those with the largest `sizes`."""
        rows, placed = self.fitted.rows, np.isfinite(x.data + y.data)
        unspread = Points(x.data, y.data, rows, self.groups)
        points = taken(apart(x.axis, unspread, self.legend), placed)
        if len(points.x) > POINTS_UP_TO or self.sampled:
            self._crowds.append((points, self.placing(x, y) if x.read and y.read else None))
        marks: list[Mark] = [points]
        if trend and not self.model.exact:
            drawn = placed & self.sample.drawn
            marks += trends(x.axis, taken(unspread, drawn), self.legend, None if weights is None else weights[drawn])
            if self.sampled and x.read:
                self.notes.append(f"Trends are from a sample of {drawn.sum():,} of the {self.model.n:,} rows.")
        return [*marks, self.labels(points, sizes[placed])]

    def labels(self, points: Points, sizes: Floats) -> Labels:
        assert points.rows is not None
        top = largest(np.where(sizes > 0, sizes, np.nan), min(_LABELLED, max(len(sizes) // 3, 1)))
        rows = points.rows[top].tolist()
        names = {row: shortened(name, _LONGEST_LABEL) for row, name in self.sample.table.labels(rows).items()}
        texts = tuple(f"{row} {names[row]}" if row in names else str(row) for row in rows)
        return Labels(points.x[top], points.y[top], texts, points.rows[top])

    def finding(self, *concerns: str, against: Sequence[Expr] = ()) -> Finding | None:
        """The gravest on these concerns, and among equals the first."""
        asked = (concerns, tuple(against))
        if is_held_out(self.subject):
            asked = ((), asked[1])
            concerns += tuple(also for concern in concerns for also in _HELD_OUT.get(concern, ()))
        if asked not in self._checked:
            self._checked[asked] = self.diagnosis or judged(self.subject, *asked, fixes=False)
        found = [own for concern in concerns for own in self._checked[asked].findings if own.concern == concern]
        if is_held_out(self.subject):  # a shift along what is drawn comes before one along anything else
            found.sort(key=lambda finding: finding.about != tuple(against))
        return min(found, key=lambda finding: VERDICTS.index(finding.verdict), default=None)

    def caption(self, *concerns: str, against: Sequence[Expr] = ()) -> Caption:
        """The first sentence of that finding."""
        if self.model.exact:
            return Caption("The fit is exact, so every residual is zero.")
        finding = self.finding(*concerns, against=against)
        return Caption(finding.headline, finding.verdict) if finding else Caption()

    def first_few(self, items: Sequence[Item], most: int) -> Sequence[Item]:
        if len(items) > most:
            self.notes.append(f"These are the first {most} of {len(items):,} panels; `vs COLUMN` chooses one.")
        return items[:most]

    def blank(self, title: str) -> Panel:
        return panel(title, Axis(""), Axis(""), [], "The fit is exact, so there is nothing to draw.")

    def plot(self, kind: str, *panels: Panel, facts: Mapping[str, float] | None = None) -> Plot:
        model, clouds = self.subject, self._clouds()
        if clouds and self.by:
            self.notes.append(THINNED)
        if model.spec.case_weights and kind not in ("effect", "binned", "calibration"):
            self.notes.append(f"Each row is drawn once, whatever its {model.spec.weighting} weight.")
        panels = tuple(
            widened(replace(own, marks=tuple(new for mark in own.marks for new in clouds.get(id(mark), [mark]))))
            for own in panels
        )
        notes = tuple(dict.fromkeys([*(model.notes if isinstance(model, OutOfSample) else ()), *self.notes]))
        return Plot(kind, _title(model), panels, legend=self.legend, facts=facts or {}, notes=notes)

    def _clouds(self) -> dict[int, list[Mark]]:
        """What stands in for each crowd of points. One pass over the rows serves every panel."""
        crowds = [(points, place, span_of(points.x), span_of(points.y)) for points, place in self._crowds]
        jobs = [(place, across, up) for _, place, across, up in crowds if place]
        grids = iter(
            self.fold(lambda own: [BinnedCounts.of(job(own), x, y) for job, x, y in jobs], merge_cells) if jobs else []
        )
        drawn = self.fitted.rows[self.sample.drawn]
        return {
            id(points): (next(grids) if place else BinnedCounts.of(points, across, up)).marks(
                taken(points, np.isin(points.rows, drawn))  # type: ignore[arg-type]
            )
            for points, place, across, up in crowds
        }


def _title(model: Model) -> str:
    if isinstance(model, OutOfSample):
        return f"{model.name}: {model.formula}, {model.judged_on}"
    if isinstance(model, Audit):
        return f"{model.name}: audit of {model.formula}"
    clauses = (f" {word} {text}" for word, text in model.spec.clause_texts().items() if text)
    return f"{model.name}: {model.formula}{''.join(clauses)}"
