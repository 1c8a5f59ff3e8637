"""Settles what a typed spec means on one table: its names, what `.` stands for, and whether its parts go together."""

from collections.abc import Mapping
from dataclasses import replace

from residql.errors import ResidqlError
from residql.formula.function import Function
from residql.formula.resolve import columns_in, resolve
from residql.formula.terms import Terms, expand, has_dot, is_offset, label
from residql.model.grouping import crossed
from residql.model.spec import ModelSpec
from residql.syntax.expressions import Binary, Call, Expr, Formula, Name, walk
from residql.syntax.printer import text_of
from residql.tables.table import Table
from residql.words import listing

_BY_ROW = {"variance", "huber", "mm", "random", "ar1"}  # these model or rank single rows
_NOT_WITH: dict[str | None, set[str]] = {"precision": {"censored"}, "frequency": {*_BY_ROW, "hac"}, "sampling": _BY_ROW}


def resolved(
    spec: ModelSpec, table: Table, functions: Mapping[str, Function], notes: list[str]
) -> tuple[ModelSpec, Terms]:
    def own(expr: Expr) -> Expr:
        return resolve(expr, table, functions)

    left, spec = own(spec.formula.left), spec.resolved(own)
    for column in (column for expr in spec.absorbed for column in crossed(expr)):
        if not columns_in(column) or column == left or (isinstance(column, Binary) and column.operator in "+-*/"):
            hint = "name the columns of groups, as in `y ~ x | firm + year + region:year`"
            raise ResidqlError(f"`{text_of(column)}` cannot be absorbed", hint, column.span)
    spec = replace(spec, absorbed=tuple({frozenset(crossed(expr)): expr for expr in spec.absorbed}.values()))
    # A column that cannot be used may still be named, to take it out of `.`.
    right = [
        (sign, Name(table.find(part).name, span=part.span) if sign == "-" and isinstance(part, Name) else own(part))
        for sign, part in spec.formula.right
    ]
    others: list[Expr] = []
    if any(has_dot(part) for _, part in right):
        grouping = [*spec.groups]
        grouping += [spec.case_weights] if spec.case_weights else []
        grouping += [part for _, part in right if is_offset(part)]
        others = _other_columns(table, columns_in(left), columns_in(*grouping), notes)
    terms = expand(right, others)
    variables = {variable for term in terms.terms for variable in term}
    for other in variables & set(others):
        own(other)
    if not columns_in(left):
        raise ResidqlError("the response must use a column", "write `fit y ~ x`", left.span)
    if left in variables:
        raise ResidqlError(
            f"`{label(left)}` is on both sides of the formula", "leave it out of the right side", left.span
        )
    if not (terms.terms or terms.intercept or terms.offsets):
        raise ResidqlError("this model has no terms", "`~ 1` fits a mean alone")
    _refuse_unknown_lambda(left, variables)
    return replace(spec, formula=Formula(left, terms.parts)), terms


def refuse_mismatched(spec: ModelSpec) -> None:
    """Methods that do not go with absorbed effects, or with this kind of weight."""
    if spec.absorbed and spec.estimator and spec.estimator_name != "poisson":
        terms = " + ".join(":".join(f"factor({text_of(own)})" for own in crossed(expr)) for expr in spec.absorbed)
        message = f"`{spec.estimator_name}` takes no absorbed effects; least squares and `poisson` do"
        raise ResidqlError(message, f"if the levels are few, add `{terms}` to the terms instead", spec.estimator.span)
    methods = {call.function: call for call in (spec.estimator, spec.errors) if call}
    for word in methods.keys() & _NOT_WITH.get(spec.weighting, ()):
        if spec.weighting == "precision":
            hint = "write `weights frequency(n)` or `weights sampling(w)`"
            raise ResidqlError(f"`{word}` takes no inverse-variance weights", hint, methods[word].span)
        hint = "plain `weights w` are inverse variances, which it does take"
        raise ResidqlError(f"`{word}` takes no {spec.weighting} weights", hint, methods[word].span)


def alias_notes(formula: Formula, table: Table) -> list[str]:
    if not table.aliases:
        return []
    typed = columns_in(formula.left, *(part for _, part in formula.right))
    used = [f"{name} is {own}" for name, own in table.aliases.items() if name in typed and table.match(name) == [own]]
    return [f"On {table.name}, {listing(used)}."] if used else []


def _other_columns(table: Table, response: tuple[str, ...], grouping: tuple[str, ...], notes: list[str]) -> list[Expr]:
    """What `.` stands for."""
    sources = {name: table.stored(derived.needs).columns for name, derived in table.derived.items()}
    behind = {source for name in response for source in sources.get(name, [name])}
    others: list[Expr] = []
    for name, column in table.columns.items():
        if name in response or name in grouping:
            continue
        if not behind.isdisjoint(sources.get(name, [name])):
            notes.append(f"`.` leaves out {name}, which shares its source with the response.")
        elif reason := table.useless(column):
            notes.append(f"`.` leaves out {name}, which {reason}.")
        else:
            others.append(Name(name))
    if not others:
        raise ResidqlError(f"{table.name} has no other usable column for `.` to stand for", "`~ 1` fits a mean alone")
    return others


def _refuse_unknown_lambda(left: Expr, variables: set[Expr]) -> None:
    for node in (node for expr in (*left.children, *variables) for node in walk(expr)):
        if isinstance(node, Call) and node.function == "boxcox" and len(node.arguments) == 1:
            hint = f"give it, as in `boxcox({text_of(node.arguments[0])}, 0.5)`"
            raise ResidqlError("lambda is estimated only where `boxcox` is the whole left side", hint, node.span)
