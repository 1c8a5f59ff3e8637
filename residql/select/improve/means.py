"""Judges finalists by the means that they predict, which a likelihood does not vouch for."""

import math
from dataclasses import replace

import numpy as np

from residql.engine.arrays import Floats
from residql.engine.clock import checkpoint
from residql.engine.seeds import DEFAULT_SEED
from residql.errors import ResidqlError
from residql.model.fit import fit
from residql.model.model import Model
from residql.select.contest import contest
from residql.select.improve.bench import Bench
from residql.select.improve.shortlist import Entry, on_sample, shortlist
from residql.select.improve.space import COLUMN_PRICE
from residql.select.scores import means_of
from residql.select.splits import at_random
from residql.syntax.expressions import Name

Errors = tuple[float, float]  # held out, of the original and of its revision

_FOLDS = 5
_WORSE = 1.05
_LINK_PRICE = 6.0


def held_out(model: Model, revised: Model, entry: Entry) -> tuple[Errors, str | None]:
    """The two errors, and any reason to prefer the original."""
    bench = entry.judge.bench
    if not np.isfinite(_means(revised, bench)).all():
        return (math.nan, math.nan), f"it gives no mean of {model.response.name} for some rows"
    pair = [model, revised]
    if bench.n < model.n:
        try:
            pair = [fit(each.spec, bench.table, model.functions) for each in pair]
        except ResidqlError:  # such as a category that is rare enough to have one level in these rows
            checkpoint()
            return (math.nan, math.nan), None
    found = contest(pair, at_random(pair[0].rows, pair[0].n, _FOLDS, DEFAULT_SEED))
    old, new = found.rmse.tolist()
    worse = entry.written.revises_mean and new > _WORSE * old and found.beyond_noise(0, 1)
    return (old, new), "its means are clearly worse on rows held out" if worse else None


def log_link_rival(model: Model, best: Entry) -> list[Entry]:
    """For a response with zeros, and so no log: the best model of the log of its mean.

    It has no likelihood, so it meets the best of the others on squared errors, each over the variance of its row.
    """
    spec, response, bench = model.spec, model.response, best.judge.bench
    if response.extent.low != 0 or spec.estimator or model.estimate.constant is None or best.judge.two_valued:
        return []
    spec = replace(spec, formula=replace(spec.formula, left=response.expr))
    try:
        methods = [Name("poisson")] if spec.errors else [Name("poisson"), Name("hc3")]
        rival = shortlist(on_sample(model, spec.using(*methods)), sound=False)[0]
        ours, theirs = (_means(on_sample(model, entry.spec), bench) for entry in (rival, best))
    except ResidqlError:
        checkpoint()
        return []
    y = bench.numbers(response.expr)
    level = np.maximum((ours + theirs) / 2, 0.05 * y.mean())
    precision = (1 if bench.weights is None else bench.weights) / level ** _variance_power(y - ours, level)
    misses = [float(np.sum((y - means) ** 2 * precision)) for means in (ours, theirs)]
    lead = best.judge.weight * bench.n * np.log(misses[1] / misses[0]) + _price(best) - _price(rival) - _LINK_PRICE
    return [rival._replace(score=best.score - float(lead))] if np.isfinite(lead) else []


def _means(model: Model, bench: Bench) -> Floats:
    return means_of(model).estimates(bench.block)


def _variance_power(residual: Floats, level: Floats) -> float:
    """From 0, for an even spread, through 1 for counts, to 2 for a spread in proportion to the mean."""
    powers = np.linspace(0, 2, 9)
    variances = level ** powers[:, None]
    return float(powers[np.argmin(np.log(np.mean(residual**2 / variances, axis=1)) + np.log(variances).mean(axis=1))])


def _price(entry: Entry) -> float:
    """These errors are not held out, so a column also pays for its own fit."""
    return entry.judge.space.mean_price(entry.written) + (COLUMN_PRICE + 2) * len(entry.trial.found.kept)
