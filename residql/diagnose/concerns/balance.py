"""A predictor bunched at one end, so that a few rows decide its slope."""

from collections.abc import Sequence

import numpy as np

from residql.diagnose.checker import Checker, inapplicable
from residql.diagnose.finding import Finding
from residql.diagnose.phrases import columns_of, percent
from residql.diagnose.shape import shape_of
from residql.syntax.expressions import Expr
from residql.words import listing

_BUNCHED = 2.0  # skewness
_METHOD = "skewness of each predictor"


def judge(checker: Checker, against: Sequence[Expr]) -> Finding:
    numbers = [predictor for predictor in checker.cases.numbers if predictor.distinct > 2]
    if not numbers:
        return inapplicable("balance", "No predictor is a number with three values or more.")
    keep = checker.evidence.pivots.others(checker.cases.drawn)  # a stray row is no sign of a bunched predictor
    for code in checker.evidence.codes:
        keep[code.positions] = False
    rows = slice(None) if keep.all() else np.flatnonzero(keep)
    skews = {predictor: shape_of(predictor.standard[rows]).skewness for predictor in numbers}
    first, *others = sorted(numbers, key=lambda predictor: -abs(skews[predictor]))
    skew = skews[first]
    if abs(skew) < _BUNCHED:
        return Finding("balance", "ok", "No predictor is bunched at one end.", _METHOD, skew, None, skew)
    values = np.sort(first.values[rows] * np.sign(skew))
    squares, ninth = (values - values.mean()) ** 2, values[int(0.9 * len(values)) - 1]
    cut = int(np.searchsorted(values, ninth, "right" if ninth < values[-1] else "left"))
    most = cut / len(values)
    edge = first.spelled_at(int(np.argmax(first.values == values[cut - 1] * np.sign(skew))))
    message = (
        f"{first.name} is bunched at its {'low' if skew > 0 else 'high'} end: {percent(most)} of rows are at or "
        f"{'below' if skew > 0 else 'above'} {edge}, "
        f"and the rest carry {percent(squares[cut:].sum() / squares.sum())} of the weight in its slope."
    )
    also = [predictor for predictor in others if abs(skews[predictor]) >= _BUNCHED]
    finding = Finding("balance", "note", message, _METHOD, skew, None, skew, columns_of(first, *also))
    return finding.adding(f"Likewise {listing((predictor.name for predictor in also), most=3)}." if also else "")
