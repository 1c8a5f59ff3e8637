"""Tests of dependence between neighbouring rows."""

import math
from collections.abc import Callable

import numpy as np
from scipy import special

from residql.engine.arrays import Floats
from residql.engine.distributions import chi_squared_upper, f_upper
from residql.engine.fold import add
from residql.engine.groups import GroupSums
from residql.engine.least_squares import merge_triangles, triangle
from residql.errors import ResidqlError
from residql.infer.classical.auxiliary import ExtraSumOfSquares, in_slices
from residql.infer.classical.order import Ordered, in_order
from residql.infer.classical.outcome import ALPHA, Outcome, Question, reading
from residql.infer.classical.quadratic_form import chance_negative
from residql.model.fitted import Fitted
from residql.model.serial import lags_its_response
from residql.tables.windows import Timed, Windows
from residql.words import counted, number

_EXACT_BELOW = 100
_TOLERATED = 0.4  # the bias of a correlation in its standard errors, at which a 5% test rejects 7% of the time
_FEW_TERMS = 3  # as much as a trend biases a single series, which the classical tests put up with


def _correlated(question: Question, rows: Ordered) -> str:
    unit = "step" if question.against is None and question.model.table.implied.clock.columns else "row"
    return f"residuals up to {counted(question.lags, unit)} apart are correlated, {rows.described}"


def _no_neighbours(question: Question, rows: Ordered) -> ResidqlError:
    return question.refusal(f"finds too few fitted rows that follow one another {rows.described}", "`time` sets that")


def _on_lagged_response(question: Question) -> tuple[str, ...]:
    note = "A lagged response among the terms biases this test towards finding nothing: use breusch_godfrey."
    return (note,) if lags_its_response(question.model) else ()


def _refuse_own_levels(question: Question) -> None:
    """Residuals about a short series' own level sum to 0, so they alternate even where the errors are independent."""
    model = question.model
    factors = model.factors if model.spec.absorbed else None
    if not (factors or (model.table.implied.clock.groups and model.ordinary and question.against is None)):
        return

    def values(fitted: Fitted) -> Floats:
        return np.column_stack([fitted.influence.basis, *([fitted.design.codes] if factors else [])])

    def shared(window: Timed, lead: int) -> tuple[float, int]:
        """The sum of the hat matrix over pairs of neighbours, and their number."""
        paired = np.flatnonzero(window.gaps() == 1)
        own, before = (window.values[paired[paired >= lead] - back] for back in (0, 1))
        total = np.sum(own[:, :k] * before[:, :k])
        if factors:
            total += np.sum((own[:, k:] == before[:, k:]) / factors.counts[own[:, k:].astype(np.int64)])
        return float(total), len(own)

    k = len(model.coefficients)
    total, pairs = in_order(question, values, k).total(Windows(1, shared))
    if total > max(_TOLERATED * math.sqrt(pairs), _FEW_TERMS):
        why = "would mislead, since the model gives short runs of rows their own levels"
        raise question.refusal(why, "`test wooldridge` allows for a level for each series")


def _basis_and_residual(question: Question) -> Ordered:
    """An orthonormal basis for the model's columns, then the residual in units of sigma."""
    sigma = question.model.sigma

    def values(fitted: Fitted) -> Floats:
        return np.column_stack([fitted.influence.basis, fitted.whitened_residual / sigma])

    return in_order(question, values, len(question.model.coefficients) + 1)


def _earlier(rows: Timed, residuals: Floats, lags: int) -> Callable[[slice], Floats]:
    """For some of the rows, the residuals from `lags` steps before to the row's own; 0 where there is none."""
    line = rows.line(lags)
    spaced = np.zeros(line[-1] + 1)
    spaced[line] = residuals
    return lambda some: np.lib.stride_tricks.sliding_window_view(spaced, lags + 1)[line[some] - lags]


