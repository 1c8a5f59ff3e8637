"""What `save` writes and leaves out, and what `load` takes and refuses."""

import json
import os

import numpy as np
import pytest
from saved_cases import answers, differences
from support import last, refusal

import residql
from residql.engine.quadrature import gauss_rule

SAVED = 'fit log(dist) ~ speed on cars; save to "m.rqm"'


def text_of(script, functions=None, **tables):
    session = residql.Session(tables, functions=functions)
    session.run(script)
    return session.save_text()


def numbers_in(value):
    if isinstance(value, dict | list):
        return [number for own in (value.values() if isinstance(value, dict) else value) for number in numbers_in(own)]
    return [value] if isinstance(value, float) else []


def patients(n):
    random = np.random.default_rng(n)
    x = random.normal(size=n)
    cost = np.exp(x + random.normal(size=n) * np.exp(x / 4))
    x[3] = np.nan
    return {"name": [f"patient {at}" for at in range(n)], "x": x, "cost": cost, "secret": random.normal(size=n)}


@pytest.mark.parametrize("left", ["cost", "log(cost)", "sqrt(cost)"])
def test_a_file_holds_no_response_no_label_and_no_unused_column(left):
    table = patients(200)
    text = text_of(f"derive hidden = secret * 2; fit {left} ~ x", t=table)
    assert not any(word in text for word in ("patient", "secret", "hidden"))
    numbers = numbers_in(json.loads(text))
    assert not np.isin(numbers, [table["cost"], table["secret"], np.log(table["cost"])]).any()


def test_a_file_does_not_grow_with_the_rows():
    sizes = [len(text_of("fit log(cost) ~ x", t=patients(n))) for n in (500, 40_000)]
    assert max(sizes) < 25_000


def test_a_sampled_model_with_heavy_tails_gives_the_same_means_far_out():
    table = patients(40_000) | {"w": np.linspace(0.5, 2, 40_000)}
    session, new = residql.Session({"t": table, "new": {"x": [-9, 0, 9], "w": [0.02, 1, 50]}}), "smear predict on new"
    session.run("fit log(cost) ~ x on t weights w")
    before = answers(session, [new])
    session.load_text(session.save_text())
    assert differences(before, answers(session, [new]), 1e-12) == []


def test_gauss_s_rule_has_the_moments_of_its_points():
    points = np.random.default_rng(0).exponential(size=500)
    nodes, shares = gauss_rule(points, np.full(500, 1 / 500), 5)
    assert [nodes**k @ shares for k in range(10)] == pytest.approx([np.mean(points**k) for k in range(10)], rel=1e-11)
    assert gauss_rule(np.repeat([1.0, 3.0], 20), np.full(40, 1 / 40), 16)[0] == pytest.approx([1, 3])


def test_load_names_the_model_and_leaves_the_current_table(tmp_path):
    script = 'fit mpg ~ wt on mtcars as a; fit dist ~ speed on cars; save a to "A.RQM"; load "A.RQM" as b; '
    assert last(script + "show model", tmp_path)["name"] == "b"
    assert last(script + "fit speed ~ dist", tmp_path)["table"] == "cars"


def test_a_loaded_model_can_be_fitted_again_and_saved_over_its_file(tmp_path):
    # R: sum(cars$speed > 10)
    script = f'{SAVED}; load "m.rqm"; refit on cars where speed > 10; save to "m.rqm"; load "m.rqm"'
    assert last(script, tmp_path)["n"] == 41


def test_costly_average_effects_are_kept_only_if_they_were_asked_for(tmp_path, monkeypatch):
    monkeypatch.setattr("residql.limits.SAVED_AVERAGES", 10)
    fit, trip = "fit am ~ wt on mtcars using logistic", 'save to "m.rqm"; load "m.rqm"'
    assert "run `explain` before `save`" in last(f'{fit}; save to "m.rqm"', tmp_path)["notes"][0]
    assert "add `on TABLE`" in refusal(f"{fit}; {trip}; explain", tmp_path)
    assert last(f"{fit}; explain; {trip}; explain", tmp_path) == last(f"{fit}; explain")
    assert last(f"fit mpg ~ wt + wt^2 on mtcars; {trip}; explain", tmp_path)["effects"]


@pytest.mark.parametrize("fit", ["level ~ year using ar1", "log(level) ~ lag(log(level))"])
def test_a_forecast_takes_its_history_from_a_table(fit):
    session = residql.Session()
    before = session.run(f"time year on lakehuron; fit {fit}; forecast 3")[-1].to_dict()["rows"]
    session.load_text(session.save_text())
    assert differences(before, session.run("forecast 3 on lakehuron")[0].to_dict()["rows"], 1e-12) == []


