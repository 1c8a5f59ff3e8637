"""Learns how to turn a model's fit into a mean: which method, why, and its numbers."""

import threading
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from residql.engine.arrays import Floats, inner_products
from residql.engine.covariance import Covariance
from residql.engine.fold import add
from residql.engine.lazy import cached
from residql.errors import ResidqlError
from residql.model.dependence import sandwich_of
from residql.model.fitted import Fitted
from residql.model.model import Model
from residql.predict.residuals import Residuals
from residql.predict.smeared import Lognormal, Smeared, logged
from residql.predict.spread import Place, Spread, modelled_part, sources_of
from residql.predict.spread_search import SpreadSearch, scaled_squares
from residql.predict.totals import Miss, worst_miss
from residql.predict.uncertainty import measure
from residql.syntax.printer import text_of
from residql.words import listing, number, p_value

METHODS = ("duan", "lognormal", "variance")
_ROWS_TO_SEARCH = 12
_ROWS_TO_DOUBT = 10_000  # past this, whatever the search misses is too small to matter


class Smearing(NamedTuple):
    """It holds no reference to its model, which could otherwise never leave the cache."""

    method: str
    spread: Spread
    smeared: Smeared
    covariance: Covariance
    factor: float | None  # mean over median, where one number gives that for every row
    reason: str
    warning: str | None  # that the means do not add up to the data


_learned: WeakKeyDictionary[Model, dict[str | None, Smearing]] = WeakKeyDictionary()
_guard = threading.Lock()


def smearing_of(model: Model, method: str | None) -> Smearing:
    """Learned once for each model. Threads that race each learn it, and agree."""
    with _guard:
        known = _learned.setdefault(model, {})
    if method not in known:
        with np.errstate(all="ignore"):
            known[method] = _learn(model, method)
    return known[method]


class _Trial(NamedTuple):
    method: str
    spread: Spread
    miss: Miss


class _Evidence:
    """The sampled rows, on which the method is chosen."""

    def __init__(self, model: Model) -> None:
        sample, self.model = model.sample, model
        self.fitted = fitted = (
            sample.fitted if sample.drawn.all() else model.fitted(sample.fitted.block.where(sample.drawn))
        )
        own = model.spread(fitted.block)
        self.uneven = bool(own.max() > own.min() * (1 + 1e-9))
        self.pooled = Spread(float(np.sqrt(np.mean(own**2))))
        self.modelled = replace(self.pooled, follows_model=self.uneven)
        self.modelled = replace(self.modelled, parts=modelled_part(model, self._place(self.modelled)))
        self._observed = model.evaluator.numbers(model.response.expr, fitted.block).data

    def _place(self, spread: Spread) -> Place:
        return spread.place(self.model, self.fitted.block, self.fitted.linear)

    @cached
    def search(self) -> SpreadSearch | None:
        place, squares = _squares(self.model, self.modelled, self.fitted)
        if len(squares) < _ROWS_TO_SEARCH or self.model.df_residual < _ROWS_TO_SEARCH / 2:
            return None
        return SpreadSearch(self.modelled, sources_of(self.model, place), place, squares)

    def trial(self, method: str, spread: Spread) -> _Trial:
        fitted, scale, sd = self.fitted, self.model.scale, spread(self._place(spread))
        smeared = (Lognormal if method == "lognormal" else Smeared)(scale, Residuals.of(fitted.residual / sd))
        means = smeared(fitted.linear, sd, scale.inverse(fitted.linear), slopes=False)[0]
        return _Trial(method, spread, worst_miss(means, self._observed, fitted, sandwich_of(self.model)))

    def describe(self, spread: Spread) -> str:
        names = [source.name for source, _ in spread.parts[len(self.modelled.parts) :] if source.name]
        if self.uneven:
            names.insert(0, "the model's variance" if self.modelled.parts else "the weights")
        if not names:
            return "the residual spread has nothing to follow"
        sd = np.sort(spread(self._place(spread)))
        low, high = (number(sd[int(share * (len(sd) - 1))], 2) for share in (0.05, 0.95))
        return f"the residual spread follows {listing(dict.fromkeys(names))}, with an SD from {low} to {high}"


def _squares(model: Model, spread: Spread, fitted: Fitted) -> tuple[Place, Floats]:
    """Rows at leverage 1 are left out, since their residuals say nothing."""
    free = ~fitted.influence.pinned
    place = spread.place(model, fitted.block.where(free), fitted.linear[free])
    return place, scaled_squares(fitted.residual[free], place.own, fitted.influence.slack[free])


