"""`forecast`, against recursions and variances that are written out here."""

from datetime import date

import numpy as np
import pytest
from scipy import stats
from support import by_term, column, last, refusal

import residql

HURON = "fit level ~ year on lakehuron using ar1"
PANEL = "time year by state on fatalities; fit frate ~ "


def series(n, rho=0.7, seed=0, skewed=False):
    rng = np.random.default_rng(seed)
    z = rng.exponential(size=n) - 1 if skewed else rng.normal(size=n)
    for at in range(1, n):
        z[at] += rho * z[at - 1]
    return z


def numbers(result, *names):
    return np.array(
        [column(result, name) for name in names or ("estimate", "conf_low", "pred_low", "pred_high")], float
    )


def test_ar1_carries_the_last_residual_on():
    # R: the line of gls(level ~ year, correlation = corAR1(), method = "ML"), plus rho^h times the last residual
    found = last(f"{HURON}; forecast 3")
    assert column(found, "year") == [1973, 1974, 1975]
    assert column(found, "estimate") == pytest.approx([579.5359289, 579.1992661, 578.9310854])


@pytest.mark.parametrize(
    "fit", ["y ~ lag(y) + lag(y, 3)", "y ~ before + lag(before, 2)", "y ~ lag(2 * y + 1) + lag(y, 3)"]
)
def test_lags_are_fed_back_and_the_variance_sums_the_squared_responses(fit):
    y = list(series(20_000))
    x = np.column_stack([np.ones(len(y) - 3), y[2:-1], y[:-3]])
    b, (sse,), *_ = np.linalg.lstsq(x, y[3:])
    found = last(f'derive before = lag(y) on d; fit {fit}; forecast 8 with range = "normal"', d={"y": y})
    responses = [0, 0, 1]
    for _ in range(8):
        y.append(b @ [1, y[-1], y[-3]])
        responses.append(b[1:] @ [responses[-1], responses[-3]])
    reach = 1.96 * np.sqrt(sse / len(x) * np.cumsum(np.square(responses[2:-1])))
    assert column(found, "estimate") == pytest.approx(y[-8:])
    assert numbers(found, "pred_high")[0] - y[-8:] == pytest.approx(reach, rel=2e-3)
    assert column(found, "step") == list(range(1, 9))


def test_a_logged_mean_is_smeared_over_every_error_to_come():
    z = 0.3 * series(3000, skewed=True)
    fit, d = "fit log(y) ~ lag(log(y)) on d", {"y": np.exp(z)}
    (a, b), found = by_term(last(fit, d=d)).values(), last(f"{fit}; forecast 6", d=d)
    residuals, medians = z[1:] - a - b * z[:-1], [z[-1]]
    for _ in range(6):
        medians.append(a + b * medians[-1])
    factors = np.cumprod([np.exp(b**back * residuals).mean() for back in range(6)])
    assert column(found, "median") == pytest.approx(np.exp(medians[1:]))
    assert column(found, "estimate") == pytest.approx(np.exp(medians[1:]) * factors, rel=0.015)


def test_with_nothing_to_feed_back_it_is_smear_predict():
    fit, new = (
        "fit log(passengers) ~ date + month(date) on airpassengers",
        {"date": [date(1961, 1, 1), date(1961, 2, 1)]},
    )
    found, plain = last(f"{fit}; forecast 2"), last(f"{fit}; smear predict on new", new=new)
    assert numbers(found) == pytest.approx(numbers(plain))
    assert found["rows"][0].keys() == plain["rows"][0].keys()
    assert column(found, "note") == [None, None]


@pytest.mark.parametrize("left", ["I(level - lag(level))", "change"])
def test_a_model_of_changes_feeds_back_the_level(left):
    start = "derive change = level - lag(level) on lakehuron"
    levels = column(last(f"{start}; fit level ~ lag(level); forecast 4"), "estimate")
    changes = column(last(f"{start}; fit {left} ~ lag(level); forecast 4"), "estimate")
    assert changes[1:] == pytest.approx(np.diff(levels))


