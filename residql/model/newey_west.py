"""`using hac(k)`: Newey and West's (1987) standard errors, along the table's clock and within its series."""

from dataclasses import dataclass

import numpy as np

from residql.engine.arrays import Floats, inner_products
from residql.engine.clock import checkpoint
from residql.model.fitted import Fitted
from residql.model.standard_errors import Meat, Sandwich
from residql.tables.windows import Stretch, Timed, Windows
from residql.words import counted


@dataclass(frozen=True)
class NeweyWest(Sandwich):
    lags: int

    @property
    def label(self) -> str:
        return f"Newey-West, {counted(self.lags, 'lag')}"

    @property
    def windows(self) -> Windows:
        return Windows(self.lags, lambda rows, lead: self._bartlett_sum(rows) - self._bartlett_sum(rows[:lead]))

    def summarise(self, fitted: Fitted, scores: Floats) -> Stretch:
        return self.windows.of(Timed.of(fitted.block, scores))

    def merge(self, first: Stretch, second: Stretch) -> Stretch:
        return self.windows.merge(first, second)

    def finish(self, summary: Stretch, n: int, df: float) -> Meat:
        return Meat(self.windows.finish(summary) * n / df, df)

    def _bartlett_sum(self, rows: Timed) -> Floats:
        """Two rows share as many windows of k + 1 steps as Bartlett's kernel says, so this squares each window's sum.

        The cost does not grow with k, since a sum changes only where a row enters the window or leaves it.
        """
        checkpoint()
        width, enters = self.lags + 1, rows.line(self.lags)
        changes = np.union1d(enters, enters + width)
        running = np.zeros((len(rows) + 1, rows.values.shape[1]))
        np.cumsum(rows.values, axis=0, out=running[1:])
        entered, left = (np.searchsorted(edges, changes[:-1], "right") for edges in (enters, enters + width))
        return inner_products((running[entered] - running[left]) * np.sqrt(np.diff(changes) / width)[:, None])
