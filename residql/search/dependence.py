"""Whether rows resemble their neighbours in time or in a group, and the one whitener that removes the likeness."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from residql.engine.arrays import Floats, Integers, Mask
from residql.engine.distributions import f_upper
from residql.search.auxiliary import Auxiliary, Gain
from residql.search.order import Links, Order, looks_like_time
from residql.search.rows import Cases, Explanatory
from residql.search.significance import ALLOWED_FOR, CLEAR, SUGGESTIVE

_FOR_POSITIVE = 0.9  # of the test's level, since negative correlation is rare and errs on the safe side
_FEWEST = 8  # links, or degrees of freedom


@dataclass(frozen=True, eq=False)
class Serial:
    """A first-order autoregression. Calling it applies Prais and Winsten's (1954) transform."""

    links: Links
    rho: float = 0.0
    statistic: float = 0.0  # a normal score
    p_value: float = 1.0

    def __call__(self, values: Floats, keep: Mask) -> Floats:
        if (known := vars(self).get("_last")) is None or known[0] is not keep:  # a search whitens many times alike
            earlier, later = self.links.within(keep)
            before, own, carried = np.arange(len(keep)), np.ones(len(keep)), np.zeros(len(keep))
            before[later], own[later] = earlier, 1 / np.sqrt(1 - self.rho**2)
            carried[later] = self.rho * own[later]
            vars(self)["_last"] = known = keep, before, own, carried
        _, before, own, carried = known
        return values * own - values.take(before, axis=-1) * carried


@dataclass(frozen=True, eq=False)
class Grouped:
    """Equal correlation within groups. Calling it applies Fuller and Battese's (1973) transform."""

    group: Explanatory
    rho: float
    statistic: float  # F
    p_value: float

    def __call__(self, values: Floats, keep: Mask) -> Floats:
        codes, rho = self.group.codes, min(self.rho, 0.99)
        sizes = np.maximum(np.bincount(codes, keep), 1)
        share = (1 - 1 / np.sqrt(1 + sizes * rho / (1 - rho))) / sizes
        sums = np.array([np.bincount(codes, own * keep) for own in np.atleast_2d(values)]).reshape(-1, len(sizes))
        return (values - (sums * share)[:, codes].reshape(values.shape)) / np.sqrt(1 - rho)


class Dependence(NamedTuple):
    serial: Serial | None = None  # None where the rows have no order
    group: Explanatory | None = None  # the groups that the rows come in; `serial` is measured within them
    grouped: Grouped | None = None  # None where the terms already give each group its own level
    whitener: Serial | Grouped | None = None


def find_dependence(cases: Cases, fit: Auxiliary, order: Order | None, group: Explanatory | None = None) -> Dependence:
    """`fit` has no whitener. The groups are those given, the clock's, the model's, or any that rows are listed by."""
    group = group or (order and order.within) or declared_group(cases)
    serial = order and find_serial(fit, order.links)
    if serial and not group and serial.p_value < SUGGESTIVE and serial.rho > 0:
        group = _listed_by(cases, fit, serial)
    grouped = find_grouped(fit, group) if group else None
    if serial and group and 2 * (same := serial.links.same(group)).sum() >= len(same):
        serial = find_serial(fit, Links(serial.links.earlier[same], serial.links.later[same]))
    options: list[Serial | Grouped] = [serial] if serial and abs(serial.rho) >= 0.1 else []
    options += [grouped] if grouped else []
    options = [own for own in options if own.p_value < ALLOWED_FOR]
    return Dependence(serial, group, grouped, min(options, key=lambda own: _deviance(fit, own), default=None))


def declared_group(cases: Cases) -> Explanatory | None:
    """That of `random` or `cluster`, or the absorbed one with most levels."""
    spec = cases.model.spec
    calls = (own for own in (spec.estimator, spec.errors) if own and own.function in ("random", "cluster"))
    declared = next((cases.predictor(own.arguments[0]) for own in calls), None)
    return declared or max(map(cases.predictor, spec.absorbed), key=lambda own: own.distinct, default=None)


