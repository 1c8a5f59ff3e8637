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


class Panel(NamedTuple):
    rows: int
    reach: int = 0  # if not 0, a worker moves only this many firms along, which makes the effects hard to tell apart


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


def _panel(panel: Panel, seed: int) -> pl.DataFrame:
    """Workers in firms for ten years, with a response of each kind. Each year a fifth of the workers move."""
    rng, grid = np.random.default_rng(seed), (panel.rows // 10, 10)
    firms = max(panel.rows // 200, 10)
    reach = panel.reach or firms
    moves = rng.integers(-reach, reach + 1, grid) * (rng.random(grid) < 0.2)
    firm = (rng.integers(firms, size=(grid[0], 1)) + moves.cumsum(axis=1)).ravel() % firms
    worker, year = np.indices(grid).reshape(2, -1)
    n, effects = len(firm), rng.normal(size=grid[0])[worker] + rng.normal(size=firms)[firm] + year / 20
    x = (rng.normal(size=(n, 10)) + 0.3 * effects[:, None]).round(5)
    linear, noise = x @ rng.uniform(-0.3, 0.3, 10), rng.normal(size=n)
    event, price = rng.logistic(size=n) < linear - 1, np.exp(3 + linear + noise / 2).round(3)
    responses = {"y": (linear + effects + noise).round(5), "left": event.astype(int), "price": price}
    responses |= {"visits": rng.poisson(rng.gamma(2, np.exp(linear))), "cost": price * event}
    responses |= {"hours": np.maximum(linear + noise, 0).round(4), "w": rng.integers(1, 5, n)}
    columns = {f"x{at}": column for at, column in enumerate(x.T, 1)} | {"worker": worker, "firm": firm}
    return pl.DataFrame(responses | columns | {"year": 2010 + year, "g": np.array(list("abcd"))[worker % 4]})


def folder_with(shape: Shape | Panel, scratch: Path, seed: int) -> Path:
    """A folder that holds the table as d.csv. It is made once."""
    folder = scratch / "-".join(map(str, (type(shape).__name__, *shape, seed)))
    if not (folder / "d.csv").exists():
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "unfinished").open("wb") as file:
            for number, part in enumerate([_panel(shape, seed)] if isinstance(shape, Panel) else _parts(shape, seed)):
                part.write_csv(file, include_header=number == 0)
        (folder / "unfinished").rename(folder / "d.csv")
    return folder
