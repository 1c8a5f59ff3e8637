"""What was asked for, and how a row becomes the columns that the coefficients multiply."""

import math
from collections.abc import Mapping
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

from residql import limits
from residql.engine.moments import Extent
from residql.formula import transforms
from residql.formula.coding import CodedTerm, Variable, split_power
from residql.formula.evaluate import Evaluator
from residql.formula.library import FUNCTIONS
from residql.formula.recipe import Recipe
from residql.formula.resolve import columns_in
from residql.formula.response import Response, layers
from residql.formula.shifts import plan_shifts
from residql.formula.survey import VariableSummary
from residql.formula.transforms import Chain, Step
from residql.model.equation import Equation
from residql.model.spec import CASE_WEIGHTS, ModelSpec
from residql.saved.document import Field, Json
from residql.saved.expressions import KINDS, Reader, Writer, expr_of, tree_of
from residql.saved.groups import group_fields, read_groups
from residql.syntax.expressions import Call, Expr, Formula, Name

VariableSummaries = Mapping[Expr, VariableSummary]

# Each step's maker, and the names of its parameters.
_STEPS = {
    "affine": (transforms.affine, ("times", "plus")),
    "power": (transforms.power, ("exponent",)),
    "signed_power": (transforms.signed_power, ("exponent",)),
    "boxcox": (transforms.box_cox, ("lambda",)),
}
_PLAIN_STEPS = {step.kind: step for step in (transforms.LOG, transforms.EXP, transforms.ASINH, transforms.LOGIT)}


def equation_fields(equation: Equation, out: Writer) -> Json:
    recipe, spread = equation.recipe, equation.spread_recipe
    described = _described(recipe, spread)
    return {
        "specification": _spec_fields(equation.spec, out),
        "rows": equation.n,
        "total_weight": equation.total_weight,
        "learned": out.learned(equation.evaluator),
        "response": _response_fields(equation, out),
        "ranges": [
            _range_fields(expr, own, out) for expr, own in recipe.variable_summaries.items() if expr in described
        ],
        "groups": equation.factors and group_fields(equation.factors),
        "design": _design_fields(recipe, out),
        "variance_design": spread and _design_fields(spread, out),
    }


def read_equation(field: Field, reader: Reader) -> Equation:
    spec = _read_spec(field["specification"], reader)
    variable_summaries = {reader.expr(own["of"]): _read_range(own) for own in field["ranges"]}
    evaluator = reader.evaluator(field, [spec.formula.left, *spec.groups, *variable_summaries])
    recipe = _read_design(field["design"], reader, evaluator, variable_summaries, bool(spec.absorbed))
    recipe, factors = (
        replace(recipe, groups=spec.groups),
        read_groups(field["groups"], spec.groups) if spec.groups else None,
    )
    varies = spec.estimator_name == "variance"
    spread = _read_design(field["variance_design"], reader, evaluator, variable_summaries) if varies else None
    reader.require_learned(field, evaluator.learned, recipe.offsets)
    field["design"].require(recipe.width or recipe.offsets or spec.absorbed, "a design with a term")
    field["ranges"].require(_described(recipe, spread) <= variable_summaries.keys(), "complete")
    n = field["rows"].whole(1)
    response = _read_response(field["response"], reader, spec.formula.left, evaluator, n)
    return Equation(spec, n, recipe, spread, response, field["total_weight"].positive(), factors=factors)


def _described(*recipes: Recipe | None) -> set[Expr]:
    """The variables, and the columns behind them."""
    bases = [variable.base for recipe in recipes if recipe for variable in recipe.variables]
    return {*bases, *map(Name, columns_in(*bases, *(own for recipe in recipes if recipe for own in recipe.offsets)))}


