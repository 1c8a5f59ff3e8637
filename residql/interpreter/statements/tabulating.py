"""`show coefficients` and `show vcov`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl
from scipy.linalg import block_diag

from residql.display.document import Heading, PaperTable
from residql.display.paper import FORMATS, writer_of
from residql.display.views.models import ModelColumn, PaperLayout, models_table
from residql.errors import ResidqlError
from residql.formula.terms import label
from residql.infer.parts import coefficient_names, parts_of, require_coefficients
from residql.interpreter.result import Result
from residql.interpreter.workspace import Context
from residql.model.held_out import Audit
from residql.model.model import Model
from residql.model.summary import Coefficient
from residql.syntax.expressions import Text
from residql.tables.atomic import written_whole
from residql.tables.rows import Rows
from residql.words import listing, unknown

_MOST_DIGITS = 12


class ModelsResult(Result):
    def __init__(self, columns: Sequence[ModelColumn], layout: PaperLayout) -> None:
        self._table: PaperTable = models_table(columns, layout)
        title = f"Coefficients of {listing(column.summary.name for column in columns)}"
        schema = {"model": str, "term": str, **dict.fromkeys(Coefficient._fields[1:], float), "part": str}
        records = [(own.summary.name, *row.coefficient, row.part) for own in columns for row in own.kept(layout.keep)]
        rows = Rows.of(pl.DataFrame(records, schema, orient="row").fill_nan(None))
        super().__init__("table", {"title": title, "rows": rows}, lambda: [Heading(title), self._table], (), "rows")

    def save(self, path: Path) -> None:
        if (ending := path.suffix.lower()) not in FORMATS:
            return super().save(path)
        content = writer_of(ending)(self._table)
        with written_whole(path) as file:
            file.write(content)
        heading = self._view()[0]
        self._view = lambda: [heading]
        if ending == ".tex":
            from residql.display.paper.latex import beyond_pdflatex

            if lacking := beyond_pdflatex(self._table):
                self.notes.append(
                    f"pdfLaTeX cannot set {listing(lacking, most=5)}: use XeLaTeX or LuaLaTeX, with a font that can."
                )
        return None


def side_by_side(context: Context) -> tuple[list[ModelColumn], list[str]]:
    """The models of the `of` clause, and the names that its `keep` option holds."""
    clauses, level = context.statement.clauses, context.options.level
    names = [clauses.of, *clauses.also_of]
    for at, name in enumerate(clauses.also_of, 1):
        if name in names[:at]:
            raise ResidqlError(f"the model `{name.name}` is named twice", "keep one of them", name.span)
    columns = [ModelColumn.of(context.model(name), level) for name in names]
    if len(columns) == 1 and isinstance(columns[0].model, Audit):
        require_coefficients(columns[0].model)
    if (given := context.options.given.get("keep")) is None:
        return columns, []
    known = dict.fromkeys(name for column in columns for own in column.estimates for name in (own.term, own.name))
    keep = []
    for item in getattr(given, "items", [given]):
        keep.append(item.value if isinstance(item, Text) else label(item))
        if keep[-1] not in known:
            raise unknown(
                "term", keep[-1], known, item.span, f" in {listing((own.summary.name for own in columns), 'or')}"
            )
    if not keep:
        raise context.options.refusal("keep", "a term or a list of terms")
    return columns, keep


def show_coefficients(context: Context) -> Result:
    options = context.options
    columns, keep = side_by_side(context)
    if "level" in options.given and not (options.flag("intervals") or "intervals" not in options.given):
        raise ResidqlError("`level` is for intervals, which are turned off", span=options.given["level"].span)
    layout = PaperLayout(
        keep,
        stars=options.word("stars", ("true", "false")) != "false",
        intervals=options.flag("intervals") or "level" in options.given,
        digits=options.whole("digits", 0, 0, _MOST_DIGITS) if "digits" in options.given else None,
    )
    return ModelsResult(columns, layout)


def covariance_rows(model: Model) -> Rows:
    """A row and a column for each coefficient. Where it has no standard error, both are null."""
    require_coefficients(model)
    fits, names, first = [part.model for part in parts_of(model)], coefficient_names(model), "term"
    root = block_diag(*(own.covariance.joint_root(own.to_terms) for own in fits))
    root[np.isnan(np.concatenate([own.covariance.standard_errors(own.to_terms) for own in fits]))] = np.nan
    matrix, first_part = root @ root.T, len(model.recipe.names)
    if model.sandwich:  # which is found for each part alone
        matrix[:first_part, first_part:] = matrix[first_part:, :first_part] = np.nan
    while first in names:
        first += "_"
    return Rows.of(pl.DataFrame({first: names, **dict(zip(names, matrix, strict=True))}).fill_nan(None))
