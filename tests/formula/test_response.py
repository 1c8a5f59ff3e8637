"""Peeling the left side, and every transform's inverse and slope."""

import numpy as np
import pytest

import residql

RANDOM = np.random.default_rng(7)
DATA = {
    "x": RANDOM.normal(size=60),
    "y": np.exp(RANDOM.normal(size=60) / 2),
    "signed": RANDOM.normal(size=60),
    "negative": -RANDOM.uniform(1, 3, 60),
    "share": RANDOM.uniform(0.01, 0.99, 60),
}
WRAPPERS = (
    *("log({})", "log2({})", "log10({})", "log({}, 0.5)", "log1p({})", "exp({})", "sqrt({})", "cbrt({})", "asinh({})"),
    *("logit({})", "boxcox({}, 0.3)", "boxcox({}, -1)", "center({})", "scale({})", "I({})", "(-{})", "(3 - {})"),
    *("({} - 3)", "(2 + {})", "(-2 * {})", "({} / 4)", "(1 / {})", "(-2 / {})", "({}^2)", "({}^3)", "({}^-2)"),
    *("({}^-3)", "({}^0.25)", "(0.5^{})", "(2^{})"),
)


def model_of(left):
    session = residql.Session({"t": DATA})
    session.run(f"fit {left} ~ x on t as m")
    return session.workspace.models["m"]


def assert_round_trip(model):
    block, chain = model.table.whole(), model.response.transform
    own, left = (model.evaluator(expr, block).data for expr in (model.response.expr, model.spec.formula.left))
    step = 1e-6 * np.abs(own)
    assert chain.forward(own) == pytest.approx(left, rel=1e-9)
    assert chain.inverse(left) == pytest.approx(own, rel=1e-6)
    assert chain.slope(own) == pytest.approx((chain.forward(own + step) - chain.forward(own - step)) / (2 * step), 1e-3)
    assert ((chain.slope(own) > 0) == chain.increasing).all()


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_each_step_is_peeled_and_undone(wrapper):
    model = model_of(wrapper.format("share"))
    assert model.response.name == "share"
    assert_round_trip(model)


def test_seeded_pairs_of_steps_are_undone():
    random, fitted = np.random.default_rng(3), 0
    for _ in range(250):
        outer, inner = random.choice(
            [wrapper for wrapper in WRAPPERS if "^{}" not in wrapper and "exp" not in wrapper], 2
        )
        try:
            model = model_of(outer.format(inner.format(random.choice(["y", "signed", "negative"]))))
        except residql.ResidqlError as error:
            assert "needs" in error.message or "no finite value" in error.message
            continue
        assert_round_trip(model)
        fitted += 1
    assert fitted > 100


@pytest.mark.parametrize(
    ("left", "response", "bent"),
    [
        ("log10(y + 1)", "y", True),
        ("boxcox(y)", "y", True),
        ("log(y / share)", "y / share", True),
        ("100 * y - 3", "y", False),
        ("y^1", "y", False),
        ("negative^2", "negative", True),
        ("signed^3", "signed", True),
        ("signed^2", "signed^2", False),
        ("1/signed", "1/signed", False),
        ("sqrt(abs(signed))", "abs(signed)", True),
        ("log(y) - log(share)", "log(y) - log(share)", False),
    ],
)
def test_what_cannot_be_undone_is_the_response(left, response, bent):
    found = model_of(left).response
    assert (found.name, bool(found.transform.bends)) == (response, bent)


def test_past_its_range_an_inverse_stays_at_its_limit():
    with np.errstate(divide="ignore"):
        ends = [
            model_of(left).response.transform.inverse(np.array([-9.0]))[0]
            for left in ("sqrt(y)", "1/y", "boxcox(y, 1)")
        ]
    assert ends == [0, np.inf, 0]
