"""Revisions of a model as choices from the catalogues, with the formula and the columns that each stands for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from residql.engine.arrays import Floats
from residql.engine.indicated import kept_columns
from residql.engine.lazy import cached
from residql.formula.coding import Variable
from residql.formula.resolve import columns_in
from residql.formula.response import layers
from residql.formula.terms import SignedTerm, Term, expand, term_expr
from residql.model.solving import is_smooth
from residql.model.spec import ModelSpec
from residql.search.edits import call
from residql.search.forms import Form, curves, skews_right, tail_of
from residql.search.rows import Cases, Explanatory
from residql.search.scales import Scale, scales_of
from residql.syntax.expressions import Call, Expr, Name, literal_number, walk

_RESHAPING = frozenset(("spline", "smooth", "if", "abs"))
CROSSED_WHOLE = ("square", "spline", "own")  # the curves that may differ with another predictor
_MANY_VALUES = 12


@dataclass(frozen=True, eq=False)
class MainEffect:
    """A predictor, such as `x` for `log(x)` or for `x + x^2`, and the forms open to it."""

    cases: Cases
    predictor: Explanatory
    own: Form
    free: bool  # whether its terms can be rewritten, and crossed with others

    @cached
    def tail(self) -> float:
        predictor = self.predictor
        if not self.free or predictor.levels or predictor.distinct < 3:
            return 0.0
        return tail_of(predictor.standard)

    @cached
    def is_measurement(self) -> bool:
        """Whether it is a number with many values, and no small count or code."""
        return self.predictor.kind == "number" and self.predictor.distinct >= min(_MANY_VALUES, self.cases.size / 2)

    @cached
    def is_skewed(self) -> bool:
        return skews_right(self.predictor)

    @cached
    def forms(self) -> list[Form]:
        """Those other than its own."""
        predictor = self.predictor
        if not self.free or predictor.levels or predictor.expr is None:
            return []
        found = curves(predictor, self.cases.extent(predictor.expr), self.cases.has_constant)
        return [form for form in found if form.variables != self.own.variables]


class Interaction(NamedTuple):
    """Of two main effects' straight columns or, if `curved`, of the first's whole curve and the second's line."""

    first: int
    second: int
    curved: bool = False


class Candidate(NamedTuple):
    scale: Scale
    forms: tuple[Form, ...]  # one for each main effect
    products: tuple[Interaction, ...] = ()
    spread: tuple[Expr, ...] = ()  # added to `using variance(...)`

    def reformed(self, at: int, form: Form) -> "Candidate":
        products = (
            p._replace(curved=False) if p.first == at and form.kind not in CROSSED_WHOLE else p for p in self.products
        )
        return self._replace(forms=(*self.forms[:at], form, *self.forms[at + 1 :]), products=tuple(products))

    def uncrossed(self, product: Interaction) -> "Candidate":
        return self._replace(products=tuple(p for p in self.products if {*p[:2]} != {*product[:2]}))

    def crossed(self, product: Interaction) -> "Candidate":
        return self._replace(products=(*self.uncrossed(product).products, product)).reformed(
            product.first, self.forms[product.first]
        )


