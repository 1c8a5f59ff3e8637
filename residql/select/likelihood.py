"""Which models' likelihoods can be set side by side."""

import numpy as np

from residql.model.model import Model


def atoms(model: Model) -> tuple[float, ...] | None:
    """The values of the response that have a chance of their own, where the rest have a density. None if all do.

    A density changes with the response's units and a chance does not, so AIC compares only models that agree here.
    """
    if model.family.discrete:
        return None
    if model.chance:
        return (0.0,)
    if model.family.name != "censored":
        return ()
    extent, bounds = model.response.extent, np.array(model.family.support)
    ends = (float(f"{end:.12g}") + 0.0 for end in np.sort(model.scale.inverse(bounds[np.isfinite(bounds)])))
    return tuple(end for end in ends if extent.low <= end <= extent.high)
