"""Predictions."""

from residql.display.document import Document, Heading
from residql.display.grids import grid_of_rows
from residql.predict.prediction import Prediction


def prediction_view(found: Prediction) -> Document:
    columns = ("row", "median", "estimate", "conf_low", "conf_high", "pred_low", "pred_high", "note")
    return [Heading(f"The {found.estimand} of {found.response}"), grid_of_rows(found.rows, columns)]
