"""What one cell at a file's end looks like. This serves the layout; columns are judged on all their cells."""

import re
from collections.abc import Sequence
from functools import cache

from residql.tables.reading import dates, numbers

Row = Sequence[str]  # trimmed cells

TOTAL = (
    r"(?i)^(?:(?:grand |sub-?|overall )?totals?|totale?s?|totaal|totalt|sum|summe|gesamt|insgesamt|合計|合计|итого)\b"
)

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


def is_value(cell: str) -> bool:
    """A number or a date."""
    return is_number(cell) or bool(_digit(cell) and not _code(cell) and re.match(dates.PATTERN, cell))


def is_gap(cell: str) -> bool:
    return not cell or cell.lower() in numbers.GAPS


def is_word(cell: str) -> bool:
    return not is_gap(cell) and not is_value(cell)


def at(row: Row, position: int) -> str:
    return row[position] if position < len(row) else ""


def filled(row: Row) -> int:
    return sum(map(bool, row))


def quoted(cell: str) -> str:
    """A cell in a message: short, and on one line."""
    shown = "".join(character if character.isprintable() else " " for character in cell[:41])
    return f'"{shown[:37]}..."' if len(shown) > 40 else f'"{shown}"'
