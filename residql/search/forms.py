"""The one catalogue of the forms that a predictor can take: curves for a number, and calendar terms for a date."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from residql.engine.arrays import Floats
from residql.engine.lazy import cached
from residql.engine.moments import Extent
from residql.engine.splines import NaturalSpline
from residql.search.edits import call, power
from residql.search.rows import Cases, Explanatory
from residql.syntax.expressions import Binary, Call, Expr, Name, Number, Unary, number_node

# What each kind of form must earn, in deviance, beside the price of any columns that it adds. The harder it is to
# read, and the sooner it runs away at a remote row, the more.
PRICES = {
    "own": 0.0,
    "line": 1.5,
    "log": 4.0,
    "root": 5.5,
    "reciprocal": 7.0,
    "square": 4.5,
    "spline": 7.0,
    "cube": 11.0,
    "hinge": 13.0,
    "plateau": 14.0,
    "jump": 25.0,
}
_GROWTH = {"square": 2.0, "cube": 3.0, "root": 0.5, "log": 0.0, "reciprocal": 0.0, "plateau": 0.0}
_SPLINE_SIZES = (2, 3, 4, 5, 6, 8, 10, 13)
_ROWS_A_KNOT = 8
_CALENDAR = (("weekend", 7), ("weekday", 14), ("month", 300))  # each with the days that the dates must span


@dataclass(frozen=True, eq=False)
class Form:
    """Variables that stand together for one predictor, lowest order first."""

    kind: str
    variables: tuple[Expr, ...]
    build: Callable[[], Floats]
    surcharge: float = 0.0  # for a form that is made of two, such as a spline of a log
    straight: "Form | None" = None  # the one column that a curve is built on

    @cached
    def columns(self) -> Floats:
        """A row for each column."""
        return np.atleast_2d(self.build())

    @cached
    def price(self) -> float:
        return PRICES[self.kind] + self.surcharge

    @cached
    def growth(self) -> float:
        """The power of the predictor at which it goes on beyond the fitted rows."""
        power = _GROWTH.get(self.kind, 1.0)
        return power * self.straight.growth if self.straight else power

    @property
    def is_bare(self) -> bool:
        return isinstance(self.variables[0], Name)

    @cached
    def steepness(self) -> float:
        """A form that levels off is steep at its other end, where it may only be reaching for a row or two."""
        if self.kind not in ("reciprocal", "plateau"):
            return 0.0
        return 3 * tail_of(self.columns[0] / (self.columns[0].std() or 1.0))


def tail_of(standard: Floats) -> float:
    """How much further the most remote of these values lies than a normal sample's would, as a log ratio."""
    return math.log(max(np.abs(standard).max() / math.sqrt(1.5 * math.log(len(standard))), 1.0))


def skews_right(predictor: Explanatory) -> bool:
    standard = predictor.standard
    return bool((standard * standard) @ standard > 0.5 * len(standard))


def as_variable(expr: Expr) -> Expr:
    return expr if isinstance(expr, Name | Call) else call("I", expr)


def curves(predictor: Explanatory, extent: Extent, centred: bool = True) -> Iterator[Form]:
    """`extent` is that of every fitted row. Without an intercept (not `centred`), only forms that pass through 0."""
    expr, x, distinct = predictor.expr, predictor.values, predictor.distinct
    assert expr is not None
    if distinct < 3:
        return

    def single(kind: str, variable: Expr, values: Callable[[], Floats], surcharge: float = 0.0) -> Form:
        return Form(kind, (variable,), lambda: _standard(values(), centred), surcharge)

    line, amount = single("line", as_variable(expr), lambda: x), predictor.kind == "number" and extent.low >= 0
    yield line
    yield _polynomial(line, 2)
    if distinct > 4:
        yield _polynomial(line, 3)
    if amount:
        yield single("root", call("sqrt", expr), lambda: np.sqrt(x))
    if not centred:
        return
    yield from _splines(expr, line, distinct)
    log = None
    if amount and extent.low > 0:
        yield (log := single("log", call("log", expr), lambda: np.log(x)))
        yield single("reciprocal", Binary("/", Number(1.0), expr), lambda: 1 / x)
    elif amount and not (x % 1).any():  # only for counts does adding 1 not depend on the units
        yield (log := single("log", call("log1p", expr), lambda: np.log1p(x), 1.5))
    # A spline's knots sit at quantiles, but its pieces are cubics in x, so a long tail is better followed in logs.
    if log and distinct > 4 and skews_right(predictor):
        yield _polynomial(log, 2, log.price)
        yield from _splines(log.variables[0], log, distinct, 1.0)
    if predictor.kind == "number" and distinct > 6 and len(x) >= 60:
        yield from _breaks(expr, x, line)
        if amount and extent.low < extent.high / 4:
            middle, high = predictor.quantiles(np.array([0.5, 0.95])).tolist()
            for k in _round_numbers(max(middle / 6, high / 100), high):
                saturating = call("I", Binary("/", expr, Binary("+", expr, Number(k))))
                yield single("plateau", saturating, lambda k=k: x / (x + k))  # type: ignore[misc]
                decaying = call("exp", Binary("/", Unary("-", expr), Number(k)))
                yield single("plateau", decaying, lambda k=k: np.exp(-x / k))  # type: ignore[misc]


