"""A model's predictors, and the forms that each could take in the mean and in the variance."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from residql.diagnose.revisions import call, power
from residql.engine.arrays import Floats
from residql.engine.moments import Extent
from residql.formula.coding import Variable
from residql.formula.resolve import columns_in
from residql.formula.response import layers
from residql.model.solving import is_smooth
from residql.select.improve.bench import Bench
from residql.syntax.expressions import Binary, Call, Expr, Name, Number, Unary, number_node, walk

_SPLINE_SIZES = (2, 3, 4, 5, 6, 8, 10, 13)
_RESHAPING = frozenset(("spline", "smooth", "if", "abs"))
_ROWS_A_SPLINE_COLUMN, _ROWS_TO_TUNE = 8, 60
_FEWEST_IN_A_LEVEL, _MOST_LEVELS = 8, 12


class Form(NamedTuple):
    """Variables that stand together for one predictor, lowest order first."""

    kind: str
    variables: tuple[Expr, ...]
    price: float = 0.0  # in deviance, apart from what its columns cost: the odder the form, the more it must earn
    tuned: bool = False  # whether it is one of many that differ in a constant


class Predictor(NamedTuple):
    core: Expr  # `x`, for `log(x)` or for `x + x^2`
    forms: tuple[Form, ...]  # the first is the model's own
    spreads: tuple[Form, ...]  # the first is no part in the variance
    crosses: bool  # whether it may be given an interaction


def predictors_of(bench: Bench) -> tuple[Predictor, ...]:
    recipe = bench.model.recipe
    modelled = bench.model.problem.spread_recipe
    own_spread = [term.exprs for term in modelled.terms] if modelled else []
    alone = {term.exprs[0] for term in recipe.terms if len(term.variables) == 1}
    kept = set(bench.model.estimate.solved.solution.kept.tolist())
    redundant = {term.exprs for term in recipe.terms if kept.isdisjoint(range(term.start, term.stop))}
    families: dict[Expr, list[Variable]] = {}
    for variable in recipe.variables:
        families.setdefault(_core(variable, bench), []).append(variable)
    found = []
    for core, family in families.items():
        family.sort(key=lambda variable: variable.power)
        own = Form("own", tuple(variable.expr for variable in family))
        free = alone.issuperset(own.variables) and not any(is_smooth(variable.base) for variable in family)
        free &= own.variables[:1] not in redundant
        values = bench.values(core)
        forms: list[Form] = []
        spreads: list[Form] = []
        if family[0].levels:
            counts = np.unique(values.data, return_counts=True)[1]
            if len(counts) == len(family[0].levels) <= _MOST_LEVELS and counts.min() >= _FEWEST_IN_A_LEVEL:
                spreads = [Form("levels", (core,))]
        elif values.data.ndim == 1 and values.kind in ("number", "date"):
            extent, dated = bench.extent(core), values.kind == "date"
            spreads = list(_spreads(core, values.data, extent, dated))
            if free:
                forms = [form for form in _forms(core, values.data, extent, dated) if _suits(form, own, bench)]
                forms += _extensions(core, own) if all(variable.is_number for variable in family) else []
        if modelled and set(columns_in(core)) & set(modelled.predictors):
            spreads = [form for form in spreads if form.kind == "square" and (core,) in own_spread]
        found.append(Predictor(core, (own, *forms), (Form("none", ()), *spreads), free))
    return tuple(found)


def _core(variable: Variable, bench: Bench) -> Expr:
    expr, evaluator = variable.expr, bench.model.evaluator
    # A jump, such as `if(x > 5, 1, 0)`, is often the very thing asked about, so it is no form of x to be replaced.
    if variable.levels or len(np.unique(bench.values(variable.base).data)) < 3:
        return expr
    columns = columns_in(expr)
    calls = {node.function for node in walk(expr) if isinstance(node, Call)} - _RESHAPING
    known = [evaluator.functions.get(name) for name in calls]
    if len(columns) == 1 and all(function and function.steps for function in known):
        return Name(columns[0]) if bench.values(Name(columns[0])).kind in ("number", "date") else expr
    if isinstance(expr, Call) and expr.function in ("spline", "smooth"):
        expr = expr.arguments[0]
    return layers(expr, evaluator)[-1]


def _as_variable(core: Expr) -> Expr:
    return core if isinstance(core, Name | Call) else call("I", core)


def _powers(base: Expr, degree: int) -> tuple[Expr, ...]:
    return (base, *(power(base, exponent) for exponent in range(2, degree + 1)))


def _forms(core: Expr, values: Floats, extent: Extent, dated: bool) -> Iterator[Form]:
    plain, logged, distinct = _as_variable(core), call("log", core), len(np.unique(values))
    if distinct < 3:
        return
    positive = extent.low > 0 and not dated
    yield Form("line", (plain,), 1.5)
    if positive:
        yield Form("log", (logged,), 4)
        yield Form("reciprocal", (Binary("/", Number(1.0), core),), 6)
    if extent.low >= 0 and not dated:
        yield Form("root", (call("sqrt", core),), 5.5)
        if extent.low == 0 and not (values % 1).any():  # only for counts does adding 1 not depend on the units
            yield Form("log", (call("log1p", core),), 6.5)
    yield Form("square", _powers(plain, 2), 4.5)
    if distinct > 4:
        yield Form("cube", _powers(plain, 3), 8)
    # A spline's knots sit at quantiles, but its pieces are cubics in x: a long tail is better followed in logs.
    long_tailed = positive and extent.high > 8 * extent.low
    if long_tailed and distinct > 4:
        yield Form("square", _powers(logged, 2), 9.5)
    ordered = np.sort(values)
    for size in _SPLINE_SIZES:
        knots = np.interp(np.linspace(0, len(values) - 1, size + 1), np.arange(len(values)), ordered)
        if size <= min(distinct - 2, len(values) // _ROWS_A_SPLINE_COLUMN) and np.diff(knots).all():
            price = 8.5 if size == 2 else 7  # the smallest is nearly a parabola, which is easier to read
            yield Form("spline", (call("spline", core, size),), price)
            if long_tailed and size <= 6:
                yield Form("spline", (call("spline", logged, size),), price + 2)
    if distinct > 6 and len(values) >= _ROWS_TO_TUNE and not dated:
        yield from _tuned_forms(core, values, extent)


def _extensions(core: Expr, own: Form) -> list[Form]:
    """For a model that already gives a predictor several terms, such as `x + log(x)`: those, and the next powers."""
    plain, square, cube = _powers(_as_variable(core), 3)
    if len(own.variables) < 2 or plain not in own.variables or own.variables[:2] == (plain, square):
        return []
    forms = [Form("square", tuple(dict.fromkeys((*own.variables, square))), 4.5)]
    return [*forms, Form("cube", tuple(dict.fromkeys((*own.variables, square, cube))), 8)]


def _tuned_forms(core: Expr, values: Floats, extent: Extent) -> Iterator[Form]:
    for knot in _round_knots(values):
        beyond = Binary("-", core, Number(knot)) if knot > 0 else Binary("+", core, Number(-knot))
        past = Binary(">", core, number_node(knot))
        # Real tables have clumps of like rows, which a cheap jump would pick out.
        for kind, added, price in (("hinge", beyond if knot else core, 10.5), ("jump", Number(1.0), 25)):
            yield Form(kind, (_as_variable(core), call("if", past, added, Number(0.0))), price, tuned=True)
    if not 0 <= extent.low < extent.high / 4:
        return
    middle, high = np.quantile(values, [0.5, 0.95]).tolist()
    for size in map(Number, _round_sizes(max(middle / 6, high / 100), high)):
        yield Form("plateau", (call("I", Binary("/", core, Binary("+", core, size))),), 11.5, tuned=True)
        yield Form("plateau", (call("exp", Binary("/", Unary("-", core), size)),), 12, tuned=True)
        if extent.high < 8 * size.value:
            yield Form("growth", (call("exp", Binary("/", core, size)),), 13, tuned=True)


def _round_sizes(low: float, high: float) -> list[float]:
    decades = range(math.floor(math.log10(low)), math.ceil(math.log10(high))) if low > 0 else ()
    sizes = (float(f"{first}e{decade}") for decade in decades for first in (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8))
    return [size for size in sizes if low <= size <= high]


def _round_knots(values: Floats) -> list[float]:
    """Round numbers that follow the values' density, with rows enough on each side."""
    edge = max(0.08, 10 / len(values))
    places = np.quantile(values, np.linspace(edge, 1 - edge, 15 if len(values) < 400 else 31))
    knots = set()
    for place, gap in zip(places.tolist(), np.gradient(places).tolist(), strict=True):
        if gap > 0:
            digits = -math.floor(math.log10(gap))
            step = 10.0**-digits * (5 if gap * 10.0**digits >= 4 else 2 if gap * 10.0**digits >= 1.6 else 1)
            knots |= {round(round(place / size) * size, digits) + 0.0 for size in (step, 10.0 ** (1 - digits))}
    return sorted(knot for knot in knots if places[0] <= knot <= places[-1])


def _suits(form: Form, own: Form, bench: Bench) -> bool:
    if form.variables == own.variables:
        return False
    # Without an intercept the fit is meant to pass through zero, and these forms do not.
    if bench.model.estimate.constant is None:
        return form.kind in ("line", "root", "square", "cube") and not _has_log(form)
    return True


def _has_log(form: Form) -> bool:
    return any(isinstance(node, Call) and node.function == "log" for node in walk(form.variables[0]))


def _spreads(core: Expr, values: Floats, extent: Extent, dated: bool) -> Iterator[Form]:
    distinct, counts = np.unique(values, return_counts=True)
    if len(values) - counts.max() < _FEWEST_IN_A_LEVEL:
        return
    yield Form("line", (_as_variable(core),))
    if len(distinct) > 2 and extent.low > 0 and not dated:
        yield Form("log", (call("log", core),), 0.5)
    if len(distinct) > 4:
        yield Form("square", _powers(_as_variable(core), 2), 3)
