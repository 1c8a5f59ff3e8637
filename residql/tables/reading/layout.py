"""Finds the table among the first rows of a file or sheet: its names, and where its data starts."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from residql.errors import ResidqlError
from residql.tables.reading import numbers
from residql.tables.reading.cells import Row, at, filled, is_gap, is_value, is_word, quoted
from residql.tables.reading.options import ReadOptions
from residql.words import counted, listing

_JUDGED = 24
_UNIT = (
    rf"[(\[].*[)\]]|{numbers.CURRENCY}|{numbers.MEASURE}|[%‰#gmshlLVAWKN]|\S{{1,6}}/\S{{1,6}}|deg ?[CF]?|"
    r"(?i:units?|count|number|percent|(?:year|month|week|day|hour|minute|second"
    r"|dollar|euro|pound|gram|metre|meter|person|volt)s?|[dmy/.-]{8,})"
)


class Shape(NamedTuple):
    """What the rows of data have in common."""

    width: int
    used: frozenset[int]  # the columns that hold anything
    valued: frozenset[int]  # those that hold mostly numbers or dates

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "Shape":
        written = [row for row in rows if any(row)]
        wide = [row for row in written if filled(row) > 1]
        written = wide if 4 * len(wide) > len(written) else written
        late = written[len(written) // 3 :]
        widths = Counter(len(row) for row in late)
        width = max(widths, key=lambda size: (widths[size], size), default=0)
        late = late[:: len(late) // _JUDGED + 1]
        columns = {position: [cell for row in late if (cell := at(row, position))] for position in range(width)}
        used = frozenset(position for position, cells in columns.items() if cells)
        counts = {position: [is_value(cell) for cell in columns[position] if not is_gap(cell)] for position in used}
        return cls(
            width, used, frozenset(p for p, found in counts.items() if any(found) and 2 * sum(found) >= len(found))
        )

    def values(self, row: Row) -> int:
        return sum(is_value(at(row, position)) for position in self.valued)

    def words(self, row: Row) -> list[str]:
        """Those that stand where values belong."""
        return [cell for position in self.valued if is_word(cell := at(row, position))]

    def is_data(self, row: Row) -> bool:
        return 2 * filled(row) > len(self.used) and self.values(row) > 0 and not self.words(row)

    def could_name(self, row: Row) -> bool:
        names = sum(bool(at(row, position)) for position in self.used)
        after_index = not at(row, 0) and names == len(self.used) - 1 > 0
        return after_index or 2 * names > len(self.used) or (len(row) == self.width - 1 and self.width > 2 and all(row))


class Layout(NamedTuple):
    names: list[str]  # "" where a column has none
    header: int | None  # positions among the rows
    start: int
    notes: list[str]


def layout_of(rows: Sequence[Row], lines: Sequence[int], options: ReadOptions, label: str) -> Layout:
    """`lines` numbers the rows as the user's editor does."""
    if options.header:
        header = next((position for position, line in enumerate(lines) if line >= options.header), None)
        if header is None or not any(rows[header]):
            raise ResidqlError(f'line {options.header} of "{label}" names no columns', "check the option `header`")
        shape = Shape.of(rows[header + 1 :])
    else:
        shape = Shape.of(rows)
        if options.header == 0:
            start = next(p for p, row in enumerate(rows) if shape.values(row) or shape.could_name(row))
            names = [f"column_{p + 1}" if p in shape.used else "" for p in range(shape.width)]
            return Layout(names, None, start, _skipped_above(rows[:start]))
        header = _header(rows, lines, shape, options, label)
    names, notes = list(rows[header]), _skipped_above(rows[:header], lines[header])
    if header and any(rows[header - 1]) and filled(rows[header - 1]) > 1:
        names = _with_groups(names, rows[header - 1])
    start = header + 1
    while start < len(rows) - 1 and start <= header + 3 and _annotates(rows[start], shape, options):
        said = quoted(", ".join(filter(None, rows[start])))
        notes.append(f"Skipped line {lines[start]}, which describes the columns: {said}.")
        start += 1
    if names and names[0].startswith("# ") and len(names) > 1:
        names[0] = names[0][2:]  # as numpy writes it
    return Layout([" ".join(name.split()) if "\n" in name else name for name in names], header, start, notes)


def _header(rows: Sequence[Row], lines: Sequence[int], shape: Shape, options: ReadOptions, label: str) -> int:
    written = [position for position, row in enumerate(rows) if any(row)]
    if not shape.valued:
        return next((p for p in written if shape.could_name(rows[p]) and not _is_remark(rows[p])), written[0])
    data = _first_data(rows, written, shape)
    above = [p for p in written if p < data and shape.could_name(rows[p]) and any(map(is_word, rows[p]))]
    above = [p for p in above if shape.words(rows[p]) or not shape.values(rows[p])]
    above = [p for p in above if not _is_remark(rows[p])] or above
    if not above:
        return _header_of_numbers(rows, lines, written, data, shape, label)

    def merit(position: int) -> int:
        row = rows[position]
        return len({cell for cell in row if cell}) - shape.values(row) - max(filled(row) - shape.width, 0) * 2

    header = max(above, key=merit)
    for later in (position for position in above if position > header):
        row = rows[later]
        if shape.values(row) or _has_units(row) or not _annotates(row, shape, options, least=1):
            break
        completes = any(at(row, position) and not at(rows[header], position) for position in shape.valued)
        grouped = any(a == b for a, b in pairwise(rows[header]) if a)
        if completes or grouped or (merit(later) >= merit(header) and not any(rows[later - 1])):
            header = later
        elif merit(later) >= merit(header) and len(shape.valued) > 1:
            message = f'either line {lines[header]} or line {lines[later]} of "{label}" could name its columns'
            raise ResidqlError(message, f"say which, as in `load ... with header = {lines[later]}`")
    return header


