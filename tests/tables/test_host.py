import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support import by_term, last, refusal

import residql

X, Y, G = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0], [1.0, 3.0, 2.0, 5.0, 4.0, 7.0], ["b", "a", "b", "a", "b", "b"]
PLAIN = {"x": X, "y": Y, "g": G}


def held(data):
    return residql.run("show t", {"t": data})[0].table.to_dict(as_series=False)


@pytest.mark.parametrize(
    "make",
    [
        pd.DataFrame,
        lambda data: pd.DataFrame(data).convert_dtypes(),
        lambda data: pd.DataFrame(data).convert_dtypes(dtype_backend="pyarrow"),
        lambda data: pd.DataFrame(data, dtype=object),
        lambda data: pd.DataFrame(data, index=[9, 3, 3, 1, 0, 7]).astype({"g": "category"}),
        lambda data: pd.DataFrame(data).to_records(index=False),
        lambda data: pd.DataFrame(data).to_dict("records"),
        lambda data: dict(pd.DataFrame(data).items()),
        pl.DataFrame,
        pl.LazyFrame,
        lambda data: pl.DataFrame(data).cast({"g": pl.Enum(["b", "z", "a"]), "x": pl.Decimal(5, 1)}),
        pa.table,
        pa.record_batch,
        lambda data: pa.table(data).to_reader(),
        lambda data: {name: np.array(values) for name, values in data.items()},
        lambda data: {f" {name}\t": tuple(values) for name, values in data.items()},
        lambda data: {**data, "x": range(1, 7), "g": pa.array(G).dictionary_encode()},
    ],
)
def test_every_kind_of_table_gives_the_same_fit(make):
    names = ("(Intercept)", "x", "g[b]")
    exact = np.linalg.lstsq(np.c_[np.ones(6), X, np.array(G) == "b"], Y)[0]
    assert by_term(last("fit y ~ x + g on t", t=make(PLAIN))) == pytest.approx(dict(zip(names, exact, strict=True)))


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (pd.array([1, None], "Int64"), [1, None]),
        (pd.array([2**64 - 1, None], "UInt64"), [2**64 - 1, None]),
        (pd.array([1.5, None], "Float32"), [1.5, None]),
        (pd.array([True, None], "boolean"), [True, None]),
        (pd.array(["a", None], "string[python]"), ["a", None]),
        (pd.array([None, None], "string"), [None, None]),
        (pd.Series(["a", np.nan], dtype=object), ["a", None]),
        (pd.Series([True, np.nan], dtype=object), [True, None]),
        (pd.Categorical([4.0, None, 6.5]), ["4", None, "6.5"]),
        (pd.Categorical([None]), [None]),
        (pd.cut([1, 9], [0, 5, 10]), ["(0, 5]", "(5, 10]"]),
        (pd.arrays.SparseArray([0.0, 2.0, np.nan]), [0.0, 2.0, None]),
        (pd.to_datetime(["2024-03-01", None]), [date(2024, 3, 1), None]),
        (pd.to_datetime(["2024-03-01 23:30"]).tz_localize("America/Lima"), [datetime(2024, 3, 1, 23, 30)]),
        (pd.period_range("2024-01", periods=2, freq="M"), [date(2024, 1, 1), date(2024, 2, 1)]),
        (np.array(["2024-01", "NaT"], "M8[M]"), [date(2024, 1, 1), None]),
        (np.ma.masked_array([1, -999], [False, True]), [1, None]),
        (np.ma.masked_array([1.5, -999], [False, True]), [1.5, None]),
        (np.ma.masked_array(["a", "?"], [False, True]), ["a", None]),
        (np.array([[1], [2]], ">i4"), [1, 2]),
        (np.array([0.5, np.nan], np.longdouble), [0.5, None]),
        (np.array(["a", "b"], np.dtypes.StringDType()), ["a", "b"]),
        ([1, 2.5, Decimal("0.25"), Fraction(1, 2), np.float32(3), pd.NA], [1, 2.5, 0.25, 0.5, 3, None]),
        ([10**40, 1], [1e40, 1]),
        ([10**30, 10**30 + 1], [str(10**30), str(10**30 + 1)]),
        (np.array([0, 1]) + 2**60, [str(2**60), str(2**60 + 1)]),
        ([np.str_("a"), "b"], ["a", "b"]),
        (
            [date(2024, 1, 1), datetime(2024, 1, 1, 6, tzinfo=UTC), pd.NaT],
            [datetime(2024, 1, 1), datetime(2024, 1, 1, 6), None],
        ),
        (pl.Series([1.0, float("nan")]), [1.0, None]),
        (pd.to_timedelta(["1 day", None, "1.5s"]), [86_400, None, 1.5]),
        ([timedelta(minutes=2), None], [120, None]),
        (21, [21]),
        ([], []),
    ],
)
def test_values_and_gaps_arrive_as_they_were(given, expected):
    assert held({"v": given}) == {"v": expected}


def test_the_clock_time_of_a_zoned_date_is_what_counts():
    friday_night = pd.DataFrame({"t": pd.to_datetime(["2024-03-01 23:30"]).tz_localize("America/Lima")})
    for data in (friday_night, pl.from_pandas(friday_night), pa.table(friday_night)):
        assert residql.run("derive d = weekday(t) on t", {"t": data})[0].table["d"].to_list() == ["Fri"]


