"""A comparison of models, and a validation of one."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from residql.display.document import Document, Grid, Heading, Paragraph
from residql.display.grids import grid_of
from residql.words import counted, listing, number, p_value

if TYPE_CHECKING:
    from residql.select.compare import ModelComparison
    from residql.select.validate import Validation

_OF_CHANCES = ("log_loss", "brier", "auc")


def comparison_view(found: "ModelComparison") -> Document:
    def tenths(value: float) -> str:
        return "-" if math.isnan(value) else f"{value:.1f}"

    chances, tested = any(not math.isnan(row.brier) for row in found.rows), any(row.df for row in found.rows)
    errors = _OF_CHANCES if chances else ("rmse",)
    cells = [
        [
            row.model,
            tenths(row.aic),
            tenths(row.bic),
            *(number(getattr(row, name)) for name in errors),
            *[p_value(row.p_value)] * tested,
            ", ".join(row.problems) or "none",
        ]
        for row in found.rows
    ]
    header = ["model", "aic", "bic", *errors, *["p_value"] * tested, "problems"]
    caption = f"{listing(errors)} {'are' if chances else 'is'} held out, by {found.method}."
    caption += " p_value tests each model against the row above." * tested
    return [
        Heading(f"{counted(len(found.rows), 'model')} of {found.response}, on {counted(found.n, 'row')}"),
        *(Paragraph(f"{row.model}: {row.formula} {row.clauses}".rstrip()) for row in found.rows),
        Grid(header, cells, [0 < at < len(header) - 1 for at in range(len(header))], caption),
        Paragraph(found.reading),
    ]


def validation_view(found: "Validation") -> Document:
    chances = not math.isnan(found.brier)
    names = ("n", "unscored", *((*_OF_CHANCES, "bias") if chances else ("rmse", "mae", "bias", "coverage")))
    return [
        Heading(f"{found.model}: error on {found.response}, from {found.method}"),
        grid_of(names, [[getattr(found, name) for name in names]]),
        Paragraph(" ".join(_on_chances(found) if chances else _on_means(found))),
    ]


def _is_biased(found: "Validation") -> bool:
    return abs(found.bias) * math.sqrt(found.n) > 2 * found.rmse > 1e-9 * found.sd


def _on_means(found: "Validation") -> Iterator[str]:
    yield f"Predicted means miss {found.response} by {number(found.mae, 3)} on average."
    if _is_biased(found):
        yield f"They run {number(abs(found.bias), 3)} too {'high' if found.bias > 0 else 'low'}."
    if found.sd > 0:
        beaten = "against" if found.rmse < found.sd else "no better than"
        yield f"The rmse is {number(found.rmse, 3)}, {beaten} an SD of {number(found.sd, 3)} in those rows."
    if not math.isnan(found.coverage):
        yield f"{100 * found.level:g}% prediction intervals held {100 * found.coverage:.3g}% of the values."


def _on_chances(found: "Validation") -> Iterator[str]:
    # Both scores share what varies among a row's own trials.
    guess = found.brier - found.rmse**2 + found.sd**2 * (found.n - 1) / found.n
    if guess > 0:
        beaten = "against" if found.brier < guess else "no better than"
        yield f"The Brier score is {number(found.brier, 3)}, {beaten} {number(guess, 3)} for one chance in every row."
    if not math.isnan(found.auc):
        yield f"A case with the event gets a higher chance than one without in {100 * found.auc:.3g}% of pairs."
    if _is_biased(found):
        yield f"The chances run {number(100 * abs(found.bias), 2)} points too {'high' if found.bias > 0 else 'low'}."
    if math.isnan(found.log_loss):
        yield "There is no log loss, since some predictions are outside 0 to 1; `using logistic` keeps them inside."
