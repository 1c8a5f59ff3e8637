"""Answers in plain words. They say what goes with what, and never what causes it."""

import math
from typing import Literal, NamedTuple

from residql.model.model import Fit
from residql.predict.effects.comparisons import Comparison
from residql.predict.effects.counterfactuals import Counterfactual
from residql.predict.effects.turning import Turn
from residql.tables.values import Kind, Values, spelled
from residql.words import listing, number

Unit = Literal["units", "percent", "points"]
_CENTRES = {"mean": "mean", "median": "median", "robust": "typical"}


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float


class Wording(NamedTuple):
    centre: str  # such as "mean cost"
    level: float
    unit: Unit = "units"

    @classmethod
    def of_means(cls, fit: Fit, estimand: str, level: float) -> "Wording":
        return cls(centre_of(fit, estimand), level, "points" if is_chance(fit) else "units")

    def in_unit(self, *found: float) -> Interval:
        """From the response's own units."""
        return Interval(*(own * (100 if self.unit == "points" else 1) for own in found))

    def value(self, value: float) -> str:
        return f"{number(100 * value)}%" if self.unit == "points" else number(value)

    def effect(
        self, comparison: Comparison, kind: Kind, place: str, found: Interval, why: str | None, averaged: bool
    ) -> str:
        name = comparison.covariate.name
        start = comparison.at and f"{name} starts at {spelled_value(comparison.at)}"
        where = listing(filter(None, [place, given_text(comparison.given), start]))
        change = f"Where {where}, " * bool(where) + _change(comparison, kind)
        if math.isnan(found.estimate):
            return f"{change} has no estimate: {why}."
        return f"{change} goes with a {self.centre} that is {self.difference(found, why, ' on average' * averaged)}."

    def subject(self, place: str | None) -> str:
        """Such as "Where sex is F, the mean cost"."""
        return f"Where {place}, the {self.centre}" if place else f"The {self.centre}"

    def difference(self, found: Interval, why: str | None, after: str = "") -> str:
        """Such as "3 higher (95% interval 1 to 5)". `after` comes before the bracket."""
        amount = self._amount(found.estimate, " percentage points" * (self.unit == "points")) + after
        if why or not found.low < found.high:
            return amount + f" (no interval: {why})" * bool(why)
        if found.low < 0 < found.high:
            ends = f"{self._amount(found.low)} to {self._amount(found.high)}"
            return f"{amount} ({self.interval} {ends}, so it may be either)"
        near, far = sorted(found[1:], key=abs)
        return f"{amount} ({self.interval} {self._size(near)} to {self._size(far)})"

    def turn(self, name: str, kind: Kind, given: Counterfactual, turn: Turn, highest: bool) -> str:
        at, low, high = spelled_apart(kind, Interval(turn.at, turn.low, turn.high))
        text = f"{self.subject(given_text(given))} turns at a {'peak' if highest else 'trough'} where {name} is {at}"
        if not turn.clear:
            return f"{text}, though these rows do not clearly show that it turns."
        return f"{text} ({self.interval} about {low} to {high})." if math.isfinite(turn.low) else f"{text}."

    @property
    def interval(self) -> str:
        return f"{100 * self.level:g}% interval"

    def _size(self, value: float) -> str:
        return number(abs(value), 3) + "%" * (self.unit == "percent")

    def _amount(self, value: float, unit: str = "") -> str:
        return f"{self._size(value)}{unit} {'lower' if value < 0 else 'higher'}"


def is_chance(fit: Fit) -> bool:
    return fit.family.name == "binomial"


def centre_of(fit: Fit, estimand: str, response: str | None = None) -> str:
    return f"{'chance of' if is_chance(fit) else _CENTRES[estimand]} {response or fit.response.name}"


def on_odds(before: float, after: float, ratio: Interval) -> str:
    limits = f" ({number(ratio.low, 3)} to {number(ratio.high, 3)})" * (ratio.low < ratio.high)
    chances = f"The chance goes from {number(100 * before, 3)}% to {number(100 * after, 3)}%"
    return f"{chances}, and the odds ratio is {number(ratio.estimate, 3)}{limits}."


def on_parts(through_chance: float, through_amount: float) -> str:
    chance, amount = ("+" * (part > 0) + number(part, 3) for part in (through_chance, through_amount))
    return f"That is {chance} through the chance of a positive amount, and {amount} through its size."


def given_text(given: Counterfactual) -> str | None:
    return listing(f"{covariate.name} is {spelled_value(value)}" for covariate, value in given.fixed) or None


def spelled_value(value: Values) -> str:
    return f"{value.data[0]:.12g}" if value.kind == "number" else value.spelled_at(0)


def spelled_apart(kind: Kind, found: Interval) -> list[str]:
    """With enough digits to tell the limits apart."""
    ratio = abs(found.estimate) / width if (width := found.high - found.low) > 0 else 0
    digits = 2 + round(math.log10(ratio)) if 100 < ratio < math.inf else 4
    is_date = [kind == "date" and abs(value) < 700_000 for value in found]
    return [
        spelled(kind, float(round(v))) if dated else number(v, digits) for v, dated in zip(found, is_date, strict=True)
    ]


def _change(comparison: Comparison, kind: Kind) -> str:
    name, step = comparison.covariate.name, comparison.increment
    if comparison.levels:
        base, level = comparison.levels
        return f"{name} {'at' if comparison.covariate.is_season else 'being'} {level} rather than {base}"
    if comparison.flips:
        return f"{name} being 1 rather than 0"
    assert step is not None
    size = f"{abs(step.size):.12g}"
    if kind == "date":
        return f"{name} being {size} day{'s' * (size != '1')} {'later' if step.size > 0 else 'earlier'}"
    return f"{size}{'%' * step.percent} {'more' if step.size > 0 else 'less'} {name}"
