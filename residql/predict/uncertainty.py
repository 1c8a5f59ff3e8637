"""One pass for the residuals' distribution, and for the joint covariance of everything that a smeared mean rests on.

Those things are, in order: the coefficients; the shift that they cause in the mean residual; the log variance's
coefficients; the moments of z; and what the moments leave unexplained. Each row's influence on them is a loading, which
depends on its predictors, times a function of its residual. A sandwich sums those products as it would any scores.
Without one the errors are alike in every row, so the loadings and the functions are summed apart, which is far steadier
in small samples and small groups.
"""

from typing import Any, NamedTuple

import numpy as np

from residql.engine.arrays import Floats, inner_products
from residql.engine.covariance import Covariance
from residql.engine.fold import add
from residql.engine.indicated import Indicated, scaled_rows, weighted_products
from residql.model.dependence import sandwich_of
from residql.model.fitted import Fitted
from residql.model.model import Model
from residql.predict.joint import Influences, coefficient_bread, meat_root, widened, with_chance
from residql.predict.residuals import EXACT_UP_TO, Residuals, binned, counts_of
from residql.predict.row_spread import RowSpread
from residql.predict.smeared import MOMENTS, powers

# A small sample that lacks the far tail understates the spread and its error together. This many degrees of freedom
# double the variance that the spread contributes; the figure is calibrated by scripts/simulations/smearing.py.
_UNSEEN_TAIL = 70
# The mean residual's error is already in the t distribution. It is widened only for a spread that varies unseen.
_MOST_FOR_CENTRE = 1.25
_SQUARABLE = 1e4


class _WeightedSums(NamedTuple):
    """Each row counts as often as it stands for."""

    residuals: Any  # each of them with its count, or their bins
    columns: Floats  # of x / spread
    gram: Floats  # of the spread's columns, the first of which is 1
    functions: Floats
    unclipped: float  # rows whose score is their residual


class _Rows(NamedTuple):
    """One block's residuals, as the influences need them."""

    learned: Floats  # the multiplier of the model's SD
    sd: Floats
    v: Floats  # the spread's columns
    score: Floats
    functions: Floats  # the score over `learned`, the powers of z, and 1

    @classmethod
    def of(cls, model: Model, spread: RowSpread, fitted: Fitted) -> "_Rows":
        own, learned, v = spread.with_columns(model, fitted.block, fitted.linear)
        sd = own * learned * spread.for_levels(model, fitted.block)[0]
        score = model.method.score(fitted.whitened_residual)
        return cls(learned, sd, v, score, np.concatenate([[score / learned], powers(fitted.residual / sd), v[:1]]))

    @property
    def others(self) -> Floats:
        """The scores of all but the coefficients."""
        return np.concatenate([self.v * (self.functions[2] - 1), self.functions[1:]])


def residuals_of(model: Model, spread: RowSpread) -> Residuals:
    """What `measure` gives first, without the cost of the rest."""

    def standardised(fitted: Fitted) -> tuple[Floats, Floats | None]:
        return fitted.residual / spread.of_residuals(model, fitted), fitted.design.case_weights

    if model.sample.note is None:
        return Residuals.of(*standardised(model.sample.fitted))
    return Residuals.from_bins(model.fold(lambda fitted: binned(*standardised(fitted)), add))


