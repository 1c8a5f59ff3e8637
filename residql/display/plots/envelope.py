"""A band that holds a whole QQ plot 95% of the time when the errors are normal, found by simulation."""

import numpy as np
from scipy import special

from residql.display.plots.marks import Band
from residql.engine.arrays import Floats

_DRAWS = 2000
_CELLS = 1_500_000
DESIGN_MATTERS_UP_TO = 1000


def normal_scores(ranks: Floats, n: int) -> Floats:
    """Where the ranks, counted from 1, fall in a normal distribution; as R's `ppoints`."""
    offset = 3 / 8 if n <= 10 else 1 / 2
    return special.ndtri((ranks - offset) / (n + 1 - 2 * offset))


def telling_ranks(n: int) -> Floats:
    """A few hundred ranks that stand for all: evenly spaced on the normal scale, so every one in the far tails."""
    reach = -special.ndtri(0.5 / n)
    even = np.round(special.ndtr(np.linspace(-reach, reach, 400)) * n + 0.5)
    return np.unique(np.clip(even, 1, n))


def null_residuals(design: Floats, draws: int, random: np.random.Generator) -> Floats:
    """A row for each draw: what least squares on this design leaves of standard normal errors."""
    basis = np.linalg.qr(design)[0]
    errors = random.standard_normal((draws, len(design)))
    return errors - (errors @ basis) @ basis.T


def design_envelope(design: Floats, one_minus_h: Floats, seed: int) -> Band:
    """For standardized residuals of this very design, which are neither independent nor quite normal."""
    known = np.isfinite(one_minus_h)
    residuals = null_residuals(design, min(_DRAWS, _CELLS // len(design)), np.random.default_rng(seed))[:, known]
    sigma = np.sqrt((residuals**2).sum(axis=1, keepdims=True) / max(len(design) - design.shape[1], 1))
    n = int(known.sum())
    return _band(
        normal_scores(np.arange(1.0, n + 1), n), np.sort(residuals / (sigma * np.sqrt(one_minus_h[known])), axis=1)
    )


def large_envelope(n: int, seed: int, standardized: bool = True) -> Band:
    """With many rows only the estimated mean and SD matter, and order statistics can be drawn without the rest.

    Residuals that were not `standardized` by their own mean and SD are as free as the errors themselves.
    """
    ranks = telling_ranks(n)
    gaps = np.random.default_rng(seed).standard_gamma(np.diff(ranks, prepend=0, append=n + 1), (_DRAWS, len(ranks) + 1))
    totals = gaps.cumsum(axis=1)
    ordered, scores = special.ndtri(totals[:, :-1] / totals[:, -1:]), normal_scores(ranks, n)
    if not standardized:
        return _band(scores, ordered)
    shares = np.gradient(ranks) / n
    mean = (ordered - scores) @ shares
    sd = np.sqrt(1 + (ordered**2 - scores**2) @ shares - mean**2)
    return _band(scores, (ordered - mean[:, None]) / sd[:, None])


def _band(scores: Floats, ordered: Floats) -> Band:
    """Pointwise limits, stretched until they hold 95% of the draws entire."""
    low, middle, high = np.quantile(ordered, [0.02, 0.5, 0.98], axis=0)
    below, above = np.maximum(middle - low, 1e-9), np.maximum(high - middle, 1e-9)
    worst = np.maximum((middle - ordered) / below, (ordered - middle) / above).max(axis=1)
    stretch = np.quantile(worst, 0.955)  # a little over, since the limits were fitted to these same draws
    return Band("envelope", scores, middle - stretch * below, middle + stretch * above, "95% band for all points")
