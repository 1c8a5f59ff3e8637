"""The range for one new value, extrapolation, and Box-Cox's lambda, against simulations with a known truth."""

import pickle

import numpy as np
import pytest
from support import column, last

import residql


def tails(script, old, new, level=0.95):
    """For each new row, whether it is below its range, and whether it is above."""
    found = residql.run(f"{script}; predict on new with level = {level}", tables={"d": old, "new": new})[-1].table
    return new["y"] < found["pred_low"].to_numpy(), new["y"] > found["pred_high"].to_numpy()


def simulated(rng, errors, *sizes):
    return [{"x": (x := rng.uniform(1, 10, n)), "y": x + errors(x)} for n in sizes]


def test_normal_rows_get_the_classical_range():
    rng = np.random.default_rng(1)
    (d,) = simulated(rng, lambda x: rng.normal(size=len(x)), 500)
    default, normal = (last(f"fit y ~ x on d; predict at x = 3 {own}", d=d) for own in ("", 'with range = "normal"'))
    assert default == normal


def test_the_classical_range_is_rs_whatever_the_rows_say():
    # R: predict(lm(sqrt(dist) ~ speed, cars), data.frame(speed = 21), interval = "prediction")^2
    (row,) = last('fit sqrt(dist) ~ speed on cars; predict at speed = 21 with range = "normal"')["rows"]
    assert (row["pred_low"], row["pred_high"]) == pytest.approx((33.45639231, 106.3224056))


@pytest.mark.parametrize("clauses", ["", "using hc3", "using huber", "weights x"])
@pytest.mark.parametrize("n", [3_000, 40_000])
def test_both_ends_of_a_fan_are_covered(clauses, n):
    rng = np.random.default_rng(2)
    old, new = simulated(rng, lambda x: rng.normal(0, x), n, 20_000)
    missed = np.add(*tails(f"fit y ~ x on d {clauses}", old, new))
    assert [missed[new["x"] < 3].mean(), missed[new["x"] > 8].mean()] == pytest.approx([0.05, 0.05], abs=0.02)


def test_a_small_fan_is_covered_on_average():
    rng, missed = np.random.default_rng(3), []
    for _ in range(100):
        missed.append(np.add(*tails("fit y ~ x on d", *simulated(rng, lambda x: rng.normal(0, x), 50, 200))).mean())
    assert 0.035 < np.mean(missed) < 0.07


@pytest.mark.parametrize("level", [0.5, 0.95])
def test_skewed_errors_get_even_tails(level):
    rng = np.random.default_rng(4)
    found = tails("fit y ~ x on d", *simulated(rng, lambda x: rng.exponential(x), 8_000, 20_000), level)
    assert np.mean(found, axis=1) == pytest.approx((1 - level) / 2, rel=0.2)


def test_a_few_wild_rows_do_not_widen_their_neighbours_ranges():
    rng = np.random.default_rng(5)
    old, new = simulated(rng, lambda x: rng.normal(0, x), 4_000, 20_000)
    old["y"][np.argsort(old["x"])[300:302]] += [300, -300]
    missed = np.add(*tails("fit y ~ x on d", old, new))
    assert missed[new["x"] < 3].mean() == pytest.approx(0.05, abs=0.02)


def test_predict_and_smear_give_one_range_and_say_what_it_follows():
    script = "fit log(medv) ~ lstat on boston; {} at lstat = [5, 25]"
    plain, smeared = (last(script.format(verb)) for verb in ("predict", "smear predict"))
    assert column(plain, "pred_high") == column(smeared, "pred_high")
    assert any("changes with lstat" in note and 'range = "normal"' in note for note in plain["notes"])


def test_what_is_learned_pickles_without_the_rows():
    session = residql.Session()
    session.run("fit boxcox(medv) ~ lstat + rm on boston as m; smear predict at lstat = 5, rm = 6")
    fit = session.workspace.models["m"].fit
    copy = pickle.loads(pickle.dumps(fit))
    assert set(copy.smearings) == {"default", "ranges", "cloud", "lambda"}
    assert np.array_equal(copy.smearings["ranges"].quantiles, fit.smearings["ranges"].quantiles)


def test_a_row_far_from_the_cloud_is_marked_though_each_value_is_in_range():
    rng, n = np.random.default_rng(6), 300
    a = rng.uniform(0, 10, 2 * n)
    rows = {"a": a, "b": a + rng.normal(0, 0.5, 2 * n), "g": ["rare", *rng.choice(["p", "q"], 2 * n - 1)], "y": a}
    rows["y"] = a + rng.normal(size=2 * n)
    old, new = ({name: own[part] for name, own in rows.items()} for part in (slice(n), slice(n, None)))
    near, far = last('fit y ~ a + b + g on d; predict at a = 2, b = [2, 8], g = "p"', d=old)["rows"]
    assert near["note"] is None and far["note"].startswith("extrapolation") and far["estimate"] is not None
    notes = column(last("fit y ~ a + b + g on d; predict on new", d=old, new=new), "note")
    assert not any("combination" in note for note in notes if note)


def test_rows_without_a_prediction_are_counted_by_reason(any_blocks):
    new = {"speed": [10, None, -1, -2, 20.0]}
    notes = last("fit dist ~ log(speed) on cars; predict on new", new=new)["notes"]
    assert "3 of 5 rows have no prediction: log(speed) has no finite value (2 rows); " in notes[-1]


@pytest.mark.parametrize("verb", ["predict", "smear predict"])
def test_an_estimated_lambda_counts_in_the_intervals(verb):
    """Beyond the fitted range, most of the error is lambda's."""
    rng, covered = np.random.default_rng(7), []
    true = np.exp(0.3 * 13 + (0.1**2 / 2 if verb != "predict" else 0))
    for _ in range(100):
        x = rng.uniform(1, 10, 80)
        d = {"x": x, "y": np.exp(0.3 * x + rng.normal(0, 0.1, 80))}
        (row,) = last(f"fit boxcox(y) ~ x on d; {verb} at x = 13", d=d)["rows"]
        covered.append(row["conf_low"] < true < row["conf_high"])
    assert np.mean(covered) >= 0.89
