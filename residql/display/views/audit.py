"""How near some predictions come to their rows."""

from residql.diagnose.monitor.audit import Accuracy
from residql.diagnose.phrases import percent, times
from residql.display.document import Document, Heading, Paragraph
from residql.display.views.fit import left_side
from residql.formula.terms import label
from residql.model.held_out import Audit
from residql.model.model import Model
from residql.words import counted, listing, number


def audit_view(model: Audit, found: Accuracy) -> Document:
    watched = f" Watching {listing(map(label, model.watched))}." if model.watched else ""
    kind = "chances" if model.family.name == "binomial" else "predictions"
    return [
        Heading(f"{model.name}: audit of {model.formula}"),
        Paragraph(f"{counted(model.n, 'row')} of {model.table.name}, with {kind} from another tool.{watched}", True),
        *accuracy_view(model, found),
    ]


def accuracy_view(model: Model, found: Accuracy) -> Document:
    errors = f"RMSE {number(found.rmse)}, MAE {number(found.mae)}, bias {number(found.bias)} (predicted less observed)"
    observed, predicted = found.observed_total, found.predicted_total
    totals = f"Total {model.response.name}: {number(observed, 6)} observed, {number(predicted, 6)} predicted"
    if observed > 0 and abs(gap := predicted / observed - 1) >= 0.0005:
        size = times(gap + 1) if gap > 1 else percent(abs(gap))
        totals += f", which is {size} too {'high' if gap > 0 else 'low'}"
    smear = " Undoing the transform gives medians; `smear predict` gives means." * (model.estimand == "median")
    return [
        Paragraph(f"Errors in {left_side(model)}: {errors}"),
        Paragraph(f"R-squared {number(found.r_squared)}"),
        Paragraph(f"{totals}.{smear}"),
    ]