def _learn(model: Model, method: str | None) -> Smearing:
    if method == "lognormal" and not logged(model.scale):
        message = f"`lognormal` is for a logged response, and `{text_of(model.spec.formula.left)}` is not one"
        raise ResidqlError(message, "leave out `using`, and the method is chosen from the residuals")
    evidence = _Evidence(model)
    trial, reason = _as_asked(evidence, method) if method else _chosen(evidence)
    spread = trial.spread
    if spread.gamma is not None and model.sample.note:
        spread = _on_all_rows(model, spread, spread.gamma, evidence.fitted)
    if model.n <= _ROWS_TO_DOUBT and method in (None, "variance") and evidence.search:
        spread = evidence.search.doubting(spread)
    normal = trial.method == "lognormal"
    residuals, covariance = measure(model, spread, centred=not normal)
    smeared = (Lognormal if normal else Smeared)(model.scale, residuals)
    factor = None
    if smeared.log and spread.gamma is None and not spread.follows_model:
        factor = float(smeared.relative(np.array([spread.typical]))[0, 0])
    warning = _warning(model, trial, asked=method is not None) if trial.miss.fails else None
    return Smearing(trial.method, spread, smeared, covariance, factor, reason, warning)


def _as_asked(evidence: _Evidence, method: str) -> tuple[_Trial, str]:
    if method == "lognormal":
        return evidence.trial(method, evidence.modelled), "The lognormal formula, as asked: it assumes normal errors."
    if method == "duan":
        caution = ", though the model says that the spread differs" if evidence.uneven else ""
        return evidence.trial(method, evidence.pooled), f"Duan's smearing, as asked: one spread for all rows{caution}."
    search = evidence.search
    spread = search.fitted() if search and (search.varies or not evidence.uneven) else evidence.modelled
    return evidence.trial(method, spread), f"Variance smearing, as asked: {evidence.describe(spread)}."


def _chosen(evidence: _Evidence) -> tuple[_Trial, str]:
    """The first method, in the order that the residuals suggest, whose means add up; or else the nearest."""
    search = evidence.search
    order = ["modelled"] * evidence.uneven + ["pooled"]
    if search:
        order.insert(0 if search.varies else len(order), "searched")
    trials: list[_Trial] = []
    for name in order:
        spread = search.fitted() if search and name == "searched" else getattr(evidence, name)
        trials.append(evidence.trial("duan" if name == "pooled" else "variance", spread))
        if not trials[-1].miss.fails:
            break
    best, first = min(trials, key=lambda trial: trial.miss.size), trials[0]
    if best is not first:
        label = "Duan's smearing" if best.method == "duan" else "Variance smearing"
        other = "one pooled spread" if first.method == "duan" else "a spread that varies"
        return best, f"{label}, which is nearer to the data: with {other} the means {first.miss}."
    testable = search and search.tested and (search.varies or not evidence.uneven)
    tested = f" (p {p_value(search.p_value)})" if search and testable else ""
    if best.method == "variance":
        return best, f"Variance smearing, since {evidence.describe(best.spread)}{tested}."
    if search is None:
        return best, "Duan's smearing, since these rows are too few to show whether the spread varies."
    return best, f"Duan's smearing, since the residual spread shows no sign of varying{tested}."


def _on_all_rows(model: Model, spread: Spread, start: Floats, sampled: Fitted) -> Spread:
    """From the sample's estimate, one scoring step over all the rows is as good as convergence."""

    def job(fitted: Fitted) -> tuple[Floats, Floats]:
        place, squares = _squares(model, spread, fitted)
        v = spread.columns(place)
        return inner_products(v.T), inner_products(v.T, squares * np.exp(-start @ v) - 1)

    information, score = model.fold(job, add)
    gamma = start + np.linalg.lstsq(information, score, rcond=1e-10)[0]
    return spread.with_gamma(gamma, spread.columns(spread.place(model, sampled.block, sampled.linear)))


def _warning(model: Model, trial: _Trial, asked: bool) -> str:
    lead = (
        "These means do not match the data"
        if asked
        else "No smearing method matches these data, so do not rely on these means"
    )
    ways = ["Without `using`, the method is chosen from the data"] if asked else []
    if model.response.extent.low >= 0:
        ways.append(f"`refit {text_of(model.response.expr)} ~ . using poisson, hc3` models the mean itself")
    return f"{lead}: they {trial.miss}. {'; '.join([*ways, '`check residuals` may show why'])}."
