"""Which rows follow which: as they are listed, or by a time."""

from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats, Integers, Mask
from residql.search.rows import Cases, Explanatory, ranks_of
from residql.syntax.expressions import Binary, Expr, Name


class Links(NamedTuple):
    """Pairs of rows, each the next after the other in some order."""

    earlier: Integers
    later: Integers

    def within(self, keep: Mask) -> "Links":
        both = keep[self.earlier] & keep[self.later]
        return Links(self.earlier[both], self.later[both])

    def same(self, column: Explanatory) -> Mask:
        return np.asarray(column.values[self.earlier] == column.values[self.later])


class Order(NamedTuple):
    positions: Integers  # the drawn rows, in order
    links: Links
    time: Explanatory | None = None  # None for the order of the rows
    within: Explanatory | None = None  # the groups, each of which is a series of its own


def clock_of(cases: Cases) -> tuple[Explanatory | None, Explanatory | None]:
    """The time and the groups of the table's clock, whether it was set or is only the likeliest."""
    clock = cases.model.table.implied.clock
    names: list[Expr] = [*map(Name, clock.groups)]
    groups = reduce(partial(Binary, ":"), names) if names else None
    time, group = (cases.predictor(own) if own else None for own in (clock.time and Name(clock.time), groups))
    return (time if time and time.distinct > 1 else None), (group if group and group.distinct > 1 else None)


def order_of(cases: Cases) -> Order | None:
    """By the table's clock, or as the rows stand. None where sorting by the response has made neighbours alike."""
    if cases.model.spec.weighting == "frequency":  # a row stands for many, which have no order
        return None
    time, group = clock_of(cases)
    is_set = cases.model.table.clock is not None
    if group or (time and (is_set or (np.diff(time.values) < 0).any())):
        return order_by(cases, time, group)
    positions = np.flatnonzero(cases.drawn)
    near = np.diff(cases.places[positions]) == 1
    if cases.is_sample and len(positions) > 1:
        gaps = np.diff(cases.rows[positions])
        near &= gaps <= 5 * np.median(gaps)
    links = Links(positions[:-1][near], positions[1:][near])
    return None if not is_set and _sorted_by_response(cases, links) else Order(positions, links)


def order_by(cases: Cases, time: Explanatory | None, within: Explanatory | None = None) -> Order:
    series = np.zeros(len(cases.rows), dtype=np.int64) if within is None else within.codes
    times = cases.rows.astype(float) if time is None else time.values
    positions = np.lexsort((times, series))
    positions = positions[(cases.drawn & cases.known(time, within))[positions]]
    joined = series[positions[1:]] == series[positions[:-1]]
    if cases.is_sample and joined.any():  # a sample has long gaps between its runs
        gaps = np.diff(times[positions])
        joined &= gaps <= 5 * np.quantile(gaps[joined], 0.8)
    return Order(positions, Links(positions[:-1][joined], positions[1:][joined]), time, within)


def looks_like_time(column: Explanatory) -> bool:
    """Dates, or numbers that could all be years."""
    return column.kind == "date" or (not column.levels and 1500 <= column.values.min() <= column.values.max() <= 2200)


def running_column(cases: Cases) -> Explanatory | None:
    """A column that rises steadily with the rows, which shows that they are in order of time."""
    for own in sorted([*cases.numbers, *cases.unused], key=lambda own: not looks_like_time(own)):
        steps = np.diff(own.values)
        rises = not own.levels and steps.min() >= 0 and (usual := np.median(steps)) > 0
        if rises and (looks_like_time(own) or np.mean(np.abs(steps - usual) < 0.1 * usual) > 0.7):
            return own
    return None


def _sorted_by_response(cases: Cases, links: Links) -> bool:
    """Wholly, in runs, or by something like it. A response that rises with a time or a predictor is not meant."""
    y, times = cases.fitted.observed, [own for own in (*cases.numbers, *cases.unused) if looks_like_time(own)]

    def steadiness(values: Floats) -> float:
        """The excess of steps up over steps down, as a share of both, unless a random order could give it."""
        steps = np.sign(values[links.later] - values[links.earlier])
        excess, moves = abs(float(steps.sum())), np.count_nonzero(steps)
        return excess / moves if excess > min(3.5 * np.sqrt(moves), max(0.9 * moves, 4)) else 0.0

    # Errors that carry over leave the response's steps larger than the residuals'. Sorting makes them smaller.
    steps = [np.abs(own[links.later] - own[links.earlier]) for own in (y, cases.fitted.residual)]
    if not len(links.later) or np.mean(steps[0] > 1.001 * steps[1]) > 0.5:
        return False
    if (own := steadiness(y)) >= 0.5:
        moving = (other for other in (*cases.numbers, *times) if links.same(other).mean() < 0.5)
        return not any(steadiness(other.values) >= min(own, 0.96) - 0.02 for other in moving)
    at_least = y == y.min()
    by_chance = 2 * len(y) * at_least.var()
    if at_least.mean() > 0.2 and np.count_nonzero(np.diff(at_least)) <= max(2, by_chance / 10):  # listed together
        return not times
    smoother = steps[0].sum() < 0.8 * steps[1].sum()
    return bool(not times and smoother and abs(np.corrcoef(ranks_of(y), cases.rows)[0, 1]) > 0.85)
