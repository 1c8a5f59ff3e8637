"""A design matrix most of whose columns are one category's indicators, held as a code for each row.

Its products and its QR factor then cost what the other columns cost, however many levels there are.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from residql.engine.arrays import Floats, Integers, inner_products
from residql.engine.least_squares import merge_triangles, triangle

_WIDE, _SPARSE = 300, 0.05  # columns, and the share of cells that are not 0, for a sparse product to be quicker


@dataclass(frozen=True)
class Indicated:
    dense: Floats  # the other columns
    dense_at: Integers  # where they stand
    codes: Integers  # each row's indicator column, or `width` for the base level
    width: int
    scales: Floats | None = None  # each row is multiplied by its own

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.codes), self.width

    def columns(self, kept: Integers) -> "Indicated":
        position = np.full(self.width + 1, len(kept))
        position[kept] = np.arange(len(kept))
        stay = position[self.dense_at] < len(kept)
        dense = self.dense if stay.all() else self.dense[:, stay]
        return Indicated(dense, position[self.dense_at[stay]], position[self.codes], len(kept), self.scales)

    def __getitem__(self, rows: np.ndarray) -> "Indicated":
        scales = None if self.scales is None else self.scales[rows]
        return replace(self, dense=self.dense[rows], codes=self.codes[rows], scales=scales)

    def __matmul__(self, other: Floats) -> Floats:
        product = _padded(other)[self.codes]
        product += self.dense @ other[self.dense_at]
        return product if self.scales is None else (product.T * self.scales).T

    def column_sums(self, weights: Floats) -> Floats:
        weights = weights if self.scales is None else weights * self.scales
        sums = np.bincount(self.codes, weights, self.width + 1)[:-1].astype(np.float64)
        sums[self.dense_at] = weights @ self.dense
        return sums


Matrix = Floats | Indicated
M = TypeVar("M", Floats, Indicated)


def _padded(rows: Floats) -> Floats:
    return np.concatenate([rows, np.zeros((1, *rows.shape[1:]))])


def squared_lengths(x: Matrix, other: Floats) -> Floats:
    """The squared length of each row of `x @ other`."""
    if not isinstance(x, Indicated):
        if min(x.shape) > _WIDE and np.mean(x[:: len(x) // 16] != 0) < _SPARSE:
            return _sparse_squared_lengths(x, other)
        product = other.T @ x.T
        return np.einsum("ij,ij->j", product, product)
    # Each level's row of `other` is split into its part in the span of the dense columns' rows, and the rest.
    axes, dense_part = np.linalg.qr(other[x.dense_at].T)
    present, level = np.unique(x.codes, return_inverse=True)
    own = other[np.minimum(present, x.width - 1)] * (present < x.width)[:, None]
    along = own @ axes
    own -= along @ axes.T
    within = x.dense @ dense_part.T + along[level]
    lengths = np.einsum("ij,ij->i", within, within) + np.einsum("ij,ij->i", own, own)[level]
    return lengths if x.scales is None else lengths * x.scales**2


def _sparse_squared_lengths(x: Floats, other: Floats) -> Floats:
    from scipy.sparse import csr_array

    columns, rows = np.divmod(np.flatnonzero(x.T != 0), len(x))
    product = csr_array((x[rows, columns], (rows, columns)), shape=x.shape) @ np.ascontiguousarray(other)
    return np.einsum("ij,ij->i", product, product) + 0 * other.sum()  # a NaN spoils every row, as in a dense product


def weighted_products(x: Indicated, scales: Floats, others: Floats) -> Floats:
    """The inner products of the columns of `[x others]`, once each row of x is multiplied by its scale."""
    scales = scales if x.scales is None else scales * x.scales
    narrow = np.column_stack([x.dense * scales[:, None], others])
    placed = np.concatenate([x.dense_at, x.width + np.arange(others.shape[1])])
    products = np.zeros((x.width + others.shape[1],) * 2)
    by_level = np.array([np.bincount(x.codes, column * scales, x.width + 1)[:-1] for column in narrow.T])
    products[placed, : x.width] = by_level
    products[: x.width, placed] = by_level.T
    products[np.diag_indices(x.width)] = np.bincount(x.codes, scales**2, x.width + 1)[:-1]
    products[np.ix_(placed, placed)] = inner_products(narrow)
    return products


class GroupedTriangle(NamedTuple):
    """Each level's weight and means, and the triangle of what varies within levels. Together they give the whole R."""

    weights: Floats
    means: Floats
    within: Floats
    dense_at: Integers

    @classmethod
    def of(cls, x: Indicated, *responses: Floats, root_weights: Floats | None = None) -> "GroupedTriangle":
        columns = np.array([*x.dense.T, *responses]).reshape(len(x.dense_at) + len(responses), len(x.codes))
        row_weights = np.ones(len(x.codes)) if root_weights is None else root_weights**2
        weights = np.bincount(x.codes, row_weights, x.width + 1).astype(np.float64)
        means = np.zeros((x.width + 1, len(columns)))
        for column, mean in zip(columns, means.T, strict=True):
            np.divide(np.bincount(x.codes, column * row_weights, x.width + 1), weights, out=mean, where=weights > 0)
            column -= mean[x.codes]
        return cls(weights, means, triangle(columns.T, root_weights=root_weights), x.dense_at)

    def merge(self, other: "GroupedTriangle") -> "GroupedTriangle":
        weights, gaps = self.weights + other.weights, other.means - self.means
        share = np.divide(other.weights, weights, out=np.zeros_like(weights), where=weights > 0)
        within = merge_triangles(self.within, other.within, gaps * np.sqrt(self.weights * share)[:, None])
        return GroupedTriangle(weights, self.means + gaps * share[:, None], within, self.dense_at)

    def whole(self) -> Floats:
        width, narrow = len(self.weights) - 1, len(self.within)
        placed = np.concatenate([self.dense_at, width + np.arange(narrow - len(self.dense_at))])
        levels = np.flatnonzero(self.weights)
        root_weights = np.sqrt(self.weights[levels])
        stacked = np.zeros((len(levels) + narrow, width + narrow - len(self.dense_at)))
        indicated = np.flatnonzero(levels < width)
        stacked[indicated, levels[indicated]] = root_weights[indicated]
        stacked[:, placed] = np.concatenate([self.means[levels] * root_weights[:, None], self.within])
        return triangle(stacked)


PartialFactor = Floats | GroupedTriangle


def partial_factor(x: Matrix, *responses: Floats, root_weights: Floats | None = None) -> PartialFactor:
    """One block's share of the triangle of `[x responses]`."""
    if isinstance(x, Indicated):
        return GroupedTriangle.of(x, *responses, root_weights=root_weights)
    return triangle(x, *responses, root_weights=root_weights)


def merge_factors(first: Any, second: Any) -> PartialFactor:
    return first.merge(second) if isinstance(first, GroupedTriangle) else merge_triangles(first, second)


def whole_factor(factor: PartialFactor) -> Floats:
    return factor.whole() if isinstance(factor, GroupedTriangle) else factor


def kept_columns(x: M, kept: Integers) -> M:
    if len(kept) == x.shape[1] and (kept[1:] > kept[:-1]).all():
        return x
    chosen: Any = x.columns(kept) if isinstance(x, Indicated) else x[:, kept]
    return chosen


def scaled_rows(x: M, scales: Floats | None) -> M:
    """A matrix or a vector, with each row multiplied by its scale."""
    if scales is None:
        return x
    return replace(x, scales=scales) if isinstance(x, Indicated) else (x.T * scales).T
