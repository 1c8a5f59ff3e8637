"""The one sample of a model's rows that every search reads, and the one list of its predictors.

Matrices here and in the rest of `search/` have a row for each column of the design.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import wraps
from typing import TypeVar

import numpy as np
from scipy import special

from residql.engine.arrays import EPSILON, Floats, Integers, Mask
from residql.engine.fold import add
from residql.engine.influence import largest
from residql.engine.lazy import cached
from residql.engine.moments import Extent
from residql.engine.seeds import uniform_by_number
from residql.formula.coding import Variable
from residql.formula.learn import column_fold
from residql.formula.resolve import columns_in, needs_of
from residql.formula.terms import label
from residql.model.levels import some_levels
from residql.model.model import Model
from residql.model.sample import WHOLE_UP_TO, Sample
from residql.search.levels import AbsorbedCodes
from residql.search.samples import ROWS_A_LEVEL, in_whole_levels, repeated
from residql.syntax.expressions import Binary, Call, Expr, Name
from residql.tables.table import Table, among
from residql.tables.values import Kind, Values, spelled
from residql.words import number

Found = TypeVar("Found")

_WORK = 1e9  # rows times columns squared
_RUN = 40
_EXTREMES = 40
_DRAWS = 5  # a seed
_BY_DRAW = 2.8  # SDs


def once_per_model(search: Callable[[Model], Found]) -> Callable[[Model], Found]:
    """Keeps the result on the model, so that `check`, `smear` and `improve` share one search."""

    @wraps(search)
    def remembered(model: Model) -> Found:
        if search.__name__ not in vars(model):
            vars(model).setdefault(search.__name__, search(model))  # so threads that race share the first
        found: Found = vars(model)[search.__name__]
        return found

    return remembered


def ranks_of(values: Floats) -> Floats:
    """Between 0 and 1, with ties sharing their middle."""
    order = np.argsort(values)
    ordered, size = values[order], len(values)
    places = np.arange(0.5, size)
    if not (fresh := ordered[1:] != ordered[:-1]).all():
        edges = np.flatnonzero(np.concatenate([[True], fresh, [True]]))
        places = np.repeat((edges[:-1] + edges[1:]) / 2, np.diff(edges))
    ranks = np.empty(size)
    ranks[order] = places / size
    return ranks


def some_runs(rows: Integers, wanted: float) -> Mask:
    """About this many of the rows, in runs of neighbours, so that serial correlation can still be seen."""
    return uniform_by_number(rows // _RUN, seed=2) < wanted / len(rows)


@dataclass(frozen=True, eq=False)
class Explanatory:
    """A column that residuals can be set against: numbers, or positions in `levels`. Nothing is missing."""

    expr: Expr | None  # None for the fitted values
    values: Floats
    levels: tuple[str, ...] = ()
    kind: Kind = "number"

    @classmethod
    def of(cls, expr: Expr, values: Values) -> "Explanatory":
        """A gap becomes a level of its own, or the median."""
        gaps = values.absent
        if values.kind in ("text", "boolean"):
            categories = values.as_categories()
            names = (*categories.levels, "missing")
            codes = np.where(gaps, len(names) - 1, categories.data).astype(np.int64)
            present = np.bincount(codes) > 0
            levels = tuple(names[at] for at in np.flatnonzero(present).tolist())
            return cls(expr, (np.cumsum(present, dtype=np.float64) - 1)[codes], levels, values.kind)
        data = values.data
        if gaps.any():
            data = np.where(gaps, 0.0 if gaps.all() else np.median(data[~gaps]), data)
        return cls(expr, data, kind=values.kind)

    @cached
    def name(self) -> str:
        return "the fitted value" if self.expr is None else label(self.expr)

    @cached
    def columns(self) -> tuple[str, ...]:
        return () if self.expr is None else columns_in(self.expr)

    @cached
    def codes(self) -> Integers:
        """Each row's level, or for a number the position of its value among the distinct ones."""
        return self.values.astype(np.int64) if self.levels else np.unique(self.values, return_inverse=True)[1]

    @cached
    def ranks(self) -> Floats:
        return ranks_of(self.values)

    @cached
    def ordered(self) -> Floats:
        return np.sort(self.values)

    @cached
    def distinct(self) -> int:
        return len(self.levels) or 1 + int(np.count_nonzero(self.ordered[1:] != self.ordered[:-1]))

    @cached
    def standard(self) -> Floats:
        """With mean 0 and SD 1."""
        centred = self.values - self.values[0]
        centred -= centred.sum() / len(centred)
        return centred / (np.sqrt(centred @ centred / len(centred)) or 1.0)

    @cached
    def contrasts(self) -> Floats:
        """The standardised number, or a centred indicator of each level but the first."""
        if not self.levels:
            return self.standard[None, :]
        indicators = self.codes == np.arange(1, len(self.levels))[:, None]
        return indicators - indicators.mean(axis=1, keepdims=True)

    def quantiles(self, shares: Floats) -> Floats:
        return self.ordered[np.rint(shares * (len(self.values) - 1)).astype(np.int64)]

    def spelled_at(self, position: int) -> str:
        value = float(self.values[position])
        if self.levels:
            return self.levels[int(value)]
        return spelled("date", value) if self.kind == "date" else number(value, 3)


