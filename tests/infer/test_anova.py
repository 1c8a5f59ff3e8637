import numpy as np
import pytest
from support import column, last, refusal

DUNCAN = "fit prestige ~ income * type + education on duncan"


def by_name(script, field, **tables):
    found = last(script, **tables)
    return dict(zip(column(found, "term"), column(found, field), strict=True))


# R: car::Anova of the same model
@pytest.mark.parametrize(
    ("fit", "expected"),
    [
        (DUNCAN, {"income": 4246.123405, "type": 3708.743908, "education": 891.3047488, "income:type": 435.7496122}),
        ("fit dist ~ speed + speed^2 on cars", {"speed": 46.42348679, "speed^2": 528.8051434}),
        ("fit prestige ~ 0 + type + income on duncan", {"type": 8415.479214, "income": 5922.416165}),
        ("fit mpg ~ wt * hp * qsec on mtcars weights 1/disp", {"wt": 0.5918763773, "wt:qsec": 0.0004773442502}),
        ("fit mpg ~ wt + I(2 * wt) + hp on mtcars", {"hp": 83.2741828}),
        (
            "fit mpg ~ factor(cyl) * factor(gear) + wt on mtcars",  # one cell is empty
            {"factor(cyl)": 61.57328044, "factor(gear)": 6.681542383, "factor(cyl):factor(gear)": 26.90525054},
        ),
    ],
)
def test_sums_of_squares_agree_with_r(fit, expected):
    found = by_name(f"{fit}; show anova", "sum_sq")
    assert {term: found[term] for term in expected} == pytest.approx(expected, rel=1e-8)


# R: car::Anova, with white.adjust = "hc3"; of glm(family = quasipoisson) with test = "Wald"; of nlme::lme
@pytest.mark.parametrize(
    ("fit", "expected"),
    [
        (f"{DUNCAN} using hc3", [59.15130552, 74.01630667, 4.464846547, 1.518419123]),
        ("fit breaks ~ wool * tension on warpbreaks using poisson", [4.083630603, 9.496695144, 3.696594599]),
        ("fit weight ~ time * diet on chickweight using random(chick)", [3064.407626, 6.200241845, 43.46571354]),
    ],
)
def test_wald_statistics_agree_with_r(fit, expected):
    found = last(f"{fit}; show anova")
    assert sorted(column(found, "statistic")) == pytest.approx(sorted(expected), rel=1e-5)
    assert set(column(found, "sum_sq")) == {None}


def test_a_smooth_of_noise_is_seldom_significant():
    rng = np.random.default_rng(1)
    tables = ({"x": rng.uniform(size=80), "y": rng.normal(size=80)} for _ in range(60))
    found = [last("fit y ~ smooth(x) on d; show anova", d=d)["rows"][0]["p_value"] for d in tables]
    assert np.mean(np.array(found) < 0.05) < 0.15


def test_what_cannot_be_tested_is_null():
    assert by_name("fit mpg ~ wt + I(2 * wt) + hp on mtcars; show anova", "df")["wt"] == 0
    assert column(last("table t: x = 1..5, y = 2 * x; fit y ~ x; show anova"), "statistic") == [None]
    assert by_name("table t: x = 1..5, y = 2 * x; fit y ~ x; show anova", "sum_sq") == {"x": pytest.approx(40)}
    assert by_name("fit mpg ~ factor(carb) on mtcars using cluster(am); show anova", "p_value") == {
        "factor(carb)": None
    }
    assert "no terms" in refusal("fit dist ~ 1 on cars; show anova")


# R: car::vif of the same model; for `0 + type`, of the same model with an intercept
@pytest.mark.parametrize(
    ("fit", "expected"),
    [
        (DUNCAN, [4.143406738, 109.4052868, 5.581171607, 149.2260481]),
        ("fit dist ~ speed + speed^2 on cars", [24.61489267] * 2),
        ("fit prestige ~ 0 + type + income on duncan", [2.025834604] * 2),
        (
            "fit breaks ~ wool * factor(tension, base = 'L') on warpbreaks using poisson",
            [2.417953898, 3.494697183, 6.616597534],
        ),
        ("fit dist ~ speed on cars", [1]),
    ],
)
def test_vifs_agree_with_r(fit, expected):
    assert sorted(column(last(f"{fit}; show vif"), "vif")) == pytest.approx(sorted(expected), rel=1e-7)


def test_repeated_columns_have_no_vif_but_the_others_keep_theirs():
    found = list(by_name("fit mpg ~ wt + I(2 * wt) + hp on mtcars; show vif", "vif").values())
    assert found == [None, None, pytest.approx(1.766625, rel=1e-6)]  # R: 1 / (1 - cor(wt, hp)^2)
