"""Rows with some predictors set to given values."""

import math
from collections.abc import Collection, Iterable, Mapping

import numpy as np

from residql import limits
from residql.errors import ResidqlError, Span
from residql.formula.evaluate import loose_block
from residql.formula.resolve import columns_in
from residql.model.model import Model
from residql.predict.new_table import HOLDS, missing_column
from residql.syntax.expressions import Name
from residql.tables.block import Block, Derived, Needs
from residql.tables.values import Column, Values
from residql.words import listing

ReferenceGrid = Mapping[str, Values]  # a value of each column for each point
_EXAMPLES = {"number": "10", "boolean": "true", "date": '"2024-01-31"', "text": '"a"'}


def set_to(block: Block, grid: ReferenceGrid) -> Block:
    """The same rows, with a value from `grid` for each.

    Derived columns follow. So do lags, unlike in `Block.holding`: a value is taken to hold in the earlier rows too.
    """

    def given(name: str, values: Values) -> Derived:
        return Derived(Column(name, values.kind), Name(name), lambda _: values, Needs())

    return Block(block.chunk, block.index, {**block.derived, **{name: given(name, grid[name]) for name in grid}})


def grid_block(model: Model, grid: ReferenceGrid) -> Block:
    """A row for each point. Whatever the grid leaves out is missing."""
    table = model.table
    needs = table.stored(model.recipe.needs | model.spread_needs)
    lacking = {name: missing_column(table.columns[name]) for name in needs.columns - grid.keys()}
    last = np.full(size_of(grid), needs.lookback)
    return set_to(Block(loose_block(needs.lookback + 1).chunk, last, {**table.derived, **lacking}), grid)


def size_of(grid: ReferenceGrid) -> int:
    return len(next(iter(grid.values())).data) if grid else 1


def crossed(values: Mapping[str, Values]) -> ReferenceGrid:
    """Every combination, the last column changing fastest."""
    sizes = [len(column.data) for column in values.values()]
    limits.enforce(math.prod(sizes), limits.GRID_ROWS, "`at` makes {} rows", "put them in a table, and use `on`")
    if math.prod(sizes) == 1:
        return values
    picks = np.indices(sizes).reshape(len(sizes), -1)
    return {name: column.take(pick) for (name, column), pick in zip(values.items(), picks, strict=True)}


def inputs_of(model: Model, names: Iterable[str], given: Collection[str] = ()) -> list[str]:
    """The stored columns behind these, in order, going no further back than any that is given."""
    waiting, seen, found = list(names)[::-1], set[str](), []
    while waiting:
        if (name := waiting.pop()) not in seen:
            seen.add(name)
            if name not in given and (derived := model.table.derived.get(name)):
                waiting += columns_in(derived.expr)[::-1]
            else:
                found.append(name)
    return found


def refuse_unused(model: Model, spans: Mapping[str, Span | None]) -> None:
    """A value that could change nothing is more likely a mistake than not."""
    used = inputs_of(model, [*model.recipe.predictors, *sorted(model.spread_needs.columns)], spans)
    for name, span in spans.items():
        if name not in used:
            hint = f"the predictions depend on {listing(used)}" if used else "this model has no predictors"
            raise ResidqlError(f"`{name}` would change nothing, since the predictions do not read it", hint, span)


def as_kind(values: Values, column: Column, span: Span | None) -> Values:
    """Typed values as the column holds them: the level "6" may be typed 6, and the other way round."""
    kind = column.kind
    if values.kind == kind:
        return values
    if kind == "text":
        return values.as_categories()._replace(ranks=None)
    if values.absent.all() or (kind == "boolean" and values.kind == "number" and np.isin(values.data, (0, 1)).all()):
        return Values(kind, values.data)
    if values.kind == "text" and kind != "date":
        read = float if kind == "number" else lambda text: float(["false", "true"].index(text.lower()))
        try:
            return Values(kind, values.by_level([read(level) for level in values.levels]))
        except ValueError:
            pass
    message = f"`{column.name}` holds {HOLDS[kind]}, not {HOLDS[values.kind]}"
    raise ResidqlError(message, f"give a value such as {_EXAMPLES[kind]}", span)
