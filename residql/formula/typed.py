"""Values typed in place: lists, ranges, and tables of them."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from residql import limits
from residql.errors import ResidqlError
from residql.formula.arithmetic import days_of
from residql.formula.derive import derive
from residql.formula.function import Function
from residql.formula.resolve import constant_word
from residql.syntax.expressions import Binary, Call, Expr, Items, Name, Text, literal_number, names_in
from residql.syntax.statements import Binding
from residql.tables.table import Table
from residql.tables.values import Values

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def typed_table(name: str, columns: Sequence[Binding], functions: Mapping[str, Function]) -> Table:
    """Each column may use those before it. A single value is repeated down its column."""
    made: dict[str, pl.Series] = {}
    for column, expr in columns:
        if column.name in made:
            raise ResidqlError(f"the column `{column.name}` is given twice", span=column.span)
        height = max(map(len, made.values()), default=1)
        series = typed_values(expr, functions, made).series(column.name)
        if 1 not in (height, len(series)) and height != len(series):
            message = f"`{column.name}` has {len(series):,} values, but the columns before it have {height:,}"
            raise ResidqlError(message, "give every column the same length", expr.span)
        made[column.name] = series
        height = len(series) if height == 1 else height
        limits.enforce(height * len(made), limits.TYPED_CELLS, "this table has {} cells", span=expr.span)
        made = {key: own if len(own) == height else own.new_from_index(0, height) for key, own in made.items()}
    return Table.of(name, pl.DataFrame(made))


def typed_values(
    expr: Expr, functions: Mapping[str, Function], earlier: Mapping[str, pl.Series] | None = None
) -> Values:
    """The values of a number, a list, a range, or arithmetic on these and on `earlier` columns."""
    if isinstance(expr, Items):
        return _listed(expr, functions)
    if isinstance(expr, Binary) and expr.operator == "..":
        return _ranged(expr, functions)
    if isinstance(expr, Text) or literal_number(expr) is not None:
        return _listed(Items((expr,)), functions)
    columns = {name: series for name, series in (earlier or {}).items() if names_in(expr)}

    def lifted(node: Expr) -> Expr:
        if isinstance(node, Items) or (isinstance(node, Binary) and node.operator == ".."):
            name = f"list {len(columns)}"
            columns[name] = typed_values(node, functions).series(name)
            return Name(name, span=node.span)
        if isinstance(node, Binary) and node.operator == "in":
            return node.with_children((lifted(node.left), node.right))
        return node.with_children(tuple([lifted(child) for child in node.children]))

    arithmetic = lifted(expr)
    if len({len(series) for series in columns.values()}) > 1:
        raise ResidqlError("these lists and columns differ in length", "give each the same length", expr.span)
    table = Table.of("the values typed here", pl.DataFrame(columns) if columns else pl.DataFrame(height=1))
    return derive("", arithmetic, table, functions).compute(table.whole())


def _ranged(expr: Binary, functions: Mapping[str, Function]) -> Values:
    ends = [typed_values(end, functions) for end in expr.children]
    if any(end.kind == "text" or len(end.data) != 1 or end.absent[0] for end in ends):
        raise ResidqlError("a range runs from one number or date to another", "as in 1..20", expr.span)
    first, last = (float(end.data[0]) for end in ends)
    count = np.floor(abs(last - first) + 1e-9) + 1
    limits.enforce(count, limits.TYPED_ROWS, "this range has {} values", "load long data from a file", expr.span)
    return Values(ends[0].kind, first + np.arange(int(count)) * (1.0 if last >= first else -1.0))


def _listed(expr: Items, functions: Mapping[str, Function]) -> Values:
    if not expr.items:
        raise ResidqlError("this list is empty", "give it at least one value", expr.span)
    items = [constant_word(item) or item for item in expr.items]
    given = [item for item in items if item != Call("NA", ())]
    for item in given:
        if isinstance(item, Name):
            raise ResidqlError(f"`{item.name}` is not a value", f'text goes in quotes: "{item.name}"', item.span)
    texts = [item.value for item in given if isinstance(item, Text)]
    if texts:
        if len(texts) < len(given):
            raise ResidqlError("this list mixes text with numbers", "make them all one or the other", expr.span)
        levels = tuple(sorted(set(texts)))
        dated = all(_ISO_DATE.match(level) for level in levels)
        coded = {level: days_of(level, expr) if dated else float(at) for at, level in enumerate(levels)}
        data = np.array([coded[item.value] if isinstance(item, Text) else np.nan for item in items])
        return Values("date", data) if dated else Values("text", data, levels)
    parts, size = [], 0
    for item in items:
        number = literal_number(item)
        parts.append(typed_values(item, functions) if number is None else Values("number", np.array([number])))
        size += len(parts[-1].data)
        limits.enforce(size, limits.TYPED_ROWS, "this list has at least {} values", span=expr.span)
    kinds = {part.kind for part in parts if not part.absent.all()} or {"number"}
    if "text" in kinds:
        raise ResidqlError("text in a list must be typed plainly, in quotes", span=expr.span)
    return Values(kinds.pop() if len(kinds) == 1 else "number", np.concatenate([part.data for part in parts]))
