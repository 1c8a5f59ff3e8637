"""What a result says, apart from how it is drawn. Every string in it is plain text, never markup."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from residql.display.plots.marks import Plot

HOW_TO_SAVE = '`to "file.csv"` saves them all.'


class Heading(NamedTuple):
    text: str


class Paragraph(NamedTuple):
    text: str
    quiet: bool = False


class Code(NamedTuple):
    """A statement to paste, or other text that must keep its own layout."""

    text: str


class Grid(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[bool]  # these columns are set to the right
    caption: str | None = None


class Entry(NamedTuple):
    """A titled remark. `tag` is a verdict, or the like; `code` follows `lead`, as in "fix: refit ..."."""

    tag: str
    title: str
    text: str
    detail: str | None = None
    code: str | None = None
    lead: str = "fix"


class Note(NamedTuple):
    text: str


class Picture(NamedTuple):
    plot: "Plot"


Element = Heading | Paragraph | Code | Grid | Entry | Note | Picture
Document = Sequence[Element]
