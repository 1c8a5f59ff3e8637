"""Scores `smear predict` on simulated data whose true mean is known.

    python scripts/simulations/smearing.py --rows 500 --runs 400 [SHAPE ...]

For each shape of spread, error and transform it prints the worst bias over six points (low, middle and high x in two
groups), how often the 95% interval covers the true mean, how often variance smearing is chosen, how often the means
are said not to match the data, and the share of means that are refused (which bias and coverage leave out).
"""

import argparse
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special, stats

import residql

NEW = {"x": np.array([2.0, 5.5, 9.0] * 2), "g": np.repeat(["a", "b"], 3), "w": np.array([0.5, 1, 2] * 2)}
NEW |= {"u": np.array([0.5, -0.5, 0] * 2), "v": np.array([0.0, 1, -1] * 2)}
GROUP_SIZE = 5


def standardised(law):
    """The quantile function of a distribution, moved to mean 0 and SD 1."""
    mean, sd = law.mean(), law.std()
    return lambda shares: (law.ppf(shares) - mean) / sd


class Shape(NamedTuple):
    """`y = inverse(centre + spread * error)`. Centre and spread are functions of x, being in group b, and a weight."""

    spread: Callable
    error: Callable = special.ndtri
    left: str = "log(y)"
    inverse: Callable = np.exp
    centre: Callable = lambda x, b, w: 0.2 * x + 0.3 * b
    clauses: str = ""
    shared: float = 0.0  # the correlation of errors within each run of GROUP_SIZE rows
    right: str = "x + g"  # `u` and `v` are unrelated to y, and `w` is skewed

    def _parts(self, rows):
        inputs = rows["x"], rows["g"] == "b", rows["w"]
        return np.broadcast_arrays(self.centre(*inputs), self.spread(*inputs))

    def sample(self, rng, n):
        rows = {"x": rng.uniform(1, 10, n), "g": rng.choice(["a", "b"], n), "w": np.exp(rng.uniform(-1, 1, n))}
        rows |= {"c": np.arange(n) // GROUP_SIZE, "u": rng.normal(size=n), "v": rng.normal(size=n)}
        normal = np.sqrt(self.shared) * rng.normal(size=n)[rows["c"]] + np.sqrt(1 - self.shared) * rng.normal(size=n)
        centre, spread = self._parts(rows)
        return rows | {"y": self.inverse(centre + spread * self.error(special.ndtr(normal)))}

    def means(self):
        centre, spread = self._parts(NEW)
        errors = self.error((np.arange(200_000) + 0.5) / 200_000)
        return self.inverse(centre[:, None] + spread[:, None] * errors).mean(axis=1)


def contaminated(shares):
    """Normal, but one error in ten is three times as wide."""
    grid = np.linspace(-15, 15, 6001)
    return np.interp(shares, 0.9 * special.ndtr(grid) + 0.1 * special.ndtr(grid / 3), grid) / np.sqrt(1.8)


LEFT_SKEWED, RIGHT_SKEWED = standardised(stats.loggamma(1.5)), standardised(stats.gamma(8))
SHAPES = {
    "constant": Shape(lambda x, b, w: 0.8),
    "small": Shape(lambda x, b, w: 0.2),
    "left-skewed": Shape(lambda x, b, w: 1.0, LEFT_SKEWED),
    "right-skewed": Shape(lambda x, b, w: 0.6, RIGHT_SKEWED),
    "heavy-tailed": Shape(lambda x, b, w: 0.5, standardised(stats.laplace())),
    "contaminated": Shape(lambda x, b, w: 0.5, contaminated),
    "wide": Shape(lambda x, b, w: 1.3),
    "exponential-fan": Shape(lambda x, b, w: 0.35 * 1.13**x),
    "linear-fan": Shape(lambda x, b, w: 0.2 + 0.09 * x),
    "slight-fan": Shape(lambda x, b, w: 0.72 + 0.015 * x),
    "skewed-fan": Shape(lambda x, b, w: 1.2 - 0.08 * x, LEFT_SKEWED),
    "bow-tie": Shape(lambda x, b, w: 0.4 + 0.03 * (x - 5.5) ** 2),
    "bulge": Shape(lambda x, b, w: 0.4 + 0.5 * np.exp(-((x - 5.5) ** 2) / 8)),
    "by-group": Shape(lambda x, b, w: 0.4 + 0.6 * b),
    "fan-in-one-group": Shape(lambda x, b, w: 0.4 + 0.07 * x * b),
    "several": Shape(
        lambda x, b, w: 0.7, centre=lambda x, b, w: 0.2 * x + 0.3 * b + 0.4 * w, right="x + g + w + u + v"
    ),
    "several-fan": Shape(
        lambda x, b, w: 0.35 * 1.08**x * 1.3**b * w**0.2,
        centre=lambda x, b, w: 0.2 * x + 0.3 * b + 0.4 * w,
        right="x + g + w + u + v",
    ),
    "log-log": Shape(lambda x, b, w: 1.1 * x**-0.35, centre=lambda x, b, w: np.log(x), right="log(x) + g"),
    "weights": Shape(lambda x, b, w: 0.6 / np.sqrt(w), clauses="weights w"),
    "modelled": Shape(lambda x, b, w: 0.35 * 1.13**x, clauses="using variance(x)"),
    "hc3": Shape(lambda x, b, w: 0.35 * 1.13**x, clauses="using hc3"),
    "huber": Shape(lambda x, b, w: 0.6, RIGHT_SKEWED, clauses="using huber"),
    "clustered": Shape(lambda x, b, w: 0.7, clauses="using cluster(c)", shared=0.5),
    "random": Shape(lambda x, b, w: 0.7, clauses="using random(c)", shared=0.5),
    "log10": Shape(lambda x, b, w: 0.15 + 0.025 * x, left="log10(y)", inverse=lambda t: 10**t),
    "shifted-log": Shape(lambda x, b, w: 0.9 - 0.05 * x, left="log(y + 1)", inverse=np.expm1),
    "square-root": Shape(
        lambda x, b, w: 2.4 * 0.85**x, left="sqrt(y)", inverse=np.square, centre=lambda x, b, w: 8 + x
    ),
    "cube-root": Shape(
        lambda x, b, w: 0.3 + 0.08 * x, left="cbrt(y)", inverse=lambda t: t**3, centre=lambda x, b, w: 2 + x / 5
    ),
    "asinh": Shape(lambda x, b, w: 0.4 + 0.4 * b, left="asinh(y)", inverse=np.sinh, centre=lambda x, b, w: 1 + x / 5),
    "logit": Shape(
        lambda x, b, w: 0.5 + 0.1 * x, left="logit(y)", inverse=special.expit, centre=lambda x, b, w: x / 4 - 3
    ),
    "reciprocal": Shape(
        lambda x, b, w: 0.5, standardised(stats.uniform()), "1/y", np.reciprocal, lambda x, b, w: 2 + x / 3
    ),
    "box-cox": Shape(
        lambda x, b, w: 0.8, left="boxcox(y)", inverse=lambda t: (1 + t / 4) ** 4, centre=lambda x, b, w: x / 2
    ),
    "box-cox-of-log": Shape(lambda x, b, w: 0.5, left="boxcox(y)"),
    "box-cox-given": Shape(
        lambda x, b, w: 0.5 + 0.08 * x,
        left="boxcox(y, 0.25)",
        inverse=lambda t: (1 + t / 4) ** 4,
        centre=lambda x, b, w: 1 + x / 2,
    ),
}


def score(shape, rows, runs, seed):
    rng, true = np.random.default_rng(seed), shape.means()
    script = f"fit {shape.left} ~ {shape.right} on d {shape.clauses}"
    found = []
    for _ in range(runs):
        try:
            result = residql.run(f"{script}; smear predict on new", tables={"d": shape.sample(rng, rows), "new": NEW})
        except residql.ResidqlError:
            continue
        estimate, low, high = result[-1].table.select("estimate", "conf_low", "conf_high").to_numpy().T
        # A missing limit beside an estimate is an unbounded one.
        covered = np.where(np.isnan(estimate), np.nan, ~(low > true) & ~(high < true))
        value = result[-1].value
        found.append([estimate / true - 1, covered, value.method == "variance", value.warning is not None])
    errors, covered, variance, warned = map(np.array, zip(*found, strict=True))
    bias, coverage = np.abs(np.nanmean(errors, axis=0)).max(), np.nanmean(covered)
    return bias, coverage, variance.mean(), warned.mean(), 1 - np.isfinite(errors).sum() / (runs * len(true))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", help=", ".join(SHAPES))
    parser.add_argument("--rows", type=int, default=500)
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    print(f"{'shape':18}" + "".join(f"{name:>10}" for name in ("bias", "coverage", "variance", "warned", "refused")))
    for name in options.shapes or SHAPES:
        figures = score(SHAPES[name], options.rows, options.runs, options.seed)
        print(f"{name:18}" + "".join(f"{figure:10.1%}" for figure in figures), flush=True)
