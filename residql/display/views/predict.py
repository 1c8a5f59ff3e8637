"""Predictions."""

from residql.display.document import Document, Element, Heading, Paragraph
from residql.display.grids import grid_of_rows
from residql.predict.prediction import Prediction
from residql.words import number

_MOST_INPUTS = 4
_NAMES = {"mean": "mean", "median": "median", "robust": "robust centre"}


def prediction_view(found: Prediction) -> Document:
    name, percent = _NAMES[found.estimand], f"{100 * found.level:g}%"
    headers = {"row": "row"} | {own: own for own in found.shown[:_MOST_INPUTS]} | {"observed": "observed"}
    headers |= {"median": "median"} if found.method else {}
    headers |= {"estimate": name, "conf_low": f"{percent} from", "conf_high": "to"}
    headers |= {} if found.averaged else {"pred_low": "new value from", "pred_high": "to"}
    grid = grid_of_rows(found.rows, [*headers, "note"])
    notes = {row[-1]: None for row in grid.rows if row[-1] != "-"}
    marks = {note: f"[{at}]" for at, note in enumerate(notes, 1)}
    observed = list(headers).index("observed")
    kept = [at for at in range(len(headers)) if at != observed or any(row[at] != "-" for row in grid.rows)]
    titles = list(headers.values())
    grid = grid._replace(
        header=[titles[at] for at in kept] + [""] * bool(notes),
        rows=[[row[at] for at in kept] + [marks.get(row[-1], "")] * bool(notes) for row in grid.rows],
        numeric=[grid.numeric[at] for at in kept] + [False] * bool(notes),
    )
    document: list[Element] = [
        Heading(f"The {'average ' * (found.averaged and name != 'mean')}{name} of {found.response}")
    ]
    if found.warning:
        document.append(Paragraph("These means do not add up to the data: see the first note below."))
    document += [grid, *(Paragraph(f"{mark} {note}", quiet=True) for note, mark in marks.items())]
    if found.factor is not None:
        document.append(Paragraph(f"The smearing factor is {number(found.factor)}."))
    if found.estimand != "mean":
        document.append(Paragraph("This is not the mean, so it will not add up to totals: `smear predict` gives that."))
    return document
