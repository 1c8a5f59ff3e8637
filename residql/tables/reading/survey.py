"""The first pass over text files and sheets: counts each piece's rows and tallies its columns."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple, Protocol

import numpy as np
import polars as pl

from residql.engine.arrays import Integers
from residql.errors import ResidqlError
from residql.tables.reading.conversion import Conversion
from residql.tables.reading.decide import Judge
from residql.tables.reading.guess import Guess
from residql.tables.reading.options import ReadOptions
from residql.tables.reading.tally import NONE, CellCount, ColumnTally, tally_of_numbers, tally_of_text
from residql.tables.streaming import Part, Runner
from residql.tables.values import Column
from residql.words import counted, listing, unknown


class Flaw(NamedTuple):
    """Why a piece could not be read. It is returned, since a piece that was cut in the wrong place is no fault."""

    error: ResidqlError | None  # None where smaller pieces may do better
    cut_short: bool = False  # it ends within a quoted cell


class ParsedCells(NamedTuple):
    piece: "Piece"  # as it should be read from now on
    columns: dict[str, pl.Series]
    guesses: Mapping[str, Guess]  # for the columns that are numbers already; the others are text
    blank: int = 0
    short: CellCount = NONE


class Piece(Protocol):
    """Some rows of a file or sheet."""

    @property
    def label(self) -> str: ...

    def first_read(self) -> ParsedCells | Flaw: ...

    def read(self, names: Collection[str], as_text: Collection[str]) -> dict[str, pl.Series]: ...

    def joined(self, later: Any) -> "Piece": ...


class Sheet(NamedTuple):
    """A file or sheet whose layout is known."""

    label: str
    names: Sequence[str]
    unnamed: frozenset[str]  # the columns whose names we made up
    separator: str
    pieces: Sequence[Piece]
    whole: Piece | None  # all the pieces as one, which is quicker where the table is to be held
    notes: Sequence[str]
    first_table: "Callable[[], Sheet | None] | None" = (
        None  # searches the whole file for another table, and stops there
    )


class Contents(NamedTuple):
    """What any kind of file comes to."""

    columns: dict[str, Column]
    parts: Sequence[Part]
    notes: list[str]
    row_names: frozenset[str] = frozenset()  # a first column that alone has no name, as R and pandas write it


class _Surveyed(NamedTuple):
    cells: ParsedCells
    height: int
    tallies: dict[str, ColumnTally]


class ConvertedPart(NamedTuple):
    piece: Piece
    height: int
    conversions: Mapping[str, Conversion]
    held: Mapping[str, pl.Series]  # what the first read gave, if the table is to stay in memory

    def read(self, names: Sequence[str]) -> pl.DataFrame:
        as_text = [name for name in names if not self.conversions[name].numeric]
        cells = {name: own for name, own in self.held.items() if own.dtype == pl.String or name not in as_text}
        if wanted := [name for name in names if name not in cells]:
            cells |= self.piece.read(wanted, as_text)
        absent = pl.Series(dtype=pl.String).clear(self.height if len(cells) < len(names) or self.held else 0)
        return pl.DataFrame([self.conversions[name].applied(cells.get(name, absent)).alias(name) for name in names])


def survey(sheets: Sequence[Sheet], options: ReadOptions, run: Runner, hold: bool) -> Contents:
    """A second table always leaves a trace, so only a file with such a trace is searched for one."""
    try:
        contents, regular = _contents(sheets, options, run, hold)
    except ResidqlError:
        if shorter := _first_tables(sheets):
            return _contents(shorter, options, run, hold)[0]
        raise
    if regular or not (shorter := _first_tables(sheets)):
        return contents
    del contents
    return _contents(shorter, options, run, hold)[0]


def _first_tables(sheets: Sequence[Sheet]) -> list[Sheet] | None:
    found = [sheet.first_table() if sheet.first_table else None for sheet in sheets]
    return [first or sheet for first, sheet in zip(found, sheets, strict=True)] if any(found) else None


def _contents(sheets: Sequence[Sheet], options: ReadOptions, run: Runner, hold: bool) -> tuple[Contents, bool]:
    """Also says whether every row was full and every column usable."""
    names = _common_names(sheets)
    options = options._replace(text=tuple(_column_called(name, names) for name in options.text))
    tallies, short = dict.fromkeys(names, ColumnTally()), NONE
    found: list[tuple[ParsedCells, int]] = []
    height = 0
    for cells, count, own in _surveyed(sheets, options, run, hold):
        tallies = {name: tally.then(own[name], height) if name in own else tally for name, tally in tallies.items()}
        short = short.then(cells.short, height)
        found.append((cells, count))
        height += count
    ends = list(accumulate(count for _, count in found))

    def place(row: int) -> str:
        label = found[bisect_left(ends, row)][0].piece.label
        return f'row {row} (in "{label}")' if len(sheets) > 1 else f"row {row}"

    unnamed = frozenset().union(*(sheet.unnamed for sheet in sheets))
    tallies = {name: tally for name, tally in tallies.items() if name not in unnamed or tally.present.size}
    judge = Judge(tallies, options, {sheet.separator for sheet in sheets}, place)
    notes = _layout_notes(sheets)
    if blank := sum(cells.blank for cells, _ in found):
        notes.append(f"Skipped {counted(blank, 'empty row')}; row numbers count only the others.")
    if short.size:
        which = (
            f"{counted(short.size, 'row')}, from {place(short.row)}, have"
            if short.size > 1
            else f"{place(short.row)} has"
        )
        notes.append(
            f"The file is ragged: {which} fewer cells than there are columns. The last columns are missing there."
        )
    if (first := next(iter(tallies), None)) and _heads_groups(tallies[first], height) and len(tallies) > 1:
        notes.append(
            f"`{first}` is missing in most rows, and names each level once. If these labels were merged cells, "
            "load the workbook itself, or fill them down."
        )
    if made_up := [f"`{name}`" for name in tallies if name in unnamed]:
        notes.append(f"Where a column has no name it is called by its place: {listing(made_up)}.")
    parts = [ConvertedPart(cells.piece, count, judge.conversions, cells.columns) for cells, count in found]
    columns = {name: own.column for name, own in judge.conversions.items()}
    index = frozenset(names[:1]) if unnamed & columns.keys() == {names[0]} else frozenset()
    regular = not (blank or short.size or any(column.defect for column in columns.values()))
    return Contents(columns, parts, notes + judge.notes, index), regular


def _heads_groups(tally: ColumnTally, height: int) -> bool:
    """Whether a column looks as merged cells do once they are saved as text, which keeps no sign of the merging."""
    labels = tally.present
    return labels.row == 1 < labels.size == len(tally.levels or ()) <= height / 2 and not tally.fits(".")


def _surveyed(sheets: Sequence[Sheet], options: ReadOptions, run: Runner, hold: bool) -> Iterator[_Surveyed]:
    job = partial(_survey_piece, options=options, hold=hold)
    if len(sheets) == 1 and hold and sheets[0].whole and isinstance(found := job(sheets[0].whole), _Surveyed):
        yield found
        return
    pieces = [(piece, piece is sheet.pieces[-1]) for sheet in sheets for piece in sheet.pieces]
    unfinished: Piece | None = None
    for (piece, last), found in zip(pieces, run([piece for piece, _ in pieces], job), strict=True):
        if unfinished:
            piece = unfinished.joined(piece)
            (found,), unfinished = run([piece], job), None
        if isinstance(found, _Surveyed):
            yield found
        elif found.cut_short and not last:
            unfinished = piece
        else:
            assert found.error
            raise found.error


def _survey_piece(piece: Piece, options: ReadOptions, hold: bool) -> _Surveyed | Flaw:
    cells = piece.first_read()
    if isinstance(cells, Flaw):
        return cells
    tallies = {}
    for name, column in cells.columns.items():
        guess = cells.guesses.get(name)
        tallies[name] = tally_of_numbers(column, guess) if guess else tally_of_text(column, options)
    height = len(next(iter(cells.columns.values())))
    return _Surveyed(cells if hold else cells._replace(columns={}), height, tallies)


def without_blank_rows(columns: dict[str, pl.Series], keep: bool = False) -> tuple[dict[str, pl.Series], Integers]:
    """Also gives their positions. `keep` is for a single column, where a blank line is a missing value."""
    blank, nothing = None, np.empty(0, np.int64)
    for cells in sorted(columns.values(), key=lambda cells: cells.dtype == pl.String):
        if keep or (cells.dtype != pl.String and not cells.has_nulls()):
            return columns, nothing
        empty = (cells.str.strip_chars() == "").fill_null(True) if cells.dtype == pl.String else cells.is_null()
        blank = empty if blank is None else blank & empty
        if not blank.any():
            return columns, nothing
    assert blank is not None
    return {name: cells.filter(~blank) for name, cells in columns.items()}, blank.to_numpy().nonzero()[0]


def require_same_columns(labels: Sequence[str], names: Sequence[Collection[str]]) -> None:
    for label, own in zip(labels, names, strict=True):
        for has, lacks, extra in (
            (labels[0], label, set(names[0]) - set(own)),
            (label, labels[0], set(own) - set(names[0])),
        ):
            if extra:
                message = f'"{has}" has {listing(f"`{name}`" for name in sorted(extra))}, but "{lacks}" does not'
                raise ResidqlError(message, "the files of one table need the same columns; narrow the glob")


def _common_names(sheets: Sequence[Sheet]) -> list[str]:
    require_same_columns([sheet.label for sheet in sheets], [set(sheet.names) - sheet.unnamed for sheet in sheets])
    return list(dict.fromkeys(name for sheet in sheets for name in sheet.names))


def _column_called(typed: str, names: Sequence[str]) -> str:
    found = [typed] if typed in names else [name for name in names if name.casefold() == typed.casefold()]
    if len(found) != 1:
        raise unknown("column", typed, names, where=" for the option `text`")
    return found[0]


def _layout_notes(sheets: Sequence[Sheet]) -> list[str]:
    """Each is said once if it holds for every file."""
    shared = [note for note in sheets[0].notes if all(note in sheet.notes for sheet in sheets)]
    own = [f'"{sheet.label}": {note}' for sheet in sheets for note in sheet.notes if note not in shared]
    return [*shared, *own[:10], *([f"There are {len(own) - 10:,} more such notes."] if own[10:] else [])]
