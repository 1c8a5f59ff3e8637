"""Opens a CSV or TSV file: works out its layout from its two ends, and cuts its data into spans."""

import codecs
import re
from collections.abc import Sequence
from functools import partial
from itertools import accumulate, pairwise

from residql.engine.clock import checkpoint
from residql.errors import ResidqlError
from residql.tables.reading.cells import Row, filled
from residql.tables.reading.content import GZIP, Content, Recoded, Spooled, Stored, undecodable
from residql.tables.reading.footer import data_end
from residql.tables.reading.guess import guesses_of
from residql.tables.reading.layout import RowPattern, TableLayout, distinct_names, layout_of
from residql.tables.reading.options import ReadOptions
from residql.tables.reading.records import (
    BrokenQuote,
    Record,
    lines_of,
    look_of,
    records_of,
    separator_of,
    sound_records,
)
from residql.tables.reading.sections import AHEAD, other_table_note, starts_table, title_of
from residql.tables.reading.spans import ByteRange, Dialect, Top
from residql.tables.reading.survey import Sheet

PART_ROWS = 65_536
PART_BYTES = 1 << 23
_END_BYTES = 1 << 15
_END_LINES = 40
_LONGEST_PREAMBLE = 1 << 19
_ZLIB = (b"x\x01", b"x^", b"x\x9c", b"x\xda")  # polars would try to decompress a file that starts so
_SEPARATOR_NAMES = {";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}


class _Lines:
    """Whole lines from `start` on: at least `lines` of them, unless the file ends first."""

    def __init__(self, content: Content | Top, start: int, size: int = _END_BYTES, lines: int = _END_LINES) -> None:
        while (data := content.read(start, start + size)).count(b"\n") < lines and start + size < content.size:
            size *= 4
        self.to_the_end = start + size >= content.size
        self.data = data if self.to_the_end else data[: data.rfind(b"\n") + 1]
        self.lines = lines_of(self.data)
        self.offsets = list(accumulate(map(len, self.data.splitlines(keepends=True)), initial=start))


def as_text(original: Stored | Spooled, options: ReadOptions) -> Content:
    """UTF-8 with line feeds, which most files are already."""
    top = original.read(0, _END_BYTES)
    plain = options.encoding is None or codecs.lookup(options.encoding).name in ("utf-8", "utf-8-sig")
    if plain and not top.startswith(GZIP) and not re.search(rb"\r[^\n]", top):
        return original
    return Recoded(original, options.encoding)


def open_delimited(content: Content, options: ReadOptions) -> Sheet | None:
    """None if the file holds nothing."""
    options.allow("a text file", "separator", "decimal", "missing", "encoding", "header", "dates", "text")
    try:
        return _opened(content, options)
    except UnicodeError:
        raise undecodable(content.label, options.encoding) from None


def _opened(content: Content | Top, options: ReadOptions, told: str | None = None) -> Sheet | None:
    """`told` is the separator, where that has been found before."""
    top = content.read(0, 4096)
    if top.count(b"\0") > max(top.count(b"\n") - 1, 0):  # UTF-16 has at least one on every line
        raise undecodable(content.label, options.encoding)
    head = _head(content, 3 * top.startswith(codecs.BOM_UTF8), _END_LINES + (options.header or 0))
    if head.to_the_end and not any(line.strip() for line in head.lines):
        return None
    lines = head.lines
    declared = re.fullmatch(r'"?sep=([ -~\t])"?[,;\t]*\r?\n', lines[0], re.IGNORECASE)
    lines = ["\n", *lines[1:]] if declared else lines
    told = told or options.separator or (declared[1] if declared else None)
    separator = told or separator_of(lines[max(options.header or 1, 1) - 1 :], content.label)
    records = sound_records(lines, separator)
    rows = [record.cells for record in records]
    if not any(map(any, rows)):
        if records and records[-1].last == len(lines):
            return None
        raise ResidqlError(f'a quote at the top of "{content.label}" is not closed properly', "close it")
    layout = layout_of(rows, [record.first + 1 for record in records], options, content.label)
    if layout.other is not None and not isinstance(content, Top):
        size = head.offsets[records[title_of(rows, layout.other)].first]
        return _above(Top(content, size), records[layout.other].first + 1, options, separator)
    body = records[layout.start :]
    first_line = body[0].first if body else records[-1].last
    start = head.offsets[first_line]
    written, width = _names(layout, body, lines, separator)
    names, repeats = distinct_names(written)
    complete = head.to_the_end and records[-1].last == len(lines)
    tail, last = (head, body) if complete else _tail(content, start, separator, width)
    kept, below = data_end([record.cells for record in last], width, complete)
    end = tail.offsets[last[kept].first] if kept < len(last) else content.size
    sample: list[Row] = [record.cells for record in last[:kept]]
    sample += [] if complete else [record.cells for record in body if head.offsets[record.last] <= end]
    loose = separator == " " or bool(re.search(re.escape(separator.encode()) + b' +"', head.data))
    named = max((position for position, name in enumerate(written, 1) if name), default=1)
    commented = any(line.startswith("#") for line in lines[:first_line]) and names[0] != "#"
    dialect = Dialect(content, separator, tuple(names), named, loose, options.encoding, commented)
    guesses = guesses_of(sample, names, separator, options)
    step = min(PART_BYTES, PART_ROWS * len(head.data) // len(records))
    spans = [ByteRange(dialect, a, b, guesses) for a, b in pairwise(_cuts(dialect, start, end, step))]
    direct = isinstance(content, Stored) and end == content.size and len(spans) > 1 and not top.startswith(_ZLIB)
    awkward = loose or any('"' in cell or "\n" in cell for record in body for cell in record.cells)
    whole = ByteRange(dialect, start, end, guesses, first_line) if direct and not awkward else None
    parted = separator != "," and len(names) > 1 and not options.separator
    notes = [f"Cells are separated by {_SEPARATOR_NAMES.get(separator, separator)}."] if parted else []
    unnamed = frozenset(name for name, own in zip(names, written, strict=True) if not own)
    evidence = separator if len(names) > 1 else ";" * (separator == ";")
    # Where every few rows are empty, an empty row marks nothing.
    spaced = 5 * sum(filled(record.cells) < 2 for record in body) > len(body)
    search = None if complete or spaced else partial(_first_table, dialect, [r.cells for r in body], start, options)
    notes += [*layout.notes, *repeats, *below]
    return Sheet(content.label, names, unnamed, evidence, spans, whole, notes, search)


def _head(content: Content | Top, start: int, lines: int) -> _Lines:
    """The top of the file, down to where its lines look like the last ones."""
    head, size = _Lines(content, start, lines=lines), _END_BYTES
    if not head.to_the_end:
        later = look_of(
            content.read(content.size - _END_BYTES, content.size).decode(errors="ignore").splitlines()[-20:]
        )
        while look_of(head.lines[len(head.lines) // 2 :]) != later and size < _LONGEST_PREAMBLE and not head.to_the_end:
            head = _Lines(content, start, size := 4 * size, lines)
    return head


def _first_table(dialect: Dialect, sample: Sequence[Row], start: int, options: ReadOptions) -> Sheet | None:
    """Looks for the names of another table after each line that is empty or holds one cell."""
    content, separator = dialect.content, dialect.separator
    mark = re.escape(separator.encode())
    lone = rb"[^\n%s]*+[ \r%s]*+\n" % (mark, mark)
    figures = rb"(?:[^\n]*%s)? *-?[0-9]{1,3}(?:[.,][0-9]+)? *[\r\n%s]" % (mark, mark)  # as no row of names holds
    sparse = re.compile(rb"\n(?=\s*?\n)" if separator == " " else rb"\n(?=%s(?!%s))" % (lone, figures))
    quotes = 0
    while start < content.size and not isinstance(content, Top):
        checkpoint()
        data, counted = content.read(start, start + PART_BYTES), 0
        data = data[: data.rfind(b"\n") + 1] if start + len(data) < content.size and b"\n" in data else data
        for found in sparse.finditer(b"\n" + data):
            quotes, counted = quotes + data.count(b'"', counted, found.start()), found.start()
            if quotes % 2:  # within a cell
                continue
            near = _Lines(content, start + found.start(), 1 << 10, lines=2 * AHEAD)
            records = sound_records(near.lines, separator, 2 * AHEAD)
            rows = [record.cells for record in records]
            for position in range(1, min(AHEAD, len(rows))):
                if starts_table(rows, position, dialect.names, sample):
                    size = near.offsets[records[title_of(rows, position)].first]
                    line = ByteRange(dialect, near.offsets[0], size, {}).line(records[position].first)
                    return _above(Top(content, size), line, options, separator)
        quotes, start = quotes + data.count(b'"', counted), start + len(data)
    return None


def _above(top: Top, line: int, options: ReadOptions, separator: str) -> Sheet | None:
    """The table above the one whose names are on this line."""
    sheet = _opened(top, options, separator)
    return sheet._replace(notes=[*sheet.notes, other_table_note(line)]) if sheet else None


def _names(layout: TableLayout, body: Sequence[Record], lines: Sequence[str], separator: str) -> tuple[list[str], int]:
    """The names as written, with blanks for the empty cells that trail most rows."""
    names, shape = layout.names, RowPattern.of([record.cells for record in body])
    if shape.width == len(names) + 1 and shape.width - 1 in shape.used:
        labels = [record.cells[0] for record in body if record.cells]
        in_quotes = all(lines[record.first].startswith('"') for record in body if record.cells)
        if (separator in " \t" or in_quotes) and len(set(labels)) == len(labels):
            names = ["", *names]  # R's write.table gives its row names no heading
    if max(shape.used, default=0) < len(names):
        names = names + [""] * (shape.width - len(names))
    return names, len(names)


def _record_start(content: Content | Top, near: int, separator: str, width: int) -> int:
    """The start of a line after `near`, from which whole records seem to follow. Reading the span before proves it."""
    size = 1 << 12
    while (newline := content.read(near, near + size).find(b"\n")) < 0:
        if near + size >= content.size:
            return content.size
        size *= 4
    stretch = _Lines(content, near + newline + 1, 1 << 12, lines=12)
    if b'"' in stretch.data:
        for first in range(len(stretch.lines) // 2):
            records = sound_records(stretch.lines[first:], separator, 4)
            if len(records) == 4 and all(len(record.cells) == width for record in records):
                return stretch.offsets[first]
    return stretch.offsets[0]


def _tail(content: Content | Top, start: int, separator: str, width: int) -> tuple[_Lines, list[Record]]:
    """The last records; none, if quotes leave it unclear where they start."""
    size = _END_BYTES
    while content.size - size > start and content.read(content.size - size, content.size).count(b"\n") < _END_LINES:
        size *= 4
    first = start if content.size - size <= start else _record_start(content, content.size - size, separator, width)
    tail = _Lines(content, first, content.size - first)
    for skipped in range(min(len(tail.lines), _END_LINES)):
        try:
            records = list(records_of(tail.lines[skipped:], separator))
        except BrokenQuote:
            continue
        return tail, [Record(cells, first + skipped, last + skipped) for cells, first, last in records]
    return tail, []


def _cuts(dialect: Dialect, start: int, end: int, step: int) -> list[int]:
    cuts = [start]
    while cuts[-1] + step * 1.25 < end:
        cut = _record_start(dialect.content, cuts[-1] + step, dialect.separator, len(dialect.names))
        if cut >= end:
            break
        cuts.append(cut)
    return [*cuts, end]
