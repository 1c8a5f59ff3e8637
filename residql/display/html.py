"""Draws a document as HTML, for notebooks and the report. Every string from outside is escaped here."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from html import escape
from importlib.resources import files
from typing import TYPE_CHECKING

from residql.display.document import Code, Document, Element, Entry, Grid, Heading, Note, Paragraph, Picture
from residql.display.text import visible

if TYPE_CHECKING:
    from residql.display.plots.marks import Panel, Plot


def plain(text: str) -> str:
    return escape(visible(text))


@cache
def stylesheet(name: str) -> str:
    return files("residql.display").joinpath(f"styles/{name}.css").read_text(encoding="utf-8")


def fragment(document: Document) -> str:
    """With styles that reach nothing outside it. The classes stop a notebook from reading `$` as TeX."""
    body = f"<style>{stylesheet('document')}</style>{html_of(document)}"
    return f'<div class="residql tex2jax_ignore mathjax_ignore">{body}</div>'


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
