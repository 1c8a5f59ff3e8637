"""`test a = b` and `estimate`: Wald tests and intervals for functions of the coefficients."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy import linalg

from residql.engine.arrays import Floats, Integers
from residql.engine.distributions import chi_squared_upper, f_upper
from residql.errors import ResidqlError
from residql.infer.anova import APPROXIMATE_SMOOTH, is_penalised, well_determined
from residql.infer.classical.run import Tested
from residql.infer.coefficients import CoefficientFunctions, Differentiated, Named
from residql.infer.hypotheses import Estimable
from residql.infer.parts import parts_of
from residql.model.model import Model
from residql.predict.quantities import on_few_clusters
from residql.syntax.expressions import Binary, Expr, literal_number
from residql.syntax.printer import text_of
from residql.words import listing, number

_SIGNIFICANT = 0.05


class Estimated(NamedTuple):
    row: int
    label: str
    estimate: float
    std_error: float
    statistic: float
    p_value: float
    conf_low: float
    conf_high: float
    sentence: str


@dataclass(frozen=True)
class WaldEstimates:
    model: str
    level: float
    rows: tuple[Estimated, ...]
    notes: tuple[str, ...] = field(repr=False)


def estimate(model: Model, exprs: Sequence[Expr], level: float) -> WaldEstimates:
    functions = CoefficientFunctions(model)
    found = [functions(expr) for expr in exprs]
    for expr, own in zip(exprs, found, strict=True):
        _refuse_constant(expr, own)
    rows, notes, few = [], _on_parts(model, [own.gradient[model.recipe.width :] for own in found]), []
    for row, (expr, own) in enumerate(zip(exprs, found, strict=True), 1):
        name, quantity = text_of(expr), functions.quantity(own)
        inferred = quantity.inference(level)
        value, error, statistic, p_value, low, high = np.concatenate(inferred[:6]).tolist()
        if math.isnan(value):
            sentence = f"{name} has no estimate: {_why_lost(functions, own)}."
        elif math.isnan(error):
            sentence = f"{name} is {number(value)}, with no interval: {inferred.why[0]}."
        else:
            sentence = f"{name} is {number(value)} ({100 * level:g}% interval {number(low)} to {number(high)})."
        rows.append(Estimated(row, name, value, error, statistic, p_value, low, high, sentence))
        notes += [*_on_confounding(functions, own), *_on_ratios(functions, expr, level)]
        notes += _on_interactions(functions.coefficients.named_by(expr))
        few += [(inferred.df[0], note) for note in on_few_clusters(quantity.covariance, inferred.df)]
    notes += [min(few)[1]] if few else []
    return WaldEstimates(model.name, level, tuple(rows), tuple(dict.fromkeys(notes)))


def wald_test(model: Model, hypotheses: Sequence[Expr]) -> Tested:
    """That all the equations hold: F, or chi-square where the fit has z tests."""
    functions, notes, gaps = CoefficientFunctions(model), list[str](), list[Differentiated]()
    sides = [_sides(expr) for expr in hypotheses]
    claim = listing(map(text_of, hypotheses))

    def untested(why: str) -> Tested:
        reading = f"There is no test of {claim}: {why}."
        return Tested("wald", "Wald test", model.name, math.nan, (), math.nan, reading, None, (), tuple(notes))

    zeros = [functions.coefficients.named_by(left) if literal_number(right) == 0 else None for left, right in sides]
    whole = [own.label for own in zeros if own and len(own.columns) == own.term.stop - own.term.start]
    for expr, (left, right), named in zip(hypotheses, sides, zeros, strict=True):
        if named and len(named.columns) > 1:
            if not (estimable := _whole_term(model, named, notes)):
                return untested(f"{_rivals(model)} hold the same columns as {named.label}")
            gaps += estimable
        else:
            gap = functions(Binary("-", left, right) if literal_number(right) != 0 else left)
            _refuse_constant(expr, gap)
            gaps.append(functions.on_fit(gap))
            if math.isnan(gaps[-1].value):
                return untested(_why_lost(functions, gap))
            notes += _on_confounding(functions, gap)
        notes += _on_interactions(named, whole)
    values, gradient = np.array([own.value for own in gaps]), np.array([own.gradient for own in gaps])
    notes[:0] = _on_parts(model, gradient[:, len(model.coefficients) :])
    tested = functions.quantities(values, gradient).take(_independent(model, values, gradient, hypotheses[-1]))
    errors = tested.errors()
    count, df = len(tested.estimate), float(errors.df.min())
    if count < len(values):
        notes.append(f"Some of these equations follow from the others, so they count as {count}.")
    notes += on_few_clusters(tested.covariance, [df])
    statistic = math.nan if tested.fit.exact else tested.covariance.wald(tested.gradient, tested.estimate)
    if math.isnan(statistic):
        return untested(next(filter(None, errors.why), "too few rows or clusters lie behind so many equations"))
    if math.isinf(df):
        method, statistic, dfs = "Wald chi-square test", statistic * count, [float(count)]
        p_value = chi_squared_upper(statistic, count)
    else:
        method, dfs, p_value = "Wald F test", [count, df], f_upper(statistic, count, df)
    together = " together" * (len(hypotheses) > 1)
    if p_value < _SIGNIFICANT:
        reading = f"The rows contradict {claim}{together}, at the 5% level."
    else:
        reading = f"The rows are consistent with {claim}{together}, which does not show that it is so."
    method += f" ({model.sandwich.label})" if model.sandwich else ""
    tidy = tuple(int(own) if float(own).is_integer() else own for own in dfs)
    gap_size = float(values[0]) if len(values) == 1 else None
    return Tested(
        "wald", method, model.name, statistic, tidy, p_value, reading, gap_size, (), tuple(dict.fromkeys(notes))
    )


def _sides(expr: Expr) -> tuple[Expr, Expr]:
    """With a zero on the right, if either side is one."""
    if not (isinstance(expr, Binary) and expr.operator == "="):
        hint = "write `test a = b, c = 0`; a classical test, such as `test reset`, stands alone"
        if isinstance(expr, Binary) and expr.operator in ("<", "<=", ">", ">=", "!="):
            hint = f"`estimate {text_of(Binary('-', expr.left, expr.right))}` gives the difference, with its interval"
        raise ResidqlError(f"a hypothesis is an equation, and `{text_of(expr)}` is not one", hint, expr.span)
    return (expr.right, expr.left) if literal_number(expr.left) == 0 else (expr.left, expr.right)


def _whole_term(model: Model, named: Named, notes: list[str]) -> list[Differentiated]:
    """All that the rows can estimate of a term's coefficients, as `on_fit` would give it."""
    own = named.part.model
    if is_penalised(named.term):
        contrasts = well_determined(own, named.term, own.covariance)
        notes.append(APPROXIMATE_SMOOTH)
    else:
        estimable = Estimable(own)
        contrasts = estimable.contrasts(estimable.among(np.arange(named.term.start, named.term.stop)))
        if 0 < len(contrasts) < len(named.columns):
            notes.append(
                f"The rows can test only {len(contrasts)} of the {len(named.columns)} columns of {named.label}."
            )
    gradients = np.hstack(
        [
            contrasts if fit is own else np.zeros((len(contrasts), len(fit.coefficients)))
            for _, fit, _ in parts_of(model)
        ]
    )
    return list(map(Differentiated, contrasts @ own.coefficients, gradients))


