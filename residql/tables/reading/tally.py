"""What a column's cells could be. Tallies of parts merge, so a column is judged on all its rows, wherever they are."""

from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

from residql.tables.reading import dates, numbers
from residql.tables.reading.cells import TOTAL
from residql.tables.reading.conversion import tidied
from residql.tables.reading.guess import EXACT_BELOW, STORED, Guess, extent, is_whole
from residql.tables.reading.options import ReadOptions
from residql.words import exact_number

FEW_WORDS = 3
_FEW_LEVELS = 200
_CODE = "^(?:[A-Z]{2}|EMEA|APAC|LATAM|LAC|MEA|MENA|ANZ|ROW)$"  # company for NA, as North America or Namibia
_CELL = pl.col("cell")


class CellCount(NamedTuple):
    """How many cells are of some kind, and the first of them."""

    size: int = 0
    row: int = 0
    cell: str = ""

    def then(self, later: "CellCount", rows_before: int) -> "CellCount":
        first = self if self.size else later._replace(row=later.row + rows_before)
        return first._replace(size=self.size + later.size)


NONE = CellCount()


class ColumnTally(NamedTuple):
    present: CellCount = NONE  # neither empty nor a mark for a missing number
    misfits: Mapping[str, CellCount] = {}  # by way of reading; a way that is not here fits no cell
    kinds: Mapping[str, CellCount] = {}
    units: Mapping[str, CellCount] = {}
    words: frozenset[str] = frozenset()  # those that are no numbers, while they are few
    variety: int = 0  # at least this many different numbers
    shortest: int = 99  # digits, of whole numbers and of those with zeros in front
    shortest_padded: int = 99
    levels: frozenset[str] | None = frozenset()  # the different cells of text; None once they are many
    short_years: frozenset[tuple[str, int]] = frozenset()  # each with the way of reading that gives it

    def misfit(self, way: str) -> CellCount:
        return self.misfits.get(way, self.present)

    def fits(self, way: str) -> int:
        return self.present.size - self.misfit(way).size

    def seen(self, kind: str) -> CellCount:
        return self.kinds.get(kind, NONE)

    def then(self, later: "ColumnTally", rows_before: int) -> "ColumnTally":
        def merged(
            a: Mapping[str, CellCount], b: Mapping[str, CellCount], absent: tuple[CellCount, CellCount]
        ) -> dict[str, CellCount]:
            return {key: a.get(key, absent[0]).then(b.get(key, absent[1]), rows_before) for key in {**a, **b}}

        levels = None if self.levels is None or later.levels is None else self.levels | later.levels
        return ColumnTally(
            self.present.then(later.present, rows_before),
            merged(self.misfits, later.misfits, (self.present, later.present)),
            merged(self.kinds, later.kinds, (NONE, NONE)),
            merged(self.units, later.units, (NONE, NONE)),
            frozenset(sorted(self.words | later.words)[: FEW_WORDS + 1]),
            max(self.variety, later.variety),
            min(self.shortest, later.shortest),
            min(self.shortest_padded, later.shortest_padded),
            levels if levels is None or len(levels) <= _FEW_LEVELS else None,
            self.short_years | later.short_years,
        )


def tally_of_numbers(values: pl.Series, guess: Guess) -> ColumnTally:
    """For a column that was parsed as it was read."""
    if not (count := len(values) - values.null_count()):
        return ColumnTally()
    first = int(values.is_not_null().arg_max() or 0) if values.has_nulls() else 0
    present = CellCount(count, first + 1, exact_number(values[first]).replace(".", "," if guess.mark == "," else "."))
    if guess.mark == STORED:
        return ColumnTally(present, dict.fromkeys(numbers.MARKS, NONE), {STORED: present}, {"": present}, variety=count)
    if guess.mark or not is_whole(values):
        mark = guess.mark or "."
        return ColumnTally(present, {mark: NONE}, {f"fraction{mark}": present}, {"": present}, variety=count)
    shortest = len(str(int(extent(values)[0])))
    kinds = {"digits": present}
    if shortest == 8 and dates.are_compact(values.drop_nulls().unique().cast(pl.Int64).cast(pl.String)):
        kinds["compact date"] = present
    return ColumnTally(present, dict.fromkeys(numbers.MARKS, NONE), kinds, {"": present}, frozenset(), count, shortest)


def tally_of_text(column: pl.Series, options: ReadOptions) -> ColumnTally:
    """Each different cell is looked at once."""
    cells = column.to_frame("cell").with_row_index("row", 1)
    cells = cells.group_by("cell").agg(pl.col("row").min(), size=pl.len()).drop_nulls("cell")
    kinds = _seen(cells, {"untidy": _CELL.str.contains(r"^\s|\s$|^$|[^\x00-\x7f]")})
    if kinds["untidy"].size:
        cells = cells.with_columns(tidied(cells["cell"]))
    cells = cells.filter(~_CELL.is_in(["", *options.missing]))
    levels = frozenset(cells["cell"]) if cells.height <= _FEW_LEVELS else None
    gap = _CELL.str.to_lowercase().is_in(numbers.GAPS)
    kinds |= _seen(cells, {"NA": _CELL == "NA", "gap": gap})
    cells = cells.filter(~gap)
    found = _seen(
        cells,
        {
            "present": _CELL.is_not_null(),
            "boolean": ~_CELL.str.contains("^(?i:true|false)$"),
            "no code": ~_CELL.str.contains(_CODE),
            "total": _CELL.str.contains(f"{TOTAL}:?$"),
            "figures": _CELL.str.contains(r"\d|^[-+]?(?i:inf|infinity)$"),
        },
    )
    words = frozenset(cells["cell"].head(FEW_WORDS + 1))
    tally = ColumnTally(
        found.pop("present"), {"boolean": found.pop("boolean")}, kinds | found, words=words, levels=levels
    )
    if not found["figures"].size:
        return tally
    if cells["cell"].str.contains(numbers.DURATION).any():
        tally = tally._replace(
            misfits={**tally.misfits, **_seen(cells, {"duration": ~_CELL.str.contains(numbers.DURATION)})}
        )
    return _with_dates(_with_numbers(tally, cells), cells, options)


