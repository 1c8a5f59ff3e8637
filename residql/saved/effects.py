"""What `explain` learns from the fitted rows: each covariate's typical values, and the average effects."""

from typing import Any

import numpy as np

from residql import limits
from residql.model.model import Model
from residql.predict.effects.changes import Change
from residql.predict.effects.explain import learn_effects
from residql.predict.effects.summaries import CovariateSummary
from residql.saved.document import Field, Json
from residql.saved.expressions import KINDS
from residql.tables.values import Values

_FIGURES = {
    "linear": "linear",
    "linear_error": "linear_error",
    "linear_df": "linear_df",
    "response": "response",
    "response_error": "error",
    "response_df": "df",
    "response_before": "before",
    "through_chance": "through_chance",
    "shared_error": "shared_error",
}


def averages_are_costly(model: Model) -> bool:
    """Each level of a term is averaged over every row, and moves all of the term's columns."""
    work = model.whole.n * sum((term.stop - term.start) ** 2 for term in model.recipe.terms)
    return work > limits.SAVED_AVERAGES


def effect_fields(model: Model) -> Json:
    learn_effects(model, averages=not averages_are_costly(model))
    covariates, effects = (sorted(model.smearings.get(key, {}).items()) for key in ("covariates", "effects"))
    return {
        "covariates": [{"name": name, **_summary_fields(own)} for name, own in covariates],
        "averages": [
            {"of": name, "unit": unit, "changes": list(map(_change_fields, own))} for (unit, name), own in effects
        ],
    }


def read_effects(field: Field) -> dict[Any, Any]:
    return {
        "covariates": {own["name"].text(): _read_summary(own) for own in field["covariates"]},
        "effects": {
            (own["unit"].word(("default", "units")), own["of"].text()): tuple(map(_read_change, own["changes"]))
            for own in field["averages"]
        },
    }


def _summary_fields(summary: CovariateSummary) -> Json:
    typical = summary.typical
    if typical.data.ndim > 1:
        return {"kind": typical.kind, "columns": typical.data.shape[1]}
    if typical.kind != "text":
        bounds = {"low": summary.low, "high": summary.high, "two_valued": summary.two_valued}
        return {"kind": typical.kind, "typical": typical.data, **bounds}
    present = typical.data[~typical.absent].astype(np.int64).tolist()
    ranks = typical.ranks and [typical.ranks[at] for at in present]
    return {"kind": "text", "levels": [typical.levels[at] for at in present], "ranks": ranks or None}


def _read_summary(field: Field) -> CovariateSummary:
    kind = field["kind"].word(KINDS)
    if own := field.get("columns"):
        return CovariateSummary(Values(kind, np.zeros((1, own.whole(1, limits.MODEL_COLUMNS)))))
    if kind != "text":
        field["typical"].require(len(typical := field["typical"].array(None, finite=False)), "a list of values")
        return CovariateSummary(
            Values(kind, typical), field["low"].number(), field["high"].number(), field["two_valued"].flag()
        )
    if not (levels := field["levels"].distinct_texts()):
        return CovariateSummary(Values(kind, np.full(1, np.nan)))
    ranks = tuple(own.array(len(levels)).tolist()) if (own := field.get("ranks")) else None
    codes = np.arange(len(levels), dtype=np.float64)
    return CovariateSummary(Values(kind, codes, levels, ranks), 0.0, codes[-1], len(levels) <= 2)


def _change_fields(change: Change) -> Json:
    figures = {name: getattr(change, own) for name, own in _FIGURES.items()}
    return {name: value for name, value in figures.items() if not np.isnan(value)} | {"why_not": change.why}


def _read_change(field: Field) -> Change:
    figures = {own: found.number() if (found := field.get(name)) else np.nan for name, own in _FIGURES.items()}
    return Change(**figures, why=why.text() if (why := field.get("why_not")) else None)
