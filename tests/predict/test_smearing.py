"""`smear predict`, against sums over every residual and against simulations with a known mean."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special
from support import column, last, refusal

import residql
from residql.model.sample import in_sample
from residql.predict.predictor import predictor_of
from residql.predict.totals import worst_miss
from residql.words import number, p_value


def line(x, t):
    """Least squares: the line as a function, and its residuals."""
    fit = np.polynomial.Polynomial.fit(x, t, 1)
    return fit, t - fit(x)


def fan(rng, n):
    """Data whose log-scale SD rises from 0.4 to 1.2."""
    x = rng.uniform(1, 10, n)
    return {"x": x, "y": np.exp(0.2 * x + 0.35 * 1.13**x * rng.normal(size=n))}


def fan_mean(x):
    return np.exp(0.2 * x + (0.35 * 1.13**x) ** 2 / 2)


def test_duan_and_lognormal_agree_with_r():
    # R: m <- lm(log(dist) ~ speed, cars); mean(exp(resid(m))); exp(predict(m, new) + sigma(m)^2 / 2)
    script = "fit log(dist) ~ speed on cars; smear predict at speed = 21 using"
    duan, lognormal = last(f"{script} duan"), last(f"{script} lognormal")
    assert duan["factor"] == pytest.approx(1.0928172)
    assert column(duan, "estimate") + column(lognormal, "estimate") == pytest.approx([73.769946, 74.574447])


SCALES = {
    "log(y)": (np.log, np.exp),
    "log10(y + 1)": (lambda y: np.log10(y + 1), lambda t: 10**t - 1),
    "-log2(y)": (lambda y: -np.log2(y), lambda t: 2**-t),
    "log1p(y)": (np.log1p, np.expm1),
    "log(30 - y)": (lambda y: np.log(30 - y), lambda t: 30 - np.exp(t)),
    "sqrt(y)": (np.sqrt, np.square),
    "cbrt(y - 4)": (lambda y: np.cbrt(y - 4), lambda t: t**3 + 4),
    "y^0.25": (lambda y: y**0.25, lambda t: t**4),
    "1/y": (np.reciprocal, np.reciprocal),
    "asinh(y)": (np.arcsinh, np.sinh),
    "logit(y / 30)": (lambda y: special.logit(y / 30), lambda t: 30 * special.expit(t)),
    "boxcox(y, -0.5)": (lambda y: 2 - 2 * y**-0.5, lambda t: (1 - t / 2) ** -2),
    "sqrt(log(y))": (lambda y: np.sqrt(np.log(y)), lambda t: np.exp(t**2)),
}


@pytest.mark.parametrize("n", [60, 2_500], ids=["every residual", "binned residuals"])
@pytest.mark.parametrize("left", SCALES)
def test_duan_is_the_average_over_every_residual(left, n, any_blocks):
    rng, (forward, inverse) = np.random.default_rng(1), SCALES[left]
    x = rng.uniform(0, 1, n)
    y = (4 + x) * rng.uniform(0.7, 1.4, n)
    fit, residuals = line(x, forward(y))
    found = residql.run(f"fit {left} ~ x on d; smear predict using duan", tables={"d": {"x": x, "y": y}})[-1].table
    some = slice(None, None, n // 60)
    expected = inverse(fit(x[some])[:, None] + residuals).mean(axis=1)
    assert found["estimate"].to_numpy()[some] == pytest.approx(expected, rel=1e-6)
    assert found["median"].to_numpy() == pytest.approx(inverse(fit(x)))
    assert ((found["conf_low"] < found["estimate"]) & (found["estimate"] < found["conf_high"])).all()


def test_a_root_is_clipped_at_zero_and_says_how_often():
    rng = np.random.default_rng(2)
    x = rng.uniform(0, 3, 2_000)
    root = np.maximum(x + rng.normal(size=len(x)), 0)
    fit, residuals = line(x, root)
    smeared = fit(x)[:, None] + residuals
    found = last("fit sqrt(y) ~ x on d; smear predict using duan", d={"x": x, "y": root**2})
    assert column(found, "estimate") == pytest.approx((np.maximum(smeared, 0) ** 2).mean(axis=1), rel=1e-5)
    assert f"{100 * (smeared < 0).mean():.2g}% of the smeared values" in " ".join(found["notes"])


def test_weighted_rows_are_smeared_by_their_own_spread():
    rng, n = np.random.default_rng(3), 200
    x, w = rng.uniform(1, 10, n), rng.uniform(0.5, 4, n)
    t = 2 + 0.2 * x + 0.4 * rng.choice([-1, 1], n) / np.sqrt(w)
    fitted = np.polyval(np.polyfit(x, t, 1, w=np.sqrt(w)), x)
    expected = np.sinh(fitted[:, None] + (t - fitted) * np.sqrt(w / w[:, None])).mean(axis=1)
    found = last("fit asinh(y) ~ x on d weights w; smear predict", d={"x": x, "w": w, "y": np.sinh(t)})
    assert found["method"] == "variance" and column(found, "estimate") == pytest.approx(expected, rel=1e-6)


def test_a_spread_for_each_group_is_that_groups_sd():
    rng = np.random.default_rng(4)
    t = rng.normal(size=(2, 80)) * [[0.3], [1.0]]
    centres, sds = t.mean(axis=1, keepdims=True), t.std(axis=1, ddof=1, keepdims=True)
    expected = np.exp(centres + sds * ((t - centres) / sds).ravel()).mean(axis=1)
    d = {"g": np.repeat(["a", "b"], 80), "y": np.exp(t.ravel())}
    found = last('fit log(y) ~ g on d; smear predict at g = ["a", "b"]', d=d)
    assert column(found, "estimate") == pytest.approx(expected, rel=1e-4)
    assert found["factor"] is None and "follows g" in found["notes"][0]
    ranges = [np.log(row["pred_high"] / row["pred_low"]) for row in found["rows"]]
    assert ranges[1] / ranges[0] == pytest.approx(sds[1, 0] / sds[0, 0], rel=0.02)


@pytest.mark.parametrize("using", ["", "using hc3", "using variance(x)", "using huber"])
def test_the_default_finds_the_mean_where_one_factor_cannot(using):
    x, d = np.array([2.0, 9]), fan(np.random.default_rng(5), 40_000)  # more than the sample holds
    script = f"fit log(y) ~ x on d {using}; smear predict at x = [2, 9]"
    found = last(script, d=d)
    assert found["method"] == "variance" and column(found, "estimate") == pytest.approx(fan_mean(x), rel=0.03)
    assert (abs(column(last(f"{script} using duan", d=d), "estimate") / fan_mean(x) - 1) > 0.15).all()


def test_the_default_is_duan_for_an_even_spread(costs):
    found = last("fit log(cost) ~ x + plan on d; smear predict at x = 3", d=costs)
    assert found["method"] == "duan" and found["factor"] == pytest.approx(np.exp(0.5**2 / 2), rel=0.03)


def test_a_smooth_is_smeared_like_any_fit():
    rng = np.random.default_rng(6)
    x = rng.uniform(0, 6, 3_000)
    d = {"x": x, "y": np.exp(np.sin(x) + 0.6 * rng.normal(size=len(x)))}
    found = last("fit log(y) ~ smooth(x) on d; smear predict at x = [1.5, 4.5]", d=d)
    assert column(found, "estimate") == pytest.approx(np.exp(np.sin([1.5, 4.5]) + 0.18), rel=0.06)


def test_the_interval_counts_the_error_of_the_factor():
    """With no predictors the estimate is the sample mean, whose standard error is known."""
    y = np.exp(1.2 * np.random.default_rng(7).normal(size=20_000))
    row = last("fit log(y) ~ 1 on d; smear predict", d={"y": y})["rows"][0]
    assert row["estimate"] == pytest.approx(y.mean())
    assert (row["conf_high"] - row["conf_low"]) / 2 == pytest.approx(1.96 * y.std() / np.sqrt(len(y)), rel=0.02)


@pytest.mark.parametrize("script", ["cluster(id); smear predict", 'random(id); smear predict with group = "new"'])
def test_repeated_rows_add_no_precision_once_they_are_grouped(script):
    rng = np.random.default_rng(8)
    y = np.exp(0.7 * rng.normal(size=500)).repeat(4) * rng.uniform(0.99, 1.01, 2_000)
    row = last(f"fit log(y) ~ 1 on d using {script}", d={"y": y, "id": np.arange(2_000) // 4})["rows"][0]
    assert (row["conf_high"] - row["conf_low"]) / 2 == pytest.approx(1.96 * y.std() / np.sqrt(500), rel=0.05)


def test_intervals_cover_the_mean_of_a_fan_in_small_samples():
    rng, true, covered = np.random.default_rng(9), fan_mean(np.array([2, 5.5, 9])), []
    for _ in range(200):
        found = last("fit log(y) ~ x on d; smear predict at x = [2, 5.5, 9]", d=fan(rng, 40))
        covered.append((column(found, "conf_low") < true) & (true < column(found, "conf_high")))
    assert 0.92 <= np.mean(covered) <= 0.985


def test_a_handful_of_rows_still_knows_the_mean_better_than_one_value():
    script = "table t: x = 1..7, y = [2, 5, 7, 6, 9, 12, 11]; fit log(y) ~ x; smear predict at x = 4"
    (row,) = last(script)["rows"]
    assert np.log(row["conf_high"] / row["conf_low"]) < 0.6 * np.log(row["pred_high"] / row["pred_low"])


def test_means_that_miss_the_data_say_so_first():
    rng = np.random.default_rng(10)
    x = rng.uniform(-3, 3, 2_000)
    d = {"x": x, "y": np.exp(x + 0.3 * x**2 + 0.2 * rng.normal(size=len(x)))}
    first = last("fit log(y) ~ x on d; smear predict at x = 0", d=d)["notes"][0]
    assert first.startswith("No smearing method matches") and "using poisson, hc3" in first


@pytest.mark.parametrize("left", ["log(y + 1)", "log(y + 100)", "sqrt(y)", "asinh(y)"])
def test_on_costs_with_many_zeros_the_default_adds_up_or_says_that_it_does_not(left):
    rng, n = np.random.default_rng(11), 5_000
    x = rng.uniform(0, 1, n)
    y = np.exp(4 + x + 1.3 * rng.normal(size=n)) * (rng.random(n) < 0.2 + 0.7 * x)
    found = last(f"fit {left} ~ x on d; smear predict", d={"x": x, "y": y})
    matches = np.mean(column(found, "estimate")) == pytest.approx(y.mean(), abs=2 * y.std() / np.sqrt(n))
    assert matches or found["notes"][0].startswith("No smearing method matches")


def test_there_is_no_mean_near_a_pole():
    said = refusal("fit 1/dist ~ speed on cars; smear predict")
    assert "does not exist" in said and "median" in said and "using gamma" in said
    near, far = last("fit 1/mpg ~ wt on mtcars; smear predict at wt = [-0.3, 3] using duan")["rows"]
    assert near["estimate"] is None and "no mean" in near["note"] and far["estimate"] > far["median"]


def test_a_mean_clipped_to_zero_says_why_it_has_no_interval():
    (row,) = last("fit sqrt(dist) ~ speed on cars; smear predict at speed = -50")["rows"]
    assert (row["estimate"], row["conf_high"]) == (0, None) and "no interval" in row["note"]


def test_a_derived_log_is_refused_with_the_fit_to_use():
    assert "`fit log(dist) ~ speed on cars`" in refusal("derive t = log(dist) on cars; fit t ~ speed; smear predict")


def test_a_filter_on_the_response_is_named():
    notes = last("fit log(dist) ~ speed on cars where dist > 10; smear predict at speed = 15")["notes"]
    assert any("dist > 10" in note for note in notes)


@pytest.mark.parametrize("fit", ["dist ~ speed", "dist ~ speed using gamma", "dist ~ speed using poisson, hc3"])
def test_a_fit_that_is_a_mean_is_left_alone(fit):
    plain, smeared = (last(f"fit {fit} on cars; {verb}")["rows"] for verb in ("predict", "smear predict"))
    assert plain == smeared


@given(st.integers(0, 10_000), st.sampled_from(["log(y)", "sqrt(y)", "cbrt(y)"]), st.sampled_from([1e-6, 1e6]))
def test_means_and_limits_follow_a_change_of_units(seed, left, unit):
    d, script = fan(np.random.default_rng(seed), 60), f"fit {left} ~ x on d; smear predict at x = 5"
    (row,), (scaled,) = last(script, d=d)["rows"], last(script, d=d | {"y": d["y"] * unit})["rows"]
    for name in ("estimate", "conf_low", "conf_high"):
        assert scaled[name] / unit == pytest.approx(row[name], rel=1e-4)


def test_a_doubtful_spread_is_worded_so_as_not_to_contradict_check():
    rng, doubtful = np.random.default_rng(12), 0
    tables = [{"x": (x := rng.uniform(1, 10, 60)), "y": np.exp(rng.normal(x / 5, 0.4 + x / 30))} for _ in range(20)]
    scripts = [("fit log(y) ~ x on d", {"d": d}) for d in tables]
    for script, own_tables in [*scripts, ("fit log(Volume) ~ log(Girth) + log(Height) on trees", {})]:
        _, check, means = (
            own.to_dict() for own in residql.run(f"{script}; check variance; smear predict", tables=own_tables)
        )
        (finding,), (reason,) = check["findings"], [note for note in means["notes"] if "smearing," in note]
        assert f"(p {p_value(finding['p_value'])})" in reason
        if finding["verdict"] == "ok":
            assert "spread follows" not in reason
            doubtful += "may follow" in reason
    assert doubtful


@pytest.mark.parametrize(("levels", "each"), [(100, 100), (400, 100)], ids=["all rows", "a sample"])
def test_every_one_of_many_levels_gets_its_spread(levels, each):
    rng = np.random.default_rng(13)
    g, sd = rng.integers(0, levels, levels * each), rng.uniform(0.2, 1.2, levels)
    found = last("fit log(y) ~ factor(g) on d; smear predict by g", d={"g": g, "y": np.exp(rng.normal(0, sd[g]))})
    true = np.exp(sd**2 / 2)
    assert np.mean((column(found, "conf_low") < true) & (true < column(found, "conf_high"))) > 0.9


def test_rows_that_the_model_overshoots_do_not_get_a_runaway_mean():
    rng, n = np.random.default_rng(14), 2_000
    a, b, c = rng.lognormal(0, 0.4, (3, n))
    t = 0.3 * (a + b + c) + rng.normal(0, 0.05 * (a + b + c))
    a[:3], b[:3], c[:3] = 5, 5, 5
    found = last("fit log(y) ~ a + b + c on d; smear predict", d={"a": a, "b": b, "c": c, "y": np.exp(t)})
    assert max(row["estimate"] / row["median"] for row in found["rows"]) < 1.25


def test_totals_are_those_of_every_row_and_not_of_a_sample():
    rng, n = np.random.default_rng(15), 200_000
    x = rng.uniform(0, 1, n)
    y = np.exp(x + rng.normal(0, 0.3, n) + 6 * (rng.random(n) < 2e-4))
    found = residql.run("fit log(y) ~ x on d; smear predict", tables={"d": {"x": x, "y": y}})[-1]
    assert found.value.warning is None and "nearer to the data" not in found.value.reason
    assert found.table["estimate"].mean() == pytest.approx(y.mean(), rel=0.02)
    y *= np.exp(4 * (x - 0.5) ** 2)
    warning = residql.run("fit log(y) ~ x on d; smear predict using lognormal", tables={"d": {"x": x, "y": y}})[
        -1
    ].value.warning
    assert f"the data average {number(y.mean())}" in warning


def test_pooled_means_that_add_up_overall_still_miss_where_the_spread_differs():
    rng = np.random.default_rng(12)
    x, wide = rng.normal(size=3000), rng.random(3000) < 0.3
    session = residql.Session(tables={"d": {"x": x, "g": wide, "y": np.exp(x / 4 + rng.normal(0, 0.3 + 0.6 * wide))}})
    session.run("fit log(y) ~ x + g on d as m")
    model = session.workspace.models["m"]
    pooled = predictor_of(model, mean=True, method="duan")
    found = predictor_of(model, mean=True).smearing.spread

    def means(fitted):
        return pooled.estimates(fitted.block)

    assert not worst_miss(model, means).fails
    assert worst_miss(model, means, found).where == "where the residual spread is narrow"
    assert worst_miss(model, means, found).fails


def test_a_spread_that_only_the_sample_shows_is_dropped():
    rng, n = np.random.default_rng(13), 200_000
    x, sampled = rng.uniform(-1, 1, n), in_sample(np.arange(1, n + 1), n)
    sd = 0.4 * np.exp(x * np.where(sampled, 0.09, -0.01))
    found = last("fit log(y) ~ x on d; smear predict at x = 1", d={"x": x, "y": np.exp(x + rng.normal(0, sd))})
    assert found["method"] == "duan"
    assert "not in all the rows" in found["reason"]


@pytest.mark.parametrize("made", ["fit log(y) ~ x + g on d", "audit log(y) ~ f vs g on d"])
def test_under_a_very_uneven_spread_chance_keeps_the_method_and_seldom_warns(made):
    rng, sds, warned = np.random.default_rng(1), np.array([0.2, 0.5, 1.4]), 0
    for _ in range(25):
        g, x = rng.integers(0, 3, 300), rng.uniform(0, 3, 300)
        f = 1 + 0.8 * x + 0.2 * g
        d = {"x": x, "g": np.array(list("abc"))[g], "f": f, "y": np.exp(rng.normal(f, sds[g]))}
        found = residql.run(f"{made}; smear predict by g", tables={"d": d})[-1].value
        assert found.method == "variance"
        warned += found.warning is not None
    assert warned <= 2 * made.startswith("audit")


@pytest.mark.parametrize("driver", ["g", "I(1 * wide)"])
def test_a_spread_is_that_of_the_population_when_rows_were_sampled_by_their_response(driver):
    rng, n, sds = np.random.default_rng(16), 100_000, np.array([0.5, 0.9])
    wide, z = rng.integers(0, 2, n), rng.normal(size=n)
    chance = np.where((wide == 1) & (np.abs(z) < 0.6), 0.5, 0.125)  # so the sample's two spreads look alike
    every = {"wide": wide, "g": np.array(["a", "b"])[wide], "y": np.exp(sds[wide] * z), "w": 1 / chance}
    kept = rng.random(n) < chance
    d = {name: values[kept] for name, values in every.items()}
    found = last(f"fit log(y) ~ {driver} on d weights sampling(w); smear predict by g", d=d)
    assert column(found, "estimate") == pytest.approx(np.exp(sds**2 / 2), rel=0.025)


@pytest.mark.parametrize("left", ["y", "log(y)"])
@pytest.mark.parametrize("asked", ["predict", "smear predict", "smear predict by g"])
def test_an_audited_mean_has_no_interval(left, asked):
    rng = np.random.default_rng(17)
    f = rng.uniform(3, 4, 200)
    d = {"f": f, "g": f > 3.5, "y": (np.exp if left != "y" else np.abs)(rng.normal(f, 0.3))}
    row = last(f"audit {left} ~ f on d; {asked}", d=d)["rows"][0]
    assert (row["conf_low"], row["conf_high"]) == (None, None)
    assert "the outside model's own error is unknown" in row["note"] and "undefined" not in row["note"]
    assert "by" in asked or row["pred_low"] < row["estimate"] < row["pred_high"]
