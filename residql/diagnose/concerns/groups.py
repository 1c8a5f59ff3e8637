"""Separate bands of residuals, stripes from a response with few values, or a floor or a cap."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from residql.diagnose.finding import Finding, Verdict
from residql.diagnose.inquiry import Inquiry, too_little_left
from residql.diagnose.phrases import amount, columns_of, percent
from residql.diagnose.revisions import call, with_unused
from residql.diagnose.thresholds import CLEAR
from residql.engine.arrays import Floats, Integers
from residql.model.spec import ModelSpec
from residql.syntax.expressions import Expr
from residql.words import number

_BINS_AN_SD = 16
_WINDOWS = (4, 8, 14)  # in bins
_LOOKS = 25  # about how many independent valleys the search sees
_FEWEST = 25
_LIMIT_MATTERS = 0.1


class Limit(NamedTuple):
    word: str
    value: float
    positions: Integers


class Bands(NamedTuple):
    cuts: tuple[float, ...]
    depth: float  # 1 where the deepest valley is empty
    p_value: float


def limit_of(inquiry: Inquiry) -> Limit | None:
    """An end of the response's range that holds far more rows than the values beside it do."""
    subject = inquiry.subject
    response, extent = subject.response, inquiry.model.response.extent
    found = []
    for word, edge in (("floor", extent.low), ("cap", extent.high)):
        positions = np.flatnonzero((response == edge) & subject.drawn)
        if len(positions) >= max(5, 0.02 * subject.size) and not (edge == 0 and inquiry.model.method.link.steps):
            counts = np.unique(response[subject.drawn], return_counts=True)[1]
            beside = counts[1:6] if word == "floor" else counts[-6:-1]
            if len(counts) > 5 and len(positions) >= 3 * beside.max():
                found.append(Limit(word, edge, positions))
    return max(found, key=lambda limit: len(limit.positions), default=None)


def bands_of(values: Floats) -> Bands:
    """Looks for a stretch of residuals with far fewer rows than equal stretches on both sides of it."""
    bins = np.clip((values + 4) * _BINS_AN_SD, 0, 8 * _BINS_AN_SD).astype(np.int64)
    totals = np.concatenate([[0], np.cumsum(np.bincount(bins, minlength=8 * _BINS_AN_SD + 1)[1:-1])])
    best = Bands((), 0.0, 1.0)
    for width in _WINDOWS:
        counts = totals[width:] - totals[:-width]
        below, above = np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1]
        peaks = np.minimum(below, above)
        deep = np.flatnonzero((counts <= 0.5 * peaks) & (peaks >= max(8, 0.03 * len(values))))
        if len(deep):
            p_values = special.bdtr(counts[deep], counts[deep] + peaks[deep], 0.5) * _LOOKS
            if p_values.min() < best.p_value:
                at = deep[np.argmin(p_values)]
                clear = deep[p_values < max(0.05, p_values.min() * 1.01)]
                valleys = np.split(clear, np.flatnonzero(np.diff(clear) > width) + 1)
                cuts = tuple(float(valley.mean() + 1 + width / 2) / _BINS_AN_SD - 4 for valley in valleys)
                best = Bands(cuts, float(1 - counts[at] / peaks[at]), float(p_values.min()))
    return best


def judge(inquiry: Inquiry, against: Sequence[Expr]) -> Finding:
    stated = _on_limit(inquiry) or _on_stripes(inquiry)
    if stated and (stated.verdict == "problem" or stated.method == "distinct values"):
        return stated
    if inquiry.evidence.noiseless:
        return too_little_left("groups")
    banded = _on_bands(inquiry)
    return stated if stated and banded.verdict != "problem" else banded


