"""Stata, SPSS and SAS files, through ReadStat."""

import os
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import chain
from typing import IO, Any

import numpy as np
import pyreadstat

from residql.errors import ResidqlError
from residql.tables.foreign import calendars
from residql.tables.foreign.dataset import Dataset, StoredVariable, moments
from residql.words import listing

BATCH_CELLS = 10_000_000  # the library makes a Python object of each
_READERS: dict[str, tuple[str, Callable[[str], calendars.ToSeconds | None]]] = {
    "Stata": ("read_dta", calendars.stata),
    "SPSS": ("read_sav", calendars.spss),
    "SPSS portable": ("read_por", calendars.spss),
    "SAS": ("read_sas7bdat", calendars.sas),
    "SAS transport": ("read_xport", calendars.sas),
}
_TRANSPORT_RECORD = 80

ValueLabels = Mapping[str, Mapping[Any, str]]


def read(
    file: IO[bytes], label: str, form: str, encoding: str | None
) -> tuple[Dataset, Mapping[str, str]] | ValueLabels:
    """The data, and the name of each variable's set of labels. A SAS catalog gives those sets."""
    settings = {"encoding": encoding} if encoding else {}
    try:
        if form == "SAS catalog":
            return pyreadstat.read_sas7bcat(file, output_format="dict", **settings)[1].value_labels  # type: ignore
        return _dataset(file, form, settings)
    except (UnicodeError, pyreadstat.ReadstatError) as error:
        if not isinstance(error, UnicodeError) and not _reads_as_latin(file, form):
            raise
        hint = 'name its encoding, as in `load ... with encoding = "cp1252"` or "utf-8"'
        raise ResidqlError(f'"{label}" holds text that is not in the encoding that it states', hint) from None


def _reads_as_latin(file: IO[bytes], form: str) -> bool:
    """Whether the encoding is all that is wrong: Latin-1 has a character for every byte."""
    try:
        _dataset(file, form, {"encoding": "ISO-8859-1"})
    except Exception:
        return False
    return True


def _dataset(file: IO[bytes], form: str, settings: Mapping[str, str]) -> tuple[Dataset, Mapping[str, str]]:
    function, calendar = _READERS[form]
    if _is_cut_short(file, form):
        raise EOFError("its end is missing")

    def call(**more: Any) -> Any:
        file.seek(0)
        return getattr(pyreadstat, function)(
            file, output_format="dict", disable_datetime_conversion=True, **settings, **more
        )

    _, about = call(metadataonly=True, **({"user_missing": True} if form == "SPSS" else {}))
    # A portable or transport file can only be read from its start.
    rows = max(BATCH_CELLS // max(about.number_columns, 1), 1) if form in ("Stata", "SPSS", "SAS") else 0
    batches = list(_batches(partial(call, row_limit=rows), rows, about.readstat_variable_types))
    variables, timed = [], []
    for name in about.column_names:
        pieces = [batch.pop(name) for batch in batches]
        values = list(chain(*pieces)) if isinstance(pieces[0], list) else np.concatenate(pieces)
        if about.number_rows and len(values) < about.number_rows:
            raise EOFError(f"it ends after {len(values):,} of its {about.number_rows:,} rows")
        shown = about.original_variable_types.get(name) or ""
        if not isinstance(values, list):
            to_seconds = calendar(shown)
            if to_seconds and (dates := moments(to_seconds(values.astype(np.float64)))) is not None:
                values = dates
            elif calendars.is_duration(shown):
                timed.append(f"`{name}`")
        variables.append((name or "", StoredVariable(values, about.variable_value_labels.get(name, {}))))
    notes = [f"Times of day and durations are read as seconds: {listing(timed)}."] if timed else []
    if declared := [f"`{name}`" for name in about.missing_ranges]:
        notes.append(f"The codes that the file declares missing are missing, in {listing(declared)}.")
    return Dataset(variables, notes), about.variable_to_label


def _is_cut_short(file: IO[bytes], form: str) -> bool:
    """The library would give what is there: fewer rows or, since Stata keeps them last, no labels."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    top = file.read(16)
    file.seek(max(size - 1024, 0))
    if top.startswith(b"<stata_dta>"):
        return b"</stata_dta>" not in file.read()
    return form == "SAS transport" and size % _TRANSPORT_RECORD > 0


def _batches(call: Callable[..., Any], rows: int, types: Mapping[str, str]) -> Iterator[dict[str, Any]]:
    """Declared and extended missing values arrive as None. Empty text is missing too, as the packages treat it."""

    def packed(values: list[Any], stored: str) -> Any:
        if stored == "string":
            return [(text or "").strip() or None for text in values]
        return np.array(values, np.float32 if stored == "float" else np.float64)

    start = 0
    while True:
        columns, _ = call(row_offset=start)
        count = len(next(iter(columns.values()), ()))
        yield {name: packed(columns.pop(name), types[name]) for name in list(columns)}
        if count < rows or not rows:
            return
        start += rows