def _spec_fields(spec: ModelSpec, out: Writer) -> Json:
    out.exprs(spec.method_columns)
    return {
        "left": out.expr(spec.formula.left),
        "right": [{"sign": sign, "term": out.expr(part)} for sign, part in spec.formula.right],
        "absorbed": out.exprs(spec.absorbed),
        "where": spec.where and out.expr(spec.where),
        "without": [tree_of(own) for own in spec.without] or None,
        "weights": spec.weight and {"kind": spec.weighting, "of": out.expr(spec.weight)},
        "estimator": spec.estimator and tree_of(spec.estimator),
        "standard_errors": spec.errors and tree_of(spec.errors),
    }


def _read_spec(field: Field, reader: Reader) -> ModelSpec:
    right = tuple((own["sign"].word(("+", "-")), reader.expr(own["term"])) for own in field["right"])
    field["right"].require(right, "a list of terms")
    formula = Formula(reader.expr(field["left"]), right)
    spec = ModelSpec(formula, reader.optional(field.get("where")), tuple(map(expr_of, field.each("without"))))
    spec = replace(spec, absorbed=tuple(map(reader.expr, field.each("absorbed"))))
    if own := field.get("weights"):
        kind, weight = own["kind"].word(("precision", *CASE_WEIGHTS)), reader.expr(own["of"])
        spec = spec.weighted(weight if kind == "precision" else Call(kind, (weight,)))
    spec = spec.using(*(expr_of(own) for name in ("estimator", "standard_errors") if (own := field.get(name))))
    field.require(all(map(reader.is_sound, spec.method_columns)), "about the model's columns")
    return spec


def _response_fields(equation: Equation, out: Writer) -> Json:
    response = equation.response
    hosts = iter(_host_calls(equation.spec.formula.left, response.expr, equation.evaluator))

    def step(own: Step) -> Json:
        if own.kind == "host":
            return {"kind": "host", "function": next(hosts).function, "increasing": own.increasing}
        names = _STEPS[own.kind][1] if own.parameters else ()
        return {"kind": own.kind, **dict(zip(names, own.parameters, strict=True))}

    return {
        "of": out.expr(response.expr),
        "steps": [step(own) for own in response.transform.steps],
        "sum": response.extent.total,
        "at_least": _rounded(response.extent.low, ROUND_FLOOR),
        "at_most": _rounded(response.extent.high, ROUND_CEILING),
    }


def _rounded(end: float, way: str) -> float:
    """Outwards, since no prediction needs the least or the greatest response exactly. Its sign is kept."""
    return float(Context(2, way).create_decimal(Decimal(repr(end))))


def _host_calls(left: Expr, response: Expr, evaluator: Evaluator) -> list[Call]:
    """Those between the response and the left side, innermost first."""
    found = layers(left, evaluator)
    outer = found[: found.index(response)]
    return [own for own in reversed(outer) if isinstance(own, Call) and own.function not in FUNCTIONS]


def _read_response(field: Field, reader: Reader, left: Expr, evaluator: Evaluator, n: int) -> Response:
    def step(own: Field) -> Step:
        kind = own["kind"].word([*_STEPS, *_PLAIN_STEPS, "host"])
        if kind == "host":
            return reader.transform(own["function"])._replace(increasing=own["increasing"].flag())
        if kind in _PLAIN_STEPS:
            return _PLAIN_STEPS[kind]
        make, names = _STEPS[kind]
        own.require(own[names[0]].finite(), "a step that can be undone")
        return make(*(own[name].finite() for name in names))  # type: ignore[operator]

    steps, expr = tuple(map(step, field["steps"])), reader.expr(field["of"])
    field["of"].require(expr in layers(left, evaluator), "within the left side")
    extent = Extent(n, field["sum"].number(), field["at_least"].finite(), field["at_most"].finite())
    return Response(expr, Chain(steps), extent)


def _range_fields(expr: Expr, seen: VariableSummary, out: Writer) -> Json:
    found = {"of": out.expr(expr), "kind": seen.kind}
    if seen.width:
        return found | {"columns": seen.width}
    found |= {"count": seen.extent.size, "sum": seen.extent.total, "low": seen.extent.low, "high": seen.extent.high}
    return found | ({"levels": list(seen.levels), "ranks": list(seen.levels.values())} if seen.levels else {})


