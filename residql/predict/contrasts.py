"""The difference that a model predicts between two ways of setting its subjects."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats, Integers
from residql.engine.clock import checkpoint
from residql.engine.distributions import t_multiplier
from residql.engine.fold import add
from residql.model.model import Model
from residql.predict.averages import average
from residql.predict.predictor import Predictor
from residql.predict.subjects import Subject, Subjects
from residql.tables.block import Block
from residql.tables.table import Table
from residql.tables.values import Values


class Step(NamedTuple):
    size: float
    percent: bool = False

    def taken(self, values: Values) -> Values:
        return values._replace(data=values.data * (1 + self.size / 100) if self.percent else values.data + self.size)


class Setting(NamedTuple):
    """Some subjects with one value each, and then perhaps a step in one."""

    fixed: tuple[tuple[Subject, Values], ...] = ()
    stepped: tuple[Subject, Step] | None = None

    def fixing(self, subject: Subject, value: Values) -> "Setting":
        return self._replace(fixed=(*self.fixed, (subject, value)))

    def applied(self, subjects: Subjects, block: Block) -> Block:
        every = np.zeros(len(block), dtype=np.int64)
        changes = {subject.name: value.take(every) for subject, value in self.fixed}
        if self.stepped:
            subject, step = self.stepped
            changes[subject.name] = step.taken(changes.get(subject.name) or subjects.values(subject, block))
        return subjects.moved(block, changes)


class Difference(NamedTuple):
    estimate: float
    low: float
    high: float


Pair = tuple[Setting, Setting]  # before and after


def linear_differences(model: Model, changes: Floats, level: float) -> list[Difference]:
    """In the linear predictor, for each row of changes in the recipe's columns; NaN where there is no estimate."""
    solved, term_df = model.estimate.solved, model.estimate.term_df
    kept, own, repeats = changes[:, solved.solution.kept], changes[:, solved.dropped], solved.solution.repeats
    typical = np.linalg.norm(solved.solution.root, axis=0) / np.sqrt(model.n)
    # A change is estimable only if it moves each redundant column along with those that it repeats.
    size = np.abs(own) + np.max(np.abs(kept) / typical, axis=1, keepdims=True) * (typical @ np.abs(repeats))
    estimates = np.where((np.abs(own - kept @ repeats) > 1e-6 * size).any(axis=1), np.nan, kept @ model.coefficients)
    df = model.covariance.df
    if term_df is not None and not model.sandwich:
        df = np.where(changes != 0, term_df, term_df.max()).min(axis=1)
    return _differences(estimates, t_multiplier(level, df) * model.covariance.standard_errors(kept))


def column_changes(subjects: Subjects, pairs: Sequence[Pair], rows: Table | Block) -> Floats:
    """The average change in the recipe's columns, for each pair."""
    recipe = subjects.model.recipe

    def sums(block: Block) -> tuple[Floats, int]:
        found = np.zeros((len(pairs), recipe.width))
        for at, pair in enumerate(pairs):
            checkpoint()
            before, after = (recipe.matrix(setting.applied(subjects, block)) for setting in pair)
            found[at] = (after - before).sum(axis=0)
        return found, len(block)

    total, count = sums(rows) if isinstance(rows, Block) else rows.fold(sums, add, recipe.needs)
    return total / count


def average_differences(
    subjects: Subjects, predictor: Predictor, pairs: Sequence[Pair], rows: Table, level: float, shifts: Floats
) -> list[Difference]:
    """In the response's own units, averaged over the rows.

    `shifts` has each pair's change in the model's columns where that is the same in every row, and otherwise zeros.
    """
    settings = list({id(setting): setting for pair in pairs for setting in pair}.values())
    position = {id(setting): at for at, setting in enumerate(settings)}

    def cases(block: Block) -> Iterator[tuple[Block, Integers]]:
        for at, setting in enumerate(settings):
            yield setting.applied(subjects, block), np.full(len(block), at)

    found, covariance = average(predictor, rows, cases, len(settings)), predictor.covariance
    before, after = np.array([[position[id(setting)] for setting in pair] for pair in pairs]).T
    estimates = found.estimate[after] - found.estimate[before]
    gradients = (found.gradient[:, after] - found.gradient[:, before]).T
    errors, multiplier = covariance.standard_errors(gradients), t_multiplier(level, covariance.df)
    plain = _differences(estimates, multiplier * errors)
    if predictor.smearing:
        return plain
    # An inverted fit moves the way that its linear predictor does, so its change is that shift times a factor of one
    # sign. Taking the factor's error on the log scale keeps a steep inverse from hiding a clear direction.
    moves = (
        multiplier
        * np.sum((shifts @ covariance.root[: shifts.shape[1]]) * (gradients @ covariance.root), axis=1)
        / errors
    )
    in_shift = moves / (shifts @ predictor.model.coefficients)
    in_factor = multiplier * errors / estimates - in_shift
    ends = np.sort([estimates * (1 + side * in_shift) * np.exp(side * in_factor) for side in (-1, 1)], axis=0)
    usable = np.isfinite(ends).all(axis=0) & (ends[0] <= estimates) & (estimates <= ends[1])
    return [
        Difference(own.estimate, *limits) if use else own
        for own, limits, use in zip(plain, ends.T.tolist(), usable, strict=True)
    ]


def _differences(estimates: Floats, reach: Floats) -> list[Difference]:
    return [Difference(*row) for row in np.column_stack([estimates, estimates - reach, estimates + reach]).tolist()]
