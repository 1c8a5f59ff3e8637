"""What one cell at a file's end looks like. This serves the layout; columns are judged on all their cells."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache

from residql.tables.reading import dates, numbers

Row = Sequence[str]  # trimmed cells

TOTAL = (
    r"(?i)^(?:(?:grand |sub-?|overall )?totals?|totale?s?|totaal|totalt|sum|summe|gesamt|insgesamt|合計|合计|итого)\b"
)

COMMENT = r"(?:#+|%+|//|!)(?![,;|\t])"
_PLACEHOLDER = r"(?i)[\W\d_]*|n\W*[ad]\W*|[<>].*|.*\d \w{1,2}|(?:b?[dl]l|lo[dq]|none|missing|unknown|not? \w+)"
_YEAR = re.compile(r"(?:1[89]|2[01])[0-9]{2}(?:\.0)?").fullmatch
_LOOKALIKES = str.maketrans(numbers.LOOKALIKES)
_plain = re.compile(numbers.PLAIN).fullmatch
_digit = re.compile(r"\d").search
# The full patterns are slow to compile, and codes such as A17 need neither.
_code = re.compile(r"[A-Za-z]\w*").fullmatch


@cache
def _number_pattern(mark: str) -> re.Pattern[str]:
    return re.compile(numbers.pattern(mark))


def is_number(cell: str, marks: Sequence[str] = numbers.MARKS) -> bool:
    if "." in marks and _plain(cell):
        return True
    if len(cell) > 60 or not _digit(cell) or (_code(cell) and not re.match(numbers.CURRENCY, cell)):
        return False
    return any(_number_pattern(mark).match(cell.translate(_LOOKALIKES)) for mark in marks)


@lru_cache(maxsize=1 << 12)
def _is_value(cell: str) -> bool:
    coded = _code(cell)
    return is_number(cell) or (not coded and bool(re.match(dates.PATTERN, cell) or re.match(numbers.DURATION, cell)))


def is_value(cell: str) -> bool:
    """A number, a date or a duration."""
    return bool(_plain(cell)) or (len(cell) <= 60 and bool(_digit(cell)) and _is_value(cell))


def is_gap(cell: str) -> bool:
    return not cell or cell.lower() in numbers.GAPS


def is_word(cell: str) -> bool:
    return not is_gap(cell) and not is_value(cell)


def is_name(cell: str) -> bool:
    """A word that could head a column, as those written for want of a value could not."""
    return is_word(cell) and not re.fullmatch(_PLACEHOLDER, cell[:60])


def is_comment(row: Row) -> bool:
    """Not a row of data that starts with a cell such as #ff0000 or #N/A."""
    return bool(row) and bool(re.match(rf"{COMMENT}(?:$|.*[\s:]|\W+$)", row[0]))


def are_periods(row: Row) -> bool:
    """Whether the values in a row are all years in order, or all dates, as the names of a wide table are."""
    values = [cell for cell in row if is_value(cell)]
    if len(set(values)) < 2:
        return False
    if all(map(_YEAR, values)):
        years = list(dict.fromkeys(values))
        return sorted(years) in (years, years[::-1])
    return not is_value(row[0]) and not any(is_number(cell) or ":" in cell for cell in values)


def at(row: Row, position: int) -> str:
    return row[position] if position < len(row) else ""


def filled(row: Row) -> int:
    return len(row) - row.count("")


def quoted(cell: str) -> str:
    """A cell in a message: short, and on one line."""
    shown = "".join(character if character.isprintable() else " " for character in cell[:41])
    return f'"{shown[:37]}..."' if len(shown) > 40 else f'"{shown}"'
