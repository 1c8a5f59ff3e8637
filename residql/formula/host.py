"""Functions and response transforms that a host program adds."""

from collections.abc import Callable, Mapping
from functools import partial
from inspect import Parameter, signature
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from residql.engine.arrays import Floats
from residql.engine.clock import checkpoint
from residql.engine.moments import Extent
from residql.errors import ResidqlError
from residql.formula.arithmetic import checked
from residql.formula.evaluate import CONSTANTS
from residql.formula.function import Evaluates, Function
from residql.formula.library import FUNCTIONS
from residql.formula.transforms import Map, Step
from residql.syntax.expressions import Call, Expr
from residql.syntax.printer import text_of
from residql.tables.block import Block
from residql.tables.values import Values

_MOST_ARGUMENTS = 32


class Transform(NamedTuple):
    """A monotone function with its inverse, which a response may be wrapped in. `slope` is the derivative."""

    forward: Map
    inverse: Map
    slope: Map | None = None


def registry_with(added: Mapping[str, Any]) -> Mapping[str, Function]:
    """The built-in functions and the host's. Each of those is a function of arrays, or a `Transform`."""
    if not added:
        return FUNCTIONS
    for name in added.keys() & {*FUNCTIONS, *CONSTANTS}:
        raise ResidqlError(f"`{name}` is a built-in function", "give the host's function another name")
    return MappingProxyType({**FUNCTIONS, **{name: _entry(name, given) for name, given in added.items()}})


def _entry(name: str, given: Any) -> Function:
    about = "A function of the host program."
    if callable(given):
        return Function(f"{name}(...)", about, "", partial(_apply, partial(_guarded, name, given)), _arity(given))
    transform = Transform(*given) if isinstance(given, tuple) and 2 <= len(given) <= 3 else None
    if not (transform and all(map(callable, transform[: 2 if transform.slope is None else 3]))):
        raise ResidqlError(f"`{name}` is neither a function nor a `residql.Transform` of functions")
    forward, inverse = (partial(_guarded, name, compute) for compute in transform[:2])
    slope = partial(_guarded, name, transform.slope) if transform.slope else partial(_slope, forward)
    steps = partial(_steps, Step("host", hosted=(forward, inverse, slope)))
    return Function(f"{name}(x)", about, "", partial(_apply, forward), steps=steps)


def _steps(step: Step, evaluator: Evaluates, call: Call) -> tuple[Step, ...]:
    return (step,)


def _arity(compute: Callable[..., Any]) -> tuple[int, int]:
    if isinstance(compute, np.ufunc):
        return compute.nin, compute.nin
    try:
        parameters = signature(compute).parameters.values()
    except (TypeError, ValueError):
        return 1, _MOST_ARGUMENTS
    named = [p for p in parameters if p.kind in (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)]
    open_ended = any(p.kind is Parameter.VAR_POSITIONAL for p in parameters)
    return max(sum(p.default is p.empty for p in named), 1), _MOST_ARGUMENTS if open_ended else len(named)


def _guarded(name: str, compute: Callable[..., Any], *given: Floats) -> Floats:
    """The host's function gets copies, and whatever it raises becomes a refusal that names it."""
    arrays = [np.array(array, dtype=np.float64) for array in given]
    if not arrays[0].size:
        return arrays[0]
    checkpoint()
    try:
        result = np.ma.asarray(compute(*(array.ravel() for array in arrays)))
    except Exception as error:
        raise ResidqlError(f"the host's function `{name}` failed: {error}") from error
    if result.shape != (arrays[0].size,) or result.dtype.kind not in "biuf":
        raise ResidqlError(f"the host's function `{name}` must give one number for each row")
    return np.ma.filled(result.astype(np.float64), np.nan).reshape(arrays[0].shape)


def _apply(compute: Callable[..., Floats], evaluator: Evaluates, call: Call, block: Block) -> Values:
    inputs = [evaluator.numbers(argument, block) for argument in call.arguments]
    present = ~np.any([values.absent for values in inputs], axis=0)
    data = np.full(len(block), np.nan)
    arrays = [values.data[present] for values in inputs]
    data[present] = results = compute(*arrays)
    typical = np.abs(results[np.isfinite(results)]).max(initial=0)
    if len(results) > 1 and not _agree(compute(*(array[-1:] for array in arrays)), results[-1:], typical):
        message = f"the host's function `{call.function}` gives a row another value alone than among other rows"
        hint = "it is called on blocks of rows and on new rows, so each result must come from its own row"
        raise ResidqlError(message, hint, call.span)
    return checked(call, data, inputs)


def _agree(first: Floats, second: Floats, typical: float) -> bool:
    """Up to the rounding of single precision, in which a host may well compute."""
    return bool(np.allclose(first, second, rtol=1e-4, atol=1e-6 * typical, equal_nan=True))


def vetted(step: Step, call: Expr, extent: Extent) -> Step:
    """A host's transform with its direction, once its inverse is seen to undo it over the fitted range."""
    values = np.linspace(extent.low, extent.high, 9)
    moved = step.forward(values)
    finite = np.isfinite(moved)
    if not _agree(step.inverse(moved[finite]), values[finite], extent.high - extent.low):
        message = f"the host's inverse of `{text_of(call)}` does not undo it from {extent.low:g} to {extent.high:g}"
        raise ResidqlError(message, "a `Transform` must be monotone, with its own inverse", call.span)
    return step._replace(increasing=bool(moved[-1] >= moved[0]))


def _slope(forward: Map, values: Floats) -> Floats:
    step = 1e-6 * np.where(values == 0, 1, np.abs(values))
    return (forward(values + step) - forward(values - step)) / (2 * step)
