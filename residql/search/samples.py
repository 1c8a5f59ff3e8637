"""Samples of a model's rows, for where its own sample of runs would mislead."""

from collections.abc import Callable

import numpy as np

from residql.engine.arrays import Mask
from residql.engine.seeds import uniform_by_number
from residql.model.model import Model
from residql.model.sample import Sample
from residql.tables.block import Block, Needs
from residql.tables.table import RowFilter

ROWS_A_LEVEL = 10  # that a sample needs in order to estimate an absorbed level
_SEED = 5


def sample_where(model: Model, keeps: Callable[[Block], Mask]) -> Sample:
    looks_back = max((row_filter.needs.lookback for row_filter in model.filters), default=0)
    needs = model.table.everything() | model.needs | Needs(lookback=looks_back)
    table = model.rows.gather(RowFilter(keeps, needs), needs)
    fitted = model.fitted(table.restricted(*model.filters).whole())
    return Sample(table, fitted, np.ones(len(fitted), dtype=bool), None)


def in_whole_levels(model: Model) -> Sample | None:
    """Where absorbed levels are so many that a sample of rows would leave few in each. Extreme rows bring theirs."""
    factors, sample, evaluator = model.factors, model.sample, model.evaluator
    if not (factors and model.spec.absorbed and sample.note) or max(factors.sizes) * ROWS_A_LEVEL < len(sample.drawn):
        return None
    at, share = int(np.argmax(factors.sizes)), sample.drawn.sum() / model.n
    drawn = uniform_by_number(np.arange(len(factors.counts)), _SEED) < share
    wanted = drawn.copy()
    wanted[sample.fitted.design.codes[~sample.drawn, at]] = True
    found = sample_where(model, lambda block: wanted[factors.codes(evaluator, block)[:, at]])
    return found._replace(drawn=drawn[found.fitted.design.codes[:, at]], note=sample.note)


def repeated(model: Model, most: float) -> Sample:
    """Each row as often as its frequency says, or in that proportion where they would be too many."""
    sample = model.sample
    counts = np.asarray(model.case_weights(sample.fitted.block)) * sample.drawn
    counts *= min(most / counts.sum(), 1)
    counts = (counts + uniform_by_number(sample.fitted.rows, _SEED)).astype(np.int64)
    copies = np.repeat(np.arange(len(counts)), np.maximum(counts, ~sample.drawn))
    return sample._replace(fitted=model.fitted(sample.fitted.block.take(copies)), drawn=sample.drawn[copies])
