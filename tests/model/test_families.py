"""Yes-or-no, counts, zeros, bounds, offsets and weights. families.R makes the reference values."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import special, stats
from support import by_term, last, refusal

import residql

CASES = json.loads(Path(__file__).with_name("families.json").read_text())


def values(fit, field="estimate"):
    return list(by_term(fit, field).values())


def model_of(script, **tables):
    session = residql.Session(tables=tables)
    session.run(script)
    return session.workspace.models[session.workspace.model]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["script"])
def test_against_r(case, any_blocks):
    fit = last(case["script"])
    for field in ("estimate", "std_error"):
        assert values(fit, field) == pytest.approx(case[field], rel=case["tolerance"])
    for name, value in dict(case["figures"]).items():
        assert fit[name] == pytest.approx(value, rel=case["tolerance"]), name


def test_two_part_lists_the_chance_and_has_z_tests_for_it():
    # R: summary(glm(expenditure > 0 ~ income + age + owner, binomial, creditcard))
    income = last("fit log(expenditure) ~ income + age + owner on creditcard using two_part")["chance"][1]
    assert [income["estimate"], income["std_error"]] == pytest.approx([0.1406191, 0.0488045], rel=1e-5)
    assert income["p_value"] == pytest.approx(2 * special.ndtr(-0.1406191 / 0.0488045), rel=1e-4)


@pytest.mark.parametrize(
    "fit",
    [
        "log(y + 1) ~ x + g",
        "boxcox(y + 1) ~ x",
        "y ~ x using hc3",
        "y ~ x using cluster(site)",
        "y ~ x + g using poisson, hc1",
        "y + 1 ~ x using gamma",
        "y ~ x using negbin",
        "y > 1 ~ x + g using logistic, hc2",
        "y ~ x using censored(low = 0)",
        "y ~ x using censored(low = 0), cluster(site)",
        "log(y) ~ x using two_part",
    ],
)
def test_a_frequency_repeats_its_row(fit):
    rng = np.random.default_rng(3)
    x, counts = rng.normal(size=120), rng.integers(1, 5, 120)
    rows = {"x": x, "g": rng.choice(["a", "b"], 120), "site": np.arange(120) % 30, "n": counts}
    rows["y"] = rng.poisson(rng.gamma(2, np.exp(0.5 * x)))
    formula, _, using = fit.partition(" using")
    weighted = last(f"fit {formula} on t weights frequency(n){_}{using}", t=rows)
    repeated = last(f"fit {fit} on t", t={name: own.repeat(counts) for name, own in rows.items()})
    for field in ("estimate", "std_error", "p_value"):
        assert values(weighted, field) == pytest.approx(values(repeated, field), rel=1e-5)
    for name in ("n", "df_residual", "sigma", "r_squared", "aic", "bic", "residual_quartiles"):
        assert weighted[name] == (repeated[name] and pytest.approx(repeated[name], rel=1e-5)), name


DRAWS = {
    "logistic": lambda rng, linear: rng.random(len(linear)) < special.expit(linear),
    "poisson": lambda rng, linear: rng.poisson(np.exp(linear)),
    "negbin": lambda rng, linear: rng.poisson(rng.gamma(1.5, np.exp(1 + linear) / 1.5)),
    "gamma": lambda rng, linear: rng.gamma(2, np.exp(linear)),
    "censored(low = 0, high = 2)": lambda rng, linear: np.clip(linear + rng.normal(size=len(linear)), 0, 2),
}


@pytest.mark.parametrize("method", DRAWS)
def test_quantile_residuals_are_standard_normal_under_the_true_model(method):
    rng = np.random.default_rng(5)
    x = rng.normal(size=4000)
    model = model_of(f"fit y ~ x on t using {method}", t={"x": x, "y": DRAWS[method](rng, 0.7 * x)})
    residuals = model.sample.fitted.quantile_residual
    assert stats.kstest(residuals, "norm").pvalue > 0.01
    assert residuals[x > 0].std() == pytest.approx(residuals[x < 0].std(), rel=0.06)


@pytest.mark.parametrize("method", DRAWS)
def test_a_smooth_finds_a_curve_in_any_family(method):
    rng = np.random.default_rng(6)
    x = rng.uniform(-3, 3, 3000)
    model = model_of(f"fit y ~ smooth(x) on t using {method}", t={"x": x, "y": DRAWS[method](rng, np.sin(2 * x))})
    assert np.std(model.sample.fitted.linear - np.sin(2 * x)) < 0.2


def test_limits_for_a_new_count_are_its_exact_quantiles():
    from residql.engine.distributions import count_limits

    mean = np.array([0.01, 0.4, 3, 40, 2500.0])
    low, high = count_limits(mean, mean + mean**2 / 2, special.ndtri(0.975))
    assert [low.tolist(), high.tolist()] == stats.nbinom.ppf([[0.025], [0.975]], 2, 2 / (2 + mean)).tolist()
    low, high = count_limits(mean, mean, special.ndtri(0.975))
    assert [low.tolist(), high.tolist()] == stats.poisson.ppf([[0.025], [0.975]], mean).tolist()


def test_mm_ignores_a_tenth_of_a_long_table_at_high_leverage():
    rng = np.random.default_rng(7)
    x = rng.normal(size=70_000)
    y = 2 * x + rng.normal(size=len(x))
    x[::10] += 30
    assert values(last("fit y ~ x on t using mm", t={"x": x, "y": y})) == pytest.approx([0, 2], abs=0.02)


def test_a_long_logistic_fit_reaches_the_maximum_though_its_sample_separates():
    rng = np.random.default_rng(8)
    x, rare = rng.normal(size=130_000), np.arange(130_000) % 9000 == 0
    y = rng.random(len(x)) < special.expit(x + rare)
    for formula, columns in {"x": [x], "x + rare": [x, rare]}.items():
        found = values(last(f"fit y ~ {formula} on t using logistic", t={"x": x, "rare": rare, "y": y}))
        design = np.column_stack([np.ones(len(x)), *columns])
        assert design.T @ (y - special.expit(design @ found)) == pytest.approx(0, abs=1e-8)


def test_a_remote_row_on_the_right_side_is_not_separation():
    x, y = [1.0, 2, 3, 4, 5, 6] * 20, [0, 0, 1, 0, 1, 1] * 20
    near, whole = (
        last("fit y ~ x on t using logistic", t=rows) for rows in ({"x": x, "y": y}, {"x": [*x, 1e13], "y": [*y, 1]})
    )
    for field in ("estimate", "std_error"):
        assert values(whole, field) == pytest.approx(values(near, field), rel=1e-6)


@pytest.mark.parametrize("method", ["poisson", "negbin"])
@pytest.mark.parametrize("remote", [-9999.0, -1e9])
def test_a_remote_zero_whose_mean_underflows_changes_no_coefficient(method, remote):
    x, y = [1.0, 2, 3, 4, 5, 6] * 20, [0, 4, 1, 12, 3, 30] * 20
    script = f"fit y ~ x on t using {method}"
    whole = {"x": [*x, remote], "y": [*y, 0]}
    assert values(last(script, t=whole)) == pytest.approx(values(last(script, t={"x": x, "y": y})), rel=1e-6)
    assert np.isfinite(model_of(script, t=whole).sample.fitted.quantile_residual).all()


def test_negbin_reaches_the_maximum_on_few_wild_counts():
    for seed in range(40):
        rng = np.random.default_rng(seed)
        x, z = rng.normal(size=25), rng.exponential(size=25) ** 2
        y = rng.poisson(np.exp(2 + x) * rng.gamma(0.15, 1 / 0.15, 25))
        fit = last("fit y ~ x + z on t using negbin", t={"x": x, "z": z, "y": y})
        design = np.column_stack([np.ones(25), x, z])
        mean = np.exp(design @ values(fit))
        assert design.T @ ((y - mean) / (1 + mean / fit["theta"])) == pytest.approx(0, abs=1e-4), seed


def test_an_offset_alone_is_a_model():
    fit = last("fit y ~ 0 + offset(x) on t", t={"x": [1.0, 2, 3, 4], "y": [2.0, 1, 4, 3]})
    assert (fit["coefficients"], fit["sigma"], fit["df_residual"]) == ([], 1, 4)


def test_refit_keeps_an_offset_out_of_interactions():
    script = "fit Claims ~ Age + offset(log(Holders)) on insurance using poisson; refit . ~ . * Group"
    assert last(script)["formula"] == "Claims ~ offset(log(Holders)) + Age * Group"


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("fit speed > 15 ~ speed on cars using logistic", ["speed separates"]),
        ("fit am ~ factor(gear) on mtcars using logistic", ["factor(gear)", "separate the outcomes"]),
        ("fit tension ~ breaks on warpbreaks using logistic", ["tension", '"H", "L" and "M"']),
        ("fit dist ~ speed on cars using logistic", ["dist", "rows 1, 2"]),
        ("fit Menarche / Total ~ Age on menarche using logistic", ["weights"]),
        ("fit dist > 500 ~ speed on cars using logistic", ["never"]),
        ("fit mpg ~ wt on mtcars using negbin", ["whole number", "rows 3"]),
        ("fit medv ~ rm on boston using censored(high = 40)", ["past the bounds", "rows 99"]),
        ("fit medv ~ rm on boston using censored(50)", ["low = 0"]),
        ("fit medv ~ rm + I(medv = 50) on boston using censored(high = 50)", ["keeps moving"]),
        ("fit log(dist) ~ speed on cars using two_part", ["never 0"]),
        ("derive d = dist - 10 on cars; fit log(d) ~ speed using two_part", ["negative in rows 1 and 3"]),
        ("fit mpg ~ wt on mtcars weights frequency(qsec)", ["whole number", "sampling"]),
        ("fit mpg ~ wt on mtcars weights frequency(cyl) using huber", ["`huber` takes no frequency"]),
        ("fit mpg ~ wt:offset(hp) on mtcars", ["term of its own"]),
        ("fit am ~ wt on mtcars using logit", ["using logistic"]),
        ("fit mpg ~ wt on mtcars using tobit", ["censored"]),
        ("fit log(expenditure) ~ age on creditcard", ["two_part"]),
    ],
)
def test_refusals_name_the_cause(script, words):
    said = refusal(script)
    assert all(word in said for word in words), said
