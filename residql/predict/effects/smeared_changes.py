"""What the delta method leaves out of a change in a smeared mean.

A learned spread is held level past the fitted rows, which keeps means tame. But a change may move many rows there at
once, and if the trend goes on, its effect is misjudged. So the gradient is that of the trend going on, and what this
would add to the change counts as one more standard error. scripts/simulations/questions.py measures the coverage.
"""

from dataclasses import replace

import numpy as np

from residql.engine.arrays import Floats
from residql.predict.predictor import Predictor
from residql.search.spread_model import Curve, SpreadTerm


def continued(predictor: Predictor) -> Predictor | None:
    """With each curve of its spread carried on for half its width each way; None if it has no such curve."""
    smearing = predictor.smearing
    if smearing is None or not any(
        isinstance(part, Curve) and part.slopes.any() for part in smearing.spread.learned.parts
    ):
        return None
    learned = smearing.spread.learned
    low, high = learned.bounds
    learned = learned._replace(
        parts=tuple(map(_continued, learned.parts)), bounds=(low - (high - low) / 2, high + (high - low) / 2)
    )
    return replace(predictor, smearing=smearing._replace(spread=smearing.spread._replace(learned=learned)))


def _continued(part: SpreadTerm) -> SpreadTerm:
    """At its average slope, since a wiggle at one end says little. A product stays as it is, or it would run away."""
    if not isinstance(part, Curve):
        return part
    reach, rise = (part.knots[-1] - part.knots[0]) / 2, (part.basis[:, -1] - part.basis[:, 0]) / 2
    knots = np.concatenate([[part.knots[0] - reach], part.knots, [part.knots[-1] + reach]])
    return part._replace(
        knots=knots, basis=np.column_stack([part.basis[:, 0] - rise, part.basis, part.basis[:, -1] + rise])
    )


def limits_of_change(predictor: Predictor, change: Floats, reach: Floats) -> tuple[Floats, Floats]:
    """After smearing a log, a change's error grows with its size, so its interval leans away from zero.

    The lean is that of an interval on the log scale, fading out as the interval comes to reach zero.
    """
    lean = np.zeros_like(change)
    if predictor.smearing and predictor.smeared.log:
        share = np.divide(reach, change, out=np.ones_like(change), where=np.abs(change) > reach)
        lean = reach * share * (1 - share**2) / 2
    return change - reach + lean, change + reach + lean
