"""Samples drawn along groups or a time. One drawn by row number parts the very rows whose likeness is in question."""

from collections.abc import Callable

import numpy as np

from residql.engine.arrays import Mask
from residql.engine.seeds import uniform_by_number
from residql.model.model import Model
from residql.model.sample import Sample
from residql.search.rows import Cases, Predictor
from residql.tables.block import Block, Needs
from residql.tables.table import RowFilter

_FEWEST_GROUPS = 1000
_WINDOWS = 100


def _cases_where(model: Model, keeps: Callable[[Block], Mask]) -> Cases:
    looks_back = max((row_filter.needs.lookback for row_filter in model.filters), default=0)
    needs = model.table.everything() | model.needs | Needs(lookback=looks_back)
    table = model.rows.gather(RowFilter(keeps, needs), needs)
    fitted = model.fitted(table.restricted(*model.filters).whole())
    return Cases(model, Sample(table, fitted, np.ones(len(fitted), dtype=bool), None))


def cases_in_groups(cases: Cases, group: Predictor) -> Cases:
    """As many rows again, from a sample of the groups; or the same cases, if several of them share each group."""
    model, expr = cases.model, group.expr
    if not cases.is_sample or expr is None or group.distinct <= cases.size / 3:
        return cases
    of_rows = cases.size / model.n
    of_groups = max(of_rows, min(_FEWEST_GROUPS / group.distinct, 1.0))
    evaluator = model.evaluator

    def keeps(block: Block) -> Mask:
        values = evaluator(expr, block)
        keys = values._replace(data=np.nan_to_num(values.data)).group_keys()
        chosen = (uniform_by_number(keys) < of_groups) & ~values.absent
        return chosen & (uniform_by_number(block.rows, seed=2) < max(of_rows / of_groups, 0.5 * (model.n < 1e7)))

    found = _cases_where(model, keeps)
    found.whole_groups = True
    return found


def cases_in_windows(cases: Cases, time: Predictor) -> Cases:
    """As many rows again, in windows of time; or the same cases, if their runs of rows are such windows already."""
    model, expr, times = cases.model, time.expr, time.values[cases.drawn]
    steps = np.diff(times)
    if not cases.is_sample or expr is None or min(np.mean(steps < 0), np.mean(steps > 0)) < 0.05:
        return cases
    starts = np.arange(_WINDOWS) / _WINDOWS
    edges = np.quantile(times, np.column_stack([starts, starts + cases.size / model.n / _WINDOWS]).ravel())
    evaluator = model.evaluator
    return _cases_where(
        model, lambda block: np.searchsorted(edges, evaluator.numbers(expr, block).data, "right") % 2 == 1
    )
