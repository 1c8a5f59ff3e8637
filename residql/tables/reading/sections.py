"""Tells apart the tables that stand one below another in a file or sheet."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby, pairwise, takewhile

from residql.tables.reading.cells import Row, are_periods, at, filled, is_comment, is_name, is_value, is_word

AHEAD = 6  # the rows that show whether one is a table's first
_SAMPLED = 50


def starts_table(rows: Sequence[Row], position: int, known: Row = (), sample: Sequence[Row] = ()) -> bool:
    """Whether this row is set off from those above, and names the cells below.

    `known` is the names of the table above, and `sample` its first rows, without which only a table of values is seen.
    """
    row, above = rows[position], rows[position - 1]
    if filled(row) < 2 or not _is_set_off(rows, position):
        return False
    periods = are_periods(row)
    if is_comment(row) or (not periods and any(map(is_value, row))):
        return False
    below = [other for other in rows[position + 1 : position + AHEAD] if any(other)]
    data = next((other for other in below if any(map(is_value, other))), None)
    if data is None:
        return _heads_text(rows, position, [other for other in sample[:_SAMPLED] if filled(other) > 1])
    if filled(data) > len(row) + 1 or (periods and are_periods(data)):
        return False
    names = [at(row, place) for place, cell in enumerate(data) if is_value(cell) and (place or row[0])]
    if not periods and not all(is_name(name) for name in names if name):
        return False
    if row[0] and any(at(other, 0) == row[0] for other in below if any(map(is_value, other))):
        return False  # one of a group's rows, with words for its values
    named = len(set(names) - {""})
    titled = position > 1 and any(above) and not any(rows[position - 2])
    return 2 * named > len(names) and (
        named > 1 or titled or filled(row) != filled(known) or bool(set(names) & set(known))
    )


def _heads_text(rows: Sequence[Row], position: int, sample: Sequence[Row]) -> bool:
    """Whether a row after an empty one is names, over rows of words that the table in `sample` would not hold."""
    row, top = rows[position], title_of(rows, position)
    below = list(takewhile(any, rows[position + 1 : position + AHEAD]))
    if not sample or len(below) < 2 or (any(rows[top]) and top and any(rows[top - 1])):
        return False
    own = {place: {at(other, place) for other in below} - {""} for place, cell in enumerate(row) if cell}
    if len(set(row) - {""}) < len(own) or not all(is_name(row[p]) and row[p] not in own[p] for p in own):
        return False
    width = max(map(len, sample))
    above = {place: cells for place in range(width) if (cells := [at(r, place) for r in sample if at(r, place)])}
    if valued := [place for place, cells in above.items() if 2 * sum(map(is_value, cells)) > len(cells)]:
        return any(is_name(at(other, place)) for other in below for place in valued) or not own.keys() & set(valued)
    # Among words alone, the sign is another width, or a column that leaves all of its few categories behind.
    if any(row[place] in above.get(place, ()) for place in own):
        return False
    categories = [place for place, cells in above.items() if 1 < len(set(cells)) <= len(cells) / 2]
    reshaped = own.keys() != above.keys() and all(len(other) == len(row) != width for other in below)
    return reshaped or (bool(categories) and not any(own.get(place, set()) & set(above[place]) for place in categories))


def _is_set_off(rows: Sequence[Row], position: int) -> bool:
    """By an empty row, a title, narrower rows, or settings whose keys stand where this table has values."""
    row, above = rows[position], rows[position - 1]
    if filled(above) < 2 or len(above) < len(row) - 1 or filled(above) == 2 < filled(row):
        return True
    keyed = (
        filled(above) == 2 and is_word(above[0]) and position + 1 < len(rows) and is_value(at(rows[position + 1], 0))
    )
    return keyed and any(is_value(at(other, 1)) for other in rows[max(position - AHEAD, 0) : position])


def next_table(rows: Sequence[Row], start: int, names: Row) -> int | None:
    """The row of names of the next table, below the data that begins at `start`."""
    data = next((position for position in range(start, len(rows)) if any(map(is_value, rows[position]))), start)
    starts = (
        p for p in range(data + 1, len(rows)) if starts_table(rows, p, names, rows[data : min(p, data + _SAMPLED)])
    )
    return next(starts, None)


def title_of(rows: Sequence[Row], names: int) -> int:
    """The first row of the title above these names, if there is one."""
    start = names
    while start and names - start < AHEAD and any(rows[start - 1]) and filled(rows[start - 1]) < 2:
        start -= 1
    return start if start and not any(rows[start - 1]) else max(start, names - 1)


def other_table_note(line: int) -> str:
    return f"Left out another table, and all below it; `load ... with header = {line}` reads that one."


def main_table(rows: Sequence[Row]) -> range:
    """The rows of the first table that is no mere list of settings, or summary of a much larger one."""
    starts = [0]
    for position in range(1, len(rows)):
        if starts_table(rows, position):
            own = rows[starts[-1] : position]
            top = next((row for row in own if filled(row) > 1), ())
            same = _size(own) < 1 or starts_table(rows, position, top)
            if same and any(any(map(is_value, row)) or filled(row) > 1 for row in own):
                starts.append(position)
    sections = [range(*ends) for ends in pairwise([*starts, len(rows)])]
    if len(sections) == 1:
        return sections[0]
    wide = any(filled(rows[start]) > 2 for start in starts[1:])
    sizes = [_size(rows[section.start : section.stop], 0.05 if wide else 0.2) for section in sections]
    return next(section for section, size in zip(sections, sizes, strict=True) if size >= min(max(sizes) / 3, 10))


def _size(rows: Sequence[Row], setting: float = 0.05) -> float:
    """The longest run of rows like data. A label beside one value may be a `setting`, and counts for only so much."""
    labels = Counter(row[0] for row in rows if filled(row) > 1)

    def weight(row: Row) -> float:
        if is_comment(row):
            return 0
        if values := sum(map(is_value, row[:200])):
            return setting if values == 1 and is_word(row[0]) and filled(row) < 4 else 1
        return 0.1 * (labels[row[0]] > 1 and row[0].count(" ") < 2)  # categories repeat

    weights = (weight(row) for row in rows if any(row))
    return max((sum(run) for _, run in groupby(weights, bool)), default=0)
