"""The picture that best shows each kind of finding."""

from residql.diagnose.finding import Diagnosis, Finding
from residql.display.plots.data import data_plot
from residql.display.plots.marks import Plot
from residql.display.plots.scene import ROW, Scene
from residql.formula.resolve import columns_in
from residql.formula.terms import label
from residql.model.model import Model
from residql.syntax.expressions import Call, Expr, Name

_KINDS = {"variance": "scale", "normality": "qq", "influence": "leverage"}


def picture_of(finding: Finding, model: Model, diagnosis: Diagnosis) -> Plot:
    table, concern = model.table, finding.concern
    named = [
        name for name in finding.variables if name in table.columns and name not in columns_in(model.response.expr)
    ]
    columns: list[Expr] = [Name(name) for name in named]
    if concern in ("collinearity", "balance") and columns:
        return data_plot(model.rows, columns[: 2 if concern == "collinearity" else 1], None, model.functions)
    vs: Expr | None = None
    by: Expr | None = None
    if concern == "interaction" and len(named) > 1:
        vs, by = map(Name, sorted(named[:2], key=lambda name: table.columns[name].kind in ("text", "boolean")))
    elif concern in ("independence", "omitted") and (part := _calendar_part(finding, model, named)):
        vs = part
    elif concern == "independence":
        vs = columns[-1] if columns else ROW
        if len(columns) < 2 and "lag" in (finding.method or ""):
            return Scene(model, vs, diagnosis=diagnosis).draw("lag")
    elif concern == "groups" and columns:
        by = columns[0]
    elif concern in ("linearity", "variance", "omitted") and columns:
        vs = _as_modelled(named[0], model)
    return Scene(model, vs, by, diagnosis=diagnosis).draw(_KINDS.get(concern, "residuals"))


def _as_modelled(name: str, model: Model) -> Expr:
    """`log(x)`, where that is the one number that the model makes of x, since the finding then speaks of it."""
    uses = {variable.base for variable in model.recipe.variables if name in columns_in(variable.base)}
    numbers = {variable.base for variable in model.recipe.variables if variable.is_number}
    return uses.pop() if len(uses) == 1 and uses <= numbers else Name(name)


def _calendar_part(finding: Finding, model: Model, named: list[str]) -> Expr | None:
    """The weekend or month that a finding speaks of. Along the date itself, a smoother would iron it out."""
    dates = [Name(name) for name in named[:1] if model.table.columns[name].kind == "date"]
    parts = [Call(function, (date,)) for date in dates for function in ("weekend", "weekday", "month")]
    said = finding.message if finding.concern == "omitted" else finding.fix or ""
    return next((part for part in parts if label(part) in said and label(part) not in model.formula), None)
