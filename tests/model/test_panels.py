"""Absorbed effects, clusters and known groups. panels.R makes the reference values with fixest, lme4 and nlme."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import by_term, column, last, refusal

import residql
from residql.model.group_levels import group_levels

R = json.loads(Path(__file__).with_name("panels.json").read_text())
JOBS = R["jobs"]


def values(fit, field="estimate"):
    return [value for value in by_term(fit, field).values() if value is not None]


def model_of(script, **tables):
    session = residql.Session(tables=tables)
    session.run(script)
    return session.workspace.models[session.workspace.model]


def notes(script, **tables):
    return " ".join(last(script, **tables)["notes"])


def panel(seed, n=90):
    rng = np.random.default_rng(seed)
    a, b = np.arange(n) % 15, rng.permutation(n) % 6
    x, z = rng.normal(size=n) + a / 5, rng.normal(size=n)
    y = x + np.sin(a) + b + rng.normal(size=n)
    return {"a": a, "b": b, "x": x, "z": z, "y": y, "w": rng.uniform(1, 3, n), "count": 1 + rng.poisson(np.exp(y / 4))}


@pytest.mark.parametrize("case", R["cases"], ids=lambda case: case["script"])
def test_against_fixest(case, any_blocks):
    fit = last(case["script"], jobs=JOBS)
    for field in ("estimate", "std_error", "p_value"):
        if case[field]:
            assert values(fit, field) == pytest.approx(case[field], rel=case["tolerance"]), field
    for name, value in case["figures"].items():
        assert fit[name] == pytest.approx(value, rel=case["tolerance"]), name


@settings(max_examples=12)
@given(st.integers(0, 2**32), st.sampled_from(["y", "count"]), st.sampled_from(["", "weights w"]))
def test_absorbed_effects_are_the_same_as_a_column_for_each_level(seed, left, weights):
    rest, table = f"on d {weights} {'using poisson' if left == 'count' else ''}", panel(seed)
    absorbed = model_of(f"fit {left} ~ x * z + offset(w) | a + b {rest}", d=table)
    coded = model_of(f"fit {left} ~ x * z + offset(w) + factor(a) + factor(b) {rest}", d=table)
    own, theirs = absorbed.sample.fitted, coded.sample.fitted
    assert own.linear == pytest.approx(theirs.linear, abs=1e-7)
    assert own.influence.cooks_distance == pytest.approx(theirs.influence.cooks_distance, abs=1e-5)
    assert absorbed.log_likelihood == pytest.approx(coded.log_likelihood, nan_ok=True)
    assert (absorbed.parameters, absorbed.estimate.r_squared) == pytest.approx(
        (coded.parameters, coded.estimate.r_squared)
    )
    moved = own.block.holding({"b": own.block.column("b").take(np.arange(len(own))[::-1])})
    new, expected = absorbed.new_rows(moved), coded.new_rows(moved)
    assert new.linear == pytest.approx(expected.linear, abs=1e-7)
    variance = absorbed.covariance.standard_errors(new.x) ** 2 + absorbed.level_variance(new.codes)
    assert variance == pytest.approx(coded.covariance.standard_errors(expected.x) ** 2, rel=1e-3)
    assert own.whiten_new(own.design.x) == pytest.approx(own.whitened_x, abs=1e-4)


def test_a_long_chain_of_levels_is_solved():
    """Each worker links one firm to the next, which is as hard as a panel can be for iteration."""
    rng = np.random.default_rng(1)
    worker = np.arange(12_000) // 4
    firm = worker + np.arange(12_000) % 2
    x = rng.normal(size=12_000) + firm / 100
    y = 2 * x + rng.normal(size=3000)[worker] + firm / 10 + rng.normal(size=12_000)
    # Every cell of worker and firm has its own mean here, so differences within cells give the answer.
    dx, dy = (own.reshape(-1, 2, 2)[:, 0] - own.reshape(-1, 2, 2)[:, 1] for own in (x, y))
    table = {"worker": worker, "firm": firm, "x": x, "y": y, "size": np.sqrt(firm) + worker}
    fit = last(
        "fit y ~ x + size | worker + firm on d; predict at x = 0, size = 0, worker = 0, firm = 0; refit", d=table
    )
    assert by_term(fit) == {"x": pytest.approx(np.sum(dx * dy) / np.sum(dx * dx), rel=1e-9), "size": None}
    model = model_of("fit y ~ x | worker + firm on d", d=table)
    block = model.sample.fitted.block
    far = block.holding({"firm": block.column("firm").take(np.arange(12_000)[::-1])})
    assert np.isfinite(model.new_rows(far).linear).all()


def test_rows_that_tell_nothing_are_left_out_in_turn():
    # Row 7 is alone in b, and without it row 6 is alone in a.
    table = {
        "a": [1, 1, 2, 2, 2, 3, 3],
        "b": [1, 2, 1, 2, 2, 1, 3],
        "x": [1, 4, 2, 9, 5, 3, 1],
        "y": [3, 1, 4, 1, 5, 9, 2],
    }
    assert "2 rows where a level of a or b has no other row: rows 6 and 7" in notes("fit y ~ x | a + b on d", d=table)
    table["y"][:2] = 0, 0
    assert "the response is 0 throughout a level of a: rows 1 and 2" in notes(
        "fit y ~ x | a on d using poisson", d=table
    )
    assert "no rows are left" in refusal("fit y ~ x | a:b:x on d", d=table)


def test_zeros_that_only_the_levels_together_single_out_do_not_stop_poisson():
    table = panel(3) | {"b": np.arange(90) % 15 // 5}
    table["b"][:3], table["count"][:3] = 2, 0  # the only links between two sets of levels
    own = last("fit count ~ x | a + b on d using poisson", d=table)
    assert values(own) == pytest.approx(
        values(last("fit count ~ x | a on d without rows 1..3 using poisson", d=table)), rel=1e-5
    )


def test_what_the_effects_absorb_is_named():
    script = "derive age = year - worker on jobs; fit y ~ x + age + factor(region) + I(x + year) | worker + year"
    said = notes(script, jobs=JOBS)
    assert "age has no estimate: the effects of worker and year absorb it" in said
    assert "factor(region) has no estimate" in said and "it repeats x, given the effects" in said
    assert None not in column(last(f"{script}; predict where worker = 1 and year != 2003", jobs=JOBS), "estimate")
    assert by_term(last("fit y ~ region | worker on jobs", jobs=JOBS)) == {"region": None}


@pytest.mark.parametrize("effects", ["| worker + year", "+ factor(worker) + factor(year)"])
@pytest.mark.parametrize("treated", ["treated", "I(treated = 1)"])
def test_an_event_study_is_measured_from_the_base_asked_for(effects, treated):
    (case,) = (case for case in R["cases"] if "base = 2003" in case["script"])
    fit = last(f"fit y ~ {treated}:factor(year, base = 2003) {effects} on jobs", jobs=JOBS)
    own = {term: value for term, value in by_term(fit).items() if ":" in term and value is not None}
    assert list(own.values()) == pytest.approx(case["estimate"]) and not any("2003" in term for term in own)


def test_levels_that_no_rows_link_give_no_prediction():
    table = panel(1) | {"b": np.arange(90) % 15 // 8 * 2 + np.arange(90) // 45}
    script = "fit y ~ x | a + b on d; predict at x = 0, a = [0, 14, 99], b = 1"
    assert [value is None for value in column(last(script, d=table), "estimate")] == [False, True, True]
    levels = group_levels(model_of("fit y ~ x | a + b on d", d=table)).frame
    assert levels["set"].to_list() == [1] * 8 + [2] * 7 + [1, 1, 2, 2]


def test_refit_keeps_and_edits_the_effects():
    def formula(edit):
        return last(f"fit y ~ x | a on d; refit {edit}", d=panel(1))["formula"]

    assert formula(". ~ . + z") == "y ~ x + z | a"
    assert formula("| . + b") == "y ~ x | a + b"
    assert formula("y ~ 1 | factor(a):I(z > 0)") == "y ~ 1 | factor(a):I(z > 0)"
    assert formula("| none") == "y ~ x"


@pytest.mark.parametrize("method", ["huber", "gamma", "logistic", "negbin", "random(b)", "variance(x)", "two_part"])
def test_other_estimators_refuse_absorbed_effects(method):
    assert f"`{method.split('(')[0]}` takes no absorbed" in refusal(
        f"fit count ~ x | a on d using {method}", d=panel(1)
    )


def test_the_column_limit_points_to_absorbed_effects():
    assert "| g`" in refusal("fit y ~ g on d", d={"y": np.arange(6000), "g": [f"g{at // 2}" for at in range(6000)]})


def test_absorbed_levels_are_those_of_fixest():
    levels = group_levels(model_of("fit frate ~ beertax * unemp | state + year on fatalities")).frame
    assert levels["estimate"].to_list() == pytest.approx(R["fixef"], abs=1e-7)


def test_known_groups_are_those_of_lme4(any_blocks):
    model = model_of("fit weight ~ time on chickweight using random(chick)")
    levels, fitted = group_levels(model).frame, model.sample.fitted
    assert levels["estimate"].to_list() == pytest.approx(R["ranef"], rel=1e-5)
    assert levels["std_error"].to_list() == pytest.approx(R["condsd"], rel=1e-5)
    assert fitted.linear[[1, 39, 299]] == pytest.approx(R["fitted"], rel=1e-5)
    assert fitted.whiten_new(fitted.design.x) == pytest.approx(fitted.whitened_x)
    assert model.for_new_groups().sample.fitted.whitened_residual == pytest.approx(fitted.whitened_residual)


@pytest.mark.parametrize(("term", "key"), [("time", "within_f"), ("factor(diet)", "between_f")])
def test_the_overall_f_of_a_random_intercept_is_that_of_nlme(term, key):
    fit = last(f"fit weight ~ {term} on chickweight using random(chick)")
    assert [fit["f_df"][1], fit["f_statistic"]] == pytest.approx(R[key], rel=1e-4)


FORMS = ["| state + year", "+ state + factor(year)"]


def treating(states, form):
    treated = f"derive d = if(state in {states} and year > 1984, 1, 0) on fatalities".replace("'", '"')
    return f"{treated}; fit frate ~ d {form} using cluster(state)"


@pytest.mark.parametrize("form", FORMS)
def test_few_treated_clusters_take_bell_and_mccaffrey_s_correction(form, any_blocks):
    fit = last(treating(["al", "az", "ar"], form))
    assert {field: by_term(fit, field)["d"] for field in R["few"]} == pytest.approx(R["few"], rel=1e-6)
    assert "Bell and McCaffrey" in " ".join(fit["notes"])


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "where", ["", 'where state in ["al", "az"]', 'where state in ["al", "az", "ca"] without rows 1']
)
def test_one_treated_cluster_has_no_standard_error(form, where):
    fit = last(f"{treating(['al'], form)} {where}")
    assert by_term(fit)["d"] is not None and by_term(fit, "std_error")["d"] is None and fit["f_statistic"] is None
    assert "There is no standard error for" in " ".join(fit["notes"])


@pytest.mark.parametrize("stores", [2, 5])
def test_one_treated_cluster_is_seen_beside_a_long_series_of_days(stores):
    store, day = np.divmod(np.arange(stores * 400), 400)
    table = {"store": store, "day": day, "d": (store == 0) * (day > 200) * 1, "y": np.sin(np.arange(len(day)) ** 2)}
    assert by_term(last("fit y ~ d | store + day on t using cluster(store)", t=table), "std_error") == {"d": None}


def test_a_negative_two_way_variance_never_gives_an_error_near_0():
    a, b = np.divmod(np.arange(900), 30)
    y = (-1.0) ** (a + b) + np.sin(a) / 100 + np.cos(b) / 100
    fit = last("fit y ~ 1 on t using cluster(a, b)", t={"a": a, "b": b, "y": y})
    one_way = [np.var(y.reshape(30, 30).mean(axis=axis), ddof=1) / 30 for axis in (0, 1)]
    assert values(fit, "std_error") == pytest.approx([np.sqrt(sum(one_way))])


def test_the_levels_of_the_cluster_have_none_but_a_slope_keeps_r_s():
    # R: vcovCL(lm(frate ~ unemp + state, fatalities), ~state, type = "HC1")
    errors = by_term(last("fit frate ~ unemp + state on fatalities using cluster(state)"), "std_error")
    assert errors.pop("unemp") == pytest.approx(0.00765227138, rel=1e-7) and set(errors.values()) == {None}


def test_any_combination_is_judged_for_itself():
    model = model_of(treating(["al"], "+ unemp | state + year"))
    errors = model.covariance.errors(np.array([[1.0, 0], [0, 1], [1, 1], [1e-4, 1], [0, 0]]))
    assert np.isnan(errors.std_error).tolist() == [True, False, True, False, False]


def test_a_placebo_on_two_clusters_is_seldom_significant():
    rng, (state, year) = np.random.default_rng(1), np.divmod(np.arange(160), 8)
    table = {"state": state, "year": year, "d": (state < 2) * (year > 3) * 1}
    script = "fit y ~ d | state + year on t using cluster(state)"
    draws = (rng.normal(size=(20, 8)).cumsum(axis=1).ravel() for _ in range(100))
    assert np.mean([by_term(last(script, t=table | {"y": y}), "p_value")["d"] < 0.05 for y in draws]) <= 0.1


@pytest.mark.parametrize(("treated", "corrected"), [(4, True), (5, False)])
def test_the_correction_ends_at_five_treated_clusters(treated, corrected):
    state, year = np.divmod(np.arange(300), 10)
    table = {"state": state, "year": year, "d": (state < treated) * (year > 4) * 1, "y": np.sin(np.arange(300) ** 2)}
    assert ("McCaffrey" in notes("fit y ~ d | state + year on t using cluster(state)", t=table)) == corrected


def test_ordinary_clusters_need_no_note():
    assert not notes("fit frate ~ beertax | state + year on fatalities using cluster(state)")


def test_a_joint_test_under_few_two_way_clusters_seldom_rejects_pure_noise():
    first, second = np.indices((10, 12)).reshape(2, -1).repeat(2, axis=1)
    rejected = 0
    for seed in range(100):
        noise = dict(zip("yabc", np.random.default_rng(seed).normal(size=(4, len(first))), strict=True))
        fit = last("fit y ~ a + b + c on t using cluster(g, h)", t=noise | {"g": first, "h": second})
        rejected += (fit["f_p_value"] or 1) < 0.05
    assert rejected <= 8
