"""The profile likelihood of Box and Cox's (1964) lambda."""

from dataclasses import replace

import numpy as np

from residql.engine.arrays import Floats
from residql.engine.fold import add
from residql.engine.indicated import PartialFactor, partial_factor
from residql.errors import ResidqlError
from residql.formula.response import peel
from residql.formula.transforms import box_cox
from residql.model.equation import Design
from residql.model.problem import Problem
from residql.model.solving import factor_of, solve_factor
from residql.syntax.expressions import Call, Expr
from residql.syntax.printer import operand_text, text_of

REACH = 5.0
_HALF_CHI_SQUARED = 1.920729410347062  # qchisq(0.95, 1) / 2
_FAMILIAR = {1.0: "{} as it is", 0.5: "sqrt({})", 1 / 3: "cbrt({})", 0.0: "log({})", -1.0: "1/{}", 2.0: "{}^2"}


class Profile:
    """The log likelihood of `boxcox(of, lambda)` on a model's terms and rows, less a constant. `of` is positive."""

    def __init__(self, problem: Problem, of: Expr) -> None:
        self._problem, self._of = problem, of
        self._log_mean = (
            problem.fold(lambda design: design.total(np.log(self._values(design))), add) / problem.observations
        )

    def _values(self, design: Design) -> Floats:
        return self._problem.evaluator.numbers(self._of, design.block).data

    def __call__(self, lambdas: Floats) -> Floats:
        """Every lambda in one pass. Values are divided by their geometric mean, which takes the Jacobian's place."""
        problem, mean = self._problem, np.exp(self._log_mean)
        spans_constant = problem.recipe.shifts.constant is not None or bool(problem.spec.absorbed)

        def responses(design: Design) -> list[Floats]:
            relative = self._values(design) / mean
            steps = [box_cox(lam) for lam in lambdas.tolist()]
            # Without an intercept to absorb it, the offset that the division took out must go back in.
            offsets = [0.0 if spans_constant else -float(step.forward(np.float64(1 / mean))) for step in steps]  # type: ignore[arg-type]
            columns = [step.forward(relative) + offset for step, offset in zip(steps, offsets, strict=True)]
            if problem.recipe.offsets:
                columns = [column - design.offset / mean**lam for column, lam in zip(columns, lambdas, strict=True)]
            return columns

        def job(design: Design) -> PartialFactor:
            return partial_factor(design.columns, *responses(design), root_weights=design.root_weights)

        if problem.spec.absorbed:
            from residql.model.absorbed import solve_within

            sse = solve_within(problem, lambda design: (responses(design), design.root_weights)).solved.solution.sse
        else:
            sse = solve_factor(problem, factor_of(problem, job)).solution.sse
        return np.nan_to_num(-problem.observations / 2 * np.log(np.maximum(sse, 1e-300)), nan=-np.inf)

    def best(self) -> float:
        """By ever finer grids, then the top of a parabola."""
        low, high = -REACH, REACH
        for _ in range(4):
            grid = np.linspace(low, high, 21)
            heights = self(grid)
            top = int(np.argmax(heights))
            low, high = grid[max(top - 1, 0)], grid[min(top + 1, len(grid) - 1)]
        if 0 < top < len(grid) - 1 and (bend := 2 * heights[top] - heights[top - 1] - heights[top + 1]) > 0:
            return float(grid[top] + (grid[1] - grid[0]) * (heights[top + 1] - heights[top - 1]) / (2 * bend))
        return float(grid[top])

    def interval(self, best: float) -> tuple[float, float]:
        """The 95% interval around the best lambda. An end that is not found is at `REACH`."""
        height = self(np.array([best]))[0] - _HALF_CHI_SQUARED
        return self._crossing(best, -REACH, height), self._crossing(best, REACH, height)

    def _crossing(self, inside: float, outside: float, height: float) -> float:
        """Where the profile first falls to `height`, going out from its peak."""
        for _ in range(3):
            grid = np.linspace(inside, outside, 17)
            below = np.flatnonzero(self(grid[1:]) < height)
            if not len(below):
                return outside
            inside, outside = grid[below[0] : below[0] + 2].tolist()
        return (inside + outside) / 2


def familiar_forms(best: float, low: float, high: float, response: Expr) -> list[str]:
    """The usual transforms within an interval, the nearest to the best first."""
    within = sorted((lam for lam in _FAMILIAR if low <= lam <= high), key=lambda lam: abs(lam - best))
    return [_FAMILIAR[lam].format(operand_text(response)) for lam in within]


def with_estimated_lambda(problem: Problem) -> tuple[Problem, float | None]:
    left = problem.spec.formula.left
    if not (isinstance(left, Call) and left.function == "boxcox" and len(left.arguments) == 1):
        return problem, None
    lam = Profile(problem, left.arguments[0]).best()
    if abs(lam) >= REACH:
        hint = f"these data say little about it; fix it, as in `boxcox({text_of(left.arguments[0])}, 0.5)`"
        raise ResidqlError(f"the likelihood of lambda has no peak between -{REACH:g} and {REACH:g}", hint, left.span)
    evaluator, variable_summaries = problem.evaluator.knowing(left, lam), dict(problem.recipe.variable_summaries)
    inner = variable_summaries[left.arguments[0]].extent
    low, middle, high = box_cox(lam).forward(np.array([inner.low, inner.mean, inner.high])).tolist()
    variable_summaries[left] = variable_summaries[left]._replace(
        extent=inner._replace(total=middle * inner.size, low=low, high=high)
    )
    response = peel(left, evaluator, {expr: seen.extent for expr, seen in variable_summaries.items()})
    recipe = replace(problem.recipe, evaluator=evaluator, variable_summaries=variable_summaries)
    return replace(problem, response=response, recipe=recipe), lam