def clustered_p_value(fit: Auxiliary, block: Floats, df: int, group: Explanatory) -> float:
    """Of what these columns would explain, with each group counting once however its rows are related.

    Their fitted combination is tested by a jackknifed sandwich, and `df` allows for its having been chosen.
    """
    columns = fit.masked(fit.whiten(fit.gain(block).axes @ block))
    columns -= fit.masked(columns @ fit.basis.T @ fit.basis)
    direction = columns @ fit.residual @ columns
    sizes = np.bincount(group.codes, direction**2)
    scores = np.bincount(group.codes, direction * fit.residual)
    slope, others = scores.sum() / sizes.sum(), np.maximum(sizes.sum() - sizes, 1e-300)
    variance = np.sum(((scores.sum() - scores) / others - slope) ** 2)
    return f_upper(slope**2 / (variance + 1e-300) / df, df, max(int(np.count_nonzero(sizes)) - 1, 1))


def related_levels(cases: Cases, fit: Auxiliary, group: Explanatory) -> tuple[Gain, float]:
    """Mundlak's (1978) test that groups' levels follow their means of the predictors, which biases the slopes.

    Also the largest share of itself by which a clear slope changes once rows are compared only within their groups.
    """
    x, counts = cases.fitted.x.T, np.maximum(np.bincount(group.codes), 1)
    means = np.array([np.bincount(group.codes, own) / counts for own in x]).reshape(-1, len(counts))[:, group.codes]
    varies = ((x - means).std(axis=1) > 0.05 * x.std(axis=1)) & (means.std(axis=1) > 0.05 * x.std(axis=1))
    varies &= x.std(axis=1) > 0
    if not varies.any() or group.distinct < varies.sum() + 6:
        return Gain(0.0, 0, fit.df, np.empty((0, 0))), 0.0
    block = cases.whitened(means[varies])
    gain, wider = fit.gain(block), fit.plus(block)
    now = cases.model.coefficients / cases.model.sigma
    within = now + wider.coefficients[: len(x)]
    errors = np.linalg.norm(cases.model.estimate.solved.solution.inverse_root, axis=1)
    changes = np.abs(within - now) / np.maximum(np.maximum(np.abs(now), np.abs(within)), 4 * errors)
    # Group means are tested among the groups, however many rows each has.
    df_left, explained = max(group.distinct - gain.df - 2, 2), gain.statistic * gain.df
    return gain._replace(share=explained / (explained + df_left), df_left=df_left), float(changes[varies].max())


def find_serial(fit: Auxiliary, links: Links) -> Serial:
    """The lag-1 correlation, less what fitting alone would give it, as in Durbin and Watson's test."""
    earlier, later = links.within(fit.keep & fit.free)
    count, df = len(later), fit.df
    if min(count, df) < _FEWEST:
        return Serial(links)
    before, linked = np.zeros(len(fit.keep), dtype=np.int64), np.zeros(len(fit.keep))
    before[later], linked[later] = earlier, 1
    followed = float(np.einsum("ij,ij->j", fit.basis, fit.basis.take(before, axis=1)) @ linked)
    expected = -(followed + (fit.sweep.between(earlier, later) if fit.sweep else 0)) / df
    first, second = fit.residual[earlier], fit.residual[later]
    # Fitting removes directions, and so narrows the statistic's range as well as moving it.
    variance = (count / fit.size) * max(1 - 2 * expected**2 * fit.size / max(fit.size - df, 1), 0.5) / (df + 2)
    excess = float(first @ second) / fit.sse - expected
    statistic = excess / np.sqrt(variance)
    p_value = special.ndtr(-abs(statistic)) / (_FOR_POSITIVE if statistic > 0 else 1 - _FOR_POSITIVE)
    rho = excess * fit.size / count
    if fit.sweep:  # each series loses its own mean, and with it a part of the correlation (Nickell 1981)
        rho *= fit.size / df
    elif p_value < 0.03 and fit.size <= 1000 and fit.solution.rank <= 60:
        rho = _likeliest(fit, Links(earlier, later))
    return Serial(links, float(np.clip(rho, -0.95, 0.98)), float(statistic), float(min(p_value, 1.0)))


