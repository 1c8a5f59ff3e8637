"""A host program's tables to ours. They are copied, and neither pandas nor pyarrow is ever imported."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from residql.errors import ResidqlError
from residql.tables.arrow_schema import declared_by
from residql.tables.host_columns import Converted, converted, is_pandas, is_single
from residql.tables.source import MemorySource
from residql.tables.table import Table
from residql.tables.values import Column, column_of

NamedColumns = list[tuple[Any, Any]]


def adopt(name: str, data: Any) -> Table:
    if isinstance(data, Table):  # one that was adopted already
        return replace(data, name=name)
    try:
        data = data.read_all() if hasattr(data, "read_all") and hasattr(data, "__arrow_c_stream__") else data
        given = _columns_of(data)
        index = _index_of(data, given) if is_pandas(data, "DataFrame") else []
        if hasattr(data, "column_names") and hasattr(getattr(data, "schema", None), "__arrow_c_schema__"):
            index, given = _arrow_index(data, given)
        names = [_name_of(label, at) for at, (label, _) in enumerate(given, 1)]
        names[:0] = [label for label, _ in index]
        columns = [_column(own, values) for own, (_, values) in zip(names, index + given, strict=True)]
        return _assembled(name, names, _stretched(names, columns, index + given), len(index))
    except (ValueError, TypeError, pl.exceptions.PolarsError) as error:
        reason = str(error).partition("\n")[0]
        raise ResidqlError(f"the table `{name}` cannot be used: {reason}") from error


def _columns_of(data: Any) -> NamedColumns:
    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    if isinstance(data, pl.DataFrame):
        return [(series.name, series) for series in data.get_columns()]
    if isinstance(data, Mapping):
        _refuse_misaligned([values for values in data.values() if is_pandas(values, "Series")])
        return list(data.items())
    if is_pandas(data, "DataFrame"):
        return list(data.items())
    if isinstance(data, np.ndarray) and data.dtype.names:
        return [(field, data[field]) for field in data.dtype.names]
    if isinstance(data, list | tuple) and data and all(isinstance(record, Mapping) for record in data):
        labels = dict.fromkeys(label for record in data for label in record)
        return [(label, [record.get(label) for record in data]) for label in labels]
    if hasattr(data, "__arrow_c_stream__") and not (isinstance(data, pl.Series) or is_pandas(data, "Series")):
        if hasattr(data, "column_names") and hasattr(data, "column"):  # one at a time, since names may repeat
            return [(label, data.column(at)) for at, label in enumerate(data.column_names)]
        return _columns_of(pl.DataFrame(data))
    wanted = "a polars, pandas or Arrow table, a dict of columns or a list of dicts"
    raise TypeError(f"it is of type {type(data).__name__}, where {wanted} is needed")


def _refuse_misaligned(series: Sequence[Any]) -> None:
    if not all(other.index.equals(series[0].index) for other in series[1:]):
        raise ValueError("its pandas Series have different indexes; join them with `pandas.DataFrame` first")


def _index_of(frame: Any, given: NamedColumns) -> NamedColumns:
    """Each level of the index, but for bare row positions and what is a column already."""
    taken, found = {_name_of(label, 0) for label, _ in given}, []
    for at, label in enumerate(frame.index.names):
        values = frame.index.get_level_values(at)
        name = _name_of(label, 0) if label is not None else "index" if frame.index.nlevels == 1 else f"level_{at}"
        if name not in taken and not (label is None and (values.dtype.kind in "iu" or not len(values))):
            found.append((name, values.to_series()))
    return found


def _arrow_index(table: Any, given: NamedColumns) -> tuple[NamedColumns, NamedColumns]:
    """The columns that were a pandas index, and the others."""
    declared = declared_by(table.schema)
    index = [pair for at, pair in enumerate(given) if at in declared.indexes]
    if (counter := declared.counter) and counter[0] not in table.column_names and len(counter[1]) == len(table):
        index.append((counter[0], np.arange(counter[1].start, counter[1].stop, counter[1].step)))
    return index, [pair for at, pair in enumerate(given) if at not in declared.indexes]


def _name_of(label: Any, position: int) -> str:
    """Trimmed and on one line, so that a script can type it."""
    parts = [str(part).strip() for part in (label if isinstance(label, tuple) else (label,))]
    name = "_".join(filter(None, parts))
    return (name if name.isprintable() else re.sub(r"\s*[\r\n]\s*", " ", name)) or f"column_{position}"


def _column(name: str, values: Any) -> Converted:
    try:
        return converted(name, values)
    except (ValueError, TypeError) as error:
        raise ValueError(f"in the column `{name}`, {error}") from error


def _stretched(names: list[str], columns: list[Converted], given: NamedColumns) -> list[Converted]:
    """A single value is repeated down its column."""
    if not columns:
        raise ValueError("it has no columns")
    single = [is_single(values) for _, values in given]
    lengths = {len(column.series): name for name, column, one in zip(names, columns, single, strict=True) if not one}
    if len(lengths) > 1:
        (first, one), (second, other), *_ = lengths.items()
        raise ValueError(f"its columns differ in length: `{one}` has {first:,} values and `{other}` has {second:,}")
    height = next(iter(lengths), 1)
    return [
        column if len(column.series) == height else column._replace(series=column.series.new_from_index(0, height))
        for column in columns
    ]


def _assembled(table: str, names: list[str], columns: list[Converted], indexes: int) -> Table:
    counts = Counter(names)
    stored: dict[str, pl.Series] = {}
    described: dict[str, Column] = {}
    for position, (name, (series, defect)) in enumerate(zip(names, columns, strict=True), 1):
        if counts[name] > 1:
            defect = f"{table} has {counts[name]} columns named `{name}`", "give each a name of its own"
            while name in stored:
                name += f" ({position})"
        stored[name], column = series, column_of(name, series.dtype)
        convertible = series.dtype == pl.String and counts[name] == 1
        described[name] = column._replace(defect=defect, convertible=convertible) if defect else column
    return Table(table, MemorySource(pl.DataFrame(stored), described), index=frozenset(names[:indexes]))