def test_a_lag_on_another_scale_is_simulated():
    rng, y = np.random.default_rng(1), [1.0]
    for _ in range(4000):
        y.append(1 + 0.8 * abs(y[-1] - 1) + rng.normal())
    fit, d = "fit y ~ abs(lag(y) - 1) on d", {"y": y}
    model, found, paths = last(fit, d=d), last(f"{fit}; forecast 5", d=d), np.full(200_000, y[-1])
    a, b = by_term(model).values()
    for _ in range(5):
        paths = a + b * np.abs(paths - 1) + rng.normal(0, model["sigma"], len(paths))
    assert found["rows"][-1]["estimate"] == pytest.approx(paths.mean(), abs=0.04)
    assert numbers(found, "pred_low", "pred_high")[:, -1] == pytest.approx(np.quantile(paths, [0.025, 0.975]), abs=0.2)


def test_a_chance_follows_its_markov_chain():
    y = series(500) > 0
    up, stay = y[1:][~y[:-1]].mean(), y[1:][y[:-1]].mean()
    chances = [float(y[-1])]
    for _ in range(4):
        chances.append(chances[-1] * stay + (1 - chances[-1]) * up)
    found = last("fit y ~ lag(y) on d using logistic; forecast 4", d={"y": y})
    assert column(found, "estimate") == pytest.approx(chances[1:], abs=0.015)


def test_counts_are_fed_back_as_counts():
    y = np.random.default_rng(2).poisson(np.exp(1.5 + 0.3 * series(600)))
    fit, d = "fit y ~ log(lag(y) + 1) on d using poisson", {"y": y}
    model, found = last(fit, d=d), last(f"{fit}; forecast 2", d=d)
    (a, b), dispersion = by_term(model).values(), model["sigma"] ** 2
    first, counts = np.exp(a + b * np.log(y[-1] + 1)), np.arange(200)
    shares = stats.nbinom.pmf(counts, first / (dispersion - 1), 1 / dispersion)
    assert column(found, "estimate") == pytest.approx([first, shares @ np.exp(a + b * np.log(counts + 1))], rel=2e-3)
    assert all(value % 1 == 0 for value in column(found, "pred_high"))


@pytest.mark.parametrize("fit", ["y ~ t + lag(y)", "y ~ t using ar1"])
def test_ranges_widen_and_cover(fit):
    covered = []
    for seed in range(40):
        y = series(100, 0.8, seed)
        found = last(f"time t on d; fit {fit}; forecast 12", d={"t": np.arange(100), "y": y})
        (low, high), ahead = numbers(found, "pred_low", "pred_high"), np.arange(1, 13)
        truth = stats.norm(y[-1] * 0.8**ahead, np.sqrt((1 - 0.64**ahead) / 0.36))
        covered.append(truth.cdf(high) - truth.cdf(low))
        assert (np.diff(high - low)[:5] > 0).all()
    assert np.mean(covered, axis=0) == pytest.approx(0.945, abs=0.025)


def test_each_series_goes_on_from_its_own_end():
    d = {
        "g": list("aaaaabbbb"),
        "t": [1, 2, 3, 4, 5, 1, 2, 3, 4],
        "y": [1.0, 3, 2, 5, 4, 9, 7, 8, 6],
        "k": [0] * 5 + [1] * 4,
    }
    fit = "time t by g on d; fit y ~ lag(y) + k"
    (a, b, c), found = by_term(last(fit, d=d)).values(), last(f"{fit}; forecast 2", d=d)
    assert list(zip(column(found, "g"), column(found, "t"), strict=True)) == [("a", 6), ("a", 7), ("b", 5), ("b", 6)]
    first = [a + b * 4, a + b * 6 + c]
    assert column(found, "estimate") == pytest.approx([first[0], a + b * first[0], first[1], a + b * first[1] + c])


def test_absorbed_levels_forecast_as_their_dummies_do():
    absorbed, dummies = (last(f'{PANEL}lag(frate) {sign} state; forecast 3 with range = "normal"') for sign in "|+")
    assert numbers(absorbed) == pytest.approx(numbers(dummies))
    assert 'year "1989" was not in the fit' in refusal(f"{PANEL}lag(frate) | year; forecast 1")


def test_a_table_gives_the_predictors_by_time_and_group_or_in_order():
    fit = f"{PANEL}beertax + lag(beertax)"
    a, b, c = by_term(last(fit)).values()
    keyed = {"state": ["al", "al", "al"], "year": [1990, 1988, 1989], "beertax": [2.0, 99, 1], "frate": [7.0, 0, 6]}
    found = last(f"{fit}; forecast 2 on new", new=keyed)
    assert (found["rows"][1]["estimate"], column(found, "observed")) == (pytest.approx(a + 2 * b + c), [6, 7])
    shared = last(f"{fit}; forecast 2 on new", new={"beertax": [1.0, 2]})
    assert column(shared, "estimate")[1::2] == pytest.approx([a + 2 * b + c] * 48)


