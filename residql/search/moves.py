"""The one ranking of the edits that would improve a model. `check` offers the first, and `improve` takes them all."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from residql.engine.lazy import cached
from residql.model.model import Model
from residql.model.spec import ModelSpec
from residql.search.auxiliary import Auxiliary
from residql.search.candidates import Candidate, Candidates
from residql.search.climb import MOST_ADDED, Exchange, Screen, best_of
from residql.search.dependence import Grouped, Serial, find_dependence
from residql.search.edits import adding, power
from residql.search.evidence import Evidence, evidence_of, gather
from residql.search.families import Families
from residql.search.forms import as_variable, curves
from residql.search.order import order_of
from residql.search.ranking import AS_GOOD, Finalist, ranked
from residql.search.rows import Explanatory, once_per_model
from residql.search.scoring import Scorer
from residql.search.significance import CLEAR, SUGGESTIVE
from residql.search.spread import Spread, find_spread
from residql.search.strays import Strays
from residql.syntax.expressions import Binary, Call, Expr

MoveKind = Literal["response", "predictor", "interaction", "variance", "method"]

_ROWS, _ROWS_A_COLUMN = 2500, 4
_ROWS_A_LEVEL = 8  # for each level to have a variance of its own
_SPREAD_RATIO = 1.6  # the least that is worth modelling
# The forms open to a variance model, each with the further share of the log SD that it must follow.
_SPREAD_FORMS = {"line": 0.0, "log": 0.02, "root": 0.05, "square": 0.25}
_MOST_PARAMETERS = 25  # that a mean and its variance model may add between them
_MINOR_DRIVER = 0.2  # of what the chief driver of a spread explains; those below it are left out
_MOST_RHO = 0.85  # nearer 1, forms would be judged by differences between neighbours, and their levels ignored
_SWAYED = 0.75  # strays are set aside if the residual SD is under this share without them


class Move(NamedTuple):
    kind: MoveKind
    spec: ModelSpec
    candidate: Candidate  # the model's own, where the move is outside the catalogues


class Search:
    """Nothing is computed until it is asked for."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence, whole = evidence, evidence.cases
        cases = whole.thinned(max(_ROWS, _ROWS_A_COLUMN * int(whole.x.any(axis=1).sum())))
        keep, whitener = evidence.strays.others(whole.drawn), evidence.base.whitener
        if evidence.logs or evidence.raw.keeping(keep).sigma > _SWAYED * evidence.raw.sigma:
            keep = whole.drawn
        for code in evidence.codes:
            keep = Strays(code.positions).others(keep)
        if cases is not whole:
            keep = keep[np.isin(whole.places, cases.places)]
            group = evidence.dependence.group
            whitener = (
                whitener
                and gather(
                    cases, order_of(cases), cases.predictor(group.expr) if group and group.expr else None
                ).base.whitener
            )
        if cases.model.spec.estimator_name in ("random", "ar1"):  # the evidence is of residuals that it has whitened
            plain = Auxiliary(cases.weighted(cases.fitted.design.x.T), cases.weighted(cases.fitted.design.target), keep)
            whitener = find_dependence(cases, plain, order_of(cases)).whitener
        if isinstance(whitener, Serial | Grouped) and whitener.rho > _MOST_RHO:
            whitener = replace(whitener, rho=_MOST_RHO)
        self._whitener = whitener
        self.cases, self.candidates = cases, Candidates(cases)
        self.scorer = Scorer(self.candidates, keep, whitener)
        self._errors: dict[Candidate, float] = {}
        self.offered: dict[ModelSpec, Move] = {}  # every fix so far

    @cached
    def finalists(self) -> list[Finalist]:
        """The best candidate on each scale, the best first."""
        with np.errstate(all="ignore"):
            return ranked(self.scorer)

    @cached
    def _for_limit(self) -> Move | None:
        """A floor or a cap bends the residuals and narrows their spread, so its cure is theirs too."""
        cure = Families(self._evidence).limit_cure
        return Move("method", cure, self.candidates.start) if cure else None

    @np.errstate(all="ignore")
    def fixes(self, concern: str, among: Sequence[Explanatory] = ()) -> list[Move]:
        """For a fault in these predictors. A better family or scale comes first, whatever the fault."""
        if self._for_limit:
            return [self._for_limit]
        goal, start = self.finalists[0].candidate, self.candidates.start
        found = [self._rescaling(goal)] if goal.scale is not start.scale else []
        goal = next((own for own, _, _ in self.finalists if own.scale is start.scale and own != start), start)
        if concern == "variance":
            found += self._unweighting()
            spread = self._spread_of(goal, among, SUGGESTIVE if goal != start else np.inf)
            # Where the best mean leaves an even spread, the fan was only the mean's fault.
            found += self._spreading(start, spread) if spread or goal == start else self.path(goal, spread=False)[:1]
        elif concern in ("linearity", "interaction") and among:
            found += self._reshaping(goal, concern, among)
        self.offered |= {move.spec: move for move in found if move.candidate != start}
        return found

    @np.errstate(all="ignore")
    def path(self, goal: Candidate, first: Move | None = None, spread: bool = True) -> list[Move]:
        """The moves that lead to `goal`: the scale, then curves and products by their worth, and then the spread."""
        now = start = self.candidates.start
        moves = [self._rescaling(goal)] if goal.scale is not start.scale else [first] if first else []
        if moves:
            now = moves[0].candidate
        curves = [Exchange(0, at, form) for at, form in enumerate(goal.forms) if form is not now.forms[at]]
        curves = [own for own in curves if own.form is not start.forms[own.part]]  # type: ignore[index]
        products = [Exchange(0, product) for product in goal.products if product not in now.products]
        for changes in (curves, products):
            scores = {own: self._score(own.applied(now)) for own in changes if len(changes) > 1}
            for change in sorted(changes, key=lambda own: scores.get(own, 0)):
                if self._error(change.applied(now)) <= AS_GOOD * self._error(now):
                    now = change.applied(now)
                    moves.append(self._move("predictor" if change.form else "interaction", now))
        answered = (sandwich := self.cases.model.sandwich) and "variance" in sandwich.answers
        if (
            spread
            and self._can_spread(now)
            and not (now.spread or answered)
            and (found := self._spread_of(now, (), CLEAR["variance"]))
        ):
            scored = self.scorer(now)
            room = _MOST_PARAMETERS - (self.scorer.added(scored) if scored else 0)
            moves += self._spreading(now, found, room) if found.ratio >= _SPREAD_RATIO else []
        return moves

    @cached
    def _on_every_row(self) -> Scorer:
        drawn = self.cases.drawn
        return (
            self.scorer if np.array_equal(drawn, self.scorer.keep) else Scorer(self.candidates, drawn, self._whitener)
        )

    def _error(self, candidate: Candidate) -> float:
        """The leave-one-out RMSE, strays included: they may not choose a form, but a form may run away at one."""
        if candidate not in self._errors:
            scorer = self._on_every_row
            scored = scorer(candidate)
            self._errors[candidate] = np.sqrt(scorer.squared_errors(scored)[scorer.keep].mean()) if scored else np.inf
        return self._errors[candidate]

    def _can_spread(self, candidate: Candidate) -> bool:
        spec = self.candidates.spec(candidate)
        return spec.estimator_name in (None, "variance") and not (spec.case_weights or spec.absorbed)

    def _score(self, candidate: Candidate) -> float:
        return scored.score if (scored := self.scorer(candidate)) else np.inf

    def _move(self, kind: MoveKind, candidate: Candidate) -> Move:
        return Move(kind, self.candidates.spec(candidate), candidate)

    def _rescaling(self, goal: Candidate) -> Move:
        """Both sides at once: the new scale, with every log or root that stands in for a predictor there.

        The model's worst bend also gets any curve that it still needs, or the move would leave the fault in sight.
        """
        bends = [
            own for own in self._evidence.features if own.concern == "linearity" and own.p_value < CLEAR["linearity"]
        ]
        bent = self.candidates.position(max(bends, key=lambda own: own.share).predictors[0]) if bends else None
        forms = []
        for at, (form, own) in enumerate(zip(goal.forms, self.candidates.start.forms, strict=True)):
            single = form if at == bent else form.straight or form
            forms.append(single if single.kind != "line" or form is single else own)
        rescaled = Candidate(goal.scale, tuple(forms))
        return self._move("response" if goal.scale.family.is_normal else "method", rescaled)

    def _reshaping(self, goal: Candidate, concern: str, among: Sequence[Explanatory]) -> list[Move]:
        """What `goal` does with these predictors; or else the best change to them, even if it does not pay."""
        candidates, scorer, start = self.candidates, self.scorer, self.candidates.start
        positions = [candidates.position(predictor) for predictor in among[: 2 if concern == "interaction" else None]]
        if len(places := [at for at in positions if at is not None]) < len(positions):
            return list(self._bringing_in(concern, among[: len(positions)]))
        curved = start._replace(
            forms=tuple((goal if at in places else start).forms[at] for at in range(len(goal.forms)))
        )
        products = [own for own in goal.products if len({*own[:2]} & {*places}) > (concern == "interaction")]
        if curved != start and not (products and concern == "interaction"):
            return [self._move("predictor", curved)]
        if products and products[0].curved:
            return [
                self._move(
                    "interaction", start.reformed(products[0].first, goal.forms[products[0].first]).crossed(products[0])
                )
            ]
        if products:
            return [self._move("interaction", start.crossed(products[0]))]
        screen, free = Screen(scorer, scorer.start, np.inf), {at for at in places if candidates.effects[at].free}
        if concern == "linearity":
            best = best_of(scorer, scorer.start, screen.forms(places[0], thorough=True))
        else:
            best = best_of(scorer, scorer.start, screen.crossings(*sorted(free))) if len(free) == 2 else None
        if best and scorer.added(best) > MOST_ADDED and best.deviance >= scorer.start.deviance:
            return []  # so many columns must at least predict the rows better
        return [self._move("predictor" if concern == "linearity" else "interaction", best.candidate)] if best else []

    def _bringing_in(self, concern: str, among: Sequence[Explanatory]) -> Iterator[Move]:
        cases = self.cases
        exprs = [as_variable(own.expr) for own in among if own.expr and cases.complete(own.expr)]
        if len(exprs) == len(among):
            fresh = [expr for expr, own in zip(exprs, among, strict=True) if self.candidates.position(own) is None]
            if concern == "linearity":
                yield Move("predictor", adding(cases.model.spec, fresh[0], power(fresh[0], 2)), self.candidates.start)
            else:
                yield Move(
                    "interaction", adding(cases.model.spec, *fresh, Binary(":", *exprs[:2])), self.candidates.start
                )

    def _unweighting(self) -> Iterator[Move]:
        """Without the user's weights, if they are what makes the spread uneven."""
        spec, start, scorer = self.cases.model.spec, self.candidates.start, self.scorer
        plain = spec.weights and scorer(start, scorer.start, scorer.prior)
        if plain and find_spread(self.cases, plain.fit, gate=0, judged=scorer.keep).p_value > CLEAR["variance"]:
            yield Move("variance", replace(spec, weights=None), start)

    def _spread_of(self, candidate: Candidate, among: Sequence[Explanatory], gate: float) -> Spread | None:
        """What is left uneven, beyond any variance model that is there. The fitted value can be no term of one."""
        cases, scorer = self.cases, self.scorer
        modelled = cases.model.spread_recipe and candidate.scale.kind == "own"
        if not (scored := scorer(candidate, sd=scorer.prior / scorer.root_weights if modelled else None)):
            return None
        named = [cases.predictor(own.expr) for own in among if own.expr and cases.complete(own.expr)]
        drivers = named if named and len(named) == len(among) else list(dict.fromkeys([*named, *cases.predictors]))
        drivers = [own for own in drivers if len(own.levels) <= cases.size / _ROWS_A_LEVEL]
        spread = find_spread(cases, scored.fit, drivers, gate, judged=scorer.keep)
        return None if spread.scale is None else spread

    def _spreading(self, candidate: Candidate, spread: Spread | None, room: float = np.inf) -> list[Move]:
        """`using variance(...)`, where the candidate can have it, with the chief drivers that there is `room` for."""
        estimator = self.candidates.spec(candidate).estimator
        if spread is None or not self._can_spread(candidate):
            return []
        terms_of = {driver: self._spread_terms(driver, spread) for driver in spread.drivers}
        largest = max((share for _, share in terms_of.values()), default=0.0)
        found: list[Expr] = []
        for driver, (own, share) in terms_of.items():
            if share >= _MINOR_DRIVER * largest and (size := max(len(driver.levels) - 1, len(own))) <= room:
                found, room = [*found, *own], room - size
        terms = tuple(term for term in found if not (estimator and term in estimator.arguments))
        return [self._move("variance", candidate._replace(spread=terms))] if terms else []

    def _spread_terms(self, driver: Explanatory, spread: Spread) -> tuple[tuple[Expr, ...], float]:
        """The driver, its log or its root, whichever best follows the log SD, and the sum of squares that it explains.

        A square only where that turns.
        """
        assert driver.expr is not None
        assert spread.scale is not None
        others = [own.contrasts for own in spread.drivers if own is not driver]
        base = Auxiliary(np.vstack([np.ones(len(spread.scale)), *others]), np.log(spread.scale), self.cases.drawn)
        forms = [] if driver.levels else list(curves(driver, self.cases.extent(driver.expr)))
        if not forms:
            return (driver.expr,), base.gain(driver.contrasts).share * base.sse
        if isinstance(driver.expr, Call) and driver.expr.function != "I":  # no log of a log
            forms = [own for own in forms if own.variables[0] == forms[0].variables[0]]
        shares = {own: base.gain(own.columns).share for own in forms if own.kind in _SPREAD_FORMS}
        best = max(shares, key=lambda own: shares[own] - _SPREAD_FORMS[own.kind])
        return best.variables, shares[best] * base.sse


@once_per_model
def search_of(model: Model) -> Search:
    with np.errstate(all="ignore"):
        return Search(evidence_of(model))


def fixes(evidence: Evidence, concern: str, among: Sequence[Explanatory] = ()) -> list[Move]:
    """The best first. `among` are the predictors at fault: by default, those that the evidence shows clearly."""
    if not among and concern == "variance":
        among = evidence.spread.drivers
    elif not among:
        features = sorted((own for own in evidence.features if own.concern == concern), key=lambda own: own.p_value)
        clear = [own for own in features if own.p_value < CLEAR[concern]] or features[:1]
        among = [predictor for own in sorted(clear, key=lambda own: -own.share) for predictor in own.predictors]
    return search_of(evidence.cases.model).fixes(concern, among)
