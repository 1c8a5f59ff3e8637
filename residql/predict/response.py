"""What a user must know about the response before reading a prediction of it."""

from dataclasses import replace

from residql.engine.moments import Extent
from residql.errors import ResidqlError
from residql.formula.resolve import needs_of
from residql.formula.response import layers, peel
from residql.formula.terms import label
from residql.formula.transforms import Step
from residql.model.model import Model
from residql.syntax.expressions import Expr, Formula, Name
from residql.syntax.printer import text_of

_POSITIVE = Extent(2, 3.0, 1.0, 2.0)  # a range on which every step can be undone


def refuse_hidden_transform(model: Model) -> None:
    """The mean of a derived `log(y)` is not what someone who asks for smearing wants."""
    response, derived = model.response.expr, model.table.derived
    if not (isinstance(response, Name) and response.name in derived):
        return

    def written_out(expr: Expr, name: str) -> Expr:
        if expr == Name(name):
            return derived[name].expr
        return expr.with_children(tuple([written_out(child, name) for child in expr.children]))

    meaning: Expr = response
    left, inner = model.spec.formula.left, model.response
    while isinstance(inner.expr, Name) and inner.expr.name in derived:
        meaning, left = written_out(meaning, inner.expr.name), written_out(left, inner.expr.name)
        inner = peel(meaning, model.evaluator, dict.fromkeys(layers(meaning, model.evaluator), _POSITIVE))
    if any(map(_compresses, inner.transform.steps)):
        statement = replace(model.spec, formula=Formula(left, model.spec.formula.right)).statement(model.table)
        message = f"`{response.name}` is derived as `{text_of(meaning)}`, which hides the transform to undo"
        raise ResidqlError(message, f"for the mean of {inner.name}, first run `{statement}`")


def _compresses(step: Step) -> bool:
    if step.kind in ("power", "signed_power"):
        return 0 < step.parameters[0] < 1
    return step.kind in ("log", "boxcox", "asinh", "logit")


def meaning_of_mean(model: Model) -> str | None:
    name = model.response.name
    if model.chance:
        return f"The zeros are included: this is the chance that {name} is positive, times its mean when it is."
    if model.family.name == "censored":
        return f"This is the mean as recorded. `fitted` is the latent mean of {label(model.spec.formula.left)}."
    return None


def response_notes(model: Model) -> list[str]:
    notes, where, stored = [], model.spec.where, model.table.stored
    if where and stored(needs_of(where)).columns & stored(needs_of(model.response.expr)).columns:
        notes.append(
            f"The model was fitted where {text_of(where)}, a filter on the response, so this describes "
            f"{model.response.name} only among such rows."
        )
    return notes
