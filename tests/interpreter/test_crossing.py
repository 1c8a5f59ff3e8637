"""Every kind of model meets every statement: the outcome is a sound result, or a refusal that gives the true reason."""

import numpy as np
import pytest
from fuzzing import examine
from scipy import stats
from support import column, last, refusal, shown

import residql
from residql.display.plots.registry import PLOTS
from residql.errors import InternalError
from residql.infer.classical.registry import TESTS
from residql.interpreter.subjects import SUBJECTS


def panel(seed=3, series=6, steps=10):
    draw, n = np.random.default_rng(seed), series * steps
    x, z = draw.uniform(1, 5, n), draw.normal(size=n)
    mean = np.exp(0.3 * x + 0.2 * z + np.repeat(draw.normal(0, 0.3, series), steps))
    y = mean * np.exp(draw.normal(0, 0.25, n))
    return {
        "id": np.repeat([f"s{at}" for at in range(series)], steps).tolist(),
        "year": np.tile(2000 + np.arange(steps), series),
        "x": x,
        "z": z,
        "g": draw.choice(list("abc"), n).tolist(),
        "w": draw.integers(1, 5, n),
        "guess": mean,
        "y": y,
        "k": draw.negative_binomial(3, 3 / (3 + mean)),
        "b": (draw.random(n) < mean / (2.5 + mean)) * 1,
        "cost": y * (draw.random(n) < 1 / (1 + np.exp(-z - 0.7))),
        "capped": np.minimum(y, 4),
    }


T = panel()
MODELS = [
    *(f"fit y ~ x + g using {how}" for how in ("mm", "gamma", "ar1", "random(id)", "variance(x)", "cluster(id, year)")),
    "fit boxcox(y) ~ x + g weights sampling(w)",
    "fit y ~ x + g weights frequency(w)",
    "fit k ~ x + g + offset(log(w)) using negbin",
    "fit k ~ x + g | id using poisson",
    "fit b ~ x + g using logistic",
    "fit log(cost) ~ x + g using two_part",
    "fit capped ~ x + g using censored(high = 4)",
    "fit y ~ lag(y) + smooth(x) using hac(2)",
    "fit y ~ 1 | id",
    "audit y ~ guess vs x, g",
]
STATEMENTS = [
    *(f"show {subject}" for subject in SUBJECTS if subject != "tables"),
    *(f"test {name}" for name in TESTS),
    *(f"plot {kind}" for kind in PLOTS if kind not in ("diagnostics", "lineup")),
    "show residuals on t",
    'show coefficients to "table.tex"',
    "impact rows 2, 3",
    "test g = 0",
    "estimate exp(x)",
    "contrast g",
    "explain",
    "suppose x = x + 1 on t",
    'solve x at response = 0.6, g = "a"',
    "smear predict on t",
    "forecast 1",
    "validate on t",
    'expect coef("x") > 0 or aic > 0',
]


@pytest.mark.parametrize("model", MODELS)
def test_each_statement_answers_or_is_refused(model, tmp_path):
    session, answered = residql.Session({"t": T}, tmp_path), 0
    session.run(f'time year by id on t; {model} as own; save to "m.rqm"; load "m.rqm" as loaded')
    for statement in STATEMENTS:
        for name in ("own", "loaded"):
            try:
                examine(session.run(f"use {name}; {statement}")[-1])
                answered += 1
            except InternalError:
                raise
            except residql.ResidqlError as error:
                assert "exact" not in error.message, statement
    assert answered > 25


@pytest.mark.parametrize(
    "statement",
    ["impact", "impact rows 2", "test x = 0", "estimate x", 'expect coef("x") > 0', "plot coefficients"]
    + [f"show {subject}" for subject in ("coefficients", "vcov", "dfbetas", "anova", "vif")],
)
def test_an_audit_has_no_coefficients(statement):
    assert "is an audit" in refusal(f"audit y ~ guess on t; {statement}", t=T)


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("fit y ~ x weights frequency(w); test shapiro_wilk", "has frequency weights"),
        ("fit y ~ x weights sampling(w); test reset", "has sampling weights"),
        ("fit y ~ x + offset(w); test box_cox", "the offset is fixed"),
        ("fit y ~ x + offset(w); plot boxcox", "the offset is fixed"),
        ("audit y ~ guess; test box_cox", "the predictions are fixed"),
        ("fit capped ~ x using censored(high = 4); plot boxcox", "censoring"),
        ("time year by id; fit y ~ x using ar1; test ljung_box", "two lags or more"),
    ],
)
def test_a_formula_that_does_not_suit_the_model_is_refused(script, reason):
    assert reason in refusal(script, t=T)


def test_frequency_weights_give_the_anova_of_the_repeated_rows():
    repeated = {name: np.repeat(T[name], T["w"]).tolist() for name in ("x", "g", "y")}
    found = last("fit y ~ x + g weights frequency(w); show anova", t=T)
    wanted = last("fit y ~ x + g; show anova", t=repeated)
    for field in ("sum_sq", "statistic", "p_value"):
        assert column(found, field) == pytest.approx(column(wanted, field))


