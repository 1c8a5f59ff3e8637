"""Past the model's sample, pictures still account for every row."""

import json

import numpy as np
import polars as pl
import pytest
from drawing import by_row, labelled, mark, marks, panel, rows_drawn
from scipy.special import ndtri

import residql
from residql.display.plots.registry import PLOTS


@pytest.fixture(scope="module")
def session(large):
    session = residql.Session(tables={"t": large})
    session.run("fit y ~ x on t")
    return session


@pytest.fixture(scope="module")
def residuals(large):
    x, y = large["x"].to_numpy(), large["y"].to_numpy()
    return y - np.polyval(np.polyfit(x, y, 1), x)


def drawn(session, typed):
    return session.run(f"plot {typed}")[0].to_dict()["panels"][0]


@pytest.mark.parametrize("typed", ["residuals", "residuals vs g", "scale", "leverage", "fit", "added", "data y vs x"])
def test_density_and_lone_points_are_every_row_once(session, typed):
    found = drawn(session, typed)
    assert marks(found, "density") and rows_drawn(found) == 60_000
    assert 12_345 in by_row(found) and len(by_row(found)) < 1000


def test_rows_far_outside_the_samples_range_are_kept(large):
    table = large.with_columns(far=pl.when(pl.int_range(60_000) == 7).then(1e4).otherwise("x"))
    found = panel("fit y ~ x on t; plot residuals vs far", t=table)
    assert by_row(found, "x")[8] == 1e4 < found["x"]["high"]


def test_a_level_that_the_sample_lacks_has_its_place(session):
    assert drawn(session, "residuals vs g")["x"]["levels"] == ["a", "b", "rare"]
    for typed in ("residuals", "data y vs x"):
        assert session.run(f"plot {typed} by g")[0].to_dict()["legend"]["levels"] == ["a", "b", "rare"]


def test_qq_points_stand_at_their_ranks_among_all_rows(session, residuals):
    found = drawn(session, "qq")
    scores = ndtri((residuals.argsort().argsort() + 0.5) / 60_000)
    places = by_row(found, "x")
    assert list(places.values()) == pytest.approx([scores[row - 1] for row in places], abs=0.02)
    assert residuals.argmin() + 1 in places and labelled(found)[0] == 12_345


def test_the_histogram_is_exact(session, residuals):
    bars = mark(drawn(session, "histogram"), "bars")
    assert bars["counts"] == [np.histogram(residuals, bars["edges"])[0].tolist()]


@pytest.mark.parametrize("typed", ["acf", "acf vs time"])
def test_serial_correlation_survives_sampling(large, typed):
    shocks = np.random.default_rng(2).normal(size=60_001)
    errors = shocks[1:] + shocks[:-1]  # whose correlation is 1/2 at lag 1, and then 0
    order = large["time"].to_numpy().astype(int) if "time" in typed else slice(None)
    found = panel(f"fit y ~ x on t; plot {typed}", t=large.with_columns(y=large["x"] + errors[order]))
    assert mark(found, "stems")["y"][:2] == pytest.approx([0.5, 0], abs=0.04)


def test_a_streamed_file_draws_the_same(large, tmp_path, monkeypatch):
    large.write_parquet(tmp_path / "t.parquet", row_group_size=25_000)
    plots = [*sorted(PLOTS.keys() - {"diagnostics", "calibration"}), "residuals vs lag(x) by g", "data", "data y by g"]
    script = 'load "t.parquet"; fit y ~ x;' + ";".join(f"plot {typed}" for typed in plots)
    held = residql.run(script, files=tmp_path)
    monkeypatch.setenv("RESIDQL_STREAM_ABOVE", "0")
    streamed = residql.run(script, files=tmp_path)
    assert "streamed" in " ".join(streamed[0].notes)
    for first, second in zip(held[2:], streamed[2:], strict=True):
        json.dumps(second.to_dict(), allow_nan=False)
        for ours, theirs in zip(first.to_dict()["panels"], second.to_dict()["panels"], strict=True):
            assert (rows_drawn(ours), labelled(ours)) == (rows_drawn(theirs), labelled(theirs))
            assert ours["y"]["high"] == pytest.approx(theirs["y"]["high"], abs=1e-6)


def test_a_smoother_from_a_sample_says_so_before_any_fit(large):
    assert "of the 60,000 rows" in " ".join(residql.run("plot data y vs x on t", {"t": large})[-1].to_dict()["notes"])
