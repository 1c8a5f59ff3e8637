"""`ar1`, `hac` and the serial tests along a clock, against R and against their definitions."""

import numpy as np
import pytest
from support import by_term, column, last, refusal, shown

import residql

PANEL = "time year by state on fatalities; fit frate ~ beertax"
HOLES = f"{PANEL} without rows 3, 10, 11, 30"


# R: gls(..., correlation = corAR1(form = ~ time | group), method = "ML"); the last with varFixed(~ I(1 / unemp))
@pytest.mark.parametrize(
    ("script", "rho", "estimates", "errors", "sigma", "aic"),
    [
        (
            "fit level ~ year on lakehuron",
            0.783475,
            [618.29379, -0.02038447],
            [20.30227, 0.01055354],
            1.133914,
            218.4501,
        ),
        (
            "fit Ozone ~ Temp on airquality",
            0.127797,
            [-142.55846, 2.370308],
            [19.93355, 0.2540399],
            23.51706,
            1068.1698,
        ),
        (HOLES, 0.939713, [1.9581695, 0.2247632], [0.1033846, 0.1391295], 0.569155, -31.30392),
        (f"{HOLES} weights unemp", 0.936542, [1.9369753, 0.1772193], [0.0940285, 0.1222988], 1.561557, 10.73300),
    ],
)
def test_ar1_agrees_with_gls(script, rho, estimates, errors, sigma, aic, any_blocks):
    found = last(f"{script} using ar1")
    assert [found["rho"], found["sigma"], found["aic"]] == pytest.approx([rho, sigma, aic], rel=2e-5)
    assert list(by_term(found).values()) == pytest.approx(estimates, rel=2e-5)
    assert list(by_term(found, "std_error").values()) == pytest.approx(errors, rel=2e-5)


def test_ar1_whitens_each_residual_by_the_fitted_row_before(any_blocks):
    fit = "fit Ozone ~ Temp on airquality using ar1"
    model, rows = last(fit), last(f"{fit}; show residuals")
    at, residual = np.array(column(rows, "row")), np.array(column(rows, "residual"))
    white = np.linalg.solve(np.linalg.cholesky(model["rho"] ** np.abs(at[:, None] - at)), residual)
    one_minus_h = 1 - np.array(column(rows, "leverage"))
    assert column(rows, "standardized") == pytest.approx(white / model["sigma"] / np.sqrt(one_minus_h))


def test_ar1_needs_rows_that_follow_one_another():
    assert "too few rows that follow" in refusal("table d: g = 1..9, y = g^2; time row by g; fit y ~ 1 using ar1")


def test_hac_agrees_with_fixest_in_a_panel(any_blocks):
    # R: se(feols(...), vcov = NW(2) ~ state + year, ssc = ssc(adj = TRUE, cluster.adj = FALSE)), which scales by
    # (n - 1) / (n - k) where sandwich::NeweyWest scales by n / (n - k)
    found = by_term(last(f"{HOLES} using hac(2)"), "std_error")
    assert list(found.values()) == pytest.approx(np.array([0.073811853129, 0.081858856264]) * np.sqrt(332 / 331))


@pytest.mark.parametrize("lags", [0, 1, 4, 1000])
def test_hac_weights_each_pair_by_its_distance_on_the_clock(lags, small_blocks):
    rng = np.random.default_rng(lags)
    g, t = np.divmod(rng.permutation(60)[:50], 20)
    y, step = rng.normal(size=50), np.unique(t, return_inverse=True)[1]
    kernel = np.maximum(1 - np.abs(step[:, None] - step) / (lags + 1), 0) * (g[:, None] == g)
    found = last(f"time t by g on d; fit y ~ 1 using hac({lags})", d={"g": g, "t": t, "y": y})
    assert found["coefficients"][0]["std_error"] ** 2 == pytest.approx(
        (y - y.mean()) @ kernel @ (y - y.mean()) / 50 / 49
    )


@pytest.mark.parametrize(
    ("rest", "statistic"),
    [
        ("; test durbin_watson", 0.11415161357),  # R: sum(unlist(tapply(e, state, diff))^2) / sum(e^2)
        ("; test breusch_godfrey(2)", 231.30146715),  # n R^2, with each state's first lags set to 0
        (" | state; test wooldridge", 14.732594947),  # lm(change ~ 0 + lagged change), with vcovCL
        (" | state; test reset", 5.1058768998),  # anova, with dummies
    ],
)
def test_tests_in_a_panel_agree_with_r(rest, statistic, any_blocks):
    assert last(PANEL + rest)["statistic"] == pytest.approx(statistic)


def test_serial_tests_hold_their_size_in_short_series_with_gaps():
    names, rng = ("durbin_watson", "breusch_godfrey(2)", "ljung_box(2)", "runs", "wooldridge"), np.random.default_rng(3)
    g, t = np.divmod(rng.permutation(200)[:170], 5)
    script = "time t by g on d; fit y ~ t; " + "; ".join(f"test {name}" for name in names)
    runs = [residql.run(script, tables={"d": {"g": g, "t": t, "y": rng.normal(size=170)}})[2:] for _ in range(100)]
    p_values = np.sort([[test.value.p_value for test in run] for run in runs], axis=0)
    assert np.abs(p_values - np.linspace(0.005, 0.995, 100)[:, None]).max() < 0.2


@pytest.mark.parametrize("levels", ["| state", "+ state"])
@pytest.mark.parametrize("name", ["breusch_godfrey", "ljung_box", "runs"])
def test_a_level_for_each_short_series_calls_for_wooldridge(levels, name):
    assert "`test wooldridge`" in refusal(f"{PANEL} {levels}; test {name}")


def test_a_test_takes_a_panel_with_no_clock_as_one():
    assert "in order of year within each state" in shown("fit frate ~ beertax on fatalities; test durbin_watson")


def test_a_lagged_response_beside_levels_is_noted():
    assert "Nickell" in shown(f"{PANEL} + lag(frate) | state")
    assert "Nickell" not in shown(f"{PANEL} + lag(frate) | year")
