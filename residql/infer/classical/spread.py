"""Tests of constant variance."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import special

from residql import limits
from residql.engine.arrays import Floats, Mask
from residql.engine.distributions import chi_squared_upper, f_upper
from residql.engine.fold import Summary, add
from residql.engine.indicated import PartialFactor, merge_factors, partial_factor, whole_factor
from residql.engine.least_squares import merge_triangles, solve, triangle
from residql.engine.quantiles import quantiles
from residql.infer.classical.auxiliary import ExtraSumOfSquares, in_slices, recipe_of
from residql.infer.classical.outcome import ALPHA, Outcome, Question, reading
from residql.model.fitted import Fitted
from residql.words import listing, number


def breusch_pagan(question: Question) -> Outcome:
    """Koenker's (1981) studentized form: n R^2 of the squared residuals on the columns."""
    return _on_squares(question, products=False)


def white(question: Question) -> Outcome:
    """White (1980). Products that repeat other columns, as a dummy's square does, add no degree of freedom."""
    return _on_squares(question, products=True)


def _on_squares(question: Question, products: bool) -> Outcome:
    model, against = question.model, question.against
    question.require_spare_rows(2)
    recipe, also = (recipe_of(against), against.needs) if against else (model.recipe, None)
    first, sigma = int(recipe.intercept), model.sigma
    # Two columns of one categorical term are never both 1, and each is its own square.
    owners = [
        term.start if all(variable.levels for variable in term.variables) else -1
        for term in recipe.terms[first:]
        for _ in range(term.start, term.stop)
    ]
    left, right = np.triu_indices(len(owners) if products else 0)
    owner = np.array(owners, dtype=np.int64)
    useful = (owner[left] < 0) | (owner[left] != owner[right])
    left, right, width = left[useful], right[useful], 1 + len(owners) + int(useful.sum())
    hint = "name a few columns with `vs`, or use `test breusch_pagan`"
    limits.enforce(width - 1, limits.MODEL_COLUMNS, f"`{question.name}` needs {{}} columns here", hint)

    def columns(fitted: Fitted) -> Floats:
        return (recipe.matrix(fitted.block) if against else fitted.design.x)[:, first:]

    as_fitted = recipe.intercept and not (against or products)
    means = 0.0 if as_fitted else model.fold(lambda fitted: columns(fitted).sum(axis=0), add, also) / model.n

    def factor(fitted: Fitted) -> PartialFactor:
        squares = (fitted.whitened_residual / sigma) ** 2
        if as_fitted:
            return partial_factor(fitted.design.columns, squares)
        z = columns(fitted) - means

        def part(rows: slice) -> Floats:
            return triangle(np.ones(len(z[rows])), z[rows], z[rows, left] * z[rows, right], squares[rows])

        return merge_triangles(*in_slices(part, len(z), width))

    gain = ExtraSumOfSquares.of(whole_factor(model.fold(factor, merge_factors, also)), 1)
    if not gain.df:
        raise question.refusal("needs a column that varies in the fitted rows", "name one with `vs`")
    question.require_rows(gain.df + 2)
    if gain.explained + gain.left < 1e-20 * model.n:
        raise question.refusal("has nothing to test, since every residual is the same size")
    statistic = model.n * gain.share
    p_value = chi_squared_upper(statistic, gain.df)
    named = against.name if against else listing(recipe.predictors, "or", 4)
    return Outcome(statistic, (gain.df,), p_value, reading(p_value, f"the spread changes with {named}"), gain.share)


def goldfeld_quandt(question: Question) -> Outcome:
    """Goldfeld and Quandt (1965): the later half's residual variance over the earlier's, each from its own fit."""
    model, against = question.model, question.against
    if against:
        against.require_order()
    question.require_rows(4)
    in_first = _first_half(question)

    def factors(fitted: Fitted) -> list[Floats]:
        first = in_first(fitted)
        return [triangle(fitted.whitened_x[half], fitted.whitened_residual[half]) for half in (~first, first)]

    both = model.fold(factors, lambda a, b: list(map(merge_triangles, a, b)), against and against.needs)
    later, earlier = (solve(factor, len(factor) - 1) for factor in both)
    # A level that is absent from a half costs that half no degree of freedom.
    df = (model.n - model.n // 2 - later.rank, model.n // 2 - earlier.rank)
    if min(df) < 1:
        raise question.refusal("needs more rows in each half than the model has coefficients", "try `breusch_pagan`")
    if min(later.sse[0], earlier.sse[0]) < 1e-24 * model.estimate.sse:
        raise question.refusal("has no ratio to give, since the model fits one half exactly")
    ratio = float(later.sse[0] / df[0] / (earlier.sse[0] / df[1]))
    p_value = 2 * min(f_upper(ratio, *df), float(special.fdtr(*df, ratio)))
    where = f"the half with higher {against.name}" if against else "the later half"
    size = f": its SD is {number(ratio**0.5, 3)} times the other's" if p_value < ALPHA else ""
    return Outcome(ratio, df, p_value, reading(p_value, f"the spread differs in {where}{size}"), ratio**0.5)


def _first_half(question: Question) -> Callable[[Fitted], Mask]:
    """Splits the rows where a stable sort would, without sorting them."""
    model, against, half = question.model, question.against, question.model.n // 2
    also = against.needs if against else None

    def key(fitted: Fitted) -> Floats:
        return against.numbers(fitted.block) if against else fitted.rows.astype(float)

    def over(
        values: Callable[[Fitted], Floats],
        job: Callable[[Floats], Summary],
        merge: Callable[[Summary, Summary], Summary],
    ) -> Summary:
        return model.fold(lambda fitted: job(values(fitted)), merge, also)

    def cut(values: Callable[[Fitted], Floats], size: int, below: int) -> float:
        return float(quantiles(partial(over, values), size, [(below - 0.5) / (size - 1)])[0])

    middle = cut(key, model.n, half)
    below, tied = over(key, lambda keys: (int((keys < middle).sum()), int((keys == middle).sum())), add)
    if tied == model.n:
        raise question.refusal("needs a column that varies in the fitted rows")
    last_row = 0.0 if below == half else np.inf
    if below < half < below + tied:
        last_row = cut(lambda fitted: fitted.rows[key(fitted) == middle].astype(float), tied, half - below)
    return lambda fitted: (key(fitted) < middle) | ((key(fitted) == middle) & (fitted.rows <= last_row))
