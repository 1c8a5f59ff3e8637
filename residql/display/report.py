"""One page on a model, which needs no other file and no network."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from residql.diagnose.finding import Diagnosis
from residql.diagnose.monitor.audit import accuracy_of
from residql.display.document import Code, Document, Element, Entry, Heading, Paragraph, Picture
from residql.display.grids import grid_of
from residql.display.html import html_of, page, panel_figure, plain
from residql.display.plots.binned import is_yes_or_no
from residql.display.plots.evidence import picture_of
from residql.display.plots.marks import Plot
from residql.display.plots.response import settable
from residql.display.plots.scene import Scene
from residql.display.views.audit import accuracy_view
from residql.display.views.check import diagnosis_view
from residql.display.views.explain import explanation_view
from residql.display.views.fit import fit_view
from residql.display.views.selecting import validation_view
from residql.engine.clock import checkpoint
from residql.errors import ResidqlError
from residql.formula.resolve import columns_in
from residql.model.held_out import OutOfSample, is_held_out
from residql.model.model import Model
from residql.model.summary import summarise
from residql.predict.effects.explain import explain
from residql.syntax.expressions import Name
from residql.tables.values import spelled
from residql.words import counted, listing, number

if TYPE_CHECKING:
    from residql.select.validate import Validation

_PICTURED = ("problem", "unclear", "note")
_MOST_COLUMNS, _MOST_PAIRS = 60, 3


def report_page(model: Model, diagnosis: Diagnosis, script: Sequence[str], validation: "Validation | None") -> str:
    """`script` fits and validates the model again."""
    verdict, *findings = diagnosis_view(diagnosis)
    assert isinstance(verdict, Heading)
    fitted_on, middle, more = _predictions(model, diagnosis) if is_held_out(model) else _fit(model, diagnosis)
    again = Code("\n".join([*script, *more]))
    sections = {
        "Findings": "\n".join(_findings(_in_full(findings, diagnosis), model, diagnosis)),
        **{title: html_of(document) for title, document in middle.items()},
        **({"Validation": html_of(_validation(validation))} if validation else {}),
        "The data": html_of(_on_data(model, [*model.table.notes, *model.notes, *diagnosis.notes])),
        "To reproduce this": html_of([Paragraph("Run these statements in residql.", quiet=True), again]),
    }
    body = "\n".join(f"<section>\n<h2>{title}</h2>\n{content}\n</section>" for title, content in sections.items())
    header = f"""<header>