def test_an_index_is_a_column_that_the_dot_leaves_out():
    frame = pd.DataFrame({"x": X, "y": Y}, index=pd.Index([5, 1, 9, 2, 8, 3], name="id"))
    fit = last("fit y ~ . on t", t=frame)
    assert list(by_term(fit)) == ["(Intercept)", "x"]
    assert "`.` leaves out id, which is the index." in fit["notes"]
    assert "id" in by_term(last("fit y ~ id on t", t=frame))
    assert list(held(frame.reset_index(drop=True)[::2])) == ["x", "y"]
    assert list(held(frame.set_index("x", drop=False))) == ["x", "y"]
    assert list(held(frame.set_index("x", append=True))) == ["id", "x", "y"]


def test_a_text_index_labels_rows_which_are_numbered_by_position():
    frame = pd.DataFrame({"x": X, "y": [1, 0, 2, 3, 5, 4]}, index=list("uvwxyz"))
    assert "row 2 (v)" in refusal("fit log(y) ~ x on t", t=frame)


def test_any_label_becomes_a_name_that_can_be_typed():
    assert list(held(pd.DataFrame([[1, 2, 3, 4]], columns=[0, "", "a\r\nb", "^a$"]))) == ["0", "column_2", "a b", "^a$"]
    assert list(held(pd.DataFrame([[1, 2]], columns=[("cost", "sum"), ("n", "")]))) == ["cost_sum", "n"]


@pytest.mark.parametrize(
    "data",
    [
        pd.DataFrame(np.c_[X, Y, X, Y], columns=["x", "y", "z", "z"]),
        pa.table([X, Y, X, Y], names=["x", "y", "z", "z"]),
        {"x": X, "y": Y, "z": X, " z": Y},
    ],
)
def test_a_repeated_name_is_refused_only_where_it_is_used(data):
    assert last("fit y ~ x on t", t=data)["n"] == 6
    assert "2 columns named `z`" in refusal("fit y ~ z on t", t=data)


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ([1, 2.5, "oops", 4, 5, 6], 'mostly numbers, but row 3 has "oops"'),
        (["1.5", "2", None, "3.1", "see note", "4"], 'mostly numbers, but row 5 has "see note"'),
        (["1.5", "2", "NaN", "3.1", "7", "4"], 'numbers as text, such as "1.5"'),
        (["a", "b", 0, "a", "b", "a"], 'mostly text, but row 3 has "0"'),
        ([1, 2, 3, True, 5, 6], 'row 4 has "True"'),
        ([[1]] * 6, "type list"),
        ([1j] * 6, "type complex"),
    ],
)
def test_a_stray_or_unusable_value_is_refused_only_where_it_is_used(values, said):
    frame = pd.DataFrame({**PLAIN, "z": values})
    assert last("fit y ~ x on t", t=frame)["n"] == 6
    assert said in refusal("fit y ~ z on t", t=frame)
    assert said in refusal("fit y ~ . on t", t=frame)


@pytest.mark.parametrize(
    "codes", [["1", "2", "1", "2", "1", "3+"], ["01", "02", "03", "04", "05", "2A"], list("112233")]
)
def test_text_codes_stay_categories(codes):
    assert f"z[{codes[-1]}]" in by_term(last("fit y ~ z on t", t={"y": Y, "z": codes}))


def test_a_single_value_fills_its_column():
    assert held({"a": "x", "b": [1, 2]}) == {"a": ["x", "x"], "b": [1, 2]}


@pytest.mark.parametrize(
    ("data", "said"),
    [
        ("data.csv", "of type str"),
        (np.zeros((3, 2)), "of type ndarray"),
        (pd.Series(X), "of type Series"),
        (None, "of type NoneType"),
        ({}, "no columns"),
        ({"a": [1, 2], "b": [1]}, "`a` has 2 values and `b` has 1"),
        ({"a": np.zeros((3, 2))}, "`a`, the array has the shape (3, 2)"),
        ({"a": {1, 2}}, "in a set"),
        ({"a": [10**400]}, "too large"),
        ({"a": ["\ud800"]}, "`a`"),
        ({"a": pd.Series([1, 2]), "b": pd.Series([1, 2], [1, 0])}, "different indexes"),
        (pl.LazyFrame({"a": [1]}).select("b"), "cannot be used"),
    ],
)
def test_what_is_no_table_is_refused(data, said):
    assert said in refusal("show t", t=data)


@pytest.mark.parametrize("dtype", [float, int])
@pytest.mark.parametrize("make", [dict, pl.DataFrame, pa.table, lambda data: pd.DataFrame(data, copy=False)])
def test_neither_side_can_change_the_others_data(make, dtype):
    arrays = {"x": np.array(X, dtype), "y": np.array(Y, dtype)}
    session = residql.Session({"t": make(arrays)})
    before = session.run("derive z = x * 2 on t; fit log(y) ~ center(x); predict")[-1].to_dict()
    assert (arrays["x"].tolist(), arrays["y"].tolist()) == (X, Y)
    for array in arrays.values():
        array[:] = array[::-1] + 1
    assert session.run("predict")[-1].to_dict() == before
    assert session.run("refit; predict")[-1].to_dict()["rows"] == before["rows"]


@pytest.mark.parametrize(
    ("absent", "table"),
    [
        ("pyarrow", "pd.DataFrame(data).convert_dtypes().assign(c=pd.Categorical(data['g']), s=data['g'])"),
        ("pyarrow pandas", "data"),
    ],
)
def test_pandas_and_pyarrow_are_not_needed(absent, table):
    program = f"""
import sys
class Absent:
    def find_spec(name, *_):
        if name in {absent.split()}:
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Absent)
{"" if "pandas" in absent else "import pandas as pd"}
import residql
data = {PLAIN}
print(residql.run("fit y ~ x + g on t", {{"t": {table}}})[0].to_dict()["n"])
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout == "6\n"
