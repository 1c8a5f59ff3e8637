"""Least squares by blocked Householder QR: triangles of blocks, merged, then solved."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from residql.engine.arrays import Floats, Integers, Mask
from residql.engine.clock import checkpoint

_REDUNDANT = 1e-10
_SUSPECT = 1e-3
_CACHED_CELLS = 50_000
_UNINTERRUPTED = 2e9  # rows times columns squared, in one call of LAPACK
_PANEL = 64  # columns that LAPACK reflects together


def triangle(*columns: Floats, root_weights: Floats | None = None) -> Floats:
    """The square R factor of these matrices and vectors side by side, each row scaled by its root weight."""
    parts = [part if part.ndim == 2 else part[:, None] for part in columns]
    height, width = len(parts[0]), sum(part.shape[1] for part in parts)
    # Narrow blocks are factored column by column, which is fast only while they fit the processor's cache.
    step = max(_CACHED_CELLS // max(width, 1), 32 * width, 1)
    factors = []
    for start in range(0, max(height, 1), step):
        rows = slice(start, start + step)
        stacked = np.empty((min(step, height - start), width), order="F")
        np.concatenate([part[rows] for part in parts], axis=1, out=stacked)
        if root_weights is not None:
            stacked *= root_weights[rows, None]
        factors.append(_factor(stacked))
    return factors[0] if len(factors) == 1 else merge_triangles(*factors)


def merge_triangles(*triangles: Floats) -> Floats:
    return _factor(np.asfortranarray(np.concatenate(triangles)))


def _factor(matrix: Floats) -> Floats:
    height, width = matrix.shape
    square = np.zeros((width, width))
    if height * width**2 > 2 * _UNINTERRUPTED:
        # Rows join the triangle a few at a time, so that a time limit can stop the work.
        square, step = square.T, max(int(_UNINTERRUPTED / width**2), _PANEL)
        for start in range(0, height, step):
            checkpoint()
            square = lapack.dtpqrt(0, min(_PANEL, width), square, matrix[start : start + step], overwrite_a=True)[0]
    elif matrix.size:
        packed = lapack.dgeqrf(matrix, lwork=64 * width, overwrite_a=True)[0]
        np.copyto(square[:height], packed[:width], where=_upper(width)[:height])
    return square


@lru_cache(maxsize=4)
def _upper(width: int) -> Mask:
    return ~np.tri(width, k=-1, dtype=bool)


def inverse_triangle(root: Floats) -> Floats:
    return lapack.dtrtri(root)[0] if root.size else root


class Solution(NamedTuple):
    """The fit of each column past the design's on the design's independent columns."""

    kept: Integers
    root: Floats  # R of the kept columns
    inverse_root: Floats
    projections: Floats  # Q'y, a column for each response
    sse: Floats
    repeats: Floats  # each dropped column, as a combination of the kept ones

    @property
    def rank(self) -> int:
        return len(self.kept)

    @property
    def coefficients(self) -> Floats:
        return self.inverse_root @ self.projections

    @property
    def condition(self) -> float:
        """An upper estimate of the condition number, with every column scaled to length 1."""
        return float(np.linalg.norm(self.inverse_root * np.linalg.norm(self.root, axis=0)[:, None]))


def solve(factor: Floats, width: int, noise: Floats | None = None) -> Solution:
    """Solves from the triangle of `[X Y]`, where X has `width` columns. Of columns that repeat, the later is dropped.

    `noise` is each column's rounding error as a share of its size, where a shift has made that share large.
    """
    lengths = np.sqrt(np.einsum("ij,ij->j", factor[:, :width], factor[:, :width]))
    noise = np.zeros(width) if noise is None else noise
    if (np.abs(factor.diagonal()[:width]) > (_SUSPECT + noise) * lengths).all():
        return solve_independent(factor, width)
    return _solution(*_sweep(factor.copy(), lengths, noise * lengths), width)


def solve_independent(factor: Floats, width: int) -> Solution:
    """As `solve`, for columns already known not to repeat."""
    return _solution(factor, np.arange(width), width)


def _solution(factor: Floats, kept: Integers, width: int) -> Solution:
    rank = len(kept)
    root = factor[:rank, kept]
    inverse = inverse_triangle(root)
    left = factor[rank:, width:]
    repeats = inverse @ np.delete(factor[:rank, :width], kept, axis=1) if rank < width else np.empty((rank, 0))
    return Solution(kept, root, inverse, factor[:rank, width:], np.einsum("ij,ij->j", left, left), repeats)


def _sweep(factor: Floats, lengths: Floats, noise: Floats) -> tuple[Floats, Integers]:
    """Passes over the columns in order, restoring the triangle after each one that is dropped."""
    kept: list[int] = []
    for column, length in enumerate(lengths):
        rank = len(kept)
        fresh = factor[rank : column + 1, column]
        size = float(np.linalg.norm(fresh))
        floor = _REDUNDANT * length + noise[column]
        if rank and floor < size < _SUSPECT * length:
            shares = lapack.dtrtrs(factor[:rank, kept], factor[:rank, column])[0]
            floor += np.abs(shares) @ noise[kept]
        if size <= floor:
            fresh[:] = 0
            continue
        if len(fresh) > 1:
            mirror = fresh.copy()
            mirror[0] += np.copysign(size, mirror[0])
            mirror /= np.linalg.norm(mirror)
            rest = factor[rank : column + 1, column:]
            rest -= 2 * np.outer(mirror, mirror @ rest)
            fresh[1:] = 0
        kept.append(column)
    return factor, np.array(kept, dtype=np.int64)


def regress(x: Floats, y: Floats, root_weights: Floats | None = None) -> Solution:
    """Least squares on arrays in hand."""
    return solve(triangle(x, y, root_weights=root_weights), x.shape[1])
