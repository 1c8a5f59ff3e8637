"""What `improve` did, and why."""

import math

from residql.display.document import Code, Document, Element, Entry, Grid, Heading, Paragraph
from residql.select.improve.outcome import Figures, Improvement
from residql.words import listing, number


def improvement_view(found: Improvement) -> Document:
    document: list[Element] = [Heading(f"{found.name}: {found.formula}"), Paragraph(found.verdict)]
    document += [Entry("", f"{at}.", f"{step.change}. {step.reason}") for at, step in enumerate(found.steps, 1)]
    if found.changed:
        document.append(_before_and_after(found))
        document += [Paragraph(said)] if (said := _reading(found.before, found.after)) else []
    document += [Entry(each.verdict, each.concern, each.message, code=each.fix) for each in found.remaining]
    offered = [each.fix for each in found.remaining if each.fix]
    document += [
        Entry("note", each.concern, each.message, code=each.fix, lead="try")
        for each in found.suggestions
        if not (each.fix and any(fix.startswith(each.fix) for fix in offered))
    ]
    if found.changed:
        document.append(Code(found.statement))
    return document


def _before_and_after(found: Improvement) -> Grid:
    before, after = pair = (found.before, found.after)
    rows = [["parameters", *(number(each.parameters, 3) for each in pair)]]
    if not math.isnan(before.rmse + after.rmse):
        rows.append(["held-out RMSE", *(number(each.rmse) for each in pair)])
    if not math.isnan(before.log_loss + after.log_loss):
        rows.append(["held-out log loss", *(number(each.log_loss) for each in pair)])
    if found.likelihoods_compare and not math.isnan(before.bic + after.bic):
        rows.append(["BIC", *(f"{each.bic:.1f}" for each in pair)])
    rows.append(["problems", *(str(len(each.problems)) for each in pair)])
    caption = f"Lower is better. Both models are judged in the units of {found.response}."
    return Grid(["", f"before ({before.model})", f"after ({after.model})"], rows, [False, True, True], caption)


def _reading(before: Figures, after: Figures) -> str:
    cleared = [concern for concern in before.problems if concern not in after.problems]
    said = [f"`check` no longer finds a problem with {listing(cleared, 'or')}."] if cleared else []
    if after.rmse > before.rmse and not after.log_loss < before.log_loss:
        said.append("Its means are about as good as before; the gain is in its standard errors and intervals.")
    return " ".join(said)
