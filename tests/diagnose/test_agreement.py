"""`check`, `smear` and `improve` read one search, so they do not contradict each other."""

import re

import numpy as np
import pytest
from simulated import Checked, Sim

from residql.words import p_value

FORM = ("linearity", "interaction", "variance", "normality")
TRUTHS = {
    "square": lambda s: 20 + (s.x - 5) ** 2 / 2 + s.z + s.e,
    "log": lambda s: 8 * np.log(s.x) - 5 + s.e,
    "product": lambda s: s.x * s.z + s.e,
    "multiplicative": lambda s: np.exp(0.3 * s.x + 0.3 * s.z + 0.4 * s.e),
    "power": lambda s: s.x**2.5 * np.exp(0.2 * s.e),
}


def first_fix(checked):
    return next(checked[concern]["fix"] for concern in checked.problems if concern in FORM)


def assert_one_cure(fit, table=None):
    whole = Checked(fit, table)
    for concern in set(whole.problems) & set(FORM):
        assert Checked(fit, table, f"check {concern}")[concern]["fix"] == whole[concern]["fix"]
    assert whole.session.run("improve")[-1].to_dict()["steps"][0]["statement"] == first_fix(whole)


def test_mtcars_gets_one_cure():
    assert_one_cure("mpg ~ hp on mtcars")


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("truth", TRUTHS)
def test_a_simulated_fault_gets_one_cure(truth, seed):
    sim = Sim(seed)
    assert_one_cure("y ~ x + z", {"y": TRUTHS[truth](sim), "x": sim.x, "z": sim.z})


def assert_one_spread(fit, table=None):
    checked = Checked(fit, table)
    variance, notes = checked["variance"], " ".join(checked.session.run("smear predict")[-1].notes)
    quoted = re.findall(r"\bp (?:= )?(<? ?[\d.e-]*\d)", notes)
    assert {own.replace(" ", "") for own in quoted} <= {p_value(variance["p_value"])}
    if variance["verdict"] == "problem":
        assert quoted
        assert variance["variables"][0] in notes


def test_trees_gets_one_spread():
    assert_one_spread("log(Volume) ~ log(Girth) + log(Height) on trees")


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("growth", [0, 0.04, 0.15])
def test_a_simulated_spread_has_one_p_value(growth, seed):
    sim = Sim(seed)
    assert_one_spread("log(y) ~ x + z", sim.table(np.exp(sim.x / 5 + 0.2 * np.exp(growth * sim.x) * sim.e)))


def test_chicks_are_groups_to_both_check_and_improve():
    checked = Checked("weight ~ time on chickweight")
    assert checked["independence"]["variables"] == ["chick"]
    assert checked.session.run("improve")[-1].to_dict()["steps"][0]["statement"] == first_fix(checked)
