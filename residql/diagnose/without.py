"""Finds every row like some strays of the sample, and says what the fit would be without them."""

from typing import NamedTuple

import numpy as np

from residql.diagnose.checker import Checker, distinct
from residql.diagnose.phrases import percent
from residql.engine.arrays import Integers
from residql.engine.clock import checkpoint
from residql.engine.fold import add
from residql.errors import ResidqlError
from residql.model.fit import fit_problem
from residql.model.fitted import Fitted
from residql.model.model import Model
from residql.tables.table import RowFilter
from residql.words import number


class Removal(NamedTuple):
    rows: Integers  # the farthest first
    cooks_distance: float  # of them all together
    changes: tuple[str, ...]  # clauses; none where nothing changes much
    matters: bool = True  # whether a coefficient moves by a standard error, or the residual SD by a sixth
    can_be_fitted: bool = True

    @property
    def them(self) -> str:
        return "it" if len(self.rows) == 1 else "them"

    @property
    def said(self) -> str:
        return f"Without {self.them} {', and '.join(self.changes) or 'the coefficients hardly move'}."

    @property
    def statement(self) -> str | None:
        """Plain `impact` finds the rows again, where they are too many to type."""
        if not self.can_be_fitted:
            return None
        return f"impact rows {', '.join(map(str, np.sort(self.rows)))}" if len(self.rows) <= 10 else "impact"


def fit_without(model: Model, rows: Integers) -> Model:
    """The recipe stays frozen, so that each coefficient means the same in both fits."""
    others = RowFilter(lambda block: ~np.isin(block.rows, rows))
    return fit_problem(model.problem.restricted(others), model.lam)


def every_row_like(checker: Checker, positions: Integers) -> Integers:
    """These rows' numbers, and those of any unsampled rows that are as far from the fit of the rest."""
    cases, evidence, model = checker.cases, checker.evidence, checker.model
    if not cases.is_sample:
        return cases.rows[positions]
    rest = evidence.raw.keeping(evidence.base.keep)
    errors, shift = np.abs(rest.residual), rest.coefficients * model.sigma
    nearest, farthest_kept = errors[positions].min(), errors[rest.keep].max()
    bar = model.sigma * max(np.sqrt(nearest * farthest_kept), farthest_kept)

    def beyond(fitted: Fitted) -> list[Integers]:
        return [fitted.rows[np.abs(fitted.whitened_residual - fitted.whitened_x @ shift) > bar]]

    unsampled = np.setdiff1d(np.concatenate(model.fold(beyond, add)), cases.rows, assume_unique=True)
    return np.concatenate([cases.rows[positions], unsampled])


def removal(checker: Checker, rows: Integers) -> Removal:
    model, rows = checker.model, distinct(rows)
    try:
        reduced = fit_without(model, rows)
    except ResidqlError:
        checkpoint()
        return Removal(rows, np.inf, ("the model cannot be fitted",), can_be_fitted=False)
    solved, after = model.estimate.solved, reduced.estimate.solved
    if not np.array_equal(after.solution.kept, solved.solution.kept):
        return Removal(rows, np.inf, ("some coefficient cannot be estimated",))
    shift = solved.solution.root @ (after.coefficients - solved.coefficients)[solved.solution.kept]
    now, then = model.to_terms @ model.coefficients, reduced.to_terms @ reduced.coefficients
    moves = np.nan_to_num(np.abs(then - now) / model.covariance.standard_errors(np.nan_to_num(model.to_terms)))
    moves[: model.recipe.intercept and len(moves) > 1] = 0
    most, changes = moves.max(initial=0), []
    if most >= 0.25:
        at = int(np.argmax(moves))
        changes.append(
            f"the coefficient of {model.recipe.names[at]} goes from {number(now[at], 3)} to {number(then[at], 3)}"
        )
    if (shrinks := 1 - reduced.sigma / model.sigma) >= 0.05 and not model.family.discrete:
        changes.append(f"the residual SD is {percent(shrinks)} smaller")
    distance = float(shift @ shift) / (max(len(shift), 1) * model.sigma**2)
    return Removal(rows, distance, tuple(changes), most >= 1 or shrinks > 1 / 6)
