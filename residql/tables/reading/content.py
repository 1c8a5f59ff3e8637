"""A file's bytes, by range, and the promise that they have not changed."""

import gzip
import io
import os
import threading
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import IO, Any, NamedTuple

from residql.engine.clock import checkpoint
from residql.errors import ResidqlError

GZIP = b"\x1f\x8b"
_STEP = 1 << 22
_SPOOLED_ABOVE = 1 << 25


class Stamp(NamedTuple):
    size: int
    modified: int
    changed: int


def stamp_of(path: Path) -> Stamp | None:
    """None for a pipe, or for a file that has gone."""
    try:
        found = os.stat(path)
    except OSError:
        return None
    return Stamp(found.st_size, found.st_mtime_ns, found.st_ctime_ns) if os.path.isfile(path) else None


class Stored(NamedTuple):
    """A file as it lies on disk."""

    label: str  # its name in messages
    path: Path
    stamp: Stamp

    @property
    def size(self) -> int:
        return self.stamp.size

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """Around any read. A change also explains whatever else went wrong in it."""
        self._verify()
        try:
            yield
        except OSError as error:
            raise unreadable(self.label, error) from None
        finally:
            self._verify()

    @contextmanager
    def opened(self) -> Iterator[IO[bytes]]:
        with self.unchanged(), open(self.path, "rb") as stream:
            yield stream

    def read(self, start: int, end: int) -> bytes:
        with self.opened() as stream:
            stream.seek(start)
            return stream.read(min(end, self.size) - start)

    def _verify(self) -> None:
        if (now := stamp_of(self.path)) is None:
            hint = "`load` it again; on a cluster, every worker must see it at the same path"
            raise ResidqlError(f'"{self.label}" has changed since it was loaded: it is not there', hint)
        if now != self.stamp:
            raise ResidqlError(f'"{self.label}" has changed since it was loaded', "`load` it again, and fit again")


class Spooled:
    """Bytes that came as a stream: in memory if they are few, and otherwise in a temporary file with no name."""

    def __init__(self, label: str, pieces: Iterator[bytes]) -> None:
        from tempfile import SpooledTemporaryFile

        self.label = label
        self._file = SpooledTemporaryFile(_SPOOLED_ABOVE)  # noqa: SIM115
        self._reading = threading.RLock()
        weakref.finalize(self, self._file.close)
        for piece in pieces:
            checkpoint()
            self._file.write(piece)
        self.size = self._file.tell()

    @classmethod
    def of(cls, label: str, stream: IO[bytes]) -> "Spooled":
        return cls(label, iter(lambda: stream.read(_STEP), b""))

    @contextmanager
    def opened(self) -> Iterator[IO[bytes]]:
        with self._reading:
            self._file.seek(0)
            yield self._file

    def read(self, start: int, end: int) -> bytes:
        with self.opened() as stream:
            stream.seek(start)
            return stream.read(end - start)


class Recoded:
    """Text that was compressed, or not UTF-8 with line feeds. A worker makes its own copy from the original."""

    def __init__(self, original: Stored | Spooled, encoding: str | None) -> None:
        self.label, self.original, self.encoding = original.label, original, encoding
        self._copy: Spooled | None = _recoded(original, encoding)
        self.size = self._copy.size

    def read(self, start: int, end: int) -> bytes:
        if not isinstance(self.original, Stored):
            assert self._copy
            return self._copy.read(start, end)
        with self.original.unchanged():
            return (self._copy or _lately_recoded(self.original, self.encoding)).read(start, end)

    def release(self) -> None:
        """For one of many files, whose copies would not all fit."""
        if isinstance(self.original, Stored):
            self._copy = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_copy": None}


Content = Stored | Spooled | Recoded


def _recoded(original: Stored | Spooled, encoding: str | None) -> Spooled:
    compressed = original.read(0, 2) == GZIP
    with original.opened() as stream:
        plain: Any = gzip.GzipFile(fileobj=stream, mode="rb") if compressed else stream
        text = io.TextIOWrapper(plain, encoding or "utf-8")
        try:
            return Spooled(original.label, iter(lambda: text.read(_STEP).encode(), b""))
        except UnicodeError:
            raise undecodable(original.label, encoding) from None
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise unreadable(original.label, error) from None
        finally:
            text.detach()


_lately_recoded = lru_cache(maxsize=4)(_recoded)


def undecodable(label: str, encoding: str | None = None) -> ResidqlError:
    hint = 'name its encoding, as in `load ... with encoding = "cp1252"` (Windows, Western Europe) or "utf-16"'
    return ResidqlError(f'"{label}" is not {encoding or "UTF-8"} text', hint)


def unreadable(label: str, error: BaseException) -> ResidqlError:
    reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
    return ResidqlError(f'"{label}" could not be read: {reason}')
