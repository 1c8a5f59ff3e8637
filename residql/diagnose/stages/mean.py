"""Searches for what the mean lacks: a bend in one predictor, or the product of two."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import special

from residql.diagnose.predictors import Predictor
from residql.diagnose.subject import Subject
from residql.diagnose.thresholds import CLEAR, SUGGESTIVE
from residql.diagnose.working import Gain, Working
from residql.engine.arrays import Floats, Mask
from residql.engine.influence import largest
from residql.engine.lazy import cached
from residql.engine.splines import NaturalSpline

_MOST_FEATURES = 8
_SHORTLIST = 3
_ENTERS_AT = 0.012
_LEAST_SHARE = 0.005
_MOST_LEVELS = 12
_MOST_CROSSED = 120
_BINS = 12
_STRAY = 0.8  # of the range of the other rows


class Feature(NamedTuple):
    """A bend if it has one predictor, and an interaction if two."""

    predictors: tuple[Predictor, ...]
    tested: Floats
    columns: Floats  # what is fitted to allow for it: for a clear bend, more than was tested
    gain: Gain
    searched: float  # how many such tests it was the best of
    before_products: float = 0.0  # a bend's share with the interactions left out

    @property
    def share(self) -> float:
        return max(self.gain.net_share, self.before_products)

    @property
    def concern(self) -> str:
        return "linearity" if len(self.predictors) == 1 else "interaction"

    @property
    def p_value(self) -> float:
        return min(self.gain.p_value * self.searched, 1.0)

    @property
    def strength(self) -> tuple[float, float]:
        """Orders features, even where their p-values underflow."""
        return -self.p_value / CLEAR[self.concern], self.gain.net_share


class Mean(NamedTuple):
    features: tuple[Feature, ...]
    rejected: tuple[Feature, ...]  # the candidates of the last step
    fit: Working  # with the features


class MeanSearch:
    """Forward selection. It keeps each candidate's columns, since it is run again under new weights."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._blocks: dict[Predictor, tuple[Floats, list[slice]]] = {}
        self.bendable = [predictor for predictor in subject.numbers if predictor.distinct > 2]
        self.crossable = [p for p in subject.predictors if len(p.levels) <= _MOST_LEVELS]

    def __call__(self, base: Working) -> Mean:
        features: list[Feature] = []
        fit = base
        while True:
            taken = {feature.predictors for feature in features}
            candidates = [*self._bends(fit, taken), *self._products(fit, taken)]
            worthy = [c for c in candidates if c.gain.net_share > _LEAST_SHARE and self._enters(c, fit)]
            if not worthy or len(features) == _MOST_FEATURES or fit.sse < 1e-16 * base.sse:
                break
            features.append(self._widened(fit, max(worthy, key=lambda feature: feature.strength)))
            fit = fit.plus(features[-1].columns)
        return Mean(_each_given_the_rest(base, features), tuple(candidates), fit)

    def _enters(self, feature: Feature, fit: Working) -> bool:
        """Rows set aside at a predictor's end may be the tip of a curve, so there a hint of one is enough."""
        if feature.p_value < _ENTERS_AT:
            return True
        aside = self._subject.drawn & ~fit.keep
        if feature.gain.p_value > SUGGESTIVE or not aside.any():
            return False
        return all(p.levels or _at_a_tip(p, aside, fit.keep) for p in feature.predictors)

    def bend(self, fit: Working, predictor: Predictor, searched: int = 1) -> Feature:
        block, parts = self._block(predictor)
        part, gain = min(zip(parts, fit.gains(block, parts), strict=True), key=_simplest_good)
        columns = gain.axes @ block[part]
        return Feature((predictor,), columns, columns, gain, searched * len(parts) ** 0.8)

    def product(self, fit: Working, first: Predictor, second: Predictor, searched: int = 1) -> Feature:
        block = self._subject.weighted((first.contrasts[:, None] * second.contrasts).reshape(-1, len(first.values)))
        gain = fit.gain(block)
        columns = gain.axes @ block
        return Feature((first, second), columns, columns, gain, searched)

    def _block(self, predictor: Predictor) -> tuple[Floats, list[slice]]:
        """A square; a log where the predictor has a long tail; and those with a spline."""
        if predictor not in self._blocks:
            z, spare = predictor.standard, self._subject.size - len(self._subject.x)
            rows = [z * z]
            if predictor.ordered[0] > 0 and predictor.ordered[-1] > 20 * predictor.ordered[0] and rows[0] @ z > len(z):
                rows.append(np.log(predictor.values))
            parts = [slice(at, at + 1) for at in range(len(rows))]
            if spare >= 8 and predictor.distinct > 3:
                df = 3 if spare < 25 else 4 if spare < 60 else 6 if spare < 300 else 8
                rows += list(_spline(predictor, np.linspace(0, 1, df + 1)))
                parts.append(slice(None))
            self._blocks[predictor] = self._subject.weighted(np.array(rows)), parts
        return self._blocks[predictor]

    def _widened(self, fit: Working, feature: Feature) -> Feature:
        """A clear bend is followed closely, into its tails, lest what is left of it pass for some other fault."""
        if feature.concern != "linearity" or feature.p_value >= CLEAR["linearity"] or fit.df < 20:
            return feature
        (predictor,) = feature.predictors
        block = self._block(predictor)[0]
        if fit.df < 60 and fit.size == self._subject.size and fit.plus(feature.tested).gain(block).p_value > 0.1:
            return feature
        if fit.df >= 60:
            reach = -special.ndtri(0.5 / fit.size)
            shares = special.ndtr(np.linspace(-reach, reach, int(min(2.2 * fit.size**0.25, 20))))
            block = np.concatenate([block, self._subject.weighted(_spline(predictor, shares))])
        return feature._replace(columns=fit.gain(block).axes @ block)

    def _bends(self, fit: Working, taken: set[tuple[Predictor, ...]]) -> Iterator[Feature]:
        left = [predictor for predictor in self.bendable if (predictor,) not in taken]
        if len(left) > _SHORTLIST:
            pull, weight = self._pull(fit)
            hints = np.array([_hint_of_bend(predictor, pull, weight) for predictor in left])
            left = [left[at] for at in largest(hints, _SHORTLIST)]
        return (self.bend(fit, predictor, len(self.bendable)) for predictor in left)

    def _products(self, fit: Working, taken: set[tuple[Predictor, ...]]) -> Iterator[Feature]:
        pairs = self.pairs
        chosen: Sequence[int] = range(len(pairs))
        if len(pairs) > _SHORTLIST:
            (rows, squares, starts), (pull, weight) = self._stacked, self._pull(fit)
            scores = ((rows * pull) @ rows.T) ** 2 / ((squares * weight) @ squares.T + 1e-300) / fit.sigma**2 - 2
            hints = np.add.reduceat(np.add.reduceat(scores, starts), starts, axis=1)
            chosen = largest(hints[tuple(np.array(pairs).T)], _SHORTLIST).tolist()
        for at in chosen:
            first, second = (self.crossable[position] for position in pairs[at])
            if (first, second) not in taken and len(first.contrasts) * len(second.contrasts) < fit.df / 2:
                yield self.product(fit, first, second, len(pairs))

    @cached
    def pairs(self) -> list[tuple[int, int]]:
        """Positions in `crossable` of predictors that come from different columns and are not yet crossed."""
        terms = self._subject.model.recipe.terms
        crossed = {frozenset(v.base for v in term.variables) for term in terms if len(term.variables) == 2}
        return [
            (i, j)
            for (i, first), (j, second) in combinations(enumerate(self.crossable[:_MOST_CROSSED]), 2)
            if first.columns != second.columns and not (crossed and frozenset([first.expr, second.expr]) in crossed)
        ]

    @cached
    def _stacked(self) -> tuple[Floats, Floats, list[int]]:
        blocks = [predictor.contrasts for predictor in self.crossable[:_MOST_CROSSED]]
        rows = np.concatenate(blocks)
        return rows, rows * rows, np.cumsum([0, *map(len, blocks[:-1])]).tolist()

    def _pull(self, fit: Working) -> tuple[Floats, Floats]:
        """Each row's weighted residual and weight, for rough scores that need no projection."""
        root = fit.masked(self._subject.weighted(np.ones(len(fit.keep)) if fit.scale is None else 1 / fit.scale))
        return root * fit.residual, root * root


