"""A plot."""

from residql.display.document import Document, Element, Heading, Paragraph, Picture
from residql.display.plots.marks import Plot


def plot_view(plot: Plot, drawn: bool = True) -> Document:
    """Where the picture went to a file or a window, only its words are `drawn` here."""
    document: list[Element] = [Heading(plot.title), *([Paragraph(plot.subtitle)] if plot.subtitle else [])]
    if drawn:
        return [*document, Picture(plot)]
    captioned = [panel for panel in plot.panels if panel.subtitle]
    return document + [Paragraph(f"{panel.title} - {panel.finding}") for panel in captioned]
