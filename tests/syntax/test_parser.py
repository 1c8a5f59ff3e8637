"""Text and its meaning."""

import dataclasses
import logging

import lark
import pytest

from residql.errors import ResidqlError
from residql.syntax.expressions import Binary, Call, Dot, Formula, Items, Name, Number, Text, Unary
from residql.syntax.parser import grammar_text, parse
from residql.syntax.partial import goes_on
from residql.syntax.statements import Binding, Statement


def spelled(node):
    """Fully bracketed, and without the printer, which these tests must not depend on."""
    match node:
        case Name(name):
            return name
        case Number(value):
            return f"{value:g}"
        case Text(value):
            return f"<{value}>"
        case Dot():
            return "DOT"
        case Unary(operator, operand):
            return f"({operator} {spelled(operand)})"
        case Binary(operator, left, right):
            return f"({spelled(left)} {operator} {spelled(right)})"
        case Call(function, arguments):
            return f"{function}({spelled(arguments)})"
        case Items(items):
            return f"[{spelled(items)}]"
        case Formula(left, right):
            return f"{spelled(left)} ~ " + " ".join(sign + spelled(part) for sign, part in right)
        case Binding(name, value):
            return f"{spelled(name)}={spelled(value)}"
        case Statement(verb, _, clauses):
            own = [getattr(node, field.name) for field in dataclasses.fields(node)[3:]]
            named = [f"{word.strip('_').upper()} {spelled(part)}" for word, part in clauses._asdict().items() if part]
            return " | ".join([verb, *(spelled(part) for part in own if part), *named])
        case tuple():
            return ", ".join(map(spelled, node))
    return str(node)


def meaning(text):
    return " ;; ".join(map(spelled, parse(text)))


STATEMENTS = {
    'load "a.csv"': "load | <a.csv>",
    "load 'a.csv' with header = false, decimal = ',' as d": "load | <a.csv> | AS d | WITH header=false, decimal=<,>",
    'table t: x = 1..20, y = x^2, g = ["a", "b"]': "table | t | x=(1 .. 20), y=(x ^ 2), g=[<a>, <b>]",
    "derive big = x = 1 on t": "derive | big | (x = 1) | ON t",
    "describe": "describe",
    "describe cars": "describe | cars",
    'describe "a.csv"': "describe | <a.csv>",
    "describe on cars": "describe | ON cars",
    "fit y ~ x as m using huber, hc3 weights 1/w without rows 2, 4..6 where x > 0 on t": (
        "fit | y ~ +x | ON t | WHERE (x > 0) | WITHOUT 2, (4 .. 6) | WEIGHTS (1 / w) | USING huber, hc3 | AS m"
    ),
    "fit y ~ -1 + x": "fit | y ~ +(- 1) +x",
    "fit y ~ + x - 1": "fit | y ~ +x -1",
    "fit log(y + 1) / 2 ~ a*b:c + .": "fit | (log((y + 1)) / 2) ~ +(a * (b : c)) +DOT",
    "refit": "refit",
    "refit log(.) ~ .-z": "refit | log(DOT) ~ +DOT -z",
    "refit where none without none": "refit | WHERE none | WITHOUT none",
    "refit weights w": "refit | WEIGHTS w",
    "use m1": "use | m1",
    "show model of m1": "show | model | OF m1",
    'show residuals to "r.csv"': "show | residuals | TO <r.csv>",
    "check": "check",
    "check variance, independence vs lat, long": "check | variance, independence | VS lat, long",
    "test ljung_box(7) vs t": "test | ljung_box(7) | VS t",
    "impact": "impact",
    "impact rows 23, 49": "impact | 23, 49",
    "plot": "plot",
    "plot fit by g": "plot | fit | BY g",
    "plot vs row": "plot | VS row",
    "plot data": "plot_data",
    "plot data on t": "plot_data | ON t",
    "plot data data": "plot_data | data",
    "plot data log(y) vs x on t by g": "plot_data | log(y) | ON t | VS x | BY g",
    'predict at x = [1, 2], g = "a" by g': "predict | AT x=[1, 2], g=<a> | BY g",
    "predict on t where x > 1 as p": "predict | ON t | WHERE (x > 1) | AS p",
    "smear predict using variance": "smear | USING variance",
    "explain x by 10": "explain | x | BY 10",
    'explain x by 10% with unit = "units"': "explain | x | BY 10 | BY_PERCENT True | WITH unit=<units>",
    "compare a, b": "compare | a, b",
    "compare as c": "compare | AS c",
    "validate using loo": "validate | USING loo",
    "validate vs t with folds = 5": "validate | VS t | WITH folds=5",
    "improve as best": "improve | AS best",
    "expect no problems": "expect_no_problems",
    "expect no problems in variance, outliers": "expect_no_problems | variance, outliers",
    'expect not coef("x") < 0': "expect | (not (coef(<x>) < 0))",
    'report to "r.html"': "report | TO <r.html>",
    "help": "help",
    "help expect no problems": "help | expect no problems",
    "help ~": "help | ~",
}
WORDS = {
    "fit fit ~ on + log + rows on data": "fit | fit ~ +on +log +rows | ON data",
    "fit weights ~ by weights weights": "fit | weights ~ +by | WEIGHTS weights",
    "fit fitness ~ online + in.out on online": "fit | fitness ~ +online +in.out | ON online",
    "fit größe ~ 身長 + वजन + _x1": "fit | größe ~ +身長 +वजन +_x1",
    "fit `cost ($)` ~ `a``b` + `and` + `#;`": "fit | cost ($) ~ +a`b +and +#;",
    r'load "C:\new\t.csv"': r"load | <C:\new\t.csv>",
    'load "a""b;#"': 'load | <a"b;#>',
}
LINES = {
    "": "",
    " ;; # nothing\n\n": "",
    "predict; check\nplot": "predict ;; check ;; plot",
    "fit y ~ a +\n\n b": "fit | y ~ +a +b",
    "fit y ~ a # why\n # more\n + b\n on t\ncheck": "fit | y ~ +a +b | ON t ;; check",
    "fit y ~ log(\nx\n)": "fit | y ~ +log(x)",
    "table t:\n a = 1,\n b = 2": "table | t | a=1, b=2",
    "fit y ~ .\ncheck": "fit | y ~ +DOT ;; check",
    "explain x by 10%\ncheck": "explain | x | BY 10 | BY_PERCENT True ;; check",
    "help and\nhelp (\ncheck": "help | and ;; help | ( ;; check",
    "\ufeffpredict\r\ncheck\rplot": "predict ;; check ;; plot",
}
EXPRESSIONS = {
    "1 + 2 * 3 - 4": "((1 + (2 * 3)) - 4)",
    "a / b / c": "((a / b) / c)",
    "-x^2": "(- (x ^ 2))",
    "2^-x**3": "(2 ^ (- (x ^ 3)))",
    "a or b and not c == 1": "(a or (b and (not (c = 1))))",
    "x not in 1..n + 1": "(not (x in (1 .. (n + 1))))",
    "x<-1": "(x < (- 1))",
    "1.5e3 + .5 + 2.": "((1500 + 0.5) + 2)",
    "a..b": "(a .. b)",
    "if(a, [], f())": "if(a, [], f())",
}


