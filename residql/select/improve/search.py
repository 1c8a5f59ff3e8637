"""Climbs from a model to the best draft on each promising scale, one change at a time."""

import math
from collections import Counter

from residql.select.improve.judge import Judge, Trial
from residql.select.improve.screen import Move, Screen

_ROUNDS = 30
_WORTH_FITTING = -2.0  # a guessed gain
_LEAST_GAIN = 0.3
_TRIES_A_CHOICE, _MISSES_A_ROUND = 2, 6
_HOPE, _CONTENDS, _MASKING = 1.5, 15.0, 0.4
# A far scale is searched only if the second of its pair is not behind the first, since the likelihood has one peak.
_BEYOND = {"reciprocal": ("root", "log"), "cube root": ("plain", "root"), "square": ("root", "plain")}


def climb(judge: Judge, trial: Trial, to_beat: float = math.inf) -> Trial:
    """Gives up once the changes in view could not bring its standing near `to_beat`."""
    for _ in range(_ROUNDS):
        before, screen = trial, Screen(judge, trial)
        moves = screen.moves()
        if to_beat < math.inf and judge.standing(trial) - _in_view(judge, moves) > to_beat + _CONTENDS:
            break
        trial = _after_round(judge, trial, moves)
        if trial is before and (trial := _after_round(judge, trial, screen.tuned_moves(moves))) is before:
            break
    return trial


def _in_view(judge: Judge, moves: list[Move]) -> float:
    """A generous guess at what all these moves could gain together. Large faults mask each other without limit."""
    best = {move.group: move for move in reversed(moves) if move.gain > 0}.values()
    masking = sum(move.gain for move in best if move.kind != "spread") > _MASKING * judge.weight * judge.bench.n
    return math.inf if masking else _HOPE * sum(move.gain for move in best)


def _after_round(judge: Judge, trial: Trial, moves: list[Move]) -> Trial:
    tries: Counter[object] = Counter()
    misses, largest = 0, 0.0
    for move in moves:
        # Beside a large fault a small one may be only its shadow, so it waits for the next round.
        if misses >= _MISSES_A_ROUND or move.gain <= max(_WORTH_FITTING, largest / 4 - 5):
            break
        tries[move.group] += 1
        draft = move.applied(trial.draft, judge.space) if tries[move.group] <= _TRIES_A_CHOICE else None
        if draft is None or draft == trial.draft:
            continue
        tried = judge.trial(draft, trial)
        if tried and tried.score < trial.score - _LEAST_GAIN:
            trial, largest = tried, max(largest, move.gain)
            tries[move.group] = _TRIES_A_CHOICE
        else:
            misses += 1
    return trial


def as_it_stands(judge: Judge) -> Trial:
    """The model's own mean, with whatever variance model suits it: what a new mean has to beat."""
    trial = judge.start
    for _ in range(_ROUNDS):
        before, moves = trial, sorted(Screen(judge, trial).spreads(), key=lambda move: -move.gain)
        trial = _after_round(judge, trial, moves)
        if trial is before:
            break
    return trial


def best_on_each_scale(judge: Judge) -> list[Trial]:
    """The best first."""
    space = judge.space
    kinds = [scale.kind if scale.transform.bends else "plain" for scale in space.scales]
    starts = {
        at: judge.trial(space.start._replace(scale=at), None) for at, kind in enumerate(kinds) if kind not in _BEYOND
    }
    near = sorted((at for at in starts if starts[at]), key=lambda at: judge.standing(starts[at] or judge.start))
    standings: dict[str, float] = {}
    found = []
    for at in [*near, *(at for at in range(len(kinds)) if at not in starts)]:
        worse, better = _BEYOND.get(kinds[at], ("", ""))
        if standings.get(better, -math.inf) > standings.get(worse, math.inf) + 2:
            continue
        if start := judge.trial(space.start._replace(scale=at), None):
            found.append(climb(judge, start, min(standings.values(), default=math.inf)))
            standings[kinds[at]] = judge.standing(found[-1])
    best = min(found, key=judge.standing)
    found = sorted((_or_as(judge, trial, best) for trial in found), key=judge.standing)
    return [_or_by_interaction(judge, _or_mean_first(judge, found[0])), *found[1:]]


def _or_as(judge: Judge, trial: Trial, best: Trial) -> Trial:
    """What was found on one scale may do as well on another, where a fan hid it."""
    borrowed = judge.trial(best.draft._replace(scale=trial.draft.scale), None)
    if borrowed is None or borrowed.score >= trial.score:
        return trial
    return climb(judge, borrowed, judge.standing(best))


def _or_mean_first(judge: Judge, best: Trial) -> Trial:
    """A curve that one group alone follows looks like a wide spread there, and hides once those rows weigh less."""
    spreads = (each.spreads[at].kind for each, at in zip(judge.space.predictors, best.draft.spreads, strict=True))
    even = judge.trial(best.draft.evenly_spread, best) if "levels" in spreads else None
    if even is None:
        return best
    for _ in range(2):  # the curve, and then its interaction
        even = _after_round(judge, even, [move for move in Screen(judge, even).moves() if move.kind != "spread"])
    return min(best, climb(judge, even, judge.standing(best)), key=judge.standing)


def _or_by_interaction(judge: Judge, best: Trial) -> Trial:
    """Curves can stand in for an interaction, and once they are in it looks dear. So it gets one turn to go first."""
    start = judge.trial(judge.space.start._replace(scale=best.draft.scale), None)
    if start is None or not any(best.draft.forms):
        return best
    move = max(Screen(judge, start).crosses(), key=lambda move: move.gain, default=None)
    if move is None or move.gain < 0 or move.cross in best.draft.crosses:
        return best
    other = climb(judge, _after_round(judge, start, [move]), judge.standing(best))
    return min(best, other, key=judge.standing)


def reconsidered(judge: Judge, trials: list[Trial], most: int) -> list[Trial]:
    """Another judge's best few, climbed again under this one. The model's own scale always has its turn."""
    chosen = [trial for at, trial in enumerate(trials) if at < most or not trial.draft.scale]
    starts = [judge.trial(trial.draft, trial) for trial in chosen]
    found: list[Trial] = []
    for start in sorted(filter(None, starts), key=judge.standing):
        found.append(climb(judge, start, min(map(judge.standing, found), default=math.inf)))
    return sorted(found, key=judge.standing) or [judge.start]
