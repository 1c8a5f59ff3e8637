"""Absorbed effects in the display and the table of models, and serial plots on a clock."""

import numpy as np
import polars as pl
import pytest
from drawing import by_row, mark, panel
from support import column, last, refusal, shown

TWO_WAY = "fit frate ~ beertax | state + year on fatalities using cluster(state)"


def test_absorbed_effects_are_named_with_the_within_r_squared():
    # R: r2(feols(frate ~ beertax | state + year, fatalities), "wr2") is 0.036065
    assert "+ state effect + year effect" in shown(TWO_WAY) and "within 0.03606" in shown(TWO_WAY)
    table = shown(f"{TWO_WAY}; fit frate ~ beertax | state on fatalities; show coefficients of m1, m2")
    assert "state effects yes yes year effects yes no" in table and "Within R-squared 0.036" in table


def test_a_missing_error_is_marked_and_explained():
    table = shown('fit frate ~ I(state = "al") on fatalities using cluster(state); show coefficients')
    assert "(none)" in table and "single clusters of state" in table


def test_groups_are_listed():
    levels = last("fit y ~ 1 | g on t; show groups", t={"g": list("aabb"), "y": [1, 3, 10, 14]})
    assert (column(levels, "level"), column(levels, "estimate")) == (["a", "b"], pytest.approx([2, 12]))
    assert "has no groups" in refusal("fit dist ~ speed on cars; show groups")


def test_a_lag_stays_within_its_series_and_crosses_no_gap():
    random = np.random.default_rng(1)
    table = pl.DataFrame({"firm": np.repeat(list("abcd"), 10), "t": np.tile(np.arange(10), 4), "y": random.random(40)})
    table = table.filter(pl.int_range(40) != 15).sample(fraction=1, shuffle=True, seed=1).with_row_index("at", 1)
    before = table.join(table.select("firm", t=pl.col("t") + 1, earlier="y"), on=["firm", "t"])
    drawn = panel("time t by firm on p; fit y ~ 1 on p; plot lag", p=table)
    assert by_row(drawn, "x") == pytest.approx(
        dict(zip(before["at"], before["earlier"] - table["y"].mean(), strict=True))
    )


def test_a_long_shuffled_panel_keeps_its_autocorrelation():
    random = np.random.default_rng(2)
    errors = random.normal(size=(8000, 6))
    y = (errors[:, 1:] + errors[:, :-1]).ravel()  # correlation 0.5 at one step, and 0 beyond
    table = pl.DataFrame({"firm": np.arange(40_000) // 5, "t": np.arange(40_000) % 5, "y": y})
    drawn = panel("time t by firm on p; fit y ~ 1 on p; plot acf", p=table.sample(fraction=1, shuffle=True, seed=1))
    assert mark(drawn, "stems")["y"] == pytest.approx([0.5, 0, 0, 0], abs=0.05)
