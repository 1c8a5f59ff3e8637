"""`report`."""

from pathlib import Path

from residql.diagnose.monitor.judging import judged
from residql.display.document import Paragraph
from residql.display.report import report_page
from residql.errors import ResidqlError
from residql.interpreter.lineage import model_script, table_script
from residql.interpreter.result import Result
from residql.interpreter.statements.auditing import model_on_rows
from residql.interpreter.workspace import Context, Validated
from residql.model.held_out import OutOfSample, origin_of
from residql.model.model import Model
from residql.syntax.statements import Statement
from residql.tables.atomic import written_whole
from residql.tables.table import Table
from residql.words import counted, listing


class ReportResult(Result):
    def __init__(self, model: Model, table: Table, validated: Validated | None, path: str) -> None:
        diagnosis, script = judged(model), [*model_script(origin_of(model)), *(validated.script if validated else ())]
        if isinstance(model, OutOfSample) and model.table.source is not model.origin.table.source:
            script += table_script(table)
        problems = diagnosis.problems
        found = f" It names {counted(len(problems), 'problem')}: {listing(problems)}." if problems else ""
        said = Paragraph(f"A report on {model.name}: {model.formula}.{found}")
        value = {"path": path, "model": model.name, "problems": problems, "statements": script}
        super().__init__("report", value, lambda: [said])
        self._page = report_page(model, diagnosis, script, validated.found if validated else None)

    def save(self, path: Path) -> None:
        with written_whole(path) as file:
            file.write(self._page.encode())


def report(context: Context, statement: Statement) -> Result:
    to = statement.clauses.to
    if to is None:
        raise ResidqlError("a report needs a file to go to", 'write `report to "report.html"`')
    if context.destination(to).suffix.lower() not in (".html", ".htm"):
        hint = "end its name in .html; a browser can print that as a PDF"
        raise ResidqlError(f'a report cannot be written as "{to.value}"', hint, to.span)
    model = model_on_rows(context)
    table = context.table() if statement.clauses.on else model.table
    validated = None if isinstance(model, OutOfSample) else context.workspace.validations.get(model.name)
    return ReportResult(model, table, validated, to.value)
