"""Scores the intervals of `suppose` and `contrast` after a log, on simulated data whose true means are known.

    python scripts/simulations/questions.py --rows 500 --runs 400 [SHAPE ...]

For each shape it prints how often the 95% interval covers the true change in the mean when x rises by 1, and when every
row moves to group c; how often Tukey's three intervals all cover; and the worst bias of those changes.
"""

import argparse
from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import special, stats

import residql

GROUPS = np.array(["a", "b", "c"])
SHARES = (np.arange(4_000) + 0.5) / 4_000


class Shape(NamedTuple):
    """`log(y) = 0.2 x + 0.3 g + spread * error`, where the spread is a function of x and of g, which is 0, 1 or 2."""

    spread: Callable
    error: Callable = special.ndtri
    clauses: str = ""

    def sample(self, rng, n):
        x, g = rng.uniform(1, 10, n), rng.integers(3, size=n)
        return x, g, np.exp(0.2 * x + 0.3 * g + self.spread(x, g) * self.error(rng.uniform(size=n)))

    def mean(self, x, g):
        spreads = self.spread(x, g) + 0 * x
        knots = np.linspace(spreads.min(), spreads.max(), 60)
        factors = np.log(np.exp(knots[:, None] * self.error(SHARES)).mean(axis=1))
        return np.exp(0.2 * x + 0.3 * g + np.interp(spreads, knots, factors)).mean()


def left_skewed(shares):
    law = stats.loggamma(1.5)
    return (law.ppf(shares) - law.mean()) / law.std()


SHAPES = {
    "constant": Shape(lambda x, g: 0.7),
    "rising": Shape(lambda x, g: 0.2 + 0.08 * x),
    "falling": Shape(lambda x, g: 1.1 - 0.08 * x),
    "slight": Shape(lambda x, g: 0.55 + 0.02 * x),
    "by-group": Shape(lambda x, g: 0.4 + 0.3 * g),
    "both": Shape(lambda x, g: 0.25 * np.exp(0.08 * x + 0.3 * g)),
    "skewed": Shape(lambda x, g: 0.2 + 0.08 * x, left_skewed),
    "robust": Shape(lambda x, g: 0.4 + 0.3 * g, clauses="using hc3"),
    "modelled": Shape(lambda x, g: 0.25 * np.exp(0.08 * x + 0.3 * g), clauses="using variance(x + g)"),
}


def trial(shape, rng, n):
    """Whether each of the five intervals covers, the estimates, and their true values."""
    x, g, y = shape.sample(rng, n)
    script = f'fit log(y) ~ x + g on d {shape.clauses}; suppose x = x + 1; suppose g = "c"; contrast g'
    results = residql.run(script, tables={"d": {"x": x, "g": GROUPS[g], "y": y}})[1:]
    rows = [row for result in results for row in result.to_dict()["rows"]]
    now, by_group = shape.mean(x, g), [shape.mean(x, level) for level in range(3)]
    truths = [shape.mean(x + 1, g) - now, by_group[2] - now, *(b - a for a, b in combinations(by_group, 2))]
    covered = [row["conf_low"] <= truth <= row["conf_high"] for row, truth in zip(rows, truths, strict=True)]
    return covered, [row.get("difference", row.get("estimate")) for row in rows], truths


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", help=", ".join(SHAPES))
    parser.add_argument("--rows", type=int, default=500)
    parser.add_argument("--runs", type=int, default=400)
    arguments = parser.parse_args()
    print(f"{'shape':10} {'x + 1':>7} {'g = c':>7} {'Tukey':>7} {'bias':>7}")
    for name in arguments.shapes or SHAPES:
        trials = [trial(SHAPES[name], np.random.default_rng(run), arguments.rows) for run in range(arguments.runs)]
        covered, estimates, truths = np.array(trials, dtype=float).transpose(1, 0, 2)
        bias = max(estimates.mean(axis=0) / truths.mean(axis=0) - 1, key=abs)
        shares = covered[:, 0].mean(), covered[:, 1].mean(), covered[:, 2:].all(axis=1).mean()
        print(f"{name:10}", *(f"{share:7.1%}" for share in shares), f"{bias:+7.1%}", flush=True)


if __name__ == "__main__":
    main()
