"""What must not change a fit."""

from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import by_term, last

SEEDS = st.integers(0, 2**32 - 1)
ORDERLESS = ["hc3", "cluster(site)", "gamma", "poisson, hc1", "huber", "variance(x)", "random(site)"]


def sample(seed, n=60):
    rng = np.random.default_rng(seed)
    x, z, site = rng.uniform(1, 5, n), rng.normal(size=n), np.arange(n) % 10
    y = np.exp(0.3 * x + 0.2 * rng.normal(size=10)[site] + 0.2 * rng.normal(size=n))
    z[rng.choice(n, 3)] = np.nan
    return {"x": x, "z": z, "g": np.repeat(["a", "b", "c"], n // 3), "site": site, "w": rng.uniform(1, 3, n), "y": y}


def figures(fit):
    return [*by_term(fit).values(), *by_term(fit, "std_error").values(), fit["sigma"], fit["r_squared"], fit["n"]]


@given(SEEDS, st.integers(1, 59), st.sampled_from(["", " using hc3", " using hac(9)", " using cluster(site)"]))
def test_block_size(seed, rows, using):
    script = f"fit log(y) ~ spline(x, 3) + g * scale(z) + lag(x, 2) on d where x < 4.8 weights w{using}"
    whole = last(script, d=sample(seed))
    with patch("residql.tables.source.BLOCK_ROWS", rows), patch("residql.model.problem._HELD_CELLS", 0):
        split = last(script, d=sample(seed))
    assert figures(split) == pytest.approx(figures(whole), rel=1e-9, abs=1e-8 * ("cluster" in using))
    assert split["notes"] == whole["notes"]


@given(SEEDS, st.sampled_from(ORDERLESS))
def test_row_order(seed, using):
    table, order = sample(seed), np.random.default_rng(seed).permutation(60)
    script = f"fit y ~ x + x^2 + g + z on d weights w using {using}"
    shuffled = last(script, d={name: values[order] for name, values in table.items()})
    assert figures(shuffled) == pytest.approx(figures(last(script, d=table)), rel=1e-5)


@given(SEEDS, st.integers(-(10**9), 10**9), st.integers(-40, 40))
def test_a_predictor_s_shift_and_scale(seed, shift, exponent):
    table = sample(seed)
    table["x"] = np.round(table["x"] * 1024) / 1024  # so that shifting it loses nothing
    script, scale = "fit y ~ x + x^2 + x:z + z on d using hc3", 2.0**exponent
    plain, moved = last(script, d=table), last(script, d=table | {"x": (table["x"] + shift) * scale})
    assert [moved["sigma"], moved["r_squared"], moved["f_statistic"]] == pytest.approx(
        [plain["sigma"], plain["r_squared"], plain["f_statistic"]], rel=1e-9
    )
    assert by_term(moved)["x^2"] * scale**2 == pytest.approx(by_term(plain)["x^2"], rel=1e-9)
    assert by_term(moved, "statistic")["x:z"] == pytest.approx(by_term(plain, "statistic")["x:z"], rel=1e-9)


@given(SEEDS)
def test_a_whole_weight_is_a_repeated_row(seed):
    table = sample(seed)
    table["w"] = np.floor(table["w"] * 1.5).astype(int)
    repeated = {name: np.repeat(values, table["w"]) for name, values in table.items()}
    weighted = last("fit y ~ x + g on d weights w", d=table)
    assert by_term(weighted) == pytest.approx(by_term(last("fit y ~ x + g on d", d=repeated)), rel=1e-11)
