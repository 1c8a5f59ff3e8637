"""The one place where a script's path becomes a file's."""

import re
from pathlib import Path
from typing import NamedTuple

from residql.errors import ResidqlError


class Files(NamedTuple):
    """Relative paths start at `folder`. Without one, no file may be touched."""

    folder: Path | None = None
    confined: bool = True

    def resolve(self, typed: str) -> Path:
        if self.folder is None:
            hint = "the host can lend tables with `tables`, or allow one folder with `files`"
            raise ResidqlError(f'"{typed}" is a file, and this session may not use files', hint)
        if re.match(r"[A-Za-z][A-Za-z0-9+.-]+://", typed):
            raise ResidqlError(f'"{typed}" is a URL, and scripts open no connections', "download the file first")
        path = (self.folder / typed).resolve()
        if self.confined and not path.is_relative_to(self.folder.resolve()):
            raise ResidqlError(f'"{typed}" is outside the folder that this session may use')
        return path
