"""The one search for what the residuals' spread follows.

Every test is Brown and Forsythe's (1974), of the residuals' distances from their median. Errors in the coefficients
do not move those distances on average, so the test keeps its level when the errors are skewed.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats, Integers, Mask
from residql.engine.clock import checkpoint
from residql.engine.distributions import f_upper
from residql.engine.fold import fold_over
from residql.search.auxiliary import Auxiliary
from residql.search.rows import Cases, Explanatory
from residql.search.spread_fit import FEWEST_IN_LEVEL, Squares, bounded, fitted, level_means, refitted, rows_at_edge
from residql.search.spread_model import Curve, Inputs, LevelEffects, Product, SpreadModel, SpreadTerm

FEWEST_DF = 6
_ROWS_A_COLUMN = 10
_ROWS_TO_RESHAPE = 200  # from here, waves and products are tried
# With rows enough, reshaping what the spread already follows removes bias at almost no cost in noise.
_RESHAPING = 0.4
_NEW = 0.02  # the share of a column that must be new; with less, slopes cancel in the fitted rows and not beyond
_NOT_SKEWED = 0.95  # the correlation of a number with its rank
_WEIGHTED_STEPS = 3
_FOR_A_TREND = 0.75  # of the test's level; the rest is for a spread that rises and falls
_KNOT_SHARES = np.linspace(0, 1, 13)
_RANK, _VALUE, _BEND, _WAVE, _RIPPLE = range(5)  # the rows of a curve's basis


class Trend(NamedTuple):
    """A test of the residuals' sizes against one driver."""

    driver: Explanatory
    statistic: float  # F
    p_value: float
    turns: bool = False  # whether the spread rises and falls along it


class Spread(NamedTuple):
    p_value: float = 1.0  # of one spread for all rows, allowing for every driver tried
    trends: tuple[Trend, ...] = ()  # the strongest first; none if the rows are too few to test
    model: SpreadModel = SpreadModel()  # of the fit's adjusted residuals
    scale: Floats | None = None  # each row's SD, with a mean square of 1; None unless the test passed its gate
    ratio: float = 1.0  # of the wide end's SD to the narrow end's
    passed_over: SpreadTerm | None = None  # the likeliest part that the model leaves out, with slopes of 0

    @property
    def drivers(self) -> tuple[Explanatory, ...]:
        return tuple(trend.driver for trend in self.trends)

    @property
    def statistic(self) -> float:
        return self.trends[0].statistic if self.trends else np.nan


def drivers_of(cases: Cases) -> list[Explanatory]:
    """The predictors, the fitted value where it says more than a sole one of them does, and the weights."""
    drivers, weights = list(cases.predictors), cases.model.spec.weights
    if (len(drivers) != 1 or len(drivers[0].levels) > 3) and np.ptp(cases.linear.values) > 1e-9 * np.abs(
        cases.linear.values
    ).max():
        drivers.append(cases.linear)
    if weights is not None and (own := cases.predictor(weights)).distinct > 1 and own not in drivers:
        drivers.append(own)
    return drivers


def find_spread(
    cases: Cases,
    fit: Auxiliary,
    drivers: Sequence[Explanatory] | None = None,
    gate: float = 0.05,
    further: float = 0.008,
    judged: Mask | None = None,
) -> Spread:
    """Tests the spread against every driver, and models it if the p-value is under `gate`.

    `fit` has no scale. The test reads the `judged` rows, by default all that were drawn, since rows that the fit sets
    aside may be only the wide end of a fan. The model is fitted to the kept rows.
    """
    drivers = drivers_of(cases) if drivers is None else drivers
    if not drivers or fit.df < FEWEST_DF:
        return Spread()
    judged = (cases.drawn if judged is None else judged) & fit.free
    weights = sampling_weights(cases)
    first = strongest_trend(fit.adjusted, judged, drivers, fit.keep, weights)
    if first.p_value >= gate:
        return Spread(first.p_value, (first,))
    return model_spread(fit.adjusted, fit.keep & fit.free, first, drivers, further, weights=weights)


