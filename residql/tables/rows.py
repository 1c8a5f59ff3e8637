"""Rows of output, which may be too many to hold."""

from collections.abc import Callable, Iterator
from functools import cached_property

import polars as pl


class Rows:
    """`batches` yields at least one frame, and starts again each time that it is called."""

    def __init__(self, batches: Callable[[], Iterator[pl.DataFrame]], count: int) -> None:
        self._batches = batches
        self.count = count

    @classmethod
    def of(cls, frame: pl.DataFrame) -> "Rows":
        return cls(lambda: iter([frame]), frame.height)

    def batches(self) -> Iterator[pl.DataFrame]:
        return iter([self.frame]) if "frame" in vars(self) else self._batches()

    @cached_property
    def frame(self) -> pl.DataFrame:
        return pl.concat(self.batches(), how="vertical_relaxed")

    def head(self, count: int) -> pl.DataFrame:
        frames = []
        for batch in self.batches():
            frames.append(batch.head(count))
            count -= frames[-1].height
            if count <= 0:
                break
        return pl.concat(frames, how="vertical_relaxed")
