"""Residuals that spread more widely for some rows than for others."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from residql.diagnose.checker import Checker, inapplicable, too_little_left
from residql.diagnose.dependence.grouped import in_groups
from residql.diagnose.finding import Finding
from residql.diagnose.phrases import columns_of, coverage, exprs_of, on_errors, percent, row_weights, times
from residql.diagnose.thresholds import SPREAD_RATIO
from residql.engine.arrays import Floats
from residql.model.spec import ModelSpec
from residql.search.edits import call
from residql.search.families import DISPERSION_MATTERS
from residql.search.link import on_normal_scale
from residql.search.significance import CLEAR
from residql.search.spread import Spread, drivers_of, find_spread
from residql.syntax.expressions import Expr
from residql.words import listing


def _spread(checker: Checker, against: Sequence[Expr]) -> Spread:
    if not against:
        return checker.evidence.spread
    cases = checker.cases
    drivers = [driver for driver in map(cases.predictor, against) if driver.distinct > 1]
    return find_spread(cases, on_normal_scale(cases, checker.evidence.fit.scaled(None)), drivers)


def judge(checker: Checker, against: Sequence[Expr]) -> Finding:
    if checker.cases.is_binary:
        return inapplicable("variance", "The chance of a yes-or-no response sets its spread.")
    found = _on_spread(checker, against)
    if not against and (excess := _on_dispersion(checker)) and excess.gravity <= found.gravity:
        found = excess
    if checker.model.family.is_normal or found.verdict not in ("problem", "unclear"):
        return found
    # Under a link, the fit's own weights are wrong wherever its mean is.
    causes = ["linearity", "interaction"] * (found.kind != "dispersion") + ["groups"] * (not against)
    group = checker.evidence.dependence.group
    cause = checker.first_problem(*causes)
    if not cause and group and in_groups(checker, group).verdict == "problem":
        cause = "independence"
    return checker.side_effect(found, found.headline.removesuffix("."), cause, sure=False) if cause else found


def _on_dispersion(checker: Checker) -> Finding | None:
    """More spread than the family's mean allows."""
    excess, model = checker.families.dispersion, checker.model
    if excess is None or excess.ratio < DISPERSION_MATTERS or excess.p_value >= CLEAR["variance"]:
        return None
    family = {"poisson": "Poisson", "negbin": "negative binomial"}.get(model.family.name, model.family.name)
    ratio = model.estimate.sse / model.df_residual
    finding = Finding("variance", "problem", "", "Pearson's dispersion", ratio, excess.p_value, float(np.sqrt(ratio)))
    finding = finding.saying(
        f"The counts are overdispersed: their variance is {times(ratio)} that of {family} counts.",
        f"With the other faults allowed for, it is {times(excess.ratio)}." if excess.ratio < 0.8 * ratio else "",
        kind="dispersion",
        remedies=lambda: (*checker.families.for_dispersion(), model.spec.using(model.spec.errors or call("hc3"))),
    )
    if model.sandwich:
        return finding.adding(f"The standard errors ({model.sandwich.label}) allow for this.", verdict="note")
    if model.family.fixed_dispersion:
        return finding.adding(on_errors(np.array([ratio])))
    if not excess.grows:
        return finding.adding(
            "The standard errors and ranges are widened to match; `using negbin` would model it.", verdict="note"
        )
    return finding.adding(
        "The standard errors are widened to match, but that holds only if large counts are no more overdispersed "
        "than small ones."
    )


