"""The step by which a clock goes on: a number, days or hours, weekdays, months or month ends."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats, Integers
from residql.tables.values import Kind
from residql.words import counted, number

_DAY = 86_400_000  # in milliseconds
_WEEK = 7 * _DAY
_UNITS = (("week", _WEEK), ("day", _DAY), ("hour", 3_600_000), ("minute", 60_000), ("second", 1000))
_MOST_SLOTS = 7 * 24 * 60
_ROUNDING = 0.15  # the share by which gaps may differ where times such as 1949.08 were rounded


class Cadence(NamedTuple):
    following: Floats
    step: str  # as in "3 months"
    even: bool  # whether the times so far have kept to that step


def cadence_of(times: Floats, kind: Kind, count: int) -> Cadence:
    """The `count` times after these, which are distinct, in order, and at least two."""
    if kind == "date":
        return _of_dates(times, count)
    return _of_codes(times, count) or _of_numbers(times, count)


def _commonest(gaps: Integers) -> int:
    sizes, counts = np.unique(gaps, return_counts=True)
    return int(sizes[np.argmax(counts)] if counts.max() > 1 or len(gaps) < 3 else np.sort(gaps)[len(gaps) // 2])


def _continued(places: Integers, count: int) -> tuple[Integers, int, bool]:
    step = _commonest(gaps := np.diff(places))
    return places[-1] + step * np.arange(1, count + 1), step, bool((gaps == step).all())


def _of_numbers(times: Floats, count: int) -> Cadence:
    gaps = np.diff(times)
    usual = np.sort(gaps)[(len(gaps) - 1) // 2]
    near = np.abs(gaps - usual) <= (0 if (times % 1 == 0).all() else _ROUNDING * usual)
    step, last = float(gaps[near].mean()), times[-1]
    if step < 1 and abs((parts := round(1 / step)) * step - 1) < 0.005:
        step, nearest = 1 / parts, round(last * parts) / parts
        last = nearest if abs(nearest - last) < _ROUNDING * step else last
    following = last + step * np.arange(1, count + 1)
    return Cadence(np.round(following, 8 - int(np.log10(step))), number(step), bool(near.all()))


def _of_codes(times: Floats, count: int) -> Cadence | None:
    """Whole numbers that spell a quarter, a month or a day: 20244, 202412, 20241231."""
    if (times % 1).any() or times[0] < 15_001 or times[-1] > 22_001_231:
        return None
    codes = times.astype(np.int64)
    for base, parts, unit in ((10, 4, "quarter"), (100, 12, "month"), (10_000, 1231, "day")):
        years, part = np.divmod(codes, base)
        if years[0] < 1500 or years[-1] > 2200 or part.min() < 1 or part.max() > parts:
            continue
        if unit != "day":
            places, step, even = _continued(years * parts + part - 1, count)
            return Cadence(places // parts * base + places % parts + 1.0, counted(step, unit), even)
        months = (years - 1970) * 12 + part // 100 - 1
        days = _first_days(months) + part % 100 - 1
        if part.min() > 100 and (_months(days) == months).all():
            found = _of_dates(days.astype(float), count)
            months = _months(days := found.following.astype(np.int64))
            spelled = (months // 12 + 1970) * 10_000 + (months % 12 + 1) * 100 + days - _first_days(months) + 1.0
            return found._replace(following=spelled)
    return None


def _months(days: Integers) -> Integers:
    return days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)


def _first_days(months: Integers) -> Integers:
    return months.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)


def _of_dates(times: Floats, count: int) -> Cadence:
    moments = np.unique(np.rint(times * _DAY).astype(np.int64))
    moments = moments if len(moments) > 1 else np.append(moments - 1, moments)
    if found := _by_months(moments, count) or _by_days_of_the_week(moments, count):
        return found
    following, step, even = _continued(moments, count)
    return Cadence(following / _DAY, _spelled(step), even)


def _spelled(step: int) -> str:
    unit, size = next((own for own in _UNITS if step % own[1] == 0), ("millisecond", 1))
    return counted(step // size, unit)


def _by_months(moments: Integers, count: int) -> Cadence | None:
    """On one day of the month, or its first or last working day: whichever most of the dates keep to."""
    days, hour = moments // _DAY, moments[-1] % _DAY
    months = _months(days)
    if np.diff(months).min() < 1 or np.median(np.diff(days)) < 28:
        return None

    def on_day(day: int) -> Callable[[Integers], Integers]:
        return lambda months: np.minimum(_first_days(months) + day, _first_days(months + 1) - 1)

    def working(day: int, roll: str) -> Callable[[Integers], Integers]:
        return lambda months: np.busday_offset(on_day(day)(months).astype("datetime64[D]"), 0, roll).astype(np.int64)  # type: ignore[call-overload]

    rules = [on_day(30), on_day(_commonest(days - _first_days(months))), working(30, "backward"), working(0, "forward")]
    kept = [np.mean(rule(months) == days) for rule in rules]
    if max(kept) < 1 and not np.ptp(np.diff(moments)):  # every 4 weeks, or every 30 days
        return None
    following, step, even = _continued(months, count)
    spelled = counted(step // 12, "year") if step % 12 == 0 else counted(step, "month")
    return Cadence(rules[int(np.argmax(kept))](following) + hour / _DAY, spelled, even)


def _by_days_of_the_week(moments: Integers, count: int) -> Cadence | None:
    """Times that come round each week, where others never do: weekdays, or a shop's hours."""
    unit = int(np.gcd.reduce(np.diff(moments)))
    if _WEEK % unit or not 1 < (size := _WEEK // unit) <= _MOST_SLOTS:
        return None
    places, phase = np.divmod(moments, unit)
    passed = (places[-1] - np.arange(size)) // size - (places[0] - 1 - np.arange(size)) // size
    seen = np.bincount(places % size, minlength=size)
    weekend = (np.arange(size) * unit // _DAY + 3) % 7 >= 5  # 1970 began on a Thursday
    # Where under two weeks are known, a time of day counts as it does on the other days.
    daily = size // 7 if size % 7 == 0 else size
    hours = np.tile(seen.reshape(-1, daily).any(axis=0), size // daily) | (places[-1] - places[0] < 2 * daily)
    shut = (seen == 0) & ((passed >= 2) | ~hours | (weekend & passed[weekend].any() & ~seen[weekend].any()))
    filled = len(places) / passed[~shut].sum()
    if not shut.any() or filled < 0.7 or len(np.unique(np.diff(moments))) == 1:
        return None
    ahead = np.sort((np.flatnonzero(~shut) - places[-1] - 1) % size) + 1
    turns, at = np.divmod(np.arange(count), len(ahead))
    following = ((places[-1] + turns * size + ahead[at]) * unit + phase[-1]) / _DAY
    step = "1 weekday" if size == 7 and (shut == weekend).all() else "the times of the week that it has so far"
    return Cadence(following, step, filled == 1)
