"""Files that are damaged, edited, oversized or newer."""

import json
from pathlib import Path

import pytest
from saved_cases import CASES
from saved_fuzzing import edited, loads, mangled, signed
from support import refusal


def saved(name):
    return (Path(__file__).parent / "version_1" / f"{name}.rqm").read_text()


@pytest.fixture(scope="module")
def text():
    return saved("root")


def changed(text, change):
    change(document := json.loads(text))
    return signed(document)


def nested(depth):
    return {"call": "abs", "of": [nested(depth - 1)]} if depth else "dist"


DAMAGE = {
    "empty": (lambda text: "", "not a whole saved model"),
    "cut": (lambda text: text[: len(text) // 2], "cut short"),
    "deep": (lambda text: "[" * 100_000, "not a whole saved model"),
    "a table": (lambda text: '[{"x": 1}]', "not a saved model"),
    "edited": (lambda text: text.replace('"rows": 50', '"rows": 51'), "edited or damaged"),
    "not finite": (lambda text: text.replace('"rows": 50', '"rows": NaN'), "edited or damaged"),
    "newer": (lambda text: text.replace('"version": 1', '"version": 2'), "version 2"),
    "lacking": (lambda text: changed(text, lambda d: d["model"]["fit"].pop("design")), "lacks `design`"),
    "misshapen": (
        lambda text: changed(text, lambda d: d["model"]["fit"]["estimates"]["coefficients"].pop()),
        "`model.fit.estimates.coefficients` is not numbers of the right shape",
    ),
    "code": (
        lambda text: changed(text, lambda d: d["model"]["fit"]["specification"]["left"].update(call="eval")),
        "is not an expression of the model's columns",
    ),
    "nested": (
        lambda text: changed(text, lambda d: d["model"]["fit"]["specification"].update(left=nested(20))),
        "limit on nesting",
    ),
}


@pytest.mark.parametrize("name", DAMAGE)
def test_damage_is_named(text, tmp_path, monkeypatch, name):
    monkeypatch.setattr("residql.limits.NESTING", 5)
    damage, said = DAMAGE[name]
    (tmp_path / "m.rqm").write_text(damage(text))
    assert said in (refused := refusal('load "m.rqm"', tmp_path)) and len(refused) < 300


def test_an_oversized_file_is_refused_unread(tmp_path):
    with (tmp_path / "m.rqm").open("wb") as file:
        file.truncate(10**9)
    assert "too large to be a saved model" in refusal('load "m.rqm"', tmp_path)


def test_what_could_not_be_loaded_is_not_saved(tmp_path, monkeypatch):
    monkeypatch.setattr("residql.limits.MODEL_BYTES", 100)
    assert "the limit is 100" in refusal('fit dist ~ speed on cars; save to "m.rqm"', tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_database_or_an_editor_may_lay_it_out_again(text, encoding):
    again = json.dumps(json.loads(text, parse_int=float), sort_keys=True, indent=4).replace("\n", "\r\n")
    assert loads(again.encode(encoding), [])


def test_a_changed_byte_is_refused_unless_it_changes_no_value(text):
    for seed in range(300):
        if loads(content := mangled(text, seed), []):
            assert json.loads(content) == json.loads(text)


@pytest.mark.parametrize("name", CASES)
def test_a_changed_field_is_refused_or_answers(name):
    text, table = saved(name), CASES[name][1]
    asked = [f"smear predict on {table}", "explain", "show anova"]
    assert sum(loads(edited(text, f"{name} {seed}")[0], asked) for seed in range(10)) < 10
