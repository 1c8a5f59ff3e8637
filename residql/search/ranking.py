"""Finds the best candidate on each scale of the response, and ranks them."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats
from residql.engine.influence import largest
from residql.search.candidates import Candidate
from residql.search.climb import SHORTLIST, climb
from residql.search.scoring import Scored, Scorer, robust_deviance
from residql.search.significance import CLEAR
from residql.search.spread import find_spread

AS_GOOD = 1.02  # a ratio of held-out errors that is no worse to speak of
_WIDE = 100  # predictors, among so many of which a few curves cannot change which scale is likeliest
_VARIANCE_PRICE = 5.0
_RUNS_AWAY = 1.12  # the same, with the highest rows predicted from the lower ones alone
_RMSE_SHARE = 0.2  # of the score; the rest weighs each row by its own spread
_SHAPE_WEIGHT = 1.4  # of the root of the deviance by which a scale's likelihood falls short


class Finalist(NamedTuple):
    candidate: Candidate
    score: float  # less that of the model as it stands; lower is better
    worse: bool  # whether its means miss the rows left out by more than those of the model as it stands


def _best_on_each_scale(scorer: Scorer) -> Iterator[Scored]:
    """On a new scale, logs and roots are tried before any curve. An odd scale must be the likeliest from the start."""
    yield (best := climb(scorer, scorer.start))
    if best.unexplained < 1e-20 * scorer.start.unexplained:  # nothing can improve on an exact fit
        return
    candidates, y = scorer.candidates, scorer.cases.response[scorer.keep]
    starts = list(filter(None, (scorer(candidates.start._replace(scale=scale)) for scale in candidates.scales[1:])))
    likeliest = min([scorer.start, *starts], key=lambda own: own.deviance - 2 * own.candidate.scale.log_jacobian(y))
    for start in starts:
        scale = start.candidate.scale
        if (scale.is_odd or len(candidates.effects) > _WIDE) and start is not likeliest:
            continue
        if scale.multiplies and len(candidates.effects) <= SHORTLIST:  # correlated predictors take logs together
            logs = (next((form for form in own.forms if form.kind == "log"), own.own) for own in candidates.effects)
            logged = scorer(start.candidate._replace(forms=tuple(logs)), start)
            start = logged if logged and logged.score < start.score else start
        plain = climb(scorer, start, plain=True)
        yield plain if scale.is_odd else climb(scorer, plain)


def ranked(scorer: Scorer) -> list[Finalist]:
    """The best first, with the model as it stands among them.

    Scales meet on the errors of their means, in the response's own units, since a likelihood would bend a straight mean
    merely to cure a fan or a skew. The likelihood adds only a root of its evidence, which settles the close cases.
    """
    found = {own.candidate: own for own in (scorer.start, *_best_on_each_scale(scorer))}
    scored, keep = list(found.values()), scorer.keep
    if not scorer.cases.model.family.is_normal:  # there is one scale, and the family sets the spread
        return sorted(
            (Finalist(own.candidate, own.score - scorer.start.score, False) for own in scored),
            key=lambda own: own.score,
        )
    spreads = [find_spread(scorer.cases, own.fit, gate=CLEAR["variance"], judged=keep).scale for own in scored]
    shortfalls, level, sd = _likelihoods(scorer, scored, spreads)
    # The next remote row is where a model does most harm, and the highest rows stand in for it.
    highest = np.isin(np.arange(len(keep)), largest(np.where(keep, level, -np.inf), max(2, math.isqrt(len(keep)) // 2)))
    scores, errors = [], []
    for own, shortfall, spread in zip(scored, shortfalls, spreads, strict=True):
        squares = scorer.squared_errors(own)
        apart = scorer.squared_errors(scorer(own.candidate, own, without=highest) or own)
        total = squares[keep].sum()
        errors.append((total, total + max((apart - squares)[highest].sum(), 0) / 2))
        weighted, plain = robust_deviance((squares / sd**2)[keep])[0], keep.sum() * np.log(errors[-1][1])
        # Under a fan, least squares misses the precise rows, but a variance model would not.
        if spread is not None and (reweighted := scorer(own.candidate, own, spread)):
            better = robust_deviance((scorer.squared_errors(reweighted, spread) / sd**2)[keep])[0]
            weighted = min(weighted, better + _VARIANCE_PRICE / scorer.weight)
        deviance = (1 - _RMSE_SHARE) * weighted + _RMSE_SHARE * plain
        scores.append(own.score + scorer.weight * (deviance - own.deviance) + _SHAPE_WEIGHT * math.sqrt(shortfall))
    worse = [bool((np.sqrt(np.divide(own, errors[0])) > (AS_GOOD, _RUNS_AWAY)).any()) for own in errors]
    finalists = map(Finalist, found, [0.0, *(float(score - scores[0]) for score in scores[1:])], worse)
    return sorted((own for own in finalists if math.isfinite(own.score)), key=lambda own: (own.worse, own.score))


def _likelihoods(scorer: Scorer, scored: list[Scored], spreads: list[Floats | None]) -> tuple[Floats, Floats, Floats]:
    """How far each falls short of the likeliest; and that one's level and SD of each row, in the response's units."""
    cases, keep = scorer.cases, scorer.keep
    # A variance model could mend an uneven spread instead, but it is more to explain, so it counts by half.
    credits = [
        2 * own.candidate.scale.log_jacobian(cases.response[keep]) + _gain_from(sd, own) / 2
        for sd, own in zip(spreads, scored, strict=True)
    ]
    scores = np.nan_to_num([own.score for own in scored] - scorer.weight * np.array(credits), nan=np.inf)
    best, uneven = scored[at := int(np.argmin(scores))], spreads[at]
    scale = best.candidate.scale
    level = scale.chain.inverse(np.clip(best.linear, *np.quantile(best.linear, [0.05, 0.95])))
    sd = (
        np.sqrt(scale.family.variance(level)) / np.abs(scale.transform.slope(level)) * (1 if uneven is None else uneven)
    )
    # The bound keeps a few rows that are fitted almost exactly from counting for everything.
    return scores - scores[at], scale.chain.inverse(best.linear), np.maximum(sd, np.sqrt(np.mean(sd**2)) / 4)


def _gain_from(sd: Floats | None, scored: Scored) -> float:
    """The deviance that allowing for these relative SDs would save."""
    if sd is None:
        return 0.0
    squares, sd = scored.fit.adjusted[scored.fit.keep] ** 2, sd[scored.fit.keep]
    return max(robust_deviance(squares)[0] - robust_deviance(squares / sd**2)[0] - 2 * float(np.log(sd).sum()), 0.0)
