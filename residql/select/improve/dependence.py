"""Rows that lean on each other make a chance wiggle look like evidence. The search takes that out first."""

from collections.abc import Callable

import numpy as np

from residql.engine.arrays import Floats
from residql.select.improve.bench import Bench

Whitener = Callable[[Floats], Floats]

_LEAST_SERIAL, _MOST_SERIAL, _LEAST_WITHIN = 0.2, 0.97, 0.02


def independent(columns: Floats) -> Floats:
    return columns


def whitener_for(bench: Bench, residual: Floats) -> Whitener | None:
    """Within the model's own groups, or else from row to row. None where these residuals show no dependence."""
    spec = bench.model.spec
    groups = [call for call in (spec.estimator, spec.errors) if call and call.function in ("random", "cluster")]
    residual = np.clip(residual, -4, 4)
    if groups:
        return _within_groups(
            np.unique(bench.values(groups[0].arguments[0]).group_keys(), return_inverse=True)[1], residual
        )
    follows = np.flatnonzero(np.diff(bench.block.rows) == 1) + 1
    if len(follows) < 20 or not residual.std() > 0:
        return None
    rho = min(float(residual[follows] @ residual[follows - 1] / len(follows) / np.mean(residual**2)), _MOST_SERIAL)
    if rho < max(_LEAST_SERIAL, 2.5 / np.sqrt(len(follows))):
        return None

    def whiten(columns: Floats) -> Floats:
        """Prais and Winsten's (1954) transform."""
        white = columns.copy()
        white[follows] = (columns[follows] - rho * columns[follows - 1]) / np.sqrt(1 - rho**2)
        return white

    return whiten


def _within_groups(groups: np.ndarray, residual: Floats) -> Whitener | None:
    sizes = np.bincount(groups)
    if not 1 < len(sizes) < len(groups):
        return None
    means = np.bincount(groups, residual) / sizes
    within = float(np.sum((residual - means[groups]) ** 2)) / (len(groups) - len(sizes))
    ratio = (float(np.mean(residual**2)) - within) / max(within, 1e-6)
    if ratio < _LEAST_WITHIN:
        return None
    share = (1 - 1 / np.sqrt(1 + ratio * sizes)) / sizes
    order, starts = np.argsort(groups, kind="stable"), np.cumsum(sizes) - sizes

    def whiten(columns: Floats) -> Floats:
        return columns - (np.add.reduceat(columns[order], starts) * share[:, None])[groups]

    return whiten
