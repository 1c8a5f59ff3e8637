"""JSON and JSON Lines. Numbers and booleans keep their types, and strings are decided as a CSV file's cells are."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import polars as pl

from residql import limits
from residql.engine.clock import checkpoint
from residql.errors import ResidqlError
from residql.tables.choice import chosen
from residql.tables.host_columns import converted
from residql.tables.memory import memory_allowed
from residql.tables.reading.content import Spooled, Stored, undecodable
from residql.tables.reading.held import Held, judged, kept_as_text, unmarked
from residql.tables.reading.layout import distinct_names
from residql.tables.reading.options import ReadOptions
from residql.tables.reading.survey import Contents
from residql.tables.standard import MANY_NUMBERS, level_of
from residql.tables.values import Column, column_of

JsonColumns = list[tuple[str, list[Any]]]

_GROWTH = 16  # bytes of Python objects for each byte of JSON, at most
_NEXT = re.compile(r"[^\s\x1e]")
_SHAPES = 'save it as a list of objects, as in [{"x": 1, "y": 2}, ...], or with one object on each line'


def read_json(originals: Sequence[Stored | Spooled], options: ReadOptions) -> Contents:
    options.allow("a JSON file", "sheet", "missing", "decimal", "dates", "text", "encoding")
    hint = "save it as Parquet or CSV, which are streamed"
    size = sum(original.size for original in originals)
    limits.enforce(size, int(memory_allowed() / _GROWTH), "JSON is held in memory; this is {} bytes", hint)
    label, notes = originals[0].label, list[str]()
    try:
        found = [_columns_in(_values(own, options.encoding), own.label, options.sheet, notes) for own in originals]
        flat = list(_flattened(found[0] if len(found) == 1 else _stacked(found)))
        names, renamed = distinct_names([name.strip() for name, _ in flat])
        columns = dict(zip(names, (values for _, values in flat), strict=True))
        return _contents(label, columns, options, [*dict.fromkeys(notes), *renamed])
    except RecursionError:
        raise ResidqlError(f'"{label}" is nested too deeply to be a table', _SHAPES) from None
    except ValueError as error:  # half a character, or a number of thousands of digits
        raise ResidqlError(f'"{label}" could not be read: {str(error).partition(";")[0]}') from None


def _values(original: Stored | Spooled, encoding: str | None) -> list[Any]:
    """One for a JSON file, and one for each line of JSON Lines."""
    try:
        text = original.read(0, original.size).decode(encoding or "utf-8").removeprefix("\ufeff")
    except UnicodeError:
        raise undecodable(original.label, encoding) from None
    decode, values, end = json.JSONDecoder().raw_decode, [], 0
    try:
        while start := _NEXT.search(text, end):
            checkpoint()
            value, end = decode(text, start.start())
            values.append(value)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        hint = "it may be cut short, or hold a comment, a comma before a closing bracket or other text around the data"
        raise ResidqlError(f'"{original.label}" is not valid JSON at {place}: {error.msg.lower()}', hint) from None
    return values


def _columns_in(values: list[Any], label: str, wanted: str | int | None, notes: list[str]) -> JsonColumns:
    top = values[0] if len(values) == 1 else values
    if (whole := _table(top)) is not None and wanted is None:
        return whole
    if tables := dict(_tables_within(top)) if isinstance(top, dict) else {}:
        key = chosen(list(tables), "data" if wanted is None and "data" in tables else wanted, label)
        notes.append(f'Read the rows under "{key}".')
        return tables[key]
    if whole is not None:
        raise ResidqlError(f'the option `sheet` does not apply to "{label}", which is one table')
    if isinstance(top, dict):
        return _of_records([top])
    raise ResidqlError(f'"{label}" holds no table', _SHAPES)


def _tables_within(wrapper: Mapping[str, Any]) -> Iterator[tuple[str, JsonColumns]]:
    """The lists of rows that a web service's answer holds among its other fields."""
    for key, value in wrapper.items():
        if isinstance(value, list) and (columns := _table(value)):
            yield key, columns
        elif isinstance(value, dict):
            yield from ((f"{key}.{inner}", columns) for inner, columns in _tables_within(value))


