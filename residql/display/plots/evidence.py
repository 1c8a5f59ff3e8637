"""The picture that best shows each kind of finding."""

from residql.diagnose.finding import Diagnosis, Finding
from residql.display.plots.binned import is_yes_or_no
from residql.display.plots.data import data_plot
from residql.display.plots.marks import Plot
from residql.display.plots.scene import ROW, Scene
from residql.formula.resolve import columns_in
from residql.model.model import Model
from residql.syntax.expressions import Expr, Name

_KINDS = {"variance": "scale", "normality": "qq", "influence": "leverage", "coverage": "qq", "bias": "actual"}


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
    if finding.kind == "shift":
        vs = finding.about[0] if finding.about else ROW if concern == "drift" else None
    elif concern == "interaction" and len(named) > 1:
        vs, by = map(Name, sorted(named[:2], key=lambda name: table.columns[name].kind in ("text", "boolean")))
    elif finding.kind == "serial":
        clocked = set(named) <= set(table.implied.clock.columns)
        if clocked or len(columns) < 2:
            return Scene(model, None if clocked else columns[-1], diagnosis=diagnosis).draw("lag")
        vs = columns[-1]
    elif concern in ("independence", "omitted") and finding.about:
        vs = finding.about[-1]
    elif concern == "independence":
        vs = columns[-1] if columns else ROW
    elif concern == "groups" and columns:
        by = columns[0]
    elif concern in ("linearity", "variance", "omitted") and columns:
        vs = _as_modelled(named[0], model)
    scene = Scene(model, vs, by, diagnosis=diagnosis)
    scene = scene.whole if finding.of_chance else scene
    return scene.draw(_KINDS.get(concern, "binned" if is_yes_or_no(scene.model) else "residuals"))


def _as_modelled(name: str, model: Model) -> Expr:
    """`log(x)`, where that is the one number that the model makes of x, since the finding then speaks of it."""
    uses = {variable.base for variable in model.recipe.variables if name in columns_in(variable.base)}
    numbers = {variable.base for variable in model.recipe.variables if variable.is_number}
    return uses.pop() if len(uses) == 1 and uses <= numbers else Name(name)
