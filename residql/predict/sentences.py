"""Effects in plain words. They say what goes with what, and never what causes it."""

import math
from typing import NamedTuple

from residql.predict.contrasts import Difference, Setting
from residql.predict.questions import Question
from residql.predict.turning import Turn
from residql.tables.values import Kind, Values, spelled
from residql.words import listing, number

_CENTRES = {"mean": "mean", "median": "median", "robust": "typical"}


class Wording(NamedTuple):
    response: str
    estimand: str
    level: float
    percent: bool

    def effect(self, question: Question, found: Difference, kind: Kind, averaged: bool) -> str:
        change, places = _change(question, kind), [given_text(question.given)]
        if question.at:
            places.append(f"{question.subject.name} starts at {_spelled(question.at)}")
        where = f"Where {listing(filter(None, places))}, " if any(places) else ""
        if math.isnan(found.estimate):
            return f"{where}{change} has no estimate: the model cannot predict that change with the rest held fixed."
        outcome = f"a {self._centre} that is {self._amount(found.estimate)}{' on average' * averaged}"
        return f"{where}{change} goes with {outcome}{self._interval(found)}."

    def turn(self, name: str, kind: Kind, given: Setting, turn: Turn, highest: bool) -> str:
        def shown(value: float) -> str:
            if kind == "date":
                return spelled(kind, float(round(value)))
            ratio = abs(value) / width if (width := turn.high - turn.low) > 0 else 0
            return number(value, 2 + round(math.log10(ratio)) if 100 < ratio < math.inf else 4)

        lead = f"Where {given_text(given)}, the" if given.fixed else "The"
        text = f"{lead} {self._centre} turns at a {'peak' if highest else 'trough'} where {name} is {shown(turn.at)}"
        if not turn.clear:
            return f"{text}, though these rows do not clearly show that it turns."
        known = math.isfinite(turn.low)
        return f"{text} ({self._level} about {shown(turn.low)} to {shown(turn.high)})." if known else f"{text}."

    @property
    def _centre(self) -> str:
        return f"{_CENTRES[self.estimand]} {self.response}"

    @property
    def _level(self) -> str:
        return f"{100 * self.level:g}% interval"

    def _size(self, value: float) -> str:
        return number(abs(value), 3) + "%" * self.percent

    def _amount(self, value: float) -> str:
        return f"{self._size(value)} {'lower' if value < 0 else 'higher'}"

    def _interval(self, found: Difference) -> str:
        if math.isnan(found.low):
            return ""
        if found.low < 0 < found.high:
            return f" ({self._level} {self._amount(found.low)} to {self._amount(found.high)}, so it may be either)"
        near, far = sorted(found[1:], key=abs)
        return f" ({self._level} {self._size(near)} to {self._size(far)})"


def given_text(given: Setting) -> str | None:
    return listing(f"{subject.name} is {_spelled(value)}" for subject, value in given.fixed) or None


def _spelled(value: Values) -> str:
    return f"{value.data[0]:.12g}" if value.kind == "number" else value.spelled_at(0)


def _change(question: Question, kind: Kind) -> str:
    name, step = question.subject.name, question.step
    if question.levels:
        base, level = question.levels
        return f"{name} {'at' if question.subject.is_season else 'being'} {level} rather than {base}"
    if question.flips:
        return f"{name} being 1 rather than 0"
    assert step is not None
    size = f"{abs(step.size):.12g}"
    if kind == "date":
        return f"{name} being {size} day{'s' * (size != '1')} {'later' if step.size > 0 else 'earlier'}"
    return f"{size}{'%' * step.percent} {'more' if step.size > 0 else 'less'} {name}"
