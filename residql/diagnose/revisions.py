"""Changes to a model that might serve as fixes, screened on arrays so that few need to be fitted."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from residql.diagnose.inquiry import Inquiry
from residql.diagnose.subject import Subject
from residql.diagnose.thresholds import CLEAR
from residql.diagnose.unused import complete
from residql.engine.arrays import Floats
from residql.engine.least_squares import regress
from residql.formula.resolve import columns_in
from residql.model.spec import ModelSpec
from residql.syntax.expressions import Binary, Call, Expr, Formula, Name, Number

_CLEARLY_BETTER = 4.0  # in twice the log likelihood
_FOR_A_LOG = 3.0  # a log is easier to explain than a root
_SCREENED = 3000


def call(function: str, *arguments: Expr | float) -> Call:
    return Call(function, tuple(each if isinstance(each, Expr) else Number(float(each)) for each in arguments))


def power(expr: Expr, exponent: int) -> Expr:
    return Binary("^", expr, Number(float(exponent)))


def adding(spec: ModelSpec, *parts: Expr) -> ModelSpec:
    listed = tuple(pair for pair in spec.formula.right if pair[1] != Number(1.0))
    fresh = [part for part in parts if ("+", part) not in listed]
    return replace(spec, formula=Formula(spec.formula.left, listed).plus(*fresh))


def swapping(spec: ModelSpec, new: Mapping[Expr, Expr]) -> ModelSpec:
    """Puts each new variable wherever the old one stands as a term, or in an interaction."""

    def swapped(part: Expr) -> Expr:
        if isinstance(part, Binary) and part.operator in ("+", "-", "*", ":"):
            return part.with_children((swapped(part.left), swapped(part.right)))
        return new.get(part, part)

    right = tuple((sign, swapped(part)) for sign, part in spec.formula.right)
    return replace(spec, formula=Formula(spec.formula.left, right))


def plain_column(subject: Subject, expr: Expr | None) -> bool:
    """Whether this is a column that the terms use only as it stands, so that another form can take its place."""
    uses = [v for v in subject.model.recipe.variables if isinstance(expr, Name) and expr.name in columns_in(v.expr)]
    return len(uses) == 1 and uses[0].expr == expr and uses[0].is_number


def own_column(subject: Subject, expr: Expr | None) -> int | None:
    """The row of `subject.x` that holds a variable's main effect."""
    kept = subject.model.estimate.solved.solution.kept.tolist()
    starts = (term.start for term in subject.model.recipe.terms if term.exprs == (expr,))
    return next((kept.index(start) for start in starts if start in kept), None)


def with_unused(inquiry: Inquiry, least_share: float = 0.15) -> Iterator[ModelSpec]:
    """With the unused column that explains most, if it explains much."""
    for unused in inquiry.unused[:1]:
        telling = unused.p_value < CLEAR["omitted"] and unused.share >= least_share
        if telling and not unused.grouping and complete(inquiry.subject, unused.expr):
            yield adding(inquiry.model.spec, unused.expr)


def rescaled(inquiry: Inquiry) -> Iterator[ModelSpec]:
    """A log or a root of the response, perhaps with logs of the predictors, in order of Box and Cox's likelihood."""
    subject, model = inquiry.subject, inquiry.model
    spec, lowest = model.spec, model.response.extent.low
    if model.scale.steps or not lowest >= 0 or subject.lacks_constant:
        return
    rows = np.flatnonzero(inquiry.evidence.fit.keep)
    rows = rows[:: 1 + len(rows) // max(_SCREENED, 4 * len(subject.x))]
    y, x = subject.response[rows], subject.fitted.x[rows]
    if not y.any():
        return
    weights = None if spec.weights is None else np.sqrt(subject.values(spec.weights).data[rows])
    centre = np.exp(np.log(y[y > 0]).mean())
    forms = {"": y, "sqrt": 2 * np.sqrt(y * centre)} | ({"log": centre * np.log(y)} if lowest > 0 else {})

    def deviances(design: Floats) -> dict[str, float]:
        sse = regress(design, np.column_stack(list(forms.values())), weights).sse
        return dict(zip(forms, (len(y) * np.log(sse + 1e-14 * y.var() * len(y))).tolist(), strict=True))

    def on(function: str, right: ModelSpec) -> ModelSpec:
        return replace(right, formula=Formula(call(function, spec.formula.left), right.formula.right))

    plain = deviances(x)
    options = [(plain[name] - _FOR_A_LOG * (name == "log"), on(name, spec)) for name in forms if name]
    if "log" in forms:
        best, logged = plain["log"], {}
        for predictor in subject.numbers[:8]:
            expr = predictor.expr
            if expr and predictor.distinct > 2 and subject.lowest(expr) > 0 and plain_column(subject, expr):
                if (at := own_column(subject, expr)) is None:
                    continue
                trial = x.copy()
                trial[:, at] = np.log(predictor.values[rows])
                if (deviance := deviances(trial)["log"]) < best - 1:
                    x, best, logged[expr] = trial, deviance, call("log", expr)
        if logged:
            options.append((best - _FOR_A_LOG + 2, on("log", swapping(spec, logged))))
    options.sort(key=lambda option: option[0])
    yield from (revision for deviance, revision in options[:2] if deviance < plain[""] - _CLEARLY_BETTER)
