"""Says why text does not parse, in the user's words."""

import re
from collections.abc import Collection, Sequence
from itertools import pairwise

from residql.errors import ResidqlError, Span
from residql.syntax.habits import translation
from residql.syntax.statements import CLAUSE_WORDS, CLAUSES_OF, RUNS_ON, VERBS
from residql.syntax.tokens import STRAY, UNCLOSED, PlacedToken, open_brackets
from residql.words import listing, nearest

Tokens = Sequence[PlacedToken]

_MARKS = {"EQUAL": "`=`", "COLON": "`:`", "PREDICT": "`predict`", "PROBLEMS": "`problems`", "ROWS": "`rows`"}
_CLOSERS = {"(": ")", "[": "]"}
_FITS = ("fit", "refit")
_FOR_CHARACTERS = {
    "“”‘’„«»": "type straight quotes, \" or '",
    "−–—": "type a plain minus, -",
    "×·∗": "multiply with *",
    "÷": "divide with /",
    "²³": "write a power with ^, as in x^2",
    "≤≥≠": "write <=, >= or !=",
    "˜∼～": "type a plain tilde, ~",
    "\u200b\u200c\u200d\u2060\ufeff\u00ad": "it is invisible, and probably came with pasted text: delete it",
    "&": "join conditions with `and`",
    "!": "write `not`, or != for unequal",
    "$": "name the column alone, and its table with `on`",
    "{}": "a list goes in square brackets, as in [1, 2, 3]",
    "\\": "a path goes in quotes; to go on to another line, end this one with an operator or a comma",
}
# What is typed from the token that does not fit onwards, and what was probably meant.
_FOR_TEXT = {
    r"\|": "join conditions with `or`; a random intercept is `using random(g)`, and absorbed effects `y ~ x | g`",
    r"<-": "write `=`, as in `derive z = x^2`",
    r"%in%": 'write `in`, as in `g in ["a", "b"]`',
    r"%>%": "there are no pipes: each statement works on the current table and model",
    r",? *data *=": "name the table with `on`, as in `fit y ~ x on cars`",
    r",? *weights *=": "write `weights w`, with no comma and no `=`",
    r", *(r\b|robust|vce)": "write `using hc1` for robust standard errors, or `using cluster(g)`",
    r"if\b|,? *subset *=": "choose rows with `where`, as in `where x > 0`",
    r"from\b": "name the table with `on`",
    r"is\b": "compare with `=`, and find gaps with `missing(x)`",
    r"\[ *a?w(eight)? *=": "write `weights w`",
    r"(?<=/)[/*]": "a comment starts with #",
    r"(?<=<)>|(?<=~)=": "write != for unequal",
    r"(?<==)[<>]": "write <= or >=",
}
_FOR_BARE_VERBS = {
    "predict": "give values after `at`, as in `predict at x = 3`, or a table after `on`",
    "report": 'write `report to "path.html"`',
    "validate": "name a table after `on`, as in `validate on test`",
    "test": "`help tests` lists them",
    "impact": "write `impact rows 23, 49`",
}


def explain(token: PlacedToken, before: Tokens, expected: Collection[str]) -> ResidqlError:
    """`before` is the statement so far; `expected` the terminals that could have followed it."""
    if not before:
        return _no_statement(token)
    if token.type in (STRAY, UNCLOSED):
        return _no_token(token)
    if error := _ran_on(token, before, expected) or _called(token, before):
        return error
    last, opened = before[-1], open_brackets(before)
    wanted = "the name of a test" if last.type == "TEST" else _wanted(expected)
    hint = _hint(token, before, expected) or f"`help {before[0]}` shows an example"
    if token.type == "_END":
        if "TILDE" in expected:
            return _no_tilde(last, last.span)
        return ResidqlError(f"the statement stops short: `{last}` needs {wanted} after it", hint, last.span)
    if token in (")", "]") and not opened:
        return ResidqlError(f"this `{token}` closes nothing", "remove it, or add its opening bracket", token.span)
    if "TILDE" in expected:
        return _no_tilde(last, token.span)
    if "_END" in expected or (opened and "NAME" not in expected):
        return ResidqlError(f"`{token}` does not fit after `{last}`", hint, token.span)
    return ResidqlError(f"`{last}` needs {wanted} after it, not `{token}`", hint, token.span)


