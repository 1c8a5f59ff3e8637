"""The covariance of a fit's coefficients together with what else its mean rests on: a chance, or a latent spread."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import block_diag

from residql.engine.arrays import Floats
from residql.engine.covariance import Covariance, sandwich_root
from residql.model.fitted import Fitted
from residql.model.model import Model
from residql.model.standard_errors import Sandwich


class Influences(NamedTuple):
    """The error in some estimates is `bread` times the sum of the rows' scores."""

    scores: Callable[[Fitted], Floats]  # with a row for each of the block's
    bread: Floats


def coefficient_bread(model: Model) -> Floats:
    """For scores in the basis `X R^-1`."""
    solution, bread = model.estimate.solved.solution, model.estimate.bread
    return solution.inverse_root if bread is None else bread @ bread.T @ solution.root.T


def on_coefficients(model: Model) -> Influences:
    def scores(fitted: Fitted) -> Floats:
        own = model.method.scores(fitted.design, fitted.linear)
        return fitted.influence.basis * model.method.score(fitted.whitened_residual)[:, None] if own is None else own

    return Influences(scores, coefficient_bread(model))


def covariance_of(model: Model) -> Covariance:
    """For a mean that is not smeared. Learned once for each model."""
    if model.chance is None and model.family.name != "censored":
        return model.covariance
    if "joint" not in model.smearings:
        model.smearings["joint"] = (
            with_chance(model, model.covariance, on_coefficients(model)) if model.chance else _with_log_sigma(model)
        )
    found: Covariance = model.smearings["joint"]
    return found


def with_chance(model: Model, amount: Covariance, influences: Influences) -> Covariance:
    """The amount's parameters, and then the chance's coefficients.

    An amount's error has mean 0 given that it is positive, so the parts are correlated only through related rows.
    """
    chance, sandwich = model.chance, model.sandwich
    if chance is None:
        return amount
    roots = amount.root, chance.covariance.root
    if sandwich is None or sandwich.independent or model.exact:
        return widened(amount, block_diag(*roots))
    own, width = on_coefficients(chance), influences.bread.shape[1]

    def scores(fitted: Fitted) -> Floats:
        found, positive = np.zeros((len(fitted), width)), fitted.observed > 0
        found[positive] = np.nan_to_num(influences.scores(model.fitted(fitted.block.where(positive))))
        return np.column_stack([found, own.scores(fitted)])

    implied = _implied(chance, sandwich, Influences(scores, block_diag(influences.bread, own.bread)), model)
    return widened(amount, _correlated(roots, implied))


def _with_log_sigma(model: Model) -> Covariance:
    from residql.model.estimators.censored import Censored

    method, own = model.method, model.covariance
    assert isinstance(method, Censored)
    apart = np.array([[method.scale_error]])  # the part of its error that is not the coefficients'
    root = block_diag(own.root, apart)
    if model.sandwich:
        family, coefficients = method.family, on_coefficients(model)

        def scores(fitted: Fitted) -> Floats:
            slope = family.derivatives(fitted.observed, fitted.linear)[0]
            on_sigma = slope * fitted.residual / family.sigma - family.has_density(fitted.observed)
            return np.column_stack([coefficients.scores(fitted), on_sigma])

        implied = _implied(model, model.sandwich, Influences(scores, block_diag(coefficients.bread, apart**2)), model)
        root = _correlated((own.root, np.linalg.norm(implied[-1:], axis=1, keepdims=True)), implied)
    root[-1] += method.scale_slopes @ root[:-1]
    return widened(own, root)


def widened(covariance: Covariance, root: Floats) -> Covariance:
    """With more parameters after its own, all of which have this root."""
    unknown, more = covariance.unknown, len(root) - len(covariance.root)
    return covariance._replace(root=root, unknown=unknown and (np.pad(unknown[0], ((0, more), (0, 0))), unknown[1]))


def meat_root(bread: Floats, meat: Floats) -> Floats:
    """The root of `bread meat bread'`, for scores of any sizes."""
    sizes = np.sqrt(meat.diagonal().clip(0))
    sizes[sizes == 0] = 1
    return sandwich_root(bread * sizes, meat / np.outer(sizes, sizes))


def _implied(rows: Model, sandwich: Sandwich, influences: Influences, reader: Model) -> Floats:
    """The root of the sandwich over the fitted rows of `rows`. The scores read what `reader` does."""

    def job(fitted: Fitted) -> Any:
        return sandwich.summarise(fitted, (influences.scores(fitted).T * sandwich.inflation(fitted)).T)

    summed = rows.fold(job, sandwich.merge, reader.needs)
    return meat_root(influences.bread, sandwich.finish(summed, rows.observations, rows.df_residual).matrix)


def _correlated(roots: tuple[Floats, Floats], implied: Floats) -> Floats:
    """A joint root in which each part keeps its own covariance, and they are correlated as in `implied`.

    Each root is rotated to lie nearest its rows of `implied` (Schoenemann 1966). Whatever those rows lack, such as the
    bias of a penalty, goes to columns of its own.
    """
    targets = np.split(np.column_stack([implied, 1e-4 * block_diag(*roots)]), [len(roots[0])])
    rotated = []
    for root, target in zip(roots, targets, strict=True):
        variances = np.maximum(np.sum(root**2, axis=1, keepdims=True), 1e-300)
        left, _, right = np.linalg.svd((root / variances).T @ target, full_matrices=False)
        rotated.append(root @ left @ right)
    return np.concatenate(rotated)
