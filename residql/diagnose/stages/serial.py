"""Measures how far each residual resembles the one before it."""

from typing import NamedTuple

import numpy as np
from scipy import special

from residql.diagnose.subject import Subject
from residql.diagnose.working import Links, Working

_GRID = np.linspace(-0.9, 0.95, 38)
_FOR_POSITIVE = 0.9  # of the test's level, since negative correlation is rare and errs on the safe side
_FEWEST_LINKS = 8


class Serial(NamedTuple):
    rho: float = 0.0
    statistic: float = 0.0  # a normal score
    p_value: float = 1.0


def row_links(subject: Subject) -> Links:
    """Neighbours among the fitted rows. In a sample, only those in one run."""
    positions = np.flatnonzero(subject.drawn)
    gaps = np.diff(subject.rows[positions])
    near = gaps <= (np.inf if subject.note is None or not len(gaps) else 5 * np.median(gaps))
    near &= np.diff(subject.places[positions]) == 1
    return Links(positions[:-1][near], positions[1:][near])


def sorted_by_response(subject: Subject) -> bool:
    """Such an order makes neighbours alike whatever the errors. A series that only ever rises is not meant."""

    def in_order(values: np.ndarray) -> bool:
        steps = values[1:] - values[:-1]
        return bool(min(np.count_nonzero(steps < 0), np.count_nonzero(steps > 0)) <= len(steps) // 50)

    observed = subject.fitted.observed
    return in_order(observed) and not any(
        in_order(p.values) and p.distinct > len(observed) / 2 for p in subject.numbers
    )


def find_serial(fit: Working, links: Links) -> Serial:
    """The lag-1 correlation, less what fitting alone would give it, as in Durbin and Watson's test."""
    earlier, later = links.within(fit.keep & fit.free)
    count, df = len(later), fit.df
    if count < _FEWEST_LINKS or df < _FEWEST_LINKS:
        return Serial()
    before = np.zeros(len(fit.keep), dtype=np.int64)
    before[later] = earlier
    linked = np.zeros(len(fit.keep))
    linked[later] = 1
    expected = -float(np.einsum("ij,ij->j", fit.basis, fit.basis.take(before, axis=1)) @ linked) / df
    observed = float(fit.residual[earlier] @ fit.residual[later]) / fit.sse
    # Fitting removes directions, and so narrows the statistic's range as well as moving it.
    variance = (count / fit.size) * max(1 - 2 * expected**2 * (1 + df / fit.solution.rank), 0.5) / (df + 2)
    statistic = (observed - expected) / np.sqrt(variance)
    p_value = special.ndtr(-abs(statistic)) / (_FOR_POSITIVE if statistic > 0 else 1 - _FOR_POSITIVE)
    rho = (observed - expected) * fit.size / count
    if p_value < 0.03 and fit.size <= 1000 and fit.solution.rank <= 60:
        rho = _likeliest(fit, Links(earlier, later))
    return Serial(float(np.clip(rho, -0.95, 0.98)), float(statistic), float(min(p_value, 1.0)))


def _likeliest(fit: Working, links: Links) -> float:
    """By restricted likelihood, since in few rows the residuals' own correlation is far too small."""
    both = fit.masked(np.concatenate([fit.basis, fit.residual[None, :] / np.sqrt(fit.sse)]))
    first, second = both[:, links.earlier], both[:, links.later]
    whole, across, rho = both @ both.T, first @ second.T, _GRID[:, None, None]
    grams = whole - rho * (across + across.T) + rho**2 * (first @ first.T + second @ second.T - whole)
    logs = np.log(np.linalg.cholesky(grams + 1e-9 * np.eye(len(both))).diagonal(axis1=1, axis2=2))
    chains = fit.size - len(links.later)
    deviance = 2 * logs[:, :-1].sum(axis=1) + 2 * fit.df * logs[:, -1] - chains * np.log(1 - _GRID**2)
    return float(_GRID[np.argmin(deviance)])