class Candidates:
    """The choices open to one model."""

    def __init__(self, cases: Cases) -> None:
        self.cases, self.model = cases, cases.model
        self.scales = scales_of(cases)
        kept = self.model.estimate.solved.solution.kept
        x = kept_columns(cases.fitted.design.x, kept).T
        present = x.any(axis=1)  # a sample may hold only some of a category's levels
        terms = self.model.recipe.terms
        self._own = {term.exprs: x[present & (term.start <= kept) & (kept < term.stop)] for term in terms}
        self.effects = tuple(self._effects())
        self._owner = {variable: at for at, effect in enumerate(self.effects) for variable in effect.own.variables}
        self.own_pairs = {frozenset(self._owner[v] for v in term) for term in self._own if len(term) == 2}
        self.start = Candidate(self.scales[0], tuple(effect.own for effect in self.effects))

    def _effects(self) -> Iterator[MainEffect]:
        cases, families = self.cases, dict[Expr, list[Variable]]()
        for variable in self.model.recipe.variables:
            families.setdefault(self._core(variable), []).append(variable)
        present, crossed = set(map(frozenset, self._own)), [term for term in self._own if len(term) > 1]
        for core, family in families.items():
            first, *rest = variables = tuple(each.expr for each in sorted(family, key=lambda each: each.power))
            blocks = [self._own.get((variable,), np.empty((0, len(cases.rows)))) for variable in variables]
            free = all(map(len, blocks)) and not any(is_smooth(each.base) for each in family)
            # Only the first variable's place in an interaction can be handed on, and only beside the lower terms.
            free &= all(
                set(rest).isdisjoint(t) and (first not in t or frozenset(t) - {first} in present) for t in crossed
            )
            basis = family[0].labels and core == family[0].base
            if basis:  # such as a season, which is no form of one number
                free = False
            predictor = Explanatory(core, blocks[0][:1].sum(axis=0)) if basis else cases.predictor(core)
            straight = None
            if rest and len(blocks[0]) == 1:
                straight = Form("own", (first,), lambda blocks=blocks: blocks[0])  # type: ignore[misc]
            own = Form("own", variables, lambda blocks=blocks: np.concatenate(blocks), straight=straight)  # type: ignore[misc]
            yield MainEffect(cases, predictor, own, free)

    def _core(self, variable: Variable) -> Expr:
        expr, cases, evaluator = variable.expr, self.cases, self.model.evaluator
        # A jump, such as `if(x > 5, 1, 0)`, is often the very thing asked about, so it is no form of x to be replaced.
        if isinstance(expr, Name) or variable.levels or (variable.is_number and cases.predictor(expr).distinct < 3):
            return expr
        columns = columns_in(expr)
        calls = {node.function for node in walk(expr) if isinstance(node, Call)} - _RESHAPING
        known = [evaluator.functions.get(name) for name in calls]
        if len(columns) == 1 and all(function and function.steps for function in known):
            return Name(columns[0]) if cases.values(Name(columns[0])).kind in ("number", "date") else expr
        if isinstance(expr, Call) and expr.function in ("spline", "smooth"):
            expr = expr.arguments[0]
        return layers(expr, evaluator)[-1]

    def position(self, predictor: Explanatory) -> int | None:
        """Of the main effect that is made from the same columns."""
        alike = [at for at, effect in enumerate(self.effects) if effect.predictor.columns == predictor.columns]
        same = [
            at for at in alike if predictor.expr in (self.effects[at].predictor.expr, *self.effects[at].own.variables)
        ]
        return next(
            iter(same or (at for at in alike if not (self.effects[at].predictor.levels or predictor.levels))), None
        )

    def factors(self, candidate: Candidate, product: Interaction) -> tuple[Form, Form]:
        """Beside a category a spline is crossed whole, since its line is no term of the model."""

        def factor(own: int, other: int, whole: bool) -> Form:
            form = candidate.forms[own]
            whole |= form.kind == "spline" and bool(self.effects[other].predictor.levels)
            return form if whole else form.straight or form

        return factor(product.first, product.second, product.curved), factor(product.second, product.first, False)

    def product_columns(self, candidate: Candidate, product: Interaction) -> Floats:
        first, second = self.factors(candidate, product)
        return _crossed(first.columns[self._known(first, product) :], second.columns)

    def product_terms(self, candidate: Candidate, product: Interaction) -> list[Term]:
        first, second = self.factors(candidate, product)
        return [(a, b) for a in first.variables[self._known(first, product) :] for b in second.variables]

    def _known(self, first: Form, product: Interaction) -> int:
        """How many of the first factor's columns the model crosses already."""
        if {*product[:2]} not in self.own_pairs:
            return 0
        return 1 if len(first.variables) > 1 else len(first.columns)

    def blocks(self, candidate: Candidate) -> dict[object, Floats]:
        """The design's columns: under each main effect's position, each added product, and each other term."""
        forms, found = candidate.forms, dict[object, Floats]()
        for term, columns in self._own.items():
            owners = [self._owner[variable] for variable in term]
            if len(term) == 1:
                found[owners[0]] = forms[owners[0]].columns
            elif all(forms[at].kind == "own" for at in owners):
                found[term] = columns
            else:
                found[term] = reduce(_crossed, (_first_variable(forms[at]) for at in owners))
        return found | {product: self.product_columns(candidate, product) for product in candidate.products}

    def spec(self, candidate: Candidate) -> ModelSpec:
        """Whatever is not revised stays as it was typed, and where."""
        spec = self.model.spec
        if candidate.forms != self.start.forms or candidate.products:
            parts: list[SignedTerm] = []
            for _, part in spec.formula.right:
                terms = () if literal_number(part) is not None else expand([("+", part)]).terms
                revised = tuple(new for term in terms for new in self._revised(term, candidate.forms))
                parts += [("+", part)] if revised == terms else [("+", term_expr(term)) for term in revised]
            parts += [("+", term_expr(term)) for p in candidate.products for term in self.product_terms(candidate, p)]
            spec = replace(spec, formula=replace(spec.formula, right=expand(parts).parts))
        if candidate.spread:
            spec = spec.using(
                call("variance", *(spec.estimator.arguments if spec.estimator else ()), *candidate.spread)
            )
        return candidate.scale.applied(spec)

    def _revised(self, term: Term, forms: Sequence[Form]) -> list[Term]:
        owners = [self._owner[variable] for variable in term]
        if len(term) > 1:
            return [
                tuple(
                    v if forms[at].kind == "own" else forms[at].variables[0] for v, at in zip(term, owners, strict=True)
                )
            ]
        form, own = forms[owners[0]], self.effects[owners[0]].own
        if form is own:
            return [term]
        return [(variable,) for variable in form.variables] if term == own.variables[:1] else []


def _first_variable(form: Form) -> Floats:
    return form.straight.columns if form.straight and len(form.variables) > 1 else form.columns


def _crossed(first: Floats, second: Floats) -> Floats:
    return (first[:, None, :] * second).reshape(-1, first.shape[1])
