"""A few bad rows, a curve and a wrong scale can each explain the same residuals. Here those accounts compete."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from residql.engine.arrays import Floats, Integers, Mask
from residql.search.auxiliary import Auxiliary
from residql.search.mean import Feature, Mean, MeanSearch, spline_columns
from residql.search.rows import Cases, Explanatory
from residql.search.significance import SUGGESTIVE
from residql.search.strays import FAR, NO_ROWS, Strays, peel, remote_among, remoteness, set_apart

_CLEARLY_BETTER = 5.0  # in twice the log likelihood
_CARRIED = 0.4  # of a remote row's miss, that the other rows' curve must account for


class Logs(NamedTuple):
    """Logs, of the response or of predictors, under which some far rows are in line with the rest."""

    of_response: bool
    predictors: tuple[Explanatory, ...]
    positions: Integers
    fit: Auxiliary  # on that scale
    advantage: float  # on the other rows alone, in twice the log likelihood

    @property
    def is_better(self) -> bool:
        return self.advantage > _CLEARLY_BETTER


class Rival(NamedTuple):
    """What an account that fits about as well has in place of the chosen one's features, or of its strays."""

    rows: Integers
    features: tuple[Feature, ...]


class Story(NamedTuple):
    mean: Mean
    strays: Strays
    pivots: Strays  # those of the strays that are remote, and so are never met by bending the fit to them
    apart: Integers = NO_ROWS  # those of the strays that lie beyond a gap
    logs: Logs | None = None
    rival: Rival | None = None


def likeliest_story(cases: Cases, start: Auxiliary, search: MeanSearch) -> Story:
    """Either rows are set aside first and curves sought in the rest, or the other way about."""
    apart = set_apart(cases, start)
    strays = peel(cases, start, apart)
    if len(strays.positions) and not np.ptp(cases.fitted.observed[strays.others(start.keep)]):
        return Story(search(start), Strays(), Strays())  # most rows share one value, and the others are no strays
    logs = _logs_explaining(cases, start, strays)
    if logs and logs.is_better:
        strays = strays.where(~strays.among(logs.positions))
    # A curve can hide a stray that in turn hides the curve.
    nearly = apart[:1][np.abs(start.adjusted[apart[:1]]) > 0.9 * FAR * start.sigma]
    suspects = strays.positions if len(strays.positions) or logs else nearly
    first = _told(cases, start, search(start.keeping(Strays(suspects).others(start.keep))), suspects, logs)
    if not len(strays.positions) and not len(first.strays.positions):
        return first._replace(logs=logs)
    pivots = strays.where(strays.among(apart) & _contradict(cases, start, strays, first.mean, search))
    first = first._replace(strays=pivots.joined(first.strays))
    if len(pivots.positions) < len(suspects):
        rest = start.keeping(pivots.others(start.keep))
        second = _told(cases, rest, search(rest), NO_ROWS, logs)
        second = second._replace(strays=pivots.joined(second.strays))
        first = _likelier(start, first, second)
    return first._replace(pivots=pivots, apart=np.intersect1d(apart, first.strays.positions), logs=logs)


def _likelier(start: Auxiliary, of_rows: Story, of_curves: Story) -> Story:
    lead = _cost(start, of_curves) - _cost(start, of_rows)
    rows = np.setdiff1d(of_rows.strays.positions, of_curves.strays.positions)
    known = {own.predictors for own in of_rows.mean.features}
    features = tuple(own for own in of_curves.mean.features if own.predictors not in known)
    winner = of_rows if lead >= 0 else of_curves
    if abs(lead) > _CLEARLY_BETTER or not len(rows) or not features:
        return winner
    return winner._replace(rival=Rival(NO_ROWS, features) if lead >= 0 else Rival(rows, ()))


def _told(cases: Cases, start: Auxiliary, mean: Mean, suspects: Integers, logs: Logs | None) -> Story:
    strays = peel(cases, mean.fit.keeping(start.keep), suspects)
    return Story(mean, beyond_logs(strays, logs), Strays())


def beyond_logs(strays: Strays, logs: Logs | None) -> Strays:
    """Less those that a clearly better scale brings into line."""
    return strays.where(~strays.among(logs.positions)) if logs and logs.is_better else strays


