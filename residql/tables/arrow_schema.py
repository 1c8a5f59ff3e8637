"""What an Arrow schema declares and polars does not pass on: categories of numbers, a pandas index, a fixed offset."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from typing import Any, NamedTuple

import polars as pl


class Declared(NamedTuple):
    """Columns are given by position, since names may repeat."""

    categories: frozenset[int]
    offsets: Mapping[int, timedelta]  # zones such as +05:30, which polars cannot hold
    indexes: frozenset[int] = frozenset()
    counter: tuple[str, range] | None = None  # a named index in even steps, of which pandas stores only the ends


def declared_by(schema: Any) -> Declared:
    """`schema` is anything with `__arrow_c_schema__`: a table's, or a single column's type."""
    import nanoarrow

    whole = nanoarrow.schema(schema)
    fields = whole.fields if whole.type == nanoarrow.Type.STRUCT else [whole]
    spelled = (nanoarrow.Type.STRING, nanoarrow.Type.LARGE_STRING, nanoarrow.Type.STRING_VIEW)
    coded = (at for at, field in enumerate(fields) if field.value_type and field.index_type)
    categories = frozenset(at for at in coded if fields[at].value_type.type not in spelled)
    offsets = {at: offset for at, field in enumerate(fields) if (offset := odd_offset(field.timezone or ""))}
    with suppress(ValueError, LookupError, TypeError):  # pandas did not write it, or not as it documents
        indexes = json.loads(dict(whole.metadata.items())[b"pandas"])["index_columns"]
        index = frozenset(at for at, field in enumerate(fields) if field.name in indexes)
        named = (own for own in indexes if isinstance(own, dict) and own["name"] is not None)
        counters = ((str(own["name"]), range(own["start"], own["stop"], own["step"])) for own in named)
        return Declared(categories, offsets, index, next(counters, None))
    return Declared(categories, offsets)


def odd_offset(zone: str) -> timedelta | None:
    """The offset from UTC, if it is fixed and is not whole hours."""
    if not (found := re.fullmatch(r"([+-])(\d\d):?(?!00)(\d\d)", zone)):
        return None
    return timedelta(hours=int(found[1] + found[2]), minutes=int(found[1] + found[3]))


def clock_times(instants: pl.Series, offset: timedelta) -> pl.Series:
    return instants.dt.replace_time_zone(None) + offset
