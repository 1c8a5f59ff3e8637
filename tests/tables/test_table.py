import numpy as np
import polars as pl
import pytest
from support import last

from residql.model.fit import fit
from residql.model.spec import ModelSpec
from residql.syntax.parser import parse
from residql.tables.bundled import BUNDLED
from residql.tables.table import Table


@pytest.mark.parametrize("name", BUNDLED)
def test_each_bundled_table_s_example_fits(name):
    assert last(BUNDLED[name].example)["table"] == name


def test_a_user_s_table_wins_and_gets_no_aliases():
    own = {"x": [1, 2, 3], "y": [2, 1, 5]}
    assert last("fit y ~ x on cars", cars=own)["formula"] == "y ~ x"
    assert last("fit y ~ x on cars")["formula"] == "dist ~ speed"


def test_a_sample_keeps_row_numbers_lags_and_the_extreme_rows():
    rng = np.random.default_rng(1)
    x = rng.normal(size=60_000)
    y = 2 * np.roll(x, 3) + rng.normal(size=60_000)
    y[41_233] += 30
    spec = ModelSpec(parse("fit y ~ lag(x, 3)")[0].formula)
    model = fit(spec, Table.of("d", pl.DataFrame({"x": x, "y": y})))
    sample = model.sample
    rows = sample.fitted.rows
    assert 15_000 < len(rows) < 25_000
    assert 41_234 in rows
    assert sample.fitted.observed == pytest.approx(y[rows - 1])
    assert sample.fitted.fitted == pytest.approx(2 * x[rows - 4], abs=0.06)
    assert fit(spec, sample.table).n == len(rows)
