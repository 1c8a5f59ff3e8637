"""Opens Parquet and Arrow files, whose columns have types already."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import Literal, NamedTuple

import polars as pl
from polars.exceptions import PanicException, PolarsError

from residql.errors import ResidqlError
from residql.tables.reading.content import Spooled, Stored, unreadable
from residql.tables.reading.conversion import without_marks
from residql.tables.reading.layout import distinct_names
from residql.tables.reading.options import ReadOptions
from residql.tables.reading.survey import Contents, require_same_columns
from residql.tables.values import Column, column_of

Format = Literal["Parquet", "Arrow", "Arrow stream"]

PART_ROWS = 131_072
_PART_CELLS = 1 << 22


class _File(NamedTuple):
    content: Stored | Spooled
    format: Format

    @contextmanager
    def scanned(self) -> Iterator[pl.LazyFrame]:
        content = self.content
        with content.unchanged() if isinstance(content, Stored) else nullcontext():
            source = content.path if isinstance(content, Stored) else content.read(0, content.size)
            try:
                if self.format == "Parquet":
                    yield pl.scan_parquet(source, glob=False, hive_partitioning=False)
                elif self.format == "Arrow":
                    yield pl.scan_ipc(source, glob=False, hive_partitioning=False)
                else:
                    yield pl.read_ipc_stream(content.read(0, content.size)).lazy()
            except (PolarsError, PanicException) as error:
                raise unreadable(content.label, error) from None


class Slice(NamedTuple):
    """polars reads only the row groups that hold these rows."""

    file: _File
    offset: int
    height: int
    positions: Mapping[str, int]
    types: Mapping[str, pl.DataType]
    missing: tuple[str, ...]

    def read(self, names: Sequence[str]) -> pl.DataFrame:
        with self.file.scanned() as scan:
            wanted = [pl.nth(self.positions[name]).alias(str(count)) for count, name in enumerate(names)]
            frame = scan.slice(self.offset, self.height).select(wanted).collect()
            return pl.DataFrame([self._tidied(own, name).alias(name) for name, own in zip(names, frame, strict=True)])

    def _tidied(self, values: pl.Series, name: str) -> pl.Series:
        values = values.cast(self.types[name])
        if values.dtype.is_float() and values.is_nan().any():
            values = values.fill_nan(None)
        if values.dtype.is_numeric():
            return without_marks(values, self.missing)
        if self.missing and values.dtype == pl.String:
            return values.set(values.is_in(self.missing), None)
        return values


class Columnar:
    def __init__(self, contents: Sequence[Stored | Spooled], formats: Sequence[Format], options: ReadOptions) -> None:
        options.allow(f"{formats[0]} files, whose columns have types already", "missing")
        self.files = [_File(*pair) for pair in zip(contents, formats, strict=True)]
        self.missing = options.missing
        self.schemas: list[dict[str, pl.DataType]] = []
        self.heights: list[int] = []
        for file in self.files:
            with file.scanned() as scan:
                schema = scan.collect_schema()
                self.heights.append(scan.select(pl.len()).collect().item())
            names, self.notes = distinct_names([name.strip() for name in schema])
            self.schemas.append(dict(zip(names, schema.values(), strict=True)))
        require_same_columns([content.label for content in contents], self.schemas)

    @property
    def size(self) -> int:
        """Roughly, in memory."""
        return max(8 * sum(self.heights) * len(self.schemas[0]), sum(file.content.size for file in self.files))

    def contents(self, hold: bool) -> Contents:
        types = {name: self._common_type(name) for name in self.schemas[0]}
        columns = {name: self._column(name, dtype) for name, dtype in types.items()}
        parts = []
        for file, schema, height in zip(self.files, self.schemas, self.heights, strict=True):
            step = max(min(PART_ROWS, _PART_CELLS // max(len(types), 1)), 1)
            step = max(height, 1) if hold or file.format == "Arrow stream" else step
            positions = {name: position for position, name in enumerate(schema)}
            for offset in range(0, max(height, 1), step):
                parts.append(Slice(file, offset, min(step, height - offset), positions, types, self.missing))
        return Contents(columns, parts, self.notes)

    def _common_type(self, name: str) -> pl.DataType:
        types = list(dict.fromkeys(schema[name] for schema in self.schemas))
        if any(dtype in (pl.Categorical, pl.Enum) for dtype in types) and (types[1:] or self.missing):
            return pl.String()
        try:
            frames = [pl.DataFrame(schema={"values": dtype}) for dtype in types]
            return pl.concat(frames, how="vertical_relaxed").dtypes[0] if types[1:] else types[0]
        except PolarsError:
            raise ResidqlError(self._disagreement(name) or f"the files give `{name}` different types") from None

    def _column(self, name: str, dtype: pl.DataType) -> Column:
        if message := self._disagreement(name):
            return Column(name, "text", (message, "write it with one type in every file"))
        return column_of(name, dtype)

    def _disagreement(self, name: str) -> str | None:
        pairs = zip(self.files, self.schemas, strict=True)
        kinds = {column_of(name, own[name]).kind: file.content.label for file, own in pairs if own[name] != pl.Null}
        if len(kinds) < 2:
            return None
        return f"`{name}` is of type " + " but ".join(f'{kind} in "{label}"' for kind, label in kinds.items())
