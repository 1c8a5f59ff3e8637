"""An Arrow table means the same whether a host lends it or a file holds it."""

from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import by_term, last, refusal

import residql
from residql.tables.standard import as_written

IDS = [123456789012345678 + k for k in range(12)]
EVENING = pd.date_range("2024-03-01 23:45", periods=12, freq="D")


def save(table, path):
    if path.suffix == ".parquet":
        return pq.write_table(table, path, row_group_size=5)
    with (pa.ipc.new_file if path.suffix == ".arrow" else pa.ipc.new_stream)(path, table.schema) as writer:
        return writer.write_table(table)


@pytest.mark.parametrize("name", ["d.parquet", "d.arrow", "d.arrows"])
def test_files_and_hosts_share_one_conversion(load, tmp_path, name, capfd):
    clock = EVENING.to_pydatetime().tolist()
    cases = {
        "id": (IDS, list(map(str, IDS))),
        "negative": ([-own for own in IDS], [str(-own) for own in IDS]),
        "late": ([*range(10), *IDS[:2]], list(map(str, [*range(10), *IDS[:2]]))),
        "decimal_id": (list(map(Decimal, IDS)), list(map(str, IDS))),
        "apart": ([k * 10**17 for k in range(12)],) * 2,
        "single": (np.float32([0.1, 0.2, np.nan] * 4), [0.1, 0.2, None] * 4),
        "half": (np.float16([0.1, 0.2] * 6), [0.1, 0.2] * 6),
        "price": ([Decimal("0.30")] * 12, [0.3] * 12),
        "cyl": (pd.Categorical([4, 6, None] * 4), ["4", "6", None] * 4),
        "town": (pd.Categorical(["b", None] * 6), ["b", None] * 6),
        "dose": (pd.Categorical([1.0, 2.5] * 6), ["1", "2.5"] * 6),
        "delhi": (EVENING.tz_localize("+05:30"), clock),
        "st_johns": (EVENING.tz_localize("-03:30").as_unit("s"), clock),
        "lima": (EVENING.tz_localize("America/Lima"), clock),
        "zone": (["+05:30"] * 12,) * 2,
        "month": (pd.period_range("2023-01", periods=12, freq="M"), [date(2023, k + 1, 1) for k in range(12)]),
        "wait": (pd.to_timedelta([90] * 12, "s"), [90] * 12),
    }
    table = pa.table(pd.DataFrame({key: given for key, (given, _) in cases.items()}))
    expected = {key: values for key, (_, values) in cases.items()}
    assert residql.run("show t", {"t": table})[0].table.to_dict(as_series=False) == expected
    save(table, tmp_path / name)
    assert load(name=name).columns == expected
    save(table.drop_columns(["delhi", "st_johns"]), tmp_path / name)  # without which it can be streamed
    assert load(name=name).columns.items() <= expected.items()
    assert capfd.readouterr().err == ""


def test_single_precision_is_widened_to_the_decimal_that_numpy_prints():
    chance = np.random.default_rng(1)
    anything = chance.integers(0, 2**32, 40_000, dtype=np.uint32).view(np.float32)
    edges = np.float32([0, np.inf, np.nan, *2.0 ** np.arange(-60, 60)])
    values = np.concatenate([anything, edges, chance.normal(0, 50, 10_000).round(2).astype(np.float32)])
    np.testing.assert_array_equal(as_written(values), [float(str(value)) for value in values])
    for column in (
        np.float32([0.2]),
        [np.float32(0.2)],
        pl.Series([0.2], dtype=pl.Float32),
        pd.array([0.2], "Float32"),
    ):
        assert residql.run("show t", {"t": {"f": column}})[0].table["f"].to_list() == [0.2]


@pytest.mark.parametrize("visits", [[5, 1, 9, 2, 8, 3], pd.RangeIndex(10, 22, 2)])
@pytest.mark.parametrize("name", ["d.parquet", "d.arrow"])
def test_a_pandas_index_is_a_column_that_the_dot_leaves_out(load, tmp_path, visits, name):
    frame = pd.DataFrame({"x": range(6), "y": [1, 3, 2, 5, 4, 7]}, pd.Index(visits, name="visit"))
    save(pa.table(frame), tmp_path / name)
    assert load(name=name).columns["visit"] == list(visits)
    for source in (f'"{name}"', "t"):
        assert list(by_term(last(f"fit y ~ . on {source}", tmp_path, t=pa.table(frame)))) == ["(Intercept)", "x"]


def test_long_ids_are_compared_across_files(load, tmp_path):
    for at in range(2):
        pl.DataFrame({"id": [IDS[at]]}).write_parquet(tmp_path / f"{at}.parquet")
    assert load(name="*.parquet").columns == {"id": list(map(str, IDS[:2]))}


def test_numbers_stored_as_text_never_become_a_factor_unasked(load, tmp_path):
    pl.DataFrame({"x": [f"{k}.5" for k in range(8)], "n": range(8)}).write_parquet(tmp_path / "d.parquet")
    assert load(name="d.parquet").types == {"x": "unusable", "n": "number"}
    assert by_term(last('fit n ~ number(x) on "d.parquet"', tmp_path))["(Intercept)"] == pytest.approx(-0.5)
    assert load(name="d.parquet", options='text = ["x", "n"]').types == {"x": "text", "n": "text"}


@pytest.mark.parametrize("path", ["sales", "sales/**/*.parquet", "sales/*/*/*"])
def test_a_partitions_columns_come_from_its_folders(load, tmp_path, path):
    columns = {"y": [1, 2, 3], "year": [2023, 2024, 2024], "town": ["A/B é", "Ely", None]}
    pq.write_to_dataset(pa.table(columns), tmp_path / "sales", partition_cols=["year", "town"])
    (tmp_path / "sales" / "_SUCCESS").touch()
    assert sorted(zip(*load(name=path).columns.values(), strict=True)) == list(zip(*columns.values(), strict=True))


def test_partitions_of_csv_files(load, tmp_path):
    for day in (1, 2):
        (tmp_path / f"day=2024-03-0{day}").mkdir()
        (tmp_path / f"day=2024-03-0{day}" / "part.csv").write_text(f"x,y\n{day},5\n")
    assert load(name="*/part.csv").columns == {"x": [1, 2], "y": [5, 5], "day": [date(2024, 3, 1), date(2024, 3, 2)]}


def test_a_folder_is_a_table_only_if_it_holds_nothing_else(tmp_path):
    home = tmp_path / "key=secret"
    (home / "t" / "_delta_log").mkdir(parents=True)
    for path in (home / "t" / "a.parquet", home / "a.parquet"):
        pl.DataFrame({"when": [datetime(2024, 1, 1)]}).write_parquet(path)
    assert "is a folder" in refusal('load "t"', home)
    assert last('load "a.parquet"', home)["columns"] == ["when"]
    (home / "u").mkdir()
    (home / "u" / "g=1").symlink_to(tmp_path)
    assert "outside the folder" in refusal('load "u"', home)
