"""A `Fit` is all that was estimated, as plain data. A `Model` is a fit and the table that it was fitted on."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import polars as pl

from residql.engine.arrays import Floats, Integers
from residql.engine.covariance import Covariance
from residql.engine.fold import Summary
from residql.engine.indicated import kept_columns
from residql.formula.function import Function
from residql.formula.recipe import RowReason
from residql.formula.resolve import needs_of
from residql.formula.transforms import Chain
from residql.model.effects import Effects
from residql.model.equation import Equation
from residql.model.family import Family
from residql.model.fitted import Fitted
from residql.model.method import Estimate, Method
from residql.model.problem import Problem
from residql.model.review import Review
from residql.model.sample import WHOLE_UP_TO, Sample, in_sample
from residql.model.standard_errors import Sandwich
from residql.tables.block import Block, Needs
from residql.tables.rows import Rows
from residql.tables.table import RowFilter, Table
from residql.words import listing


class NewRows(NamedTuple):
    x: Floats  # the columns that have coefficients; NaN in a row that cannot be predicted
    linear: Floats
    obstacles: list[RowReason]  # why
    codes: Integers | None = None  # of the rows' absorbed or random levels; -1 for one that was not fitted


@dataclass(frozen=True, eq=False)
class Fit(Equation):
    """Works in its own basis: the recipe's shifted columns, less any that repeat. `to_terms` leads back to users'."""

    estimate: Estimate
    covariance: Covariance  # with the standard errors that were asked for
    sandwich: Sandwich | None
    lam: float | None  # Box-Cox's, if it was estimated
    log_likelihood: float  # in the response's own units; NaN where there is none
    notes: tuple[str, ...]
    chance: "Fit | None" = field(default=None, kw_only=True)  # of a positive amount, where this fit is of those alone
    smearings: dict[Any, Any] = field(default_factory=dict, kw_only=True)  # learned when a mean is first asked for

    @property
    def formula(self) -> str:
        return self.spec.formula_text

    @property
    def functions(self) -> Mapping[str, Function]:
        return self.evaluator.functions

    @property
    def method(self) -> Method:
        return self.estimate.method

    @property
    def family(self) -> Family:
        return self.method.family

    @property
    def effects(self) -> Effects | None:
        """The levels of `factors`."""
        return self.estimate.solved.effects

    def for_new_groups(self) -> Self:
        """The model that takes every row to be of a group that its random intercept has not seen."""
        if self.spec.absorbed or not self.effects:
            return self
        estimate = self.estimate._replace(solved=self.estimate.solved._replace(effects=None))
        learned = self.smearings.setdefault("new groups", {})
        return replace(self, estimate=estimate, recipe=replace(self.recipe, groups=()), smearings=learned)

    @property
    def df_residual(self) -> float:
        return self.observations - self.estimate.solved.df

    @property
    def sigma(self) -> float:
        return self.estimate.sigma

    @property
    def exact(self) -> bool:
        return self.estimate.exact

    @property
    def ordinary(self) -> bool:
        """Whether this is least squares with fixed weights, for which the classical algebra is exact."""
        return self.method.ordinary and not (self.spec.case_weights or self.chance)

    @cached_property
    def coefficients(self) -> Floats:
        return self.estimate.solved.coefficients[self.estimate.solved.solution.kept]

    @cached_property
    def to_terms(self) -> Floats:
        return self.estimate.solved.to_terms(self.recipe)

    @cached_property
    def scale(self) -> Chain:
        """From the response's own units to the linear predictor."""
        return Chain(self.response.transform.steps + self.family.link.steps)

    @property
    def estimand(self) -> Literal["mean", "median", "robust"]:
        """What `scale.inverse` of the linear predictor estimates."""
        return "median" if self.response.transform.bends and self.method.centre == "mean" else self.method.centre

    @property
    def parameters(self) -> float:
        own = self.estimate.solved.df + self.method.parameters + (self.lam is not None)
        return own + (self.chance.parameters if self.chance else 0)

    def fitted(self, block: Block) -> Fitted:
        """The residuals and influence of a block of the fitted rows."""
        return Fitted(self.design(block), self.estimate, self.df_residual)

    def new_rows(self, block: Block) -> NewRows:
        """Replays the recipe on any rows that have its columns."""
        solved = self.estimate.solved
        full, codes = self.recipe.matrix(block), self.codes(block)
        linear = self.linear(block, kept_columns(full, solved.solution.kept), self.coefficients)
        obstacles, lost = [], np.zeros(len(block), dtype=bool)
        offset = self.recipe.offset(block)
        if not np.isfinite(full.sum() + (0 if offset is None else offset.sum())):
            lost |= ~np.isfinite(full).all(axis=1) | (False if offset is None else ~np.isfinite(offset))
            obstacles = self.recipe.obstacles(block)
            if (huge := lost & ~np.any([rows for rows, _ in obstacles], axis=0)).any():
                obstacles.append((huge, "its values are too large to compute with"))
        floor: Floats | float = 0.0
        if self.effects and self.factors and codes is not None:
            full, linear = self.effects.swept(codes, full), linear + self.effects.of(codes)
            if self.effects.magnitudes is not None:
                floor, unseen = 10 * self.effects.magnitudes[solved.dropped], (codes < 0).any(axis=1)
                obstacles += self.factors.obstacles(self.evaluator, block, codes)
                if (apart := self.effects.unlinked(codes) & ~unseen).any():
                    obstacles.append((apart, f"no fitted rows link these levels of {listing(self.factors.names)}"))
                lost |= unseen | apart
        x = kept_columns(full, solved.solution.kept)
        x[lost] = np.nan
        if len(solved.dropped):
            repeats, own = solved.solution.repeats, full[:, solved.dropped]
            typical = np.linalg.norm(solved.solution.root, axis=0) / np.sqrt(self.n)
            sizes = np.abs(own) + (np.abs(x) + typical) @ np.abs(repeats) + floor
            beyond = (np.abs(own - x @ repeats) > 1e-6 * sizes) & ~lost[:, None]
            for column in np.flatnonzero(beyond.any(axis=0))[:20]:
                name = self.recipe.names[solved.dropped[column]]
                obstacles.append((beyond[:, column], f"no fitted row is like this one, so {name} has no estimate"))
            lost |= beyond.any(axis=1)
            x[lost] = np.nan
        linear[lost] = np.nan
        return NewRows(x, linear, obstacles, codes)

    def codes(self, block: Block) -> Integers | None:
        """Each row's absorbed or random levels, where those are part of its prediction."""
        return self.factors.codes(self.evaluator, block) if self.factors and self.effects else None

    def level_variance(self, codes: Integers | None) -> Floats | float:
        """What the error of each row's levels adds to the variance of its linear predictor."""
        if codes is None or self.effects is None:
            return 0.0
        return self.sigma**2 * self.effects.variance.of_rows(codes)

    @cached_property
    def spread_needs(self) -> Needs:
        return self.method.needs | needs_of(*self.recipe.groups, *filter(None, [self.spec.weights]))

    def spread(self, block: Block) -> Floats:
        """The SD of a new value as the model gives it, for `family.new_value_limits`. Reads `spread_needs`."""
        own = self.method.relative_spread(block, self.weights(block))
        if self.method.between:
            codes = self.codes(block)
            own = np.sqrt(own**2 + self.method.between * (True if codes is None else codes[:, 0] < 0))
        return self.sigma * own


