"""The groups whose levels a model estimates without giving each a column: absorbed effects, or a random intercept."""

from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from residql.engine.arrays import Floats, Integers, Mask
from residql.engine.levels import LevelSums
from residql.engine.singletons import census, informative_levels
from residql.errors import ResidqlError
from residql.formula.evaluate import Evaluator
from residql.formula.faults import Tally
from residql.formula.recipe import RowReason
from residql.formula.resolve import needs_of
from residql.model.grouping import Grouping, groupings
from residql.model.spec import ModelSpec
from residql.tables.block import Block
from residql.tables.table import RowFilter, Table
from residql.words import counted, listing

_MOST_NAMED = 20


@dataclass(frozen=True, eq=False)
class Factors:
    """Levels are numbered through all the factors, so each row has one code for each factor."""

    groupings: tuple[Grouping, ...]
    counts: Floats  # of the fitted rows in each level

    @property
    def sizes(self) -> list[int]:
        return [len(grouping) for grouping in self.groupings]

    @property
    def spans(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise([0, *accumulate(self.sizes)])]

    @property
    def names(self) -> list[str]:
        return [grouping.name for grouping in self.groupings]

    def codes(self, evaluator: Evaluator, block: Block) -> Integers:
        """A column for each factor; -1 for a gap, or a level that was not fitted."""
        codes: Any = np.empty((len(block), len(self.groupings)), dtype=np.int32)
        for at, (grouping, span) in enumerate(zip(self.groupings, self.spans, strict=True)):
            own = grouping.codes(evaluator, block)
            codes[:, at] = own + span.start if own.min(initial=0) >= 0 else np.where(own < 0, -1, own + span.start)
        return codes

    def obstacles(self, evaluator: Evaluator, block: Block, codes: Integers) -> list[RowReason]:
        """Why rows have a code of -1."""
        remarks: list[RowReason] = []
        for grouping, own in zip(self.groupings, codes.T, strict=True):
            if not (unseen := own < 0).any():
                continue
            columns = [evaluator(column, block) for column in grouping.columns]
            missing = np.any([values.absent for values in columns], axis=0)
            remarks.append((missing, f"{grouping.name} is missing"))
            unseen &= ~missing
            for _ in range(_MOST_NAMED):
                if not unseen.any():
                    break
                row = int(unseen.argmax())
                alike = np.all([values.data == values.data[row] for values in columns], axis=0)
                level = ":".join(values.spelled_at(row) for values in columns)
                remarks.append((alike, f'{grouping.name} "{level}" was not in the fit'))
                unseen &= ~alike
            remarks.append((unseen, f"this level of {grouping.name} was not in the fit"))
        return [(rows, text) for rows, text in remarks if rows.any()]

    def keeping(self, kept: Mask, counts: Floats) -> "Factors":
        own = zip(self.groupings, self.spans, strict=True)
        return Factors(tuple(grouping.keeping(kept[span]) for grouping, span in own), counts[kept])


class InformativeLevels(NamedTuple):
    """The levels that tell something of the coefficients."""

    factors: Factors | None = None
    filters: tuple[RowFilter, ...] = ()  # where rows are left out
    notes: tuple[str, ...] = ()


def informative(spec: ModelSpec, evaluator: Evaluator, rows: Table, keep_singletons: bool = False) -> InformativeLevels:
    """The groups' levels, less absorbed ones that have a single row, or under `poisson` only zeros, and their rows."""
    if not spec.groups:
        return InformativeLevels()
    found = groupings(spec.groups, evaluator, rows)
    uncounted = Factors(found, np.empty(0))
    levels, counting = sum(uncounted.sizes), bool(spec.absorbed) and spec.estimator_name == "poisson"
    frequency = spec.weight if spec.weighting == "frequency" else None
    needs = needs_of(*spec.groups, *filter(None, [frequency, spec.formula.left if counting else None]))

    def measures(block: Block) -> Floats:
        """How often each row counts, and under `poisson` whether it is not 0."""
        times = evaluator.numbers(frequency, block).data if frequency else np.ones(len(block))
        return np.column_stack([times, *([evaluator.numbers(spec.formula.left, block).data != 0] if counting else [])])

    def sums(block: Block) -> LevelSums:
        return LevelSums(uncounted.codes(evaluator, block), levels, measures(block) if frequency or counting else None)

    totals = rows.fold(sums, LevelSums.merge, needs).totals()
    every, fewest = Factors(found, totals[:, 0].copy()), 2 if spec.absorbed and not keep_singletons else 1
    if every.counts.min() >= fewest and totals[:, -1].all():
        return InformativeLevels(every)

    def counted_without(left_out: Mask, block: Block) -> LevelSums:
        own = measures(block)  # where zeros do not matter, the last column is the count, which is never 0
        return census(every.codes(evaluator, block), own[:, 0], own[:, -1], left_out)

    counts, zeros = informative_levels(
        lambda left_out: rows.fold(partial(counted_without, left_out), LevelSums.merge, needs).totals(), levels, fewest
    )
    named = listing(every.names, "or")
    if not counts.any():
        cause = "alone in its level" + (", or in a level that is all 0," if zeros.any() else "")
        message = f"no rows are left to fit: each is {cause} of {named}"
        raise ResidqlError(message, "absorb a column whose values repeat", spec.absorbed[0].span)

    def left_out(block: Block) -> tuple[Tally, Tally]:
        own = every.codes(evaluator, block)
        zero = zeros[own].any(axis=1)
        return Tally.of(block.rows[zero]), Tally.of(block.rows[(counts[own] == 0).any(axis=1) & ~zero])

    tallies = rows.fold(left_out, lambda a, b: (a[0].merge(b[0]), a[1].merge(b[1])), needs)
    reasons = (f"the response is 0 throughout a level of {named}", f"a level of {named} has no other row")
    notes = tuple(
        f"Left out {counted(tally.total, 'row')} where {reason}: {tally.named(rows.unrestricted)}."
        for tally, reason in zip(tallies, reasons, strict=True)
        if tally.total
    )
    kept = every.keeping(counts > 0, counts)
    return InformativeLevels(kept, (RowFilter(partial(_known, kept, evaluator), needs_of(*spec.groups)),), notes)


def _known(factors: Factors, evaluator: Evaluator, block: Block) -> Mask:
    return np.asarray((factors.codes(evaluator, block) >= 0).all(axis=1))
