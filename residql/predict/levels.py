"""What absorbed and random levels add to a prediction, beyond their values."""

from typing import Any

import numpy as np

from residql.engine.arrays import Floats, Integers
from residql.engine.covariance import StandardErrors
from residql.model.held_out import Audit
from residql.model.model import Model
from residql.tables.block import Block

Sparse = Any  # a row for each estimate, and a column for each level
_MOST_UNSEEN = 0.2  # the share of an estimate's variance that may rest on levels which have no clustered error


def knows_groups(model: Model) -> bool:
    """Whether its predictions include the levels of a random intercept."""
    return model.effects is not None and not model.spec.absorbed


def error_sd(model: Model, block: Block) -> Floats:
    """Of a row about its true mean, levels included."""
    if model.effects is None:
        return model.spread(block)
    return model.sigma * model.method.relative_spread(block, model.weights(block))


def level_share(model: Model, block: Block) -> Floats:
    """The variance of the error in each row's levels, over that of its own error. For a fitted row, their leverage."""
    own = np.nan_to_num(error_sd(model, block), nan=model.sigma)
    codes = model.codes(block)
    assert codes is not None
    unseen = model.sigma**2 * model.method.between * (codes[:, 0] < 0)
    return (model.level_variance(codes) + unseen) / own**2


def level_gradient(model: Model, codes: Integers | None, slopes: Floats | None = None) -> Sparse | None:
    """Of each row's estimate, given its slope on the linear predictor."""
    return None if model.effects is None or codes is None else model.effects.indicators(codes, slopes)


def with_levels(model: Model, errors: StandardErrors, gradient: Sparse | None) -> StandardErrors:
    """Adds the levels' error, with Satterthwaite's degrees of freedom. It takes the rows of a level to be independent.

    Clusters deny that for a level that lies within one, and what its rows' errors share is lost in the level itself.
    So an estimate that rests on such levels has no error, however many they are. Nor has any after an audit.
    """
    if isinstance(model, Audit):
        every = np.ones(len(errors.df), dtype=bool)
        return StandardErrors(
            np.full(len(every), np.nan), errors.df, ((every, "the outside model's own error is unknown"),)
        )
    if gradient is None or model.effects is None or model.factors is None:
        return errors
    own, added = errors.std_error**2, model.sigma**2 * model.effects.variance.of(gradient).clip(0)
    total, df, reasons = own + added, errors.df, list(errors.reasons)
    if knows_groups(model):
        df = np.where(total > 0, total**2 / (own**2 / df + added**2 / within_df(model)), df)
    for factor, clusters in model.covariance.nested:
        span = model.factors.spans[factor]
        lone = (gradient[:, span] ** 2) @ (model.sigma**2 / model.effects.weights[span]) > _MOST_UNSEEN * total
        reasons.append((lone, f"it rests on what single clusters of {clusters} determine alone"))
        total[lone] = np.nan
    return errors._replace(std_error=np.sqrt(total), df=df, reasons=tuple(reasons))


def within_df(model: Model) -> float:
    """On which sigma rests."""
    within = model.estimate.covariance.within
    return within.df if within else model.df_residual
