"""Decides what each column is from its tally, and says what was decided."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from typing import Literal
from unicodedata import normalize

from residql.syntax.printer import quoted_text
from residql.tables.reading import dates, numbers
from residql.tables.reading.cells import quoted
from residql.tables.reading.conversion import Conversion
from residql.tables.reading.guess import STORED
from residql.tables.reading.options import ReadOptions
from residql.tables.reading.tally import FEW_WORDS, CellCount, ColumnTally
from residql.tables.values import Column
from residql.words import counted, listing

_MANY_NUMBERS = 6
_NAMES_A_DATE = r"(?i)(\b|_)(date|day|dt|datum|fecha|yyyymmdd)(\b|_)|(?-i:[a-z]Date)"


class Judge:
    """`place` spells a row, as in "row 6"."""

    def __init__(
        self,
        tallies: Mapping[str, ColumnTally],
        options: ReadOptions,
        separators: Collection[str],
        place: Callable[[int], str],
    ) -> None:
        self.options, self.separators, self.place = options, separators, place
        self._tallies = tallies
        self._said: dict[str, list[str]] = defaultdict(list)  # the columns of which each thing is said
        self._remarks: list[str] = []
        # A column that can be read in only one way speaks for the others in its file.
        self._marks = {mark for tally in tallies.values() for mark in _only_way(tally, numbers.MARKS)}
        self._marks |= {"."} if "," in separators else set()
        self._orders = {order for tally in tallies.values() for order in _only_way(tally, dates.ORDERS)}
        if order := _order_of(options.dates or ""):
            self._orders = {order}
        self.conversions = {name: self._conversion(name, tally) for name, tally in tallies.items()}

    @property
    def notes(self) -> list[str]:
        said = [f"Read {listing(f'`{name}`' for name in names)} {how}." for how, names in self._said.items()]
        defects = [defect for conversion in self.conversions.values() if (defect := conversion.column.defect)]
        refused = [f"{message}, so no model can use it: {hint}." for message, hint in defects[:5]]
        if defects[5:]:
            refused.append(f"No model can use {counted(len(defects) - 5, 'more column')}; `describe` says why.")
        return [*said, *self._remarks, *refused]

    def _conversion(self, name: str, tally: ColumnTally) -> Conversion:
        missing, present = self.options.missing, tally.present.size
        if name in self.options.text:
            return self._text(name, tally)
        if not present:
            return Conversion(Column(name, "number"), "number", missing=missing)
        if not tally.misfit("boolean").size:
            return Conversion(Column(name, "boolean"), "boolean", missing=missing)
        marks = [self.options.decimal] if self.options.decimal else sorted(numbers.MARKS, key=tally.fits, reverse=True)
        numeric = max(map(tally.fits, numbers.MARKS))
        dated = max(map(tally.fits, ["given", *dates.ORDERS]))
        if tally.seen("season").size == present and len(tally.levels or "many") > 1:  # 2010-11, 2011-12
            return self._text(name, tally)
        if 2 * dated >= present and dated >= numeric:
            return self._dates(name, tally)
        if 2 * tally.fits("duration") > present:
            if (stray := tally.misfit("duration")).size:
                return self._stray(name, "durations", stray)
            self._said["in seconds, so 1:00:00 is 3600"].append(name)
            return Conversion(Column(name, "number"), "number", "duration", missing)
        if tally.seen("compact date").size == present:
            if re.search(_NAMES_A_DATE, name):
                self._said["as dates, year first"].append(name)
                return Conversion(Column(name, "date"), "date", dates.COMPACT, missing)
            self._said[f'as numbers; if they are dates, `load ... with dates = "{dates.COMPACT}"`'].append(name)
        if self._holds_codes(name, tally):
            return self._text(name, tally)
        if 2 * numeric >= present or (len(tally.words) <= FEW_WORDS and tally.variety >= _MANY_NUMBERS):
            return self._numbers(name, tally, marks)
        return self._text(name, tally)

    def _holds_codes(self, name: str, tally: ColumnTally) -> bool:
        padded, long = tally.seen("padded"), tally.seen("rounded together")
        if tally.seen("digits").size < tally.fits("."):
            return False
        # One 07 among 3, 15 and 120 is a slip of the hand.
        if padded.size and (tally.shortest_padded <= tally.shortest or 10 * padded.size >= tally.present.size):
            self._said["as text, to keep the zeros in front of codes"].append(name)
            return True
        if long.size:
            self._said["as text: the codes have too many digits to stay distinct as numbers"].append(name)
        return bool(long.size)

    def _text(self, name: str, tally: ColumnTally) -> Conversion:
        missing, na = self.options.missing, tally.seen("NA")
        if na.size and tally.present.size and not tally.seen("no code").size:
            how = 'with NA as a code like the others; `load ... with missing = "NA"` makes it missing'
            self._said[how].append(name)
        elif na.size:
            self._said["with NA as missing"].append(name)
            missing = (*missing, "NA")
        if 0 < (total := tally.seen("total")).size <= tally.present.size / 3:
            where = f"{quoted(total.cell)} in {self.place(total.row)}"
            self._remarks.append(
                f"`{name}` holds {where}, kept as data; if it sums other rows, leave it out with `where`."
            )
        if twins := _lookalikes(tally.levels or ()):
            self._remarks.append(f"`{name}` has {listing(map(quoted, twins))}, which count as different levels.")
        return Conversion(Column(name, "text"), missing=missing, tidy=not missing and not tally.seen("untidy").size)

    def _numbers(self, name: str, tally: ColumnTally, marks: list[str]) -> Conversion:
        mark, units = marks[0], {unit: seen for unit, seen in tally.units.items() if seen.size}
        written = [unit for unit in units if unit]
        money = all(re.fullmatch(numbers.CURRENCY, unit) for unit in written)
        mixed = len(written) > 1 or (len(units) > 1 and not money)
        stray = tally.misfit(mark)
        measured = not money and "%" not in written and 2 * units.get("", CellCount()).size <= tally.fits(mark)
        if (mixed or stray.size) and measured and tally.variety < _MANY_NUMBERS:
            return self._text(name, tally)  # levels such as 10mg, 20mg and placebo
        if stray.size:
            return self._stray(name, "numbers", stray)
        if mixed:
            first, second = sorted(units.values(), key=lambda seen: seen.row)[:2]
            cells = listing(f"{quoted(seen.cell)} in {self.place(seen.row)}" for seen in (first, second))
            return self._refused(name, f"`{name}` mixes units: {cells}", "write the whole column in one unit")
        if len(marks) > 1 and not tally.misfit(marks[1]).size and (doubt := tally.seen("two ways")).size:
            if (settled := self._settled_mark(tally)) is None:
                message = f"`{name}` holds {quoted(doubt.cell)} in {self.place(doubt.row)}, whose mark could be "
                hint = 'say which is the decimal mark: `load ... with decimal = ","` or `decimal = "."`'
                return self._refused(name, message + "a decimal mark or set off thousands", hint)
            mark = settled
        fraction = tally.seen(f"fraction{mark}").size
        if mark == "," and fraction:
            self._said["with a decimal comma"].append(name)
        if tally.seen(f"grouped{mark}").size:
            self._said["with marks between thousands"].append(name)
        if re.search(_NAMES_A_DATE, name) and re.fullmatch(r"[345][0-9]{4}(\.[0-9]+)?", tally.present.cell):
            self._said["as numbers, though they look like a spreadsheet's serial numbers for dates"].append(name)
        for unit in written:
            self._said["in percent, so 12% is 12" if unit == "%" else f"as numbers, without the {unit}"].append(name)
        whole = not fraction and not tally.seen(STORED).size
        return Conversion(Column(name, "number"), "whole" if whole else "number", mark, self.options.missing)

    def _settled_mark(self, tally: ColumnTally) -> str | None:
        if self._marks:
            return next(iter(self._marks)) if len(self._marks) == 1 else None
        plain = not tally.seen("dressed").size and not tally.seen("digits").size
        return "." if plain and ";" not in self.separators else None

    def _dates(self, name: str, tally: ColumnTally) -> Conversion:
        most = max(map(tally.fits, ["given", *dates.ORDERS]))
        ways = [way for way in ["given", *dates.ORDERS] if tally.fits(way) == most]
        told = _order_of(self.options.dates or "")
        if told and "given" not in ways:
            ways = [told]
        way = ways[0]
        if (stray := tally.misfit(way)).size:
            return self._stray(name, "dates", stray, " give the format with `dates`,")
        if way != "given" and len(ways) > 1 and (doubt := tally.seen("swappable")).size:
            settled = [order for order in ways if order in self._orders]
            if len(settled) != 1:
                where = f"{quoted(doubt.cell)} in {self.place(doubt.row)}"
                forms = listing((f'`dates = "{_format_like(doubt.cell, order)}"`' for order in ways), "or")
                message = f"the dates in `{name}`, such as {where}, could be {listing(ways, 'or')}"
                return self._refused(name, message, f"say which: `load ... with` {forms}", convertible=True)
            way = settled[0]
        form = self.options.dates if way == "given" and self.options.dates else way
        years, first_year = {year for own, year in tally.short_years if own == way}, None
        if way != "given" and tally.seen("month and number").size and _could_be_days(years, tally.levels):
            self._said['as text; if the numbers are years and not days, `load ... with dates = "%b-%y"`'].append(name)
            return self._text(name, tally)
        if len(years) == 100:
            message = f"the two-digit years in `{name}` take all 100 values, so their centuries cannot be told"
            return self._refused(name, message, "save the file with four-digit years")
        if years:
            first_year, last_year = dates.span_of_years(years)
            self._said[f"with two-digit years as {first_year}" + f" to {last_year}" * (len(years) > 1)].append(name)
        if way != "given" and len(ways) < len(dates.ORDERS):
            self._said[f"as dates, {way}"].append(name)
        if tally.seen("quarter").size:
            self._said["as dates, each the first day of its quarter"].append(name)
        if tally.seen("zoned").size:
            self._said["by the clock time as written, without the time zone"].append(name)
        to: Literal["moment", "date"] = "moment" if tally.seen("timed").size else "date"
        return Conversion(Column(name, "date"), to, form, self.options.missing, first_year=first_year)

    def _stray(self, name: str, what: str, stray: CellCount, remedy: str = "") -> Conversion:
        others = f" ({counted(stray.size, 'cell')} in all)" if stray.size > 1 else ""
        mark = quoted_text(stray.cell) if stray.cell.isprintable() and len(stray.cell) <= 40 else '"..."'
        hint = (
            f"correct it,{remedy} or use `load ... with missing = {mark}` if it marks a missing value, "
            f"or `text = {quoted_text(name)}` if the column holds categories"
        )
        if self._is_heading(name, stray):  # calling it missing would pool the rows above and below it
            hint = (
                "that row looks like a heading. If one table goes on below it, remove the row; "
                "if another starts there, give that an empty line and its own column names"
            )
        message = f"`{name}` holds {what}, but {self.place(stray.row)} has {quoted(stray.cell)}{others}"
        return self._refused(name, message, hint, convertible=True)

    def _is_heading(self, name: str, stray: CellCount) -> bool:
        """A column's name, a title in the first column, or one of a row of different words."""
        beside = {own.cell for tally in self._tallies.values() if (own := tally.misfit(".")).row == stray.row > 1}
        title = name == next(iter(self._tallies)) and stray.size == 1 and re.match(r"[A-Z]\w*:? \w", stray.cell)
        return stray.cell in self._tallies or bool(title) or sum(cell[0].isalpha() for cell in beside) > 1

    def _refused(self, name: str, message: str, hint: str, convertible: bool = False) -> Conversion:
        return Conversion(Column(name, "text", (message, hint), convertible=convertible), missing=self.options.missing)


