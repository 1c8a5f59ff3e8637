"""Takes the search's moves, starting with the one that `check` offers, as far as they pay on rows held out."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from residql.diagnose.check import check
from residql.diagnose.finding import Diagnosis, Finding
from residql.engine.clock import checkpoint
from residql.errors import ResidqlError
from residql.model.model import Model
from residql.model.spec import ModelSpec
from residql.search.moves import Move, Search, search_of
from residql.search.ranking import AS_GOOD, Finalist
from residql.search.rows import cases_of
from residql.select.improve.held_out import HeldOut
from residql.select.improve.outcome import Revision, TakenMove
from residql.select.improve.steps import family_step, steps_of, untried
from residql.syntax.expressions import Number

# What a change of form can cure. Outliers and dependence need the user's knowledge of the rows.
CURABLE = frozenset(("linearity", "interaction", "variance", "normality"))
_OF_FAMILY = frozenset(("yes or no", "limit", "zeros", "dispersion", "exposure"))
_SOUND_MARGIN = 4.0  # what a revision must gain, beyond its price, where `check` finds no problem that it could cure
_WORSE = "its means are worse on rows held out"


class Route(NamedTuple):
    spec: ModelSpec  # where it ends
    steps: tuple[TakenMove, ...] = ()
    rows: tuple[Revision, ...] = ()
    notes: tuple[str, ...] = ()


def family_fault(model: Model, found: Diagnosis) -> Finding | None:
    """A problem that `check` cures with another family or an offset, on the same rows."""
    for finding in found.findings:
        revised = finding.revision if finding.verdict == "problem" and finding.kind in _OF_FAMILY else None
        if revised and revised.where == model.spec.where and replace(revised, errors=model.spec.errors) != model.spec:
            return finding
    return None


def by_family(model: Model, fault: Finding, cured: Model, held_out: HeldOut) -> Route:
    """`cured` is the fault's revision, on which the search starts afresh."""
    rest = by_form(cured, check(cured, sized=False), held_out)
    return rest._replace(steps=(family_step(model.spec, cured.spec, fault), *rest.steps))


def with_counts_mended(route: Route, held_out: HeldOut) -> tuple[Route, Model, Diagnosis]:
    """With its model and diagnosis. An exposure, or too much spread, may only show once the mean has its form."""
    best = held_out.on_every_row(route.spec)
    fault = family_fault(best, found := check(best, sized=False))
    if fault and fault.revision and fault.kind in ("exposure", "dispersion"):
        step = family_step(best.spec, fault.revision, fault)
        try:
            pays = held_out.serves(fault.revision, route.spec, 1.0 if fault.kind == "exposure" else AS_GOOD)
        except ResidqlError:
            checkpoint()  # running out of time is no fault of the move
            pays = False
        if pays:
            return with_counts_mended(route._replace(spec=fault.revision, steps=(*route.steps, step)), held_out)
    return route, best, found


def by_form(model: Model, found: Diagnosis, held_out: HeldOut) -> Route:
    """The two parts of a two-part model share their terms, so what the chance lacks is sought after the amount's."""
    route = _of_one_part(model, model, found, held_out)
    if not model.chance:
        return route
    revised = held_out.on_every_row(route.spec) if route.steps else model
    assert revised.chance is not None
    more = _of_one_part(revised, revised.chance, check(revised.chance, sized=False), held_out)
    return route._replace(spec=more.spec, steps=(*route.steps, *more.steps))


def _of_one_part(model: Model, part: Model, found: Diagnosis, held_out: HeldOut) -> Route:
    search, findings = search_of(part), {finding.concern: finding for finding in found.findings}
    faults = [findings[own] for own in found.problems if own in CURABLE and not findings[own].of_chance]
    first = next((search.offered.get(own.revision) for own in faults if own.revision), None)
    moves, objections = list[Move](), dict[Finalist, str]()
    chosen = start = next(own for own in search.finalists if own.candidate == search.candidates.start)
    for finalist in search.finalists:
        if not faults and finalist is start:
            break
        if not faults and finalist.score > -_SOUND_MARGIN:
            objections[finalist] = "it gains too little to change a sound model"
            continue
        path = search.path(finalist.candidate, first, spread=bool(faults))
        if part is not model:
            path = [own._replace(spec=_with_terms_of(model.spec, own.spec)) for own in path]
        moves, objection = _paying(model, path, held_out)
        if moves or finalist is start:
            chosen = finalist
            break
        objections[finalist] = objection
    spec, notes = moves[-1].spec if moves else model.spec, list(untried(search)) if faults else []
    if search.cases.is_sample:
        sizes = f"{search.cases.size:,} of the {part.observations:,} rows"
        notes.append(f"The search used {sizes}; the model is fitted on them all.")
    rows = tuple(_revisions(search, chosen, spec, objections))
    return Route(spec, steps_of(search, model.spec, moves, of_chance=part is not model), rows, tuple(notes))


def _with_terms_of(spec: ModelSpec, other: ModelSpec) -> ModelSpec:
    return replace(spec, formula=replace(spec.formula, right=other.formula.right))


def _paying(model: Model, path: list[Move], held_out: HeldOut) -> tuple[list[Move], str]:
    """The longest start of the path whose means are no worse than the model's own; or else why there is none.

    A new scale or spread mends the intervals, so it is worth having even where the means are only as good.
    """
    rivals, objection = [model.spec], _WORSE
    if not cases_of(model).has_constant:  # a curve must do more than stand in for the intercept
        right = tuple(pair for pair in model.spec.formula.right if pair[1] != Number(0.0))
        rivals.append(replace(model.spec, formula=replace(model.spec.formula, right=right)))
    for size in range(len(path), 0, -1):
        moves, last = path[:size], path[size - 1]
        mends = any(move.kind in ("response", "method", "variance") for move in moves)
        try:
            if last.kind == "variance" and size > 1 and not held_out.serves(last.spec, moves[-2].spec, AS_GOOD):
                continue
            if all(held_out.serves(last.spec, rival, AS_GOOD if mends else 1.0) for rival in rivals):
                return moves, ""
        except ResidqlError as error:
            checkpoint()  # running out of time is no fault of the move
            objection = error.message
    return [], objection


def _revisions(
    search: Search, chosen: Finalist, taken: ModelSpec, objections: dict[Finalist, str]
) -> Iterator[Revision]:
    """The finalists, with the model that was taken in the place of the one that it came from."""
    for finalist in search.finalists:
        spec = taken if finalist is chosen else search.candidates.spec(finalist.candidate)
        note = objections.get(finalist, _WORSE if finalist.worse else None) if finalist.score < chosen.score else None
        statement = spec.statement(search.cases.model.table)
        yield Revision(spec.formula_text, statement, finalist.score, None, finalist is chosen, note)