def _likeliest(fit: Auxiliary, links: Links) -> float:
    """By restricted likelihood, since in few rows the residuals' own correlation is far too small."""
    grid = np.linspace(-0.9, 0.95, 38)
    both = fit.masked(np.concatenate([fit.basis, fit.residual[None, :] / np.sqrt(fit.sse)]))
    first, second = both[:, links.earlier], both[:, links.later]
    whole, across, rho = both @ both.T, first @ second.T, grid[:, None, None]
    grams = whole - rho * (across + across.T) + rho**2 * (first @ first.T + second @ second.T - whole)
    grams += 1e-12 * np.eye(len(whole))
    logs, of_columns = np.linalg.slogdet(grams)[1], np.linalg.slogdet(grams[:, :-1, :-1])[1]
    chains = fit.size - len(links.later)
    return float(grid[np.argmin(of_columns + fit.df * (logs - of_columns) - chains * np.log(1 - grid**2))])


def find_grouped(fit: Auxiliary, group: Explanatory) -> Grouped | None:
    """An analysis of variance, with the degrees of freedom that the terms take from between the groups removed.

    None where the terms already follow every group, or hardly any rows share one.
    """
    codes = group.codes[fit.keep]
    counts = np.bincount(codes)
    inverse = 1 / np.maximum(counts, 1)
    between = float(np.bincount(codes, fit.residual[fit.keep]) ** 2 @ inverse)
    followed = fit.sweep.within(group.codes) if fit.sweep else np.zeros(len(counts))
    for column in fit.basis:
        followed += np.bincount(codes, column[fit.keep]) ** 2
    df_between = np.count_nonzero(counts) - float(followed @ inverse)
    df_within = fit.df - df_between
    if df_between < 0.5 or df_within < 5:
        return None
    statistic = between / df_between / (max(fit.sse - between, 1e-16 * fit.sse) / df_within)
    typical_size = max((fit.size - float(np.sum(followed))) / df_between, 1.0)
    rho = max((statistic - 1) / (statistic - 1 + typical_size), 0.0)
    return Grouped(group, rho, statistic, f_upper(statistic, df_between, df_within))


def _deviance(fit: Auxiliary, whitener: Serial | Grouped) -> float:
    """Minus twice the log likelihood of the residuals under this dependence, less a constant."""
    white, rho = whitener(fit.residual, fit.keep)[fit.keep], min(whitener.rho, 0.99)
    if isinstance(whitener, Serial):
        determinant = len(whitener.links.within(fit.keep).later) * np.log(1 - rho**2)
    else:
        sizes = np.bincount(whitener.group.codes[fit.keep])
        determinant = fit.size * np.log(1 - rho) + np.log1p(sizes * rho / (1 - rho)).sum()
    return float(fit.size * np.log(white @ white + 1e-300) + determinant)


def _listed_by(cases: Cases, fit: Auxiliary, serial: Serial) -> Explanatory | None:
    """A column that is constant in runs of rows, at whose ends the residuals start afresh."""
    links, found = serial.links.within(fit.keep), []
    for own in (*cases.unused, *cases.predictors):
        same = links.same(own)
        is_label = own.levels or (own not in cases.predictors and not (own.values % 1).any())
        if not is_label or looks_like_time(own) or same.mean() < 0.4 or not 0 < (~same).sum() < 2 * own.distinct:
            continue
        # Whole numbers name groups only if they explain more than their own straight line does.
        grouped = find_grouped(fit if own.levels else fit.plus(cases.whitened(own.contrasts)), own)
        within = find_serial(fit, Links(links.earlier[same], links.later[same]))
        afresh = _evidence_of_restart(fit, links.earlier[~same], links.later[~same], within.rho)
        differ = grouped and grouped.p_value < CLEAR["independence"] and grouped.rho > 0.4 * serial.rho
        if afresh > (-5 if differ else 5 if own.levels else np.inf):
            found.append((afresh + 5 * bool(differ) + 20 * ((~same).sum() < own.distinct), own))  # one run each
    return max(found, key=lambda pair: pair[0])[1] if found else None


def _evidence_of_restart(fit: Auxiliary, earlier: Integers, later: Integers, rho: float) -> float:
    """Twice the log likelihood ratio of the later residuals being new draws, to their carrying on the earlier."""
    before, after = fit.residual[earlier] / fit.sigma, fit.residual[later] / fit.sigma
    return float(np.sum((after - rho * before) ** 2 / (1 - rho**2) + np.log(1 - rho**2) - after**2))
