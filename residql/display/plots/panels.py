"""Pictures made of several residual plots: the default panel, and the lineup."""

import zlib
from dataclasses import replace

import numpy as np

from residql.diagnose.monitor.judging import judged
from residql.display.plots.axes import holding, panel
from residql.display.plots.binned import binned_panel, calibration_panel, is_yes_or_no
from residql.display.plots.envelope import null_residuals
from residql.display.plots.influence import has_leverage, leverage_panel
from residql.display.plots.marks import Plot, Points
from residql.display.plots.residuals import ZERO, residual_panel, scale_panel
from residql.display.plots.scene import Caption, Scene
from residql.display.plots.shape import qq_panel
from residql.display.plots.variables import spread
from residql.model.held_out import is_held_out

_LINEUP, _LINEUP_ROWS = 20, 400


def diagnostics(scene: Scene) -> Plot:
    concerns = ("linearity", "interaction", "variance", "normality", "outliers", "influence")
    scene.diagnosis = scene.diagnosis or judged(scene.model, () if is_held_out(scene.model) else concerns, fixes=False)
    caption = scene.caption("linearity", "interaction")
    if scene.model.exact:
        return scene.plot("diagnostics", residual_panel(scene, caption))
    if is_yes_or_no(scene.model):  # one trial says nothing of a spread or a shape
        panels = [binned_panel(scene, caption), calibration_panel(scene), residual_panel(scene, Caption())]
    else:
        panels = [residual_panel(scene, caption), scale_panel(scene), qq_panel(scene)]
    if has_leverage(scene):
        panels.append(leverage_panel(scene))
    elif not is_yes_or_no(scene.model):
        panels.append(binned_panel(scene, Caption()))
    panels += [calibration_panel(scene.whole)] if scene.model.chance else []
    return scene.plot("diagnostics", *panels)


def lineup(scene: Scene) -> Plot:
    """Buja and others (2009). Nothing but the residuals may tell the panels apart, so none is labelled or smoothed."""
    model, x, y = scene.model, scene.along, scene.residual
    if model.exact:
        return scene.plot("lineup", scene.blank("Lineup"))
    # With the seed alone, the real panel would stand in the same place for every model.
    random = np.random.default_rng([scene.seed, model.n, zlib.crc32(model.formula.encode(errors="replace"))])
    real, drawn = int(random.integers(_LINEUP)), np.flatnonzero(scene.sample.drawn)
    residuals, across = y.data[drawn], spread(x.axis, x.data, scene.fitted.rows)[drawn]
    if not model.family.is_normal:
        every = random.standard_normal((_LINEUP, len(drawn)))
    elif is_held_out(model):
        every = model.sigma * random.standard_normal((_LINEUP, len(drawn)))
    elif "normality" in model.method.unsupported:
        every = np.array([random.permutation(residuals) for _ in range(_LINEUP)])
        scene.notes.append("The decoys are the real residuals, shuffled.")
    else:
        every = null_residuals(scene.fitted.whitened_x[drawn], _LINEUP, random)
        if model.spec.absorbed and not scene.sampled:  # the real ones sum to zero in each level
            roots = 1.0 if scene.fitted.root_weights is None else scene.fitted.root_weights
            every = scene.fitted.whiten_new((every / roots).T).T
        every *= np.linalg.norm(residuals) / np.linalg.norm(every, axis=1, keepdims=True)
    every[real] = residuals
    shown = np.sort(random.permutation(np.flatnonzero(np.isfinite(across)))[:_LINEUP_ROWS])
    if len(shown) == _LINEUP_ROWS < model.n:
        scene.notes.append(f"Each panel shows the same random {_LINEUP_ROWS} of the {model.n:,} rows.")
    up = holding(y.axis, every[:, shown].ravel())
    titles = [f"{at + 1} (real)" if scene.reveal and at == real else str(at + 1) for at in range(_LINEUP)]
    panels = (
        panel(title, x.axis, up, [ZERO, Points(across[shown], own[shown])])
        for title, own in zip(titles, every, strict=True)
    )
    asked = (
        f"One panel shows the real residuals against {x.axis.label}. Pick the odd one out, then add "
        "`with reveal = true`. If the model is right, you will pick the real one only 1 time in 20."
    )
    said = f"Panel {real + 1} shows the real residuals against {x.axis.label}." if scene.reveal else asked
    drawing = scene.plot("lineup", *panels, facts={"real": real + 1})
    return replace(drawing, subtitle=said, layout="lineup")
