"""What may be typed next. The parser says which kinds of word fit, and the session which names exist."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from residql.interpreter.registry import STATEMENTS
from residql.syntax.parser import acceptable_after
from residql.syntax.partial import Tokens, clauses_in, keywords_among, statements_in, verb_of
from residql.syntax.statements import CLAUSE_WORDS, CLAUSES_OF
from residql.syntax.tokens import UNCLOSED, PlacedToken

if TYPE_CHECKING:
    from residql.interpreter.session import Session

_MOST_FILES = 500


class Offer(NamedTuple):
    text: str  # takes the place of the word being typed
    about: str = ""
    label: str | None = None  # what is shown, if not the text


def offers(text: str, cursor: int, session: "Session | None") -> tuple[int, list[Offer]]:
    """Where the word at the cursor starts, and what could replace it. Without a session, keywords only."""
    *earlier, statement = statements_in(text[:cursor])
    seen = max((tokens[-1].span.end for tokens in (*earlier, statement) if tokens), default=0)
    if "#" in text[seen:cursor].rpartition("\n")[2]:
        return cursor, []
    word = statement.pop() if statement and seen == cursor and _is_word(statement[-1]) else None
    start, expected = word.span.start if word else cursor, acceptable_after(statement)
    if word and word[0] in "\"'":
        wants_path = session and "STRING" in expected and "NUMBER" not in expected
        folder = session.files.folder if session and wants_path else None
        return start, list(_paths(folder, word[1:], word[0], text[cursor:].startswith(word[0]))) if folder else []
    whole = statements_in(text)[len(earlier)]
    found = list(_keywords(statement, [token for token in whole if token.span.start != start], expected))
    if session and statement and "NAME" in expected:
        from residql.shell.vocabulary import Vocabulary

        names = Vocabulary(session, statement, whole, earlier).names()
        found = [*(Offer(*name) for name in names), *found]
    elif session and session.files.folder and "STRING" in expected:
        found += _paths(session.files.folder, word or "", '"', False)
        return start, found
    return start, _matching(found, word or "")


def _is_word(token: PlacedToken) -> bool:
    return token.type == UNCLOSED or token[0].isalpha() or token[0] == "_"


def _matching(found: Iterable[Offer], word: str) -> list[Offer]:
    """Those that start with the word, in any letter case; or if none does, those that hold it."""
    typed = word.removeprefix("`").casefold()
    usable: dict[str, Offer] = {}
    for offer in found:
        if "\n" not in offer.text and "\r" not in offer.text:
            usable.setdefault(offer.text, offer)
    keys: Mapping[str, str] = {text: text.removeprefix("`").casefold() for text in usable}
    chosen = [text for text, key in keys.items() if key.startswith(typed)]
    if not chosen and len(typed) > 2:
        chosen = [text for text, key in keys.items() if typed in key]
    return [usable[text] for text in chosen]


def _keywords(before: Tokens, others: Tokens, expected: set[str]) -> Iterator[Offer]:
    words = keywords_among(expected)
    if not before:
        yield from (Offer(verb, entry.about) for verb, entry in STATEMENTS.items() if verb in words)
        yield Offer("quit", "Leaves residql.")
        return
    used = clauses_in(others)
    yield from (Offer(word) for word in sorted(words - {*CLAUSE_WORDS, "and", "or", "not", "in"}))
    yield from (Offer(word, "clause") for word in CLAUSES_OF.get(verb_of(before), ()) if word in words - used.keys())
    if list(clauses_in(before))[-1:] == ["where"] or before[0] in ("expect", "derive"):
        yield from (Offer(word) for word in ("and", "or", "not", "in") if word in words)


def _paths(folder: Path, typed: str, quote: str, closed: bool) -> Iterator[Offer]:
    parent, slash, start = typed.rpartition("/")
    try:
        with os.scandir(folder / os.path.expanduser(parent + slash)) as entries:
            found = sorted((entry.name, entry.is_dir()) for entry in entries if entry.name.startswith(start))
    except (OSError, ValueError):
        return
    for name, is_folder in found[:_MOST_FILES]:
        if (start or not name.startswith(".")) and "\n" not in name and "\r" not in name:
            ending = "/" if is_folder else "" if closed else quote
            text = quote + parent + slash + name.replace(quote, quote * 2) + ending
            yield Offer(text, label=name + "/" * is_folder)
