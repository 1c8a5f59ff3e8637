"""Each predictor's effect, as a number, an interval and a sentence."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby, product
from typing import NamedTuple

import numpy as np

from residql.engine.clock import checkpoint
from residql.engine.distributions import t_multiplier
from residql.errors import ResidqlError
from residql.formula.response import layers
from residql.formula.terms import label
from residql.model.model import Model
from residql.predict.effects.changes import Change, average_changes, common_changes, is_censored, is_linear
from residql.predict.effects.comparisons import (
    Comparison,
    comparisons,
    default_increment,
    is_straight,
    moderator_values,
)
from residql.predict.effects.counterfactuals import Increment
from residql.predict.effects.covariates import Covariate, Covariates
from residql.predict.effects.population import Population
from residql.predict.effects.sentences import (
    Interval,
    Unit,
    Wording,
    centre_of,
    given_text,
    is_chance,
    on_odds,
    on_parts,
)
from residql.predict.effects.smeared_changes import limits_of_change
from residql.predict.effects.summaries import summary_of
from residql.predict.effects.turning import turns
from residql.predict.predictor import predictor_of
from residql.predict.quantities import on_few_clusters
from residql.predict.response import response_notes
from residql.predict.settings import inputs_of
from residql.predict.smeared import logged
from residql.syntax.expressions import Binary, Name
from residql.syntax.printer import quoted_name, quoted_text
from residql.words import listing, number

_NONE = Interval(math.nan, math.nan, math.nan)


class Effect(NamedTuple):
    variable: str
    level: str | None  # a category's own; for a number, the group in which the effect holds
    base: str | None  # the level that it is compared with
    at: float | str | None  # where the step starts; or else the value of the one number that the effect depends on
    given: str | None  # all that it depends on, in words
    group: str | None  # of `by`
    step: float | None
    step_unit: str | None
    effect: float
    unit: Unit
    conf_low: float
    conf_high: float
    odds_ratio: float
    odds_ratio_low: float
    odds_ratio_high: float
    through_chance: float  # the two parts of a two-part model's effect
    through_amount: float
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
    is_chance: bool = field(repr=False)
    notes: tuple[str, ...] = field(repr=False)


def explain(
    model: Model,
    column: str | None = None,
    step: Increment | None = None,
    in_units: bool = False,
    level: float = 0.95,
    population: Population | None = None,
) -> Explanation:
    """`column` is the table's own name for one predictor. `in_units` asks for average differences in means."""
    with np.errstate(all="ignore"):
        return _Explainer(population or Population(model), column, in_units, level).explanation(step)


def learn_effects(model: Model, averages: bool = True) -> None:
    """Leaves in `model.smearings` all that `explain` reads of the rows, unless it is given a step or other rows."""
    covariates = Covariates(model)
    exposures = [own.name for own in covariates.all if not own.terms]
    for column, in_units in product([None, *exposures] if averages else [], (False, True)):
        with suppress(ResidqlError):
            explain(model, column, in_units=in_units)
        checkpoint()
    numbers = (
        model.table.columns[name] for name in (*model.recipe.predictors, *inputs_of(model, model.recipe.predictors))
    )
    for expr in (
        *(own.expr for own in covariates.all if own.levels is None),
        *(Name(own.name) for own in numbers if own.kind != "text"),
    ):
        summary_of(model, expr)