def test_rows_held_out_by_where_are_forecast_without_their_response():
    fit = "fit level ~ lag(level) on lakehuron where year <= 1960"
    (a, b), found = by_term(last(fit)).values(), last(f"{fit}; forecast 2")
    first, second = found["rows"]
    assert (first["year"], first["observed"]) == (1961, 578.25)
    assert second["estimate"] == pytest.approx(a + b * first["estimate"])


@pytest.mark.parametrize("fit", [HURON, "fit log(level) ~ year + lag(log(level)) on lakehuron"])
def test_a_loaded_model_takes_its_history_from_a_table(fit, tmp_path):
    wanted = residql.run(f'{fit}; save to "m.rqm"; forecast 3', files=tmp_path)[-1].to_dict()
    assert numbers(last('load "m.rqm"; forecast 3 on lakehuron', tmp_path)) == pytest.approx(numbers(wanted))
    assert "holds no rows" in refusal('load "m.rqm"; forecast 3', tmp_path)


@pytest.mark.parametrize(
    ("script", "said"),
    [
        (f"{PANEL}beertax; forecast 2", "needs `beertax` at year 1989"),
        (f"{PANEL}lag(beertax, 2); forecast 3", "`forecast 2` goes as far"),
        (f"{PANEL}beertax; table f: year = [1989], beertax = [1]; forecast 2 on f", "at year 1990, and f gives none"),
        (f"{PANEL}beertax; table f: year = [1989, 1989], beertax = 1..2; forecast 1 on f", "more than one row"),
        (f"{PANEL}year; forecast 2 on cars", "none of the columns"),
        ("fit frate ~ year on fatalities; forecast 2", "time year by state"),
        ("table d: t = 1..9, y = t^2; fit y ~ t; forecast 1", "type `time t` first"),
        ("fit I(level > 579) ~ lag(level) on lakehuron; forecast 2", "gives no value of level"),
        (f"{HURON}; forecast 0", "from 1 to 1,000"),
        (f"{HURON}; forecast level", "the number of steps"),
    ],
)
def test_what_cannot_be_forecast_is_refused(script, said):
    assert said in refusal(script)


def test_a_simulated_range_allows_for_understated_persistence_as_a_linear_one_does():
    d = {"t": np.arange(100), "y": 1_000 + series(100, 0.9)}
    exact, simulated = (
        numbers(last(f"time t on d; fit y ~ t + {term}; forecast 12", d=d), "pred_low", "pred_high")
        for term in ("lag(y)", "sqrt(lag(y))")
    )
    assert 0.95 < np.ptp(simulated[:, -1]) / np.ptp(exact[:, -1]) < 1.2


def test_a_logged_mean_far_ahead_is_not_raised_by_the_error_of_its_drift():
    rng, ratios = np.random.default_rng(0), []
    for steps in (rng.permutation(np.resize([-0.32, -0.28, 0.28, 0.32], 48)) for _ in range(10)):
        for drift in np.array([-1, 1]) * 0.3 / np.sqrt(48):  # its error, at one standard error either way
            y = np.exp(np.append(0, steps + drift).cumsum())
            mean = column(last("fit log(y) ~ offset(lag(log(y))) on d; forecast 12", d={"y": y}), "estimate")
            ratios.append(mean[-1] / y[-1] / np.exp(12 * 0.09 / 2))
    assert np.mean(ratios) == pytest.approx(1, abs=0.05)  # 1.13 if the drift is taken as known


def test_paths_that_run_away_leave_no_mean_but_a_range():
    rng, y = np.random.default_rng(0), [1.0]
    for error in rng.normal(0, 0.2, 100):
        y.append(np.exp(0.3 * np.log(y[-1]) + 0.35 * (y[-1] - 1) + error))
    rows = last("fit log(y) ~ lag(y) on d; forecast 200", d={"y": y})["rows"]
    assert all(row["estimate"] is None or row["estimate"] < 1e5 for row in rows)
    assert all(row["pred_low"] is not None for row in rows)
