"""The staged search. Each fault is looked for with the others allowed for, so that none is taken for another."""

from typing import NamedTuple

import numpy as np

from residql.diagnose.stages.mean import Mean, MeanSearch
from residql.diagnose.stages.peel import Peeled, peel
from residql.diagnose.stages.serial import Serial, find_serial, row_links, sorted_by_response
from residql.diagnose.stages.spread import Spread, drivers_of, find_spread
from residql.diagnose.subject import Subject
from residql.diagnose.thresholds import CLEAR, SUGGESTIVE
from residql.diagnose.working import Links, Working

_ROUNDS = 3
_ALL_BUT = 0.001  # of the residual variance: what a curve leaves below this is the spline's own error


class Evidence(NamedTuple):
    search: MeanSearch
    raw: Working  # the model as it stands
    base: Working  # without outliers, and with the spread and serial correlation allowed for
    mean: Mean  # the same, with the bends and products too
    peeled: Peeled
    spread: Spread
    serial: Serial
    links: Links | None  # None where the order of the rows means nothing
    noiseless: bool  # whether next to nothing is left

    @property
    def fit(self) -> Working:
        return self.mean.fit


def gather(subject: Subject) -> Evidence:
    drawn, search, drivers = subject.drawn, MeanSearch(subject), drivers_of(subject)
    links = None if sorted_by_response(subject) else row_links(subject)
    raw = start = Working(subject.x, subject.residual, drawn)
    if subject.lacks_constant:
        start = raw.plus(subject.weighted(np.ones((1, len(drawn)))))
    peeled = peel(subject, start)
    spread, serial = Spread((), 1.0), Serial()
    base = start.keeping(peeled.others(drawn))
    shaped, even = start, base.keep  # the columns found so far, and the rows that they leave in without a scale
    found: set[object] = set()
    spread_rho = None
    for round_ in range(_ROUNDS):
        mean = search(base)
        blocks = [feature.columns for feature in mean.features]
        reshaped = found != (found := {(feature.predictors, len(feature.columns)) for feature in mean.features})
        if reshaped:
            shaped = start.plus(*blocks)
            peeled = peel(subject, shaped)
            even = peeled.others(drawn)
        flat = mean.fit if base.scale is None and not base.rho else shaped
        noiseless = flat.keeping(even).sse < (_ALL_BUT if blocks else 1e-20) * start.keeping(even).sse
        noiseless |= flat.keeping(even).sse < 1e-20 * raw.sse or subject.only_rounding
        if noiseless or round_ == _ROUNDS - 1:
            break
        rho = 0.0
        if links is not None:
            serial = find_serial(mean.fit.correlated(0.0) if round_ else flat.keeping(even), links)
            rho = _to_remove(serial, base, mean.fit, links)
        scale = base.scale
        if reshaped or spread_rho is None or abs(rho - spread_rho) > 0.15:
            spread, spread_rho = find_spread(subject, flat.keeping(even).correlated(rho, links), drivers), rho
            scale = spread.scale if spread.p_value < SUGGESTIVE and spread.ratio > 1.25 else None
            if scale is not None:
                peeled = peel(subject, shaped.scaled(scale))
            elif base.scale is not None:
                peeled = peel(subject, shaped)
        keep = peeled.others(drawn)
        if scale is base.scale and abs(rho - base.rho) < 0.05 and np.array_equal(keep, base.keep):
            break
        base = start.keeping(keep).scaled(scale).correlated(rho, links)
    if noiseless:
        spread, serial = Spread((), 1.0), Serial()
    elif mean.features:
        peeled = peeled.still_far(mean.fit)
    return Evidence(search, raw, base, mean, peeled, spread, serial, links, noiseless)


def _to_remove(serial: Serial, base: Working, bent: Working, links: Links) -> float:
    """In a few sorted rows a spline can follow drifting errors. Then the drift is removed if it explains as much."""
    own = serial.rho if serial.p_value < 0.02 and abs(serial.rho) >= 0.1 else 0.0
    added = len(bent.columns) - len(base.columns)
    if not added or base.size >= 300 or serial.p_value > 0.15 or serial.rho < 0:
        return own
    plain = base.correlated(0.0)
    alone = find_serial(plain, links)
    if alone.p_value > CLEAR["independence"] or alone.rho <= own:
        return own
    by_drift = plain.correlated(alone.rho, links).sse * (1 - alone.rho**2)
    return alone.rho if base.size * np.log(by_drift / bent.correlated(0.0).sse) < 2.5 * added else own
