"""Statements that predict."""

from residql.interpreter.registry.entry import LEVEL, SEED, StatementEntry

_PREDICT_CLAUSES = '[at x = 1, g = "a" | on TABLE] [where COND] [by COLUMN]'
_OPTIONS = LEVEL | {
    "range": '"normal" gives the classical range for one new value; by default ("auto") it follows the residuals '
    "where they contradict that",
}
_GROUP = {"group": '"new" leaves out the levels of `random(g)`; by default ("known") a fitted group has its own'}

ENTRIES = {
    "predict": StatementEntry(
        "predicting:predict",
        f"predict {_PREDICT_CLAUSES}",
        "Predicts in the response's own units: after a transform, the median. `at` crosses lists and ranges, and "
        "averages over the predictors that it leaves out. `by` averages within groups.",
        "fit dist ~ speed on cars; predict at speed = [10, 20]",
        _OPTIONS | _GROUP,
    ),
    "smear": StatementEntry(
        "predicting:predict",
        f"smear predict {_PREDICT_CLAUSES} [using duan | lognormal | variance]",
        "Predicts the mean in the response's own units, by the method that the residuals call for.",
        "fit log(dist) ~ log(speed) on cars; smear predict at speed = 21",
        _OPTIONS | _GROUP,
    ),
    "forecast": StatementEntry(
        "forecasting:forecast",
        "forecast STEPS [on TABLE]",
        "Continues the table's clock for each series, and gives the mean with a range that widens. It feeds back lags "
        "of the response and carries `ar1` errors on. Other predictors come from `on TABLE`.",
        "fit level ~ year on lakehuron using ar1; forecast 3",
        _OPTIONS | SEED,
    ),
}
