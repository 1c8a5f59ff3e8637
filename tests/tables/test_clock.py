"""The clock: set, implied or refused, and the same answers whatever the order of the rows or the way they are read."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from support import by_term, column, last, refusal, shown
from tables.agreement import differences, results

import residql
from residql.tables.cadence import cadence_of

TIMED = [
    "fit y ~ x + lag(x, 2) + lag(y) using hac(3)",
    "fit y ~ x weights w using ar1, hc1",
    "fit y ~ x; test durbin_watson; test breusch_godfrey(2); test ljung_box(3); test runs; test wooldridge",
    "fit y ~ t + lag(y) using ar1; forecast 3",
]


def panel(seed=0):
    """Twelve firms over 15 times, with holes in both the rows and the response."""
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(2, 12, 15)).cumsum(axis=2).reshape(2, -1)
    frame = pl.DataFrame({"firm": np.repeat(list("abcdefghijkl"), 15), "t": np.tile(np.arange(15.0), 12), "x": x})
    frame = frame.with_columns(y=pl.Series(y + x).scatter([20, 21, 77], None), w=rng.uniform(1, 2, 180))
    return frame.filter(rng.uniform(size=180) > 0.1)


def numbers(script, **settings):
    """Whatever does not depend on the rows' numbers."""
    found = []
    for result in script if isinstance(script, list) else [own.to_dict() for own in residql.run(script, **settings)]:
        found += [*by_term(result).values(), *by_term(result, "std_error").values()] if result["kind"] == "fit" else []
        found += [result["statistic"]] if result["kind"] == "test" else []
        if result["kind"] == "forecast":
            found += [row["pred_high"] or 0 for row in sorted(result["rows"], key=lambda row: (row["firm"], row["t"]))]
    return found


@pytest.mark.parametrize("script", TIMED, ids=range(len(TIMED)))
@pytest.mark.parametrize("order", ["as it is", "by time", "shuffled"])
def test_neither_the_order_of_the_rows_nor_their_blocks_matter(script, order, monkeypatch):
    frame, script = panel(), f"time t by firm on d; {script}"
    wanted = numbers(script, tables={"d": frame})
    frame = {"by time": frame.sort("t"), "shuffled": frame.sample(fraction=1, shuffle=True, seed=1)}.get(order, frame)
    for module in ("source", "table"):
        monkeypatch.setattr(f"residql.tables.{module}.BLOCK_ROWS", 13)
    monkeypatch.setattr("residql.model.problem._HELD_CELLS", 0)
    monkeypatch.setattr("residql.model.equation._BLOCK_CELLS", 20)
    assert numbers(script, tables={"d": frame}) == pytest.approx(wanted, rel=1e-5)


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_streamed_table_is_sorted_or_refused(tmp_path, monkeypatch, shuffled):
    panel().sample(fraction=1, shuffle=shuffled, seed=1).write_csv(tmp_path / "d.csv")
    script = f"time t by firm; {'; '.join(TIMED)}"
    wanted = numbers(results(script, tmp_path))
    monkeypatch.setattr("residql.tables.reading.delimited.PART_ROWS", 50)
    monkeypatch.setenv("RESIDQL_STREAM_ABOVE", "1kB")
    if shuffled:
        assert numbers(results(script, tmp_path)) == pytest.approx(wanted, rel=1e-5)
    monkeypatch.setattr("residql.tables.streaming.memory_allowed", lambda: 100)
    if shuffled:
        assert "sort the file by firm and then t" in refusal(f'load "d.csv"; {script}', tmp_path)
    else:
        assert numbers(results(script, tmp_path)) == pytest.approx(wanted, rel=1e-5)


def test_a_lag_stays_in_its_group_and_is_missing_after_a_gap():
    table = 'table d: g = ["a", "b", "a", "b", "a"], t = [30, 30, 10, 10, 20], x = 1..5'
    found = last(f"{table}; time t by g; derive before = lag(x); derive two = lag(x, 2); show d")
    assert column(found, "before") == [5, None, None, None, 3]
    assert column(found, "two") == [3, 4, None, None, None]
    assert column(last(f"{table}; time row by g; derive before = lag(x); show d"), "before") == [None, None, 1, 2, 3]


