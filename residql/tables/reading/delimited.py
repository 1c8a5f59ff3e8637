"""Opens a CSV or TSV file: works out its layout from its two ends, and cuts its data into spans."""

import codecs
import re
from collections.abc import Sequence
from itertools import accumulate, pairwise

from residql.errors import ResidqlError
from residql.tables.reading.cells import Row
from residql.tables.reading.content import GZIP, Content, Recoded, Spooled, Stored, undecodable
from residql.tables.reading.footer import data_end
from residql.tables.reading.guess import guesses_of
from residql.tables.reading.layout import Layout, Shape, distinct_names, layout_of
from residql.tables.reading.options import ReadOptions
from residql.tables.reading.records import BrokenQuote, Record, lines_of, records_of, separator_of, sound_records
from residql.tables.reading.spans import Dialect, Span
from residql.tables.reading.survey import Sheet

PART_ROWS = 65_536
PART_BYTES = 1 << 23
_END_BYTES = 1 << 15
_END_LINES = 40
_ZLIB = (b"x\x01", b"x^", b"x\x9c", b"x\xda")  # polars would try to decompress a file that starts so
_SEPARATOR_NAMES = {";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}


class _Stretch:
    """Whole lines from `start` on: at least `lines` of them, unless the file ends first."""

    def __init__(self, content: Content, start: int, size: int = _END_BYTES, lines: int = _END_LINES) -> None:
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


def _opened(content: Content, options: ReadOptions) -> Sheet | None:
    top = content.read(0, 4096)
    if top.count(b"\0") > max(top.count(b"\n") - 1, 0):  # UTF-16 has at least one on every line
        raise undecodable(content.label, options.encoding)
    head = _Stretch(content, 3 * top.startswith(codecs.BOM_UTF8), lines=_END_LINES + (options.header or 0))
    if not any(line.strip() for line in head.lines):
        if head.to_the_end:
            return None
        head = _Stretch(content, head.offsets[0], 64 * _END_BYTES)
    lines = head.lines
    declared = re.fullmatch(r'"?sep=([ -~\t])"?[,;\t]*\r?\n', lines[0], re.IGNORECASE)
    lines = ["\n", *lines[1:]] if declared else lines
    separator = options.separator or (
        declared[1] if declared else separator_of(lines[max(options.header or 1, 1) - 1 :])
    )
    records = sound_records(lines, separator)
    rows = [record.cells for record in records]
    if not any(map(any, rows)):
        if records and records[-1].last == len(lines):
            return None
        raise ResidqlError(f'a quote at the top of "{content.label}" is not closed properly', "close it")
    layout = layout_of(rows, [record.first + 1 for record in records], options, content.label)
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
    dialect = Dialect(content, separator, tuple(names), named, loose, options.encoding)
    guesses = guesses_of(sample, names, separator, options)
    step = min(PART_BYTES, PART_ROWS * len(head.data) // len(records))
    spans = [Span(dialect, a, b, guesses) for a, b in pairwise(_cuts(dialect, start, end, step))]
    direct = isinstance(content, Stored) and end == content.size and len(spans) > 1 and not top.startswith(_ZLIB)
    whole = Span(dialect, start, end, guesses, first_line) if direct and not loose else None
    parted = separator != "," and len(names) > 1 and not options.separator
    notes = [f"Cells are separated by {_SEPARATOR_NAMES.get(separator, separator)}."] if parted else []
    unnamed = frozenset(name for name, own in zip(names, written, strict=True) if not own)
    evidence = separator if len(names) > 1 else ";" * (separator == ";")
    return Sheet(content.label, names, unnamed, evidence, spans, whole, [*notes, *layout.notes, *repeats, *below])


def _names(layout: Layout, body: Sequence[Record], lines: Sequence[str], separator: str) -> tuple[list[str], int]:
    """The names as written, with blanks for the empty cells that trail most rows."""
    names, shape = layout.names, Shape.of([record.cells for record in body])
    if shape.width == len(names) + 1 and shape.width - 1 in shape.used:
        labels = [record.cells[0] for record in body if record.cells]
        in_quotes = all(lines[record.first].startswith('"') for record in body if record.cells)
        if (separator in " \t" or in_quotes) and len(set(labels)) == len(labels):
            names = ["", *names]  # R's write.table gives its row names no heading
    if max(shape.used, default=0) < len(names):
        names = names + [""] * (shape.width - len(names))
    return names, len(names)


def _record_start(content: Content, near: int, separator: str, width: int) -> int:
    """The start of a line after `near`, from which whole records seem to follow. Reading the span before proves it."""
    size = 1 << 12
    while (newline := content.read(near, near + size).find(b"\n")) < 0:
        if near + size >= content.size:
            return content.size
        size *= 4
    stretch = _Stretch(content, near + newline + 1, 1 << 12, lines=12)
    if b'"' in stretch.data:
        for first in range(len(stretch.lines) // 2):
            records = sound_records(stretch.lines[first:], separator, 4)
            if len(records) == 4 and all(len(record.cells) == width for record in records):
                return stretch.offsets[first]
    return stretch.offsets[0]


def _tail(content: Content, start: int, separator: str, width: int) -> tuple[_Stretch, list[Record]]:
    """The last records; none, if quotes leave it unclear where they start."""
    size = _END_BYTES
    while content.size - size > start and content.read(content.size - size, content.size).count(b"\n") < _END_LINES:
        size *= 4
    first = start if content.size - size <= start else _record_start(content, content.size - size, separator, width)
    tail = _Stretch(content, first, content.size - first)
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
