"""A table as a Word document."""

from io import BytesIO

import docx
from docx.enum.section import WD_ORIENT
from docx.enum.text import WD_ALIGN_PARAGRAPH, WD_TAB_ALIGNMENT
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Pt
from docx.table import _Cell

from residql.display.document import Aligned, Numbers, PaperTable
from residql.display.paper.padding import padded_lines
from residql.display.text import visible, width_of

# In points.
_TYPE, _LETTER, _MARGINS, _PAGE_MARGIN = 10, 5.4, 12, 72
_MOST_LETTERS = 32  # past which a label or a heading wraps
_HEAVY, _LIGHT = 8, 4  # eighths of a point


def file_of(table: PaperTable) -> bytes:
    document = docx.Document()
    document.core_properties.author = document.core_properties.comments = ""
    style = document.styles["Normal"]
    style.font.name, style.font.size = "Times New Roman", Pt(_TYPE)
    style.paragraph_format.space_after = style.paragraph_format.space_before = Pt(1)
    style.paragraph_format.line_spacing = 1
    letters = [max(width_of(line.label) for line in table.lines), *map(width_of, padded_lines(table, visible)[0])]
    widths = [min(own, _MOST_LETTERS) * _LETTER + _MARGINS for own in letters]
    section = document.sections[0]
    section.left_margin = section.right_margin = Pt(_PAGE_MARGIN)
    assert section.page_width and section.page_height
    if (needed := Pt(sum(widths) + 2 * _PAGE_MARGIN)) > section.page_width:
        section.orientation = WD_ORIENT.LANDSCAPE
        section.page_width, section.page_height = max(section.page_height, needed), section.page_width
    grid = document.add_table(0, len(widths))
    grid.autofit = False
    for column, width in zip(grid.columns, widths, strict=True):
        column.width = Pt(width)
    stops = [_decimal_stop(column, width) for column, width in zip(table.columns, widths[1:], strict=True)]
    for part in (table.header, *table.sections):
        for at, line in enumerate(part):
            row = grid.add_row()
            cells = row.cells
            if part is table.header:
                row._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))
            if not line.cells:
                cells = (cells[0].merge(cells[-1]),)
            cells[0].paragraphs[0].add_run(_text(line.label)).italic = not line.cells or None
            for cell, own, stop in zip(cells[1:], line.cells, stops, strict=False):
                _fill(cell, own, stop)
            rules = {"top": _HEAVY if part is table.header else _LIGHT} if at == 0 else {}
            rules |= {"bottom": _HEAVY} if part is table.sections[-1] and at == len(part) - 1 else {}
            for cell in cells if rules else ():
                _rule(cell, rules)
    for note in table.notes:
        document.add_paragraph().add_run(_text(note)).font.size = Pt(_TYPE - 1)
    file = BytesIO()
    document.save(file)
    return file.getvalue()


def _text(text: str) -> str:
    """XML has no place for two characters that a terminal can be sent."""
    return visible(text).replace("\ufffe", r"\ufffe").replace("\uffff", r"\uffff")


def _decimal_stop(column: list[Aligned | str], width: float) -> float:
    """Where the decimal point stands when the column's numbers are centred as one block."""
    numbers = [cell for cell in column if isinstance(cell, Aligned)]
    left = max((len(cell.whole) for cell in numbers), default=0)
    right = max((len(cell.fraction + cell.stars) for cell in numbers), default=0)
    return (width - _MARGINS + (left - right) * _LETTER) / 2


def _fill(cell: _Cell, own: Aligned | str, stop: float) -> None:
    paragraph = cell.paragraphs[0]
    if isinstance(own, str):
        paragraph.alignment = WD_ALIGN_PARAGRAPH.CENTER
        paragraph.add_run(own.replace("-", "−") if isinstance(own, Numbers) else _text(own))
        return
    # In a table, Word lines a number up on its paragraph's one decimal stop without a tab character.
    paragraph.paragraph_format.tab_stops.add_tab_stop(Pt(stop), WD_TAB_ALIGNMENT.DECIMAL)
    paragraph.add_run((own.whole + own.fraction).replace("-", "−"))
    if own.stars:
        paragraph.add_run(own.stars).font.superscript = True


def _rule(cell: _Cell, weights: dict[str, int]) -> None:
    borders = OxmlElement("w:tcBorders")
    for side, weight in weights.items():
        borders.append(OxmlElement(f"w:{side}", {qn("w:val"): "single", qn("w:sz"): str(weight)}))
    cell._tc.get_or_add_tcPr().append(borders)
