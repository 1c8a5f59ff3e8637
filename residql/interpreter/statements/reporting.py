"""`report`."""

from residql.errors import ResidqlError
from residql.interpreter.result import Result
from residql.interpreter.workspace import Context
from residql.syntax.statements import Statement, spoken


def report(context: Context, statement: Statement) -> Result:
    raise ResidqlError(f"`{spoken(statement.verb)}` is not built yet")
