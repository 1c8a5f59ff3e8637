"""What an audit holds beyond its model of one offset."""

from residql.diagnose.monitor.audit import Accuracy, accuracy_of
from residql.model.held_out import Audit
from residql.model.model import Model
from residql.saved.document import Field, Json
from residql.saved.expressions import Reader, Writer


def audit_fields(audit: Audit, out: Writer) -> Json:
    return {
        "predicted": out.expr(audit.predicted),
        "vs": out.exprs(audit.vs),
        "watched": out.exprs(audit.watched),
        "accuracy": accuracy_of(audit)._asdict(),
    }


def read_audit(field: Field, reader: Reader, model: Model) -> Audit:
    """The fit that corrects its predictions is left out, since it serves only to judge the audited rows."""
    field.require(len(model.recipe.offsets) == 1 and not model.recipe.width, "that of a model of one offset")
    model.smearings["accuracy"] = Accuracy(*(field["accuracy"][name].number() for name in Accuracy._fields))
    vs, watched = (tuple(map(reader.expr, field.each(name))) for name in ("vs", "watched"))
    predicted = reader.expr(field["predicted"])
    return Audit(**model.fields_of(Model), predicted=predicted, vs=vs, watched=watched, corrected=None)
