"""A curve that the terms cannot follow, or a missing intercept."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from residql.diagnose.checker import Checker, inapplicable
from residql.diagnose.concerns.groups import only_at_the_limit
from residql.diagnose.dependence.grouped import answered, clustered_over, clustering
from residql.diagnose.dependence.patterns import pattern_in_rows
from residql.diagnose.finding import VERDICTS, Finding, Verdict
from residql.diagnose.phrases import columns_of, exprs_of, missed_by, percent
from residql.diagnose.thresholds import SHARE, grade
from residql.formula.resolve import columns_in
from residql.formula.terms import label
from residql.model.spec import ModelSpec
from residql.search.auxiliary import Auxiliary
from residql.search.dependence import Grouped, Serial, clustered_p_value
from residql.search.edits import adding, call, power, swapping
from residql.search.families import refitted
from residql.search.forms import as_variable
from residql.search.link import by_likelihood, settled
from residql.search.mean import Feature
from residql.search.rows import Explanatory
from residql.search.significance import CLEAR, SUGGESTIVE
from residql.syntax.expressions import Expr, Number
from residql.words import listing, number

_OFF_ONE = 0.2
_STRONG, _NEAR_A_WALK = 0.7, 0.93  # correlations
_ENOUGH_GROUPS = 20


def graded(checker: Checker, features: Sequence[Feature]) -> list[tuple[Verdict, Feature]]:
    """The gravest first."""
    pairs = [(checker.grade(own.concern, own.p_value, checker.size_of(own.share)), own) for own in features]
    pairs = [("unclear" if verdict == "problem" and doubt(checker, own) else verdict, own) for verdict, own in pairs]
    return sorted(pairs, key=lambda pair: (VERDICTS.index(pair[0]), -pair[1].share))


def doubt(checker: Checker, feature: Feature) -> str:
    """Why strong dependence could have drawn this feature. Whitening only roughly removes dependence that strong."""
    evidence = checker.evidence
    whitener, group = evidence.base.whitener, evidence.dependence.group
    if not isinstance(whitener, Serial | Grouped) or whitener.rho < _STRONG or feature.by_level:
        return ""
    if group and group.distinct >= _ENOUGH_GROUPS:
        fit, grouped = evidence.apart_from(*feature.predictors), evidence.dependence.grouped
        # Where the residuals on screen are mostly the groups' levels, it must show between the groups too.
        fits = [fit, fit.whitened(None)] if grouped and grouped.rho > _STRONG else [fit]
        p_value = max(clustered_p_value(own, feature.tested, feature.gain.df, group) for own in fits)
        is_sure = p_value * feature.searched < SUGGESTIVE
        return "" if is_sure else f"But it rests on a few of the groups of {group.name}, whose rows are much alike."
    if group or not isinstance(whitener, Serial) or whitener.rho < _NEAR_A_WALK:
        return ""
    earlier, later = whitener.links
    drifts = all(np.std(own.standard[later] - own.standard[earlier]) < 0.3 for own in feature.predictors)
    return "But errors that drift as these do can draw one." if drifts else ""


def _bends(checker: Checker, against: Sequence[Expr]) -> Iterator[Feature]:
    evidence = checker.evidence
    if not against:
        yield from (own for own in (*evidence.features, *evidence.mean.rejected) if own.concern == "linearity")
    for predictor in map(checker.cases.predictor, against):
        if not predictor.levels and predictor.distinct > 2:
            fit = evidence.apart_from(predictor).plus(checker.cases.whitened(predictor.contrasts))
            yield evidence.search.bend(fit, predictor, len(against))


def judge(checker: Checker, against: Sequence[Expr]) -> Finding:
    bends = graded(checker, list(_bends(checker, against)))
    found = _on_bends(checker, bends) if bends else None
    if not against and (offset := _on_offset(checker)) and not (found and found.gravity < offset.gravity):
        return offset
    if not checker.cases.has_constant and not against:
        intercept = _on_intercept(checker)
        if not found or (intercept.verdict != "ok" and intercept.gravity <= found.gravity):
            return intercept.adding(found.headline if found and found.verdict == "problem" else "")
    return found or inapplicable("linearity", "No predictor is a number with three values or more, so none can bend.")


def _on_bends(checker: Checker, bends: list[tuple[Verdict, Feature]]) -> Finding:
    verdict, first = bends[0]
    method = "F test of lack of fit" if first.by_level else "F test of a square or a spline"
    finding = Finding("linearity", verdict, "", method, first.gain.statistic, first.p_value, first.share)
    if verdict == "ok":
        said = "Any curve is too slight to matter." if first.p_value < CLEAR["linearity"] else "No curve is left."
        return _like_a_drift(checker, bends, finding) or checker.nothing(finding.saying(said), enough=8)
    named = [bend.predictors[0] for own, bend in bends if own == verdict]
    finding = replace(finding, variables=columns_of(*named), about=exprs_of(*named))
    names = listing((predictor.name for predictor in named), most=4)
    share = f"{percent(first.share)} of the residual variance"
    share = share if first.by_level else checker.share_of(first.tested, first.share)
    if verdict == "note":
        if not first.by_level and checker.evidence.raw.gain(first.tested).net_share > 2 * SHARE:
            return finding.saying(f"A curve in {names} would remove {share}, but most of that comes from other faults.")
        return finding.saying(f"There is a slight curve in {names}, but it is only {share}.")
    if only_at_the_limit(checker, first):
        return checker.side_effect(finding, f"The residuals curve with {names}", "groups")
    if len(named) == 1 and _is_a_season(checker, first):
        message = f"The residuals curve with {names}, but most of that comes from a season."
        return finding.saying(message, verdict="note", cause="independence")
    if first.by_level:
        return _on_lack_of_fit(checker, finding, named[0], share)
    return finding.saying(
        f"The residuals {'may ' * (verdict == 'unclear')}curve with {names}: {_worst(checker, first)}.",
        f"The curve{f' in {named[0].name}' * (len(named) > 1)} is {share}.",
        doubted := doubt(checker, first),
        rival_rows(checker),
        kind="drift" if doubted else "",
        remedies=tuple if doubted else lambda: _curves(checker, named),
    )


def _on_lack_of_fit(checker: Checker, finding: Finding, predictor: Explanatory, share: str) -> Finding:
    """What no spline follows is seldom a curve. More often the rows at each value were measured together."""
    finding = finding.saying(
        f"The means at each value of {predictor.name} miss the fit by more than their own rows' scatter allows.",
        f"That is {share}, and no smooth curve follows it. The rows at each value may share an error.",
        kind="lack of fit",
        remedies=lambda: (*_curves(checker, [predictor]), *clustering(checker, predictor)),
    )
    return answered(checker, finding, "the misses remain") if clustered_over(checker, predictor) else finding


def rival_rows(checker: Checker) -> str:
    if (rival := checker.evidence.rival) is None or not len(rival.rows):
        return ""
    return f"But a fault in {checker.named(checker.cases.rows[rival.rows])} would explain the residuals about as well."


def _on_intercept(checker: Checker) -> Finding:
    base, spec = checker.evidence.base, checker.model.spec
    gain = replace(base, columns=base.columns[:-1]).gain(base.columns[-1:])
    verdict = grade("linearity", gain.p_value, gain.net_share / SHARE)
    finding = Finding("linearity", verdict, "", "F test of an intercept", gain.statistic, gain.p_value, gain.net_share)
    if verdict == "ok":
        return checker.nothing(finding.saying("Nothing calls for an intercept."), enough=8)
    right = tuple(pair for pair in spec.formula.right if pair[1] != Number(0.0))
    revision = replace(spec, formula=replace(spec.formula, right=right))
    return finding.saying(
        f"With no intercept the fit is forced through zero, and the rows {'may ' * (verdict == 'unclear')}disagree: "
        f"an intercept would remove {checker.share_of(base.columns[-1:], gain.net_share)}.",
        "Without one the slopes are biased.",
        kind="intercept",
        **({} if verdict == "note" else {"fix": revision.refit_from(spec), "revision": revision}),
    )


def _on_offset(checker: Checker) -> Finding | None:
    """Whether the rows deny that an offset's coefficient is 1."""
    cases, model, spec = checker.cases, checker.model, checker.model.spec
    for offset in model.recipe.offsets if model.recipe.width else ():
        (expr,) = offset.children
        finding = Finding("linearity", "problem", method="test of an offset", variables=columns_in(expr), kind="offset")
        if model.family.link.steps and cases.extent(expr).low > 0 and (revision := _with_log(checker, offset)):
            message = f"The offset is {label(expr)} itself, but its log fits far better, as an exposure's does."
            return finding.saying(message, fix=revision.refit_from(spec), revision=revision)
        block, fit = cases.whitened(cases.values(expr).data[None, :]), checker.evidence.fit
        gain = by_likelihood(cases, fit, block, fit.gain(block))
        slope = 1 + float(settled(cases, fit.plus(block)).coefficients[-1]) * model.sigma
        if (
            grade("linearity", gain.p_value, min(checker.size_of(gain.net_share), abs(slope - 1) / _OFF_ONE))
            == "problem"
        ):
            return finding.saying(
                f"The offset fixes the coefficient of {label(expr)} at 1, but the rows put it near {number(slope, 2)}.",
                statistic=gain.statistic,
                p_value=gain.p_value,
                effect=gain.net_share,
                remedies=partial(tuple, [swapping(spec, {offset: as_variable(expr)})]),
            )
    return None


