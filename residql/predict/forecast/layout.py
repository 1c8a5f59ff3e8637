"""Each series' last rows and the rows to come, as one grid along which any number of paths can be run."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from residql.engine.arrays import Floats, Integers
from residql.engine.clock import checkpoint
from residql.formula.evaluate import loose_block
from residql.model.model import Model
from residql.predict.forecast.feedback import Feedback
from residql.syntax.expressions import Name
from residql.tables.block import Block, Chunk, Derived, Needs
from residql.tables.values import Column, Values

_CELLS_AT_ONCE = 4_000_000


@dataclass(frozen=True, eq=False)
class SeriesLayout:
    """Every series has `depth` rows of history and then `steps` more, so a lag is simply an earlier row."""

    model: Model
    columns: Mapping[str, Values]
    series: int
    depth: int
    steps: int
    feedback: Feedback | None

    @property
    def width(self) -> int:
        return self.depth + self.steps

    @property
    def future(self) -> Integers:
        """Series by series."""
        return (np.arange(self.series)[:, None] * self.width + np.arange(self.depth, self.width)).ravel()

    @property
    def last(self) -> Block:
        """The row that each series starts from."""
        return self.block(np.arange(self.series) * self.width + self.depth - 1)

    def parts(self, cells: int) -> Iterator["SeriesLayout"]:
        """A few series at a time, where each takes this many cells."""
        size = max(_CELLS_AT_ONCE // cells, 1)
        for start in range(0, self.series, size):
            rows = slice(start * self.width, (start + size) * self.width)
            columns = {name: values.take(rows) for name, values in self.columns.items()}
            yield replace(self, columns=columns, series=min(size, self.series - start))

    def block(self, positions: Integers, fed: Floats | None = None, chunk: Chunk | None = None) -> Block:
        """`fed` is the column that is fed back, on one path after another."""
        size = self.series * self.width

        def given(name: str, values: Values) -> Derived:
            own = len(values.data)
            return Derived(
                Column(name, values.kind), Name(name), lambda rows: values.take(rows.positions % own), Needs()
            )

        columns = dict(self.columns)
        if fed is not None and self.feedback:
            columns[self.feedback.column] = columns[self.feedback.column]._replace(data=fed)
        derived = {**self.model.table.derived, **{name: given(name, values) for name, values in columns.items()}}
        return Block(chunk or loose_block(size).chunk, positions, derived)

    def run(self, paths: int, respond: Callable[[int, Block], Floats]) -> Block:
        """Feeds back the response's values at each step, given path by path. Returns the first path's future."""
        feedback, size = self.feedback, self.series * self.width
        fed = np.tile(self.columns[feedback.column].data, paths) if feedback else None
        chunk, starts = loose_block(paths * size).chunk, np.arange(paths * self.series) * self.width + self.depth
        for step in range(self.steps):
            checkpoint()
            block = self.block(starts + step, fed, chunk)
            values = respond(step, block)
            if feedback and fed is not None:
                fed[starts + step] = feedback.solved(self.model, block, values)
        return self.block(self.future, None if fed is None else fed[:size].copy())
