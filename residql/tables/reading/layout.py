"""Finds the table among the first rows of a file or sheet: its names, and where its data starts."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from residql.errors import ResidqlError
from residql.tables.reading import numbers
from residql.tables.reading.cells import (
    COMMENT,
    Row,
    are_periods,
    at,
    filled,
    is_comment,
    is_gap,
    is_name,
    is_number,
    is_value,
    is_word,
    quoted,
)
from residql.tables.reading.options import ReadOptions
from residql.tables.reading.sections import main_table, next_table
from residql.words import counted, listing

_JUDGED = 24
_MOST_ANNOTATIONS = 6
_NO_NAME = r"(?i)(?:open-ended )?response"  # as SurveyMonkey writes below a question
_UNIT = (
    rf"[(\[].*[)\]]|{numbers.CURRENCY}|{numbers.MEASURE}|[%‰#gmshlLVAWKN]|\S{{1,6}}/\S{{1,6}}|[Dd]eg ?[A-Z]?|yr|mo|"
    r"(?i:units?|count|number|percent|(?:year|month|week|day|hour|minute|second"
    r"|dollar|euro|pound|gram|metre|meter|person|volt)s?|numeric|integer|float|double|[dmy/.-]{8,})"
)


class RowPattern(NamedTuple):
    """What the rows of data have in common."""

    width: int
    used: frozenset[int]  # the columns that hold anything
    valued: frozenset[int]  # those that hold mostly numbers or dates
    numeric: frozenset[int]  # of these, the ones that hold no dates

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "RowPattern":
        plain = [row for row in rows if not is_comment(row)]
        rows = plain if sum(map(any, plain)) > 1 else rows
        held = [position for position, row in enumerate(rows) if filled(row) > 1 and any(map(is_value, row))]
        if len(held) > 2 and 2 * len(held) > held[-1] - held[0]:  # what stands around them is only text
            rows = rows[held[0] : held[-1] + 1]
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
        valued = frozenset(p for p, found in counts.items() if any(found) and 2 * sum(found) >= len(found))
        return cls(width, used, valued, frozenset(p for p in valued if any(map(is_number, columns[p]))))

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


class TableLayout(NamedTuple):
    names: list[str]  # "" where a column has none
    start: int  # positions among the rows
    other: int | None  # the names of another table, further down
    notes: list[str]


def layout_of(rows: Sequence[Row], lines: Sequence[int], options: ReadOptions, label: str) -> TableLayout:
    """`lines` numbers the rows as the user's editor does."""
    if options.header:
        header = next((position for position, line in enumerate(lines) if line >= options.header), None)
        if header is None or not any(rows[header]):
            raise ResidqlError(f'line {options.header} of "{label}" names no columns', "check the option `header`")
        shape = RowPattern.of(rows[header + 1 : next_table(rows, header + 1, rows[header])])
        table = [*rows[:header], _uncommented(rows[header], shape) or rows[header], *rows[header + 1 :]]
    else:
        section = main_table(rows)
        shape = RowPattern.of(rows[section.start : section.stop])
        table = _without_preamble(rows[: section.stop], section.start, shape, named=options.header is None)
        if options.header == 0:
            start = next((p for p, row in enumerate(table) if shape.values(row) or shape.could_name(row)), 0)
            names = [f"column_{p + 1}" if p in shape.used else "" for p in range(shape.width)]
            return TableLayout(names, start, next_table(rows, start, names), _skipped_above(rows[:start]))
        header = _header(table, lines, shape, options, label)
    names, notes = list(table[header]), _skipped_above(rows[:header], lines[header])
    if header and filled(table[header - 1]) > 1 and not is_comment(rows[header - 1]):
        names = _with_groups(names, table[header - 1])
    start = header + 1
    while start < len(table) - 1 and start <= header + _MOST_ANNOTATIONS:
        remark = shape.valued and is_comment(rows[start]) and not shape.is_data(rows[start])
        stub = (
            filled(rows[start]) == 1 < len(shape.valued) and are_periods(names) and "(" in rows[start][0]
        )  # GEO (Labels)
        tagged = any(map(_is_tags, rows[start : header + 3])) and not _is_tags(rows[-1])
        if not (remark or stub or tagged) and not _annotates(rows[start], shape, options):
            break
        said = quoted(", ".join(filter(None, rows[start])))
        notes.append(f"Skipped line {lines[start]}, which describes the columns: {said}.")
        start += 1
    names = [" ".join(name.split()) if "\n" in name else name for name in names]
    return TableLayout(names, start, next_table(rows, start, names), notes)


