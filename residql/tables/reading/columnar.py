"""Opens Parquet and Arrow files, whose columns have types already."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import polars as pl
from polars.exceptions import PolarsError

from residql.engine.clock import checkpoint
from residql.errors import ResidqlError
from residql.tables.arrow_schema import clock_times
from residql.tables.reading.arrow_files import ArrowFile
from residql.tables.reading.content import Spooled, Stored
from residql.tables.reading.held import IF_CATEGORIES, kept_as_text, unmarked
from residql.tables.reading.layout import distinct_names
from residql.tables.reading.options import ReadOptions
from residql.tables.reading.survey import Contents, require_same_columns
from residql.tables.standard import EXACT_WHOLE, is_timed, numbers_as_text, rounded_together, standard
from residql.tables.values import Column, column_of
from residql.words import listing

PART_ROWS = 131_072
_PART_CELLS = 1 << 22
_ROWS_JUDGED = 100_000
_CODES_COMPARED = 5_000_000
_LONG = (pl.Int64, pl.UInt64, pl.Int128, pl.UInt128)


class Slice(NamedTuple):
    """polars reads only the row groups that hold these rows."""

    file: ArrowFile
    offset: int
    height: int
    positions: Mapping[str, int]  # a column that has none is the file's counter
    types: Mapping[str, pl.DataType]
    missing: tuple[str, ...]

    @property
    def label(self) -> str:
        return self.file.content.label

    def read(self, names: Sequence[str]) -> pl.DataFrame:
        with self.file.scanned() as scan:
            wanted = [self._stored(name).alias(str(count)) for count, name in enumerate(names)]
            frame = scan.slice(self.offset, self.height).select(wanted).collect()
            return pl.DataFrame([self._tidied(own, name).alias(name) for name, own in zip(names, frame, strict=True)])

    def _stored(self, name: str) -> pl.Expr:
        if name in self.positions:
            return pl.nth(self.positions[name])
        assert self.file.declared.counter
        steps = self.file.declared.counter[1][self.offset : self.offset + self.height]
        return pl.int_range(steps.start, steps.stop, steps.step)

    def _tidied(self, values: pl.Series, name: str) -> pl.Series:
        if offset := self.file.declared.offsets.get(self.positions.get(name, -1)):
            values = clock_times(values, offset)
        values = standard(values, as_text=self.types[name] == pl.String).cast(self.types[name])
        return unmarked(values, self.missing)


class Columnar:
    def __init__(self, contents: Sequence[Stored | Spooled], formats: Sequence[str], options: ReadOptions) -> None:
        options.allow(f"{formats[0]} files, whose columns have types already", "missing", "text")
        self.files = [ArrowFile.of(*pair) for pair in zip(contents, formats, strict=True)]
        self.missing = options.missing
        self.schemas: list[dict[str, pl.DataType]] = []
        self.positions: list[dict[str, int]] = []
        self.heights: list[int] = []
        self.index: set[str] = set()
        categories: set[str] = set()
        for file in self.files:
            checkpoint()
            with file.scanned() as scan:
                schema = scan.collect_schema()
                self.heights.append(scan.select(pl.len()).collect().item())
                types = [standard(pl.Series(dtype=dtype)).dtype for dtype in schema.values()]
            names, self.notes = distinct_names([name.strip() for name in schema])
            if timed := [f"`{name}`" for name, own in zip(names, schema.values(), strict=True) if is_timed(own)]:
                self.notes.append(f"Times of day and durations are read as seconds: {listing(timed)}.")
            self.schemas.append(dict(zip(names, types, strict=True)))
            self.positions.append({name: position for position, name in enumerate(names)})
            self.index.update(name for at, name in enumerate(names) if at in file.declared.indexes)
            categories.update(name for at, name in enumerate(names) if at in file.declared.categories)
        self._add_counter()
        require_same_columns([content.label for content in contents], self.schemas)
        self.text = categories | kept_as_text(options, self.schemas[0])

    @property
    def size(self) -> int:
        """Roughly, in memory."""
        return max(8 * sum(self.heights) * len(self.schemas[0]), sum(file.content.size for file in self.files))

    @property
    def on_disk(self) -> bool:
        return all(isinstance(file.content, Stored) for file in self.files)

    def contents(self, hold: bool) -> Contents:
        types = {name: self._common_type(name) for name in self.schemas[0]}
        parts = self._parts(types, hold)
        long = [name for name in self._past_exact(types) if self._must_be_text(name, parts)]
        types |= dict.fromkeys(long, pl.String())
        columns = {name: self._column(name, dtype) for name, dtype in types.items()}
        words = [name for name, dtype in types.items() if dtype == pl.String and name not in (*self.text, *long)]
        for values in _first_rows(parts, words) if words else ():
            defect = columns[values.name].defect or numbers_as_text(values.name, values.alias("values"), IF_CATEGORIES)
            columns[values.name] = columns[values.name]._replace(defect=defect, convertible=bool(defect))
        notes = [
            f"`{name}` is kept as text, since its codes are too long to stay distinct as numbers." for name in long
        ]
        return Contents(columns, self._parts(types, hold), self.notes + notes, frozenset(self.index))

    def _add_counter(self) -> None:
        """A named pandas index in even steps is a column too, unless the rows have since been split or filtered."""
        counters = [file.declared.counter for file in self.files]
        for name in {counter[0] for counter in counters if counter}:
            fits = (
                name in schema or (counter and counter[0] == name and len(counter[1]) == height)
                for counter, schema, height in zip(counters, self.schemas, self.heights, strict=True)
            )
            if all(fits) and any(name not in schema for schema in self.schemas):
                self.schemas = [{name: pl.Int64(), **schema} for schema in self.schemas]
                self.index.add(name)

    def _parts(self, types: Mapping[str, pl.DataType], hold: bool) -> list[Slice]:
        parts = []
        for file, positions, height in zip(self.files, self.positions, self.heights, strict=True):
            step = max(min(PART_ROWS, _PART_CELLS // max(len(types), 1)), 1)
            step = max(height, 1) if hold or file.format == "Arrow stream" else step
            for offset in range(0, max(height, 1), step):
                parts.append(Slice(file, offset, min(step, height - offset), positions, dict(types), self.missing))
        return parts

    def _past_exact(self, types: Mapping[str, pl.DataType]) -> list[str]:
        """The columns with whole numbers that float64 may round. Parquet's statistics rule most out unread."""
        found: dict[str, None] = {}
        for file, schema, positions in zip(self.files, self.schemas, self.positions, strict=True):
            checkpoint()
            with file.scanned() as scan:
                stored = scan.collect_schema().dtypes()
                for name, at in positions.items():
                    if name not in found and types[name] in _LONG and schema[name] in _LONG:
                        values = pl.nth(at) if stored[at].is_numeric() else pl.nth(at).ext.storage()
                        past = values > EXACT_WHOLE
                        past = past if stored[at].is_unsigned_integer() else past | (values < -EXACT_WHOLE)
                        found |= {name: None} if scan.filter(past).select(pl.nth(at)).head(1).collect().height else {}
        return list(found)

    def _must_be_text(self, name: str, parts: Sequence[Slice]) -> bool:
        """Also where a streamed table has too many different values to compare, so that none can merge."""
        seen: pl.Series | None = None
        for part in parts:
            checkpoint()
            values = part.read([name]).to_series().alias("values")
            seen = (values if seen is None else pl.concat([seen, values])).unique()
            if rounded_together(seen) or (len(seen) > _CODES_COMPARED and part is not parts[-1]):
                return True
        return False

    def _common_type(self, name: str) -> pl.DataType:
        types = list(dict.fromkeys(schema[name] for schema in self.schemas))
        if name in self.text and not any(column_of(name, dtype).defect for dtype in types):
            return pl.String()
        if any(dtype in (pl.Categorical, pl.Enum) for dtype in types) and (types[1:] or self.missing):
            self.text.add(name)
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


def _first_rows(parts: Sequence[Slice], names: Sequence[str]) -> pl.DataFrame:
    frames, wanted = [], _ROWS_JUDGED
    for part in parts:
        frames.append(part._replace(height=min(part.height, wanted)).read(names))
        if not (wanted := wanted - frames[-1].height):
            break
    return pl.concat(frames)
