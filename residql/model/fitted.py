"""One block of fitted rows, with whatever a statistic may ask of them. Nothing is computed until it is asked for."""

import numpy as np
from scipy import special

from residql.engine.arrays import EPSILON, Floats
from residql.engine.indicated import Indicated, Matrix, kept_columns, scaled_rows
from residql.engine.influence import Influence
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

    def __len__(self) -> int:
        return len(self.rows)

    @cached
    def x(self) -> Floats:
        """The columns that have coefficients, shifted."""
        return kept_columns(self.design.x, self._estimate.solved.solution.kept)

    @cached
    def columns(self) -> Matrix:
        """`x`, in whichever form is quicker to multiply."""
        columns = self.design.columns
        return kept_columns(columns, self._estimate.solved.solution.kept) if isinstance(columns, Indicated) else self.x

    @cached
    def linear(self) -> Floats:
        return self.design.linear(self._estimate.solved.coefficients)

    @cached
    def fitted(self) -> Floats:
        """On the model's scale."""
        return self._estimate.method.family.link.inverse(self.linear)

    @property
    def residual(self) -> Floats:
        """On the model's scale, and unweighted."""
        return np.zeros(len(self)) if self._estimate.exact else self.observed - self.fitted

    @cached
    def working_residual(self) -> Floats:
        """On the linear scale, and unweighted."""
        return self._estimate.method.family.working_residual(self.observed, self.linear)

    @cached
    def root_weights(self) -> Floats | None:
        """The user's and the method's together."""
        return self._estimate.method.root_weights(self.design, self.linear)

    @cached
    def whitened_residual(self) -> Floats:
        """If the model is right, these are independent with SD sigma (but for leverage)."""
        return self._estimate.method.whiten(self.design, self.working_residual, self.root_weights)

    @cached
    def whitened_x(self) -> Floats:
        """The columns on the scale of `whitened_residual`."""
        return self._estimate.method.whiten(self.design, self.x, self.root_weights)

    @cached
    def influence(self) -> Influence:
        inverse_root = self._estimate.solved.solution.inverse_root
        x = scaled_rows(self.columns, self.root_weights) if isinstance(self.columns, Indicated) else self.whitened_x
        sampled = self.design.case_weights if self.design.weighting == "sampling" else None
        return Influence(x, self.whitened_residual, inverse_root, self._estimate.sigma, self._df, sampled)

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
