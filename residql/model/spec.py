"""What to fit. `refit`, every `fix` and `improve` edit one of these."""

from dataclasses import dataclass, replace

from residql.errors import ResidqlError
from residql.syntax.expressions import Call, Dot, Expr, Formula, Name
from residql.syntax.printer import formula_text, quoted_name, quoted_text, text_of
from residql.tables.table import Table
from residql.words import unknown

# Each word of `using`, with how it is written.
ESTIMATORS = {"variance": "variance(x, ...)", "huber": "huber", "gamma": "gamma", "poisson": "poisson"}
ESTIMATORS |= {"random": "random(g)"}
STANDARD_ERRORS = {"hc0": "hc0", "hc1": "hc1", "hc2": "hc2", "hc3": "hc3", "cluster": "cluster(g)", "hac": "hac(k)"}


@dataclass(frozen=True)
class ModelSpec:
    formula: Formula
    where: Expr | None = None
    without: tuple[Expr, ...] = ()
    weights: Expr | None = None
    estimator: Call | None = None  # a bare word, such as `huber`, is a call with no arguments
    errors: Call | None = None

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
            "weights": text_of(self.weights) if self.weights else None,
            "using": ", ".join(methods) or None,
        }

    def statement(self, table: Table) -> str:
        """The `fit` that makes this model."""
        source = quoted_text(table.path) if table.path else quoted_name(table.name)
        clauses = (f" {word} {text}" for word, text in self.clause_texts().items() if text)
        return f"fit {formula_text(self.formula)} on {source}{''.join(clauses)}"

    def refit_from(self, old: "ModelSpec") -> str:
        """The `refit` that turns `old` into this model."""
        words = ["refit"]
        if self.formula != old.formula:
            words.append(formula_text(_abridged(self.formula, old.formula)))
        before = old.clause_texts()
        words += [f"{word} {text or 'none'}" for word, text in self.clause_texts().items() if text != before[word]]
        return " ".join(words)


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
        raise unknown(
            "method", method.function if isinstance(method, Call) else text_of(method), spellings, method.span
        )
    call = replace(method, function=method.function.lower())
    usage, count = spellings[call.function], len(call.arguments)
    if not (count >= 1 if "..." in usage else count == usage.count("(")):
        raise ResidqlError(f"`{call.function}` is written `{usage}`", span=method.span)
    return call
