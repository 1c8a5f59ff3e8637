"""`show`."""

from collections.abc import Iterable

import polars as pl

from residql.display.paper import FORMATS
from residql.display.views.tables import rows_view
from residql.errors import ResidqlError
from residql.formula.selection import select
from residql.interpreter.result import Result
from residql.interpreter.statements.auditing import audit_result, model_on_rows
from residql.interpreter.statements.fitting import fit_result
from residql.interpreter.statements.tables import rows_of
from residql.interpreter.subjects import SUBJECTS, subject_of
from residql.interpreter.usage import refuse_unused
from residql.interpreter.workspace import Context
from residql.model.held_out import Audit
from residql.model.model import Model
from residql.model.summary import summarise
from residql.syntax.statements import NameStatement
from residql.tables.block import Needs
from residql.tables.bundled import BUNDLED, bundled_table
from residql.tables.rows import Rows
from residql.tables.table import Table
from residql.words import counted, listing, unknown


def rows_result(title: str, rows: Rows, notes: Iterable[str] = (), most: int = 20) -> Result:
    return Result("table", {"title": title, "rows": rows}, lambda: rows_view(title, rows, most), notes, "rows")


def show(context: Context, statement: NameStatement) -> Result:
    typed, space = statement.name, context.workspace
    name, own = typed.name if typed else "model", {*space.models, *space.tables, *context.lent}
    subject = subject_of(statement, own)
    if typed and not subject and name not in {*own, *BUNDLED}:
        raise unknown("subject", name, [*SUBJECTS, *space.models, *space.tables], typed.span, " to show")
    takes = SUBJECTS[name] if subject else "[with level = 0.9]" if name in space.models else "[where COND]"
    refuse_unused(statement, f"show {name}", f"show {name} {takes}".strip(), ("as", "to"))
    _refuse_ending(context, FORMATS if subject == "coefficients" else ())
    if not subject and name in SUBJECTS and space.model:
        context.notes.append(f"This is your own `{name}`. For the model's, write `show {name} of {space.model}`.")
    if subject == "model" or (not subject and name in space.models):
        model = context.model(None if subject else typed)
        if not isinstance(model, Audit):
            return fit_result(model, context.options.level)
        context.options.refuse("level", "for an audit, which has no intervals")
        return audit_result(model)
    if not subject:
        return _table_rows(context, name, context.table(typed))
    if subject in ("models", "tables"):
        listed = _models(context) if subject == "models" else _tables(context)
        return rows_result(subject.capitalize(), Rows.of(listed), most=100)
    if subject in ("coefficients", "vcov"):
        from residql.interpreter.statements.tabulating import covariance_rows, show_coefficients

        if subject == "coefficients":
            return show_coefficients(context)
        model = context.model()
        errors = model.sandwich.label if model.sandwich else "classical"
        return rows_result(f"{model.name}: covariance of the coefficients ({errors})", covariance_rows(model), most=24)
    if subject == "groups":
        from residql.model.group_levels import group_levels

        model = context.model()
        frame, notes = group_levels(model)
        return rows_result(f"{model.name}: the levels of its groups", Rows.of(frame), notes, most=60)
    return _about_model(model_on_rows(context), subject)


def _refuse_ending(context: Context, others: Iterable[str]) -> None:
    """Before the work is done. `others` are endings that are taken beside those for rows."""
    if (to := context.statement.clauses.to) and (path := context.destination(to)).suffix.lower() not in others:
        from residql.tables.writing import writer_for

        try:
            writer_for(path)
        except ResidqlError as refusal:
            refusal.hint = (
                f"{refusal.hint}; or, for the table as it is set, in {listing(others, 'or')}"
                if others
                else refusal.hint
            )
            raise


def _table_rows(context: Context, name: str, table: Table) -> Result:
    if (where := context.statement.clauses.where) is None:
        return rows_result(name, rows_of(table))
    chosen, names = select(table, context.functions, where), list(table.columns)
    part, needs = table.restricted(*chosen.filters), Needs(frozenset(names))
    count = part.fold(len, int.__add__, Needs())
    rows = Rows(lambda: part.map(lambda block: block.frame(names), needs), count)
    # The screen has the rows' own numbers, which `without rows` takes. They are no column of the result.
    heading = "row" if "row" not in names else "#" * (max(map(len, names)) + 1)
    numbered = Rows(
        lambda: part.map(lambda block: block.frame(names).insert_column(0, pl.Series(heading, block.rows)), needs),
        count,
    )
    title = f"{name}: {count:,} of {counted(table.height, 'row')}"
    undecided = chosen.undecided.total
    notes = [f"Left out {counted(undecided, 'row')} where the condition is missing."] if undecided else []
    return Result("table", {"title": title, "rows": rows}, lambda: rows_view(title, numbered), notes, "rows")


def _about_model(model: Model, subject: str) -> Result:
    from residql.infer.anova import anova
    from residql.infer.deletion import dfbetas_rows, residual_rows
    from residql.infer.parts import parts_of
    from residql.infer.vif import vif

    if subject in ("residuals", "dfbetas"):
        rows, notes = (residual_rows if subject == "residuals" else dfbetas_rows)(model)
        return rows_result(f"{model.name}: {subject}", rows, notes)
    records, said = [], {}
    for prefix, part, _ in parts_of(model):
        terms, notes = anova(part) if subject == "anova" else vif(part)
        records += [term._asdict() | {"term": prefix + term.term} for term in terms]
        for note in notes:
            said[note] = note if note in said or not model.chance else f"{'Chance' if prefix else 'Amount'}: {note}"
    title = "type II tests" if subject == "anova" else "variance inflation factors"
    return rows_result(f"{model.name}: {title}", Rows.of(pl.DataFrame(records).fill_nan(None)), said.values(), most=100)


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
