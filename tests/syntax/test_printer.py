"""What is printed parses back to itself."""

from hypothesis import given, settings
from hypothesis import strategies as st

from residql.display.text import wrap_statement
from residql.syntax.expressions import Binary, Call, Dot, Formula, Items, Name, Number, Text, Unary
from residql.syntax.parser import parse
from residql.syntax.printer import formula_text, text_of
from residql.syntax.statements import CLAUSE_WORDS, RESERVED, VERBS

OPERATORS = ["or", "and", "=", "!=", "<", "<=", ">", ">=", "in", "..", "+", "-", "*", "/", ":", "^"]
AWKWARD = ["x", "x.", "a.b", "a..b", ".a", "1a", "a b", "a`b", "é", "e1", "x²", "#", "no", "data", "rows", "none"]


def trees(text):
    words = st.sampled_from([*AWKWARD, *CLAUSE_WORDS, *sorted(RESERVED), *VERBS]) | text.filter(bool)
    numbers = st.floats(0, allow_infinity=False).map(abs) | st.integers(0, 9).map(float)
    leaves = st.builds(Name, words) | st.builds(Number, numbers) | st.builds(Text, text) | st.just(Dot())

    def branches(inner):
        several = st.lists(inner, max_size=3).map(tuple)
        return (
            st.builds(Binary, st.sampled_from(OPERATORS), inner, inner)
            | st.builds(Unary, st.sampled_from(["-", "not"]), inner)
            | st.builds(Call, words, several)
            | st.builds(Items, several)
        )

    return st.recursive(leaves, branches, max_leaves=8)


def formulas(parts):
    rest = st.lists(st.tuples(st.sampled_from("+-"), parts), max_size=4)
    return st.builds(lambda left, first, others: Formula(left, (("+", first), *others)), parts, parts, rest)


ANY = trees(st.text(st.characters(codec="utf-8", exclude_characters="\r\n"), max_size=4))


@given(ANY)
@settings(max_examples=300)
def test_an_expression_parses_back(expr):
    assert parse(f"derive z = {text_of(expr)}")[0].value == expr


@given(formulas(ANY))
@settings(max_examples=100)
def test_a_formula_parses_back(formula):
    assert parse(f"refit {formula_text(formula)}")[0].formula == formula


@given(formulas(trees(st.text("ab +,;#'\"`", max_size=6))), st.integers(10, 60))
@settings(max_examples=100)
def test_a_wrapped_statement_means_the_same(formula, width):
    lines = wrap_statement(f"refit {formula_text(formula)} on t using hc3; check # a, b + c", width)
    first, second = parse("\n".join(lines))
    assert (first.formula, first.clauses.on, second.verb) == (formula, Name("t"), "check")


def test_brackets_are_kept_only_where_they_matter():
    value = parse("derive z = ((a + b)) * (c^2) - (d - (1 / e))")[0].value
    assert text_of(value) == "(a + b) * c^2 - (d - 1/e)"
