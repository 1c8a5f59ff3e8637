"""Documents as terminal text."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import residql
from residql.display.document import Code, Entry, Grid, Heading, Note, Paragraph
from residql.display.terminal import render
from residql.display.text import Style, render_error, width_of
from residql.errors import ResidqlError, Span

HOSTILE = "\x1b[2J\x07\r\u202e[bold]"


def widest(text):
    return max(map(width_of, text.split("\n")))


def everywhere(text):
    grid = Grid([text, "n"], [[text, "1"]], [False, True], text)
    return [Heading(text), Paragraph(text), Code(text), grid, Entry("ok", text, text, text, text), Note(text)]


def test_layout():
    document = [
        Heading("Title"),
        Grid(["term", "n"], [["a", "1"], ["身長", "200"]], [False, True], "More."),
        Entry("problem", "variance", "The spread grows with speed, a lot.", "p 0.01", "refit log(dist) ~ a + b"),
        Entry("ok", "shape", "Fine."),
        Note("Two rows were left out, for gaps in their values."),
    ]
    assert render(document, Style(width=44)).split("\n") == [
        "Title",
        "",
        "  term    n",
        "  a       1",
        "  身長  200",
        "  More.",
        "",
        "  problem variance  The spread grows with",
        "                    speed, a lot.",
        "                    p 0.01",
        "                    fix: refit log(dist) ~",
        "                           a + b",
        "  ok      shape     Fine.",
        "",
        "note: Two rows were left out, for gaps in",
        "      their values.",
    ]


def test_a_wide_grid_goes_on_below_with_its_first_column():
    grid = Grid(["row", *(f"column_{n}" for n in range(12))], [["7", *"x" * 12]], [True] * 13)
    shown = render([grid], Style())
    assert widest(shown) <= 80
    assert all(f"column_{n}" in shown for n in range(12))
    assert [panel.split()[0] for panel in shown.split("\n\n")] == ["row", "row"]


@given(st.lists(st.text("aé身 ", max_size=90), min_size=1, max_size=5), st.integers(40, 100), st.booleans())
def test_any_grid_fits(cells, width, unicode):
    assert widest(render([Grid(cells, [cells[::-1]], [False] * len(cells))], Style(width, unicode=unicode))) <= width


@pytest.mark.parametrize("script", ["fit medv ~ . on boston; predict", "fit mpg ~ wt * hp * qsec on mtcars; describe"])
def test_results_fit_80_columns(script):
    assert max(widest(result.text()) for result in residql.run(script)) <= 80


def test_a_long_fix_fits_and_still_runs():
    fix = "fit log(medv) ~ crim + zn + indus + nox + rm + age + dis + rad + tax + lstat on boston using hc3"
    shown = render([Entry("problem", "linearity", "", code=fix)], Style())
    assert widest(shown) <= 80
    assert residql.run(shown.partition("fix: ")[2])[0].to_dict()["statement"] == fix


def test_control_characters_are_spelled_out():
    error = ResidqlError(HOSTILE, HOSTILE, Span(0, 3, HOSTILE))
    for shown in (render(everywhere(HOSTILE), Style()), render_error(error, Style(), HOSTILE)):
        assert not re.search("[\x1b\x07\r\u202e]", shown)
        assert r"\x1b[2J\x07\r\u202e[bold]" in shown


def test_colour_changes_nothing_else():
    coloured = render(everywhere("some words"), Style(colour=True))
    assert "\x1b[1m" in coloured
    assert re.sub(r"\x1b\[[\d;]*m", "", coloured) == render(everywhere("some words"), Style())


def test_ascii_keeps_columns_aligned():
    grid = Grid(["name", "shape"], [["größe", "▁█"], ["x", "▃"]], [False, False])
    assert render([grid], Style(unicode=False)).split("\n") == [
        "  name         shape",
        r"  gr\xf6\xdfe  .#",
        "  x            -",
    ]


@pytest.mark.parametrize("filler", ["a + ", "身長 + "])
@pytest.mark.parametrize("count", [0, 15, 18, 19, 60])
def test_an_error_in_a_long_line_shows_its_span(filler, count):
    source = f"{filler * count}HERE{' + b' * 40}"
    start = source.index("HERE")
    shown = render_error(ResidqlError("no", None, Span(start, start + 4, source)), Style())
    line, carets = shown.split("\n")[-2:]
    assert widest(shown) <= 80
    assert carets == " " * width_of(line[: line.index("HERE")]) + "^^^^"
