"""Fits a `SpreadModel` to squared residuals by gamma regression (Harvey 1976), with many levels shrunk together."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from residql.engine.arrays import Floats, Integers, inner_products
from residql.engine.fold import Fold, add, fold_over
from residql.engine.indicated import scaled_rows
from residql.engine.log_variance import fit_log_variance
from residql.search.spread_model import Inputs, LevelEffects, SpreadModel

FEWEST_IN_LEVEL = 5  # for a variance that is not shrunk
_SWEEPS = 6


class Squares(NamedTuple):
    inputs: Inputs
    squares: Floats
    frequencies: Floats | None = None


def fitted(spread: SpreadModel, inputs: Inputs, squares: Floats) -> SpreadModel:
    """By backfitting: the curves together by Newton's method, and each category from its sums within levels."""
    dense = spread.without_levels()
    # A penalty enters as a row of its own, whose square is 1.
    penalties = np.diag(np.sqrt(dense.ridges))[dense.ridges > 0]
    rows = np.concatenate([dense.columns(inputs), penalties.T], axis=1).T
    blocks = fold_over(Squares(inputs, squares))
    for sweep in range(_SWEEPS):
        before = spread.unbounded(inputs)
        spread = with_levels_refitted(spread, blocks)
        if len(spread.parts) == 1 and not dense.parts:
            break
        ratios = squares * np.exp(-spread.unbounded(inputs))
        ratios = np.append(ratios, np.exp(-penalties @ spread.without_levels().slopes))
        spread = _stepped(spread, fit_log_variance(fold_over((rows, ratios)), tolerance=0.01).coefficients)
        if len(dense.parts) == len(spread.parts):
            break
        if sweep and np.sum((spread.unbounded(inputs) - before) ** 2) < 0.5:
            break
    return spread


def refitted(spread: SpreadModel, blocks: Fold[Squares]) -> SpreadModel:
    """On more rows than it was fitted to. From a sample's estimate, one scoring step is as good as convergence."""
    spread = with_levels_refitted(spread, blocks)
    dense = spread.without_levels()
    if not dense.parts:
        return spread

    def job(block: Squares) -> tuple[Floats, Floats]:
        columns, ratios = dense.columns(block.inputs).T, block.squares * np.exp(-spread.unbounded(block.inputs))
        counted = scaled_rows(columns, block.frequencies)
        return inner_products(counted, columns), inner_products(counted, ratios - 1)

    information, score = blocks(job, add)
    return _stepped(spread, np.linalg.lstsq(information + np.diag(dense.ridges), score, rcond=1e-10)[0])


def bounded(spread: SpreadModel, inputs: Inputs) -> SpreadModel:
    """Parts that add up in a few rows would give them a spread that few residuals support, so the ends are cut off.

    The bounds never cut into the average of a level, which rests on that level's own rows.
    """
    logs = spread.unbounded(inputs)
    edge = rows_at_edge(len(logs))
    ends = np.concatenate([np.sort(logs)[[edge, -1 - edge]], level_means(logs, spread.groupings(inputs))])
    return spread._replace(bounds=(float(ends.min()), float(ends.max())))


def rows_at_edge(count: int) -> int:
    """How many rows at each end are too few to have a spread of their own."""
    return int(min(count / 100, np.sqrt(count) / 2))


def level_means(values: Floats, groupings: Sequence[Integers]) -> Floats:
    means = [np.empty(0)]
    for codes in groupings:
        counts = np.bincount(codes)
        means.append(np.bincount(codes, values)[counts > 0] / counts[counts > 0])
    return np.concatenate(means)


def _stepped(spread: SpreadModel, step: Floats) -> SpreadModel:
    """Adds a step to the constant and to the slopes of every part that is not a category."""
    parts, at = list(spread.parts), 1
    for position, part in enumerate(parts):
        if not isinstance(part, LevelEffects):
            parts[position] = part._replace(slopes=part.slopes + step[at : at + len(part.slopes)])
            at += len(part.slopes)
    return spread._replace(parts=tuple(parts), constant=spread.constant + float(step[0]))


def with_levels_refitted(spread: SpreadModel, blocks: Fold[Squares]) -> SpreadModel:
    for at, part in enumerate(spread.parts):
        if isinstance(part, LevelEffects):
            before, after = spread.parts[:at], spread.parts[at + 1 :]
            sums = blocks(_sums_within(part, spread._replace(parts=before + after)), add)
            centre, effects, ridge = _level_effects(*sums)
            parts = (*before, part._replace(slopes=effects, ridge=ridge), *after)
            spread = spread._replace(parts=parts, constant=spread.constant + centre)
    return spread


def _sums_within(part: LevelEffects, others: SpreadModel) -> Callable[[Squares], Any]:
    def job(block: Squares) -> Floats:
        inputs, squares, counts = block
        ratios = squares * np.exp(-others.unbounded(inputs))
        codes = np.fmax(inputs[part.expr], -1).astype(np.intp) + 1
        powers = counts, scaled_rows(ratios, counts), scaled_rows(ratios**2, counts)
        return np.array([np.bincount(codes, own, len(part.levels) + 1)[1:] for own in powers])

    return job


def _level_effects(counts: Floats, sums: Floats, sums_of_squares: Floats) -> tuple[float, Floats, float]:
    """The levels' common log variance, each one's departure from it, and the ridge that shrinks those departures.

    They are posterior modes under a normal prior, whose variance is found by moments as in Smyth (2004). As with James
    and Stein's estimator, three levels or fewer gain nothing by shrinking.
    """
    seen, effects = counts > 0, np.zeros(len(counts))
    counts, means = counts[seen], sums[seen] / counts[seen]
    logs = np.log(means)
    if len(counts) <= 3 and counts.min() >= FEWEST_IN_LEVEL:
        centre = float(np.average(logs, weights=counts))
        effects[seen] = logs - centre
        return centre, effects, 0.0
    dispersion = max(float(np.sum(sums_of_squares[seen] / means**2) / counts.sum()) - 1, 2.0)  # of a squared error
    shapes = np.maximum(counts - 1, 1) / dispersion
    unbiased, weights = logs - special.digamma(shapes) + np.log(shapes), 1 / special.zeta(2, shapes)
    centre = float(np.average(unbiased, weights=weights))
    excess = weights @ (unbiased - centre) ** 2 - (len(counts) - 1)
    between = max(excess / (weights.sum() - weights @ weights / weights.sum() + 1e-12), 0.01)
    ridge, found = dispersion / between, logs - centre
    for _ in range(30):
        ratios = counts * np.exp(logs - centre - found)
        step = (ratios - counts - ridge * found) / (ratios + ridge)
        found += np.clip(step, -2, 2)
        if np.abs(step).max() < 1e-6:
            break
    effects[seen] = found
    return centre, effects, float(ridge)
