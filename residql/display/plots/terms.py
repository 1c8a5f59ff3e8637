"""One panel for each predictor: partial residuals, and added variables."""

from dataclasses import replace

import numpy as np

from residql.display.plots.axes import panel
from residql.display.plots.marks import Axis, Intervals, Line, Mark, Panel, Plot
from residql.display.plots.scene import ROW, Caption, Measure, Scene
from residql.display.views.fit import modelled
from residql.engine.arrays import Floats
from residql.errors import ResidqlError
from residql.formula.coding import CodedTerm
from residql.formula.resolve import columns_in
from residql.formula.terms import label
from residql.model.fit import fit
from residql.model.held_out import is_held_out
from residql.model.summary import Coefficient, coefficients
from residql.syntax.expressions import Expr
from residql.words import listing, number

_MOST_PANELS = 12


def _subject(term: CodedTerm) -> Expr:
    """What a term of one variable is a function of: x, for `x^2` and for `spline(x, 4)`."""
    (variable,) = term.variables
    return variable.base.children[0] if variable.labels else variable.base


def _chosen(scene: Scene, *exprs: Expr) -> bool:
    return scene.vs is None or scene.vs in exprs or label(scene.vs) in columns_in(*exprs)


def partial(scene: Scene) -> Plot:
    parts: dict[Expr, list[CodedTerm]] = {}
    for term in scene.model.recipe.terms:
        if len(term.variables) == 1:
            parts.setdefault(_subject(term), []).append(term)
    chosen = [subject for subject in parts if _chosen(scene, subject)]
    if not chosen and scene.vs:
        hint = f"choose from {listing((f'`{label(subject)}`' for subject in parts), 'or')}" if parts else None
        name = "row" if scene.vs == ROW else label(scene.vs)
        raise ResidqlError(f"`{name}` has no term of its own in {scene.model.name}", hint, scene.vs.span)
    if not chosen:
        raise ResidqlError(f"no predictor has a term of its own in {scene.model.name}", "try `plot residuals`")
    if any(len(term.variables) > 1 for term in scene.model.recipe.terms):
        scene.notes.append("Interactions are held fixed, so each line holds for one value of the other predictors.")
    return scene.plot("partial", *(_partial(scene, own, parts[own]) for own in scene.first_few(chosen, _MOST_PANELS)))


def _partial(scene: Scene, subject: Expr, terms: list[CodedTerm]) -> Panel:
    model, fitted, x = scene.model, scene.fitted, scene.variable(subject)
    columns = np.concatenate([np.arange(term.start, term.stop) for term in terms])
    slopes, exact = model.estimate.solved.coefficients[columns], model.exact
    part = fitted.design.x[:, columns] @ slopes
    centre = part[scene.sample.drawn].mean()
    y = scene.measure(
        Axis("part of the fit + residual"),
        lambda own: own.design.x[:, columns] @ slopes - centre + (0 if exact else own.working_residual),
    )
    weights = None if fitted.root_weights is None else fitted.root_weights**2
    *marks, labels = scene.scatter(x, y, scene.misses, x.axis.kind != "category", weights)
    marks += [_model_line(x, part - centre), labels]
    return panel(f"Partial residuals for {x.axis.label}", x.axis, y.axis, marks, *_bend(scene, subject))


def _bend(scene: Scene, subject: Expr) -> Caption:
    """The finding on linearity, on the panel of the predictor that it names."""
    finding = scene.finding("linearity")
    named = finding and (not finding.variables or {label(subject), *columns_in(subject)} & set(finding.variables))
    return scene.caption("linearity") if named and scene.values(subject).kind in ("number", "date") else Caption()


def _model_line(x: Measure, part: Floats) -> Mark:
    places, first = np.unique(x.data, return_index=True)
    if x.axis.kind == "category":
        return Intervals("fit", places, part[first], part[first], part[first], "model")
    even = np.searchsorted(places, np.linspace(places[0], places[-1], 300)).clip(max=len(places) - 1)
    some = np.unique(np.append(even, np.linspace(0, len(places) - 1, 100).astype(np.int64)))
    return Line("fit", places[some], part[first][some], "model")


def added(scene: Scene) -> Plot:
    model, vs = scene.model, scene.vs
    if is_held_out(model):
        raise ResidqlError("a term adds something only to a fit on these rows", "try `plot residuals vs COLUMN`")
    if vs == ROW:
        raise ResidqlError("the row number is not a term", "try `plot residuals vs row`")
    terms = [term for term in model.recipe.terms if term.variables and _chosen(scene, *term.exprs)]
    if vs and not terms:
        spec = replace(model.spec, formula=model.spec.formula.plus(vs))
        scene = Scene(fit(spec, model.table, model.functions, f"{model.name} with {label(vs)}"), vs, scene.by)
        terms = [term for term in scene.model.recipe.terms if vs in term.exprs]
    estimates = coefficients(scene.model)
    plain = [term for term in terms if not any(variable.labels for variable in term.variables)]
    columns = [at for term in plain for at in range(term.start, term.stop) if np.isfinite(estimates[at].estimate)]
    if not columns and vs and plain:
        raise ResidqlError(f"`{label(vs)}` only repeats the other terms, so it adds nothing", span=vs.span)
    if not columns:
        hint = "`plot partial` draws splines and seasons" if len(plain) < len(terms) else "try `plot residuals`"
        raise ResidqlError("no term here has a slope of its own to draw", hint)
    if len(plain) < len(terms):
        scene.notes.append("Splines and seasons have no one slope; `plot partial` draws them.")
    return scene.plot("added", *(_added(scene, at, estimates[at]) for at in scene.first_few(columns, _MOST_PANELS)))


def _added(scene: Scene, column: int, found: Coefficient) -> Panel:
    """What the other columns leave of this one is `X (X'X)^-1 c / c'(X'X)^-1 c`, so nothing is refitted."""
    model, slope, inverse_root = scene.model, found.estimate, scene.fitted.influence.inverse_root
    direction, exact = model.to_terms[column] @ inverse_root, model.exact
    shares = inverse_root @ direction / (direction @ direction)
    x = scene.measure(Axis(f"{found.term}, given the rest"), lambda own: own.whitened_x @ shares)
    up = Axis(f"{modelled(model)}, given the rest")
    y = scene.measure(up, lambda own: slope * (own.whitened_x @ shares) + (0 if exact else own.whitened_residual))
    ends = np.array([x.data.min(), x.data.max()])
    *marks, labels = scene.scatter(x, y, np.abs(x.data) * scene.misses, trend=False)
    marks += [Line("fit", ends, found.estimate * ends, "slope"), labels]
    interval = f" (95% interval {number(found.conf_low)} to {number(found.conf_high)})"
    said = f"Slope {number(found.estimate)}{interval if np.isfinite(found.conf_low) else ''}."
    return panel(f"What {found.term} adds", x.axis, y.axis, marks, said)
