"""A comparison of models, and a validation of one."""

import math
from typing import TYPE_CHECKING

from residql.display.document import Document, Grid, Heading, Paragraph
from residql.display.grids import grid_of
from residql.words import counted, number, p_value

if TYPE_CHECKING:
    from residql.select.compare import Comparison
    from residql.select.validate import Validation


def comparison_view(found: "Comparison") -> Document:
    def tenths(value: float) -> str:
        return "-" if math.isnan(value) else f"{value:.1f}"

    cells = [
        [row.model, tenths(row.aic), tenths(row.bic), number(row.rmse), p_value(row.p_value), ", ".join(row.problems)]
        for row in found.rows
    ]
    tested = any(row.df for row in found.rows)
    shown = [0, 1, 2, 3, *[4] * tested, 5]
    header = ("model", "aic", "bic", "rmse", "p_value", "problems")
    caption = f"rmse is held out, by {found.method}.{' p_value is the F test against the row above.' * tested}"
    return [
        Heading(f"{counted(len(found.rows), 'model')} of {found.response}, on {counted(found.n, 'row')}"),
        *(Paragraph(f"{row.model}: {row.formula} {row.clauses}".rstrip()) for row in found.rows),
        Grid(
            [header[at] for at in shown],
            [[row[at] or "none" for at in shown] for row in cells],
            [0 < at < 5 for at in shown],
            caption,
        ),
        Paragraph(found.reading),
    ]


def validation_view(found: "Validation") -> Document:
    names = ("n", "unscored", "rmse", "mae", "bias", "coverage")
    said = [f"Predicted means miss {found.response} by {number(found.mae, 3)} on average."]
    if abs(found.bias) * math.sqrt(found.n) > 2 * found.rmse > 1e-9 * found.sd:
        said.append(f"They run {number(abs(found.bias), 3)} too {'high' if found.bias > 0 else 'low'}.")
    if found.sd > 0:
        beaten = "against" if found.rmse < found.sd else "no better than"
        said.append(f"The rmse is {number(found.rmse, 3)}, {beaten} an SD of {number(found.sd, 3)} in those rows.")
    if not math.isnan(found.coverage):
        said.append(f"{100 * found.level:g}% prediction intervals held {100 * found.coverage:.3g}% of the values.")
    return [
        Heading(f"{found.model}: error on {found.response}, from {found.method}"),
        grid_of(names, [[getattr(found, name) for name in names]]),
        Paragraph(" ".join(said)),
    ]
