"""`validate`, `compare` and `improve` after other families, offsets and case weights."""

import numpy as np
import pytest
from support import column, last, refusal, shown

import residql


def simulated(n=500, seed=1):
    rng = np.random.default_rng(seed)
    x, years, noise = rng.uniform(0, 4, n), rng.uniform(1, 9, n), rng.normal(size=n)
    bowl, trials = (x - 2) ** 2, rng.integers(3, 30, n)
    event = rng.logistic(size=n) < bowl - 1.3
    return {
        "x": x,
        "n": rng.integers(1, 5, n),
        "years": years,
        "trials": trials,
        "y": bowl + noise,
        "event": event.astype(int),
        "code": event + 1,
        "share": rng.binomial(trials, 1 / (1 + np.exp(1 - bowl))) / trials,
        "claims": rng.poisson(rng.gamma(2, years * np.exp(0.4 * bowl) / 2)),
        "cost": np.exp(2 + 0.4 * bowl + 0.6 * noise) * (rng.logistic(size=n) < x - 1.5),
        "fee": np.exp(2 + 0.3 * noise) * event,
        "hours": np.maximum(bowl - 1 + noise, 0),
        "growth": np.exp(x + 0.4 * noise),
    }


TABLE = simulated()


def test_chances_are_scored_as_in_r():
    # R: glm(vs ~ mpg, binomial, mtcars), refitted without each row
    found = last("fit vs ~ mpg on mtcars using logistic; validate using loo")
    expected = [0.49357876028, 0.14979034118, 0.86111111111]
    assert [found[name] for name in ("log_loss", "brier", "auc")] == pytest.approx(expected, rel=1e-6)
    assert "log_loss" in shown("fit vs ~ mpg on mtcars using logistic; validate")


def test_shares_score_as_their_trials_would_one_by_one():
    events, trials, x = np.array([1, 4, 6, 9]), np.array([8, 10, 9, 11]), np.arange(4.0)
    rows = np.concatenate([np.arange(size) < count for count, size in zip(events, trials, strict=True)])
    long, short = {"x": x.repeat(trials), "y": rows}, {"x": x, "y": events / trials, "n": trials}
    grouped = last("fit y ~ x on d weights n using logistic; validate by x", d=short)
    single = last("fit y ~ x on d using logistic; validate by x", d=long)
    for name in ("log_loss", "brier", "auc"):
        assert grouped[name] == pytest.approx(single[name])


# R: each row left out in turn, of the rows repeated `carb` times; with weights = carb; and a product of two glm fits
@pytest.mark.parametrize(
    ("fit", "n", "rmse"),
    [
        ("fit mpg ~ wt on mtcars weights frequency(carb)", 90, 2.8078095807),
        ("fit mpg ~ wt on mtcars weights sampling(carb)", 32, 2.9973335483),
        ("derive c = (carb - 1) * hp on mtcars; fit c ~ wt using two_part(gamma)", 32, 452.68045806),
    ],
)
def test_leave_one_out_agrees_with_r(fit, n, rmse):
    found = last(f"{fit}; validate using loo")
    assert (found["n"], found["unscored"], found["rmse"]) == (n, 0, pytest.approx(rmse, rel=1e-5))


def test_a_table_of_counts_is_not_held_out_a_cell_at_a_time():
    cells = {"g": ["a", "a", "b", "b"], "y": [0, 1, 0, 1], "n": [300, 100, 100, 300]}
    found = last("fit y ~ g on d weights frequency(n) using logistic; validate", d=cells)
    entropy = -(0.25 * np.log(0.25) + 0.75 * np.log(0.75))
    assert (found["n"], found["log_loss"]) == (800, pytest.approx(entropy, abs=0.01))


def test_nested_logistic_fits_get_the_likelihood_ratio_test():
    # R: anova(glm(vs ~ mpg, binomial), glm(vs ~ mpg + wt, binomial), test = "Chisq")
    row = last("fit vs ~ mpg on mtcars using logistic; refit . ~ . + wt; compare")["rows"][1]
    assert (row["statistic"], row["df"]) == (pytest.approx(0.23545961195, rel=1e-6), [1])
    assert row["p_value"] == pytest.approx(0.6275, abs=1e-4)


