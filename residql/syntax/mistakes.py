"""Says why text does not parse, in the user's words."""

from collections.abc import Collection, Sequence

from residql.errors import ResidqlError
from residql.syntax.builder import PlacedToken
from residql.syntax.statements import CLAUSE_WORDS, CLAUSES_OF
from residql.words import listing, nearest, unknown

VERBS = tuple(dict.fromkeys(verb.partition("_")[0] for verb in CLAUSES_OF))
_MARKS = {"EQUAL": "`=`", "COLON": "`:`", "PREDICT": "`predict`", "PROBLEMS": "`problems`", "ROWS": "`rows`"}
_CLOSERS = {"(": ")", "[": "]"}


def explain(token: PlacedToken, before: Sequence[PlacedToken], expected: Collection[str]) -> ResidqlError:
    """`before` is the statement so far; `expected` the terminals that could have followed it."""
    ended = token.type in ("_END", "$END")
    if not before:
        if token.type == "NAME":
            return unknown("statement", token, VERBS, token.span)
        return ResidqlError(f"a statement cannot start with `{token}`", "`help` lists the statements", token.span)
    verb, last = before[0], before[-1]
    span = last.span if ended else token.span
    usage = f"`help {verb}` shows an example"
    opened = _unclosed(before)
    if opened and (ended or token.type in ("RPAR", "RSQB") or token in CLAUSE_WORDS) and "NAME" not in expected:
        return ResidqlError(f"this `{opened}` is never closed", f"add `{_CLOSERS[opened]}`", opened.span)
    if "TILDE" in expected:
        hint = "write `fit y ~ x`; a name with spaces goes in backticks"
        return ResidqlError(f"a formula needs `~` after the response, `{last}`", hint, span)
    if "_END" in expected or (opened and "NAME" not in expected):
        return ResidqlError(f"`{token}` does not fit after `{last}`", _hint_for_extra(token, before) or usage, span)
    wanted = _wanted(expected)
    if ended:
        return ResidqlError(f"the statement stops short: `{last}` needs {wanted} after it", usage, span)
    if wanted.startswith("a path"):
        usage = 'a path goes in quotes, as in "data.csv"'
    return ResidqlError(f"`{last}` needs {wanted} after it, not `{token}`", usage, span)


def _unclosed(before: Sequence[PlacedToken]) -> PlacedToken | None:
    opened = []
    for token in before:
        if token.type in ("LPAR", "LSQB"):
            opened.append(token)
        elif token.type in ("RPAR", "RSQB"):
            opened.pop()
    return opened[-1] if opened else None


def _wanted(expected: Collection[str]) -> str:
    if "NUMBER" in expected:
        return "a column, a number or a function"
    kinds = {"NAME": "a name", "STRING": "a path in quotes", "IN": "`in`", **_MARKS}
    return listing((words for terminal, words in kinds.items() if terminal in expected), "or") or "something else"


def _hint_for_extra(token: PlacedToken, before: Sequence[PlacedToken]) -> str | None:
    last = before[-1]
    if token in VERBS:
        return "end a statement with `;` or a new line"
    if token.type == "NAME" and (clause := nearest(token, CLAUSES_OF.get(before[0], ()))):
        return f"did you mean `{clause}`?"
    if last.type == "NUMBER" and token.type in ("NAME", "LPAR"):
        return "multiply with `*`; a name that starts with a digit goes in backticks"
    if token.type == "NAME" and last.type == "NAME":
        return f"if that is one name, put it in backticks: `{last} {token}`"
    if token in ("<", "<=", ">", ">=", "=", "=="):
        return "join comparisons with `and`, and put one in brackets to use it as a term"
    if token == "," and before[0] in ("fit", "refit"):
        return "join terms with `+`, and name the table with `on`"
    return None
