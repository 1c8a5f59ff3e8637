"""The diagnosis that suits a model's rows."""

from collections.abc import Sequence

from residql.diagnose.check import check
from residql.diagnose.finding import Diagnosis
from residql.diagnose.monitor.registry import HELD_OUT_CONCERNS
from residql.errors import ResidqlError
from residql.model.held_out import Audit, OutOfSample
from residql.model.model import Model
from residql.syntax.expressions import Expr


def judged(model: Model, concerns: Sequence[str] = (), against: Sequence[Expr] = (), fixes: bool = True) -> Diagnosis:
    if isinstance(model, OutOfSample | Audit):
        from residql.diagnose.monitor.check import check_held_out

        return check_held_out(model, concerns, against, fixes)
    for concern in HELD_OUT_CONCERNS.keys() & set(concerns):
        hint = "name those rows with `on TABLE` or `where COND`"
        raise ResidqlError(f"`{concern}` is judged on rows that the model was not fitted on", hint)
    return check(model, concerns, against, fixes)
