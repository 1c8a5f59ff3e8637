"""What each plot of a model draws. In the R commands, m is lm(dist ~ speed, cars)."""

import json

import numpy as np
import polars as pl
import pytest
from drawing import by_row, labelled, mark, marks, panel
from support import last, refusal

import residql
from residql.display.plots.registry import PLOTS

CARS = "fit dist ~ speed on cars; plot"
MTCARS = "fit mpg ~ wt + hp on mtcars; plot"


def test_residuals_have_a_zero_line_a_smoother_and_labels():
    drawn = panel(f"{CARS} residuals")
    # R: resid(m)[c(23, 35, 49)]
    assert [by_row(drawn)[row] for row in (23, 35, 49)] == pytest.approx([42.5253723, 30.7957372, 43.2012847])
    assert labelled(drawn) == [49, 23, 35]
    assert (mark(drawn, "rule")["axis"], mark(drawn, "rule")["at"]) == ("y", 0)
    band, line = mark(drawn, "band"), mark(drawn, "line", "smoother")
    assert np.all(np.less(band["low"], line["y"]) & np.less(line["y"], band["high"]))


def test_the_default_is_four_panels_each_with_its_finding():
    plot = last("fit spending ~ years on health; plot")
    found = last("fit spending ~ years on health; check linearity")["findings"][0]
    assert (plot["kind"], plot["plot"], len(plot["panels"])) == ("plot", "diagnostics", 4)
    assert plot["panels"][0]["verdict"] == found["verdict"] == "problem"
    assert found["message"].startswith(plot["panels"][0]["subtitle"])


def test_rows_keep_their_numbers_and_names():
    drawn = panel("fit buchanan ~ bush on florida without rows 1..5; plot residuals vs row")
    assert by_row(drawn, "x") == {row: row for row in range(6, 68)}
    assert mark(drawn, "labels")["texts"][0] == "50 PALM BEACH"


def test_residuals_are_scaled_where_the_model_expects_unequal_spread():
    # R: weighted.residuals(lm(dist ~ speed, cars, weights = 1/speed))[49]
    drawn = panel("fit dist ~ speed on cars weights 1/speed; plot residuals")
    assert (drawn["y"]["label"], by_row(drawn)[49]) == ("scaled residual", pytest.approx(9.34413116))


def test_categories_get_means_in_place_of_a_smoother():
    table = {"y": [1, 2, 3, 7, 8, 9], "g": list("bbbaaa")}
    drawn = panel("fit y ~ 1 on t; plot residuals vs g", t=table)
    means = mark(drawn, "intervals")
    assert (drawn["x"]["levels"], means["y"]) == (["a", "b"], pytest.approx([3, -3]))
    assert means["high"][0] == pytest.approx(3 + 4.302653 / 3**0.5)  # R: qt(0.975, 2)


def test_by_colours_levels_quarters_and_gaps():
    plot = last(f"{MTCARS} residuals by cyl")
    assert plot["legend"] == {"title": "cyl", "levels": ["4", "6", "8"]}
    assert np.bincount(mark(plot["panels"][0], "points")["groups"]).tolist() == [11, 7, 14]
    table = {"x": range(20), "y": np.arange(20) % 3, "z": [*range(1, 20), None], "g": list("aabbccddeeffgghijklm")}
    levels = last("fit y ~ x on t; plot residuals by z", t=table)["legend"]["levels"]
    assert levels == ["up to 5", "5 to 10", "10 to 14", "over 14", "(missing)"]
    assert last("fit y ~ x on t; plot residuals by g", t=table)["legend"]["levels"] == [*"abcdefg", "(other)"]


def test_qq_scale_leverage_and_cooks_agree_with_r():
    # R: rstandard(m)[49]; max(qnorm(ppoints(50))); hatvalues(m)[49]; cooks.distance(m)[49]
    qq, leverage = panel(f"{CARS} qq"), panel(f"{CARS} leverage")
    assert (by_row(qq, "x")[49], by_row(qq)[49]) == pytest.approx((2.32634787, 2.91906038))
    assert by_row(panel(f"{CARS} scale"))[49] == pytest.approx(2.91906038**0.5)
    assert by_row(leverage, "x")[49] == pytest.approx(0.0739854015)
    assert labelled(leverage) == [49, 23, 39]
    assert mark(panel(f"{CARS} cooks"), "stems")["y"][48] == pytest.approx(0.3403959336)


def test_each_contour_has_one_cooks_distance():
    distances = set()
    for line in marks(panel("fit buchanan ~ bush on florida; plot leverage"), "line", "contour"):
        h, r = np.array(line["x"]), np.array(line["y"])
        distances |= set(np.round(r**2 * h / (2 * (1 - h)), 9))
    assert distances == {0.5, 1.0}


def test_histogram_and_dots_hold_every_row():
    drawn = panel(f"{CARS} histogram")
    bars, curve = mark(drawn, "bars"), mark(drawn, "line")
    assert sum(bars["counts"][0]) == len(mark(panel(f"{CARS} dots"), "points")["x"]) == 50
    assert np.trapezoid(curve["y"], curve["x"]) == pytest.approx(50 * np.diff(bars["edges"])[0], rel=0.01)


def test_acf_and_lag():
    # R: acf(resid(m))$acf[2:4]
    assert mark(panel(f"{CARS} acf"), "stems")["y"][:3] == pytest.approx([0.1604322107, -0.1314864123, 0.0298808948])
    assert by_row(panel(f"{CARS} lag"), "x")[24] == pytest.approx(42.5253723)
    assert by_row(panel("derive back = -speed - dist/1000 on cars; fit dist ~ speed; plot lag vs back"), "x")[
        22
    ] == pytest.approx(42.5253723)


