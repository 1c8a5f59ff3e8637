"""Half-typed input: what is offered, and how it is coloured. `|` marks the cursor."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import residql
from residql.shell.completion import offers
from residql.shell.highlighting import roles
from residql.syntax.statements import CLAUSE_WORDS, VERBS


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    (folder / "raw").mkdir()
    for name in ("sales 1.csv", "raw/jan.csv", ".hidden"):
        (folder / name).write_text("")
    shop = {name: [1.0, 2.0, 4.0] for name in ("cost ($)", "a`b", "weights", "Size", "two\nlines")}
    session = residql.Session({"shop": shop}, folder, {"double": lambda x: 2 * x})
    session.run("fit dist ~ speed on cars as line; fit mpg ~ wt on mtcars")
    return session


def offered(text, session):
    return [offer.text for offer in offers(text.replace("|", ""), text.index("|"), session)[1]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("re|", ["refit", "report"]),
        ("check; sm|", ["smear"]),
        ("smear |", ["predict"]),
        ("fit mpg ~ w|", ["wt", "weekday(", "weekend("]),
        ("fit mpg ~ log(di|", ["disp"]),
        ("fit di| ~ speed on cars", ["dist"]),
        ("fit dist ~ speed on cars\nplot residuals vs |", ["speed", "dist"]),
        ("fit mpg ~ dou|", ["double("]),
        ("fit mpg ~ wt w|", ["where", "without", "weights", "with"]),
        ("fit mpg ~ wt where am = 1 w|", ["without", "weights", "with"]),
        ("fit mpg ~ wt where am = 1 a|", ["as", "and"]),
        ("fit mpg ~ wt without |", ["rows"]),
        ("fit y ~ x on sh|", ["shop"]),
        ("fit y ~ x on ca|", ["cars"]),
        ("fit y ~ x as |", []),
        ("refit using h|", ["huber", "hc0", "hc1", "hc2", "hc3", "hac("]),
        ("refit using huber, cl|", ["cluster("]),
        ("refit using cluster(cy|", ["cyl"]),
        ("smear predict using |", ["duan", "lognormal", "variance"]),
        ("validate using |", ["loo"]),
        ("fit cos| ~ x on shop", ["`cost ($)`"]),
        ("fit y ~ wei| on shop", ["`weights`"]),
        ("fit y ~ si| on shop", ["Size"]),
        ("fit y ~ two| on shop", ["`two lines`"]),
        ("derive z = 1 on shop; fit `a|", ["`a``b`", "abs(", "asinh("]),
        ("predict of line at |", ["speed", "dist"]),
        ("predict at wt = 3, h|", ["hp"]),
        ("use |", ["line", "m1"]),
        ("compare line, m|", ["m1"]),
        ("show mo|", ["model", "models"]),
        ("check variance, in|", ["interaction", "influence", "independence"]),
        ("expect no problems in lin|", ["linearity"]),
        ("expect r_|", ["r_squared"]),
        ("test breusch|", ["breusch_pagan", "breusch_godfrey"]),
        ("test wilk|", ["shapiro_wilk"]),
        ("plot d|", ["diagnostics", "dots", "data"]),
        ('load "a.csv" with s|', ["separator", "sheet"]),
        ("contrast cy|", ["cyl"]),
        ("suppose wt = w|", ["wt", "weekday(", "weekend("]),
        ("estimate wt / co|", ["coef("]),
        ("time ro| on cars", ["row"]),
        ("audit di| ~ speed on cars", ["dist"]),
        ("refit weights fr|", ["frequency("]),
        ("save li|", ["line"]),
        ("help spl|", ["spline"]),
        ('load "|', ['"raw/', '"sales 1.csv"']),
        ("load 'raw/|", ["'raw/jan.csv'"]),
        ('load "sa|"', ['"sales 1.csv']),
        ("load sa|", ['"sales 1.csv"']),
        ('predict to "r|', ['"raw/']),
        ('load "nowhere/|', []),
        ('refit where g = "|', []),
        ("check # va|", []),
        ("fit y x |", []),
    ],
)
def test_offers(session, text, expected):
    assert offered(text, session) == expected


def test_keywords_need_no_session():
    assert offered("fit y ~ x u|", None) == ["using"]


def test_colours_follow_the_parser():
    coloured = [pair for pair in roles('fit on ~ log(fit) + 2 on "a#" $ # why') if pair[0]]
    assert coloured == [
        ("verb", "fit"),
        ("keyword", "~"),
        ("function", "log"),
        ("number", "2"),
        ("keyword", "on"),
        ("string", '"a#"'),
        ("stray", "$"),
        ("comment", "# why"),
    ]


PIECES = [*VERBS, *CLAUSE_WORDS, *"~+=,.([)];\n\"'`$²#\0\udcff", "x", "1", "cars", "no", "data", "m1"]


@given(st.lists(st.tuples(st.sampled_from(PIECES), st.sampled_from([" ", " ", ""])), max_size=7), st.integers(0, 60))
@settings(max_examples=400)
def test_any_text_can_be_coloured_and_completed(session, pieces, cursor):
    text = "".join(piece + gap for piece, gap in pieces)
    cursor = min(cursor, len(text))
    assert "".join(piece for _, piece in roles(text)) == text
    assert 0 <= offers(text, cursor, session)[0] <= cursor
