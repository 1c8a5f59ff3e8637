"""Climbs from a candidate to the best one on its scale. Each change is first screened by a projection, then scored."""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import combinations
from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats
from residql.engine.clock import checkpoint
from residql.engine.influence import largest
from residql.search.candidates import CROSSED_WHOLE, Candidate, Interaction
from residql.search.forms import Form
from residql.search.scoring import Scored, Scorer

MOST_ADDED = 20  # columns
SHORTLIST = 16
_TRIES = 3  # of one predictor's forms
_MISSES = 6  # in a round
_LEAST_GAIN = 0.3
_SWAPS = ("own", "line", "log", "root", "reciprocal")


class Exchange(NamedTuple):
    gain: float  # in score, as the screen guesses it
    part: int | Interaction  # a main effect's position, or a product
    form: Form | None = None  # the effect's new form
    removes: bool = False

    def applied(self, candidate: Candidate) -> Candidate:
        if isinstance(self.part, Interaction):
            return candidate.uncrossed(self.part) if self.removes else candidate.crossed(self.part)
        assert self.form is not None
        return candidate.reformed(self.part, self.form)


def climb(scorer: Scorer, scored: Scored, plain: bool = False) -> Scored:
    """With `plain`, it only swaps one column for another, as `log(x)` for `x`."""
    while True:
        before, screen, misses, greatest = scored, Screen(scorer, scored), 0, 0.0
        choices = [*screen.curves(plain), *([] if plain else screen.products())]
        for changes in sorted(filter(None, choices), key=lambda changes: -changes[0].gain):
            # Beside a large fault a small one may be only its shadow, so it waits for the next round.
            if misses >= _MISSES or changes[0].gain < max(greatest / 3 - 3, -2):
                break
            if (best := best_of(scorer, scored, changes, MOST_ADDED)) and best.score < scored.score - _LEAST_GAIN:
                scored, greatest = best, max(greatest, scored.score - best.score)
            else:
                misses += 1
        if scored is before:
            simpler = filter(None, (scorer(own, scored) for own in _simpler(scorer, scored.candidate)))
            if (scored := min([scored, *simpler], key=lambda own: own.score)) is before:
                return scored


def _simpler(scorer: Scorer, candidate: Candidate) -> Iterator[Candidate]:
    """Plainer forms for a curve that is crossed, which a screen of its main effect alone would pass over."""
    candidates = scorer.candidates
    for at, (effect, now) in enumerate(zip(candidates.effects, candidate.forms, strict=True)):
        others = [other for pair in candidates.own_pairs if at in pair for other in pair - {at}]
        for product in candidate.products:
            if at in product[:2]:
                others.append(product.first + product.second - at)
        for form in effect.forms if others and now.straight and now is not effect.own else ():
            if form.kind in (*_SWAPS, "square") and form is not now:
                products = (Interaction(at, other, True) for other in others if form.straight)
                yield reduce(Candidate.crossed, products, candidate.reformed(at, form))


def best_of(scorer: Scorer, scored: Scored, changes: Sequence[Exchange], most_added: float = np.inf) -> Scored | None:
    """Scores these alternatives, the likeliest first, for as long as the next might be better."""
    best = None
    for change in changes[:_TRIES]:
        if best and change.gain < max(scored.score - best.score, 0) - 2:
            break
        tried = scorer(change.applied(scored.candidate), scored)
        if (
            tried
            and scorer.added(tried) <= max(most_added, scorer.added(scored))
            and (best is None or tried.score < best.score)
        ):
            best = tried
    return best


