"""A classical test, and the impact of some rows."""

import math
from typing import TYPE_CHECKING

from residql.display.document import HOW_TO_SAVE, Document, Heading, Paragraph
from residql.display.grids import grid_of
from residql.words import listing, number, p_value

if TYPE_CHECKING:
    from residql.diagnose.deletion_impact import Impact
    from residql.infer.classical.run import Tested

_MOST_TERMS = 40


def tested_view(test: "Tested") -> Document:
    heading = Heading(f"{test.model}: {test.method}")
    if math.isnan(test.p_value):
        return [heading, Paragraph(test.reading)]
    df = f" on {listing(map(number, test.df))} degree{'' if test.df == (1,) else 's'} of freedom" if test.df else ""
    figures = f"Statistic {number(test.statistic)}{df}, p {p_value(test.p_value)}"
    return [heading, Paragraph(figures), Paragraph(test.reading)]


def impact_view(found: "Impact") -> Document:
    changes = [change for change in found.coefficients if change.term not in found.in_smooths]
    caption = '`to "file.csv"` saves the coefficients of the smooths too.' if found.in_smooths else None
    if len(changes) > _MOST_TERMS:
        changes = sorted(changes, key=lambda change: -abs(change.shift) if not math.isnan(change.shift) else math.inf)
        caption = f"These moved most, of {len(changes):,} terms. {HOW_TO_SAVE}"
    header = ("term", "estimate", "without", "shift (SEs)", "p_value", "p without")
    grid = grid_of(header, ((*change[:3], round(change.shift, 2), *change[4:]) for change in changes[:_MOST_TERMS]))
    cells = [[*row[:-1], p_value(change.p_value_without)] for row, change in zip(grid.rows, changes, strict=False)]
    sigma = f"Residual SD (sigma) {number(found.sigma)} to {number(found.sigma_without)}; "
    sigma = "" if math.isnan(found.sigma) and math.isnan(found.sigma_without) else sigma
    return [
        Heading(f"{found.model} without {found.named}"),
        grid._replace(rows=cells, caption=caption),
        Paragraph(f"{sigma}R-squared {number(found.r_squared)} to {number(found.r_squared_without)}"),
        Paragraph(found.reading),
    ]
