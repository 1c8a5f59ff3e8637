"""Writes docs/reference.md from the topics that `help` shows: `python scripts/make_reference.py`."""

import re
from collections.abc import Iterator
from pathlib import Path

from residql.formula.library import FUNCTIONS
from residql.interpreter.manual.topic import Topic
from residql.interpreter.manual.topics import LISTS, all_topics
from residql.interpreter.statements.helping import one_to_a_line

PAGE = Path(__file__).resolve().parent.parent / "docs" / "reference.md"
TITLES = {"guides": "The language", "datasets": "Data sets"}
PREFACE = """\
# Language reference

Every topic here is also at the prompt, as `help TOPIC`. In a usage line, `[...]` is optional, `|` parts alternatives,
and capitals stand for your own names. The examples use the bundled tables.

<!-- Made by scripts/make_reference.py. Edit the registries and residql/interpreter/manual/, then run it. -->"""


def prose(text: str) -> str:
    """Escapes what Markdown would act on, outside code spans."""
    pieces = re.split(r"(`[^`]*`)", text)
    return "".join(piece if at % 2 else re.sub(r"([*<\[$~])", r"\\\1", piece) for at, piece in enumerate(pieces))


def blocks(topic: Topic) -> Iterator[str]:
    kind, name, page = topic
    yield f"### {name.capitalize() if kind == 'guide' else name}" + (f" ({kind})" if kind.endswith(" method") else "")
    if page.usage:
        yield f"```text\n{page.usage}\n```"
    yield prose(page.about)
    if page.details:
        cell = str if page.headings[0] in ("Case", "Key") else "`{}`".format
        rows = [page.headings, ("---", "---"), *((cell(word), prose(text)) for word, text in page.details.items())]
        yield "\n".join("| " + " | ".join(text.replace("|", "\\|") for text in row) + " |" for row in rows)
    yield f"```rq\n{one_to_a_line(page.example)}\n```"


def reference() -> str:
    topics, titles = all_topics(FUNCTIONS), {key: TITLES.get(key, key.capitalize()) for key in LISTS}
    parts = [PREFACE, "\n".join(f"- [{title}](#{title.lower().replace(' ', '-')})" for title in titles.values())]
    for key, kinds in LISTS.items():
        parts += [f"## {titles[key]}", *(block for topic in topics if topic.kind in kinds for block in blocks(topic))]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8", newline="\n")
