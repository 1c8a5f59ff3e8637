"""Correct digits on NIST's linear regression sets: `python scripts/bench/accuracy.py FOLDER`.

The folder holds each set as NAME.csv, with y first. The truth is found from the decimal text in rational arithmetic.
"""

import csv
import math
import sys
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import numpy as np
import statsmodels.api as sm

import residql

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from exact import exact_fit, powers

DEGREES = {"Norris": 1, "Pontius": 2, "NoInt1": 1, "NoInt2": 1, "Filip": 10, "Longley": 1}
DEGREES |= {f"Wampler{number}": 5 for number in range(1, 6)}


def digits(found: Iterable[float | None], truth: Iterable[float]) -> str:
    """Of the worst figure. A standard error that is truly 0 has no digits to get right."""
    errors = [abs((value or 0) / true - 1) for value, true in zip(found, truth, strict=True) if true]
    return f"{max(-math.log10(max(*errors, 1e-15)), 0) + 0:.1f}"


def scores(path: Path) -> list[str]:
    with path.open(newline="") as file:
        y, *xs = zip(*([Fraction(cell) for cell in row] for row in list(csv.reader(file))[1:]), strict=True)
    degree, through_zero = DEGREES[path.stem], path.stem.startswith("NoInt")
    columns = [*powers(xs[0], degree), *xs[1:]][through_zero:]
    estimates, errors = exact_fit(columns, y)
    right = f"poly(x, {degree})" if degree > 1 else "0 + x" if through_zero else "."
    ours = residql.run(f'fit y ~ {right} on "{path.name}"', files=path.parent)[0].table
    peer = sm.OLS(np.array(y, float), np.array(columns, float).T)
    found = [[*ours["estimate"], *ours["std_error"]]]
    found += [[*fit.params, *fit.bse] for fit in (peer.fit(), peer.fit(method="qr"))]
    return [digits(figures, estimates + errors) for figures in found]


if __name__ == "__main__":
    print('| Set | residql | statsmodels | statsmodels, `method="qr"` |\n|---|---|---|---|')
    for name in DEGREES:
        print(f"| {name} | {' | '.join(scores(Path(sys.argv[1]) / f'{name}.csv'))} |")
