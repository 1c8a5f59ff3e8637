"""Faults that pass for one another, and faults that a sample or a cap could hide."""

import numpy as np
import pytest
from scipy.signal import lfilter
from simulated import Checked, Sim

import residql

SEEDS = pytest.mark.parametrize("seed", range(5))


@SEEDS
@pytest.mark.parametrize("n", [60, 600])
def test_remote_rows_that_hide_each_other_are_all_named(seed, n):
    sim = Sim(seed, n)
    bad = sim.row % 12 == 0
    checked = Checked("y ~ x + z", sim.table(2 * sim.x + sim.z + sim.e, x=np.where(bad, 30 + sim.u, sim.x)))
    assert checked.problems == ["influence"]
    assert sorted(checked["influence"]["rows"]) == sim.row[bad].tolist()
    assert "using mm" in checked["influence"]["message"]


@SEEDS
def test_a_curve_in_a_long_tailed_predictor_stays_a_curve(seed):
    sim = Sim(seed, 150)
    x = np.exp(1.3 * sim.z)
    checked = Checked("y ~ x", {"x": x, "y": 4 * np.log(x) + sim.e})
    assert checked.problems == ["linearity"]
    assert checked["linearity"]["fix"] == "refit y ~ log(x)"


def test_the_top_of_a_multiplicative_response_is_no_mistake():
    sim = Sim(n=60)
    checked = Checked("y ~ x + z", {"x": sim.x, "z": sim.z, "y": np.exp(0.4 * sim.x + 0.6 * sim.z + 0.15 * sim.e)})
    assert not {"outliers", "influence"} & set(checked.problems)
    assert checked[checked.problems[0]]["fix"] == "refit log(y) ~ x + z"


@pytest.mark.parametrize(("column", "code"), [("y", -999), ("x", -200), ("z", 9999), ("y", 0)])
def test_a_code_for_a_missing_value_is_named_and_left_out(column, code):
    sim = Sim()
    table = sim.table(50 + sim.x + sim.e)
    table[column] = np.where(sim.row % 30 == 0, code, table[column])
    checked = Checked("y ~ x + z", table)
    (concern,) = checked.problems
    assert f"{column} is {code} in 10 rows" in checked[concern]["message"]
    assert checked[concern]["fix"] == f"refit where {column} != {code}"
    assert checked.problems_after(concern) == []


@pytest.mark.parametrize("x", [np.tile([0, 1, 2, 100], 15), np.tile([-1, 0, 1], 20), np.arange(40, 100)])
def test_a_design_point_is_no_code(x):
    assert Checked("y ~ x", {"x": x, "y": x + Sim(n=60).e}).problems == []


@pytest.mark.parametrize(("column", "factor", "words"), [("x", 100, "100 times too large"), ("y", 0.1, "too small")])
def test_a_slipped_decimal_point_is_named(column, factor, words):
    sim = Sim()
    table = sim.table(100 + 5 * sim.x + sim.e)
    table[column] = table[column] * np.where(sim.row % 100 == 0, factor, 1)
    checked = Checked("y ~ x", table)
    (concern,) = checked.problems
    assert words in checked[concern]["message"]
    assert checked.problems_after(concern) == []


def test_every_bad_row_of_a_large_table_is_counted_and_left_out():
    sim = Sim(n=100_000)
    bad = sim.row % 200 == 0
    checked = Checked("y ~ x", {"x": sim.x, "y": 1 + 2 * sim.x + sim.e + 70 * bad})
    assert sorted(checked["outliers"]["rows"]) == sim.row[bad].tolist()
    assert "500 rows" in checked["outliers"]["message"]
    impact = checked.session.run(checked["outliers"]["fix"])[-1].to_dict()
    assert impact["coefficients"][0]["without"] == pytest.approx(1, abs=0.03)


def test_groups_far_apart_in_a_large_file_keep_their_correlation():
    sim = Sim(n=200_000)
    person = sim.row % 50_000
    table = {"x": sim.x, "y": sim.x + sim.z[person] + sim.e, "person": person}
    assert Checked("y ~ x", table, "check independence vs person")["independence"]["effect"] == pytest.approx(
        0.5, abs=0.04
    )


def test_a_large_shuffled_series_keeps_its_correlation():
    sim = Sim(n=200_000)
    tick = sim.rng.permutation(sim.n)
    table = {"x": sim.x, "y": sim.x + lfilter([1], [1, -0.6], sim.e)[tick], "tick": tick}
    assert Checked("y ~ x", table, "check independence vs tick")["independence"]["effect"] == pytest.approx(
        0.6, abs=0.04
    )


def test_a_slope_for_each_of_many_levels_is_an_interaction():
    sim = Sim(n=1500)
    assert Checked("y ~ x + id", {"x": sim.x, "id": sim.id, "y": sim.u * sim.x + sim.e}).problems == ["interaction"]


def test_a_rare_wide_level_is_a_matter_of_variance():
    sim = Sim(n=10_000)
    rare = sim.rng.random(sim.n) < 0.02
    checked = Checked("y ~ x + g", sim.table(sim.x + sim.e * (1 + 3 * rare), g=np.where(rare, "rare", "usual")))
    assert checked.problems == ["variance"]
    assert checked["variance"]["effect"] == pytest.approx(4, rel=0.15)


