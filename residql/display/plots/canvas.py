"""A grid of character cells to draw on. Curves are braille dots, eight to a cell, or plain marks in ASCII."""

from itertools import groupby
from typing import Any

import numpy as np

from residql.display.plots.marks import Axis
from residql.engine.arrays import Floats, Integers

_BRAILLE = 0x2800
_DOTS = np.array([[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]])


class Canvas:
    """Each cell holds a character and its ink, an ANSI code. What is drawn later covers what was there."""

    def __init__(self, width: int, height: int, x: Axis, y: Axis) -> None:
        self.width, self.height, self._x, self._y = width, height, x, y
        self.cells = np.full((height, width), " ", dtype=object)
        self.inks = np.full((height, width), "", dtype=object)
        self.taken = np.zeros((height, width), dtype=bool)  # by data, which a label would rather not cover

    def across(self, x: Floats | float) -> Floats:
        """In cells from the left."""
        return np.asarray((x - self._x.low) / (self._x.high - self._x.low) * self.width)

    def down(self, y: Floats | float) -> Floats:
        """In cells from the top."""
        return np.asarray((self._y.high - y) / (self._y.high - self._y.low) * self.height)

    def column(self, x: Floats | float) -> Integers:
        return np.clip(self.across(x), 0, self.width - 1).astype(np.int64)

    def row(self, y: Floats | float) -> Integers:
        return np.clip(self.down(y), 0, self.height - 1).astype(np.int64)

    def put(self, where: Any, glyphs: str | list[str], ink: str = "") -> None:
        """`where` is any numpy index of rows and columns."""
        self.cells[where], self.inks[where] = glyphs, ink

    def counts(self, x: Floats, y: Floats, weights: Floats | None = None) -> Floats:
        cells = self.row(y) * self.width + self.column(x)
        return np.bincount(cells, weights, self.height * self.width).reshape(self.height, self.width).astype(np.float64)

    def curve(self, x: Floats, y: Floats, ink: str, glyph: str | None, spacing: int) -> None:
        """In `glyph`, or else in braille; dotted, if given a `spacing`. Nothing outside the canvas is drawn."""
        across, down = self.across(x), self.down(y)
        known = np.isfinite(across) & np.isfinite(down)
        if known.sum() < 2:
            return
        across, down = across[known], np.clip(down[known], -10 * self.height, 10 * self.height)
        if glyph or spacing:
            places = np.arange(0.25, self.width, spacing or 1)
            across, down = places, np.interp(places, across, down, left=np.nan, right=np.nan)
        else:
            travelled = np.append(0, np.hypot(2 * np.diff(across), 4 * np.diff(down)).cumsum())
            steps = np.arange(0, travelled[-1] + 0.5, 0.5)
            across, down = np.interp(steps, travelled, across), np.interp(steps, travelled, down)
        inside = (across >= 0) & (across < self.width) & (down >= 0) & (down < self.height)
        columns, rows = (across[inside] * 2).astype(np.int64), (down[inside] * 4).astype(np.int64)
        if glyph:
            self.put((rows // 4, columns // 2), glyph, ink)
            return
        dots = np.zeros((self.height, self.width), dtype=np.int64)
        np.bitwise_or.at(dots, (rows // 4, columns // 2), _DOTS[rows % 4, columns % 2])
        self.put(dots > 0, [chr(_BRAILLE + own) for own in dots[dots > 0].tolist()], ink)

    def label(self, x: float, y: float, text: str, size: int, ink: str) -> bool:
        """Beside the point, on whichever side covers no data. `size` is the text's width in cells."""
        row, column = int(self.row(y)), int(self.column(x))
        sides = ((0, 1), (0, -size), (-1, -(size // 2)), (1, -(size // 2)))
        for down, right in sides:
            own, start = row + down, column + right
            if (
                0 <= own < self.height
                and 0 <= start <= self.width - size
                and not self.taken[own, start : start + size].any()
            ):
                self.put((own, slice(start, start + size)), "", ink)
                self.cells[own, start] = text
                self.taken[own, max(start - 1, 0) : start + size + 1] = True
                return True
        return False

    def lines(self, colour: bool) -> list[str]:
        return [
            "".join(_runs(cells, inks) if colour else cells)
            for cells, inks in zip(self.cells.tolist(), self.inks.tolist(), strict=True)
        ]


def inked(text: str, ink: str) -> str:
    return f"\x1b[{ink}m{text}\x1b[0m" if ink else text


def _runs(cells: list[str], inks: list[str]) -> list[str]:
    runs = groupby(zip(cells, inks, strict=True), key=lambda pair: pair[1])
    return [inked("".join(cell for cell, _ in run), ink) for ink, run in runs]
