"""Tests of the model's form: its curve, and the scale of its response."""

from collections.abc import Callable

import numpy as np
import polars as pl

from residql import limits
from residql.engine.arrays import Floats, Integers
from residql.engine.distributions import chi_squared_upper, f_upper
from residql.engine.fold import add
from residql.engine.groups import GroupSums
from residql.engine.least_squares import merge_triangles, triangle
from residql.engine.moments import Extent
from residql.formula.faults import Tally
from residql.infer.classical.auxiliary import ExtraSumOfSquares
from residql.infer.classical.outcome import ALPHA, Outcome, Question, reading
from residql.model.boxcox import REACH, Profile, familiar_forms
from residql.model.fitted import Fitted
from residql.model.held_out import Audit
from residql.syntax.printer import text_of
from residql.words import counted, number

MOST_GROUPS = 5_000_000


def reset(question: Question) -> Outcome:
    """Ramsey (1969). A `vs` column that is not yet in the model is added too, with its square and cube."""
    model, against = question.model, question.against
    also, powers = (against.needs, (1, 2, 3)) if against else (None, (2, 3))

    def bases(fitted: Fitted) -> list[Floats]:
        if against:
            return [against.evaluator.numbers(expr, fitted.block).data for expr in against.exprs]
        return [fitted.linear]

    extents = model.fold(lambda f: list(map(Extent.of, bases(f))), lambda a, b: list(map(Extent.merge, a, b)), also)
    if any(extent.high - extent.low <= 1e-12 * extent.magnitude for extent in extents):
        raise question.refusal(f"needs {'columns' if against else 'fitted values'} that vary")
    # Centring keeps digits, but leaves the test the same only if the model spans a constant.
    spans_constant = model.estimate.constant is not None or bool(model.spec.absorbed)
    centres = [extent.mean if spans_constant else 0.0 for extent in extents]

    def added(fitted: Fitted) -> list[Floats]:
        units = [(v - c) / (e.high - e.low) for v, c, e in zip(bases(fitted), centres, extents, strict=True)]
        return [*(unit**power for unit in units for power in powers), fitted.residual]

    def factor(fitted: Fitted) -> Floats:
        return triangle(fitted.x, *added(fitted), root_weights=fitted.root_weights)

    if model.spec.absorbed:
        gain = _gain_within(question, added)
    else:
        gain = ExtraSumOfSquares.of(model.fold(factor, merge_triangles, also), len(model.coefficients))
    if not gain.df:
        raise question.refusal("has nothing to add: the model already holds those squares and cubes")
    question.require_spare_rows(gain.df + 1)
    return _f_test(question, gain, f"the model misses a curve{f' in {against.name}' if against else ''}")


def _gain_within(question: Question, added: Callable[[Fitted], list[Floats]]) -> ExtraSumOfSquares:
    """With the absorbed effects taken out of the further columns too. The last of those is the response."""
    from residql.model.absorbed import UNRESOLVED, solve_within

    model, against = question.model, question.against
    if against and against.needs | model.needs != model.needs:
        raise question.refusal("can bend only the model's own columns after absorbed effects", "add it with `refit`")
    estimate, df = model.estimate, model.df_residual
    found = solve_within(model.problem, lambda design: (added(Fitted(design, estimate, df)), design.root_weights))
    left = np.linalg.norm(found.factor, axis=0)
    return ExtraSumOfSquares.of(found.factor * (left > UNRESOLVED * found.lengths), model.recipe.width)


def _f_test(question: Question, gain: ExtraSumOfSquares, claim: str) -> Outcome:
    df = (gain.df, round(question.model.df_residual) - gain.df)
    if gain.share > 1 - 1e-15:
        said = f"It is certain that {claim}: nothing else is left in the residuals, so F is infinite."
        return Outcome(np.inf, df, 0.0, said, 1.0)
    statistic = gain.explained / df[0] / (gain.left / df[1])
    p_value = f_upper(statistic, *df)
    size = f", which makes up {number(100 * gain.share, 2)}% of the residual variance" if p_value < ALPHA else ""
    return Outcome(statistic, df, p_value, reading(p_value, claim + size), gain.share)


