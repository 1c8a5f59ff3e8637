"""Each fitted row's residual, and what leaving that row out would change."""

import numpy as np
import polars as pl

from residql.engine.arrays import Floats, Integers, Mask
from residql.engine.influence import Influence
from residql.errors import ResidqlError
from residql.infer.parts import require_coefficients
from residql.model.fitted import Fitted
from residql.model.held_out import is_held_out
from residql.model.model import Model
from residql.syntax.printer import text_of
from residql.tables.rows import Rows

_OF_DELETION = ("studentized", "cooks_distance", "dffits")
_ROBUST = "a robust fit limits each row's pull, which the formulas for leaving a row out do not allow for"


def is_sole_miss(influence: Influence) -> Mask:
    """Rows without which the fit is exact, to rounding. Whatever divides by that fit's SD is infinite."""
    return influence.standardized**2 > (1 - 1e-13) * influence.df


def residual_rows(model: Model) -> tuple[Rows, list[str]]:
    """The rows, and notes on them."""
    robust, held_out = model.method.centre == "robust", is_held_out(model)

    def job(fitted: Fitted) -> pl.DataFrame:
        columns = {"observed": fitted.observed, "fitted": fitted.fitted, "residual": fitted.residual}
        if held_out:
            return _frame(fitted.rows, columns)
        own = fitted.influence
        scale = _scale_without(model, own)
        studentized = own.standardized * own.sigma / scale
        columns |= {"standardized": own.standardized, "studentized": studentized, "leverage": own.leverage}
        columns |= {"cooks_distance": own.cooks_distance, "dffits": studentized * own.pull}
        if robust:
            columns |= dict.fromkeys(_OF_DELETION, np.full(len(fitted), np.nan))
        return _frame(fitted.rows, columns)

    if held_out:
        notes = ["The predictions are taken as given, so no row has leverage or influence."]
    else:
        notes = [f"There is no studentized, cooks_distance or dffits: {_ROBUST}."] if robust else _notes(model)
        if model.method.between or "rho" in dict(model.estimate.facts):
            notes.append("From standardized on, the figures are of the residuals with their correlation taken out.")
    if model.response.transform.steps:
        notes.append(f"observed, fitted and residual are on the scale of {text_of(model.spec.formula.left)}.")
    return model.emit(job), _on_amount(model) + notes


def dfbetas_rows(model: Model) -> tuple[Rows, list[str]]:
    """Each coefficient with the row less that without it, in classical standard errors of the fit without it."""
    require_coefficients(model)
    if model.method.centre == "robust":
        raise ResidqlError(f"{model.name} has no dfbetas: {_ROBUST}", "`impact rows 1, 2` refits without any rows")
    to_terms = model.to_terms
    scaled = to_terms / np.linalg.norm(to_terms @ model.estimate.solved.solution.inverse_root, axis=1, keepdims=True)
    names = list(model.recipe.names)
    if "row" in names:
        names[names.index("row")] = "row (term)"

    def job(fitted: Fitted) -> pl.DataFrame:
        shifts = scaled @ fitted.influence.coefficient_shifts.T / _scale_without(model, fitted.influence)
        return _frame(fitted.rows, dict(zip(names, shifts, strict=True)))

    return model.emit(job), _on_amount(model) + _notes(model)


def _scale_without(model: Model, influence: Influence) -> Floats:
    """Sigma without each row. Where the family sets the spread, no row moves it."""
    if model.family.fixed_dispersion:
        return np.full(len(influence.residual), influence.sigma)
    return np.where(is_sole_miss(influence), np.nan, influence.sigma_without)


def _on_amount(model: Model) -> list[str]:
    return ["These are of the amount's fit, in the rows where it is positive."] if model.chance else []


def _frame(rows: Integers, columns: dict[str, Floats]) -> pl.DataFrame:
    series = [pl.Series(name, np.where(np.isinf(v), np.nan, v), nan_to_null=True) for name, v in columns.items()]
    return pl.DataFrame([pl.Series("row", rows), *series])


def _notes(model: Model) -> list[str]:
    if model.exact:
        return ["The fit is exact, so whatever is measured in residual SDs is undefined."]
    notes = []
    if model.review.pinned.total:
        notes.append(f"At leverage 1, influence is undefined: {model.review.pinned.named(model.table)}.")
    if model.df_residual <= 1:
        notes.append("Without any one row the fit would be exact, so figures that need that fit's SD are undefined.")
    if model.spec.weighting == "frequency":
        notes.append("Each figure is for one of a row's repeats. `impact` leaves out them all.")
    if not model.method.ordinary:
        notes.append("Influence is approximate: it holds fixed all but the coefficients. `impact` refits in full.")
    return notes