def _with_numbers(tally: ColumnTally, cells: pl.DataFrame) -> ColumnTally:
    if not numbers.tidied(cells["cell"]).str.contains("|".join(map(numbers.pattern, numbers.MARKS))).any():
        return tally
    cells = cells.with_columns(numbers.numbers_of(cells["cell"], mark).alias(mark) for mark in numbers.MARKS)
    misfits = _seen(cells, {mark: pl.col(mark).is_null() for mark in numbers.MARKS})
    numeric = pl.col(".").is_not_null() | pl.col(",").is_not_null()
    words = frozenset(cells.filter(~numeric)["cell"].head(FEW_WORDS + 1))
    cells = cells.filter(numeric)
    cells = cells.with_columns(unit=numbers.units_of(cells["cell"]))
    digits, padded = _CELL.str.contains("^[0-9]+$"), _CELL.str.contains("^0[0-9]+$")
    kinds = {
        "digits": digits,
        "padded": padded,
        "two ways": pl.col(".") != pl.col(","),
        "dressed": _CELL.cast(pl.Float64, strict=False).is_null(),
        "grouped.": _CELL.str.contains("[0-9][, '\u00a0\u202f\u2009\u2019][0-9]"),
        "grouped,": _CELL.str.contains("[0-9][. '\u00a0\u202f\u2009\u2019][0-9]"),
        "rounded together": digits & (pl.col(".") >= EXACT_BELOW) & pl.col(".").is_duplicated(),
    }
    for mark in numbers.MARKS:
        value = pl.col(mark)
        kinds[f"fraction{mark}"] = _CELL.str.contains(mark, literal=True) | (value % 1 != 0) | (value.abs() > 9e18)
    if dates.are_compact(cells["cell"]):
        kinds["compact date"] = digits
    length = _CELL.str.len_bytes()
    shortest = cells.select(any=length.filter(digits).min(), padded=length.filter(padded).min()).fill_null(99)
    units = _seen(cells, {unit: pl.col("unit") == unit for unit in cells["unit"].unique().sort()})
    return tally._replace(
        misfits={**tally.misfits, **misfits},
        kinds={**tally.kinds, **_seen(cells, kinds)},
        units=units,
        words=words,
        variety=cells.height,
        shortest=shortest["any"][0],
        shortest_padded=shortest["padded"][0],
    )


def _with_dates(tally: ColumnTally, cells: pl.DataFrame, options: ReadOptions) -> ColumnTally:
    written, ways = cells["cell"], {}
    if options.dates:
        ways["given"] = dates.formatted(written, options.dates)
    if (standard := dates.iso_moments(written)) is not None:
        ways |= dict.fromkeys(dates.ORDERS, standard)
    elif written.str.replace_all("[\u00a0\u202f]", " ").str.contains(dates.PATTERN).any():
        ways |= {order: dates.moments_of(written, order) for order in dates.ORDERS}
    if cells.filter(_CELL.str.contains("^[0-9]{4}[-/][0-9]{2}$")).height == cells.height:
        season = (_CELL.str.head(4).cast(pl.Int32) + 1) % 100 == _CELL.str.tail(2).cast(pl.Int32)
        tally = tally._replace(kinds={**tally.kinds, **_seen(cells, {"season": season})})
    if not ways:
        return tally
    cells = cells.with_columns(**ways)
    moment = pl.coalesce(*ways)
    kinds = {"timed": moment != moment.dt.truncate("1d")}
    if standard is None and "day first" in ways:
        kinds["swappable"] = pl.min_horizontal(*dates.ORDERS) != pl.max_horizontal(*dates.ORDERS)
        kinds["zoned"] = _CELL.str.contains(dates.ZONED)
        kinds["quarter"] = _CELL.str.contains(dates.QUARTER)
        kinds["month and number"] = _CELL.str.contains(dates.MONTH_AND_NUMBER)
    misfits = _seen(cells, {way: pl.col(way).is_null() for way in ways})
    short = {way: dates.has_short_year(written, way if way in dates.ORDERS else options.dates or "") for way in ways}
    years = {(way, year % 100) for way in ways for year in ways[way].filter(short[way]).drop_nulls().dt.year().unique()}
    return tally._replace(
        misfits={**tally.misfits, **misfits}, kinds={**tally.kinds, **_seen(cells, kinds)}, short_years=frozenset(years)
    )


def _seen(cells: pl.DataFrame, kinds: Mapping[str, pl.Expr]) -> dict[str, CellCount]:
    flags = cells.select(kind.fill_null(False).alias(str(position)) for position, kind in enumerate(kinds.values()))
    rows, sizes = cells["row"].to_numpy(), cells["size"].to_numpy()
    found = dict.fromkeys(kinds, NONE)
    for name, flag in zip(kinds, flags, strict=True):
        if flag.any():
            positions = flag.to_numpy().nonzero()[0]
            first = int(positions[rows[positions].argmin()])
            found[name] = CellCount(int(sizes[positions].sum()), int(rows[first]), cells["cell"][first])
    return found
