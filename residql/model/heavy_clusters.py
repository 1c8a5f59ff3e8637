"""Finds the clusters on which an estimate could rest, and reads their rows for `engine.few_clusters`."""

from itertools import accumulate, pairwise

import numpy as np

from residql.engine.arrays import Floats, Integers, inner_products
from residql.engine.clock import checkpoint
from residql.engine.covariance import sandwich_root
from residql.engine.few_clusters import FEW, ClusterRows, Directions, HeavyClusters
from residql.engine.indicated import scaled_rows
from residql.model.clusters import Clustered, ClusterSums, small_sample_factor
from residql.model.equation import Design
from residql.model.fitted import Fitted
from residql.model.method import Estimate
from residql.model.problem import Problem

_ALL_UP_TO = 200  # clusters; among more, those of slight leverage are left uncorrected
_SLIGHT = 0.05
_KEPT_CELLS = 500_000  # past which directions of slight leverage are left uncorrected too
_MOST_LEVELS = 300  # that are held of an absorbed factor which cuts across clusters


def heavy_clusters(
    problem: Problem, estimate: Estimate, sandwich: Clustered, summary: ClusterSums, way: int, bread: Floats
) -> HeavyClusters | None:
    """What Bell and McCaffrey's correction needs of the clusters of high leverage; None where there are none."""
    keys, totals = summary.sums[way].totals()
    scores, leverages = totals[:, :-1].copy(), totals[:, -1]
    if leverages.max() <= 1 / FEW:
        return None
    heavy = np.flatnonzero(leverages > (_SLIGHT if len(keys) > _ALL_UP_TO else 0))
    # Levels that lie within clusters change nothing (Pustejovsky and Tipton 2018, theorem 2).
    across = {at: summary.spans[at] for at, nested in enumerate(summary.nested()) if not nested[way]}
    shared = {at: span for at, span in across.items() if span.stop - span.start <= _MOST_LEVELS}
    found = _rows_of(problem, estimate, sandwich, way, keys[heavy], shared)
    inverse_root, n = estimate.solved.solution.inverse_root, problem.observations
    width, levels = len(inverse_root), sum(span.stop - span.start for span in shared.values())
    stacks = {heavy[at]: ClusterRows.of(*rows.stacked()).stacked() for at, rows in sorted(found.items())}
    least = 1e-12 if sum(len(rows) for rows, _ in stacks.values()) * (width + levels) <= _KEPT_CELLS else _SLIGHT / 5
    # Levels too many to hold are taken to cross the clusters evenly, and so to fit each by its share of the weight.
    unshared, effects = (
        sum(span.stop - span.start - 1 for at, span in across.items() if at not in shared),
        estimate.solved.effects,
    )
    pull = 1 / effects.weights[summary.spans[0]].sum() if effects and unshared else 0.0
    kept = []
    for cluster, (rows, columns) in stacks.items():
        checkpoint()
        own, level = columns < width, (columns >= width) & (columns < width + levels)
        basis = np.zeros((len(rows), width + levels))
        basis[:, :width] = rows[:, own] @ inverse_root[columns[own]]
        basis[:, columns[level]] = rows[:, level]
        residuals, root_weights = (rows[:, columns == width + levels + at].sum(axis=1) for at in range(2))
        directions = Directions.of(basis, residuals, least, float(root_weights @ root_weights) * pull)
        scores[cluster] += directions.score_change[:width]
        kept += [directions] if len(directions.leverages) else []
    if not kept:
        return None
    vectors, sizes = np.concatenate([own.vectors for own in kept]), [len(own.leverages) for own in kept]
    starts, own_leverages = np.array([0, *accumulate(sizes)][:-1]), np.concatenate([own.leverages for own in kept])
    if all(np.linalg.norm(own.vectors[:, :width], 2) ** 2 <= 1 / FEW for own in kept):
        return None
    plain = inner_products(totals[:, :-1]) * small_sample_factor(summary, len(keys), n, n - estimate.solved.df)
    corrected = inner_products(scores) * max((n - n / len(keys)) / max(n - unshared, 1), 1)
    roots = (sandwich_root(bread, meat) for meat in (plain, corrected))
    # One of two ways is often a few years. The degrees of freedom allow for that, unless under half of them matter.
    fewest = FEW if len(sandwich.groups) == 1 else min(FEW, len(keys) / 2)
    return HeavyClusters(sandwich.names[way], fewest, inverse_root, vectors, own_leverages, starts, *roots)


def _rows_of(
    problem: Problem, estimate: Estimate, sandwich: Clustered, way: int, keys: Integers, shared: dict[int, slice]
) -> dict[int, ClusterRows]:
    """Each of these clusters' whitened columns, shared levels' indicators at length 1, residuals and root weights."""
    df, width = problem.observations - estimate.solved.df, estimate.solved.solution.rank
    *offsets, total = accumulate([width, *(span.stop - span.start for span in shared.values())])
    weights = estimate.solved.effects.weights if estimate.solved.effects else np.empty(0)

    def job(design: Design) -> dict[int, ClusterRows]:
        fitted, own = Fitted(design, estimate, df), sandwich.keys(way, design.block)
        at = np.searchsorted(keys, own).clip(max=len(keys) - 1)
        order = np.flatnonzero(keys[at] == own)
        order = order[np.argsort(at[order], kind="stable")]
        rows = np.zeros((len(order), total + 2))
        rows[:, -1] = 1 if fitted.root_weights is None else fitted.root_weights[order]
        rows[:, :width], rows[:, -2] = fitted.whitened_x[order], estimate.method.score(fitted.whitened_residual)[order]
        for offset, (factor, span) in zip(offsets, shared.items(), strict=True):
            codes = design.codes[order, factor]
            rows[np.arange(len(order)), codes - span.start + offset] = rows[:, -1] / np.sqrt(weights[codes])
        rows = scaled_rows(rows, None if design.case_weights is None else np.sqrt(design.case_weights[order]))
        present, starts = np.unique(at[order], return_index=True)
        ends, columns = pairwise([*starts.tolist(), len(order)]), np.arange(total + 2)
        return {
            cluster: ClusterRows.of(rows[a:b], columns) for cluster, (a, b) in zip(present.tolist(), ends, strict=True)
        }

    def merge(first: dict[int, ClusterRows], second: dict[int, ClusterRows]) -> dict[int, ClusterRows]:
        first |= {cluster: first[cluster].merge(rows) if cluster in first else rows for cluster, rows in second.items()}
        return first

    return problem.fold(job, merge)
