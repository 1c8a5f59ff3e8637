"""Which of a file's tables is meant."""

from collections.abc import Sequence

from residql.errors import ResidqlError
from residql.words import counted, listing


def chosen(names: Sequence[str], wanted: str | int | None, label: str) -> str:
    """The one that the option `sheet` names or numbers, or else the only one."""
    options = listing((f'"{name}"' for name in names), "or")
    if wanted is None:
        if len(names) > 1:
            hint = f'choose one, as in `load ... with sheet = "{names[0]}"`'
            raise ResidqlError(f'"{label}" holds {counted(len(names), "table")}, so it could mean {options}', hint)
        return names[0]
    if isinstance(wanted, int):
        found = names[wanted - 1 : wanted]
    else:
        found = [wanted] if wanted in names else [name for name in names if name.casefold() == wanted.casefold()]
    if len(found) != 1:
        raise ResidqlError(f'the option `sheet` names no table of "{label}"', f"it can be {options}")
    return found[0]
