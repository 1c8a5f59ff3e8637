"""Scores candidates: the deviance of rows left out, plus the price of every change. Lower is better.

Each row is predicted from the others, so a term that only serves to reach a far row gains nothing.
"""

import math
from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats, Mask
from residql.search.auxiliary import Auxiliary, Whitener
from residql.search.candidates import Candidate, Candidates, MainEffect
from residql.search.forms import Form
from residql.search.scales import Scale

# Evidence grows with the rows only up to about this many, so that a change must be large as well as real.
_CONVINCING_ROWS = 1500
COLUMN_PRICE = 2.5
_FEW_COLUMNS, _GROWING_PRICE = 4, 0.25  # times the square of any more that are added, so each must earn more
_PRODUCT_PRICE = 7.0
_CURVED_PRODUCT_PRICE = 3.0
_CLUTTER_PRICE = 6.0  # for each curve or product that is there already
_LOG_LOG_REBATE = 3.5
_RUNAWAY_PRICE = 4.0
_STEEP = 0.3  # the tail that any predictor is taken to have, under a power that outgrows a square
_ROWS_A_COLUMN, _CROWDING_PRICE = 3.5, 8.0
_FAR = 3.0  # in SDs, past which an error counts by its log
_ITERATIONS = 8


class Scored(NamedTuple):
    candidate: Candidate
    fit: Auxiliary
    places: dict[object, slice]  # of each of `Candidates.blocks`, among the fit's columns
    linear: Floats
    left_out: Floats  # each row's linear predictor, from the other rows
    unexplained: float  # the fitted rows' own sum of squares, or deviance
    deviance: float  # on its own scale
    score: float  # compares with others on the same scale


def robust_deviance(squares: Floats, far: float = _FAR) -> tuple[float, float]:
    """The deviance and variance of errors that are normal in the middle, with tails so long that no one row decides."""
    variance, far = max(squares.sum() / len(squares), 1e-300), far**2
    for _ in range(50):
        if not (beyond := squares[squares > far * variance]).size:
            break
        inner = squares[squares <= far * variance].sum() / max(len(squares) - far * len(beyond), len(squares) / 2)
        if inner > 0.999 * variance:
            break
        variance = max(inner, 1e-300)
    beyond = squares[squares > far * variance] / variance
    loss = np.minimum(squares, far * variance).sum() / variance + far * np.log(beyond / far).sum()
    return len(squares) * math.log(variance) + float(loss), variance