def _first_data(rows: Sequence[Row], written: Sequence[int], shape: Shape) -> int:
    """The start of the first run of data, unless a blank line and a row of names show that it was only a preamble."""
    for position in written[1:30]:
        row = rows[position]
        named = len(shape.words(row)) == len(shape.valued) and filled(row) >= len(shape.used)
        if named and not any(rows[position - 1]) and not shape.words(rows[written[0]]):
            written = [later for later in written if later >= position]
            break
    for count, position in enumerate(written):
        if all(shape.is_data(rows[following]) for following in written[count : count + 3]):
            return position
    return len(rows)


def _header_of_numbers(
    rows: Sequence[Row], lines: Sequence[int], written: Sequence[int], data: int, shape: Shape, label: str
) -> int:
    """Years, or 0, 1, 2, can be names. Any other row of values may be the first row of data."""
    first = next((p for p in written if shape.values(rows[p]) and shape.could_name(rows[p])), written[0])
    cells = [at(rows[first], position) for position in sorted(shape.valued)]
    if len(cells) > 1 and all(re.fullmatch("[0-9]{1,4}", cell) for cell in cells):
        steps = {int(b) - int(a) for a, b in pairwise(cells)}
        years = all(1800 < int(cell) < 2200 for cell in cells) and min(steps) > 0
        below = [at(rows[p], min(shape.valued)) for p in written if p > first][:3]
        if years and not any(re.fullmatch("(18|19|20|21)[0-9]{2}", cell) for cell in below):
            return first
    top = rows[written[0]]
    if written[0] < min(first, data) and len(top) < shape.width and all(map(is_word, top)) and len(top) > 1:
        return written[0]  # too few names, which the reader reports as ragged rows
    line = lines[first]
    message = f'line {line} of "{label}" looks like data, not the names of columns: {quoted(", ".join(rows[first]))}'
    hint = f"`load ... with header = false` names them column_1, column_2, ...; `header = {line}` takes these as names"
    raise ResidqlError(message, hint)


def _is_remark(row: Row) -> bool:
    return bool(re.match(r"(#|//|%) ?[^\W\d].*[: ]|[^:]+:( |$)", row[0]))


def _has_units(row: Row) -> bool:
    cells = [cell for cell in row if cell.strip("-") and not is_gap(cell)]
    known = sum(bool(re.fullmatch(_UNIT, cell)) for cell in cells)
    return known > 0 and 3 * known >= len(cells)


def _annotates(row: Row, shape: Shape, options: ReadOptions, least: int = 2) -> bool:
    """Whether a row under the names holds units, descriptions or a rule, and not data with its values missing."""
    if not any(row) or shape.values(row):
        return False
    if all(re.fullmatch(r"[-=_:+ ]+", cell) and cell not in options.missing for cell in row if cell):
        return True
    words = {word for word in shape.words(row) if word not in options.missing and word.strip("?-*")}
    return bool(words) and (_has_units(row) or len(words) >= max(least, len(shape.valued) // 2))


def _with_groups(names: list[str], above: Row) -> list[str]:
    """The row above supplies the names that merged cells leave out, and tells repeated ones apart."""
    groups = [next(filter(None, reversed(above[: position + 1])), "") for position in range(len(names))]
    counts = Counter(names)
    return [
        at(above, position) if not name else f"{groups[position]} {name}".strip() if counts[name] > 1 else name
        for position, name in enumerate(names)
    ]


def _skipped_above(rows: Sequence[Row], header_line: int | None = None) -> list[str]:
    written = [" ".join(filter(None, row)) for row in rows if any(row)]
    if not written:
        return []
    where = f"the names on line {header_line}" if header_line else "the data"
    return [f"Skipped {counted(len(written), 'line')} above {where}, starting with {quoted(written[0])}."]


def distinct_names(names: Sequence[str]) -> tuple[list[str], list[str]]:
    """A name of its own for every column, and the notes that say so."""
    taken, given = set(names), list[str]()
    copies: dict[str, list[str]] = {}
    for position, name in enumerate(names):
        own, count = name or f"column_{position + 1}", len(copies.get(name, "x"))
        if name in copies or (not name and own in taken):
            stem = own
            while own in taken:
                count += 1
                own = f"{stem}_{count}"
        taken.add(own)
        given.append(own)
        if name:
            copies.setdefault(name, []).append(own)
    notes = [
        f"The column name `{name}` is repeated, so those columns are {listing(f'`{own}`' for own in owns)}, in order."
        for name, owns in copies.items()
        if len(owns) > 1
    ]
    return given, notes
