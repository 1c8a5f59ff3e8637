"""Guesses what each single change to a draft would gain, from the residuals, so that few need be fitted."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from residql.engine.arrays import Floats
from residql.engine.clock import checkpoint
from residql.engine.least_squares import regress
from residql.formula.terms import Term
from residql.select.improve.judge import Judge, Trial
from residql.select.improve.space import COLUMN_PRICE, Cross, Draft, Space

_MOST_CROSSED, _WIDEST_CROSS, _MOST_RESHAPED = 16, 24, 40
_LEFT_OUT_COST = 2.0
_HINT_OF_A_BEND = -2.0


class Move(NamedTuple):
    """Sets one predictor's form or spread to `choice`, or adds or removes `cross`."""

    gain: float
    kind: str
    predictor: int = 0
    choice: int = 0
    cross: Cross | None = None

    @property
    def group(self) -> tuple[str, int, Cross | None]:
        """Moves of one group are alternatives."""
        return self.kind, self.predictor, self.cross

    def applied(self, draft: Draft, space: Space) -> Draft | None:
        if self.kind == "form":
            return space.reformed(draft, self.predictor, self.choice)
        if self.kind == "spread":
            return draft.with_spread(self.predictor, self.choice)
        assert self.cross is not None
        if self.kind == "uncross":
            return draft.without_cross(self.cross) if self.cross in space.removable(draft) else None
        if self.cross not in space.crosses_open(draft, list(self.cross[:2])):
            return None
        return space.crossed(draft, self.cross)