@pytest.mark.parametrize(("text", "meant"), (STATEMENTS | WORDS | LINES).items())
def test_statements(text, meant):
    assert meaning(text) == meant


@pytest.mark.parametrize(("text", "meant"), EXPRESSIONS.items())
def test_expressions(text, meant):
    assert meaning(f"derive z = {text}") == f"derive | z | {meant}"


def test_the_grammar_leaves_lark_no_conflict_to_settle(caplog):
    with caplog.at_level(logging.DEBUG, "lark"):
        lark.Lark(grammar_text(), parser="lalr", debug=True)
    assert "conflict" not in caplog.text


def test_spans_cover_their_text():
    text = "predict # a\n  fit log(y) ~ x\n on t ;"
    first, second = parse(text)
    spans = (first.span, second.span, second.formula.left.span)
    assert [text[span.start : span.end] for span in spans] == ["predict", "fit log(y) ~ x\n on t", "log(y)"]


@pytest.mark.parametrize("lead", ["derive z = ", "fit y ~ ", "predict at x = ", "refit using ", "impact rows 1, "])
def test_deep_nesting_is_refused(lead):
    with pytest.raises(ResidqlError, match="nested 2,001 deep"):
        parse(lead + "f(" * 2000 + "x" + ")" * 2000)


def test_thousands_of_terms_are_not_nesting():
    assert len(parse("fit y ~ " + " + ".join(f"x{n}" for n in range(2000)))[0].formula.right) == 2000


@pytest.mark.parametrize(("script", "said"), [(b"check", "must be text"), ('load "\ud800"', "not valid Unicode")])
def test_what_is_not_text_is_refused(script, said):
    with pytest.raises(ResidqlError, match=said):
        parse(script)


@pytest.mark.parametrize("text", ["fit y ~", "fit y ~ a + # more", "table t: x = [1,\n2", "check; expect a and"])
def test_unfinished_text_goes_on(text):
    assert goes_on(text)


@pytest.mark.parametrize("text", ["", "fit y ~ .", "fit y ~ `(`", 'load "(', "help +", "fit y ~ x) # (", "fit y ~;"])
def test_other_text_does_not(text):
    assert not goes_on(text)
