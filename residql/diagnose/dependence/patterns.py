"""Tells a break, a trend or a season from errors that merely carry over from one row to the next."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from residql.diagnose.inquiry import Inquiry
from residql.diagnose.phrases import amount
from residql.diagnose.predictors import Predictor
from residql.diagnose.revisions import call
from residql.diagnose.stages.serial import find_serial
from residql.diagnose.working import Links, Working
from residql.engine.arrays import Floats, Integers
from residql.syntax.expressions import Binary, Expr, Text, number_node
from residql.tables.values import spelled
from residql.words import number

_NO_ROWS = np.empty(0, np.int64)
_CLEAR = 0.001
_YEAR = (365.25,)
_SEASON = "F test of a season"
_CALENDAR = (("month", 600, "the month"), ("weekend", 21, "the weekend"), ("weekday", 21, "the day of the week"))


class Pattern(NamedTuple):
    message: str
    method: str
    block: Floats
    searched: float  # how many like it were looked at
    term: Expr | None  # what would follow it, where a column gives the time
    positions: Integers = _NO_ROWS
    columns: tuple[str, ...] = ()
    statistic: float = 0.0
    p_value: float = 1.0
    share: float = 0.0

    @property
    def repeats(self) -> bool:
        return self.method == _SEASON


def best_pattern(inquiry: Inquiry, order: Integers, links: Links, time: Predictor | None) -> Pattern | None:
    """Drifting errors make steps and waves of their own, so each pattern is tested with their correlation removed."""
    evidence, subject = inquiry.evidence, inquiry.subject
    keep = np.zeros(len(subject.rows), dtype=bool)
    keep[order] = True
    # A spline in time would have taken part of a break for a curve.
    others = (f.columns for f in evidence.mean.features if time is None or f.predictors != (time,))
    fit = evidence.base.correlated(0.0).keeping(keep).plus(*others)
    drift = find_serial(fit, links).rho
    best, least = None, np.inf
    for pattern in (*_break(inquiry, fit, order, time), *_trend(time), *_seasons(inquiry, fit, order, time)):
        block = subject.weighted(pattern.block)
        plain = fit.gain(block)
        if not plain.df or plain.p_value * pattern.searched > _CLEAR:
            continue
        left = find_serial(fit.plus(plain.axes @ block), links)
        if not pattern.repeats and left.p_value < _CLEAR and left.rho > 0.6 * drift:
            continue  # the drift that remains is the likelier cause
        rho = 0.0 if left.p_value > 0.2 else (left.rho + max(left.rho, drift)) / 2
        gain = fit.correlated(rho, links).gain(block)
        p_value = min(gain.p_value * pattern.searched, 1.0)
        # Of the patterns that are clear, the one that explains most for its size wins.
        cost = fit.size * np.log(1 - plain.share + 1e-16) + 4 * plain.df + 2 * np.log(pattern.searched)
        if p_value < _CLEAR and cost < least:
            columns = time.columns if time else ()
            best = pattern._replace(columns=columns, statistic=gain.statistic, p_value=p_value, share=plain.net_share)
            least = cost
    return best


def _break(inquiry: Inquiry, fit: Working, order: Integers, time: Predictor | None) -> Iterator[Pattern]:
    subject, size = inquiry.subject, len(order)
    weights = fit.whiten(subject.weighted(np.ones(len(fit.keep))))[order]
    followed = np.cumsum(fit.basis[:, order] * weights, axis=1)
    fresh = np.cumsum(weights**2) - np.einsum("ij,ij->j", followed, followed)
    steps = np.cumsum(fit.residual[order] * weights) / np.maximum(fresh, 1e-9 * (weights @ weights))
    scores = (steps**2 * fresh)[:-1]
    edge = max(size // 20, 3)
    scores[: edge - 1] = scores[-edge + 1 :] = 0
    if time:
        scores[np.diff(time.values[order]) == 0] = 0
    at = int(np.argmax(scores))
    first, rise = order[at + 1], -float(steps[at]) * inquiry.model.sigma
    after = np.zeros((1, len(fit.keep)))
    after[0, order[at + 1 :]] = 1
    where, term = f"row {subject.rows[first]}", None
    if time and time.expr:
        value = float(time.values[first])
        start = Text(spelled("date", value)) if time.kind == "date" else number_node(value)
        where, term = f"{time.name} = {spelled(time.kind, value)}", call("I", Binary(">=", time.expr, start))
    message = (
        f"There is a break at {where}: the residuals step {'up' if rise > 0 else 'down'} by about "
        f"{amount(inquiry.model, rise)}."
    )
    yield Pattern(message, "F test of the likeliest break", after, min(size, 100), term, order[at + 1 : at + 2])


def _trend(time: Predictor | None) -> Iterator[Pattern]:
    if time:
        yield Pattern(
            f"The residuals follow a trend in {time.name}.", "F test of a trend", time.contrasts, 3, time.expr
        )


def _seasons(inquiry: Inquiry, fit: Working, order: Integers, time: Predictor | None) -> Iterator[Pattern]:
    subject, method = inquiry.subject, _SEASON
    clock = time.values if time else subject.rows.astype(float)
    span = clock[order[-1]] - clock[order[0]]
    if time and time.expr and time.kind == "date":
        for function, days, words in _CALENDAR:
            part = subject.predictor(term := call(function, time.expr))
            if span >= days and 1 < part.distinct < fit.df / 2:
                yield Pattern(
                    f"The residuals follow a season: they repeat with {words}.", method, part.contrasts, 3, term
                )
    step = float(np.median(np.diff(clock[order])))
    if not step > 0 or span / step > 1e6:
        return
    # The residuals on an even grid, whose spectrum shows the strongest cycle that repeats three times or more.
    series = np.bincount(np.rint((clock[order] - clock[order[0]]) / step).astype(np.int64), fit.residual[order])
    padded = 1 << (8 * len(series)).bit_length()
    power = np.abs(np.fft.rfft(series, padded))
    power[: 3 * padded // len(series)] = 0
    if not (peak := int(np.argmax(power))):
        return
    period = padded / peak * step
    # The roundest period that stays in step over the whole span.
    rounded = [*_YEAR * bool(time and time.kind == "date"), *(float(f"{period:.{digits}g}") for digits in range(1, 16))]
    period = next(near for near in rounded if abs(near - period) * span / period**2 < 0.12)
    angles = 2 * np.pi * (clock % period) / period
    unit = "rows" if time is None else "days" if time.kind == "date" else f"units of {time.name}"
    wave = call("season", time.expr, period) if time and time.expr else None
    message = f"The residuals follow a season: they repeat every {number(period, 5)} {unit}."
    yield Pattern(message, method, np.array([np.sin(angles), np.cos(angles)]).round(12), 2 * len(order), wave)