class Scorer:
    """Fits and scores on the `keep` rows."""

    def __init__(self, candidates: Candidates, keep: Mask, whitener: Whitener | None = None) -> None:
        self.candidates, self.cases, self.keep, self._whitener = candidates, candidates.cases, keep, whitener
        cases, model = self.cases, candidates.model
        weights = model.weights(cases.block)
        self.prior = np.ones(len(cases.rows)) if weights is None else np.sqrt(weights)
        self.root_weights = np.ones(len(cases.rows)) if cases.root_weights is None else cases.root_weights
        self._offset = cases.fitted.design.offset
        self._own: tuple[int, int, int] | None = None
        self._unchanged: dict[float, float] = {}  # the runaway of the model's own forms, by a scale's growth
        self._reformed: dict[tuple[str, Form], float] = {}  # what another form adds to it, on each scale
        self._fitted = 0  # the model's own coefficients and levels
        start = self(candidates.start)
        assert start is not None
        self._own, self._fitted = _size(start.fit), start.fit.size - start.fit.df
        self.start = start._replace(score=self.weight * start.deviance + self.price(candidates.start, 0))

    @property
    def weight(self) -> float:
        """What a unit of deviance counts for. With few rows to spare, a deviance overstates the evidence."""
        n = self.cases.size
        return max(n - self._fitted - 1, 1) / math.hypot(n, n * n * self.cases.information / _CONVINCING_ROWS)

    def price(self, candidate: Candidate, added: int) -> float:
        """Of the changes, and of `added` columns. The best of many choices gains `2 log(choices)` by chance."""
        scale, forms, effects, size = candidate.scale, candidate.forms, self.candidates.effects, self.cases.size
        changed = [at for at, effect in enumerate(effects) if forms[at] is not effect.own]
        logs = self._logs_together(candidate, changed)
        total = scale.price + scale.share * size * self.weight + sum(forms[at].price for at in changed)
        total += max(2 * math.log(max(len(forms), 1) / 3), 0) * (len(changed) - logs)
        total -= _LOG_LOG_REBATE * max(logs - 1, 0)
        for product in candidate.products:
            curves = (own for own in self.candidates.factors(candidate, product) if own.straight)
            total += _PRODUCT_PRICE + 2 * math.log(len(forms) * (len(forms) - 1) / 6)
            total += _CURVED_PRODUCT_PRICE * sum(len(own.columns) - 1 for own in curves)
        crossed = (forms[at] for pair in self.candidates.own_pairs for at in pair)
        total += _CURVED_PRODUCT_PRICE * sum(len(form.columns) - 1 for form in crossed if form.kind == "spline")
        clutter = len(candidate.products) + sum(forms[at].kind not in ("line", "log", "root") for at in changed)
        transforms = scale.kind not in ("own", "plain", "poisson")  # and yet leaves something to be mended
        total += _CLUTTER_PRICE * (clutter * (clutter - 1) + (transforms and clutter > 0)) / 2
        own = self._own[0] if self._own else 0
        crowding = max(own + added - max(own, int((size + 0.5) / _ROWS_A_COLUMN)), 0)
        # On the model's own scale its terms are the user's choice, so to drop one earns nothing.
        total += COLUMN_PRICE * (max(added, 0) if scale.kind == "own" else added) + _CROWDING_PRICE * crowding
        return (
            total
            + _GROWING_PRICE * max(added - _FEW_COLUMNS, 0) ** 2
            + _RUNAWAY_PRICE * self._runaway(candidate, changed)
        )

    def _runaway(self, candidate: Candidate, changed: list[int]) -> float:
        """How badly it could miss at a remote row: each predictor's tail, by how fast the mean grows along it."""
        scale, forms, effects = candidate.scale, candidate.forms, self.candidates.effects
        rate = scale.growth(1.0)

        def along(effect: MainEffect, form: Form) -> float:
            # On the model's own scale a tamer form must still fit better.
            growth = max(form.growth, effect.own.growth * (scale.kind == "own"))
            steep = _STEEP * max(rate * form.growth - 2, 0) * (form.growth > 1)
            return effect.tail * max(rate * growth - 1, 0) + form.steepness + steep

        if rate not in self._unchanged:
            self._unchanged[rate] = sum(along(effect, effect.own) for effect in effects)
        total = self._unchanged[rate]
        for at in changed:
            if (key := (scale.kind, forms[at])) not in self._reformed:
                self._reformed[key] = along(effects[at], forms[at]) - along(effects[at], effects[at].own)
            total += self._reformed[key]
        crossed = (at for product in candidate.products for at in product[:2])
        return total + sum(effects[at].tail * min(forms[at].growth, 1) for at in crossed)

    def _logs_together(self, candidate: Candidate, changed: list[int]) -> int:
        """The logs that go with a log response as one idea: all of a power law's, or else those that tame a tail."""
        if not candidate.scale.multiplies:
            return 0
        effects = self.candidates.effects
        logged = [at for at in changed if candidate.forms[at].kind == "log" and effects[at].is_measurement]
        untouched = (own for at, own in enumerate(effects) if at not in changed and own.own.is_bare)
        power_law = not any(own.is_measurement for own in untouched)
        return sum(power_law or effects[at].is_skewed for at in logged)

    def added(self, scored: Scored) -> int:
        return scored.fit.solution.rank - self._own[0] if self._own else 0

    def __call__(
        self, candidate: Candidate, near: Scored | None = None, sd: Floats | None = None, without: Mask | None = None
    ) -> Scored | None:
        """None if these rows cannot support the candidate. `near` is a like one on the same scale.

        `sd` gives the rows relative SDs, and `without` leaves some out of the fit.
        """
        cases, scale, blocks = self.cases, candidate.scale, self.candidates.blocks(candidate)
        stops = np.cumsum([len(block) for block in blocks.values()]).tolist()
        places = {key: slice(stop - len(block), stop) for (key, block), stop in zip(blocks.items(), stops, strict=True)}
        columns = cases.weighted(np.concatenate([np.empty((0, len(cases.rows))), *blocks.values()]))
        y, family = scale.transform.forward(cases.response), scale.family
        keep, linear = (
            self.keep if without is None else self.keep & ~without,
            near.linear if near else self._first_guess(scale, y),
        )
        for _ in range(_ITERATIONS):
            root = self.prior if sd is None else self.prior / sd
            precision = root if (own := family.root_weights(linear)) is None else root * own
            working = y if family.is_normal else linear + family.working_residual(y, linear)
            relative = self.root_weights / precision
            response = cases.weighted(working - self._offset)
            uneven = None if (relative == 1).all() else relative
            fit = Auxiliary(columns, response, keep, uneven, self._whitener, cases.effects)
            before, linear = linear, working - (response - fit.explained) / self.root_weights
            if not np.isfinite(linear).all():
                return None
            if family.is_normal or np.sum((precision * (linear - before))[keep] ** 2) < 0.1 * fit.sigma**2:
                break
        errors, unexplained = fit.left_out, fit.sse
        if not family.is_normal:
            own = np.sign(working - linear) * np.sqrt(np.maximum(family.deviance(y, linear), 0)) * root
            own = (self._whitener(own, keep) if self._whitener else own) * fit.free
            # To first order, a row left out adds twice its leverage times its squared Pearson residual.
            errors = np.sqrt(own**2 + np.maximum(fit.left_out**2 - fit.residual**2, 0))
            unexplained = float(own[keep] @ own[keep])
        # Rounding error is no evidence: designs that fit exactly all score alike.
        floor = (1e-9 * np.std(y * root) + 1e-14 * np.abs(y * root).mean()) ** 2
        squares = errors[keep] ** 2 + floor
        deviance = float(squares.sum()) if cases.is_binary else robust_deviance(squares)[0]
        rank, idle, pinned = _size(fit)
        if (
            self._own
            and without is None
            and (idle > self._own[1] or pinned > self._own[2] or rank > max(self._own[0], cases.size - 2))
        ):
            return None
        if self._own and not math.isfinite(deviance):
            return None
        score = self.weight * deviance + self.price(candidate, rank - self._own[0] if self._own else 0)
        left_out = working - fit.left_out / precision
        return Scored(candidate, fit, places, linear, left_out, unexplained, deviance, score)

    def _first_guess(self, scale: Scale, y: Floats) -> Floats:
        if scale.kind == "own":
            return self.cases.fitted.linear
        return scale.family.link.forward((y + y.mean()) / 2)

    def squared_errors(self, scored: Scored, sd: Floats | None = None) -> Floats:
        """Of each row's mean from the other rows, in the response's own units. Rounding error is no evidence."""
        y = self.cases.response
        return (
            (y - self._means(scored, 1 / self.prior if sd is None else sd / self.prior)) ** 2 + 1e-18 * y.var()
        ) * self.prior**2

    def _means(self, scored: Scored, sd: Floats) -> Floats:
        """By smearing, with these relative SDs."""
        scale = scored.candidate.scale
        if not (scale.transform.bends and scale.family.is_normal):
            censored = scale.family.name == "censored"
            return scale.chain.inverse(np.clip(scored.left_out, *scale.family.support) if censored else scored.left_out)
        errors = np.sort(((scale.transform.forward(self.cases.response) - scored.linear) / sd)[scored.fit.keep])
        slices = np.array_split(errors, min(len(errors), 16))
        return sum(scale.chain.inverse(scored.left_out + sd * own.mean()) * len(own) for own in slices) / len(errors)  # type: ignore[return-value]


def _size(fit: Auxiliary) -> tuple[int, int, int]:
    """The rank, the columns that repeat others, and the rows that the fit must pass through."""
    return fit.solution.rank, len(fit.columns) - fit.solution.rank, int(np.count_nonzero(~fit.free))