def predictor_of(variable: Variable) -> Expr | None:
    """`x` for `x^2` and `spline(x, 3)` too. None for any other variable of several columns, such as a season."""
    expr = variable.base
    if not variable.labels:
        return expr
    return expr.arguments[0] if isinstance(expr, Call) and expr.function in ("spline", "smooth") else None


class Cases:
    """Some fitted rows, as arrays. Patterns are estimated on the `drawn` ones; the rest are here for being extreme."""

    def __init__(self, model: Model, sample: Sample, chosen: Mask | None = None) -> None:
        """`chosen` picks some of the sample's rows."""
        fitted, drawn = sample.fitted, sample.drawn
        self.sample, self.places = sample, np.arange(len(fitted))  # where these rows are in the sample
        if chosen is not None:
            fitted, drawn, self.places = model.fitted(fitted.block.where(chosen)), drawn[chosen], self.places[chosen]
        self.model, self.fitted, self.block, self.rows, self.drawn = model, fitted, fitted.block, fitted.rows, drawn
        self.size = int(drawn.sum())
        self.root_weights = fitted.root_weights
        self.whole_groups: Explanatory | None = None  # if the sample was drawn a group at a time
        self._predictors: dict[Expr, Explanatory] = {}

    @property
    def is_sample(self) -> bool:
        return self.size < self.model.observations

    @cached
    def x(self) -> Floats:
        """The model's columns, whitened."""
        return self.fitted.whitened_x.T

    @cached
    def residual(self) -> Floats:
        """Whitened, in units of the model's sigma."""
        return self.fitted.whitened_residual / self.model.sigma

    @cached
    def effects(self) -> AbsorbedCodes | None:
        """In a sample, a factor whose levels it holds only a few rows of keeps the levels that all the rows gave it."""
        if not self.model.spec.absorbed:
            return None
        codes, every = self.fitted.design.codes, AbsorbedCodes.of(self.fitted.design.codes, self.root_weights)
        if not self.is_sample:
            return every
        assert self.model.factors is not None
        held = np.array(every.sizes) * ROWS_A_LEVEL < len(codes)
        held[np.argmax(self.model.factors.sizes)] = True
        return AbsorbedCodes.of(codes[:, held], self.root_weights)

    @property
    def has_constant(self) -> bool:
        return self.model.estimate.constant is not None or bool(self.model.spec.absorbed)

    @cached
    def spread(self) -> Floats:
        """Sigma over the root of each row's weight, as the family's distribution takes it."""
        return self.model.spread(self.block)

    @cached
    def is_binary(self) -> bool:
        """Whether each row is one trial of a logistic model, so that its mean says all that there is to say of it."""
        return self.model.family.name == "binomial" and bool((self.spread > 0.8).all())

    @cached
    def information(self) -> float:
        """Up to 1: what a row tells of its linear predictor, against a measurement with the logistic's variance.

        Rare events leave so much noise that a fault which doubles their rate is a small share of it.
        """
        if not self.model.family.discrete or self.root_weights is None:
            return 1.0
        return min(float(np.mean(self.root_weights**2)) / self.model.sigma**2 * np.pi**2 / 3, 1.0)

    @cached
    def scores(self) -> Floats:
        """Residuals that are normal if the model's family is right."""
        return self.residual if self.model.family.is_normal else self.scores_at(self.fitted.linear)

    def scores_at(self, linear: Floats) -> Floats:
        """Quantile residuals about this linear predictor. No row is put far out by its draw alone."""
        below, most = self.model.family.cumulative(self.fitted.observed, linear, self.spread)
        drawn, middle = (
            special.ndtri(np.clip(below + share * (most - below), EPSILON, 1 - EPSILON))
            for share in (uniform_by_number(np.arange(len(linear)), _DRAWS), 0.5)
        )
        return np.clip(drawn, np.minimum(middle, -_BY_DRAW), np.maximum(middle, _BY_DRAW))

    @cached
    def response(self) -> Floats:
        """In its own units."""
        return self.model.evaluator.numbers(self.model.response.expr, self.block).data

    @cached
    def predictors(self) -> tuple[Explanatory, ...]:
        """Each thing that the terms are made from, once."""
        found: dict[Expr, Explanatory] = {}
        for variable in self.model.recipe.variables:
            if (expr := predictor_of(variable)) is not None and expr not in found:
                read = self.model.evaluator if variable.levels else self.model.evaluator.numbers
                found[expr] = Explanatory.of(expr, read(expr, self.block))
        self._predictors |= found
        return tuple(predictor for predictor in found.values() if np.ptp(predictor.values))

    @cached
    def numbers(self) -> tuple[Explanatory, ...]:
        return tuple(predictor for predictor in self.predictors if not predictor.levels)

    @cached
    def linear(self) -> Explanatory:
        """The linear predictor."""
        return Explanatory(None, self.fitted.linear)

    @cached
    def unused(self) -> tuple[Explanatory, ...]:
        """The table's other columns, less any that share a source with the response or are mostly gaps."""
        model, table, spec = self.model, self.model.table, self.model.spec

        def sources(*names: str) -> set[str]:
            return set(table.stored(needs_of(*map(Name, names))).columns) if table.derived else set(names)

        response, used = sources(*columns_in(spec.formula.left)), {*model.needs.columns, *table.index}
        columns = (
            own for own in table.columns.values() if own.name not in used and (own.convertible or not own.defect)
        )
        # Numbers with a stray word among them, such as the id 136A, can still name groups.
        exprs = (
            Call("text", (Name(own.name),)) if own.defect else Name(own.name)
            for own in columns
            if response.isdisjoint(sources(own.name))
        )
        found = (self.predictor(expr) for expr in exprs if self.values(expr).absent.mean() <= 0.5)
        return tuple(own for own in found if np.ptp(own.values) and len(own.levels) < len(self.rows))

    @cached
    def table(self) -> Table:
        """The drawn rows, in memory, on which a revised spec can be fitted."""
        table = self.sample.table
        rows = np.unique(self.rows[self.drawn])
        return replace(table, filters=(*table.filters, among(rows))) if len(rows) < self.model.n else table

    def thinned(self, wanted: float) -> "Cases":
        """About this many of the drawn rows, or these same cases if they are not many more."""
        if self.size <= 1.5 * wanted:
            return self
        chosen = np.zeros(len(self.sample.fitted), dtype=bool)
        some = some_runs(self.rows[self.drawn], wanted)
        if self.model.spec.weighting == "frequency":
            some = uniform_by_number(self.places[self.drawn]) < wanted / self.size
        elif self.effects and max(self.effects.sizes) * ROWS_A_LEVEL > wanted:
            some = uniform_by_number(self.effects.largest[self.drawn], _DRAWS + 1) < wanted / self.size
        chosen[self.places[self.drawn]] = some
        return Cases(self.model, self.sample, chosen)

    def values(self, expr: Expr) -> Values:
        if isinstance(expr, Binary) and expr.operator == ":":  # crossed groups
            first, second = (self.values(own).as_categories() for own in expr.children)
            return Values("number", first.data * len(second.levels) + second.data).as_categories()
        values = self.model.evaluator(expr, self.block)
        return values if values.data.ndim == 1 else self.model.evaluator.numbers(expr, self.block)

    def predictor(self, expr: Expr) -> Explanatory:
        """The same object each time, so that predictors compare by identity."""
        self.predictors  # noqa: B018
        if expr not in self._predictors:
            self._predictors[expr] = Explanatory.of(expr, self.values(expr))
        return self._predictors[expr]

    def known(self, *predictors: Explanatory | None) -> Mask:
        """Rows that have a value of each of these."""
        gaps = [self.values(own.expr).absent for own in predictors if own and own.expr]
        return np.asarray(~np.any(gaps, axis=0))

    def weighted(self, columns: Floats) -> Floats:
        return columns if self.root_weights is None else columns * self.root_weights

    def whitened(self, columns: Floats) -> Floats:
        """New columns on the scale of `x`: weighted, and less any dependence that the model itself removes."""
        if self.model.spec.estimator_name not in ("random", "ar1"):
            return self.weighted(columns)
        return self.model.method.whiten_new(self.fitted.design, columns.T, self.root_weights).T

    def unweighted(self, residuals: Floats) -> Floats:
        """From the scale of `residual` to that of the linear predictor."""
        return self.model.sigma * (residuals if self.root_weights is None else residuals / self.root_weights)

    def extent(self, expr: Expr) -> Extent:
        """Over every fitted row, since a transform must hold for rows that the search does not see."""
        model = self.model
        seen = model.recipe.variable_summaries.get(expr)
        if seen and seen.kind != "text" and not seen.width:
            return seen.extent
        return column_fold(expr, model.evaluator, model.rows)(Extent.of, Extent.merge)

    def complete(self, expr: Expr) -> bool:
        """Whether every fitted row has a value, so that a model which uses it loses none."""
        if isinstance(expr, Call) and expr.function == "season":  # several columns, with the gaps of its time
            expr = expr.arguments[0]
        if isinstance(expr, Binary) and expr.operator == ":":
            return all(map(self.complete, expr.children))
        if self.values(expr).absent.any():
            return False
        model, evaluator = self.model, self.model.evaluator
        if not self.is_sample or set(columns_in(expr)) <= set(model.recipe.predictors):
            return True
        return not model.rows.fold(lambda block: int(evaluator(expr, block).absent.sum()), add, needs_of(expr))

    def own_column(self, expr: Expr | None) -> int | None:
        """The row of `x` that holds a number's main effect."""
        kept = self.model.estimate.solved.solution.kept.tolist()
        starts = (term.start for term in self.model.recipe.terms if term.exprs == (expr,))
        return next((kept.index(start) for start in starts if start in kept), None)


@once_per_model
def cases_of(model: Model) -> Cases:
    """The model's sample, thinned further where the model is so wide that regressing on all of it would be slow."""
    width = max(len(model.coefficients), 1)
    affordable = max(_WORK / width**2, 4 * width)
    if model.spec.weighting == "frequency":
        return Cases(model, repeated(model, min(WHOLE_UP_TO, affordable)))
    if model.factors and (by_level := in_whole_levels(model)):
        cases = Cases(model, by_level)
        cases.whole_groups = cases.predictor(model.spec.absorbed[np.argmax(model.factors.sizes)])
        return cases
    sample, some = model.sample, some_levels(model)
    if len(sample.fitted) <= 1.5 * affordable and not some:
        return Cases(model, sample)
    drawn = some.rows if some else sample.drawn & some_runs(sample.fitted.rows, affordable)
    chosen, influence = drawn.copy(), sample.fitted.influence
    for sizes in (np.abs(influence.standardized), influence.cooks_distance, influence.leverage):
        chosen[largest(sizes, _EXTREMES)] = True
    return Cases(model, sample._replace(drawn=drawn), chosen)
