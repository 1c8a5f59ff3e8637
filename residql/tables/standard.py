"""The one conversion of typed columns, whether they come from a file or from a host program."""

import json
from typing import Any

import numpy as np
import polars as pl

from residql.engine.arrays import Floats
from residql.words import exact_number

EXACT_WHOLE = 2**53  # past this, float64 skips whole numbers
_FEWEST_TO_JUDGE, MANY_NUMBERS = 4, 6
_BATCH = 32_768  # values whose working copies stay in the cache
# By a float32's exponent: the finest power of ten whose steps are wider than its own. NaN where a power is inexact.
_PLACES = np.ceil((150 - np.arange(256)) * np.log10(2)) - 1
_SCALES = np.array([float(10 ** int(places)) if 0 <= places <= 21 else np.nan for places in _PLACES])
_TICKS = {"ms": 1e3, "us": 1e6, "ns": 1e9}  # in a second
# The unit in which pandas counts each kind of period from 1970, and how many make one.
_PERIODS = {"Y-DEC": ("Y", 1), "A-DEC": ("Y", 1), "Q-DEC": ("M", 3), "M": ("M", 1), "D": ("D", 1), "h": ("h", 1)}


def standard(series: pl.Series, as_text: bool = False) -> pl.Series:
    """NaN is missing, fractions are float64 as they were written, and a time with a zone is its clock time.

    The type of the result depends on the series' type alone, so a file's parts can be converted one by one.
    """
    if isinstance(series.dtype, pl.Extension):
        series = _unwrapped(series, series.dtype)
    dtype = series.dtype
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        series = series.dt.replace_time_zone(None)
    elif is_timed(dtype):
        ticks = _TICKS[dtype.time_unit if isinstance(dtype, pl.Duration) else "ns"]
        series = pl.Series(series.name, series.to_physical().to_numpy() / ticks, nan_to_null=True)
    elif isinstance(dtype, pl.Decimal):
        series = series.cast(pl.Float64 if dtype.scale else pl.Int64 if (dtype.precision or 38) < 19 else pl.Int128)
    elif dtype.is_float():
        series = series if dtype == pl.Float64 else pl.Series(series.name, as_written(series.to_numpy()))
        series = series.fill_nan(None) if series.is_nan().any() else series
    return _as_text(series) if as_text else series


def is_timed(dtype: pl.DataType) -> bool:
    """Durations and times of day, which become seconds."""
    return dtype in (pl.Duration, pl.Time)


def as_written(narrow: np.ndarray) -> Floats:
    """The shortest decimals that round to these float32 or float16 values: 0.2, not 0.20000000298."""
    if narrow.dtype.itemsize == 2:
        distinct, positions = np.unique(narrow, return_inverse=True)
        return distinct.astype(str).astype(np.float64)[positions]
    narrow = np.ascontiguousarray(narrow, np.float32)
    wide = np.empty(len(narrow))
    with np.errstate(invalid="ignore"):
        for start in range(0, len(narrow), _BATCH):
            batch = narrow[start : start + _BATCH]
            scale = _SCALES.take(batch.view(np.uint32) >> 23 & 255)
            scaled = batch * scale
            short, longer = np.rint(scaled) / scale, np.rint(scaled * 10) / (scale * 10)
            wide[start : start + _BATCH] = np.where(short.astype(np.float32) == batch, short, longer)
    # Printing is exact at any size, but several times slower.
    rest = np.flatnonzero(wide.astype(np.float32) != narrow)
    wide[rest] = pl.Series(narrow[rest]).cast(pl.String).cast(pl.Float64).to_numpy()
    return wide


def rounded_together(integers: pl.Series) -> bool:
    """Long codes that float64 cannot tell apart would merge their groups."""
    ends = [abs(end) for end in (integers.min(), integers.max()) if isinstance(end, int)]
    return max(ends, default=0) > EXACT_WHOLE and integers.cast(pl.Float64).n_unique() < integers.n_unique()


def numbers_as_text(name: str, series: pl.Series, if_categories: str) -> tuple[str, str] | None:
    """One stray word makes other programs read a column of numbers as text, and that must not become a factor."""
    if len(series) < _FEWEST_TO_JUDGE:
        return None
    for part in (series.drop_nulls().head(1000), series):
        numbers = part.str.strip_chars().cast(pl.Float64, strict=False)
        present, read = part.count(), numbers.count()
        if not present or 2 * read < present:
            return None
    fractional, varied = (numbers % 1).fill_nan(0).gt(0).any(), numbers.drop_nulls().n_unique() >= MANY_NUMBERS
    if not (fractional or varied) or series.str.contains("^0[0-9]").any():
        return None
    if read < present:
        return stray(name, "numbers", series, (numbers.is_null() & series.is_not_null()).arg_true()[0], if_categories)
    message = f'`{name}` holds numbers as text, such as "{series.drop_nulls()[0][:40]}"'
    return (message, f"convert it with `number`; {if_categories}") if fractional and varied else None


def stray(name: str, usual: str, spelled: pl.Series, at: int, if_categories: str) -> tuple[str, str]:
    message = f'`{name}` holds mostly {usual}, but row {at + 1} has "{spelled[at][:40]}"'
    return message, f"correct such cells or make them missing; {if_categories}"


def level_of(value: Any) -> str:
    """A category's name, whatever its type."""
    if isinstance(value, bool):
        return str(value).lower()
    if hasattr(value, "isoformat"):
        return value.isoformat().removesuffix("T00:00:00")
    return exact_number(value) if isinstance(value, float) else str(value)


def _as_text(series: pl.Series) -> pl.Series:
    if series.dtype.is_float() or series.dtype == pl.Datetime:
        distinct = series.drop_nulls().unique()
        levels = pl.Series([level_of(value) for value in distinct], dtype=pl.String)
        return series.replace_strict(distinct, levels, default=None, return_dtype=pl.String)
    return series if series.dtype.is_nested() or series.dtype == pl.Binary else series.cast(pl.String)


def _unwrapped(series: pl.Series, dtype: pl.Extension) -> pl.Series:
    """A pandas period as its first moment; any other extension as what it is stored in."""
    stored = series.ext.storage()
    frequency = json.loads(dtype.ext_metadata() or "{}").get("freq") if dtype.ext_name() == "pandas.period" else None
    if frequency not in _PERIODS:
        return stored
    unit, step = _PERIODS[frequency]
    starts = (stored.fill_null(0).to_numpy() * step).astype(f"M8[{unit}]").astype("M8[us]" if unit == "h" else "M8[D]")
    return pl.Series(series.name, starts).set(stored.is_null(), None)
