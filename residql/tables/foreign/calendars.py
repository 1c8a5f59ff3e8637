"""Stata, SPSS and SAS store a date as a count from an epoch. Only its display format says so, and in what unit."""

import re
from collections.abc import Callable
from functools import partial

import numpy as np

from residql.engine.arrays import Floats

ToSeconds = Callable[[Floats], Floats]  # to seconds since 1970

_DAY = 86_400
_FROM_1960, _FROM_1582 = -3_653 * _DAY, -141_428 * _DAY
_FARTHEST_MONTH = 200_000  # past the year 9999, and far from overflow
_SAS_DATES = (
    "DATE|DAY|(?:DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQ|YYQR)[BCDNPS]?|MONYY|YYMON|YEAR|MONTH|MONNAME|QTRR?|WEEK[UVW]|"
    "WEEKDAT[EX]|WEEKDAY|WORDDAT[EX]|DOWNAME|JULIAN|JULDAY|NLDATE[A-Z]*|EURDF(?!DT)[A-Z]+|(?:[BE]|IS|ND)8601DA"
)
_SAS_MOMENTS = (
    "DATETIME|DATEAMPM|MDYAMPM|DT(?:DATE|MONYY|WKDATX|YEAR|YYQC)|NLDATM[A-Z]*|EURDFDT|(?:[BE]|IS|ND)8601D[NTXZ]"
)
# A leap second came just before 1 July, or 1 January, of each of these years.
_JULY_LEAPS = (1972, 1981, 1982, 1983, 1985, 1992, 1993, 1994, 1997, 2012, 2015)
_JANUARY_LEAPS = (*range(1973, 1981), 1988, 1990, 1991, 1996, 1999, 2006, 2009, 2017)


def stata(shown: str) -> ToSeconds | None:
    """A week, month, quarter or half year becomes its first day. A year stays a number."""
    found = re.match(r"%-?(?:t([cCdwmqh])|d)", shown)
    units: dict[str, ToSeconds] = {
        "c": lambda milliseconds: milliseconds / 1000 + _FROM_1960,
        "C": lambda milliseconds: _without_leaps(milliseconds / 1000 + _FROM_1960),
        "d": _days,
        "w": lambda weeks: _months(weeks // 52, 12) + np.floor(weeks % 52) * 7 * _DAY,
        "m": partial(_months, step=1),
        "q": partial(_months, step=3),
        "h": partial(_months, step=6),
    }
    return units[found[1] or "d"] if found else None


def spss(shown: str) -> ToSeconds | None:
    is_date = _is_named(shown, "[AEJS]?DATE|QYR|MOYR|WKYR|DATETIME|YMDHMS")
    return (lambda seconds: seconds + _FROM_1582) if is_date else None


def sas(shown: str) -> ToSeconds | None:
    if _is_named(shown, _SAS_MOMENTS):
        return lambda seconds: seconds + _FROM_1960
    return _days if _is_named(shown, _SAS_DATES) else None


def is_duration(shown: str) -> bool:
    return _is_named(shown, "[DM]?TIME|TIMEAMPM|TOD|HHMM|HOUR|MMSS|(?:[BE]|IS)8601TM")


def _is_named(shown: str, names: str) -> bool:
    return bool(re.fullmatch(rf"(?:{names})[0-9.]*", shown.upper()))


def _days(days: Floats) -> Floats:
    return days * _DAY + _FROM_1960


def _months(count: Floats, step: int) -> Floats:
    months = np.floor(np.nan_to_num(count)).clip(-_FARTHEST_MONTH, _FARTHEST_MONTH).astype(np.int64) * step
    return np.where(np.isnan(count), np.nan, (np.datetime64("1960-01") + months).astype("M8[s]").astype(np.int64))


def _without_leaps(seconds: Floats) -> Floats:
    days = sorted([*(f"{year}-07" for year in _JULY_LEAPS), *(f"{year}-01" for year in _JANUARY_LEAPS)])
    leaps = np.array(days, "M8[s]").astype(np.int64) + np.arange(len(days))
    return seconds - np.searchsorted(leaps, seconds, side="right")
