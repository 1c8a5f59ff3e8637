"""The JSON around a model: its version and checksum, its numbers, and the checked reading of each field."""

import hashlib
import json
import math
from collections.abc import Collection, Iterator
from importlib import import_module
from typing import Any, TypeVar

import numpy as np

from residql import limits
from residql.engine.arrays import Floats, Integers
from residql.engine.clock import checkpoint
from residql.errors import ResidqlError

FORMAT, VERSION = "residql model", 1
Json = dict[str, Any]
Word = TypeVar("Word", bound=str)

_UNBOUNDED = {"inf": math.inf, "-inf": -math.inf}
_LONGEST_PATH = 120
_AGAIN = "use an unchanged copy, or fit the model and `save` it again"


class Damaged(ValueError):
    """A field that no release would have written."""


def text_of_document(model: Json) -> str:
    head, body = (
        {"format": FORMAT, "version": VERSION, "written_by": import_module("residql").__version__},
        {"model": _plain(model)},
    )
    text = _laid_out(head | {"sha256": checksum(head | body)} | body) + "\n"
    limits.enforce(len(text), limits.MODEL_BYTES, "saved, this model would take {} bytes", "fit fewer columns")
    return text


def model_in(text: str | bytes, source: str) -> "Field":
    """`source` names the text in refusals."""
    refuse_oversized(len(text), source)
    try:
        document = json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text, parse_int=float)
    except (ValueError, RecursionError):
        raise ResidqlError(f"{source} is not a whole saved model: it is cut short, or is not JSON", _AGAIN) from None
    if not (isinstance(document, dict) and document.get("format") == FORMAT):
        raise ResidqlError(f"{source} is not a saved model", '`save to "model.rqm"` writes one')
    version, claimed = document.get("version"), document.pop("sha256", None)
    if isinstance(version, float) and version > VERSION:
        message = f"{source} is in version {version:g} of the model format, and this residql reads up to {VERSION}"
        raise ResidqlError(message, "a newer residql wrote it, so upgrade")
    checkpoint()
    try:
        intact = version == VERSION and claimed == _digest(document)
    except (ValueError, RecursionError):
        intact = False
    if not intact:
        raise ResidqlError(f"{source} was edited or damaged after it was saved: its checksum does not match", _AGAIN)
    return Field(document.get("model"), "model")


def refuse_oversized(size: int, source: str) -> None:
    limits.enforce(size, limits.MODEL_BYTES, f"{source} is too large to be a saved model: it has {{}} bytes")


def damage(source: str, reason: str) -> ResidqlError:
    return ResidqlError(f"{source} is damaged: {reason}", _AGAIN)


def checksum(document: Json) -> str:
    """Of the values, so that a database may change the spacing, the order of keys, or 1.0 to 1."""
    return _digest(_as_floats(document))


def _as_floats(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _as_floats(own) for name, own in value.items()}
    if isinstance(value, list):
        return value if set(map(type, value)) <= {float, str} else list(map(_as_floats, value))
    return float(value) if type(value) is int else value


def _digest(values: Any) -> str:
    return hashlib.sha256(
        json.dumps(values, sort_keys=True, separators=(",", ":"), allow_nan=False).encode()
    ).hexdigest()


def _plain(value: Any) -> Any:
    """Strict JSON: NaN is null, an infinity is text, and a field that is None is left out."""
    if isinstance(value, np.ndarray) and value.dtype.kind == "f" and np.isfinite(value).all():
        checkpoint()
        return (value + 0.0).tolist()
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, dict):
        return {name: _plain(own) for name, own in value.items() if own is not None}
    if isinstance(value, list | tuple):
        return [_plain(own) for own in value]
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return int(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else None if math.isnan(value) else repr(value)
    return value


def _laid_out(value: Any, indent: str = "") -> str:
    """A line for each field and for each row of a matrix, unless the whole is short."""
    inner = indent + " "
    if isinstance(value, dict) and not _is_short(value):
        lines = [f"{inner}{json.dumps(name)}: {_laid_out(own, inner)}" for name, own in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], dict | list) and not _is_short(value):
        return "[\n" + ",\n".join(inner + _laid_out(own, inner) for own in value) + f"\n{indent}]"
    if isinstance(value, list) and value and isinstance(value[0], float):
        return json.dumps(value, allow_nan=False, separators=(",", ":")).replace(".0,", ",").replace(".0]", "]")
    return json.dumps(value, allow_nan=False)


