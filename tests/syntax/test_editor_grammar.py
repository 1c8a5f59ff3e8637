"""grammar/residql.tmLanguage.json knows the same words as the language."""

import json
import re
from pathlib import Path

import pytest

from residql.formula.evaluate import CONSTANTS
from residql.formula.library import FUNCTIONS
from residql.interpreter.manual.methods import FITTING, SMEARING, VALIDATING
from residql.syntax.parser import grammar
from residql.syntax.partial import keywords_among
from residql.syntax.statements import CLAUSE_WORDS, RESERVED, VERBS

EDITOR = json.loads((Path(__file__).parents[2] / "grammar" / "residql.tmLanguage.json").read_text(encoding="utf-8"))


def words_of(*rules):
    patterns = " ".join(EDITOR["repository"][rule]["match"] for rule in rules)
    return set(re.findall(r"[A-Za-z]\w*", re.sub(r"\[[^]]*]", " ", patterns)))


def scopes(line):
    """As TextMate does: the match that starts first wins, and of those the one listed first."""
    listed = [EDITOR["repository"][entry["include"][1:]] for entry in EDITOR["patterns"]]
    rules = [rule for entry in listed for rule in entry.get("patterns", [entry])]
    pattern = "|".join(f"(?P<r{at}>{rule['match']})" for at, rule in enumerate(rules))
    return {
        m[0].strip(): rules[int(m.lastgroup[1:])]["name"].removesuffix(".residql") for m in re.finditer(pattern, line)
    }


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("statement", VERBS),
        ("clause", [*CLAUSE_WORDS, "rows"]),
        ("reserved", RESERVED),
        ("function", FUNCTIONS),
        ("method", [*FITTING, *SMEARING, *VALIDATING]),
        ("constant", [*CONSTANTS, "none"]),
    ],
)
def test_each_rule_lists_its_registry(rule, words):
    assert words_of(rule) == set(words)


def test_every_keyword_of_the_grammar_is_coloured():
    keywords = keywords_among(terminal.name for terminal in grammar().terminals)
    assert keywords == words_of("statement", "phrase", "clause", "reserved")


def test_a_line_gets_its_scopes():
    assert scopes('fit log(fitness) ~ x1 + `on #`^2.5 on "a#.csv" using hc3; smear predict # why') == {
        "fit": "keyword.control",
        "log": "support.function",
        "fitness": "variable.other",
        "~": "keyword.operator",
        "x1": "variable.other",
        "+": "keyword.operator",
        "`on #`": "variable.other.quoted",
        "^": "keyword.operator",
        "2.5": "constant.numeric",
        "on": "keyword.other.clause",
        '"a#.csv"': "string.quoted.double",
        "using": "keyword.other.clause",
        "hc3": "support.constant.method",
        "smear predict": "keyword.control",
        "# why": "comment.line.number-sign",
    }