def _rest_of_line(token: PlacedToken) -> str:
    return token.span.source[token.span.start :].partition("\n")[0]


def _no_statement(token: PlacedToken) -> ResidqlError:
    hint = translation(_rest_of_line(token).partition(";")[0])
    if token in CLAUSE_WORDS and not hint:
        hint = "it starts a clause, which goes with its statement; at the prompt, Alt-Enter adds a line to one"
    if not token.isalpha() and token.type != "NAME":
        if token.type in (STRAY, UNCLOSED) and not hint:
            return _no_token(token)
        hint = hint or "`help` lists the statements"
        return ResidqlError(f"a statement cannot start with `{token}`", hint, token.span)
    meant = nearest(token, VERBS)
    # `fti y ~ x` is a slip, though it holds a formula; `y ~ x` and `d <- 3` are not.
    if meant and (not hint or hint.startswith(f"write `fit {token} ")) and not _assigns_or_models(token):
        hint = f"did you mean `{meant}`?"
    return ResidqlError(f"there is no statement `{token}`", hint or "`help` lists the statements", token.span)


def _assigns_or_models(token: PlacedToken) -> bool:
    return _rest_of_line(token)[len(token) :].lstrip().startswith(("~", "=", "<-"))


def _no_token(token: PlacedToken) -> ResidqlError:
    character, span = token[0], token.span._replace(end=token.span.start + 1)
    if token.type == UNCLOSED:
        curly = any(quote in token for quote in "“”‘’")
        hint = f"close it with a straight {character}" if curly else f"end the text with {character} on this line"
        return ResidqlError(f"this {character} is never closed", hint, span)
    usual = "a name that holds it goes in backticks, as in `cost ($)`"
    hint = next((hint for characters, hint in _FOR_CHARACTERS.items() if character in characters), usual)
    shown = character if character.isprintable() else f"U+{ord(character):04X}"
    return ResidqlError(f"the character {shown} has no meaning here", hint, span)


def _ran_on(token: PlacedToken, before: Tokens, expected: Collection[str]) -> ResidqlError | None:
    """A forgotten bracket or a trailing operator draws in the next statement, and the parser stumbles only there."""
    source, opened = token.span.source, open_brackets(before)
    drawn_in = [
        previous
        for previous, word in pairwise([*before[-2:], token])
        if word in VERBS and "\n" in source[previous.span.end : word.span.start]
    ]
    closes = token.type in ("_END", "RPAR", "RSQB") or token in CLAUSE_WORDS
    if opened and (drawn_in or (closes and "NAME" not in expected)):
        bracket = opened[-1]
        return ResidqlError(f"this `{bracket}` is never closed", f"add `{_CLOSERS[bracket]}`", bracket.span)
    if drawn_in and (last := drawn_in[0]) in RUNS_ON:
        hint = f"a line that ends in `{last}` goes on to the next: finish this one, or remove the `{last}`"
        return ResidqlError(f"the statement stops short after `{last}`", hint, last.span)
    return None


def _called(token: PlacedToken, before: Tokens) -> ResidqlError | None:
    """`plot(m)`, or `fit <- lm(...)`: one of our words, used as another language would use it."""
    verb, second = before[0], [*before, token][1]
    if len(before) == 1 and token in ("=", "<") and (hint := translation(_rest_of_line(verb))):
        return ResidqlError(f"`{token}` does not fit after `{verb}`", hint, token.span)
    if second == "(" and second.span.start == verb.span.end and (token is second or token in ("~", ",")):
        hint = f"leave them out; `help {verb}` shows an example"
        return ResidqlError(f"`{verb}` is a statement, and takes no brackets", hint, second.span)
    return None


