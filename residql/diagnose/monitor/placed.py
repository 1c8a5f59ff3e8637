"""A fit on other rows than its own, so that whatever reads a model's residuals can read its errors there."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from residql.engine.arrays import Floats, Mask
from residql.engine.fold import add
from residql.errors import ResidqlError
from residql.formula.faults import Tally
from residql.formula.resolve import columns_in
from residql.model.equation import Design
from residql.model.held_out import OutOfSample, origin_of
from residql.model.method import Estimate, Method
from residql.model.model import Fit, Model
from residql.model.review import review
from residql.predict.new_table import ready
from residql.predict.predictor import Predictor, predictor_of
from residql.syntax.printer import text_of
from residql.tables.block import Block
from residql.tables.table import RowFilter, Table
from residql.words import counted, listing


class _Apart(Method):
    """For a method that whitens a row by its fitted neighbours, which other rows do not have."""

    ordinary = False

    def __init__(self, fit: Fit) -> None:
        self._fit, self.label, self.needs, self.between = fit, fit.method.label, fit.method.needs, fit.method.between

    def root_weights(self, design: Design, linear: Floats) -> Floats | None:
        return self._fit.sigma / self._fit.spread(design.block)

    def relative_spread(self, block: Block, weights: Floats | None) -> Floats:
        return self._fit.method.relative_spread(block, weights)


def _estimate_apart(fit: Fit) -> Estimate:
    """A known random level is then part of the prediction, as an absorbed one is, and not of the error."""
    if type(fit.method).whiten is Method.whiten:
        return fit.estimate
    effects = fit.effects and replace(fit.effects, df=len(fit.effects.values))
    return fit.estimate._replace(method=_Apart(fit), solved=fit.estimate.solved._replace(effects=effects))


def predictor_on(model: Model, **how: Any) -> Predictor:
    """As `predictor_of`. Its smearing and ranges come from the fitted rows, and it averages over the model's rows."""
    found = predictor_of(origin_of(model), **how)
    if not isinstance(model, OutOfSample):
        return found
    return replace(found, model=replace(model, estimate=model.origin.estimate))


def placed(model: Model, table: Table) -> OutOfSample:
    """`table` may be restricted to some of its rows."""
    if model.exact:
        message = f"the fit of {model.name} is exact, so it has no spread to judge other rows by"
        raise ResidqlError(message, f"`validate on {table.typed}` gives its errors there")
    asked = ready(model, table, response=True)
    whole = _placed(model.whole, asked, model.name)
    if not model.chance:
        return whole
    amounts = _placed(model, asked, model.name, RowFilter(partial(_is_event, model.chance.fit), model.chance.needs))
    return replace(amounts, chance=whole, notes=whole.notes)


def _is_event(chance: Fit, block: Block) -> Mask:
    return np.asarray(chance.design(block).y == 1)


def lacks_response(fit: Fit, block: Block) -> Mask:
    return fit.evaluator(fit.spec.formula.left, block).missing


def is_impossible(fit: Fit, block: Block) -> Mask:
    """Where the response is a value that the model rules out, such as 0 under a log."""
    (low, high), y = fit.family.support, fit.evaluator.numbers(fit.spec.formula.left, block).data
    possible = np.isfinite(y) & (y >= low) & (y <= high) & ((y > 0) | (fit.family.name != "gamma"))
    if fit.family.name == "binomial" and fit.spec.weights is None:
        possible &= y % 1 == 0
    return ~(possible | lacks_response(fit, block))


def _unusable(fit: Fit, block: Block) -> Iterator[tuple[str, Mask]]:
    yield f"{fit.response.name} is missing", lacks_response(fit, block)
    yield f"the model rules out the value of {fit.response.name}", is_impossible(fit, block)
    yield "the model has no prediction", ~np.isfinite(fit.new_rows(block).linear)
    weights = fit.case_weights(block)
    weighed = np.isfinite(fit.spread(block)) & (True if weights is None else weights > 0)
    read = listing(sorted(fit.spread_needs.columns | {*columns_in(*filter(None, [fit.spec.weight]))}), "or")
    yield f"there is no usable {read}", ~weighed


def _usable(fit: Fit, block: Block) -> Mask:
    return np.concatenate([~np.any([rows for _, rows in _unusable(fit, own)], axis=0) for own in fit.pieces(block)])


def _placed(model: Model, asked: Table, name: str, *only: RowFilter) -> OutOfSample:
    fit, table = model.fit, replace(asked, filters=())
    # Clusters are not needed to predict, so the table may lack them.
    spec = replace(model.spec, errors=None) if model.needs.columns - table.columns.keys() else model.spec
    needs = replace(fit, spec=spec).needs | fit.spread_needs

    def reasons(block: Block) -> dict[str, Tally]:
        left, found = np.ones(len(block), dtype=bool), {}
        for reason, rows in _unusable(fit, block):
            found[reason], left = Tally.of(block.rows[rows & left]), left & ~rows
        return found

    left_out = asked.restricted(*only).fold(reasons, lambda a, b: {key: a[key].merge(b[key]) for key in a}, needs)
    left_out = {reason: rows for reason, rows in left_out.items() if rows.total}
    filters = (*asked.filters, *only, *([RowFilter(partial(_usable, fit), needs)] if left_out else []))
    n, total_weight = table.restricted(*filters).fold(partial(_counts, fit), add, needs)
    problem = replace(model.problem, spec=spec, table=table, filters=filters, n=n, total_weight=total_weight)
    if not n:
        why = f"in each one, {listing(left_out, 'or')}" if left_out else "it has none"
        why = f"{text_of(model.response.expr)} is never positive" if only and not left_out else why
        raise ResidqlError(
            f"no row of {table.name} can be judged: {why}", f"`describe {table.typed}` shows its columns"
        )
    estimate = _estimate_apart(fit)
    said = (
        f"Left out {counted(rows.total, 'row')} where {why}: {rows.named(table)}." for why, rows in left_out.items()
    )
    changed: dict[str, Any] = {"n": n, "total_weight": total_weight, "spec": spec, "estimate": estimate}
    changed |= {"notes": tuple(said), "chance": None, "smearings": {}}
    return OutOfSample(
        **model.fields_of(Fit) | changed,
        name=name,
        table=table,
        filters=filters,
        review=review(problem, estimate, None)._replace(pinned=Tally()),
        origin=model,
        asked=asked,
    )


def _counts(fit: Fit, block: Block) -> tuple[int, float]:
    weight = fit.spec.weight if fit.spec.case_weights else None
    return len(block), float(fit.evaluator.numbers(weight, block).data.sum()) if weight else len(block)