def _without_preamble(rows: Sequence[Row], start: int, shape: RowPattern, named: bool) -> list[Row]:
    """With blanks for the rows before `start` and for comments, but for those that may name the columns."""
    table = [row if position >= start else () for position, row in enumerate(rows)]
    marked = (not any(row) or is_comment(row) or (row[0][:1] == "#" and not shape.values(row)) for row in table)
    end = next((position for position, comment in enumerate(marked) if not comment), 0)
    first = table[end]
    has_names = are_periods(first) or (not shape.values(first) and any(map(is_name, shape.words(first))))
    comments = [position for position in range(end) if "".join(table[position]).strip("#%/!-= ")]
    wanted = comments[-2:] if named and not (has_names and shape.could_name(first) and not _has_units(first)) else []
    for position in range(end):
        table[position] = _uncommented(table[position], shape) if position in wanted else ()
    # A remark may fill the columns only by counting its own mark, where the next line does so without it.
    if wanted[1:] and re.fullmatch(COMMENT, at(table[wanted[0]], 0)) and table[wanted[1]]:
        table[wanted[0]] = ()
    return table


def _uncommented(row: Row, shape: RowPattern) -> Row:
    """A comment's cells, if there is one for each column, as numpy and many stations write their names."""
    alone = len(row) > shape.width and re.fullmatch(COMMENT, row[0])
    cells = row[1:] if alone else [row[0].removeprefix("# ") if row[1:] else row[0], *row[1:]]
    fits = len(cells) == shape.width or (filled(cells) == len(shape.used) and len(cells) > 1)
    return cells if fits and shape.could_name(cells) and not cells[0].endswith(":") else ()


def _header(rows: Sequence[Row], lines: Sequence[int], shape: RowPattern, options: ReadOptions, label: str) -> int:
    written = [position for position, row in enumerate(rows) if any(row)]
    if not shape.valued:
        return next((p for p in written if shape.could_name(rows[p]) and not _is_remark(rows[p])), written[0])
    data = _first_data(rows, written, shape)
    if (periods := _row_of_periods(rows, written, data, shape)) is not None:
        return periods
    above = [p for p in written if p < data and _names_values(rows, p, shape, options)]
    above = [p for p in above if not _is_remark(rows[p])] or above
    if not above:
        return _header_of_numbers(rows, lines, written, data, shape, label)

    def merit(position: int) -> int:
        row = rows[position]
        return len({cell for cell in row if cell}) - shape.values(row) - max(filled(row) - shape.width, 0) * 2

    header, fitting = max(above, key=merit), {p for p in above if filled(rows[p]) <= shape.width}
    for later in (position for position in above if position > header):
        row = rows[later]
        if shape.values(row) or _has_units(row) or not _annotates(row, shape, options, least=1):
            break
        completes = any(at(row, position) and not at(rows[header], position) for position in shape.used)
        grouped = any(a == b for a, b in pairwise(rows[header]) if a)
        if completes or grouped or (merit(later) >= merit(header) and later - 1 not in fitting):
            header = later
        elif {header + 1, header + 2} <= fitting:  # names, then labels, then units or types
            break
        elif merit(later) >= merit(header) and len(shape.valued) > 1 and not _describes(row, rows[header]):
            if not _describes(rows[header], row):
                message = f'either line {lines[header]} or line {lines[later]} of "{label}" could name its columns'
                raise ResidqlError(message, f"say which, as in `load ... with header = {lines[later]}`")
            header = later
    return header


def _names_values(rows: Sequence[Row], position: int, shape: RowPattern, options: ReadOptions) -> bool:
    """Whether a row could be the names, and not data with words in place of some values."""
    row, words = rows[position], shape.words(rows[position])
    if not shape.could_name(row) or not any(map(is_word, row)):
        return False
    above = rows[position - 1] if position else ()
    if shape.is_data(above) and len(above) == len(row) and (shape.values(row) or not any(map(is_name, words))):
        return False
    if shape.values(row):
        return any(is_name(word) and word not in options.missing for word in words)
    return bool(words) or not any(at(row, place) for place in shape.valued) or not position