def _no_tilde(last: PlacedToken, span: Span) -> ResidqlError:
    hint = "write `fit y ~ x`; a name with spaces goes in backticks"
    if last.type == "STRING":
        hint = "write `fit y ~ x`, with no quotes; a name with spaces goes in backticks"
    return ResidqlError(f"a formula needs `~` after the response, `{last}`", hint, span)


def _wanted(expected: Collection[str]) -> str:
    if "NUMBER" in expected:
        return "a column, a number or a function"
    kinds = {"NAME": "a name", "STRING": "a path in quotes", "IN": "`in`", **_MARKS}
    return listing((words for terminal, words in kinds.items() if terminal in expected), "or") or "something else"


def _hint(token: PlacedToken, before: Tokens, expected: Collection[str]) -> str | None:
    verb, last = before[0], before[-1]
    for pattern, hint in _FOR_TEXT.items():
        if re.compile(pattern).match(token.span.source, token.span.start):
            return hint
    if last == "weights" and token == "=":
        return "write `weights w`, with no `=`"
    if last.type == "WITHOUT":
        return "write `without rows 23, 49`"
    if len(before) == 1 and verb in _FITS and token == "~":
        return "the response comes before the `~`, as in `fit y ~ x`"
    if len(before) == 1 and verb in _FOR_BARE_VERBS:
        return _clause_meant(token, verb) or _FOR_BARE_VERBS[verb]
    if verb == "use" and token.type == "STRING":
        return f"`use` picks a model; to read a file, write `load {token}`"
    if verb == "plot" and token == "~":
        return "write `plot data y vs x`"
    if last.type in ("LOAD", "TO") or (token in ("/", ":", "-") and before[-2:][0].type == "ON"):
        return 'a path goes in quotes, as in "data.csv"'
    if clause := _clause_for_column(token, before):
        return f"`{clause}` starts a clause here; a column of that name goes in backticks"
    if last in CLAUSE_WORDS and last.type == "NAME" and before[-2] in RUNS_ON:
        return f"something is missing between `{before[-2]}` and `{last}`"
    return _hint_for_extra(token, before) if "_END" in expected or open_brackets(before) else None


def _clause_meant(token: PlacedToken, verb: str) -> str | None:
    clause = nearest(token, CLAUSES_OF.get(verb, ())) if token.type == "NAME" else None
    return f"did you mean `{clause}`?" if clause and abs(len(clause) - len(token)) < 2 else None


def _clause_for_column(token: PlacedToken, before: Tokens) -> str | None:
    """`explain weights`: a clause word straight after the verb, where a column could also stand."""
    word = before[1] if len(before) > 1 else None
    if word not in CLAUSE_WORDS or before[0] not in ("explain", "refit") or word.type == "NAME":
        return None
    return word if token == "~" or word not in CLAUSES_OF[before[0]] else None


def _hint_for_extra(token: PlacedToken, before: Tokens) -> str | None:
    verb, last = before[0], before[-1]
    in_formula = verb in _FITS and not any(word.lower() == word.type.lower() in CLAUSE_WORDS for word in before)
    if token in VERBS:
        return "end a statement with `;` or a new line"
    if hint := _clause_meant(token, verb):
        return hint
    if last.type == "NUMBER" and token == "%":
        return "write a share as a fraction, as in 0.95"
    if last.type == "NUMBER" and token.type in ("NAME", "LPAR") and token.span.start == last.span.end:
        return "multiply with `*`; a name that starts with a digit goes in backticks"
    if token.type == last.type == "NAME" and len(before) > 1:
        joint = "join terms with `+`" if in_formula else "separate the items of a list with commas"
        return f"{joint}; if that is one name, put it in backticks: `{last} {token}`"
    if token.type == last.type == "NUMBER":
        return "separate numbers with commas"
    if token in ("<", "<=", ">", ">=", "=", "=="):
        return "put a comparison in brackets to use it as a term" if in_formula else "join comparisons with `and`"
    if token == "," and in_formula:
        return "join terms with `+`, and name the table with `on`"
    if token == "[" and verb in ("test", "estimate"):
        return f'a level\'s coefficient is written `coef("{last}[level]")`'
    if token == "[":
        return "name the column alone, and choose rows with `where`"
    return None
