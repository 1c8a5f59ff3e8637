"""A model on other rows, and audits of outside predictions."""

import numpy as np
import polars as pl
import pytest
from drawing import by_row, panel
from scipy import special, stats
from support import last, refusal

import residql

FIT = "fit y ~ x + g on old; "


def rows(seed, count=500):
    random = np.random.default_rng(seed)
    x, g, h = random.normal(size=count), random.choice(list("abc"), count), random.choice(list("uvw"), count)
    mean = x + (g == "b")
    return pl.DataFrame({"x": x, "g": g, "h": h, "mean": mean, "y": mean + random.normal(size=count)})


OLD, NEW = rows(1, 1000), rows(3)


def shifted(by, table=NEW):
    return table.with_columns(y=pl.col("y") + by)


def findings(script, **tables):
    result = last(script, **tables)
    return result["problems"], {finding["concern"]: finding for finding in result["findings"]}


def test_the_overall_statistic_allows_for_the_fits_own_error(any_blocks):
    old, new = OLD[:40], shifted(1.0, NEW[:60]).with_columns(y=pl.col("mean") + 1 + (pl.col("y") - pl.col("mean")) / 9)
    x, later = (np.column_stack([np.ones(len(own)), own["x"]]) for own in (old, new))
    beta, (sse,), *_ = np.linalg.lstsq(x, old["y"].to_numpy())
    centre = later.mean(axis=0)
    error = np.sqrt(sse / 38 * (1 / 60 + centre @ np.linalg.inv(x.T @ x) @ centre))
    t = (new["y"].to_numpy() - later @ beta).mean() / error
    bias = findings("fit y ~ x on old; check bias on new", old=old, new=new)[1]["bias"]
    assert (bias["statistic"], bias["p_value"]) == pytest.approx((t, 2 * stats.t.sf(abs(t), 38)))


@pytest.mark.parametrize(
    ("change", "concern", "variables"),
    [
        (pl.lit(0.4), "bias", []),
        (0.7 * (pl.col("g") == "c"), "groups", ["g"]),
        (0.7 * (pl.col("h") == "u"), "groups", ["h"]),
        (0.4 * pl.col("x"), "linearity", ["x"]),
        (0.8 * (pl.int_range(pl.len()) > 333), "drift", []),
        (0.6 * (pl.col("y") - pl.col("mean")), "coverage", []),
    ],
)
def test_each_change_is_named_first_and_its_fix_runs(change, concern, variables):
    tables = {"old": OLD, "new": shifted(change)}
    problems, found = findings(FIT + "check residuals on new", **tables)
    assert (problems[0], found[concern]["variables"]) == (concern, variables)
    assert last(FIT + found[concern]["fix"], **tables)["n"] == 500
    assert not last(FIT + "expect no problems on new", **tables)["passed"]


def test_like_rows_seldom_raise_an_alarm():
    alarms = [
        not last(FIT + "expect no problems on new", old=rows(seed, 60), new=rows(seed + 100))["passed"]
        for seed in range(40)
    ]
    assert sum(alarms) <= 4


def test_a_column_that_was_always_left_out_is_only_a_note():
    old, new = (shifted(1.0 * (pl.col("h") == "u"), own) for own in (OLD, NEW))
    problems, found = findings(FIT + "check residuals on new", old=old, new=new)
    assert (problems, found["groups"]["verdict"]) == ([], "note")
    assert findings(FIT + "check residuals on new vs h", old=old, new=new)[0] == ["groups"]


def test_coverage_counts_the_rows_inside_predicts_own_ranges(any_blocks):
    ranges = residql.run(FIT + "predict on new", {"old": OLD, "new": NEW})[-1].table
    inside = ((ranges["pred_low"] <= NEW["y"]) & (NEW["y"] <= ranges["pred_high"])).mean()
    assert findings(FIT + "check coverage on new", old=OLD, new=NEW)[1]["coverage"]["effect"] == pytest.approx(inside)


