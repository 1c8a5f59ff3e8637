"""Holds a statement to the usage line of its own form, since the forms of `show` and `plot` take different clauses."""

import re
from collections.abc import Collection

from residql.errors import ResidqlError
from residql.syntax.statements import CLAUSE_WORDS, Statement


def refuse_unused(statement: Statement, form: str, usage: str, also: Collection[str]) -> None:
    """`usage` has each clause by its word, each option as `name = `, and `NAME, ...` for several models.

    `also` are the clauses and options that every form takes.
    """
    clauses, hint = statement.clauses, f"write `{usage}`"
    for option, _ in clauses.with_:
        if option.name not in also and not re.search(rf"\b{re.escape(option.name)} = ", usage):
            raise ResidqlError(f"`{form}` takes no option `{option.name}`", hint, option.span)
    for word in CLAUSE_WORDS:
        typed = getattr(clauses, f"{word}_" if word in ("as", "with") else word)
        if typed and word not in ("with", *also) and not re.search(rf"[\[ ]{word} ", usage.removeprefix(form)):
            first = typed[0] if type(typed) is tuple else typed
            raise ResidqlError(f"`{form}` takes no `{word}`", hint, first.span)
    if clauses.also_of and "NAME, ..." not in usage:
        several = f"`{statement.verb} coefficients` takes several"
        raise ResidqlError(f"`{form}` takes one model", several, clauses.also_of[0].span)
