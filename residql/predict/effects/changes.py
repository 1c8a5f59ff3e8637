"""The change between two counterfactuals, in the linear predictor and in the response, averaged within groups of rows.

Only the terms that a counterfactual moves are evaluated, so the work for each does not grow with the model's width.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from residql import limits
from residql.engine.arrays import Floats, Integers
from residql.engine.clock import checkpoint
from residql.engine.fold import add
from residql.formula.resolve import needs_of
from residql.model.model import Fit, Model
from residql.predict.averages import weight_of, weights_in
from residql.predict.effects.counterfactuals import Counterfactual, MovedTerms
from residql.predict.effects.covariates import Covariate, Covariates
from residql.predict.effects.population import Population
from residql.predict.effects.smeared_changes import continued
from residql.predict.groups import Groups
from residql.predict.predictor import Predictor
from residql.predict.quantities import Quantities
from residql.syntax.expressions import Expr
from residql.tables.block import Block

_CELLS = 4_000_000  # held at once, of counterfactuals by rows or of changes by parameters


class Pair(NamedTuple):
    before: Counterfactual
    after: Counterfactual
    moved: tuple[Covariate, ...]  # those in which the two differ


class Change(NamedTuple):
    """Plain figures, from which an interval at any level follows. Those of the response need a predictor."""

    linear: float
    linear_error: float
    linear_df: float
    response: float = math.nan
    error: float = math.nan
    df: float = math.nan
    before: float = math.nan  # the response's average
    through_chance: float = math.nan  # the part of a two-part model's change that comes from the chance
    shared_error: float = math.nan  # the covariance of the two changes, over `error`
    why: str | None = None  # there is no estimate, or no error


def is_linear(fit: Fit) -> bool:
    """Whether the response is the linear predictor, but for its units."""
    return not (fit.scale.bends or fit.chance or is_censored(fit))


def is_censored(fit: Fit) -> bool:
    return fit.family.name == "censored"


def common_changes(covariates: Covariates, pairs: Sequence[Pair]) -> list[Change]:
    """Of pairs that change the linear predictor alike in every row, and so need no rows."""
    model, terms, known = covariates.model, dict[str, tuple[MovedTerms, Block]](), dict[tuple[str, int], Floats]()

    def change(pair: Pair) -> Floats:
        checkpoint()
        if (key := str([own.name for own in pair.moved])) not in terms:
            terms[key] = MovedTerms(model, pair.moved), covariates.typical_rows(pair.moved)
        own, row = terms[key]
        for side in pair[:2]:
            if (key, id(side)) not in known:
                known[key, id(side)] = own.values(side.applied(covariates, row))
        return own.widened(known[key, id(pair.after)] - known[key, id(pair.before)])

    parts = (np.concatenate([change(pair) for pair in pairs[part]]) for part in _parts(len(pairs), model.recipe.width))
    return [found for columns in parts for found in _changes(_linear(model, columns))]


def average_changes(
    covariates: Covariates, pairs: Sequence[Pair], population: Population, predictor: Predictor | None
) -> list[Change]:
    """For each group within each pair."""
    model, count = covariates.model, population.group_count
    sides = list({id(side): side for pair in pairs for side in pair[:2]}.values())
    position = {id(side): at for at, side in enumerate(sides)}
    ends = np.array([[position[id(side)] for side in pair[:2]] for pair in pairs])
    limits.enforce(len(pairs) * count, limits.GRID_ROWS, "this makes {} comparisons", "ask for fewer groups")
    what = "these averages and their gradients have {} cells"
    limits.enforce(len(sides) * count * model.recipe.width, limits.KEPT_CELLS, what, "ask for fewer groups")
    sums, further = _summed(covariates, sides, ends, population, predictor), predictor and continued(predictor)

    def averaged(own: Floats) -> Floats:
        """With a row for each group under each counterfactual."""
        return (own / sums.weights[:, None]).reshape(len(sides) * count, own.shape[-1])

    then = _summed(covariates, sides, ends, population, further) if further else sums
    means, gradient = averaged(sums.response[..., None]).ravel(), averaged(then.gradient)
    doubts, shifts = averaged(then.response[..., None]).ravel() - means, [averaged(own) for own in sums.columns]
    # The response rests on where each side is, and not only on the gap between them.
    for fit, shift in zip(predictor.fits if predictor else (), shifts, strict=False):
        means[np.isnan(_linear(fit, shift).estimate)] = np.nan
    on_levels = None
    if predictor and model.effects:
        on_levels = (sums.on_levels * np.tile(1 / sums.weights, len(sides))[:, None]).tocsr()
    found = []
    for part in _parts(len(pairs), count * model.recipe.width):
        checkpoint()
        before, after = ((own[:, None] * count + np.arange(count)).ravel() for own in ends[part].T)
        linear = _linear(model, shifts[0][after] - shifts[0][before])
        if predictor is None:
            found += _changes(linear)
            continue
        each = Quantities(model, means, gradient, predictor.covariance, on_levels)
        response = each.take(after).minus(each.take(before))._replace(doubt=doubts[after] - doubts[before])
        through_chance = sums.through_chance[part] / sums.weights * (1 if model.chance else np.nan)
        found += _changes(linear, response, means[before], through_chance.ravel())
    return found


def _summed(
    covariates: Covariates,
    sides: list[Counterfactual],
    ends: Integers,
    population: Population,
    predictor: Predictor | None,
) -> "_Sums":
    """In one fold. `ends` has each pair's positions among the sides."""
    model, groups, count = covariates.model, population.groups, population.group_count
    fits, parameters = (predictor.fits, len(predictor.covariance.root)) if predictor else ((model,), 0)
    weight, terms = weight_of(model, population.rows), [[MovedTerms(fit, side.moved) for fit in fits] for side in sides]

    def job(block: Block) -> _Sums:
        sums = _Sums(
            np.zeros(count),
            np.zeros((len(sides), count)),
            np.zeros((len(sides), count, parameters)),
            np.zeros((len(ends), count)),
            tuple(np.zeros((len(sides), count, fit.recipe.width + 1)) for fit in fits),
            0,
        )
        for part in _parts(len(block), max(len(sides) * len(fits), model.recipe.width)):
            piece = _Piece(block.take(part), groups, model, weight, predictor)
            moved = (side.applied(covariates, piece.block) for side in sides)
            sums = piece.add_to(sums, zip(moved, terms, strict=True), ends)
        return sums

    needs = (predictor or model.recipe).needs | needs_of(*filter(None, [weight]), *(groups.exprs if groups else ()))
    return _Sums(*population.rows.fold(job, add, needs))