def _is_short(value: Any) -> bool:
    waiting = [value]
    for own in waiting:
        waiting += own.values() if isinstance(own, dict) else own if isinstance(own, list) else ()
        if len(waiting) > 9:
            return False
    return True


class Field:
    """A value in the document. Each way to read it checks its type and size."""

    def __init__(self, value: Any, path: str) -> None:
        self._value, self._path = value, path

    def require(self, holds: object, wanted: str) -> None:
        if not holds:
            raise self.refusal(wanted)

    def refusal(self, wanted: str) -> Damaged:
        return Damaged(f"`{self._path[:_LONGEST_PATH]}` is not {wanted}")

    def __getitem__(self, name: str) -> "Field":
        self.require(isinstance(self._value, dict), "an object")
        if name not in self._value:
            raise Damaged(f"`{self._path}` lacks `{name}`")
        return Field(self._value[name], f"{self._path}.{name}")

    def get(self, name: str) -> "Field | None":
        self.require(isinstance(self._value, dict), "an object")
        return self[name] if name in self._value else None

    def each(self, name: str) -> Iterator["Field"]:
        """The items of a list that may be left out when it is empty."""
        return iter(self.get(name) or ())

    def holds(self, kind: type) -> bool:
        return isinstance(self._value, kind)

    def __iter__(self) -> Iterator["Field"]:
        self.require(isinstance(self._value, list), "a list")
        for at, item in enumerate(self._value):
            checkpoint()
            yield Field(item, f"{self._path}[{at}]")

    def text(self) -> str:
        self.require(isinstance(self._value, str), "text")
        self._value.encode()  # refuses half of a surrogate pair
        return self._value

    def distinct_texts(self) -> tuple[str, ...]:
        listed = self._value
        self.require(isinstance(listed, list) and set(map(type, listed)) <= {str}, "a list of text")
        self.require(len(set(listed)) == len(listed), "a list of different texts")
        "".join(listed).encode()
        return tuple(listed)

    def word(self, choices: Collection[Word]) -> Word:
        self.require(self.text() in choices, "a word that this release knows")
        return self._value

    def flag(self) -> bool:
        self.require(isinstance(self._value, bool), "true or false")
        return self._value

    def number(self, least: float = -math.inf) -> float:
        """It may be undefined or infinite."""
        value = self._value
        value = math.nan if value is None else _UNBOUNDED.get(value) if isinstance(value, str) else value
        if not isinstance(value, float) or value < least:
            raise self.refusal("a number in its range")
        return value

    def finite(self, least: float = -math.inf) -> float:
        self.require(math.isfinite(value := self.number(least)), "a finite number")
        return value

    def whole(self, least: int = 0, most: int = 2**53) -> int:
        self.require((value := self.finite(least)).is_integer() and value <= most, "a whole number in its range")
        return int(value)

    def positive(self) -> float:
        return self.finite(math.ulp(0))

    def array(self, *shape: int | None, finite: bool = True) -> Floats:
        """None stands for any length."""
        checkpoint()
        self.require(isinstance(self._value, list), "a list")
        try:
            found = np.array(self._value, dtype=np.float64)
        except (ValueError, TypeError):
            found = np.empty(())
        if found.shape == (0,) and len(shape) == 2:
            found = found.reshape(0, shape[1] or 0)
        fits = found.ndim == len(shape) and all(n in (None, own) for n, own in zip(shape, found.shape, strict=True))
        self.require(fits and (not finite or np.isfinite(found).all()), "numbers of the right shape")
        return found

    def rising(self, fewest: int = 1, most: int = 2**53) -> Floats:
        found = self.array(None)
        self.require(fewest <= len(found) <= most and (np.diff(found) >= 0).all(), "numbers in rising order")
        return found

    def positions(self, count: int) -> Integers:
        """Different positions among so many."""
        found = np.array([item.whole(0, count - 1) for item in self], dtype=np.int64)
        self.require(len(set(found.tolist())) == len(found), "a list of different positions")
        return found
