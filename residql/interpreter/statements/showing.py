"""`show`."""

from collections.abc import Iterable

import polars as pl

from residql.display.views.tables import rows_view
from residql.interpreter.result import Result
from residql.interpreter.statements.fitting import fit_result
from residql.interpreter.statements.tables import rows_of
from residql.interpreter.workspace import Context
from residql.model.model import Model
from residql.model.summary import summarise
from residql.syntax.statements import NameStatement
from residql.tables.bundled import BUNDLED, bundled_table
from residql.tables.rows import Rows
from residql.words import unknown

SUBJECTS = ("model", "models", "tables", "residuals", "dfbetas", "anova", "vif")


def rows_result(title: str, rows: Rows, notes: Iterable[str] = (), most: int = 20) -> Result:
    return Result("table", {"title": title, "rows": rows}, lambda: rows_view(title, rows, most), notes, "rows")


def show(context: Context, statement: NameStatement) -> Result:
    typed, space = statement.name, context.workspace
    if typed is None or typed.name == "model":
        return fit_result(context.model(), context.options.level)
    if typed.name in ("models", "tables"):
        listed = _models(context) if typed.name == "models" else _tables(context)
        return rows_result(typed.name.capitalize(), Rows.of(listed), most=100)
    if typed.name in SUBJECTS:
        return _about_model(context.model(), typed.name)
    if typed.name in space.models:
        return fit_result(context.model(typed), context.options.level)
    if typed.name in {*space.tables, *context.lent, *BUNDLED}:
        return rows_result(typed.name, rows_of(context.table(typed)))
    raise unknown("subject", typed.name, [*SUBJECTS, *space.models, *space.tables], typed.span, " to show")


def _about_model(model: Model, subject: str) -> Result:
    from residql.infer.anova import anova
    from residql.infer.deletion import dfbetas_rows, residual_rows
    from residql.infer.vif import vif

    if subject in ("residuals", "dfbetas"):
        rows, notes = (residual_rows if subject == "residuals" else dfbetas_rows)(model)
        return rows_result(f"{model.name}: {subject}", rows, notes)
    terms, notes = anova(model) if subject == "anova" else vif(model)
    title = "type II tests" if subject == "anova" else "variance inflation factors"
    frame = pl.DataFrame([term._asdict() for term in terms]).fill_nan(None)
    return rows_result(f"{model.name}: {title}", Rows.of(frame), notes, most=100)


def _models(context: Context) -> pl.DataFrame:
    fits = map(summarise, context.workspace.models.values())
    schema = {"model": str, "current": bool, "formula": str, "table": str, "n": int, "r_squared": float, "aic": float}
    rows = [(f.name, f.name == context.workspace.model, f.formula, f.table, f.n, f.r_squared, f.aic) for f in fits]
    return pl.DataFrame(rows, schema, orient="row").fill_nan(None)


def _tables(context: Context) -> pl.DataFrame:
    own = {**context.workspace.opened, **context.workspace.tables, **context.lent}
    tables = own | {name: bundled_table(name) for name in BUNDLED if name not in own}
    rows = [(name, table.height, len(table.columns), name not in own) for name, table in tables.items()]
    return pl.DataFrame(rows, {"table": str, "rows": int, "columns": int, "bundled": bool}, orient="row")
