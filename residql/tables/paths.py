"""The one place where a script's path becomes a file's."""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path, PurePath
from typing import BinaryIO, NamedTuple

from residql.engine.clock import checkpoint
from residql.errors import ResidqlError
from residql.words import nearest

_WILDCARD = re.compile(r"[*?\[]")
_DATASET_PARTS = (".parquet", ".pq", ".arrow", ".feather", ".ipc")
_DATASET_MARKS = ("_SUCCESS", "_metadata", "_common_metadata")


class Files(NamedTuple):
    """Relative paths start at `folder`. Without one, no file may be touched."""

    folder: Path | None = None
    confined: bool = True
    stdin: BinaryIO | None = None  # what `load "-"` reads
    script: Path | None = None  # the script that is running, which `to` must not overwrite

    def resolve(self, typed: str) -> Path:
        """The absolute path, free of links, whether or not anything is there."""
        path = self._reachable(self._joined(typed))
        if path is None:
            raise _outside(typed)
        if self.confined and os.path.exists(path) and not (path.is_file() or path.is_dir()):
            raise ResidqlError(f'"{typed}" is a pipe or a device, and this session may use only ordinary files')
        return path

    def matching(self, typed: str) -> tuple[Path, ...]:
        """The file of exactly this name, or else those that it matches as a glob, with numbered names in order."""
        path = self.resolve(typed)
        if os.path.isdir(path):
            if parts := self._dataset(path, typed):
                return parts
            raise ResidqlError(f'"{typed}" is a folder', f'a glob reads its files: "{PurePath(typed) / "*.csv"}"')
        if os.path.exists(path):
            return (path,)
        # The links that stand for pipes, such as /dev/fd/63, lead nowhere once they are resolved.
        if not self.confined and os.path.exists(unresolved := self._joined(typed)):
            return (unresolved,)
        if not _WILDCARD.search(typed):
            match = nearest(path.name, self._names_in(path.parent))
            hint = f'did you mean "{PurePath(typed).with_name(match)}"?' if match and PurePath(typed).name else None
            raise ResidqlError(f'there is no file "{typed}"', hint)
        steps = PurePath(typed).parts
        fixed = next(at for at, step in enumerate(steps) if _WILDCARD.search(step))
        start = self.resolve(str(PurePath(*steps[:fixed])))
        found = dict.fromkeys(self._expanded(start, steps[fixed:], typed))
        if not found:
            raise ResidqlError(f'no file matches "{typed}"')
        return tuple(found)

    def _dataset(self, folder: Path, typed: str) -> tuple[Path, ...]:
        """The files of a folder that holds one table, as Spark and Arrow write it. None, if it holds anything else."""
        names = [name for name in self._names_in(folder) if name not in _DATASET_MARKS]
        found: list[Path] = []
        for name in names:
            checkpoint()
            if (path := self._reachable(folder / name)) is None:
                raise _outside(typed)
            if "=" in name and os.path.isdir(path) and not os.path.islink(folder / name):
                if not (inner := self._dataset(path, typed)) and self._names_in(path):
                    return ()
                found += inner
            elif name.lower().endswith(_DATASET_PARTS) and os.path.isfile(path):
                found.append(path)
            else:
                return ()
        return tuple(found)

    def _joined(self, typed: str) -> Path:
        if self.folder is None:
            hint = "the host can lend tables with `tables`, or allow one folder with `files`"
            raise ResidqlError(f'"{typed}" is a file, and this session may not use files', hint)
        if re.match(r"\s*[A-Za-z][A-Za-z0-9+.-]+://", typed):
            raise ResidqlError(f'"{typed}" is a URL, and scripts open no connections', "download the file first")
        if not typed or "\0" in typed:
            raise ResidqlError("this is not the name of a file", 'give one, as in "sales.csv"')
        return self.folder / (typed if self.confined else os.path.expanduser(typed))

    def _reachable(self, path: Path) -> Path | None:
        """Confined, no step may leave the folder: a path that came back in would tell what lies outside."""
        if not self.confined:
            return Path(os.path.realpath(path))
        assert self.folder
        home = Path(os.path.realpath(self.folder))
        start = next((root for root in (self.folder, home) if path.is_relative_to(root)), None)
        if start is None:
            return None
        here = home
        for step in path.relative_to(start).parts:
            here = Path(os.path.realpath(here / step))
            if not here.is_relative_to(home):
                return None
        return here

    def _names_in(self, folder: Path) -> list[str]:
        try:
            names = os.listdir(folder)
        except OSError:
            return []
        return sorted((name for name in names if not name.startswith((".", "~$"))), key=_natural)

    def _expanded(self, here: Path, steps: tuple[str, ...], typed: str) -> Iterator[Path]:
        checkpoint()
        if not steps:
            if os.path.isfile(here):
                yield here
            return
        step, rest = steps[0], steps[1:]
        if step == "**":
            yield from self._expanded(here, rest or ("*",), typed)
            for name in self._names_in(here):
                if os.path.isdir(here / name) and not os.path.islink(here / name):
                    yield from self._expanded(here / name, steps, typed)
            return
        literal = not _WILDCARD.search(step)
        for name in [step] if literal else [name for name in self._names_in(here) if fnmatch(name, step)]:
            if (path := self._reachable(here / name)) is not None:
                yield from self._expanded(path, rest, typed)
            elif not rest:  # leaving out a file that matches would be a silent loss of rows
                raise _outside(typed)


def _outside(typed: str) -> ResidqlError:
    return ResidqlError(f'"{typed}" is outside the folder that this session may use')


def _natural(name: str) -> list[str | int]:
    """Puts part-2 before part-10."""
    return [int(piece) if at % 2 else piece for at, piece in enumerate(re.split(r"([0-9]+)", name))]
