"""One awkward table in several forms, and scripts whose results must not depend on how it is read."""

import gzip
import math
from datetime import date, timedelta

import numpy as np
import polars as pl

import residql

FIT = "fit log(y) ~ x + z + g"
SCRIPTS = [
    "describe",
    "fit y ~ . - note",
    f"{FIT} using hc3; check residuals; smear predict",
    "derive before = lag(x, 45); fit y ~ before + lag(y) + spline(x, 3) "
    "where z > -1 without rows 50, 51 using hac(3); show residuals",
    f"{FIT} weights x using cluster(site); show dfbetas; show anova; show vif; impact",
    "fit y ~ x + g using huber; predict at x = 1..3; explain",
    "fit y ~ x + weekend(day) using gamma; predict by g",
    "fit log(y) ~ x using random(site); smear predict where z > 1",
    "fit log(y) ~ x + z | site + g:weekend(day) weights x using cluster(site, g); show groups; smear predict",
    "fit floor(y / 9) ~ x + offset(z) | site + floor(30 * x) using poisson, cluster(g); predict",
    "fit log(y) ~ smooth(x) using variance(x); smear predict at x = 2",
    "fit log(y * (z < 1)) ~ x using two_part, cluster(site); predict; predict by g",
    "fit log(min(y, 8)) ~ x weights sampling(x) using censored(high = 8); predict at x = 1..3; predict by g",
    "fit boxcox(min(y, 20)) ~ x | site + g using hc1; smear predict where z > 1; smear predict at x = 2",
    "fit boxcox(y) ~ x; test box_cox",
    f"{FIT}; test breusch_pagan; test white; test goldfeld_quandt; test reset; test shapiro_wilk",
    f"{FIT}; test anderson_darling; test jarque_bera; test outlier; "
    "test durbin_watson; test breusch_godfrey(2); test ljung_box(5); test runs",
    "fit y ~ site; test lack_of_fit; check independence vs day",
    f"{FIT}; validate with folds = 2; validate vs day with folds = 2; expect rmse > 0",
    "fit y ~ x; validate using loo; validate by g; refit . ~ . + z; compare with folds = 2",
    "fit y ~ x; improve",
    'derive w = scale(x); fit log(y) ~ w + lag(z) | site; save to "m.rqm"; load "m.rqm"; '
    "smear predict on d; smear predict on d by g; check residuals on d",
    "time row by site; fit y ~ x + lag(x) using hac(2); test runs; time day; fit log(y) ~ lag(log(y)); forecast 2",
    f"{FIT} + x:g + lag(x); explain x by 2, g; contrast g where z > 0; suppose x = x * 1.1 by g on d; "
    'test g = 0; estimate x / z; solve x at y = 5, z = 0, g = "a"',
    f"{FIT}; plot; plot residuals vs x; plot data y vs x",
]


def write_tables(folder, n=240):
    """d.csv, and the same rows as d.parquet and in parts."""
    rng = np.random.default_rng(8)
    x, z, site = rng.uniform(1, 5, n), rng.normal(size=n), rng.integers(12, size=n)
    y = np.exp(0.5 * x + 0.2 * z + 0.03 * site + 0.08 * x * rng.normal(size=n))
    y[n - 9] *= 30
    frame = pl.DataFrame(
        {
            "note": [f'row {row}, "quoted"\nand continued' for row in range(1, n + 1)],
            "y": y,
            "x": x,
            "z": pl.Series(z).scatter([3, 100], None),
            "g": ["late" if row > n - 20 else "ab"[row % 2] for row in range(n)],
            "site": site,
            "day": [date(2024, 1, 1) + timedelta(int(days)) for days in rng.permutation(n)],
        }
    )
    frame.write_csv(folder / "d.csv")
    frame.write_parquet(folder / "d.parquet", row_group_size=50)
    for number, part in enumerate(frame.iter_slices(100), 9):
        (folder / f"p{number}.csv.gz").write_bytes(gzip.compress(part.write_csv().encode()))
        part.write_parquet(folder / f"p{number}.parquet")


def results(script, folder, path="d.csv", **settings):
    return [result.to_dict() for result in residql.run(f'load "{path}" as d; {script}', files=folder, **settings)[1:]]


def differences(got, wanted, path=""):
    """Where two results differ by more than 1e-10."""
    if isinstance(wanted, dict) and isinstance(got, dict) and got.keys() == wanted.keys():
        return [found for key in wanted for found in differences(got[key], wanted[key], f"{path}.{key}")]
    if isinstance(wanted, list) and isinstance(got, list) and len(got) == len(wanted):
        return [
            found
            for at, pair in enumerate(zip(got, wanted, strict=True))
            for found in differences(*pair, f"{path}[{at}]")
        ]
    if isinstance(wanted, float) and isinstance(got, float) and math.isclose(got, wanted, rel_tol=1e-10, abs_tol=1e-12):
        return []
    return [] if got == wanted else [f"{path}: {got!r:.200} for {wanted!r:.200}"]
