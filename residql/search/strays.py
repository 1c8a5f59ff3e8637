"""Rows that lie far from the rest: those that least squares shows, and those that only a high-breakdown fit does."""

from typing import NamedTuple

import numpy as np
from scipy import special

from residql.engine.arrays import Floats, Integers, Mask
from residql.engine.distributions import t_two_sided
from residql.engine.influence import largest
from residql.engine.robust import m_steps, s_search
from residql.engine.seeds import uniform_by_number
from residql.search.auxiliary import Auxiliary
from residql.search.link import on_normal_scale
from residql.search.rows import Cases, Explanatory
from residql.search.significance import ALLOWED_FOR

NO_ROWS = np.empty(0, np.int64)
FAR = 3.0  # SDs
_TAIL_DF = 40  # real errors are never quite normal, and in a million rows that alone would make outliers
_GAP = 1.5  # how many times as far out as the next row the nearest of a separate lot is
_MOST_APART = 0.35  # of the rows
_WIDEST = 60  # columns, past which no subset of rows is likely to be clean, so an MM fit has no better start
_DECADES = 100.0  # a predictor whose middle spans more than this ratio has its distances taken in logs
_REMOTE = 0.75  # in widths of a predictor's middle 80%, beyond that middle


class Strays(NamedTuple):
    positions: Integers = NO_ROWS  # the farthest first
    distances: Floats = np.empty(0)  # signed, in SDs of the other rows
    p_values: Floats = np.empty(0)  # allowing for every fitted row having been looked at

    def others(self, drawn: Mask) -> Mask:
        keep = drawn.copy()
        keep[self.positions] = False
        return keep

    def where(self, chosen: Mask) -> "Strays":
        return Strays(self.positions[chosen], self.distances[chosen], self.p_values[chosen])

    def among(self, positions: Integers) -> Mask:
        return np.isin(self.positions, positions)

    def joined(self, other: "Strays") -> "Strays":
        other = other.where(~other.among(self.positions))
        both = Strays(*(np.concatenate(pair) for pair in zip(self, other, strict=True)))
        return both.where(np.argsort(-np.abs(both.distances), kind="stable"))  # type: ignore[arg-type]


def peel(cases: Cases, fit: Auxiliary, also: Integers = NO_ROWS) -> Strays:
    """Rosner's (1983) generalised ESD test on prediction errors, of the farthest rows and of those in `also`.

    The suspects are set aside together, so that they cannot hide each other, and let back in from the nearest out.
    """
    if fit.df < 3:
        return Strays()
    fit = on_normal_scale(cases, fit)
    suspects, rest = _without(fit, np.union1d(_suspects(cases, fit), also))
    if not len(suspects) or rest.df < 2:
        return Strays()
    suspects = suspects[np.argsort(np.abs(rest.adjusted[suspects]))]
    errors, counts = rest.adjusted[suspects], fit.keep[suspects]
    df = rest.df + np.cumsum(counts) - counts
    nearer = np.concatenate([[0.0], np.cumsum(errors**2 * counts)[:-1]])
    sigmas = np.sqrt(np.maximum(rest.sse + nearer, 1e-24 * fit.sse) / df)
    allowance = np.sqrt((1 - 2 / np.maximum(df, _TAIL_DF)) / (1 - 2 / _TAIL_DF))
    each = _looks(cases, suspects) * t_two_sided(errors / sigmas * allowance, np.minimum(df, _TAIL_DF))
    p_values = np.minimum.accumulate(each)
    if not (far := p_values < ALLOWED_FOR).any():
        return peel(cases, fit) if len(also) else Strays()
    return Strays(suspects[far][::-1], (errors[far] / sigmas[far][0])[::-1], p_values[far][::-1])


def _looks(cases: Cases, positions: Integers) -> Floats:
    """Bonferroni's factors, with a third of the level shared out by leverage: mistakes are likeliest in remote rows."""
    total, leverage = cases.model.n, cases.fitted.influence.leverage
    weights = np.where(leverage < 1, np.minimum(leverage / (1 - leverage), 5), 0) ** 2
    shares = weights[positions] / (weights[cases.drawn].sum() * total / cases.size + weights[~cases.drawn].sum())
    return 3 / (2 / total + np.nan_to_num(shares))