class Screen:
    """Holds a trial's weights fixed, which makes each guess a small projection."""

    def __init__(self, judge: Judge, trial: Trial) -> None:
        self._judge, self._space, self._bench = judge, judge.space, judge.bench
        self._trial, self._draft, found = trial, trial.draft, trial.found
        target = judge.target(trial.draft.scale)
        self._precision, self._trust = target.precision / np.sqrt(found.variance), np.sqrt(found.trust)
        self._x, y = self._white(trial.x[:, found.kept].T), self._white(target.values[None, :])[0]
        solution = regress(self._x.T, y)
        self._kept, self._inverse_root = found.kept[solution.kept], solution.inverse_root
        self._basis = solution.inverse_root.T @ self._x[solution.kept]
        self._projection = solution.projections[:, 0]
        self._residual = y - self._projection @ self._basis
        self._places = {frozenset(term.exprs): slice(term.start, term.stop) for term in trial.recipe.terms}
        self._price = self._space.mean_price(trial.draft)
        self._sse = max(float(solution.sse[0]), 1e-300)

    def moves(self) -> list[Move]:
        """The most promising first."""
        space, draft = self._space, self._draft
        shaped = [at for at, predictor in enumerate(space.predictors) if len(predictor.forms) > 1]
        moves = [move for at in self._likeliest(shaped, _MOST_RESHAPED) for move in self._forms(at, tuned=False)]
        for cross in space.removable(draft):
            lost, width = self._removal([space.cross_term(draft, cross)])
            gain = self._gain(
                draft.without_cross(cross), self._sse + float(np.sum((lost @ self._projection) ** 2)), -width
            )
            moves.append(Move(gain, "uncross", cross=cross))
        return sorted([*moves, *self.crosses(), *self.spreads()], key=lambda move: -move.gain)

    def tuned_moves(self, moves: list[Move]) -> list[Move]:
        """Forms with a constant to tune are many, so they are tried only where `moves` or the draft show a bend."""
        bent = {move.predictor for move in moves if move.kind == "form" and move.gain > _HINT_OF_A_BEND}
        bent |= {at for at, form in enumerate(self._draft.forms) if form}
        return sorted((move for at in sorted(bent) for move in self._forms(at, True)), key=lambda move: -move.gain)

    def _white(self, columns: Floats) -> Floats:
        return self._judge.whiten((columns * self._precision).T).T * self._trust

    def _gain(self, draft: Draft, sse: float, columns: int) -> float:
        fit = self._bench.n * np.log(self._sse / max(sse, 1e-12 * self._sse)) - _LEFT_OUT_COST * columns
        price = self._space.mean_price(draft) - self._price + COLUMN_PRICE * columns
        return float(self._judge.weight * fit - price)

    def _removal(self, terms: Sequence[Term]) -> tuple[Floats, int]:
        """The directions that only these terms give, in terms of the basis, and how many there are."""
        own = np.zeros(self._trial.recipe.width, dtype=bool)
        for term in terms:
            own[self._places.get(frozenset(term), slice(0))] = True
        rows = self._inverse_root[own[self._kept]]
        return (np.linalg.qr(rows.T)[0].T if len(rows) else rows), len(rows)

    def _likeliest(self, predictors: list[int], most: int) -> list[int]:
        """Half for their part in the fit, and half since the residuals follow their square or a product with them."""
        if len(predictors) <= most:
            return predictors

        def strength(at: int) -> float:
            return float(np.sum((self._removal(self._space.terms_with(self._draft, at))[0] @ self._projection) ** 2))

        strongest = sorted(predictors, key=strength)[-most // 2 :]
        hints = self._product_hints(predictors)
        others = sorted(set(predictors) - set(strongest), key=hints.__getitem__)
        return sorted(strongest + others[len(strongest) - most :])

    def _product_hints(self, predictors: list[int]) -> dict[int, float]:
        """The most that each predictor's product with any of them, itself included, explains of the residuals."""
        firsts = (self._space.variables(self._draft, at)[:1] for at in predictors)
        pieces = [self._bench.term_columns(term)[:_WIDEST_CROSS] for term in firsts]
        columns, weights = np.concatenate(pieces), self._precision * self._trust
        pull = (columns * (weights * self._residual)) @ columns.T
        lengths = (columns * weights) ** 2 @ (columns**2).T
        starts = np.cumsum([0, *map(len, pieces[:-1])])
        best = np.maximum.reduceat((pull**2 / (lengths + 1e-300)).max(axis=1), starts)
        return dict(zip(predictors, best.tolist(), strict=True))

    def _exchanges(self, removed: Sequence[Term], options: Sequence[Sequence[Term]]) -> Iterator[tuple[float, int]]:
        """The sum of squares, and the change in width, when each option takes the place of the removed terms."""
        checkpoint()
        lost, width = self._removal(removed)
        keys = [[tuple(map(id, term)) for term in option] for option in options]
        distinct = dict(zip(chain(*keys), chain(*options), strict=True))
        pieces = [self._bench.term_columns(term) for term in distinct.values()]
        stops = accumulate(map(len, pieces))
        places = {key: range(stop - len(own), stop) for key, own, stop in zip(distinct, pieces, stops, strict=True)}
        columns = self._white(np.concatenate(pieces))
        inside, freed = columns @ self._basis.T, lost @ self._projection
        through = inside @ lost.T
        gram = columns @ columns.T
        lengths = gram.diagonal().copy()
        gram += through @ through.T - inside @ inside.T + np.diag(1e-10 * lengths + 1e-300)
        pull, sse = columns @ self._residual + through @ freed, self._sse + float(freed @ freed)
        for option in keys:
            own = [at for key in option for at in places[key]]
            yield sse - _explained(gram, pull, own), len(own) - width

    def _forms(self, predictor: int, tuned: bool) -> list[Move]:
        forms, now = self._space.predictors[predictor].forms, self._draft.forms[predictor]
        choices = [at for at in self._space.forms_open(predictor) if at != now and forms[at].tuned == tuned]
        space, draft = self._space, self._draft
        if not (drafts := [space.reformed(draft, predictor, at) for at in choices]):
            return []
        found = self._exchanges(space.terms_with(draft, predictor), [space.terms_with(d, predictor) for d in drafts])
        return [
            Move(self._gain(revised, *outcome), "form", predictor, at)
            for at, revised, outcome in zip(choices, drafts, found, strict=True)
        ]

    def crosses(self) -> list[Move]:
        space, draft = self._space, self._draft
        among = self._likeliest([at for at, each in enumerate(space.predictors) if each.crosses], _MOST_CROSSED)
        drafts = {cross: space.crossed(draft, cross) for cross in space.crosses_open(draft, among)}
        terms = {
            cross: [space.cross_term(draft, added) for added in revised.crosses[len(draft.crosses) :]]
            for cross, revised in drafts.items()
        }
        moves = []
        for first in among:
            crosses = [c for c in terms if c.predictor == first and sum(map(self._width, terms[c])) <= _WIDEST_CROSS]
            found = self._exchanges([], [terms[cross] for cross in crosses]) if crosses else iter(())
            for cross, outcome in zip(crosses, found, strict=True):
                moves.append(Move(self._gain(drafts[cross], *outcome), "cross", cross=cross))
        return moves

    def _width(self, term: Term) -> int:
        return len(self._bench.term_columns(term[:1])) * len(self._bench.term_columns(term[1:]))

    def spreads(self) -> Iterator[Move]:
        """By one step of scoring: a regression of the working log variance, whose own variance is 2."""
        space, draft, found = self._space, self._draft, self._trial.found
        if self._judge.two_valued:
            return
        working = np.log(found.variance) + found.trust * (found.residual**2 - 1)
        price, inflation = space.spread_price(draft), found.excess_spread
        present = self._spread_basis(draft)
        now = float(np.sum((present @ working) ** 2))
        for at in range(len(space.predictors)):
            basis = self._spread_basis(draft.with_spread(at, 0)) if draft.spreads[at] else present
            explained = basis @ working
            for choice, form in enumerate(space.predictors[at].spreads):
                if choice != draft.spreads[at]:
                    columns = self._bench.columns([(variable,) for variable in form.variables])
                    columns = columns - columns @ basis.T @ basis
                    gram = columns @ columns.T + 1e-9 * np.eye(len(columns))
                    fit = explained @ explained + _explained(gram, columns @ working, list(range(len(columns)))) - now
                    added = space.spread_price(draft.with_spread(at, choice)) - price
                    yield Move(self._judge.weight * float(fit) / 2 - added * inflation, "spread", at, choice)

    def _spread_basis(self, draft: Draft) -> Floats:
        """Orthonormal rows that span a draft's variance model."""
        columns = self._bench.columns([*self._space.own_spread, *self._space.added_spread(draft)])
        return np.linalg.qr(np.vstack([np.ones(self._bench.n), columns]).T)[0].T


def _explained(gram: Floats, pull: Floats, own: list[int]) -> float:
    """The sum of squares that these columns explain, from their products with each other and with the residuals."""
    if len(own) == 1:
        return float(pull[own[0]] ** 2 / gram[own[0], own[0]])
    return float(pull[own] @ lapack.dgesv(gram[own][:, own], pull[own])[2]) if own else 0.0