def _table(value: Any) -> JsonColumns | None:
    """Rows as objects or as lists under a list of names, or columns by name, as R and pandas write them."""
    if isinstance(value, list):
        if _all(value, dict) or not value:
            return _of_records(value)
        return _of_rows(value[0], value[1:])
    if not isinstance(value, dict) or not value:
        return None
    if isinstance(value.get("data"), list) and (named := _of_rows(value.get("columns"), value["data"])):
        return named
    members = list(value.values())
    if _all(members, list) and len(set(map(len, members))) == 1 and _are_cells(members):
        return list(value.items())
    if _all(members, dict) and _are_cells([list(member.values()) for member in members]):
        return _of_keyed(value)
    return None


def _of_records(records: list[Any]) -> JsonColumns:
    names = dict.fromkeys(chain.from_iterable(filter(None, records)))
    limits.enforce(len(names) * len(records), limits.KEPT_CELLS * 10, "these objects' keys make {} cells", _SHAPES)
    return [(name, [record.get(name) if record else None for record in records]) for name in names]


def _of_rows(names: Any, rows: list[Any]) -> JsonColumns | None:
    if not (isinstance(names, list) and _all(names, str)):
        return None
    if not all(isinstance(row, list) and len(row) == len(names) for row in rows):
        return None
    return [(name, [row[at] for row in rows]) for at, name in enumerate(names)]


def _of_keyed(grid: dict[str, dict[str, Any]]) -> JsonColumns:
    """Columns of rows by key, which is pandas' default, unless the keys or the types show rows of columns."""
    inner = list(dict.fromkeys(chain.from_iterable(grid.values())))
    numbered = [all(key.isdigit() for key in keys) for keys in (grid, inner)]
    mixed = any(str in (kinds := set(map(type, own.values()))) and {int, float} & kinds for own in grid.values())
    if not numbered[1] and (numbered[0] or mixed or len(grid) > len(inner)):
        return _of_records(list(grid.values()))
    return [(name, [column.get(key) for key in inner]) for name, column in grid.items()]


def _all(values: Sequence[Any], kind: type) -> bool:
    return set(map(type, values)) == {kind}


def _are_cells(columns: list[list[Any]]) -> bool:
    return not {list, dict} & set(map(type, chain.from_iterable(columns)))


def _stacked(tables: Sequence[JsonColumns]) -> JsonColumns:
    """JSON leaves a missing value's key out, so a file may lack a column."""
    named = [(dict(table), len(table[0][1])) for table in tables if table]
    names = dict.fromkeys(name for table, _ in named for name in table)
    return [(name, [cell for table, height in named for cell in table.get(name, [None] * height)]) for name in names]


def _flattened(columns: JsonColumns, prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    """`{"address": {"city": ...}}` gives `address_city`."""
    for name, values in columns:
        checkpoint()
        if set(map(type, values)) - {type(None)} == {dict}:
            yield from _flattened(_of_records(values), f"{prefix}{name}_")
        else:
            yield prefix + name, values


def _contents(label: str, given: Mapping[str, list[Any]], options: ReadOptions, notes: list[str]) -> Contents:
    text = kept_as_text(options, given)
    series: dict[str, pl.Series] = {}
    columns: dict[str, Column] = {}
    written: dict[str, pl.Series] = {}
    for name, values in given.items():
        checkpoint()
        kinds = set(map(type, values)) - {type(None)}
        if kinds & {list, dict}:
            cells = [None if value is None else json.dumps(value, ensure_ascii=False) for value in values]
            defect = f"`{name}` holds lists, which a model cannot use", "give each row one number, text or date"
            series[name], columns[name] = pl.Series(cells, dtype=pl.String), Column(name, "text", defect)
        elif name not in text and (kinds <= {int, float} or kinds == {bool}):
            series[name] = unmarked(converted(name, values).series, options.missing)
            columns[name] = column_of(name, series[name].dtype)
        else:
            cells = values if kinds == {str} else [None if own is None else level_of(own) for own in values]
            written[name] = pl.Series(cells, dtype=pl.String)
            text |= {name} if kinds == {str} and _are_codes(written[name]) else set()
    if written:
        contents, frame = judged(label, written, options._replace(text=tuple(text & written.keys())))
        series, columns, notes = series | frame.to_dict(), columns | contents.columns, notes + contents.notes
    frame = pl.DataFrame([series[name].alias(name) for name in given])
    return Contents({name: columns[name] for name in given}, [Held(frame)], notes)


def _are_codes(cells: pl.Series) -> bool:
    """A few small whole numbers in quotes are categories, as their writer typed them."""
    distinct = cells.drop_nulls().unique()
    return (
        len(distinct) < MANY_NUMBERS and 2 * len(distinct) <= len(cells) and distinct.str.contains(r"^\d{1,5}$").all()
    )
