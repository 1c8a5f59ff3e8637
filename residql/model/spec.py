"""What to fit. `refit`, every `fix` and `improve` edit one of these."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from residql.errors import ResidqlError
from residql.syntax.expressions import Call, Dot, Expr, Formula, Name
from residql.syntax.printer import formula_text, quoted_name, quoted_text, text_of
from residql.tables.table import Table
from residql.words import unknown

# Each word of `using`, with how it is written.
ESTIMATORS = {"variance": "variance(x, ...)", "huber": "huber", "mm": "mm", "gamma": "gamma", "poisson": "poisson"}
ESTIMATORS |= {"negbin": "negbin", "logistic": "logistic", "two_part": "two_part[(gamma)]"}
ESTIMATORS |= {"censored": "censored(low = a, high = b)", "random": "random(g)", "ar1": "ar1"}
STANDARD_ERRORS = {
    "hc0": "hc0",
    "hc1": "hc1",
    "hc2": "hc2",
    "hc3": "hc3",
    "cluster": "cluster(g[, h])",
    "hac": "hac(k)",
}
CASE_WEIGHTS = ("frequency", "sampling")
# The least and most arguments, where that is not just what the spelling shows.
_ARGUMENTS = {"variance": (1, math.inf), "two_part": (0, 1), "censored": (1, 2), "cluster": (1, 2)}
_SETTINGS = ("two_part", "censored")  # whose arguments name no column
_OTHER_TOOLS = {
    word: ours
    for words, ours in {
        "logit binomial bernoulli binary probit": "logistic",
        "tobit survreg intreg": "censored(low = 0)",
        "nb nb2 nbreg glm.nb negative_binomial nbinom": "negbin",
        "hurdle twopm twopart zip zinb tweedie": "two_part",
        "quasipoisson ppml": "poisson",
        "lmrob lts mmreg": "mm",
        "rlm rreg": "huber",
        "robust": "hc1",
        "prais corar1 cochrane_orcutt": "ar1",
    }.items()
    for word in words.split()
}


@dataclass(frozen=True)
class ModelSpec:
    formula: Formula
    where: Expr | None = None
    without: tuple[Expr, ...] = ()
    weights: Expr | None = None  # inverse variances
    estimator: Call | None = None  # a bare word, such as `huber`, is a call with no arguments
    errors: Call | None = None
    case_weights: Call | None = None  # `frequency(n)` or `sampling(w)`, which say nothing of a row's variance
    absorbed: tuple[Expr, ...] = ()  # what follows `|`

    @property
    def groups(self) -> tuple[Expr, ...]:
        """What has a level for each group: the absorbed effects, or the random intercept."""
        return self.estimator.arguments if self.estimator and self.estimator_name == "random" else self.absorbed

    @property
    def formula_text(self) -> str:
        return formula_text(self.formula) + (_bar(self.absorbed) if self.absorbed else "")

    @property
    def estimator_name(self) -> str | None:
        return self.estimator.function if self.estimator else None

    @property
    def is_serial(self) -> bool:
        """Whether its errors are taken along the table's clock."""
        return any(call.function in ("ar1", "hac") for call in (self.estimator, self.errors) if call)

    @property
    def weighting(self) -> str | None:
        """`precision`, `frequency` or `sampling`."""
        return self.case_weights.function if self.case_weights else "precision" if self.weights else None

    @property
    def weight(self) -> Expr | None:
        """The expression of the weights, of whichever kind."""
        return self.case_weights.arguments[0] if self.case_weights else self.weights

    @property
    def method_columns(self) -> tuple[Expr, ...]:
        """What the methods read from each row."""
        calls = (call for call in (self.estimator, self.errors) if call and call.function not in _SETTINGS)
        return tuple(argument for call in calls for argument in call.arguments)

    def weighted(self, typed: Expr | None) -> "ModelSpec":
        if not (isinstance(typed, Call) and typed.function in CASE_WEIGHTS):
            return replace(self, weights=typed, case_weights=None)
        if len(typed.arguments) != 1:
            raise ResidqlError(f"`{typed.function}` takes one column", f"write `{typed.function}(w)`", typed.span)
        return replace(self, weights=None, case_weights=typed)

    def resolved(self, own: Callable[[Expr], Expr]) -> "ModelSpec":
        """With `own` applied to whatever its weights, methods and absorbed effects read."""

        def call(given: Call | None) -> Call | None:
            reads = given and given.function not in _SETTINGS
            return replace(given, arguments=tuple(map(own, given.arguments))) if given and reads else given

        calls = {name: call(getattr(self, name)) for name in ("estimator", "errors", "case_weights")}
        absorbed = tuple(map(own, self.absorbed))
        return replace(self, weights=self.weights and own(self.weights), absorbed=absorbed, **calls)  # type: ignore[arg-type]

    def using(self, *methods: Expr) -> "ModelSpec":
        """Each method takes the place of any of its own kind."""
        chosen: dict[str, Call] = {}
        for method in methods:
            call = _as_call(method)
            slot = "estimator" if call.function in ESTIMATORS else "errors"
            if slot in chosen:
                message = f"`{chosen[slot].function}` and `{call.function}` cannot be used together"
                raise ResidqlError(message, "`using` takes one estimator and one kind of standard error", method.span)
            chosen[slot] = call
        return replace(
            self, estimator=chosen.get("estimator", self.estimator), errors=chosen.get("errors", self.errors)
        )

    def clause_texts(self) -> dict[str, str | None]:
        methods = [text_of(call) if call.arguments else call.function for call in (self.estimator, self.errors) if call]
        return {
            "where": text_of(self.where) if self.where else None,
            "without": f"rows {', '.join(map(text_of, self.without))}" if self.without else None,
            "weights": text_of(weights) if (weights := self.case_weights or self.weights) else None,
            "using": ", ".join(methods) or None,
        }

    def statement(self, table: Table) -> str:
        """The `fit` that makes this model."""
        source = quoted_text(table.path) if table.path else quoted_name(table.name)
        clauses = (f" {word} {text}" for word, text in self.clause_texts().items() if text)
        return f"fit {self.formula_text} on {source}{''.join(clauses)}"

    def refit_from(self, old: "ModelSpec") -> str:
        """The `refit` that turns `old` into this model."""
        words = ["refit"]
        if self.formula != old.formula:
            words.append(formula_text(_abridged(self.formula, old.formula)))
        if self.absorbed != old.absorbed:
            words.append(_bar(self.absorbed).strip())
        before = old.clause_texts()
        words += [f"{word} {text or 'none'}" for word, text in self.clause_texts().items() if text != before[word]]
        return " ".join(words)


