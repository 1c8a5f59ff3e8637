"""Lines up the decimal points of a column, in a fixed-width font or in any other."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

from residql.display.document import Aligned, PaperTable
from residql.display.text import width_of

_ALIKE = str.maketrans("123456789", "0" * 9)


class Padding(NamedTuple):
    """The most of each character that any number in a column has before its point, after it, and as stars.

    Numbers that are each padded with unseen copies of what they lack are equally wide on both sides of the point, in
    any font whose digits share one width. Centring them then lines them up.
    """

    most: tuple[Counter[str], ...]

    @classmethod
    def of(cls, column: Sequence[Aligned | str]) -> "Padding":
        numbers = [cell for cell in column if isinstance(cell, Aligned)]
        return cls(tuple(reduce(or_, (_counted(cell[part]) for cell in numbers), Counter()) for part in range(3)))

    def lacking(self, cell: Aligned) -> list[str]:
        return ["".join((most - _counted(own)).elements()) for most, own in zip(self.most, cell, strict=True)]


def _counted(text: str) -> Counter[str]:
    return Counter(text.translate(_ALIKE))


def padded_lines(table: PaperTable, spell: Callable[[str], str]) -> list[list[str]]:
    """The cells of each of `table.lines`, spelled and then padded with spaces to their column's width."""
    rows = zip(*(_padded(column, spell) for column in table.columns), strict=True)
    return [list(next(rows)) if line.cells else [] for line in table.lines]


def _padded(column: Sequence[Aligned | str], spell: Callable[[str], str]) -> list[str]:
    numbers = {cell: (cell.whole, cell.fraction + spell(cell.stars)) for cell in column if isinstance(cell, Aligned)}
    left, right = (max((len(parts[side]) for parts in numbers.values()), default=0) for side in (0, 1))
    texts = [
        spell(cell) if isinstance(cell, str) else numbers[cell][0].rjust(left) + numbers[cell][1].ljust(right)
        for cell in column
    ]
    width = max(map(width_of, texts))
    spare = [width - width_of(text) for text in texts]
    return [" " * (own // 2) + text + " " * (own - own // 2) for text, own in zip(texts, spare, strict=True)]
