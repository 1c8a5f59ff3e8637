"""The columns that a partitioned table keeps in its folders' names, as in sales/year=2024/part-0.parquet."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import polars as pl

from residql.errors import ResidqlError
from residql.tables.reading.held import judged
from residql.tables.reading.options import ReadOptions
from residql.tables.reading.survey import Contents
from residql.tables.streaming import Part
from residql.words import listing

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


class _Partition(NamedTuple):
    part: Part
    constants: pl.DataFrame  # one row

    @property
    def height(self) -> int:
        return self.part.height

    def read(self, names: Sequence[str]) -> pl.DataFrame:
        stored = [name for name in names if name not in self.constants.columns]
        columns = self.part.read(stored).to_dict() if stored else {}
        columns |= {own.name: own.new_from_index(0, self.height) for own in self.constants if own.name in names}
        return pl.DataFrame([columns[name] for name in names])


def keys_of(path: Path, folder: Path | None) -> dict[str, str | None]:
    """From the folders just above the file, short of the session's own."""
    home = folder and folder.resolve()
    above = takewhile(lambda parent: "=" in parent.name[1:] and parent != home, path.parents)
    pairs = [parent.name.split("=", 1) for parent in above][::-1]
    return {unquote(key): None if value == _NO_VALUE else unquote(value) for key, value in pairs}


def with_partitions(contents: Contents, keys: Mapping[str, Mapping[str, str | None]], options: ReadOptions) -> Contents:
    """`keys` are each file's, by its label. A column that the files hold themselves is left to them."""
    names = list(dict.fromkeys(name for own in keys.values() for name in own if name not in contents.columns))
    if not names:
        return contents
    for label, own in keys.items():
        if lacking := [name for name in names if name not in own]:
            message = f'"{label}" is in no folder named `{lacking[0]}=...`, as the other files are'
            raise ResidqlError(message, "narrow the glob to one partitioned table")
    cells = {name: pl.Series([own[name] for own in keys.values()], dtype=pl.String) for name in names}
    found, frame = judged(next(iter(keys)), cells, ReadOptions(missing=options.missing, dates=options.dates))
    rows = {label: frame.slice(at, 1) for at, label in enumerate(keys)}
    parts = [_Partition(part, rows[_label(part)]) for part in contents.parts]
    note = f"Took {listing(f'`{name}`' for name in names)} from the names of the folders."
    return contents._replace(columns=contents.columns | found.columns, parts=parts, notes=[*contents.notes, note])


def _label(part: Any) -> str:
    return getattr(part, "piece", part).label