def _cost(start: Auxiliary, story: Story) -> float:
    """Minus twice the log likelihood, with a price for each row set aside and for each feature."""
    fit = story.mean.fit.keeping(story.strays.others(start.keep))
    features = sum(2 * np.log(own.searched) + np.log(start.size) * own.gain.df for own in story.mean.features)
    return float(start.df * np.log(fit.sse + 1e-14 * start.sse) + _price_of_rows(start, fit) + features)


def _price_of_rows(whole: Auxiliary, rest: Auxiliary) -> float:
    """In twice the log likelihood, of naming the rows that `rest` sets aside and giving each its own mean."""
    count = whole.size - rest.size
    return float(3 * count - 2 * (special.betaln(count + 1, rest.size + 1) + np.log(whole.size + 1)))


def _contradict(cases: Cases, start: Auxiliary, strays: Strays, mean: Mean, search: MeanSearch) -> Mask:
    """Which strays are remote, and neither where the other rows' own curve is heading nor just past its end.

    Any curve could be bent to meet a remote row, so such a row is no evidence of one.
    """
    keep, positions = strays.others(start.keep), strays.positions
    remote = remote_among(cases, keep, positions)
    if not remote.any():
        return remote
    line, blocks = start.keeping(keep), [own.columns for own in mean.features if own.concern == "interaction"]
    for own in cases.numbers:
        if not (far := remoteness(own, keep, positions) > 1).any() or own.distinct < 4:
            continue
        # The outermost of the other rows are left out, so that one more remote row cannot make the curve.
        inner = keep & (own.values > own.values[keep].min()) & (own.values < own.values[keep].max())
        if inner.sum() > len(start.columns) + 8 and search.bend(start.keeping(inner), own).p_value < SUGGESTIVE:
            blocks.append(cases.whitened(spline_columns(own, np.linspace(0, 1, 4), keep)))  # it goes on straight
            remote &= ~far | is_past_a_gap(own, keep, positions[far])
    carried = 1 - line.plus(*blocks).residual[positions] / line.residual[positions]
    return remote & bool(remote.any() and np.median(carried[remote]) < _CARRIED)


def is_past_a_gap(predictor: Explanatory, keep: Mask, positions: Integers) -> bool:
    """Whether these rows all lie beyond the kept ones by nearly half of their range."""
    kept, values = predictor.values[keep], predictor.values[positions]
    return bool(np.maximum(values - kept.max(), kept.min() - values).min() > 0.45 * np.ptp(kept))


def _logs_explaining(cases: Cases, start: Auxiliary, strays: Strays) -> Logs | None:
    """Logs have no free parameter, so they are fitted to the other rows and must then predict the strays."""
    model = cases.model
    if not len(strays.positions) or not model.family.is_normal or not cases.has_constant:
        return None
    keep, y = strays.others(start.keep), cases.fitted.observed
    places = {own: at for own in cases.numbers if (at := cases.own_column(own.expr)) is not None}
    positive = tuple(own for own in places if own.values.min() > 0 and own.distinct > 2)
    remote = tuple(own for own in positive if (remoteness(own, keep, strays.positions) > 1).any())
    options = [(False, remote)] * bool(remote)
    if not model.scale.steps and y.min() > 0:
        options += dict.fromkeys([(True, ()), (True, remote), (True, positive)])

    def fitted(response: Floats, logged: tuple[Explanatory, ...]) -> Auxiliary:
        columns = start.columns.copy()
        for own in logged:
            columns[places[own]] = cases.whitened(np.log(own.values / np.median(own.values)))
        return replace(start, columns=columns, response=cases.whitened(response - np.median(response)), keep=keep)

    plain, found = fitted(y, ()).sse, []
    for of_response, logged in options:
        fit = fitted(np.log(y) * np.exp(np.log(y[keep]).mean()) if of_response else y, logged)
        near = (
            np.abs(fit.adjusted[strays.positions]) < -special.stdtrit(max(fit.df, 1), SUGGESTIVE / model.n) * fit.sigma
        )
        advantage = fit.size * float(np.log(plain / fit.sse))
        if near.any() and advantage > (-2 if near.all() else _CLEARLY_BETTER):
            found.append(Logs(of_response, logged, strays.positions[near], fit, advantage))
    return max(found, key=lambda logs: (logs.is_better, len(logs.positions), logs.advantage), default=None)
