"""Files that earlier releases wrote give the answers that they gave then. Never change these files."""

import json
from pathlib import Path

import pytest
from saved_cases import CASES, differences, promised

import residql
from residql.model.spec import ESTIMATORS
from residql.saved.document import VERSION

HERE = Path(__file__).parent
FILES = sorted(HERE.glob("version_*/*.rqm"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_stored_model_gives_its_stored_answers(path):
    session, expected = residql.Session(files=path.parent), json.loads(path.with_suffix(".json").read_text())
    session.run(f'load "{path.name}"')
    found = promised(session, expected.pop("new"))
    assert any(expected["predict on new"]["estimate"])
    assert differences(expected, {question: found.get(question) for question in expected}, 1e-9)[:5] == []


def test_every_estimator_has_a_stored_model():
    """scripts/freeze_models.py adds the file for a new case."""
    assert {path.stem for path in FILES if path.parent.name == f"version_{VERSION}"} >= CASES.keys()
    assert [word for word in ESTIMATORS if not any(f"using {word}" in script for script, _ in CASES.values())] == []


def test_a_stored_model_agrees_with_r():
    # R: exp(predict(lm(log(mpg) ~ wt, mtcars, weights = 1 / hp), data.frame(wt = 3), interval = "confidence"))
    script = 'load "weights.rqm"; predict at wt = 3'
    row = residql.run(script, files=HERE / "version_1")[-1].to_dict()["rows"][0]
    assert [row["estimate"], row["conf_low"], row["conf_high"]] == pytest.approx(
        [20.9894679375, 20.0221653626, 22.0035024344], rel=1e-9
    )
