"""residql: a small language for regression and residual analysis."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from residql.errors import ResidqlError as ResidqlError
    from residql.formula.host import Transform as Transform
    from residql.interpreter.result import Result as Result
    from residql.interpreter.session import Session as Session
    from residql.interpreter.session import run as run
    from residql.regressor import Regressor as Regressor
    from residql.syntax.parser import parse as parse

__version__ = "0.2.0"

# Exported lazily, so that the prompt and `parse` need not wait for numpy and polars.
_HOMES = {
    "Regressor": "regressor",
    "ResidqlError": "errors",
    "Result": "interpreter.result",
    "Session": "interpreter.session",
    "Transform": "formula.host",
    "parse": "syntax.parser",
    "run": "interpreter.session",
}
__all__ = ["Regressor", "ResidqlError", "Result", "Session", "Transform", "parse", "run"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'residql' has no attribute {name!r}")
    return getattr(import_module(f"residql.{_HOMES[name]}"), name)


def load_ipython_extension(shell: Any) -> None:
    """What `%load_ext residql` calls."""
    from residql.shell.magic import Notebook

    shell.register_magic_function(Notebook(shell).rq, "line_cell", "rq")