def _only_way(tally: ColumnTally, ways: Collection[str]) -> list[str]:
    fitting = [way for way in ways if tally.present.size and not tally.misfit(way).size]
    return fitting if len(fitting) == 1 else []


def _could_be_days(years: Collection[int], levels: Collection[str] | None) -> bool:
    """Whether cells such as Jun-15 run as the days of a month do."""
    few_months = levels is not None and len({level[:3] for level in levels}) < min(3, len(years))
    return min(years) > 0 and max(years) <= 31 and (max(years) >= 30 or few_months)


def _lookalikes(levels: Collection[str]) -> list[str]:
    """The first levels that differ only in letter case, width, spacing or a final full stop."""
    alike = defaultdict(list)
    for level in sorted(levels):
        alike["".join(normalize("NFKC", level).casefold().split()).rstrip(".")].append(level)
    return next((twins for twins in alike.values() if twins[1:]), [])


def _order_of(form: str) -> str | None:
    fields = "".join(re.findall("%-?([dmyY])", form))
    return (
        {"dmy": "day first", "mdy": "month first", "ymd": "year first"}.get(fields.lower())
        if fields[:1] != "Y"
        else None
    )


def _format_like(cell: str, order: str) -> str:
    joint = next((character for character in cell if character in "-/."), "/")
    form = dates.ORDERS[order].replace("/", joint)
    return form if re.search("[0-9]{4}", cell) else form.replace("%Y", "%y")
