"""A row with unusual predictors that pulls the fit toward itself."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from residql.diagnose.finding import Finding
from residql.diagnose.inquiry import Inquiry, side_effect
from residql.diagnose.phrases import columns_of, percent, sentence
from residql.diagnose.thresholds import CLEAR, COOKS_DISTANCE, ENOUGH_DF
from residql.engine.arrays import Floats, Integers
from residql.engine.influence import largest
from residql.syntax.expressions import Expr
from residql.words import number

_METHOD = "Cook's distance"
_DECIDES_ALONE = 0.98  # leverage
_REMOTE = 4  # times the mean leverage
_MOST_LISTED = 10
_HARDLY = "the coefficients hardly move"


def impact_of(rows: Sequence[int]) -> str:
    return f"impact rows {', '.join(map(str, sorted(rows)))}"


def _change_without(inquiry: Inquiry, positions: Integers) -> tuple[Floats, float]:
    """In the coefficients and in the sum of squares, over all the fitted rows and with the weights held fixed."""
    influence = inquiry.subject.fitted.influence
    basis, residual = influence.basis[positions], influence.residual[positions]
    score = basis.T @ inquiry.model.method.score(residual)
    shift: Floats = np.linalg.lstsq(np.eye(basis.shape[1]) - basis.T @ basis, score, rcond=1e-13)[0].astype(float)
    return -shift, float(residual @ residual + score @ shift)


def effect_of_leaving_out(inquiry: Inquiry, positions: Integers) -> str:
    return f"Without {'it' if len(positions) == 1 else 'them'} {', and '.join(_changes(inquiry, positions))}."


def changes_the_fit(inquiry: Inquiry, positions: Integers) -> bool:
    return _changes(inquiry, positions) != [_HARDLY]


def _changes(inquiry: Inquiry, positions: Integers) -> list[str]:
    model = inquiry.model
    shift, squares = _change_without(inquiry, positions)
    changes = model.to_terms @ (model.estimate.solved.solution.inverse_root @ shift)
    moves = np.nan_to_num(np.abs(changes) / model.covariance.standard_errors(np.nan_to_num(model.to_terms)))
    if model.recipe.intercept and len(moves) > 1:
        moves[0] = 0
    at = int(np.argmax(moves))
    now = float(model.to_terms[at] @ model.coefficients)
    parts = [_HARDLY]
    if moves[at] >= 0.25:
        parts = [
            f"the coefficient of {model.recipe.names[at]} goes from {number(now, 3)} to {number(now + changes[at], 3)}"
        ]
    if (df := model.df_residual - len(positions)) >= 1:
        shrinks = 1 - np.sqrt(max(model.estimate.sse - squares, 0) / df / (model.estimate.sse / model.df_residual))
        parts += [f"prediction intervals are {percent(shrinks)} narrower"] if shrinks >= 0.05 else []
    return parts


def pivots(inquiry: Inquiry) -> Integers:
    """Rows that disagree with the rest because their predictors are unusual, and that move the fit a long way."""
    model, peeled = inquiry.model, inquiry.evidence.peeled
    leverage, width = inquiry.subject.fitted.influence.leverage, len(inquiry.subject.x)
    remote = leverage[peeled.positions] > min(max(_REMOTE * width / model.n, 0.05), 0.6)
    positions = peeled.positions[remote & (peeled.p_values < CLEAR["outliers"])]
    if not len(positions):
        return positions
    unusual = np.array(
        [max((_remoteness(p.ordered, p.values[at]) for p in inquiry.subject.numbers), default=0) for at in positions]
    )
    positions = positions[unusual > 1]
    return positions if len(positions) and _joint_distance(inquiry, positions) > COOKS_DISTANCE else positions[:0]


def _remoteness(ordered: Floats, value: float) -> float:
    """How far a value lies beyond the middle 80% of its column, in widths of that middle."""
    low, high = ordered[len(ordered) // 10], ordered[-1 - len(ordered) // 10]
    return float(max(value - high, low - value) / (high - low)) if high > low else float(value != high) * np.inf


def _joint_distance(inquiry: Inquiry, positions: Integers) -> float:
    shift = _change_without(inquiry, positions)[0]
    return float(shift @ shift) / (len(shift) * inquiry.model.sigma**2)


def _unusual(inquiry: Inquiry, at: int) -> tuple[str, tuple[str, ...]]:
    """A phrase for a row's most unusual predictor, and its columns."""
    numbers = inquiry.subject.numbers
    odd = max(numbers, key=lambda predictor: abs(predictor.standard[at]), default=None)
    if odd is None or (abs(odd.standard[at]) < 2 and len(inquiry.subject.predictors) > 1):
        return "an unusual mix of predictors", ()
    return f"an unusual {odd.name} ({odd.spelled_at(at)})", columns_of(odd)