def _with_log(checker: Checker, offset: Expr) -> ModelSpec | None:
    """With the log of what the offset holds, if that leaves clearly less deviance."""
    cases = checker.cases.thinned(2000)
    revision = swapping(checker.model.spec, {offset: call("offset", call("log", offset.children[0]))})
    if not (revised := refitted(cases, revision)):
        return None
    family, own = checker.model.family, revised.sample.fitted
    now = family.deviance(cases.fitted.observed, cases.fitted.linear)[cases.drawn].mean()
    return revision if family.deviance(own.observed, own.linear).mean() < now / (1.1 + 10 / revised.n) else None


def _like_a_drift(checker: Checker, bends: list[tuple[Verdict, Feature]], finding: Finding) -> Finding | None:
    """Removing a strong serial correlation also removes a slow curve, so finding none then says little."""
    evidence = checker.evidence
    if not isinstance(evidence.base.whitener, Serial) or evidence.base.whitener.rho < 0.7:
        return None
    plain = evidence.base.whitened(None)
    bend = max((evidence.search.bend(plain, own.predictors[0]) for _, own in bends), key=lambda own: own.share)
    if bend.share < 4 * SHARE:
        return None
    message = (
        f"The residuals may curve with {bend.predictors[0].name}: a curve would explain "
        f"{checker.share_of(bend.tested, bend.share)}, but errors that drift as these do can draw one."
    )
    return finding.saying(message, verdict="unclear", variables=columns_of(*bend.predictors), kind="drift")


