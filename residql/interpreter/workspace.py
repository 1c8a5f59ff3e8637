"""What a session remembers, and one statement's view of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from residql import limits
from residql.errors import ResidqlError
from residql.formula.evaluate import Evaluator
from residql.formula.function import Function
from residql.formula.learn import learn
from residql.formula.resolve import columns_in, resolve
from residql.formula.selection import select
from residql.interpreter.lineage import validation_script, with_script
from residql.interpreter.options import Options
from residql.model.model import Model
from residql.syntax.expressions import Expr, Name, Text
from residql.syntax.printer import text_of
from residql.syntax.statements import Statement
from residql.tables.atomic import check_writable
from residql.tables.block import Needs
from residql.tables.bundled import BUNDLED, bundled_table
from residql.tables.paths import Files
from residql.tables.rows import Rows
from residql.tables.table import Table
from residql.words import counted, unknown

if TYPE_CHECKING:
    from residql.predict.groups import Groups
    from residql.select.validate import Validation


class Validated(NamedTuple):
    found: "Validation"
    script: tuple[str, ...]  # that gives it again, once the model is fitted


@dataclass(frozen=True)
class Workspace:
    """Never changed in place, so a statement that fails leaves no trace, and readers need no lock."""

    tables: Mapping[str, Table] = field(default_factory=dict)
    opened: Mapping[str, Table] = field(default_factory=dict)  # by the path that was typed
    models: Mapping[str, Model] = field(default_factory=dict)
    validations: Mapping[str, "Validated"] = field(default_factory=dict)  # the latest of each model
    table: Table | None = None
    model: str | None = None
    cells: Mapping[str, int] = field(default_factory=dict)  # of each table that `table` or `as` made


@dataclass
class Visit:
    """What lasts for one call of `run`, and no longer."""

    lent: dict[str, Table]
    table: Table | None = None  # the current table, while that is a lent one
    cells: int = 0  # of the tables that it has made, which its results hold even once their names are reused

    def __post_init__(self) -> None:
        self._sources = [table.source for table in self.lent.values()]

    def entering(self, space: Workspace) -> Workspace:
        return replace(space, table=self.table) if self.table else space

    def leaving(self, space: Workspace, before: Workspace) -> Workspace:
        """What the session may keep. A lent table outlives its call only within a model that was fitted on it."""
        self.table = space.table if self._lends(space.table) else None
        if self.table is None:
            return space
        fitted_on_it = space.model is not None and self._lends(space.models[space.model].table)
        return replace(space, table=None if fitted_on_it else before.table)

    def _lends(self, table: Table | None) -> bool:
        return table is not None and any(table.source is source for source in self._sources)


@dataclass
class Context:
    """A handler reads and replaces `workspace` here. The session keeps the new one only if the statement succeeds."""

    statement: Statement
    workspace: Workspace
    visit: Visit
    files: Files
    functions: Mapping[str, Function]
    client: Any
    options: Options
    loaded: frozenset[Path]  # every file that the session has read
    notes: list[str] = field(default_factory=list)

    @property
    def lent(self) -> dict[str, Table]:
        return self.visit.lent

    @property
    def files_read(self) -> frozenset[Path]:
        """By the session, this statement included."""
        tables = (*self.workspace.tables.values(), *self.workspace.opened.values())
        return self.loaded.union(*(table.files for table in tables))

    def table(self, typed: Expr | None = None) -> Table:
        """The table named, or else that of the `on` clause, or else the current one."""
        typed = typed or self.statement.clauses.on
        if isinstance(typed, Text):
            return self._table_at(typed.value)
        known = {**self.workspace.tables, **self.lent}
        if isinstance(typed, Name):
            if typed.name in known or typed.name in BUNDLED:
                return known.get(typed.name) or bundled_table(typed.name)
            error = unknown("table", typed.name, [*known, *BUNDLED], typed.span)
            if "." in typed.name:
                error.hint = f'a path goes in quotes: "{typed.name}"'
            raise error
        if current := self.workspace.table:
            return self.lent.get(current.name, current)
        if len(known) == 1:
            return next(iter(known.values()))
        raise ResidqlError("there is no table to work on yet", 'name one, as in `on cars`, or `load "data.csv"` first')

    def _table_at(self, path: str) -> Table:
        """A path that stands for a table. It is read once, and again only if its files have changed."""
        from residql.tables.reading import has_changed, read_table  # slow to import, and most statements need no file

        space = self.workspace
        known = space.opened.get(path)
        if known and not has_changed(known, self.files):
            return known
        table = read_table(self.files, path, client=self.client)
        if known:
            lost = ", without its derived columns" if known.derived else ""
            self.notes.append(f'"{path}" has changed, so it was read again{lost}.')
        self.notes += table.notes
        self.workspace = replace(space, opened={**space.opened, path: table})
        return table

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

    def selected(self, table: Table, readable: Table | None = None) -> Table:
        """The rows that the `where` clause keeps. `readable` is the table with any further columns that it may read."""
        where, readable = self.statement.clauses.where, readable or table
        if where is None:
            return table
        selection = select(readable, self.functions, where)
        if undecided := selection.undecided.total:
            named = selection.undecided.named(table)
            self.notes.append(f"Left out {counted(undecided, 'row')} where the `where` condition is missing: {named}.")
        if not readable.restricted(*selection.filters).fold(len, max, Needs()):
            raise ResidqlError(f"no rows are left after `where {text_of(where)}`", span=where.span)
        return table.restricted(*selection.filters)

    def groups(self, table: Table) -> "Groups":
        """Those that the `by` clause makes of a table's rows."""
        from residql.predict.groups import Groups

        clauses = self.statement.clauses
        exprs = list(dict.fromkeys(resolve(expr, table, self.functions) for expr in clauses.by))
        for expr in exprs:
            if clauses.by_percent or not columns_in(expr):
                raise ResidqlError("`by` needs a column to group the rows by", "as in `by region`", expr.span)
        groups = Groups.of(exprs, learn(exprs, Evaluator(self.functions), table), table)
        if not groups.positions:
            raise ResidqlError(f"{table.name} has no rows to put into groups")
        return groups

    def destination(self, typed: Text) -> Path:
        """Where a `to` clause may write."""
        path = self.files.resolve(typed.value)
        check_writable(path)
        if path.exists():
            hint = "write to another name, so that nothing is lost"
            if self.files.script and _same_file(path, self.files.script):
                raise ResidqlError(f'"{typed.value}" is this script', hint, typed.span)
            if any(_same_file(path, loaded) for loaded in self.files_read):
                raise ResidqlError(f'"{typed.value}" is a file that this session has loaded', hint, typed.span)
        return path

    def keep_table(self, table: Table, current: bool = True) -> None:
        space = self.workspace
        self.lent.pop(table.name, None)
        cells = {name: count for name, count in space.cells.items() if name != table.name}
        tables = {**space.tables, table.name: table}
        self.workspace = replace(space, tables=tables, cells=cells, table=table if current else space.table)

    def keep_rows(self, name: str, rows: Rows) -> None:
        """Carries out `as` on a result's rows."""
        self._refuse_large(name, rows.count * rows.head(0).width)
        self.keep_made(Table.of(name, rows.frame), current=False)

    def keep_made(self, table: Table, current: bool = True) -> None:
        """A table that the script itself has made, which counts against the limit on all such tables."""
        cells = table.height * len(table.columns)
        self._refuse_large(table.name, cells)
        self.keep_table(with_script(table, self), current)
        self.visit.cells += cells
        self.workspace = replace(self.workspace, cells={**self.workspace.cells, table.name: cells})

    def _refuse_large(self, name: str, cells: int) -> None:
        hint = 'write the rows to a file with `to "rows.parquet"`, and `load` that'
        limits.enforce(cells, limits.KEPT_CELLS, "these rows are too many to hold: they have {} cells", hint)
        others = sum(count for other, count in self.workspace.cells.items() if other != name)
        total = max(others, self.visit.cells) + cells
        limits.enforce(total, limits.KEPT_CELLS, "the tables made by `table` and `as` would hold {} cells", hint)

    def widen(self, old: Table, new: Table) -> None:
        """Puts a table with a derived column wherever the old one stands, its models included."""

        def swapped(tables: Mapping[str, Table]) -> dict[str, Table]:
            return {name: new if table is old else table for name, table in tables.items()}

        space = self.workspace
        models = {name: model.on_wider(new) if model.table is old else model for name, model in space.models.items()}
        tables = swapped(space.tables)
        if old.name in BUNDLED and old is bundled_table(old.name):
            tables.setdefault(old.name, new)
        self.lent.update(swapped(self.lent))
        self.workspace = replace(space, tables=tables, opened=swapped(space.opened), models=models, table=new)

    def new_model_name(self) -> str:
        if given := self.statement.clauses.as_:
            return given.name
        taken = self.workspace.models
        count = sum(name[0] == "m" and name[1:].isdigit() for name in taken) + 1
        while f"m{count}" in taken:
            count += 1
        return f"m{count}"

    def keep_validation(self, model: Model, found: "Validation") -> None:
        kept = Validated(found, validation_script(model, self))
        self.workspace = replace(self.workspace, validations={**self.workspace.validations, model.name: kept})

    def keep_model(self, model: Model) -> None:
        space = self.workspace
        validations = {name: kept for name, kept in space.validations.items() if name != model.name}
        models = {**space.models, model.name: model}
        self.workspace = replace(space, models=models, validations=validations, model=model.name, table=model.table)


def _same_file(first: Path, second: Path) -> bool:
    """By identity, so that hard links and other letter cases count."""
    try:
        return first.samefile(second)
    except OSError:
        return False
