"""Forward selection of what the mean lacks: a bend in one predictor, or the product of two."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from residql.engine.arrays import Floats, Integers, Mask
from residql.engine.influence import largest
from residql.engine.lazy import cached
from residql.engine.splines import NaturalSpline
from residql.search.auxiliary import Auxiliary, Gain
from residql.search.link import by_likelihood, settled
from residql.search.rows import Cases, Explanatory, predictor_of
from residql.search.significance import CLEAR

_MOST_FEATURES = 8  # that are allowed for; any left are still among the candidates
_SHORTLIST = 3  # of the candidates that a rough score ranks first, so many are tested exactly
_ENTERS_AT, _LEAST_SHARE = 0.012, 0.005
_FEW_LEVELS = 12  # past this, a category is handled by sums within levels, not by columns


class Feature(NamedTuple):
    """A bend if it has one predictor, and an interaction if two."""

    predictors: tuple[Explanatory, ...]
    tested: Floats
    columns: Floats  # what is fitted to allow for it: for a clear bend, more than was tested
    gain: Gain
    searched: float  # how many such tests it was the best of
    by_level: bool = False  # whether `tested` is one column that stands for many fitted ones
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
    fit: Auxiliary  # with the features


class MeanSearch:
    """Keeps each candidate's columns, since it is run again under new weights."""

    def __init__(self, cases: Cases) -> None:
        self._cases = cases
        self._blocks: dict[Explanatory, tuple[Floats, list[slice]]] = {}
        self._bendable = [own for own in cases.numbers if len(np.unique(own.values[:20])) > 2 or own.distinct > 2]

    def __call__(self, base: Auxiliary) -> Mean:
        features: list[Feature] = []
        fit = base
        while True:
            taken = {feature.predictors for feature in features}
            candidates = [*self._bends(fit, taken), *self._products(fit, taken)]
            least = _LEAST_SHARE * self._cases.information
            worthy = [own for own in candidates if own.gain.net_share > least and own.p_value < _ENTERS_AT]
            if not worthy or len(features) == _MOST_FEATURES or fit.sse < 1e-14 * base.sse:
                return Mean(_each_given_the_rest(self._cases, base, features), tuple(candidates), fit)
            features.append(self._widened(fit, max(worthy, key=lambda feature: feature.strength)))
            fit = settled(self._cases, fit.plus(features[-1].columns))

    def bend(self, fit: Auxiliary, predictor: Explanatory, searched: int = 1) -> Feature:
        """The best of a square, a log, a spline and, where values are replicated, a mean for each value."""
        block, parts = self._block(predictor)
        looks = searched * len(parts) ** 0.8  # the forms overlap, so each is less than a further look
        part, gain = min(
            zip(parts, fit.gains(block, parts), strict=True), key=lambda own: (own[1].p_value, -own[1].net_share)
        )
        columns = gain.axes @ block[part]
        found = Feature((predictor,), columns, columns, by_likelihood(self._cases, fit, columns, gain), looks)
        replicated = max(min(fit.size / 2, 25), fit.size / 10)  # many small cells test the errors' shape, not a curve
        if self._cases.numbers == (predictor,) and len(block) + 2 < predictor.distinct <= replicated:
            lack_of_fit = self._by_level(fit, (predictor,), predictor.codes, np.ones(len(fit.keep)), 2 * looks)
            if lack_of_fit.p_value < min(found.p_value, CLEAR["linearity"]) and found.p_value > _ENTERS_AT:
                return lack_of_fit
        return found

    def product(self, fit: Auxiliary, first: Explanatory, second: Explanatory, searched: int = 1) -> Feature:
        few, many = sorted((first, second), key=lambda predictor: len(predictor.levels))
        if max(len(few.levels) - 1, 1) * len(many.levels) > 3 * _FEW_LEVELS or len(many.levels) > _FEW_LEVELS:
            if not few.levels:
                return self._by_level(fit, (first, second), many.codes, few.standard, searched)
            cells = np.unique(many.codes * len(few.levels) + few.codes, return_inverse=True)[1]
            return self._by_level(fit, (first, second), cells, np.ones(len(cells)), searched)
        block = self._cases.whitened((first.contrasts[:, None] * second.contrasts).reshape(-1, len(first.values)))
        gain = fit.gain(block)
        columns = gain.axes @ block
        return Feature((first, second), columns, columns, by_likelihood(self._cases, fit, columns, gain), searched)

    def _by_level(
        self, fit: Auxiliary, predictors: tuple[Explanatory, ...], codes: Integers, column: Floats, searched: float
    ) -> Feature:
        roots = self._cases.root_weights
        gain = fit.gain_by_level(codes, column if roots is None else column * roots)
        columns = self._cases.whitened(gain.axes[:, codes] * column)
        checked = by_likelihood(self._cases, fit, columns, gain)
        return Feature(predictors, columns, columns, min(gain, checked, key=lambda own: own.share), searched, True)

    def _block(self, predictor: Explanatory) -> tuple[Floats, list[slice]]:
        """A square; a log where the predictor has a long tail; and those with a spline."""
        if predictor not in self._blocks:
            z, spare = predictor.standard, self._cases.size - len(self._cases.x)
            rows = [z * z]
            if predictor.ordered[0] > 0 and predictor.ordered[-1] > 20 * predictor.ordered[0] and rows[0] @ z > len(z):
                rows.append(np.log(predictor.values))
            parts = [slice(at, at + 1) for at in range(len(rows))]
            if spare >= 8 and predictor.distinct > 3:
                df = 3 if spare < 25 else 4 if spare < 60 else 6 if spare < 300 else 8
                rows += list(spline_columns(predictor, np.linspace(0, 1, df + 1)))
                parts.append(slice(None))
            self._blocks[predictor] = self._cases.whitened(np.array(rows)), parts
        return self._blocks[predictor]

    def _widened(self, fit: Auxiliary, feature: Feature) -> Feature:
        """A clear bend is followed closely, into its tails, lest what is left of it pass for some other fault."""
        if feature.concern != "linearity" or feature.p_value >= CLEAR["linearity"] or fit.df < 20 or feature.by_level:
            return feature
        (predictor,) = feature.predictors
        block = self._block(predictor)[0]
        if fit.df >= 60:
            reach = -special.ndtri(0.5 / fit.size)
            shares = special.ndtr(np.linspace(-reach, reach, int(min(2.2 * fit.size**0.25, 20))))
            block = np.concatenate([block, self._cases.whitened(spline_columns(predictor, shares))])
        elif fit.size == self._cases.size and fit.plus(feature.tested).gain(block).p_value > 0.1:
            return feature
        return feature._replace(columns=fit.gain(block).axes @ block)

    def _bends(self, fit: Auxiliary, taken: set[tuple[Explanatory, ...]]) -> Iterator[Feature]:
        left = [predictor for predictor in self._bendable if (predictor,) not in taken]
        if len(left) > _SHORTLIST:
            pull, weight = fit.score_terms(self._cases.root_weights)
            scores = np.array([_bend_score(predictor, pull, weight) for predictor in left])
            left = [left[at] for at in _shortlist(scores, _SHORTLIST, fit.size * self._cases.information)]
        return (self.bend(fit, predictor, len(self._bendable)) for predictor in left)

    def _products(self, fit: Auxiliary, taken: set[tuple[Explanatory, ...]]) -> Iterator[Feature]:
        predictors, pairs = self._cases.predictors, np.argwhere(self.crossable)
        searched = len(pairs)
        if searched > _SHORTLIST:
            scores = self._product_scores(fit)[self.crossable]
            pairs = pairs[_shortlist(scores, _SHORTLIST + len(taken), fit.size * self._cases.information)]
        fresh = [pair for i, j in pairs.tolist() if (pair := (predictors[i], predictors[j])) not in taken]
        products = (self.product(fit, *pair, searched) for pair in fresh[:_SHORTLIST])
        return (product for product in products if 0 < product.gain.df < fit.df / 2)

    @cached
    def crossable(self) -> Mask:
        """Which pairs of predictors come from different columns and are not yet crossed, above the diagonal."""
        predictors = self._cases.predictors
        sources = np.unique([str(own.columns) for own in predictors], return_inverse=True)[1]
        free, at = sources[:, None] != sources, {own.expr: at for at, own in enumerate(predictors)}
        for term in self._cases.model.recipe.terms:
            places = [own for variable in term.variables if (own := at.get(predictor_of(variable))) is not None]
            free[np.ix_(places, places)] = False
        return np.asarray(np.triu(free))

    def _product_scores(self, fit: Auxiliary) -> Floats:
        """For every pair, a rough chi-square less its degrees of freedom, over their root."""
        predictors, (narrow, rows, starts) = self._cases.predictors, self._stacked
        scores = np.zeros((len(predictors), len(predictors)))
        if narrow:
            each = fit.product_scores(rows, self._cases.root_weights) - 1
            widths = np.diff(starts, append=len(rows))
            sums = np.add.reduceat(np.add.reduceat(each, starts), starts, axis=1)
            scores[np.ix_(narrow, narrow)] = sums / np.sqrt(np.outer(widths, widths))
        pull, weight = fit.score_terms(self._cases.root_weights)
        for i, wide in enumerate(predictors):
            for j, other in enumerate(predictors if len(wide.levels) > _FEW_LEVELS else ()):
                codes, column = wide.codes, np.ones(len(pull))
                if other.levels:
                    codes = np.unique(codes * len(other.levels) + other.codes, return_inverse=True)[1]
                else:
                    column = other.standard - (np.bincount(codes, other.standard) / np.bincount(codes))[codes]
                sizes = np.bincount(codes, weight * column**2)
                each = np.bincount(codes, pull * column)[sizes > 1e-9] ** 2 / sizes[sizes > 1e-9]
                df = max(len(each) - len(wide.levels) * bool(other.levels), 1)
                scores[i, j] = scores[j, i] = (each.sum() - df) / np.sqrt(df)
        return scores

    @cached
    def _stacked(self) -> tuple[list[int], Floats, list[int]]:
        predictors = self._cases.predictors
        narrow = [at for at, own in enumerate(predictors) if len(own.levels) <= _FEW_LEVELS]
        blocks = [predictors[at].contrasts for at in narrow] or [np.empty((0, 0))]
        return narrow, np.concatenate(blocks, dtype=np.float32), np.cumsum([0, *map(len, blocks[:-1])]).tolist()


