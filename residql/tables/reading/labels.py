"""Value labels: whether a labelled variable is categories or numbers, and in what order its levels come."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import polars as pl

from residql.tables.reading.cells import is_number
from residql.tables.standard import level_of
from residql.tables.values import Column, column_of
from residql.words import listing

_NO_ANSWER = re.compile(
    r"\b(?:refus\w*|do(?:n.?t|es ?n.?t|(?:es)? not) know|dk|n/?a|missing|unknown|no (?:answer|response)|skip\w*|iap|niu"
    r"|inapplicable|not (?:applicable|ascertained|answered|asked|stated|reported|in universe)|prefer not)\b",
    re.IGNORECASE,
)


class Labelled(NamedTuple):
    values: pl.Series
    column: Column
    note: str | None = None


def labelled(name: str, codes: pl.Series, labels: Mapping[Any, str], missing: tuple[str, ...]) -> Labelled:
    """Categories, if at least two in three of the values that occur have labels; otherwise numbers.

    So a scale with only its ends named, or an age with "89 or older", keeps its one slope.
    """
    is_text = codes.dtype == pl.String
    labels = {code: text.strip() for code, text in labels.items() if isinstance(code, str) == is_text and code == code}
    codes = _without(codes, [code for code, text in labels.items() if text in missing])
    present = codes.drop_nulls().unique().sort().to_list()
    named = {code: labels[code] for code in present if labels.get(code, "") not in ("", level_of(code))}
    # A factor whose levels are 1, 2, 3 is saved with those as its labels.
    counts_up = labels.keys() >= set(present) and sorted(labels) == list(range(1, len(labels) + 1))
    if present and not named and counts_up:
        return categories(name, codes, {code: level_of(code) for code in present}, True)
    if not named:
        return Labelled(codes, column_of(name, codes.dtype))
    bare = [code for code in present if code not in named]
    # Such a code lies apart from the quantities, as -9 and 999 do.
    outside = (code for code in named if bare and not is_text and not bare[0] < code < bare[-1])
    unanswered = [code for code in outside if _NO_ANSWER.search(named[code])]
    relabelled = labels.keys() >= set(present) and all(is_number(labels[code]) for code in present)
    if is_text or relabelled or len(named) - len(unanswered) >= 2 * len(bare):
        levels = {code: named.get(code, level_of(code)) for code in present}
        # Where the code 1 is shown as 2001, `year = 2001` must be refused, not found false in every row.
        return categories(name, codes, levels, not (is_text or all(map(is_number, levels.values()))))
    said = {code: f'{level_of(code)} ("{text}")' for code, text in named.items()}
    note = f"`{name}` has labels on few of its values, so it is read as numbers."
    if unanswered:
        note += f" Made missing, since they stand for no answer: {listing(said.pop(code) for code in unanswered)}."
    if said:
        note += f" Kept as numbers: {listing(said.values(), most=5)}."
    return Labelled(_without(codes, unanswered), Column(name, "number"), note)


def categories(name: str, codes: pl.Series, labels: Mapping[Any, str], numbered: bool) -> Labelled:
    """Levels in the order of `labels`. Two codes never become one level, even if they share a label."""
    counts = Counter(labels.values())
    levels = [text if counts[text] == 1 else f"{text} ({level_of(code)})" for code, text in labels.items()]
    known = pl.Series(list(labels), strict=False).cast(codes.dtype)
    values = codes.replace_strict(known, pl.Series(levels, dtype=pl.String), default=None, return_dtype=pl.String)
    return Labelled(values, Column(name, "text", None, tuple(levels), tuple(map(float, labels)) if numbered else None))


def _without(codes: pl.Series, gaps: list[Any]) -> pl.Series:
    if not gaps:
        return codes
    comparable = codes if codes.dtype == pl.String else codes.cast(pl.Float64)
    return codes.set(comparable.is_in(pl.Series(gaps, strict=False).cast(comparable.dtype).to_list()), None)
