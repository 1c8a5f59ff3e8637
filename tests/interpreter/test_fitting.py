"""`fit`, `refit`, `use` and `expect`, and the statements that make tables."""

import pytest
from support import by_term, column, last, refusal, shown

import residql

LINE = "fit dist ~ speed on cars"


def test_the_display_holds_what_r_s_summary_does():
    text = shown(LINE)  # summary(lm(dist ~ speed, cars))
    for figure in (
        "dist = -17.58 + 3.932 speed",
        "0.4155 9.46 1.5e-12 ***",
        "-29.07 to 43.2",
        "-9.525, -2.272, 9.215",
    ):
        assert figure in text
    for figure in ("15.38 on 48", "0.6511, adjusted 0.6438", "89.57 on 1 and 48"):
        assert figure in text


@pytest.mark.parametrize(
    ("change", "statement"),
    [
        ("log(.) ~ . + hp", "log(mpg) ~ wt + qsec + hp on mtcars where hp > 60 without rows 1 weights disp using hc3"),
        (". ~ . - wt where none", "mpg ~ qsec on mtcars without rows 1 weights disp using hc3"),
        (". ~ . * am weights none without none", "mpg ~ (wt + qsec) * am on mtcars where hp > 60 using hc3"),
        (
            ". ~ . - 1 using huber without rows 2..4",
            "mpg ~ 0 + wt + qsec on mtcars where hp > 60 without rows 2..4 weights disp using huber",
        ),
        ("using none where am = 1", "mpg ~ wt + qsec on mtcars where am = 1 without rows 1 weights disp"),
    ],
)
def test_refit_changes_only_what_it_names(change, statement):
    refitted = last(
        f"fit mpg ~ wt + qsec on mtcars where hp > 60 without rows 1 weights disp using hc3; refit {change}"
    )
    assert refitted["statement"] == f"fit {statement}"
    assert by_term(refitted) == by_term(last(refitted["statement"]))


def test_a_new_table_clears_without_rows():
    table = {"speed": [1, 2, 3, 4], "dist": [1, 3, 2, 5]}
    assert last(f"{LINE} without rows 1, 2; refit on d", d=table)["n"] == 4


def test_models_are_named_in_turn_and_use_picks_one():
    results = residql.run(f"{LINE}; refit . ~ 1 as flat; refit . ~ speed^2; use m1; show model; show model of flat")
    assert [result.to_dict()["name"] for result in results] == ["m1", "flat", "m2", "m1", "m1", "flat"]


def test_a_column_derived_after_the_fit_can_join_it():
    # coef(lm(dist ~ speed + I(speed^2), cars))
    assert by_term(last(f"{LINE}; derive s2 = speed^2; refit . ~ . + s2"))["s2"] == pytest.approx(0.09995930207)


def test_dot_leaves_out_labels_and_what_gives_the_response_away():
    fit = last("derive logged = log(prestige) on duncan; fit logged ~ .")
    assert fit["formula"] == "logged ~ type + income + education"
    assert len(fit["notes"]) == 2


def test_a_failed_statement_changes_nothing():
    session = residql.Session()
    session.run(LINE)
    before = session.workspace
    for script in ("fit log(zn) ~ rm on boston as m1", "derive z = log(speed - 4)", "table cars: x = 1..2, y = 1..3"):
        with pytest.raises(residql.ResidqlError):
            session.run(script)
    assert session.workspace is before


def test_an_error_points_at_its_cause():
    with pytest.raises(residql.ResidqlError) as caught:
        residql.run(f"{LINE}\nfit dist ~\n  sped")
    assert (caught.value.line, caught.value.column, caught.value.hint) == (3, 3, "did you mean `speed`?")


@pytest.mark.parametrize(
    ("condition", "passed"),
    [
        ('r_squared > 0.65 and conf_low("speed") > 3', True),
        ('p_value("(Intercept)") < 0.01', False),
        ("n in [49, 50] and not sigma > 16", True),
    ],
)
def test_expect_reads_the_model_s_figures(condition, passed):
    assert last(f"{LINE}; expect {condition}")["passed"] is passed


def test_expect_fails_on_a_null_and_ends_the_script():
    results = residql.run("table t: x = 1..4, y = 2 * x; fit y ~ x; expect f_p_value < 1 or n > 0; show model")
    assert (len(results), results[-1].to_dict()["passed"]) == (3, False)
    assert "f_p_value is undefined" in results[-1].to_dict()["message"]


def test_expect_refuses_what_it_cannot_read():
    assert "run `validate` first" in refusal(f"{LINE}; expect rmse < 20")
    assert "did you mean `speed`" in refusal(f'{LINE}; expect coef("sped") > 0')


@pytest.mark.usefixtures("any_blocks")
def test_describe():
    described = last("describe airquality")  # summary(airquality$Ozone); sd(airquality$Ozone, na.rm = TRUE)
    ozone = described["rows"][0]
    assert [ozone[name] for name in ("missing", "min", "mean", "max", "sd")] == pytest.approx(
        [37, 1, 42.12931, 168, 32.987885]
    )
    assert sum(ozone["histogram"]) == 116
    assert column(last("describe warpbreaks"), "summary")[1] == "A (27), B (27)"
    assert column(last("describe airpassengers"), "summary")[0] == "1949-01-01 to 1960-12-01"