<h1>{plain(model.formula)}</h1>
{html_of([fitted_on])}
<p class="verdict"><strong>{plain(verdict.text)}.</strong></p>
</header>"""
    return page(model.formula, f"{header}\n{body}")


class _Middle(NamedTuple):
    rows: Element  # says which they are
    sections: dict[str, Document]
    statements: list[str]  # that give the findings and these sections again


def _fit(model: Model, diagnosis: Diagnosis) -> _Middle:
    _, fitted_on, *coefficients = fit_view(summarise(model, 0.95), model)
    effects, explained = _effects(model, diagnosis)
    statements = ["check residuals", *(["explain"] if explained else [])]
    return _Middle(fitted_on, {"Coefficients": coefficients, "Effects": effects}, statements)


def _predictions(model: Model, diagnosis: Diagnosis) -> _Middle:
    """For rows that were not fitted."""
    rows, source = counted(model.whole.n, "row"), "another tool"
    if isinstance(model, OutOfSample):
        source = f"{model.name}, which was made on {counted(model.origin.whole.n, 'row')} of {model.origin.table.name}"
    said = Paragraph(f"{rows} of {model.table.name}, with predictions from {source}.", quiet=True)
    # The inverted fit of a two-part or censored model describes only some of its rows.
    figures = [] if model.chance or model.family.name == "censored" else accuracy_view(model, accuracy_of(model))
    picture = [] if is_yes_or_no(model) else _drawn(Scene(model, diagnosis=diagnosis), "actual")
    checked = f"check residuals {model.judged_on}" if isinstance(model, OutOfSample) else "check residuals"
    return _Middle(said, {"Accuracy": [*figures, *picture]}, [checked])


def _in_full(elements: Document, diagnosis: Diagnosis) -> Document:
    """A terminal gets headlines when findings are many. A page has room for each as if it alone had been checked."""
    alone = {own.concern: diagnosis_view(replace(diagnosis, findings=(own,)))[1] for own in diagnosis.findings}
    order = Paragraph("Problems are in the order to fix them. One fix often clears others.", quiet=True)
    entries = [alone.get(element.title, element) for element in elements if isinstance(element, Entry)]
    return [order, *entries] if len(diagnosis.problems) > 1 else entries


def _findings(elements: Document, model: Model, diagnosis: Diagnosis) -> Iterator[str]:
    """Each but a side effect beside its picture, then the rest of the usual four. No picture is shown twice."""
    found = {own.concern: own for own in diagnosis.findings if not own.cause and own.concern != "extrapolation"}
    shown = set()
    for element in elements:
        if not (isinstance(element, Entry) and element.tag in _PICTURED and element.title in found):
            yield html_of([element])
            continue
        plot = picture_of(found[element.title], model, diagnosis)
        if (plot.panels[0].title, plot.legend) in shown:
            yield html_of([element])
            continue
        shown.add((plot.panels[0].title, plot.legend))
        figure = f"<div>{panel_figure(plot, plot.panels[0], subtitled=False)}{html_of(_noted(plot))}</div>"
        yield f'<div class="finding">{html_of([element])}{figure}</div>'
    usual = Scene(model, diagnosis=diagnosis).draw("diagnostics")
    rest = tuple(panel for panel in usual.panels if (panel.title, None) not in shown)
    if rest and not model.exact:
        title = "Other views of the residuals" if shown else "The residuals"
        yield html_of([Heading(title), Picture(replace(usual, panels=rest)), *_noted(usual)])


def _noted(plot: Plot) -> list[Element]:
    return [Paragraph(note, quiet=True) for note in plot.notes]


def _effect_scenes(model: Model, diagnosis: Diagnosis) -> Iterator[tuple[str, Scene]]:
    """One predictor's curve through the data; or each one's effect, and those of the pairs that interact."""
    columns = settable(model)
    if len(model.recipe.predictors) < 2 or not columns:
        yield "fit", Scene(model, diagnosis=diagnosis)
        return
    yield "effect", Scene(model, diagnosis=diagnosis)
    read = (columns_in(*term.exprs) for term in model.recipe.terms if len(term.exprs) == 2)
    pairs = dict.fromkeys(frozenset(names) for names in read if len(names) == 2 and set(names) <= set(columns))
    for pair in list(pairs)[:_MOST_PAIRS]:
        vs, by = (Name(name) for name in sorted(columns, key=columns.__getitem__) if name in pair)
        yield "effect", Scene(model, vs, by, diagnosis=diagnosis)
    if not is_yes_or_no(model):  # its calibration is among the usual four
        yield "actual", Scene(model, diagnosis=diagnosis)


def _drawn(scene: Scene, kind: str) -> list[Element]:
    try:
        plot = scene.draw(kind)
    except ResidqlError as refusal:
        checkpoint()  # a time limit is no reason to carry on without it
        return [Paragraph(f"There is no `plot {kind}`: {refusal.message}.", quiet=True)]
    return [Picture(plot), *_noted(plot)]


def _effects(model: Model, diagnosis: Diagnosis) -> tuple[Document, bool]:
    """And whether `explain` had any to give."""
    if not model.recipe.width:
        return [Paragraph("The model has no coefficients, and so no effects.")], False
    picture = [element for kind, scene in _effect_scenes(model, diagnosis) for element in _drawn(scene, kind)]
    try:
        found = explain(model)
    except ResidqlError as refusal:
        checkpoint()  # a time limit is no reason to carry on without them
        return [Paragraph(f"No effects are given: {refusal.message}."), *picture], False
    caution = "These figures assume that the model is right, so fix the problems above before relying on them."
    warned = [Paragraph(caution, quiet=True)] if diagnosis.problems else []
    return [*warned, *explanation_view(found), *(Paragraph(note, quiet=True) for note in found.notes), *picture], True


def _validation(found: "Validation") -> Document:
    return [*validation_view(found), *(Paragraph(note, quiet=True) for note in found.notes)]


def _on_data(model: Model, notes: Sequence[str]) -> Document:
    def described(name: str) -> str:
        seen = model.recipe.variable_summaries[Name(name)]
        if seen.levels or seen.kind in ("text", "boolean"):
            return listing(seen.sorted_levels, most=6) or "categories"
        if seen.kind == "date":
            return f"{spelled('date', seen.extent.low)} to {spelled('date', seen.extent.high)}"
        return f"{number(seen.extent.low)} to {number(seen.extent.high)}, mean {number(seen.extent.mean)}"

    table, n = model.table, model.whole.n
    read = dict.fromkeys((*columns_in(model.response.expr), *model.recipe.predictors))
    names = [name for name in read if Name(name) in model.recipe.variable_summaries]
    more = f"... and {counted(len(names) - _MOST_COLUMNS, 'more column')}." if len(names) > _MOST_COLUMNS else None
    uses = "The findings are on" if is_held_out(model) else "The model uses"
    share = "all" if n == table.height else f"{n:,} of"
    return [
        Paragraph(f"{uses} {share} the {counted(table.height, 'row')} of {table.name}."),
        *map(Paragraph, dict.fromkeys(notes)),
        grid_of(("column", "in the fitted rows"), ((name, described(name)) for name in names[:_MOST_COLUMNS]), more),
    ]
