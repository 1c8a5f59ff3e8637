import numpy as np
import pytest
from scipy import special
from support import last, refusal, shown

from residql.infer.classical.quadratic_form import chance_negative
from residql.infer.classical.registry import TESTS

CARS = "fit dist ~ speed on cars"

OF_ONE_SERIES = [name for name in TESTS if name != "wooldridge"]


def noisy(n, seed=1):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 12, n).astype(float)
    return {"x": x, "y": 30 + x + rng.normal(size=n), "t": rng.permutation(n).astype(float)}


@pytest.mark.parametrize("name", TESTS)
def test_the_example_runs_and_reads_as_a_sentence(name):
    found = last(TESTS[name].example)
    assert found["name"] == name and 0 <= found["p_value"] <= 1
    assert "evidence that" in shown(TESTS[name].example)


@pytest.mark.parametrize("name", TESTS)
def test_an_exact_fit_has_null_tests(name):
    found = last(f"table t: x = 1..12, y = 3 * x + 1; fit y ~ x; test {name}")
    assert (found["statistic"], found["p_value"]) == (None, None)
    assert "exact" in found["notes"][0]


@pytest.mark.parametrize("name", TESTS)
def test_one_spare_row_is_refused(name):
    assert name in refusal(f"table t: x = [1, 2, 4], y = [1, 3, 2]; fit y ~ x; test {name}")


@pytest.mark.parametrize("name", OF_ONE_SERIES)
def test_units_and_offsets_change_nothing(name):
    data = noisy(60)
    moved = {"x": data["x"] + 1e9, "y": data["y"] * 1e-60}
    plain, other = (last(f"fit y ~ x on d; test {name}", d=d) for d in (data, moved))
    assert other["statistic"] == pytest.approx(plain["statistic"], rel=1e-6)
    assert other["df"] == plain["df"]


@pytest.mark.parametrize("name", OF_ONE_SERIES)
def test_empty_blocks_change_nothing(name, monkeypatch):
    script = f"fit y ~ x on d without rows 1..15, 30..50, 70..90; test {name}"
    whole = last(script, d=noisy(90))
    monkeypatch.setattr("residql.tables.source.BLOCK_ROWS", 7)
    assert last(script, d=noisy(90))["p_value"] == pytest.approx(whole["p_value"], rel=1e-6)


@pytest.mark.parametrize(
    ("a", "b", "ratio"), [(1, 1, 0.3), (3, 40, 0.01), (60, 30, 0.05), (20, 20, 3.0), (90, 1, 1e-3)]
)
def test_quadratic_forms_match_the_f_distribution_far_into_the_tail(a, b, ratio):
    weights = np.array([1 / a] * a + [-ratio / b] * b)
    assert chance_negative(weights) == pytest.approx(special.fdtr(a, b, ratio), rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("script", "words"),
    [
        (f"{CARS}; test whte", "did you mean `white`"),
        (f"{CARS}; test white(2)", "takes nothing in brackets"),
        (f"{CARS}; test ljung_box(0)", "whole number"),
        (f"{CARS}; test ljung_box(60)", "at least 62 rows"),
        (f"{CARS}; test shapiro_wilk vs speed", "takes no `vs`"),
        (f"{CARS}; test breusch_pagan vs dist", "vs fitted"),
        (f"{CARS}; test runs vs speed, row", "only one column"),
        (f"{CARS} using gamma; test jarque_bera", "does not assume normal"),
        (f"{CARS} using variance(speed); test white", "check variance"),
        ("fit Temp ~ Wind on airquality; test white vs Ozone", "no value in rows 5, 10"),
        ("fit breaks ~ wool on warpbreaks; test runs vs tension", "no order"),
        ("fit breaks ~ wool on warpbreaks; test reset", "nothing to add"),
        ("fit breaks ~ wool on warpbreaks; test lack_of_fit", "its own mean"),
        ("table t: x = 1..5, y = [0, 2, 1, 5, 3]; fit y ~ x; test box_cox", "0 or negative in row 1"),
    ],
)
def test_refusals_give_the_reason(script, words):
    assert words in refusal(script)


def test_sorts_are_limited_but_rows_in_order_are_not(monkeypatch):
    monkeypatch.setattr("residql.infer.classical.order.SORTED_CELLS", 100)
    data = noisy(5001)
    assert "the limit is 5,000" in refusal("fit y ~ x on d; test shapiro_wilk", d=data)
    assert "sort the file" in refusal("fit y ~ x on d; test runs vs t", d=data)
    assert (
        last("fit y ~ x on d; test runs vs row", d=data)["p_value"]
        == last("fit y ~ x on d; test runs", d=data)["p_value"]
    )


def test_halves_lose_no_degree_of_freedom_to_a_level_that_they_lack():
    # R: df.residual of lm(breaks ~ tension) on each half of warpbreaks, in which wool is constant
    assert last("fit breaks ~ wool + tension on warpbreaks; test goldfeld_quandt")["df"] == [24, 24]


def test_residual_tests_on_other_estimators_say_that_they_are_approximate():
    assert "approximate" in last(f"{CARS} using variance(speed); test shapiro_wilk")["notes"][0]


def test_box_cox_names_the_transform():
    # R: car::powerTransform(lm(dist ~ speed, cars))$lambda
    found = last(f"{CARS}; test box_cox")
    assert found["estimate"] == pytest.approx(0.4305987, abs=1e-5)
    assert "sqrt(dist)" in found["reading"]
