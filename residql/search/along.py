"""Samples drawn along groups or a time. One drawn by row number parts the very rows whose likeness is in question."""

from functools import reduce

import numpy as np

from residql.engine.arrays import Mask
from residql.engine.seeds import uniform_by_number
from residql.model.grouping import crossed
from residql.search.rows import Cases, Predictor, sample_where
from residql.tables.block import Block

_FEWEST_GROUPS = 1000
_WINDOWS = 100


def cases_in_groups(cases: Cases, group: Predictor) -> Cases:
    """As many rows again, from a sample of the groups; or the same cases, if several of them share each group."""
    model, expr = cases.model, group.expr
    if not cases.is_sample or expr is None or cases.whole_groups is group or group.distinct <= cases.size / 3:
        return cases
    of_rows = cases.size / model.n
    of_groups = max(of_rows, min(_FEWEST_GROUPS / group.distinct, 1.0))
    evaluator = model.evaluator

    def keeps(block: Block) -> Mask:
        columns = [evaluator(own, block) for own in crossed(expr)]
        keys = reduce(np.bitwise_xor, (own._replace(data=np.nan_to_num(own.data)).group_keys() for own in columns))
        chosen = (uniform_by_number(keys) < of_groups) & ~np.any([own.absent for own in columns], axis=0)
        return chosen & (uniform_by_number(block.rows, seed=2) < max(of_rows / of_groups, 0.5 * (model.n < 1e7)))

    found = Cases(model, sample_where(model, keeps))
    found.whole_groups = found.predictor(expr)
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

    def keeps(block: Block) -> Mask:
        return np.asarray(np.searchsorted(edges, evaluator.numbers(expr, block).data, "right") % 2 == 1)

    return Cases(model, sample_where(model, keeps))
