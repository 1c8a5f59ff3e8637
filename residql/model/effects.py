"""The estimated levels of absorbed effects or of a random intercept."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from residql.engine.arrays import Floats, Integers, Mask
from residql.engine.levels import LevelVariance, indicators, row_totals

_LINKED = 1e-4


@dataclass(frozen=True, eq=False)
class Effects:
    """Each array has a row for each of the `Factors`' levels. Methods take their codes, where -1 adds nothing.

    A level is what the response holds of it, less `slopes` times the coefficients. The first part is uncorrelated with
    the coefficients, so a prediction's variance is that of its swept columns' combination, plus that of this part.
    """

    values: Floats
    weights: Floats  # of each level's fitted rows, summed
    slopes: Floats  # what each column of the recipe holds of each level
    variance: LevelVariance  # of the response's part, in units of sigma squared
    df: float = 0  # those that absorbed levels use up
    magnitudes: Floats | None = None  # each column's root mean square, before absorbed levels are taken out
    idle: Floats | None = None  # random changes in the levels that change no fitted row

    def of(self, codes: Integers) -> Floats:
        """Each row's levels, summed."""
        return row_totals(self.values, codes)

    def swept(self, codes: Integers, x: Floats) -> Floats:
        """Every column of the recipe, less its part in the levels."""
        part: Floats = self.indicators(codes) @ self.slopes
        return np.subtract(x, part, out=part)

    def unlinked(self, codes: Integers) -> Mask:
        """Rows whose levels no chain of fitted rows ties together, so that their sum has no estimate."""
        if self.idle is None:
            return np.zeros(len(codes), dtype=bool)
        return np.asarray((np.abs(self.indicators(codes) @ self.idle) > _LINKED).any(axis=1))

    def indicators(self, codes: Integers, values: Floats | None = None) -> Any:
        """Sparse, with a row for each row, which holds its value, or 1, at each of its levels."""
        return indicators(codes, len(self.values), values)
