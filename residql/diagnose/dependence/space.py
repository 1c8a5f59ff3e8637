"""Dependence between places, by Moran's I over each row's nearest neighbours."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from residql.diagnose.checker import Checker
from residql.diagnose.finding import Finding
from residql.diagnose.phrases import columns_of, coverage, row_weights
from residql.diagnose.thresholds import CORRELATION, grade
from residql.engine.seeds import uniform_by_number
from residql.model.spec import ModelSpec
from residql.search.edits import adding, call, swapping
from residql.search.rows import Explanatory
from residql.syntax.expressions import Binary, Expr
from residql.words import number

_NEIGHBOURS = 8
_FEWEST = 20


def in_space(checker: Checker, east: Explanatory, north: Explanatory) -> Finding:
    from scipy.spatial import KDTree

    evidence, cases = checker.evidence, checker.cases
    fit = evidence.fit.whitened(None).keeping(evidence.fit.keep & cases.known(east, north))
    if fit.size < _FEWEST or fit.df < 10 or east.distinct == north.distinct == 1:
        return Finding(
            "independence", "skipped", f"Too few rows have a place of their own in {east.name} and {north.name}."
        )
    rows, size = np.flatnonzero(fit.keep), fit.size
    places = np.column_stack([east.values[rows], north.values[rows]])
    places -= places.mean(axis=0)
    # A little noise shares out the neighbours among rows at one place.
    noise = uniform_by_number(np.arange(2 * size)).reshape(size, 2)
    places += 1e-7 * np.abs(places).max() * noise
    count = min(_NEIGHBOURS, size // 5)
    near = KDTree(places).query(places, count + 1)[1][:, 1:]

    def likeness(values: np.ndarray) -> float:
        return float(values @ values[near].sum(axis=1)) / count

    moran = likeness(fit.residual[rows]) / fit.sse
    expected = -sum(likeness(column[rows]) for column in fit.basis) / fit.df
    mutual = np.count_nonzero(near[near] == np.arange(size)[:, None, None])
    statistic = (moran - expected) / np.sqrt((size * count + mutual) / count**2 / (fit.df * (fit.df + 2)))
    # The statistic has a long upper tail, which a cube root evens out.
    skew = 2 * np.sqrt(count / size)
    p_value = float(special.ndtr(-(np.cbrt(1 + skew * statistic / 2) - 1 + skew**2 / 36) * 6 / skew))
    verdict = grade("independence", p_value, (moran - expected) * 2 / CORRELATION)
    message = "Nearby rows are no more alike than others."
    finding = Finding("independence", verdict, message, "Moran's I", statistic, p_value, moran, columns_of(east, north))
    if verdict == "ok":
        return finding
    have = {"problem": "have", "unclear": "may have", "note": "have slightly"}[verdict]
    message = (
        f"Rows that are near in {east.name} and {north.name} {have} similar residuals (Moran's I is "
        f"{number(moran, 2)})."
    )
    inflation = 1 + moran * count * max(
        likeness(pull[rows]) for pull in [np.zeros(len(fit.keep)), *row_weights(evidence.raw)]
    )
    consequence = (
        "So the fit misses something about place, and 95% intervals may cover "
        f"{coverage(np.sqrt(max(inflation, 1)))} or less."
    )
    return finding.saying(
        message, consequence * (verdict != "note"), kind="spatial", remedies=lambda: _surfaces(checker, east, north)
    )


def _surfaces(checker: Checker, east: Explanatory, north: Explanatory) -> Iterator[ModelSpec]:
    axes = [axis.expr for axis in (east, north) if axis.expr and checker.cases.complete(axis.expr)]
    if len(axes) < 2:
        return
    spec = checker.model.spec
    yield adding(spec, *axes)
    for df in (3, 6, 10):
        if checker.cases.size >= 6 * (df + 1) ** 2:
            curves: dict[Expr, Expr] = {axis: call("spline", axis, df) for axis in axes}
            yield adding(swapping(spec, curves), Binary("*", *curves.values()))