def _on_spread(checker: Checker, against: Sequence[Expr]) -> Finding:
    if not (against or drivers_of(checker.cases)):
        return inapplicable("variance", "There is no predictor for the spread to depend on.")
    if checker.evidence.noiseless:
        return too_little_left("variance")
    spread, model = _spread(checker, against), checker.model
    if not spread.trends:
        return Finding("variance", "skipped", "There are too few rows, or too few values, to compare spreads.")
    verdict = checker.grade("variance", spread.p_value, np.log(spread.ratio) / np.log(SPREAD_RATIO))
    if verdict == "ok" and spread.ratio > 2 and not against and grows_with_the_mean(checker):
        verdict = "unclear"  # amounts so often fan out that a hint is worth a word
    suits_logs = (logs := checker.evidence.logs) and logs.of_response and logs.is_better
    if verdict == "note" and spread.ratio > 1.45 and suits_logs and grows_with_the_mean(checker):
        verdict = "problem"  # slight in itself, but the mark of a wrong scale
    effect = None if spread.scale is None else spread.ratio
    finding = Finding("variance", verdict, "", "Brown-Forsythe test", spread.statistic, spread.p_value, effect)
    if verdict == "ok" or spread.scale is None:
        said = (
            "The spread changes too little to matter."
            if spread.p_value < CLEAR["variance"]
            else "No change in the spread is clear."
        )
        finding = finding.saying(said if spread.p_value < 0.5 else "The spread is even.")
        return (not against and _apparent(checker, finding)) or checker.nothing(finding)
    name = spread.drivers[0].name
    finding = replace(finding, variables=columns_of(*spread.drivers) or ("fitted",), about=exprs_of(*spread.drivers))
    if not against and checker.first_problem("groups"):
        return checker.side_effect(finding, f"The spread changes with {name}", "groups")
    if cause := checker.swamped_by():
        return checker.side_effect(finding, f"The spread seems to change with {name}", cause, sure=False)
    pattern = _pattern(checker, spread, spread.scale, verdict == "unclear")
    if verdict == "note":
        return finding.saying(pattern, "That is too little to matter much.")
    scale = spread.scale[checker.cases.drawn]
    widest = scale.max() if spread.drivers[0].levels else np.sort(scale)[-1 - len(scale) // 20]
    ranges = f"a 95% range of even width would cover about {coverage(widest)} at the wide end"
    if model.family.name == "censored":
        biased = "A censored fit assumes one spread, so its slopes are biased."
        at_zero = model.response.extent.low == 0 and np.isinf(model.family.support[1])
        return finding.saying(pattern, biased, remedies=checker.families.two_parts if at_zero else tuple)
    if model.sandwich and "variance" in model.sandwich.answers:
        mended = f"The standard errors ({model.sandwich.label}) allow for this."
        return finding.saying(
            pattern, mended, f"The estimates are still less precise than they could be, and {ranges}.", verdict="note"
        )
    consequence = f"{'If so,' if verdict == 'unclear' else 'So'} {_on_errors(checker, spread.scale)}, and {ranges}."
    return finding.saying(pattern, consequence, remedies=lambda: _remedies(checker, spread))


def grows_with_the_mean(checker: Checker) -> bool:
    """Of an amount, that is fitted in its own units."""
    model, scale = checker.model, checker.evidence.spread.scale
    if model.response.extent.low < 0 or model.scale.steps or scale is None:
        return False
    return bool(np.corrcoef(np.log(scale), checker.cases.linear.ranks)[0, 1] > 0.4)


def _apparent(checker: Checker, finding: Finding) -> Finding | None:
    """A fan that a plot of the residuals shows, but that another fault accounts for."""
    evidence = checker.evidence
    if not evidence.features or not (cause := checker.first_problem("linearity", "interaction")):
        return None
    seen = find_spread(checker.cases, on_normal_scale(checker.cases, evidence.raw), gate=0)
    if seen.p_value < CLEAR["variance"] and seen.statistic > 0.05 * evidence.raw.size:
        return checker.side_effect(finding, f"The spread seems to change with {seen.drivers[0].name}", cause)
    return None


def _pattern(checker: Checker, spread: Spread, scale: Floats, doubtful: bool) -> str:
    driver, logs, ratio = spread.drivers[0], np.log(scale), times(spread.ratio)
    name, weighted = driver.name, checker.cases.root_weights is not None or not checker.model.family.is_normal
    opening = "Beyond what the fit allows for, the spread" if weighted else "The spread"
    if len(spread.trends) > 1:
        names = listing((own.name for own in spread.drivers), most=4)
        return f"{opening} changes with {names}: some rows vary {ratio} as much as others."
    if driver.levels or driver.distinct == 2:
        verb, high, low = "differ", *(driver.spelled_at(int(at)) for at in (np.argmax(logs), np.argmin(logs)))
        wide, narrow, ratio = f"where {name} is {high}", f"where it is {low}", times(scale.max() / scale.min())
    else:
        first, middle, last = (logs[np.argmin(np.abs(driver.ranks - share))] for share in (0.1, 0.5, 0.9))
        if abs(middle - (first + last) / 2) > 0.75 * abs(last - first):
            places = [f"at middling values of {name}", "at its ends"]
            verb, (wide, narrow) = "change", places if middle > first else [f"at the ends of {name}", "in between"]
        else:
            verb, high, low = ("grow", "high", "low") if last > first else ("shrink", "low", "high")
            wide, narrow = f"where {name} is {high}", f"where it is {low}"
    change = f"may {verb}" if doubtful else f"{verb}s"
    return f"{opening} {change} with {name}: it is about {ratio} as wide {wide} as {narrow}."


def _on_errors(checker: Checker, scale: Floats) -> str:
    """How far the worst coefficient's standard error is from the truth, if the spread is as modelled."""
    ratios = np.sqrt(row_weights(checker.evidence.raw) ** 2 @ scale**2)
    if ratios.max(initial=1) > 1.1:
        return f"standard errors are up to {percent(1 - 1 / ratios.max())} too small"
    if ratios.min(initial=1) < 0.85:
        excess = 1 / ratios.min()
        return f"standard errors are up to {percent(excess - 1) if excess < 2 else times(excess)} too large"
    return "the noisiest rows count for too much"


def _remedies(checker: Checker, spread: Spread) -> Iterator[ModelSpec]:
    """For where the search has no move: other weights or another family, or else errors that allow for any spread."""
    spec = checker.model.spec
    if spec.weights is not None:
        yield replace(spec, weights=None)
    yield from checker.families.for_dispersion()
    if spec.estimator_name in ("poisson", "gamma", "negbin"):
        yield from (spec.using(call(word)) for word in ("gamma", "poisson"))
    known = spec.estimator.arguments if spec.estimator and spec.estimator.function == "variance" else ()
    usable = exprs_of(*(own for own in spread.drivers if len(own.levels) <= min(checker.cases.size / 8, 30)))
    if (known or not spec.estimator) and usable and all(map(checker.cases.complete, usable)):
        yield spec.using(call("variance", *dict.fromkeys([*known, *usable])))
    if spec.errors is None:
        yield spec.using(call("hc3"))
