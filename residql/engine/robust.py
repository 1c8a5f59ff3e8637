"""High-breakdown regression: a bisquare S-estimate, and Yohai's (1987) MM-estimate, with `lmrob`'s default tuning."""

from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats
from residql.engine.clock import checkpoint
from residql.engine.least_squares import regress
from residql.engine.seeds import DEFAULT_SEED

S_TUNING = 1.54764  # half the rows may be bad
MM_TUNING = 4.685061  # 95% as efficient as least squares, under normal errors
_RIDGE = 1e-10  # a direction that the chosen rows say nothing of stays where it was


class RobustFit(NamedTuple):
    coefficients: Floats
    scale: float  # of the S-estimate; 0 where half the rows lie exactly on one fit
    residual: Floats
    s_residual: Floats
    converged: bool


def bisquare_weight(scaled: Floats, tuning: float = MM_TUNING) -> Floats:
    inside = np.maximum(1 - np.square(scaled / tuning), 0)
    return inside * inside


def bisquare_slope(scaled: Floats, tuning: float = MM_TUNING) -> Floats:
    """The derivative of psi, which is `scaled * bisquare_weight(scaled)`."""
    square = np.minimum(np.square(scaled / tuning), 1)
    return (1 - square) * (1 - 5 * square)


def bisquare_loss(scaled: Floats, tuning: float = S_TUNING) -> Floats:
    """Rho, from 0 to 1."""
    inside = np.maximum(1 - np.square(scaled / tuning), 0)
    return 1 - inside * inside * inside


def _m_scale(residuals: Floats, df: int, steps: int, start: Floats | None = None) -> Floats:
    """For each row of residuals, steps toward the scale at which their losses add up to `df / 2`."""
    if start is None:
        middle = residuals.shape[1] - (df + 1) // 2
        start = np.partition(np.abs(residuals), middle, axis=1)[:, middle, None] / 0.6745
    scales = start + 1e-100
    for _ in range(steps):
        scales = scales * np.sqrt(bisquare_loss(residuals / scales).sum(axis=1, keepdims=True) * 2 / df) + 1e-100
    return scales


def _weighted_steps(basis: Floats, residuals: Floats, weights: Floats) -> Floats:
    """For each row of residuals and of weights, the weighted least-squares change in the coefficients."""
    weighted = weights[:, None, :] * basis
    ridge = _RIDGE / basis.shape[1] * np.eye(len(basis))
    return np.linalg.solve(weighted @ basis.T + ridge, weighted @ residuals[:, :, None])[:, :, 0].astype(float)


def _refined(basis: Floats, y: Floats, starts: Floats, steps: int) -> tuple[Floats, Floats, bool]:
    """Reweights each start, lowering its scale, until all have settled or the steps are spent."""
    df, residuals = len(y) - len(basis), y - starts @ basis
    scales, settled = _m_scale(residuals, df, 1), False
    for _ in range(steps):
        checkpoint()
        change = _weighted_steps(basis, residuals, bisquare_weight(residuals / scales, S_TUNING))
        starts, before = starts + change, scales
        residuals = y - starts @ basis
        scales = _m_scale(residuals, df, 1, scales)
        if settled := bool((np.abs(change) + np.abs(scales - before) < 1e-8 * scales + 1e-13).all()):
            break
    return starts, _m_scale(residuals, df, 3, scales)[:, 0], settled


def s_search(basis: Floats, y: Floats, subsets: int, rows: int, steps: int) -> tuple[Floats, float, bool]:
    """The S-estimate on orthonormal columns, given as rows, by Salibian-Barrera and Yohai's (2006) fast algorithm.

    It starts from exact fits to random subsets of at most `rows` rows, from 0, and from the rows of least leverage.
    """
    rng, (width, size) = np.random.default_rng(DEFAULT_SEED), basis.shape
    if size > rows:
        some = rng.choice(size, rows, replace=False)
        basis, y, size = basis[:, some], y[some], rows
    picked = rng.random((subsets, size)).argpartition(width - 1, axis=1)[:, :width]
    own = basis.T[picked]
    exact = np.linalg.solve(own.mT @ own + _RIDGE / size * np.eye(width), own.mT @ y[picked][:, :, None])[:, :, 0]
    leverage = np.einsum("ij,ij->j", basis, basis)
    central = _weighted_steps(basis, y[None, :], (leverage <= np.median(leverage))[None, :] * 1.0)
    starts = np.concatenate([np.zeros((1, width)), central, exact])
    batches = np.array_split(starts, min(1 + starts.size * size // 4_000_000, len(starts)))
    rough = [_refined(basis, y, batch, 1) for batch in batches]
    best = np.concatenate([scales for _, scales, _ in rough]).argsort()[: 2 + subsets // 100]
    found, scales, settled = _refined(basis, y, np.concatenate([each for each, _, _ in rough])[best], steps)
    return found[scales.argmin()], float(scales.min()), settled


def m_steps(basis: Floats, y: Floats, start: Floats, scale: float, steps: int) -> tuple[Floats, bool]:
    """The bisquare M-estimate at a fixed scale, on orthonormal columns given as rows."""
    for _ in range(steps):
        checkpoint()
        residual = (y - start @ basis)[None, :]
        change = _weighted_steps(basis, residual, bisquare_weight(residual / scale))[0]
        start = start + change
        if np.abs(change).max() < 1e-8 * scale:
            return start, True
    return start, False


def mm_fit(x: Floats, y: Floats) -> RobustFit:
    """`x` has more rows than columns, and none of its columns repeat."""
    plain = regress(x, y)
    basis, start = (x @ plain.inverse_root).T, plain.coefficients[:, 0]
    unit = float(np.sqrt(plain.sse[0] / len(y))) or 1.0
    left, rows = (y - x @ start) / unit, max(2000, 10 * len(start))
    subsets = min(500, int(2e9 / (min(rows, len(y)) * len(start) ** 2)))
    initial, scale, _ = s_search(basis, left, subsets, rows, 500)
    if len(y) > rows:
        found, scales, _ = _refined(basis, left, initial[None, :], 200)
        initial, scale = found[0], float(scales[0])
    scale = scale if scale > 1e-10 else 0.0
    final, converged = m_steps(basis, left, initial, scale, 500) if scale else (initial, False)
    residual, s_residual = ((left - each @ basis) * unit for each in (final, initial))
    return RobustFit(start + plain.inverse_root @ final * unit, scale * unit, residual, s_residual, converged)
