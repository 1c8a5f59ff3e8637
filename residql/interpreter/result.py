"""What a statement returns."""

import dataclasses
import math
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from residql.display.document import Document, Heading, Note, Paragraph
from residql.display.terminal import render
from residql.display.text import Style
from residql.interpreter.guard import guarded
from residql.tables.rows import Rows
from residql.words import counted, listing

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Result:
    """One statement's outcome, as a dict, a table or text.

    `value` is a dataclass or a mapping. Its fields are the result's, but for those marked `repr=False`; `records`
    names the one that holds its rows.
    """

    def __init__(
        self,
        kind: str,
        value: Any,
        view: Callable[[], Document],
        notes: Iterable[str] = (),
        records: str | Rows | None = None,
        suggestion: str | None = None,
    ) -> None:
        self.kind = kind
        self.value = value
        self.notes = list(notes)
        self.suggestion = suggestion  # the statement that a user is likeliest to want next
        self._view = view
        self._records = records
        self._saved = False

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON: whatever is undefined is None."""
        with guarded(None):
            return {"kind": self.kind, **_plain(self.value), "notes": list(self.notes)}

    @property
    def failed(self) -> bool:
        """Whether this is an `expect` that did not hold."""
        return self.kind == "expect" and not _fields(self.value)["passed"]

    @property
    def rows(self) -> Rows:
        if isinstance(self._records, Rows):
            return self._records
        fields = _fields(self.value)
        records = fields[self._records] if self._records else [fields]
        if isinstance(records, Rows):
            return records
        return Rows.of(pl.DataFrame(_plain(records), infer_schema_length=None, strict=False))

    @property
    def table(self) -> pl.DataFrame:
        """The result's rows, or its fields as one row."""
        with guarded(None):
            return self.rows.frame.clone()

    @property
    def figure(self) -> "Figure | None":
        """A plot's matplotlib Figure, which pyplot knows nothing of. None for any other result."""
        return None

    def save(self, path: Path) -> None:
        """Carries out a `to` clause, whose path has been checked."""
        from residql.tables.writing import write_rows

        write_rows(self.rows, path)
        self._saved = True

    def document(self) -> Document:
        with guarded(None):
            return [*(self._summary() if self._saved else self._view()), *map(Note, self.notes)]

    def _summary(self) -> Document:
        """For a result whose rows went to a file: its sentences, and what the file holds."""
        said = [
            own for own in self._view() if isinstance(own, Heading) or (isinstance(own, Paragraph) and not own.quiet)
        ]
        columns = listing(self.rows.head(0).columns, most=8)
        return [*said, Paragraph(f"The file has {counted(self.rows.count, 'row')} of {columns}.", quiet=True)]

    def text(self, style: Style | None = None) -> str:
        with guarded(None):
            return render(self.document(), style or Style())

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        from residql.display.html import fragment

        with guarded(None):
            return fragment(self.document())


def _fields(value: Any) -> Mapping[str, Any]:
    if isinstance(value, Mapping):
        return value
    if isinstance(value, tuple):
        return value._asdict()  # type: ignore[attr-defined]
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.repr}


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Rows):
        return _plain_rows(value.frame)
    if isinstance(value, np.generic | np.ndarray):
        return _plain(value.tolist())
    if isinstance(value, Mapping) or hasattr(value, "_asdict") or dataclasses.is_dataclass(value):
        return {name: _plain(field) for name, field in _fields(value).items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


def _plain_rows(frame: pl.DataFrame) -> list[dict[str, Any]]:
    def listed(series: pl.Series) -> list[Any]:
        values, dtype = series.to_list(), series.dtype
        ready = (
            dtype == pl.String or dtype.is_integer() or (dtype.is_float() and math.isfinite(sum(filter(None, values))))
        )
        return values if ready else [_plain(value) for value in values]

    names = frame.columns
    return [dict(zip(names, row, strict=True)) for row in zip(*map(listed, frame.get_columns()), strict=True)]
