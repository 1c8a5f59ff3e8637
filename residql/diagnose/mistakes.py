"""Mistakes in the data that can be named: a code for a missing value, and a slipped decimal point."""

from dataclasses import replace
from functools import reduce

import numpy as np

from residql.diagnose.checker import Checker
from residql.diagnose.finding import Finding
from residql.diagnose.without import Removal, removal
from residql.engine.arrays import Integers
from residql.engine.fold import add
from residql.formula.resolve import columns_in, needs_of
from residql.search.codes import SentinelCode
from residql.search.strays import FAR
from residql.syntax.expressions import Binary, Expr, Name, number_node
from residql.tables.block import Block
from residql.words import counted, exact_number, listing, number

_FACTORS = (10.0, 100.0, 1000.0, 0.1, 0.01, 0.001)


def _keeping(checker: Checker, finding: Finding, *conditions: Expr) -> Finding:
    spec = checker.model.spec
    where = reduce(lambda one, other: Binary("and", one, other), filter(None, [spec.where, *conditions]))
    revision = replace(spec, where=where)
    return replace(finding, verdict="problem", kind="mistake", fix=revision.refit_from(spec), revision=revision)


def on_codes(checker: Checker, concern: str) -> Finding | None:
    """A code in the response is a matter of `outliers`. One only in predictors is a matter of `influence`."""
    model, codes = checker.model, checker.evidence.codes
    in_response = any(code.column in columns_in(model.spec.formula.left) for code in codes)
    if not codes or in_response != (concern == "outliers"):
        return None

    def coded(block: Block) -> list[Integers]:
        return [block.rows[np.any([block.column(code.column).data == code.value for code in codes], axis=0)]]

    names = [Name(code.column) for code in codes]
    without = removal(checker, np.concatenate(model.rows.fold(coded, add, needs_of(*names))))
    rows, first = without.rows, codes[0]
    where = checker.named(rows) if len(rows) <= 5 else counted(len(rows), "row")
    finding = Finding(concern, "problem", variables=tuple(dict.fromkeys(code.column for code in codes))).saying(
        f"{_holding(codes)} in {where}, which looks like a code for a missing value.",
        f"The other values of {first.column} run from {number(first.low)} to {number(first.high)}.",
        without.said,
        rows=tuple(rows.tolist()),
        effect=without.cooks_distance,
    )
    return _keeping(checker, finding, *(Binary("!=", Name(own.column), number_node(own.value)) for own in codes))


def _holding(codes: tuple[SentinelCode, ...]) -> str:
    columns, values = (
        dict.fromkeys(own.column for own in codes),
        dict.fromkeys(exact_number(own.value) for own in codes),
    )
    return f"{listing(columns, 'or', most=4)} is {listing(values, 'or')}"


def on_slip(checker: Checker, finding: Finding, positions: Integers, without: Removal) -> Finding | None:
    """Whether dividing one column by a power of ten puts these rows in line, where twice that would not."""
    cases, model, keep = checker.cases, checker.model, checker.evidence.base.keep
    rest, block = checker.evidence.raw.keeping(keep), cases.block.take(positions)

    def in_line(name: str, factor: float) -> float:
        values = block.column(name)
        fitted = model.fitted(block.holding({name: values._replace(data=values.data / factor)}))
        errors = fitted.whitened_residual / model.sigma - fitted.whitened_x @ rest.coefficients
        return float(np.mean(np.abs(errors) < FAR * rest.sigma))

    categories = {name for own in cases.predictors if own.levels for name in own.columns}
    for name in dict.fromkeys((*columns_in(model.spec.formula.left), *model.recipe.predictors)):
        if name in categories or model.table.columns[name].kind != "number" or not model.family.is_normal:
            continue
        values = cases.values(Name(name)).data
        own, low, high = values[positions], values[keep].min(), values[keep].max()
        for factor in _FACTORS if low * high > 0 and ((own < low) | (own > high)).all() else ():
            fits = np.abs(own / factor - (low + high) / 2) <= 0.6 * (high - low)
            if fits.all() and in_line(name, factor) >= 0.9 and in_line(name, factor / 2) < 0.5:
                too = f"{number(factor)} times too large" if factor > 1 else f"{number(1 / factor)} times too small"
                found = finding.saying(
                    f"In {checker.named(without.rows)}, {name} looks {too}, as if a decimal point had slipped.",
                    f"Row {without.rows[0]} has {number(own[0])}, and {number(own[0] / factor)} would fit.",
                    without.said,
                    f"Correct the data; until then the fix leaves {without.them} out.",
                    variables=(name,),
                )
                edge, nearest = (high, own.min()) if own[0] > high else (low, own.max())
                cuts = (float(f"{(edge + nearest) / 2:.{digits}g}") for digits in range(1, 17))
                cut = next(cut for cut in cuts if abs(cut - (edge + nearest) / 2) < abs(edge - nearest) / 4)
                return _keeping(checker, found, Binary("<" if own[0] > high else ">", Name(name), number_node(cut)))
    return None
