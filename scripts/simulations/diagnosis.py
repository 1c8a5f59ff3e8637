"""Measures how often `check` names the true fault, and only it, on simulated regressions.

python scripts/simulations/diagnosis.py [--repeats 50] [--sizes 40 100 400] [--seed 1] [--why] [SCENARIO ...]
"""

import argparse
import zlib
from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

import residql

Array = np.ndarray

PREDICTORS = (
    lambda rng, n: rng.normal(size=n),
    lambda rng, n: rng.uniform(size=n),
    lambda rng, n: rng.gamma(2, size=n),
    lambda rng, n: rng.lognormal(0, 0.6, n),
    lambda rng, n: rng.standard_t(6, n),
    lambda rng, n: rng.integers(0, 7, n).astype(float),
    lambda rng, n: rng.normal(size=n) + 3 * rng.integers(0, 2, n),
)
CURVES = (
    np.square,
    np.abs,
    lambda z: z**3,
    lambda z: np.sin(2 * z),
    lambda z: np.exp(0.8 * z),
    lambda z: np.sqrt(z - z.min()),
    lambda z: 1 / (z - z.min() + 0.7),
    lambda z: 1 / (1 + np.exp(-4 * z)),
    lambda z: np.exp(-(z**2)),
)
FANS = (lambda z: z, np.negative, np.tanh, lambda z: np.sqrt(z - z.min()), np.abs)
SKEWS = (
    lambda rng, n: rng.exponential(size=n),
    lambda rng, n: -rng.exponential(size=n),
    lambda rng, n: rng.chisquare(3, n),
    lambda rng, n: rng.lognormal(0, 0.8, n),
    lambda rng, n: rng.weibull(0.9, n),
)


def standard(values: Array) -> Array:
    return (values - values.mean()) / values.std()


class Draw:
    """A healthy regression on one to five predictors, which a scenario then spoils."""

    def __init__(self, rng: np.random.Generator, n: int, least: int = 1) -> None:
        self.rng, self.n = rng, n
        count = max(int(rng.integers(1, 3 if n < 100 else 6)), least)
        x = np.array([standard(self.pick(PREDICTORS)(rng, n)) for _ in range(count)])
        if rng.random() < 0.4:
            x[1:] = 0.6 * x[0] + 0.8 * x[1:]
        if rng.random() < 0.3:
            x = x[:, np.argsort(x[0], kind="stable")]
        self.x, self.driver = x, x[rng.integers(count)]
        self.mean = (rng.uniform(0.7, 2, count) * rng.choice([-1, 1], count)) @ x
        self.error, self.codes = rng.normal(size=n), rng.permutation(n) % 3
        self.columns = {f"x{at + 1}": 20 + 2 * row for at, row in enumerate(x)}
        self.terms = list(self.columns)
        self.absorbed, self.clauses, self.statement = "", "", "check residuals"
        self.response: Callable[[Array], Array] = lambda values: 60 + 3 * values
        if rng.random() < 0.3:
            self.factor()

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def factor(self) -> Array:
        """Adds a category of three levels, if there is none yet."""
        if "g" not in self.terms:
            self.columns["g"] = np.array(["a", "b", "c"])[self.codes]
            self.terms.append("g")
            self.mean = self.mean + self.codes
        return self.codes

    def size(self) -> float:
        """Of a fault in the mean, in error SDs: large enough to matter, and to be seen in this many rows."""
        return max(0.5, 7 / np.sqrt(self.n)) * self.rng.uniform(1, 1.6)

    def add(self, shape: Array) -> None:
        linear = np.column_stack([np.ones(self.n), self.x.T])
        self.mean = self.mean + self.size() * standard(shape - linear @ np.linalg.lstsq(linear, shape)[0])

    def spread(self, level: Array) -> Array:
        ratio = self.rng.uniform(6, 10) if self.n < 100 else self.rng.uniform(3.5, 6)
        low, high = np.quantile(level, [0.1, 0.9])
        spread = ratio ** ((np.clip(level, low, high) - low) / (high - low))
        return spread / np.sqrt(np.mean(spread**2))

    def problems(self) -> set[str] | None:
        table = pl.DataFrame({"y": self.response(self.mean + self.error), **self.columns})
        script = f"fit y ~ {' + '.join(self.terms)}{self.absorbed} on d {self.clauses}"
        session = residql.Session(tables={"d": table})
        try:
            session.run(script)
        except residql.ResidqlError:  # a few events can be separated
            return None
        return set(session.run(self.statement)[-1].to_dict()["problems"])


def healthy(draw: Draw) -> None:
    pass


def weighted(draw: Draw) -> None:
    spread = draw.spread(draw.driver)
    draw.error *= spread
    draw.columns["w"], draw.clauses = spread**-2, "weights w"


def rounded(draw: Draw) -> None:
    draw.response = lambda values: np.round(60 + 3 * values)


def light_tails(draw: Draw) -> None:
    draw.error = draw.rng.uniform(-1.7, 1.7, draw.n)


def correlated(draw: Draw) -> None:
    draw.columns["twin"] = draw.columns["x1"] + draw.rng.normal(0, 0.5, draw.n)
    draw.terms.append("twin")


