"""Ways to divide a model's rows into parts that are held out in turn."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from residql import limits
from residql.engine.arrays import Floats, Integers
from residql.engine.fold import Summary, add
from residql.engine.quantiles import quantiles
from residql.engine.seeds import uniform_by_number
from residql.errors import ResidqlError
from residql.formula.terms import label
from residql.model.grouping import crossed
from residql.model.model import Model
from residql.model.serial import follows_clock
from residql.model.spec import ModelSpec
from residql.model.variables import Variables
from residql.search.rows import Cases, cases_of
from residql.select.scores import ScoringRule
from residql.syntax.expressions import Call, Expr, Name
from residql.tables.block import Block, Derived, Needs
from residql.tables.table import RowFilter, Table
from residql.tables.values import Column, Values
from residql.words import counted

DEFAULT_FOLDS = 10
MOST_FOLDS = 2_000
_RENUMBERED_UP_TO = 10_000
_EACH_GROUP_UP_TO = 100
_MOST_UNSEEN = 0.2  # the share of rows that may go unscored for having a level that only their own group has
_MOST_GROUPS = 10_000_000


class Partition(NamedTuple):
    """`part_of` numbers each row's part from 0. NaN is a row that is never used; -1 one that is only ever fitted."""

    parts: int
    part_of: Callable[[Block], Floats]
    description: str
    needs: Needs = Needs()
    forward: bool = False  # whether a part is predicted from the earlier ones alone
    related: bool = False  # whether the rows of a part lean on each other
    groups: tuple[Expr, ...] = ()  # the columns whose groups are held out whole
    # Where a row stands for many, which fall in several parts: how many are fitted without a part, and scored in it.
    repeats: Callable[[Block, int], tuple[Floats, Floats]] | None = None

    def rows_of(self, model: Model, part: int | None) -> Table:
        """Those of one part, or of every part."""
        rows, repeats = model.whole.rows, self.repeats
        if part is None:
            return (
                rows.restricted(RowFilter(lambda block: self.part_of(block) >= 0, self.needs)) if self.related else rows
            )
        if repeats:
            return rows.restricted(RowFilter(lambda block: repeats(block, part)[1] > 0))
        return rows.restricted(RowFilter(lambda block: self.part_of(block) == part, self.needs))

    def weights(self, rule: ScoringRule, part: int | None, block: Block) -> Floats:
        return self.repeats(block, part or 0)[1] if self.repeats else rule.weights(block)

    def without(self, model: Model, part: int) -> tuple[ModelSpec, Table]:
        """What to fit in order to predict this part."""
        if not (repeats := self.repeats):
            return model.spec, model.table.restricted(self.training(part))
        name = Name("the frequency in this fold")
        left = Derived(
            Column(name.name, "number"), name, lambda block: Values("number", repeats(block, part)[0]), Needs()
        )
        return model.spec.weighted(Call("frequency", (name,))), model.table.with_derived(left)

    def training(self, part: int) -> RowFilter:
        if self.forward:
            return RowFilter(lambda block: self.part_of(block) < part, self.needs)
        return RowFilter(lambda block: np.abs(self.part_of(block) - part) > 0, self.needs)