def _on_limit(inquiry: Inquiry) -> Finding | None:
    if (limit := limit_of(inquiry)) is None:
        return None
    share, name = len(limit.positions) / inquiry.subject.size, inquiry.model.response.name
    message = (
        f"{name} has a {limit.word} at {number(limit.value)}: {percent(share)} of the rows sit exactly on it. "
        "They make a stripe in the residual plot. If their true values lie beyond it, the slopes are too shallow."
    )
    verdict: Verdict = "problem" if share >= _LIMIT_MATTERS else "note"
    if verdict == "problem":
        message += " That would call for a censored (tobit) regression, which residql lacks."
    rows = inquiry.rows(limit.positions[:100])
    return Finding("groups", verdict, message, "rows at one end", len(limit.positions), None, share, (name,), rows)


def _on_stripes(inquiry: Inquiry) -> Finding | None:
    subject, model = inquiry.subject, inquiry.model
    ordered = np.sort(subject.fitted.observed)
    steps = ordered[1:] - ordered[:-1]
    count, name = 1 + int(np.count_nonzero(steps)), model.response.name
    if count < 2 or count > len(ordered) / 4:
        return None
    if model.method.link.steps:
        return Finding("groups", "ok", "The stripes are those that counts always make.", "distinct values", count)
    step = float(np.median(steps[steps > 0])) / float(np.median(subject.unweighted(np.ones(len(ordered)))))
    if step < 0.5:
        return None
    message = f"{name} takes only {count} values, so the residuals fall in stripes. "
    verdict: Verdict = "problem" if count == 2 or step >= 2 else "note"
    if count == 2:
        message += (
            "The fit estimates a share, which can stray outside its range, and prediction intervals mean nothing. "
            "A logistic regression, which residql lacks, would suit it better."
        )
    else:
        message += "The coefficients can be trusted, but prediction intervals are rough."
    return Finding("groups", verdict, message, "distinct values", count, None, step, (name,))


def _on_bands(inquiry: Inquiry) -> Finding:
    fit = inquiry.evidence.fit
    if fit.df < _FEWEST:
        finding = Finding("groups", "ok", "The response has no stripes, floor or cap.")
        return inquiry.nothing(finding)
    # A modelled spread or a serial correlation may be the bands' own doing, and would blur them.
    plain = fit.scaled(None).correlated(0.0)
    bands = bands_of(plain.standardized)
    method = "test of a gap in the residuals"
    if bands.p_value >= CLEAR["groups"]:
        return Finding("groups", "ok", "The residuals form one band.", method, bands.depth, bands.p_value, bands.depth)
    band = np.searchsorted(bands.cuts, plain.standardized)
    errors = inquiry.subject.unweighted(plain.residual)[plain.keep & plain.free]
    counts = np.bincount(band)
    means = np.bincount(band, errors)[counts > 0] / counts[counts > 0]
    message = (
        f"The residuals fall in {len(means)} separate bands, about "
        f"{amount(inquiry.model, float(np.diff(means).mean()))} apart, "
        "so the rows are of different kinds and one fit suits few of them. "
    )
    telling = [u for u in inquiry.unused[:1] if u.p_value < CLEAR["omitted"] and u.share > 0.3]
    if telling:
        message += f"They follow {telling[0].predictor.name}."
    elif np.count_nonzero(np.diff(band)) < 0.2 * (len(band) - counts.max()):
        message += "They come in long runs of rows: find what changed between the runs, and add it."
    else:
        message += "No column here tells them apart: find what does, and add it."
    variables = columns_of(*(unused.predictor for unused in telling))
    return Finding("groups", "problem", message, method, bands.depth, bands.p_value, bands.depth, variables)


def remedies(inquiry: Inquiry, against: Sequence[Expr]) -> Iterator[ModelSpec]:
    spec, model = inquiry.model.spec, inquiry.model
    if not (_on_limit(inquiry) or _on_stripes(inquiry)):
        yield from with_unused(inquiry)
    elif (
        model.response.extent.low == 0 and spec.estimator is None and not model.scale.steps and not _is_capped(inquiry)
    ):
        yield spec.using(call("poisson"), *([] if spec.errors else [call("hc3")]))


def _is_capped(inquiry: Inquiry) -> bool:
    limit = limit_of(inquiry)
    return limit.word == "cap" if limit else len(np.unique(inquiry.subject.response)) == 2
