"""Syntax errors, as users see them."""

import re
from textwrap import dedent

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from residql.display.text import Style, render_error
from residql.errors import ResidqlError
from residql.syntax.parser import parse
from residql.syntax.statements import CLAUSE_WORDS, VERBS


def error_of(text):
    with pytest.raises(ResidqlError) as caught:
        parse(text)
    return caught.value


WHOLE = {
    "fti dist ~ speed": """
        error: there is no statement `fti`
          at a.rq, line 1:
            fti dist ~ speed
            ^^^
          hint: did you mean `fit`?""",
    "fit dist speed": """
        error: a formula needs `~` after the response, `dist`
          at a.rq, line 1:
            fit dist speed
                     ^^^^^
          hint: write `fit y ~ x`; a name with spaces goes in backticks""",
    "# stopping\nfit y ~ log(a\n  + b\n  + c\n\ncheck residuals\nplot": """
        error: this `(` is never closed
          at a.rq, line 2:
            fit y ~ log(a
                       ^
          hint: add `)`""",
    "fit y ~ a +\ncheck residuals": """
        error: the statement stops short after `+`
          at a.rq, line 1:
            fit y ~ a +
                      ^
          hint: a line that ends in `+` goes on to the next: finish this one, or remove
                the `+`""",
    "load “sales.csv”": """
        error: the character “ has no meaning here
          at a.rq, line 1:
            load “sales.csv”
                 ^
          hint: type straight quotes, " or '""",
    "fit 身長 ~ 体重 年齢": """
        error: `年齢` does not fit after `体重`
          at a.rq, line 1:
            fit 身長 ~ 体重 年齢
                            ^^^^
          hint: join terms with `+`; if that is one name, put it in backticks: `体重
                年齢`""",
    "check residuals weights x": """
        error: `check` takes no `weights` clause
          at a.rq, line 1:
            check residuals weights x
                            ^^^^^^^
          hint: it takes `on`, `of`, `where`, `vs`, `as`, `to` and `with`""",
}
TRANSLATED = {
    "lm(y ~ x, data = d)": "fit y ~ x on d",
    "m <- lm(log(y) ~ poly(x, 2) + z, d)  # the model": "fit log(y) ~ poly(x, 2) + z on d as m",
    "fit <- lm(d$y ~ d$x)": "fit y ~ x as fit",
    'm = smf.ols("y ~ np.log(x) + C(g)", data=df).fit()': "fit y ~ log(x) + factor(g) on df as m",
    "regress y x": "fit y ~ x",
    "reg y i.g c.a##c.b if x > 3 & z == 1, robust": "fit y ~ factor(g) + a * b where x > 3 and z == 1 using hc1",
    "regress y x, vce(cluster id)": "fit y ~ x using cluster(id)",
    'd <- read.csv("a.csv")': 'load "a.csv" as d',
    "df = pd.read_csv('a.csv')": 'load "a.csv" as df',
    'use "auto.csv"': 'load "auto.csv"',
    "y = x": "derive y = x",
    "d$z <- log(d$x)": "derive z = log(x)",
    "gen z = x^2": "derive z = x^2",
    "log(y) ~ x": "fit log(y) ~ x",
    "sum ~ x": "fit sum ~ x",
    "summary(m)": "show model",
    "m.summary()": "show model",
    "bptest(m)": "test breusch_pagan",
    "?spline": "help spline",
    "plot y ~ x": "plot data y vs x",
    # An argument that is not understood must not be dropped from a translation.
    "lm(a ~ b, data = d, weights = w)": "fit y ~ x on TABLE",
    "lm(a ~ b, d, keep)": "fit y ~ x on TABLE",
    "regress a b, noconstant": "fit y ~ x on TABLE",
}
HINTED = {
    "derive z <- x": "write `=`",
    "fit y = x": "needs `~`",
    "fit ~ x": "response comes before",
    "fit(y ~ x)": "takes no brackets",
    "predict(m, new)": "takes no brackets",
    'fit "y ~ x"': "with no quotes",
    "fit y ~ x, data = d": "name the table with `on`",
    "fit y ~ x, robust": "using hc1",
    "fit y ~ x if x > 3": "choose rows with `where`",
    "fit y ~ x weights = w": "with no `=`",
    "fit y ~ x + (1|g)": "using random(g)",
    "fit y ~ x where a & b": "with `and`",
    "fit y ~ x where g %in% c(1)": "write `in`",
    "fit y ~ x where a <> 2": "!=",
    "fit y ~ x where 1 < x < 3": "join comparisons with `and`",
    "fit y ~ x without 3": "without rows 23",
    "fit y ~ x without rows 1 2": "with commas",
    "fit y ~ x + on cars": "missing between `+` and `on`",
    "fit y ~ x ON cars": "did you mean `on`",
    "fit y ~ x on data/a.csv": "a path goes in quotes",
    "fit y ~ x on a on b": "given twice",
    "fit y ~ x check": "end a statement",
    "fit y ~ x)": "closes nothing",
    "fit y ~ log(x on cars": "never closed",
    "fit y ~ x²": "x^2",
    "fit y ~ a − b": "plain minus",
    "fit y ~ x\u200b": "U+200B",
    "fit y ~ 2x": "multiply with `*`",
    "fit y ~ x // why": "starts with #",
    "fit y ~ x with level = 95%": "0.95",
    "refit weights ~ x": "goes in backticks",
    "explain weights": "goes in backticks",
    "load a.csv": "a path goes in quotes",
    'load "a.csv”': 'straight "',
    "predict x = 3": "after `at`",
    'report "a.html"': "report to",
    "test": "help tests",
    "on cars": "starts a clause",
    "library(car)": "nothing to import",
    "derive z = 1e999": "too large",
}


