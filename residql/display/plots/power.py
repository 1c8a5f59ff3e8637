"""The Box-Cox profile."""

from dataclasses import replace

import numpy as np

from residql.display.plots.axes import panel
from residql.display.plots.marks import Axis, Line, Mark, Plot, Rule
from residql.display.plots.scene import Scene
from residql.errors import ResidqlError
from residql.model.boxcox import REACH, Profile, familiar_forms
from residql.model.held_out import is_held_out
from residql.syntax.expressions import Expr
from residql.tables.table import among
from residql.words import listing, number


def boxcox(scene: Scene) -> Plot:
    model, response = scene.model, scene.model.response
    title, problem = f"Box-Cox power of {response.name}", model.problem
    if is_held_out(model):
        raise ResidqlError("a power is chosen by fitting, and these predictions are fixed", "try `plot scale`")
    if model.family.name == "binomial":
        raise ResidqlError("a chance has no Box-Cox power", "`plot binned` shows whether its log odds are straight")
    if model.family.name == "censored":
        raise ResidqlError("the Box-Cox likelihood cannot allow for censoring", "`plot qq` shows whether it is skewed")
    if model.recipe.offsets and model.lam is None:
        raise ResidqlError("no other scale can be tried, since the offset is fixed on this one", "try `plot scale`")
    if response.extent.low <= 0:
        message = f"Box-Cox powers need a positive response, and `{response.name}` goes down to "
        hint = "`using poisson, hc3` accepts zeros" if response.extent.low == 0 else "`asinh` accepts any number"
        raise ResidqlError(message + number(response.extent.low), hint)
    if model.exact:
        return scene.plot("boxcox", scene.blank(title))
    if scene.sampled:
        rows = scene.fitted.rows[scene.sample.drawn]
        problem = replace(problem, table=scene.sample.table).restricted(among(rows))
        scene.notes.append(f"From a sample of {len(rows):,} of the {model.n:,} rows; all would narrow the interval.")
    if not model.ordinary:
        scene.notes.append("This is the likelihood of least squares with normal errors, on the model's terms.")
    profile = Profile(problem, response.expr)
    best = profile.best()
    first, last = max(min(-2.0, best - 1), -REACH), min(max(2.0, best + 1), REACH)
    close = np.geomspace(1e-3, 2 * REACH, 25)
    grid = np.unique(
        np.concatenate([np.linspace(first, last, 33), best - close, [best], best + close]).clip(-REACH, REACH)
    )
    heights = profile(grid)
    heights -= heights.max()
    low, high = profile.interval(best)
    shown = (grid >= min(first, low - 0.5)) & (grid <= max(last, high + 0.5)) & np.isfinite(heights)
    marks: list[Mark] = [Rule("x", end, "contour", "95% interval") for end in (low, high) if abs(end) < REACH]
    marks += [Rule("x", best), Line("fit", grid[shown], heights[shown])]
    said = _reading(best, low, high, response.expr)
    drawn = panel(title, Axis("lambda"), Axis("log likelihood, less its peak"), marks, said)
    low, high = (end if abs(end) < REACH else np.nan for end in (low, high))
    return scene.plot("boxcox", drawn, facts={"lambda": best, "conf_low": low, "conf_high": high})


def _reading(best: float, low: float, high: float, response: Expr) -> str:
    if abs(best) >= REACH:
        return f"The likelihood has no peak between -{REACH:g} and {REACH:g}, so these rows choose no power."
    digits = 2 if high - low > 0.05 else 3
    start = f"{low:.{digits}f}" if low > -REACH else f"under -{REACH:g}"
    end = f"{high:.{digits}f}" if high < REACH else f"over {REACH:g}"
    within = familiar_forms(best, low, high, response)
    allowed = f", which allows {listing(within, 'or')}" if within else ""
    return f"The best power is {best:.{digits}f} (95% interval {start} to {end}){allowed}."
