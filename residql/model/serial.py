"""What a model takes from its table's clock."""

from collections.abc import Iterator

from residql.formula.resolve import columns_in, needs_of
from residql.model.model import Model
from residql.model.problem import Problem
from residql.words import listing, number

_LONG_SERIES = 30


def follows_clock(model: Model) -> bool:
    """Whether another clock would have given another fit."""
    return any(model.table.stored(needs).timed for needs in (model.needs, *(own.needs for own in model.filters)))


def lags_its_response(model: Model | Problem) -> bool:
    """Whether a term looks back on a column that the response is made from."""
    sources = model.table.stored(needs_of(model.response.expr)).columns
    reads = (model.table.stored(needs_of(variable.expr)) for variable in model.recipe.variables)
    return any(read.lookback and read.columns & sources for read in reads)


def on_short_series(problem: Problem) -> Iterator[str]:
    """Nickell's (1981) bias: a series' own level is estimated from the very errors that its lags hold."""
    if not (lags_its_response(problem) and (groups := problem.table.timeline.clock.groups)):
        return
    levels = [*problem.spec.absorbed, *(own.base for own in problem.recipe.variables if own.levels)]
    length = problem.n / problem.table.timeline.series
    if length < _LONG_SERIES and any(set(columns_in(expr)) == set(groups) for expr in levels):
        yield (
            f"With a level for each {listing(groups)} and about {length:.0f} rows in each, the coefficient of a lagged "
            f"response is too low, by roughly {number(1.5 / length, 1)} however many series there are (Nickell's bias)."
        )
