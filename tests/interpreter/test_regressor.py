"""`residql.Regressor` among scikit-learn's tools."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone, is_regressor
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from residql import Regressor, ResidqlError


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(1)
    X = pd.DataFrame(
        {"a": random.normal(size=300), "b": random.uniform(size=300), "g": random.choice(list("pqr"), 300)}
    )
    return X, np.exp(1 + 0.8 * X["a"] + 0.5 * (X["g"] == "q") + random.normal(0, 0.4, 300))


def test_least_squares_agrees_with_scikit_learn_in_cross_validation(data):
    X, y = data[0][["a", "b"]], data[1]
    assert is_regressor(Regressor())
    assert cross_val_score(Regressor(), X, y) == pytest.approx(cross_val_score(LinearRegression(), X, y), rel=1e-10)


def test_predictions_after_a_log_are_duan_s_means(data):
    X, y = data[0][["a"]], data[1]
    line = LinearRegression().fit(X, np.log(y)).predict(X)
    means = Regressor("log(price) ~ a").fit(X, y).predict(X)
    assert means.sum() == pytest.approx((np.exp(line) * np.mean(y / np.exp(line))).sum(), rel=0.02)
    assert (means > np.exp(line)).all()


@pytest.mark.parametrize("output", ["default", "pandas", "polars"])
def test_a_pipeline_may_hand_it_any_container(data, output):
    def pipeline(last):
        encoder = OneHotEncoder(drop="first", sparse_output=False)
        steps = make_column_transformer((StandardScaler(), ["a", "b"]), (encoder, ["g"]))
        return make_pipeline(steps.set_output(transform=output), last).fit(*data).predict(data[0])

    assert pipeline(Regressor()) == pytest.approx(pipeline(LinearRegression()), abs=1e-9)


def test_a_grid_search_finds_the_true_formula(data):
    formulas = ["y ~ b", "y ~ a + g", "log(y) ~ a + g"]
    search = GridSearchCV(Regressor(), {"formula": formulas}, cv=3, error_score="raise").fit(*data)
    assert search.best_params_ == {"formula": "log(y) ~ a + g"}


def test_a_clone_has_the_parameters_and_no_fit(data):
    copy = clone(Regressor("y ~ a using huber").fit(*data))
    assert copy.get_params() == {"formula": "y ~ a using huber", "functions": None}
    with pytest.raises(NotFittedError):
        copy.predict(data[0])


def test_a_pickle_predicts_alike_and_holds_no_rows(data):
    fitted = Regressor("log(y) ~ tanh(a) + g", {"tanh": np.tanh}).fit(*data)
    stored = pickle.dumps(fitted)
    assert pickle.loads(stored).predict(data[0]) == pytest.approx(fitted.predict(data[0]), rel=1e-12)
    assert not any(repr(value).encode() in stored or np.float64(value).tobytes() in stored for value in data[1])


def test_sample_weights_give_scikit_learn_s_fit(data):
    X, y, weights = data[0][["a"]], data[1], data[0]["b"]
    theirs = LinearRegression().fit(X, y, weights).predict(X)
    assert Regressor("y ~ . # all").fit(X, y, weights).predict(X) == pytest.approx(theirs)


def test_a_logistic_fit_predicts_chances(data):
    X, y = data[0][["a"]], np.where(data[1] > 3, "yes", "no")
    theirs = LogisticRegression(C=np.inf, tol=1e-10).fit(X, y).predict_proba(X)[:, 1]
    assert Regressor("y ~ a using logistic").fit(X, y).predict(X) == pytest.approx(theirs, abs=1e-5)
    assert Regressor("y ~ a using logistic").fit(X, y == "yes").predict(X) == pytest.approx(theirs, abs=1e-5)


def test_the_response_may_be_in_the_table_and_rows_pair_by_position(data):
    X, y = data
    wanted = Regressor("y ~ a").fit(X, y).predict(X)
    assert Regressor("y ~ a").fit(pl.DataFrame({"a": X["a"].to_numpy(), "y": y.to_numpy()})).predict(
        X
    ) == pytest.approx(wanted)
    assert Regressor("y ~ a").fit(X, y.set_axis(y.index[::-1])).predict(X) == pytest.approx(wanted)


def test_rows_that_cannot_be_predicted_get_nan(data):
    new = {"a": [0.0, None, 0.0], "g": ["p", "p", "unseen"]}
    assert np.isnan(Regressor("y ~ a + g").fit(*data).predict(new)).tolist() == [False, True, True]


def test_statements_run_on_the_fit_and_never_change_it(data):
    fitted = Regressor("y ~ a").fit(*data)
    before = fitted.predict(data[0])
    assert fitted.run("refit log(.) ~ .; check residuals")[-1].kind == "check"
    assert (fitted.predict(data[0]) == before).all()


@pytest.mark.parametrize(
    ("formula", "said"),
    [
        ("y ~ a; fit y ~ b", "one formula"),
        ("y ~ a on cars", "one formula"),
        ("I(y / b) ~ a", "one column"),
        (3, "text"),
    ],
)
def test_a_formula_that_does_not_predict_y_is_refused(data, formula, said):
    with pytest.raises(ResidqlError, match=said):
        Regressor(formula).fit(*data)


def test_an_array_of_another_width_is_refused(data):
    fitted = Regressor("y ~ x0").fit(data[0][["a", "b"]].to_numpy(), data[1])
    with pytest.raises(ValueError, match="3 features"):
        fitted.predict(np.ones((2, 3)))


def test_it_works_without_scikit_learn():
    script = (
        "import sys; sys.modules['sklearn'] = None\n"
        "import pickle, residql\n"
        "fitted = residql.Regressor().fit([[1], [2], [3]], [2, 4, 6])\n"
        "print(round(pickle.loads(pickle.dumps(fitted)).predict([[5]])[0], 9))"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.strip() == "10.0", done.stderr
