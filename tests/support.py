"""Short ways to run a script and read its last result."""

import pytest

import residql
from residql.errors import InternalError


def last(script, files=None, **tables):
    return residql.run(script, tables=tables, files=files)[-1].to_dict()


def shown(script, files=None, **tables):
    """The last result's text, on one line."""
    return " ".join(residql.run(script, tables=tables, files=files)[-1].text().split())


def refusal(script, files=None, **tables):
    """The message and hint that refuse a script."""
    with pytest.raises(residql.ResidqlError) as caught:
        residql.run(script, tables=tables, files=files)
    assert not isinstance(caught.value, InternalError), caught.value
    return f"{caught.value.message} {caught.value.hint or ''}"


def by_term(result, field="estimate"):
    return {row["term"]: row[field] for row in result["coefficients"]}


def column(result, name):
    return [row[name] for row in result["rows"]]
