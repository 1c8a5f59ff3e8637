import pytest
from support import column, last, refusal, shown

FIT = "fit dist ~ speed on cars as a; refit log(.) ~ . as b; "


def test_vcov_agrees_with_r():
    # R: vcov(lm(dist ~ speed, cars)); sandwich::vcovHC(lm(dist ~ speed, cars))
    result = last(FIT + "show vcov of a")
    assert column(result, "(Intercept)") == pytest.approx([45.676514, -2.6588234])
    assert column(result, "speed") == pytest.approx([-2.6588234, 0.1726509], rel=1e-6)
    assert column(last("fit dist ~ speed on cars using hc3; show vcov"), "speed")[1] == pytest.approx(0.1827881, 1e-6)


def test_a_repeated_column_has_no_covariance():
    result = last("fit dist ~ speed + I(2 * speed) on cars; show vcov")
    assert column(result, "speed") == [pytest.approx(-2.6588234), pytest.approx(0.1726509, rel=1e-6), None]


def test_part_of_a_table():
    assert column(last("show cars where dist > 90"), "dist") == [92, 93, 120]
    assert "cars: 3 of 50 rows row" in (text := shown("show cars where dist > 90")) and " 49 24 120" in text
    assert last("show cars where dist > 90 as far; fit dist ~ 1 on far")["n"] == 3
    assert last("show cars where dist > 900")["rows"] == []
    assert "Left out 37 rows" in shown("show airquality where Ozone > 100")


def test_a_table_named_as_a_subject_can_still_be_shown():
    script = FIT + "show model as coefficients; show coefficients"
    assert last(script)["title"] == "coefficients"
    assert last(f"{script} of a")["title"] == "Coefficients of a"


@pytest.mark.parametrize(
    ("statement", "said"),
    [
        ("show anova where speed > 3", "`show anova` takes no `where`"),
        ("show model on cars", "`show model` takes no `on`"),
        ("show cars of a", "`show cars` takes no `of`"),
        ("show a of b", "`show a` takes no `of`"),
        ("show models with level = 0.9", "`show models` takes no option `level`"),
        ("show vcov of a, b", "`show vcov` takes one model"),
        ("show coefficients of a, a", "named twice"),
        ("plot qq of a, b", "`plot qq` takes one model"),
        ("plot qq with reveal = true", "`plot qq` takes no option `reveal`"),
        ("plot residuals with keep = speed", "`plot residuals` takes no option `keep`"),
        ("plot coefficients vs speed", "`plot coefficients` takes no `vs`"),
        ("plot partial vs fitted", "not drawn against fitted values"),
        ("plot data of a on cars", "`on` or `of`, not both"),
    ],
)
def test_a_clause_that_cannot_be_used_is_refused(statement, said):
    assert said in refusal(FIT + statement)


def test_rows_that_went_to_a_file_are_not_printed(tmp_path):
    text = shown(FIT + 'predict to "p.csv"', tmp_path)
    assert "The file has 50 rows of row," in text and "not a mean" in text and "saves them all" not in text
