"""Turns what the command was given into scripts."""

import os
from pathlib import Path
from typing import BinaryIO, NamedTuple

from residql import limits
from residql.errors import ResidqlError
from residql.tables.endings import FORMATS, UNREAD
from residql.words import nearest

_MOST_BYTES = 4 * limits.SCRIPT_CHARACTERS


class Script(NamedTuple):
    text: str
    origin: str = ""  # the file that errors name


def is_data(name: str) -> bool:
    """A format that `load` cannot read counts too, since its refusal is the one that helps."""
    return Path(name).suffix.lower() in {*FORMATS, *UNREAD, ".gz"}


def loading(name: str, folder: Path) -> Script:
    """`folder` is where the session's relative paths start; the shell's start in the working folder."""
    from residql.syntax.printer import quoted_text

    return Script(f"load {quoted_text(name if folder == Path() else os.path.abspath(name))}")


def typed(text: str) -> Script:
    """Outside a UTF-8 locale, Python hands over an argument's bytes as surrogates."""
    return Script(_decoded(text.encode("utf-8", "surrogateescape"), "the text after -e"))


def read_file(path: Path) -> Script:
    try:
        with path.open("rb") as stream:
            return read_stream(stream, str(path))
    except FileNotFoundError:
        raise ResidqlError(f'there is no file "{path}"', _for_missing(path)) from None
    except OSError as error:
        raise ResidqlError(f'"{path}" could not be read: {error.strerror}') from None


def read_stream(stream: BinaryIO, origin: str = "") -> Script:
    data, what = stream.read(_MOST_BYTES + 1), f'"{origin}"' if origin else "the piped input"
    if len(data) > _MOST_BYTES:
        message = f"{what} is too long for a script: the limit is {limits.SCRIPT_CHARACTERS:,} characters"
        raise ResidqlError(message, _if_data(origin))
    text = _decoded(data, what)
    if "\0" in text:
        raise ResidqlError(f"{what} is not a script: it holds binary data", _if_data(origin))
    return Script(text, origin)


def _decoded(data: bytes, what: str) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ResidqlError(f"{what} is not UTF-8 text, at line {line}", "save it as UTF-8") from None


def _if_data(origin: str) -> str:
    return f"""if it is data, load it: residql -e 'load "{origin or "-"}"; describe'"""


def _for_missing(path: Path) -> str | None:
    from residql.syntax.statements import VERBS

    if str(path).split(" ")[0] in VERBS:
        return f"statements go after -e: residql -e '{path}'"
    try:
        match = nearest(path.name, os.listdir(path.parent))
    except OSError:
        return None
    return f'did you mean "{path.with_name(match)}"?' if match else None
