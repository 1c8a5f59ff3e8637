"""Functions that turn one column into several, or that stand only among a formula's terms."""

import numpy as np

from residql.engine.quantiles import distinct_values, quantiles
from residql.engine.splines import NaturalSpline
from residql.errors import ResidqlError
from residql.formula.function import Evaluates, Function, TrainingData, whole_number
from residql.syntax.expressions import Call, Expr, walk
from residql.syntax.printer import text_of
from residql.tables.block import Block
from residql.tables.values import Values

_MOST_KNOTS = 100
_SMOOTH_KNOTS = (5, 20)


def _knots_among_distinct(training: TrainingData, count: int) -> np.ndarray:
    """As mgcv places them, so that tied values do not crowd the knots together. Fewer, if the values are."""
    values = distinct_values(training.values)
    return np.quantile(values, np.linspace(0, 1, min(count, len(values))))


def _too_tied(training: TrainingData, hint: str) -> ResidqlError:
    inner = text_of(training.call.arguments[0])
    message = f"`{inner}` has too few distinct values to place the knots of `{text_of(training.call)}`"
    return ResidqlError(message, f"{hint}treat it as categories with `factor({inner})`", training.call.span)


def _learn_spline(training: TrainingData) -> NaturalSpline:
    df = whole_number(training.evaluator, training.call.arguments[1], "a spline's df", 1, _MOST_KNOTS)
    knots = np.unique(quantiles(training.values, training.moments.extent.size, np.linspace(0, 1, df + 1).tolist()))
    if len(knots) <= df and len(knots := _knots_among_distinct(training, df + 1)) <= df:
        raise _too_tied(training, "give a smaller df, or ")
    return NaturalSpline(knots)


def _learn_smooth(training: TrainingData) -> NaturalSpline:
    knots = _knots_among_distinct(training, int(np.clip(training.moments.extent.size // 8, *_SMOOTH_KNOTS)))
    if len(knots) < 3:
        raise _too_tied(training, "")
    return NaturalSpline(knots)


def _spline(evaluator: Evaluates, call: Call, block: Block) -> Values:
    values = evaluator.numbers(call.arguments[0], block)
    spline: NaturalSpline | None = evaluator.state(call)
    return Values("number", spline.basis(values.data) if spline else values.data[:, None], faults=values.faults)


def _season(evaluator: Evaluates, call: Call, block: Block) -> Values:
    time, period, *rest = call.arguments
    values, length = evaluator.numbers(time, block), evaluator.constant(period)
    if length <= 0:
        raise ResidqlError("a season's period must be positive", span=period.span)
    harmonics = whole_number(evaluator, rest[0], "the number of harmonics", 1, _MOST_KNOTS) if rest else 1
    angles = np.outer(np.mod(values.data, length) * (2 * np.pi / length), np.arange(1, harmonics + 1))
    waves = np.stack([np.sin(angles), np.cos(angles)], axis=2).reshape(len(block), 2 * harmonics)
    # sin(pi) is 1e-16, and a column of such dust would be fitted as though it were data.
    waves[np.abs(waves) < 1e-12] = 0
    return Values("number", waves, faults=values.faults)


def _poly(evaluator: Evaluates, call: Call, block: Block) -> Values:
    raise ResidqlError("`poly` lists terms, so it stands only among a formula's terms", span=call.span)


def _offset(evaluator: Evaluates, call: Call, block: Block) -> Values:
    return evaluator.numbers(call.arguments[0], block)._replace(kind="number")


def basis_labels(expr: Expr, width: int) -> list[str]:
    if any(isinstance(node, Call) and node.function == "season" for node in walk(expr)):
        return [f"{wave}{harmonic}" for harmonic in range(1, width // 2 + 1) for wave in ("sin", "cos")]
    return [str(position) for position in range(1, width + 1)]


ALL = (
    Function("poly(x, k)", "The terms x + x^2 + ... + x^k.", "fit medv ~ poly(lstat, 3) on boston", _poly, (2, 2)),
    Function(
        "offset(x)",
        "A term whose coefficient is fixed at 1, such as the log of an exposure.",
        "fit Claims ~ Age + offset(log(Holders)) on insurance using poisson",
        _offset,
    ),
    Function(
        "spline(x, df)",
        "A natural cubic spline with knots at quantiles, straight beyond the data. It spans R's ns(x, df), "
        "unless quantiles tie: then the knots are at quantiles of the distinct values.",
        "fit medv ~ spline(lstat, 4) on boston",
        _spline,
        (2, 2),
        learn=_learn_spline,
    ),
    Function(
        "smooth(x)",
        "A penalised spline whose smoothness is chosen by REML. Several of them make an additive model.",
        "fit medv ~ smooth(lstat) + smooth(rm) on boston",
        _spline,
        learn=_learn_smooth,
    ),
    Function(
        "season(t, period[, k])",
        "k pairs of sines and cosines (1 by default) that repeat every period. A date's period is in days.",
        "fit log(passengers) ~ date + season(date, 365.25, 2) on airpassengers",
        _season,
        (2, 3),
    ),
)
