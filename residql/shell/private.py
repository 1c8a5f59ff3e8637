"""The two places where the command keeps things between runs. Where one is not private, it goes unused."""

import os
import stat
from pathlib import Path

_OTHERS_WRITE = stat.S_IWGRP | stat.S_IWOTH


def cache_folder() -> Path | None:
    """What is kept here gets unpickled, so nobody else may be able to write it, or swap a folder above it."""
    folder = _own_folder("XDG_CACHE_HOME", ".cache") if os.name == "posix" else None
    try:
        trusted = folder and all(map(_stays_put, folder.parents)) and all(map(_is_own_file, folder.iterdir()))
    except OSError:
        return None
    return folder if trusted else None


def history_file() -> Path | None:
    if not (folder := _own_folder("XDG_STATE_HOME", ".local/state")):
        return None
    path = folder / "history"
    try:
        os.close(os.open(path, os.O_RDWR | os.O_CREAT | getattr(os, "O_NOFOLLOW", 0), 0o600))
    except OSError:
        return None
    return path


def _own_folder(variable: str, under_home: str) -> Path | None:
    given = os.environ.get(variable, "")
    try:
        folder = (Path(given) if os.path.isabs(given) else Path.home() / under_home).resolve() / "residql"
        folder.parent.mkdir(0o700, parents=True, exist_ok=True)
        folder.mkdir(0o700, exist_ok=True)
        found = folder.lstat()
    except (OSError, RuntimeError):  # no home, or one that is read-only
        return None
    private = os.name != "posix" or (found.st_uid == os.geteuid() and not found.st_mode & 0o077)
    return folder if private and stat.S_ISDIR(found.st_mode) else None


def _stays_put(parent: Path) -> bool:
    found = parent.lstat()
    return found.st_uid in (0, os.geteuid()) and bool(found.st_mode & stat.S_ISVTX or not found.st_mode & _OTHERS_WRITE)


def _is_own_file(path: Path) -> bool:
    found = path.lstat()
    return stat.S_ISREG(found.st_mode) and found.st_uid == os.geteuid()
