"""Writes a file whole or not at all."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from residql.errors import ResidqlError

_HINTS = {
    errno.ENOSPC: "free some space on the disk, or write to another",
    errno.EACCES: "choose a folder that you may write in, and close the file if another program has it open",
}


def check_writable(path: Path) -> None:
    """Refuses what can be known before any work is done."""
    with _refusing(path):
        if not path.parent.is_dir():
            raise _refusal(path, f'there is no folder "{path.parent.name}"', "create the folder first")
        if path.exists() and not path.is_file():
            raise _refusal(path, "it is a folder or a device, not a file", "choose another name")
        # A rename would replace a read-only file without complaint.
        if path.exists() and not os.access(path, os.W_OK):
            raise _refusal(path, "it is read-only", "choose another name")


@contextmanager
def written_whole(path: Path) -> Iterator[BinaryIO]:
    """A new file beside `path`, which takes its place and its permissions only if the block succeeds."""
    check_writable(path)
    draft = path.with_name(f".residql-{os.urandom(8).hex()}.part")
    try:
        with _refusing(path):
            with draft.open("xb") as file:
                if path.exists():
                    shutil.copymode(path, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def _refusing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = error.strerror or str(error)
        raise _refusal(path, reason[:1].lower() + reason[1:], _HINTS.get(error.errno or 0)) from error


def _refusal(path: Path, reason: str, hint: str | None) -> ResidqlError:
    return ResidqlError(f'"{path.name}" was not written: {reason}', hint)
