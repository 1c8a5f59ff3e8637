"""Predicts each part of a model's rows from the other parts."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from residql.formula.resolve import needs_of
from residql.model.fit import fit
from residql.model.grouping import crossed
from residql.model.model import Model, NewRows
from residql.model.solving import is_smooth
from residql.predict.predictor import Predictor, predictor_of
from residql.predict.smearing import AS_MODELLED
from residql.select.scores import Predictions, observed_in
from residql.select.splits import DEFAULT_FOLDS, Partition
from residql.select.triangles import FoldFits, columns_of, fold_fits, has_triangles
from residql.tables.block import Block, Needs

# Past either of these, least squares is not refitted.
_ROWS_TO_REFIT, _WORK_TO_REFIT = 10_000, 1e9  # rows times columns squared
_FEW_ROWS, _WORK_TO_SEARCH = 1500, 5e4
_SLIGHT_LEVERAGE = 0.005  # an average that widens a range too little for each row's own to be worth finding
_REWEIGHTED = ("variance", "poisson", "gamma", "negbin", "logistic")


def is_penalised(model: Model) -> bool:
    return any(is_smooth(variable.base) for variable in model.recipe.variables)


class Predicts(NamedTuple):
    job: Callable[[Block], Predictions]
    needs: Needs


def means_of(model: Model, ranges: bool = False, method: str | None = None, intervals: bool = False) -> Predictor:
    """A derived response is scored in its own units, so whatever transform it hides needs no smearing."""
    return predictor_of(model, mean=True, method=method, as_typed=True, ranges=ranges, intervals=intervals)


def predicting(model: Model, level: float | None, method: str | None = None) -> Predicts:
    """With this model as it stands. Without a `level`, no ranges are made."""
    predictor = means_of(model, level is not None, method, intervals=level is not None)
    return Predicts(partial(_predictions, predictor, level), predictor.needs | needs_of(model.response.expr))


def _predictions(predictor: Predictor, level: float | None, block: Block) -> Predictions:
    model = predictor.model
    observed = observed_in(model, block)
    if level is None:
        mean, nowhere = predictor.estimates(block), np.zeros(len(block), dtype=bool)
        lacking = (lost := np.isnan(mean)).any() and np.isfinite(model.new_rows(block.where(lost)).linear).any()
        return Predictions(observed, mean, nowhere, nowhere, (), bool(lacking))
    found = predictor(block, level)
    reasons = found.reasons + [f"{model.response.name} is missing"] * bool(np.isnan(observed).any())
    covered = (found.pred_low <= observed) & (observed <= found.pred_high)
    return Predictions(observed, found.estimate, found.pred_low <= found.pred_high, covered, reasons)


class Folds:
    """Each fold learns everything afresh: levels, knots, lambda, smearing and ranges.

    A long or wide least-squares model learns those once, since so many rows fix them, and only its coefficients in
    each fold. Then it is `shared`: one job predicts every part.
    """

    def __init__(self, model: Model, split: Partition, level: float | None = None, quick: bool = False) -> None:
        """`quick` shares from fewer rows, and for any reweighted fit, by one step from the fit to all of them.

        It also smears any but a small model by its own spread, which needs no search.
        """
        self.model, self.split, self._level = model, split, level
        large = model.n > (_FEW_ROWS if quick else _ROWS_TO_REFIT) or model.n * model.recipe.width**2 > _WORK_TO_REFIT
        small = not large and model.n * model.recipe.width**2 < _WORK_TO_SEARCH
        learns_ahead = split.forward and bool(model.evaluator.learned)
        by_one_step = (
            quick and model.spec.estimator_name in _REWEIGHTED and not (model.spec.case_weights or is_penalised(model))
        )
        self.shared = (
            large
            and (model.ordinary or by_one_step)
            and has_triangles(model)
            and not (model.exact or model.lam is not None or learns_ahead)
        )
        self._method = AS_MODELLED if quick and not small and model.family.is_normal else None
        self._known: dict[int, Predicts] = {}

    def predicts(self, part: int) -> Predicts:
        """Raises the error of a fit that fails."""
        model, split, part = self.model, self.split, 0 if self.shared else part
        if part in self._known:
            return self._known[part]
        if self.shared:
            fits = fold_fits(model, split)
            job = partial(
                _from_triangles, means_of(model, self._level is not None, self._method), fits, split, self._level
            )
            found = Predicts(job, model.needs | model.spread_needs | split.needs)
        else:
            refitted = fit(*split.without(model, part), model.functions, model.name)
            if split.groups and split.groups == tuple(own for group in model.spec.groups for own in crossed(group)):
                refitted = refitted.for_new_groups()
            found = predicting(refitted, self._level, self._method)
        if self.shared or split.parts < DEFAULT_FOLDS:  # more would hold much memory
            self._known[part] = found
        return found


def _from_triangles(
    predictor: Predictor, fits: FoldFits, split: Partition, level: float | None, block: Block
) -> Predictions:
    model = predictor.model
    fitted, observed = model.fitted(block), observed_in(model, block)
    linear = fitted.linear + fits.shifts(columns_of(model, fitted), split.part_of(block).astype(np.int64))
    mean, lost = predictor.estimates(block, linear), np.isnan(linear)
    bounded = covered = np.zeros(len(block), dtype=bool)
    if level is not None:
        own = model.spread(block)
        typical = model.estimate.solved.df / model.n
        error = own * np.sqrt(typical if typical < _SLIGHT_LEVERAGE else fitted.influence.leverage)
        new = NewRows(np.empty((len(block), 0)), linear, [])
        low, high = predictor.ranges._replace(covariance=None).limits(model, block, new, error, own, level)
        bounded, covered = low <= high, (low <= fitted.observed) & (fitted.observed <= high)
    reasons = ["no row of the other folds is like this one, as with a level seen only here"] * bool(lost.any())
    lacking = bool(np.isnan(mean[~lost]).any())
    reasons += ["no mean exists here"] * lacking
    return Predictions(observed, mean, bounded, covered, reasons, lacking)
