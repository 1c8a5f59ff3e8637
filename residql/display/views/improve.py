"""What `improve` did, and why."""

import math

from residql.display.document import Code, Document, Element, Entry, Grid, Heading, Paragraph
from residql.select.improve.outcome import Figures, Improvement
from residql.words import number


def improvement_view(found: Improvement) -> Document:
    document: list[Element] = [Heading(f"{found.name}: {found.formula}"), Paragraph(found.verdict)]
    document += [Entry("", f"{at}.", f"{step.change}. {step.reason}") for at, step in enumerate(found.steps, 1)]
    if found.changed:
        document.append(_before_and_after(found.before, found.after, found.response))
    document += [Entry(each.verdict, each.concern, each.message, code=each.fix) for each in found.remaining]
    document += [Entry("note", each.concern, each.message, code=each.fix, lead="try") for each in found.suggestions]
    document += [
        Paragraph(f"Passed over `{row.statement}`, since {row.note}.", quiet=True) for row in found.rows if row.note
    ][:1]
    return [*document, Code(found.statement)] if found.changed else document


def _before_and_after(before: Figures, after: Figures, response: str) -> Grid:
    pair = (before, after)
    rows = [["parameters", *(number(each.parameters, 3) for each in pair)]]
    if not math.isnan(before.rmse + after.rmse):
        rows.append(["RMSE (5-fold)", *(number(each.rmse) for each in pair)])
    if not math.isnan(before.bic + after.bic):
        rows.append(["BIC", *(f"{each.bic:.1f}" for each in pair)])
    rows.append(["problems", *(", ".join(each.problems) or "none" for each in pair)])
    caption = f"Both are judged in the units of {response}; lower is better."
    return Grid(["", f"before ({before.model})", f"after ({after.model})"], rows, [False, True, True], caption)
