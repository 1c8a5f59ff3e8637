"""The error of predicted means on rows that were not fitted."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats, Mask
from residql.engine.moments import Moments
from residql.formula.resolve import needs_of
from residql.model.fit import fit
from residql.model.model import Model
from residql.predict.predictor import Predictor, predictor_of
from residql.tables.block import Block, Needs
from residql.tables.table import RowFilter, Table

_MOST_REASONS = 4


class Scores(NamedTuple):
    observed: Moments = Moments()
    errors: float = 0.0  # predicted less observed, summed
    sizes: float = 0.0
    squares: float = 0.0
    bounded: int = 0  # rows that have a prediction interval
    covered: int = 0
    reasons: tuple[str, ...] = ()  # why rows went unscored

    @classmethod
    def of(cls, observed: Floats, estimates: Floats, bounded: Mask, covered: Mask, why: Iterable[str] = ()) -> "Scores":
        known = np.isfinite(estimates - observed)
        errors = (estimates - observed)[known]
        sums = float(errors.sum()), float(np.abs(errors).sum()), float(errors @ errors)
        counts = int((bounded & known).sum()), int((covered & known).sum())
        return cls(Moments.of(observed[known]), *sums, *counts, tuple(why))

    @property
    def n(self) -> int:
        return self.observed.extent.size

    def merge(self, other: "Scores") -> "Scores":
        return Scores(
            self.observed.merge(other.observed),
            self.errors + other.errors,
            self.sizes + other.sizes,
            self.squares + other.squares,
            self.bounded + other.bounded,
            self.covered + other.covered,
            tuple(dict.fromkeys(self.reasons + other.reasons))[:_MOST_REASONS],
        )


def means_of(model: Model) -> Predictor:
    """A derived response is scored in its own units, so whatever transform it hides needs no smearing."""
    return predictor_of(model, mean=True, as_typed=True)


def refitted(model: Model, rows: RowFilter) -> Model:
    """Everything is learned afresh from these rows: levels, knots, lambda and the rest."""
    return fit(model.spec, model.table.restricted(rows), model.functions, model.name)


def observed_in(model: Model, block: Block) -> Floats:
    return model.evaluator.numbers(model.response.expr, block).data


def scoring_needs(predictor: Predictor) -> Needs:
    return predictor.needs | needs_of(predictor.model.response.expr)


def score(predictor: Predictor, rows: Table, level: float) -> Scores:
    model = predictor.model

    def job(block: Block) -> Scores:
        if not len(block):
            return Scores()
        observed, found = observed_in(model, block), predictor(block, level)
        why = list(found.reasons)
        why += [f"{model.response.name} is missing"] * bool(np.isnan(observed).any())
        covered = (found.pred_low <= observed) & (observed <= found.pred_high)
        return Scores.of(observed, found.estimate, found.pred_low <= found.pred_high, covered, why)

    return rows.fold(job, Scores.merge, scoring_needs(predictor))
