"""Responses that are yes or no: text with two levels, and whether an amount is positive."""

from collections.abc import Mapping
from dataclasses import replace

from residql.errors import ResidqlError
from residql.formula.evaluate import Evaluator
from residql.formula.function import Function
from residql.formula.learn import learn
from residql.formula.response import layers
from residql.formula.selection import Selection, select
from residql.formula.survey import Request, survey
from residql.model.spec import ModelSpec
from residql.syntax.expressions import Binary, Call, Expr, Formula, Number, Text
from residql.syntax.printer import quoted_text, text_of
from residql.tables.table import RowFilter, Table
from residql.words import listing


def with_event(spec: ModelSpec, evaluator: Evaluator, rows: Table) -> ModelSpec:
    """A left side of text becomes the condition that it has the later of its two levels."""
    left = spec.formula.left
    request = Request((left,), frozenset([left]), (), None)
    seen = survey(request, learn([left], evaluator, rows), rows).variable_summaries[left]
    if seen.kind != "text" or not seen.levels:
        return spec
    *others, event = levels = seen.sorted_levels
    condition = Call("I", (Binary("=", left, Text(event), span=left.span),), span=left.span)
    if len(others) != 1:
        holds = listing(map(quoted_text, levels), most=5)
        hint = f"name the event, as in `fit {text_of(condition)} ~ ...`" if others else "it needs both outcomes"
        raise ResidqlError(f"`logistic` needs two outcomes, but `{text_of(left)}` holds {holds}", hint, left.span)
    return replace(spec, formula=Formula(condition, spec.formula.right))


def is_positive(spec: ModelSpec, functions: Mapping[str, Function]) -> Expr:
    """The condition that the amount within the left side is above 0."""
    amount = layers(spec.formula.left, Evaluator(functions))[-1]
    return Binary(">", amount, Number(0.0), span=amount.span)


def positive_rows(spec: ModelSpec, functions: Mapping[str, Function], table: Table, selection: Selection) -> RowFilter:
    return select(table.restricted(*selection.filters), functions, is_positive(spec, functions)).filters[0]
