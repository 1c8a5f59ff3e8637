"""Each row's residual SD: what the model says, times whatever more the spread search found."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats, Mask
from residql.engine.fold import Summary, fold_over
from residql.engine.lazy import cached
from residql.formula.terms import label
from residql.model.estimators.variance import ModelledVariance
from residql.model.fitted import Fitted
from residql.model.model import Model
from residql.predict.levels import error_sd, knows_groups, level_share
from residql.predict.residuals import counts_of
from residql.search.evidence import evidence_of
from residql.search.rows import cases_of, once_per_model
from residql.search.spread import (
    FEWEST_DF,
    Spread,
    drivers_of,
    model_spread,
    part_for,
    sampling_weights,
    strongest_trend,
)
from residql.search.spread_fit import Squares, bounded, refitted, with_levels_refitted
from residql.search.spread_model import LevelEffects, SpreadModel, SpreadTerm
from residql.tables.block import Block
from residql.words import listing

_CAP = 4.0  # SDs
_BY_CHANCE = 10.0  # a score statistic that one needless slope seldom reaches
_LEAST_LEFT = 0.01  # a share of an error's variance that is too small to matter


class RowSpread(NamedTuple):
    typical: float  # the root mean square of the model's own SD
    follows_model: bool = False
    learned: SpreadModel = SpreadModel()  # of the multiplier
    follows_levels: bool = False  # whether it allows for the error in each row's absorbed or random levels

    @property
    def is_even(self) -> bool:
        return not (self.follows_model or self.follows_levels or self.learned.follows)

    def own(self, model: Model, block: Block) -> Floats:
        """The SD that the model gives. A row whose weight is unknown is taken to be typical."""
        if not self.follows_model:
            return np.full(len(block), self.typical)
        own = error_sd(model, block)
        return np.where(np.isfinite(own), own, self.typical)

    def of_errors(self, model: Model, block: Block, linear: Floats) -> Floats:
        own = self.own(model, block)
        return (
            own * self.learned.sd(self.learned.inputs(model.evaluator, block, linear)) if self.learned.follows else own
        )

    def of_residuals(self, model: Model, fitted: Fitted) -> Floats:
        return self.of_errors(model, fitted.block, fitted.linear) * self.for_levels(model, fitted.block)[0]

    def sd(self, model: Model, block: Block, linear: Floats) -> Floats:
        """That a mean is smeared with."""
        return self.of_errors(model, block, linear) * self.for_levels(model, block)[1]

    def for_levels(self, model: Model, block: Block) -> tuple[Floats | float, Floats | float]:
        """The SD of a residual, and that to smear with, each over the SD of the row's error.

        A level takes up part of its rows' errors. An absorbed one keeps that part, which already raises the inverted
        fit, so less is left to smear. A random one is a conditional mean, so its doubt is still to be smeared.
        """
        if not self.follows_levels:
            return 1.0, 1.0
        share = level_share(model, block)
        left = np.sqrt(np.maximum(1 - share, _LEAST_LEFT))
        return left, left if model.spec.absorbed else np.sqrt(1 + share)

    def with_columns(self, model: Model, block: Block, linear: Floats) -> tuple[Floats, Floats, Floats]:
        """The model's SD, its multiplier, and the columns of the log variance whose slopes are uncertain."""
        learned = self.learned
        columns = learned.columns(learned.inputs(model.evaluator, block, linear))
        multiplier = columns[0]
        if learned.follows:
            logs = learned.slopes @ columns
            held = np.clip(logs, *learned.bounds)
            multiplier = np.exp(held / 2)
            # A row that is held at a bound stands for the nearer row at which the bound is reached.
            if len(past := np.flatnonzero(held != logs)):
                columns[1:, past] *= np.clip((held[past] - learned.constant) / (logs[past] - learned.constant), 0, 1)
        if self.follows_model and isinstance(model.method, ModelledVariance):
            columns = np.concatenate([columns, np.nan_to_num(model.method.columns(block).T[1:])])
        return self.own(model, block), multiplier, columns

    def names(self, model: Model) -> str:
        """What it follows."""
        names = ["the fitted value" if expr is None else label(expr) for expr in self.learned.follows]
        if self.follows_model:
            names.insert(0, "the model's variance" if isinstance(model.method, ModelledVariance) else "the weights")
        if self.follows_levels and model.factors:
            names.append(f"the number of rows in each level of {listing(model.factors.names)}")
        return listing(names)


