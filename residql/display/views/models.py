"""Models side by side, as in a paper."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from residql.display.document import Aligned, Numbers, PaperTable, TableRow
from residql.display.views.fit import R_SQUARED, STARS, has_many_levels, left_side, stars
from residql.formula.coding import INTERCEPT
from residql.formula.terms import label
from residql.model.model import Model
from residql.model.summary import Coefficient, FitSummary, summarise
from residql.words import listing

_DECIMALS, _MOST_DECIMALS, _LARGEST = 3, 7, 1e10
_NO_ERROR = "(none)"


class PlacedCoefficient(NamedTuple):
    """A coefficient, and where it belongs."""

    part: str | None  # of a model that has two
    term: str  # in the formula, where it may have many coefficients
    folded: bool  # whether its term gets one line for them all, unless it is asked for
    coefficient: Coefficient

    @property
    def name(self) -> str:
        return self.coefficient.term

    @property
    def line(self) -> tuple[bool, str]:
        """An amount's coefficients share their lines with those of models that have one part."""
        return self.part == "chance", self.name


class ModelColumn(NamedTuple):
    model: Model
    summary: FitSummary
    estimates: list[PlacedCoefficient]

    @classmethod
    def of(cls, model: Model, level: float) -> "ModelColumn":
        summary = summarise(model, level)
        smooths = {smooth.term for smooth in summary.smooths}
        parts: list[tuple[str | None, Model, Sequence[Coefficient]]] = [(None, model, summary.coefficients)]
        if model.chance:
            parts = [("amount", model, summary.coefficients), ("chance", model.chance, summary.chance)]
        estimates = [
            PlacedCoefficient(part, term.label, has_many_levels(term) or term.label in smooths, row)
            for part, own, rows in parts
            for term in own.recipe.terms
            for row in rows[term.start : term.stop]
        ]
        return cls(model, summary, estimates)

    def kept(self, keep: Sequence[str]) -> list[PlacedCoefficient]:
        """Those named, by themselves or by their term, in the order of naming. With no names, all."""
        named = (own for name in keep for own in self.estimates if name in (own.name, own.term))
        return list({(own.part, own.name): own for own in named}.values()) if keep else self.estimates


class PaperLayout(NamedTuple):
    keep: Sequence[str] = ()
    stars: bool = True
    intervals: bool = False
    digits: int | None = None


def listed(columns: Sequence[ModelColumn], keep: Sequence[str]) -> list[PlacedCoefficient]:
    """One for each line of the table: in the order of `keep`, or else as they first appear, and the intercept last."""
    if keep:
        found = [own for name in keep for column in columns for own in column.kept([name])]
    else:
        found = [own for column in columns for own in column.estimates]
        folded = {own.term for own in found if own.folded}
        terms = {term: at for at, term in enumerate(dict.fromkeys(own.term for own in found))}
        found = [own for own in found if own.term not in folded]
        found.sort(key=lambda own: (own.name == INTERCEPT, terms[own.term]))
    return sorted({own.line: own for own in found}.values(), key=lambda own: own.part == "chance")


def models_table(columns: Sequence[ModelColumn], layout: PaperLayout) -> PaperTable:
    shown = listed(columns, layout.keep)
    header = [
        TableRow("", [own.summary.name for own in columns]),
        TableRow("", [left_side(own.model) for own in columns]),
    ]
    chances = list(_estimates(columns, [own for own in shown if own.part == "chance"], layout))
    sections = [
        list(_estimates(columns, [own for own in shown if own.part != "chance"], layout)),
        chances and [TableRow("Log odds of a positive amount", ()), *chances],
        list(_included(columns, shown)),
        list(_figures(columns)),
    ]
    return PaperTable(header, [section for section in sections if section], list(_notes(columns, shown, layout)))


def _estimates(
    columns: Sequence[ModelColumn], shown: Sequence[PlacedCoefficient], layout: PaperLayout
) -> Iterator[TableRow]:
    found = [{own.line: own.coefficient for own in column.estimates} for column in columns]
    for line in shown:
        above, below = zip(*(_cells(own.get(line.line), layout) for own in found), strict=True)
        yield from (TableRow(line.name, above), TableRow("", below))


def _cells(row: Coefficient | None, layout: PaperLayout) -> tuple[Aligned | str, Aligned | str]:
    if row is None or math.isnan(row.estimate):
        return "" if row is None else "omitted", ""
    spell = _speller(row, layout.digits)
    estimate = _aligned(spell(row.estimate), stars(row.p_value) if layout.stars else "")
    if math.isnan(row.std_error):
        return estimate, _NO_ERROR
    if layout.intervals:
        return estimate, Numbers(f"[{spell(row.conf_low)}, {spell(row.conf_high)}]")
    return estimate, _aligned(f"({spell(row.std_error)})")


def _speller(row: Coefficient, digits: int | None) -> Callable[[float], str]:
    """Three decimals, but enough to show two digits of the standard error, and no more than five."""
    if digits is None:
        size = row.std_error if row.std_error > 0 else abs(row.estimate) or 1.0
        power = math.floor(math.log10(size))
        digits = max(min(max(_DECIMALS, 1 - power), 4 - power), 0)
        if digits > _MOST_DECIMALS or max(abs(row.estimate), size) >= _LARGEST:
            return lambda value: _scientific(value, power)
    return lambda value: f"{value:z.{digits}f}"


