"""Centres numbers before their powers and products are taken, where that leaves the model unchanged.

The fit then works on well-conditioned columns, and one exact matrix maps its coefficients back to those asked for.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from residql.engine.arrays import EPSILON, Floats, Integers
from residql.engine.clock import checkpoint
from residql.engine.moments import Extent
from residql.formula.coding import CodedTerm, redundancy_order
from residql.syntax.expressions import Expr

# A column is a product of atoms. Each is (variable, None, power) for a number, or (variable, choice, 1) for a level
# or a basis function, with variables given by number.
Atom = tuple[int, int | None, int]
Monomial = frozenset[Atom]
Expresser = Callable[[Monomial], dict[int, float] | None]


class Shifts(NamedTuple):
    centres: Mapping[Expr, float]
    back: Floats  # shifted columns = raw columns @ back
    order: Integers  # of the columns, such that each follows those that its shift draws on
    noise: Floats  # the rounding error that each shifted column inherits from its raw values, as a share of its size
    constant: Floats | None  # the combination of columns that is 1 in every row, where the coding shows one
    absorbed: Floats  # the constant that each shifted column holds beyond `back`, which absorbed effects take up


def plan_shifts(
    terms: Sequence[CodedTerm],
    extents: Mapping[Expr, Extent],
    given: Mapping[Expr, float] | None = None,
    absorbing: bool = False,
) -> Shifts:
    """`given` are the centres of a fit that was saved. Absorbed effects take up a shift as an intercept would."""
    bases = list(dict.fromkeys(variable.base for term in terms for variable in term.variables))
    number = {base: at for at, base in enumerate(bases)}
    level_counts = {number[v.base]: len(v.levels) for term in terms for v in term.variables if v.levels}
    columns = [_monomial(term, choice, number) for term in terms for choice in term.choices()]
    width = len(columns)
    columns += [frozenset()] if absorbing else []
    express = _expresser(columns, level_counts)
    numbers = dict.fromkeys(at for column in columns for at, choice, _ in column if choice is None)
    centres = {at: _round_centre(extents[bases[at]]) if given is None else given[bases[at]] for at in numbers}
    for column in columns:
        for atom in column:
            if atom[1] is None and any(express(_with_power(column, atom, k)) is None for k in range(atom[2])):
                centres[atom[0]] = 0.0
    while (back := _back_matrix(columns, centres, express)) is None:
        centres = dict.fromkeys(centres, 0.0)
    noise = np.array([_noise(column, centres, bases, extents) for column in columns[:width]])
    constant = None
    if not absorbing and (combination := express(frozenset())) is not None:
        constant = np.zeros(len(columns))
        constant[list(combination)] = list(combination.values())
    back, absorbed = back[:width, :width], back[width:, :width].sum(axis=0)
    order = _dependency_order(back, redundancy_order(terms, absorbing))
    return Shifts({bases[at]: centre for at, centre in centres.items()}, back, order, noise, constant, absorbed)


def _monomial(term: CodedTerm, choice: tuple[int, ...], number: Mapping[Expr, int]) -> Monomial:
    powers: dict[tuple[int, int | None], int] = defaultdict(int)
    for variable, chosen in zip(term.variables, choice, strict=True):
        powers[number[variable.base], None if variable.is_number else chosen] += variable.power
    return frozenset((at, chosen, power) for (at, chosen), power in powers.items())


def _with_power(column: Monomial, atom: Atom, power: int) -> Monomial:
    return column - {atom} | ({(atom[0], None, power)} if power else set())


def _expresser(columns: Sequence[Monomial], level_counts: Mapping[int, int]) -> Expresser:
    """A function that writes a monomial as a sum of the columns, since a category's levels add up to 1."""
    position = {column: at for at, column in reversed(list(enumerate(columns)))}

    def total(signed: list[tuple[float, Monomial]]) -> dict[int, float] | None:
        sums: dict[int, float] = defaultdict(float)
        for sign, part in signed:
            if (combination := express(part)) is None:
                return None
            for at, share in combination.items():
                sums[at] += sign * share
        return {at: share for at, share in sums.items() if share}

    @cache
    def express(wanted: Monomial) -> dict[int, float] | None:
        if wanted in position:
            return {position[wanted]: 1.0}
        for atom in wanted:
            if atom[1] == 0 and atom[0] in level_counts:
                others = [(-1.0, wanted - {atom} | {(atom[0], k, 1)}) for k in range(1, level_counts[atom[0]])]
                if (found := total([*others, (1.0, wanted - {atom})])) is not None:
                    return found
        for at, count in level_counts.items():
            if all(wanted | {(at, k, 1)} in position for k in range(count)):
                return total([(1.0, wanted | {(at, k, 1)}) for k in range(count)])
        return None

    return express


def _round_centre(extent: Extent) -> float:
    """Near the mean, with few enough bits that subtracting it, and its powers, are nearly always exact."""
    if not extent.low < extent.high:
        return extent.low
    grid = math.ldexp(1.0, math.frexp(extent.high - extent.low)[1] - 5)
    return round(extent.mean / grid) * grid


def _back_matrix(columns: Sequence[Monomial], centres: Mapping[int, float], express: Expresser) -> Floats | None:
    """The binomial expansion of each shifted column."""
    back = np.eye(len(columns))
    for at, column in enumerate(columns):
        checkpoint()
        atoms = [atom for atom in column if atom[1] is None and centres[atom[0]]]
        for powers in list(product(*(range(atom[2] + 1) for atom in atoms)))[:-1]:
            lower, share = column, 1.0
            for atom, power in zip(atoms, powers, strict=True):
                lower = _with_power(lower, atom, power)
                share *= math.comb(atom[2], power) * (-centres[atom[0]]) ** (atom[2] - power)
            if (combination := express(lower)) is None:
                return None
            for row, sign in combination.items():
                back[row, at] += sign * share
    return back


def _dependency_order(back: Floats, preferred: Sequence[int]) -> Integers:
    placed: dict[int, None] = {}

    def place(column: int) -> None:
        if column not in placed:
            for needed in np.flatnonzero(back[:, column]).tolist():
                if needed != column:
                    place(needed)
            placed[column] = None

    order = np.array(preferred, dtype=np.int64)
    position, (needed, by) = np.argsort(order), np.nonzero(back)
    if (position[needed] <= position[by]).all():
        return order
    for column in preferred:
        place(column)
    return np.array(list(placed))


def _noise(column: Monomial, centres: Mapping[int, float], bases: list[Expr], extents: Mapping[Expr, Extent]) -> float:
    offset = 0.0
    for at, choice, power in column:
        if choice is None and centres[at]:
            extent = extents[bases[at]]
            offset += power * abs(centres[at]) / (extent.high - extent.low) if extent.low < extent.high else 0
    return 16 * EPSILON * offset