class Spreads:
    """The spreads that a model's predictions might take."""

    def __init__(self, model: Model) -> None:
        self._model, self._cases = model, cases_of(model)
        own = error_sd(model, self._cases.block)[self._cases.drawn]
        self.pooled = RowSpread(float(np.sqrt(np.mean(own**2))), follows_levels=knows_groups(model))
        uneven = bool(model.spec.absorbed and np.ptp(level_share(model, self._cases.block)) > _LEAST_LEFT)
        self.modelled = self.pooled._replace(
            follows_model=bool(own.max() > own.min() * (1 + 1e-9)), follows_levels=uneven or knows_groups(model)
        )
        self._sampling = sampling_weights(self._cases)
        self._searches: dict[float, tuple[RowSpread, SpreadTerm | None]] = {}

    @cached
    def test(self) -> Spread:
        """The one that `check` grades."""
        return evidence_of(self._model).spread

    def searched(self, gate: float) -> RowSpread:
        """With the test's likeliest driver, and further parts whose p-values are under `gate`."""
        if gate not in self._searches:
            first, drivers = self.test.trends[0], drivers_of(self._cases)
            found = model_spread(self.residuals, self.used, first, drivers, gate, weights=self._sampling)
            # Of threads that race, the first is kept, since `with_selection_error` finds a spread by its identity.
            self._searches.setdefault(gate, (self._on_all_rows(found.model), found.passed_over))
        return self._searches[gate][0]

    def holds_in_all_rows(self, spread: RowSpread) -> bool:
        """Whether a spread that a sample chose still varies by more than chance once every row has sized it."""
        if not self._cases.is_sample:
            return True
        logs = spread.learned.unbounded(self._squares(spread.learned, self._sampled).inputs)
        return bool(self._model.observations * logs.var() / 2 > _BY_CHANCE)

    def clear(self, gate: float, ratio: float) -> RowSpread | None:
        """The spread of the residuals as they stand, whatever its cause, if it is this clear and varies this much.

        It discounts outliers, which would otherwise widen the part of the table that they happen to fall in.
        """
        drivers = drivers_of(self._cases)
        if not drivers or self._model.df_residual < FEWEST_DF:
            return None
        if (first := strongest_trend(self.residuals, self.used, drivers, weights=self._sampling)).p_value >= gate:
            return None
        found = model_spread(self.residuals, self.used, first, drivers, gate, _CAP, self._sampling)
        if found.ratio < ratio:
            return None
        # A sample fixes a few slopes well enough for a range, but may lack some of a category's levels.
        by_level = any(isinstance(part, LevelEffects) for part in found.model.parts)
        return self._on_all_rows(found.model, _CAP) if by_level else self.modelled._replace(learned=found.model)

    @cached
    def used(self) -> Mask:
        return self._cases.drawn & ~self._cases.fitted.influence.pinned

    @cached
    def weights(self) -> Floats:
        """Of the search's cases, among which a row with a frequency is already repeated."""
        return np.ones(len(self.used)) if self._sampling is None else self._sampling

    @cached
    def residuals(self) -> Floats:
        """Of the search's cases, over the SD that the model and their leverage give them."""
        fitted = self._cases.fitted
        return (
            fitted.residual
            / self.modelled.own(self._model, fitted.block)
            / np.sqrt(one_minus_h_of(self._model, fitted))
        )

    def with_selection_error(self, spread: RowSpread) -> RowSpread:
        """The same spread, with the likeliest part that was passed over at slopes of 0.

        Those slopes' uncertainty then enters the intervals, which would otherwise treat the choice as certain.
        """
        searches = (part for found, part in list(self._searches.values()) if found is spread)
        part = next(searches, part_for(self.test.trends[0]) if self.test.trends else None)
        if part is None:
            return spread
        learned = spread.learned._replace(parts=(*spread.learned.parts, part))
        if isinstance(part, LevelEffects):
            shrunk = with_levels_refitted(learned, fold_over(self._squares(learned, self._sampled))).parts[-1]
            learned = learned._replace(parts=(*learned.parts[:-1], part._replace(ridge=shrunk.ridge)))
        return spread._replace(learned=learned)

    @cached
    def _sampled(self) -> Fitted:
        sample = self._model.sample
        return sample.fitted if sample.drawn.all() else self._model.fitted(sample.fitted.block.where(sample.drawn))

    def _squares(self, learned: SpreadModel, fitted: Fitted, cap: float = np.inf) -> Squares:
        """Rows at leverage 1 are left out, since their residuals say nothing."""
        inputs = learned.inputs(self._model.evaluator, fitted.block, fitted.linear)
        squares = (fitted.residual / self.modelled.own(self._model, fitted.block)) ** 2
        squares = squares / one_minus_h_of(self._model, fitted) + 1e-8
        if cap < np.inf:
            squares = np.minimum(squares, (cap * learned.sd(inputs)) ** 2)
        kept = ~pinned if (pinned := fitted.influence.pinned).any() else slice(None)
        frequencies = None if fitted.design.case_weights is None else fitted.design.case_weights[kept]
        if self._sampling is not None:
            frequencies = frequencies * self._sampling[0] / counts_of(self._cases.fitted)[0]
        return Squares({expr: values[kept] for expr, values in inputs.items()}, squares[kept], frequencies)

    def _on_all_rows(self, learned: SpreadModel, cap: float = np.inf) -> RowSpread:
        """The sample chose the parts. Every row, and so every level, gives their sizes."""
        if not self._cases.is_sample:
            return self.modelled._replace(learned=learned)
        every = {variable.base: variable.levels for variable in self._model.recipe.variables}
        parts = [
            _with_levels(part, every.get(part.expr, ())) if isinstance(part, LevelEffects) else part
            for part in learned.parts
        ]
        start = learned._replace(parts=tuple(parts))

        def blocks(job: Callable[[Squares], Summary], merge: Callable[[Summary, Summary], Summary]) -> Summary:
            return self._model.fold(lambda fitted: job(self._squares(start, fitted, cap)), merge)

        learned = refitted(start, blocks)
        return self.modelled._replace(learned=bounded(learned, self._squares(learned, self._sampled).inputs))


def one_minus_h_of(model: Model, fitted: Fitted) -> Floats:
    """One less each row's leverage, to which a random level adds its own."""
    one_minus_h = fitted.influence.one_minus_h
    return one_minus_h * (1 - level_share(model, fitted.block)) if knows_groups(model) else one_minus_h


def _with_levels(part: LevelEffects, levels: tuple[str, ...]) -> LevelEffects:
    """Further levels go last, since a product of this part keeps the positions that it had."""
    known = set(part.levels)
    more = tuple(level for level in levels if level not in known)
    return part._replace(levels=part.levels + more, slopes=np.append(part.slopes, np.zeros(len(more))))


@once_per_model
def spreads_of(model: Model) -> Spreads:
    return Spreads(model)
