"""`using ar1`: errors whose correlation is rho to the power of the steps between them, by maximum likelihood.

One pass gives, for each size of gap, the triangle of the rows beside those before them. Every trial value of rho is
then solved from those alone.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from residql.engine.arrays import Floats, Integers
from residql.engine.clock import checkpoint
from residql.engine.covariance import Covariance
from residql.engine.fold import add
from residql.engine.indicated import scaled_rows
from residql.engine.least_squares import merge_triangles, triangle
from residql.errors import ResidqlError
from residql.model.equation import Design, Equation
from residql.model.estimators.ordinary import share_explained, start_for
from residql.model.method import Estimate, Method
from residql.model.problem import Problem
from residql.model.solving import Solved, solve_factor
from residql.tables.windows import Stretch, Timed, Windows
from residql.words import number

_GRID = np.array([6.0, 4.0, 2.5, 1.5, 0.8, 0.3, 0.0, -0.3, -0.8, -1.5, -2.5, -4.0, -6.0])  # of atanh(rho)
_FURTHEST = 10.0
_STEP = 0.01
_NEAR_A_WALK = 14  # n (1 - rho) under which Dickey and Fuller's test would not reject a random walk


class Breaks(NamedTuple):
    """The fitted rows that do not follow another by one step, in order of their numbers."""

    rows: Integers
    y: Floats
    gaps: Integers  # 0 where a series starts
    at: Integers  # where it does not, the place in `before`
    before: Floats  # the weighted columns and residual of the fitted row before


class Predecessors(NamedTuple):
    """Finds the fitted row before any other, though it is in another block."""

    equation: Equation
    solved: Solved
    breaks: Breaks

    def values(self, design: Design) -> Floats:
        """The columns that have coefficients, and then the residual."""
        residual = design.y - design.linear(self.solved.coefficients)
        return np.column_stack([design.x[:, self.solved.solution.kept], residual])

    def before(self, design: Design) -> tuple[Floats, Integers]:
        """The weighted `values` of the fitted rows before these, and the gaps; 0 where there is none."""
        block, breaks = design.block, self.breaks
        at = np.minimum(np.searchsorted(breaks.rows, block.rows), len(breaks.rows) - 1)
        broken = (breaks.rows[at] == block.rows) & (breaks.y[at] == design.y)  # these may be rows of another table
        rows, exists = block.earlier(1)
        with np.errstate(all="ignore"):  # across a gap, that row is not a fitted one
            earlier = self.equation.design(rows)
            found = scaled_rows(self.values(earlier), earlier.root_weights)
        gaps = np.where(broken, breaks.gaps[at], exists & np.isfinite(found).all(axis=1))
        found[gaps > 1] = breaks.before[breaks.at[at[gaps > 1]]]
        return found, gaps


class Autoregressive(Method):
    label = "generalised least squares, with AR(1) errors"
    ordinary = False
    parameters = 2

    def __init__(self, rho: float, predecessors: Predecessors | None = None) -> None:
        self.rho = rho
        self._predecessors = predecessors

    def whiten(self, design: Design, columns: Floats, root_weights: Floats | None) -> Floats:
        """Prais and Winsten's transform. Any rows may be whitened by those before them in their own block.

        The fit's own columns and residuals are whitened by the fitted row before, wherever that is.
        """
        block, order = design.block, design.block.clock_order()
        weighted = scaled_rows(columns, root_weights)
        before, gaps = np.empty_like(weighted), np.empty(len(block), dtype=np.int64)
        before[order], gaps[order] = np.roll(weighted[order], 1, axis=0), block.ticks.take(order).gaps()
        if (known := self._predecessors) and len(apart := np.flatnonzero(gaps != 1)):
            part = np.s_[:, :-1] if columns.ndim == 2 else np.s_[:, -1]
            some, given = known.equation.design(block.take(apart)), columns[apart]
            own = known.values(some)[part]
            if own.shape == given.shape and (np.abs(own - given) <= 1e-6 * np.abs(columns).max(axis=0)).all():
                found, true = known.before(some)
                before[apart[true > 0]], gaps[apart[true > 0]] = found[true > 0][part], true[true > 0]
        carried = np.where(gaps > 0, self.rho**gaps, 0.0)
        before[gaps == 0] = 0
        return scaled_rows(weighted - scaled_rows(before, carried), 1 / np.sqrt(1 - carried**2))


class _Pairs(NamedTuple):
    """By gap: how many rows, and the triangle of their changes beside the rows before them."""

    counts: dict[int, int]
    triangles: dict[int, Floats]
    breaks: list[
        tuple[Floats, Integers, Floats]
    ]  # row and response, gap, and what comes before those that start no series

    @classmethod
    def of(cls, rows: Timed, lead: int) -> "_Pairs":
        """The values are the columns, the residual, the row number and the response."""
        gaps, values = rows.gaps()[lead:], rows.values[lead:, :-2]
        before = np.roll(rows.values[:, :-2], 1, axis=0)[lead:]
        counts, triangles = {}, {}
        for gap in np.unique(gaps).tolist():
            checkpoint()
            own = gaps == gap
            counts[gap] = int(own.sum())
            triangles[gap] = triangle(values[own] - before[own], before[own]) if gap else triangle(values[own])
        return cls(counts, triangles, [(rows.values[lead:, -2:][gaps != 1], gaps[gaps != 1], before[gaps > 1])])

    def merge(self, other: "_Pairs") -> "_Pairs":
        counts, triangles = self.counts | other.counts, self.triangles | other.triangles
        for gap in self.counts.keys() & other.counts.keys():
            counts[gap] += self.counts[gap]
            triangles[gap] = merge_triangles(self.triangles[gap], other.triangles[gap])
        return _Pairs(counts, triangles, self.breaks + other.breaks)

    def whitened(self, rho: float) -> tuple[Floats, float]:
        """The triangle of the whitened rows, and the log determinant of their correlation."""
        checkpoint()
        parts, log_determinant = [self.triangles[0]], 0.0
        for gap in self.counts.keys() - {0}:
            changes, before = np.hsplit(self.triangles[gap], 2)
            left = 1 - rho ** (2 * gap)
            parts.append((changes + (1 - rho**gap) * before) / np.sqrt(left))
            log_determinant += self.counts[gap] * np.log(left)
        return triangle(np.concatenate(parts)), log_determinant

    def breaks_for(self, change: Solved) -> Breaks:
        rows, gaps, before = (np.concatenate(part) for part in zip(*self.breaks, strict=True))
        residuals = before[:, -1] - before[:, :-1] @ change.coefficients
        (numbers, y), places = rows.T, np.cumsum(gaps > 1) - 1
        order, values = np.argsort(numbers), np.column_stack([before[:, change.solution.kept], residuals])
        return Breaks(numbers[order].astype(np.int64), y[order], gaps[order], places[order], values)


def estimate(problem: Problem) -> Estimate:
    start, n = start_for(problem), problem.n
    # A penalty acts on the whole coefficient, not on a change in it.
    offset = start.solved.coefficients * (not start.solved.penalised)
    pairs = _pairs_of(problem, offset)
    if (linked := n - pairs.counts[0]) < 2 or n - start.solved.df < 3:
        assert problem.spec.estimator is not None
        few = "rows that follow another in their series" if linked < 2 else "rows beyond its coefficients"
        hint = f"the fitted rows are taken {problem.table.timeline.clock.described}; `time` changes that"
        raise ResidqlError(f"this model has too few {few} for `ar1`", hint, problem.spec.estimator.span)

    def deviance(place: float) -> float:
        factor, log_determinant = pairs.whitened(float(np.tanh(place)))
        solved = solve_factor(problem, factor)
        own = solved.restricted(n) if solved.penalised else n * np.log(solved.sse)
        return float(own + log_determinant)

    best = int(np.argmin(np.round([deviance(place) for place in _GRID], 7)))  # a tie goes to the positive rho
    edges = np.concatenate([[_FURTHEST], _GRID, [-_FURTHEST]])[[best + 2, best]]
    place = float(minimize_scalar(deviance, bounds=edges, method="bounded", options={"xatol": 1e-7}).x)
    below, middle, above = (deviance(place + steps * _STEP) for steps in (-1, 0, 1))
    rho = float(np.tanh(place))
    rho_error = (1 - rho**2) * _STEP * np.sqrt(2 / max(below + above - 2 * middle, 2 * _STEP**2))
    factor, log_determinant = pairs.whitened(rho)
    change = solve_factor(problem, factor)
    solved = change._replace(coefficients=offset + change.coefficients)
    df = n - solved.df
    log_weights = problem.fold(lambda d: 0.0 if d.weights is None else float(np.log(d.weights).sum()), add)
    return Estimate(
        Autoregressive(rho, Predecessors(problem.equation, solved, pairs.breaks_for(change))),
        solved,
        solved.sse,
        float(np.sqrt(solved.sse / n)),
        Covariance(solved.solution.inverse_root * np.sqrt(solved.sse / df), df),
        r_squared=share_explained(problem, start, solved.coefficients),
        r_squared_kind=start.r_squared_kind,
        constant=start.constant,
        log_likelihood=float(log_weights - log_determinant - n * (np.log(2 * np.pi * solved.sse / n) + 1)) / 2,
        facts=(("rho", rho), ("standard error of rho", float(rho_error))),
        notes=_on_a_walk(rho) if linked * (1 - rho) < _NEAR_A_WALK and rho > 0.85 else (),
    )


def _pairs_of(problem: Problem, offset: Floats) -> _Pairs:
    windows = Windows(1, _Pairs.of, _Pairs.merge)

    def job(design: Design) -> Stretch:
        block, order = design.block, design.block.clock_order()
        values = scaled_rows(np.column_stack([design.x, design.y - design.linear(offset)]), design.root_weights)
        return windows.of(Timed(np.column_stack([values, block.rows, design.y])[order], block.ticks.take(order)))

    found: _Pairs = windows.finish(problem.fold(job, windows.merge))
    return found


def _on_a_walk(rho: float) -> tuple[str, ...]:
    return (
        f"With rho at {number(rho, 3)}, the errors may be a random walk, and the standard errors of a level or a trend "
        "too small. A model of the changes, with the term `offset(lag(y))` for a response y, assumes no return.",
    )
