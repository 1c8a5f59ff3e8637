"""Scores `improve` on data whose true mean is known: `python scripts/simulations/improve.py [SHAPE ...]`.

Each run starts from `y ~ x + z + g`. It counts as repaired if the means that it predicts for 300 new rows are off by at
most 1.5 times as much as those of the true formula, fitted to the same rows.
"""

import argparse
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import residql

PLAIN = "y ~ x + z + g"


class Shape(NamedTuple):
    """`y = inverse(centre + spread * error)`; centre and spread are functions of x, z and g (0 or 1)."""

    formula: str
    centre: Callable
    spread: Callable | float
    inverse: Callable = lambda values: values
    errors: str = "normal"


def line(x, z, g):
    return 30 + 2 * x + z + 3 * g


def reciprocal(values):
    return 1 / values


SHAPES = {
    "straight": Shape(PLAIN, line, 3),
    "straight, heavy tails": Shape(PLAIN, line, 3, errors="heavy"),
    "straight, skewed": Shape(PLAIN, line, 4, errors="skewed"),
    "straight, outliers": Shape(PLAIN, line, 3, errors="outliers"),
    "straight, serial": Shape(PLAIN, line, 3, errors="serial"),
    "fan": Shape(PLAIN + " using variance(x)", line, lambda x, z, g: 0.8 * 1.25**x),
    "fan with the mean": Shape(PLAIN + " using variance(x, z)", line, lambda *row: 0.25 * (line(*row) - 28)),
    "spread by group": Shape(PLAIN + " using variance(g)", line, lambda x, z, g: 1.5 + 4 * g),
    "log response": Shape("log(y) ~ x + z + g", lambda x, z, g: 1 + 0.2 * x + 0.04 * z + 0.3 * g, 0.35, np.exp),
    "root response": Shape("sqrt(y) ~ x + z + g", lambda x, z, g: 2 + 0.8 * x + 0.2 * z + g, 0.7, np.square),
    "reciprocal response": Shape("1/y ~ x + z + g", lambda x, z, g: 1 + 0.3 * x + 0.05 * z + g / 3, 0.12, reciprocal),
    "power law": Shape("log(y) ~ log(x) + log(z) + g", lambda x, z, g: np.log(x * z**-0.5) + g / 3, 0.25, np.exp),
    "root predictor": Shape("y ~ x + sqrt(z) + g", lambda x, z, g: 20 + x + 12 * np.sqrt(z), 2),
    "reciprocal predictor": Shape("y ~ 1/x + z + g", lambda x, z, g: 20 + 30 / x + z, 2),
    "log predictor": Shape("y ~ log(x) + z + g", lambda x, z, g: 20 + 12 * np.log(x) + z, 2),
    "parabola, negative": Shape("y ~ x + x^2 + z + g", lambda x, z, g: (x - 4) ** 2 - 15 + z, 3),
    "cubic": Shape("y ~ poly(x, 3) + z + g", lambda x, z, g: 50 + 0.3 * (x - 2) * (x - 5.5) * (x - 9) + z, 2.5),
    "hinge": Shape("y ~ x + abs(x - 6) + z + g", lambda x, z, g: 30 + 5 * np.maximum(x - 6, 0) + z, 2),
    "saturation": Shape("y ~ spline(x, 4) + z + g", lambda x, z, g: 20 + 40 * (1 - np.exp(-x / 2)) + z, 2),
    "saturation, long tail": Shape("y ~ x + I(z / (z + 2)) + g", lambda x, z, g: 20 + x + 40 * z / (z + 2), 2),
    "sigmoid": Shape("y ~ spline(x, 5) + z + g", lambda x, z, g: 40 + 10 * np.tanh(x - 5) + z, 2),
    "bump": Shape("y ~ spline(x, 7) + z + g", lambda x, z, g: 30 + 15 * np.exp(-((x - 5) ** 2) / 3) + z, 2),
    "product": Shape("y ~ x * z + g", lambda x, z, g: 20 + x + z + 0.6 * x * z, 3),
    "interaction in logs": Shape("log(y) ~ x * g + z", lambda x, z, g: 1 + x * (0.1 + 0.15 * g) + z / 40, 0.3, np.exp),
    "parabola in logs": Shape(
        "log(y) ~ x + x^2 + z + g", lambda x, z, g: 4 - 0.07 * (x - 6) ** 2 + z / 40, 0.3, np.exp
    ),
    "parabola and fan": Shape(
        "y ~ x + x^2 + z + g using variance(x)", lambda x, z, g: 60 + (x - 4) ** 2 + z, lambda x, z, g: 1.25**x
    ),
    "log and interaction": Shape("y ~ x * g + log(z)", lambda x, z, g: 30 + x * (1 + 2 * g) + 8 * np.log(z), 2.5),
    "two curves": Shape("y ~ x + x^2 + log(z) + g", lambda x, z, g: 60 - (x - 5) ** 2 + 8 * np.log(z), 2.5),
    "curve and outliers": Shape("y ~ x + log(z) + g", lambda x, z, g: 40 + x + 8 * np.log(z), 2, errors="outliers"),
    "step": Shape("y ~ x + I(x > 6) + z + g", lambda x, z, g: 30 + x + 8 * (x > 6) + z, 2),
    "vee": Shape("y ~ x + abs(x - 4) + z + g", lambda x, z, g: 30 + 4 * np.abs(x - 4) + z, 2),
    "exponential predictor": Shape("y ~ exp(0.4 * x) + z + g", lambda x, z, g: 20 + np.exp(0.4 * x) + z, 3),
    "ratio": Shape("y ~ x + I(z / x) + z + g", lambda x, z, g: 20 + x + 6 * z / x, 2),
    "parabola by group": Shape("y ~ (x + x^2) * g + z", lambda x, z, g: 40 + g * (x - 5) ** 2 + x + z, 2.5),
    "log slope by group": Shape("y ~ x + log(z) * g", lambda x, z, g: 40 + x + (4 + 6 * g) * np.log(z), 2),
    "wave in logs": Shape("log(y) ~ spline(x, 6) + z + g", lambda x, z, g: 3 + 0.7 * np.sin(x) + z / 40, 0.25, np.exp),
    "fan in logs": Shape(
        "log(y) ~ x + z + g", lambda x, z, g: 1 + 0.25 * x + z / 40, lambda x, z, g: 0.15 * 1.17**x, np.exp
    ),
    "root of a log": Shape("sqrt(y) ~ x + log(z) + g", lambda x, z, g: 6 + 0.5 * x + 1.5 * np.log(z), 0.6, np.square),
    "counts": Shape(PLAIN + " using poisson", lambda x, z, g: 0.35 * x + z / 40 + g / 3 - 1, 0, np.exp, "counts"),
}


