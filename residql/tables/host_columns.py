"""One column of a host's table to a series of our own."""

import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import cache
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from residql.tables.arrow_schema import clock_times, declared_by
from residql.tables.standard import level_of, numbers_as_text, rounded_together, standard, stray

_SERIES = "values"  # polars reads a name such as ^a$ as a pattern
_GAP_TYPES = ("NoneType", "NAType", "NaTType", "MaskedConstant")
_CATEGORIES = "if these are categories, give a categorical column"


class Converted(NamedTuple):
    series: pl.Series
    defect: tuple[str, str] | None = None  # the message and hint that refuse any use of it


def is_pandas(value: Any, kind: str) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, getattr(pandas, kind, ()))


def is_single(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return not value.ndim
    return isinstance(value, str | bytes) or not isinstance(value, Iterable)


def converted(name: str, values: Any) -> Converted:
    found = _from_any(name, values)
    series = found.series
    if series.dtype.is_integer() and len(series) > 1 and rounded_together(series):
        return Converted(series.cast(pl.String))
    return found


def _from_any(name: str, values: Any) -> Converted:
    if isinstance(values, list | tuple):
        return _from_objects(name, values)
    if isinstance(values, np.ndarray):
        return _from_numpy(name, values)
    if isinstance(values, pl.Series):
        return _from_polars(name, values.alias(_SERIES))
    if is_single(values):
        return _from_objects(name, [values])
    if is_pandas(values, "Series"):
        return _from_pandas(name, values)
    if hasattr(values, "__arrow_c_stream__") or hasattr(values, "__arrow_c_array__"):
        return _from_arrow(name, values)
    if hasattr(values, "dtype") and "pandas" in type(values).__module__:  # an index or a bare array
        return _from_pandas(name, sys.modules["pandas"].Series(values))
    if isinstance(values, Mapping | Set):
        raise TypeError(f"the values are in a {type(values).__name__}, where a list or an array is needed")
    return _from_objects(name, list(values))


def _from_polars(name: str, series: pl.Series) -> Converted:
    dtype = series.dtype
    if dtype == pl.Object:
        return _from_objects(name, series.to_list())
    if dtype == pl.String:
        return _text(name, series)
    series = standard(series)
    if series.dtype.is_float():
        return Converted(pl.Series(_SERIES, series.to_numpy(writable=True), nan_to_null=True))
    if series.dtype.is_integer() or series.dtype.is_temporal():  # these may share memory with an array of the caller's
        return Converted(series.gather(np.arange(len(series))))
    return Converted(series)


def _from_arrow(name: str, values: Any) -> Converted:
    declared = declared_by(values.type) if hasattr(getattr(values, "type", None), "__arrow_c_schema__") else None
    if declared and declared.offsets and hasattr(values.type, "unit"):
        instants = pl.Series(values.cast(f"timestamp[{values.type.unit}]"))
        return Converted(clock_times(instants.alias(_SERIES), declared.offsets[0]))
    series = pl.Series(values).alias(_SERIES)
    return Converted(standard(series, as_text=True)) if declared and declared.categories else _from_polars(name, series)


def _from_pandas(name: str, series: Any) -> Converted:
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return _from_numpy(name, series.to_numpy())
    if dtype.name == "category":
        levels = [level_of(level) for level in dtype.categories.tolist()]
        return Converted(_decoded(levels, series.cat.codes.to_numpy()))
    if dtype.type is str:
        codes, levels = series.factorize()
        return _text(name, _decoded(levels.tolist(), codes))
    if hasattr(dtype, "pyarrow_dtype"):
        return _from_arrow(name, series.array.__arrow_array__())
    if dtype.name.startswith("period"):
        return _from_pandas(name, series.dt.to_timestamp())
    if dtype.kind == "M":  # with a time zone, whose clock time is what counts
        return _from_pandas(name, series.dt.tz_localize(None))
    if hasattr(dtype, "numpy_dtype"):
        filled = series.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return _from_numpy(name, np.ma.masked_array(filled, series.isna().to_numpy()))
    return _from_objects(name, series.tolist())


def _decoded(levels: list[str], codes: np.ndarray) -> pl.Series:
    """A code of -1 is missing."""
    return pl.Series(_SERIES, [*levels, None], pl.String).gather(codes.astype(np.int64))


def _from_numpy(name: str, array: np.ndarray) -> Converted:
    if array.ndim > 1 and array.size != len(array):
        raise ValueError(f"the array has the shape {array.shape}, where one value for each row is needed")
    kind = array.dtype.kind
    if kind not in "biufMm":
        return _from_objects(name, array.ravel().tolist())
    stored = (
        "f8"
        if kind == "f" and array.itemsize > 4
        else f"{kind}8[us]"
        if kind in "Mm"
        else array.dtype.newbyteorder("=")
    )
    series = pl.Series(_SERIES, np.array(array, dtype=stored).ravel(), nan_to_null=kind == "f")
    if (mask := getattr(array, "mask", None)) is not None and mask.any():
        series = series.scatter(np.flatnonzero(mask), None)
    return Converted(series if stored == "f8" else _days_if_whole(standard(series)))


def _days_if_whole(series: pl.Series) -> pl.Series:
    if series.dtype == pl.Datetime and (series.dt.truncate("1d") == series).all():
        return series.cast(pl.Date)
    return series


def _family_of(value: Any) -> str:
    kind: Any = type(value)
    return _family(kind)


@cache
def _family(kind: Any) -> str:
    if kind.__name__ in _GAP_TYPES:
        return "gaps"
    families = {
        "true or false": (bool, np.bool_),
        "durations": (timedelta, np.timedelta64),  # numpy counts its own among the integers
        "numbers": (Real, Decimal),
        "text": (str,),
        "dates": (date, np.datetime64),
    }
    return next(
        (name for name, kinds in families.items() if issubclass(kind, kinds)), f"values of type {kind.__name__}"
    )


def _from_objects(name: str, given: Sequence[Any]) -> Converted:
    kinds = set(map(type, given))
    if kinds == {float}:
        return _from_numpy(name, np.array(given))
    values = given if kinds in ({str}, {int}) else [None if _is_gap(value) else value for value in given]
    kinds = set(map(type, values)) - {type(None)}
    match list(set(map(_family, kinds))):
        case []:
            return Converted(pl.Series(_SERIES, values, pl.Null))
        case ["numbers"]:
            return Converted(_numbers(values, whole=all(issubclass(kind, Integral) for kind in kinds)))
        case ["true or false"]:
            return Converted(pl.Series(_SERIES, [None if v is None else bool(v) for v in values], pl.Boolean))
        case ["text"]:
            return _text(name, pl.Series(_SERIES, values, pl.String))
        case ["durations"]:
            return _from_numpy(name, np.array(values, dtype="m8[us]"))
        case ["dates"]:
            clock_times = [v.replace(tzinfo=None) if isinstance(v, datetime) else v for v in values]
            return _from_numpy(name, np.array(clock_times, dtype="M8[us]"))
    spelled = pl.Series(_SERIES, [None if value is None else str(value) for value in values], pl.String)
    return Converted(spelled, _unusable(name, values, spelled))


def _is_gap(value: Any) -> bool:
    family = _family_of(value)
    return family == "gaps" or (family in ("numbers", "dates") and bool(value != value))


def _numbers(values: Sequence[Any], whole: bool) -> pl.Series:
    if whole:
        integers = [None if value is None else int(value) for value in values]
        if (bits := max(map(int.bit_length, filter(None, integers)), default=0)) < 128:
            return pl.Series(_SERIES, integers, pl.Int64 if bits < 64 else pl.Int128)
    try:
        return pl.Series(_SERIES, [None if value is None else _widened(value) for value in values], pl.Float64)
    except OverflowError:
        raise ValueError("a number is too large to hold") from None


def _unusable(name: str, values: Sequence[Any], spelled: pl.Series) -> tuple[str, str]:
    families = {at: _family_of(value) for at, value in enumerate(values) if value is not None}
    ((usual, _),) = Counter(families.values()).most_common(1)
    odd = next((at for at, family in families.items() if family != usual), None)
    if odd is None:
        return f"`{name}` holds {usual}, which a model cannot use", "convert it to numbers, text or dates"
    return stray(name, usual, spelled, odd, _CATEGORIES)


def _widened(value: Any) -> float:
    return float(str(value) if isinstance(value, np.float32 | np.float16) else value)


def _text(name: str, series: pl.Series) -> Converted:
    return Converted(series, numbers_as_text(name, series, _CATEGORIES))
