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
from residql.engine.covariance import Covariance, sandwich_root
from residql.engine.fold import add
from residql.engine.indicated import Indicated, weighted_products
from residql.model.dependence import sandwich_of
from residql.model.fitted import Fitted
from residql.model.model import Model
from residql.predict.residuals import EXACT_UP_TO, Residuals, binned
from residql.predict.row_spread import RowSpread
from residql.predict.smeared import MOMENTS, powers

# A small sample that lacks the far tail understates the spread and its error together. This many degrees of freedom
# double the variance that the spread contributes; the figure is calibrated by scripts/simulations/smearing.py.
_UNSEEN_TAIL = 70
# The mean residual's error is already in the t distribution. It is widened only for a spread that varies unseen.
_MOST_FOR_CENTRE = 1.25
_SQUARABLE = 1e4


class _Sums(NamedTuple):
    residuals: Any  # each of them, or their bins
    columns: Floats  # of x / spread
    gram: Floats  # of the spread's columns, the first of which is 1
    functions: Floats
    unclipped: int  # rows whose score is their residual


def measure(model: Model, spread: RowSpread, centred: bool) -> tuple[Residuals, Covariance]:
    """`centred` is false for a method that does not use the residuals' own mean."""
    sandwich, n, solution = sandwich_of(model), model.n, model.estimate.solved.solution
    p = solution.rank
    # A category of many levels is summed by its codes, and turned to the basis at the end. That squares the condition.
    by_codes = model.many_levels and (not sandwich or sandwich.independent) and solution.condition < _SQUARABLE

    def job(fitted: Fitted) -> tuple[tuple[Any, ...], Any]:
        own, learned, v = spread.with_columns(model, fitted.block, fitted.linear)
        sd = own * learned
        z, score = fitted.residual / sd, model.method.score(fitted.whitened_residual)
        functions = np.concatenate([[score / learned], powers(z), v[:1]])
        unclipped = int(np.count_nonzero(score == fitted.whitened_residual))
        x, gram = fitted.columns, inner_products(v.T)
        columns = x.column_sums(1 / sd) if isinstance(x, Indicated) else inner_products(1 / sd, x)
        sums = _Sums([z] if n <= EXACT_UP_TO else binned(z), columns, gram, functions.sum(1), unclipped)
        if sandwich is None:
            return sums, (summarise(fitted, learned, v), inner_products(functions.T))
        others, inflation = np.concatenate([v * (functions[2] - 1), functions[1:]]), sandwich.inflation(fitted)
        return sums, summarise(fitted, score * inflation, others * inflation)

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
    sums = _Sums(*totals)
    if by_codes:
        summed = products if sandwich else products[0]
        summed[:p] = solution.inverse_root.T @ summed[:p]
        summed[:, :p] = summed[:, :p] @ solution.inverse_root
    residuals = (
        Residuals.of(np.concatenate(sums.residuals)) if n <= EXACT_UP_TO else Residuals.from_bins(sums.residuals)
    )
    if sandwich is None:
        meat, df = _if_alike(model, sums, *products), model.covariance.df
    else:
        found = sandwich.finish(products, n, model.df_residual)
        meat, df = found.matrix, min(found.df, model.covariance.df)
    ridges = np.zeros(len(sums.gram))
    ridges[: len(spread.learned.ridges)] = spread.learned.ridges
    if spread.learned.follows:  # each row's variance rests on its share of the residuals
        used = np.flatnonzero(np.append(1, spread.learned.slopes[1:]))
        gram = sums.gram[np.ix_(used, used)]
        df = min(df, model.df_residual / np.trace(gram @ np.linalg.pinv(gram + np.diag(ridges[used]), 1e-10, True)))
    return residuals, _covariance(model, sums, meat, ridges, df, centred)


def _if_alike(model: Model, sums: _Sums, loadings: Floats, products: Floats) -> Floats:
    p, k = len(model.coefficients), len(sums.gram)
    between = (products - np.outer(sums.functions, sums.functions) / model.n) / model.df_residual
    loading = np.concatenate([np.arange(p + k), np.full(MOMENTS + 1, p)])
    function = np.concatenate([np.zeros(p, np.intp), np.full(k, 2), np.arange(1, MOMENTS + 2)])
    return loadings[np.ix_(loading, loading)] * between[np.ix_(function, function)]


def _covariance(model: Model, sums: _Sums, meat: Floats, ridges: Floats, df: float, centred: bool) -> Covariance:
    solved, n, p, k = model.estimate.solved, model.n, len(model.coefficients), len(sums.gram)
    inverse_root = solved.solution.inverse_root
    if solved.penalised:  # as in the model's own covariance, the penalty's bias counts as uncertainty
        shrinkage = model.sigma * solved.penalty_rows @ inverse_root
        meat[:p, :p] += shrinkage.T @ shrinkage
    meat[p : p + k, p : p + k] += np.diag(ridges) * meat[p, p] / n  # and so does that of shrinking the levels
    bread = np.zeros((p + 1 + k + MOMENTS, len(meat)))
    bread[:p, :p] = inverse_root * n / sums.unclipped
    bread[p] = -centred * sums.columns / n @ bread[:p]
    # z is rescaled by whatever the log variance gains on average, so only departures from that average count.
    gamma = bread[p + 1 : p + 1 + k, p : p + k]
    gamma[:] = np.linalg.pinv(sums.gram + np.diag(ridges), 1e-10, hermitian=True)
    gamma[0] -= sums.gram[0] / n @ gamma
    bread[-MOMENTS:, -MOMENTS - 1 :] = np.column_stack([np.eye(MOMENTS), -sums.functions[1:-1] / n]) / n
    sizes = np.sqrt(meat.diagonal().clip(0))
    sizes[sizes == 0] = 1
    root = np.zeros((len(bread) + 1, len(meat) + 1))
    root[:-1, :-1] = sandwich_root(bread * sizes, meat / np.outer(sizes, sizes))
    root[-1, -1] = model.df_residual**-0.5
    widening = np.full(len(root), np.sqrt(1 + _UNSEEN_TAIL / model.df_residual))
    widening[: p + 1], widening[p + 1 + k] = 1, min(np.sqrt(widening[0]), _MOST_FOR_CENTRE)
    root *= widening[:, None]
    unknown = model.covariance.unknown
    return Covariance(root, df, unknown and (np.pad(unknown[0], ((0, len(root) - p), (0, 0))), unknown[1]))
