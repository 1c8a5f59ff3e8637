"""What `load ... with` can settle."""

from typing import NamedTuple

from residql.errors import ResidqlError
from residql.words import listing


class ReadOptions(NamedTuple):
    separator: str | None = None
    decimal: str | None = None
    missing: tuple[str, ...] = ()
    encoding: str | None = None
    sheet: str | int | None = None
    header: int | None = None  # a line number from 1, or 0 where no line names the columns
    dates: str | None = None
    text: tuple[str, ...] = ()  # columns to leave as they are written

    def allow(self, what: str, *names: str) -> None:
        """Refuses any other option, which would be ignored in silence."""
        for name, value in self._asdict().items():
            if name not in names and value not in (None, ()):
                hint = f"it takes {listing(f'`{own}`' for own in names)}"
                raise ResidqlError(f"the option `{name}` does not apply to {what}", hint)
