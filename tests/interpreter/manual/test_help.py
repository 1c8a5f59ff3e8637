"""`help`, its examples, and the reference that is made from it."""

import runpy
from importlib.resources import files
from pathlib import Path

import pytest
from support import last, refusal, shown

import residql
from residql.display.text import width_of
from residql.formula.library import FUNCTIONS
from residql.interpreter.manual.clauses import CLAUSES
from residql.interpreter.manual.guides import GUIDES
from residql.interpreter.manual.topics import LISTS, all_topics
from residql.interpreter.registry import STATEMENTS
from residql.syntax.statements import CLAUSE_WORDS, CLAUSES_OF

ROOT = Path(__file__).parents[3]
TOPICS = all_topics(FUNCTIONS)


def found(text):
    return [(entry["kind"], entry["name"]) for entry in last(text)["entries"]]


def field_names(value):
    if isinstance(value, dict):
        return set(value).union(*map(field_names, value.values()))
    return set().union(*map(field_names, value[:1])) if isinstance(value, list) else set()


@pytest.mark.parametrize("topic", TOPICS, ids=lambda topic: f"{topic.kind} {topic.name}")
def test_every_topic_is_found_fits_the_screen_and_has_an_example_that_runs(topic, tmp_path):
    (result,) = residql.run(f"help {topic.name}")
    assert (topic.kind, topic.name) in [(entry["kind"], entry["name"]) for entry in result.to_dict()["entries"]]
    assert max(map(width_of, result.text().split("\n"))) <= 80
    (tmp_path / "sales.csv").write_bytes(files("residql.tables").joinpath("data", "lemonade.csv").read_bytes())
    results = residql.run(topic.page.example, files=tmp_path)
    assert results
    for result in results:
        assert not result.failed
        assert max(map(width_of, result.text().split("\n"))) <= 80


def test_every_statement_and_clause_has_a_topic():
    assert (set(STATEMENTS), tuple(CLAUSES)) == (set(CLAUSES_OF), CLAUSE_WORDS)


def test_the_lists_hold_every_topic():
    assert [pair for name in LISTS for pair in found(f"help {name}")] == [topic[:2] for topic in TOPICS]


@pytest.mark.parametrize(
    ("asked", "meant"),
    [
        ("variance", [("method", "variance"), ("smearing method", "variance"), ("concern", "variance")]),
        ("using variance", [("method", "variance")]),
        ("check variance", [("concern", "variance")]),
        ("plot fit", [("plot", "fit")]),
        ("plot", [("statement", "plot"), ("statement", "plot data")]),
        ("smear", [("statement", "smear predict")]),
        ("show anova", [("statement", "show")]),
        ("Breusch-Pagan", [("test", "breusch_pagan")]),
        ("spline(x, 3)", [("function", "spline")]),
        ('"cars"', [("data set", "cars")]),
        ("(hc3)", [("method", "hc3")]),
        ("~", [("guide", "formulas")]),
        ("and", [("guide", "expressions")]),
        ("robust", [("method", "huber"), ("method", "hc3")]),
    ],
)
def test_what_a_phrase_finds(asked, meant):
    assert found(f"help {asked}") == meant


def test_a_data_set_has_its_columns_and_citation():
    assert "Source: Ezekiel (1930)" in shown("help cars")
    assert "50 rows of speed and dist" in shown("help cars")


def test_the_hosts_functions_are_topics():
    (result,) = residql.run("help double", functions={"double": lambda x: 2 * x})
    assert "double(" in result.text()


def test_an_unknown_topic_gets_the_nearest():
    assert "did you mean `help spline`?" in refusal("help splne")


@pytest.mark.parametrize(
    ("kind", "script"),
    [
        ("fit", "show model"),
        ("check", "check residuals"),
        ("test", "test reset"),
        ("table", "show residuals; show anova; show vif"),
        ("impact", "impact rows 1"),
        ("predict", "predict"),
        ("explain", "explain"),
        ("compare", "refit . ~ wt; compare"),
        ("validate", "validate"),
        ("improve", "improve"),
        ("expect", "expect n > 1"),
        ("help", "help fit"),
    ],
)
def test_the_fields_that_are_documented_exist(kind, script):
    results = [result.to_dict() for result in residql.run(f"fit mpg ~ wt + hp on mtcars; {script}")]
    fields = set().union(*(field_names(result) for result in results if result["kind"] == kind))
    documented = {word.strip("(),.") for word in GUIDES["results"].details[kind].split() if not word.endswith(":")}
    assert documented - {"Of", "and", "each"} <= fields


def test_the_reference_is_current():
    made = runpy.run_path(str(ROOT / "scripts" / "make_reference.py"))["reference"]()
    assert (ROOT / "docs" / "reference.md").read_text(encoding="utf-8") == made, "run scripts/make_reference.py"
