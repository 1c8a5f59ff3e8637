"""Each predictor's effect, as a number, an interval and a sentence."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from residql.errors import ResidqlError
from residql.formula.resolve import columns_in
from residql.model.model import Model
from residql.predict.contrasts import Difference, Step, average_differences, column_changes, linear_differences
from residql.predict.curve import typical_rows
from residql.predict.predictor import Predictor, predictor_of
from residql.predict.questions import Question, Questioner
from residql.predict.response import response_notes
from residql.predict.sentences import Wording, given_text
from residql.predict.settings import inputs_of
from residql.predict.smeared import logged
from residql.predict.subjects import Subject, Subjects
from residql.predict.turning import turns
from residql.syntax.expressions import Name, walk
from residql.syntax.printer import quoted_name
from residql.tables.table import Table
from residql.tables.values import Kind
from residql.words import listing, number

_MOST_WORK = 2e9  # cells of the design, over all the settings; past it, averages are over a sample
_LEAST_ROWS = 100


class Effect(NamedTuple):
    variable: str
    level: str | None  # a category's own; for a number, the group in which the effect holds
    base: str | None  # the level that it is compared with
    at: float | str | None  # where the step starts; or else the value of the one number that the effect depends on
    given: str | None  # all that it depends on, in words
    step: float | None
    step_unit: str | None
    effect: float
    unit: str
    conf_low: float
    conf_high: float
    sentence: str


class TurningPoint(NamedTuple):
    variable: str
    given: str | None
    shape: str  # "peak" or "trough"
    at: float  # a date counts days from 1970
    conf_low: float
    conf_high: float
    sentence: str


@dataclass(frozen=True)
class Explanation:
    response: str
    estimand: str
    method: str | None  # of smearing
    level: float
    effects: tuple[Effect, ...]
    turning_points: tuple[TurningPoint, ...]
    notes: tuple[str, ...] = field(repr=False)


def explain(
    model: Model, column: str | None = None, step: Step | None = None, in_units: bool = False, level: float = 0.95
) -> Explanation:
    """`column` is the table's own name for one predictor. `in_units` asks for average differences in means."""
    with np.errstate(all="ignore"):
        return _Explainer(model, column, in_units, level).explanation(step)


