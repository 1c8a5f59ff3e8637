"""A range of a delimited file's bytes, which polars parses."""

import csv
import io
from collections.abc import Collection, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from polars.exceptions import PolarsError

from residql.engine.arrays import Integers
from residql.errors import ResidqlError
from residql.tables.reading.cells import is_comment, is_value
from residql.tables.reading.content import Content, Stored, undecodable
from residql.tables.reading.guess import Guess
from residql.tables.reading.records import BrokenQuote, lines_of, records_of
from residql.tables.reading.survey import Flaw, ParsedCells, without_blank_rows
from residql.tables.reading.tally import NONE, CellCount
from residql.words import counted


class Top(NamedTuple):
    """A file's bytes above its second table."""

    content: Content
    size: int

    @property
    def label(self) -> str:
        return self.content.label

    def read(self, start: int, end: int) -> bytes:
        return self.content.read(start, min(end, self.size))


class Dialect(NamedTuple):
    content: Content | Top
    separator: str
    names: tuple[str, ...]  # one for each cell of a row
    named: int  # a row with fewer cells than this is short
    loose: bool  # whether cells are set off by spaces, which polars cannot parse
    encoding: str | None
    commented: bool = False  # whether a line that starts with # may be a comment


@dataclass(frozen=True)
class ByteRange:
    """Whole records. What the first read finds is kept, so that later ones need only some of the columns."""

    dialect: Dialect
    start: int
    end: int
    guesses: Mapping[str, Guess]
    lines_before: int | None = None  # given where this runs to the end of a file that polars can open itself
    repaired: bool = False
    blank: Integers = field(default_factory=lambda: np.empty(0, np.int64))

    @property
    def label(self) -> str:
        return self.dialect.content.label

    def joined(self, later: "ByteRange") -> "ByteRange":
        return replace(self, end=later.end)

    def first_read(self) -> ParsedCells | Flaw:
        try:
            return self._first_read()
        except UnicodeError:
            return Flaw(undecodable(self.label, self.dialect.encoding))
        except BrokenQuote as broken:
            message = (
                f'the quote that opens on line {self.line(broken.line):,} of "{self.label}" is not closed properly'
            )
            hint = 'close it; within a quoted cell, a quote is written twice ("")'
            return Flaw(ResidqlError(message, hint), cut_short=broken.at_end and self.end < self.dialect.content.size)
        except ResidqlError as error:
            return Flaw(error)

    def read(self, names: Collection[str], as_text: Collection[str]) -> dict[str, pl.Series]:
        guesses = {name: guess for name, guess in self.guesses.items() if name in names and name not in as_text}
        source = self._repair()[0] if self.repaired else self._source()
        columns = self._parse(source, guesses, names)
        for name, guess in guesses.items():
            if guess.mark == ",":
                parsed = guess.parsed(columns[name])
                columns[name] = columns[name] if parsed is None else parsed
        if not len(self.blank):
            return columns
        return {name: cells.filter(~np.isin(np.arange(len(cells)), self.blank)) for name, cells in columns.items()}

    def _first_read(self) -> ParsedCells | Flaw:
        span, dialect = self, self.dialect
        source = self._source()
        columns, widths = None if dialect.loose else self._attempt(source), None
        if columns is None and isinstance(source, Path):
            return Flaw(None)
        if columns is None:
            span = replace(self, repaired=True)
            source, widths = span._repair()
            columns = span._attempt(source)
            assert columns is not None
        elif columns[dialect.names[dialect.named - 1]].has_nulls() and dialect.named > 1:
            widths = self._widths(len(columns[dialect.names[0]]))
        columns, blank = without_blank_rows(columns, keep=len(dialect.names) == 1)
        if len(blank) and any(guess.gap for guess in self.guesses.values()):  # a row of NA is not blank
            columns, blank = without_blank_rows(span._parse(source, {}, dialect.names))
        span, held = replace(span, blank=blank), {}
        doubtful = list(self.guesses)
        while doubtful:  # numbers that fail their guess are read again as text, which may yet bear it out
            for name in doubtful:
                if (parsed := self.guesses[name].parsed(columns[name])) is not None:
                    columns[name], held[name] = parsed, self.guesses[name]
            doubtful = [name for name in doubtful if name not in held and columns[name].dtype != pl.String]
            columns |= span.read(doubtful, doubtful) if doubtful else {}
        span = replace(span, guesses=held)
        short = blank[:0] if widths is None else np.flatnonzero(np.delete(widths, blank) < dialect.named)
        return ParsedCells(
            span, columns, held, len(blank), CellCount(len(short), int(short[0]) + 1) if len(short) else NONE
        )

    def _attempt(self, source: Path | bytes) -> dict[str, pl.Series] | None:
        """With the guessed types, or else as text. A whole file is not read twice: it is cut into parts instead."""
        if isinstance(source, bytes) and not self.repaired and not self._is_regular(source):
            return None
        for guesses in [self.guesses] if isinstance(source, Path) else [self.guesses, {}]:
            try:
                columns = self._parse(source, guesses, self.dialect.names)
            except PolarsError:
                continue
            return columns if self.repaired or not self._may_hide_rows(columns, isinstance(source, Path)) else None
        return None

    def _is_regular(self, source: bytes) -> bool:
        """Whether there is no comment, and every quote is in its place: polars lets an inch mark open a cell."""
        if self.dialect.commented and b"\n#" in source:
            return False
        if source.find(b'"', len(self._top())) < 0:
            return True
        mark = rf"\x{{{ord(self.dialect.separator):x}}}"
        cell = rf'(?:"(?:[^"]|"")*"\r?|[^"\n{mark}]*)'
        return bool(pl.Series([source.decode()]).str.contains(rf"\A{cell}(?:[\n{mark}]{cell})*\z").item())

    def _may_hide_rows(self, columns: Mapping[str, pl.Series], unchecked: bool) -> bool:
        """Whether a cell of several lines has a row's worth of separators; or, if quotes are `unchecked`, holds one."""
        text = [cells for cells in columns.values() if cells.dtype == pl.String]
        if unchecked:
            return any(cells.str.contains_any(['"', "\n"]).any() for cells in text)
        long = (cells.filter(cells.str.contains("\n", literal=True)) for cells in text)
        counts = (cells.str.count_matches(self.dialect.separator, literal=True) for cells in long)
        return any((count >= len(columns) - 1).any() for count in counts)

    def _source(self) -> Path | bytes:
        content = self.dialect.content
        if self.lines_before is not None and isinstance(content, Stored):
            return content.path
        return self._top() + content.read(self.start, self.end)

    def _top(self) -> bytes:
        """polars takes the width from the first line, and would take text that starts with x^ for zlib."""
        keys = (f'"column_{position}"' for position in range(len(self.dialect.names)))
        return (self.dialect.separator.join(keys) + "\n").encode()

    def _parse(
        self, source: Path | bytes, guesses: Mapping[str, Guess], names: Collection[str]
    ) -> dict[str, pl.Series]:
        dialect = self.dialect
        keys = {name: f"column_{position}" for position, name in enumerate(dialect.names)}
        typed = {keys[name]: guess for name, guess in guesses.items() if guess.mark != ","}
        wanted = [name for name in dialect.names if name in names]
        content, direct = dialect.content, isinstance(source, Path)
        with content.unchanged() if direct and isinstance(content, Stored) else nullcontext():
            frame = pl.read_csv(
                source,
                has_header=not direct,
                separator=dialect.separator,
                skip_lines=(self.lines_before or 0) if direct else 0,
                schema={key: pl.Float64 if key in typed else pl.String for key in keys.values()},
                columns=[keys[name] for name in wanted] if len(wanted) < len(keys) else None,
                null_values={key: guess.gap for key, guess in typed.items() if guess.gap} or None,
                glob=False,
            )
        return dict(zip(wanted, frame.get_columns(), strict=True))

    def _widths(self, height: int) -> Integers | None:
        """polars pads a short row in silence, so the cells are counted here. None if no row is short."""
        data, separator = self.dialect.content.read(self.start, self.end), self.dialect.separator
        if b'"' not in data and data.count(separator.encode()) == height * (len(self.dialect.names) - 1):
            return None
        lines = pl.Series([data.decode()]).str.replace_all('"[^"]*"', "").str.split("\n")[0].head(height)
        return lines.str.count_matches(separator, literal=True).to_numpy().astype(np.int64) + 1

    def _repair(self) -> tuple[bytes, Integers]:
        """The same records in a form that polars takes, and how many cells each had."""
        dialect, width = self.dialect, len(self.dialect.names)
        text, widths = io.StringIO(), []
        writer = csv.writer(text, delimiter=dialect.separator)
        for cells, line, _ in records_of(lines_of(dialect.content.read(self.start, self.end)), dialect.separator):
            comment = dialect.commented and is_comment(cells) and cells[0].startswith("#")
            if comment and (len(cells) != width or not any(map(is_value, cells))):
                cells = []
            if any(cells[width:]):
                count = max(position for position, cell in enumerate(cells, 1) if cell)
                message = f'line {self.line(line):,} of "{self.label}" has {count} cells'
                hint = "put quotes round a cell that holds the separator, or `load ... with` `separator` or `header`"
                raise ResidqlError(f"{message}, but the table has {counted(dialect.named, 'column')}", hint)
            writer.writerow(cells[:width])
            widths.append(len(cells))
        return self._top() + text.getvalue().encode(), np.array(widths, dtype=np.int64)

    def line(self, within: int) -> int:
        content, step = self.dialect.content, 1 << 24
        before = (content.read(at, min(at + step, self.start)).count(b"\n") for at in range(0, self.start, step))
        return sum(before) + within + 1
