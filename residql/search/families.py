"""Whether the response calls for another family of model, or for an offset, and the specs that would give it one."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from residql.engine.arrays import Floats, Integers
from residql.engine.clock import checkpoint
from residql.engine.distributions import chi_squared_upper
from residql.engine.lazy import cached
from residql.errors import ResidqlError
from residql.model.family import Poisson
from residql.model.fit import fit
from residql.model.model import Model
from residql.model.spec import ModelSpec
from residql.search.auxiliary import Gain
from residql.search.edits import adding, call
from residql.search.evidence import Evidence, evidence_of
from residql.search.link import by_likelihood, linear_of, settled
from residql.search.rows import Cases, Explanatory
from residql.search.significance import CLEAR
from residql.syntax.expressions import Binary, Call, Expr, Name, Number, number_node
from residql.tables.clock import Clock

LIMIT_MATTERS = 0.1  # of the rows
DISPERSION_MATTERS = 1.5
_ZEROS_MATTER = 0.03  # of the rows, beyond those expected
_EXPOSURE_MATTERS = 0.1  # of the residual variance
_NEAR_ONE = 0.3  # for an exposure's slope
_SMALL_COUNT = 10
_TRIAL_ROWS = 2000


class Limit(NamedTuple):
    word: str
    value: float
    position: int  # of a row that sits on it
    share: float


class Zeros(NamedTuple):
    seen: float  # shares of the rows
    expected: float
    statistic: float  # a normal score
    p_value: float

    @property
    def size(self) -> float:
        """As a multiple of the least excess that matters."""
        return (self.seen - self.expected) / _ZEROS_MATTER


class Dispersion(NamedTuple):
    ratio: float  # of the variance to the family's, with the curves and products allowed for
    p_value: float
    grows: bool  # whether a variance that rises with the mean's square suits the counts as well as a multiple of it


class Exposure(NamedTuple):
    predictor: Explanatory
    slope: float  # of its log
    gain: Gain
    p_value: float  # allowing for every column tried
    spec: ModelSpec


def refitted(cases: Cases, spec: ModelSpec, clock: Clock | None = None) -> Model | None:
    """On these cases' rows; None if it cannot be fitted. A sample holds only a two-part model's amounts."""
    table = replace(cases.table, clock=clock) if clock else cases.table
    if cases.model.chance and cases.is_sample and spec.estimator and spec.estimator.function == "two_part":
        spec = replace(spec, estimator=call("gamma") if spec.estimator.arguments else None)
        table = table.restricted(*cases.model.filters)
    try:
        return fit(spec, table, cases.model.functions)
    except ResidqlError:
        checkpoint()  # running out of time is no fault of the spec
        return None


class Families:
    """Nothing is computed until it is asked for."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence, self._cases, self._model = evidence, evidence.cases, evidence.cases.model
        self._spec, self._family = self._model.spec, self._model.family

    @cached
    def tally(self) -> tuple[Floats, Integers]:
        """The response's distinct values, less any codes for a missing one, and how often each occurs."""
        keep = self._cases.drawn.copy()
        for code in self._evidence.codes:
            keep[code.positions] = False
        return np.unique(self._cases.response[keep], return_counts=True)

    @cached
    def is_yes_or_no(self) -> bool:
        return self._family.is_normal and len(self.tally[0]) == 2 and self._cases.size >= 8

    def for_yes_or_no(self) -> Iterator[ModelSpec]:
        spec, values, response = self._spec, self.tally[0], self._model.response.expr
        event = response if values.tolist() == [0, 1] else call("I", Binary("=", response, number_node(values[1])))
        logistic = replace(spec, formula=replace(spec.formula, left=event)).using(call("logistic"))
        if spec.estimator and spec.estimator.function == "random":
            logistic = logistic.using(call("cluster", *spec.estimator.arguments))
        yield logistic

    @cached
    def limits(self) -> list[Limit]:
        """Ends of the response's range that hold far more rows than the values beside them do; the fuller first."""
        (values, counts), cases, found = self.tally, self._cases, []
        for word, at, beside in (("floor", 0, counts[1:6]), ("cap", -1, counts[-6:-1])):
            if len(counts) > 5 and counts[at] >= max(5, 0.02 * cases.size, 3 * beside.max()):
                position = int(np.argmax(cases.response == values[at]))
                if cases.fitted.observed[position] not in self._family.support:
                    found.append(Limit(word, float(values[at]), position, counts[at] / counts.sum()))
        return sorted(found, key=lambda limit: -limit.share)

    @cached
    def limit_cure(self) -> ModelSpec | None:
        """Where a floor or a cap holds rows enough to matter."""
        matters = self.limits and self.limits[0].share >= LIMIT_MATTERS
        return next(self.for_limits(), None) if matters else None

    def for_limits(self) -> Iterator[ModelSpec]:
        """Shares of trials are binomial, and small counts Poisson. Otherwise the likeliest account comes first."""
        spec, values = self._spec, self.tally[0]
        if spec.estimator_name not in (None, "censored"):
            return
        yield from self._as_shares()
        counts = not (values % 1).any() and np.median(self._cases.response[self._cases.response > 0]) <= _SMALL_COUNT
        at_zero = [limit.value for limit in self.limits] == [0] and values[0] == 0
        if at_zero and counts:
            yield from self.for_counts()
        names = {"floor": "low", "cap": "high"}
        bounds: list[Expr] = [Binary("=", Name(names[own.word]), number_node(own.value)) for own in self.limits]
        bounds += spec.estimator.arguments if spec.estimator else ()
        censored = spec.using(Call("censored", tuple(sorted(bounds, key=lambda own: own.children[0] != Name("low")))))
        yield from self._likeliest_first([censored, *(self.two_parts() if at_zero else ())])
        if at_zero and not counts:
            yield from self.for_counts()

    @cached
    def shares(self) -> ModelSpec | None:
        """A logistic model, where a straight line through shares of trials clearly bends or fans."""
        evidence = self._evidence
        bends = any(own.concern == "linearity" and own.p_value < CLEAR["linearity"] for own in evidence.features)
        if (
            self._spec.estimator
            or self._model.scale.steps
            or not (bends or evidence.spread.p_value < CLEAR["variance"])
        ):
            return None
        return next((spec for spec in self._as_shares() if refitted(self._cases.thinned(_TRIAL_ROWS), spec)), None)

    def _as_shares(self) -> Iterator[ModelSpec]:
        """Of a response that is written as one count over another."""
        ratio, values = self._model.response.expr, self.tally[0]
        ratio = ratio.arguments[0] if isinstance(ratio, Call) and ratio.function == "I" else ratio
        is_share = isinstance(ratio, Binary) and ratio.operator == "/" and values[0] >= 0 and values[-1] <= 1
        if is_share and not any((self._cases.values(own).data % 1).any() for own in ratio.children):
            yield (
                (self._untransformed() if self._model.scale.steps else self._spec)
                .weighted(ratio.children[1])
                .using(call("logistic"))
            )

    def _untransformed(self) -> ModelSpec:
        return replace(self._spec, formula=replace(self._spec.formula, left=self._model.response.expr))

    def for_counts(self) -> Iterator[ModelSpec]:
        if self._model.response.extent.low == 0 and self._spec.estimator is None:
            yield self._untransformed().using(call("poisson"), self._spec.errors or call("hc3"))

    def two_parts(self) -> list[ModelSpec]:
        plain = self._untransformed()
        logged = replace(plain, formula=replace(plain.formula, left=call("log", plain.formula.left)))
        return [logged.using(call("two_part")), plain.using(call("two_part", Name("gamma")))]

    def _likeliest_first(self, specs: list[ModelSpec]) -> list[ModelSpec]:
        """By BIC, which is in the response's own units. Those that cannot be fitted are left out."""
        cases = self._cases.thinned(max(_TRIAL_ROWS, 10 * len(self._cases.x)))
        price = np.log(cases.size) / 2
        fits = {spec: model for spec in specs if (model := refitted(cases, spec))}
        return sorted(fits, key=lambda spec: np.nan_to_num(price * fits[spec].parameters - fits[spec].log_likelihood))

    @cached
    def _is_count(self) -> bool:
        return self._family.name == "negbin" or (isinstance(self._family, Poisson) and self._family.whole)

    @cached
    def zeros(self) -> Zeros | None:
        """Of counts, against those that the fitted distribution gives."""
        cases = self._cases
        if not self._is_count or self.tally[0][0] > 0:
            return None
        linear, drawn = linear_of(cases, self._evidence.fit), cases.drawn
        chances = self._family.cumulative(np.zeros(len(linear)), linear, cases.spread)[1][drawn]
        seen = np.count_nonzero(cases.response[drawn] == 0)
        statistic = float((seen - chances.sum() - 0.5) / np.sqrt(chances @ (1 - chances) + 0.25))
        return Zeros(seen / cases.size, float(chances.mean()), statistic, float(special.ndtr(-statistic)))

    def for_zeros(self) -> Iterator[ModelSpec]:
        """More spread brings more zeros, so `negbin` comes first where it gives enough of them."""
        cases = self._cases.thinned(max(_TRIAL_ROWS, 10 * len(self._cases.x)))
        for spec in self.for_dispersion():
            if model := refitted(cases, spec):
                rows = model.sample.fitted
                chances = model.family.cumulative(0 * rows.linear, rows.linear, model.spread(rows.block))[1]
                if np.mean(rows.observed == 0) - chances.mean() < _ZEROS_MATTER:
                    yield spec
        yield from self.two_parts()[::-1]

    @cached
    def dispersion(self) -> Dispersion | None:
        """Pearson's statistic, for a family whose mean sets its variance."""
        cases, plain = self._cases, self._evidence.fit.scaled(None).whitened(None)
        if cases.is_binary or not (self._is_count or self._family.name == "binomial") or plain.df < 1:
            return None
        ratio = (plain.sigma * self._model.sigma) ** 2
        # Small means give the squared residuals a long tail, and so fewer degrees of freedom in effect.
        squares = (plain.residual[plain.keep] / plain.sigma) ** 2
        df = plain.df * 2 / max(float(squares.var()), 2.0)
        grows = self._family.name == "poisson" and ratio > 1 and self._suits_negbin(linear_of(cases, plain))
        return Dispersion(ratio, chi_squared_upper(ratio * df, df), grows)

    def _suits_negbin(self, linear: Floats) -> bool:
        """Compares two negative binomials, each at its likeliest: Cameron and Trivedi's (1986) NB2 and NB1."""
        cases = self._cases
        exposure = (self._model.sigma / cases.spread[cases.drawn]) ** 2
        y, mean = np.rint(cases.response[cases.drawn] * exposure), np.exp(linear[cases.drawn]) * exposure
        y, mean = (own[:: 1 + len(own) // _TRIAL_ROWS] for own in (y, mean))
        excess = np.geomspace(0.05, 4, 24)[:, None] * max(self._model.sigma**2 - 1, 0.1)

        def likeliest(theta: Floats) -> float:
            ways = special.gammaln(y + theta) - special.gammaln(theta)
            return float((ways - theta * np.log1p(mean / theta) - y * np.log1p(theta / mean)).sum(axis=1).max())

        return likeliest(np.exp(np.log(mean).mean()) / excess) > likeliest(mean / excess) - 4

    def for_dispersion(self) -> Iterator[ModelSpec]:
        if self._family.name == "poisson" and not (self.tally[0] % 1).any():
            yield self._spec.using(call("negbin"))

    @cached
    def exposure(self) -> Exposure | None:
        """An unused column to which counts are proportional. It may be 0 only where they are."""
        cases, model, y = self._cases, self._model, self._cases.response
        if model.recipe.offsets or self._spec.weights:
            return None
        if self._family.name not in ("poisson", "negbin"):
            return self._exposure_as_counts()
        amounts = [own for own in cases.unused if own.kind == "number" and own.distinct > 1 and own.values.min() >= 0]
        amounts = [own for own in amounts if not y[own.values == 0].any() and np.ptp(own.values[own.values > 0])]
        found = filter(None, (self._as_exposure(own, len(amounts)) for own in amounts))
        return max(found, key=lambda own: own.gain.share, default=None)

    def _exposure_as_counts(self) -> Exposure | None:
        """Of small counts that are fitted by least squares, where a column that bounds them explains much."""
        cases, y = self._cases, self._cases.response
        if self._spec.estimator or (y % 1).any() or not 0 <= y.min() <= _SMALL_COUNT / 2 or self.is_yes_or_no:
            return None
        bounds = (own for own in cases.unused if own.kind == "number" and np.median(own.values / (y + 1)) > 2)
        if not any(self._evidence.raw.gain(cases.whitened(own.contrasts)).net_share > 0.3 for own in bounds):
            return None
        counted = self._untransformed().using(call("poisson"), self._spec.errors or call("hc3"))
        model = refitted(cases, counted)
        return Families(evidence_of(model)).exposure if model else None

    def _as_exposure(self, column: Explanatory, searched: int) -> Exposure | None:
        cases, spec, exposed = self._cases, self._spec, column.values > 0
        base = self._evidence.raw.keeping(cases.drawn & exposed)
        logs = np.log(np.where(exposed, column.values, np.median(column.values[exposed])))
        block = cases.weighted(logs[None, :] - logs.mean())
        gain = by_likelihood(cases, base, block, base.gain(block))
        if gain.p_value * searched >= CLEAR["omitted"] or gain.net_share < _EXPOSURE_MATTERS * cases.information:
            return None
        wider = settled(cases, base.plus(block))
        slope = float(wider.coefficients[-1]) * self._model.sigma
        # A column that tells the counts better than their own noise allows is made from them.
        is_copy = self._is_count and wider.sigma * self._model.sigma < 0.6
        assert column.expr is not None
        if abs(slope - 1) > _NEAR_ONE or is_copy or not cases.complete(column.expr):
            return None
        if cases.extent(column.expr).low <= 0:
            positive: Expr = Binary(">", column.expr, Number(0.0))
            spec = replace(spec, where=Binary("and", spec.where, positive) if spec.where else positive)
        revised = adding(spec, call("offset", call("log", column.expr)))
        return Exposure(column, slope, gain, gain.p_value * searched, revised)
