"""Gauss's rule for a discrete distribution (Golub and Welsch 1969)."""

import numpy as np

from residql.engine.arrays import Floats


def gauss_rule(points: Floats, shares: Floats, count: int) -> tuple[Floats, Floats]:
    """At most `count` points, in rising order, whose shares give the same first `2 * count - 1` moments."""
    basis = np.sqrt(shares)[None, :]
    while len(basis) < count:  # Lanczos's iteration, in which a second sweep keeps the basis orthogonal
        following = points * basis[-1]
        for _ in range(2):
            following = following - (basis @ following) @ basis
        if (length := np.linalg.norm(following)) <= 1e-12 * np.abs(points).max():
            break
        basis = np.vstack([basis, following / length])
    nodes, vectors = np.linalg.eigh(basis * points @ basis.T)
    return nodes, vectors[0] ** 2 * shares.sum()
