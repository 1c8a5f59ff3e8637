"""What is said of single rows of a prediction."""

from typing import Literal, NamedTuple

from residql.engine.arrays import Mask

# An `obstacle` or a `pole` leaves a row with no estimate.
Kind = Literal["obstacle", "pole", "extrapolation", "clipped", "limits", "count", "group"]


class Remark(NamedTuple):
    rows: Mask
    kind: Kind
    text: str

    @property
    def is_reason(self) -> bool:
        """Whether it says why its rows have no estimate."""
        return self.kind in ("obstacle", "pole")
