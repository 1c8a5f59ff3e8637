"""The revisions open to a model: what each is called, the formula that it stands for, and what it costs."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from residql.formula.terms import Part, Term, Terms, expand, label, term_expr
from residql.model.spec import ModelSpec
from residql.select.improve.bench import Bench
from residql.select.improve.predictors import predictors_of
from residql.select.improve.scales import scales_of
from residql.syntax.expressions import Call, Expr, Formula, literal_number
from residql.words import listing

# Prices are in deviance. A column costs about 2 more than its price, since rows are predicted without themselves.
COLUMN_PRICE = 2.5
_CROSS_PRICE, _SPREAD_PRICE, _SPREAD_COLUMN_PRICE = 6.0, 6.5, 3.5
_DEEPER_CROSS_PRICE = 1.5  # of crossing a higher power, in a pair that already interacts
_POWER_LAW_REBATE = 3.0  # on each logged predictor after the first, under a logged response
_USUAL_CHOICES = 3


class Cross(NamedTuple):
    """An added interaction: of the first variable of `other` with the variable at `depth` of `predictor`."""

    predictor: int
    other: int
    depth: int = 0


class Draft(NamedTuple):
    """A revision, as a position in each list of choices. The model as it stands is all zeros."""

    scale: int
    forms: tuple[int, ...]
    crosses: tuple[Cross, ...]
    spreads: tuple[int, ...]

    def with_spread(self, predictor: int, spread: int) -> "Draft":
        return self._replace(spreads=_with(self.spreads, predictor, spread))

    def without_cross(self, cross: Cross) -> "Draft":
        return self._replace(crosses=tuple(other for other in self.crosses if other != cross))

    @property
    def evenly_spread(self) -> "Draft":
        return self._replace(spreads=(0,) * len(self.spreads))

    @property
    def revises_mean(self) -> bool:
        return bool(self.scale or any(self.forms) or self.crosses)


def _with(choices: tuple[int, ...], at: int, choice: int) -> tuple[int, ...]:
    return (*choices[:at], choice, *choices[at + 1 :])


class Space:
    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.original = spec = bench.model.spec
        self.predictors = predictors_of(bench)
        self.scales, self._untried = scales_of(bench)
        self.start = Draft(0, (0,) * len(self.predictors), (), (0,) * len(self.predictors))
        self._terms = expand(spec.formula.right)
        self._parts = [
            (part, () if literal_number(part) is not None else expand([("+", part)]).terms)
            for _, part in spec.formula.right
        ]
        self._owner = {v: (at, depth) for at, p in enumerate(self.predictors) for depth, v in enumerate(p.forms[0][1])}
        self._own_crosses = {frozenset(self._owner[v] for v in term) for term in self._terms.terms if len(term) > 1}
        modelled = bench.model.problem.spread_recipe
        self.own_spread = tuple(term.exprs for term in modelled.terms[1:]) if modelled else ()
        # `using` takes one estimator. Beside any other, unequal spread still weights the search, but is not written.
        self.writes_spread = spec.estimator is None or modelled is not None
        count = len(self.predictors)
        self._among_predictors = max(_choice_price(count), 0)
        self._among_pairs = _choice_price(count * (count - 1) // 2)

    @property
    def held_back(self) -> list[str]:
        """What the search could not try, and why."""
        alone = {term[0] for term in self._terms.terms if len(term) == 1}
        numbers = (each for each in self.predictors if self.bench.values(each.core).kind == "number")
        names = [label(each.core) for each in numbers if not alone.issuperset(each.forms[0].variables)]
        said = [self._untried] if self._untried else []
        if names:
            said.append(f"No new form of {listing(names, 'or')} was tried, since it has no main effect to reshape.")
        if self.original.estimator and not self.writes_spread:
            said.append(f"No variance model was added, since `{self.original.estimator.function}` cannot have one.")
        return said

    def variables(self, draft: Draft, predictor: int) -> tuple[Expr, ...]:
        return self.predictors[predictor].forms[draft.forms[predictor]].variables

    def reformed(self, draft: Draft, predictor: int, form: int) -> Draft:
        depth = len(self.predictors[predictor].forms[form].variables)
        crosses = tuple(cross for cross in draft.crosses if cross.predictor != predictor or cross.depth < depth)
        revised = draft._replace(forms=_with(draft.forms, predictor, form), crosses=crosses)
        # A crossed spline varies its whole curve, so the powers that take its place do too.
        if form and self.predictors[predictor].forms[draft.forms[predictor]].kind == "spline":
            present = self._present(revised)
            for other in range(len(self.predictors)):
                if _members(Cross(predictor, other)) in present:
                    revised = self.crossed(revised, Cross(predictor, other, depth - 1))
        return revised

    def crossed(self, draft: Draft, cross: Cross) -> Draft:
        """With this interaction, and any of lower order that it needs."""
        present = self._present(draft)
        needed = (cross._replace(depth=depth) for depth in range(cross.depth + 1))
        added = (c if c.depth else Cross(*sorted(c[:2])) for c in needed if _members(c) not in present)
        return draft._replace(crosses=(*draft.crosses, *added))

    def _present(self, draft: Draft) -> set[frozenset[tuple[int, int]]]:
        return self._own_crosses | {_members(cross) for cross in draft.crosses}

    def forms_open(self, predictor: int) -> list[int]:
        """Where the model crosses a higher power, only forms that keep that power."""
        forms = self.predictors[predictor].forms
        deepest = max((depth for cross in self._own_crosses for at, depth in cross if at == predictor), default=0)
        kept = forms[0].variables[: deepest + 1] if deepest else ()
        return [at for at, form in enumerate(forms) if form.variables[: len(kept)] == kept]

    def crosses_open(self, draft: Draft, among: list[int]) -> Iterator[Cross]:
        present = self._present(draft)
        for first, second in product(among, among):
            for depth in range(len(self.variables(draft, first)) if first != second else 0):
                cross = Cross(first, second, depth)
                if (depth or first < second) and _members(cross) not in present:
                    yield cross

    def removable(self, draft: Draft) -> list[Cross]:
        needed = {_members(cross._replace(depth=cross.depth - 1)) for cross in draft.crosses}
        return [cross for cross in draft.crosses if _members(cross) not in needed]

    def cross_term(self, draft: Draft, cross: Cross) -> Term:
        return self.variables(draft, cross.predictor)[cross.depth], self.variables(draft, cross.other)[0]

    def terms_with(self, draft: Draft, predictor: int) -> list[Term]:
        """Every term that one predictor is in."""
        terms: list[Term] = [(variable,) for variable in self.variables(draft, predictor)]
        for members in self._own_crosses:
            if any(at == predictor for at, _ in members):
                terms.append(tuple(self.variables(draft, at)[depth] for at, depth in sorted(members)))
        return terms + [self.cross_term(draft, cross) for cross in draft.crosses if predictor in cross[:2]]

    def terms(self, draft: Draft) -> Terms:
        """Whatever is not revised stays as it was typed, and where."""
        parts: list[Part] = []
        for part, terms in self._parts:
            revised = [new for term in terms for new in self._revised(term, draft)]
            parts += [("+", part)] if tuple(revised) == terms else [("+", term_expr(term)) for term in revised]
        return expand(parts + [("+", term_expr(self.cross_term(draft, cross))) for cross in draft.crosses])

    def _revised(self, term: Term, draft: Draft) -> list[Term]:
        owners = [self._owner[variable] for variable in term]
        if len(term) > 1:
            return [tuple(self.variables(draft, at)[depth] for at, depth in owners)]
        at, depth = owners[0]
        if not draft.forms[at]:
            return [term]
        return [] if depth else [(variable,) for variable in self.variables(draft, at)]

    def added_spread(self, draft: Draft) -> list[Term]:
        forms = (predictor.spreads[at] for predictor, at in zip(self.predictors, draft.spreads, strict=True))
        return [(v,) for form in forms for v in form.variables if (v,) not in self.own_spread]

    def spec(self, draft: Draft) -> ModelSpec:
        spec = replace(self.original, formula=Formula(self.scales[draft.scale].left, self.terms(draft).parts))
        added = tuple(term[0] for term in self.added_spread(draft))
        if not (added and self.writes_spread):
            return spec
        return spec.using(Call("variance", (spec.estimator.arguments if spec.estimator else ()) + added))

    def mean_price(self, draft: Draft) -> float:
        """Of the changes, apart from the columns that they add."""
        forms = [predictor.forms[at] for predictor, at in zip(self.predictors, draft.forms, strict=True) if at]
        total = self.scales[draft.scale].price + sum(form.price + self._among_predictors for form in forms)
        if self.scales[draft.scale].kind == "log":
            total -= _POWER_LAW_REBATE * max(sum(form.kind == "log" for form in forms) - 1, 0)
        return total + sum(_DEEPER_CROSS_PRICE if c.depth else _CROSS_PRICE + self._among_pairs for c in draft.crosses)

    def spread_price(self, draft: Draft) -> float:
        forms = [predictor.spreads[at] for predictor, at in zip(self.predictors, draft.spreads, strict=True) if at]
        columns = sum(len(self.bench.term_columns(term)) for term in self.added_spread(draft))
        return sum(_SPREAD_PRICE + form.price + self._among_predictors for form in forms) + (
            _SPREAD_COLUMN_PRICE * columns
        )


def _members(cross: Cross) -> frozenset[tuple[int, int]]:
    return frozenset(((cross.predictor, cross.depth), (cross.other, 0)))


def _choice_price(choices: int) -> float:
    """The best of many choices gains about this much by chance alone (Foster and George 1994)."""
    return 2 * math.log(max(choices, 1) / _USUAL_CHOICES)