def sampling_weights(cases: Cases) -> Floats | None:
    """Rows that were chosen by their response misstate its spread without them. Scaled to Kish's effective count."""
    weights = cases.fitted.design.case_weights
    if weights is None or cases.model.spec.weighting != "sampling":
        return None
    return weights * (weights.sum() / (weights @ weights))


def strongest_trend(
    residuals: Floats,
    judged: Mask,
    drivers: Sequence[Explanatory],
    kept: Mask | None = None,
    weights: Floats | None = None,
) -> Trend:
    weights = None if weights is None else weights[judged]
    sizes = _sizes(residuals[judged], None if kept is None else kept[judged], weights)
    return _strongest(sizes, judged, drivers, None, weights)


def model_spread(
    residuals: Floats,
    used: Mask,
    first: Trend,
    drivers: Sequence[Explanatory],
    gate: float,
    cap: float = np.inf,
    weights: Floats | None = None,
) -> Spread:
    """Forward selection from `first`, for as long as a further part has a p-value under `gate`.

    A residual counts as no more than `cap` of its own row's SDs.
    """
    selection = _Selection(residuals, used, drivers, cap, None if weights is None else weights[used])
    option: _Option | None = _Option(first.p_value, part_for(first), first)
    while option is not None and (option.p_value < gate or not selection.trends):
        checkpoint()
        selection.take(option)
        option = min(selection.options(), key=lambda option: option.p_value, default=None)
    spread = bounded(selection.spread, selection.inputs)
    scale = spread.sd({None: residuals} | {own.driver.expr: own.driver.values for own in selection.trends})
    sds = scale[used]
    low, middle, high = np.sort(sds)[[len(sds) // 10, len(sds) // 2, -1 - len(sds) // 10]]
    # A level counts however few its rows, against the typical row.
    apart = np.abs(level_means(np.log(sds / middle), spread.groupings(selection.inputs))).max(initial=0)
    ratio, scale = max(high / low, np.exp(apart)), scale / np.sqrt(sds @ sds / len(sds))
    return Spread(first.p_value, tuple(selection.trends), spread, scale, float(ratio), option and option.part)


def part_for(trend: Trend) -> SpreadTerm:
    """The part that a trend calls for, with slopes of 0."""
    driver = trend.driver
    if driver.levels and driver.expr:
        return LevelEffects(driver.expr, driver.levels, np.zeros(len(driver.levels)))
    line = _VALUE if np.corrcoef(driver.standard, driver.ranks)[0, 1] > _NOT_SKEWED else _RANK
    curve = _curve(driver, [line, _BEND] if trend.turns else [line])
    rare = driver.distinct == 2 and np.bincount(driver.codes).min() < FEWEST_IN_LEVEL
    return curve._replace(ridge=FEWEST_IN_LEVEL) if rare else curve


def _sizes(residuals: Floats, kept: Mask | None, weights: Floats | None) -> Floats:
    """Centred, with a sum of squares of 1. The largest hundredth are drawn in, as are any beyond the kept rows'."""
    count = len(residuals)
    middle = [(count - 1) // 2, count // 2]
    if weights is None:
        sizes = np.abs(residuals - np.partition(residuals, middle)[middle].sum() / 2)
    else:
        order = np.argsort(residuals)
        sizes = np.abs(residuals - residuals[order[np.searchsorted(weights[order].cumsum(), weights.sum() / 2)]])
    top = np.partition(sizes, count - 1 - count // 100)[count - 1 - count // 100]
    sizes = np.minimum(sizes, top if kept is None else min(top, sizes[kept].max()))
    sizes -= sizes.sum() / count if weights is None else sizes @ weights / weights.sum()
    # Each row's part in a weighted sum varies as its weight squared.
    square = sizes @ sizes if weights is None else count * np.average(sizes**2, weights=weights**2)
    return sizes / np.sqrt(square) if np.ptp(sizes) > 1e-9 * top else 0 * sizes


def _p_value(share: float, df: int, count: int) -> tuple[float, float]:
    """The F statistic and p-value of columns that explain this share of the sizes."""
    if not 0 < df < count - 2:
        return 0.0, 1.0
    statistic = share / max(1 - share, 1e-16) * (count - df - 1) / df
    return statistic, f_upper(statistic, df, count - df - 1)


def _strongest(
    sizes: Floats, rows: Mask, drivers: Sequence[Explanatory], known: Floats | None, weights: Floats | None
) -> Trend:
    """`known` is an orthonormal basis, with the constant, for what is already allowed for."""
    known = np.full((1, len(sizes)), len(sizes) ** -0.5) if known is None else known
    chosen = slice(None) if rows.all() else np.flatnonzero(rows)
    trends = (_trend(own, sizes, chosen, known, weights) for own in drivers)
    best = min(trends, key=lambda own: (own.p_value, -own.statistic))
    return best._replace(p_value=min(best.p_value * len(drivers), 1.0))


def _trend(driver: Explanatory, sizes: Floats, rows: slice | Integers, known: Floats, weights: Floats | None) -> Trend:
    """Against every level of a category, or a line or parabola in a number's rank, which no far row can decide."""
    count = len(sizes)
    if driver.levels:
        counts, sums = np.bincount(driver.codes[rows]), np.bincount(driver.codes[rows], sizes)
        df, means = int(np.count_nonzero(counts > 1)) - 1, sums / np.maximum(counts, 1)
        if weights is not None:
            total, square, sums = (np.bincount(driver.codes[rows], weights * own) for own in (1, weights, sizes))
            counts, means = total**2 / (square + 1e-300), sums / (total + 1e-300)
            means -= np.average(means, weights=counts)
        # A level's residuals add up to zero, which ties their sizes together: m of them count as m - 1.
        return Trend(driver, *_p_value(float(means**2 @ np.maximum(counts - 1, 0)), df, count))
    rank = driver.ranks[rows] - 0.5
    line = _new_part(rank, known)
    rising = _share(line, sizes, weights)
    statistic, p_value = _p_value(rising, 1, count)
    bowl = _new_part(rank * rank, np.concatenate([known, line[None, :]]))
    if not bowl.any():  # it has only two values
        return Trend(driver, statistic, p_value)
    both, p_of_both = _p_value(rising + _share(bowl, sizes, weights), 2, count)
    if p_of_both / (1 - _FOR_A_TREND) < p_value / _FOR_A_TREND:
        return Trend(driver, both, p_of_both / (1 - _FOR_A_TREND), turns=True)
    return Trend(driver, statistic, p_value / _FOR_A_TREND)


def _share(column: Floats, sizes: Floats, weights: Floats | None) -> float:
    """What a centred column of unit length explains of the sizes."""
    if weights is None or not column.any():
        return float(column @ sizes) ** 2
    column = weights * (column - np.average(column, weights=weights))
    return float((column @ sizes) ** 2 / (column @ column))


def _new_part(column: Floats, known: Floats) -> Floats:
    """What the orthonormal columns `known` leave of a column, at unit length; zeros if that is next to nothing."""
    fresh = column - known @ column @ known
    return fresh / np.sqrt(fresh @ fresh) if fresh @ fresh > _NEW * (column @ column) else 0 * fresh


class _Option(NamedTuple):
    p_value: float  # allowing for the search
    part: SpreadTerm
    trend: Trend | None = None  # where the part brings in a driver


class _Selection:
    """The parts chosen so far, fitted to the kept rows."""

    def __init__(
        self, residuals: Floats, used: Mask, drivers: Sequence[Explanatory], cap: float, weights: Floats | None
    ) -> None:
        self._cap, self._weights = cap, weights
        self.used = used
        self.spread = SpreadModel()
        self.trends: list[Trend] = []
        self._left = list(drivers)
        self._residuals = residuals[used]
        self.inputs: Inputs = {None: np.zeros(len(self._residuals))}

    def take(self, option: _Option) -> None:
        if option.trend:
            driver = option.trend.driver
            self.trends.append(option.trend)
            self._left = [own for own in self._left if own.expr != driver.expr]
            self.inputs = {**self.inputs, driver.expr: driver.values[self.used]}
        squares = self._residuals**2
        squares += 1e-6 * squares.sum() / len(squares)  # a residual of exactly 0 has no log variance
        spread = self.spread._replace(parts=(*self.spread.parts, option.part))
        if not self.spread.parts:
            ceiling = self._cap**2 * np.partition(squares, 2 * len(squares) // 3)[2 * len(squares) // 3]
            spread = spread._replace(constant=float(np.log(np.minimum(squares, ceiling).mean())))
        for _ in range(2):
            capped = np.minimum(squares, self._cap**2 * np.exp(spread.unbounded(self.inputs)))
            spread = fitted(spread, self.inputs, capped)
            for _ in range(0 if self._weights is None else _WEIGHTED_STEPS):
                spread = refitted(spread, fold_over(Squares(self.inputs, capped, self._weights)))
            self.spread = spread
            if np.array_equal(capped, squares):
                break

    def options(self) -> Iterator[_Option]:
        """The likeliest further driver, and every way of reshaping those chosen."""
        parts, count, weights = self.spread.parts, len(self._residuals), self._weights
        if sum(1 if part.ridge else len(part.slopes) for part in parts) >= count // _ROWS_A_COLUMN:
            return
        sizes = _sizes(self._residuals / self.spread.sd(self.inputs), None, weights)
        # What the chosen parts could explain is taken out, so that none is chosen twice.
        for codes in self.spread.groupings(self.inputs):
            sums = np.bincount(codes, sizes if weights is None else sizes * weights)
            sizes = sizes - (sums / np.maximum(np.bincount(codes, weights), 1e-300))[codes]
        columns = self.spread.without_levels().columns(self.inputs)
        lengths, axes = np.linalg.eigh(columns @ columns.T)
        known = (axes / np.sqrt(np.abs(lengths) + 1e-300)).T[lengths > 1e-10 * lengths[-1]] @ columns
        if self._left:
            trend = _strongest(sizes, self.used, self._left, known, weights)
            yield _Option(trend.p_value, part_for(trend), trend)
        for part in self._reshapings():
            if (column := _new_part(part.columns(self.inputs)[0], known)).any():
                p_value = _p_value(_share(column, sizes, weights), 1, count)[1]
                yield _Option(p_value * (_RESHAPING if count >= _ROWS_TO_RESHAPE else 1), part)

    def _reshapings(self) -> Iterator[SpreadTerm]:
        many = len(self._residuals) >= _ROWS_TO_RESHAPE
        for driver in (trend.driver for trend in self.trends if not trend.driver.levels):
            whole = _curve(driver, [_BEND, _VALUE, _RANK, _WAVE, _RIPPLE] if many else [_BEND])
            yield from (whole._replace(basis=row[None, :], slopes=np.zeros(1)) for row in whole.basis)
        if many:
            leading: dict[object, Curve | LevelEffects] = {}
            for part in self.spread.parts:
                if not isinstance(part, Product):
                    leading.setdefault(part.expr, part)
            taken = {(part.first.expr, part.second.expr) for part in self.spread.parts if isinstance(part, Product)}
            for first, second in combinations(list(leading.values())[:3], 2):
                if (first.expr, second.expr) not in taken:
                    yield Product(first, second, np.zeros(1))


def _curve(driver: Explanatory, rows: list[int]) -> Curve:
    """With knots at quantiles. Its basis is chosen from the number itself and Legendre's polynomials in its rank."""
    ordered, count = driver.ordered, len(driver.ordered)
    edge = rows_at_edge(count) / 2 / count
    knots = np.unique(driver.quantiles(np.clip(_KNOT_SHARES, edge, 1 - edge)))
    if len(knots) < 2:
        knots = ordered[[0, -1]]
    rank = (np.searchsorted(ordered, knots, "left") + np.searchsorted(ordered, knots, "right")) / count - 1
    value = (knots - np.clip(ordered, knots[0], knots[-1]).mean()) / (knots[-1] - knots[0])
    square = rank * rank
    basis = np.array([rank, value, square - 1 / 3, rank * (square - 0.6), square * (square - 6 / 7) + 3 / 35])
    return Curve(driver.expr, knots, basis[rows], np.zeros(len(rows)))
