"""Readies another table for a model, so that the model's own column names work on it."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from residql.errors import ResidqlError
from residql.formula.resolve import columns_in
from residql.model.model import Model
from residql.syntax.expressions import Name
from residql.tables.block import Derived, Needs
from residql.tables.clock import Clock
from residql.tables.table import Table
from residql.tables.values import Column, Values
from residql.words import nearest

HOLDS = {"number": "numbers", "boolean": "true and false", "date": "dates", "text": "text"}
# Levels such as "1" and "2" are read as numbers from a file that has no others.
_STANDS_FOR = {("boolean", "number"), ("number", "text"), ("boolean", "text")}


def ready(model: Model, table: Table, response: bool = False) -> Table:
    """The table, with every column that predictions and the response read.

    Columns are matched ignoring case and by alias, and the model's derived columns are added where they are lacking.
    A lacking predictor is refused, as is a lacking response if `response` is set. Anything else that is lacking, such
    as the weights, is missing in every row.
    """
    if table.source is model.table.source and model.table.derived.items() <= table.derived.items():
        return table
    matching, observed = _Matching(model, table), columns_in(model.response.expr)
    matching.require([*model.recipe.predictors, *columns_in(*model.spec.absorbed), *(observed if response else ())])
    weights = columns_in(*filter(None, [model.averaging_weight]))
    for name in [*sorted(model.spread_needs.columns), *weights, *observed]:
        try:
            matching.require([name])
        except ResidqlError:
            if name in table.columns and name not in observed:
                raise
            if name not in table.columns:
                matching.added[name] = missing_column(model.table.columns[name])
    clock = table.clock or _inherited_clock(model, matching)
    return replace(table, derived={**table.derived, **matching.added}, clock=clock)


def _inherited_clock(model: Model, matching: "_Matching") -> Clock | None:
    """The one that was set for the model. A lag cannot do without it; errors that follow it can."""
    fitted = model.table
    if fitted.clock is None or not fitted.stored(model.needs).timed:
        return None
    try:
        matching.require(fitted.clock.columns)
    except ResidqlError:
        if fitted.stored(model.recipe.needs).timed:
            raise
        return None
    return fitted.clock


def missing_column(column: Column) -> Derived:
    return Derived(column, Name(column.name), lambda block: Values(column.kind, np.full(len(block), np.nan)), Needs())


def is_lacking(table: Table, name: str) -> bool:
    """Whether `ready` found no such column."""
    added = table.derived.get(name)
    return added is not None and added.expr == Name(name)


class _Matching:
    def __init__(self, model: Model, table: Table) -> None:
        self._fitted, self._table = model.table, table
        self.added: dict[str, Derived] = {}

    def require(self, names: Iterable[str]) -> None:
        for name in names:
            if name in self.added:
                continue
            if (own := self._own(name)) is not None:
                self._check(own, self._fitted.columns[name])
                if own.name != name:
                    self.added[name] = _renamed(own, name)
            elif derived := self._fitted.derived.get(name):
                self.require(sorted(derived.needs.columns))
                self.added[name] = derived
            else:
                near = nearest(name, self._table.columns)
                hint = f"rename `{near}`, if that is the one" if near else "add it, or give values with `predict at`"
                raise ResidqlError(f"{self._table.name} has no column `{name}`, which the model needs", hint)

    def _own(self, name: str) -> Column | None:
        aliases = [alias for alias, meant in self._fitted.aliases.items() if meant == name]
        for spelling in (name, *aliases):
            found = self._table.match(spelling)
            # Where the model's table has both `t` and `T`, neither may stand for the other.
            if found and (found[0] == name or len(found) > 1 or found[0] not in self._fitted.columns):
                return self._table.find(Name(spelling))
        return None

    def _check(self, own: Column, wanted: Column) -> None:
        if own.defect and not (own.convertible and wanted.kind == "text"):
            raise ResidqlError(*own.defect)
        if own.kind == wanted.kind or (own.kind, wanted.kind) in _STANDS_FOR:
            return
        if own.kind != "number" or self._table.useless(own) != "is empty":
            holds, fitted = HOLDS[own.kind], HOLDS[wanted.kind]
            message = f"`{own.name}` holds {holds} in {self._table.name}, but the model was fitted on {fitted}"
            raise ResidqlError(message, f"`describe` shows how each column was read; make it hold {fitted}")


def _renamed(own: Column, name: str) -> Derived:
    column = own._replace(name=name)
    return Derived(column, Name(own.name), lambda block: block.column(own.name), Needs(frozenset([own.name])))
