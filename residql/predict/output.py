"""Predictions as rows of output, with the same columns whatever was asked."""

from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np
import polars as pl

from residql.engine.arrays import Floats, Integers
from residql.predict.predictor import Predicted
from residql.predict.remarks import Remark

FIELDS = ("row", *Predicted._fields[:-1], "observed", "note")


def own_names(names: Iterable[str]) -> dict[str, str]:
    """What each of a table's own columns is called beside ours."""
    renamed = {name: name for name in names}
    taken = {*FIELDS, *renamed}
    for name in renamed:
        if name in FIELDS:
            while renamed[name] in taken:
                renamed[name] += "_input"
            taken.add(renamed[name])
    return renamed


def frame_of(rows: Integers, found: Predicted, observed: Floats | None, own: Sequence[pl.Series]) -> pl.DataFrame:
    numbers = (*found[:-1], np.full(len(rows), np.nan) if observed is None else observed)
    columns = [pl.Series(name, data, nan_to_null=True) for name, data in zip(FIELDS[1:-1], numbers, strict=True)]
    return pl.DataFrame([pl.Series("row", rows), *columns, _notes(found.remarks, len(rows)), *own])


def _notes(remarks: Sequence[Remark], size: int) -> pl.Series:
    """Each row's remarks, joined. Only the distinct combinations are spelled out."""
    texts, codes = [""], np.zeros(size, dtype=np.int64)
    for rows, _, text in remarks:
        if rows.any():
            before, which = np.unique(codes[rows], return_inverse=True)
            codes[rows] = len(texts) + which
            texts += [f"{texts[code]}; {text}" if code else text for code in before.tolist()]
    if len(texts) == 1:
        return _no_notes(size.bit_length()).slice(0, size)
    return pl.Series("note", [None, *texts[1:]], dtype=pl.String).gather(codes)


@cache
def _no_notes(bits: int) -> pl.Series:
    """Kept, since polars makes nulls on its own threads, where a block would wait behind the writing of a file."""
    return pl.Series("note", [None] * 2**bits, dtype=pl.String)
