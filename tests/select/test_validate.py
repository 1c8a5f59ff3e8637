import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import last, refusal

import residql
from residql.select.splits import dealt

CARS = "fit dist ~ speed on cars"


def skewed(n, seed=3):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n)
    return {"x": x, "y": np.exp(3 + x / 2 + rng.normal(size=n) / 2), "g": rng.integers(0, 150, n)}


# R: the model refitted without each row in turn; after a transform, the mean of the inverse over its own residuals
@pytest.mark.parametrize(
    ("fit", "rmse"),
    [
        (CARS, 15.6973060094),
        ("fit dist ~ scale(speed) on cars", 15.6973060094),
        ("fit sqrt(dist) ~ speed on cars", 15.27548843),
        ("fit log(brain) ~ log(body) on mammals", 405.5836782),
        ("fit 3 - log10(2 * brain) ~ log(body) on mammals", 405.5836782),
        ("fit dist ~ spline(speed, 3) on cars", 15.7863744),
        ("fit dist ~ log(speed) on cars using gamma", 15.28777768),
    ],
)
def test_leave_one_out_agrees_with_r(fit, rmse):
    assert last(f"{fit}; validate using loo")["rmse"] == pytest.approx(rmse, rel=1e-6)


def test_coverage_agrees_with_r():
    # R: predict(interval = "prediction", level = 0.8), refitted without each row
    assert last(f"{CARS}; validate using loo with level = 0.8")["coverage"] == 0.84


def test_the_series_for_a_log_matches_refits(monkeypatch):
    monkeypatch.setattr("residql.tables.source.BLOCK_ROWS", 500)
    data = skewed(1500)
    x, y = np.column_stack([np.ones(1500), data["x"]]), np.log(data["y"])
    errors = []
    for row in range(1500):
        others = np.arange(1500) != row
        b = np.linalg.lstsq(x[others], y[others])[0]
        errors.append(np.exp(x[row] @ b + y[others] - x[others] @ b).mean() - data["y"][row])
    found = last("fit log(y) ~ x on d; validate using loo", d=data)
    assert [found["rmse"], found["bias"]] == pytest.approx(
        [np.sqrt(np.mean(np.square(errors))), np.mean(errors)], abs=1e-5
    )


@pytest.mark.parametrize("model", ["boxcox(y) ~ spline(x, 3)", "log(y) ~ x using huber", "y ~ x using poisson"])
def test_each_fold_learns_only_from_the_others(model):
    data = skewed(120)
    data["part"] = dealt(np.arange(120), 3, 1)
    errors = []
    for part in range(3):
        script = f"fit {model} on d where part != {part}; smear predict on d where part = {part}"
        errors += [row["estimate"] - row["observed"] for row in last(script, d=data)["rows"]]
    found = last(f"fit {model} on d; validate with folds = 3", d=data)
    assert [found["mae"], found["bias"]] == pytest.approx([np.mean(np.abs(errors)), np.mean(errors)])


@given(st.integers(2, 300), st.integers(2, 20), st.integers(0, 99))
def test_folds_are_even_and_do_not_depend_on_blocks(n, folds, seed):
    parts = dealt(np.arange(n), folds, seed)
    assert np.ptp(np.bincount(parts, minlength=folds)) <= 1
    assert (dealt(np.arange(n // 2, n), folds, seed) == parts[n // 2 :]).all()


def test_the_seed_sets_the_folds():
    first, again, other = (last(f"{CARS}; validate with seed = {seed}")["rmse"] for seed in (5, 5, 6))
    assert first == again != other


def test_groups_agree_with_r(small_blocks):
    # R: lm(Temp ~ Wind, airquality), refitted without each month
    found = last("fit Temp ~ Wind on airquality; validate by Month")
    assert [found["rmse"], found["mae"], found["bias"]] == pytest.approx([9.675744669, 7.979394816, 0.1009594164])


def test_many_groups_are_dealt_into_folds():
    found = last("fit y ~ x on d; validate by g", d=skewed(600))
    assert found["n"] == 600 and "10 folds" in found["method"]


def test_forward_never_sees_the_future():
    # Each of times 5 to 8 is predicted by the mean of the earlier ones: 2.5, 3, 3.5 and 4.
    found = last("table d: t = [8, 3, 5, 1, 7, 2, 6, 4], y = 1 * t; fit y ~ 1; validate vs t")
    assert (found["n"], found["unscored"], found["bias"]) == (4, 4, pytest.approx(-3.25))


def test_another_table_gets_derived_columns_and_counts_its_gaps():
    old = {"x": [1, 2, 3, 4], "y": [1, 4, 9, 16]}
    new = {"X": [5, 6, None, 7], "y": [26, 33, 1, None]}
    found = last("derive z = x^2 on old; fit y ~ z; validate on new", old=old, new=new)
    assert (found["n"], found["unscored"], found["mae"], found["bias"]) == (2, 2, pytest.approx(2), pytest.approx(1))
    assert "no column `y`" in refusal("fit y ~ x on old; validate on new", old=old, new={"x": [1]})


@pytest.mark.parametrize("how", ["", "using loo"])
def test_a_level_seen_once_is_unscored(how):
    found = last(f"fit mpg ~ wt + factor(carb) on mtcars; validate {how}")
    assert (found["n"], found["unscored"]) == (30, 2)


def test_expect_reads_the_figures():
    assert residql.run(f"{CARS}; validate using loo; expect rmse < 15.7 and unscored = 0")[-1].to_dict()["passed"]


@pytest.mark.parametrize(
    ("script", "words"),
    [
        (f"{CARS}; validate using loo by speed", "different ways"),
        (f"{CARS}; validate using bootstrap", "`loo`"),
        (f"{CARS}; validate using loo with folds = 3", "no meaning"),
        (f"{CARS}; validate with folds = 1", "whole number"),
        (f"{CARS} where speed = 20; validate by speed", "two groups"),
        (f"{CARS} where speed = 20; validate vs speed", "no later values"),
        ("fit breaks ~ wool on warpbreaks; validate by wool", "no row could be scored"),
        ("fit breaks ~ 1 on warpbreaks; validate vs wool", "no order"),
        ("fit y ~ x on d using gamma; validate using loo", "10 folds"),
    ],
)
def test_refusals_give_the_reason(script, words):
    assert words in refusal(script, d=skewed(2001))


@pytest.mark.parametrize("how", ["with folds = 3", "using loo", "by g with folds = 2", "vs x with folds = 2"])
def test_a_streamed_file_gives_the_same(how, tmp_path, monkeypatch):
    pl.DataFrame(skewed(90)).write_csv(tmp_path / "d.csv")
    script = f'fit log(y) ~ lag(x) on "d.csv"; validate {how}'
    held = last(script, files=tmp_path)
    monkeypatch.setenv("RESIDQL_STREAM_ABOVE", "0")
    assert last(script, files=tmp_path)["rmse"] == pytest.approx(held["rmse"])