def _bar(absorbed: tuple[Expr, ...]) -> str:
    return " | " + (
        formula_text(Formula(Dot(), tuple(("+", expr) for expr in absorbed))).removeprefix(". ~ ") or "none"
    )


def _abridged(new: Formula, old: Formula) -> Formula:
    """A long formula, with `.` for what has not changed."""
    if len(formula_text(new)) <= 48:
        return new
    dropped = [("-", part) for sign, part in old.right if (sign, part) not in new.right]
    added = [pair for pair in new.right if pair not in old.right]
    # Removing `a * b` would also remove an `a` that is listed apart, so only plain variables are removed by name.
    plain = all(isinstance(part, Name) for _, part in dropped) and all(sign == "+" for sign, _ in new.right)
    plain &= not dropped or not any(getattr(part, "operator", "") in ("*", "+", "-") for _, part in old.right)
    short = Formula(new.left, (("+", Dot()), *dropped, *added))
    return short if plain and len(formula_text(short)) < len(formula_text(new)) else new


def _as_call(method: Expr) -> Call:
    spellings = ESTIMATORS | STANDARD_ERRORS
    if isinstance(method, Name):
        method = Call(method.name, (), span=method.span)
    if not isinstance(method, Call) or method.function.lower() not in spellings:
        word = method.function if isinstance(method, Call) else text_of(method)
        error = unknown("method", word, spellings, method.span)
        if ours := _OTHER_TOOLS.get(word.lower()):
            error.hint = f"the nearest is `using {ours}`"
        raise error
    call = replace(method, function=method.function.lower())
    usage = spellings[call.function]
    least, most = _ARGUMENTS.get(call.function, (usage.count("("),) * 2)
    if not least <= len(call.arguments) <= most:
        raise ResidqlError(f"`{call.function}` is written `{usage}`", span=method.span)
    return call
