"""`predict` and `smear predict`."""

import numpy as np

from residql.display.views.predict import prediction_view
from residql.errors import ResidqlError
from residql.formula.typed import typed_values
from residql.interpreter.result import Result
from residql.interpreter.workspace import Context
from residql.predict.prediction import predict_rows
from residql.predict.predictor import predictor_of
from residql.syntax.expressions import Name
from residql.syntax.statements import Statement
from residql.tables.table import Table


def predict(context: Context, statement: Statement) -> Result:
    import polars as pl

    model, clauses = context.model(), statement.clauses
    if clauses.by or clauses.where or clauses.using not in ((), (Name("duan"),)):
        raise ResidqlError("predictions with `by`, `where` or a method other than `duan` are not built yet")
    rows = model.rows
    if clauses.at:
        values = {context.column(name, model.table): typed_values(expr, context.functions) for name, expr in clauses.at}
        picks = np.indices([len(column.data) for column in values.values()]).reshape(len(values), -1)
        columns = [column.take(pick).series(name) for (name, column), pick in zip(values.items(), picks, strict=True)]
        rows = Table.of("the values of `at`", pl.DataFrame(columns))
    elif clauses.on:
        rows = context.table()
    found = predict_rows(predictor_of(model, mean=statement.verb == "smear"), rows, context.options.level)
    return Result("predict", found, lambda: prediction_view(found), (), "rows")
