"""A model with hundreds of levels is judged on some of them."""

import numpy as np
import pytest
from scipy.signal import lfilter
from support import last

import residql

ROWS, LEVELS = 8000, 400


@pytest.fixture
def shops():
    rng = np.random.default_rng(4)
    shop, x = rng.integers(LEVELS, size=ROWS), rng.uniform(0, 10, ROWS)
    return {"shop": shop, "x": x, "y": x + rng.normal(size=LEVELS)[shop] + rng.normal(size=ROWS)}


def test_a_sound_model_passes_and_the_sample_is_named(shops):
    found = last("fit y ~ x + factor(shop) on d; check residuals", d=shops)
    assert found["problems"] == []
    assert "sample" in found["notes"][0]


def test_an_outlier_is_found_in_any_level(shops):
    shops["y"][[17, 5000]] += 30
    (found,) = last("fit y ~ x + factor(shop) on d; check outliers", d=shops)["findings"]
    assert sorted(found["rows"]) == [18, 5001]


def test_neighbouring_rows_are_still_compared(shops):
    shops["y"] += lfilter([1], [1, -0.8], np.random.default_rng(5).normal(size=ROWS))
    assert last("fit y ~ x + factor(shop) on d; check residuals", d=shops)["problems"] == ["independence"]


def test_a_curve_is_repaired(shops):
    shops["y"] += (shops["x"] - 5) ** 2 / 4
    assert last("fit y ~ x + factor(shop) on d; improve", d=shops)["formula"] == "y ~ x + x^2 + factor(shop)"


@pytest.mark.parametrize("seed", range(4))
def test_small_levels_do_not_seem_to_differ_in_spread(seed):
    rng = np.random.default_rng(seed)
    shop, x = rng.integers(300, size=1500), rng.uniform(0, 10, 1500)
    table = {"shop": shop, "x": x, "y": x + rng.normal(size=300)[shop] + rng.normal(size=1500)}
    assert last("fit y ~ x + factor(shop) on d; check variance", d=table)["problems"] == []


def test_the_f_test_of_a_wide_model_is_that_of_its_sums_of_squares(shops):
    shops["y"] += (shops["x"] - 5) ** 2 / 200
    fits = "fit y ~ x + factor(shop) on d where shop < 120; refit . ~ . + x^2 + x^3"
    small, large, compared = (own.to_dict() for own in residql.run(f"{fits}; compare with folds = 2", {"d": shops}))
    wanted = (small["sse"] - large["sse"]) / 2 / large["sigma"] ** 2
    assert compared["rows"][1]["statistic"] == pytest.approx(wanted)
