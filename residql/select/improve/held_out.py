"""Cross-validates revisions as `compare` would, since the search's own score does not vouch for their means."""

import math
from dataclasses import replace

from residql.engine.lazy import cached
from residql.engine.seeds import DEFAULT_SEED
from residql.model.fit import fit
from residql.model.model import Model
from residql.model.spec import ModelSpec
from residql.model.variables import Variables
from residql.search.evidence import evidence_of
from residql.search.order import running_column
from residql.select import splits
from residql.select.contest import Contest, contest
from residql.select.folds import Folds
from residql.syntax.expressions import Number

_FOLDS = 5


class HeldOut:
    """On the model's sample."""

    def __init__(self, model: Model) -> None:
        self._model, self._evidence = model, evidence_of(model)
        self.rivals = [model.spec]
        if model.estimate.constant is None:  # a curve must do more than stand in for the intercept
            right = tuple(pair for pair in model.spec.formula.right if pair[1] != Number(0.0))
            self.rivals.append(replace(model.spec, formula=replace(model.spec.formula, right=right)))
        self._models = {} if self._evidence.cases.is_sample else {model.spec: model}
        self._folds: dict[ModelSpec, Folds] = {}

    def fitted(self, spec: ModelSpec) -> Model:
        if spec not in self._models:
            table = self._evidence.cases.table if self._evidence.cases.is_sample else self._model.table
            self._models[spec] = fit(spec, table, self._model.functions)
        return self._models[spec]

    @cached
    def split(self) -> splits.Split:
        """By groups or by time wherever the model says, or the residuals show, that rows are related."""
        model, dependence = self.fitted(self._model.spec), self._evidence.dependence
        found, whitener = splits.suited([model], _FOLDS, DEFAULT_SEED), dependence.whitener
        if found.related or whitener is None or whitener.rho <= 0:
            return found
        if dependence.group and dependence.group.expr:
            return splits.whole_groups([model], dependence.group.expr, _FOLDS, DEFAULT_SEED) or found
        if (time := running_column(self._evidence.cases)) and time.expr:
            return splits.forward_in_time(Variables.beside(model, [time.expr]), _FOLDS)
        return splits.in_runs(model.rows, _FOLDS)

    def _contest(self, *specs: ModelSpec) -> Contest:
        for spec in specs:
            if spec not in self._folds:
                self._folds[spec] = Folds(self.fitted(spec), self.split, quick=True)
        return contest([self._folds[spec] for spec in specs])

    def serves(self, spec: ModelSpec, rival: ModelSpec, allowance: float) -> bool:
        """Whether its error is at most `allowance` times the rival's, and not worse beyond noise."""
        old, new = (found := self._contest(rival, spec)).errors
        return not math.isnan(new) and (math.isnan(old) or (new <= allowance * old and not found.beyond_noise(0, 1)))

    def figures(self, spec: ModelSpec) -> tuple[dict[str, float], ...]:
        """Those of the model as it stands, and of this revision."""
        return tuple(own.figures for own in self._contest(self._model.spec, spec).scores)
