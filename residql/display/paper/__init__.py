"""A `PaperTable` as a file for a word processor or a typesetter."""

from collections.abc import Callable, Mapping
from importlib import import_module
from types import MappingProxyType

from residql.display.document import PaperTable

# By a file's ending: the module whose `file_of` writes it, imported only when it is first used.
FORMATS: Mapping[str, str] = MappingProxyType({".tex": "latex", ".md": "markdown", ".html": "page", ".docx": "word"})


def writer_of(ending: str) -> Callable[[PaperTable], bytes]:
    return import_module(f"{__name__}.{FORMATS[ending]}").file_of
