"""`improve` against known truths: the forms that simulations were drawn from, and the textbook answers."""

import datetime

import numpy as np
import pytest
from support import by_term, last, refusal, shown

import residql
from residql.display.text import Style


def simulated(n=240, seed=1):
    rng = np.random.default_rng(seed)
    x, z, w = rng.uniform(1, 10, n), rng.lognormal(1, 0.8, n), rng.uniform(0.5, 5, n)
    g, site, noise = rng.choice(["a", "b", "c"], n), rng.integers(0, 15, n), rng.normal(size=n)
    growth = np.exp(0.3 * x + 0.4 * noise)
    return {
        "x": x,
        "z": z,
        "w": w,
        "g": g,
        "my x": x,
        "twice": 2 * x,
        "gappy": np.where(np.arange(n) % 9 == 0, np.nan, x),
        "site": np.char.add("s", site.astype(str)),
        "day": [datetime.date(2020, 1, 1) + datetime.timedelta(at) for at in range(n)],
        "line": 20 + 3 * x + noise,
        "growth": growth,
        "loss": -growth,
        "power": x**1.5 * z**0.6 * np.exp(0.3 * noise),
        "bowl": (x - 5) ** 2 - 8 + noise,
        "weighed": (x - 5) ** 2 - 8 + noise / np.sqrt(w),
        "square": 5 * x + 2 * x**2 + 3 * noise,
        "kink": 5 * np.maximum(x - 6, 0) - 4 + noise / 2,
        "leap": x + 8 * (x > 6) - 5 + noise,
        "one_bowl": x + (g == "b") * (x - 5.5) ** 2 - 5 + noise,
        "fan": 2 * x - 5 + 0.3 * 1.3**x * noise,
        "crossed": x * (1 + 2 * (g == "b")) - 5 + noise,
        "share": 1 / (1 + np.exp(3.5 - 0.7 * x - 0.5 * noise)),
        "trend": 40 * (np.arange(n) / n - 0.4) ** 2 + noise,
        "count": rng.poisson(np.exp(0.45 * x - 1.5)),
        "peak": rng.poisson(np.exp(3 - 0.1 * (x - 5) ** 2)),
        "cost": rng.gamma(5, z**0.8 / 5),
        "sited": 5 * np.log(z) + 2 * rng.normal(size=15)[site] + noise,
    }


TABLE = simulated()


def fit_on_d(model):
    formula, _, clauses = model.partition(" | ")
    return f"fit {formula} on d {clauses}".strip()


REPAIRS = [
    ("growth ~ x", "log(growth) ~ x"),
    ("loss ~ x", "log(-loss) ~ x"),
    ("share ~ x", "logit(share) ~ x"),
    ("power ~ x + z", "log(power) ~ log(x) + log(z)"),
    ("growth / w ~ x + log(w)", "log(growth / w) ~ x + log(w)"),
    ("log10(line) ~ x", "line ~ x"),
    ("line ~ log(x)", "line ~ x"),
    ("bowl ~ x", "bowl ~ x + x^2"),
    ("bowl ~ x + log(x)", "bowl ~ x + x^2"),
    ("bowl ~ `my x`", "bowl ~ `my x` + `my x`^2"),
    ("bowl ~ gappy", "bowl ~ gappy + gappy^2"),
    ("bowl ~ x + twice", "bowl ~ x + x^2 + twice"),
    ("kink ~ x", "kink ~ x + if(x > 6, x - 6, 0)"),
    ("leap ~ x", "leap ~ x + if(x > 6, 1, 0)"),
    ("one_bowl ~ x + g", "one_bowl ~ x + x^2 + g + x:g + x^2:g"),
    ("one_bowl ~ g * x", "one_bowl ~ g + x + x^2 + g:x + x^2:g"),
    ("trend ~ day + weekday(day)", "trend ~ day + day^2 + weekday(day)"),
    ("crossed ~ x + g + z", "crossed ~ x + g + z + x:g"),
    ("fan ~ x", "fan ~ x | using variance(x)"),
    ("fan ~ x + z | using variance(z)", "fan ~ x + z | using variance(z, x)"),
    ("square ~ 0 + x", "square ~ 0 + x + x^2"),
    ("growth ~ 0 + g + x", "log(growth) ~ 0 + g + x"),
    ("growth ~ x * g", "log(growth) ~ x * g"),
    ("growth ~ poly(x, 3)", "log(growth) ~ x"),
    ("growth ~ spline(x, 4)", "log(growth) ~ x"),
    ("growth ~ x + if(x > 5, 1, 0)", "log(growth) ~ x + if(x > 5, 1, 0)"),
    ("growth ~ smooth(x)", "log(growth) ~ smooth(x)"),
    ("count ~ x", "count ~ x | using poisson, hc3"),
    ("log(count + 1) ~ x", "count ~ x | using poisson, hc3"),
    ("peak ~ x | using poisson", "peak ~ x + x^2 | using poisson"),
    ("cost ~ z | using gamma", "cost ~ log(z) | using gamma"),
    ("sited ~ z | using random(site)", "sited ~ log(z) | using random(site)"),
    ("weighed ~ x | weights w", "weighed ~ x + x^2 | weights w"),
    *((f"bowl ~ x | {clause}", f"bowl ~ x + x^2 | {clause}") for clause in (
        "using huber", "using hc3", "using cluster(site)", "using hac(3)", 'where g != "a" without rows 3, 4',
    )),
]  # fmt: skip