def test_a_panel_s_file_has_no_direction_for_each_row():
    text = text_of("fit frate ~ beertax | state + year on fatalities using cluster(state, year)")
    ways = json.loads(text)["model"]["fit"]["estimates"]["covariance"]["few_clusters"]
    assert ways and all(len(way["directions"]) == len(way["starts"]) for way in ways)


def test_the_deepest_expression_comes_back():
    text = text_of(f"fit dist ~ {'abs(' * 145}speed{')' * 145} on cars")
    assert residql.Session().load_text(text).to_dict()["n"] == 50


def test_names_and_levels_of_any_spelling_come_back():
    levels = ['a "b"', "é\r\n", "`", "1.0,"]
    table = {"and": np.arange(12.0) ** 1.5, "g `h`": levels * 3}
    session = residql.Session({"t": table})
    before = session.run("fit `and` ~ `g ``h```; predict on t")[-1].table
    session.load_text(session.save_text())
    assert session.run("predict on t")[0].table.equals(before)


@pytest.mark.parametrize(
    ("statement", "hint"),
    [
        ("predict", "add `on TABLE`"),
        ("check residuals", "add `on TABLE`"),
        ("validate", "add `on TABLE`"),
        ("refit", "add `on TABLE`"),
        ("show residuals", "TABLE`"),
        ("test white", "`refit on TABLE`"),
        ("impact", "`refit on TABLE`"),
        ("improve", "`refit on TABLE`"),
    ],
)
def test_what_needs_rows_says_so(tmp_path, statement, hint):
    said = refusal(f'{SAVED}; load "m.rqm"; {statement}', tmp_path)
    assert "a loaded model has none" in said and hint in said


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ('save to "m.rqm"', "no model yet"),
        ("fit dist ~ speed on cars; save", "needs a file"),
        ('fit dist ~ speed on cars; save to "m.csv"', "ends in .rqm"),
        ('fit dist ~ speed on cars; save m1 of m1 to "m.rqm"', "named twice"),
        ('table t: x = 1..3; save t to "t.csv"', 'show t to "t.csv"'),
        ('fit dist ~ speed on cars; save to "../m.rqm"', "outside the folder"),
        ('load "../m.rqm"', "outside the folder"),
        ('load "none.rqm"', "there is no file"),
        (f'{SAVED}; load "m.rqm" with header = 2', "not a model"),
        (f'{SAVED}; save to "n.rqm"; load "*.rqm"', "not one file"),
        (f'{SAVED}; predict on "m.rqm"', "a saved model"),
    ],
)
def test_mistakes_are_refused(tmp_path, script, said):
    assert said in refusal(script, tmp_path)


@pytest.mark.parametrize("script", [SAVED, 'load "m.rqm"'])
def test_a_session_without_files_has_none(script):
    assert "may not use files" in refusal(script)


def test_a_failed_write_leaves_the_earlier_file(tmp_path, monkeypatch):
    residql.run(SAVED, files=tmp_path)
    before = (tmp_path / "m.rqm").read_bytes()

    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    assert "no space" in refusal('fit mpg ~ wt on mtcars; save to "m.rqm"', tmp_path)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_a_host_s_functions_are_asked_for_by_name():
    down = residql.Transform(lambda y: -np.log(y), lambda z: np.exp(-z))
    functions, asked = {"down": down, "tanh": np.tanh, "idle": np.sin}, ["smear predict on cars", "predict on cars"]
    session = residql.Session(functions=functions)
    session.run("derive t = tanh(speed / 10) on cars; fit 2 * down(dist + 1) ~ t")
    before, text = answers(session, asked), session.save_text()
    session.load_text(text)
    assert differences(before, answers(session, asked), 1e-12) == []
    with pytest.raises(residql.ResidqlError, match="needs `down` and `tanh`"):
        residql.Session().load_text(text)
    with pytest.raises(residql.ResidqlError, match=r"`down` must be a `residql\.Transform`"):
        residql.Session(functions=functions | {"down": np.log}).load_text(text)


def test_text_is_what_the_file_holds(tmp_path):
    session = residql.Session(files=tmp_path)
    session.run(f"{SAVED}; fit mpg ~ wt on mtcars")
    assert session.save_text("m1").encode() == (tmp_path / "m.rqm").read_bytes()
    assert session.load_text((tmp_path / "m.rqm").read_bytes(), "kept").to_dict()["name"] == "kept"
    for call in (lambda: session.load_text(None), lambda: session.save_text(1), lambda: session.save_text("other")):
        with pytest.raises(residql.ResidqlError) as caught:
            call()
        assert type(caught.value) is residql.ResidqlError
