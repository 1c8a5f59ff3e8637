"""Cross-validates revisions as `compare` would, since the search's own score does not vouch for their means."""

import math

from residql.engine.lazy import cached
from residql.engine.seeds import DEFAULT_SEED
from residql.model.fit import fit
from residql.model.model import Model
from residql.model.spec import ModelSpec
from residql.model.variables import Variables
from residql.search.evidence import evidence_of
from residql.search.order import running_column
from residql.search.rows import Cases, cases_of
from residql.select import splits
from residql.select.contest import Contest, contest
from residql.select.folds import Folds

_FOLDS = 5


class HeldOut:
    """On the model's sample."""

    def __init__(self, model: Model) -> None:
        self._model, whole = model, model.whole
        # The search draws rows in proportion to their frequencies, which a fit would then count again.
        cases = Cases(whole, whole.sample) if model.spec.weighting == "frequency" else cases_of(whole)
        self._is_sample = cases.size < whole.n
        self._table = cases.table if self._is_sample else model.table
        self._models = {} if self._is_sample else {model.spec: model}
        self._folds: dict[ModelSpec, Folds] = {}
        self._contests: dict[tuple[ModelSpec, ...], Contest] = {}

    def _fitted(self, spec: ModelSpec) -> Model:
        if spec not in self._models:
            self._models[spec] = fit(spec, self._table, self._model.functions)
        return self._models[spec]

    def on_every_row(self, spec: ModelSpec) -> Model:
        return fit(spec, self._model.table, self._model.functions) if self._is_sample else self._fitted(spec)

    @cached
    def split(self) -> splits.Partition:
        """By groups or by time wherever the model says, or the residuals show, that rows are related."""
        model, evidence = self._fitted(self._model.spec), evidence_of(self._model)
        found, dependence = splits.suited([model], _FOLDS, DEFAULT_SEED), evidence.dependence
        if found.related or dependence.whitener is None or dependence.whitener.rho <= 0:
            return found
        if dependence.group and dependence.group.expr:
            return splits.whole_groups([model], dependence.group.expr, _FOLDS, DEFAULT_SEED) or found
        if (time := running_column(evidence.cases)) and time.expr:
            forward = splits.forward_in_time(Variables.beside(model.whole, [time.expr]), _FOLDS)
            if splits.reaches_later_times([model], forward):
                return forward
        return splits.in_runs(model.whole.rows, _FOLDS)

    def _contest(self, *specs: ModelSpec) -> Contest:
        for spec in specs:
            if spec not in self._folds:
                self._folds[spec] = Folds(self._fitted(spec), self.split, quick=True)
        if specs not in self._contests:
            self._contests[specs] = contest([self._folds[spec] for spec in specs])
        return self._contests[specs]

    def serves(self, spec: ModelSpec, rival: ModelSpec, allowance: float) -> bool:
        """Whether its error is at most `allowance` times the rival's."""
        old, new = self._contest(rival, spec).errors
        return not math.isnan(new) and (math.isnan(old) or new <= allowance * old)

    def figures(self, old: ModelSpec, new: ModelSpec) -> tuple[dict[str, float], ...]:
        return tuple(own.figures for own in self._contest(old, new).scores)
