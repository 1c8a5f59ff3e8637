"""The sandwich covariance of the coefficients, from the scores that the review summed."""

import numpy as np

from residql.engine.arrays import Floats
from residql.engine.covariance import Covariance, positive_root, sandwich_root
from residql.engine.indicated import GroupedTriangle
from residql.model.clusters import Clustered
from residql.model.heavy_clusters import heavy_clusters
from residql.model.method import Estimate
from residql.model.problem import Problem
from residql.model.review import Review
from residql.model.standard_errors import Sandwich

_DF_AS_NORMAL = 19  # with fewer clusters, even a fit that has z tests takes t


def robust_covariance(
    problem: Problem, found: Review, estimate: Estimate, sandwich: Sandwich
) -> tuple[Covariance, tuple[str, ...]]:
    """`bread meat bread'`, made positive if two-way clusters leave it indefinite, and the notes on it."""
    solution, n = estimate.solved.solution, problem.observations
    summed = found.meat
    if isinstance(summed, GroupedTriangle):
        scores = summed.whole()[:, solution.kept] @ solution.inverse_root
        summed = scores.T @ scores
    meat = sandwich.finish(summed, n, n - estimate.solved.df)
    bread = solution.inverse_root if estimate.bread is None else estimate.bread @ estimate.bread.T @ solution.root.T
    matrix = meat.matrix
    if estimate.solved.penalised:
        # A penalty biases the curve. As in the model's own covariance, that counts as uncertainty (Wood 2017, 6.10).
        shrinkage = estimate.sigma * estimate.solved.penalty_rows @ solution.inverse_root
        matrix = matrix + shrinkage.T @ shrinkage
    unknown = None
    if sandwich.leverage_power and found.pinned.total:
        unknown = (solution.inverse_root, np.concatenate(found.pinned_basis).T)
    df = np.inf if estimate.method.z_tests and (sandwich.independent or meat.df >= _DF_AS_NORMAL) else meat.df
    covariance = Covariance(sandwich_root(bread, matrix), df, unknown)
    if not isinstance(sandwich, Clustered):
        return covariance, meat.notes
    nested = ((at, sandwich.names[own.argmax()]) for at, own in enumerate(summed.nested()) if own.any())
    ways = (heavy_clusters(problem, estimate, sandwich, summed, way, bread) for way in range(len(sandwich.groups)))
    one_way = tuple(sandwich_root(bread, own) for own in sandwich.one_way(summed, n, n - estimate.solved.df))
    covariance = covariance._replace(clusters=tuple(filter(None, ways)), nested=tuple(nested), one_way=one_way)
    if (
        len(sandwich.groups) == 1
        or not solution.rank
        or (values := np.linalg.eigvalsh(matrix))[0] > -1e-12 * values[-1]
    ):
        return covariance, meat.notes
    to_terms = estimate.solved.to_terms(problem.recipe)[solution.kept]
    typed = to_terms @ bread @ matrix @ bread.T @ to_terms.T
    if (typed.diagonal() > 0).all():  # as in fixest, among the terms as they were typed
        root: Floats = np.linalg.solve(to_terms, positive_root(typed)).astype(np.float64)
        mended = "The two-way covariance had negative eigenvalues, which are set to 0."
    else:  # that would leave an error near 0 (Davezies, D'Haultfoeuille and Guyonvarch 2018)
        root = sandwich_root(bread, matrix + sandwich.overlap(summed, n, n - estimate.solved.df))
        mended = (
            "A two-way variance came out negative, so the one-way variances are added, which errs on the large side."
        )
    return covariance._replace(root=root), (*meat.notes, mended)
