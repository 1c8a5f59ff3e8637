"""`contrast`, `suppose`, `solve` and `explain` within groups, against R and against differences of predictions."""

import numpy as np
import pytest
from support import column, last, refusal, shown

import residql

FITS = [
    "y ~ x * g + z",
    "log(y) ~ x + x^2 + g + z using hc3",
    "sqrt(y) ~ x:z + g + x weights frequency(w)",
    "boxcox(y) ~ x + g",
    "log(y) ~ x + g using variance(x)",
    "log(y) ~ x + g using random(site)",
    "log(y) ~ x + g | site",
    "count ~ x + g + offset(log(w)) using negbin",
    "count ~ x + g | site using poisson, cluster(site)",
    "count > 2 ~ x * g using logistic weights sampling(w)",
    "log(count) ~ x + g using two_part",
    "min(y, 6) ~ x + g using censored(high = 6)",
    "y / w ~ x + g weights w using gamma",
]


@pytest.fixture(scope="module")
def d():
    rng, n = np.random.default_rng(5), 240
    x, g, site = rng.uniform(1, 5, n), rng.choice(["a", "b", "c"], n), np.arange(n) % 24
    linear = 0.3 * x + 0.3 * (g == "c") + 0.3 * rng.normal(size=24)[site]
    rows = {"x": x, "g": g, "site": site, "z": rng.normal(size=n), "w": rng.integers(1, 4, n)}
    return rows | {
        "y": np.exp(linear + 0.1 * x * rng.normal(size=n)),
        "count": rng.poisson(rng.gamma(3, np.exp(linear) / 3)),
    }


def figures(row, *names):
    return [row[name] for name in names]


@pytest.mark.parametrize("fit", FITS)
def test_every_question_is_a_difference_of_smeared_predictions(d, fit):
    session = residql.Session(tables={"d": d, "up": d | {"x": d["x"] + 1}, "c": d | {"g": np.full(240, "c")}})
    session.run(f"derive one = 1 on d; fit {fit}")

    def rows(statement, field="rows"):
        return session.run(statement)[-1].to_dict()[field]

    now, up = ([row["estimate"] for row in rows(f"smear predict on {name} by g")] for name in ("d", "up"))
    supposed, effects = rows("suppose x = x + 1 by g"), rows('explain x by g with unit = "units"', "effects")
    assert [row["baseline"] for row in supposed] == pytest.approx(now)
    assert [row["scenario"] for row in supposed] == pytest.approx(up)
    for row, effect in zip(supposed, effects, strict=True):
        assert effect["group"] == row["g"]
        assert figures(effect, "effect", "conf_low") == pytest.approx(figures(row, "difference", "conf_low"), rel=1e-5)
    (moved,) = rows('suppose g = "a" on c')
    pair = rows("contrast g")[1]
    assert (pair["label"], pair["estimate"]) == ("c - a", pytest.approx(-moved["difference"], rel=1e-5))


def test_contrasts_agree_with_tukey_hsd():
    # R: TukeyHSD(aov(breaks ~ wool * tension, warpbreaks)), with tension's levels sorted
    fit = "fit breaks ~ wool * tension on warpbreaks"
    found = last(f"{fit}; contrast tension")
    assert column(found, "label") == ["L - H", "M - H", "M - L"]
    assert column(found, "conf_low") == pytest.approx([5.90257507, -4.09742493, -18.81964716], rel=1e-5)
    assert column(found, "p_value") == pytest.approx([0.000559539222, 0.40494419625, 0.0228553984], rel=1e-4)
    cell = last(f"{fit}; contrast wool:tension")["rows"][5]
    assert (cell["level"], cell["base"]) == ("A:L", "B:H")
    assert figures(cell, "conf_low", "p_value") == pytest.approx([10.471456, 0.000113646906], rel=1e-4)


def test_unbalanced_contrasts_agree_with_emmeans():
    fit = "fit mpg ~ factor(cyl) * factor(am) + wt on mtcars"
    # R: pairs(emmeans(m, ~cyl, weights = "proportional", vcov. = vcovHC(m, "HC3")), reverse = TRUE)
    overall = last(f"{fit} using hc3; contrast cyl")
    assert column(overall, "std_error") == pytest.approx([1.493068455, 1.815741758, 0.903051953])
    assert column(overall, "conf_low") == pytest.approx([-7.31096284, -10.58196985, -4.71663162], rel=1e-5)
    # R: pairs(emmeans(m, ~cyl | am), reverse = TRUE)
    within = last(f"{fit}; contrast cyl by am")
    wanted = [-7.36740447, -9.16714907, -5.91116426, -9.93995379, -14.4834881, -9.27461037]
    assert column(within, "conf_low") == pytest.approx(wanted, rel=1e-5) and column(within, "am") == [0, 0, 0, 1, 1, 1]


