"""Gathers the topics from each layer's registry, and finds those that a user asks for."""

from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType

from residql.diagnose.monitor.registry import HELD_OUT_CONCERNS
from residql.diagnose.registry import CONCERNS
from residql.display.plots.registry import PLOTS
from residql.formula.function import Function
from residql.infer.classical.registry import TESTS
from residql.interpreter.manual.clauses import CLAUSES
from residql.interpreter.manual.guides import GUIDES
from residql.interpreter.manual.methods import FITTING, SMEARING, VALIDATING
from residql.interpreter.manual.topic import Page, Topic
from residql.interpreter.registry import STATEMENTS
from residql.syntax.statements import CLAUSES_OF, RUNS_ON, spoken
from residql.tables.bundled import BUNDLED
from residql.words import listing

# The topic that lists each kind, in the order of the reference.
LISTS = MappingProxyType(
    {
        "guides": ("guide",),
        "statements": ("statement",),
        "clauses": ("clause",),
        "functions": ("function",),
        "methods": ("method", "smearing method", "validation method"),
        "concerns": ("concern",),
        "tests": ("test",),
        "plots": ("plot",),
        "datasets": ("data set",),
    }
)
# Pairs of a word that users may try and the topic that it leads to.
_OTHER_WORDS = {
    (word, name)
    for name, words in {
        "formulas": "formula terms ~ . : * ^ + -",
        "expressions": f"conditions operators arithmetic true false na pi {' '.join(RUNS_ON - set('~:,'))}",
        "panels": "| panel absorb absorbed fixest feols reghdfe",
        "syntax": "text comments strings",
        "names": "columns backticks",
        "responses": "response transforms",
        "gaps": "missing",
        "results": "json fields",
        "keys": "quit exit repl prompt history",
        "datasets": "data tables",
        "guides": "topics",
        "with": "options",
        "smear predict": "smearing",
        "show": "model models residuals dfbetas anova vif",
        "check": "residuals",
        "hc3": "robust",
        "huber": "robust",
        "fit": "lm ols regress",
    }.items()
    for word in words.split()
}


def all_topics(functions: Mapping[str, Function]) -> list[Topic]:
    concerns = {**CONCERNS, **HELD_OUT_CONCERNS}
    pages = {
        "guide": GUIDES.items(),
        "statement": _statements(),
        "clause": _clauses(),
        "function": ((name, Page(f.usage, f.about, f.example)) for name, f in functions.items()),
        "method": _after("using", FITTING),
        "smearing method": _after("smear predict using", SMEARING),
        "validation method": _after("validate using", VALIDATING),
        "concern": ((name, Page(f"check {name}", c.about, c.example)) for name, c in concerns.items()),
        "test": ((name, Page(t.usage, t.about, t.example)) for name, t in TESTS.items()),
        "plot": ((name, Page(p.usage, p.about, p.example)) for name, p in PLOTS.items()),
        "data set": _data_sets(),
    }
    return [Topic(kind, name, page) for kind, named in pages.items() for name, page in named]


def _statements() -> Iterator[tuple[str, Page]]:
    for verb, entry in STATEMENTS.items():
        words = [f"`{word}`" for word in CLAUSES_OF[verb] if word != "with" or entry.options]
        about = entry.about + (f"\n\nClauses: {listing(words)}." if words else "")
        yield spoken(verb), Page(entry.usage, about, entry.example, entry.options, ("Option of `with`", "Meaning"))


def _clauses() -> Iterator[tuple[str, Page]]:
    for word, page in CLAUSES.items():
        takers = [verb for verb in STATEMENTS if word in CLAUSES_OF[verb]]
        verbs = [f"`{spoken(verb)}`" for verb in takers if word != "with" or STATEMENTS[verb].options]
        yield word, page._replace(about=f"{page.about}\n\nIt goes with {listing(verbs, most=len(verbs))}.")


def _after(lead: str, pages: Mapping[str, Page]) -> Iterator[tuple[str, Page]]:
    return ((name, page._replace(usage=f"{lead} {page.usage}")) for name, page in pages.items())


def _data_sets() -> Iterator[tuple[str, Page]]:
    for name, table in BUNDLED.items():
        aliases = " It also answers to `x` for `{}` and `y` for `{}`.".format(*table.x_and_y) if table.x_and_y else ""
        yield name, Page("", f"{table.about}.{aliases}\n\nSource: {table.citation}.", table.example)


def list_named(asked: str) -> str | None:
    """The key in `LISTS` that was asked for, if any."""
    word = asked.replace(" ", "").casefold()
    return next((name for name in LISTS if name == word or (word, name) in _OTHER_WORDS), None)


def matching(asked: str, topics: Sequence[Topic]) -> list[Topic]:
    """Every meaning of a word. A longer phrase, such as `plot qq` or `using variance`, picks one."""
    word = asked.casefold()
    found = [topic for topic in topics if topic.name.casefold() in (word, word.replace(" - ", "_").replace(" ", "_"))]
    found += [topic for topic in topics if (word, topic.name) in _OTHER_WORDS and topic.kind != "plot"]
    if word in CLAUSES_OF:
        found += [topic for topic in topics if topic.kind == "statement" and topic.name.startswith(f"{word} ")]
    if found or " " not in word:
        return found
    first, last = word.split()[0], word.split()[-1]
    if picked := [t for t in topics if t.name.casefold() == last and t.page.usage.startswith(f"{first} ")]:
        return picked
    return matching(first, topics)
