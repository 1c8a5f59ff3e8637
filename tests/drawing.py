"""Short ways to read what a plot draws."""

from support import last


def panel(script, at=0, **tables):
    return last(script, **tables)["panels"][at]


def marks(drawn, kind, role=None):
    return [mark for mark in drawn["marks"] if mark["mark"] == kind and role in (None, mark.get("role"))]


def mark(drawn, kind, role=None):
    (only,) = marks(drawn, kind, role)
    return only


def by_row(drawn, field="y"):
    return {row: value for own in marks(drawn, "points") for row, value in zip(own["rows"], own[field], strict=True)}


def labelled(drawn):
    return [row for own in marks(drawn, "labels") for row in own["rows"] or ()]


def rows_drawn(drawn):
    counted = sum(sum(map(sum, own["counts"])) for own in marks(drawn, "density"))
    return counted + sum(len(own["x"]) for own in marks(drawn, "points"))
