"""`plot` and `plot data`."""

from residql.errors import ResidqlError
from residql.interpreter.result import Result
from residql.interpreter.workspace import Context
from residql.syntax.statements import Statement, spoken


def plot_model(context: Context, statement: Statement) -> Result:
    raise ResidqlError(f"`{spoken(statement.verb)}` is not built yet")


def plot_data(context: Context, statement: Statement) -> Result:
    raise ResidqlError(f"`{spoken(statement.verb)}` is not built yet")
