import pytest
from support import column, last, refusal, shown

CARS = "fit dist ~ speed on cars"


def test_models_are_refitted_on_their_common_rows(any_blocks):
    # R, on na.omit(airquality[c("Temp", "Wind", "Ozone")]): AIC of the first; BIC + 2 * sum(log(Temp)) of the second
    found = last("fit Temp ~ Wind on airquality; refit log(Temp) ~ Wind + Ozone; compare")
    assert found["n"] == 116
    assert [found["rows"][0]["aic"], found["rows"][1]["bic"]] == pytest.approx([821.0182931, 798.9692646])
    assert column(found, "p_value") == [None, None]


# R: anova of the pair; with hc3, lmtest::waldtest(vcov = vcovHC)
@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("I(wt + hp) weights 1/disp", "wt + hp + qsec weights 1/disp", [18.20836862, 8.594691777e-06]),
        ("factor(cyl)", "cyl", [0.6807267026, 0.4160720531]),
        ("wt", "wt + hp + qsec using hc3", [8.490452013, 0.00131164988]),
        ("wt", "log(wt) + hp", [None, None]),
        ("wt", "I(2 * wt)", [None, None]),
        ("wt", "wt + hp weights 1/disp", [None, None]),
        ("wt using huber", "wt + hp using huber", [None, None]),
    ],
)
def test_nesting_is_judged_by_spans(first, second, expected):
    row = last(f"fit mpg ~ {first} on mtcars; fit mpg ~ {second}; compare with folds = 2")["rows"][1]
    assert [row["statistic"], row["p_value"]] == pytest.approx(expected)


def test_every_estimator_gets_the_error_that_validate_gives():
    methods = ["hc3", "huber", "gamma", "poisson", "variance(time)", "random(chick)"]
    fits = [f"fit weight ~ time on chickweight using {method}" for method in methods]
    found = last(f"{'; '.join(fits)}; compare with folds = 3")
    assert column(found, "rmse") == pytest.approx(
        [last(f"{fit}; validate by chick with folds = 3")["rmse"] for fit in fits]
    )
    assert [aic is None for aic in column(found, "aic")] == [False, True, False, True, False, False]


def test_the_reading_tells_a_real_gap_from_noise():
    assert "m2 predicts best, and the gap is beyond noise" in shown(f"fit dist ~ 1 on cars; {CARS}; compare")
    assert "within noise" in shown(f"{CARS}; refit . ~ . + speed^2; compare")
    assert "equally well" in shown(f"{CARS}; refit using hc3; compare")


def test_a_model_with_no_mean_does_not_cost_the_others_their_rows():
    found = last(f"{CARS}; refit 1/dist ~ speed; compare")
    assert column(found, "rmse") == [pytest.approx(last(f"{CARS}; validate")["rmse"]), None]
    assert found["best"] is None and "no finite mean" in found["notes"][0]


def test_the_default_is_every_model_like_the_current_one():
    found = last(f"fit mpg ~ wt on mtcars; {CARS}; derive fast = speed > 15; refit . ~ . + fast; compare")
    assert column(found, "model") == ["m2", "m3"] and "Left out m1" in found["notes"][0]
    assert column(last(f"{CARS} as a; refit . ~ 1 as b; compare a"), "model") == ["a", "b"]


@pytest.mark.parametrize(
    ("script", "words"),
    [
        (f"{CARS}; compare", "two models"),
        (f"{CARS}; compare m1, m9", "no model `m9`"),
        (f"{CARS}; fit speed ~ dist; compare m1, m2", "different responses"),
        (f"{CARS}; derive l = log(dist); fit l ~ speed; compare", "different responses"),
        (f"{CARS}; table t: speed = 1..4, dist = [1, 3, 2, 5]; fit dist ~ speed; compare", "different tables"),
        (f"{CARS} where speed < 15; refit where speed > 15; compare", "no fitted row in common"),
    ],
)
def test_refusals_give_the_reason(script, words):
    assert words in refusal(script)
