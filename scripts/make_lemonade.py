"""Simulates the bundled `lemonade` table: `python scripts/make_lemonade.py`.

The truth is revenue = -75 + 2.2 temperature + 18 log(traffic) + 25 at weekends, plus normal noise of SD 6.
"""

from pathlib import Path

import numpy as np
import polars as pl

DAYS = 180

rng = np.random.default_rng(2024)
dates = np.datetime64("2024-04-01") + np.arange(DAYS)
temperature = (17 + 9 * np.sin(np.pi * np.arange(DAYS) / DAYS) + rng.normal(0, 3.5, DAYS)).round(1)
traffic = rng.lognormal(5.5, 0.8, DAYS).round().astype(int)
revenue = -75 + 2.2 * temperature + 18 * np.log(traffic) + 25 * ~np.is_busday(dates) + rng.normal(0, 6, DAYS)
table = pl.DataFrame({"date": dates, "temperature": temperature, "traffic": traffic, "revenue": revenue.round(2)})
table.write_csv(Path(__file__).parent.parent / "residql" / "tables" / "data" / "lemonade.csv")