def predictors(rng, n):
    return rng.uniform(1, 10, n), rng.lognormal(1, 0.8, n), rng.integers(0, 2, n)


def table(x, z, g):
    return {"x": x, "z": z, "g": np.array(["a", "b"])[g]}


def errors(rng, n, kind):
    if kind == "heavy":
        return rng.standard_t(4, n) / np.sqrt(2)
    if kind == "skewed":
        return rng.exponential(size=n) - 1
    drawn = rng.normal(size=n)
    if kind == "outliers":
        drawn[:2] = rng.uniform(7, 12, 2)
    for at in range(1, n if kind == "serial" else 0):
        drawn[at] = 0.8 * drawn[at - 1] + 0.6 * drawn[at]
    return drawn


def spread(shape, rows):
    return shape.spread(*rows) if callable(shape.spread) else np.full(len(rows[0]), shape.spread)


def sample(rng, shape, n):
    rows = predictors(rng, n)
    if shape.errors == "serial":  # in order of x, where a drift is easily taken for a curve
        rows = (np.sort(rows[0]), *rows[1:])
    y = shape.inverse(shape.centre(*rows) + spread(shape, rows) * errors(rng, n, shape.errors))
    return table(*rows) | {"y": rng.poisson(y).astype(float) if shape.errors == "counts" else y}


def true_means(shape, rows):
    """Errors that pass through an inverse are normal, so Gauss-Hermite quadrature applies."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(9)
    return shape.inverse(shape.centre(*rows)[:, None] + spread(shape, rows)[:, None] * nodes) @ weights / weights.sum()


def run(rng, shape, n):
    """The error of `improve` over that of the true formula, and the model that it chose."""
    new = predictors(rng, 300)
    session = residql.Session(tables={"d": sample(rng, shape, n), "new": table(*new)})
    chosen = session.run(f"fit {PLAIN} on d; improve")[-1].to_dict()["statement"]
    misses = []
    for script in ("smear predict on new", f"fit {shape.formula} on d; smear predict on new"):
        try:
            means = session.run(script)[-1].table["estimate"].to_numpy()
        except residql.ResidqlError:
            means = np.inf
        misses.append(np.nan_to_num(np.abs(means - true_means(shape, new)).mean(), nan=np.inf))
    return misses[0] / misses[1] if np.isfinite(misses[0]) else np.inf, chosen[4:].replace(" on d", "")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=list(SHAPES))
    parser.add_argument("--runs", type=int, default=20, help="for each shape and size")
    parser.add_argument("--sizes", type=int, nargs="+", default=[150, 1000])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--misses", action="store_true", help="list the runs that were not repaired")
    options = parser.parse_args()
    print(f"| Truth | {' | '.join(f'{n:,} rows' for n in options.sizes)} | Commonest choice |")
    print(f"|---|{'--:|' * len(options.sizes)}---|")
    shares = []
    for name in options.shapes:
        rng = np.random.default_rng([options.seed, *name.encode()])
        runs = [[run(rng, SHAPES[name], n) for _ in range(options.runs)] for n in options.sizes]
        shares.append([np.mean([ratio <= 1.5 for ratio, _ in each]) for each in runs])
        usual = Counter(chosen for each in runs for _, chosen in each).most_common(1)[0][0]
        print(f"| {name} | {' | '.join(f'{share:.0%}' for share in shares[-1])} | `{usual}` |", flush=True)
        for n, each in zip(options.sizes, runs if options.misses else [], strict=False):
            print(*(f"    {n}: {ratio:.2f} {chosen}\n" for ratio, chosen in each if ratio > 1.5), sep="", end="")
    print(f"| all | {' | '.join(f'{share:.1%}' for share in np.mean(shares, axis=0))} | |")


if __name__ == "__main__":
    main()