def many_columns(draw: Draw) -> None:
    for at in range(min(draw.n // 8, 25)):
        draw.columns[f"w{at}"] = draw.pick(PREDICTORS)(draw.rng, draw.n)
        draw.terms.append(f"w{at}")


def rare_levels(draw: Draw) -> None:
    codes = draw.rng.geometric(0.4, draw.n)
    draw.columns["kind"] = np.char.add("k", codes.astype(str))
    draw.terms.append("kind")
    draw.mean = draw.mean + np.sin(codes)


def splines(draw: Draw) -> None:
    draw.columns["s"] = draw.rng.uniform(0, 3, draw.n)
    draw.terms.append(draw.pick(("spline(s, 4)", "smooth(s)")))
    draw.mean = draw.mean + 2 * np.sin(draw.columns["s"])


def modelled_spread(draw: Draw) -> None:
    draw.columns["s"] = draw.rng.uniform(0, 3, draw.n)
    draw.error *= np.exp(0.5 * draw.columns["s"])
    draw.terms.append("s")
    draw.clauses = "using variance(s)"


def huber(draw: Draw) -> None:
    heavy_tails(draw)
    draw.clauses = "using huber"


def counts(draw: Draw) -> None:
    draw.response = lambda values: draw.rng.poisson(np.exp(1.2 + 0.4 * standard(draw.mean))).astype(float)
    draw.clauses = "using poisson"


def costs(draw: Draw) -> None:
    draw.response = lambda values: draw.rng.gamma(2, np.exp(0.5 * standard(draw.mean)))
    draw.clauses = "using gamma"


def events(draw: Draw) -> None:
    draw.response = lambda values: 1.0 * (standard(draw.mean) + draw.rng.logistic(size=draw.n) > 0.5)
    draw.clauses = "using logistic"


def yes_or_no(draw: Draw) -> None:
    events(draw)
    draw.clauses = ""


def wide_counts(draw: Draw) -> None:
    draw.response = lambda values: draw.rng.poisson(draw.rng.gamma(2, np.exp(1.5 + 0.7 * standard(draw.mean))))
    draw.clauses = "using negbin"


def overdispersion(draw: Draw) -> None:
    wide_counts(draw)
    draw.clauses = "using poisson"


def extra_zeros(draw: Draw) -> None:
    present = draw.rng.random(draw.n) < 0.65
    draw.response = lambda values: draw.rng.poisson(np.exp(2 + 0.4 * standard(draw.mean))) * present
    draw.clauses = "using poisson"


def exposure(draw: Draw) -> None:
    size = draw.columns["size"] = draw.rng.lognormal(0, 0.8, draw.n)
    draw.response = lambda values: draw.rng.poisson(size * np.exp(1.2 + 0.4 * standard(draw.mean)))
    draw.clauses = "using poisson"


def censored(draw: Draw) -> None:
    draw.response = lambda values: np.maximum(values + 0.5 * values.std(), 0)
    draw.clauses = "using censored(low = 0)"


def two_parts(draw: Draw) -> None:
    present = standard(draw.mean) + draw.rng.logistic(size=draw.n) > -1
    draw.response = lambda values: draw.rng.gamma(2, np.exp(0.5 * standard(draw.mean))) * present
    draw.clauses = "using two_part(gamma)"


def absorbed(draw: Draw) -> None:
    grouped(draw)
    draw.absorbed, draw.statement = " | id", "check residuals"


def ar1(draw: Draw) -> None:
    serial(draw)
    draw.clauses = "using ar1"


def grouped(draw: Draw) -> None:
    groups = draw.rng.permutation(draw.n) % (draw.n // 5)
    draw.error += draw.rng.normal(0, 1.2, draw.n // 5)[groups]
    draw.columns["id"], draw.statement = np.char.add("s", groups.astype(str)), "check independence vs id"


def random_intercept(draw: Draw) -> None:
    grouped(draw)
    draw.clauses, draw.statement = "using random(id)", "check residuals"


def places(draw: Draw) -> None:
    draw.columns["east"], draw.columns["north"] = draw.rng.uniform(size=(2, draw.n))
    draw.statement = "check independence vs east, north"


def times(draw: Draw) -> None:
    draw.columns["t"], draw.statement = draw.rng.permutation(draw.n).astype(float), "check independence vs t"


def curve(draw: Draw) -> None:
    draw.add(draw.pick(CURVES)(draw.driver))


def fan(draw: Draw) -> None:
    draw.error *= draw.spread(draw.pick(FANS)(draw.driver))


def curve_and_fan(draw: Draw) -> None:
    curve(draw)
    fan(draw)


def spread_by_level(draw: Draw) -> None:
    draw.error *= draw.spread(draw.factor().astype(float))


def interaction(draw: Draw) -> None:
    draw.add(draw.x[0] * (draw.x[1] if len(draw.x) > 1 else draw.factor() - 1))


def outliers(draw: Draw) -> None:
    rows = draw.rng.choice(draw.n, draw.rng.integers(1, 3 if draw.n < 100 else 5), replace=False)
    draw.error[rows] = draw.rng.uniform(7, 14, len(rows)) * draw.rng.choice([-1, 1], len(rows))


def leverage(draw: Draw) -> None:
    draw.columns["x1"][draw.rng.integers(draw.n)] += 2 * max(10, np.sqrt(draw.n))


def skew(draw: Draw) -> None:
    draw.error = standard(draw.pick(SKEWS)(draw.rng, draw.n))


def heavy_tails(draw: Draw) -> None:
    draw.error = draw.rng.standard_t(3, draw.n)


def serial(draw: Draw) -> None:
    rho = draw.rng.uniform(0.7, 0.85) if draw.n < 100 else draw.rng.uniform(0.5, 0.8)
    for at in range(1, draw.n):
        draw.error[at] = rho * draw.error[at - 1] + np.sqrt(1 - rho**2) * draw.error[at]


def break_in_time(draw: Draw) -> None:
    times(draw)
    draw.error += 2.5 * draw.size() * (draw.columns["t"] > draw.n * draw.rng.uniform(0.3, 0.7))


def spatial(draw: Draw) -> None:
    places(draw)
    draw.error += 1.3 * draw.size() * standard(np.sin(5 * draw.columns["east"]) + np.cos(4 * draw.columns["north"]))


def bands(draw: Draw) -> None:
    draw.error += 8 * (draw.rng.random(draw.n) < 0.4)


def cap(draw: Draw) -> None:
    draw.response = lambda values: np.minimum(values, np.quantile(values, 0.75))


class Scenario(NamedTuple):
    spoil: Callable[[Draw], None]
    required: frozenset[str] = frozenset()
    allowed: frozenset[str] = frozenset()

    def is_right(self, problems: set[str]) -> bool:
        return self.required <= problems <= self.required | self.allowed


def _scenario(spoil: Callable[[Draw], None], required: str = "", allowed: str = "") -> tuple[str, Scenario]:
    return spoil.__name__, Scenario(spoil, frozenset(required.split()), frozenset(allowed.split()))


SCENARIOS = dict(
    [
        *map(_scenario, (healthy, correlated, many_columns, rare_levels, splines, rounded, light_tails, weighted)),
        *map(_scenario, (modelled_spread, counts, costs, random_intercept, times, places)),
        *map(_scenario, (events, wide_counts, censored, two_parts, absorbed, ar1)),
        _scenario(huber, "", "influence"),
        _scenario(heavy_tails, "", "normality outliers influence"),
        _scenario(curve, "linearity"),
        _scenario(interaction, "interaction"),
        _scenario(fan, "variance"),
        _scenario(spread_by_level, "variance"),
        _scenario(curve_and_fan, "linearity variance"),
        _scenario(outliers, "outliers", "influence"),
        _scenario(leverage, "influence"),
        _scenario(skew, "normality", "outliers"),
        _scenario(serial, "independence"),
        _scenario(break_in_time, "independence"),
        _scenario(grouped, "independence"),
        _scenario(spatial, "independence"),
        _scenario(bands, "groups"),
        _scenario(cap, "groups"),
        _scenario(yes_or_no, "groups"),
        _scenario(overdispersion, "variance"),
        _scenario(extra_zeros, "groups"),
        _scenario(exposure, "omitted"),
    ]
)


def outcomes(name: str, n: int, repeats: int, seed: int) -> list[set[str]]:
    found = []
    for repeat in range(repeats):
        draw = Draw(np.random.default_rng([seed, zlib.crc32(name.encode()), n, repeat]), n)
        SCENARIOS[name].spoil(draw)
        found.append(draw.problems())
    return [problems for problems in found if problems is not None]


def line_of(title: str, rates: Iterable[float]) -> str:
    return f"{title:18}" + "".join(f"{rate:8.1%}" for rate in rates)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", default=list(SCENARIOS))
    parser.add_argument("--repeats", type=int, default=50)
    parser.add_argument("--sizes", type=int, nargs="+", default=[40, 100, 400])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--why", action="store_true", help="list the commonest wrong answers")
    options = parser.parse_args()
    print(f"{'right answers':18}" + "".join(f"{n:>8}" for n in options.sizes))
    rates = {}
    for name in options.scenarios:
        scenario, wrong = SCENARIOS[name], Counter()
        for n in options.sizes:
            found = outcomes(name, n, options.repeats, options.seed)
            missed = [problems for problems in found if not scenario.is_right(problems)]
            rates.setdefault(name, []).append(1 - len(missed) / len(found))
            wrong.update(f"{n}:{'+'.join(sorted(p[:5] for p in problems)) or 'none'}" for problems in missed)
        why = ", ".join(f"{answer} {count}" for answer, count in wrong.most_common(7))
        print(line_of(name, rates[name]), why if options.why else "", flush=True)
    if sound := [rates[name] for name in rates if not SCENARIOS[name].required]:
        print(line_of("false alarms", 1 - np.mean(sound, axis=0)))
    if faulty := [rates[name] for name in rates if SCENARIOS[name].required]:
        print(line_of("faults named", np.mean(faulty, axis=0)))


if __name__ == "__main__":
    main()
