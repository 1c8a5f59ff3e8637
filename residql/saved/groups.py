"""The groups of absorbed effects or of a random intercept, and their estimated levels."""

import numpy as np

from residql.engine.levels import LevelVariance
from residql.model.effects import Effects
from residql.model.equation import Equation
from residql.model.factors import Factors
from residql.model.grouping import Grouping, SortedLabels, crossed
from residql.saved.document import Field, Json
from residql.saved.expressions import KINDS
from residql.syntax.expressions import Expr


def group_fields(factors: Factors) -> list[Json]:
    pairs = zip(factors.groupings, factors.spans, strict=True)
    return [{**_grouping_fields(grouping), "rows": factors.counts[span]} for grouping, span in pairs]


def read_groups(field: Field, exprs: tuple[Expr, ...]) -> Factors:
    field.require(len(listed := list(field)) == len(exprs), "a list with each of the model's groupings")
    groupings = tuple(map(_read_grouping, listed, exprs))
    counts = [own["rows"].array(len(grouping)) for own, grouping in zip(listed, groupings, strict=True)]
    return Factors(groupings, np.concatenate(counts))


def _grouping_fields(grouping: Grouping) -> Json:
    found: Json = {"labels": [{"kind": own.kind, "values": own.values} for own in grouping.labels]}
    if grouping.pairs:
        at, later = np.arange(len(grouping)), list[np.ndarray]()
        for pairs, labels in zip(grouping.pairs[::-1], grouping.labels[::-1], strict=False):
            at, own = np.divmod(pairs[at], len(labels))
            later.insert(0, own)
        found["crossed"] = np.array([at, *later], dtype=np.float64)
    return found


def _read_grouping(field: Field, expr: Expr) -> Grouping:
    labels = tuple(map(_read_labels, field["labels"]))
    field["labels"].require(len(labels) == len(crossed(expr)), "a list with the labels of each column")
    if len(labels) == 1:
        return Grouping(expr, labels)
    places, sizes = field["crossed"].array(len(labels), None), np.array([[len(own)] for own in labels])
    field["crossed"].require(places.size and ((places >= 0) & (places < sizes) & (places % 1 == 0)).all(), "positions")
    (keys, *later), pairs = places.astype(np.int64), []
    for own, known in zip(later, labels[1:], strict=True):
        found, keys = np.unique(keys * len(known) + own, return_inverse=True)
        pairs.append(found)
    field["crossed"].require((keys == np.arange(len(keys))).all(), "different groups in rising order")
    return Grouping(expr, labels, tuple(pairs))


def _read_labels(field: Field) -> SortedLabels:
    kind, values = field["kind"].word(KINDS), field["values"]
    found = values.distinct_texts() if kind == "text" else values.rising()
    values.require(len(found) and (kind == "text" or np.diff(found).all()), "a list of different labels")
    return SortedLabels(kind, found)


def level_fields(effects: Effects) -> Json:
    variance = effects.variance
    return {
        "values": effects.values,
        "weights": effects.weights,
        "column_parts": effects.slopes.T,
        "variance": {"diagonal": variance.own, "root": variance.root, "overlap": variance.overlap},
        "df": effects.df,
        "column_sizes": effects.magnitudes,
        "unidentified": None if effects.idle is None else effects.idle.T,
    }


def read_levels(field: Field, equation: Equation) -> Effects:
    assert equation.factors is not None
    count, width, variance = len(equation.factors.counts), equation.recipe.width, field["variance"]
    root = own.array(count, None) if (own := variance.get("root")) else None
    return Effects(
        field["values"].array(count),
        field["weights"].array(count),
        np.ascontiguousarray(field["column_parts"].array(width, count).T),
        LevelVariance(variance["diagonal"].array(count), root, variance["overlap"].finite(0)),
        field["df"].finite(0),
        field["column_sizes"].array(width) if equation.spec.absorbed else None,
        np.ascontiguousarray(own.array(None, count).T) if (own := field.get("unidentified")) else None,
    )
