"""Numbers, lists and suggestions as every layer's messages spell them."""

import math
from collections.abc import Iterable, Mapping, Sequence

from residql.errors import ResidqlError, Span


def number(value: float | None, digits: int = 4) -> str:
    """`digits` significant figures, or all the whole digits where that is easier to read."""
    if value is None or math.isnan(value):
        return "-"
    if 10**digits - 0.5 <= abs(value) < 1e10:
        return f"{value:.0f}"
    return f"{value + 0.0:.{digits}g}"


def exact_number(value: float) -> str:
    """The shortest text that reads back as this number."""
    return str(int(value)) if value.is_integer() and abs(value) < 1e16 else repr(value)


def p_value(value: float | None) -> str:
    return "<1e-16" if value is not None and value < 1e-16 else number(value, 2)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listing(items: Iterable[object], joiner: str = "and", most: int = 10, total: int | None = None) -> str:
    """`a, b and c`. `total` counts items that the caller has already left out."""
    names = [str(item) for item in items]
    shown = names[:most]
    if (more := (len(names) if total is None else total) - len(shown)) > 0:
        return f"{', '.join(shown)} {joiner} {more:,} more"
    return f"{', '.join(shown[:-1])} {joiner} {shown[-1]}" if len(shown) > 1 else "".join(shown)


def rows_named(rows: Sequence[int], labels: Mapping[int, str] | None = None, total: int | None = None) -> str:
    """`rows 3 and 50 (PALM BEACH)`."""
    named = [f"{row} ({labels[row]})" if labels and row in labels else str(row) for row in rows[:10]]
    count = len(rows) if total is None else total
    return f"{'row' if count == 1 else 'rows'} {listing(named, total=count)}"


def nearest(name: str, known: Iterable[str]) -> str | None:
    from difflib import get_close_matches

    folded = {option.casefold(): option for option in known}
    matches = get_close_matches(name[:100].casefold(), folded, n=1, cutoff=0.6)
    return folded[matches[0]] if matches else None


def unknown(noun: str, name: str, known: Iterable[str], span: Span | None = None, where: str = "") -> ResidqlError:
    """The refusal of a name that does not exist, with the nearest one that does."""
    options = list(known)
    hint: str | None
    if match := nearest(name, options):
        hint = f"did you mean `{match}`?"
    else:
        hint = f"choose from {listing((f'`{option}`' for option in options), 'or', 20)}" if options else None
    return ResidqlError(f"there is no {noun} `{name}`{where}", hint, span)