def spline_columns(predictor: Explanatory, shares: Floats, among: Mask | None = None) -> Floats:
    """A natural spline with knots at these quantiles, of all the rows or of some."""
    ordered = predictor.ordered if among is None else np.sort(predictor.values[among])
    knots = np.unique(ordered[np.rint(shares * (len(ordered) - 1)).astype(np.int64)])
    if len(knots) < len(shares):  # ties have swallowed some knots
        distinct = np.unique(ordered)
        knots = np.unique(distinct[np.rint(shares * (len(distinct) - 1)).astype(np.int64)])
    return NaturalSpline(knots).basis(predictor.values).T if len(knots) > 2 else predictor.contrasts


def _shortlist(scores: Floats, count: int, size: float) -> Integers:
    """The best, and the next best unless their rough chi-squares are far short of a share that could enter."""
    best = largest(np.nan_to_num(scores), count)
    return best[(scores[best] + 2 > _LEAST_SHARE / 2 * size) | (best == best[0])]


def _bend_score(predictor: Explanatory, pull: Floats, weight: Floats) -> float:
    """Of steps at a dozen quantiles, and of a square."""
    bins = (predictor.ranks * 12).astype(np.int64)
    steps = np.bincount(bins, pull) ** 2 / (np.bincount(bins, weight) + 1e-300)
    square = predictor.standard**2 - 1
    return float(steps.sum() + 2 * (square @ pull) ** 2 / ((square * square) @ weight + 1e-300))


def _each_given_the_rest(cases: Cases, base: Auxiliary, features: list[Feature]) -> tuple[Feature, ...]:
    """An early choice may only have stood in for a later one. A bend that is real is sized ahead of any product."""
    retested = []
    for feature in features:
        others = [other for other in features if other is not feature]
        if feature is not features[-1]:
            rest = settled(cases, base.plus(*(other.columns for other in others)))
            if rest.sse > 1e-14 * base.sse:
                gain = by_likelihood(cases, rest, feature.tested, rest.gain(feature.tested))
                df = feature.gain.df if feature.by_level else gain.df
                feature = feature._replace(gain=gain._replace(df=df, df_left=rest.df - df))
        bends = [other.columns for other in others if other.concern == "linearity"]
        is_clear_bend = feature.concern == "linearity" and feature.p_value < CLEAR["linearity"]
        if is_clear_bend and len(bends) < len(others) and not feature.by_level:
            feature = feature._replace(before_products=base.plus(*bends).gain(feature.tested).net_share)
        retested.append(feature)
    return tuple(retested)
