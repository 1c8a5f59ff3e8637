"""Samples drawn along groups or a time. One drawn by row number parts the very rows whose likeness is in question."""

from functools import reduce

import numpy as np

from residql.engine.arrays import Mask
from residql.engine.seeds import uniform_by_number
from residql.model.grouping import crossed
from residql.search.order import order_by
from residql.search.rows import Cases, Explanatory
from residql.search.samples import sample_where
from residql.tables.block import Block

_FEWEST_GROUPS = 1000
_WINDOWS = 100
_FEWEST_TIMES = 20  # in a window


def cases_in_groups(cases: Cases, group: Explanatory) -> Cases:
    """As many rows again, from a sample of the groups; or the same cases, if several of them share each group."""
    is_shared = cases.whole_groups is group or group.distinct <= cases.size / 3
    return cases if is_shared or not cases.is_sample else _in_groups(cases, group)


def cases_in_series(cases: Cases, time: Explanatory | None, group: Explanatory | None) -> Cases:
    """As many rows again, that follow each other in time; or the same cases, if they do."""
    if not cases.is_sample or not (time or group) or (group and cases.whole_groups is group):
        return cases
    if time is None:
        return cases_in_groups(cases, group) if group else cases
    links = order_by(cases, time, group).links
    apart = np.diff(cases.rows[np.array(links)], axis=0)
    steps = time.codes[links.later] - time.codes[links.earlier]
    if (
        max(np.sum(np.abs(apart) == 1), np.sum(steps == 1) * bool(group) * (time.distinct < _WINDOWS))
        > 0.7 * cases.size
    ):
        return cases
    if group and group.distinct >= _FEWEST_GROUPS:
        return _in_groups(cases, group)
    return _in_windows(cases, time)


def _in_groups(cases: Cases, group: Explanatory) -> Cases:
    model, expr = cases.model, group.expr
    assert expr is not None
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


def _in_windows(cases: Cases, time: Explanatory) -> Cases:
    """Each window spans several times, however many rows share each."""
    model, expr, share = cases.model, time.expr, cases.size / cases.model.n
    assert expr is not None
    share = float(np.clip(_FEWEST_TIMES / time.distinct, share, min(5 * share, 1)))
    count = int(np.clip(share * time.distinct / _FEWEST_TIMES, 1, _WINDOWS))
    starts = np.arange(count) / count
    edges = np.quantile(time.values[cases.drawn], np.column_stack([starts, starts + share / count]).ravel())
    evaluator = model.evaluator

    def keeps(block: Block) -> Mask:
        return np.asarray(np.searchsorted(edges, evaluator.numbers(expr, block).data, "right") % 2 == 1)

    return Cases(model, sample_where(model, keeps))
