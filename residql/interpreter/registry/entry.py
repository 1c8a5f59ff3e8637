"""What an entry in the statement registry is, and the options that several share."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

LEVEL = {"level": "the coverage of intervals; 0.95 by default"}
SEED = {"seed": "the seed of whatever is random; it is fixed by default"}


class StatementEntry(NamedTuple):
    handler: str  # "module:function" under `statements`, imported only when it is first run
    usage: str
    about: str
    example: str
    options: Mapping[str, str] = MappingProxyType({})
    changes: bool = False  # whether it changes the session; if so, `as` is the handler's to carry out
