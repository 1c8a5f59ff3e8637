"""Values typed in place: lists, ranges, and tables of them."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count

import numpy as np
import polars as pl

from residql import limits
from residql.engine.clock import checkpoint
from residql.errors import ResidqlError
from residql.formula.arithmetic import ISO_DATE, days_of
from residql.formula.derive import derive
from residql.formula.evaluate import is_fixed, is_range
from residql.formula.function import Function
from residql.formula.resolve import constant_word
from residql.syntax.expressions import Binary, Call, Expr, Items, Name, Text, literal_number, names_in, walk
from residql.syntax.statements import Binding
from residql.tables.table import Table
from residql.tables.values import Kind, Values


def typed_table(name: str, columns: Sequence[Binding], functions: Mapping[str, Function]) -> Table:
    """Each column may use those before it. A single value is repeated down its column."""
    made: dict[str, pl.Series] = {}
    limits.enforce(len(columns), limits.MADE_COLUMNS, "this table has {} columns", "load wide data from a file")
    for column, expr in columns:
        checkpoint()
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
        made = _stretched(made, height)
    return Table.of(name, pl.DataFrame(made))


def typed_values(
    expr: Expr, functions: Mapping[str, Function], earlier: Mapping[str, pl.Series] | None = None
) -> Values:
    """The values of a number, a list, a range, or arithmetic on these and on `earlier` columns."""
    if isinstance(expr, Items):
        return _listed(expr, functions)
    if is_range(expr):
        return _ranged(expr, functions)
    if isinstance(expr, Text) or literal_number(expr) is not None:
        return _listed(Items((expr,)), functions)
    columns = dict(earlier) if earlier and not is_fixed(expr) else {}
    taken, cells = {*names_in(expr), *columns}, 0

    def lifted(node: Expr) -> Expr:
        nonlocal cells
        if _is_list(node):
            name = next(name for at in count(len(columns)) if (name := f"list {at}") not in taken)
            taken.add(name)
            columns[name] = typed_values(node, functions).series(name)
            cells += len(columns[name])
            limits.enforce(cells, limits.TYPED_CELLS, "these lists hold at least {} values", span=expr.span)
            return Name(name, span=node.span)
        if isinstance(node, Binary) and node.operator == "in":
            return node.with_children((lifted(node.left), node.right))
        return node.with_children(tuple([lifted(child) for child in node.children]))

    arithmetic = lifted(expr)
    height, *others = {len(series) for series in columns.values()} - {1} or {1}
    if others:
        raise ResidqlError("these lists and columns differ in length", "give each the same length", expr.span)
    limits.enforce(height * len(columns), 2 * limits.TYPED_CELLS, "these lists and columns hold {} values")
    frame = pl.DataFrame(_stretched(columns, height)) if columns else pl.DataFrame(height=1)
    table = Table.of("the values typed here", frame)
    return derive("", arithmetic, table, functions).compute(table.whole())


def _is_list(expr: Expr) -> bool:
    return isinstance(expr, Items) or is_range(expr)


def _stretched(columns: Mapping[str, pl.Series], height: int) -> dict[str, pl.Series]:
    return {name: own if len(own) == height else own.new_from_index(0, height) for name, own in columns.items()}


def _ranged(expr: Expr, functions: Mapping[str, Function]) -> Values:
    ends = [typed_values(end, functions) for end in expr.children if not any(map(_is_list, walk(end)))]
    if len(ends) < 2 or any(end.kind == "text" or end.absent[0] for end in ends):
        raise ResidqlError("a range runs from one number or date to another", "as in 1..20", expr.span)
    first, last = (float(end.data[0]) for end in ends)
    length = np.floor(abs(last - first) + 1e-9) + 1
    limits.enforce(length, limits.TYPED_ROWS, "this range has {} values", "load long data from a file", expr.span)
    kind: Kind = "date" if ends[0].kind == ends[1].kind == "date" else "number"
    return Values(kind, first + np.arange(int(length)) * (1.0 if last >= first else -1.0))


def _unnested(expr: Items) -> Iterator[Expr]:
    if not expr.items:
        raise ResidqlError("this list is empty", "give it at least one value", expr.span)
    for item in expr.items:
        yield from _unnested(item) if isinstance(item, Items) else (item,)


def _listed(expr: Items, functions: Mapping[str, Function]) -> Values:
    items = [constant_word(item) or item for item in _unnested(expr)]
    given = [item for item in items if item != Call("NA", ())]
    for item in given:
        if isinstance(item, Name):
            raise ResidqlError(f"`{item.name}` is not a value", f'text goes in quotes: "{item.name}"', item.span)
    texts = [item.value for item in given if isinstance(item, Text)]
    if texts:
        if len(texts) < len(given):
            raise ResidqlError("this list mixes text with numbers", "make them all one or the other", expr.span)
        levels = tuple(sorted(set(texts)))
        dated = all(ISO_DATE.fullmatch(level) for level in levels)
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
