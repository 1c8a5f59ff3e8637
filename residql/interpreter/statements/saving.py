"""`save`, and `load` of a model."""

from dataclasses import replace
from pathlib import Path

from residql.display.document import Paragraph
from residql.errors import ResidqlError
from residql.interpreter.result import Result
from residql.interpreter.statements.auditing import audit_result
from residql.interpreter.statements.fitting import fit_result
from residql.interpreter.workspace import Context
from residql.model.held_out import Audit
from residql.model.loaded import is_loaded
from residql.model.model import Model
from residql.saved.document import VERSION, refuse_oversized
from residql.saved.effects import averages_are_costly
from residql.saved.model import model_from, model_text
from residql.syntax.expressions import Text
from residql.syntax.printer import quoted_name, quoted_text
from residql.syntax.statements import NameStatement, SubjectStatement
from residql.tables.atomic import written_whole
from residql.tables.endings import MODEL_ENDING


class SavedResult(Result):
    def __init__(self, model: Model, path: str) -> None:
        self._content = model_text(model).encode()
        value = {"name": model.name, "formula": model.formula, "path": path, "version": VERSION}
        said = Paragraph(f"Saved {model.name}: {model.formula}")
        super().__init__("save", value, lambda: [said])
        if averages_are_costly(model) and not (is_loaded(model) or model.smearings.get("effects")):
            self.notes.append(
                "With so many rows and levels, average effects are not worked out unasked: once loaded, `explain` "
                "needs `on TABLE` for any effect that it averages. To keep them, run `explain` before `save`."
            )

    def save(self, path: Path) -> None:
        with written_whole(path) as file:
            file.write(self._content)


def save(context: Context, statement: NameStatement) -> Result:
    name, clauses = statement.name, statement.clauses
    if name and clauses.of:
        raise ResidqlError("the model is named twice", "keep one of them", clauses.of.span)
    to, space = clauses.to, context.workspace
    if name and name.name not in space.models and name.name in {*space.tables, *context.lent}:
        hint = f"write `show {quoted_name(name.name)} to {quoted_text(to.value if to else 'rows.csv')}`"
        raise ResidqlError(f"`save` writes a model, and {name.name} is a table", hint, name.span)
    if to is None:
        raise ResidqlError("`save` needs a file to write", f'as in `save to "model{MODEL_ENDING}"`')
    if not to.value.lower().endswith(MODEL_ENDING):
        hint = f'write `save to "model{MODEL_ENDING}"`; for rows, add `to` to the statement that gives them'
        raise ResidqlError(f"a model is saved in a file that ends in {MODEL_ENDING}", hint, to.span)
    return SavedResult(context.model(name), to.value)


def load_model(context: Context, statement: SubjectStatement) -> Result:
    typed = statement.subject
    assert isinstance(typed, Text)
    for option, _ in statement.clauses.with_:
        raise ResidqlError(f"`{option.name}` is for reading a table, not a model", "leave out `with`", option.span)
    path, *others = context.files.matching(typed.value)
    source, name = f'"{typed.value}"', context.new_model_name()
    if others or not path.is_file():
        raise ResidqlError(f"{source} is not one file, and a model is loaded from one", span=typed.span)
    try:
        refuse_oversized(path.stat().st_size, source)
        content = path.read_bytes()
    except OSError as error:
        raise ResidqlError(f"{source} could not be read: {(error.strerror or str(error)).lower()}") from error
    return kept(context, content, source, (f"load {quoted_text(typed.value)} as {quoted_name(name)}",))


def kept(context: Context, text: str | bytes, source: str, script: tuple[str, ...] = ()) -> Result:
    """Makes a saved model the current one. The current table stays as it is."""
    model, current = model_from(text, source, context.functions, context.new_model_name()), context.workspace.table
    context.keep_model(model := model.on_wider(replace(model.table, script=script)))
    context.workspace = replace(context.workspace, table=current)
    result = audit_result(model) if isinstance(model, Audit) else fit_result(model, 0.95)
    result.suggestion = None
    return result
