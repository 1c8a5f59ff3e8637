"""Finds where the data ends among the last rows of a file or sheet: above any totals and notes."""

import math
import re
from collections.abc import Sequence

import polars as pl

from residql.tables.reading import numbers
from residql.tables.reading.cells import TOTAL, Row, at, filled, is_gap, is_name, is_number, is_value, is_word, quoted
from residql.tables.reading.layout import RowPattern

_SUMMARY = r"(?i)(?:mean|average|avg|median|min|max|minimum|maximum|count|sd|std\.? ?dev\.?|all|overall):?$"
_NOTE = (
    r"(?i)[#*(©`†]|//|(?:(?:data )?source|(?:foot)?note|generated|exported|created|printed|downloaded|copyright|end of"
    r"|(?:last )?updated|quelle|fuente|disclaimer|legend)s?\b"
)
_MOST, _LISTED = 200, 4


def data_end(rows: Sequence[Row], width: int, complete: bool) -> tuple[int, list[str]]:
    """How many of these rows are data, and notes on the others. `complete` says that they are all the rows."""
    shape, end = RowPattern.of(rows), len(rows)
    apart = _set_apart(rows, shape, width)
    notes: list[str] = []
    while end and len(notes) < _MOST:
        row = rows[end - 1]
        if any(row):
            if _is_note(row, shape, width, apart=end > apart):
                what = "a note"
            elif _sums_up(row, rows[: end - 1], shape, complete):
                what = "a row of totals"
            else:
                break
            notes.insert(0, f"Left out {what} below the data: {quoted(', '.join(filter(None, row)))}.")
        end -= 1
    if len(notes) > _LISTED + 1:
        notes[_LISTED:] = [f"Left out {len(notes) - _LISTED} more such lines."]
    return end, notes


def _set_apart(rows: Sequence[Row], shape: RowPattern, width: int) -> int:
    """Where the last rows start that hold no data and follow an empty row, or begin with a word such as Notes."""
    start = len(rows)
    for position in range(len(rows) - 1, max(len(rows) - _MOST, 0), -1):
        row = rows[position]
        if any(row) and not _is_note(row, shape, width, apart=True) and not re.match(TOTAL, row[0]):
            break
        if any(row) and (
            not any(rows[position - 1]) or (re.match(_NOTE, row[0]) and _is_note(row, shape, width, False))
        ):
            start = position
    return start if shape.valued else max(start, len(rows) - 1)


def _is_note(row: Row, shape: RowPattern, width: int, apart: bool) -> bool:
    first, words, values = next(filter(None, row)), shape.words(row), shape.values(row)
    labelled = is_word(first) and bool(re.match(_NOTE, first))
    if width == 1:
        return first == "```" or (bool(shape.valued) and labelled and " " in first)
    if filled(row) == 1:
        titled = " " in first and (len(row) < width or 0 in shape.valued or ":" in first)
        aside = apart and row.index(first) not in shape.used
        return aside or (is_word(first) and (labelled or apart or titled))
    if is_word(first) and first.endswith(":") and (labelled or filled(row) < len(shape.used)):
        return True
    if labelled and ((len(row) != width and ":" in first) or (apart and filled(row) < len(shape.used))):
        return True
    if labelled and (len(row) != width or words) and not shape.is_data(row):
        return len(words) >= values or len(row) != width
    prose = [cell for cell in (*words, *row[width:]) if is_name(cell)]
    if apart:
        values -= sum(is_value(at(row, place)) and not is_number(row[place]) for place in shape.numeric)
        return len(prose) > values or (not values and filled(row) == 2 < len(shape.used) and not is_gap(at(row, 1)))
    return not values and any(cell.count(" ") > 2 for cell in prose)


def _sums_up(row: Row, above: Sequence[Row], shape: RowPattern, complete: bool) -> bool:
    """A label alone is not enough: Total is a company, and Average a grade."""
    labels = {position: cell for position, cell in enumerate(row) if is_word(cell)}
    label = next((p for p, cell in labels.items() if re.match(TOTAL, cell) or re.match(_SUMMARY, cell)), None)
    if label is None and filled(row) >= len(shape.used) and not labels:
        return False
    data = [other for other in above if any(other) and not any(re.match(TOTAL, cell) for cell in other[:2])]
    if len(data) < 2 or (label is not None and any(at(other, label) == row[label] for other in data)):
        return False
    usual = data[: len(data) * 2 // 3 + 1]
    holes = [p for p in shape.used if not at(row, p) and all(at(other, p) for other in usual)]
    if label is not None and (label in shape.valued or (holes and re.match(TOTAL, row[label]))):
        return any(map(is_value, row))
    if label is None and not holes and not (complete and _is_new(labels, data)):
        return False
    figures = [_figures(row[p], data, p) for p in sorted(shape.valued)[:8] if is_number(at(row, p))]
    figures = [(value, total, count) for value, total, count in figures if total]
    if label is None:
        sums = [math.isclose(v, t, rel_tol=1e-6) if complete else v / t >= 1 for v, t, _ in figures]
        return len(data) > (3 if len(sums) > 1 else 5) and bool(sums) and all(sums)
    if re.match(TOTAL, row[label]):
        return any(value / total > (0.9 if complete else 0.5) for value, total, _ in figures) or _are_means(
            figures, complete
        )
    return bool(holes) or _are_means(figures, complete) or any(math.isclose(v, t, rel_tol=1e-6) for v, t, _ in figures)


def _is_new(labels: dict[int, str], data: Sequence[Row]) -> bool:
    return any(all(at(other, position) != cell for other in data) for position, cell in labels.items())


def _are_means(figures: Sequence[tuple[float, float, int]], complete: bool) -> bool:
    tolerance = 0.005 if complete else 0.2
    return bool(figures) and all(
        math.isclose(value, total / count, rel_tol=tolerance) for value, total, count in figures
    )


def _figures(cell: str, data: Sequence[Row], position: int) -> tuple[float, float, int]:
    """The cell's number, and the sum and count of those above it."""
    cells = pl.Series([cell, *(at(other, position) for other in data)], dtype=pl.String)
    values = min((numbers.numbers_of(cells, mark) for mark in numbers.MARKS), key=pl.Series.null_count)
    return values[0] or 0.0, float(values[1:].sum()), values[1:].count()