def lack_of_fit(question: Question) -> Outcome:
    """The model against one mean for each combination of its variables."""
    model, evaluator = question.model, question.model.evaluator
    exprs = dict.fromkeys(v.base.children[0] if v.labels else v.base for v in model.recipe.variables)
    instead = "`test reset` needs no repeats"
    if not exprs:
        raise question.refusal("needs a model with a predictor")

    def keys(fitted: Fitted) -> Integers:
        columns = {str(at): evaluator(expr, fitted.block).group_keys() for at, expr in enumerate(exprs)}
        return pl.DataFrame(columns).hash_rows().to_numpy().view(np.int64)

    def weights(fitted: Fitted) -> Floats:
        return np.ones(len(fitted)) if fitted.design.weights is None else fitted.design.weights

    def sums(fitted: Fitted) -> GroupSums:
        return GroupSums.of(keys(fitted), np.column_stack([weights(fitted), weights(fitted) * fitted.residual]))

    def merge(a: GroupSums, b: GroupSums) -> GroupSums:
        limits.enforce(len(a.pieces[0][0]), MOST_GROUPS, "the predictors take at least {} sets of values", instead)
        return a.merge(b)

    groups, totals = model.fold(sums, merge).totals()
    if len(groups) == model.n:
        raise question.refusal("needs rows that share their predictor values, and no two do", instead)
    if len(groups) <= len(model.coefficients):
        raise question.refusal("has nothing to test: the model already gives each group of rows its own mean")
    means = totals[:, 1] / totals[:, 0]
    pure = model.fold(lambda f: float(weights(f) @ (f.residual - means[np.searchsorted(groups, keys(f))]) ** 2), add)
    gain = ExtraSumOfSquares(len(groups) - len(model.coefficients), float(means @ totals[:, 1]), pure)
    if gain.share > 1 - 1e-15:
        raise question.refusal("has no pure error to judge by: rows that share predictors share a response", instead)
    return _f_test(question, gain, f"the model misses a pattern in the means of {counted(len(groups), 'group')}")


def box_cox(question: Question) -> Outcome:
    """Box and Cox's (1964) likelihood ratio, of the response itself whatever the model has done to it."""
    model, response, evaluator = question.model, question.model.response, question.model.evaluator
    if model.recipe.offsets and model.lam is None:
        fixed = "the predictions are" if isinstance(model, Audit) else "the offset is"
        raise question.refusal(f"cannot try other scales, since {fixed} fixed on this one", "try `plot scale`")
    if response.extent.low <= 0:
        rows = model.fold(lambda f: Tally.of(f.rows[evaluator.numbers(response.expr, f.block).data <= 0]), Tally.merge)
        why = f"needs a positive response, and `{response.name}` is 0 or negative in {rows.named(model.table)}"
        raise question.refusal(why, "`check residuals` tries the remedies that allow this")
    question.require_spare_rows(2)
    profile = Profile(model.problem, response.expr)
    best = profile.best()
    top, plain = profile(np.array([best, 1.0])).tolist()
    statistic = max(2 * (top - plain), 0.0)
    p_value = chi_squared_upper(statistic, 1)
    low, high = profile.interval(best)
    claim = f"{response.name} needs a transform: lambda is {best:.2f} (95% interval {low:.2f} to {high:.2f})"
    familiar = familiar_forms(best, low, high, response.expr)
    if p_value < ALPHA and familiar:
        claim += f", which allows {familiar[0]}"
    notes = []
    if max(-low, high) >= REACH:
        notes.append(f"lambda is sought only from -{REACH:g} to {REACH:g}, and these rows allow values past that.")
    if response.transform.bends:
        notes.append(f"The test is of {response.name} itself, not of {text_of(model.spec.formula.left)}.")
    return Outcome(statistic, (1,), p_value, reading(p_value, claim), best, notes=tuple(notes))
