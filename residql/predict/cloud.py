"""Finds rows that lie far outside the cloud of fitted rows, though each predictor may be within its own range."""

from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats, Mask
from residql.engine.indicated import squared_lengths
from residql.model.model import Model

_FAR = 2.0  # times the largest squared distance of a fitted row


class Cloud(NamedTuple):
    """Mahalanobis distance in the columns that hold numbers, from the centre of the row's own categories.

    That is the row's leverage less what its categories alone would give it, which a rare level would otherwise decide.
    """

    axes: Floats
    limit: float

    def outside(self, x: Floats) -> Mask:
        return squared_lengths(x, self.axes) > self.limit


def cloud_of(model: Model) -> Cloud:
    """Learned once for each model. The sample holds the rows of highest leverage."""
    if "cloud" not in model.smearings:
        solution, numeric = model.estimate.solved.solution, np.zeros(model.recipe.width, dtype=bool)
        for term in model.recipe.terms:
            numeric[term.start : term.stop] = not all(variable.levels for variable in term.variables)
        axes = solution.inverse_root @ np.linalg.qr(solution.inverse_root[numeric[solution.kept]].T)[0]
        farthest = squared_lengths(model.for_new_groups().fitted(model.sample.fitted.block).x, axes).max()
        model.smearings["cloud"] = Cloud(axes, _FAR * float(farthest))
    found: Cloud = model.smearings["cloud"]
    return found
