"""What a statistics package's file holds, in plain values that pass between processes."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from residql.engine.arrays import Floats

_FIRST, _LAST = -62_135_596_800, 253_402_300_799  # the seconds from 1970 to the years 1 and 9999


class StoredVariable(NamedTuple):
    values: Any  # an array, or a list of text; None where no column could hold them
    labels: Mapping[Any, str]  # by code
    is_factor: bool = False  # its codes only number its labels, and mean nothing
    zone: str = ""  # where its times, which are in UTC, were taken


class Dataset(NamedTuple):
    variables: list[tuple[str, StoredVariable]]
    notes: list[str]
    row_names: list[str | None] | None = None


def moments(seconds: Floats) -> Any:
    """From seconds since 1970, to the millisecond. None if any lies outside the calendar."""
    present = ~np.isnan(seconds)
    if not ((seconds[present] >= _FIRST) & (seconds[present] <= _LAST)).all():
        return None
    found = np.full(len(seconds), "NaT", "M8[ms]")
    found[present] = np.rint(seconds[present] * 1000).astype(np.int64)
    return found
