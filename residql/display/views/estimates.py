"""Functions of the coefficients."""

from residql.display.document import Document, Heading, Paragraph
from residql.display.grids import grid_of
from residql.infer.wald import WaldEstimates

_MOST_SAID = 20


def estimates_view(found: WaldEstimates) -> Document:
    header = ("estimate of", "estimate", "std err", "statistic", "p_value")
    sentences = [Paragraph(row.sentence, quiet=len(found.rows) > _MOST_SAID) for row in found.rows]
    return [Heading(f"{found.model}: estimates"), grid_of(header, (row[1:6] for row in found.rows)), *sentences]
