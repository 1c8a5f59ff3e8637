"""Tests of dependence between neighbouring rows."""

import math

import numpy as np
from scipy import special

from residql.engine.arrays import Floats
from residql.engine.distributions import chi_squared_upper
from residql.engine.fold import Fold, add
from residql.engine.least_squares import merge_triangles, triangle
from residql.formula.resolve import needs_of
from residql.infer.classical.auxiliary import Gain, in_slices
from residql.infer.classical.outcome import ALPHA, Outcome, Question, reading
from residql.infer.classical.quadratic_form import chance_negative
from residql.infer.classical.windows import Windows, in_order
from residql.model.fitted import Fitted
from residql.words import counted, number

_EXACT_BELOW = 100


def _order(question: Question) -> str:
    return f"in order of {question.against.name}" if question.against else "in row order"


def _correlated(question: Question) -> str:
    return f"residuals up to {counted(question.lags, 'row')} apart are correlated, {_order(question)}"


def _on_lagged_response(question: Question) -> tuple[str, ...]:
    model = question.model
    sources = model.table.stored(needs_of(model.response.expr)).columns
    for variable in model.recipe.variables:
        read = model.table.stored(needs_of(variable.expr))
        if read.lookback and read.columns & sources:
            return ("A lagged response among the terms biases this test towards finding nothing: use breusch_godfrey.",)
    return ()


def _basis_and_residual(question: Question) -> Fold[Floats]:
    """An orthonormal basis for the model's columns, then the residual in units of sigma."""
    sigma = question.model.sigma

    def values(fitted: Fitted) -> Floats:
        return np.column_stack([fitted.influence.basis, fitted.whitened_residual / sigma])

    return in_order(question, values, len(question.model.coefficients) + 1)


def durbin_watson(question: Question) -> Outcome:
    """Against positive correlation. As in R's lmtest, the p-value is exact below 100 rows and normal from there."""
    question.require_spare_rows(2)
    n, df, rows = question.model.n, question.model.df_residual, _basis_and_residual(question)

    def sums(window: Floats) -> tuple[Floats, float]:
        steps = np.diff(window, axis=0)
        return steps[1:].T @ steps[1:], float(np.sum(np.diff(steps[:, :-1], axis=0) ** 2))

    windows = Windows(2, sums)
    whole = windows.over(rows)
    # With its end rows repeated, a column's second differences are its product with the test's matrix.
    steps, bends = windows.merge(windows.merge(windows.of(whole.head[:1]), whole), windows.of(whole.tail[-1:])).total
    statistic = float(steps[-1, -1] / df)
    if n < _EXACT_BELOW:
        basis = np.concatenate(rows(lambda part: [part[:, :-1]], add))
        free = np.diff(np.linalg.qr(basis, mode="complete").Q[:, basis.shape[1] :], axis=0)
        shares = np.linalg.eigvalsh(free.T @ free) - statistic
        if np.ptp(shares) < 1e-10:
            raise question.refusal("can take only one value with these predictors, whatever the response")
        p_value = chance_negative(shares)
    else:
        trace = 2 * (n - 1) - np.trace(steps[:-1, :-1])
        trace_of_square = 2 * (3 * n - 4) - 2 * bends + np.sum(steps[:-1, :-1] ** 2)
        variance = 2 * (trace_of_square - trace**2 / df) / (df * (df + 2))
        p_value = float(special.ndtr((statistic - trace / df) / np.sqrt(variance)))
    correlation = 1 - statistic / 2
    said = reading(p_value, f"each residual resembles the one before, {_order(question)}")
    if p_value < ALPHA:
        said += f" Their correlation is about {number(correlation, 2)}."
    elif p_value > 1 - ALPHA / 2:
        said += f" They alternate instead (correlation about {number(correlation, 2)}), which this p-value ignores."
    return Outcome(statistic, (), p_value, said, correlation, notes=_on_lagged_response(question))


def breusch_godfrey(question: Question) -> Outcome:
    """n R^2 of the residuals on the model's columns and their own lags, which are 0 before the first row."""
    model, lags, known = question.model, question.lags, len(question.model.coefficients)
    question.require_spare_rows(lags + 1)

    def factor(window: Floats) -> Floats:
        own, earlier = window[lags:], np.lib.stride_tricks.sliding_window_view(window[:-1, -1], lags)
        parts = in_slices(lambda rows: triangle(own[rows, :-1], earlier[rows], own[rows, -1]), len(own), known + lags)
        return merge_triangles(*parts)

    gain = Gain.of(Windows(lags, factor, merge_triangles).from_zeros(_basis_and_residual(question)), known)
    statistic = model.n * gain.share
    p_value = chi_squared_upper(statistic, lags)
    return Outcome(statistic, (lags,), p_value, reading(p_value, _correlated(question)), gain.share)


def ljung_box(question: Question) -> Outcome:
    model, lags, n = question.model, question.lags, question.model.n
    question.require_rows(lags + 2)
    question.require_spare_rows(2)
    mean, sigma = model.review.residuals.mean, model.sigma

    def products(window: Floats) -> Floats:
        return np.correlate(window, window[lags:])[::-1]

    sums = Windows(lags, products).from_zeros(in_order(question, lambda f: (f.whitened_residual - mean) / sigma))
    if sums[0] < 1e-20 * n:
        raise question.refusal("has nothing to test, since every residual is the same")
    correlations = sums[1:] / sums[0]
    statistic = float(n * (n + 2) * np.sum(correlations**2 / (n - np.arange(1, lags + 1))))
    p_value, at = chi_squared_upper(statistic, lags), int(np.argmax(np.abs(correlations)))
    size = f": {'most ' * (lags > 1)}at lag {at + 1}, by {number(correlations[at], 2)}" if p_value < ALPHA else ""
    said = reading(p_value, _correlated(question) + size)
    return Outcome(statistic, (lags,), p_value, said, float(correlations[at]), notes=_on_lagged_response(question))


def runs(question: Question) -> Outcome:
    """Wald and Wolfowitz's (1940) test of the signs: two-sided, by the normal approximation. Zeros are passed over."""
    question.require_spare_rows(2)
    dust = 1e-10 * question.model.sigma
    residuals = in_order(question, lambda fitted: fitted.whitened_residual)
    above, below = residuals(lambda e: (int((e > dust).sum()), int((e < -dust).sum())), add)
    n, pairs = above + below, 2 * above * below
    if pairs <= n:
        raise question.refusal("needs at least three residuals that are not 0, with some of each sign")
    changes = Windows(1, lambda signs: int(np.count_nonzero(np.diff(signs))))
    count = 1 + residuals(lambda e: changes.of(np.sign(e[np.abs(e) > dust])), changes.merge).total
    expected = 1 + pairs / n
    statistic = (count - expected) / math.sqrt(pairs * (pairs - n) / (n**2 * (n - 1)))
    p_value = float(2 * special.ndtr(-abs(statistic)))
    claim = f"signs {'cluster' if count < expected else 'alternate'}, {_order(question)}: {counted(count, 'run')}"
    notes = ("With under ten residuals of one sign, the p-value is rough.",) if min(above, below) < 10 else ()
    said = reading(p_value, f"{claim}, where chance gives about {expected:,.0f}")
    return Outcome(statistic, (), p_value, said, count, notes=notes)
