"""What is held out where rows come in groups or in time, and the folds that need no refits."""

import numpy as np
import pytest
from support import column, last

import residql


def panel(firms=40, years=8, seed=1):
    rng = np.random.default_rng(seed)
    firm, year = np.indices((firms, years)).reshape(2, -1)
    level, noise = rng.normal(size=firms)[firm], rng.normal(size=len(firm))
    x = rng.uniform(2, 6, len(firm)) + 0.3 * level
    responses = {"y": x + level + noise / 2, "bowl": (x - 4) ** 2 + level + noise / 2}
    return {"firm": firm, "year": 2000 + year, "x": x, "growth": np.exp(0.5 * x + level + noise / 4)} | responses


PANEL, CLOCK = panel(), "time year by firm on d; "


@pytest.mark.parametrize(
    ("script", "method"),
    [
        ("fit y ~ x using cluster(firm)", "the 40 groups of firm"),
        ("fit y ~ x using random(firm)", "the 40 groups of firm"),
        ("fit y ~ x | year using cluster(firm)", "the 40 groups of firm"),
        ("fit y ~ x | firm using cluster(firm, year)", "the 8 groups of year"),
        ("derive late = year > 2003; fit y ~ x using cluster(firm:late)", "the 80 groups of firm:late"),
        ("fit y ~ x | firm using cluster(firm)", "10-fold"),
        (f"{CLOCK}fit y ~ x | firm using cluster(firm)", "going forward in year"),
        (f"{CLOCK}fit y ~ lag(y)", "going forward in year"),
        (f"{CLOCK}fit y ~ x | firm + year", "10-fold"),
        (f"{CLOCK}fit y ~ x + factor(year)", "10-fold"),
    ],
)
def test_it_holds_out_the_hardest_thing_that_the_model_can_predict(script, method):
    assert method in last(f"{script}; validate", d=PANEL)["method"]


def test_later_times_are_predicted_from_earlier_ones_in_any_row_order():
    x, y, year = PANEL["x"], PANEL["y"], PANEL["year"]
    errors = [
        (np.polyval(np.polyfit(x[year < now], y[year < now], 1), x) - y)[year == now] for now in range(2004, 2008)
    ]
    order = np.random.default_rng(2).permutation(len(x))
    found = last(f"{CLOCK}fit y ~ x; validate", d={name: values[order] for name, values in PANEL.items()})
    assert (found["n"], found["rmse"]) == (160, pytest.approx(np.sqrt(np.mean(np.square(errors)))))


def test_columns_that_only_name_the_group_lose():
    rng = np.random.default_rng(3)
    names = {f"z{at}": rng.normal(size=40)[PANEL["firm"]] for at in range(25)}
    script = f"fit y ~ x using cluster(firm); refit . ~ . + {' + '.join(names)}; compare with folds = 5"
    assert last(script, d=PANEL | names)["best"] == "m1"


def test_leave_one_out_with_absorbed_levels_agrees_with_r():
    # R: sqrt(mean((resid(m) / (1 - hatvalues(m)))^2)) of lm(mpg ~ wt + factor(cyl), mtcars)
    assert last("fit mpg ~ wt | cyl on mtcars; validate using loo")["rmse"] == pytest.approx(2.6986669509)


def test_absorbed_levels_compare_as_their_dummies_do():
    absorbed, dummies = (
        last(f"fit bowl ~ x {levels}; refit . ~ . + x^2; compare", d=PANEL) for levels in ("| firm", "+ factor(firm)")
    )
    for name in ("rmse", "aic", "statistic"):
        assert column(absorbed, name) == pytest.approx(column(dummies, name))


@pytest.mark.parametrize(
    "script",
    [
        "fit y ~ x",
        "fit y ~ x + factor(firm)",
        "fit y ~ x | firm",
        "fit y ~ x | firm + year weights x",
        f"{CLOCK}fit y ~ x | firm",
    ],
)
def test_folds_from_triangles_equal_refits(script, monkeypatch, small_blocks):
    refitted = last(f"{script}; validate with folds = 4", d=PANEL)
    monkeypatch.setattr("residql.select.folds._ROWS_TO_REFIT", 0)
    monkeypatch.setattr("residql.select.folds.fit", None)
    merged = last(f"{script}; validate with folds = 4", d=PANEL)
    assert [merged[name] for name in ("n", "rmse", "mae")] == pytest.approx(
        [refitted[name] for name in ("n", "rmse", "mae")]
    )


def test_a_new_group_s_mean_allows_for_the_spread_of_groups():
    rng = np.random.default_rng(4)
    firm, x = np.repeat(np.arange(400), 4), rng.uniform(size=1600)
    y = np.exp(x + 0.8 * rng.normal(size=400)[firm] + rng.normal(size=1600) / 4)
    found = last("fit log(y) ~ x using random(firm); validate with folds = 3", d={"firm": firm, "x": x, "y": y})
    assert abs(found["bias"]) < 0.08 * y.mean()  # the groups' spread alone raises the mean by 38%


@pytest.mark.parametrize(
    ("start", "truth"),
    [
        ("fit bowl ~ x | firm + year using cluster(firm, year)", "bowl ~ x + x^2 | firm + year"),
        ("fit growth ~ x | firm", "log(growth) ~ x | firm"),
        ("fit y ~ x | firm", "y ~ x | firm"),
        (f"{CLOCK}fit bowl ~ x using ar1", "bowl ~ x + x^2"),
    ],
)
def test_improve_keeps_the_groups_and_finds_the_form(start, truth):
    assert residql.run(f"{start}; improve", {"d": PANEL})[-1].to_dict()["formula"] == truth
