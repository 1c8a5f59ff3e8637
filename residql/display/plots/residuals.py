"""Residuals, and their size, along the fitted values or a column."""

from math import gamma, pi

import numpy as np

from residql.display.plots.axes import panel
from residql.display.plots.marks import Axis, Panel, Plot, Rule
from residql.display.plots.scene import ROW, Caption, Scene
from residql.formula.resolve import columns_in
from residql.model.held_out import is_held_out
from residql.syntax.expressions import Expr

ZERO = Rule("y", 0.0)
_MEAN_ROOT = 2**0.25 * gamma(0.75) / pi**0.5  # of sqrt|z|, for a standard normal z


def residuals(scene: Scene) -> Plot:
    return scene.plot("residuals", residual_panel(scene, pattern_caption(scene)))


def pattern_caption(scene: Scene) -> Caption:
    if scene.by and (own := _on_groups(scene, scene.by)):
        return own
    if scene.vs is None:
        return scene.caption("linearity", "interaction", "variance", "outliers")
    if scene.vs == ROW:
        return scene.caption("independence")
    if scene.along.axis.levels and is_held_out(scene.subject):
        return scene.caption("groups", against=[scene.vs])
    if scene.along.axis.kind == "date":
        return scene.caption("independence", against=[scene.vs])
    return scene.caption("linearity" if scene.uses(scene.vs) else "omitted", "variance", against=[scene.vs])


def _on_groups(scene: Scene, by: Expr) -> Caption | None:
    """Colours can show a pattern of their own, which a subtitle on the pooled rows would deny."""
    for concern, against in (("interaction", []), ("groups", []), ("omitted", [] if scene.uses(by) else [by])):
        found = scene.finding(concern, against=against)
        if found and found.verdict not in ("ok", "skipped") and {*columns_in(by)} & {*found.variables}:
            return scene.caption(concern, against=against)
    return None


def residual_panel(scene: Scene, caption: Caption) -> Panel:
    x, y = scene.along, scene.residual
    title = f"Residuals against {x.axis.label if scene.vs else 'fitted values'}"
    return panel(title, x.axis, y.axis, [ZERO, *scene.scatter(x, y, np.abs(y.data))], *caption)


def scale(scene: Scene) -> Plot:
    return scene.plot("scale", scale_panel(scene))


def scale_panel(scene: Scene) -> Panel:
    title = "Spread of the residuals"
    if scene.model.exact:
        return scene.blank(title)
    x, read = scene.along, scene.normal.read
    assert read is not None
    up = Axis(f"sqrt |{scene.normal.axis.label}|", low=0.0)
    size = scene.measure(up, lambda fitted: np.sqrt(np.abs(read(fitted))))
    marks = [Rule("y", _MEAN_ROOT), *scene.scatter(x, size, np.abs(scene.normal.data))]
    caption = Caption() if scene.vs == ROW else scene.caption("variance", against=[scene.vs] if scene.vs else [])
    return panel(title, x.axis, up, marks, *caption)
