"""Predictors that nearly repeat each other."""

from collections.abc import Sequence

import numpy as np

from residql.diagnose.checker import Checker, inapplicable
from residql.diagnose.finding import Finding
from residql.diagnose.phrases import columns_of, percent, times
from residql.engine.influence import largest
from residql.syntax.expressions import Expr
from residql.words import listing

_METHOD = "variance inflation factor"
_INFLATION = 10.0
_MOST_LEVELS = 50


def judge(checker: Checker, against: Sequence[Expr]) -> Finding:
    """Each column counts once, so `x + x^2` and `a * b` are not collinear."""
    cases = checker.cases
    once = {p.columns: p for p in reversed(cases.predictors) if len(p.levels) <= _MOST_LEVELS}
    predictors = list(once.values())[::-1]
    if len(predictors) < 2:
        return inapplicable("collinearity", "There is no predictor.") if not predictors else _ok(1.0)
    rows = np.concatenate([predictor.contrasts for predictor in predictors])
    weights = cases.drawn * (1.0 if cases.root_weights is None else cases.root_weights**2)
    rows -= (rows @ weights / weights.sum())[:, None]
    rows *= np.sqrt(weights)
    gram = rows @ rows.T
    lengths = np.sqrt(gram.diagonal()) + 1e-150
    correlation = gram / lengths / lengths[:, None]
    np.fill_diagonal(correlation, 1 + 1e-12)
    precision = np.linalg.inv(correlation)
    edges = np.cumsum([0, *(len(predictor.contrasts) for predictor in predictors)])
    inflation = precision.diagonal()[edges[:-1]].copy()
    for at in np.flatnonzero(np.diff(edges) > 1):  # Fox and Monette's (1992), for each of a factor's columns
        own = slice(edges[at], edges[at + 1])
        inflation[at] = np.exp(
            np.linalg.slogdet(correlation[own, own] @ precision[own, own])[1] / (own.stop - own.start)
        )
    worst = int(np.argmax(inflation))
    size = float(inflation[worst])
    if size < _INFLATION:
        return _ok(size)
    ties = np.maximum.reduceat(np.abs(precision[edges[worst] : edges[worst + 1]]).max(axis=0), edges[:-1])
    ties[worst] = 0
    partners = [predictors[at] for at in largest(ties, 3) if ties[at] > 0.3 * ties.max()]
    name, others = predictors[worst].name, listing(partner.name for partner in partners)
    if size > 1e9:
        message = f"{name} repeats {others} exactly, so their effects cannot be told apart."
    else:
        message = (
            f"{name} nearly repeats {others}: the other predictors explain {percent(1 - 1 / size)} of it, so "
            "its standard error is "
            f"{times(np.sqrt(size))} what it would be."
        )
    variables = columns_of(predictors[worst], *partners)
    finding = Finding("collinearity", "note", message, _METHOD, size, None, size, variables)
    return finding.adding(
        "Their separate effects are hard to tell; predictions are not harmed." if size <= 1000000000.0 else ""
    )


def _ok(size: float) -> Finding:
    return Finding("collinearity", "ok", "No predictor nearly repeats the others.", _METHOD, size, None, size)
