"""Predictions after the estimators for chances, counts, zeros and bounds, and under case weights."""

import numpy as np
import pytest
from scipy import integrate, special, stats
from support import by_term, column, last, refusal, shown

import residql

LIMITS = ("estimate", "conf_low", "conf_high", "pred_low", "pred_high")


def numbers(script, names=LIMITS, **tables):
    return residql.run(script, tables=tables)[-1].table.select(names).to_numpy().T


def spending(seed, n=600, sites=0):
    """A site that spends more often also spends more."""
    rng = np.random.default_rng(seed)
    x, site = rng.uniform(0, 2, n), np.arange(n) % max(sites, 1)
    shared = rng.normal(size=max(sites, 1))[site] * bool(sites)
    positive = rng.random(n) < special.expit(2.5 * x - 1.5 + 1.5 * shared)
    return {"x": x, "site": site, "y": positive * np.exp(1 + 0.5 * x + 0.5 * shared + 0.4 * rng.normal(size=n))}


def test_a_two_part_mean_is_the_chance_times_duans_mean():
    t = spending(1)
    fit = last("fit log(y) ~ x on t using two_part", t=t)
    (a, b), (c, d) = by_term(fit).values(), (row["estimate"] for row in fit["chance"])
    x, y = t["x"][t["y"] > 0], t["y"][t["y"] > 0]
    expected = special.expit(c + d * t["x"]) * np.exp(a + b * t["x"]) * np.mean(y / np.exp(a + b * x))
    found = last("fit log(y) ~ x on t using two_part; smear predict using duan", t=t)
    assert column(found, "estimate") == pytest.approx(expected)
    assert column(found, "observed") == pytest.approx(t["y"])
    assert found["factor"] is None


@pytest.mark.parametrize("fit", ["log(y) ~ x on t using two_part", "y ~ x on t using two_part(gamma)"])
def test_a_two_part_range_has_the_mass_at_zero(fit):
    at, t = np.array([-2.0, 0.5, 2.0, 3.0]), spending(2, 20_000)
    errors = stats.gamma(6) if "gamma" in fit else stats.lognorm(0.4)
    t["y"] = (t["y"] > 0) * np.exp(0.5 * t["x"]) * errors.rvs(20_000, random_state=1)
    found = last(f"fit {fit}; predict on new", t=t, new={"x": at})
    chance, amount = special.expit(2.5 * at - 1.5), errors.dist(*errors.args, scale=np.exp(0.5 * at))
    assert found["estimand"] == "mean"
    assert column(found, "estimate")[1:] == pytest.approx((chance * amount.mean())[1:], rel=0.04)
    for name, share in (("pred_low", 0.025), ("pred_high", 0.975)):
        expected = np.nan_to_num(amount.ppf((share - 1 + chance) / chance))
        assert column(found, name) == pytest.approx(expected, rel=0.08)


@pytest.mark.parametrize(
    "script",
    [
        "fit log(y) ~ x on t using two_part, cluster(site); smear predict at x = 0.6 using duan",
        "fit y ~ x on t using two_part(gamma), cluster(site); predict at x = 0.6",
        "fit sqrt(y) ~ x on t using censored(low = 0), cluster(site); predict at x = 0.6",
    ],
)
def test_clustered_intervals_agree_with_the_jackknife(script):
    """Taken as independent, two parts would give an error a fifth too small."""
    t = spending(3, 1500, 60)
    _, low, high = numbers(script, LIMITS[:3], t=t)[:, 0]
    without = [{name: values[t["site"] != site] for name, values in t.items()} for site in range(60)]
    jackknife = np.std([np.log(numbers(script, LIMITS[:1], t=own)) for own in without]) * np.sqrt(59)
    assert np.log(high / low) / 2 == pytest.approx(1.98 * jackknife, rel=0.06)


@pytest.mark.parametrize(
    ("left", "forward", "inverse"),
    [("y", lambda y: y, lambda y: y), ("log(y)", np.log, np.exp), ("1 / y", np.reciprocal, np.reciprocal)],
)
def test_a_censored_mean_is_of_the_response_as_recorded(left, forward, inverse):
    rng = np.random.default_rng(3)
    x = rng.uniform(0, 4, 2500)
    t = {"x": x, "y": np.clip(np.exp(1 + 0.4 * x + 0.3 * rng.normal(size=len(x))), 3, 9)}
    script = f"fit {left} ~ x on t using censored(low = 3, high = 9)"
    fit, bounds = last(script, t=t), np.sort(forward(np.array([3.0, 9.0])))
    fitted, median, estimate, low, high, new_low, new_high = numbers(
        f"{script}; predict", ("fitted", "median", *LIMITS), t=t
    )
    assert fitted == pytest.approx(np.polyval(list(by_term(fit).values())[::-1], x))
    assert median == pytest.approx(inverse(fitted.clip(*bounds)))
    for row in range(4):
        latent = stats.norm(fitted[row], fit["sigma"])
        inside = integrate.quad(lambda value, latent=latent: inverse(value) * latent.pdf(value), *bounds)[0]
        at_bounds = inverse(bounds) @ [latent.cdf(bounds[0]), latent.sf(bounds[1])]
        assert estimate[row] == pytest.approx(inside + at_bounds, rel=1e-5)
    assert np.all((low >= 3 - 1e-9) & (low <= estimate) & (estimate <= high) & (high <= 9 + 1e-9))
    assert (new_low.min(), new_high.max()) == (3, 9)


