"""No clause that the parser lets a statement take is accepted and then ignored."""

import pytest

import residql
from residql.errors import InternalError
from residql.interpreter.registry import STATEMENTS
from residql.syntax.statements import CLAUSES_OF, spoken

SETUP = (
    "show mtcars where hp > 70 as other; fit log(mpg) ~ wt + qsec + factor(am) on mtcars as first;"
    "fit log(mpg) ~ wt + factor(am) as second"
)
FORMS = {
    "load": ['load "t.csv"'],
    "table": ["table t: x = 1..3"],
    "derive": ["derive heavy = wt > 3"],
    "describe": ["describe", "describe mtcars"],
    "time": ["time row"],
    "fit": ["fit mpg ~ wt"],
    "refit": ["refit . ~ . + hp"],
    "use": ["use first"],
    "save": ['save to "m.rqm"'],
    "audit": ["audit mpg ~ qsec"],
    "show": ["show model", "show first", "show mtcars", "show residuals", "show anova", "show coefficients"],
    "check": ["check variance"],
    "test": ["test breusch_pagan", "test jarque_bera", "test wt = 0"],
    "impact": ["impact rows 2"],
    "plot": ["plot residuals", "plot histogram", "plot coefficients"],
    "plot_data": ["plot data mpg"],
    "predict": ["predict", "predict by gear"],
    "smear": ["smear predict"],
    "forecast": ["fit mpg ~ lag(mpg); forecast 1"],
    "explain": ['explain wt with unit = "units"'],
    "estimate": ["estimate wt"],
    "contrast": ["contrast am"],
    "suppose": ["suppose wt = 3"],
    "solve": ["solve wt at mpg = 20, am = 1"],
    "compare": ["compare"],
    "validate": ["validate", "validate using loo"],
    "improve": ["fit voltage ~ current on ohm; improve"],
    "expect": ["expect sigma > 0"],
    "expect_no_problems": ["fit hp ~ disp; expect no problems in variance"],
    "report": [],  # slow to draw; its `on` and `where` are those of `check`
    "help": ["help"],
}
TYPED = {
    "on": "on other",
    "where": "where hp < 200",
    "without": "without rows 2",
    "weights": "weights hp",
    "using": "using huber",
    "as": "as named",
    "of": "of first",
    "at": "at wt = 3",
    "vs": "vs drat",
    "by": "by cyl",
}
OPTIONS = {"level": "0.5", "folds": "3", "keep": "[wt]", "stars": "false", "intervals": "true", "digits": "1"}
ALIKE = {("plot data mpg", "of first")}  # the two models have the same table


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clauses")
    (folder / "t.csv").write_text("a\n1\n2\n")
    session = residql.Session(files=folder)
    session.run(SETUP)
    start = session.workspace

    def of(script):
        session.workspace = start
        try:
            result = session.run(script)[-1]
        except InternalError:
            raise
        except residql.ResidqlError:
            return None
        return result.to_dict(), result.text(), result.table.rows(), list(session.workspace.models)

    return of


@pytest.mark.parametrize("verb", CLAUSES_OF)
def test_each_clause_changes_the_answer_or_is_refused(verb, outcome):
    typed = [TYPED[word] for word in CLAUSES_OF[verb] if word in TYPED]
    typed += [f"with {name} = {OPTIONS[name]}" for name in STATEMENTS[verb].options if name in OPTIONS]
    typed += ['to "out.csv"'] * ("to" in CLAUSES_OF[verb])
    for form in FORMS[verb]:
        plain = outcome(form)
        assert plain, form
        for clause in typed:
            found = outcome(f"{form} {clause}")
            assert found is None or found != plain or (form, clause) in ALIKE, f"{form} {clause}"


def test_help_lists_every_statement(outcome):
    listed = {entry["name"] for entry in outcome("help")[0]["entries"]}
    assert listed == set(map(spoken, CLAUSES_OF))