class _Sums(NamedTuple):
    """Weighted sums over the rows of each group."""

    weights: Floats
    response: Floats  # under each counterfactual
    gradient: Floats
    through_chance: Floats  # for each pair
    columns: tuple[Floats, ...]  # for each fit, how far each counterfactual moves the recipe's columns and the offsets
    on_levels: Any  # sparse, with a row for each group under each counterfactual; 0 without levels


class _Piece:
    """Some rows, sorted into their groups."""

    def __init__(
        self, block: Block, groups: Groups | None, model: Model, weight: Expr | None, predictor: Predictor | None
    ) -> None:
        codes = groups.codes(block) if groups else np.zeros(len(block), dtype=np.int64)
        self.block, self._predictor = block.take(np.argsort(codes, kind="stable")) if groups else block, predictor
        self._codes = np.sort(codes)
        self._groups, self._starts = np.unique(self._codes, return_index=True)
        self._weights = weights_in(model, weight, self.block)

    def add_to(self, sums: _Sums, sides: Iterator[tuple[Block, list[MovedTerms]]], ends: Integers) -> _Sums:
        predictor, groups, shape = self._predictor, self._groups, (len(sums.response), len(self.block))
        fits = predictor.fits if predictor else ()
        observed = [fit.new_rows(self.block) for fit in fits]
        means, chances, slopes = np.empty(shape), np.empty(shape), np.empty((len(fits), *shape))
        # Among the parameters, the first fit's coefficients come first, and any second fit's come last.
        firsts = [0, *(sums.gradient.shape[2] - len(fit.coefficients) for fit in fits[1:])]
        shift = predictor.power.shift if predictor and predictor.power else None
        on_lambda = 0.0 if shift is None else observed[0].x @ shift
        sums.weights[groups] += self._summed(np.ones(len(self.block)))
        for at, (block, terms) in enumerate(sides):
            checkpoint()
            moves = [own.values(block) - own.values(self.block) for own in terms]
            for total, own, move in zip(sums.columns, terms, moves, strict=True):
                total[at][np.ix_(groups, own.columns)] += self._summed(move).T
            if predictor is None:
                continue
            linears = [
                new.linear + own.coefficients @ move for new, own, move in zip(observed, terms, moves, strict=True)
            ]
            shifted = None if shift is None else on_lambda + shift[terms[0].among_kept] @ moves[0][terms[0].is_kept]
            found, gradient = predictor.at_linear(block, linears, shifted), sums.gradient[at]
            means[at], slopes[:, at] = found.estimate, found.on_linear
            if len(fits) > 1:
                chances[at] = fits[1].scale.inverse(linears[1])
            gradient[np.ix_(groups, len(fits[0].coefficients) + np.arange(len(found.rest)))] += self._summed(
                found.rest
            ).T
            for first, own, move, slope in zip(firsts, terms, moves, found.on_linear, strict=True):
                gradient[np.ix_(groups, first + own.among_kept)] += self._summed(move[own.is_kept] * slope).T
        if predictor is None:
            return sums
        sums.response[:, groups] += self._summed(means)
        if self._weights is not None:
            slopes *= self._weights
        for group, (start, stop) in zip(groups, pairwise([*self._starts, len(self.block)]), strict=True):
            for first, new, slope in zip(firsts, observed, slopes, strict=True):
                sums.gradient[:, group, first : first + new.x.shape[1]] += slope[:, start:stop] @ new.x[start:stop]
        if len(fits) > 1:  # each part's change is taken at the other's average, so that the two add up
            amounts = means / chances
            for at, (before, after) in enumerate(ends):
                part = (chances[after] - chances[before]) * (amounts[before] + amounts[after]) / 2
                sums.through_chance[at, groups] += self._summed(part)
        if (effects := fits[0].effects) is None or (codes := observed[0].codes) is None:
            return sums
        from scipy.sparse import csr_array

        cells = np.arange(shape[0])[:, None] * len(sums.weights) + self._codes
        places = cells.ravel(), np.tile(np.arange(shape[1]), shape[0])
        by_cell = csr_array((np.nan_to_num(slopes[0]).ravel(), places), shape=(sums.response.size, shape[1]))
        return sums._replace(on_levels=sums.on_levels + by_cell @ effects.indicators(codes))

    def _summed(self, values: Floats) -> Floats:
        return np.add.reduceat(values if self._weights is None else values * self._weights, self._starts, axis=-1)


def _parts(count: int, width: int) -> list[slice]:
    size = max(_CELLS // max(width, 1), 1)
    return [slice(start, start + size) for start in range(0, count, size)]


def _linear(fit: Model, columns: Floats) -> Quantities:
    return Quantities.of_columns(fit, columns[:, :-1], columns[:, -1])


def _changes(linear: Quantities, response: Quantities | None = None, *more: Floats) -> list[Change]:
    errors = linear.errors()
    figures = [linear.estimate, errors.std_error, errors.df]
    if response is not None:
        errors, root = response.errors(), response.covariance.root
        products = np.sum((linear.gradient @ root[: linear.gradient.shape[1]]) * (response.gradient @ root), axis=1)
        figures += [response.estimate, errors.std_error, errors.df, *more, products / errors.std_error]
    lost = ~np.isfinite((response or linear).estimate)
    rest = "the rest and the absorbed effects" if linear.fit.spec.absorbed else "the rest"
    unknown = f"the model cannot predict that change with {rest} held fixed"
    rows = zip(np.column_stack(figures).tolist(), lost, errors.why, strict=True)
    return [Change(*row)._replace(why=unknown if is_lost else why) for row, is_lost, why in rows]
