"""What one entry of the manual is."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple


class Page(NamedTuple):
    usage: str
    about: str  # a blank line parts its paragraphs
    example: str
    details: Mapping[str, str] = MappingProxyType({})  # words, each with its meaning
    headings: tuple[str, str] = ("Word", "Meaning")  # of the details


class Topic(NamedTuple):
    kind: str
    name: str
    page: Page