class _Explainer:
    def __init__(self, population: Population, column: str | None, in_units: bool, level: float) -> None:
        model = self._model = population.model
        self._population, self._in_units, self._level = population, in_units, level
        self._covariates = covariates = Covariates(model, column)
        estimated = [own for own in covariates.all if own.terms and not covariates.is_absorbed(own.expr)]
        self._chosen = estimated if column is None else covariates.made_from(column)
        self._predictor = predictor_of(model, mean=in_units, as_typed=True, ranges=False)
        log = None if in_units or model.chance or is_censored(model) else logged(model.scale)
        # Only the log of the response itself makes effects proportional: that of y + 1 does not.
        self._growth = log.growth if log and log.floor == 0 and model.response.extent.low >= 0 else None
        self._by_rows = self._growth is None and not is_linear(model)
        self._response, self._scaling = _as_scaled(model)
        unit: Unit = "percent" if self._growth else "points" if is_chance(model) and not in_units else "units"
        self._wording = Wording(centre_of(model, self._predictor.estimand, self._response), level, unit)

    def explanation(self, step: Increment | None) -> Explanation:
        population, predictor = self._population, self._predictor
        chosen, overall = self._chosen if step is None else [self._stepped(step)], self._in_units or population.is_part
        asked = [own for covariate in chosen for own in comparisons(self._covariates, covariate, step, overall)]
        groups = list(zip(population.places(), population.levels(), strict=True))
        changes = self._changes(asked, step)
        cells = list(zip(product(asked, groups), changes, strict=True))
        effects = tuple(self._effect(comparison, *group, change) for (comparison, group), change in cells)
        turning = () if overall or self._model.chance else tuple(p for own in chosen for p in self._turning_points(own))
        lost = {own.covariate.name: own.covariate for (own, _), change in cells if math.isnan(change.linear)}
        few = on_few_clusters(self._model.covariance, (change.linear_df for change in changes))
        notes = (*self._notes(asked), *self._on_interactions(lost.values()), *few, *response_notes(self._model))
        estimand, method, chance = predictor.estimand, predictor.method, is_chance(self._model)
        return Explanation(self._response, estimand, method, self._level, effects, turning, chance, notes)

    def _stepped(self, step: Increment) -> Covariate:
        found = next((own for own in self._chosen if own.levels is None and not own.is_season), self._chosen[0])
        if found.levels is not None or found.is_season:
            raise ResidqlError(f"`{found.name}` is not a number in this model, so it takes no step", "leave out `by`")
        if step.percent and self._covariates.summary(found).typical.kind == "date":
            raise ResidqlError(f"`{found.name}` is a date, so a percentage has no meaning", "give days, as in `by 30`")
        return found

    def _changes(self, asked: Sequence[Comparison], step: Increment | None) -> list[Change]:
        """Averages of the default steps over all the fitted rows are kept with the model, which may outlive them."""
        population, count = self._population, self._population.group_count
        known: dict[tuple[str, str], tuple[Change, ...]] = {}
        if step is None and population.table is None and not population.groups:
            known = self._model.smearings.setdefault("effects", {})
        kind = "units" if self._in_units else "default"
        by_name = {name: list(own) for name, own in groupby(asked, lambda own: own.covariate.name)}
        averaged = {name for name, own in by_name.items() if self._by_rows or own[0].varies}

        def is_known(name: str) -> bool:
            return len(known.get((kind, name), ())) == len(by_name[name]) * count

        if lacking := [name for name in by_name if name in averaged and not is_known(name)]:
            pairs = [own.pair for name in lacking for own in by_name[name]]
            found = iter(
                average_changes(self._covariates, pairs, population, self._predictor if self._by_rows else None)
            )
            known |= {(kind, name): tuple(next(found) for _ in range(len(by_name[name]) * count)) for name in lacking}
        common = iter(
            common_changes(self._covariates, [own.pair for own in asked if own.covariate.name not in averaged])
        )
        changes = list[Change]()
        for name, own in by_name.items():
            changes += known[kind, name] if name in averaged else [same for _ in own for same in [next(common)] * count]
        return changes

    def _interval(self, comparison: Comparison, change: Change, linear: Interval) -> Interval:
        model = self._model
        if self._growth:
            found = 100 * np.expm1(self._growth * np.array(linear))
        elif not self._by_rows:
            found = self._scaling * np.array(linear) / model.scale.slope(np.ones(1))
        else:
            multiplier = t_multiplier(self._level, change.df)
            centre = np.array([change.response])
            found = np.concatenate(
                [centre, *limits_of_change(self._predictor, centre, multiplier * np.array([change.error]))]
            )
            if model.response.transform.bends and self._predictor.inverts and not comparison.varies:
                # An inverted fit moves the way that its linear predictor does, so its change is that shift times a
                # factor of one sign. With the factor's error on the log scale, a steep inverse hides no direction.
                in_shift = multiplier * change.shared_error / np.float64(change.linear)
                in_factor, sides = (
                    multiplier * change.error / np.float64(change.response) - in_shift,
                    np.array([0, -1, 1]),
                )
                ends = change.response * (1 + sides * in_shift) * np.exp(sides * in_factor)
                found = ends if np.isfinite(ends).all() and (ends[1] - ends[0]) * (ends[2] - ends[0]) <= 0 else found
            found = found * (100 if self._wording.unit == "points" else self._scaling)
        estimate, *limits = np.where(np.isfinite(found), found, np.nan).tolist()
        return Interval(estimate, *sorted(limits))

    def _effect(self, comparison: Comparison, place: str, levels: list[str], change: Change) -> Effect:
        covariate, step, fixed = comparison.covariate, comparison.increment, comparison.given.fixed
        reach = float(t_multiplier(self._level, change.linear_df)) * change.linear_error
        linear = Interval(change.linear, change.linear - reach, change.linear + reach)
        found, kind = self._interval(comparison, change, linear), self._covariates.summary(covariate).typical.kind
        why = change.why or ("it is too large to compute" if math.isnan(found.estimate) else None)
        said = [self._wording.effect(comparison, kind, place, found, why, self._by_rows or comparison.varies)]
        odds, parts = _NONE, (math.nan, math.nan)
        if is_chance(self._model) and not math.isnan(found.estimate):
            odds = Interval(*np.exp(linear).tolist())
            said.append(on_odds(change.before, change.before + change.response, odds))
        if self._model.chance and not math.isnan(found.estimate):
            parts = self._scaling * change.through_chance, self._scaling * (change.response - change.through_chance)
            said.append(on_parts(*parts))
        groups = [*levels, *(value.spelled_at(0) for other, value in fixed if other.levels is not None)]
        numbers = [value for other, value in fixed if other.levels is None]
        base, level = (
            ("trough", "peak") if covariate.is_season else comparison.levels or (None, ", ".join(groups) or None)
        )
        at = comparison.at or (numbers[0] if len(numbers) == 1 else None)
        return Effect(
            covariate.name,
            level,
            base,
            at and (float(at.data[0]) if at.kind == "number" else at.spelled_at(0)),
            given_text(comparison.given) or place or None,
            ", ".join(levels) or None,
            step and step.size,
            step and ("percent" if step.percent else "units"),
            found.estimate,
            self._wording.unit,
            found.low,
            found.high,
            *odds,
            *parts,
            " ".join(said),
        )

    def _turning_points(self, covariate: Covariate) -> Iterator[TurningPoint]:
        covariates, kind = self._covariates, self._covariates.summary(covariate).typical.kind
        if covariate.levels is not None or covariate.is_season or kind == "text":
            return
        if is_straight(covariates, covariate, default_increment(covariates, covariate)):
            return
        groups, varies = moderator_values(covariates, covariate)
        for given in () if varies else groups:
            for turn in turns(covariates, covariate, given, self._level):
                highest = turn.peak == self._model.scale.increasing
                sentence = self._wording.turn(covariate.name, kind, given, turn, highest)
                limits = (turn.low, turn.high) if turn.clear else (math.nan, math.nan)
                shape = "peak" if highest else "trough"
                yield TurningPoint(covariate.name, given_text(given), shape, turn.at, *limits, sentence)

    def _on_interactions(self, lost: Iterable[Covariate]) -> Iterator[str]:
        """In a difference in differences, the absorbed effects take in both parts and leave only their product."""
        model = self._model
        kept, terms = set(model.estimate.solved.solution.kept.tolist()), model.recipe.terms
        crossed = [terms[at] for own in lost for at in own.terms if len(terms[at].variables) > 1]
        names = [model.recipe.names[at] for term in crossed for at in range(term.start, term.stop) if at in kept]
        if names and model.spec.absorbed:
            yield f"The interaction does have an estimate: see `estimate coef({quoted_text(names[0])})`."

    def _notes(self, asked: Sequence[Comparison]) -> Iterator[str]:
        smearing, population = self._predictor.smearing, self._population
        yield from filter(None, [smearing.warning, smearing.reason] if smearing else [])
        if not asked:
            yield "This model has no predictors, so there are no effects."
            return
        if self._model.spec.absorbed:
            absorbed = listing(map(label, self._model.spec.absorbed))
            yield f"Each effect holds the other predictors fixed, and compares rows within {absorbed}."
        elif len(self._covariates.all) > 1:
            yield "Each effect holds the other predictors fixed."
        if self._by_rows or any(own.varies for own in asked):
            yield f"An effect on average is averaged over {population.described}, since it differs among them."
            yield from population.notes()
        elif population.is_part:
            yield "The model gives each of these effects one size in every row; an interaction would let it differ."
        if is_censored(self._model):
            yield "These are effects on the response as it is recorded. The coefficients are those on the latent one."
        if self._predictor.estimand != "mean":
            yield 'For average differences in means, add `with unit = "units"`.'
        for covariate, step in {own.covariate.name: (own.covariate, own.increment) for own in asked}.values():
            typical, low, high, two_valued = self._covariates.summary(covariate)
            if not step or step.percent or not high > low:
                continue
            # Where the response bends, a step that takes most rows far from the rest says little of any of them.
            width = float(np.ptp(typical.data)) if self._by_rows and not two_valued else high - low
            if abs(step.size) > width > 0:
                smaller = number(10.0 ** math.floor(math.log10(width / 2)))
                way = f": try `explain {quoted_name(covariate.name)} by {smaller}`" * isinstance(covariate.expr, Name)
                span = "the whole fitted range" if abs(step.size) > high - low else "the usual range"
                yield f"The step is wider than {span} of {covariate.name}, so it extrapolates{way}."


def _as_scaled(model: Model) -> tuple[str, float]:
    """The response with any scaling that the user wrote, as in `deaths / pop * 10000`, and that factor."""
    response, nested = model.response, layers(model.spec.formula.left, model.evaluator)
    outward = nested[: nested.index(response.expr)][::-1] if response.expr in nested else []
    expr, factor, steps = response.expr, 1.0, list(response.transform.steps)
    for layer in (own for own in outward if getattr(own, "function", None) != "I"):
        if not (isinstance(layer, Binary) and steps and steps[0].kind == "affine"):
            break
        scale, shift = steps.pop(0).parameters
        if shift or scale < 0:  # part of a transform, and no change of units
            return response.name, 1.0
        expr, factor = layer, factor * scale
    return label(expr), factor
