import numpy as np
import pytest
from support import column, last, refusal

import residql


def marks(script, kind, **tables):
    return [mark for mark in last(script, **tables)["panels"][0]["marks"] if mark["mark"] == kind]


def test_the_curve_is_the_mean_and_not_the_median():
    random = np.random.default_rng(0)
    x, z = random.uniform(0, 2, 4000), random.choice([0.0, 1.0], 4000)
    table = {"x": x, "z": z, "y": np.exp(x + z + random.normal(size=4000))}
    (line,) = marks("fit log(y) ~ x + z on t; plot effect vs x", "line", t=table)
    assert line["y"] == pytest.approx(np.exp(np.array(line["x"]) + 0.5) * (1 + np.e) / 2, rel=0.08)


def test_the_curve_and_its_band_are_those_of_smear_predict():
    fit = "fit log(mpg) ~ wt * factor(am) + hp on mtcars; "
    script = fit + "plot effect vs wt by am with level = 0.8"
    for am, (line, band) in enumerate(zip(marks(script, "line"), marks(script, "band"), strict=True)):
        found = last(fit + f"smear predict at wt = {line['x'][0]}, am = {am} with level = 0.8")
        assert [line["y"][0], band["low"][0]] == pytest.approx(column(found, "estimate") + column(found, "conf_low"))


def test_categories_get_their_means():
    # R: with(warpbreaks, tapply(breaks, list(tension, wool), mean)); the levels sort as H, L, M
    first, second = marks("fit breaks ~ wool * tension on warpbreaks; plot effect vs tension by wool", "intervals")
    assert first["y"] + second["y"] == pytest.approx([24.55556, 44.55556, 24, 18.77778, 28.22222, 28.77778], rel=1e-6)


def test_groups_differ_without_colour():
    text = residql.run("fit mpg ~ wt * factor(am) on mtcars; plot effect vs wt by am")[-1].text()
    assert text.count("▲") > 3 and text.count("●") > 3


def test_a_column_outside_the_model_has_no_effect():
    assert "choose from `wt`" in refusal("fit mpg ~ wt on mtcars; plot effect vs hp")