def _at_a_tip(predictor: Predictor, aside: Mask, keep: Mask) -> bool:
    """A row far beyond all the others is no evidence of a curve, since any curve could be bent to meet it."""
    kept, values = predictor.values[keep], predictor.values[aside]
    low, high = kept.min(), kept.max()
    beyond = np.maximum(low - values, values - high)
    if beyond.max() > 0 and beyond[beyond > 0].min() > _STRAY * (high - low):
        return False
    return bool((np.abs(predictor.ranks[aside] - 0.5) > 0.44).any())


def _spline(predictor: Predictor, shares: Floats) -> Floats:
    knots = np.unique(predictor.quantiles(shares))
    if len(knots) < len(shares):  # ties have swallowed some knots
        distinct = np.unique(predictor.ordered)
        knots = np.unique(distinct[np.rint(shares * (len(distinct) - 1)).astype(np.int64)])
    return NaturalSpline(knots).basis(predictor.values).T


def _simplest_good(tested: tuple[slice, Gain]) -> tuple[float, float]:
    return tested[1].p_value, -tested[1].net_share


def _hint_of_bend(predictor: Predictor, pull: Floats, weight: Floats) -> float:
    bins = (predictor.ranks * _BINS).astype(np.int64)
    steps = np.bincount(bins, pull) ** 2 / (np.bincount(bins, weight) + 1e-300)
    square = predictor.standard**2 - 1
    return float(steps.sum() + 2 * (square @ pull) ** 2 / ((square * square) @ weight + 1e-300))


def _each_given_the_rest(base: Working, features: list[Feature]) -> tuple[Feature, ...]:
    """An early choice may only have stood in for a later one. A bend that is real is sized ahead of any product."""
    retested = []
    for feature in features:
        others = [other for other in features if other is not feature]
        if feature is not features[-1]:
            rest = base.plus(*(other.columns for other in others))
            if rest.sse > 1e-16 * base.sse:
                feature = feature._replace(gain=rest.gain(feature.tested))
        bends = [other.columns for other in others if other.concern == "linearity"]
        if feature.concern == "linearity" and len(bends) < len(others) and feature.p_value < CLEAR["linearity"]:
            feature = feature._replace(before_products=base.plus(*bends).gain(feature.tested).net_share)
        retested.append(feature)
    return tuple(retested)