def test_fit_is_in_the_responses_own_units():
    # R: exp(predict(lm(log(dist) ~ log(speed), cars), data.frame(speed = 25), interval = "conf"))
    script = "fit log(dist) ~ log(speed) on cars"
    drawn = panel(f"{script}; plot fit")
    ends = [mark(drawn, "band", role)[edge][-1] for role in ("confidence", "prediction") for edge in ("low", "high")]
    (row,) = last(f"{script}; predict at speed = 25")["rows"]
    assert ends == pytest.approx([68.9991211, 101.734387, row["pred_low"], row["pred_high"]])
    assert (mark(drawn, "line", "fit")["y"][-1], by_row(drawn)[49]) == pytest.approx((83.7829534, 120))
    mean = last(f"{script}; smear predict at speed = 25")["rows"][0]["estimate"]
    assert mark(drawn, "line", "mean")["y"][-1] == pytest.approx(mean)
    assert by_row(panel(f"{script}; plot actual"), "x")[50] == pytest.approx(83.7829534)


def test_fit_draws_a_curve_for_each_level_over_its_own_range():
    table = {"x": [1, 2, 3, 4, 5, 6], "g": list("aaabbb"), "y": [1, 2, 3, 18, 20, 22]}
    lines = marks(panel("fit y ~ x * g on t; plot fit", t=table), "line", "fit")
    assert [(line["group"], line["x"][0], line["x"][-1]) for line in lines] == [(0, 1, 3), (1, 4, 6)]
    assert [line["y"][-1] for line in lines] == pytest.approx([3, 22])


def test_partial_and_added_variables():
    # R: resid(lm(mpg ~ wt + hp, mtcars), "partial")[1, ]
    assert [by_row(panel(f"{MTCARS} partial", at))[1] for at in (0, 1)] == pytest.approx([-0.256294992, -1.406659411])
    # R: resid(lm(hp ~ wt, mtcars))[1]; resid(lm(mpg ~ wt, mtcars))[1]
    for script in (f"{MTCARS} added vs hp", "fit mpg ~ wt on mtcars; plot added vs hp"):
        assert (by_row(panel(script), "x")[1], by_row(panel(script))[1]) == pytest.approx((-9.11840997, -2.28261065))


def test_boxcox_agrees_with_mass():
    # R: b <- MASS::boxcox(m, seq(0, 1, 0.0001)); range(b$x[b$y > max(b$y) - qchisq(0.95, 1) / 2])
    plot = last(f"{CARS} boxcox")
    assert plot["facts"] == pytest.approx({"lambda": 0.4306, "conf_low": 0.2204, "conf_high": 0.6696}, abs=1e-3)
    assert "sqrt(dist)" in plot["panels"][0]["subtitle"]


def test_the_lineup_hides_one_real_panel_among_like_ones():
    plot, real = last(f"{CARS} lineup"), mark(panel(f"{CARS} residuals"), "points")["y"]
    every = [mark(own, "points")["y"] for own in plot["panels"]]
    assert [at + 1 for at, own in enumerate(every) if np.allclose(own, real)] == [plot["facts"]["real"]]
    assert np.linalg.norm(every, axis=1) == pytest.approx([np.linalg.norm(real)] * 20)
    assert [own["title"] for own in plot["panels"]] == [str(at) for at in range(1, 21)]
    assert len({json.dumps(own["y"]) for own in plot["panels"]}) == 1
    assert f"Panel {plot['facts']['real']} " in last(f"{CARS} lineup with reveal = true")["subtitle"]
    assert len({last(f"{CARS} lineup with seed = {seed}")["facts"]["real"] for seed in range(4)}) > 1


@pytest.mark.parametrize(
    "fit",
    [
        "y ~ x weights x",
        "log(y) ~ smooth(x) + g",
        "y ~ x using variance(x)",
        "y ~ x using huber",
        "y ~ x using gamma",
        "y ~ x using random(g)",
        "y ~ day + lag(y)",
        "y ~ g",
        "y ~ x + I(x = 3)",
        "y ~ x where x <= 5",
        "y ~ x where x <= 2",
        "2 * x + 1 ~ x",
    ],
)
def test_every_plot_draws_every_kind_of_fit(fit):
    x = np.arange(1, 41)
    y = np.exp(x / 20 + np.random.default_rng(0).normal(size=40) / 4)
    table = pl.DataFrame({"x": x, "y": y, "g": list("abcde") * 8, "day": np.datetime64("2024-01-01") + x})
    fields = None
    plots = ";".join(f"plot {kind}" for kind in PLOTS if kind != "calibration")
    for result in residql.run(f"fit {fit} on t; {plots}", {"t": table})[1:]:
        plot = json.loads(json.dumps(result.to_dict(), allow_nan=False))
        assert list(plot) == (fields := fields or list(plot))
        for drawn in plot["panels"]:
            for points in marks(drawn, "points"):
                for axis in "xy":
                    assert drawn[axis]["low"] <= min(points[axis]) <= max(points[axis]) <= drawn[axis]["high"]
        assert max(map(len, result.text().split("\n"))) <= 80


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("residual", "did you mean `residuals`"),
        ("speed", "plot data speed"),
        ("qq vs speed", "takes no `vs`"),
        ("residuals vs speed, dist", "one column"),
        ('residuals by "speed"', "takes no quotes"),
        ("partial vs dist", "no term of its own"),
        ("with window = true", "opens no window"),
    ],
)
def test_refusals(typed, said):
    assert said in refusal(f"{CARS} {typed}")


@pytest.mark.parametrize("kind", PLOTS)
def test_each_example_draws_its_plot(kind):
    assert last(PLOTS[kind].example)["plot"] == kind
