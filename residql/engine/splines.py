"""Natural cubic splines, in the basis whose coefficients are the curve's values at the knots (Wood 2017, 5.3.1)."""

import numpy as np

from residql.engine.arrays import Floats


class NaturalSpline:
    """Straight beyond the outer knots. The first knot's function is left out, since an intercept spans it."""

    def __init__(self, knots: Floats) -> None:
        self.knots = knots
        self._span = knots[-1] - knots[0]
        self._gaps = gaps = np.diff(knots) / self._span
        inner = np.arange(len(knots) - 2)
        differences = np.zeros((len(inner), len(knots)))
        differences[inner, inner] = 1 / gaps[:-1]
        differences[inner, inner + 1] = -1 / gaps[:-1] - 1 / gaps[1:]
        differences[inner, inner + 2] = 1 / gaps[1:]
        overlap = np.diag((gaps[:-1] + gaps[1:]) / 3)
        overlap[inner[:-1], inner[1:]] = overlap[inner[1:], inner[:-1]] = gaps[1:-1] / 6
        self._bends = np.zeros((len(knots), len(knots)))  # second derivatives at the knots
        self._bends[1:-1] = np.linalg.solve(overlap, differences)
        self._overlap = overlap

    @property
    def width(self) -> int:
        return len(self.knots) - 1

    @property
    def roughness_root(self) -> Floats:
        """D, such that `|D b|^2` integrates the squared second derivative, with the knots' span as the unit of x."""
        return np.linalg.cholesky(self._overlap).T @ self._bends[1:-1, 1:]

    def basis(self, x: Floats) -> Floats:
        piece = np.clip(np.searchsorted(self.knots, x) - 1, 0, len(self._gaps) - 1)
        gap = self._gaps[piece]
        right = (x - self.knots[piece]) / (self._span * gap)
        left = 1 - right
        # Beyond the ends a cubic's slope goes on, and its bend does not.
        left_bend = (np.maximum(left, 0) ** 3 - left) * gap**2 / 6
        right_bend = (np.maximum(right, 0) ** 3 - right) * gap**2 / 6
        columns = self._bends[piece] * left_bend[:, None] + self._bends[piece + 1] * right_bend[:, None]
        rows = np.arange(len(x))
        columns[rows, piece] += left
        columns[rows, piece + 1] += right
        return columns[:, 1:]
