"""How often `forecast`'s 95% range holds the value that then comes, and how far its mean is from the true one.

python scripts/simulations/forecast.py [--runs 1000] [--rows 100] [SHAPE ...]

Each run fits one simulated series, and scores its forecast on many continuations of that series.
"""

import argparse
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from residql import Session

HORIZONS = (1, 6, 12)
FUTURES, BURN_IN = 400, 100
Array = np.ndarray


class Shape(NamedTuple):
    """z is `trend * t`, plus `slope * x`, plus errors that follow `lags`."""

    fit: str
    lags: tuple[float, ...] = ()
    trend: float = 0.0
    slope: float = 0.0
    response: Callable[[Array], Array] = lambda z: z
    skewed: bool = False


def logged(z: Array) -> Array:
    return np.exp(0.3 * z)


SHAPES = {
    "trend": Shape("y ~ t", trend=0.1),
    "lag 0.5": Shape("y ~ lag(y)", (0.5,)),
    "lag 0.9": Shape("y ~ lag(y)", (0.9,)),
    "lag -0.6": Shape("y ~ lag(y)", (-0.6,)),
    "two lags": Shape("y ~ lag(y) + lag(y, 2)", (1.1, -0.4)),
    "lag 0.8, trend": Shape("y ~ t + lag(y)", (0.8,), 0.1),
    "lag 0.9, trend": Shape("y ~ t + lag(y)", (0.9,), 0.1),
    "lag 0.7, predictor": Shape("y ~ x + lag(x) + lag(y)", (0.7,), slope=1),
    "lag 0.7, skewed": Shape("y ~ lag(y)", (0.7,), skewed=True),
    "walk with drift": Shape("y ~ offset(lag(y))", (1.0,), 0.2),
    "ar1 0.5, trend": Shape("y ~ t using ar1", (0.5,), 0.1),
    "ar1 0.8, trend": Shape("y ~ t using ar1", (0.8,), 0.1),
    "ar1 0.9, trend": Shape("y ~ t using ar1", (0.9,), 0.1),
    "ar1 0.8, predictor": Shape("y ~ x using ar1", (0.8,), slope=1),
    "log, trend": Shape("log(y) ~ t", trend=0.05, response=logged),
    "log, lag 0.8, trend": Shape("log(y) ~ t + lag(log(y))", (0.8,), 0.05, response=logged),
    "log, ar1 0.8, trend": Shape("log(y) ~ t using ar1", (0.8,), 0.05, response=logged),
}


def errors(shape: Shape, past: Array, steps: int, rng: np.random.Generator) -> Array:
    """Each row of `past`, continued."""
    size = (len(past), steps)
    fresh = rng.exponential(size=size) - 1 if shape.skewed else rng.normal(size=size)
    every = np.column_stack([past, fresh])
    for step in range(past.shape[1], every.shape[1]):
        every[:, step] += sum(weight * every[:, step - lag] for lag, weight in enumerate(shape.lags, 1))
    return every[:, past.shape[1] :]


def scored(shape: Shape, rows: int, rng: np.random.Generator) -> Array:
    """The share covered at each horizon, and then the forecast mean over the true one."""
    steps = max(HORIZONS)
    t, x = np.arange(1.0, rows + steps + 1), rng.normal(size=rows + steps)
    signal = shape.trend * t + shape.slope * x
    past = errors(shape, np.zeros((1, 2)), BURN_IN + rows, rng)[:, BURN_IN:]
    futures = shape.response(signal[rows:] + errors(shape, np.repeat(past[:, -2:], FUTURES, axis=0), steps, rng))
    tables = {
        "series": pl.DataFrame({"t": t[:rows], "x": x[:rows], "y": shape.response(signal[:rows] + past[0])}),
        "later": pl.DataFrame({"t": t[rows:], "x": x[rows:]}),
    }
    script = f"time t on series; fit {shape.fit}; forecast {steps} on later"
    found = pl.DataFrame(Session().run(script, tables=tables)[-1].to_dict()["rows"])
    low, high, mean = (found[name].to_numpy() for name in ("pred_low", "pred_high", "estimate"))
    at = np.array(HORIZONS) - 1
    return np.append(((low <= futures) & (futures <= high)).mean(axis=0)[at], mean[-1] / futures[:, -1].mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=list(SHAPES))
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--rows", type=int, default=100)
    asked = parser.parse_args()
    print(f"{'shape':22}", *(f"{f'{steps} ahead':>9}" for steps in HORIZONS), " forecast / true mean")
    for name in asked.shapes:
        rng = np.random.default_rng(1)
        *covered, ratio = np.mean([scored(SHAPES[name], asked.rows, rng) for _ in range(asked.runs)], axis=0)
        ratios = [f"{ratio:9.3f}"] * (SHAPES[name].response is logged)
        print(f"{name:22}", *(f"{share:9.1%}" for share in covered), *ratios, flush=True)


if __name__ == "__main__":
    main()
