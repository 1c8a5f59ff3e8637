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
    together: int = 0  # so many columns stay on one line, however long the first is


class Aligned(NamedTuple):
    """A number, cut where it lines up with those above and below it."""

    whole: str
    fraction: str  # from the decimal point on
    stars: str = ""


class Numbers(str):
    """Text that holds only numbers, so that its hyphens are minus signs."""


class TableRow(NamedTuple):
    label: str
    cells: Sequence[Aligned | str]  # text is centred


class PaperTable(NamedTuple):
    """A table as journals set them: rules above, below and between its sections, and notes underneath."""

    header: Sequence[TableRow]
    sections: Sequence[Sequence[TableRow]]  # a line with no cells is a subheading
    notes: Sequence[str]

    @property
    def lines(self) -> list[TableRow]:
        return [*self.header, *(line for section in self.sections for line in section)]

    @property
    def columns(self) -> list[list[Aligned | str]]:
        """Less the labels."""
        return [list(column) for column in zip(*(line.cells for line in self.lines if line.cells), strict=True)]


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


Element = Heading | Paragraph | Code | Grid | PaperTable | Entry | Note | Picture
Document = Sequence[Element]
