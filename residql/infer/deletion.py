"""Each fitted row's residual, and what leaving that row out would change."""

import numpy as np
import polars as pl

from residql.engine.arrays import Floats, Integers, Mask
from residql.engine.influence import Influence
from residql.errors import ResidqlError
from residql.model.fitted import Fitted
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
    robust = model.method.centre == "robust"

    def job(fitted: Fitted) -> pl.DataFrame:
        columns = {"observed": fitted.observed, "fitted": fitted.fitted, "residual": fitted.residual}
        for name in ("standardized", "studentized", "leverage", "cooks_distance", "dffits"):
            unknown = robust and name in _OF_DELETION
            columns[name] = np.full(len(fitted), np.nan) if unknown else getattr(fitted.influence, name)
        for name in ("studentized", "dffits"):
            columns[name] = np.where(is_sole_miss(fitted.influence), np.nan, columns[name])
        return _frame(fitted.rows, columns)

    notes = [f"There is no studentized, cooks_distance or dffits: {_ROBUST}."] if robust else _notes(model)
    if model.response.transform.steps:
        notes.append(f"observed, fitted and residual are on the scale of {text_of(model.spec.formula.left)}.")
    return model.emit(job), notes


def dfbetas_rows(model: Model) -> tuple[Rows, list[str]]:
    """Each coefficient with the row less that without it, in classical standard errors of the fit without it."""
    if model.method.centre == "robust":
        raise ResidqlError(f"{model.name} has no dfbetas: {_ROBUST}", "`impact rows 1, 2` refits without any rows")
    to_terms = model.to_terms
    scaled = to_terms / np.linalg.norm(to_terms @ model.estimate.solved.solution.inverse_root, axis=1, keepdims=True)
    names = list(model.recipe.names)
    if "row" in names:
        names[names.index("row")] = "row (term)"

    def job(fitted: Fitted) -> pl.DataFrame:
        shifts = scaled @ fitted.influence.coefficient_shifts.T / fitted.influence.sigma_without
        shifts[:, is_sole_miss(fitted.influence)] = np.nan
        return _frame(fitted.rows, dict(zip(names, shifts, strict=True)))

    return model.emit(job), _notes(model)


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
    if not model.ordinary:
        notes.append("Influence is approximate: it holds fixed all but the coefficients. `impact` refits in full.")
    return notes
