"""Functions from numbers to numbers."""

import math
from collections.abc import Callable

import numpy as np

from residql import limits
from residql.errors import ResidqlError
from residql.formula import transforms
from residql.formula.arithmetic import checked, pooled
from residql.formula.function import Evaluates, Function, TrainingData, whole_number
from residql.formula.transforms import LOG, Map, Step, affine
from residql.syntax.expressions import Call
from residql.syntax.printer import text_of
from residql.tables.block import Block
from residql.tables.values import Fault, Values

_POSITIVE = "positive values"


def elementwise(compute: Map) -> Callable[[Evaluates, Call, Block], Values]:
    def apply(evaluator: Evaluates, call: Call, block: Block) -> Values:
        values = evaluator.numbers(call.arguments[0], block)
        return checked(call, compute(values.data), [values])

    return apply


def _plain(name: str, about: str, example: str, compute: Map, *steps: Step, domain: str | None = None) -> Function:
    undo = (lambda evaluator, call: steps) if steps else None
    return Function(f"{name}(x)", about, example, elementwise(compute), domain=domain, steps=undo)


def _by_steps(evaluator: Evaluates, call: Call, block: Block) -> Values:
    """Applies a function that is defined by its steps."""
    chain = transforms.Chain(_STEPS[call.function](evaluator, call))
    return elementwise(chain.forward)(evaluator, call, block)


def _log_steps(evaluator: Evaluates, call: Call) -> tuple[Step, ...]:
    if len(call.arguments) == 1:
        return (LOG,)
    base = evaluator.constant(call.arguments[1])
    if base <= 0 or base == 1:
        raise ResidqlError("the base of a log must be positive, and not 1", span=call.arguments[1].span)
    return LOG, affine(1 / math.log(base))


def _box_cox_steps(evaluator: Evaluates, call: Call) -> tuple[Step, ...]:
    """Until lambda is estimated it acts as a log, which has the same domain."""
    lam = evaluator.constant(call.arguments[1]) if len(call.arguments) > 1 else evaluator.state(call) or 0.0
    return (transforms.box_cox(lam),)


def _standardising_steps(evaluator: Evaluates, call: Call) -> tuple[Step, ...]:
    mean, sd = evaluator.state(call) or (0.0, 1.0)
    return affine(1.0, -mean), affine(1 / sd)


def _learn_scale(training: TrainingData) -> tuple[float, float]:
    extent, sd = training.moments.extent, training.moments.sd
    if not (extent.low < extent.high and 0 < sd < math.inf):
        inner = text_of(training.call.arguments[0])
        raise ResidqlError(
            f"`{inner}` has no usable spread on these rows, so it cannot be scaled", span=training.call.span
        )
    return extent.mean, sd


def lag_steps(evaluator: Evaluates, call: Call) -> int:
    return whole_number(evaluator, call.arguments[1], "a lag", 1, limits.LAG) if len(call.arguments) > 1 else 1


def _lag(evaluator: Evaluates, call: Call, block: Block) -> Values:
    earlier, exists = block.earlier(lag_steps(evaluator, call))
    values = evaluator(call.arguments[0], earlier)
    data = values.data.copy()
    data[~exists] = np.nan
    # A fault belongs to the lag, since its cause lies in other rows than these.
    faults = pooled(Fault(call, fault.rows & exists) for fault in values.faults)
    return values._replace(data=data, faults=faults)


def _identity(evaluator: Evaluates, call: Call, block: Block) -> Values:
    return evaluator(call.arguments[0], block)


_STEPS = {"log": _log_steps, "boxcox": _box_cox_steps, "center": _standardising_steps, "scale": _standardising_steps}

ALL = (
    Function(
        "log(x[, base])",
        "The natural logarithm, or that to the base given.",
        "fit log(brain) ~ log(body) on mammals",
        _by_steps,
        (1, 2),
        _POSITIVE,
        steps=_log_steps,
    ),
    _plain(
        "log2",
        "The logarithm to base 2: one unit is a doubling.",
        "fit log2(brain) ~ log2(body) on mammals",
        np.log2,
        LOG,
        affine(1 / math.log(2)),
        domain=_POSITIVE,
    ),
    _plain(
        "log10",
        "The logarithm to base 10: one unit is tenfold.",
        "fit log10(brain) ~ log10(body) on mammals",
        np.log10,
        LOG,
        affine(1 / math.log(10)),
        domain=_POSITIVE,
    ),
    _plain(
        "log1p",
        "log(x + 1). It accepts zeros, but its results depend on the units of x.",
        "fit medv ~ log1p(zn) on boston",
        np.log1p,
        affine(1.0, 1.0),
        LOG,
        domain="values above -1",
    ),
    _plain("exp", "e to the power x.", "fit stations ~ exp(mag) on quakes", np.exp, transforms.EXP),
    _plain(
        "sqrt",
        "The square root.",
        "fit sqrt(dist) ~ speed on cars",
        np.sqrt,
        transforms.power(0.5),
        domain="values of zero or more",
    ),
    _plain(
        "cbrt",
        "The cube root. It accepts zeros and negative values.",
        "fit cbrt(Volume) ~ Girth + Height on trees",
        np.cbrt,
        transforms.signed_power(1 / 3),
    ),
    _plain("abs", "The size of x, without its sign.", "fit depth ~ abs(lat + 20) on quakes", np.abs),
    _plain(
        "asinh",
        "Like a log for large values, and defined for all. Its results depend on the units of x.",
        "fit asinh(Ozone) ~ Temp on airquality",
        np.arcsinh,
        transforms.ASINH,
    ),
    _plain(
        "logit",
        "The log odds of a share, log(x / (1 - x)).",
        "fit logit(buchanan / total) ~ log(total) on florida",
        transforms.LOGIT.forward,
        transforms.LOGIT,
        domain="values between 0 and 1, and neither end",
    ),
    Function(
        "boxcox(y[, lambda])",
        "(y^lambda - 1) / lambda, or log(y) at 0. As the response, lambda may be left to maximum likelihood.",
        "fit boxcox(dist) ~ speed on cars",
        _by_steps,
        (1, 2),
        _POSITIVE,
        steps=_box_cox_steps,
    ),
    Function(
        "center(x)",
        "x less its mean on the fitted rows.",
        "fit mpg ~ center(wt) * center(hp) on mtcars",
        _by_steps,
        learn=lambda training: (training.moments.extent.mean, 1.0),
        steps=_standardising_steps,
    ),
    Function(
        "scale(x)",
        "x in standard deviations from its mean on the fitted rows.",
        "fit mpg ~ scale(wt) + scale(hp) on mtcars",
        _by_steps,
        learn=_learn_scale,
        steps=_standardising_steps,
    ),
    Function(
        "lag(x[, k])",
        "The value k steps earlier on the table's clock (1 by default), whether or not that row is fitted.",
        "fit passengers ~ lag(passengers, 12) on airpassengers",
        _lag,
        (1, 2),
    ),
    Function(
        "I(x)",
        "Arithmetic inside a formula, where + and * would otherwise join terms.",
        "fit mpg ~ I(hp / wt) on mtcars",
        _identity,
        steps=lambda evaluator, call: (),
    ),
)