def test_a_censored_mean_has_the_error_of_sigma_too():
    def run(seed):
        rng = np.random.default_rng(seed)
        x = rng.uniform(0, 2, 400)
        t = {"x": x, "y": np.maximum(np.exp(x + 2 * rng.normal(size=400)), 1)}
        return numbers("fit log(y) ~ x on t using censored(low = 1); predict at x = 1", LIMITS[:3], t=t)[:, 0]

    runs = np.log([run(seed) for seed in range(60)])
    assert np.mean(runs[:, 2] - runs[:, 1]) / 3.92 == pytest.approx(runs[:, 0].std(ddof=1), rel=0.2)


def test_means_that_miss_because_of_zeros_point_to_two_parts():
    found = last("fit log(expenditure + 1) ~ income + age + owner on creditcard; smear predict by owner")
    assert "using two_part(gamma)" in found["notes"][0]


def test_censored_rows_have_no_residuals_to_smear():
    script = "fit log(dist) ~ speed on cars using censored(high = 120); smear predict using duan"
    assert "a censored row has none" in refusal(script)


@pytest.mark.parametrize("estimator", ["poisson", "negbin"])
def test_limits_for_counts_are_whole_and_cover(estimator):
    rng = np.random.default_rng(5)
    x, years = rng.uniform(0, 3, 3000), rng.uniform(1, 4, 3000)
    y = rng.poisson(years * np.exp(1 + x) * (rng.gamma(4, 1 / 4, 3000) if estimator == "negbin" else 1))
    script = f"fit y ~ x + offset(log(years)) on t using {estimator}; predict"
    low, high = numbers(script, LIMITS[3:], t={"x": x, "years": years, "y": y})
    assert not (low % 1).any()
    assert not (high % 1).any()
    assert 0.945 < np.mean((low <= y) & (y <= high)) < 0.975


def test_a_yes_or_no_response_is_shown_as_a_chance():
    text = shown("fit dist > 40 ~ speed on cars using logistic; predict at speed = 15")
    assert "The chance of dist > 40" in text
    assert "one new value" not in text


@pytest.mark.parametrize("errors", ["", " using hc1", " using cluster(site)"])
@pytest.mark.parametrize("asked", ["smear predict at x = [0.2, 1.8]", "smear predict by site", "predict at x = 1"])
def test_frequencies_give_what_the_rows_written_out_would(asked, errors):
    rng = np.random.default_rng(6)
    x, n = rng.uniform(0, 2, 150), rng.integers(1, 6, 150)
    t = {"x": x, "site": np.arange(150) % 25, "y": np.exp(x + 0.3 * 2**x * rng.normal(size=150)), "n": n}
    written_out = {name: np.repeat(values, n) for name, values in t.items()}
    weighted = numbers(f"fit log(y) ~ x on t weights frequency(n){errors}; {asked}", t=t)
    assert weighted == pytest.approx(numbers(f"fit log(y) ~ x on t{errors}; {asked}", t=written_out), 0.02, nan_ok=True)


def test_sampling_weights_undo_a_sample_that_favours_large_values():
    rng = np.random.default_rng(7)
    x, error = rng.uniform(0, 2, 40_000), 0.7 * rng.normal(size=40_000)
    chance = np.where(error > 0.5, 1, 0.2)
    kept = rng.random(40_000) < chance
    t = {"x": x[kept], "y": np.exp(x + error)[kept], "w": 1 / chance[kept]}
    estimate, *_, low, high = numbers("fit log(y) ~ x on t weights sampling(w); smear predict at x = 1", t=t)[:, 0]
    assert estimate == pytest.approx(np.exp(1 + 0.49 / 2), rel=0.02)
    assert (low, high) == pytest.approx(np.exp(1 + 0.7 * np.array([-1.96, 1.96])), rel=0.06)


def test_averages_follow_the_kind_of_weights():
    rng = np.random.default_rng(8)
    t = {"x": rng.normal(size=40), "g": ["a", "b"] * 20, "pop": rng.integers(50, 900, 40)}
    t["deaths"] = rng.poisson(t["pop"] * np.exp(t["x"] / 2 - 3))
    rate = "fit deaths / pop ~ x + g on t weights pop using poisson"
    found = last(f"{rate}; predict by g", t=t)
    assert column(found, "estimate") == pytest.approx(
        [t["deaths"][at::2].sum() / t["pop"][at::2].sum() for at in (0, 1)]
    )
    assert "Averages are weighted by pop." in found["notes"]

    new = {"x": t["x"], "g": t["g"]}
    found, each = last(f"{rate}; predict on new by g", t=t, new=new), numbers(f"{rate}; predict", t=t)[0]
    assert column(found, "estimate") == pytest.approx([each[::2].mean(), each[1::2].mean()])
    assert "Averages are unweighted, since new has no pop." in found["notes"]

    found = last("fit deaths ~ x on t weights pop; predict by g", t=t)
    assert column(found, "observed") == pytest.approx([t["deaths"][::2].mean(), t["deaths"][1::2].mean()])
    assert "inverse variances" in found["notes"][0]