class _Explainer:
    def __init__(self, model: Model, column: str | None, in_units: bool, level: float) -> None:
        self._subjects, self._in_units, self._level = Subjects(model, column), in_units, level
        self._model, self._asker = self._subjects.model, Questioner(self._subjects)
        self._chosen = self._subjects.all if column is None else self._behind(column)
        self._fitted = predictor_of(model, mean=in_units, as_typed=True, ranges=False)
        log = logged(model.scale)
        # Only the log of the response itself makes effects proportional: that of y + 1 does not.
        proportional = log and log.floor == 0 and model.response.extent.low >= 0 and not in_units
        self._growth = log.growth if log and proportional else None
        self._wording = Wording(model.response.name, self._fitted.estimand, level, self._growth is not None)
        self._notes: list[str] = []

    def explanation(self, step: Step | None) -> Explanation:
        chosen = self._chosen if step is None else [self._stepped(step)]
        asked = [q for subject in chosen for q in self._asker.questions(subject, step, self._in_units)]
        by_rows = bool(self._model.scale.bends) and self._growth is None
        found = [] if not asked else self._averaged(asked) if by_rows else self._exact(asked)
        effects = tuple(self._effect(q, difference, by_rows) for q, difference in zip(asked, found, strict=True))
        turning = tuple(point for subject in chosen for point in self._turning_points(subject))
        fitted, notes = self._fitted, (*self._general_notes(asked, by_rows), *response_notes(self._model))
        return Explanation(self._wording.response, fitted.estimand, fitted.method, self._level, effects, turning, notes)

    def _behind(self, column: str) -> list[Subject]:
        """The column itself first, and whatever else is made from it, such as its month or its lag."""
        model, subjects = self._model, self._subjects.all
        found = [s for s in subjects if column in inputs_of(model, columns_in(s.expr), [column])]
        if not found:
            names = listing(inputs_of(model, model.recipe.predictors), "or")
            raise ResidqlError(f"`{column}` is not a predictor in this model", f"explain {names}" if names else None)
        return sorted(found, key=lambda subject: subject.expr != Name(column))

    def _stepped(self, step: Step) -> Subject:
        subject = next((s for s in self._chosen if s.levels is None and not s.is_season), self._chosen[0])
        if subject.levels is not None or subject.is_season:
            raise ResidqlError(f"`{subject.name}` is not a number in this model, so it takes no step", "leave out `by`")
        if step.percent and self._kind(subject) == "date":
            raise ResidqlError(
                f"`{subject.name}` is a date, so a percentage has no meaning", "give days, as in `by 30`"
            )
        return subject

    def _kind(self, subject: Subject) -> Kind:
        return self._subjects.values(subject, self._asker.one_row).kind

    def _rows(self, settings: int) -> Table:
        model, predictor = self._model, self._fitted
        most = max(int(_MOST_WORK / (settings * (model.recipe.width + 10))), _LEAST_ROWS)
        if model.n <= most:
            return model.rows
        self._notes.append("Averages are over a sample of the fitted rows, spread evenly along the fitted values.")
        return typical_rows(predictor, most)

    def _exact(self, asked: Sequence[Question]) -> list[Difference]:
        """Where the response is as it stands or logged, an effect is a contrast of the coefficients."""
        model, averaged = self._model, np.array([question.averaged for question in asked])
        changes = np.empty((len(asked), model.recipe.width))
        for flag in set(averaged.tolist()):
            pairs = [question.pair for question in asked if question.averaged == flag]
            rows = self._rows(2 * len(pairs)) if flag else self._asker.one_row
            changes[averaged == flag] = column_changes(self._subjects, pairs, rows)
        linear = np.array(linear_differences(model, changes, self._level))
        if self._growth is None:
            found = linear / model.scale.slope(np.ones(1))
        else:
            found = 100 * np.expm1(self._growth * linear)
        return [Difference(row[0], *sorted(row[1:])) for row in found.tolist()]

    def _averaged(self, asked: Sequence[Question]) -> list[Difference]:
        self._refuse_unheld_spread(self._fitted)
        predictor, pairs = replace(self._fitted, model=self._model), [question.pair for question in asked]
        alike = np.array([[not question.averaged] for question in asked])
        changes = np.where(alike, column_changes(self._subjects, pairs, self._asker.one_row), 0)
        shifts = changes[:, self._model.estimate.solved.solution.kept]
        return average_differences(self._subjects, predictor, pairs, self._rows(2 * len(pairs)), self._level, shifts)

    def _refuse_unheld_spread(self, predictor: Predictor) -> None:
        """The estimator's own variance reads the table's columns, and would not follow a held expression."""
        recipe = self._model.spread_recipe
        if predictor.smearing and recipe:
            used = {node for variable in recipe.variables for node in walk(variable.base)}
            for subject in self._subjects.all:
                if subject.expr in used and not isinstance(subject.expr, Name) and not subject.name.startswith("lag("):
                    message = f"the variance depends on `{subject.name}`, which cannot be moved apart from its columns"
                    raise ResidqlError(message, "`derive` it as a column, and fit with that")

    def _effect(self, question: Question, found: Difference, by_rows: bool) -> Effect:
        subject, step, fixed = question.subject, question.step, question.given.fixed
        groups = [value.spelled_at(0) for other, value in fixed if other.levels is not None]
        numbers = [value for other, value in fixed if other.levels is None]
        base, level = question.levels or (None, ", ".join(groups) or None)
        if subject.is_season:
            base, level = "trough", "peak"
        at = question.at or (numbers[0] if len(numbers) == 1 else None)
        found = Difference(*(value if math.isfinite(value) else math.nan for value in found))
        return Effect(
            subject.name,
            level,
            base,
            at and (float(at.data[0]) if at.kind == "number" else at.spelled_at(0)),
            given_text(question.given),
            step and step.size,
            step and ("percent" if step.percent else "units"),
            found.estimate,
            "percent" if self._wording.percent else "units",
            found.low,
            found.high,
            self._wording.effect(question, found, self._kind(subject), by_rows or question.averaged),
        )

    def _turning_points(self, subject: Subject) -> Iterator[TurningPoint]:
        asker, kind = self._asker, self._kind(subject)
        if subject.levels is not None or subject.is_season or self._in_units or kind == "text":
            return
        if asker.is_straight(subject, asker.default_step(subject)):
            return
        groups, averaged = asker.groups(subject)
        for given in () if averaged else groups:
            for turn in turns(self._model, asker, subject, kind, given, self._level):
                highest = turn.peak == self._model.scale.increasing
                sentence = self._wording.turn(subject.name, kind, given, turn, highest)
                limits = (turn.low, turn.high) if turn.clear else (math.nan, math.nan)
                shape = "peak" if highest else "trough"
                yield TurningPoint(subject.name, given_text(given), shape, turn.at, *limits, sentence)

    def _general_notes(self, asked: Sequence[Question], by_rows: bool) -> Iterator[str]:
        smearing = self._fitted.smearing
        yield from filter(None, [smearing.warning, smearing.reason] if smearing else [])
        if not asked:
            yield "This model has no predictors, so there are no effects."
            return
        if len(self._subjects.all) > 1:
            yield "Each effect holds the other predictors fixed."
        if by_rows or any(question.averaged for question in asked):
            yield "An effect on average is averaged over the fitted rows, since it differs among them."
        if self._fitted.estimand != "mean":
            yield 'For average differences in means, add `with unit = "units"`.'
        if self._model.exact:
            yield "The fit is exact, so there are no intervals."
        for subject, step in {q.subject.name: (q.subject, q.step) for q in asked if q.step}.values():
            low, high = self._asker.extent(subject)
            if step and not step.percent and abs(step.size) > high - low > 0:
                smaller = number(10.0 ** math.floor(math.log10((high - low) / 2)))
                way = f": try `explain {quoted_name(subject.name)} by {smaller}`" * isinstance(subject.expr, Name)
                yield f"The step is wider than the whole fitted range of {subject.name}, so it extrapolates{way}."
        yield from self._notes
