"""Each pair of levels' means, with Tukey's adjustment for making all those comparisons."""

import math
from dataclasses import dataclass, field
from itertools import combinations, product

import numpy as np
import polars as pl

from residql import limits
from residql.engine.arrays import Floats
from residql.engine.studentized_range import tukey_multipliers, tukey_p_values
from residql.errors import ResidqlError
from residql.formula.resolve import columns_in
from residql.formula.terms import label
from residql.predict.effects.changes import Pair, average_changes, common_changes, is_linear
from residql.predict.effects.comparisons import each
from residql.predict.effects.counterfactuals import Counterfactual
from residql.predict.effects.covariates import Covariate, Covariates
from residql.predict.effects.population import Population
from residql.predict.effects.sentences import Wording
from residql.predict.effects.smeared_changes import limits_of_change
from residql.predict.predictor import predictor_of
from residql.predict.quantities import on_few_clusters
from residql.predict.response import response_notes
from residql.syntax.expressions import Expr, Name
from residql.syntax.printer import text_of
from residql.tables.rows import Rows
from residql.tables.values import Values
from residql.words import counted, listing


@dataclass(frozen=True)
class Contrasts:
    response: str
    variable: str
    estimand: str
    method: str | None  # of smearing
    level: float
    rows: Rows
    centre: str = field(repr=False)
    groups: tuple[str, ...] = field(repr=False)  # the columns of `by`
    summary: str = field(repr=False)
    notes: tuple[str, ...] = field(repr=False)


def contrast(population: Population, factors: list[Expr], level: float) -> Contrasts:
    """Of several factors, every combination of levels is one mean."""
    model = population.model
    covariates = Covariates(model, factors[0].name if isinstance(factors[0], Name) else None)
    moved = tuple(_factor(covariates, expr) for expr in factors)
    choices = [[(own, value) for value in each(_levels(covariates, own))] for own in moved]
    means = math.prod(map(len, choices))
    count, hint = means * (means - 1) // 2, "`explain` sets each level against the base alone"
    limits.enforce(count * population.group_count, limits.GRID_ROWS, "this makes {} comparisons", hint)
    cells = [Counterfactual(fixed[::-1]) for fixed in product(*choices[::-1])]
    names = [":".join(value.spelled_at(0) for _, value in cell.fixed) for cell in cells]
    ends = list(combinations(range(means), 2))
    pairs = [Pair(cells[before], cells[after], moved) for before, after in ends]

    linear = is_linear(model)
    predictor = predictor_of(model, mean=not linear, as_typed=True, ranges=False)
    averaged = not linear or any(other not in moved for own in moved for other in covariates.moderators(own))
    if averaged:
        changes = average_changes(covariates, pairs, population, None if linear else predictor)
        changes = [own for group in range(population.group_count) for own in changes[group :: population.group_count]]
    else:
        changes = common_changes(covariates, pairs) * population.group_count
    if linear:
        slope = float(model.scale.slope(np.ones(1))[0])
        estimate, error, df = np.array(
            [(c.linear / slope, c.linear_error / abs(slope), c.linear_df) for c in changes]
        ).T
    else:
        estimate, error, df = np.array([(c.response, c.error, c.df) for c in changes]).T
    statistic, reach = estimate / np.where(error > 0, error, np.nan), tukey_multipliers(level, means, df) * error
    p_values, (low, high) = tukey_p_values(statistic, means, df), limits_of_change(predictor, estimate, reach)

    variable, wording = ":".join(own.name for own in moved), Wording.of_means(model, predictor.estimand, level)
    compared = list(product(population.places(), [(names[after], names[before]) for before, after in ends]))
    sentences = []
    for (place, (later, base)), change, *figures in zip(compared, changes, estimate, low, high, strict=True):
        lead = wording.subject(place)
        between = f" with {variable} at {later} than at {base}"
        if math.isnan(figures[0]):
            sentences.append(f"{lead} cannot be compared between {later} and {base}: {change.why}.")
        else:
            sentences.append(f"{lead} is {wording.difference(wording.in_unit(*figures), change.why, between)}.")
    columns = {
        "row": np.arange(1, len(changes) + 1),
        "label": [f"{later} - {base}" for _, (later, base) in compared],
        "estimate": estimate,
        "std_error": error,
        "statistic": statistic,
        "p_value": p_values,
        "conf_low": low,
        "conf_high": high,
        "level": [later for _, (later, _) in compared],
        "base": [base for _, (_, base) in compared],
        "sentence": sentences,
    }
    groups = population.series(columns, count)
    rows = Rows.of(pl.DataFrame(columns, nan_to_null=True).with_columns(groups))

    notes = [*filter(None, [predictor.smearing.warning, predictor.smearing.reason] if predictor.smearing else [])]
    if means > 2:
        notes.append(
            f"Intervals and p-values allow for {count:,} comparisons{' in each group' * bool(groups)} (Tukey)."
        )
    if averaged and len(covariates.all) > len(moved):
        notes += [f"Each mean is averaged over {population.described}, with {variable} set to its level."]
        notes += population.notes()
    elif population.is_part:
        notes.append("The model gives each difference one size in every row; an interaction would let it differ.")
    notes += [
        f"Some differences have no estimate or no interval: {why}."
        for why in {c.why: 0 for c in changes}
        if why and len(changes) > 1
    ]
    notes += on_few_clusters(model.covariance, (change.linear_df for change in changes))
    summary = _summary(sentences, statistic, p_values, level)
    said, by = (*notes, *response_notes(model)), tuple(own.name for own in groups)
    name, estimand = model.response.name, predictor.estimand
    return Contrasts(name, variable, estimand, predictor.method, level, rows, wording.centre, by, summary, said)


def _factor(covariates: Covariates, expr: Expr) -> Covariate:
    columns = columns_in(expr)
    found = covariates.made_from(columns[0]) if columns else []
    if not isinstance(expr, Name):
        found = [own for own in found if expr == own.expr or expr in (variable.base for variable in own.variables)]
    if not found:
        names = listing((f"`{own.name}`" for own in covariates.all if own.levels is not None), "or")
        raise ResidqlError(f"`{label(expr)}` is not a category in this model", names and f"name {names}", expr.span)
    return next((own for own in found if own.levels is not None), found[0])


def _levels(covariates: Covariates, covariate: Covariate) -> Values:
    summary, name = covariates.summary(covariate), text_of(covariate.expr)
    if covariate.levels is None and not summary.two_valued:
        hint = f"`explain` gives its slope; to compare its values, fit `factor({name})` in its place"
        raise ResidqlError(f"`{covariate.name}` is a number in this model, so it has no levels to compare", hint)
    if len(summary.typical.data) < 2:
        raise ResidqlError(f"`{covariate.name}` has one value in the fitted rows, so there is nothing to compare")
    return summary.typical


def _summary(sentences: list[str], statistics: Floats, p_values: Floats, level: float) -> str:
    clear = int(np.count_nonzero(p_values < 1 - level))
    if len(sentences) == 1:
        return sentences[0]
    if np.isnan(p_values).all():
        return "None of these differences can be tested."
    pairs, at = counted(len(sentences), "pair"), f"at the {100 * (1 - level):.6g}% level"
    if not clear:
        return f"None of the {pairs} differs {at}, which does not show that the means are equal."
    counts = f"{clear:,} of the {pairs} {'differs' if clear == 1 else 'differ'}"
    counts = "Every pair differs" if clear == len(sentences) else counts
    clearest = sentences[int(np.nanargmax(np.abs(statistics)))]
    return f"{counts} {at}. Most clearly, {clearest[0].lower()}{clearest[1:]}"
