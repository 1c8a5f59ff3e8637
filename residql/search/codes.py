"""Values that stand for a missing one, such as -999."""

import re
from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats, Integers
from residql.formula.resolve import columns_in
from residql.search.rows import Cases
from residql.syntax.expressions import Name
from residql.words import exact_number

_NINES = re.compile(r"-9+(\.9+)?|99+(\.9+)?|-?99+[78]")


class SentinelCode(NamedTuple):
    column: str
    value: float
    positions: Integers
    low: float  # the range of the column's other values
    high: float


def missing_codes(cases: Cases) -> list[SentinelCode]:
    """In any numeric column that the formula reads. They are judged by their values alone, not by their residuals."""
    model, found = cases.model, []
    categories = {name for own in cases.predictors if own.levels for name in own.columns}
    for name in dict.fromkeys((*columns_in(model.spec.formula.left), *model.recipe.predictors)):
        if name in categories or model.table.columns[name].kind != "number":
            continue
        values = cases.values(Name(name)).data
        for edge in (float(np.nanmin(values)), float(np.nanmax(values))):
            if edge * 100 == round(edge * 100) and _is_code(edge, values):
                others = values[values != edge]
                found.append(
                    SentinelCode(name, edge, np.flatnonzero(values == edge), np.nanmin(others), np.nanmax(others))
                )
    return found


def _is_code(edge: float, values: Floats) -> bool:
    """A run of nines, a repeated round negative or a rare zero, that is well apart from every other value."""
    if edge == 0:
        others = values[values > 0]
        rare = len(others) > 0.9 * len(values) and len(np.unique(others)) >= 20
        return bool(rare and others.min() > max(np.ptp(np.quantile(others, [0.25, 0.75])), np.median(others) / 5))
    nines = bool(_NINES.fullmatch(exact_number(edge)))
    if not nines and (edge >= 0 or edge % 1):
        return False
    count, others = np.count_nonzero(values == edge), np.unique(values[np.isfinite(values) & (values != edge)])
    if len(others) < 2 or (not nines and (count < 3 or len(others) < 10)):
        return False
    gap, width = np.abs(others - edge).min(), others[-1] - others[0]
    if edge < 0 <= others[0]:  # the one negative value among amounts
        return bool(gap > 4 * np.median(np.diff(others)) or others[0] > 10 * -edge) and (
            nines or edge % 100 == 0 or edge == -1
        )
    return bool(gap > width * (0.4 if nines and count > 2 else 1))
