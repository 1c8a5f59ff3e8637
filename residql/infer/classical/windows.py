"""Statistics of rows in order, each row with the few before it, merged across blocks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from residql import limits
from residql.engine.arrays import Floats
from residql.engine.fold import Fold, Summary, add, fold_over
from residql.infer.classical.outcome import Question
from residql.model.fitted import Fitted

SORTED_CELLS = 20_000_000
_SORTED_BLOCK = 16_384


class Stretch(NamedTuple):
    """Consecutive rows. The `head` rows are not yet in `total`, since the rows before them are still to come."""

    total: Any
    head: Floats
    tail: Floats


@dataclass(frozen=True)
class Windows:
    """`summarise` is given consecutive rows, and sums over all but the first `lags` of them."""

    lags: int
    summarise: Callable[[Floats], Any]
    combine: Callable[[Any, Any], Any] = add

    def of(self, rows: Floats) -> Stretch:
        total = self.summarise(rows) if len(rows) > self.lags else None
        return Stretch(total, rows[: self.lags].copy(), rows[-self.lags :].copy())

    def merge(self, earlier: Stretch, later: Stretch) -> Stretch:
        total = earlier.total
        for part in (self.of(np.concatenate([earlier.tail, later.head])).total, later.total):
            if part is not None:
                total = part if total is None else self.combine(total, part)
        head, tail = np.concatenate([earlier.head, later.head]), np.concatenate([earlier.tail, later.tail])
        return Stretch(total, head[: self.lags], tail[-self.lags :])

    def over(self, rows: Fold[Floats]) -> Stretch:
        return rows(self.of, self.merge)

    def from_zeros(self, rows: Fold[Floats]) -> Any:
        """The total over every row, with zeros before the first."""
        whole = self.over(rows)
        return self.merge(self.of(np.zeros((self.lags, *whole.head.shape[1:]))), whole).total


def in_order(question: Question, values: Callable[[Fitted], Floats], width: int = 1) -> Fold[Floats]:
    """The fold over each fitted row's values: in row order, or else stably sorted by the `vs` column."""
    model, against = question.model, question.against

    def in_place(job: Callable[[Floats], Summary], merge: Callable[[Summary, Summary], Summary]) -> Summary:
        return model.fold(lambda fitted: job(values(fitted)), merge)

    if against is None:
        return in_place
    against.require_order()
    steps = Windows(1, lambda keys: (int((np.diff(keys) < 0).sum()), int((np.diff(keys) > 0).sum())))
    keyed = model.fold(lambda fitted: steps.of(against.numbers(fitted.block)), steps.merge, against.needs)
    falls, rises = keyed.total or (0, 0)
    if not falls + rises:
        raise question.refusal("needs a column that varies in the fitted rows")
    if not falls:
        return in_place
    hint = f"sort the file by {against.name}: rows that are already in order have no limit"
    limits.enforce(model.n, SORTED_CELLS // (width + 1), f"`{question.name}` is asked to sort {{}} rows", hint)
    keys, rows = model.fold(lambda fitted: ([against.numbers(fitted.block)], [values(fitted)]), add, against.needs)
    ordered = np.concatenate(rows)[np.argsort(np.concatenate(keys), kind="stable")]
    return fold_over(*(ordered[start : start + _SORTED_BLOCK] for start in range(0, len(ordered), _SORTED_BLOCK)))