def _scientific(value: float, error_power: int) -> str:
    digits = math.floor(math.log10(abs(value))) - error_power + 1 if value else 1
    return f"{value:.{min(max(digits, 2), 12)}e}".replace("e+", "e")


def _aligned(text: str, marks: str = "") -> Aligned:
    at = text.find(".") if "." in text else len(text.rstrip(")"))
    return Aligned(text[:at], text[at:], marks)


def _included(columns: Sequence[ModelColumn], shown: Sequence[PlacedCoefficient]) -> Iterator[TableRow]:
    """A line for each term that a model holds, though the table has no number for it."""
    numbered = {own.term for own in shown}
    folded = (own.term for column in columns for own in column.estimates if own.folded)
    held = [{own.term for own in column.estimates} for column in columns]
    for term in dict.fromkeys(term for term in folded if term not in numbered):
        yield TableRow(term, ["yes" if term in own else "no" for own in held])
    others = [[*(f"{name} effects" for name in own.summary.absorbed), *own.summary.offsets] for own in columns]
    for term in dict.fromkeys(term for own in others for term in own):
        yield TableRow(term, ["yes" if term in own else "no" for own in others])


def _figures(columns: Sequence[ModelColumn]) -> Iterator[TableRow]:
    fits = [column.summary for column in columns]

    def figure(name: str, values: Sequence[float], form: str) -> Iterator[TableRow]:
        if not all(map(math.isnan, values)):
            yield TableRow(name, ["" if math.isnan(value) else Numbers(f"{value:{form}}") for value in values])

    specs = [column.model.spec for column in columns]
    if any(spec.estimator for spec in specs):
        yield TableRow("Estimator", [spec.estimator.function if spec.estimator else "OLS" for spec in specs])
    if any(weights := [spec.clause_texts()["weights"] for spec in specs]):
        yield TableRow("Weights", [own or "none" for own in weights])
    clusters = [spec.errors.arguments if spec.errors and spec.errors.function == "cluster" else () for spec in specs]
    kinds = ["clustered" if own else fit.standard_errors for fit, own in zip(fits, clusters, strict=True)]
    yield TableRow("Standard errors", kinds)
    if any(clusters):
        yield TableRow("Clustered by", [", ".join(map(label, own)) for own in clusters])
    yield TableRow("Observations", [f"{fit.n:,.0f}" for fit in fits])
    if any(column.model.chance for column in columns):
        positive = (f"{own.model.observations:,}" if own.model.chance else "" for own in columns)
        yield TableRow("Positive amounts", list(positive))
    yield from figure("Theta", [fit.theta or math.nan for fit in fits], ".3f")
    yield from figure("Rho", [math.nan if fit.rho is None else fit.rho for fit in fits], "z.3f")
    yield from figure("Sigma", [fit.sigma if fit.r_squared_kind == "latent" else math.nan for fit in fits], "#.4g")
    for kind, name in R_SQUARED.items():
        yield from figure(name, [fit.r_squared if fit.r_squared_kind == kind else math.nan for fit in fits], "z.3f")
    adjusted = [fit.adj_r_squared if fit.r_squared_kind == "centred" else math.nan for fit in fits]
    yield from figure("Adjusted R-squared", adjusted, "z.3f")
    within = [math.nan if fit.within_r_squared is None else fit.within_r_squared for fit in fits]
    yield from figure("Within R-squared", within, "z.3f")
    if any(not (column.model.family.is_normal or math.isnan(column.summary.aic)) for column in columns):
        yield from figure("AIC", [fit.aic for fit in fits], "z.1f")


def _notes(columns: Sequence[ModelColumn], shown: Sequence[PlacedCoefficient], layout: PaperLayout) -> Iterator[str]:
    level = columns[0].summary.level
    yield f"{100 * level:g}% intervals in brackets." if layout.intervals else "Standard errors in parentheses."
    if layout.stars:
        yield ", ".join(f"{marks} p < {bound:g}" for bound, marks in STARS[::-1]) + "."
    lines = {own.line for own in shown}
    for model, summary, estimates in columns:
        drawn = [own.line in lines for own in estimates][: len(model.recipe.names)]
        for rows, reason in model.covariance.errors(model.to_terms).reasons:
            if lost := [name for name, *flags in zip(model.recipe.names, rows, drawn, strict=True) if all(flags)]:
                each = "in each case " * (len(lost) > 1)
                yield f"{summary.name} has no standard error for {listing(lost, 'or', 3)}: {each}{reason}."
    names, terms = {own.name for own in shown}, {own.term for own in shown}
    hidden = (own for column in columns for own in column.estimates if own.name not in names)
    if left := dict.fromkeys(
        own.name if own.term in terms else own.term for own in hidden if own.term in terms or not own.folded
    ):
        yield f"Not shown: {listing(left)}."
    fitted: dict[str, list[str]] = {}
    for model, summary, _ in columns:
        clauses = model.spec.clause_texts()
        call = model.spec.estimator
        said = [f"by {summary.method}"] if call else []
        said += [f"with {listing(map(label, call.arguments))}"] if call and summary.family == "censored" else []
        said += [f"{word} {clauses[word]}" for word in ("where", "without") if clauses[word]]
        fitted.setdefault(", ".join(said), []).append(summary.name)
    yield from (f"{listing(models)}: fitted {how}." for how, models in fitted.items() if how)