class Screen:
    """Guesses what changes would gain from the fitted rows' sum of squares, with the weights held fixed."""

    def __init__(self, scorer: Scorer, scored: Scored, most_added: float = MOST_ADDED) -> None:
        self._scorer, self._scored, self._candidates = scorer, scored, scorer.candidates
        self._fit, self._candidate, self._added = scored.fit, scored.candidate, scorer.added(scored)
        self._price = scorer.price(scored.candidate, self._added)
        self._basis = self._fit.masked(self._fit.basis)
        self._most_added = most_added

    def curves(self, plain: bool) -> Iterator[list[Exchange]]:
        """For each likely predictor, its other forms, the best first."""
        effects = self._candidates.effects
        numbers = [at for at, effect in enumerate(effects) if effect.free and not effect.predictor.levels]
        if len(numbers) > SHORTLIST:
            hints = [self._hint_of_curve(at) for at in numbers]
            numbers = [numbers[at] for at in largest(np.array(hints), SHORTLIST)]
        return (self.forms(at, plain) for at in numbers)

    def forms(self, at: int, plain: bool = False, thorough: bool = False) -> list[Exchange]:
        """The many splines and forms with a constant to choose are tried only where a few others show a curve."""
        effect, now = self._candidates.effects[at], self._candidate.forms[at]
        forms = [form for form in (effect.own, *effect.forms) if form is not now]
        first = [form for form in forms if form.kind in _SWAPS]
        if not plain:
            splines = [form for form in forms if form.kind == "spline" and not form.surcharge]
            first += [form for form in forms if form.kind == "square"] + splines[:5][-1:]
        changes = self._exchanges(at, [Exchange(0, at, form) for form in first])
        if thorough or (
            not plain
            and any(own.gain > -2 * len(own.form.columns) - 4 * (now is not effect.own) for own in changes if own.form)
        ):
            changes += self._exchanges(at, [Exchange(0, at, form) for form in forms if form not in first])
        return sorted(changes, key=lambda change: -change.gain)

    def products(self) -> Iterator[list[Exchange]]:
        """For each likely pair, the ways to cross it or to uncross it, the best first."""
        candidates, candidate = self._candidates, self._candidate
        free = [at for at, effect in enumerate(candidates.effects) if effect.free]
        if len(free) < 2:
            return
        pairs = list(combinations(free, 2))
        if len(pairs) > SHORTLIST:
            blocks = [(form.straight or form).columns for form in (candidate.forms[at] for at in free)]
            starts, columns = np.cumsum([0, *map(len, blocks[:-1])]), np.concatenate(blocks)
            scores = (
                self._fit.product_scores(columns - columns.mean(axis=1, keepdims=True), candidates.cases.root_weights)
                - 1
            )
            scores = np.add.reduceat(np.add.reduceat(scores, starts), starts, axis=1)
            likely = [pairs[at] for at in largest(scores[np.triu_indices(len(free), 1)], SHORTLIST)]
            pairs = list(dict.fromkeys([*likely, *((min(p[:2]), max(p[:2])) for p in candidate.products)]))
        yield from (self.crossings(*pair) for pair in pairs)

    def crossings(self, first: int, second: int) -> list[Exchange]:
        candidate = self._candidate
        now = next((product for product in candidate.products if {*product[:2]} == {first, second}), None)
        ways = [] if {first, second} in self._candidates.own_pairs else [Interaction(first, second)]
        for curve, other in ((first, second), (second, first)):
            if candidate.forms[curve].kind in CROSSED_WHOLE and candidate.forms[curve].straight:
                ways.append(Interaction(curve, other, curved=True))
        changes = [Exchange(0, way) for way in ways if way != now] + ([Exchange(0, now, removes=True)] if now else [])
        return sorted(self._exchanges(now, changes), key=lambda change: -change.gain)

    def _hint_of_curve(self, at: int) -> float:
        """What the residuals' means in bins of the predictor would explain, with its square for the tails."""
        effect, fit = self._candidates.effects[at], self._fit
        if self._candidate.forms[at] is not effect.own:
            return np.inf
        bins, residual = (effect.predictor.ranks * 8).astype(np.int64), fit.masked(fit.residual)
        square = effect.predictor.standard**2 - 1
        steps = np.bincount(bins, residual) ** 2 / np.maximum(np.bincount(bins), 1)
        return float(steps.sum() + 2 * (square @ residual) ** 2 / (square @ square + 1e-300))

    def _columns(self, change: Exchange) -> Floats:
        if change.form:
            return change.form.columns
        assert isinstance(change.part, Interaction)
        return (
            self._fit.columns[:0] if change.removes else self._candidates.product_columns(self._candidate, change.part)
        )

    def _exchanges(self, part: int | Interaction | None, changes: list[Exchange]) -> list[Exchange]:
        """With the gain of each, where its columns take the place of that part's."""
        checkpoint()
        fit, solution, scorer = self._fit, self._fit.solution, self._scorer
        place = self._scored.places.get(part, slice(0, 0))
        rows = solution.inverse_root[(place.start <= solution.kept) & (solution.kept < place.stop)]
        lost = np.linalg.qr(rows.T)[0].T if len(rows) else rows  # the directions that only this part gives
        freed, found = lost @ solution.projections[:, 0], []
        for change in changes:
            block = self._columns(change)
            if self._added + len(block) - len(rows) > max(self._most_added, self._added):
                continue
            block = fit.masked(fit.whiten(self._candidates.cases.weighted(block)))
            inside, gram = block @ self._basis.T, block @ block.T
            through = inside @ lost.T
            lengths = gram.diagonal().copy()
            gram += through @ through.T - inside @ inside.T
            gram.flat[:: len(gram) + 1] += 1e-10 * lengths + 1e-300
            pull = block @ fit.residual + through @ freed
            explained = pull[0] ** 2 / gram[0, 0] if len(gram) == 1 else pull @ np.linalg.solve(gram, pull)
            sse = max(fit.sse + freed @ freed - explained, 1e-12 * fit.sse)
            added = int(np.count_nonzero(gram.diagonal() > 1e-9 * lengths)) - len(rows)
            # A column costs about 2 in deviance once rows are predicted without themselves.
            saved = scorer.weight * (fit.size * np.log(fit.sse / sse) - 2 * added)
            price = scorer.price(change.applied(self._candidate), self._added + added) - self._price
            found.append(change._replace(gain=float(saved - price)))
        return found
