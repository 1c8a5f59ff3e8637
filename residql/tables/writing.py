"""Rows to files, a batch at a time."""

import io
import math
import threading
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, Literal, cast

import polars as pl

from residql.engine.clock import checkpoint
from residql.errors import ResidqlError
from residql.tables.atomic import written_whole
from residql.tables.cells import by_column, flat
from residql.tables.rows import Rows
from residql.words import listing

Batches = Iterator[pl.DataFrame]
BatchWriter = Callable[[Batches, BinaryIO], None]

_BATCH_ROWS = 65_536
_TRIAL_ROWS = 2_000
_GZIP_FRAMING = 16 + zlib.MAX_WBITS
_FORMULA = r"^(?:[\t\r]|\s*[=+\-@＝＋－＠]\s*\S)"
_SIGNED_NUMBER = r"^[+-](?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?$"


class _NeedsWiderTypes(Exception):
    def __init__(self, empty: pl.DataFrame) -> None:
        self.empty = empty


def write_rows(rows: Rows, path: Path) -> None:
    """In the format that the path's ending names."""
    write, empty = writer_for(path), None
    if write is _excel:
        from residql.tables.workbook import refuse_long

        refuse_long(rows.count)
    while True:
        try:
            with written_whole(path) as file:
                return write(_alike(rows, empty), file)
        except _NeedsWiderTypes as wider:  # as when the first time of day comes after many bare dates
            empty = wider.empty


def writer_for(path: Path) -> BatchWriter:
    for ending, write in _WRITERS.items():
        if path.name.lower().endswith(ending):
            return write
    message = f'the ending of "{path.name}" names no format that rows can be written in'
    raise ResidqlError(message, f"end it in {listing(_WRITERS, 'or')}")


def _alike(rows: Rows, empty: pl.DataFrame | None) -> Batches:
    """Batches of bounded size, in the types of `empty` or else of the first. NaN becomes a gap."""
    for batch in rows.batches():
        empty = batch.clear() if empty is None else empty
        if batch.schema != empty.schema:
            batch = pl.concat([empty, batch], how="vertical_relaxed")
            if batch.schema != empty.schema:
                raise _NeedsWiderTypes(batch.clear())
        for start in range(0, batch.height or 1, _BATCH_ROWS):
            checkpoint()
            piece = batch.slice(start, _BATCH_ROWS)
            yield by_column(piece, _without_nan) if any(map(_may_hold_nan, piece)) else piece


def _may_hold_nan(series: pl.Series) -> bool:
    return series.dtype.is_float() and math.isnan(series.sum())


def _without_nan(series: pl.Series) -> pl.Series:
    return series.fill_nan(None) if series.dtype.is_float() and series.is_nan().any() else series


def _inert(series: pl.Series) -> pl.Series:
    """An apostrophe goes before text that a spreadsheet would run as a formula."""
    if series.dtype != pl.String or not (live := series.str.contains(_FORMULA)).any():
        return series
    return ("'" + series).zip_with(live & ~series.str.contains(_SIGNED_NUMBER), series)


def _lines(batches: Batches, separator: str) -> Iterator[bytes]:
    def spelled(frame: pl.DataFrame) -> bytes:
        text = io.BytesIO()
        cells = by_column(frame, lambda series: _inert(flat(series)))
        cells.write_csv(text, include_header=False, separator=separator)
        return text.getvalue()

    first = next(batches)
    if first.width:
        yield spelled(pl.DataFrame({str(at): [name] for at, name in enumerate(first.columns)}))
        yield from map(spelled, chain([first], batches))


def _delimited(batches: Batches, file: BinaryIO, separator: str) -> None:
    file.writelines(_lines(batches, separator))


def _zipped(batches: Batches, file: BinaryIO, separator: str) -> None:
    """A GzipFile keeps a buffer, which it would try to write again after a failure, and complain."""
    packer = zlib.compressobj(3, wbits=_GZIP_FRAMING)
    file.writelines(map(packer.compress, _lines(batches, separator)))
    file.write(packer.flush())


def _json(batches: Batches, file: BinaryIO) -> None:
    """An array of objects, one on each line."""
    joint = b"\n"
    file.write(b"[")
    for batch in batches:
        if not batch.is_empty():
            lines = by_column(batch, _for_json).write_ndjson().encode()
            file.write(joint + lines.rstrip(b"\n").replace(b"\n", b",\n"))
            joint = b",\n"
    file.write(b"\n]\n")


def _for_json(series: pl.Series) -> pl.Series:
    if series.dtype == pl.Datetime:
        return series.dt.to_string("iso:strict")
    return series if series.dtype.is_nested() else flat(series)


class _Relay(io.RawIOBase):
    """Keeps a failure to write, such as a full disk, which polars would report as a fault in the format."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.failure: OSError | None = None

    def write(self, data: Any) -> int:
        try:
            return self._file.write(data)
        except OSError as error:
            self.failure = error
            raise


def _parquet(batches: Batches, file: BinaryIO) -> None:
    """polars pulls the batches on a thread of its own, which must be handed the time limit."""
    from polars.io.plugins import register_io_source

    first, context, stopped = next(batches), copy_context(), threading.Event()

    def source(*_: object) -> Batches:
        yield first
        while not stopped.is_set() and (batch := context.run(next, batches, None)) is not None:
            yield batch

    relay = _Relay(file)
    sink = register_io_source(source, schema=first.schema).sink_parquet
    # This thread only waits, so that it hears a signal at once.
    with ThreadPoolExecutor(1) as writer:
        try:
            writer.submit(sink, cast(BinaryIO, relay), compression=_compression(first)).result()
        finally:
            stopped.set()
            if relay.failure:
                raise relay.failure


def _compression(batch: pl.DataFrame) -> Literal["snappy", "uncompressed"]:
    """None where a trial shows that it saves little, as on measurements. The default, zstd, is slower still."""
    if batch.height < _TRIAL_ROWS:
        return "snappy"
    trial, packed, plain = batch.head(_TRIAL_ROWS), io.BytesIO(), io.BytesIO()
    trial.write_parquet(packed, compression="snappy")
    trial.write_parquet(plain, compression="uncompressed")
    return "snappy" if packed.tell() < 0.9 * plain.tell() else "uncompressed"


def _excel(batches: Batches, file: BinaryIO) -> None:
    from residql.tables.workbook import write_workbook

    write_workbook(batches, file)


_WRITERS: dict[str, BatchWriter] = {
    ".csv": partial(_delimited, separator=","),
    ".tsv": partial(_delimited, separator="\t"),
    ".parquet": _parquet,
    ".xlsx": _excel,
    ".json": _json,
    ".csv.gz": partial(_zipped, separator=","),
    ".tsv.gz": partial(_zipped, separator="\t"),
}
