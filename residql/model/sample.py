"""The bounded sample on which judgement runs: every fitted row if they are few, else runs of rows and the extremes."""

from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Integers, Mask
from residql.engine.seeds import uniform_by_number
from residql.model.fitted import Fitted
from residql.tables.table import Table

WHOLE_UP_TO = 30_000
_SAMPLED = 20_000
_RUN = 40


def in_sample(rows: Integers, n: int) -> Mask:
    """Runs of consecutive rows, so that serial correlation can still be seen. `rows` are in rising order."""
    if n <= WHOLE_UP_TO:
        return np.ones(len(rows), dtype=bool)
    runs = rows // _RUN
    if len(runs) and (span := runs[-1] - runs[0]) < len(runs):  # each run is drawn once, not once for each row
        return (uniform_by_number(runs[0] + np.arange(span + 1)) < _SAMPLED / n)[runs - runs[0]]
    return uniform_by_number(runs) < _SAMPLED / n


class Sample(NamedTuple):
    table: Table  # in memory, with every column; a revised spec can be fitted on it
    fitted: Fitted  # its fitted rows, in order, under the model of all the rows
    drawn: Mask  # false for rows that are here only because they are extreme
    note: str | None  # says that it is a sample, if it is