def test_new_levels_and_far_values_are_counted():
    place = pl.int_range(pl.len())
    new = NEW.with_columns(
        g=pl.when(place < 50).then(pl.lit("new")).otherwise("g"), x=pl.when(place >= 475).then(9).otherwise(0.1)
    )
    unlike = findings(FIT + "check extrapolation on new", old=OLD, new=new)[1]["extrapolation"]
    assert (unlike["verdict"], unlike["effect"]) == ("problem", 0.15)
    assert '"new" was not in the fit (50 rows)' in unlike["message"]


def test_a_predictor_that_has_gone_missing_fails_the_gate():
    new = NEW.with_columns(x=pl.when(pl.int_range(500) % 2 == 0).then("x"))
    assert "missing in 250 rows" in last(FIT + "expect no problems on new", old=OLD, new=new)["message"]


def test_a_wild_row_is_named_and_hides_no_shift():
    new = shifted(0.4 - 1e6 * (pl.int_range(500) == 7))
    problems, found = findings(FIT + "check residuals on new", old=OLD, new=new)
    assert (problems, found["outliers"]["rows"]) == (["bias", "outliers"], [8])
    assert "above its prediction" in found["bias"]["message"]


def test_later_dates_are_no_problem():
    dated = OLD.with_columns(day=np.datetime64("2020-01-01") + np.arange(1000))
    problems, found = findings("fit y ~ x + g + day on a; check residuals on b", a=dated[:800], b=dated[800:])
    assert (problems, found["extrapolation"]["verdict"]) == ([], "note")


@pytest.mark.parametrize(
    ("fit", "draw"),
    [
        ("y ~ x + g using logistic", lambda r, m: r.logistic(size=len(m)) < m),
        ("y ~ x + g using negbin", lambda r, m: r.poisson(r.gamma(3, np.exp(m) / 3))),
        ("y ~ x + g using censored(low = 0)", lambda r, m: np.maximum(m + r.normal(size=len(m)), 0)),
        ("log(y) ~ x + g using two_part", lambda r, m: r.lognormal(size=len(m)) * (r.logistic(size=len(m)) < m)),
        ("y ~ x | g", lambda r, m: m + r.normal(size=len(m))),
        ("y ~ x + g using ar1", lambda r, m: m + r.normal(size=len(m))),
    ],
)
def test_a_loaded_model_of_any_family_is_judged_as_before(fit, draw, tmp_path):
    random = np.random.default_rng(3)
    old, like, moved = (
        own.with_columns(y=draw(random, own["mean"].to_numpy() + by)) for own, by in ((OLD, 0), (NEW, 0), (NEW, 0.8))
    )
    checks, tables = "check residuals on like; check residuals on moved", {"like": like, "moved": moved}
    before = residql.run(f'fit {fit} on old; save to "m.rqm"; {checks}', {"old": old, **tables}, tmp_path)[2:]
    after = residql.run(f'load "m.rqm"; {checks}; report on moved to "r.html"', tables, tmp_path)[1:3]
    assert [result.to_dict()["problems"][:1] for result in before] == [[], ["bias"]]
    assert [result.to_dict()["findings"] for result in before] == [result.to_dict()["findings"] for result in after]


def test_a_plot_draws_the_errors_on_the_rows_that_are_named():
    slope, level = np.polyfit(*residql.run("show cars where speed < 18")[0].table, 1)
    errors = by_row(panel("fit dist ~ speed on cars where speed < 18; plot residuals where speed >= 18"))
    assert (len(errors), errors[49]) == (19, pytest.approx(120 - level - slope * 24))


@pytest.mark.parametrize(
    ("script", "said"),
    [
        (FIT + "check bias", "on TABLE"),
        (FIT + "check normality on new", "not judged on other rows"),
        (FIT + "check residuals on cars", "which the model needs"),
        (FIT + "plot leverage on new", "none has influence"),
        ("audit y ~ x + g on new", "one column of predictions"),
        ("audit y ~ g on new", "must be numbers"),
        ("audit y ~ y on new", "other than the response"),
    ],
)
def test_refusals(script, said):
    assert said in refusal(script, old=OLD, new=NEW)


