"""Effects, contrasts, scenarios and solutions."""

from collections.abc import Mapping

from residql.display.document import HOW_TO_SAVE, Document, Element, Entry, Grid, Heading, Paragraph
from residql.display.grids import grid_of_rows
from residql.display.views.predict import CENTRES
from residql.predict.effects.calibration import Solutions
from residql.predict.effects.contrast import Contrasts
from residql.predict.effects.explain import Explanation
from residql.predict.effects.scenario import Scenario
from residql.tables.rows import Rows
from residql.words import counted

_MOST_FOR_ONE, _MOST = 12, 80
_MOST_SAID = 6


def explanation_view(found: Explanation) -> Document:
    sentences: dict[str, list[str]] = {}
    for effect in found.effects:
        sentences.setdefault(effect.variable, []).append(effect.sentence)
    most = _MOST_FOR_ONE if len(found.effects) > _MOST and len(sentences) > 1 else _MOST
    centre = "chance" if found.is_chance else CENTRES[found.estimand]
    document: list[Element] = [Heading(f"What goes with the {centre} of {found.response}")]
    for variable, said in sentences.items():
        turns = [point.sentence for point in found.turning_points if point.variable == variable]
        document += [Entry("", "" if at else variable, text) for at, text in enumerate([*said[:most], *turns])]
        if len(said) > most:
            more = counted(len(said) - most, "more effect")
            document.append(Paragraph(f"... and {more} of {variable}. {HOW_TO_SAVE}", True))
    return document


def contrasts_view(found: Contrasts) -> Document:
    titles = {"label": found.variable, "estimate": "difference", "std_error": "std err", "p_value": "p"}
    grid = _with_interval(found.rows, {**{name: name for name in found.groups}, **titles}, found.level)
    return [Heading(f"Differences in the {found.centre}"), grid, Paragraph(found.summary)]


def scenario_view(found: Scenario) -> Document:
    means = {name: name for name in (*found.groups, "n", "baseline", "scenario", "difference")}
    totals = {name: name for name in found.groups}
    totals |= {"total_baseline": "total baseline", "total_scenario": "total scenario", "total_difference": "difference"}
    return [
        Heading(f"The {found.centre}, supposing {found.changes}"),
        _with_interval(found.rows, means, found.level)._replace(caption=None),
        _with_interval(found.rows, totals, found.level, "total"),
        *_sentences(found.rows, "difference", _MOST_SAID),
    ]


def solutions_view(found: Solutions) -> Document:
    heading = Heading(f"The {found.variable} that gives {found.response}")
    if found.rows.count <= _MOST_SAID:
        return [heading, *_sentences(found.rows, "estimate", _MOST_SAID)]
    given = found.rows.frame.columns[found.rows.frame.columns.index("sentence") + 1 :]
    titles = {"target": found.response, **{name: name for name in given}, "estimate": found.variable}
    return [heading, _with_interval(found.rows, titles, found.level), *_sentences(found.rows, "estimate", _MOST_SAID)]


def _with_interval(rows: Rows, titles: Mapping[str, str], level: float, limits: str = "conf") -> Grid:
    grid = grid_of_rows(rows, [*titles, f"{limits}_low", f"{limits}_high"], _MOST)
    cells = [[*row[:-2], "-" if row[-2] == row[-1] == "-" else f"{row[-2]} to {row[-1]}"] for row in grid.rows]
    return Grid([*titles.values(), f"{100 * level:g}% interval"], cells, [*grid.numeric[:-2], True], grid.caption)


def _sentences(rows: Rows, estimate: str, most: int) -> list[Paragraph]:
    """Of many rows, only the first that say why there is no estimate."""
    frame = rows.frame if rows.count <= most else rows.frame.filter(rows.frame[estimate].is_null()).head(most)
    return [Paragraph(sentence) for sentence in frame["sentence"]]
