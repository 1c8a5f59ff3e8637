"""A host program's tables to ours."""

from typing import Any

import numpy as np
import polars as pl

from residql.tables.table import Table


def adopt(name: str, data: Any) -> Table:
    if isinstance(data, dict):
        data = {key: value.copy() if isinstance(value, np.ndarray) else value for key, value in data.items()}
    return Table.of(name, pl.DataFrame(data, strict=False))