def _is_a_season(checker: Checker, bend: Feature) -> bool:
    """A spline can follow a few cycles, but would not carry them on."""
    season = checker.once(pattern_in_rows)
    if season is None or season.kind != "season" or (season.time,) != bend.predictors:
        return False
    gain = checker.evidence.apart_from(*bend.predictors).plus(checker.cases.whitened(season.block)).gain(bend.tested)
    return gain.p_value > CLEAR["linearity"] or gain.net_share < max(SHARE, bend.share / 3)


def _worst(checker: Checker, bend: Feature) -> str:
    """Where a smooth of the residuals strays most, leaving aside the farthest rows, where it is least sure."""
    (predictor,), cases, keep = bend.predictors, checker.cases, checker.evidence.base.keep
    line = cases.whitened(np.array([np.ones(len(keep)), predictor.standard]))
    smooth = Auxiliary(np.concatenate([line, bend.tested]), cases.residual, keep).explained
    at = int(np.argmax(np.abs(smooth) * (keep & (np.abs(predictor.ranks - 0.5) < 0.48))))
    fitted, missed = float(cases.fitted.fitted[at]), float(cases.unweighted(smooth)[at])
    if checker.model.family.link.steps:  # far from the fit a working residual misleads, so stretches of rows are summed
        order = np.flatnonzero(keep)[np.argsort(predictor.values[keep], kind="stable")]
        roots = np.ones(len(keep)) if cases.root_weights is None else cases.root_weights
        bins = (predictor.ranks[order] * min(max(len(order) // 8, 3), 15)).astype(np.int64)  # ties stay together
        stretches = np.split(order, np.flatnonzero(np.diff(bins)) + 1)
        near = max(stretches, key=lambda own: abs(cases.residual[own] @ roots[own]) / np.linalg.norm(roots[own]))
        at, weights = int(near[len(near) // 2]), cases.spread[near] ** -2.0
        fitted, missed = (
            float(np.average(own[near], weights=weights)) for own in (cases.fitted.fitted, cases.fitted.residual)
        )
    return f"near {predictor.name} = {predictor.spelled_at(at)}, {missed_by(checker.model, fitted, missed)}"


def _curves(checker: Checker, bent: list[Explanatory]) -> Iterator[ModelSpec]:
    """For where no move pays for itself on rows left out."""
    spec, exprs = checker.model.spec, [expr for expr in exprs_of(*bent) if checker.cases.complete(expr)]
    terms = {variable.expr for variable in checker.model.recipe.variables}
    if plain := [expr for expr in exprs if expr in terms or checker.cases.predictor(expr) in checker.cases.unused]:
        yield adding(spec, *(part for expr in plain for part in (expr, power(expr, 2))))
    curves = [
        own for own in terms if own.children[:1] and own.children[0] in exprs and own != power(own.children[0], 2)
    ]
    yield swapping(
        spec, {own: call("smooth", own.children[0]) for own in curves} or {own: call("smooth", own) for own in exprs}
    )
