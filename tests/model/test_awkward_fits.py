import numpy as np
import pytest
from support import by_term, last, refusal

CARS = {"(Intercept)": -17.57909489051, "speed": 3.932408759124}  # coef(lm(dist ~ speed, cars))


def notes(result):
    return " ".join(result["notes"])


def test_gaps_and_zero_weights_are_left_out_and_named():
    fit = last(
        'table t: x = [1, 2, NA, 4, 5, 6], y = [2, 4, 0, 8, 9, 13], w = [1, 1, 1, 1, 0, 1], id = ["a", "b", "c", "d", '
        '"e", "f"]; fit y ~ x weights w'
    )
    assert fit["n"] == 4
    assert by_term(fit)["x"] == pytest.approx(129 / 59)
    assert "x is missing: row 3 (c)" in notes(fit)
    assert "weight is 0: row 5 (e)" in notes(fit)


def test_zeros_under_a_log_are_refused_with_the_ways_out():
    said = refusal("table t: x = 1..5, y = [1, 0, 3, 0, 5]; fit log(y) ~ x")
    assert "rows 2 and 4" in said
    assert said.index("poisson, hc3") < said.index("sqrt(y)") < said.index("where y > 0") < said.index("log(y + 1)")


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("fit y ~ x on d", "infinite in row 2"),
        ("fit x ~ w on d weights w", "negative in row 3"),
        ("fit x ~ 1/w on d", "divides by zero in row 1"),
        ("fit x ~ I(w * 1e200) on d", "too large"),
        ("fit x * 1e-200 ~ w on d", "too small"),
        ("fit x ~ x on d", "both sides"),
        ("fit x ~ w on d where x > 9", "no rows"),
        ("fit x ~ w on d using hc3, hc1", "cannot be used together"),
        ("fit x ~ w on d using cluster", "cluster(g[, h])"),
        ("fit w ~ x on d using poisson", "negative in row 3"),
        ("fit log(x) ~ w on d using gamma", "untransformed"),
        ("fit x ~ w on d using random(x)", "too few rows"),
    ],
)
def test_refusals(script, words):
    assert words in refusal(script, d={"x": [1, 2, 3, 4], "y": [1, np.inf, 3, 5], "w": [0, 1, -1, 2]})


def test_a_fault_in_a_row_that_is_left_out_is_no_fault():
    assert last("table t: x = [1, NA, 3, 4], y = [1, 0, 3, 5]; fit log(y) ~ x")["n"] == 3


def test_the_later_of_two_redundant_columns_has_no_estimate():
    fit = last("derive kph = 1.609344 * speed + 1e6 on cars; fit dist ~ speed + kph")
    assert by_term(fit) == pytest.approx(CARS | {"kph": None})
    assert "kph has no estimate: it repeats speed" in notes(fit)


def test_a_power_of_a_redundant_column_keeps_its_meaning():
    # coef(lm(dist ~ speed + I(speed^2), cars)), whose last is four times that of (2 speed)^2
    fit = last("derive twice = 2 * speed on cars; fit dist ~ speed + twice + twice^2")
    expected = {"(Intercept)": 2.47013778507, "speed": 0.91328761424, "twice": None, "twice^2": 0.09995930207 / 4}
    assert by_term(fit) == pytest.approx(expected)


def test_a_timestamp_in_other_units_is_redundant():
    t = 1.76e12 + np.arange(20) * 977.0
    fit = last("fit y ~ ms + s on d", d={"ms": t, "s": t / 1000, "y": np.sin(np.arange(20))})
    assert by_term(fit)["s"] is None


def test_an_empty_cell_has_no_estimate():
    fit = last('fit breaks ~ wool * tension on warpbreaks where not (wool = "B" and tension = "M")')
    assert by_term(fit)["wool[B]:tension[M]"] is None
    assert by_term(fit)["wool[B]:tension[L]"] == pytest.approx(-95 / 9)


@pytest.mark.parametrize("table", ["x = [0.1, 0.7, 2.3, 9], y = 1.8 * x + 32", "x = [0, 1], y = [32, 33.8]"])
def test_an_exact_fit_has_coefficients_and_no_tests(table):
    fit = last(f"table t: {table}; fit y ~ x using hc3")
    assert by_term(fit) == pytest.approx({"(Intercept)": 32, "x": 1.8})
    assert {*by_term(fit, "p_value").values(), fit["f_statistic"], fit["aic"]} == {None}
    assert "exact" in notes(fit)


def test_tiny_noise_on_a_large_offset_is_not_an_exact_fit():
    fit = last("table t: x = 1..4, y = 1e9 + x + [1, -1, -1, 1] / 1024; fit y ~ x")
    assert fit["sigma"] == pytest.approx(2**0.5 / 1024, rel=1e-12)


def test_leverage_one_spoils_only_what_rests_on_that_row():
    both = last("derive lone = dist = 120 on cars; fit dist ~ speed + lone using hc3")
    rest = last("fit dist ~ speed on cars without rows 49 using hc3")
    assert by_term(both, "std_error") == pytest.approx(by_term(rest, "std_error") | {"lone[true]": None})
    assert "row 49: at leverage 1" in notes(both)


@pytest.mark.parametrize(
    ("formula", "kind", "r_squared"),
    [
        ("dist ~ 0 + speed on cars", "uncentred", 0.8962893058052),  # summary(lm(dist ~ 0 + speed, cars))
        ("dist ~ 0 + speed + I(1 - speed) on cars", "centred", 0.6510793807583),  # summary(lm(dist ~ speed, cars))
        ("breaks ~ 0 + wool:tension on warpbreaks", "centred", 0.377750856446),  # lm(breaks ~ wool * tension)
    ],
)
def test_r_squared_is_uncentred_unless_the_terms_span_a_constant(formula, kind, r_squared):
    fit = last(f"fit {formula}")
    assert (fit["r_squared_kind"], fit["r_squared"]) == (kind, pytest.approx(r_squared))


def test_a_group_of_zeros_is_why_poisson_fails():
    said = refusal('table t: g = ["a", "a", "a", "b", "b", "b"], y = [3, 5, 4, 0, 0, 0]; fit y ~ g using poisson')
    assert "did not converge" in said
    assert "g[b]" in said


def test_a_group_of_one_is_why_its_variance_fails():
    assert "runs to zero" in refusal("derive lone = dist = 120 on cars; fit dist ~ speed + lone using variance(lone)")


def test_huber_fails_where_most_rows_fit_exactly():
    assert "scale is zero" in refusal("table t: x = 1..20, y = x + if(x = 7, 50, 0); fit y ~ x using huber")


def test_a_smooth_of_a_straight_line_is_straight():
    fit = last("fit voltage ~ smooth(current) on ohm")
    assert fit["smooths"][0]["df"] < 2.5
    assert fit["sigma"] == pytest.approx(0.14035, rel=0.05)  # summary(lm(voltage ~ current))$sigma