def test_groups_coded_as_numbers_are_not_a_time_series():
    sim = Sim()
    table = {"x": sim.x, "firm": (sim.row - 1) // 10, "y": sim.x + 2 * sim.u + sim.e}
    assert "(firm)" in Checked("y ~ x", table)["independence"]["fix"]


def test_one_odd_id_does_not_hide_the_groups(tmp_path):
    sim = Sim()
    ids = ["7A" if code == 7 else code for code in (sim.row - 1) // 10]
    lines = (f"{y},{x},{own}" for y, x, own in zip(sim.x + 2 * sim.u + sim.e, sim.x, ids, strict=True))
    (tmp_path / "d.csv").write_text("\n".join(["y,x,family", *lines]))
    session = residql.Session(files=tmp_path)
    (finding,) = session.run('fit y ~ x on "d.csv"; check independence')[-1].to_dict()["findings"]
    assert finding["variables"] == ["family"]
    assert session.run(f"{finding['fix']}; check independence")[-1].to_dict()["problems"] == []


@SEEDS
def test_differences_between_sites_are_not_a_spread(seed):
    sim = Sim(seed, 900)
    order = sim.rng.permutation(sim.n)
    table = {"x": sim.x, "y": sim.x + 2 * sim.u[order] + sim.e, "site": sim.id[order]}
    assert Checked("y ~ x", table, "check residuals vs site").problems == ["independence"]


def test_rows_sorted_by_the_response_in_runs_have_no_season():
    sim = Sim()
    y = sim.z + sim.e
    order = np.lexsort((y, (sim.row - 1) // 25))
    checked = Checked("y ~ z", {"z": sim.z[order], "y": y[order]})
    assert (checked.problems, checked["independence"]["verdict"]) == ([], "skipped")


def test_two_rising_series_are_not_taken_for_sorted_rows():
    sim = Sim()
    x = np.cumsum(1 + sim.z / 2)
    assert "independence" in Checked("y ~ x", {"x": x, "y": x + sim.drifting(0.9) / 4}).problems


def test_a_likeness_without_a_time_is_said_to_rest_on_the_order():
    sim = Sim()
    table = {"x": sim.x, "y": sim.x + sim.drifting(0.7)}
    assert "only if their order means" in Checked("y ~ x", table)["independence"]["message"]
    assert "only if" not in Checked("y ~ x", table | {"year": 1700 + sim.row})["independence"]["message"]


def test_the_correlation_quoted_is_that_of_the_residuals_on_screen():
    sim = Sim()
    checked = Checked("y ~ x", {"x": np.sort(sim.x), "y": (np.sort(sim.x) - 5) ** 2 / 2 + sim.drifting(0.6)})
    statistic = checked.session.run("test durbin_watson")[-1].to_dict()["statistic"]
    assert checked["independence"]["effect"] == pytest.approx(1 - statistic / 2, abs=0.03)


@pytest.mark.parametrize("time", [{}, {"year": 1700 + np.arange(300)}])
def test_a_break_never_gets_robust_errors(time):
    sim = Sim()
    finding = Checked("y ~ x", {"x": sim.x, "y": sim.x + 3 * (sim.row > 170) + sim.e, **time})["independence"]
    assert "break" in finding["message"]
    assert "hac" not in (finding["fix"] or "")


@pytest.mark.parametrize("made", [lambda y, s: y + 2 + s.u / 50, lambda y, s: np.log(y), lambda y, s: y / s.x])
def test_no_fix_adds_a_column_made_from_the_response(made):
    sim = Sim()
    y = 30 + sim.x + sim.drifting(0.7)
    checked = Checked("y ~ x", {"x": sim.x, "y": y, "other": made(y, sim)})
    assert not any("other" in (finding["fix"] or "") for finding in checked.findings)


def test_replicates_show_what_a_spline_misses():
    sim = Sim(n=200)
    x = np.tile(np.arange(25.0), 8)
    checked = Checked("y ~ spline(x, 4)", {"x": x, "y": np.sqrt(x) + 0.6 * (-1) ** x + sim.e})
    assert checked.problems == ["linearity"]
    assert "factor" not in (checked["linearity"]["fix"] or "")


@pytest.mark.parametrize("family", ["poisson", "gamma"])
def test_a_long_tail_under_a_log_link_is_no_mistake(family):
    sim = Sim(n=2000)
    checked = Checked(f"y ~ x using {family}", {"x": sim.x, "y": np.ceil(np.exp(sim.x / 10 + 1.5 * sim.e))})
    assert "outliers" not in checked.problems
    assert "SDs" not in checked["outliers"]["message"]


def test_an_outlier_is_sized_by_its_studentized_residual():
    sim = Sim(n=60)
    checked = Checked("y ~ x", sim.table(sim.x + sim.e + 40 * np.isin(sim.row, [5, 6, 7])))
    studentized = checked.session.run("show residuals")[-1].table["studentized"]
    assert checked["outliers"]["effect"] == pytest.approx(studentized.abs().max())


def test_a_rounded_response_makes_no_bands():
    sim = Sim(n=1000)
    x = np.round(sim.z * 2)
    assert "groups" not in Checked("y ~ x", {"x": x, "y": np.round(0.66 * x + 2.3 * sim.e)}).problems


def test_slipped_rows_are_found_where_the_slope_is_weak():
    sim = Sim(n=20_000)
    checked = Checked("y ~ x", {"x": sim.x * np.where(sim.row % 200 == 0, 100, 1), "y": 0.1 * sim.x + sim.e})
    assert checked.problems == ["influence"]
    assert len(checked["influence"]["rows"]) == 100


def test_far_rows_that_an_unused_column_singles_out_are_no_mistakes():
    rng = np.random.default_rng(2)
    x, sale = rng.normal(size=180), rng.random(180) < 0.12
    table = {"x": x, "sale": np.where(sale, "yes", "no"), "y": 8 * x + 12 * sale + rng.normal(size=180)}
    found = residql.run("fit y ~ x on t; check residuals", {"t": table})[-1].to_dict()["findings"]
    fixes = [own["fix"] for own in found if own["verdict"] == "problem"]
    assert fixes[0] == "refit y ~ x + sale"
