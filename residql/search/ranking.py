"""Finds the best candidate on each scale of the response, and ranks them."""

import math
from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats
from residql.search.candidates import Candidate
from residql.search.climb import climb
from residql.search.scales import Scale
from residql.search.scoring import Scored, Scorer, robust_deviance
from residql.search.significance import CLEAR
from residql.search.spread import find_spread

AS_GOOD = 1.02  # a ratio of held-out errors that is no worse to speak of
_SHAPE_SHARE, _MOST_FOR_SHAPE = 0.3, 12.0
_RMSE_SHARE = 0.2


class Finalist(NamedTuple):
    candidate: Candidate
    score: float  # less that of the model as it stands; lower is better
    error: float  # its RMSE on rows left out, over that of the model as it stands


def best_on(scorer: Scorer, scale: Scale) -> Scored | None:
    """Tries logs and roots before any curve."""
    candidates, best = scorer.candidates, scorer.start
    if scale.kind != "own":
        start = candidates.start._replace(scale=scale)
        starts = [start]
        if scale.multiplies and len(start.forms) < 16:
            logs = (next((form for form in own.forms if form.kind == "log"), own.own) for own in candidates.effects)
            starts.append(start._replace(forms=tuple(logs)))
        if not (scored := [own for own in map(scorer, dict.fromkeys(starts)) if own]):
            return None
        best = climb(scorer, min(scored, key=lambda own: own.score), plain=True)
    return best if scale.is_odd else climb(scorer, best)


def ranked(scorer: Scorer) -> list[Finalist]:
    """The best first, with the model as it stands among them.

    Scales meet on the errors of their means, in the response's own units, since a likelihood would bend a straight mean
    merely to cure a fan or a skew. The likelihood then adds a bounded amount, which settles the close cases.
    """
    cases, keep = scorer.cases, scorer.keep
    found = [scorer.start]
    for scale in scorer.candidates.scales:
        if found[-1].unexplained > 1e-20 * scorer.start.unexplained and (best := best_on(scorer, scale)):
            found.append(best)  # nothing can improve on an exact fit
    found = list({own.candidate: own for own in found}.values())
    y, prices = cases.response, np.array([own.score - scorer.weight * own.deviance for own in found])
    jacobians = np.array([own.candidate.scale.log_jacobian(y[keep]) for own in found])
    spreads = [find_spread(cases, own.fit, gate=CLEAR["variance"], judged=keep).scale for own in found]
    # A variance model could mend an uneven spread instead, but it is more to explain, so it counts by half.
    mended = np.array([_gain_from(sd, own) for sd, own in zip(spreads, found, strict=True)]) / 2
    shapes = np.array([own.score for own in found]) - scorer.weight * (2 * jacobians + mended)
    likeliest = int(np.argmin(shapes := np.nan_to_num(shapes, nan=np.inf)))
    sd = _sd_in_own_units(found[likeliest], spreads[likeliest])
    misses = [(y - scorer.means(own)) * scorer.prior for own in found]
    floor = 1e-18 * np.var(y * scorer.prior)
    deviances = np.array([robust_deviance((own**2 + floor)[keep] / sd[keep] ** 2)[0] for own in misses])
    errors = np.sqrt([np.mean(own[keep] ** 2) + floor for own in misses])
    scores = scorer.weight * ((1 - _RMSE_SHARE) * deviances + _RMSE_SHARE * 2 * keep.sum() * np.log(errors)) + prices
    scores += np.minimum(_SHAPE_SHARE * (shapes - shapes.min()), _MOST_FOR_SHAPE)
    figures = zip(found, (scores - scores[0]).tolist(), (errors / errors[0]).tolist(), strict=True)
    finalists = [Finalist(own.candidate, score, error) for own, score, error in figures]
    usable = [own for at, own in enumerate(finalists) if not at or math.isfinite(own.score + own.error)]
    return sorted(usable, key=lambda own: (own.error > AS_GOOD, own.score))


def _gain_from(sd: Floats | None, scored: Scored) -> float:
    """The deviance that allowing for these relative SDs would save."""
    if sd is None:
        return 0.0
    squares, sd = scored.fit.adjusted[scored.fit.keep] ** 2, sd[scored.fit.keep]
    return max(robust_deviance(squares)[0] - robust_deviance(squares / sd**2)[0] - 2 * float(np.log(sd).sum()), 0.0)


def _sd_in_own_units(scored: Scored, uneven: Floats | None) -> Floats:
    """Bounded below, lest a few rows that are fitted almost exactly count for everything."""
    scale = scored.candidate.scale
    level = scale.chain.inverse(np.clip(scored.linear, *np.quantile(scored.linear, [0.05, 0.95])))
    sd = np.sqrt(scale.family.variance(level)) / np.abs(scale.transform.slope(level))
    sd = sd if uneven is None else sd * uneven
    return np.maximum(sd, np.sqrt(np.mean(sd**2)) / 4)
