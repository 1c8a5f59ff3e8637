"""Judges a model's residuals."""

from collections.abc import Sequence

import numpy as np

from residql.diagnose.finding import CONCERNS, Diagnosis, Finding
from residql.engine.distributions import chi_squared_upper, f_upper, t_two_sided
from residql.engine.influence import largest
from residql.engine.least_squares import regress
from residql.model.model import Model
from residql.syntax.expressions import Expr


def check(model: Model, concerns: Sequence[str] = (), against: Sequence[Expr] = (), fixes: bool = True) -> Diagnosis:
    """`concerns` defaults to all; `against` is a resolved `vs` clause; without `fixes`, none is tried or offered."""
    fitted, asked = model.sample.fitted, concerns or CONCERNS
    if model.exact or model.df_residual < 4 or np.ptp(fitted.linear) == 0:
        return Diagnosis(model.name, (), (), tuple(Finding(name, "skipped", "Too little to judge.") for name in asked))
    e, n = fitted.whitened_residual / model.sigma, len(fitted)
    level = (fitted.linear - fitted.linear.mean()) / fitted.linear.std()
    plain, curved = regress(fitted.whitened_x, e), regress(np.column_stack([fitted.whitened_x, level**2]), e)
    bend = float(1 - curved.sse[0] / plain.sse[0])
    fan = float(np.corrcoef(np.abs(e), level)[0, 1])
    skew = float(np.mean(e**3))
    worst = float(np.nanmax(np.abs(fitted.influence.studentized)))
    evidence = {
        "linearity": (bend > 0.04, bend, f_upper(bend / (1 - bend) * (n - curved.rank), 1, n - curved.rank), "a curve"),
        "variance": (abs(fan) > 0.2, fan, chi_squared_upper(n * fan**2, 1), "unequal spread"),
        "normality": (abs(skew) > 0.6, skew, chi_squared_upper(n * skew**2 / 6, 1), "a long tail"),
        "outliers": (worst > 4, worst, min(n * t_two_sided(worst, model.df_residual - 1), 1), "an outlier"),
    }
    findings = tuple(
        Finding(name, "problem", f"The residuals show {what}.", p_value=p, effect=effect)
        if large and p < 0.0125
        else Finding(name, "ok", f"No clear sign of {what}.", p_value=p, effect=effect)
        for name, (large, effect, p, what) in evidence.items()
        if name in asked
    )
    problems = tuple(finding.concern for finding in findings if finding.verdict == "problem")
    return Diagnosis(model.name, problems, tuple(fitted.rows[largest(np.abs(e), 3)].tolist()), findings)