def test_another_offset_is_no_nesting():
    assert column(last("fit y ~ x + offset(years) on d; refit y ~ x + n; compare", d=TABLE), "p_value") == [None] * 2


@pytest.mark.parametrize(
    ("first", "second", "comparable"),
    [
        ("event ~ x", "using logistic", False),
        ("claims ~ x", "using negbin", False),
        ("cost ~ x", "log(cost) ~ x using two_part", False),
        ("cost ~ x using censored(low = 0)", "log(cost) ~ x using two_part", True),
    ],
)
def test_aic_is_not_read_between_a_chance_and_a_density(first, second, comparable):
    found = last(f"fit {first}; refit {second}; compare", d=TABLE)
    assert (found["n"], "AIC" in found["reading"]) == (500, comparable)
    assert None not in column(found, "rmse")


def test_models_that_count_rows_differently_are_not_compared():
    assert "count their rows" in refusal("fit y ~ x; refit weights frequency(n); compare m1, m2", d=TABLE)


def test_part_of_a_table_is_scored():
    # R: lm(mpg ~ wt, subset = am == 0), predicted where am == 1
    found = last("fit mpg ~ wt on mtcars where am = 0; validate on mtcars where am = 1")
    assert (found["n"], found["rmse"], found["notes"]) == (13, pytest.approx(4.5160281489), [])
    assert "fitted on 13 of these rows" in shown("fit mpg ~ wt on mtcars; validate on mtcars where am = 1")
    assert "validate on mtcars where am = 1" in refusal("fit mpg ~ wt on mtcars; validate where am = 1")


@pytest.mark.parametrize(
    ("start", "truth"),
    [
        ("event ~ x on d", "event ~ x + x^2 on d using logistic"),
        ("code ~ x on d", "I(code = 2) ~ x + x^2 on d using logistic"),
        ("hours ~ x on d", "hours ~ x + x^2 on d using censored(low = 0)"),
        ("cost ~ x on d", "log(cost) ~ x + x^2 on d using two_part"),
        ("log(fee) ~ x on d using two_part", "log(fee) ~ x + x^2 on d using two_part"),
        ("share ~ x on d weights trials using logistic", "share ~ x + x^2 on d weights trials using logistic"),
        ("claims ~ x on d using poisson", "claims ~ x + x^2 + offset(log(years)) on d using negbin"),
        ("y ~ x on d using mm", "y ~ x + x^2 on d using mm"),
        ("y ~ x on d weights frequency(n)", "y ~ x + x^2 on d weights frequency(n)"),
        ("y ~ x on d weights sampling(n)", "y ~ x + x^2 on d weights sampling(n)"),
    ],
)
def test_improve_finds_the_true_family_and_form(start, truth):
    session = residql.Session(tables={"d": TABLE})
    found = session.run(f"fit {start}; improve")[-1].to_dict()
    wanted = session.run(f"fit {truth}")[-1].to_dict()
    replayed = session.run("; ".join(["use m1", *(step["statement"] for step in found["steps"])]))[-1].to_dict()
    assert found["after"]["parameters"] > found["before"]["parameters"] - 1
    assert (replayed["formula"], replayed["sigma"]) == (found["formula"], pytest.approx(wanted["sigma"]))
    assert replayed["log_likelihood"] == pytest.approx(wanted["log_likelihood"])
    assert not session.run("improve")[-1].to_dict()["changed"]


def test_an_offset_keeps_the_response_on_its_scale():
    assert last("fit growth ~ x + offset(years) on d; improve", d=TABLE)["formula"].startswith("growth ~")


def test_a_model_with_no_coefficients_is_left_alone():
    assert not last("fit dist ~ 0 + offset(speed) on cars; improve")["changed"]


def test_sound_logistic_models_are_seldom_changed():
    def table(seed):
        rng = np.random.default_rng(seed)
        x, z = rng.normal(size=400), rng.lognormal(size=400)
        return {"x": x, "z": z, "y": rng.logistic(size=400) < x - 1 - seed % 2}

    assert sum(last("fit y ~ x + z using logistic; improve", d=table(seed))["changed"] for seed in range(16)) <= 1
