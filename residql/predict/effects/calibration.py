"""The value of a predictor at which the fit gives a response, with the limits of inverse prediction (Fieller 1954)."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from residql import limits
from residql.engine.arrays import Floats, Integers, Mask
from residql.engine.clock import checkpoint
from residql.errors import ResidqlError
from residql.model.model import Model
from residql.predict.effects.covariates import Covariates
from residql.predict.effects.sentences import Interval, Wording, centre_of, is_chance, spelled_apart, spelled_value
from residql.predict.effects.summaries import summary_of
from residql.predict.prediction import left_out
from residql.predict.predictor import Predicted, Predictor
from residql.predict.response import response_notes
from residql.predict.settings import ReferenceGrid, grid_block
from residql.syntax.expressions import Name
from residql.syntax.printer import quoted_name, quoted_text
from residql.tables.rows import Rows
from residql.tables.values import Kind, Values
from residql.words import listing, number

_NEAR = 0.5  # how far past each end of the fitted range a solution is sought, in widths of that range
_POINTS, _SPLITS, _ROUNDS = 801, 16, 12
_FAR = np.geomspace(1, 1e6, 60)


@dataclass(frozen=True)
class Solutions:
    response: str
    variable: str
    estimand: str
    level: float
    rows: Rows
    notes: tuple[str, ...] = field(repr=False)


def solve(predictor: Predictor, column: str, targets: Floats, given: ReferenceGrid, level: float) -> Solutions:
    """`given` has the other predictors' values, for each target."""
    model = predictor.model
    kind = model.table.columns[column].kind
    _refuse_unsolvable(predictor, column, given)
    limits.enforce(len(targets) * _POINTS, 10 * limits.GRID_ROWS, "this search has {} points", "give fewer values")
    _, low, high, _ = summary_of(model, Name(column))
    near = low - _NEAR * (high - low), high + _NEAR * (high - low)
    outward = [near[0] - (high - low) * _FAR / 10, near[1] + (high - low) * _FAR / 10]
    # A logged predictor does most of its changing close to zero.
    towards_zero = [np.geomspace(low * 1e-6, high, _POINTS // 2)] if low > 0 else []
    grid = np.unique(np.concatenate([np.linspace(*near, _POINTS), *outward, *towards_zero]))
    search = _Search(predictor, column, kind, targets, given, level)
    wording, records = Wording(centre_of(model, predictor.estimand), level), []
    for case, target in enumerate(targets.tolist()):
        place = listing(f"{name} is {spelled_value(own.take(slice(case, case + 1)))}" for name, own in given.items())
        lead, found = wording.subject(place), search.solutions(case, grid, near)
        for own in found:
            answer = _answer(own, kind, wording, search.why(case, own), (low, high))
            records.append((case, *own, f"{lead} is {target:.12g} where {column} is {answer}"))
        if not found:
            none = f"{lead} is not {target:.12g} at any {column} in or near its fitted range"
            records.append((case, math.nan, math.nan, math.nan, f"{none}: {search.why_none(case, grid, near)}."))
    cases, estimates, lows, highs, sentences = zip(*records, strict=True)
    figures = {"estimate": estimates, "conf_low": lows, "conf_high": highs, "target": targets[list(cases)]}
    columns = {
        "row": np.arange(1, len(cases) + 1),
        **{name: np.array(own) for name, own in figures.items()},
        "sentence": sentences,
    }
    others = [own.take(np.array(cases)).series(name + "_input" * (name in columns)) for name, own in given.items()]
    rows = Rows.of(pl.DataFrame(columns, nan_to_null=True).with_columns(others))
    band = "the interval for the chance" if is_chance(model) else "the range for one new value"
    notes = [f"The limits are where {band} reaches the target.", *filter(None, [predictor.ranges.note(model)])]
    return Solutions(model.response.name, column, predictor.estimand, level, rows, (*notes, *response_notes(model)))


class _Search:
    def __init__(
        self, predictor: Predictor, column: str, kind: Kind, targets: Floats, given: ReferenceGrid, level: float
    ) -> None:
        self._predictor, self._column, self._kind = predictor, column, kind
        self._targets, self._given, self._level = targets, given, level

    def solutions(self, case: int, grid: Floats, near: tuple[float, float]) -> list[Interval]:
        target, found = self._targets[case], self._at(case, grid)
        gap, reached = found.estimate - target, self._reaches(case, found)
        within = (grid >= near[0]) & (grid <= near[1]) & np.isfinite(gap)
        starts: Integers = np.flatnonzero(((gap[:-1] > 0) != (gap[1:] > 0)) & within[:-1] & within[1:])
        if not len(starts):
            return []
        is_above = gap[starts, None] > 0
        roots = _edge(
            lambda x: (self._at(case, x).estimate.reshape(x.shape) > target) == is_above, grid[starts], grid[starts + 1]
        )
        at_roots = self._at(case, roots)
        has_limits = self._reaches(case, at_roots)
        # The fit also changes sides at a jump or a pole, without passing through the target.
        is_root = np.abs(at_roots.estimate - target) <= 1e-6 * np.abs(gap[starts] - gap[starts + 1])
        solutions = []
        for at in np.flatnonzero(is_root).tolist():
            sides = slice(starts[at], None, -1), slice(starts[at] + 1, None)
            ends = [
                self._limit(case, roots[at], grid[side], reached[side]) if has_limits[at] else math.nan
                for side in sides
            ]
            solutions.append(Interval(float(roots[at]), *ends))
        return solutions

    def _limit(self, case: int, root: float, outwards: Floats, reached: Mask) -> float:
        """Where the range first leaves the target, on the way out from a solution."""
        if reached.all():
            return math.nan
        first = int(np.argmin(reached))
        inner, outer = np.append(root, outwards)[first : first + 2, None]
        return float(_edge(lambda x: self._reaches(case, self._at(case, x)).reshape(x.shape), inner, outer)[0])

    def why(self, case: int, solution: Interval) -> str | None:
        """It has no limits, if there is no range at it."""
        found = self._at(case, np.array([solution.estimate]))
        if self._reaches(case, found)[0]:
            return None
        said = (own.text for own in found.remarks if own.kind == "limits" and own.rows[0])
        return next(said, "the range for one new value there does not hold the target")

    def why_none(self, case: int, grid: Floats, near: tuple[float, float]) -> str:
        found = self._at(case, grid[(grid >= near[0]) & (grid <= near[1])])
        if np.isnan(found.estimate).all():
            return listing(found.reasons, most=3)
        return f"there it runs from {number(np.nanmin(found.estimate))} to {number(np.nanmax(found.estimate))}"

    def _at(self, case: int, x: Floats) -> Predicted:
        checkpoint()
        every = np.full(x.size, case)
        grid = {
            self._column: Values(self._kind, x.ravel()),
            **{name: own.take(every) for name, own in self._given.items()},
        }
        return self._predictor(grid_block(self._predictor.model, grid), self._level)

    def _reaches(self, case: int, found: Predicted) -> Mask:
        """A yes-or-no outcome has no range worth inverting, so the chance's interval stands in."""
        target, chance = self._targets[case], is_chance(self._predictor.model)
        low, high = (found.conf_low, found.conf_high) if chance else (found.pred_low, found.pred_high)
        return ~((low > target) | (high < target) | (np.isnan(low) & np.isnan(high)))


def _edge(holds: Callable[[Floats], Mask], inside: Floats, outside: Floats) -> Floats:
    """Where each condition stops holding, on the way from a point where it does to one where it does not."""
    every = np.arange(len(inside))
    for _ in range(_ROUNDS):
        points = np.linspace(inside, outside, _SPLITS + 1, axis=1)
        held = holds(points)
        held[:, 0], held[:, -1] = True, False
        first = np.argmin(held, axis=1)
        inside, outside = points[every, first - 1], points[every, first]
    return (inside + outside) / 2


def _answer(found: Interval, kind: Kind, wording: Wording, why: str | None, fitted: tuple[float, float]) -> str:
    estimate, low, high = spelled_apart(kind, found)
    reach = {
        (True, True): f"{wording.interval} {low} to {high}",
        (True, False): f"{wording.interval} {low} or more",
        (False, True): f"{wording.interval} {high} or less",
        (False, False): f"no interval: {why or 'the rows rule out no value'}",
    }[math.isfinite(found.low), math.isfinite(found.high)]
    beyond = abs(2 * found.estimate - sum(fitted)) > (fitted[1] - fitted[0]) * (1 + 1e-9)
    return f"{estimate} ({reach}){', which is outside its fitted range' * beyond}."


def _refuse_unsolvable(predictor: Predictor, column: str, given: ReferenceGrid) -> None:
    model = predictor.model
    covariates = Covariates(model, column).made_from(column)
    if model.table.columns[column].kind not in ("number", "date") or all(own.levels for own in covariates):
        hint = f"`contrast {quoted_name(column)}` compares its levels"
        raise ResidqlError(f"`{column}` is a category in this model, so there is nothing to solve for", hint)
    if lacking := left_out(predictor, [*given, column]):
        if model.response.name in lacking:
            message = f"the fit reads earlier values of {model.response.name}, so no one `{column}` gives a response"
            raise ResidqlError(message, "`forecast N on TABLE` tries values of it")
        values = ", ".join(f"{quoted_name(name)} = {_example(model, name)}" for name in lacking[:10])
        raise ResidqlError(f"the answer depends on {listing(lacking)}", f"add values to `at`, such as `, {values}`")


def _example(model: Model, column: str) -> str:
    typical = summary_of(model, Name(column)).typical
    middle = spelled_value(typical.take(slice(0 if typical.kind == "text" else (len(typical.data) - 1) // 2, None)))
    return quoted_text(middle) if typical.kind in ("text", "date") else middle
