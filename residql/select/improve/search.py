"""Climbs from a model to the best draft on each promising scale, one change at a time."""

from collections import Counter

from residql.select.improve.judge import Judge, Trial
from residql.select.improve.screen import Screen

_ROUNDS = 30
_WORTH_FITTING = -3.0  # a guessed gain
_LEAST_GAIN = 0.3
_TRIES_A_PREDICTOR, _MISSES_A_ROUND = 3, 8
# A scale is searched only if the second of a pair is not far behind the first, since the likelihood has one peak.
_BEYOND = {"reciprocal": ("root", "log"), "cube root": ("plain", "root"), "square": ("root", "plain")}


def climb(judge: Judge, trial: Trial) -> Trial:
    for _ in range(_ROUNDS):
        before = trial
        moves = [move for move in Screen(judge, trial).moves() if move.gain > _WORTH_FITTING]
        tries: Counter[tuple[object, ...]] = Counter()
        misses, largest = 0, 0.0
        for move in moves:
            # Beside a large fault a small one may be only its shadow, so it waits for the next round.
            if misses >= _MISSES_A_ROUND + 2 * sum(map(bool, trial.draft.spreads)) or move.gain < largest / 4 - 5:
                break
            group = (move.kind, move.predictor, move.cross)
            tries[group] += 1
            draft = move.applied(trial.draft, judge.space) if tries[group] <= _TRIES_A_PREDICTOR else None
            if draft is None or draft == trial.draft:
                continue
            tried = judge.trial(draft, trial)
            if tried and tried.score < trial.score - _LEAST_GAIN:
                trial, largest = tried, max(largest, move.gain)
                tries[group] = _TRIES_A_PREDICTOR
            else:
                misses += 1
        if trial is before:
            break
    return trial


def as_it_stands(judge: Judge) -> Trial:
    """The model's own mean, with whatever variance model suits it: what a new mean has to beat."""
    trial = judge.start
    for _ in range(_ROUNDS):
        moves = [move for move in Screen(judge, trial).spreads() if move.gain > 0]
        best = max(moves, key=lambda move: move.gain, default=None)
        tried = judge.trial(trial.draft.with_spread(best.predictor, best.choice), trial) if best else None
        if not tried or tried.score > trial.score - _LEAST_GAIN:
            break
        trial = tried
    return trial


def best_on_each_scale(judge: Judge) -> list[Trial]:
    """The best first."""
    space = judge.space
    found: dict[str, tuple[float, Trial]] = {}
    for at, scale in enumerate(space.scales):
        worse, better = _BEYOND.get(scale.kind, ("", ""))
        if worse in found and better in found and found[better][0] > found[worse][0] + 2:
            continue
        if start := judge.trial(space.start._replace(scale=at), None):
            best = climb(judge, start)
            found[scale.kind if scale.transform.bends else "plain"] = judge.standing(best), best
    return [trial for _, trial in sorted(found.values(), key=lambda pair: pair[0])]