def _read_range(field: Field) -> VariableSummary:
    kind = field["kind"].word(KINDS)
    if width := field.get("columns"):
        return VariableSummary(kind, width.whole(1, limits.MODEL_COLUMNS), Extent(), {})
    extent = Extent(field["count"].whole(), *(field[name].number() for name in ("sum", "low", "high")))
    levels = own.distinct_texts() if (own := field.get("levels")) else ()
    ranks = field["ranks"].array(len(levels)).tolist() if levels else []
    return VariableSummary(kind, None, extent, dict(zip(levels, ranks, strict=True)))


def _design_fields(recipe: Recipe, out: Writer) -> Json:
    position = {variable.expr: at for at, variable in enumerate(recipe.variables)}

    def variable(own: Variable) -> Json:
        centre = recipe.shifts.centres[own.base] if own.is_number else None
        return {"of": out.expr(own.expr), "centre": centre, "levels": own.levels or None, "basis": own.labels or None}

    def term(own: CodedTerm) -> Json:
        return {"variables": [position[expr] for expr in own.exprs], "omits_base": list(map(bool, own.skips))}

    return {
        "variables": list(map(variable, recipe.variables)),
        "terms": list(map(term, recipe.terms)),
        "offsets": out.exprs(recipe.offsets),
    }


def _read_design(
    field: Field, reader: Reader, evaluator: Evaluator, variable_summaries: VariableSummaries, absorbing: bool = False
) -> Recipe:
    variables, centres, terms, width = [], {}, list[CodedTerm](), 0
    for own in field["variables"]:
        variables.append(variable := _read_variable(own, reader, variable_summaries))
        if variable.is_number:
            centres[variable.base] = centre = own["centre"].finite()
            own["centre"].require(
                abs(centre) <= 2 * variable_summaries[variable.base].extent.magnitude, "near its range"
            )
    for own in field["terms"]:
        members = tuple(variables[at] for at in own["variables"].positions(len(variables)))
        skips = tuple(int(flag.flag()) for flag in own["omits_base"])
        own.require(len(skips) == len(members) and (members or not (terms or absorbing)), "a term")
        own.require(all(v.levels or not skip for v, skip in zip(members, skips, strict=True)), "a term")
        size = math.prod((len(v.levels or v.labels) or 1) - skip for v, skip in zip(members, skips, strict=True))
        own.require(width + size <= limits.MODEL_COLUMNS, "within the limit on a model's columns")
        terms.append(CodedTerm(members, skips, width, width := width + size))
    field["variables"].require(len({own.expr for own in variables}) == len(variables), "a list of different variables")
    shifts = plan_shifts(terms, {expr: seen.extent for expr, seen in variable_summaries.items()}, centres, absorbing)
    field.require(shifts.centres.items() <= centres.items(), "a design that can be centred so")
    offsets = tuple(map(reader.expr, field.each("offsets")))
    field.require(all(isinstance(own, Call) and own.function == "offset" for own in offsets), "right in its offsets")
    return Recipe(
        evaluator, tuple(terms), tuple(variables), shifts._replace(centres=centres), variable_summaries, offsets
    )


def _read_variable(field: Field, reader: Reader, variable_summaries: VariableSummaries) -> Variable:
    base, power = split_power(expr := reader.expr(field["of"]))
    field.require(base in variable_summaries, "among the ranges")
    levels, labels = (own.distinct_texts() if (own := field.get(name)) else () for name in ("levels", "basis"))
    seen = variable_summaries[base]
    agrees = len(labels) == (seen.width or 0) and (power > 1 or set(levels) == seen.levels.keys())
    field.require(agrees and len(levels) != 1 and bool(levels) + bool(labels) + (power > 1) < 2, "like its range")
    return Variable(expr, base, power, levels, labels)
