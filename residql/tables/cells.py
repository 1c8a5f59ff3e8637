"""Columns as the plain cells that a text file or a sheet can hold."""

import json
from collections.abc import Callable
from typing import Any

import polars as pl


def by_column(frame: pl.DataFrame, change: Callable[[pl.Series], pl.Series]) -> pl.DataFrame:
    """`change` never sees a column's own name, which polars might read as a pattern."""
    return pl.DataFrame({series.name: change(series.alias("values")) for series in frame.get_columns()})


def flat(series: pl.Series) -> pl.Series:
    """Numbers, booleans, dates or text. A list becomes `a, b`, and anything deeper JSON."""
    dtype = series.dtype
    if dtype.is_numeric() or dtype in (pl.String, pl.Boolean, pl.Date, pl.Datetime):
        return series
    if dtype in (pl.Categorical, pl.Enum, pl.Null):
        return series.cast(pl.String)
    return pl.Series(series.name, [_spelled(value) for value in series.to_list()], pl.String)


def _spelled(value: Any) -> str | None:
    if value is None or value == []:
        return None
    if isinstance(value, list) and not any(isinstance(item, list | dict) for item in value):
        return ", ".join("NA" if item is None else str(item) for item in value)
    return json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, list | dict) else str(value)
