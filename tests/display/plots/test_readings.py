"""A plot's words and marks must not say more, less or other than the data do."""

import numpy as np
import pytest
from drawing import mark, marks, panel
from support import last, shown

from residql.display.plots.smoother import smoother


def simulated(mean):
    random = np.random.default_rng(1)
    x, z, g = random.uniform(1, 5, 200), random.uniform(1, 5, 200), random.choice(["a", "b"], 200)
    return {"x": x, "z": z, "g": g, "y": mean(x, z, g == "a") + random.normal(size=200)}


@pytest.mark.parametrize("kind", ["", "residuals"])
def test_a_bend_that_an_interaction_makes_is_not_called_well(kind):
    drawn = panel(f"fit y ~ x + z on t; plot {kind}", t=simulated(lambda x, z, _: 2 * x * z))
    assert drawn["verdict"] == "problem"


def test_the_subtitle_speaks_of_groups_that_the_colours_set_apart():
    drawn = panel("fit y ~ x on t; plot residuals by g", t=simulated(lambda x, _, a: x + 4 * a))
    assert drawn["verdict"] != "ok" and "g" in drawn["subtitle"].split()


@pytest.mark.parametrize("fit", ["dist ~ speed on cars", "buchanan ~ bush on florida", "mpg ~ wt + hp on mtcars"])
def test_subtitles_are_what_check_finds(fit):
    found = last(f"fit {fit}; check residuals")["findings"]
    for drawn in last(f"fit {fit}; plot")["panels"]:
        assert any(own["verdict"] == drawn["verdict"] and own["message"].startswith(drawn["subtitle"]) for own in found)


def test_a_plot_sent_to_a_file_still_gives_its_verdict(tmp_path):
    assert "problem:" in shown('fit spending ~ years on health; plot residuals to "a.svg"', tmp_path)


def test_the_title_tells_apart_fits_of_one_formula():
    title = last("fit dist ~ speed on cars without rows 49 using gamma; plot qq")["title"]
    assert title == "m1: dist ~ speed without rows 49 using gamma"


def test_scaling_is_mentioned_only_where_residuals_are_drawn():
    notes = {
        kind: last(f"fit dist ~ speed on cars weights speed; plot {kind}")["notes"] for kind in ("residuals", "fit")
    }
    assert "scaled" in " ".join(notes["residuals"]) and not notes["fit"]


@pytest.mark.parametrize(
    "typed",
    [
        "plot fit",
        "plot residuals vs wool by tension",
        "plot data breaks vs wool by tension",
        "plot fit vs wool by wool",
    ],
)
def test_each_groups_points_stand_about_its_own_mean(typed):
    drawn = panel(f"fit breaks ~ wool * tension on warpbreaks; {typed}")
    points, means = mark(drawn, "points"), marks(drawn, "intervals")
    for x, group in zip(points["x"], points["groups"], strict=True):
        nearest = min(means, key=lambda own: np.abs(np.array(own["x"]) - x).min())
        assert nearest["group"] in (group, None) and np.abs(np.array(nearest["x"]) - x).min() < 0.23


def test_the_smoother_crosses_a_wide_gap_in_a_straight_line():
    random = np.random.default_rng(0)
    x = np.append(random.uniform(0, 1, 100), random.uniform(4, 5, 30))
    line = smoother(x, random.normal(size=130))[1]
    assert not ((line.x > 1) & (line.x < 4)).any() and line.x.min() < 0.1 and line.x.max() > 4.9


def test_a_few_repeated_values_get_their_means():
    # with(warpbreaks, tapply(breaks, list(wool, tension), mean))
    drawn = panel("fit breaks ~ wool * tension on warpbreaks; plot actual")
    assert mark(drawn, "intervals")["y"] == pytest.approx([18.7778, 24, 24.5556, 28.2222, 28.7778, 44.5556], abs=1e-4)


def test_predictions_are_not_squeezed_aside_by_one_far_response():
    drawn = panel("fit buchanan ~ bush on florida; plot actual")
    assert drawn["x"]["high"] < 1.1 * max(mark(drawn, "points")["x"]) < drawn["y"]["high"]


def test_a_date_of_which_only_the_weekday_counts_gets_no_curve():
    drawn = last("fit revenue ~ temperature + weekday(date) on lemonade; plot fit")["panels"]
    assert [own["x"]["label"] for own in drawn] == ["temperature"]