def test_an_empty_cell_loses_only_its_own_contrasts():
    found = last(
        'fit breaks ~ wool * tension on warpbreaks where not (wool = "B" and tension = "H"); contrast tension by wool'
    )
    assert [row["estimate"] is None for row in found["rows"]] == [False, False, False, True, True, False]
    assert "cannot predict" in found["rows"][3]["sentence"]


def test_a_chance_moves_in_points_beside_its_odds_ratio():
    script = 'fit deny ~ pirat + lvrat + afam on hmda using logistic; explain pirat by 0.1 where afam = "yes"'
    (effect,) = last(script)["effects"]
    # R: the mean change in predict(m, type = "response"), with a numerical gradient; and exp(confint.default(m))
    assert figures(effect, "effect", "conf_low", "conf_high") == pytest.approx([10.73323, 7.647402, 13.81906], rel=1e-4)
    assert figures(effect, "odds_ratio", "odds_ratio_low") == pytest.approx([183.8667**0.1, 42.32564**0.1], rel=1e-4)
    assert effect["unit"] == "points" and "percentage points" in effect["sentence"]


def test_a_two_part_effect_splits_as_the_groups_own_means_do():
    table = {"g": ["a"] * 4 + ["b"] * 4, "cost": [0, 0, 10, 30, 0, 20, 40, 60]}
    (effect,) = last("fit cost ~ g on d using two_part(gamma); explain", d=table)["effects"]
    # The chance goes from 1/2 to 3/4, and the amount from 20 to 40.
    assert figures(effect, "effect", "through_chance", "through_amount") == pytest.approx([20, 0.25 * 30, 0.625 * 20])


@pytest.mark.parametrize(("left", "factor"), [("I(y / w * 1000)", 1000), ("y / w / 10", 0.1), ("5 - y / w * 10", 1)])
def test_a_scaling_that_was_written_is_kept(d, left, factor):
    plain, scaled = (last(f"fit {own} ~ x on d; explain", d=d)["effects"][0]["effect"] for own in ("y / w", left))
    assert scaled == pytest.approx(factor * plain)


def test_frequency_weights_answer_as_repeated_rows_do(d):
    repeated = {name: values.repeat(d["w"]) for name, values in d.items()}
    fit, asked = "fit count > 2 ~ x + x^2 + g on d using logistic", "suppose x = x * 1.1"
    for question, field, names in [
        (asked, "rows", ("total_difference", "total_low")),
        ("explain x", "effects", ("at", "conf_low")),
    ]:
        weighted = last(f"{fit} weights frequency(w); {question}", d=d)[field][0]
        wanted = last(f"{fit}; {question}", d=repeated)[field][0]
        assert figures(weighted, *names) == pytest.approx(figures(wanted, *names))


def test_absorbed_levels_answer_as_their_dummies_do(d):
    for question, field, name in [("suppose x = x + 1 by g", "rows", "conf_low"), ("contrast g", "rows", "std_error")]:
        absorbed, dummies = (
            last(f"fit count ~ x + g {rest} on d using poisson; {question}", d=d)[field]
            for rest in ("| site", "+ factor(site)")
        )
        assert [row[name] for row in absorbed] == pytest.approx([row[name] for row in dummies], rel=1e-5)


@pytest.mark.parametrize("question", ["estimate t", "explain t", "contrast t", "suppose t = true", "test t = 0"])
def test_an_answer_that_rests_on_few_clusters_says_so(d, question):
    script = "derive t = site < {} on d; fit y ~ t + x using cluster(site); " + question
    assert "single clusters" in shown(script.format(1), d=d)
    assert "Bell and McCaffrey" in shown(script.format(2), d=d)
    assert "McCaffrey" not in shown(script.format(12), d=d)


def test_changes_are_made_at_once_and_reach_lags_and_derived_columns(d):
    exact = d | {"y": d["x"] + 10 * d["z"] + 100 * np.roll(d["x"], 1) + d["x"] ** 2}
    fit = "derive square = x^2 on d; fit y ~ x + z + lag(x) + square"
    x, z = d["z"], d["x"]
    (row,) = last(f"{fit}; suppose x = z, z = x", d=exact)["rows"]
    assert row["scenario"] == pytest.approx(np.mean((x + 10 * z + 100 * np.roll(x, 1) + x**2)[1:]))
    new = {"x": [1.0, 1.0], "z": [0.0, 0.0], "square": [1.0, 1.0]}
    found = last(f"{fit}; suppose x = 2 on new", d=exact, new=new)
    assert (
        figures(found["rows"][0], "n", "difference") == [1, pytest.approx(104)]
        and "Left out 1 of 2" in found["notes"][0]
    )


