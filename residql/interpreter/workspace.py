"""What a session remembers, and one statement's view of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from residql.errors import ResidqlError
from residql.formula.function import Function
from residql.interpreter.options import Options
from residql.model.model import Model
from residql.syntax.expressions import Expr, Name, Text
from residql.syntax.printer import text_of
from residql.syntax.statements import Statement
from residql.tables.bundled import BUNDLED, bundled_table
from residql.tables.paths import Files
from residql.tables.table import Table
from residql.words import unknown


@dataclass(frozen=True)
class Workspace:
    """Never changed in place, so a statement that fails leaves no trace, and readers need no lock."""

    tables: Mapping[str, Table] = field(default_factory=dict)
    opened: Mapping[str, Table] = field(default_factory=dict)  # by the path that was typed
    models: Mapping[str, Model] = field(default_factory=dict)
    validations: Mapping[str, Mapping[str, float]] = field(default_factory=dict)  # by model
    table: Table | None = None
    model: str | None = None


@dataclass
class Context:
    """A handler reads and replaces `workspace` here. The session keeps the new one only if the statement succeeds."""

    statement: Statement
    workspace: Workspace
    lent: dict[str, Table]
    files: Files
    functions: Mapping[str, Function]
    client: Any
    options: Options
    notes: list[str] = field(default_factory=list)

    def table(self, typed: Expr | None = None) -> Table:
        """The table named, or else that of the `on` clause, or else the current one."""
        typed = typed or self.statement.clauses.on
        if isinstance(typed, Text):
            from residql.interpreter.statements.loading import opened

            return opened(self, typed)
        known = {**self.workspace.tables, **self.lent}
        if isinstance(typed, Name):
            if typed.name in known or typed.name in BUNDLED:
                return known.get(typed.name) or bundled_table(typed.name)
            error = unknown("table", typed.name, [*known, *BUNDLED], typed.span)
            if "." in typed.name:
                error.hint = f'a path goes in quotes: "{typed.name}"'
            raise error
        if self.workspace.table:
            return self.workspace.table
        if len(known) == 1:
            return next(iter(known.values()))
        raise ResidqlError("there is no table to work on yet", 'name one, as in `on cars`, or `load "data.csv"` first')

    def model(self, name: Name | None = None) -> Model:
        """The model named, or else that of the `of` clause, or else the current one."""
        name, models = name or self.statement.clauses.of, self.workspace.models
        if not models or self.workspace.model is None:
            raise ResidqlError("there is no model yet", "fit one first, as in `fit dist ~ speed on cars`")
        if name and name.name not in models:
            raise unknown("model", name.name, models, name.span)
        return models[name.name if name else self.workspace.model]

    def column(self, typed: Expr, table: Table) -> str:
        """The table's own name for a clause's column."""
        if not isinstance(typed, Name):
            raise ResidqlError(f"a column is needed here, not `{text_of(typed)}`", "`derive` makes one", typed.span)
        found = table.find(typed)
        if found.defect:
            raise ResidqlError(*found.defect, typed.span)
        return found.name

    def destination(self, typed: Text) -> Path:
        """Where a `to` clause may write."""
        return self.files.resolve(typed.value)

    def keep_table(self, table: Table, current: bool = True) -> None:
        self.lent.pop(table.name, None)
        tables = {**self.workspace.tables, table.name: table}
        self.workspace = replace(self.workspace, tables=tables, table=table if current else self.workspace.table)

    def widen(self, old: Table, new: Table) -> None:
        """Puts a table with a derived column wherever the old one stood, its models included."""
        space = self.workspace
        models = {name: model.on_wider(new) if model.table is old else model for name, model in space.models.items()}
        self.workspace = space = replace(space, models=models, table=new)
        if self.lent.get(old.name) is old:
            self.lent[old.name] = new
        elif old.path:
            self.workspace = replace(space, opened={**space.opened, old.path: new})
        elif space.tables.get(old.name, old) is old:
            self.keep_table(new)

    def new_model_name(self) -> str:
        if given := self.statement.clauses.as_:
            return given.name
        taken = self.workspace.models
        count = sum(name[0] == "m" and name[1:].isdigit() for name in taken) + 1
        while f"m{count}" in taken:
            count += 1
        return f"m{count}"

    def keep_model(self, model: Model) -> None:
        space = self.workspace
        validations = {name: figures for name, figures in space.validations.items() if name != model.name}
        models = {**space.models, model.name: model}
        self.workspace = replace(space, models=models, validations=validations, model=model.name, table=model.table)
