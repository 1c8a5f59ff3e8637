"""Gives each name in an expression its table's own spelling, and refuses those that mean nothing."""

from collections.abc import Mapping

from residql import limits
from residql.errors import ResidqlError
from residql.formula.evaluate import CONSTANTS, Evaluator
from residql.formula.function import Function
from residql.formula.library import FUNCTIONS
from residql.formula.library.numbers import lag_steps
from residql.syntax.expressions import Binary, Call, Expr, Name, number_node
from residql.syntax.printer import text_of
from residql.tables.block import Needs
from residql.tables.table import Table
from residql.words import counted, unknown

_OTHER_TOOLS = {"ln": "log", "lg": "log", "ns": "spline", "bs": "spline", "s": "smooth", "C": "factor", "ifelse": "if"}
_OTHER_TOOLS |= {"as.factor": "factor", "is.na": "missing", "np.log": "log", "centre": "center"}
_OTHER_TOOLS |= {"pmin": "min", "pmax": "max", "ceiling": "ceil", "runif": "uniform", "runiform": "uniform"}
_OTHER_TOOLS |= {"qcut": "cut", "as.numeric": "number", "as.character": "text", "as.Date": "date"}
_OPTIONS = {"factor": "base", "log": "base", "boxcox": "lambda", "spline": "df", "poly": "k", "lag": "k", "season": "k"}
_OPTIONS |= {"round": "digits", "cut": "breaks", "date": "format"}
_CONSTANT_SPELLINGS = {name.lower(): name for name in CONSTANTS}


def resolve(expr: Expr, table: Table, functions: Mapping[str, Function], converted: bool = False) -> Expr:
    if isinstance(expr, Name):
        if not table.match(expr.name) and (constant := constant_word(expr)):
            return constant
        column = table.find(expr)
        if column.defect and not (converted and column.convertible):
            raise ResidqlError(*column.defect, expr.span)
        return expr if column.name == expr.name else Name(column.name, span=expr.span)
    if isinstance(expr, Call):
        return _resolve_call(expr, table, functions)
    return expr.with_children(tuple([resolve(child, table, functions) for child in expr.children]))


def constant_word(expr: Expr) -> Call | None:
    name = _CONSTANT_SPELLINGS.get(expr.name.lower()) if isinstance(expr, Name) else None
    return Call(name, (), span=expr.span) if name else None


def _resolve_call(call: Call, table: Table, functions: Mapping[str, Function]) -> Expr:
    if call.function in CONSTANTS and not call.arguments:
        return call
    function = functions.get(call.function)
    if function is None:
        error = unknown("function", call.function, functions, call.span)
        if ours := _OTHER_TOOLS.get(call.function):
            error.hint = f"did you mean `{ours}`?"
        raise error
    least, most = function.arity
    if not least <= len(call.arguments) <= most:
        given = counted(len(call.arguments), "argument")
        raise ResidqlError(f"`{call.function}` is given {given}", f"write `{function.usage}`", call.span)
    arguments = []
    for position, argument in enumerate(call.arguments):
        named = position and isinstance(argument, Binary) and argument.operator == "=" and call.function in _OPTIONS
        if named:
            label, value = argument.children
            if label != Name(_OPTIONS[call.function]):
                message = f"`{call.function}` has no option `{text_of(label)}`"
                raise ResidqlError(message, f"write `{function.usage}`", label.span)
            argument = value
        argument = resolve(argument, table, functions, converted=call.function in ("number", "text", "date"))
        arguments.append(Binary("=", Name("base"), argument) if position and call.function == "factor" else argument)
    if call.function == "lag" and len(arguments) > 1:  # how far to read back is worked out from the text alone
        arguments[1] = number_node(Evaluator(functions).constant(arguments[1]))
    return call.with_children(tuple(arguments))


def columns_in(*exprs: Expr) -> tuple[str, ...]:
    """The columns that resolved expressions read, in order of first use."""
    found: list[str] = []
    for expr in exprs:
        if isinstance(expr, Name):
            found.append(expr.name)
        else:
            found += columns_in(*operands(expr))
    return tuple(dict.fromkeys(found))


def operands(expr: Expr) -> tuple[Expr, ...]:
    """Its children, less the `base = ...` of a factor, which names no column."""
    return expr.children[:1] if isinstance(expr, Call) and expr.function == "factor" else expr.children


def needs_of(*exprs: Expr) -> Needs:
    """What a pass must read to evaluate these resolved expressions."""
    return Needs(frozenset(columns_in(*exprs)), max(map(_lookback, exprs), default=0))


def _lookback(expr: Expr) -> int:
    if not expr.children:
        return 0
    own = lag_steps(Evaluator(FUNCTIONS), expr) if isinstance(expr, Call) and expr.function == "lag" else 0
    total = own + max(map(_lookback, expr.children))
    limits.enforce(total, limits.LAG, "these lags look back {} rows in all", span=expr.span)
    return total
