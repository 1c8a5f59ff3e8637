"""Reads the options that follow `with`."""

from collections.abc import Collection

from residql.engine.seeds import DEFAULT_SEED
from residql.errors import ResidqlError
from residql.interpreter.registry import STATEMENTS
from residql.syntax.expressions import Expr, Name, Text, literal_number
from residql.syntax.printer import text_of
from residql.syntax.statements import Statement, spoken
from residql.words import listing, unknown


class Options:
    def __init__(self, statement: Statement) -> None:
        known = STATEMENTS[statement.verb].options
        self.given: dict[str, Expr] = {}
        for name, value in statement.clauses.with_:
            if name.name not in known:
                raise unknown("option", name.name, known, name.span, f" for `{spoken(statement.verb)}`")
            if name.name in self.given:
                raise ResidqlError(f"the option `{name.name}` is given twice", "keep one of them", name.span)
            self.given[name.name] = value

    def refusal(self, name: str, wanted: str) -> ResidqlError:
        value = self.given[name]
        return ResidqlError(f"`{name}` must be {wanted}, not {text_of(value)}", span=value.span)

    def refuse(self, name: str, where: str) -> None:
        """For an option that the statement takes, but that would change nothing here."""
        if name in self.given:
            raise ResidqlError(f"`{name}` has no meaning {where}", "leave it out", self.given[name].span)

    @property
    def level(self) -> float:
        value = literal_number(self.given["level"]) if "level" in self.given else 0.95
        if value is None or not 0 < value < 1:
            raise self.refusal("level", "between 0 and 1, such as 0.9")
        return value

    @property
    def seed(self) -> int:
        return self.whole("seed", DEFAULT_SEED, 0, 2**32)

    @property
    def modelled_range(self) -> bool:
        """Whether the range for one new value may leave the classical one."""
        return self.word("range", ("auto", "normal")) != "normal"

    def whole(self, name: str, default: int, least: int, most: int) -> int:
        value = literal_number(self.given[name]) if name in self.given else float(default)
        if value is None or not value.is_integer() or not least <= value <= most:
            raise self.refusal(name, f"a whole number from {least} to {most:,}")
        return int(value)

    def flag(self, name: str) -> bool:
        return (self.word(name, ("true", "false")) or "false") == "true"

    def word(self, name: str, choices: Collection[str]) -> str | None:
        """One of these words, in quotes or bare."""
        if name not in self.given:
            return None
        value = self.given[name]
        word = (value.name if isinstance(value, Name) else value.value if isinstance(value, Text) else "").lower()
        if word not in choices:
            raise self.refusal(name, listing(choices, "or"))
        return word

    def text(self, name: str) -> str | None:
        value = self.given.get(name)
        if value is not None and not isinstance(value, Text):
            raise self.refusal(name, "text in quotes")
        return value.value if value else None
