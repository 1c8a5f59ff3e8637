"""A loaded model answers as the fitted one did."""

import json
import os
import subprocess
import sys

import pytest
from saved_cases import CASES, answers, differences, questions

import residql

FRESH = """
import json, sys, residql
from saved_cases import CASES, answers, questions

def loaded(name, script, table):
    session = residql.Session(files=sys.argv[1])
    if script.startswith("table"):
        session.run(script.partition(";")[0])
    session.run(f'load "{name}.rqm"')
    return answers(session, questions(table))

json.dump({name: loaded(name, *case) for name, case in CASES.items()}, sys.stdout)
"""


@pytest.fixture(scope="module")
def trip(tmp_path_factory):
    folder, before = tmp_path_factory.mktemp("models"), {}
    for name, (script, table) in CASES.items():
        session = residql.Session(files=folder)
        session.run(f'{script}; save to "{name}.rqm"')
        before[name] = answers(session, questions(table))
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run([sys.executable, "-c", FRESH, folder], capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
    return folder, before, json.loads(done.stdout)


@pytest.mark.parametrize("name", CASES)
def test_a_fresh_process_gives_the_same_answers(trip, name):
    _, before, after = trip
    assert "refused" not in next(iter(after[name].values()))
    for question, answer in before[name].items():
        # The means agree to 1e-12, and a small difference between two of them keeps fewer digits.
        tolerance = 1e-10 if question.startswith("suppose") else 1e-12
        assert differences(answer, after[name][question], tolerance, question)[:5] == []


@pytest.mark.parametrize("name", CASES)
def test_a_loaded_model_is_saved_again_unchanged(trip, name):
    text, session = (trip[0] / f"{name}.rqm").read_text(), residql.Session()
    session.load_text(text)
    assert session.save_text() == text