def test_cooks_distance_under_sampling_weights_is_how_far_the_fit_moves():
    root = np.sqrt(T["w"])
    x, y = np.column_stack([root, root * T["x"]]), root * T["y"]
    whole, sse = np.linalg.lstsq(x, y)[:2]
    shifts = np.array([whole - np.linalg.lstsq(np.delete(x, at, 0), np.delete(y, at))[0] for at in range(len(y))])
    found = last("fit y ~ x weights sampling(w); show residuals", t=T)
    assert column(found, "cooks_distance") == pytest.approx(((shifts @ x.T) ** 2).sum(1) / 2 / (sse / (len(y) - 2)))


def test_anova_after_z_tests_is_the_chi_square_that_test_gives():
    fit = "fit b ~ x + g using logistic"
    statistic = column(last(f"{fit}; show anova", t=T), "statistic")[1]
    assert statistic == pytest.approx(last(f"{fit}; test g = 0", t=T)["statistic"])
    assert column(last(f"{fit}; show anova", t=T), "p_value")[1] == pytest.approx(stats.chi2.sf(statistic, 2))


def test_censoring_alone_does_not_fail_a_test_of_normality():
    draw = np.random.default_rng(0)
    x = draw.normal(size=1500)
    table = {"x": x, "y": np.maximum(x + draw.normal(size=1500), 0)}
    for name in ("shapiro_wilk", "anderson_darling", "jarque_bera"):
        assert last(f"fit y ~ x using censored(low = 0); test {name}", t=table)["p_value"] > 0.01


def test_ljung_box_pays_for_an_estimated_rho():
    found = last("fit level ~ year on lakehuron using ar1; test ljung_box(5)")
    assert found["df"] == [4]
    assert found["p_value"] == pytest.approx(stats.chi2.sf(found["statistic"], 4))


def test_residuals_on_other_rows_are_the_errors_of_the_predictions():
    new = {"speed": [10, 20], "dist": [30, 50]}
    found = last("fit dist ~ speed on cars; show residuals on new", new=new)
    assert column(found, "residual") == pytest.approx([30 - 21.744993, 50 - 61.069080])  # R's predict.lm
    assert "leverage" not in found["rows"][0]


class TestTheChanceOfTwoParts:
    FIT = "fit log(cost) ~ x + z + g using two_part"
    ALONE = "fit I(cost > 0) ~ x + z + g using logistic"

    @pytest.mark.parametrize("errors", ["", ", cluster(id)"])
    @pytest.mark.parametrize("asked", ["estimate exp(@z), -@Intercept / @x", "test @g = 0, @x = @z"])
    def test_alone_it_answers_as_a_logistic_fit_does(self, asked, errors):
        found = last(f"{self.FIT}{errors}; {asked.replace('@', 'chance:')}", t=T)
        wanted = last(f"{self.ALONE}{errors}; {asked.replace('@', '')}", t=T)
        for own, other in zip(found.get("rows") or [found], wanted.get("rows") or [wanted], strict=True):
            assert (own["statistic"], own["p_value"]) == pytest.approx((other["statistic"], other["p_value"]))

    def test_a_joint_test_adds_the_independent_parts(self, tmp_path):
        fit = last(self.FIT, t=T)
        wanted = (fit["coefficients"][1]["statistic"] ** 2 + fit["chance"][1]["statistic"] ** 2) / 2
        found = last(f'{self.FIT}; save to "m.rqm"; load "m.rqm"; test x = 0, chance:x = 0', tmp_path, t=T)
        assert (found["statistic"], found["df"]) == (pytest.approx(wanted), [2, fit["df_residual"]])

    def test_expect_and_anova_reach_it(self):
        p_value = last(self.ALONE, t=T)["coefficients"][2]["p_value"]
        assert last(f'{self.FIT}; expect abs(p_value("chance:z") / {p_value} - 1) < 1e-6', t=T)["passed"]
        rows = {row["term"]: row for row in last(f"{self.FIT}; show anova", t=T)["rows"]}
        assert rows["chance: z"]["p_value"] == pytest.approx(p_value)

    def test_a_column_called_chance_keeps_its_interaction(self):
        table, fit = T | {"chance": T["z"]}, "fit log(cost) ~ chance * x using two_part"
        own, found = last(fit, t=table), last(f'{fit}; estimate chance:x, coef("chance: x")', t=table)
        wanted = [own["coefficients"][3]["estimate"], own["chance"][2]["estimate"]]
        assert column(found, "estimate") == pytest.approx(wanted)

    def test_only_the_amount_needs_a_reminder(self):
        assert "`chance:x` names" in shown(f"{self.FIT}; estimate x", t=T)
        assert "`chance:x` names" not in shown(f"{self.FIT}; estimate x - chance:x", t=T)
