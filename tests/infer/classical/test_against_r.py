import json
from pathlib import Path

import polars as pl
import pytest
from support import last

import residql.tables

CASES = json.loads((Path(__file__).parent / "references.json").read_text())  # made by references.R


def agrees(script, statistic, df, p_value, **tables):
    found = last(script, **tables)
    assert found["statistic"] == pytest.approx(statistic, rel=1e-6, abs=0)
    assert found["df"] == df
    assert found["p_value"] == pytest.approx(p_value, rel=1e-5, abs=0)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_agrees_with_r(case):
    agrees(*case)


@pytest.mark.parametrize("case", [case for case in CASES if "airquality" in case[0]], ids=lambda case: case[0])
def test_blocks_shorter_than_the_lags_change_nothing(case, small_blocks):
    frame = pl.read_csv(Path(residql.tables.__file__).parent / "data" / "airquality.csv", null_values="NA")
    agrees(*case, airquality=frame)
