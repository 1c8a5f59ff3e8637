"""Draws a document as HTML, for notebooks and the report. Every string from outside is escaped here."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from html import escape
from importlib.resources import files
from typing import TYPE_CHECKING

from residql.display.document import (
    Aligned,
    Code,
    Document,
    Element,
    Entry,
    Grid,
    Heading,
    Note,
    Numbers,
    PaperTable,
    Paragraph,
    Picture,
    TableRow,
)
from residql.display.paper.padding import Padding
from residql.display.text import visible

if TYPE_CHECKING:
    from residql.display.plots.marks import Panel, Plot

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def plain(text: str) -> str:
    return escape(visible(text))


@cache
def stylesheet(name: str) -> str:
    return files("residql.display").joinpath(f"styles/{name}.css").read_text(encoding="utf-8")


def fragment(document: Document) -> str:
    """With styles that reach nothing outside it. The classes stop a notebook from reading `$` as TeX."""
    body = f"<style>{stylesheet('document')}</style>{html_of(document)}"
    return f'<div class="residql tex2jax_ignore mathjax_ignore">{body}</div>'


def page(title: str, body: str) -> str:
    """A whole page, which can run no script and fetch nothing."""
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>{plain(title)}</title>
<style>
{stylesheet("document")}{stylesheet("report")}</style>
</head>
<body class="residql">
{body}
</body>
</html>
"""


def html_of(document: Document) -> str:
    return "\n".join(map(_element, document))


def _element(element: Element) -> str:
    match element:
        case Heading(text):
            return f"<h3>{plain(text)}</h3>"
        case Paragraph(text, quiet):
            return f'<p class="rq-quiet">{plain(text)}</p>' if quiet else f"<p>{plain(text)}</p>"
        case Code(text):
            return "<pre><code>{}</code></pre>".format("\n".join(map(plain, text.split("\n"))))
        case Note(text):
            return f'<p class="rq-quiet">Note: {plain(text)}</p>'
        case Grid():
            return _grid(element)
        case PaperTable():
            return _paper_table(element)
        case Entry():
            return _entry(element)
        case Picture(plot):
            return _picture(plot)


def _grid(grid: Grid) -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        opens = (f'<{tag} class="rq-number">' if numeric else f"<{tag}>" for numeric in grid.numeric)
        return f"<tr>{''.join(f'{start}{plain(cell)}</{tag}>' for start, cell in zip(opens, cells, strict=True))}</tr>"

    body = "\n".join(row("td", cells) for cells in grid.rows)
    caption = f'<p class="rq-quiet">{plain(grid.caption)}</p>' if grid.caption else ""
    table = f"<table><thead>{row('th', grid.header)}</thead><tbody>{body}</tbody></table>"
    return f'<div class="rq-grid">{table}</div>{caption}'


def _paper_table(table: PaperTable) -> str:
    """Decimals are lined up by unseen characters that the stylesheet adds, so a copied number is clean."""
    paddings = [Padding.of(column) for column in table.columns]

    def cell(own: Aligned | str, padding: Padding) -> str:
        if isinstance(own, str):
            return f"<td>{own.replace('-', '−') if isinstance(own, Numbers) else plain(own)}</td>"
        before, after, stars = (escape(part.replace("-", "−")) for part in padding.lacking(own))
        raised = f'<sup data-after="{stars}">{own.stars}</sup>' if own.stars or stars else ""
        digits = (own.whole + own.fraction).replace("-", "−")
        return f'<td><span data-before="{before}">{digits}</span>{raised}<span data-after="{after}"></span></td>'

    def row(line: TableRow) -> str:
        if not line.cells:
            return f'<tr><th colspan="{len(paddings) + 1}"><em>{plain(line.label)}</em></th></tr>'
        return f'<tr><th scope="row">{plain(line.label)}</th>{"".join(map(cell, line.cells, paddings))}</tr>'

    head = "\n".join(
        "<tr><th></th>{}</tr>".format("".join(f'<th scope="col">{plain(str(own))}</th>' for own in line.cells))
        for line in table.header
    )
    bodies = "".join("<tbody>\n{}\n</tbody>".format("\n".join(map(row, section))) for section in table.sections)
    notes = "".join(f'<p class="rq-quiet">{plain(note)}</p>' for note in table.notes)
    return f'<div class="rq-grid"><table class="rq-paper"><thead>{head}</thead>{bodies}</table></div>{notes}'


def tag_of(word: str | None) -> str:
    return f'<span class="rq-tag" data-tag="{escape(word)}">{plain(word)}</span> ' if word else ""


def _entry(entry: Entry) -> str:
    head = f"<strong>{plain(entry.title)}</strong>" if entry.title else plain(entry.text)
    parts = [f"<p>{tag_of(entry.tag)}{head}</p>"]
    parts += [f"<p>{plain(entry.text)}</p>"] if entry.title and entry.text else []
    parts += [f'<p class="rq-quiet">{plain(entry.detail)}</p>'] if entry.detail else []
    parts += [f"<p>{plain(entry.lead)}: <code>{plain(entry.code)}</code></p>"] if entry.code else []
    return f'<div class="rq-entry">{"".join(parts)}</div>'


def _picture(plot: "Plot") -> str:
    """Each panel is an image of its own, so that they stack on a narrow screen and their words can be selected."""
    if plot.layout != "grid":
        return f'<figure class="rq-whole">{image(plot, plot.title)}</figure>'
    return f'<div class="rq-panels">{"".join(panel_figure(plot, panel) for panel in plot.panels)}</div>'


def panel_figure(plot: "Plot", panel: "Panel", subtitled: bool = True) -> str:
    said = f"<br>{tag_of(panel.verdict)}{plain(panel.subtitle)}" if subtitled and panel.subtitle else ""
    drawn = image(replace(plot, panels=(panel,)), f"{panel.title}. {panel.subtitle}") if panel.marks else ""
    return f"<figure><figcaption><strong>{plain(panel.title)}</strong>{said}</figcaption>{drawn}</figure>"


def image(plot: "Plot", described: str) -> str:
    from residql.display.plots.figure import image_of

    data = b64encode(image_of(plot, "png", bare=True)).decode()
    return f'<img alt="{escape(visible(described.strip()))}" src="data:image/png;base64,{data}">'
