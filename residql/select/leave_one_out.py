"""Leave-one-out error of least squares, without refits.

Leaving out row i moves row j's residual by `q_j . q_i d_i`, where q is a row of the orthonormal basis and d is the
deleted residual `e / (1 - h)`. That gives each fit's own residuals, and so its own smearing.
"""

import math
from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats, Integers, Mask
from residql.engine.distributions import t_multiplier
from residql.engine.fold import add
from residql.errors import ResidqlError
from residql.formula.transforms import Chain, Step
from residql.model.fitted import Fitted
from residql.model.model import Model
from residql.select.folds import means_of
from residql.select.scores import Predictions, Scores, ScoringRule, observed_in
from residql.syntax.expressions import Call, walk

MOST_PAIRS = 100_000_000
_PAIRS_AT_ONCE = 1_000_000
_SERIES_ERROR = 1e-7
_UNBOUNDED = ("log", "asinh", "logit")
_PINNED = "the model cannot predict a row at leverage 1 without that row"


def has_shortcut(model: Model) -> bool:
    if not (model.ordinary and model.df_residual > 1 and _columns_are_fixed(model)):
        return False
    if model.effects and (model.scale.bends or not model.effects.variance.exact):
        return False
    if not model.scale.bends:
        return True
    return not model.spec.weights and all(map(_has_no_pole, model.scale.bends)) and means_of(model).method == "duan"


def _has_no_pole(step: Step) -> bool:
    """Near a pole there is no mean, which only the predictor itself can judge."""
    return step.parameters[0] > 0 if step.kind in ("power", "signed_power", "boxcox") else step.kind in _UNBOUNDED


def _columns_are_fixed(model: Model) -> bool:
    """Whether fewer rows would give columns with the same span. Beside an intercept, centring changes nothing."""
    learned, terms = model.evaluator.learned, model.recipe.terms
    harmless = {
        term.exprs[0]
        for term in terms
        if model.recipe.intercept
        and len(term.exprs) == 1
        and isinstance(term.exprs[0], Call)
        and term.exprs[0].function in ("center", "scale")
    }
    exprs = [model.spec.formula.left, *filter(None, [model.spec.weights])]
    for term in terms:
        exprs += term.exprs[0].children if len(term.exprs) == 1 and term.exprs[0] in harmless else term.exprs
    return not any(node in learned for expr in exprs for node in walk(expr))


class LeftOut(NamedTuple):
    """Rows, each as the fit without it sees it."""

    rows: Integers
    observed: Floats
    linear: Floats
    pull: Floats  # q d
    bounded: Mask
    covered: Mask
    weights: Floats

    def take(self, keep: Mask) -> "LeftOut":
        return LeftOut(*(field[keep] for field in self))  # type: ignore[arg-type]

    def scores(self, rule: ScoringRule, estimates: Floats) -> Scores:
        why = [_PINNED] if np.isnan(self.linear).any() else []
        return rule.scores(Predictions(self.observed, estimates, self.bounded, self.covered, why), self.weights)


def _left(model: Model, rule: ScoringRule, fitted: Fitted, level: float) -> LeftOut:
    influence = fitted.influence
    deleted = fitted.residual / influence.one_minus_h
    pull = influence.basis * deleted[:, None] if model.scale.bends else np.empty((len(fitted), 0))
    sizes = np.abs(influence.studentized)
    covered = sizes <= t_multiplier(level, model.df_residual - 1)
    observed = observed_in(model, fitted.block)
    return LeftOut(
        fitted.rows, observed, fitted.observed - deleted, pull, ~np.isnan(sizes), covered, rule.weights(fitted.block)
    )


def leave_one_out(model: Model, level: float) -> Scores:
    rule = ScoringRule.of(model)

    def plain(fitted: Fitted) -> Scores:
        left = _left(model, rule, fitted, level)
        return left.scores(rule, model.scale.inverse(left.linear))

    if not model.scale.bends:
        return model.fold(plain, Scores.merge)
    rate = _log_rate(model.scale)
    if rate is None:
        _refuse_many(model, model.n)
        scores, rest = Scores(), model.fold(lambda fitted: [_left(model, rule, fitted, level)], add)
    else:
        scores, rest = _by_series(model, rule, rate, level)
    left = LeftOut(*map(np.concatenate, zip(*rest, strict=True)))
    return scores.merge(left.scores(rule, _smeared(model, left))) if len(left.rows) else scores


def _refuse_many(model: Model, count: int) -> None:
    if count * model.n > MOST_PAIRS:
        message = f"{model.n:,} rows are too many to smear this model afresh without each one"
        raise ResidqlError(message, "plain `validate` uses 10 folds, and on this many rows gives nearly the same")


def _smeared(model: Model, left: LeftOut) -> Floats:
    """Duan's mean over every other row's residual."""

    def sums(fitted: Fitted) -> Floats:
        totals, step = np.zeros(len(left.rows)), max(_PAIRS_AT_ONCE // max(len(fitted), 1), 1)
        for start in range(0, len(totals), step):
            own = slice(start, start + step)
            values = left.pull[own] @ fitted.influence.basis.T + fitted.residual + left.linear[own, None]
            totals[own] = model.scale.inverse(values).sum(axis=1, where=left.rows[own, None] != fitted.rows)
        return totals

    return model.fold(sums, add) / (model.n - 1)


def _log_rate(scale: Chain) -> float | None:
    """c, if the inverse is `a exp(c z) + b`."""
    if [step.kind for step in scale.bends] != ["log"]:
        return None
    after = scale.steps[scale.steps.index(scale.bends[0]) + 1 :]
    return 1 / math.prod(step.parameters[0] for step in after)


def _by_series(model: Model, rule: ScoringRule, rate: float, level: float) -> tuple[Scores, list[LeftOut]]:
    """After a log, a second-order series gives most rows' factors. The rest are handed back, to be summed in full."""

    def moments(fitted: Fitted) -> tuple[Floats, ...]:
        sizes, basis = np.exp(rate * fitted.residual), fitted.influence.basis
        return sizes.sum(), sizes @ basis, basis.T * sizes @ basis, sizes @ fitted.influence.leverage**1.5

    total, first, second, third = model.fold(moments, add)

    def job(fitted: Fitted) -> tuple[Scores, list[LeftOut]]:
        left = _left(model, rule, fitted, level)
        pull = rate * left.pull
        others = total + pull @ first + np.einsum("ij,ij->i", pull @ second, pull) / 2
        others -= np.exp(rate * (fitted.observed - left.linear))
        length = np.linalg.norm(pull, axis=1)
        rough = length**3 * np.exp(length) * third / 6 + 1e-15 * total > _SERIES_ERROR * others
        estimates = model.scale.inverse(left.linear + np.log(others / (model.n - 1)) / rate)
        return left.take(~rough).scores(rule, estimates[~rough]), [left.take(rough)]

    def merge(a: tuple[Scores, list[LeftOut]], b: tuple[Scores, list[LeftOut]]) -> tuple[Scores, list[LeftOut]]:
        _refuse_many(model, sum(len(left.rows) for left in a[1] + b[1]))
        return a[0].merge(b[0]), a[1] + b[1]

    return model.fold(job, merge)