def durbin_watson(question: Question) -> Outcome:
    """Against positive correlation. As in R's lmtest, the p-value is exact below 100 rows and normal from there.

    Only rows that are one step apart in a series are compared (Bhargava, Franzini and Narendranathan 1982).
    """
    question.require_spare_rows(2)
    n, df, rows = question.model.n, question.model.df_residual, _basis_and_residual(question)

    def sums(window: Timed, lead: int) -> tuple[Floats, float, int, int]:
        paired = window.gaps() == 1
        steps = np.diff(window.values, axis=0, prepend=0) * paired[:, None]
        in_turn = float(np.sum((steps * np.roll(steps, 1, axis=0))[lead:, :-1]))
        chained = paired & np.roll(paired, 1)
        return steps[lead:].T @ steps[lead:], in_turn, int(paired[lead:].sum()), int(chained[lead:].sum())

    steps, in_turn, pairs, chains = rows.total(Windows(2, sums))
    if pairs < 2:
        raise _no_neighbours(question, rows)
    statistic = float(steps[-1, -1] / df)
    if n < _EXACT_BELOW:
        whole = rows.fold(lambda part: part, add)
        basis = whole.values[:, :-1]
        free = np.diff(np.linalg.qr(basis, mode="complete").Q[:, basis.shape[1] :], axis=0)[whole.gaps()[1:] == 1]
        shares = np.linalg.eigvalsh(free.T @ free) - statistic
        if np.ptp(shares) < 1e-10:
            raise question.refusal("can take only one value with these predictors, whatever the response")
        p_value = chance_negative(shares)
    else:
        on_basis = np.trace(steps[:-1, :-1])
        trace = 2 * pairs - on_basis
        trace_of_square = 4 * pairs + 2 * chains - 4 * (on_basis - in_turn) + np.sum(steps[:-1, :-1] ** 2)
        variance = 2 * (trace_of_square - trace**2 / df) / (df * (df + 2))
        p_value = float(special.ndtr((statistic - trace / df) / np.sqrt(variance)))
    correlation = max(1 - statistic * (n - 1) / pairs / 2, -1.0)
    said = reading(p_value, f"each residual resembles the one before, {rows.described}")
    if p_value < ALPHA:
        said += f" Their correlation is about {number(correlation, 2)}."
    elif p_value > 1 - ALPHA / 2:
        said += f" They alternate instead (correlation about {number(correlation, 2)}), which this p-value ignores."
    notes = (*rows.notes, *_on_lagged_response(question))
    if pairs < 0.95 * (n - 1):
        notes += (f"Only {pairs:,} rows follow another, so chance gives about {number(2 * pairs / n, 2)}, not 2.",)
    return Outcome(statistic, (), p_value, said, correlation, notes=notes)


def breusch_godfrey(question: Question) -> Outcome:
    """n R^2 of the residuals on the model's columns and their own lags, which are 0 where there is no such row."""
    model, lags, known = question.model, question.lags, len(question.model.coefficients)
    question.require_spare_rows(lags + 1)
    _refuse_own_levels(question)
    rows = _basis_and_residual(question)

    def factor(window: Timed, lead: int) -> Floats:
        earlier = _earlier(window, window.values[:, -1], lags)

        def part(some: slice) -> Floats:
            some = slice(some.start + lead, some.stop + lead)
            return triangle(window.values[some, :-1], earlier(some))

        return merge_triangles(*in_slices(part, len(window) - lead, known + lags))

    gain = ExtraSumOfSquares.of(rows.total(Windows(lags, factor, merge_triangles)), known)
    if not gain.df:
        raise _no_neighbours(question, rows)
    statistic = model.n * gain.share
    p_value = chi_squared_upper(statistic, gain.df)
    said = reading(p_value, _correlated(question, rows))
    return Outcome(statistic, (gain.df,), p_value, said, gain.share, notes=rows.notes)


def ljung_box(question: Question) -> Outcome:
    """Each lag counts by its own number of pairs, which in one unbroken series is n less the lag."""
    model, lags, n = question.model, question.lags, question.model.n
    question.require_rows(lags + 2)
    question.require_spare_rows(2)
    _refuse_own_levels(question)
    mean, sigma = model.review.residuals.mean, model.sigma
    rows = in_order(question, lambda fitted: (fitted.whitened_residual - mean) / sigma)

    def products(window: Timed, lead: int, values: Floats) -> Floats:
        earlier = _earlier(window, values, lags)

        def part(some: slice) -> Floats:
            some = slice(some.start + lead, some.stop + lead)
            return values[some] @ earlier(some)

        return np.asarray(np.sum(in_slices(part, len(window) - lead, lags), axis=0)[::-1])

    def sums_and_pairs(window: Timed, lead: int) -> tuple[Floats, Floats]:
        return products(window, lead, window.values), products(window, lead, np.ones(len(window)))

    sums, pairs = rows.total(Windows(lags, sums_and_pairs))
    if sums[0] < 1e-20 * n:
        raise question.refusal("has nothing to test, since every residual is the same")
    if not len(seen := np.flatnonzero(pairs)[1:]):
        raise _no_neighbours(question, rows)
    # An estimated rho has already taken out one correlation (Box and Pierce 1970).
    if not (df := len(seen) - ("rho" in dict(model.estimate.facts))):
        raise question.refusal("needs two lags or more after `ar1`, which fits the first", "try `test ljung_box(4)`")
    shares = sums[seen] / sums[0]
    statistic = float(n * (n + 2) * np.sum(shares**2 / pairs[seen]))
    correlations = shares * (n - seen) / pairs[seen]
    p_value, at = chi_squared_upper(statistic, df), int(np.argmax(np.abs(correlations)))
    size = f": {'most ' * (lags > 1)}at lag {seen[at]}, by {number(correlations[at], 2)}" if p_value < ALPHA else ""
    said = reading(p_value, _correlated(question, rows) + size)
    notes = (*rows.notes, *_on_lagged_response(question))
    return Outcome(statistic, (df,), p_value, said, float(correlations[at]), notes=notes)


