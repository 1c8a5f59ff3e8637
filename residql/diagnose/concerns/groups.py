"""A yes-or-no response, stripes from one with few values, a floor or a cap, or separate bands of residuals."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from residql.diagnose.checker import Checker, inapplicable, too_little_left
from residql.diagnose.concerns.omitted import telling_column, with_column
from residql.diagnose.finding import Finding
from residql.diagnose.phrases import amount, columns_of, percent
from residql.diagnose.thresholds import SHARE, grade
from residql.engine.arrays import Floats
from residql.engine.fold import add
from residql.engine.seeds import uniform_by_number
from residql.search.edits import call
from residql.search.families import LIMIT_MATTERS
from residql.search.link import on_normal_scale
from residql.search.mean import Feature
from residql.search.significance import CLEAR
from residql.syntax.expressions import Expr
from residql.words import number

_BINS_AN_SD = 16
_WINDOWS = (4, 8, 14)  # in bins
_LOOKS = 25  # about how many independent valleys the search sees
_CUT_OFF = "If their true values lie beyond it, the slopes are too shallow, which `censored` would mend."
_AT_ZERO = (
    "A straight line cannot level off there. `poisson` suits counts, `censored` values that are cut off at 0, and "
    "`two_part` amounts that are either absent or positive."
)


class Bands(NamedTuple):
    cuts: tuple[float, ...] = ()
    depth: float = 0.0  # 1 where the deepest valley is empty
    p_value: float = 1.0


def only_at_the_limit(checker: Checker, feature: Feature) -> bool:
    """Whether a curve or a product is gone among the rows that are too far from a floor or a cap to meet it."""
    limits, cases, evidence = checker.families.limits, checker.cases, checker.evidence
    if not limits or not checker.first_problem("groups"):
        return False
    if sum(limit.share for limit in limits) > 1 / 3:  # too few rows are clear of it to tell
        return True
    # The spread narrows at the limit, and weights from it would favour the very rows that are in doubt.
    fit = evidence.apart_from(*feature.predictors).scaled(None).keeping(cases.drawn)
    expected = cases.fitted.linear + cases.unweighted(evidence.fit.explained)
    ends = cases.fitted.observed[[limit.position for limit in limits], None]
    clear = fit.keep & (np.abs(expected - ends).min(axis=0) > 2 * checker.model.sigma)
    if np.count_nonzero(clear) < max(0.2 * fit.size, len(fit.columns) + 15):
        return False
    gain = fit.keeping(clear).gain(feature.tested)
    return gain.p_value > CLEAR["linearity"] or gain.net_share < SHARE


def bands_of(values: Floats) -> Bands:
    """Looks for a stretch of residuals with far fewer rows than equal stretches on both sides of it."""
    bins = np.clip((values + 4) * _BINS_AN_SD, 0, 8 * _BINS_AN_SD).astype(np.int64)
    totals = np.concatenate([[0], np.cumsum(np.bincount(bins, minlength=8 * _BINS_AN_SD + 1)[1:-1])])
    best = Bands()
    for width in _WINDOWS:
        counts = totals[width:] - totals[:-width]
        peaks = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
        deep = np.flatnonzero((counts <= 0.5 * peaks) & (peaks >= max(8, 0.03 * len(values))))
        p_values = special.bdtr(counts[deep], counts[deep] + peaks[deep], 0.5) * _LOOKS
        if len(deep) and p_values.min() < best.p_value:
            at, clear = deep[np.argmin(p_values)], deep[p_values < max(0.05, p_values.min() * 1.01)]
            valleys = np.split(clear, np.flatnonzero(np.diff(clear) > width) + 1)
            cuts = tuple(float(valley.mean() + 1 + width / 2) / _BINS_AN_SD - 4 for valley in valleys)
            best = Bands(cuts, float(1 - counts[at] / peaks[at]), float(p_values.min()))
    return best


def judge(checker: Checker, against: Sequence[Expr]) -> Finding:
    stated = _on_yes_or_no(checker) or _on_limit(checker) or _on_zeros(checker) or _on_stripes(checker)
    if stated and (stated.verdict == "problem" or stated.kind != "limit"):
        return stated
    if checker.evidence.noiseless:
        return too_little_left("groups")
    banded = _on_bands(checker)
    return stated if stated and banded.verdict != "problem" else banded


def _on_yes_or_no(checker: Checker) -> Finding | None:
    if not checker.families.is_yes_or_no:
        return None
    model, name = checker.model, checker.model.response.name
    low, high = np.unique(checker.cases.fitted.observed)[[0, -1]]
    outside = model.fold(lambda fitted: fitted.design.total((fitted.fitted < low) | (fitted.fitted > high)), add)
    outside /= model.observations
    finding = Finding("groups", "problem", "", "distinct values", 2, None, outside, (name,), kind="yes or no").saying(
        f"{name} takes only 2 values, so the fit estimates a chance and the residuals fall in two stripes.",
        f"It gives {percent(outside)} of the rows a chance below 0 or above 1." if outside else "",
    )
    if model.sandwich:
        return finding.adding(
            f"The standard errors ({model.sandwich.label}) hold, but predictions are safer `using logistic`.",
            verdict="note",
        )
    robust = model.spec.using(call("hc3"))
    return finding.adding(
        "Its standard errors and ranges assume normal errors.",
        remedies=lambda: (*checker.families.for_yes_or_no(), robust),
    )


def _on_limit(checker: Checker) -> Finding | None:
    if not (limits := checker.families.limits):
        return None
    model, (word, value, *_) = checker.model, limits[0]
    read, expr = model.evaluator.numbers, model.response.expr
    count = model.fold(lambda fitted: fitted.design.total(read(expr, fitted.block).data == value), add)
    share, name = count / model.observations, model.response.name
    rows = (
        ()
        if checker.cases.is_sample
        else tuple(np.unique(checker.cases.rows[checker.cases.response == value]).tolist())
    )
    verdict = "problem" if share >= LIMIT_MATTERS else "note"
    return Finding("groups", "note", "", "rows at one end", count, None, share, (name,), rows, kind="limit").saying(
        f"{name} has a {word} at {number(value)}: {percent(share)} of the rows sit exactly on it.",
        _AT_ZERO if value == 0 == model.response.extent.low else _CUT_OFF,
        "To use `censored`, write the absorbed effects as `factor` terms." if model.spec.absorbed else "",
        verdict=verdict,
        remedies=checker.families.for_limits,
    )


def _on_stripes(checker: Checker) -> Finding | None:
    cases, model, count = checker.cases, checker.model, len(checker.families.tally[0])
    if cases.is_binary:
        return inapplicable("groups", "The residuals of a yes-or-no response always fall in two stripes.")
    if count < 2 or count > cases.size / 4 or model.family.discrete:
        return None
    if not model.family.is_normal:
        return Finding("groups", "ok", "The only stripes are those that rounding makes.", "distinct values", count)
    step = float(
        np.median(np.diff(np.unique(cases.fitted.observed))) / np.median(cases.unweighted(np.ones(len(cases.rows))))
    )
    if step < 0.5:
        return None
    name = model.response.name
    return Finding("groups", "note", "", "distinct values", count, None, step, (name,), kind="stripes").saying(
        f"{name} takes only {count} values, so the residuals fall in stripes.",
        "The coefficients can be trusted, but ranges for one new value are rough.",
        verdict="problem" if step >= 2 else "note",
        remedies=checker.families.for_counts,
    )


def _on_zeros(checker: Checker) -> Finding | None:
    zeros, model = checker.families.zeros, checker.model
    if zeros is None or (verdict := grade("groups", zeros.p_value, zeros.size)) == "ok":
        return None
    name, excess = model.response.name, zeros.seen - zeros.expected
    finding = Finding("groups", verdict, "", "test of the zeros", zeros.statistic, zeros.p_value, excess, (name,))
    has = "may have" if verdict == "unclear" else "has"
    finding = finding.saying(
        f"{name} {has} more zeros than this model gives: {percent(zeros.seen)} of the rows, "
        f"not {percent(zeros.expected)}.",
        kind="zeros",
        remedies=checker.families.for_zeros,
    )
    if verdict == "note":
        return finding
    if model.sandwich:
        mended = f"The means and their standard errors ({model.sandwich.label}) hold"
        return finding.adding(f"{mended}; `using two_part(gamma)` would also model the zeros.", verdict="note")
    return finding.adding("So its ranges are wrong, and what makes a zero may not be what makes a count large.")


def _on_bands(checker: Checker) -> Finding:
    if checker.evidence.fit.df < 25:
        return checker.nothing(Finding("groups", "ok", "The response has no stripes, floor or cap."))
    # A modelled spread or a serial correlation may be the bands' own doing, and would blur them.
    plain = on_normal_scale(checker.cases, checker.evidence.fit.scaled(None).whitened(None))
    values, used = plain.standardized, plain.keep & plain.free
    if checker.model.family.is_normal and len(checker.families.tally[0]) <= plain.size / 4:
        # A rounded response makes gaps of its own, which noise as wide as its step fills in.
        step = np.median(np.diff(np.unique(checker.cases.fitted.observed))) / checker.model.sigma / plain.sigma
        values = values + step * (uniform_by_number(checker.cases.rows[used]) - 0.5)
    bands = bands_of(values)
    finding = Finding("groups", "ok", "", "test of a gap in the residuals", bands.depth, bands.p_value, bands.depth)
    if bands.p_value >= CLEAR["groups"]:
        return finding.saying("The residuals form one band.")
    band = np.searchsorted(bands.cuts, plain.standardized)
    counts, errors = np.bincount(band), checker.cases.unweighted(plain.residual)[used]
    means = np.bincount(band, errors)[counts > 0] / counts[counts > 0]
    if telling := telling_column(checker, 0.3):
        advice = f"They follow {telling.predictor.name}."
    elif np.count_nonzero(np.diff(band)) < 0.2 * (len(band) - counts.max()):
        advice = "They come in long runs of rows: find what changed between the runs, and add it."
    else:
        advice = "No column here tells them apart: find what does, and add it."
    gap = float(np.diff(means).mean())
    apart = f"about {amount(checker.model, gap)} apart, " if checker.model.family.is_normal else ""
    return finding.saying(
        f"The residuals fall in {len(means)} separate bands, {apart}"
        "so the rows are of different kinds and one fit suits few of them.",
        advice,
        verdict="problem",
        kind="bands",
        variables=columns_of(telling and telling.predictor),
        remedies=lambda: with_column(checker, telling),
    )
