"""Lines of text as records, for a file's two ends and for the stretches that polars refuses."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

from residql.tables.reading.cells import COMMENT, are_periods, is_gap, is_number, is_value

SEPARATORS = ("\t", ";", "|", ",", " ")  # of two that fit as well, the earlier is the less likely to be chance
_JUDGED = 60
_closes = re.compile(r'(?:[^"]++|"")*+"').match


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
    """A quote that is out of place is kept as text. One that opens a cell and never closes it is an error.

    The csv module would do neither, and its limit on a cell's length can be lifted only for the whole process.
    """
    first, width = 0, 0
    while first < len(lines):
        cells, last = _cells(lines[first], separator), first + 1
        if cells is None:
            cells, last = _across_lines(lines, first, separator, width)
        yield Record(cells, first, last)
        first, width = last, len(cells) or width


@cache
def _cell_pattern(separator: str) -> re.Pattern[str]:
    """A quoted cell with whatever trails it, an opening quote alone, or a bare cell; then the separator."""
    mark = r" \t" if separator == " " else re.escape(separator)
    many = "+" * (separator == " ")
    return re.compile(rf' *+(?:"((?:[^"]++|"")*+)"([^{mark}\n]*)|(")|([^{mark}\n]*))([{mark}]{many})?')


def _cells(text: str, separator: str, literal: bool = False, strict: bool = False) -> list[str] | None:
    """None where a quote stays open, unless it is to be `literal`; or, if `strict`, where text trails a closing one."""
    text = text.strip() if separator == " " else text.rstrip("\r\n")
    if '"' not in text:
        return text.split() if separator == " " or not text else [cell.strip() for cell in text.split(separator)]
    cells, opened = [], ""
    for found in _cell_pattern(separator).finditer(text):
        inside, trailing, opening, bare, more = found.groups()
        if (opening and not literal) or (strict and trailing and trailing.strip()):
            return None
        if opening and not more:
            opened = opening
            continue
        cells.append((opened + (opening or bare) if inside is None else inside.replace('""', '"') + trailing).strip())
        opened = ""
        if not more:
            break
    return cells


def _across_lines(lines: Sequence[str], first: int, separator: str, width: int) -> tuple[list[str], int]:
    """The record whose quote is still open at the end of its first line, and the line after it."""
    alone = _cells(lines[first], separator, literal=True) or []
    if re.match(rf"{COMMENT}\s", lines[first]):
        return alone, first + 1
    for last in range(first + 1, len(lines)):
        closing = _closes(lines[last])
        if not closing or _cells('"' + lines[last], separator) is None:
            continue
        cells = _cells("".join(lines[first : last + 1]), separator, strict=True)
        if (closing.end() > 1 or '"' in alone) and _are_rows(lines[first : last + 1], separator, cells, width):
            return alone, first + 1
        if cells is None:
            raise BrokenQuote(first, at_end=False)
        return cells, last + 1
    if '"' in alone and len(alone) == width and any(map(is_value, alone)) and alone[-1] != '"':  # a ditto mark
        return alone, first + 1
    raise BrokenQuote(first, at_end=True)


def _are_rows(lines: Sequence[str], separator: str, joined: list[str] | None, width: int) -> bool:
    """Whether these lines are each a row of the table, which a stray quote and an inch mark would make one cell."""
    rows = [row for line in lines[:_JUDGED] if (row := _cells(line, separator, literal=True))]
    if len(rows[0]) < 2 or (joined and len(joined) == width != len(rows[0])):
        return False
    if any(len(row) != len(rows[0]) for row in rows):
        return False
    columns = ([cell for cell in column if not is_gap(cell)] for column in zip(*rows, strict=True))
    return any(len(cells) > 1 and all(map(is_value, cells)) for cells in columns)


def sound_records(lines: Sequence[str], separator: str, most: int | None = None) -> list[Record]:
    """Those before any broken quote, which may be only the edge of a sample."""
    found: list[Record] = []
    try:
        for record in islice(records_of(lines, separator), most):
            found.append(record)
    except BrokenQuote:
        pass
    return found


def look_of(lines: Sequence[str]) -> object:
    """What most of these lines share, whichever the separator is."""
    counts = Counter((*map(line.count, "\t;|,"), line[:1] == "#", bool(line.strip())) for line in lines[-_JUDGED:])
    return counts.most_common(1)[0][0] if counts else None


def separator_of(lines: Sequence[str], label: str = "") -> str:
    """The one that cuts the most convincing table out of these lines, whatever stands above or below it."""
    plain = [line for line in lines if not re.match(COMMENT, line)]
    lines = plain if sum(bool(line.strip()) for line in plain) > 1 else lines
    if len(lines) > 4 * _JUDGED and look_of(lines[:_JUDGED]) == look_of(lines[-9:]):
        lines = lines[: 2 * _JUDGED]
    written = [line.strip() for line in lines if line.strip()]
    top, body = written[0] if written else "", written[1:_JUDGED]
    in_columns = "," in top or "\t" in top or (" " in top and all(" " in line for line in body))
    if body and not in_columns and all(is_number(line) or is_gap(line.strip('"')) for line in body):
        return ";" if any("," in line for line in body) else ","  # one column, perhaps with decimal commas
    text = "".join(lines)
    present = [separator for separator in SEPARATORS if separator in text]
    if present in ([], [","]):
        return ","
    scores = {separator: _score(lines, separator) for separator in present}
    if "\t" in scores and re.search(r"(?i)\.(tsv|tab)(\.gz)?$", label):
        scores["\t"] *= 4
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] else ","


def _score(lines: Sequence[str], separator: str) -> float:
    """The lines in rows of one width, weighed by how whole their cells look and by whether a row names them."""
    records = [record for record in sound_records(lines, separator) if any(record.cells)]
    widths = Counter(len(record.cells) for record in records)
    others = [other for other in SEPARATORS[:-1] if other != separator]

    def wholeness(cell: str) -> float:
        if is_gap(cell) or is_value(cell):
            return 1
        if not any(other in cell for other in others):
            return 0.1 if separator == " " else 0.4
        return 0 if "\t" in cell or separator == " " else 0.1 if separator == "," else 0.2

    def score(width: int) -> float:
        regular = [record for record in records if len(record.cells) == width]
        cells = [cell for record in regular[-10:] for cell in record.cells[:_JUDGED]]
        if separator == " " and (not any(map(is_number, cells)) or 4 * len(regular) < min(len(records), 40)):
            return 0
        tops = (record.cells[:_JUDGED] for record in regular[:3])
        named = any(not any(map(is_value, top)) or are_periods(top) for top in tops)
        size = min(sum(record.last - record.first for record in regular), _JUDGED // 2)
        return size * (sum(map(wholeness, cells)) / len(cells)) ** 3 * (3 if named else 1)

    best = max((score(width) for width, _ in widths.most_common(4) if width > 1), default=0)
    return best * (0.3 if separator == " " else 1)
