"""Residuals that spread more widely for some rows than for others."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from residql.diagnose.dependence.found import pulls_of
from residql.diagnose.finding import Finding
from residql.diagnose.inquiry import Inquiry, inapplicable, side_effect, too_little_left
from residql.diagnose.phrases import columns_of, coverage, percent, times
from residql.diagnose.revisions import call, power, rescaled
from residql.diagnose.stages.spread import Spread, drivers_of, find_spread, strongest_trend
from residql.diagnose.thresholds import CLEAR, SPREAD_RATIO, SUGGESTIVE, grade
from residql.diagnose.unused import complete
from residql.engine.arrays import Floats
from residql.model.spec import ModelSpec
from residql.syntax.expressions import Expr
from residql.words import listing

_METHOD = "test of the residuals' sizes"


def _spread(inquiry: Inquiry, against: Sequence[Expr]) -> Spread:
    if not against:
        return inquiry.evidence.spread
    drivers = [driver for driver in map(inquiry.subject.predictor, against) if driver.distinct > 1]
    return find_spread(inquiry.subject, inquiry.evidence.fit.scaled(None), drivers)


def judge(inquiry: Inquiry, against: Sequence[Expr]) -> Finding:
    if not (against or drivers_of(inquiry.subject)):
        return inapplicable("variance", "There is no predictor for the spread to depend on.")
    if inquiry.evidence.noiseless:
        return too_little_left("variance")
    spread = _spread(inquiry, against)
    if not spread.trends:
        return Finding("variance", "skipped", "There are too few rows, or too few values, to compare spreads.")
    size = np.log(spread.ratio) / np.log(SPREAD_RATIO)
    verdict = grade("variance", spread.p_value, size)
    if verdict == "ok" and size >= 1 and spread.at_face_value < SUGGESTIVE:
        # The doubt that keeps this from being a problem is no reason to call the spread even.
        verdict, spread = "unclear", spread._replace(p_value=spread.at_face_value)
    effect = None if spread.scale is None else spread.ratio
    finding = Finding(
        "variance", verdict, "The spread is even.", _METHOD, spread.trends[0].statistic, spread.p_value, effect
    )
    if verdict == "ok":
        return (not against and _apparent(inquiry, finding)) or inquiry.nothing(finding)
    assert spread.scale is not None
    drivers = [trend.driver for trend in spread.trends]
    finding = replace(finding, variables=columns_of(*drivers) or ("fitted",))
    if not against and inquiry.first_problem("groups"):
        return side_effect(finding, f"The spread changes with {drivers[0].name}", "groups")
    if inquiry.model.method.link.steps and (cause := inquiry.distorted_by()):
        return side_effect(finding, f"The spread seems to change with {drivers[0].name}", cause, sure=False)
    pattern, wide = _pattern(inquiry, spread, verdict == "unclear")
    if verdict == "note":
        return replace(finding, message=f"{pattern} That is too little to matter much.")
    widest = np.sort(spread.scale[inquiry.subject.drawn])[-1 - inquiry.subject.size // 20]
    intervals = f"95% prediction intervals cover about {coverage(widest)} {wide}"
    sandwich = inquiry.model.sandwich
    if sandwich and "variance" in sandwich.answers:
        message = f"{pattern} The standard errors ({sandwich.label}) allow for this, but {intervals}."
        return replace(finding, verdict="note", message=message)
    if verdict == "unclear":
        return replace(finding, message=f"{pattern} If so, {intervals}.")
    return replace(finding, message=f"{pattern} So {intervals}{_on_errors(inquiry, spread.scale)}.")


def _apparent(inquiry: Inquiry, finding: Finding) -> Finding | None:
    """A fan that a plot of the residuals shows, but that another fault accounts for."""
    raw = inquiry.evidence.raw
    if not inquiry.evidence.mean.features or not (cause := inquiry.first_problem("linearity", "interaction")):
        return None
    trend = strongest_trend(raw.adjusted, raw.keep & raw.free, drivers_of(inquiry.subject))
    if trend.p_value < CLEAR["variance"] and trend.share > 0.05:
        return side_effect(finding, f"The spread seems to change with {trend.driver.name}", cause)
    return None


def _pattern(inquiry: Inquiry, spread: Spread, doubtful: bool) -> tuple[str, str]:
    """A sentence on how the spread changes, and a phrase for where it is widest."""
    assert spread.scale is not None
    driver, logs, ratio = spread.trends[0].driver, np.log(spread.scale), times(spread.ratio)
    name, weighted = driver.name, inquiry.subject.root_weights is not None
    opening = "Beyond what the fit allows for, the spread" if weighted else "The spread"
    if driver.levels or driver.distinct == 2:
        verb, high, low = "differ", *(driver.spelled_at(int(at)) for at in (np.argmax(logs), np.argmin(logs)))
        wide, narrow = f"where {name} is {high}", f"where it is {low}"
    else:
        thirds = np.minimum(driver.ranks * 3, 2).astype(np.int64)
        counts = np.bincount(thirds, minlength=3)
        low_end, middle, high_end = np.bincount(thirds, logs, 3) / np.where(counts, counts, np.nan)
        if abs(middle - (low_end + high_end) / 2) > abs(high_end - low_end):
            places = [f"at middling values of {name}", "at its ends"]
            verb, (wide, narrow) = "change", places if middle > low_end else [f"at the ends of {name}", "in between"]
        else:
            rises = np.nanmean([high_end - middle, middle - low_end, high_end - low_end]) > 0
            verb, high, low = ("grow", "high", "low") if rises else ("shrink", "low", "high")
            wide, narrow = f"where {name} is {high}", f"where it is {low}"
    change = f"may {verb}" if doubtful else f"{verb}s"
    if len(spread.trends) > 1:
        names = listing(trend.driver.name for trend in spread.trends)
        return f"{opening} changes with {names}: some rows vary {ratio} as much as others.", "where it is widest"
    return f"{opening} {change} with {name}: it is about {ratio} as wide {wide} as {narrow}.", "at the wide end"


def _on_errors(inquiry: Inquiry, scale: Floats) -> str:
    """How far the worst coefficient's standard error is from the truth, if the spread is as modelled."""
    ratios = np.sqrt(pulls_of(inquiry.evidence.raw) ** 2 @ scale**2)
    if ratios.max() > 1.1:
        return f", and standard errors are up to {percent(1 - 1 / ratios.max())} too small"
    return f", and standard errors are up to {percent(1 / ratios.min() - 1)} too large" if ratios.min() < 0.85 else ""


