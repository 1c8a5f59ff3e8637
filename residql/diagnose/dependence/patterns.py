"""Tells a break, a trend or a season from errors that merely carry over from one row to the next."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from residql.diagnose.checker import Checker
from residql.diagnose.phrases import amount
from residql.diagnose.thresholds import CORRELATION, SHARE
from residql.engine.arrays import Floats, Integers
from residql.search.auxiliary import Auxiliary
from residql.search.dependence import Serial, find_serial
from residql.search.edits import call
from residql.search.forms import calendar_terms
from residql.search.order import Order, running_column
from residql.search.rows import Explanatory
from residql.search.significance import CLEAR
from residql.syntax.expressions import Binary, Expr, Text, number_node
from residql.tables.values import spelled
from residql.words import number

_LEVEL = CLEAR["independence"] / 4
_HARMONICS = 6
_CYCLES = 12


class Pattern(NamedTuple):
    kind: str  # "break", "trend" or "season"
    message: str
    block: Floats
    searched: float  # how many like it were looked at
    term: Expr | None  # what would follow it, where a column gives the time
    rows: tuple[int, ...] = ()
    by_calendar: bool = False
    recurs: bool = False  # by the calendar, or so often that drift could not draw it
    time: Explanatory | None = None
    statistic: float = 0.0
    p_value: float = 1.0
    share: float = 0.0


def pattern_in_rows(checker: Checker) -> Pattern | None:
    """Where no time was named, a pattern is sought only behind a clear likeness of neighbours."""
    order, serial = checker.evidence.order, checker.evidence.dependence.serial
    if order and order.time:
        return None if order.within else _best_pattern(checker, order, order.time)
    if not order or not serial or serial.rho < CORRELATION or serial.p_value >= CLEAR["independence"]:
        return None
    return _best_pattern(checker, order, running_column(checker.cases))


def _best_pattern(checker: Checker, order: Order, time: Explanatory | None) -> Pattern | None:
    """Drifting errors make steps and waves of their own, so each pattern is tested with their correlation removed."""
    evidence, links = checker.evidence, order.links
    positions = order.positions[evidence.base.keep[order.positions]]
    keep = np.zeros(len(evidence.base.keep), dtype=bool)
    keep[positions] = True
    # A spline in time would have taken part of a break for a curve.
    fit = evidence.apart_from(*filter(None, [time])).whitened(None).keeping(keep)
    drift, found = find_serial(fit, links).rho, []
    trend = (
        [Pattern("trend", f"The residuals follow a trend in {time.name}.", time.contrasts, 3, time.expr)]
        if time
        else []
    )
    for pattern in (_break(checker, fit, positions, time), *trend, *_seasons(checker, fit, positions, time)):
        block = checker.cases.whitened(pattern.block)
        plain = fit.gain(block)
        if plain.net_share < SHARE or plain.p_value * pattern.searched > _LEVEL:
            continue
        left = find_serial(fit.plus(plain.axes @ block), links)
        if not pattern.recurs and left.p_value < _LEVEL and left.rho > 0.6 * drift:
            continue  # the drift that remains is the likelier cause
        gain = fit.whitened(None if left.p_value > 0.2 else Serial(links, (left.rho + max(left.rho, drift)) / 2)).gain(
            block
        )
        if (p_value := gain.p_value * pattern.searched) < _LEVEL:
            # Of the patterns that are clear, the one that explains most for its size wins.
            cost = fit.size * np.log(1 - plain.share + 1e-16) + 4 * plain.df + 2 * np.log(pattern.searched)
            found.append(
                (cost, pattern._replace(time=time, statistic=gain.statistic, p_value=p_value, share=plain.net_share))
            )
    return min(found, key=lambda pair: pair[0])[1] if found else None


def _break(checker: Checker, fit: Auxiliary, order: Integers, time: Explanatory | None) -> Pattern:
    cases, size = checker.cases, len(order)
    weights = fit.whiten(np.ones(len(fit.keep)) if cases.root_weights is None else cases.root_weights)[order]
    followed = np.cumsum(fit.basis[:, order] * weights, axis=1)
    fresh = np.cumsum(weights**2) - np.einsum("ij,ij->j", followed, followed)
    steps = np.cumsum(fit.residual[order] * weights) / np.maximum(fresh, 1e-9 * (weights @ weights))
    scores, edge = (steps**2 * fresh)[:-1], max(size // 20, 3)
    scores[: edge - 1] = scores[-edge + 1 :] = 0
    if time:
        scores[np.diff(time.values[order]) == 0] = 0
    at = int(np.argmax(scores))
    first, rise = order[at + 1], -float(steps[at]) * checker.model.sigma
    after = np.zeros((1, len(fit.keep)))
    after[0, order[at + 1 :]] = 1
    where, term = f"row {cases.rows[first]}", None
    if time and time.expr:
        value = float(time.values[first])
        start = Text(spelled("date", value)) if time.kind == "date" else number_node(value)
        where, term = f"{time.name} = {spelled(time.kind, value)}", call("I", Binary(">=", time.expr, start))
    message = (
        f"There is a break {'near' if cases.is_sample else 'at'} {where}: the residuals step "
        f"{'up' if rise > 0 else 'down'} by about {amount(checker.model, rise)}."
    )
    return Pattern("break", message, after, min(size, 100), term, (int(cases.rows[first]),))


def _seasons(checker: Checker, fit: Auxiliary, order: Integers, time: Explanatory | None) -> Iterator[Pattern]:
    for part in calendar_terms(checker.cases, time) if time else ():
        if part.distinct < fit.df / 2:
            message = f"The residuals follow a season: they repeat with {part.name}."
            yield Pattern("season", message, part.contrasts, 3, part.expr, by_calendar=True, recurs=True)
    clock = time.values if time else checker.cases.rows.astype(float)
    span, step = clock[order[-1]] - clock[order[0]], float(np.median(np.diff(clock[order])))
    if not step > 0 or span / step > 1e6:
        return
    # The residuals on an even grid, whose spectrum shows the strongest cycle that repeats three times or more.
    series = np.bincount(np.rint((clock[order] - clock[order[0]]) / step).astype(np.int64), fit.residual[order])
    padded = 1 << (8 * len(series)).bit_length()
    power = np.abs(np.fft.rfft(series, padded))
    power[: 3 * padded // len(series)] = 0
    if not (peak := int(np.argmax(power))):
        return
    period, is_date = padded / peak * step, bool(time and time.kind == "date")
    # The roundest period that stays in step over the whole span.
    rounded = [*[365.25] * is_date, *(float(f"{period:.{digits}g}") for digits in range(1, 18))]
    period = next(near for near in rounded if abs(near - period) * span / period**2 < 0.12)
    angles = 2 * np.pi * (clock % period) / period * np.arange(1, _HARMONICS + 1)[:, None]
    waves = np.stack([np.sin(angles), np.cos(angles)], axis=1).reshape(-1, len(clock)).round(12)
    # A season is seldom one smooth wave, so it takes as many harmonics as pay for themselves, by BIC.
    counts = range(1, int(np.clip(min(period / step / 2, fit.df / 8), 1, _HARMONICS)) + 1)
    gains = fit.gains(checker.cases.whitened(waves), [slice(2 * count) for count in counts])
    count = 1 + int(np.argmin([fit.size * np.log(1 - own.share + 1e-16) + np.log(fit.size) * own.df for own in gains]))
    unit = "rows" if time is None else "days" if is_date else f"units of {time.name}"
    recurs = span / period >= _CYCLES or period in ((365.25,) if is_date else (1, 4, 7, 12, 24, 52))
    wave = call("season", time.expr, period, *[count] * (count > 1)) if time and time.expr else None
    every = f"{number(period, 5)} {unit}" if period != 1 else unit.replace("units", "unit")
    message = f"The residuals follow a season: they repeat every {every}."
    yield Pattern("season", message, waves[: 2 * count], 2 * len(order), wave, recurs=recurs)
