"""The local mean of y along x, with a pointwise 95% band."""

import numpy as np

from residql.display.plots.marks import Band, Intervals, Line, Mark
from residql.engine.arrays import Floats, Integers
from residql.engine.distributions import t_multiplier

_PLACES, _BINS = 60, 400
_FEWEST_ROWS, _FEW_VALUES, _FEW_REPEATED = 8, 4, 8
_BORROWED_DF = 4
_WIDE_GAP = 0.2  # of the range


def smoother(x: Floats, y: Floats, weights: Floats | None = None, group: int | None = None) -> list[Mark]:
    """Local linear regression with tricube weights (Cleveland 1979), or means where x has very few values."""
    if len(x) < _FEWEST_ROWS:
        return []
    low, width = x.min(), np.ptp(x)
    unit = np.round((x - low) / width, 9) if width > 1e-12 * abs(low) else np.zeros(len(x))
    distinct, where = np.unique(unit, return_inverse=True)
    if len(distinct) <= _FEW_VALUES or (len(distinct) <= _FEW_REPEATED and np.bincount(where).min() > 2):
        return means(low + distinct[where] * width, y, weights, group)
    weights = np.ones(len(x)) if weights is None else weights
    if len(distinct) > 2 * _BINS:  # near neighbours are pooled, so that the work does not grow with the rows
        finest = where * _BINS // len(distinct) + (unit * _BINS).astype(np.int64)
        where = np.unique(finest, return_inverse=True)[1]
    count, mass = np.bincount(where), np.bincount(where, weights)
    centre, level = np.bincount(where, weights * unit) / mass, np.bincount(where, weights * y) / mass
    ends = _supported(unit)
    places = np.append(np.linspace(*ends, _PLACES), np.quantile(unit, np.linspace(0, 1, _PLACES // 2)))
    places = _near_rows(places.clip(*ends), distinct)
    offsets = centre - places[:, None]
    kernel = _tricube(places, np.abs(offsets), count)
    near = kernel * mass
    near /= near.sum(axis=1, keepdims=True)
    middle = (near * offsets).sum(axis=1, keepdims=True)
    spread = (near * (offsets - middle) ** 2).sum(axis=1, keepdims=True)
    shares = near * (1 - middle * (offsets - middle) / spread)
    curve = shares @ level
    # The variance is local too, so that the band widens with a fan.
    squares = np.bincount(where, weights * (y - np.interp(unit, places, curve)) ** 2)
    rows = (kernel @ count) ** 2 / (kernel**2 @ count)
    df = np.maximum(rows - 2, 1)
    variance = kernel @ squares / (kernel @ count) * rows / df
    # A handful of neighbours say little about it, so a low one leans on the average as on a few more rows.
    variance = np.maximum(variance, (df * variance + _BORROWED_DF * variance.mean()) / (df + _BORROWED_DF))
    reach = t_multiplier(0.95, df + _BORROWED_DF) * np.sqrt(variance * (shares**2 @ (1 / mass)))
    along = low + places * width
    band = Band("smoother", along, curve - reach, curve + reach, "95% band", group)
    return [band, Line("smoother", along, curve, "smoother", group)]


def _near_rows(places: Floats, distinct: Floats) -> Floats:
    """Those in a wide gap move to its edge, so a straight line crosses it. There the two sides would pull in turn."""
    after = np.searchsorted(distinct, places).clip(1, len(distinct) - 1)
    low, high = distinct[after - 1], distinct[after]
    nearest = np.where(places - low < high - places, low, high)
    return np.unique(np.where(high - low > _WIDE_GAP, nearest, places))


def _supported(unit: Floats) -> tuple[float, float]:
    """The curve stops short of one or two rows that lie far beyond the rest, since it would merely chase them."""
    if len(unit) < 20:
        return 0.0, 1.0
    low, high = np.partition(unit, (2, -3))[[2, -3]].tolist()
    far = (high - low) / 4
    return (low if low > far else 0.0, high if 1 - high > far else 1.0) if far > 1e-6 else (0.0, 1.0)


def _tricube(places: Floats, distances: Floats, count: Integers) -> Floats:
    """Each place reaches a share of the rows, which falls as they grow many, and never fewer than four values."""
    n = count.sum()
    share = float(np.clip(0.6 * (n / 100) ** -0.2, 0.2, 0.66))
    order = np.argsort(distances, axis=1)
    ordered = np.take_along_axis(distances, order, axis=1)
    radius = ordered[np.arange(len(places)), (count[order].cumsum(axis=1) < share * n).sum(axis=1)]
    # Left as it is, the radius turns corners, and the curve would show them as if they were in the data.
    radius = np.maximum(radius, ordered[:, _FEW_VALUES - 1])[:, None]
    blur = np.exp(-0.5 * ((places - places[:, None]) / (0.4 * radius)) ** 2) * np.gradient(places)
    radius = 1.1 * np.maximum(blur @ radius / blur.sum(axis=1, keepdims=True), ordered[:, _FEW_VALUES - 1, None])
    return np.clip(1 - (distances / radius) ** 3, 0, None) ** 3


def means(x: Floats, y: Floats, weights: Floats | None = None, group: int | None = None) -> list[Mark]:
    """The mean of y at each value of x that has several rows, with its 95% interval."""
    places, where = np.unique(x, return_inverse=True)
    weights = np.ones(len(x)) if weights is None else weights
    count, mass = np.bincount(where), np.bincount(where, weights)
    level = np.bincount(where, weights * y) / mass
    squares, several = np.bincount(where, weights * (y - level[where]) ** 2), count > 2
    if not several.any():
        return []
    df, level = count[several] - 1, level[several]
    reach = t_multiplier(0.95, df) * np.sqrt(squares[several] / df / mass[several])
    return [Intervals("smoother", places[several], level, level - reach, level + reach, "mean, 95% interval", group)]