def dealt(positions: Integers, folds: int, seed: int) -> Integers:
    """Each run of `folds` positions, counted from 0, goes to the folds in an order of its own. So folds are even."""
    runs, run = np.unique(positions // folds, return_inverse=True)
    orders = uniform_by_number(runs[:, None] * folds + np.arange(folds), seed).argsort(axis=1)
    return orders[run, positions % folds]


def suited(models: Sequence[Model], folds: int | None, seed: int) -> Partition:
    """Whole groups or later times, where a model says that its rows are related and all can predict them."""
    for model in models:
        calls = (
            own for own in (model.spec.estimator, model.spec.errors) if own and own.function in ("random", "cluster")
        )
        for group in (argument for call in calls for argument in call.arguments):
            if split := whole_groups(models, group, folds, seed):
                return split
    timed = any(model.table.clock or follows_clock(model) for model in models)
    if timed and (split := later_times(models, folds or DEFAULT_FOLDS)):
        return split
    return at_random(models[0], folds or DEFAULT_FOLDS, seed)


def whole_groups(models: Sequence[Model], group: Expr, folds: int | None, seed: int) -> Partition | None:
    """None where a model has a category that lies within the groups, so that it could not predict a new one."""
    for model in models:
        cases = cases_of(model.whole)
        codes = cases.predictor(group).codes
        for levels in _categories(cases):
            # The groups that each level is seen in.
            seen = np.bincount(np.unique(levels * (codes.max() + 1) + codes) // (codes.max() + 1))
            if np.mean(seen[levels] == 1) > _MOST_UNSEEN:
                return None
    return by_group(Variables.beside(models[0].whole, crossed(group)), folds, seed) if codes.any() else None


def later_times(models: Sequence[Model], folds: int) -> Partition | None:
    """By the table's clock. None where a model has a level for each time, so that it could not predict a later one."""
    first = models[0].whole
    clock, needs = first.table.implied.certain(), Needs(ordered=True)

    def times(block: Block) -> Floats:
        return np.where(block.ticks.steps < 0, np.nan, block.ticks.steps)

    split = _forward(first.rows, times, needs, clock.time or "row order", folds)
    return split if split and reaches_later_times(models, split) else None


def reaches_later_times(models: Sequence[Model], split: Partition) -> bool:
    """Whether most rows that are held out have levels that earlier rows had."""
    for model in models:
        cases = cases_of(model.whole)
        parts = np.nan_to_num(split.part_of(cases.block), nan=-1)
        for levels in _categories(cases):
            earliest = np.full(levels.max() + 1, np.inf)
            np.minimum.at(earliest, levels, parts)
            if np.sum((earliest[levels] == parts) & (parts >= 0)) > _MOST_UNSEEN * np.sum(parts >= 0):
                return False
    return True


def _categories(cases: Cases) -> list[Integers]:
    """The rows' levels in each category whose levels must have been fitted to be predicted."""
    categories = (variable.base for variable in cases.model.recipe.variables if variable.levels)
    return [cases.predictor(expr).codes for expr in (*categories, *cases.model.spec.absorbed)]


def at_random(model: Model, folds: int, seed: int) -> Partition:
    """A few rows are dealt out, so that the folds are even. Many are even enough by chance."""
    whole = model.whole
    folds = min(folds, whole.observations)
    description = "leave-one-out" if folds == whole.observations else f"{folds}-fold cross-validation"
    if whole.n > _RENUMBERED_UP_TO:
        return Partition(folds, lambda block: np.floor(folds * uniform_by_number(block.rows, seed)), description)
    numbers = np.concatenate(whole.rows.fold(lambda block: [block.rows], add, Needs()))
    if whole.observations > whole.n:
        return _of_repeats(whole, numbers, folds, seed, description)
    parts = dealt(np.arange(whole.n), folds, seed)
    return Partition(folds, lambda block: _looked_up(numbers, parts, block.rows), description)


def _of_repeats(model: Model, numbers: Integers, folds: int, seed: int, description: str) -> Partition:
    """Under frequency weights each repeat of a row falls in a fold by itself, so that no fold lacks a whole cell."""
    counts = np.concatenate(model.problem.fold(lambda design: [design.case_weights], add)).astype(np.int64)
    if singly := folds == model.observations:  # every repeat of a row would give the same fit
        held = np.eye(len(counts), dtype=np.int64)
    else:
        held = np.random.default_rng(seed).multinomial(counts, np.full(folds, 1 / folds))

    def repeats(block: Block, part: int) -> tuple[Floats, Floats]:
        own, every = (_looked_up(numbers, values, block.rows) for values in (held[:, part], counts))
        return every - own, every * own if singly else own

    return Partition(held.shape[1], lambda block: np.zeros(len(block)), description, repeats=repeats)


def in_runs(rows: Table, folds: int) -> Partition:
    """Runs of neighbouring rows, two to a fold. For a sample, whose row numbers are few."""
    numbers = np.concatenate(rows.fold(lambda block: [block.rows], add, Needs()))
    parts = np.arange(len(numbers)) * 2 * folds // len(numbers) % folds
    return Partition(
        folds, lambda block: _looked_up(numbers, parts, block.rows), "holding out runs of rows", related=True
    )


def _looked_up(keys: Integers, parts: Integers, wanted: Integers) -> Floats:
    at = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return np.where(keys[at] == wanted, parts[at], np.nan)


def _joined(first: Integers, second: Integers) -> Integers:
    """A key for each pair of keys."""
    return (uniform_by_number(first) * 2.0**53).astype(second.dtype) ^ second


def by_group(group: Variables, folds: int | None, seed: int) -> Partition:
    """Several columns are crossed. Each group in turn if they are few, and otherwise whole groups dealt into folds."""
    evaluator, name, span = group.evaluator, ":".join(map(label, group.exprs)), group.exprs[0].span

    def keys_of(block: Block) -> tuple[Integers, Integers]:
        columns = [evaluator(expr, block) for expr in group.exprs]
        for expr, values in zip(group.exprs, columns, strict=True):
            if values.data.ndim > 1:
                evaluator.numbers(expr, block)  # which refuses a basis by name
        known = np.flatnonzero(~np.any([values.absent for values in columns], axis=0))
        return known, reduce(_joined, (values.take(known).group_keys() for values in columns))

    def merge(a: list[Integers], b: list[Integers]) -> list[Integers]:
        limits.enforce(len(a[0]), _MOST_GROUPS, "there are at least {} groups", "plain `validate` holds out rows")
        return [np.unique(np.concatenate(a + b))] if sum(map(len, a + b)) > 2 * len(a[0]) else a + b

    found = group.model.rows.fold(lambda block: [np.unique(keys_of(block)[1])], merge, group.needs)
    keys = np.unique(np.concatenate(found))
    if len(keys) < 2:
        raise ResidqlError(f"`{name}` needs two groups or more in the fitted rows", span=span)
    count = min(folds or (len(keys) if len(keys) <= _EACH_GROUP_UP_TO else DEFAULT_FOLDS), len(keys))
    parts = uniform_by_number(keys, seed).argsort().argsort() % count

    def part_of(block: Block) -> Floats:
        known, own = keys_of(block)
        part = np.full(len(block), np.nan)
        part[known] = _looked_up(keys, parts, own)
        return part

    how = "one at a time" if count == len(keys) else f"in {count} folds"
    return Partition(
        count,
        part_of,
        f"holding out the {len(keys):,} groups of {name} {how}",
        group.needs,
        related=True,
        groups=group.exprs,
    )


def forward_in_time(time: Variables, folds: int) -> Partition:
    time.require_order()
    if not (split := _forward(time.model.rows, time.numbers, time.needs, time.name, folds)):
        message = f"`{time.name}` has no later values to predict: half the rows or more share its last"
        raise ResidqlError(message, f"`validate by {time.name}` holds out each value in turn", time.exprs[0].span)
    return split


def _forward(rows: Table, time_of: Callable[[Block], Floats], needs: Needs, name: str, folds: int) -> Partition | None:
    """The later half of the rows, in steps. Rows at the same time always stay together."""

    def times(job: Callable[[Floats], Summary], merge: Callable[[Summary, Summary], Summary]) -> Summary:
        return rows.fold(lambda block: job((values := time_of(block))[~np.isnan(values)]), merge, needs)

    size: int = times(lambda t: len(t), add)
    if not size:
        return None
    middles = np.unique(quantiles(times, size, (0.5 + np.arange(folds) / (2 * folds)).tolist()))
    # Moved down to times that occur, so that no step is empty.
    tops = (*middles, np.inf)
    ends: Floats = times(lambda t: np.array([t.max(initial=-np.inf, where=t <= top) for top in tops]), np.maximum)
    ends = np.unique(ends[ends < ends[-1]])

    def part_of(block: Block) -> Floats:
        values = time_of(block)
        return np.where(np.isnan(values), np.nan, np.searchsorted(ends, values) - 1)

    description = f"going forward in {name} in {counted(len(ends), 'step')}"
    return Partition(len(ends), part_of, description, needs, forward=True, related=True) if len(ends) else None