def _describes(row: Row, names: Row) -> bool:
    """Whether a row holds questions or labels, which run longer than names do."""

    def length(cells: Row) -> int:
        return sum(len(re.findall(r"[^\W_]+(?:_\w+)*", cell)) for cell in cells)

    pairs = [(cell, name) for cell, name in zip(row, names, strict=False) if cell != name]
    return length([cell for cell, _ in pairs]) > 1.4 * length([name for _, name in pairs])


def _first_data(rows: Sequence[Row], written: Sequence[int], shape: RowPattern) -> int:
    """The start of the first run of data."""
    for count, position in enumerate(written):
        if all(shape.is_data(rows[following]) for following in written[count : count + 3]):
            return position
    return len(rows)


def _row_of_periods(rows: Sequence[Row], written: Sequence[int], data: int, shape: RowPattern) -> int | None:
    """Years or dates name the columns, unless the rows below hold such too, or a row of words does it better."""
    for count, position in enumerate(written):
        row, below = rows[position], [rows[later] for later in written[count + 1 : count + 4]]
        if position > data:
            break
        if not are_periods(row) or not shape.could_name(row) or not below:
            continue
        places = [place for place, cell in enumerate(row) if is_value(cell)]
        alike = [own for other in below if len(own := [at(other, p) for p in places if is_value(at(other, p))]) > 1]
        if alike and all(are_periods(["", *own]) for own in alike):
            continue
        above = [rows[earlier] for earlier in written[:count]][-3:]
        if any(len({at(other, p) for p in places if is_name(at(other, p))}) == len(places) for other in above):
            continue
        words = shape.words(below[0])
        grouping = not row[0] and not shape.values(below[0]) and words and all(map(is_name, words))
        if grouping and not _has_units(below[0]):
            return written[count + 1]
        return position
    return None


def _header_of_numbers(
    rows: Sequence[Row], lines: Sequence[int], written: Sequence[int], data: int, shape: RowPattern, label: str
) -> int:
    """A row of values that are no periods may be the first row of data."""
    first = next((p for p in written if shape.values(rows[p]) and shape.could_name(rows[p])), written[0])
    top = rows[written[0]]
    if written[0] < min(first, data) and len(top) < shape.width and all(map(is_word, top)) and len(top) > 1:
        return written[0]  # too few names, which the reader reports as ragged rows
    line = lines[first]
    message = f'line {line} of "{label}" looks like data, not the names of columns: {quoted(", ".join(rows[first]))}'
    hint = f"`load ... with header = false` names them column_1, column_2, ...; `header = {line}` takes these as names"
    raise ResidqlError(message, hint)


def _is_remark(row: Row) -> bool:
    return bool(re.match(r"(#|//|%) ?[^\W\d].*[: ]|[^:]+:( |$)", row[0]))


def _is_tags(row: Row) -> bool:
    """Whether each cell is a JSON object, as in the last of a survey's three rows of names."""
    return len(row) > 1 and all(cell.startswith('{"') for cell in row)


def _has_units(row: Row) -> bool:
    cells = [cell for cell in row if cell.strip("-") and not is_gap(cell)]
    known = sum(bool(re.fullmatch(_UNIT, cell)) for cell in cells)
    return known > 0 and 3 * known >= len(cells)


def _annotates(row: Row, shape: RowPattern, options: ReadOptions, least: int = 2) -> bool:
    """Whether a row under the names holds units, descriptions or a rule, and not data with its values missing."""
    if not any(row) or shape.values(row):
        return False
    if all(re.fullmatch(r"[-=_:+ ]+", cell) and cell not in options.missing for cell in row if cell):
        return True
    words = {word for word in shape.words(row) if word not in options.missing and word.strip("?-*")}
    if words and _has_units(row):
        return True
    names = [word for word in words if is_name(word)]
    subheading = not row[0] and 0 in shape.used and (names or any(re.fullmatch(_NO_NAME, cell) for cell in row))
    return bool(subheading) or len(names) >= max(least, len(shape.valued) // 2)


def _with_groups(names: list[str], above: Row) -> list[str]:
    """The row above supplies the names that merged cells leave out, and tells repeated ones apart."""
    groups = [next(filter(None, reversed(above[: position + 1])), "") for position in range(len(names))]
    names = [
        "" if re.fullmatch(_NO_NAME, name) and at(above, p) and not names[0] else name for p, name in enumerate(names)
    ]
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