def runs(question: Question) -> Outcome:
    """Wald and Wolfowitz's (1940) test of the signs: two-sided, by the normal approximation.

    Zeros and gaps are passed over, and each series starts a run of its own.
    """
    question.require_spare_rows(2)
    _refuse_own_levels(question)
    dust = 1e-10 * question.model.sigma
    rows = in_order(question, lambda fitted: fitted.whitened_residual)

    def counts(window: Timed, lead: int) -> Floats:
        up, paired = window.values > 0, window.gaps() > 0
        found = [up, ~up, paired, paired & np.roll(paired, 1), paired & (up != np.roll(up, 1))]
        return np.asarray(np.sum(np.array(found)[:, lead:], axis=1))

    windows = Windows(2, counts)
    whole = rows.fold(lambda part: windows.of(part[np.abs(part.values) > dust]), windows.merge)
    above, below, pairs, chains, changes = windows.finish(whole).tolist()
    n = above + below
    if 2 * above * below <= n:
        raise question.refusal("needs at least three residuals that are not 0, with some of each sign")
    # The chances that a pair changes sign, and that two pairs with no row in common both do.
    one = 2 * above * below / (n * (n - 1))
    both = one * 2 * (above - 1) * (below - 1) / max((n - 2) * (n - 3), 1)
    variance = pairs * one + chains * (one - 2 * both) - pairs * both + pairs**2 * (both - one**2)
    if pairs < 2 or variance < 1e-12:
        raise _no_neighbours(question, rows)
    count, expected = n - pairs + changes, n - pairs + pairs * one
    statistic = (count - expected) / math.sqrt(variance)
    p_value = float(2 * special.ndtr(-abs(statistic)))
    claim = f"signs {'cluster' if count < expected else 'alternate'}, {rows.described}: {counted(count, 'run')}"
    notes = ("With under ten residuals of one sign, the p-value is rough.",) if min(above, below) < 10 else ()
    said = reading(p_value, f"{claim}, where chance gives about {expected:,.0f}")
    return Outcome(statistic, (), p_value, said, count, notes=(*rows.notes, *notes))


def wooldridge(question: Question) -> Outcome:
    """Wooldridge (2002, 10.6.3): the changes of independent errors have a correlation of -1/2, whatever their level.

    Each change in the residuals is regressed on the one before, with an error that is clustered by series.
    """
    rows = in_order(question, lambda fitted: fitted.residual / question.model.sigma)

    def sums(window: Timed, lead: int) -> GroupSums:
        paired, changes = window.gaps() == 1, np.diff(window.values, prepend=0)
        at = np.flatnonzero(paired & np.roll(paired, 1))
        at = at[at >= lead]
        series = window.ticks.series[at] if window.ticks else 0 * at
        return GroupSums.of(series, np.column_stack([changes[at - 1] * changes[at], changes[at - 1] ** 2]))

    products, squares = rows.total(Windows(2, sums, GroupSums.merge)).totals()[1].T
    if (count := len(squares)) < 3 or squares.sum() < 1e-20:
        why = "needs three series or more, each with three fitted rows in turn"
        raise question.refusal(why, "`time COLUMN by GROUP` names the series; for one, use `test breusch_godfrey`")
    slope = float(products.sum() / squares.sum())
    variance = np.sum((products - slope * squares) ** 2) / squares.sum() ** 2 * count / (count - 1)
    statistic = float((slope + 0.5) ** 2 / variance)
    p_value, rho = f_upper(statistic, 1, count - 1), float(np.clip(1 + 2 * slope, -1, 1))
    said = reading(p_value, f"each error is correlated with the one before, {rows.described}")
    said += f" Their correlation is about {number(rho, 2)}." if p_value < ALPHA else ""
    notes = (*rows.notes, *["A lagged response among the terms biases this test."] * lags_its_response(question.model))
    return Outcome(statistic, (1, count - 1), p_value, said, rho, notes=notes)