def judge(inquiry: Inquiry, against: Sequence[Expr]) -> Finding:
    subject, evidence = inquiry.subject, inquiry.evidence
    influence = subject.fitted.influence
    distances = np.nan_to_num(influence.cooks_distance)
    if inquiry.model.method.answers.get("outliers"):
        distances *= np.nan_to_num(inquiry.model.method.score(influence.residual) / influence.residual) ** 2
    worst = float(distances.max())
    finding = Finding("influence", "ok", "No row decides the fit.", _METHOD, worst, None, worst)

    def about(positions: Integers) -> tuple[Finding, str]:
        rows, (unusual, columns) = inquiry.rows(positions[:_MOST_LISTED]), _unusual(inquiry, positions[0])
        opening = f"{sentence(inquiry.named(positions))} {'has' if len(positions) == 1 else 'have'} {unusual}"
        return replace(finding, rows=rows, variables=columns, fix=impact_of(rows)), opening

    if len(positions := pivots(inquiry)):
        found, opening = about(positions)
        pulls = "pulls the fit toward itself" if len(positions) == 1 else "pull the fit toward themselves"
        message = f"{opening} and {pulls}. {effect_of_leaving_out(inquiry, positions)} Look for a mistake in the data."
        size = _joint_distance(inquiry, positions)
        return replace(found, verdict="problem", message=message, statistic=size, effect=size)
    alone = np.flatnonzero(influence.leverage > _DECIDES_ALONE)
    lone_level = np.zeros(len(subject.rows), dtype=bool)
    for predictor in subject.predictors if len(alone) else ():
        if predictor.levels or set(predictor.ordered[[0, -1]]) == {0, 1}:
            lone_level |= np.bincount(predictor.codes)[predictor.codes] <= 2
    if len(positions := alone[~lone_level[alone]]) and subject.numbers and inquiry.model.df_residual >= 8:
        found, opening = about(positions)
        message = (
            f"{opening}, so the fit must pass through it. A slope rests on that alone, and no other row can check it."
        )
        leverage = float(influence.leverage[positions].max())
        return replace(
            found, verdict="problem", message=message, method="leverage", statistic=leverage, effect=leverage
        )
    if worst > COOKS_DISTANCE:
        positions = largest(np.where(distances > COOKS_DISTANCE, distances, np.nan), _MOST_LISTED)
        found, opening = about(positions)
        moves = f"{sentence(inquiry.named(positions))} {'moves' if len(positions) == 1 else 'move'} the fit a long way"
        peeled = evidence.peeled.positions[evidence.peeled.p_values < CLEAR["outliers"]]
        outlying = np.isin(positions, peeled) & bool(inquiry.first_problem("outliers"))
        if outlying.all():
            return side_effect(found, moves, "outliers")
        if cause := inquiry.first_problem("linearity", "interaction", "variance"):
            return side_effect(found, moves, *(["outliers"] if outlying.any() else []), cause)
        them = "it" if len(positions) == 1 else "them"
        message = f"{opening}, and much rests on {them}. {effect_of_leaving_out(inquiry, positions)}"
        return replace(found, verdict="unclear", message=message)
    if len(alone):
        message = f"The fit must pass through {inquiry.named(alone)}, so a mistake there would not show."
        return replace(finding, verdict="note", message=message, rows=inquiry.rows(alone[:_MOST_LISTED]))
    if evidence.raw.df < ENOUGH_DF:  # among so few rows, some row always counts for much
        return inquiry.nothing(finding, enough=8)
    if worst > COOKS_DISTANCE / 2 and not inquiry.first_problem("outliers", "linearity", "interaction", "variance"):
        positions = largest(distances, 1)
        message = (
            f"{sentence(inquiry.named(positions))} moves the fit most. {effect_of_leaving_out(inquiry, positions)}"
        )
        return replace(about(positions)[0], verdict="note", message=message)
    return finding
