"""Functions that turn one kind of value into another. Each cell is read alone, so blocks of rows cannot matter."""

import re
from collections.abc import Callable
from datetime import datetime

import numpy as np
import polars as pl
from polars.exceptions import PolarsError

from residql.errors import ResidqlError
from residql.formula.arithmetic import checked
from residql.formula.function import Evaluates, Function
from residql.syntax.expressions import Call, Expr, Text
from residql.syntax.printer import text_of
from residql.tables.block import Block
from residql.tables.values import Column, Kind, Values, values_of

_FIRST_SHORT_YEAR = 1930  # as in spreadsheets


def _argument(evaluator: Evaluates, call: Call, block: Block) -> Values:
    values = evaluator(call.arguments[0], block)
    return values if values.data.ndim == 1 else evaluator.numbers(call.arguments[0], block)


def _converted(call: Call, text: Values, kind: Kind, read: Callable[[pl.Series], pl.Series]) -> Values:
    """A cell that `read` makes null is a fault, unless it marks a missing value."""
    from residql.tables.reading.numbers import GAPS

    cells = pl.Series("cell", text.levels, pl.String).str.strip_chars()
    gaps = cells.str.to_lowercase().is_in(["", *GAPS]).to_numpy()
    present = text._replace(data=text.by_level(np.where(gaps, np.nan, 0.0)))
    return checked(call, text.by_level(values_of(read(cells), Column("", kind)).data), [present], kind)


def _numbers_of(cells: pl.Series) -> pl.Series:
    """With a decimal point. 1,234 could have either mark, and 5 kg could stand beside 5 lb."""
    from residql.tables.reading import numbers

    two_ways = cells.str.contains(numbers.TWO_WAY) & cells.str.contains("^[^$£]*,[^$£]*$")
    measured = ~numbers.units_of(cells).str.contains(f"^(?:{numbers.CURRENCY}|%)?$")
    return numbers.numbers_of(cells, ".").set(two_ways | measured, None).fill_null(numbers.seconds_of(cells))


def _dates_of(cells: pl.Series) -> pl.Series:
    """Those that can be read in only one way."""
    from residql.tables.reading import dates

    readings = pl.DataFrame({order: dates.moments_of(cells, order) for order in dates.ORDERS})
    first, last = readings.min_horizontal(), readings.max_horizontal()
    moments = first.set((first != last).fill_null(False) | dates.has_short_year(cells, "day first"), None)
    digits = cells.str.replace("^([12][0-9]{3})$", "${1}0101").str.extract("^[12][0-9]{7}$", 0)
    return moments.fill_null(dates.formatted(digits, dates.COMPACT))


def _formatted(cells: pl.Series, form: Text, were_numbers: bool) -> pl.Series:
    from residql.tables.reading import dates

    try:
        if were_numbers and re.fullmatch("(%[dmyYHMSj])+", form.value):  # 1122024 has lost the 0 of 01122024
            cells = cells.str.zfill(len(datetime(2000, 1, 1).strftime(form.value)))
        return dates.dates_of(cells, form.value, _FIRST_SHORT_YEAR)
    except PolarsError:
        raise _bad_format(form) from None


def _bad_format(form: Expr) -> ResidqlError:
    hint = 'write it in quotes, with a year, as in "%d/%m/%Y" for 31/12/2024 or "%m-%d-%y %H:%M" for 12-31-24 23:59'
    return ResidqlError(f"{text_of(form)} is no format for a date", hint, form.span)


def _number(evaluator: Evaluates, call: Call, block: Block) -> Values:
    values = _argument(evaluator, call, block)
    if values.kind == "text" and values.ranks is None:
        return _converted(call, values, "number", _numbers_of)
    return Values("number", evaluator.numbers(call.arguments[0], block).data, faults=values.faults)


def _text(evaluator: Evaluates, call: Call, block: Block) -> Values:
    own = _argument(evaluator, call, block).as_categories()
    levels = tuple(sorted(set(own.levels)))
    position = {level: float(at) for at, level in enumerate(levels)}
    return Values("text", own.by_level([position[level] for level in own.levels]), levels, faults=own.faults)


def _date(evaluator: Evaluates, call: Call, block: Block) -> Values:
    values, form = _argument(evaluator, call, block), call.arguments[-1]
    if len(call.arguments) == 1:
        return values if values.kind == "date" else _converted(call, values.as_categories(), "date", _dates_of)
    if not (isinstance(form, Text) and re.search("%[-_]?[YyDFs+]", form.value)):
        raise _bad_format(form)
    if values.kind == "date":
        return values
    return _converted(
        call, values.as_categories(), "date", lambda cells: _formatted(cells, form, values.kind != "text")
    )


def _no_number(call: Call, cell: str) -> str:
    if "," in cell:
        return 'its comma could be a decimal mark; say which is, with `load ... with decimal = ","` or `"."`'
    return "correct it, leave such rows out with `where`, or mark them with `load ... with missing`"


def _no_date(call: Call, cell: str) -> str:
    name = text_of(call.arguments[0])
    if call.arguments[1:]:
        return (
            f"it is no date of the form {text_of(call.arguments[1])}; correct it, or leave such rows out with `where`"
        )
    if re.fullmatch(r"[0-9]{1,5}(\.[0-9]+)?", cell):
        return f'for a count of days add the day 0, as in `date("1899-12-30") + {name}` for a spreadsheet\'s dates'
    return f'if it is a date, give its format, as in `date({name}, "%d/%m/%Y")` or `date({name}, "%m/%d/%y")`'


ALL = (
    Function(
        "number(x)",
        'Text such as "007" or "$1,200.50" as a number. A date counts days from 1970, true is 1, and a category that '
        "stands for a number gives that number.",
        "fit revenue ~ number(weekday(date)) on lemonade",
        _number,
        unreadable=_no_number,
    ),
    Function(
        "text(x)",
        "Any value as text, whose categories sort alphabetically.",
        'fit mpg ~ wt on mtcars where text(cyl) != "6"',
        _text,
    ),
    Function(
        "date(x[, format])",
        "Text, or digits such as 20240305, as a date. A date that could be read in two ways needs a format such as "
        '"%d/%m/%Y", in which %y is a year from 1930 to 2029.',
        'fit log(passengers) ~ I(date - date("1 Jan 1949")) on airpassengers',
        _date,
        arity=(1, 2),
        unreadable=_no_date,
    ),
)
