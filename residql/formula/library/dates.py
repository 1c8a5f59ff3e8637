"""Functions of a date."""

from collections.abc import Callable

import numpy as np

from residql.engine.arrays import Integers
from residql.formula.arithmetic import checked, is_blank, wrong_kind
from residql.formula.function import Evaluates, Function
from residql.syntax.expressions import Call
from residql.tables.block import Block
from residql.tables.values import Kind, Values

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_MOST_DAYS = 1e8
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


def _part(
    extract: Callable[[Integers], np.ndarray], kind: Kind, levels: tuple[str, ...] = ()
) -> Callable[[Evaluates, Call, Block], Values]:
    ranks = tuple(float(rank) for rank in range(1, len(levels) + 1)) or None

    def apply(evaluator: Evaluates, call: Call, block: Block) -> Values:
        dates = evaluator(call.arguments[0], block)
        if dates.kind != "date" and not is_blank(dates):
            hint = 'if a file spells its dates oddly, load it `with dates = "%d/%m/%Y"`'
            raise wrong_kind(call.arguments[0], dates, "date", hint)
        if (np.abs(dates.data) > _MOST_DAYS).any():
            dates = checked(call, np.where(np.abs(dates.data) > _MOST_DAYS, np.inf, dates.data), [dates], "date")
        days = np.floor(np.nan_to_num(dates.data)).astype(np.int64)
        return Values(kind, np.where(dates.absent, np.nan, extract(days)), levels, ranks, dates.faults)

    return apply


def _months(days: Integers) -> Integers:
    return days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)


def _weekday(days: Integers) -> Integers:
    return (days + 3) % 7  # 1970 began on a Thursday


ALL = (
    Function(
        "year(date)",
        "The year, as a number.",
        "fit log(passengers) ~ year(date) on airpassengers",
        _part(lambda days: _months(days) // 12 + 1970, "number"),
    ),
    Function(
        "month(date)",
        'The month, as categories "Jan" to "Dec". In arithmetic and comparisons it is 1 to 12.',
        "fit log(passengers) ~ date + month(date) on airpassengers",
        _part(lambda days: _months(days) % 12, "text", _MONTHS),
    ),
    Function(
        "weekday(date)",
        'The day of the week, as categories "Mon" to "Sun". In arithmetic and comparisons it is 1 to 7.',
        "fit revenue ~ temperature + weekday(date) on lemonade",
        _part(_weekday, "text", _WEEKDAYS),
    ),
    Function(
        "weekend(date)",
        "True on Saturdays and Sundays.",
        "fit revenue ~ temperature + weekend(date) on lemonade",
        _part(lambda days: _weekday(days) >= 5, "boolean"),
    ),
)
