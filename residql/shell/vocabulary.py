"""The names that make sense at one place in a statement."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from residql.diagnose.monitor.registry import HELD_OUT_CONCERNS
from residql.diagnose.registry import CONCERNS
from residql.display.plots.registry import PLOTS
from residql.infer.classical.registry import TESTS
from residql.interpreter.manual.methods import FITTING, SMEARING, VALIDATING
from residql.interpreter.manual.topics import all_topics
from residql.interpreter.registry import STATEMENTS
from residql.interpreter.session import Session
from residql.interpreter.statements.expecting import FIGURES, OF_A_TERM, VALIDATION_FIGURES
from residql.interpreter.subjects import SUBJECTS
from residql.model.spec import CASE_WEIGHTS
from residql.syntax.partial import Tokens, clauses_in, verb_of
from residql.syntax.printer import quoted_name
from residql.syntax.tokens import PlacedToken, open_brackets, unquoted
from residql.tables.bundled import BUNDLED, bundled_table
from residql.tables.table import Table

Names = Iterator[tuple[str, str]]  # each as it is typed, with a few words on it

_METHODS = {"fit": FITTING, "refit": FITTING, "smear": SMEARING, "validate": VALIDATING}
_ON_ANY_TABLE = ("fit", "derive", "plot_data", "time", "audit")


class Vocabulary:
    def __init__(self, session: Session, before: Tokens, whole: Tokens, earlier: Sequence[Tokens]) -> None:
        """`before` is the statement up to the cursor, and `earlier` those on the same input that have yet to run."""
        self.session, self.space = session, session.workspace
        self.before, self.whole, self.earlier = before, whole, earlier
        self.verb = verb_of(before)

    def names(self) -> Names:
        clause = next(reversed(clauses_in(self.before)), None)
        if clause is None:
            return self._after_verb()
        starts_item = self.before[-1] in (clause, ",") and not open_brackets(self.before)
        match clause:
            case "on":
                return self._tables()
            case "of":
                return self._models()
            case "with" if starts_item:
                return iter(STATEMENTS[self.verb].options.items())
            case "using" if starts_item:
                return _entries(_METHODS.get(self.verb, {}))
            case "weights" if self.before[-1] == clause:
                return chain(((f"{kind}(", "a kind of weight") for kind in CASE_WEIGHTS), self._expressions())
            case "at" if starts_item:
                return self._columns()
            case "vs" | "by" if self.verb != "plot_data":
                return self._columns()
            case "as" | "at" | "with" | "without":
                return iter(())
        return self._expressions()

    def _after_verb(self) -> Names:
        match self.verb:
            case "help" if len(self.before) == 1:
                yield from ((topic.name, topic.kind) for topic in all_topics(self.session.functions))
            case "use" | "compare" | "save":
                yield from self._models()
            case "describe":
                yield from self._tables()
            case "show":
                yield from ((subject, "") for subject in SUBJECTS)
                yield from (*self._models(), *self._tables())
            case "check" | "expect_no_problems":
                yield from [("residuals", "Every concern.")] if len(self.before) == 1 else []
                yield from _entries({**CONCERNS, **HELD_OUT_CONCERNS})
            case "test" | "estimate":
                yield from _entries(TESTS) if self.verb == "test" and len(self.before) == 1 else ()
                yield from (*self._columns(), ("coef(", "of a term"))
            case "plot":
                yield from _entries(PLOTS)
            case "time":
                yield from (("row", "The rows are in order as they stand."), *self._columns())
            case "explain" | "contrast" | "solve":
                yield from self._columns()
            case "expect":
                yield from ((figure, "of the fit") for figure in FIGURES)
                yield from ((figure, "of its validation") for figure in VALIDATION_FIGURES)
                yield from ((f"{function}(", "of a term") for function in OF_A_TERM)
            case "table" if len(self.before) > 4:
                yield from self._functions()
            case "derive" if len(self.before) > 2:
                yield from self._expressions()
            case "fit" | "refit" | "plot_data" | "suppose" | "audit":
                yield from self._expressions()

    def _expressions(self) -> Names:
        yield from self._columns()
        yield from self._functions()

    def _functions(self) -> Names:
        return ((f"{name}(", function.about) for name, function in self.session.functions.items())

    def _models(self) -> Names:
        return ((quoted_name(name), model.formula) for name, model in self.space.models.items())

    def _tables(self) -> Names:
        yield from ((quoted_name(name), "table") for name in self.space.tables)
        yield from ((name, table.about) for name, table in BUNDLED.items())

    def _columns(self) -> Names:
        if table := self._table():
            yield from ((quoted_name(name), column.kind) for name, column in table.columns.items())

    def _table(self) -> Table | None:
        """The table that the statement will read, if that is known without opening a file."""
        for statement in (self.whole, *reversed(self.earlier)):
            clauses = clauses_in(statement)
            if named := clauses.get("on"):
                name = _name(named[0])
                if named[0].type == "STRING":
                    return self.space.opened.get(name)
                return self.space.tables.get(name) or (bundled_table(name) if name in BUNDLED else None)
            if (named := clauses.get("of")) and (model := self.space.models.get(_name(named[0]))):
                return model.table
        if self.space.model and self.verb not in _ON_ANY_TABLE:
            return self.space.models[self.space.model].table
        return self.space.table


def _name(token: PlacedToken) -> str:
    return unquoted(token) if token.type in ("QUOTED_NAME", "STRING") else str(token)


def _entries(registry: Mapping[str, Any]) -> Names:
    """A method that needs arguments comes with its opening bracket."""
    for name, entry in registry.items():
        yield name + "(" * getattr(entry, "usage", "").startswith(f"{name}("), entry.about