def grows_with_the_mean(inquiry: Inquiry) -> bool:
    scale = inquiry.evidence.spread.scale
    return scale is not None and bool(np.corrcoef(np.log(scale), inquiry.subject.level.ranks)[0, 1] > 0.4)


def remedies(inquiry: Inquiry, against: Sequence[Expr]) -> Iterator[ModelSpec]:
    subject, spec = inquiry.subject, inquiry.model.spec
    drivers = [trend.driver for trend in _spread(inquiry, against).trends]
    if not against and grows_with_the_mean(inquiry):
        yield from rescaled(inquiry)
    if spec.weights is not None:
        yield replace(spec, weights=None)
    if inquiry.model.method.link.steps:
        yield from (spec.using(call(word)) for word in ("gamma", "poisson"))
    known = spec.estimator.arguments if spec.estimator and spec.estimator.function == "variance" else ()
    if known or not spec.estimator:
        if any(driver.expr is None for driver in drivers):
            drivers = list(dict.fromkeys([*drivers, *subject.predictors[: max(subject.size // 20, 2)][:6]]))
        usable = [
            d for d in drivers if d.expr and len(d.levels) <= min(subject.size / 8, 30) and complete(subject, d.expr)
        ]
        plain: list[Expr] = []
        bent: list[Expr] = []
        for driver in usable:
            assert driver.expr is not None
            skewed = not driver.levels and subject.lowest(driver.expr) > 0 and np.mean(driver.standard**3) > 1
            plain.append(call("log", driver.expr) if skewed else driver.expr)
            bent += [plain[-1], power(plain[-1], 2)] if driver.distinct > 2 and not driver.levels else plain[-1:]
        for terms in (plain, bent) if usable else ():
            yield spec.using(call("variance", *dict.fromkeys([*known, *terms])))
    if spec.errors is None:
        yield spec.using(call("hc3"))