@pytest.mark.parametrize(("start", "truth"), REPAIRS)
def test_it_finds_the_true_form_and_its_statements_reproduce_it(start, truth):
    session = residql.Session(tables={"d": TABLE})
    original, found, revised = (each.to_dict() for each in session.run(f"{fit_on_d(start)}; improve; show model"))
    assert found["statement"] == fit_on_d(truth)
    assert (found["changed"], revised["name"], revised["n"]) == (True, "m2", original["n"])
    assert session.run("show model of m1")[-1].to_dict() == original
    for script in (found["statement"], "; ".join(["use m1", *(step["statement"] for step in found["steps"])])):
        assert session.run(script)[-1].to_dict()["coefficients"] == revised["coefficients"]


@pytest.mark.parametrize("model", [truth for _, truth in REPAIRS[::3]])
def test_it_leaves_the_true_form_alone(model):
    found = last(f"{fit_on_d(model)}; improve", d=TABLE)
    assert (found["changed"], found["steps"], found["statement"]) == (False, [], fit_on_d(model))


@pytest.mark.parametrize(
    ("start", "formula"),
    [
        ("buchanan ~ bush on florida without rows 50", "log(buchanan) ~ log(bush)"),
        ("spending ~ years on health", "spending ~ years + years^2"),
        ("voltage ~ current on ohm", "voltage ~ current"),
        ("brain ~ body on mammals", "log(brain) ~ log(body)"),
        ("Gas ~ Temp + Insul on whiteside", "Gas ~ Temp + Insul + Temp:Insul"),
        ("y1 ~ x1 on anscombe", "y1 ~ x1"),
        ("y2 ~ x2 on anscombe", "y2 ~ x2 + x2^2"),
        ("y3 ~ x3 on anscombe", "y3 ~ x3"),
        ("y4 ~ x4 on anscombe", "y4 ~ x4"),
    ],
)
def test_textbook_tables_get_their_textbook_models(start, formula):
    assert last(f"fit {start}; improve")["formula"] == formula


def test_sound_models_are_seldom_changed():
    tables = (simulated(n, seed) for seed in range(10) for n in (20, 60, 200))
    assert sum(last("fit line ~ x + z + g on d; improve", d=table)["changed"] for table in tables) <= 1


@pytest.mark.parametrize(("size", "offset"), [(1e-9, 0), (1e9, 0), (1, 2000)])
def test_units_and_origin_do_not_change_the_choice(size, offset):
    table = {"x": size * TABLE["x"] + offset, "y": TABLE["bowl"] / size}
    assert last("fit y ~ x on d; improve", d=table)["formula"] == "y ~ x + x^2"


def test_a_plain_curve_is_found_in_few_rows():
    assert last("fit bowl ~ x + z on d; improve", d=simulated(13))["formula"] == "bowl ~ x + x^2 + z"


def test_among_many_predictors_it_finds_those_with_no_straight_effect():
    rng = np.random.default_rng(2)
    x = rng.normal(size=(50, 500))
    table = {f"v{at}": values for at, values in enumerate(x)}
    table["y"] = x[3:].sum(axis=0) + x[0] ** 2 + x[1] * x[2] + rng.normal(size=500)
    assert [step["change"] for step in last("fit y ~ . on d; improve", d=table)["steps"]] == ["Add v0^2", "Add v1:v2"]


def test_a_long_table_is_searched_on_a_sample_and_fitted_whole():
    rng = np.random.default_rng(3)
    x = rng.uniform(1, 10, 120_000)
    table = {"x": x, "y": np.exp(0.3 * x + rng.normal(0, 0.4, len(x)))}
    _, found, model = (each.to_dict() for each in residql.run("fit y ~ x on d; improve; show model", {"d": table}))
    assert (model["formula"], model["n"]) == ("log(y) ~ x", 120_000)
    assert by_term(model)["x"] == pytest.approx(0.3, abs=0.002)
    assert any("of the 120,000 rows" in note for note in found["notes"])


def test_an_outlier_is_reported_and_neither_dropped_nor_fitted():
    table = TABLE | {"line": TABLE["line"] + 25 * (np.arange(240) == 6)}
    found = last("fit line ~ x on d; improve", d=table)
    assert not found["changed"]
    assert [(each["concern"], each["rows"]) for each in found["remaining"]] == [("outliers", [7])]


def test_an_unused_column_is_only_suggested():
    found = last("fit revenue ~ temperature on lemonade; improve")
    assert found["formula"] == "revenue ~ temperature"
    assert "weekend(date)" in found["suggestions"][0]["fix"]


