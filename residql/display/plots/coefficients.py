"""Coefficients with their intervals."""

import math
from collections.abc import Sequence

import numpy as np

from residql import limits
from residql.display.plots.axes import holding
from residql.display.plots.marks import STRIPS_SHARE, Axis, Legend, Panel, Plot, PointRanges, Rule
from residql.display.plots.variables import MOST_GROUPS
from residql.display.views.fit import modelled
from residql.display.views.models import ModelColumn, listed
from residql.errors import ResidqlError
from residql.formula.coding import INTERCEPT
from residql.words import listing

_MOST = 60


def coefficients(columns: Sequence[ModelColumn], keep: Sequence[str]) -> Plot:
    limits.enforce(len(columns), MOST_GROUPS, "this plot would have {} models", "`show coefficients` takes any number")
    fits = [column.summary for column in columns]
    lines = [own for own in listed(columns, keep) if keep or own.name != INTERCEPT]
    left_out = dict.fromkeys(own.term for column in columns for own in column.estimates if own.folded and not keep)
    notes = [f"Not drawn: {listing(left_out)}. `with keep = [...]` chooses the terms."] if left_out else []
    if not lines:
        raise ResidqlError("there is no coefficient to draw", "name a term, as in `with keep = [x]`")
    if len(lines) > _MOST:
        notes.append(f"These are the first {_MOST} of {len(lines):,} coefficients. `with keep = [...]` chooses others.")
    lines = lines[:_MOST][::-1]
    marks, places = [], {own.line: at for at, own in enumerate(lines)}
    for at, column in enumerate(columns):
        offset = STRIPS_SHARE * ((len(columns) - 1) / 2 - at) / len(columns)
        found = [
            (row.estimate, places[own.line] + offset, row.conf_low, row.conf_high)
            for own in column.estimates
            if own.line in places and not math.isnan((row := own.coefficient).estimate)
        ]
        x, y, low, high = np.reshape(found, (-1, 4)).T
        marks.append(PointRanges(x, y, low, high, at if len(columns) > 1 else None))
    responses = listing(dict.fromkeys(modelled(column.model) for column in columns), "or")
    across = holding(Axis(f"coefficient, for {responses}"), np.zeros(1), *(np.r_[m.x, m.low, m.high] for m in marks))
    labels = tuple(f"chance: {own.name}" if own.part == "chance" else own.name for own in lines)
    up = Axis("", "category", labels, -0.5, len(lines) - 0.5)
    said = "Each is in its own predictor's units, so sizes compare only where the units do."
    title = f"Coefficients with {100 * fits[0].level:g}% intervals"
    drawn = Panel(title, said, None, across, up, (Rule("x", 0.0), *marks))
    names = tuple(fit.name for fit in fits)
    heading = f"{names[0]}: {fits[0].formula}" if len(fits) == 1 else f"Models {listing(names)}"
    return Plot(
        "coefficients", heading, (drawn,), legend=Legend("model", names) if names[1:] else None, notes=tuple(notes)
    )
