import pytest
from support import by_term, column, last, refusal, shown

LONE = 'table t: x = 1..7, y = [2, 1, 4, 3, 7, 5, 9], g = ["a", "b", "b", "b", "c", "c", "c"]; fit y ~ x + g'


def test_residuals_agree_with_r(small_blocks):
    # R: rstandard, rstudent, hatvalues, cooks.distance and dffits of lm(dist ~ speed, cars, weights = 1 / speed)
    row = last("fit dist ~ speed on cars weights 1/speed; show residuals")["rows"][48]
    expected = [49, 120, 74.22329315, 45.77670685, 2.517508614, 2.673923962, 0.05244203519, 0.1753822696, 0.6290511037]
    assert list(row.values()) == pytest.approx(expected)


def test_residuals_of_a_glm_agree_with_r():
    # R: rstandard(type = "pearson"), hatvalues and cooks.distance of glm(breaks ~ wool * tension, quasipoisson)
    row = last("fit breaks ~ wool * tension on warpbreaks using poisson; show residuals")["rows"][4]
    assert [row["standardized"], row["leverage"], row["cooks_distance"]] == pytest.approx(
        [2.0840126, 1 / 9, 0.09048143]
    )


def test_dfbetas_are_of_the_terms_as_typed():
    # R: dfbetas(lm(dist ~ speed + I(speed^2), cars, weights = 1 / speed))[49, ]
    row = last("fit dist ~ speed + speed^2 on cars weights 1/speed; show dfbetas")["rows"][48]
    assert list(row.values()) == pytest.approx([49, 0.3194667367, -0.4639980293, 0.5973930207])


def test_what_is_undefined_is_null():
    found = last(f"{LONE}; show residuals")
    assert [row["row"] for row in found["rows"] if row["cooks_distance"] is None] == [1]
    assert "row 1" in found["notes"][0]
    assert last(f"{LONE}; show dfbetas")["rows"][0]["x"] is None
    assert set(column(last("fit dist ~ speed on cars using huber; show residuals"), "dffits")) == {None}
    assert "impact" in refusal("fit dist ~ speed on cars using huber; show dfbetas")


def test_the_one_row_off_an_exact_line_has_no_finite_studentized_residual():
    fit = "table t: x = 1..8, y = if(x = 3, 20, 2 * x); fit y ~ x"
    assert [row["row"] for row in last(f"{fit}; show residuals")["rows"] if row["studentized"] is None] == [3]
    assert last(f"{fit}; test outlier")["p_value"] == 0
    assert "Conclusions change: the other rows fit exactly" in shown(f"{fit}; impact rows 3")


def test_awkward_names_are_kept():
    data = {"row": [1, 2, 3, 5, 8], "^a$": [2, 1, 5, 3, 3], "y": [1, 4, 2, 8, 5]}
    found = last("fit y ~ row + `^a$` on d; show dfbetas", d=data)
    assert column(found, "row") == [1, 2, 3, 4, 5] and len(found["rows"][0]) == 4


def test_impact_refits_with_the_same_estimator():
    # R: coef(glm(breaks ~ wool + tension, quasipoisson, warpbreaks[-c(5, 9), ]))
    found = by_term(last("fit breaks ~ wool + tension on warpbreaks using poisson; impact rows 5, 9"), "without")
    assert [found["wool[B]"], found["tension[M]"] - found["tension[L]"]] == pytest.approx(
        [-0.1216315296, -0.2120650568]
    )


def test_impact_keeps_what_the_terms_learned():
    # R: coef(lm(dist ~ scale(speed), cars, subset = -c(1, 49))), which scales before it subsets
    found = last("fit dist ~ scale(speed) on cars; impact rows 1, 49")
    assert list(by_term(found, "without").values()) == pytest.approx([42.01603173, 19.31968692])


def test_losing_the_base_level_leaves_no_contrast_with_it():
    found = last(f"{LONE}; impact rows 1")
    assert [term for term, value in by_term(found, "without").items() if value is not None] == ["x"]
    assert found["changed"] and "no longer be estimated" in found["reading"]


def test_impact_defaults_to_the_rows_that_check_names():
    assert 50 in last("fit buchanan ~ bush on florida; impact")["rows"]
    assert "Conclusions change: bush moves" in shown("fit buchanan ~ bush on florida; impact rows 50")
    assert "The precision changes" in shown("fit buchanan ~ bush on florida; impact rows 13, 50")
    assert "Conclusions hold" in shown("fit dist ~ speed on cars; impact rows 23, 49")


@pytest.mark.parametrize(
    ("rows", "words"), [("3", "none of those rows"), ("51", "no row 51"), ("1..50", "nothing is left")]
)
def test_impact_refusals(rows, words):
    assert words in refusal(f"fit dist ~ speed on cars without rows 3; impact rows {rows}")