def test_robust_errors_already_answer_a_fan():
    assert not last("fit fan ~ x on d using hc3; improve", d=TABLE)["changed"]


def test_no_curve_stands_in_for_a_missing_intercept():
    found = last("fit line ~ 0 + x on d; improve", d=TABLE)
    assert not found["changed"]
    assert found["remaining"][0]["fix"] == "refit line ~ x"


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("table t: x = 1..20, y = 2 * x; fit y ~ x", "it fits exactly"),
        ("table t: x = 1..6, y = x^2; fit y ~ x", "6 rows are too few"),
        ("fit bowl ~ x on d", "No log or root of bowl was tried, since it has negative values"),
        ("fit fan ~ x on d using huber", "No variance model was added, since `huber` cannot have one"),
        ("table t: x = 1..30, y = x > 15; fit y ~ x", "m1 is unchanged"),
        ("fit bowl ~ g:x on d", "No new form of x was tried"),
    ],
)
def test_it_says_what_it_could_not_try(script, said):
    assert said in shown(f"{script}; improve", d=TABLE)


def test_it_needs_a_model():
    assert "fit" in refusal("improve")


@pytest.mark.parametrize("start", ["spending ~ years on health", "voltage ~ current on ohm"])
def test_the_name_given_can_be_used_whether_or_not_anything_changed(start):
    results = residql.run(f"fit {start} as first; improve as best; show model of first; show model of best; show model")
    original, found, first, best, current = (each.to_dict() for each in results)
    assert first == original
    assert best == current
    assert (found["name"], found["formula"]) == (best["name"], best["formula"])


def test_an_unchanged_model_keeps_its_validation():
    session = residql.Session()
    session.run("fit voltage ~ current on ohm; validate")
    before = dict(session.workspace.validations)
    session.run("improve")
    assert before and session.workspace.validations == before


def test_before_and_after_agree_with_compare():
    script = "fit buchanan ~ bush on florida without rows 50; improve; compare m1, m2 with folds = 5"
    _, found, compared = (each.to_dict() for each in residql.run(script))
    for figures, row in zip((found["before"], found["after"]), compared["rows"], strict=True):
        assert [figures[name] for name in ("aic", "bic", "rmse")] == pytest.approx(
            [row["aic"], row["bic"], row["rmse"]]
        )
    assert [row["statement"] for row in found["rows"] if row["chosen"]] == [found["statement"]]
    assert found.keys() == last("fit voltage ~ current on ohm; improve").keys()


def test_the_text_gives_steps_reasons_the_statement_and_a_warning():
    text = shown("fit buchanan ~ bush on florida without rows 50; improve")
    expected = [
        "1. Model log(buchanan) in place of buchanan and use log(bush) in place of bush. The spread is more even",
        "before (m1) after (m2)",
        "no longer finds a problem with",
        "fit log(buchanan) ~ log(bush) on florida without rows 50",
        "p-values, intervals and error are optimistic",
    ]
    assert [part for part in expected if part not in text] == []


def test_a_statement_wrapped_over_lines_can_be_pasted():
    _, found, model = residql.run("fit medv ~ lstat + rm + crim + dis + nox + ptratio on boston; improve; show model")
    for width in (40, 61, 80):
        (printed,) = (part for part in found.text(Style(width=width)).split("\n\n") if part.startswith("  fit "))
        assert "\n" in printed
        assert last(printed)["coefficients"] == model.to_dict()["coefficients"]


def test_a_response_that_cannot_be_undone_stays_the_response():
    x = np.linspace(-3, 3, 60)
    y = 1 / (x + 0.2 * x**2 + np.random.default_rng(1).normal(0, 0.1, 60))
    assert last("fit 1/y ~ x on d; improve", d={"x": x, "y": y})["formula"] == "1/y ~ x + x^2"


def test_a_log_response_brings_no_logs_that_the_rows_do_not_need():
    found = last("fit medv ~ . on boston; improve")
    assert found["formula"].startswith("log(medv)") and len(found["steps"]) <= 4
    assert all(f"+ {name} +" in found["formula"] for name in ("indus", "nox", "age", "ptratio"))


@pytest.mark.parametrize("seed", range(6))
def test_what_it_adopts_is_small_and_no_worse_on_rows_held_out(seed):
    rng = np.random.default_rng(seed)
    x, z, g = rng.lognormal(0, 1.2, 300), rng.standard_t(3, 300), rng.integers(0, 30, 300)
    y = np.exp(np.tanh(x) + np.sin(z) + rng.normal(size=300) * (0.1 + g / 60))
    found = last("fit y ~ x + z + factor(g) on d; improve", d={"x": x, "z": z, "g": g, "y": y})
    assert found["after"]["rmse"] <= 1.02 * found["before"]["rmse"]
    assert found["after"]["parameters"] - found["before"]["parameters"] <= 25
