"""Score tests that the predictions are off in some of the rows, allowing for the fit's own error."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from residql.engine.arrays import Floats, Integers, Mask
from residql.engine.distributions import t_two_sided
from residql.formula.resolve import columns_in
from residql.model.grouping import crossed
from residql.model.held_out import origin_of
from residql.model.model import Model
from residql.search.rows import Explanatory, cases_of

FEWEST_ROWS = 5
WILD = 10.0  # residual SDs
SUGGESTIVE = 0.025
_CUTS = np.array([0.1, 1 / 3, 2 / 3, 0.9])
_MOST_SERIAL = 0.95


class Shift(NamedTuple):
    """How far the linear predictor falls short in some rows, or how much further there than in the `others`."""

    along: Explanatory | None
    cells: Integers  # each case's part of the variable's range, or -1
    rows: Mask
    others: Mask | None
    size: float
    error: float
    own: float  # the part of that error which comes from these rows, and not from the fit
    unit: float  # the residual SD there, or 1 on a log or logit scale if that is less
    p_value: float  # allowing for every part that was tried

    @property
    def statistic(self) -> float:
        return self.size / self.error


class CaseScores:
    """A model's cases, as terms of the estimating equation for a constant added to its linear predictor."""

    def __init__(self, model: Model) -> None:
        self.model, self.cases = model, cases_of(model)
        fitted, drawn = self.cases.fitted, self.cases.drawn
        roots = np.ones(len(fitted)) if fitted.root_weights is None else fitted.root_weights
        # Under frequency weights the cases are already repeated.
        counts = drawn * np.asarray(fitted.design.case_weights if fitted.design.weighting == "sampling" else 1.0)
        self.counts, self._precisions = counts, roots**2
        # One wild value would otherwise swell every standard error, and hide a shift in all the other rows.
        whitened, limit = fitted.working_residual * roots, WILD * model.sigma if model.family.is_normal else np.inf
        self.clipped = bool((np.abs(whitened) > limit).any())
        self._scores = model.method.score(whitened.clip(-limit, limit)) * roots
        self._variances = counts**2 * self._precisions * model.sigma**2
        origin = origin_of(model)
        self._covariance, self._df = origin.covariance, origin.covariance.df
        self._clusters: Integers | None = None
        self._correlation, self._serial = 0.0, 1.0
        self.grouped_by: tuple[str, ...] = ()
        self._learn_dependence(origin)

    def _learn_dependence(self, origin: Model) -> None:
        """Of the kind that the model declares. Its size is that in these rows, about their own mean."""
        calls = {call.function: call for call in (origin.spec.estimator, origin.spec.errors) if call}
        drawn, z = self.cases.drawn, self._scores / np.sqrt(self._precisions)
        z = np.where(drawn, z - z[drawn].mean(), 0)
        z /= np.sqrt(z @ z / drawn.sum()) or 1
        if calls.keys() & {"hac", "ar1"}:
            ordered = z[self.cases.block.clock_order()]
            rho = float(np.clip((ordered[1:] @ ordered[:-1] + 4) / len(z), 0, _MOST_SERIAL))  # 4/n undoes its bias
            rho = max(rho, dict(origin.estimate.facts).get("rho", 0.0))
            self._serial = (1 + rho) / (1 - rho)
        words = calls.keys() & {"cluster", "random"}
        groups = [own for word in sorted(words) for expr in calls[word].arguments for own in crossed(expr)]
        for expr in (expr for expr in groups if set(columns_in(expr)) <= self.model.table.columns.keys()):
            self.grouped_by += columns_in(expr)
            codes = self.cases.predictor(expr).codes
            sizes = np.bincount(codes, drawn)
            pairs = sizes @ (sizes - 1)
            correlation = float(np.clip((np.sum(np.bincount(codes, z) ** 2) - z @ z) / pairs, 0, 1)) if pairs else 0.0
            if correlation >= self._correlation:
                self._clusters, self._correlation = codes, correlation
                self._df = min(self._df, max(int(np.count_nonzero(sizes)) - 1, 1))

    @property
    def design_effect(self) -> float:
        """How many rows tell as much as one independent row would."""
        sizes = np.ones(1) if self._clusters is None else np.bincount(self._clusters, self.cases.drawn)
        return self._serial * float(1 + self._correlation * (sizes @ sizes / sizes.sum() - 1))

    def within(self, rows: Mask) -> Shift | None:
        return self._worst(None, np.where(rows, 0, -1), sparse.eye_array(1, format="csr"), None)

    def along(self, variable: Explanatory, known: Mask, less: Shift | None = None) -> Shift | None:
        """The clearest in a variable's levels, or its tenths and thirds, or between its two ends.

        With `less`, the shifts along that one's variable are taken out first.
        """
        if variable.levels or variable.distinct <= len(_CUTS) + 1:
            cells, count = variable.codes, variable.distinct
        else:
            cuts = np.unique(np.quantile(variable.values[known], _CUTS, method="lower"))
            cells, count = np.searchsorted(cuts, variable.values), len(cuts) + 1
        parts = sparse.eye_array(count, format="csr")
        if not variable.levels and count > 2:
            side = np.sign(np.arange(count) - (count - 1) / 2)
            singles = np.eye(count)[[0, 2, 4] if count == len(_CUTS) + 1 < variable.distinct else slice(None)]
            parts = sparse.csr_array(np.unique([*singles, side < 0, side > 0, side], axis=0))
        return self._worst(variable, np.where(known, cells, -1), parts, less)

    def _worst(
        self, variable: Explanatory | None, cells: Integers, parts: sparse.csr_array, less: Shift | None
    ) -> Shift | None:
        """`parts` has a row for each test: 1 for the cells in it, and -1 for those that it is set against."""
        member = _members(cells, parts.shape[1])
        masses, sizes = self.counts * self._precisions, member @ (1.0 * self.cases.drawn)
        ups, downs = parts.maximum(0), (-parts).maximum(0)
        enough = (ups @ sizes >= FEWEST_ROWS) & ((downs @ sizes >= FEWEST_ROWS) | (downs.sum(axis=1) == 0))
        if not enough.any():
            return None
        ups, downs = ups[enough], downs[enough]
        means = [sparse.diags_array(1 / np.maximum(own @ (member @ masses), 1e-300)) @ own for own in (ups, downs)]
        contrasts = means[0] - means[1]
        scores = self._scores if less is None else self._centred(self._scores, less.cells)
        estimates, squared = contrasts @ (member @ (self.counts * scores)), contrasts.multiply(contrasts)
        expected = squared @ (member @ self._variances)
        # Where the rows vary more than the model says, so does their mean, and so did the fit's own error there.
        excess = np.maximum(squared @ (member @ (self.counts * self._centred(scores, cells)) ** 2) / expected, 1)
        if self._clusters is not None:
            shared = self._shared(contrasts @ member, self._clusters, np.sqrt(self._variances))
            expected = (1 - self._correlation) * expected + self._correlation * shared
        of_fit = self._fit_errors(contrasts, member.multiply(masses).tocsr())
        of_rows = np.sqrt(excess * expected * self._serial)
        errors = np.sqrt(of_rows**2 + excess * of_fit**2)
        at = int(np.argmax(np.abs(estimates) / errors))
        rows, others = ((own[[at]] @ member).toarray()[0] * self.cases.drawn > 0 for own in (ups, downs))
        unit = self.model.sigma * float(np.sqrt(self.counts[rows].sum() / masses[rows].sum()))
        if [step.kind for step in self.model.scale.steps] in (["log"], ["logit"]):
            unit = min(unit, 1.0)
        p = min(float(t_two_sided(estimates[at] / errors[at], self._df)) * len(estimates), 1.0)
        against = others if others.any() else None
        return Shift(variable, cells, rows, against, estimates[at], errors[at], of_rows[at], unit, p)

    def _fit_errors(self, contrasts: sparse.csr_array, sums: sparse.csr_array) -> Floats:
        """The standard errors of those contrasts of the cells' sums of the linear predictor."""
        model, fitted = self.model, self.cases.fitted
        gradients = contrasts @ (sums @ fitted.x)
        errors = self._covariance.standard_errors(gradients)
        errors = np.where(np.isnan(errors), model.estimate.covariance.standard_errors(gradients), errors)
        if model.spec.absorbed and model.effects:
            on_levels = contrasts @ (sums @ model.effects.indicators(fitted.design.codes))
            errors = np.sqrt(errors**2 + model.sigma**2 * model.effects.variance.of(on_levels))
        return errors

    def _centred(self, scores: Floats, cells: Integers) -> Floats:
        """Once each cell has a constant of its own."""
        totals, masses = (np.bincount(cells + 1, self.counts * own) for own in (scores, self._precisions))
        return scores - self._precisions * (totals / np.maximum(masses, 1e-300))[cells + 1]

    @staticmethod
    def _shared(weights: sparse.csr_array, groups: Integers, sds: Floats) -> Floats:
        """The variance of weighted sums of errors that are the same, but for their SDs, within each group."""
        sums = weights @ _members(groups, int(groups.max()) + 1).multiply(sds).T
        return np.asarray(sums.multiply(sums).sum(axis=1)).ravel()


def _members(cells: Integers, count: int) -> sparse.csr_array:
    """A row for each cell, with 1 for each case in it."""
    placed = np.flatnonzero(cells >= 0)
    return sparse.csr_array((np.ones(len(placed)), (cells[placed], placed)), (count, len(cells)))
