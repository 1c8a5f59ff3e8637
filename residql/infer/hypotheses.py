"""Which combinations of users' coefficients the fitted rows can estimate, when some columns repeat others."""

import numpy as np

from residql.engine.arrays import Floats, Integers
from residql.model.model import Fit

_DUST = 1e-7


def all_columns(model: Fit) -> Floats:
    """Each of the recipe's shifted columns, as a combination of those that have coefficients."""
    solved = model.estimate.solved
    solution = solved.solution
    lengths = np.linalg.norm(solution.root, axis=0)
    sizes = np.abs(solution.repeats) * lengths[:, None]
    columns = np.zeros((solution.rank, model.recipe.width))
    columns[np.arange(solution.rank), solution.kept] = 1
    columns[:, solved.dropped] = np.where(sizes > _DUST * sizes.max(axis=0, initial=0), solution.repeats, 0)
    return columns


def idle_directions(model: Fit) -> Floats:
    """For each dropped column, a change in the shifted coefficients that leaves every fitted value as it is."""
    solved = model.estimate.solved
    idle = np.zeros((model.recipe.width, len(solved.dropped)))
    idle[solved.solution.kept] = -all_columns(model)[:, solved.dropped]
    idle[solved.dropped, np.arange(len(solved.dropped))] = 1
    return idle


def clean_product(left: Floats, right: Floats) -> Floats:
    """With 0 wherever the sum cancels to rounding error."""
    product = left @ right
    return np.where(np.abs(product) > _DUST * (np.abs(left) @ np.abs(right)), product, 0)


def null_space(matrix: Floats) -> Floats:
    """Orthonormal rows that are at right angles to each of the matrix's."""
    lengths = np.linalg.norm(matrix, axis=1)
    if not lengths.any():
        return np.eye(matrix.shape[1])
    _, sizes, axes = np.linalg.svd(matrix[lengths > 0] / lengths[lengths > 0, None])
    return axes[int((sizes > _DUST).sum()) :]


class Estimable:
    """Combinations are rows over the recipe's columns, each scaled to length 1 so that units do not matter."""

    def __init__(self, model: Fit) -> None:
        solution, back = model.estimate.solved.solution, model.recipe.shifts.back
        lengths = np.ones(len(back))
        if len(model.estimate.solved.dropped):
            lengths = np.linalg.norm(solution.root @ all_columns(model), axis=0)
        lengths = np.where(lengths > 0, lengths, 1)[:, None]
        self._idle = clean_product(back, idle_directions(model)) * lengths
        self._to_own = back[:, solution.kept] * lengths

    def among(self, columns: Integers, beyond: Floats | None = None) -> Floats:
        """All that can be estimated from these columns' coefficients alone, less what `beyond` already holds."""
        taken = self._idle[columns].T if beyond is None else np.vstack([self._idle[columns].T, beyond[:, columns]])
        basis = null_space(taken)
        combinations = np.zeros((len(basis), len(self._idle)))
        combinations[:, columns] = basis
        return combinations

    def contrasts(self, combinations: Floats) -> Floats:
        """The same, as contrasts of `model.coefficients`."""
        return combinations @ self._to_own