def test_an_audits_figures_are_those_of_its_errors():
    errors, found = (NEW["mean"] - NEW["y"]).to_numpy(), last("audit y ~ mean on t", t=NEW)
    wanted = [errors.mean(), np.abs(errors).mean(), np.sqrt(np.mean(errors**2))]
    assert [found[name] for name in ("bias", "mae", "rmse")] == pytest.approx(wanted)
    assert found["r_squared"] == pytest.approx(1 - np.mean(errors**2) / NEW["y"].var(ddof=0))
    assert "not trained on" in found["notes"][-1]
    assert last("audit y ~ mean on t; expect rmse < 1.1 and r_squared > 0.4", t=NEW)["passed"]
    assert last("audit y ~ mean on t; expect no problems", t=NEW)["passed"]


@pytest.mark.parametrize(
    ("lacking", "concern", "said"),
    [
        (pl.lit(0.5), "bias", "a constant"),
        (1.0 * (pl.col("h") == "u") - 1 / 3, "groups", "the effect of h"),
        (0.5 * (pl.col("x") ** 2 - 1), "linearity", "the effect of x"),
        (pl.col("x") * ((pl.col("h") == "u") - 1 / 3), "interaction", "interaction of"),
    ],
)
def test_an_audit_says_what_is_lacking_and_its_fix_supplies_it(lacking, concern, said):
    table = shifted(lacking, OLD)
    problems, found = findings("audit y ~ mean on t; check residuals", t=table)
    assert problems[0] == concern and said in found[concern]["message"]
    assert last(f"audit y ~ mean on t; {found[concern]['fix']}", t=table)["sigma"] == pytest.approx(1, abs=0.05)


def test_an_audit_smears_and_ranges_by_the_columns_that_the_spread_follows():
    table = rows(5, 4000)
    sd = np.where(table["h"] == "u", 0.9, 0.3)
    table = table.select("h", "x", "mean", price=(pl.col("mean") + (pl.col("y") - pl.col("mean")) * sd).exp())
    found = residql.run("audit log(price) ~ mean on t; smear predict", {"t": table})[-1].table
    factors = (found["estimate"] / table["mean"].exp()).to_numpy()
    inside = ((found["pred_low"] <= table["price"]) & (table["price"] <= found["pred_high"])).to_numpy()
    for own in (0.3, 0.9):
        assert factors[sd == own].mean() == pytest.approx(np.exp(own**2 / 2), rel=0.05)
        assert inside[sd == own].mean() == pytest.approx(0.95, abs=0.02)


def test_overconfident_chances_are_miscalibrated(tmp_path):
    random = np.random.default_rng(5)
    odds = random.normal(size=2000)
    table = {"y": np.where(random.logistic(size=2000) < odds, "yes", "no"), "p": special.expit(2 * odds).round(2)}
    problems, found = findings('audit y ~ p on t; report to "r.html"; check residuals', files=tmp_path, t=table)
    assert problems == ["linearity"] and "miscalibrated" in found["linearity"]["message"]


def test_a_long_streamed_file_gives_the_same_findings(tmp_path, monkeypatch):
    shifted(0.5 * (pl.col("g") == "c"), rows(6, 40_000)).write_parquet(tmp_path / "t.parquet", row_group_size=9000)
    script = FIT + 'check residuals on "t.parquet"; audit y ~ mean vs g, x on "t.parquet"; check residuals'
    held = residql.run(script, {"old": OLD}, tmp_path)[1::2]
    monkeypatch.setenv("RESIDQL_STREAM_ABOVE", "0")
    streamed = residql.run(script, {"old": OLD}, tmp_path)[1::2]
    for first, second in zip(held, streamed, strict=True):
        assert first.to_dict()["problems"][0] == "groups"
        assert first.table["message"].to_list() == second.table["message"].to_list()
