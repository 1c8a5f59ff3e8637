"""One block of fitted rows, with whatever a statistic may ask of them. Nothing is computed until it is asked for."""

import numpy as np
from scipy import special

from residql.engine.arrays import EPSILON, Floats
from residql.engine.indicated import Indicated, Matrix, kept_columns, scaled_rows
from residql.engine.influence import AbsorbedLeverage, Influence
from residql.engine.lazy import cached
from residql.engine.seeds import uniform_by_number
from residql.model.equation import Design
from residql.model.method import Estimate

_JITTER_SEED = 2**40  # apart from those of samples, folds and `uniform`


class Fitted:
    """The model's scale is that of the left side. The linear scale is the same, except under a link."""

    def __init__(self, design: Design, estimate: Estimate, df: float) -> None:
        self.design = design
        self.block = design.block
        self.rows = design.block.rows
        self.observed = design.y  # on the model's scale
        self._estimate = estimate
        self._df = df
        self._effects = estimate.solved.effects

    def __len__(self) -> int:
        return len(self.rows)

    @cached
    def x(self) -> Floats:
        """The columns that have coefficients, shifted, and less what they hold of any levels."""
        x = self._effects.swept(self.design.codes, self.design.x) if self._effects else self.design.x
        return kept_columns(x, self._estimate.solved.solution.kept)

    @cached
    def columns(self) -> Matrix:
        """`x`, in whichever form is quicker to multiply."""
        columns = self.design.columns
        return kept_columns(columns, self._estimate.solved.solution.kept) if isinstance(columns, Indicated) else self.x

    @cached
    def linear(self) -> Floats:
        linear = self.design.linear(self._estimate.solved.coefficients)
        return linear + self._effects.of(self.design.codes) if self._effects else linear

    @cached
    def fitted(self) -> Floats:
        """The fitted mean, on the model's scale."""
        return self._estimate.method.family.link.inverse(self.linear)

    @property
    def residual(self) -> Floats:
        """Observed less fitted, on the model's scale and unweighted."""
        return np.zeros(len(self)) if self._estimate.exact else self.observed - self.fitted

    @cached
    def working_residual(self) -> Floats:
        """The residual on the linear predictor's scale, unweighted."""
        return self._estimate.method.family.working_residual(self.observed, self.linear)

    @cached
    def root_weights(self) -> Floats | None:
        """The user's and the method's together."""
        return self._estimate.method.root_weights(self.design, self.linear)

    @cached
    def whitened_residual(self) -> Floats:
        """If the model is right, these are independent with SD sigma (but for leverage)."""
        residual = self.working_residual
        if self._effects and not self.absorbing:  # a random level is part of the error
            residual = residual + self._effects.of(self.design.codes)
        return self._estimate.method.whiten(self.design, residual, self.root_weights)

    @cached
    def whitened_x(self) -> Floats:
        """The columns on the scale of `whitened_residual`."""
        random = self._effects and not self.absorbing
        x = kept_columns(self.design.x, self._estimate.solved.solution.kept) if random else self.x
        return self._estimate.method.whiten(self.design, x, self.root_weights)

    @property
    def absorbing(self) -> bool:
        return bool(self._effects and self._effects.df)

    def whiten_new(self, columns: Floats) -> Floats:
        """Further finite columns, or one, on the scale of `whitened_residual` and with any absorbed levels taken out.

        Only this block's rows are read. If they are a sample, pass its residual and `x` through too.
        """
        if self.absorbing:
            from residql.model.absorbed import swept_among

            columns = swept_among(self.design, columns, self.root_weights)
        return self._estimate.method.whiten_new(self.design, columns, self.root_weights)

    @cached
    def level_leverage(self) -> Floats | None:
        """The part of each row's leverage that absorbed levels give it, at a case weight of 1."""
        if not (self._effects and self.absorbing):
            return None
        variance = self._effects.variance.of_rows(self.design.codes)
        return variance if self.root_weights is None else variance * self.root_weights**2

    @cached
    def influence(self) -> Influence:
        inverse_root = self._estimate.solved.solution.inverse_root
        x = scaled_rows(self.columns, self.root_weights) if isinstance(self.columns, Indicated) else self.whitened_x
        sampled = self.design.case_weights if self.design.weighting == "sampling" else None
        exact = not self._effects or self._effects.variance.exact
        levels = (
            None
            if self.level_leverage is None
            else AbsorbedLeverage(self.level_leverage, exact, self._estimate.solved.df)
        )
        return Influence(x, self.whitened_residual, inverse_root, self._estimate.sigma, self._df, sampled, levels)

    @cached
    def quantile_residual(self) -> Floats:
        """Standard normal if the model is right, whatever its family (Dunn and Smyth 1996).

        A value that has a chance of its own, such as a count, is placed within it by a draw for its row number.
        """
        method, sigma = self._estimate.method, self._estimate.sigma
        if method.family.is_normal:
            return self.whitened_residual / sigma
        spread = sigma * method.relative_spread(self.block, self.design.precisions)
        below, most = method.family.cumulative(self.observed, self.linear, spread)
        share = below + uniform_by_number(self.rows, _JITTER_SEED) * (most - below)
        return special.ndtri(np.clip(share, EPSILON, 1 - EPSILON))
