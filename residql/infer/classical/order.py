"""The order in which the serial tests take the fitted rows: that of the clock, or of a `vs` column."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from residql import limits
from residql.engine.arrays import Floats
from residql.engine.fold import Fold, Summary, add, fold_over
from residql.formula.faults import Tally
from residql.infer.classical.outcome import Question
from residql.model.fitted import Fitted
from residql.tables.block import Needs
from residql.tables.windows import Timed, Windows

SORTED_CELLS = 20_000_000
_SORTED_BLOCK = 16_384


class Ordered(NamedTuple):
    fold: Fold[Timed]
    described: str
    notes: tuple[str, ...] = ()

    def total(self, windows: Windows) -> Any:
        return windows.finish(self.fold(windows.of, windows.merge))


def in_order(question: Question, values: Callable[[Fitted], Floats], width: int = 1) -> Ordered:
    """Each fitted row's values."""
    if question.against is None:
        return _on_the_clock(question, values)
    return Ordered(_sorted(question, values, width), f"in order of {question.against.name}")


def _on_the_clock(question: Question, values: Callable[[Fitted], Floats]) -> Ordered:
    """A table that looks like a panel is taken as one, since a test changes nothing and says which order it took."""
    model, ordered = question.model, Needs(ordered=True)
    clock, doubt = model.table.implied
    if doubt:
        model = model.on_wider(replace(model.table, clock=clock))
    if model.table.timeline.untimed:
        rows = model.fold(lambda fitted: Tally.of(fitted.rows[fitted.block.ticks.steps < 0]), Tally.merge, ordered)
        if rows.total:
            hint = f"fit without them first, as with `where not missing({clock.columns[0]})`"
            raise question.refusal(f"follows the clock, which has no place for {rows.named(model.table)}", hint)

    def fold(job: Callable[[Timed], Summary], merge: Callable[[Summary, Summary], Summary]) -> Summary:
        return model.fold(lambda fitted: job(Timed.of(fitted.block, values(fitted))), merge, ordered)

    return Ordered(fold, clock.described, (f"{doubt[0]}: {doubt[1]}.",) if doubt else ())


def _sorted(question: Question, values: Callable[[Fitted], Floats], width: int) -> Fold[Timed]:
    """Ties keep the order of their rows."""
    model, against = question.model, question.against
    assert against is not None

    def in_place(job: Callable[[Timed], Summary], merge: Callable[[Summary, Summary], Summary]) -> Summary:
        return model.fold(lambda fitted: job(Timed(values(fitted))), merge)

    def moves(keys: Timed, lead: int) -> tuple[int, int]:
        return int((np.diff(keys.values) < 0).sum()), int((np.diff(keys.values) > 0).sum())

    def keyed(fitted: Fitted) -> tuple[list[Any], ...]:
        return [fitted.rows], [against.numbers(fitted.block)], [values(fitted)]

    against.require_order()
    steps = Windows(1, moves)
    found = model.fold(lambda fitted: steps.of(Timed(against.numbers(fitted.block))), steps.merge, against.needs)
    falls, rises = steps.finish(found)
    if not falls + rises:
        raise question.refusal("needs a column that varies in the fitted rows")
    if not falls:
        return in_place
    hint = f"sort the file by {against.name}: rows that are already in order have no limit"
    limits.enforce(model.n, SORTED_CELLS // (width + 1), f"`{question.name}` is asked to sort {{}} rows", hint)
    numbers, keys, rows = map(np.concatenate, model.fold(keyed, add, against.needs))
    ordered = Timed(rows[np.lexsort((numbers, keys))])
    return fold_over(*(ordered[start : start + _SORTED_BLOCK] for start in range(0, len(ordered), _SORTED_BLOCK)))
