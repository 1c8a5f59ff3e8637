"""Chooses what the spread follows, a step at a time, by score tests on the sizes of the residuals.

The evidence asked for is weaker than `check` needs for a problem: pooling wrongly biases a mean, and modelling
needlessly only widens its interval.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats
from residql.engine.distributions import chi_squared_upper
from residql.engine.fold import fold_over
from residql.engine.log_variance import fit_log_variance
from residql.predict.spread import BEND, FITTED, LINE, RANK, WAVES, Part, Place, Source, Spread, product_of

_ROWS_A_COLUMN = 10
_ROWS_TO_BEND, _ROWS_TO_WAVE = 25, 200
_MOST_STEPS = 12
_KEEP_ON = 0.2  # the p-value at which a spread that is known to vary takes on a further part
# With rows enough, reshaping what the spread already follows removes bias at almost no cost in noise.
_RESHAPING = 0.4


class Option(NamedTuple):
    source: int
    rows: tuple[int, ...]
    handicap: float  # multiplies its p-value


def scaled_squares(residual: Floats, own: Floats, slack: Floats) -> Floats:
    """With a floor, since residuals of exactly zero would send a log variance to minus infinity."""
    return np.maximum((residual / own) ** 2 / slack, 1e-8)


class SpreadSearch:
    def __init__(self, start: Spread, sources: list[Source], place: Place, squares: Floats) -> None:
        self._start, self._place, self._squares = start, place, squares
        self._sources = list(sources)
        self._columns = [source.columns(place) for source in sources]
        self._predictors = max(sum(source.name != FITTED for source in sources), 1)
        self._first = self._best({}, start)
        self._passed_over: dict[Spread, Option | None] = {}

    @property
    def p_value(self) -> float:
        """Of a spread that follows nothing more than the model says, allowing for the number of things tried."""
        return min(self._first[0], 1.0)

    @property
    def tested(self) -> bool:
        return self._first[1] is not None

    @property
    def varies(self) -> bool:
        """With many rows, whatever is barely significant is too small to matter."""
        return self.p_value < np.clip(75 / len(self._squares), 0.01, 0.15)

    def fitted(self) -> Spread:
        """With at least the likeliest part, if there is any."""
        chosen: dict[int, tuple[int, ...]] = {}
        spread, option = self._start, self._first[1]
        for _ in range(_MOST_STEPS):
            if option is None:
                break
            fresh = option.source not in chosen
            chosen[option.source] = tuple(sorted({*chosen.get(option.source, ()), *option.rows}))
            spread = replace(self._start, parts=self._start.parts + tuple(self._parts(chosen)))
            columns = self._chosen_columns(chosen)
            gamma = fit_log_variance(fold_over((columns.T, self._squares)), tolerance=1e-4).coefficients
            spread = spread.with_gamma(gamma, columns)
            if fresh:
                self._add_products(chosen, option.source)
            p_value, option = self._best(chosen, spread)
            self._passed_over[spread] = option
            if p_value > _KEEP_ON:
                break
        return spread

    def doubting(self, spread: Spread) -> Spread:
        """The same spread, with the likeliest part that was passed over at a slope of 0.

        That slope's uncertainty then enters the intervals, which would otherwise treat the choice as certain.
        """
        option = self._passed_over.get(spread, self._first[1])
        if option is None:
            return spread
        gamma = None if spread.gamma is None else np.append(spread.gamma, np.zeros(len(option.rows)))
        return replace(spread, parts=(*spread.parts, (self._sources[option.source], option.rows)), gamma=gamma)

    def _parts(self, chosen: dict[int, tuple[int, ...]]) -> list[Part]:
        return [(self._sources[source], rows) for source, rows in chosen.items()]

    def _chosen_columns(self, chosen: dict[int, tuple[int, ...]]) -> Floats:
        picked = [self._columns[source][list(rows)] for source, rows in chosen.items()]
        return np.concatenate([self._start.columns(self._place), *picked])

    def _add_products(self, chosen: dict[int, tuple[int, ...]], newest: int) -> None:
        named = [part for part in self._parts(chosen) if part[0].name]
        if len(self._squares) >= _ROWS_TO_WAVE and self._sources[newest].name and len(named) <= 3:
            for part in named[:-1]:
                if len(part[1]) * len(named[-1][1]) <= 30:
                    self._sources.append(product_of(part, named[-1]))
                    self._columns.append(self._sources[-1].columns(self._place))

    def _options(self, chosen: dict[int, tuple[int, ...]]) -> Iterator[Option]:
        n, untried = len(self._squares), max(self._predictors - len(chosen), 1)
        reshaping = _RESHAPING if n >= _ROWS_TO_WAVE else 1
        for at, (source, columns) in enumerate(zip(self._sources, self._columns, strict=True)):
            have = set(chosen.get(at, ()))
            if not source.curved:
                if not have:
                    yield Option(at, tuple(range(len(columns))), untried if source.name else reshaping)
                continue
            line, rank = columns[0], columns[1]
            skewed = (line @ rank) ** 2 < 0.9 * (line @ line) * (rank @ rank)
            # The fitted value repeats much of what the predictors say.
            handicap = untried * (2 if source.name == FITTED and self._predictors < 4 else 1)
            if not have:
                yield Option(at, LINE, handicap * (2 if skewed else 1))
                yield from [Option(at, RANK, handicap)] if skewed else []
                yield from (
                    [Option(at, LINE + BEND, (2 if n >= _ROWS_TO_WAVE else 3) * handicap)] if n >= _ROWS_TO_BEND else []
                )
            elif n >= _ROWS_TO_BEND:
                further = [BEND, *([LINE, RANK] if skewed else []), *([WAVES[:1], WAVES] if n >= _ROWS_TO_WAVE else [])]
                yield from (
                    Option(at, rows, reshaping * (1.5 if rows[0] in WAVES else 1))
                    for rows in further
                    if set(rows) - have
                )

    def _best(self, chosen: dict[int, tuple[int, ...]], spread: Spread) -> tuple[float, Option | None]:
        columns = self._chosen_columns(chosen)
        sizes = np.sqrt(self._squares) / spread.learned(columns)
        to_basis = np.linalg.pinv(columns @ columns.T, 1e-10, hermitian=True)
        sizes = sizes - columns @ sizes @ to_basis @ columns
        room = max(len(sizes) // _ROWS_A_COLUMN, 1) + 1 - len(columns)
        variance = sizes @ sizes / max(len(sizes) - len(columns), 1)
        best: tuple[float, float, Option | None] = (np.inf, 0.0, None)
        for option in self._options(chosen) if variance > 1e-20 else ():
            added = self._columns[option.source][list(option.rows)]
            # A category brings its own floor on the rows for each column.
            if (len(added) if chosen or self._sources[option.source].curved else 1) > room:
                continue
            gram, shared = added @ added.T, added @ columns.T
            lengths, axes = np.linalg.eigh(gram - shared @ to_basis @ shared.T)
            fresh = lengths > 1e-8 * gram.trace()
            if fresh.any():
                statistic = float(((added @ sizes @ axes)[fresh] ** 2 / lengths[fresh]).sum() / variance)
                # Options that span the same columns tie, and the earlier must win however the sums were rounded.
                if math.isclose(statistic, -best[1], rel_tol=1e-8):
                    statistic = -best[1]
                p_value = option.handicap * chi_squared_upper(statistic, int(fresh.sum()))
                if (p_value, -statistic) < best[:2]:
                    best = (p_value, -statistic, option)
        return best[0], best[2]
