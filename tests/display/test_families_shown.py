"""The fit display, the table of models and the plots, for responses that are not normal."""

import numpy as np
import pytest
from drawing import by_row, mark, panel, rows_drawn
from scipy import stats
from support import last, refusal, shown

import residql
from residql.display.plots.registry import PLOTS

DENIALS = "fit deny ~ pirat + afam on hmda using logistic"
SPENDING = "fit log(expenditure) ~ income + age + owner on creditcard using two_part"
CAPPED = "fit medv ~ rm + lstat on boston using censored(high = 50)"
ABSENCES = "fit Days ~ Sex + Eth on quine using negbin"
CLAIMS = "fit Claims ~ Group + offset(log(Holders)) on insurance using poisson"


@pytest.mark.parametrize(
    ("fit", "said"),
    [
        (DENIALS, ['The event is deny = "yes"', 'log odds(deny = "yes") = -4.126', "std err z p", "Wald chi2"]),
        (SPENDING, ["log odds(expenditure > 0) = 1.137", "in the 1,002 rows where", "log(expenditure) = 4.714"]),
        (CAPPED, ["latent medv =", "Latent R-squared"]),
        (ABSENCES, ["theta 1.171"]),
        (CLAIMS, ["+ offset(log(Holders)) term"]),
        ("fit dist ~ speed on cars weights frequency(speed)", ["770 observations in 50 rows", "frequency weights"]),
    ],
)
def test_the_display_says_what_is_modelled(fit, said):
    text = shown(fit)
    assert [words for words in said if words not in text] == []


def test_the_table_of_models_has_both_parts_and_offsets():
    text = shown(f"{SPENDING}; {CLAIMS}; show coefficients of m1, m2")
    # R: glm(expenditure > 0 ~ income + age + owner, binomial, creditcard) has 0.1406 (0.0488) for income
    assert "Log odds of a positive amount income 0.141** (0.049)" in text
    assert "offset(log(Holders)) no yes" in text
    assert {row["part"] for row in last(f"{SPENDING}; show coefficients")["rows"]} == {"amount", "chance"}


def test_a_count_is_drawn_within_its_own_step_of_the_normal_scale():
    fit = last(ABSENCES)
    mean, theta = np.exp(sum(row["estimate"] for row in fit["coefficients"][:2])), fit["theta"]
    low, high = stats.norm.ppf(stats.nbinom.cdf([1, 2], theta, theta / (theta + mean)))  # row 1 is a boy with 2 days
    drawn = panel(f"{ABSENCES}; plot residuals")
    assert drawn["y"]["label"] == "quantile residual" and low < by_row(drawn)[1] < high


def test_calibration_gives_each_group_its_share_and_wilsons_interval(any_blocks):
    rows = {"g": ["a"] * 40 + ["b"] * 60, "y": [1] * 10 + [0] * 30 + [1] * 45 + [0] * 15}
    shares = mark(panel("fit y ~ g on t using logistic; plot calibration", t=rows), "intervals")
    assert (shares["x"], shares["y"]) == (pytest.approx([0.25, 0.75]), pytest.approx([0.25, 0.75]))
    wilson = stats.binomtest(10, 40).proportion_ci(method="wilson")
    assert (shares["low"][0], shares["high"][0]) == pytest.approx(tuple(wilson))
    assert "plot actual" in refusal("fit dist ~ speed on cars; plot calibration")


@pytest.mark.parametrize(("bend", "least", "most"), [(0, 0, 5), (0.5, 8, 40)])
def test_binned_residuals_leave_their_band_only_for_a_curve(bend, least, most):
    random = np.random.default_rng(4)
    x = random.normal(size=5000)
    y = random.logistic(size=5000) < x + bend * x * x - 1
    drawn = panel("fit y ~ x on t using logistic; plot binned vs x", t={"x": x, "y": y})
    assert least <= np.sum(np.abs(mark(drawn, "points")["y"]) > mark(drawn, "band")["high"]) <= most


def test_the_fit_of_two_parts_is_drawn_through_the_zeros_too():
    assert rows_drawn(panel(f"{SPENDING}; plot fit vs income")) == 1319
    assert rows_drawn(panel(f"{SPENDING}; plot residuals")) == 1002


@pytest.mark.parametrize("fit", [DENIALS, SPENDING, CAPPED, CLAIMS])
def test_every_plot_is_drawn_or_refused_by_name(fit, tmp_path):
    session, refused = residql.Session(files=tmp_path), set()
    session.run(f'{fit}; report to "r.html"')
    for kind in PLOTS:
        try:
            assert session.run(f"plot {kind}")[0].to_dict()["panels"]
        except residql.ResidqlError as error:
            refused.add(kind if type(error) is residql.ResidqlError else error.message)
    assert refused <= {"boxcox", "calibration"}
