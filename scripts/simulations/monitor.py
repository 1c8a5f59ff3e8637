"""How often `check residuals on TABLE` raises a false alarm, and how often it finds a shift.

python scripts/simulations/monitor.py [trials] [rows fitted]
"""

import sys
from collections.abc import Callable

import numpy as np
from scipy import signal, special

import residql

Table = dict[str, np.ndarray]
Draw = Callable[[np.random.Generator, Table, np.ndarray], np.ndarray]
NEW_ROWS = 500
LEVELS = np.random.default_rng(0).normal(size=25)

# Each model, and how its response is drawn about a linear predictor.
MODELS: dict[str, tuple[str, Draw]] = {
    "normal": ("y ~ x + z + g", lambda r, t, m: m + r.normal(size=len(m))),
    "heavy tails": ("y ~ x + z + g", lambda r, t, m: m + r.standard_t(3, len(m)) / 3**0.5),
    "skewed": ("y ~ x + z + g", lambda r, t, m: m + r.exponential(size=len(m))),
    "fan": ("y ~ x + z + g", lambda r, t, m: m + r.normal(size=len(m)) * np.exp(0.4 * t["x"] - 0.16)),
    "unused group": ("y ~ x + z + g", lambda r, t, m: m + 0.8 * (t["h"] == "u") + 0.93 * r.normal(size=len(m))),
    "log": ("log(y) ~ x + z + g", lambda r, t, m: np.exp(m + r.normal(size=len(m)))),
    "huber": ("y ~ x + z + g using huber", lambda r, t, m: m + r.standard_t(3, len(m)) / 3**0.5),
    "absorbed": ("y ~ x + z + g | site", lambda r, t, m: m + LEVELS[t["site"]] + r.normal(size=len(m))),
    "random": ("y ~ x + z + g using random(site)", lambda r, t, m: m + LEVELS[t["site"]] + r.normal(size=len(m))),
    "clustered": (
        "y ~ x + z + g using cluster(site)",
        lambda r, t, m: m + 0.45 * r.normal(size=25)[t["site"]] + 0.89 * r.normal(size=len(m)),
    ),
    "ar1": ("y ~ x + z + g using ar1", lambda r, t, m: m + signal.lfilter([0.8], [1, -0.6], r.normal(size=len(m)))),
    "censored": ("y ~ x + z + g using censored(low = 0)", lambda r, t, m: np.maximum(m + r.normal(size=len(m)), 0)),
    "two_part": (
        "log(y) ~ x + z + g using two_part",
        lambda r, t, m: np.exp(m + r.normal(size=len(m))) * (r.logistic(size=len(m)) < 1 + t["x"]),
    ),
    "logistic": ("y ~ x + z + g using logistic", lambda r, t, m: r.random(len(m)) < special.expit(m - 1.5)),
    "poisson": ("y ~ x + z + g using poisson", lambda r, t, m: r.poisson(np.exp(m))),
    "negbin": ("y ~ x + z + g using negbin", lambda r, t, m: r.poisson(r.gamma(2, np.exp(m + 0.5) / 2))),
    "gamma": ("y ~ x + z + g using gamma", lambda r, t, m: r.gamma(2, np.exp(m))),
}
# Which third of the new rows is shifted, by half of the normal model's SD.
THIRDS: dict[str, Callable[[np.random.Generator, Table], np.ndarray]] = {
    "a group": lambda r, t: t["g"] == "c",
    "high x": lambda r, t: t["x"] > special.ndtri(2 / 3),
    "the last rows": lambda r, t: np.arange(NEW_ROWS) >= NEW_ROWS * 2 / 3,
    "an unused group": lambda r, t: t["h"] == "w",
    "rows at random": lambda r, t: r.random(NEW_ROWS) < 1 / 3,
}


def rows(random: np.random.Generator, count: int, draw: Draw, third: str | None = None) -> Table:
    table = {"x": random.normal(size=count), "z": random.uniform(size=count), "site": random.integers(0, 25, count)}
    table |= {"g": random.choice(list("abc"), count), "h": random.choice(list("uvw"), count)}
    linear = 0.6 * table["x"] + 0.5 * table["z"] + 0.4 * (table["g"] == "b")
    return table | {"y": draw(random, table, linear + (0.5 * THIRDS[third](random, table) if third else 0))}


def alarms(name: str, trials: int, fitted: int, thirds: list[str | None]) -> np.ndarray:
    """The share of trials with a problem, for like rows (None) or each shifted third."""
    (model, draw), found = MODELS[name], np.zeros(len(thirds))
    for trial in range(trials):
        random = np.random.default_rng([trial, fitted])
        session = residql.Session(tables={"old": rows(random, fitted, draw)})
        session.run(f"fit {model} on old")
        for at, third in enumerate(thirds):
            new = {"new": rows(random, NEW_ROWS, draw, third)}
            found[at] += bool(session.run("check residuals on new", tables=new)[0].to_dict()["problems"])
    return found / trials


def audit_alarms(trials: int) -> float:
    """For predictions that are the true mean."""
    found = 0
    for trial in range(trials):
        random = np.random.default_rng(trial)
        table = rows(random, NEW_ROWS, lambda r, t, m: m + np.sin(2 * t["x"]))
        table |= {"p": table["y"], "y": table["y"] + random.normal(size=NEW_ROWS)}
        found += bool(residql.run("audit y ~ p on t; check residuals", {"t": table})[1].to_dict()["problems"])
    return found / trials


def main(trials: int = 200, fitted: int = 1000) -> None:
    print(f"{trials} trials, {fitted} rows fitted, {NEW_ROWS} new\n\nShifts found")
    for third, share in zip(THIRDS, alarms("normal", trials, fitted, list(THIRDS)), strict=True):
        print(f"  {third:16}{share:7.1%}", flush=True)
    print("\nFalse alarms")
    shares = []
    for name in MODELS:
        shares.append(alarms(name, trials, fitted, [None])[0])
        print(f"  {name:16}{shares[-1]:7.1%}", flush=True)
    print(f"  {'all':16}{np.mean(shares):7.1%}\n  {'audit':16}{audit_alarms(trials):7.1%}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
