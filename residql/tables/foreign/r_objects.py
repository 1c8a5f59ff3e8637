"""The data frame in an .rds or .RData file. rdata parses the file, and nothing in it is run."""

from collections.abc import Iterator
from typing import IO, Any

import numpy as np
from rdata.parser import CharFlags, RObject, RObjectType, parse_data

from residql.errors import ResidqlError
from residql.tables.choice import chosen
from residql.tables.foreign.dataset import Dataset, StoredVariable, moments
from residql.words import listing

_NUMBERS = (RObjectType.REAL, RObjectType.INT, RObjectType.LGL)


def read(file: IO[bytes], label: str, encoding: str | None, wanted: str | int | None) -> Dataset:
    parsed = parse_data(file.read())
    objects = _Objects(encoding or parsed.extra.encoding or "utf-8")
    try:
        frames = dict(objects.frames(parsed.object))
        if not frames:
            raise ResidqlError(f'"{label}" holds no data frame', "in R, save one made with `as.data.frame`")
        return objects.dataset(frames[chosen(list(frames), wanted, label)])
    except UnicodeError:
        hint = 'name its encoding, as in `load ... with encoding = "cp1252"`'
        raise ResidqlError(f'"{label}" holds text that is not {objects.encoding}', hint) from None


class _Objects:
    def __init__(self, encoding: str) -> None:
        self.encoding = encoding

    def frames(self, top: RObject) -> Iterator[tuple[str, RObject]]:
        """The object itself, or those in a workspace or a list."""
        if self._is_frame(top):
            yield "1", top
        elif top.info.type is RObjectType.LIST:
            yield from ((name, own) for name, own in self._pairs(top) if self._is_frame(own))
        elif top.info.type is RObjectType.VEC and not top.info.object:
            names = self._texts(self._attributes(top).get("names")) or [None] * len(top.value)
            members = enumerate(zip(names, top.value, strict=True), 1)
            yield from ((name or str(at), own) for at, (name, own) in members if self._is_frame(own))

    def dataset(self, frame: RObject) -> Dataset:
        about = self._attributes(frame)
        rows, variables, timed = about.get("row.names"), [], []
        for name, column in zip(self._texts(about.get("names")), frame.value, strict=True):
            variables.append((name or "", self._variable(column)))
            if units := self._texts(self._attributes(column).get("units")):
                timed.append(f"`{name}` in {units[0]}")
        notes = [f"Quantities with units are read as numbers: {listing(timed)}."] if timed else []
        return Dataset(variables, notes, self._texts(rows) or None)

    def _variable(self, column: RObject) -> StoredVariable:
        about = self._attributes(column)
        classes = self._texts(about.get("class"))
        values = self._values(column)
        if values is None or ("dim" in about and np.prod(about["dim"].value[1:]) != 1):
            return StoredVariable(None, {})
        if "factor" in classes:
            levels = enumerate(self._texts(about.get("levels")), 1)
            return StoredVariable(
                values, {code: "NA" if text is None else text for code, text in levels}, is_factor=True
            )
        if "integer64" in classes:
            return StoredVariable(np.ma.masked_equal(values.view(np.int64), -(2**63)), {})
        if "Date" in classes:
            return StoredVariable(moments(np.floor(values) * 86_400), {})
        if "POSIXct" in classes:
            return StoredVariable(moments(values), {}, zone=next(iter(self._texts(about.get("tzone"))), "") or "")
        return self._labelled(values, about)

    def _labelled(self, values: Any, about: dict[str, RObject]) -> StoredVariable:
        """As haven keeps the labels and the declared missing values of a Stata or SPSS file."""
        codes, gaps, ends = (self._values(about.get(key)) for key in ("labels", "na_values", "na_range"))
        names = [] if codes is None else self._texts(self._attributes(about["labels"]).get("names"))
        if isinstance(values, list):
            values = [text if text and text not in (gaps or ()) else None for text in values]
        elif gaps is not None or ends is not None:
            low, high = (np.inf, -np.inf) if ends is None else ends
            declared = np.isin(values, [] if gaps is None else gaps) | ((values >= low) & (values <= high))
            values = np.where(declared, np.nan, values)
        return StoredVariable(
            values, {code: name or "" for code, name in zip(codes, names, strict=True)} if names else {}
        )

    def _values(self, vector: RObject | None) -> Any:
        if vector is None or vector.info.type not in _NUMBERS:
            return self._texts(vector) if vector and vector.info.type is RObjectType.STR else None
        if vector.info.type is RObjectType.LGL:
            return vector.value
        return np.ma.filled(vector.value.astype(np.float64), np.nan)

    def _is_frame(self, candidate: RObject) -> bool:
        classes = self._texts(self._attributes(candidate).get("class"))
        return candidate.info.type is RObjectType.VEC and "data.frame" in classes

    def _attributes(self, owner: RObject) -> dict[str, RObject]:
        return dict(self._pairs(owner.attributes))

    def _pairs(self, link: RObject | None) -> Iterator[tuple[str, RObject]]:
        while link is not None and link.info.type is RObjectType.LIST:
            symbol = link.tag and (link.tag.referenced_object or link.tag)
            value, link = link.value
            yield (self._text(symbol.value) if symbol else None) or "", value

    def _texts(self, vector: RObject | None) -> list[str | None]:
        return [self._text(own) for own in vector.value] if vector and vector.info.type is RObjectType.STR else []

    def _text(self, characters: RObject) -> str | None:
        flags = characters.info.gp
        encoding = "utf-8" if flags & CharFlags.UTF8 else "cp1252" if flags & CharFlags.LATIN1 else self.encoding
        return None if characters.value is None else characters.value.decode(encoding)