def _suspects(cases: Cases, fit: Auxiliary) -> Integers:
    sizes = np.abs(fit.adjusted)
    judged = sizes[fit.keep & fit.free]
    typical = np.partition(judged, at := int(0.7 * len(judged)))[at] / special.ndtri(0.85)
    bar = max(2.7, -0.75 * special.ndtri(ALLOWED_FOR / cases.model.n)) * min(typical, fit.sigma)
    most = max(fit.df // 5, 1) + len(sizes) - fit.size
    return largest(np.where(sizes > bar * np.where(fit.leverage > 0.4, 0.7, 1), sizes, np.nan), most)


def _without(fit: Auxiliary, suspects: Integers) -> tuple[Integers, Auxiliary]:
    """Where a coefficient rests on suspects alone, as in a small level, the nearer half of them are kept."""
    while len(suspects):
        keep = fit.keep.copy()
        keep[suspects] = False
        rest = fit.keeping(keep)
        needed = np.flatnonzero(fit.effects.emptied(keep)[suspects] & fit.keep[suspects]) if fit.effects else NO_ROWS
        if not len(needed):
            if rest.solution.rank >= fit.solution.rank:
                return suspects, rest
            own = fit.masked(fit.basis)[:, suspects]
            shares, axes = np.linalg.eigh(own @ own.T)
            lost = axes[:, rest.solution.rank - fit.solution.rank :] if shares[-1] > 0.5 else axes
            needed = np.flatnonzero(np.abs(lost.T @ own).max(axis=0) > 1e-4)
        if not len(needed):
            break
        nearest = needed[np.argsort(np.abs(fit.adjusted[suspects[needed]]))]
        suspects = np.delete(suspects, nearest[: len(needed) // 2 + 1])
    return NO_ROWS, fit


def set_apart(cases: Cases, fit: Auxiliary) -> Integers:
    """Rows beyond a gap, in the residuals of an MM fit or in leverage. A curve, a fan and a long tail leave no gap."""
    fit, width = on_normal_scale(cases, fit), fit.solution.rank
    if fit.df < max(width, 6) or cases.is_binary or not width:
        return NO_ROWS
    used, rows = fit.keep & fit.free, max(250, 6 * width)
    y, most = fit.residual / fit.sigma, int(_MOST_APART * fit.size) + len(fit.keep) - fit.size
    some = np.flatnonzero(used)
    some = some[uniform_by_number(some) < 8 * rows / len(some)]
    subsets = min(int(1e6 / (min(rows, len(some)) * width**2)), 10 * 2 ** min(width, 5))  # long ones are seldom clean
    scale = np.median(np.abs(y[used])) / special.ndtri(0.75)
    if width <= _WIDEST:
        basis = fit.basis[:, some]
        coefficients, scale, _ = s_search(basis, y[some], subsets, rows, 4)
        y = y - m_steps(basis, y[some], coefficients, max(scale, 1e-7), 3)[0] @ fit.basis
    far = _beyond_a_gap(np.abs(y) * fit.free / max(scale, 1e-7), 2, most)
    # Where the slopes are weak, a fit through the remote rows suits the others nearly as well as their own does.
    remote = _beyond_a_gap(np.sqrt(fit.leverage * fit.free * fit.size / width) / 1.5, 1.5, most)
    return np.concatenate([far, np.setdiff1d(remote, far)])


def _beyond_a_gap(sizes: Floats, usual: float, most: int) -> Integers:
    """Those of the largest sizes that are well over `usual`, and over all the rest; the largest first."""
    order = largest(np.where(sizes > usual, sizes, np.nan), most + 1)
    ordered = np.append(sizes[order], usual if len(order) <= most else np.inf)
    return order[: np.flatnonzero(ordered[:-1] > _GAP * ordered[1:]).max(initial=-1) + 1]


def likeliest_subset(fit: Auxiliary) -> tuple[Integers, float]:
    """In a small table, the few rows that an S fit sets farthest out, with a p-value that allows for every subset."""
    used = np.flatnonzero(fit.keep & fit.free)
    if not 2 * fit.solution.rank + 4 <= len(used) <= 100 or fit.df < 4 or not fit.solution.rank:
        return NO_ROWS, 1.0
    basis, y = fit.basis[:, used], fit.residual[used] / fit.sigma
    order = used[largest(np.abs(y - s_search(basis, y, 60, len(y), 4)[0] @ basis), min(fit.df // 4, 8))]
    counts = np.arange(1, len(order) + 1)
    gains = fit.gains(1.0 * (order[:, None] == np.arange(len(fit.keep))), [slice(count) for count in counts])
    p_values = np.array([own.p_value for own in gains]) * special.comb(len(used), counts)
    return order[: p_values.argmin() + 1], float(p_values.min())


def remoteness(predictor: Explanatory, keep: Mask, positions: Integers) -> Floats:
    """How far these rows lie beyond the middle 80% of the kept rows' values; over 1 counts as remote."""
    every = predictor.values
    if predictor.ordered[0] > 0 and np.divide(*predictor.quantiles(np.array([0.9, 0.1]))) > _DECADES:
        every = np.log(every)
    values = every[keep]
    edge = len(values) // 10
    low, high = np.partition(values, [edge, len(values) - 1 - edge])[[edge, -1 - edge]]
    if high == low:
        low, high = values.min(), values.max()
    beyond = np.maximum(every[positions] - high, low - every[positions])
    return beyond / (_REMOTE * (high - low) + 1e-300)


def remote_among(cases: Cases, keep: Mask, positions: Integers, least: float = 1.0) -> Mask:
    """Which of these rows are remote in some predictor."""
    found = np.zeros(len(positions), dtype=bool)
    for predictor in cases.numbers if len(positions) else ():
        found |= remoteness(predictor, keep, positions) > least
    return found
