"""Audits gradient boosting on log prices: its total is too low until it is smeared. Needs scikit-learn.

The house sales are simulated. One third trains the booster, one third is audited, and the last third is valued.
"""

import numpy as np
import polars as pl
from sklearn.ensemble import HistGradientBoostingRegressor

import residql

ROWS = 18_000
random = np.random.default_rng(1)
area, age, rural = random.lognormal(4.6, 0.35, ROWS), random.uniform(0, 90, ROWS), random.random(ROWS) < 0.35
log_price = 8.3 + 0.9 * np.log(area) - 0.3 * np.minimum(age, 40) / 40 - 0.4 * rural
log_price += random.normal(size=ROWS) * np.where(rural, 0.65, 0.35)

features = np.column_stack([area, age, rural])
booster = HistGradientBoostingRegressor(max_depth=3, random_state=1).fit(features[: ROWS // 3], log_price[: ROWS // 3])
sales = pl.DataFrame(
    {
        "price": np.exp(log_price),
        "guess": booster.predict(features),
        "area": area,
        "age": age,
        "place": np.where(rural, "rural", "town"),
    }
)
held_out, later = sales[ROWS // 3 : 2 * ROWS // 3], sales[2 * ROWS // 3 :]

session = residql.Session(tables={"held_out": held_out, "later": later})
for result in session.run("audit log(price) ~ guess on held_out; check residuals; smear predict on later by place"):
    print(result.text())

total = later["price"].sum()
plain = later["guess"].exp().sum() / total
smeared = session.run("smear predict on later")[0].table["estimate"].sum() / total
print(f"Of the later sales' true total, exp(guess) gives {plain:.1%} and smeared means give {smeared:.1%}.")
assert plain < 0.93 and abs(smeared - 1) < 0.02
