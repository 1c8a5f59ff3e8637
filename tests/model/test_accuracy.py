"""Ill-conditioned fits, against exact rational arithmetic on the same float64 input."""

import math
from fractions import Fraction

import numpy as np
import pytest
from exact import exact_fit, powers
from support import by_term, last


def assert_digits(fit, exact, digits):
    """An estimate that happens to lie near zero is held to these digits of its standard error."""
    tolerance = 10.0**-digits
    for row, estimate, error in zip(fit["coefficients"], *exact, strict=True):
        assert row["estimate"] == pytest.approx(estimate, rel=tolerance, abs=tolerance * error)
        assert row["std_error"] == pytest.approx(error, rel=tolerance, abs=0)


@pytest.mark.usefixtures("any_blocks")
def test_a_polynomial_of_degree_ten_far_from_zero():
    rng = np.random.default_rng(1)
    x = rng.uniform(-9, -3, 80)
    y = np.tanh(x + 6) + rng.normal(0, 0.003, 80)
    assert_digits(last("fit y ~ poly(x, 10) on d", d={"x": x, "y": y}), exact_fit(powers(x, 10), y), 12)


def test_a_polynomial_under_huge_noise():
    x = np.arange(21.0)
    y = sum(x**k for k in range(6)) + np.random.default_rng(2).integers(-(10**7), 10**7, 21)
    fit, exact = last("fit y ~ poly(x, 5) on d", d={"x": x, "y": y}), exact_fit(powers(x, 5), y)
    assert_digits(fit, exact, 13)
    assert list(by_term(fit).values()) == pytest.approx(exact[0], rel=1e-14)


def test_an_exact_polynomial_gives_its_own_coefficients():
    fit = last("table t: x = 0..20, y = 1 + x + x^2 + x^3 + x^4 + x^5; fit y ~ poly(x, 5)")
    assert list(by_term(fit).values()) == pytest.approx([1] * 6, rel=1e-14)


def test_timestamps_and_their_square():
    rng = np.random.default_rng(3)
    t = 1.76e12 + np.sort(rng.integers(0, 60_000, 40)).astype(float)
    y = 1e-9 * (t - t[0]) ** 2 + rng.normal(size=40)
    assert_digits(last("fit y ~ t + t^2 on d", d={"t": t, "y": y}), exact_fit(powers(t, 2), y), 12)


def test_nearly_collinear_columns_and_a_large_response():
    rng = np.random.default_rng(4)
    a = rng.normal(size=30)
    b = a + 1e-6 * rng.normal(size=30)
    y = 1e9 + a + rng.normal(size=30)
    estimates, errors = exact_fit([*powers(a, 1), powers(b, 1)[1]], y)
    fit = last("fit y ~ a + b on d", d={"a": a, "b": b, "y": y})
    assert list(by_term(fit).values()) == pytest.approx(estimates, rel=1e-9)
    assert list(by_term(fit, "std_error").values()) == pytest.approx(errors, rel=1e-9)


@pytest.mark.parametrize("right", ["0 + g + g:x", "0 + x + g", "x^2 + x + g", "g * x * z", "x:z", "g + g:x^2"])
def test_shifting_never_changes_the_model(right):
    rng = np.random.default_rng(5)
    x, z, y, g = rng.normal(300, 2, 40), rng.normal(-50, 1, 40), rng.normal(size=40), rng.choice(["a", "b", "c"], 40)
    fit = last(f"fit y ~ {right} on d", d={"x": x, "z": z, "y": y, "g": g})
    atoms = {"(Intercept)": powers(x, 0)[0], "x": powers(x, 1)[1], "x^2": powers(x, 2)[2], "z": powers(z, 1)[1]}
    atoms |= {f"g[{level}]": [Fraction(int(value == level)) for value in g] for level in "abc"}
    columns = [
        [math.prod(row) for row in zip(*(atoms[a] for a in term.split(":")), strict=True)] for term in by_term(fit)
    ]
    assert_digits(fit, exact_fit(columns, y), 10)