def measure(model: Model, spread: RowSpread, centred: bool) -> tuple[Residuals, Covariance]:
    """`centred` is false for a method that does not use the residuals' own mean. A chance's coefficients come last."""
    sandwich, few, solution = sandwich_of(model), model.n <= EXACT_UP_TO, model.estimate.solved.solution
    p = solution.rank
    # A category of many levels is summed by its codes, and turned to the basis at the end. That squares the condition.
    by_codes = model.many_levels and (not sandwich or sandwich.independent) and solution.condition < _SQUARABLE

    def job(fitted: Fitted) -> tuple[tuple[Any, ...], Any]:
        rows, counts, x = _Rows.of(model, spread, fitted), counts_of(fitted), fitted.columns
        roots = None if fitted.design.case_weights is None else np.sqrt(counts)
        z, v = rows.functions[1], scaled_rows(rows.v.T, roots)
        sums = _WeightedSums(
            [np.array([z, counts])] if few else binned(z, fitted.design.case_weights),
            x.column_sums(counts / rows.sd) if isinstance(x, Indicated) else inner_products(counts / rows.sd, x),
            inner_products(v),
            inner_products(rows.functions.T, counts),
            fitted.design.total(rows.score == fitted.whitened_residual),
        )
        if sandwich is None:
            loadings = summarise(fitted, scaled_rows(rows.learned, roots), v.T)
            return sums, (loadings, inner_products(scaled_rows(rows.functions.T, roots)))
        inflation = sandwich.inflation(fitted)
        return sums, summarise(fitted, rows.score * inflation, rows.others * inflation)

    def scores(fitted: Fitted) -> Floats:
        rows = _Rows.of(model, spread, fitted)
        return np.column_stack([fitted.influence.basis * rows.score[:, None], rows.others.T])

    def summarise(fitted: Fitted, scales: Floats, others: Floats) -> Any:
        """Of the basis with each row scaled, beside the other scores."""
        if by_codes:
            assert isinstance(fitted.influence.x, Indicated)
            return weighted_products(fitted.influence.x, scales, others.T)
        scores = np.empty((p + len(others), len(scales)))
        np.multiply(fitted.influence.basis.T, scales, out=scores[:p])
        scores[p:] = others
        return sandwich.summarise(fitted, scores.T) if sandwich else inner_products(scores.T)

    def merge(a: tuple[Any, Any], b: tuple[Any, Any]) -> tuple[Any, Any]:
        return add(a[0], b[0]), (sandwich.merge if sandwich else add)(a[1], b[1])

    totals, products = job(model.sample.fitted) if model.sample.note is None else model.fold(job, merge)
    sums = _WeightedSums(*totals)
    if by_codes:
        summed = products if sandwich else products[0]
        summed[:p] = solution.inverse_root.T @ summed[:p]
        summed[:, :p] = summed[:, :p] @ solution.inverse_root
    residuals = Residuals.of(*np.concatenate(sums.residuals, axis=1)) if few else Residuals.from_bins(sums.residuals)
    if sandwich is None:
        meat, df = _if_alike(model, sums, *products), model.covariance.df
    else:
        found = sandwich.finish(products, model.observations, model.df_residual)
        meat, df = found.matrix, min(found.df, model.covariance.df)
    ridges = np.zeros(len(sums.gram))
    ridges[: len(spread.learned.ridges)] = spread.learned.ridges
    if spread.learned.follows:  # each row's variance rests on its share of the residuals
        used = np.flatnonzero(np.append(1, spread.learned.slopes[1:]))
        gram = sums.gram[np.ix_(used, used)]
        df = min(df, model.df_residual / np.trace(gram @ np.linalg.pinv(gram + np.diag(ridges[used]), 1e-10, True)))
    bread = _bread(model, sums, ridges, centred)
    covariance = widened(model.covariance._replace(df=df), _root(model, bread, meat, ridges))
    return residuals, with_chance(model, covariance, Influences(scores, np.pad(bread, ((0, 1), (0, 0)))))


def _if_alike(model: Model, sums: _WeightedSums, loadings: Floats, products: Floats) -> Floats:
    p, k = len(model.coefficients), len(sums.gram)
    between = (products - np.outer(sums.functions, sums.functions) / model.observations) / model.df_residual
    loading = np.concatenate([np.arange(p + k), np.full(MOMENTS + 1, p)])
    function = np.concatenate([np.zeros(p, np.intp), np.full(k, 2), np.arange(1, MOMENTS + 2)])
    return loadings[np.ix_(loading, loading)] * between[np.ix_(function, function)]


def _bread(model: Model, sums: _WeightedSums, ridges: Floats, centred: bool) -> Floats:
    n, p, k = model.observations, len(model.coefficients), len(sums.gram)
    bread = np.zeros((p + 1 + k + MOMENTS, p + k + MOMENTS + 1))
    bread[:p, :p] = coefficient_bread(model) * (n / sums.unclipped if model.estimate.bread is None else 1)
    bread[p] = -centred * sums.columns / n @ bread[:p]
    # z is rescaled by whatever the log variance gains on average, so only departures from that average count.
    gamma = bread[p + 1 : p + 1 + k, p : p + k]
    gamma[:] = np.linalg.pinv(sums.gram + np.diag(ridges), 1e-10, hermitian=True)
    gamma[0] -= sums.gram[0] / n @ gamma
    bread[-MOMENTS:, -MOMENTS - 1 :] = np.column_stack([np.eye(MOMENTS), -sums.functions[1:-1] / n]) / n
    if model.effects:  # the levels take up the mean residual, and their error is counted apart
        bread[p] = -centred * bread[-MOMENTS]
    return bread


def _root(model: Model, bread: Floats, meat: Floats, ridges: Floats) -> Floats:
    solved, p, k = model.estimate.solved, len(model.coefficients), len(ridges)
    if solved.penalised:  # as in the model's own covariance, the penalty's bias counts as uncertainty
        shrinkage = model.sigma * solved.penalty_rows @ solved.solution.inverse_root
        meat[:p, :p] += shrinkage.T @ shrinkage
    meat[p : p + k, p : p + k] += np.diag(ridges) * meat[p, p] / model.observations  # so does that of shrinking levels
    root = np.pad(meat_root(bread, meat), (0, 1))
    root[-1, -1] = model.df_residual**-0.5
    widening = np.full(len(root), np.sqrt(1 + _UNSEEN_TAIL / model.df_residual))
    widening[: p + 1], widening[p + 1 + k] = 1, min(np.sqrt(widening[0]), _MOST_FOR_CENTRE)
    return root * widening[:, None]
