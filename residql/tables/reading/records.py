"""Lines of text as records, for a file's two ends and for the stretches that polars refuses."""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from residql.tables.reading.cells import is_gap, is_number, is_value

SEPARATORS = ("\t", ";", "|", ",", " ")  # of two that fit as well, the earlier is the less likely to be chance
_JUDGED = 60


class Record(NamedTuple):
    cells: list[str]  # trimmed
    first: int  # its lines, as a range from 0
    last: int


class BrokenQuote(Exception):
    """A quoted cell that starts on this line, counted from 0, never closes properly."""

    def __init__(self, line: int, at_end: bool) -> None:
        super().__init__(line, at_end)
        self.line, self.at_end = line, at_end


def lines_of(data: bytes) -> list[str]:
    return [line.decode() for line in data.splitlines(keepends=True)]


def records_of(lines: Sequence[str], separator: str) -> Iterator[Record]:
    """A stray quote within one line is kept as text. One that would swallow other lines is an error."""
    if separator == " ":
        lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
    reader = csv.reader([*lines, "\n"], delimiter=separator, skipinitialspace=True)
    first = 0
    try:
        for cells in reader:
            last = reader.line_num
            if first == len(lines):
                return
            if last > len(lines):
                raise BrokenQuote(first, at_end=True)
            if last - first > 1:
                next(csv.reader(lines[first:last], delimiter=separator, skipinitialspace=True, strict=True))
            yield Record([cell.strip() for cell in cells], first, last)
            first = last
    except csv.Error:
        raise BrokenQuote(first, at_end=False) from None


def sound_records(lines: Sequence[str], separator: str, most: int | None = None) -> list[Record]:
    """Those before any broken quote, which may be only the edge of a sample."""
    found: list[Record] = []
    try:
        for record in islice(records_of(lines, separator), most):
            found.append(record)
    except BrokenQuote:
        pass
    return found


def separator_of(lines: Sequence[str]) -> str:
    """The one that cuts most lines into the same number of clean cells."""
    written = [line.strip() for line in lines if line.strip()]
    top, body = written[0] if written else "", written[1:_JUDGED]
    in_columns = "," in top or (" " in top and all(" " in line for line in body))
    if body and not in_columns and all(is_number(line) or is_gap(line) for line in body):
        return ";" if any("," in line for line in body) else ","  # one column, perhaps with decimal commas
    text = "".join(lines)
    present = [separator for separator in SEPARATORS if separator in text]
    if present in ([], [","]):
        return ","
    scores = {separator: _score(lines, separator) for separator in present}
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] else ","


def _score(lines: Sequence[str], separator: str) -> float:
    rows = [record.cells for record in sound_records(lines, separator, 5 * _JUDGED) if any(record.cells)]
    widths = Counter(len(row) for row in rows)
    width = max(widths, key=lambda size: (widths[size], size), default=0)
    if width < 2:
        return 0
    regular = [row for row in rows if len(row) == width]
    cells = [cell for row in regular[-10:] for cell in row[:_JUDGED]]
    if separator == " " and not (len(rows[0]) > 1 and any(map(is_number, cells))):
        return 0
    others = [other for other in SEPARATORS[:-1] if other != separator]
    clean = sum(not any(other in cell for other in others) or is_number(cell) for cell in cells) / len(cells)
    named = not any(map(is_value, regular[0][:_JUDGED]))
    return (len(regular) / len(rows) * (1 + clean) + named / 2) * (0.6 if separator == " " else 1)