def _standard(values: Floats, centred: bool) -> Floats:
    values = values - values.mean() * centred
    return values / (np.abs(values).max() or 1.0)


def _polynomial(line: Form, degree: int, surcharge: float = 0.0) -> Form:
    (base,) = line.variables
    variables = (base, *(power(base, exponent) for exponent in range(2, degree + 1)))
    kind = "square" if degree == 2 else "cube"
    return Form(kind, variables, lambda: line.columns ** np.arange(1.0, degree + 1)[:, None], surcharge, line)


def _splines(expr: Expr, line: Form, distinct: int, surcharge: float = 0.0) -> Iterator[Form]:
    x = line.columns[0]
    ordered, last = np.sort(x), len(x) - 1
    for size in _SPLINE_SIZES:
        if size >= distinct or size > len(x) // _ROWS_A_KNOT:
            return
        places = np.linspace(0, last, size + 1)
        # The knots must still differ when a fold of the rows is left out.
        margin = min(math.sqrt(len(x)) / 2, last / size / 4)
        if (ordered[(places[1:] - margin).astype(int)] > ordered[(places[:-1] + margin).astype(int)]).all():
            spline = NaturalSpline(np.interp(places, np.arange(len(x)), ordered))
            extra = surcharge + 3 * (size == 2)  # the smallest is nearly a parabola, which is easier to read
            yield Form("spline", (call("spline", expr, size),), lambda s=spline: s.basis(x).T, extra, line)  # type: ignore[misc]


def _breaks(expr: Expr, x: Floats, line: Form) -> Iterator[Form]:
    """A change of slope, and a jump, at round numbers that follow the values' density."""
    edge = max(0.08, 10 / len(x))
    places = np.quantile(x, np.linspace(edge, 1 - edge, 15))
    knots = set()
    for place, gap in zip(places.tolist(), np.gradient(places).tolist(), strict=True):
        if gap > 0:
            step = _round_numbers(gap / 2.5, gap, (1, 2, 5))[-1]
            knots |= {
                float(f"{round(place / size) * size:.12g}") + 0.0 for size in (step, 10 ** math.ceil(math.log10(gap)))
            }
    for knot in sorted(knot for knot in knots if places[0] <= knot <= places[-1]):
        past = Binary(">", expr, number_node(knot))
        beyond = Binary("-" if knot > 0 else "+", expr, Number(abs(knot))) if knot else expr
        for kind, added in (("hinge", beyond), ("jump", Number(1.0))):

            def build(knot: float = knot, jumps: bool = kind == "jump") -> Floats:
                return np.vstack([line.columns, _standard(np.where(x > knot, 1.0 if jumps else x - knot, 0.0), True)])

            yield Form(kind, (*line.variables, call("if", past, added, 0)), build, straight=line)


def _round_numbers(low: float, high: float, firsts: tuple[float, ...] = (1, 1.5, 2, 3, 5, 7)) -> list[float]:
    decades = range(math.floor(math.log10(low)), math.floor(math.log10(high)) + 1) if low > 0 else ()
    sizes = (float(f"{first}e{decade}") for decade in decades for first in firsts)
    return [size for size in sizes if low <= size <= high]


def calendar_terms(cases: Cases, date: Explanatory) -> Iterator[Explanatory]:
    """The weekend, the weekday and the month, where the dates span enough of each and the model lacks it."""
    if date.kind != "date" or date.expr is None:
        return
    for function, days in _CALENDAR:
        if np.ptp(date.values) >= days:
            part = cases.predictor(call(function, date.expr))
            if part.distinct > 1 and part not in cases.predictors:
                yield part
