"""Predictions."""

from residql.display.document import Document, Element, Entry, Grid, Heading, Paragraph
from residql.display.grids import grid_of_rows
from residql.predict.prediction import Prediction
from residql.words import number

CENTRES = {"mean": "mean", "median": "median", "robust": "robust centre"}
_MOST_INPUTS = 4
_LONGEST_IN_PLACE = 24


def prediction_view(found: Prediction) -> Document:
    name = "chance" if found.chances else CENTRES[found.estimand]
    average = "average " * (found.averaged and name != "mean")
    document: list[Element] = [Heading(f"The {average}{name} of {found.response}")]
    if found.warning:
        document.append(Paragraph("These means do not add up to the data: see the first note below."))
    document += _with_footnotes(_grid(found, name), found.averaged)
    if found.meaning:
        document.append(Paragraph(found.meaning))
    if found.factor is not None:
        document.append(Paragraph(f"The smearing factor is {number(found.factor)}."))
    if found.estimand != "mean":
        document.append(Paragraph(f"A {name} is not a mean, and will not add up to totals: see `smear predict`."))
    return document


def _grid(found: Prediction, name: str) -> Grid:
    """The last column is each row's note. Columns with nothing to say are left off."""
    titles = {"row": "row"} | {own: own for own in found.shown[:_MOST_INPUTS]} | {"observed": "observed"}
    titles |= (
        {"median": CENTRES[found.unsmeared]} if found.method or (found.latent and found.unsmeared == "median") else {}
    )
    titles |= {"fitted": "fitted"} if found.latent else {}
    titles |= {"estimate": name}
    grid = grid_of_rows(
        found.rows, [*titles, "conf_low", "conf_high", "pred_low", "pred_high", "note"], labels=found.shown
    )
    count, observed = len(titles), list(titles).index("observed")
    grid = Grid(
        [*titles.values(), f"{100 * found.level:g}% interval", "one new value", ""],
        [[*row[:count], _range(*row[-5:-3]), _range(*row[-3:-1]), row[-1]] for row in grid.rows],
        [*grid.numeric[:count], True, True, False],
        grid.caption,
    )
    empty = [at for at in (*range(observed, count - 1), count + 1) if all(row[at] == "-" for row in grid.rows)]
    empty += [count + 1] * found.chances
    return _columns(grid, [at for at in range(len(grid.header)) if at not in empty])


def _range(low: str, high: str) -> str:
    if high == "-":
        return "-" if low == "-" else f"{low} or more"
    return f"{high} or less" if low == "-" else f"{low} to {high}"


def _with_footnotes(grid: Grid, averaged: bool) -> list[Element]:
    """Marks stand beside the row numbers, so that they stay with them when a wide table is split."""
    last = len(grid.header) - 1
    notes = dict.fromkeys(row[last] for row in grid.rows if row[last] != "-")
    if not notes:
        return [_columns(grid, list(range(last)))]
    if averaged and max(map(len, notes)) <= _LONGEST_IN_PLACE:
        return [grid]
    marks = {note: f"[{at}]" for at, note in enumerate(notes, 1)}
    marked = grid._replace(rows=[[*row[:last], marks.get(row[last], "")] for row in grid.rows])
    return [_columns(marked, [0, last, *range(1, last)]), *(Entry(mark, "", note) for note, mark in marks.items())]


def _columns(grid: Grid, kept: list[int]) -> Grid:
    rows = [[row[at] for at in kept] for row in grid.rows]
    return Grid([grid.header[at] for at in kept], rows, [grid.numeric[at] for at in kept], grid.caption)
