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


class Chain(NamedTuple):
    """Each value is drawn from the one before it. These forecasts are simulated."""

    fit: str
    draw: Callable[[np.random.Generator, Array], Array]
    start: float = 1.0


def logged(z: Array) -> Array:
    return np.exp(0.3 * z)


def negbin(rng: np.random.Generator, mean: Array) -> Array:
    return rng.poisson(mean * rng.gamma(4, 1 / 4, len(mean)))


def noise(rng: np.random.Generator, y: Array) -> Array:
    return rng.normal(size=len(y))


COUNTS = "y ~ log(lag(y) + 1) using"
SHAPES: dict[str, Shape | Chain] = {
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
    "log, lag 0.6": Shape("log(y) ~ lag(log(y))", (0.6,), response=logged),
    "log, walk": Shape("log(y) ~ offset(lag(log(y)))", (1.0,), 0.1, response=logged),
    "poisson, small": Chain(f"{COUNTS} poisson", lambda rng, y: rng.poisson(1.5 * (y + 1) ** 0.5)),
    "poisson 0.5": Chain(f"{COUNTS} poisson", lambda rng, y: rng.poisson(7 * (y + 1) ** 0.5)),
    "poisson 0.9": Chain(f"{COUNTS} poisson", lambda rng, y: rng.poisson(1.6 * (y + 1) ** 0.9)),
    "poisson 0.8, trend": Chain(
        "y ~ t + log(lag(y) + 1) using poisson", lambda rng, y: rng.poisson(2.5 * (y + 1) ** 0.8)
    ),
    "poisson, too wide": Chain(f"{COUNTS} poisson", lambda rng, y: negbin(rng, 5 * (y + 1) ** 0.5)),
    "negbin 0.7": Chain(f"{COUNTS} negbin", lambda rng, y: negbin(rng, 3 * (y + 1) ** 0.7)),
    "gamma 0.8": Chain("y ~ log(lag(y)) using gamma", lambda rng, y: 2 * y**0.8 * rng.gamma(10, 0.1, len(y))),
    "chance": Chain("y ~ lag(y) using logistic", lambda rng, y: rng.binomial(1, 0.2 + 0.6 * y)),
    "root of lag": Chain("y ~ sqrt(lag(y))", lambda rng, y: 16 * np.sqrt(y) - 60 + noise(rng, y), 100),
    "root of lag, trend": Chain("y ~ t + sqrt(lag(y))", lambda rng, y: 18 * np.sqrt(y) - 80 + noise(rng, y) / 2, 100),
    "ricker": Chain("log(y) ~ lag(y) + log(lag(y))", lambda rng, y: y * np.exp(0.3 * (1 - y) + 0.2 * noise(rng, y))),
    "threshold": Chain("y ~ lag(y) + max(lag(y), 0)", lambda rng, y: np.where(y > 0, 0.8, 0.3) * y + noise(rng, y)),
}


def errors(shape: Shape, past: Array, steps: int, rng: np.random.Generator) -> Array:
    """Each row of `past`, continued."""
    size = (len(past), steps)
    fresh = rng.exponential(size=size) - 1 if shape.skewed else rng.normal(size=size)
    every = np.column_stack([past, fresh])
    for step in range(past.shape[1], every.shape[1]):
        every[:, step] += sum(weight * every[:, step - lag] for lag, weight in enumerate(shape.lags, 1))
    return every[:, past.shape[1] :]


def drawn(shape: Shape | Chain, t: Array, x: Array, rows: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """A series, and its continuations."""
    if isinstance(shape, Chain):
        values = [np.full(1, shape.start)]
        for step in range(BURN_IN + len(t)):
            values.append(1.0 * shape.draw(rng, np.resize(values[-1], 1 if step < BURN_IN + rows else FUTURES)))
        return np.concatenate(values[1 + BURN_IN :][:rows]), np.column_stack(values[1 + BURN_IN + rows :])
    signal = shape.trend * t + shape.slope * x
    past = errors(shape, np.zeros((1, 2)), BURN_IN + rows, rng)[:, BURN_IN:]
    later = errors(shape, np.repeat(past[:, -2:], FUTURES, axis=0), len(t) - rows, rng)
    return shape.response(signal[:rows] + past[0]), shape.response(signal[rows:] + later)


def scored(shape: Shape | Chain, rows: int, rng: np.random.Generator) -> Array:
    """The share covered at each horizon, and then the forecast mean over the true one."""
    steps = max(HORIZONS)
    t, x = np.arange(1.0, rows + steps + 1), rng.normal(size=rows + steps)
    y, futures = drawn(shape, t, x, rows, rng)
    tables = {
        "series": pl.DataFrame({"t": t[:rows], "x": x[:rows], "y": y}),
        "later": pl.DataFrame({"t": t[rows:], "x": x[rows:]}),
    }
    script = f"time t on series; fit {shape.fit}; forecast {steps} on later"
    found = pl.DataFrame(Session().run(script, tables=tables)[-1].to_dict()["rows"])
    low, high, mean = (found[name].cast(float).to_numpy() for name in ("pred_low", "pred_high", "estimate"))
    covered = ~(low > futures) & ~(high < futures) & ~(np.isnan(low) & np.isnan(high))  # a lone gap is unbounded
    at = np.array(HORIZONS) - 1
    return np.append(
        covered.mean(axis=0)[at],
        mean[-1] / futures[:, -1].mean() if y.min() >= 0 else np.nan,
    )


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
        ratios = [f"{ratio:9.3f}"] * bool(np.isfinite(ratio))
        print(f"{name:22}", *(f"{share:9.1%}" for share in covered), *ratios, flush=True)


if __name__ == "__main__":
    main()
