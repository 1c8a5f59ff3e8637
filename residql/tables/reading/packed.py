"""Unpacks the table in a zip, or a compressed file, within a limit on its size."""

import bz2
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import IO, Any

from residql import limits
from residql.errors import ResidqlError
from residql.tables.choice import chosen
from residql.tables.endings import FORMATS
from residql.tables.reading.content import GZIP, Spooled, Stored, unreadable
from residql.tables.reading.formats import format_of

_STEP = 1 << 20
_UNPACKERS: dict[bytes, Any] = {GZIP: gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_WORKBOOK_PARTS = ("[Content_Types].xml", "mimetype")
_HINT = "unpack it yourself, and load the file that it holds"


def decompressed(original: Stored | Spooled) -> Stored | Spooled:
    """The file itself, unless it is compressed."""
    top = original.read(0, 8)
    unpacker = next((own for signature, own in _UNPACKERS.items() if top.startswith(signature)), None)
    if unpacker is None:
        return original
    with _opened(original) as stream, unpacker(stream) as plain:
        return Spooled(original.label, _limited(plain, original.label))


def unzipped(original: Stored | Spooled, wanted: str | int | None) -> tuple[Spooled, bool] | None:
    """The table, and whether `wanted` was needed to choose it. None for a workbook, which is a zip too."""
    label = original.label
    with _opened(original) as stream, zipfile.ZipFile(stream) as archive:
        if any(name in _WORKBOOK_PARTS for name in archive.namelist()):
            return None
        tables = _tables(archive, label)
        names = [member.filename for member in tables]
        choosing = len(names) > 1 or wanted in names
        member = tables[names.index(chosen(names, wanted if choosing else None, label))]
        _refuse_large(member.file_size, label)
        if member.flag_bits & 1:
            raise ResidqlError(f'"{label}" is locked with a password', _HINT)
        # zipfile inflates these in bounded steps. Other methods could fill the memory in one.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ResidqlError(f'"{label}" is packed by a method other than Deflate', _HINT)
        with archive.open(member) as plain:
            table = Spooled(f"{label}/{member.filename}", _limited(plain, label))
    if table.read(0, 2) == GZIP and format_of(table) == "text":  # which is unpacked with no limit
        raise ResidqlError(f'"{table.label}" is packed twice', _HINT)
    return table, choosing


def _tables(archive: zipfile.ZipFile, label: str) -> list[zipfile.ZipInfo]:
    """Text files count only where nothing is surer to be a table, since they are often its notes."""
    paths = {
        member: PurePosixPath(member.filename.lower()) for member in archive.infolist() if member.filename[-1:] != "/"
    }
    shown = {
        member: path
        for member, path in paths.items()
        if "__macosx" not in path.parts and not path.name.startswith((".", "~$", "readme", "licence", "license"))
    }
    sure = FORMATS.keys() - {".zip"}
    for endings in (sure - {".json"}, sure, {".txt", ".data", ""}):  # JSON beside a table describes it
        if found := [member for member, path in shown.items() if path.suffix in endings]:
            return found
    raise ResidqlError(f'"{label}" holds no table that `load` reads', "an archive within it must be unpacked first")


@contextmanager
def _opened(original: Stored | Spooled) -> Iterator[IO[bytes]]:
    damage = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, ValueError, NotImplementedError)
    try:
        with original.opened() as stream:
            yield stream
    except damage as error:
        raise unreadable(original.label, error if str(error) else EOFError("it is cut short")) from None


def _limited(plain: IO[bytes], label: str) -> Iterator[bytes]:
    """Counts what comes out, whatever a header says."""
    size = 0
    while piece := plain.read(_STEP):
        _refuse_large(size := size + len(piece), label)
        yield piece


def _refuse_large(size: int, label: str) -> None:
    limits.enforce(size, limits.UNPACKED_BYTES, f'"{label}" unpacks to at least {{}} bytes', _HINT)
