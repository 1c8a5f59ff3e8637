"""Means and totals as they are, and as they would be with some columns changed."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import polars as pl

from residql.engine.arrays import Integers, Mask
from residql.errors import ResidqlError, Span
from residql.formula.resolve import columns_in
from residql.predict.averages import average, weight_of
from residql.predict.effects.population import Population, only
from residql.predict.effects.sentences import Interval, Wording
from residql.predict.effects.smeared_changes import continued, limits_of_change
from residql.predict.prediction import left_out
from residql.predict.predictor import Predictor, predictor_of
from residql.predict.quantities import Quantities, on_few_clusters
from residql.predict.response import response_notes
from residql.predict.settings import as_kind, inputs_of
from residql.syntax.expressions import Name
from residql.syntax.printer import text_of
from residql.tables.block import Block, Derived, Needs
from residql.tables.rows import Rows
from residql.tables.table import RowFilter, Table
from residql.tables.values import Column, Values
from residql.words import counted, listing


@dataclass(frozen=True)
class Scenario:
    response: str
    changes: str
    estimand: str
    method: str | None  # of smearing
    level: float
    rows: Rows
    centre: str = field(repr=False)
    groups: tuple[str, ...] = field(repr=False)  # the columns of `by`
    notes: tuple[str, ...] = field(repr=False)


def changeable(population: Population, changes: Mapping[str, Derived]) -> tuple[Table, list[str]]:
    """The rows that have every new value, and a note on the rest."""
    table = population.rows

    def keeps(block: Block) -> Mask:
        return ~np.any([own.compute(block).absent for own in changes.values()], axis=0)

    columns = frozenset().union(*(own.needs.columns for own in changes.values()))
    lookback = (
        max(own.needs.lookback for own in changes.values()) + table.stored(population.model.recipe.needs).lookback
    )
    return only(table, RowFilter(keeps, Needs(columns, lookback)), "lack a new value")


def suppose(
    population: Population, changes: Mapping[str, Derived], spans: Mapping[str, Span | None], level: float
) -> Scenario:
    """`changes` has each column's new values, which are all worked out from the rows as they stand."""
    model = population.model
    predictor = predictor_of(model, mean=True, as_typed=True, ranges=False)
    _refuse_unused(predictor, spans)
    wanted = {name: (own, model.table.columns[name], spans[name]) for name, own in changes.items()}

    def cases(block: Block) -> Iterator[tuple[Block, Integers]]:
        def new(own: Derived, column: Column, span: Span | None, rows: Block) -> Values:
            return as_kind(own.compute(Block(rows.chunk, rows.index, block.derived)), column, span)

        # As derived columns, the new values reach the earlier rows that a lag reads.
        changed = {name: Derived(own[1], Name(name), partial(new, *own), Needs()) for name, own in wanted.items()}
        yield block, np.zeros(len(block), dtype=np.int64)
        yield Block(block.chunk, block.index, {**block.derived, **changed}), np.ones(len(block), dtype=np.int64)

    found = average(predictor, population.rows, cases, 2, population.groups)
    further = continued(predictor)
    then = average(further, population.rows, cases, 2, population.groups) if further else found
    means = Quantities(model, found.estimate, then.gradient.T, predictor.covariance, found.on_levels)
    before, after, weights = means.take(slice(0, None, 2)), means.take(slice(1, None, 2)), found.weight[::2]
    doubts = then.estimate - found.estimate
    gap = after.minus(before)._replace(doubt=doubts[1::2] - doubts[::2]).inference(level)
    low, high = limits_of_change(predictor, gap.estimate, gap.conf_high - gap.estimate)
    each = {"baseline": before.estimate, "scenario": after.estimate, "difference": gap.estimate}
    columns: dict[str, object] = {
        "row": np.arange(1, population.group_count + 1),
        "n": found.rows[::2].astype(np.int64),
        **each,
        "conf_low": low,
        "conf_high": high,
        **{f"total_{name}": own * weights for name, own in each.items()},
        "total_low": low * weights,
        "total_high": high * weights,
    }

    said = listing(f"{name} = {text_of(own.expr)}" for name, own in changes.items())
    wording = Wording.of_means(model, "mean", level)
    weight, sentences = weight_of(model, population.rows), []
    for at, place in enumerate(population.places()):
        difference = np.array([gap.estimate[at], low[at], high[at]])
        if math.isnan(difference[0]):
            reasons = (own.text for own in found.remarks if own.is_reason and own.rows[2 * at : 2 * at + 2].any())
            why = listing(reasons, most=3) or "it is too large to compute"
            sentences.append(f"{wording.subject(place)} with {said} has no estimate: {why}.")
            continue
        old, new = (wording.value(own.estimate[at]) for own in (before, after))
        shift = wording.difference(wording.in_unit(*difference), gap.why[at])
        total = Wording("", level).difference(Interval(*weights[at] * difference), None)
        over = counted(int(found.rows[2 * at]), "row") + (f", each times its {text_of(weight)}," if weight else "")
        sentences.append(
            f"{wording.subject(place)} goes from {old} to {new} with {said}: {shift}. The total over {over} is {total}."
        )
    columns["sentence"] = sentences
    groups = population.series(columns)
    rows = Rows.of(pl.DataFrame(columns, nan_to_null=True).with_columns(groups))

    smearing = predictor.smearing
    notes = [*filter(None, [smearing.warning, smearing.reason] if smearing else []), *population.notes()]
    notes += on_few_clusters(predictor.covariance, gap.df)
    if model.response.name in left_out(predictor, changes):
        notes.append(
            f"Earlier values of {model.response.name} stay as they were, so this is the effect within one step."
        )
    new_only = (own for own in found.remarks if not own.is_reason and (own.rows[1::2] > own.rows[::2]).any())
    notes += [f"After the change, {text}." for text in dict.fromkeys(own.text for own in new_only)]
    if weight and not changes.keys().isdisjoint(inputs_of(model, columns_in(weight), changes)):
        notes.append(f"Each row keeps the weight that it had, though the change moves {text_of(weight)}.")
    notes.append("This is what the change would cause only if nothing left out of the model confounds it.")
    by = tuple(own.name for own in groups)
    told = (*notes, *response_notes(model))
    return Scenario(model.response.name, said, "mean", predictor.method, level, rows, wording.centre, by, told)


def _refuse_unused(predictor: Predictor, spans: Mapping[str, Span | None]) -> None:
    model = predictor.model
    on_spread = sorted(model.method.needs.columns) if predictor.smearing else []
    used = inputs_of(model, [*model.recipe.predictors, *columns_in(*model.recipe.groups), *on_spread], spans)
    for name, span in spans.items():
        if name not in used:
            hint = f"the means depend on {listing(left_out(predictor, ()))}" if used else "this model has no predictors"
            raise ResidqlError(f"`{name}` would change nothing, since the means do not read it", hint, span)
