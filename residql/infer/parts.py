"""The linear predictors of a model: one, or for `two_part` the amount's and then the chance's."""

from typing import NamedTuple

from residql.errors import ResidqlError
from residql.model.held_out import Audit
from residql.model.model import Model


class Part(NamedTuple):
    prefix: str  # of its coefficients' names
    model: Model
    start: int  # of its coefficients, among those of all the parts


def parts_of(model: Model) -> list[Part]:
    return [Part("", model, 0), *([Part("chance: ", model.chance, model.recipe.width)] if model.chance else [])]


def require_coefficients(model: Model) -> None:
    if isinstance(model, Audit):
        message = f"{model.name} is an audit of another tool's predictions, so it has no coefficients"
        raise ResidqlError(message, "`check residuals` judges its errors, and names the largest")
    if not model.recipe.width:
        raise ResidqlError(f"`{model.formula}` has no coefficients", "add a term, as in `refit . ~ . + x`")


def coefficient_names(model: Model) -> list[str]:
    return [part.prefix + name for part in parts_of(model) for name in part.model.recipe.names]
