"""Reads text that is still being typed, for an editor or a prompt. Nothing here refuses."""

from collections.abc import Iterable, Sequence

from residql.syntax.parser import feed, grammar, recogniser
from residql.syntax.statements import CLAUSE_WORDS, RUNS_ON
from residql.syntax.tokens import UNCLOSED, PlacedToken, open_brackets, soften, tokens

Tokens = Sequence[PlacedToken]


def statements_in(text: str) -> list[list[PlacedToken]]:
    """Each statement's tokens, with keywords told from names as the parser tells them. The last may be empty."""
    found: list[list[PlacedToken]] = [[]]
    parser, sound = recogniser(), True
    for token in tokens(grammar(), text):
        if token.type == "_END":
            found.append([])
            parser, sound = recogniser(), True
            continue
        if sound:
            sound = feed(parser, token, found[-1])
        elif token not in CLAUSE_WORDS:  # past a mistake, a clause word is still likeliest to be one
            soften(token, found[-1], ())
        found[-1].append(token)
    return found


def goes_on(text: str) -> bool:
    """Whether the last statement would run over a line end here."""
    last = statements_in(text)[-1]
    if not last or last[0].type == "HELP" or last[-1].type == UNCLOSED:
        return False
    return last[-1] in RUNS_ON or bool(open_brackets(last))


def keywords_among(terminals: Iterable[str]) -> set[str]:
    """The words that these terminals spell."""
    spellings = {terminal.name: terminal.pattern.value for terminal in grammar().terminals}
    return {spellings[name] for name in terminals if spellings.get(name, "").isalpha()}


def is_keyword(token: PlacedToken) -> bool:
    return token.type != "NAME" and token.isalpha()


def verb_of(statement: Tokens) -> str:
    """The statement's key in `CLAUSES_OF`, as far as its first words tell."""
    second = statement[1].type if len(statement) > 1 else None
    return {"DATA": "plot_data", "NO": "expect_no_problems"}.get(second or "", str(statement[0]))


def clauses_in(statement: Tokens) -> dict[str, list[PlacedToken]]:
    """The tokens that follow each clause word, in the order typed."""
    clauses: dict[str, list[PlacedToken]] = {}
    current: list[PlacedToken] = []
    for token in statement:
        if token in CLAUSE_WORDS and is_keyword(token):
            clauses[str(token)] = current = []
        else:
            current.append(token)
    return clauses