@dataclass(frozen=True, eq=False)
class Model(Fit):
    name: str
    table: Table
    filters: tuple[RowFilter, ...]  # together they keep the rows that were fitted
    review: Review
    chance: "Model | None" = field(default=None, kw_only=True)

    @property
    def fit(self) -> Fit:
        return replace(Fit(**self.fields_of(Fit)), chance=self.chance and self.chance.fit)

    @property
    def whole(self) -> "Model":
        """The part that was fitted on all the rows: for `two_part`, the chance."""
        return self.chance or self

    @cached_property
    def problem(self) -> Problem:
        return Problem(**self.fields_of(Equation), table=self.table, filters=self.filters, notes=())

    @property
    def statement(self) -> str:
        return self.spec.statement(self.table)

    @property
    def rows(self) -> Table:
        """The table, restricted to the fitted rows."""
        return self.problem.rows

    def fold(
        self, job: Callable[[Fitted], Summary], merge: Callable[[Summary, Summary], Summary], also: Needs | None = None
    ) -> Summary:
        """Over every fitted row, in blocks that may be empty. `also` is whatever else the job reads."""
        estimate, df = self.estimate, self.df_residual
        return self.problem.fold(lambda design: job(Fitted(design, estimate, df)), merge, also)

    def emit(self, job: Callable[[Fitted], pl.DataFrame], also: Needs | None = None) -> Rows:
        """Output with one row for each fitted row."""

        def on_block(block: Block) -> pl.DataFrame:
            return pl.concat([job(self.fitted(piece)) for piece in self.pieces(block)])

        return self.rows.emit(on_block, self.needs | (also or Needs()), self.n)

    @cached_property
    def sample(self) -> Sample:
        n, table = self.n, self.table
        if not (table.source.in_memory and table.source.height <= WHOLE_UP_TO):
            extremes = np.concatenate([ranked.rows for ranked in self.review.extremes] or [np.empty(0, np.int64)])
            wanted = RowFilter(lambda block: in_sample(block.rows, n) | np.isin(block.rows, extremes))
            looks_back = [row_filter.needs.lookback for row_filter in self.filters]
            needs = table.everything() | self.needs | Needs(lookback=max(looks_back, default=0))
            table = self.rows.gather(wanted, needs)
        fitted = self.fitted(table.restricted(*self.filters).whole())
        note = f"Judged on a sample of {len(fitted):,} of the {n:,} rows, with the most extreme of them all included."
        return Sample(table, fitted, in_sample(fitted.rows, n), note if n > WHOLE_UP_TO else None)

    def named(self, name: str) -> "Model":
        return replace(self, name=name)

    def on_wider(self, table: Table) -> "Model":
        """The same model, once a column has been derived on its table."""
        return replace(self, table=table, chance=self.chance and self.chance.on_wider(table))
