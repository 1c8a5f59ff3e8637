"""Seeded tables for the benchmark, written a million rows at a time."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

_PART = 1_000_000


class Shape(NamedTuple):
    rows: int
    numbers: int = 15
    levels: int = 5


SHAPES = {
    "small": Shape(50, 3, 2),
    "tall": Shape(10_000_000),
    "wide": Shape(20_000, 500),
    "many-level": Shape(100_000, 5, 1_000),
}


def _parts(shape: Shape, seed: int) -> Iterator[pl.DataFrame]:
    """A sound log-linear model, with correlated predictors, one square and one category."""
    rng = np.random.default_rng(seed)
    slopes = rng.uniform(0.3, 1.5, shape.numbers) / shape.numbers
    names = pl.Series([f"site{level}" for level in range(shape.levels)])
    offsets = rng.normal(0, 0.15, shape.levels)
    for start in range(0, shape.rows, _PART):
        n = min(_PART, shape.rows - start)
        x = (3 + rng.normal(size=(n, shape.numbers)) + 0.4 * rng.normal(size=(n, 1))).round(5)
        level = rng.integers(shape.levels, size=n)
        y = np.exp(1 + x @ slopes + 0.02 * x[:, 0] ** 2 + offsets[level] + rng.normal(0, 0.4, n)).round(4)
        yield pl.DataFrame({"y": y, **{f"x{at}": column for at, column in enumerate(x.T, 1)}, "g": names.gather(level)})


def folder_with(shape: Shape, scratch: Path, seed: int) -> Path:
    """A folder that holds the table as d.csv. It is made once."""
    folder = scratch / "-".join(map(str, (*shape, seed)))
    if not (folder / "d.csv").exists():
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "unfinished").open("wb") as file:
            for number, part in enumerate(_parts(shape, seed)):
                part.write_csv(file, include_header=number == 0)
        (folder / "unfinished").rename(folder / "d.csv")
    return folder
