"""A prediction for each row of a table."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from residql.engine.fold import add
from residql.predict.predictor import Predictor
from residql.syntax.expressions import Name
from residql.tables.block import Block, Needs
from residql.tables.rows import Rows
from residql.tables.table import Table


@dataclass(frozen=True)
class Prediction:
    response: str
    estimand: str
    method: str | None
    rows: Rows


def predict_rows(predictor: Predictor, table: Table, level: float) -> Prediction:
    model, own = predictor.model, list(table.columns)
    lacking = {name: derived for name, derived in model.table.derived.items() if name not in table.columns}
    table = replace(table, derived={**lacking, **table.derived})
    for name in table.stored(predictor.needs).columns:
        table.find(Name(name))

    def job(block: Block) -> pl.DataFrame:
        found = predictor(block, level)
        notes = np.full(len(block), None)
        for rows, text in found.remarks:
            notes[rows] = text
        numbers = dict(zip(found._fields[:-1], found[:-1], strict=True))
        frame = pl.DataFrame({"row": block.rows, **numbers, "note": pl.Series(notes.tolist(), dtype=pl.String)})
        return frame.fill_nan(None).hstack(block.frame(name for name in own if name not in frame.columns))

    rows = table.emit(job, predictor.needs | Needs(frozenset(own)), table.fold(len, add, Needs()))
    return Prediction(model.response.name, predictor.estimand, predictor.method, rows)