@pytest.mark.parametrize(("text", "shown"), WHOLE.items())
def test_whole_messages(text, shown):
    assert render_error(error_of(text), Style(), "a.rq") == dedent(shown).strip()


@pytest.mark.parametrize(("text", "ours"), TRANSLATED.items())
def test_other_languages_are_translated(text, ours):
    assert error_of(text).hint.endswith(f"`{ours}`")
    assert len(parse(ours)) == 1


@pytest.mark.parametrize(("text", "said"), HINTED.items())
def test_hints(text, said):
    assert said in str(error_of(text))


def test_the_first_mistake_is_the_one_reported():
    assert error_of("check\nfit y x\nfit y ~ $").line == 2


PIECES = [*VERBS, *CLAUSE_WORDS, *'~+-*/^:=<,.()[]%;\n"`$²#', "x", "1", '"a"', "no", "rows", "data", "not", "in"]


@given(st.sampled_from(["", "fit y ~", *VERBS]), st.lists(st.sampled_from(PIECES), max_size=6))
@settings(max_examples=600)
def test_any_text_parses_or_is_refused_in_plain_words(lead, pieces):
    try:
        parse(" ".join([lead, *pieces]))
    except ResidqlError as error:
        shown = render_error(error, Style())
        assert not re.search(r"NAME|_END|\$END|[LR]PAR|STRAY|something else", shown)
        assert error.line and error.column


@pytest.mark.parametrize(
    ("typed", "ours"),
    [
        ("esttab m1 m2 using t.tex", "show coefficients of a, b"),
        ("stargazer(a, b)", "show coefficients of a, b"),
        ("lincom x - z", "estimate a - b"),
        ("margins, dydx(x)", "explain"),
        ("emmeans(m, pairwise ~ g)", "contrast g"),
        ("TukeyHSD(m)", "contrast g"),
        ("xtset firm year", "time year by firm"),
        ("reghdfe y x, absorb(firm)", "y ~ x | firm"),
        ("xtreg y x, fe", "y ~ x | firm"),
        ("m <- fixest::feols(y ~ x | firm, d)", "y ~ x | firm"),
        ("logit y x", "using logistic"),
        ("m <- glm(y ~ x, family = binomial, data = d)", "using logistic"),
        ("tobit y x, ll(0)", "using censored"),
        ('saveRDS(m, "m.rds")', 'save to "model.rqm"'),
    ],
)
def test_another_tools_command_points_to_ours(typed, ours):
    with pytest.raises(ResidqlError) as caught:
        parse(typed)
    assert ours in caught.value.hint
