"""The fit with and without some rows."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from residql.diagnose.check import check
from residql.diagnose.without import fit_without
from residql.engine.arrays import Mask
from residql.engine.fold import add
from residql.engine.influence import largest
from residql.errors import ResidqlError
from residql.formula.coding import INTERCEPT
from residql.formula.selection import RowList
from residql.infer.hypotheses import clean_product, idle_directions
from residql.infer.parts import parts_of
from residql.model.model import Model
from residql.model.summary import Coefficient, FitSummary, coefficients, summarise
from residql.tables.block import Needs
from residql.words import counted, listing, number, p_value, rows_named

_ALPHA = 0.05
_LARGE_SPREAD_CHANGE = 0.25


class CoefficientChange(NamedTuple):
    term: str
    estimate: float
    without: float
    shift: float  # `without` less `estimate`, in the full fit's standard errors
    p_value: float
    p_value_without: float


@dataclass(frozen=True)
class Impact:
    model: str
    rows: tuple[int, ...]
    coefficients: tuple[CoefficientChange, ...]
    sigma: float
    sigma_without: float
    r_squared: float
    r_squared_without: float
    changed: bool
    reading: str
    notes: tuple[str, ...]
    named: str = field(repr=False)
    in_smooths: frozenset[str] = field(repr=False)


def impact(model: Model, listed: RowList | None = None) -> Impact:
    """The recipe stays frozen, so that each coefficient means the same in both fits."""
    notes: list[str] = []
    chosen = listed or _suspects(model, notes)
    rows = model.whole.rows.fold(lambda block: block.rows[chosen.holds(block.rows)].tolist(), add, Needs())
    if not rows:
        raise ResidqlError(f"none of those rows is in {model.name}", "`show model` says which rows were left out")
    if len(rows) == model.whole.n:
        raise ResidqlError("without those rows, nothing is left to fit")
    earlier_ends = np.append(0, chosen.ends[:-1])
    if absent := int((chosen.ends - np.maximum(chosen.starts - 1, earlier_ends)).sum()) - len(rows):
        notes.append(f"{counted(absent, 'row')} of those listed had already been left out of the fit.")
    reduced = fit_without(model, np.array(rows))
    before, after = summarise(model), summarise(reduced)
    pairs = zip(before.coefficients, after.coefficients, _still_estimable(model, reduced), strict=True)
    changes = tuple(_change(*pair) for pair in pairs)
    for prefix, part, _ in parts_of(model)[1:]:
        less = fit_without(part, np.array(rows))
        pairs = zip(before.chance, coefficients(less), _still_estimable(part, less), strict=True)
        changes += tuple(_change(*pair)._replace(term=prefix + pair[0].term) for pair in pairs)
    if model.evaluator.learned:
        notes.append("Knots, centres and the like stay as all the rows set them, so that the terms line up.")
    if model.exact or reduced.exact:
        notes.append(f"The fit {'with' if model.exact else 'without'} them is exact, so it has no standard errors.")
    changed, reading = _conclusions(changes, before, after, _in_curves(model))
    named = rows_named(rows, model.table.labels(rows[:10]))
    figures = (before.sigma, after.sigma, before.r_squared, after.r_squared)
    in_smooths = frozenset(name for smooth in before.smooths for name in smooth.columns)
    return Impact(model.name, tuple(rows), changes, *figures, changed, reading, tuple(notes), named, in_smooths)


def _suspects(model: Model, notes: list[str]) -> RowList:
    findings = check(model, ("outliers", "influence"), fixes=False).findings
    rows = np.array([row for finding in findings for row in finding.rows], dtype=np.int64)
    if not len(rows):
        fitted = model.sample.fitted
        rows = fitted.rows[largest(fitted.influence.cooks_distance, 1)]
        notes.append("`check` names no rows, so this is the one with the largest Cook's distance.")
    if not len(rows):
        raise ResidqlError(
            f"no row of {model.name} stands out, since the fit is exact", "name some: `impact rows 1, 2`"
        )
    return RowList(np.unique(rows), np.unique(rows))


def _still_estimable(model: Model, reduced: Model) -> Mask:
    """Losing a base level leaves numbers under the same names, but they no longer mean the same."""
    solved = model.estimate.solved
    idle = idle_directions(reduced)[solved.solution.kept][:, ~np.isin(reduced.estimate.solved.dropped, solved.dropped)]
    return np.asarray(~np.isnan(model.to_terms).any(axis=1) & ~clean_product(model.to_terms, idle).any(axis=1))


def _change(full: Coefficient, reduced: Coefficient, estimable: bool) -> CoefficientChange:
    without, p_without = (reduced.estimate, reduced.p_value) if estimable else (np.nan, np.nan)
    shift = (without - full.estimate) / full.std_error if full.std_error > 0 else np.nan
    return CoefficientChange(full.term, full.estimate, without, shift, full.p_value, p_without)


def _in_curves(model: Model) -> set[str]:
    """A spline's coefficients mean nothing one by one, and so neither do their signs or p-values."""
    curves = (term for term in model.recipe.terms if any(variable.labels for variable in term.variables))
    return {part.prefix + name for term in curves for name in term.column_names() for part in parts_of(model)}


def _conclusions(
    changes: tuple[CoefficientChange, ...], before: FitSummary, after: FitSummary, in_curves: set[str]
) -> tuple[bool, str]:
    terms = [change for change in changes if not change.term.endswith(INTERCEPT)] or list(changes)
    found = [said for change in terms if (said := _difference(change, change.term not in in_curves))]
    if lost := [change.term for change in terms if np.isnan(change.without) and not np.isnan(change.estimate)]:
        found.insert(0, f"{listing(lost, most=3)} can no longer be estimated")
    if before.sse and not after.sse:
        found.insert(0, "the other rows fit exactly")
    ratio = after.sigma / before.sigma if before.sigma > 0 and after.sigma > 0 else 1.0
    size = f"{abs(ratio - 1):.0%} {'narrower' if ratio < 1 else 'wider'}"
    spread = f" Without them, prediction intervals are about {size}." if abs(ratio - 1) >= 0.1 else ""
    if found:
        return True, f"Conclusions change: {'; '.join(found[:4])}{'; and more' * (len(found) > 4)}.{spread}"
    shifts = [abs(change.shift) for change in terms if not np.isnan(change.shift)]
    if not shifts:
        return False, "There are no standard errors by which to judge the change."
    which = "no term but the intercept" if len(terms) < len(changes) else "no term"
    held = f"{which} moves by more than {number(max(shifts), 2)} standard errors, or gains or loses significance at 5%"
    if abs(ratio - 1) >= _LARGE_SPREAD_CHANGE:
        return True, f"The precision changes, but not the effects: {held}.{spread}"
    return False, f"Conclusions hold: {held}.{spread}"


def _difference(change: CoefficientChange, readable: bool) -> str | None:
    term, p_values = change.term, f"(p {p_value(change.p_value)} to {p_value(change.p_value_without)})"
    if readable and change.p_value < _ALPHA <= change.p_value_without:
        return f"{term} is no longer significant at 5% {p_values}"
    if readable and change.p_value_without < _ALPHA <= change.p_value:
        return f"{term} becomes significant at 5% {p_values}"
    moved = f"from {number(change.estimate)} to {number(change.without)}"
    if readable and change.estimate * change.without < 0 and change.p_value < _ALPHA:
        return f"{term} changes sign, {moved}"
    return f"{term} moves {number(abs(change.shift), 2)} standard errors, {moved}" if abs(change.shift) >= 1 else None
