"""A fitted model pickles, and its `Fit` holds no row."""

import pickle

import numpy as np
import pytest

import residql

FITS = [
    "fit log(weight) ~ spline(time, 3) + diet on chickweight where time > 0 without rows 3 using cluster(chick)",
    "fit boxcox(weight) ~ smooth(time) on chickweight using hc3",
    "fit weight ~ time on chickweight using random(chick)",
    "fit sqrt(weight) ~ scale(time) on chickweight using variance(time)",
    "fit weight ~ time on chickweight using huber",
    "fit weight ~ time * diet on chickweight using gamma",
    "derive half = time / 2 on chickweight; fit weight ~ half weights time + 1 using poisson",
    "fit Ozone ~ lag(Temp) on airquality using hac(3)",
    "fit stretch(dist) ~ tanh(speed / 10) on cars",
]
FUNCTIONS = {"tanh": np.tanh, "stretch": residql.Transform(np.arcsinh, np.sinh)}


@pytest.mark.parametrize("script", FITS)
def test_a_pickled_model_predicts_as_before(script):
    session = residql.Session(functions=FUNCTIONS)
    session.run(script)
    session.workspace = pickle.loads(pickle.dumps(session.workspace))
    before = residql.run(f"{script}; smear predict", functions=FUNCTIONS)[-1]
    assert session.run("smear predict")[-1].table.equals(before.table)


def test_a_fit_does_not_grow_with_its_rows():
    def size(n):
        x = np.random.default_rng(1).uniform(size=n)
        session = residql.Session(tables={"t": {"x": x, "y": np.exp(x + np.sin(np.arange(n)))}})
        session.run("fit log(y) ~ x using hc3")
        return len(pickle.dumps(session.workspace.models["m1"].fit))

    assert size(20_000) < size(200) + 100