def test_a_scenario_that_cannot_be_predicted_is_null_with_the_reason(d):
    for change, words in [('g = "new"', "was not in the fit"), ("x = x - 2", "log(x) has no finite value")]:
        (row,) = last(f"fit y ~ log(x) + g on d; suppose {change}", d=d)["rows"]
        assert (
            row["difference"] is None and row["baseline"] == pytest.approx(d["y"].mean()) and words in row["sentence"]
        )


def test_intervals_cover_after_a_log_with_a_varying_spread():
    rng, covered = np.random.default_rng(6), []
    x, g = np.linspace(0, 4, 200), np.arange(200) % 2

    def mean(x, g):
        return np.exp(0.3 * x + 0.3 * g + (0.3 + 0.5 * g) ** 2 / 2).mean()

    for _ in range(100):
        table = {"x": x, "g": g, "y": np.exp(0.3 * x + 0.3 * g + (0.3 + 0.5 * g) * rng.normal(size=200))}
        results = residql.run("fit log(y) ~ x + g on d; suppose x = x + 1; contrast g", tables={"d": table})
        for result, truth in zip(results[1:], [mean(x + 1, g) - mean(x, g), mean(x, 1) - mean(x, 0)], strict=True):
            (row,) = result.to_dict()["rows"]
            covered.append(row["conf_low"] < truth < row["conf_high"])
    assert 0.91 <= np.mean(covered) <= 0.99


def test_a_solution_s_limits_are_where_r_s_prediction_limits_reach_the_target():
    # R: uniroot on each column of predict(lm(dist ~ speed, cars), interval = "prediction")
    (row,) = last("fit dist ~ speed on cars; solve speed at dist = 50")["rows"]
    assert figures(row, "estimate", "conf_low", "conf_high") == pytest.approx([17.18516539, 9.13250925, 25.40658735])


def test_a_chance_is_solved_with_fieller_s_limits():
    (row,) = last("fit Menarche / Total ~ Age on menarche weights Total using logistic; solve Age at response = 0.5")[
        "rows"
    ]
    # R: MASS::dose.p, and the roots of Fieller's quadratic
    assert figures(row, "estimate", "conf_low", "conf_high") == pytest.approx([13.0066217, 12.9305347, 13.0824834])


def test_each_solution_is_given_and_a_pole_is_none():
    rows = last("table t: x = -5..5, y = x^2; fit y ~ x + x^2; solve x at y = [4, -1]")["rows"]
    assert [row["estimate"] for row in rows] == [pytest.approx(-2), pytest.approx(2), None]
    assert "is not -1 at any x" in rows[2]["sentence"]
    (row,) = last("table t: x = [-3, -2, -1, 1, 2, 3], y = 1 / x; fit y ~ 1/x; solve x at y = 0.8")["rows"]
    assert row["estimate"] == pytest.approx(1.25)


def test_a_flat_fit_leaves_a_limit_open():
    (row,) = last("fit qsec ~ drat on mtcars; solve drat at qsec = 18")["rows"]
    assert row["conf_low"] is None and row["conf_high"] is None and "rule out no value" in row["sentence"]


def test_the_work_for_each_effect_does_not_grow_with_the_predictors(monkeypatch):
    from residql.formula.evaluate import Evaluator

    calls, counts, evaluate = [], [], Evaluator.__call__
    monkeypatch.setattr(Evaluator, "__call__", lambda *given: calls.append(0) or evaluate(*given))
    for width in (20, 80):
        rng = np.random.default_rng(7)
        session = residql.Session(
            tables={"d": {name: rng.uniform(1, 2, 200) for name in ["y", *(f"x{at}" for at in range(width))]}}
        )
        session.run("fit boxcox(y) ~ . on d")
        calls.clear()
        session.run("explain")
        counts.append(len(calls))
    assert counts[1] <= 4 * counts[0]


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("contrast wt", "fit `factor(wt)`"),
        ("contrast hp", "not a predictor"),
        ("contrast cyl:cyl", "named twice"),
        ("contrast cyl by 2", "needs a column"),
        ("explain wt by 2, 3", "needs a column"),
        ("suppose hp = 1", "would change nothing"),
        ("suppose wt = 1, wt = 2", "changed twice"),
        ("suppose wt = [1, 2]", "not a list"),
        ('suppose wt = "heavy"', "holds numbers"),
        ("solve wt at mpg = 20", "cyl = 6"),
        ("solve wt at cyl = 4", "needs the response"),
        ("solve cyl at mpg = 20, wt = 3", "is a category"),
    ],
)
def test_refusals_say_what_is_wrong(statement, words):
    assert words in refusal(f"fit mpg ~ wt + factor(cyl) on mtcars; {statement}")