def test_a_sole_column_of_dates_is_the_clock_until_time_says_otherwise():
    d = {"day": [date(2024, 1, 4) - timedelta(back) for back in range(4)], "x": [4.0, 3, 2, 1]}
    assert column(last("derive before = lag(x) on d; show d", d=d), "before") == [3, 2, 1, None]
    assert column(last("time row on d; derive before = lag(x); show d", d=d), "before") == [None, 4, 3, 2]


@pytest.mark.parametrize("rest", ["lag(beertax)", "beertax using hac(2)", "beertax using ar1"])
def test_a_panel_with_no_clock_is_refused_with_the_statement_to_type(rest):
    assert "`time year by state on fatalities`" in refusal(f"fit frate ~ {rest} on fatalities")


def test_years_with_their_months_are_one_series():
    d = {"year": np.repeat([2020, 2021, 2022], 12), "month": np.tile(np.arange(1, 13), 3), "y": np.sin(np.arange(36))}
    assert last("fit y ~ lag(y) on d", d=d)["n"] == 35


@pytest.mark.parametrize(
    ("statement", "said"),
    [
        ("time year", "time year by state"),
        ("time state", "numbers or dates"),
        ("time year by year", "both the time and a group"),
        ("time year + 1", "a column is needed"),
    ],
)
def test_a_clock_that_cannot_be_is_refused(statement, said):
    assert said in refusal(f"{statement} on fatalities")


def test_a_row_with_no_time_is_left_out_by_name():
    d = {"t": [1, 2, None, 4, 5, 6, 7], "y": [1.0, 3, 2, 5, 3, 4, 8]}
    assert "t is missing: row 3" in shown("time t on d; fit y ~ 1 using hac(1)", d=d)
    assert "no place for row 3" in refusal("time t on d; fit y ~ 1; test runs", d=d)


def test_a_model_keeps_the_clock_that_it_was_fitted_on():
    fitted = "table d: t = [3, 1, 2, 6, 5, 4], y = [1, 4, 2, 8, 5, 7]; fit y ~ lag(y)"
    assert differences(last(f"{fitted}; time t; show residuals"), last(f"{fitted}; show residuals")) == []
    assert "m1 keeps its rows in row order" in shown(f"{fitted}; time t")


def days(*written):
    return np.array(written, dtype="datetime64[m]").astype(float) / 1440


@pytest.mark.parametrize(
    ("known", "following"),
    [
        (("2023-11-01", "2023-12-01"), ("2024-01-01", "2024-02-01")),
        (("2023-11-30", "2023-12-31", "2024-01-31"), ("2024-02-29", "2024-03-31")),
        (("2023-11-30", "2023-12-30", "2024-01-30"), ("2024-02-29", "2024-03-30")),
        (("2023-03-31", "2023-06-30", "2023-09-30"), ("2023-12-31", "2024-03-31")),
        (("2024-03-29", "2024-04-30", "2024-05-31"), ("2024-06-28", "2024-07-31")),
        (("2021-07-01", "2022-07-01", "2023-07-01"), ("2024-07-01", "2025-07-01")),
        (("2024-01-03", "2024-01-31", "2024-02-28"), ("2024-03-27", "2024-04-24")),
        (("2024-01-02", "2024-01-03", "2024-01-04", "2024-01-05"), ("2024-01-06", "2024-01-07")),
        (("2024-01-05", *(f"2024-01-{day:02}" for day in range(8, 13))), ("2024-01-15", "2024-01-16")),
        (("2024-01-01T22:00", "2024-01-01T23:00"), ("2024-01-02T00:00", "2024-01-02T01:00")),
        (tuple(f"2024-01-0{day}T{hour}" for day in (1, 2, 3) for hour in (10, 11)), ("2024-01-04T10", "2024-01-04T11")),
    ],
)
def test_dates_go_on_by_their_own_step(known, following):
    assert cadence_of(days(*known), "date", 2).following == pytest.approx(days(*following), abs=1e-6)


@pytest.mark.parametrize(
    ("known", "following"),
    [
        ((1990, 1995, 2000), (2005, 2010)),
        ((1, 2, 3, 7, 8), (9, 10)),
        (tuple(np.round(1960 + np.arange(47) / 12, 2)), (1963 + 11 / 12, 1964)),
        ((202310, 202311), (202312, 202401)),
        ((20232, 20233), (20234, 20241)),
        ((20240227, 20240228), (20240229, 20240301)),
    ],
)
def test_numbers_go_on_by_their_own_step(known, following):
    assert cadence_of(np.array(known, dtype=float), "number", 2).following == pytest.approx(following, abs=1e-6)
