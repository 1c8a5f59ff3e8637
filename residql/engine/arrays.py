"""Names for the arrays that every layer passes."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]

EPSILON = float(np.finfo(np.float64).eps)


def inner_products(first: Floats, second: Floats | None = None) -> Floats:
    """`first.T @ second`, or with itself. Where the result is small, `@` would keep the other threads waiting."""
    return np.dot(first.T, first if second is None else second)
