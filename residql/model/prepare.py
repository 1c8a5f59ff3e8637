"""From a spec and a table to a problem that is ready to solve: names resolved, rows chosen, the recipe frozen."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from residql.errors import ResidqlError
from residql.formula.coding import split_power
from residql.formula.evaluate import Evaluator
from residql.formula.faults import refuse_violations
from residql.formula.function import Function
from residql.formula.learn import learn
from residql.formula.recipe import Recipe, refuse_extreme
from residql.formula.resolve import columns_in
from residql.formula.response import layers, peel
from residql.formula.selection import Selection, select
from residql.formula.survey import Request, Survey, survey
from residql.formula.terms import Terms, expand, label
from residql.model.factors import informative
from residql.model.grouping import crossed
from residql.model.outcomes import positive_rows, with_event
from residql.model.problem import Problem
from residql.model.resolution import alias_notes, refuse_mismatched, resolved
from residql.model.spec import ModelSpec
from residql.syntax.expressions import Call, Expr, Name, walk
from residql.syntax.printer import text_of
from residql.tables.table import Table
from residql.words import counted, listing


def prepare(typed: ModelSpec, table: Table, functions: Mapping[str, Function]) -> Problem:
    notes = list(alias_notes(typed.formula, table))
    selection = select(table, functions, typed.where, typed.without)
    spec, terms = resolved(replace(typed, where=selection.where), table, functions, notes)
    refuse_mismatched(spec)
    if spec.estimator_name == "logistic":
        spec = with_event(spec, Evaluator(functions), table.restricted(*selection.filters))
    if spec.estimator_name == "two_part":
        selection = selection._replace(filters=(*selection.filters, positive_rows(spec, functions, table, selection)))
    spread = _spread_terms(spec)
    request = _request(spec, terms, spread, Evaluator(functions))
    if spec.is_serial and table.timeline.untimed:  # a row with no time is left out, like any with a gap
        request = request._replace(required=(*request.required, *map(Name, table.timeline.clock.columns)))
    selected = table.restricted(*selection.filters)
    evaluator, found = _surveyed(request, functions, selected)
    _refuse_unfit(found, spec, evaluator, table)
    notes += _notes_on_rows(found, selection, table)
    filters = selection.filters
    if found.usable < found.selected:
        filters += (request.usable(evaluator),)
    levels = informative(spec, evaluator, table.restricted(*filters))
    if levels.filters:
        filters += levels.filters
        evaluator, found = _surveyed(request, functions, table.restricted(*filters))
    extents = {expr: seen.extent for expr, seen in found.variable_summaries.items()}
    for expr in (spec.formula.left, spec.weight):
        if expr is not None:
            refuse_extreme([(expr, extents[expr], 1)])
    problem = Problem(
        spec=spec,
        table=table,
        filters=filters,
        n=found.usable,
        total_weight=extents[spec.weight].total if spec.weight and spec.case_weights else found.usable,
        factors=levels.factors,
        recipe=replace(Recipe.of(terms, evaluator, found.variable_summaries, bool(spec.absorbed)), groups=spec.groups),
        spread_recipe=spread and Recipe.of(spread, evaluator, found.variable_summaries),
        response=peel(spec.formula.left, evaluator, extents),
        notes=(*notes, *levels.notes),
    )
    if spec.weight and spec.weighting == "frequency":
        message = f"a frequency counts rows, but `{text_of(spec.weight)}` is not a whole number"
        hint = f"for survey weights, write `weights sampling({text_of(spec.weight)})`"
        problem.refuse_rows(lambda design: np.asarray(design.weights) % 1 > 0, message, hint, spec.weight.span)
    return problem


def _surveyed(request: Request, functions: Mapping[str, Function], rows: Table) -> tuple[Evaluator, Survey]:
    unlearned = Evaluator(functions)
    evaluator = learn(request.required, unlearned, rows.restricted(request.usable(unlearned)))
    return evaluator, survey(request, evaluator, rows)


def _spread_terms(spec: ModelSpec) -> Terms | None:
    if spec.estimator and spec.estimator.function == "variance":
        return expand([("+", argument) for argument in spec.estimator.arguments])._replace(intercept=True)
    return None


def _request(spec: ModelSpec, terms: Terms, spread: Terms | None, evaluator: Evaluator) -> Request:
    listed = terms.terms + (spread.terms if spread else ())
    bases = tuple(dict.fromkeys(split_power(variable)[0] for term in listed for variable in term))
    clusters = spec.errors.arguments if spec.errors and spec.errors.function == "cluster" else ()
    groups = [column for expr in (*spec.groups, *clusters) for column in crossed(expr)]
    weights = [spec.weight] if spec.weight else []
    required = tuple(dict.fromkeys([spec.formula.left, *bases, *terms.offsets, *groups, *weights]))
    watched = (*layers(spec.formula.left, evaluator), *map(Name, columns_in(*bases, *terms.offsets)))
    return Request(required, frozenset(bases), watched, spec.weight)


def _refuse_unfit(found: Survey, spec: ModelSpec, evaluator: Evaluator, table: Table) -> None:
    left = spec.formula.left
    seen = found.variable_summaries[left]
    if seen.kind == "text" or seen.width:
        hint = (
            f'for yes or no, add `using logistic`; one category of several is `I({text_of(left)} = "...")`'
            if seen.kind == "text"
            else None
        )
        raise ResidqlError(f"the response must be one number for each row, and `{label(left)}` is not", hint, left.span)
    refuse_violations(found.violations, evaluator, table, layers(left, evaluator))
    if spec.weight and found.negative.total:
        message = f"the weight `{text_of(spec.weight)}` is negative in {found.negative.named(table)}"
        hint = f"correct the weights, or add `where {text_of(spec.weight)} > 0`"
        raise ResidqlError(message, hint, spec.weight.span)
    if found.usable:
        return
    if not table.height:
        raise ResidqlError(f"{table.name} has no rows")
    if not found.selected:
        cause = f"`where {text_of(spec.where)}`" if spec.where else "`without rows`"
        raise ResidqlError(f"no rows are left after {cause}", span=spec.where.span if spec.where else None)
    cause = f"{_gap_names(found)} is missing" if found.missing.total else "the weight is 0"
    raise ResidqlError(f"no rows are left to fit: in each one, {cause}", f"`describe` shows the gaps in {table.name}")


def _gap_names(found: Survey) -> str:
    names = (label(Name(*columns) if _plain_gap(expr, columns := columns_in(expr)) else expr) for expr in found.gaps)
    return listing(sorted(set(names)), "or")


def _plain_gap(expr: Expr, columns: tuple[str, ...]) -> bool:
    """Whether a gap in the expression can only be a gap in its one column."""
    return len(columns) == 1 and not any(
        isinstance(node, Call) and node.function in ("lag", "if") for node in walk(expr)
    )


def _notes_on_rows(found: Survey, selection: Selection, table: Table) -> list[str]:
    reasons = (
        (selection.undecided, "the `where` condition is missing"),
        (found.missing, f"{_gap_names(found)} is missing"),
        (found.weightless, "the weight is 0"),
    )
    return [
        f"Left out {counted(rows.total, 'row')} where {reason}: {rows.named(table)}."
        for rows, reason in reasons
        if rows.total
    ]
