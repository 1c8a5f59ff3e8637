"""The table of a model that was loaded: it has the columns that the model reads, and refuses to give rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NoReturn

from residql.errors import ResidqlError
from residql.model.model import Model
from residql.syntax.expressions import Name
from residql.tables.clock import Clock
from residql.tables.implied_clock import Implied
from residql.tables.table import Table
from residql.tables.values import Column
from residql.words import unknown


class NeedsRows(ResidqlError):
    """The session words the hint, since the way forward depends on the statement."""


def _refuse(*arguments: object, **options: object) -> NoReturn:
    raise NeedsRows("this needs rows, and a loaded model has none")


@dataclass(frozen=True, eq=False)
class NoRows:
    """A source of rows that are gone. `height` is how many the table had."""

    columns: Mapping[str, Column]
    height: int
    clock: Clock  # the one that the model followed, whether it was set or implied
    in_memory = False
    clocks = property(_refuse)
    fold = map = held = all_differ = distinct = _refuse


class EmptiedTable(Table):
    emit = whole = _refuse  # at once, and not when the output is first read

    def find(self, name: Name) -> Column:
        if not self.match(name.name):
            raise unknown("column", name.name, self.columns, name.span, " among those that the loaded model reads")
        return super().find(name)

    @property
    def implied(self) -> Implied:
        assert isinstance(self.source, NoRows)
        return Implied(self.source.clock)


def is_loaded(model: Model) -> bool:
    return isinstance(model.table, EmptiedTable)
