"""One Parquet or Arrow file, as polars scans it."""

import base64
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple

import polars as pl
from polars.exceptions import PanicException, PolarsError

from residql.errors import ResidqlError
from residql.tables.arrow_schema import Declared, declared_by
from residql.tables.reading.content import Spooled, Stored, unreadable

_SCHEMA_KEY = "ARROW:schema"
_MAGIC = 8  # the bytes before an Arrow file's first message
_LONGEST_SCHEMA = 1 << 26
_ODD_ZONE = re.compile(rb"(?<=[\x05\x06]\0\0\0)[+-]\d\d(:?)(?!00)\d\d(?=\0)")  # as a string of a schema


class ArrowFile(NamedTuple):
    content: Stored | Spooled
    format: str
    declared: Declared

    @classmethod
    def of(cls, content: Stored | Spooled, form: str) -> "ArrowFile":
        with _source(content) as source:
            encoded = pl.read_parquet_metadata(source).get(_SCHEMA_KEY, "") if form == "Parquet" else ""
            message = base64.b64decode(encoded) if form == "Parquet" else _first_message(content, form)
        if _ODD_ZONE.search(message):
            content = Spooled(content.label, iter([_in_utc(content, form, message, encoded.encode())]))
        file = cls(content, form, _declared(message))
        return file._rewritten() if form != "Parquet" and b'"categorical"' in message and file._has_gaps() else file

    def _has_gaps(self) -> bool:
        """pandas leaves a code of -1 under a missing category. Arrow allows that, but polars' reader does not."""
        try:
            with self.scanned() as scan:
                types = enumerate(scan.collect_schema().dtypes())
                coded = [at for at, own in types if own in (pl.Categorical, pl.Enum) or at in self.declared.categories]
                scan.select(pl.nth(coded).null_count()).collect(engine="streaming")
        except ResidqlError:
            return True
        return False

    def _rewritten(self) -> "ArrowFile":
        import nanoarrow

        content, copy = self.content, io.BytesIO()
        messages = content.read(_MAGIC if self.format == "Arrow" else 0, content.size).lstrip(b"\0")
        try:
            pl.DataFrame(nanoarrow.ArrayStream.from_readable(io.BytesIO(messages))).write_ipc(copy)
        except (RuntimeError, ValueError, PolarsError, PanicException) as error:
            raise unreadable(content.label, error) from None
        return self._replace(content=Spooled(content.label, iter([copy.getvalue()])), format="Arrow")

    @contextmanager
    def scanned(self) -> Iterator[pl.LazyFrame]:
        with _source(self.content) as source:
            if self.format == "Parquet":
                yield pl.scan_parquet(source, glob=False, hive_partitioning=False)
            elif self.format == "Arrow":
                yield pl.scan_ipc(source, glob=False, hive_partitioning=False)
            else:
                yield pl.read_ipc_stream(self.content.read(0, self.content.size)).lazy()


@contextmanager
def _source(content: Stored | Spooled) -> Iterator[Path | bytes]:
    with content.unchanged() if isinstance(content, Stored) else nullcontext():
        try:
            yield content.path if isinstance(content, Stored) else content.read(0, content.size)
        except (PolarsError, PanicException, OSError, ValueError) as error:
            raise unreadable(content.label, error) from None


def _first_message(content: Stored | Spooled, form: str) -> bytes:
    """The schema, after any padding. An Arrow file that polars wrote has none here, and declares nothing more."""
    top = content.read(0, 128)
    start = len(top) - len(top[_MAGIC if form == "Arrow" else 0 :].lstrip(b"\0"))
    size = int.from_bytes(top[start + 4 : start + 8], "little")
    is_message = top.startswith(b"\xff" * 4, start) and size < _LONGEST_SCHEMA
    return content.read(start, start + 8 + size) if is_message else b""


def _declared(message: bytes) -> Declared:
    import nanoarrow
    from nanoarrow.ipc import InputStream

    try:
        with InputStream.from_readable(io.BytesIO(message)) as stream:
            return declared_by(nanoarrow.c_array_stream(stream).get_schema())
    except (RuntimeError, ValueError):  # there is none, or it has a type that is polars' own
        return Declared(frozenset(), {})


def _in_utc(content: Stored | Spooled, form: str, message: bytes, encoded: bytes) -> bytes:
    """A copy whose schema has +00:00 for each zone such as +05:30, on which polars panics. No value changes."""

    def patched(schema: bytes) -> bytes:
        return _ODD_ZONE.sub(rb"+00\g<1>00", schema)

    whole = content.read(0, content.size)
    if form == "Parquet":
        return whole.replace(encoded, base64.b64encode(patched(message)))
    whole = whole.replace(message, patched(message), 1)
    # An Arrow file repeats its schema in a footer, whose size comes before the closing six letters.
    footer = len(whole) - 10 - int.from_bytes(whole[-10:-6], "little") if form == "Arrow" else len(whole)
    return whole[:footer] + patched(whole[footer:])
