"""`help`."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from residql.display.document import Code, Document, Element, Entry, Heading, Paragraph
from residql.errors import ResidqlError
from residql.interpreter.manual.topic import Topic
from residql.interpreter.manual.topics import LISTS, all_topics, list_named, matching
from residql.interpreter.result import Result
from residql.interpreter.workspace import Context
from residql.syntax.parser import parse
from residql.syntax.statements import NameStatement
from residql.tables.bundled import bundled_table
from residql.words import counted, listing, nearest

# The list that holds the words which may follow a statement.
_TAKES = {"check": "concerns", "test": "tests", "plot": "plots", "fit": "methods", "smear predict": "methods"}


def show_help(context: Context, statement: NameStatement) -> Result:
    topics = all_topics(context.functions)
    if statement.name is None:
        statements = [topic for topic in topics if topic.kind == "statement"]
        return _result(None, statements, [*_list(statements), *_onward(topics)])
    # `help(fit)`, `help "fit"` and `help log(x)` all name a topic.
    asked = re.sub(r" ?\(.*", "", statement.name.name.strip("\"'() ")) or statement.name.name
    if key := list_named(asked):
        found = [topic for topic in topics if topic.kind in LISTS[key]]
        more = Paragraph(f"`help {found[0].name}` says more of one, with an example.", quiet=True)
        return _result(asked, found, [*_list(found), more])
    if not (found := matching(asked, topics)):
        match = nearest(asked, [*(topic.name for topic in topics), *LISTS])
        hint = f"did you mean `help {match}`?" if match else "`help` alone lists them"
        raise ResidqlError(f"there is no help topic `{asked}`", hint, statement.name.span)
    return _result(asked, found, [element for topic in found for element in _page(topic)])


def one_to_a_line(example: str) -> str:
    return "\n".join(example[statement.span.start : statement.span.end] for statement in parse(example))


def _result(asked: str | None, found: Sequence[Topic], document: Document) -> Result:
    entries = [
        {"kind": kind, "name": name, "usage": page.usage, "about": page.about, "example": page.example}
        | {"details": [f"{word}: {meaning}" for word, meaning in page.details.items()]}
        for kind, name, page in found
    ]
    return Result("help", {"topic": asked, "entries": entries}, lambda: document, records="entries")


def _list(topics: Sequence[Topic]) -> Iterator[Element]:
    for kind, group in groupby(topics, lambda topic: topic.kind):
        yield Heading(f"{kind.capitalize()}s")
        yield from (Entry("", topic.name, _first_sentence(topic.page.about)) for topic in group)


def _first_sentence(about: str) -> str:
    return re.split(r"(?<=\.)\s+(?=[A-Z`])", about, maxsplit=1)[0]


def _onward(topics: Sequence[Topic]) -> Iterator[Element]:
    yield Heading("More, with `help TOPIC`")
    yield Entry("", "any word", "a statement, clause, function, method, concern, test, plot or data set")
    yield Entry("", "lists", ", ".join(key for key in LISTS if key not in ("guides", "statements")))
    yield Entry("", "guides", ", ".join(topic.name for topic in topics if topic.kind == "guide"))


def _page(topic: Topic) -> Iterator[Element]:
    kind, name, page = topic
    yield Heading(name.capitalize() if kind == "guide" else f"{name} ({kind})")
    if page.usage:
        yield Code(page.usage)
    about = page.about
    if kind == "data set":
        table = bundled_table(name)
        about += f"\n\n{counted(table.height, 'row')} of {listing(table.columns, most=20)}."
    if kind == "statement" and name in _TAKES:
        about += f" `help {_TAKES[name]}` lists the {_TAKES[name]}."
    if kind == "statement" and page.details:
        about += " Options, after `with`:"
    yield from map(Paragraph, about.replace("\n\n", "\n\n\n\n").split("\n\n"))  # an empty one parts the others
    yield from (Entry("", word, meaning) for word, meaning in page.details.items())
    if page.example:
        yield Heading("Example")
        yield Code(one_to_a_line(page.example))
