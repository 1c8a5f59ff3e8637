"""Estimates that rest on a few clusters, whose ordinary clustered errors are much too small.

An estimate is `a'Q'y` for the orthonormal basis Q of the fit. Cluster g gives it the share `|Q_g a|^2 / |a|^2`, and the
inverse of the summed squares of these is its effective number of clusters (Carter, Schnepel and Steigerwald 2017). The
fit also pulls that cluster's residuals towards 0, along each singular direction of `Q_g` by its leverage there. Bell
and McCaffrey (2002) undo that, and take Satterthwaite's degrees of freedom. At leverage 1 nothing is left to undo.
"""

import math
from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats, Integers, Mask
from residql.engine.indicated import Matrix, squared_lengths
from residql.engine.least_squares import triangle

FEW = 5  # effective clusters
_MOST = 0.8  # the share that fewer clusters than that may hold
_FITTED = 0.9  # from this leverage on, a cluster's residuals show next to nothing of its errors
_MOST_UNSEEN = 0.2  # the share of an estimate that may lie in such directions
_CELLS = 2_000_000


class ClusterRows(NamedTuple):
    """Pieces of one cluster's rows, each as the columns that it uses and a matrix with the same inner products."""

    pieces: tuple[tuple[Integers, Floats], ...]

    @classmethod
    def of(cls, rows: Floats, columns: Integers) -> "ClusterRows":
        used = rows.any(axis=0)
        return cls(((columns[used], triangle(rows[:, used]) if len(rows) > used.sum() else rows[:, used]),))

    def merge(self, other: "ClusterRows") -> "ClusterRows":
        joined = ClusterRows(self.pieces + other.pieces)
        return joined if len(joined.pieces) < 8 else ClusterRows.of(*joined.stacked())

    def stacked(self) -> tuple[Floats, Integers]:
        columns = np.unique(np.concatenate([own for own, _ in self.pieces]))
        rows, start = np.zeros((sum(len(part) for _, part in self.pieces), len(columns))), 0
        for own, part in self.pieces:
            rows[start : (start := start + len(part)), np.searchsorted(columns, own)] = part
        return rows, columns


class Directions(NamedTuple):
    """The singular directions of one cluster's rows of Q."""

    vectors: Floats  # each as long as the root of its leverage
    leverages: Floats
    residuals: Floats  # the cluster's, along each

    @classmethod
    def of(cls, basis: Floats, residuals: Floats, least: float, more: float) -> "Directions":
        """Those of leverage over `least`, to which columns that are not in `basis` add `more`."""
        leverages, axes = np.linalg.eigh(basis @ basis.T)
        axes = axes[:, leverages > least]
        return cls(axes.T @ basis, np.minimum(leverages[leverages > least] + more, 1), residuals @ axes)

    @property
    def score_change(self) -> Floats:
        """What the correction adds to the cluster's summed score."""
        return ((_inflation(self.leverages) - 1) * self.residuals) @ self.vectors


def _inflation(leverages: Floats) -> Floats:
    return 1 / np.sqrt(1 - np.minimum(leverages, _FITTED))


class Judged(NamedTuple):
    lone: Mask  # which estimates can have no clustered error
    few: Mask  # which others rest on few clusters; the rest is of these alone
    plain: Floats  # variances
    corrected: Floats
    df: Floats


class HeavyClusters(NamedTuple):
    """The clusters with leverage enough to carry much of some estimate. Any other carries little of any."""

    name: str
    fewest: float  # the effective clusters from which no correction is made
    inverse_root: Floats  # a gradient times this is its `a`
    vectors: Floats  # every such cluster's directions; past the columns of `a` come those of absorbed levels
    leverages: Floats
    starts: Integers  # each cluster's first direction
    plain: Floats  # the roots of the coefficients' clustered covariance, without and with the correction
    corrected: Floats

    def judge(self, gradients: Matrix) -> Judged:
        count, width = gradients.shape[0], len(self.inverse_root)
        step = max(_CELLS // max(self.vectors.shape), 1)
        if count > step:
            parts = (self.judge(gradients[np.arange(at, min(at + step, count))]) for at in range(0, count, step))
            return Judged(*map(np.concatenate, zip(*parts, strict=True)))
        own = gradients[:, :width] if isinstance(gradients, np.ndarray) else gradients
        weights = own @ self.inverse_root
        with np.errstate(invalid="ignore", divide="ignore"):
            along = weights / np.linalg.norm(weights, axis=1)[:, None] @ self.vectors[:, :width].T
        squares = along**2
        shares = np.add.reduceat(squares, self.starts, axis=1)
        lone = squares @ (self.leverages >= _FITTED) > _MOST_UNSEEN
        # Many slight shares raise the effective number, as the controls' do beside four treated clusters.
        largest = np.sort(shares, axis=1)[:, ::-1][:, : math.ceil(self.fewest) - 1].sum(axis=1)
        few = ((np.einsum("ij,ij->i", shares, shares) > (1 + 1e-9) / self.fewest) | (largest > _MOST + 1e-9)) & ~lone
        plain, corrected = (squared_lengths(own[few], root) for root in (self.plain, self.corrected))
        return Judged(lone, few, plain, corrected, self._df(along[few]))

    def _df(self, along: Floats) -> Floats:
        """`tr(M)^2 / tr(M^2)`, where M is the covariance of the clusters' corrected scores under independent errors."""
        step = max(_CELLS // (len(self.starts) * max(len(self.starts), self.vectors.shape[1])), 1)
        if len(along) > step:
            return np.concatenate([self._df(along[at : at + step]) for at in range(0, len(along), step)])
        inflated, ends = along * _inflation(self.leverages), [*self.starts[1:], len(self.vectors)]
        pulls = np.stack([inflated[:, a:b] @ self.vectors[a:b] for a, b in zip(self.starts, ends, strict=True)], axis=1)
        matrix, at = pulls @ pulls.transpose(0, 2, 1), np.arange(len(self.starts))
        matrix[:, at, at] = own = np.add.reduceat(inflated**2 * (1 - self.leverages), self.starts, axis=1)
        trace = own.sum(axis=1) + 1 - np.einsum("ij,ij->i", along, along)
        return np.maximum(trace**2 / np.einsum("ijk,ijk->i", matrix, matrix), 1)