def _independent(model: Model, gaps: Floats, gradient: Floats, last: Expr) -> Integers:
    """The equations that do not follow from others. Refuses those that contradict each other."""
    roots = (part.model.estimate.solved.solution.inverse_root for part in parts_of(model))
    scaled: Floats = gradient @ linalg.block_diag(*roots)
    lengths = np.linalg.norm(scaled, axis=1) + 1e-300
    _, triangle, order = linalg.qr(scaled.T / lengths, mode="economic", pivoting=True)
    rank = int((np.abs(triangle.diagonal()) > 1e-10).sum())
    values = (gaps / lengths)[order]
    implied = values[:rank] @ linalg.solve_triangular(triangle[:rank, :rank], triangle[:rank, rank:])
    if (np.abs(values[rank:] - implied) > 1e-7 * np.abs(values).max()).any():
        raise ResidqlError("these equations cannot all be true at once", "leave one of them out", last.span)
    return np.sort(order[:rank])


def _refuse_constant(expr: Expr, found: Differentiated) -> None:
    if not (found.gradient.any() or math.isnan(found.value)):
        raise ResidqlError(f"`{text_of(expr)}` says nothing of any coefficient", span=expr.span)


def _rivals(model: Model) -> str:
    return "other terms or the absorbed effects" if model.spec.absorbed else "other terms"


def _on_parts(model: Model, on_chance: Iterable[Floats]) -> list[str]:
    if not model.chance or any(gradient.any() for gradient in on_chance):
        return []
    return ["These are the amount's coefficients. `chance:x` names the chance's, and `explain` goes through both."]


def _why_lost(functions: CoefficientFunctions, found: Differentiated) -> str:
    if lacking := functions.lacking(found):
        return f"the rows cannot tell {listing(lacking)} apart from {_rivals(functions.model)}"
    return "it has no finite value or slope at the fitted coefficients"


def _on_confounding(functions: CoefficientFunctions, found: Differentiated) -> Iterator[str]:
    if (omitted := functions.confounded(found)) and not functions.lacking(found):
        yield f"This takes in the effect of {listing(omitted)}, which the rows cannot tell apart from it."


def _on_interactions(named: Named | None, tested: Sequence[str] = ()) -> Iterator[str]:
    if not (named and (own := set(named.term.exprs))):
        return
    containing = (named.part.prefix + term.label for term in named.part.model.recipe.terms if own < set(term.exprs))
    if higher := [name for name in containing if name not in tested]:
        yield (
            f"With {listing(higher)} in the model, {named.label} alone is its effect where the others are "
            "at zero or their base level; `show anova` tests it overall."
        )


def _on_ratios(functions: CoefficientFunctions, expr: Expr, level: float) -> Iterator[str]:
    """Where a divisor may be zero, no bounded interval can have its stated coverage (Fieller 1954)."""
    if functions.coefficients.named_by(expr) or (isinstance(expr, Binary) and expr.operator in ("=", ":")):
        return
    if isinstance(expr, Binary) and expr.operator == "/":
        divisor = functions.quantity(functions(expr.right)).inference(level)
        if divisor.conf_low[0] < 0 < divisor.conf_high[0]:
            yield f"The divisor {text_of(expr.right)} may be zero, so the ratio is less sure than its interval says."
    for child in expr.children:
        yield from _on_ratios(functions, child, level)
