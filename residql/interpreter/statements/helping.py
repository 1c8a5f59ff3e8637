"""`help`."""

from residql.display.document import Code, Document, Entry, Heading, Paragraph
from residql.formula.library import FUNCTIONS
from residql.interpreter.registry import STATEMENTS
from residql.interpreter.result import Result
from residql.interpreter.workspace import Context
from residql.syntax.statements import NameStatement, spoken
from residql.tables.bundled import BUNDLED
from residql.words import unknown


def show_help(context: Context, statement: NameStatement) -> Result:
    topics = {
        name: (name, f"{table.about}. Source: {table.citation}.", table.example) for name, table in BUNDLED.items()
    }
    topics |= {name: (function.usage, function.about, function.example) for name, function in FUNCTIONS.items()}
    topics |= {spoken(verb): (entry.usage, entry.about, entry.example) for verb, entry in STATEMENTS.items()}
    document: Document = [Entry("", spoken(verb), entry.about) for verb, entry in STATEMENTS.items()]
    if (typed := statement.name) is not None:
        if typed.name not in topics:
            raise unknown("help topic", typed.name, topics, typed.span)
        usage, about, example = topics[typed.name]
        document = [Heading(usage), Paragraph(about), Code(example)]
    return Result("help", {"topic": typed and typed.name}, lambda: document)
