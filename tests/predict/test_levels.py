"""Predictions with absorbed effects and for the known groups of a random intercept."""

import numpy as np
import pytest
from support import column, last, refusal

import residql

LIMITS = ("estimate", "conf_low", "conf_high", "pred_low", "pred_high")


def numbers(script, names=LIMITS, **tables):
    return residql.run(script, tables=tables)[-1].table.select(names).to_numpy().T


def panel(seed, sizes, sd=0.3):
    """With each row's true mean on the log scale."""
    rng = np.random.default_rng(seed)
    firm = np.repeat(np.arange(len(sizes)), sizes)
    year, x = np.concatenate([np.arange(size) % 6 for size in sizes]), rng.normal(size=len(firm))
    centre = 2 + 0.5 * x + rng.normal(0, 0.7, len(sizes))[firm]
    return {"firm": firm, "year": year, "x": x, "y": np.exp(centre + sd * rng.normal(size=len(x))), "centre": centre}


@pytest.mark.parametrize(
    ("left", "using", "asked", "tolerance"),
    [
        ("log(y)", "", 'predict with range = "normal"', 1e-7),
        ("log(y)", "", "predict at x = [0, 1]", 1e-7),
        ("log(y)", "", "predict by year", 1e-7),
        ("y", "using poisson", "predict by firm", 1e-5),
        ("boxcox(y)", "", 'predict with range = "normal"', 1e-4),
        ("log(y)", "", 'smear predict using duan with range = "normal"', 0.01),
        ("log(y)", "", "smear predict at x = 1 using duan", 0.002),
    ],
)
def test_absorbed_effects_predict_as_their_indicators_do(left, using, asked, tolerance):
    t = panel(1, [4, 9, 12] * 10)
    absorbed = numbers(f"fit {left} ~ x | firm + year on t {using}; {asked}", t=t)
    written_out = numbers(f"fit {left} ~ x + factor(firm) + factor(year) on t {using}; {asked}", t=t)
    assert absorbed[0] == pytest.approx(written_out[0], 1e-5)
    assert absorbed == pytest.approx(written_out, tolerance, nan_ok=True)


@pytest.mark.parametrize("right", ["x | firm on t", "x on t using random(firm)"])
def test_means_and_ranges_are_right_in_small_levels_and_in_large(right):
    t = panel(2, [2, 2, 2, 16] * 900, sd=0.9)
    estimate, low, high, new_low, new_high = numbers(f"fit log(y) ~ {right}; smear predict", t=t)
    truth, small = np.exp(t["centre"] + 0.81 / 2), t["firm"] % 4 < 3
    again = np.exp(t["centre"] + 0.9 * np.random.default_rng(3).normal(size=len(truth)))
    for rows in (small, ~small):
        assert estimate[rows].sum() == pytest.approx(truth[rows].sum(), rel=0.04)
        assert np.mean(((low < truth) & (truth < high))[rows]) == pytest.approx(0.95, abs=0.03)
        assert np.mean(((new_low < again) & (again < new_high))[rows]) == pytest.approx(0.95, abs=0.012)


def test_a_group_that_was_not_fitted_is_predicted_as_a_new_one():
    t, fit = panel(4, [6] * 600, sd=0.5), "fit log(y) ~ x on t using random(firm)"
    mean, ends = np.exp(2 + (0.49 + 0.25) / 2), np.exp(2 + np.sqrt(0.74) * np.array([-1.96, 1.96]))
    mixed = last(f"{fit}; smear predict on new", t=t, new={"x": [0.0, 0.0], "firm": [-1, 3]})
    assert column(mixed, "note") == ["predicted as a new firm", None]
    new = last(f'{fit}; smear predict at x = 0, firm = 3 with group = "new"', t=t)
    unnamed = last(f"{fit}; smear predict on new", t=t, new={"x": [0.0]})
    for found in (mixed, new, unnamed, last(f"{fit}; smear predict at x = 0", t=t)):
        row = found["rows"][0]
        assert [row["estimate"], row["pred_low"], row["pred_high"]] == pytest.approx([mean, *ends], rel=0.08)
        assert [row[name] for name in LIMITS] == pytest.approx([new["rows"][0][name] for name in LIMITS])
    assert "Each prediction is for a new firm." in unnamed["notes"]


@pytest.mark.parametrize("right", ["x | firm", "x + factor(firm)"])
@pytest.mark.parametrize("verb", ["predict", "smear predict"])
def test_a_level_within_one_cluster_has_a_range_but_no_interval(right, verb):
    script = f"fit log(y) ~ {right} on t using cluster(firm); {verb} at x = 0, firm = 2"
    (row,) = last(script, t=panel(5, [6] * 30))["rows"]
    assert (row["conf_low"], row["conf_high"]) == (None, None)
    assert row["pred_low"] < row["estimate"] < row["pred_high"]
    assert row["note"] == "no interval: it rests on what single clusters of firm determine alone"


@pytest.mark.parametrize("right", ["x | firm", "x + factor(firm)"])
def test_an_average_over_clustered_levels_has_no_interval_but_a_change_in_it_has(right):
    fit, t = f"fit log(y) ~ {right} on t using cluster(firm)", panel(5, [6] * 30)
    (row,) = last(f"{fit}; smear predict at x = 0", t=t)["rows"]
    assert row["conf_low"] is None and "single clusters of firm" in row["note"]
    (row,) = last(f"{fit}; suppose x = x + 0.1", t=t)["rows"]
    assert row["conf_low"] < row["difference"] < row["conf_high"]


def test_what_levels_cannot_do_is_refused():
    t = panel(6, [5] * 8)
    assert "nothing of a new level" in refusal('fit y ~ x | firm on t; predict with group = "new"', t=t)
    assert "no column `firm`" in refusal("fit y ~ x | firm on t; predict on new", t=t, new={"x": [1.0]})
