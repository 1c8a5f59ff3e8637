"""Cross-validates revisions as `compare` would, since the search's own score does not vouch for their means."""

import math
from dataclasses import replace

from residql.engine.seeds import DEFAULT_SEED
from residql.model.fit import fit
from residql.model.model import Model
from residql.model.spec import ModelSpec
from residql.search.rows import cases_of
from residql.select.contest import Contest, contest
from residql.select.splits import at_random
from residql.syntax.expressions import Number

_FOLDS = 5


class HeldOut:
    def __init__(self, model: Model) -> None:
        self._model, self.original, self.notes = model, model.spec, list[str]()
        self.rivals = [model.spec]
        if model.estimate.constant is None:  # a curve must do more than stand in for the intercept
            right = tuple(pair for pair in model.spec.formula.right if pair[1] != Number(0.0))
            self.rivals.append(replace(model.spec, formula=replace(model.spec.formula, right=right)))
        self._found: dict[tuple[ModelSpec, ModelSpec], Contest] = {}

    def _contest(self, spec: ModelSpec, rival: ModelSpec) -> Contest:
        if (spec, rival) not in self._found:
            pair = [fit(own, cases_of(self._model).table, self._model.functions) for own in (rival, spec)]
            self._found[spec, rival] = contest(pair, at_random(pair[0].rows, pair[0].n, _FOLDS, DEFAULT_SEED))
        return self._found[spec, rival]

    def serves(self, spec: ModelSpec, rival: ModelSpec, allowance: float) -> bool:
        """Whether its error is at most `allowance` times the rival's, and not worse beyond noise."""
        found = self._contest(spec, rival)
        old, new = found.rmse.tolist()
        return not math.isnan(new) and (math.isnan(old) or (new <= allowance * old and not found.beyond_noise(0, 1)))

    def errors(self, spec: ModelSpec) -> tuple[float, float]:
        old, new = self._contest(spec, self.original).rmse.tolist()
        return old, new
