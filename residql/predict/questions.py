"""Which comparisons describe a subject's effect: each level, each group, or low, middle and high values."""

import math
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats
from residql.predict.contrasts import Pair, Setting, Step
from residql.predict.subjects import Subject, Subjects
from residql.tables.block import Block
from residql.tables.values import Values

_SHARES = (0.1, 0.5, 0.9)
_MOST_GROUPS = 24
_PROBED_ROWS = 2_000
_PHASES = 1_440


class Question(NamedTuple):
    subject: Subject
    pair: Pair
    given: Setting  # the moderators
    averaged: bool  # whether the change in the linear predictor differs from row to row
    step: Step | None = None
    at: Values | None = None  # where the step starts, if that matters
    levels: tuple[str, str] | None = None  # the base, and the level compared with it
    flips: bool = False  # whether the step takes a column of zeros and ones from 0 to 1


class Questioner:
    def __init__(self, subjects: Subjects) -> None:
        self._subjects = subjects
        sample = subjects.model.sample
        self._drawn = sample.fitted.block.where(sample.drawn)
        self._probed = self._drawn.take(slice(None, None, max(len(self._drawn) // _PROBED_ROWS, 1)))
        self.one_row = self._drawn.take(slice(0, 1))

    def extent(self, subject: Subject) -> tuple[float, float]:
        if seen := self._subjects.model.recipe.sightings.get(subject.expr):
            return seen.extent.low, seen.extent.high
        values = self._subjects.values(subject, self._drawn).data
        return float(np.nanmin(values)), float(np.nanmax(values))

    def default_step(self, subject: Subject) -> Step:
        """1% of what is logged, and otherwise 1, unless that leaves a function's domain."""
        if self._subjects.is_logged(subject) and self.extent(subject)[0] > 0:
            return Step(1.0, percent=True)
        low, high = self.extent(subject)
        if np.isfinite(self._changes(subject, Step(1.0))).all() or not high > low:
            return Step(1.0)
        return Step(10.0 ** math.floor(math.log10((high - low) / 20)))

    def groups(self, subject: Subject) -> tuple[list[Setting], bool]:
        """Every combination of its moderators. The flag says that some were left out, as making too many."""
        moderators = sorted(self._subjects.moderators(subject), key=lambda other: other.levels is None)
        choices, count = [], 1
        for other in moderators:
            if not other.is_season and count * len((values := self._typical(other)).data) <= _MOST_GROUPS:
                count *= len(values.data)
                choices.append([(other, value) for value in _each(values)])
        return [Setting(fixed) for fixed in product(*choices)], len(choices) < len(moderators)

    def is_straight(self, subject: Subject, step: Step) -> bool:
        """Whether a step changes the linear predictor alike from any value."""
        own = set(subject.variables)
        if any(len(own.intersection(term.variables)) > 1 for term in self._subjects.model.recipe.terms):
            return False
        changes = self._changes(subject, step)
        return bool((np.ptp(changes, axis=1) <= 1e-7 * np.abs(changes).max(axis=1)).all())

    def questions(self, subject: Subject, step: Step | None, overall: bool) -> Iterator[Question]:
        """With `overall`, one for each level or number, with everything else as it is in each row."""
        groups, averaged = ([Setting()], True) if overall else self.groups(subject)
        if subject.levels is not None:
            base, *others = _each(subject.levels)
            for given in groups:
                before = given.fixing(subject, base)
                for other in others:
                    names = base.spelled_at(0), other.spelled_at(0)
                    yield Question(subject, (before, given.fixing(subject, other)), given, averaged, levels=names)
        elif subject.is_season:
            yield from (self._trough_to_peak(subject, given, averaged) for given in groups)
        else:
            step, typical = step or self.default_step(subject), self._typical(subject)
            straight = overall or self.is_straight(subject, step)
            # A number with two values has nowhere to step from but the lower.
            switch = self._is_switch(subject)
            flips = switch and step == Step(1.0) and typical.kind == "number" and self.extent(subject) == (0, 1)
            starts = _each(typical)[:1] if switch else [None] if straight else _each(typical)
            for given, start in product(groups, starts):
                before = given if start is None else given.fixing(subject, start)
                pair = before, before._replace(stepped=(subject, step))
                yield Question(subject, pair, given, averaged, step, None if straight else start, flips=flips)

    def along(self, subject: Subject, given: Setting, values: Values) -> Floats:
        """The recipe's columns at each of these values."""
        rows = self.one_row.take(np.zeros(len(values.data), dtype=np.int64))
        moved = given.applied(self._subjects, rows).holding({subject.name: values})
        return self._subjects.model.recipe.matrix(moved)

    def _changes(self, subject: Subject, step: Step) -> Floats:
        """What a step does to each column of its variables, from the value in each probed row."""
        subjects, rows = self._subjects, self._probed
        # Others that share a variable with it are moderators, and take one value at a time.
        alike = tuple((other, self._typical(other).take(slice(-1, None))) for other in self._sharing(subject))
        before, after = (Setting(alike, stepped).applied(subjects, rows) for stepped in (None, (subject, step)))

        def columns(block: Block) -> Floats:
            found = (subjects.model.evaluator(v.base, block).data ** v.power for v in subject.variables)
            return np.column_stack(list(found)).T

        return columns(after) - columns(before)

    def _sharing(self, subject: Subject) -> list[Subject]:
        own = set(subject.variables)
        return [other for other in self._subjects.moderators(subject) if own.intersection(other.variables)]

    def _is_switch(self, subject: Subject) -> bool:
        values = self._subjects.values(subject, self._drawn).data
        return bool(np.isin(values, self.extent(subject)).all())

    def _typical(self, subject: Subject) -> Values:
        """A category's levels, or a number's low, middle and high values."""
        if subject.levels is not None:
            return subject.levels
        values = self._subjects.values(subject, self._drawn)
        data = np.sort(values.data[~values.absent])
        chosen = np.unique(data[np.rint(np.array(_SHARES) * (len(data) - 1)).astype(np.intp)])
        if len(chosen) < len(_SHARES):
            distinct = np.unique(data)
            chosen = np.unique(distinct[[0, len(distinct) // 2, -1]])
        elif values.kind == "number":  # shortened, to a hundredth of their spread
            chosen = np.round(chosen, 2 - math.floor(math.log10(np.diff(chosen).min()))).clip(data[0], data[-1])
        return Values(values.kind, chosen, values.levels, values.ranks)

    def _trough_to_peak(self, subject: Subject, given: Setting, averaged: bool) -> Question:
        model, (time, period, *_) = self._subjects.model, subject.expr.children
        length, first = model.evaluator.constant(period), model.recipe.sightings[time]
        times = Values(first.kind, first.extent.low + np.arange(_PHASES) * length / _PHASES)
        rows = self.one_row.take(np.zeros(_PHASES, dtype=np.int64)).holding({time.name: times})  # type: ignore[attr-defined]
        waves = model.evaluator(subject.expr, rows)
        linear = self.along(subject, given, waves) @ model.estimate.solved.coefficients
        ends = np.array([np.argmin(linear), np.argmax(linear)])
        trough, peak = (given.fixing(subject, wave) for wave in _each(waves.take(ends)))
        moments = times.take(ends)
        moments = moments._replace(
            data=np.round(moments.data, 0 if length > (3 if first.kind == "date" else 20) else 2)
        )
        names = f"its trough (as at {moments.spelled_at(0)})", f"its peak (as at {moments.spelled_at(1)})"
        return Question(subject, (trough, peak), given, averaged, levels=names)


def _each(values: Values) -> list[Values]:
    return [values.take(slice(at, at + 1)) for at in range(len(values.data))]
