import pytest
from support import last, refusal

import residql
from residql.errors import InternalError

T = "table t: x = 1..4, y = [2, 4, 6, 9]"


@pytest.mark.parametrize(
    "script",
    [
        "fit log(y - 2) ~ x",
        "derive z = log(y - 2)",
        "table t: a = 1..2, b = 1..3",
        'load "nowhere.csv" as t',
        'refit . ~ 1 to "out.nothing"',
        "refit . ~ 1 with level = 7",
        'show long as kept to "out.xlsx"',
        'derive z = 1 on long to "out.xlsx"',
    ],
)
def test_a_statement_that_fails_changes_nothing(tmp_path, script):
    session = residql.Session({"long": {"a": ["x" * 40_000]}}, tmp_path)
    session.run(f"{T}; fit y ~ x")
    before = session.workspace
    with pytest.raises(residql.ResidqlError):
        session.run(script)
    assert session.workspace is before


def test_statements_before_a_refusal_stand_but_none_before_a_syntax_error():
    session = residql.Session()
    for script in (f"{T}; fit y ~ nothing", "table u: a = 1; fit ~"):
        with pytest.raises(residql.ResidqlError):
            session.run(script)
    assert list(session.workspace.tables) == ["t"]


def test_a_crash_is_an_internal_error_with_its_cause_and_place(monkeypatch):
    monkeypatch.setattr("residql.interpreter.statements.tables.describe", lambda *_: 1 / 0)
    with pytest.raises(InternalError) as caught:
        residql.run("help\n  describe cars")
    assert (type(caught.value.__cause__), caught.value.line, caught.value.column) == (ZeroDivisionError, 2, 3)


def test_a_derived_column_reaches_the_models_of_its_table():
    assert last(f"{T}; fit y ~ x; derive z = x^2; refit . ~ . + z")["formula"] == "y ~ x + z"
    assert last("fit dist ~ speed on cars; derive z = speed^2; fit dist ~ z on cars")["n"] == 50
    assert "no column `z`" in refusal("fit dist ~ z on cars")


def test_a_model_keeps_its_rows_when_the_name_is_reused():
    script = f"{T}; fit y ~ x; table t: x = 1..9, y = x^2; "
    assert last(script + "refit")["n"] == 4
    assert last(script + "refit on t")["n"] == 9
    assert "no column `z`" in refusal(script + "derive z = x; refit . ~ z")
    assert last(script + "refit; derive z = x; derive w = x on t")["columns"] == ["x", "y", "w"]


def test_deriving_on_a_hidden_bundled_table_leaves_the_users_alone():
    script = "fit dist ~ speed on cars; table cars: a = 1; refit; derive z = speed; derive b = a on cars"
    assert last(script)["columns"] == ["a", "b"]


def test_rows_kept_with_as_are_a_table_but_not_the_current_one():
    script = f"{T}; fit y ~ x; show residuals as r; "
    assert last(script + "fit residual ~ fitted on r")["n"] == 4
    assert last(script + "derive z = x")["name"] == "t"
    assert "Kept 4 rows as the table r, in place of the earlier one." in last(script + "predict as r")["notes"]
