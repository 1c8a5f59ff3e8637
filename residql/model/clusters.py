"""Clustered standard errors, one way or two (Cameron, Gelbach and Miller 2011), with fixest's small-sample factors."""

from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats, Integers, Mask, inner_products
from residql.engine.groups import Distinct, GroupSums
from residql.engine.seeds import uniform_by_number
from residql.errors import ResidqlError
from residql.formula.evaluate import Evaluator
from residql.formula.terms import term_label
from residql.model.fitted import Fitted
from residql.model.grouping import crossed
from residql.model.standard_errors import Meat, Sandwich
from residql.syntax.expressions import Expr
from residql.tables.block import Block
from residql.words import listing

_ROUGH = 20  # clusters


class ClusterSums(NamedTuple):
    sums: tuple[GroupSums, ...]  # of the scores and last the leverages, for each way and then for the two crossed
    spans: list[slice]  # the levels of each absorbed factor
    # For each such factor and each way, the pairs of a level and a cluster; None once they outnumber the levels.
    pairs: list[list[Distinct | None]]

    def merge(self, other: "ClusterSums") -> "ClusterSums":
        sums = tuple(a.merge(b) for a, b in zip(self.sums, other.sums, strict=True))
        pairs = [
            [_at_most(a and b and a.merge(b), span) for a, b in zip(own, theirs, strict=True)]
            for span, own, theirs in zip(self.spans, self.pairs, other.pairs, strict=True)
        ]
        return ClusterSums(sums, self.spans, pairs)

    def nested(self) -> list[Mask]:
        """For each absorbed factor and each way, whether every level lies within one cluster."""
        return [
            np.array([own is not None and len(own.values()) <= span.stop - span.start for own in ways])
            for span, ways in zip(self.spans, self.pairs, strict=True)
        ]


def _at_most(pairs: Distinct | None, span: slice) -> Distinct | None:
    return pairs if pairs and len(pairs.pieces[0]) <= span.stop - span.start else None


def _pairs(codes: Integers, keys: Integers, span: slice) -> Distinct | None:
    if ((codes[1:] == codes[:-1]) & (keys[1:] != keys[:-1])).any():
        return None
    first = np.flatnonzero(np.diff(codes, prepend=-1))
    return _at_most(Distinct.of(_paired(keys[first], codes[first])), span)


@dataclass(frozen=True)
class Clustered(Sandwich):
    groups: tuple[Expr, ...]
    evaluator: Evaluator

    @property
    def names(self) -> list[str]:
        return [term_label(crossed(group)) for group in self.groups]

    @property
    def label(self) -> str:
        return f"clustered by {listing(self.names)}"

    def keys(self, way: int, block: Block) -> Integers:
        return reduce(_paired, (self.evaluator(column, block).group_keys() for column in crossed(self.groups[way])))

    def summarise(self, fitted: Fitted, scores: Floats) -> ClusterSums:
        keys, design = [self.keys(way, fitted.block) for way in range(len(self.groups))], fitted.design
        values = np.empty((len(scores), scores.shape[1] + 1), order="F")
        values[:, :-1], values[:, -1] = scores, fitted.influence.column_leverage * self.inflation(fitted)
        sums = tuple(GroupSums.of(own, values) for own in (keys if len(keys) == 1 else [*keys, _paired(*keys)]))
        spans = design.factors.spans if design.factors and fitted.absorbing else []
        pairs = [[_pairs(design.codes[:, at], own, span) for own in keys] for at, span in enumerate(spans)]
        return ClusterSums(sums, spans, pairs)

    def finish(self, summary: ClusterSums, n: int, df: float) -> Meat:
        totals = [sums.totals()[1][:, :-1] for sums in summary.sums]
        counts = [len(own) for own in totals[: len(self.groups)]]
        if (count := min(counts)) < 2:
            way = counts.index(count)
            message = f"`{self.names[way]}` has one value in the fitted rows, and clustered errors need several"
            raise ResidqlError(message, "cluster by a column with many groups", self.groups[way].span)
        products = [inner_products(own) for own in totals]
        matrix = products[0] if len(products) == 1 else products[0] + products[1] - products[2]
        rough = f"With only {count} clusters these standard errors are rough, and often too small."
        return Meat(matrix * small_sample_factor(summary, count, n, df), count - 1, (rough,) if count < _ROUGH else ())

    def one_way(self, summary: ClusterSums, n: int, df: float) -> list[Floats]:
        """The meat of each of two ways alone."""
        ways = [sums.totals()[1][:, :-1] for sums in summary.sums[:-1]]
        return [inner_products(own) * small_sample_factor(summary, len(own), n, df) for own in ways]

    def overlap(self, summary: ClusterSums, n: int, df: float) -> Floats:
        """What both ways count, and `finish` takes off."""
        *ways, both = (sums.totals()[1][:, :-1] for sums in summary.sums)
        return inner_products(both) * small_sample_factor(summary, min(map(len, ways)), n, df)


def small_sample_factor(summary: ClusterSums, clusters: int, n: int, df: float) -> float:
    """`G / (G - 1) * (n - 1) / df`, where absorbed levels that lie within the G clusters cost no degrees of freedom."""
    pairs = zip(summary.spans, summary.nested(), strict=True)
    return (
        clusters / (clusters - 1) * (n - 1) / (df + sum(span.stop - span.start - 1 for span, own in pairs if own.any()))
    )


def _paired(first: Integers, second: Integers) -> Integers:
    return (uniform_by_number(first) * 2.0**53).astype(np.int64) ^ second
