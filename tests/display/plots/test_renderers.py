import os
import re
import subprocess
import sys
import warnings
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib.text import Text
from support import refusal

import residql
from residql.display.plots.axes import ticks
from residql.display.plots.marks import Axis
from residql.display.text import Style, width_of
from residql.syntax.printer import quoted_name

CARS = "fit dist ~ speed on cars; plot"
NAMES = ["<script>", "[bold]", "cost $ (in $1000)", "_x", "a`b", "\\frac{", "\x1b[31mred", "价格\U0010fffd"]


def result(script, **settings):
    return residql.run(script, **settings)[-1]


def named(name):
    """A plot in which this is a column, a level and a row's label."""
    table = {"label": [f"{name}{at}" for at in range(12)], name: np.arange(12.0), "g": [name, "b"] * 6}
    table["y"] = np.arange(12) % 5
    return residql.run(f"fit y ~ {quoted_name(name)} on t; plot fit by g; plot residuals vs g", {"t": table})[1:]


def test_the_terminal_puts_points_where_they_belong():
    lines = result("table t: x = [0, 5, 10], y = [0, 10, 0]; plot data y vs x").text(Style(unicode=False)).split("\n")
    top, bottom = (next(line for line in lines if line.lstrip().startswith(tick)) for tick in ("10 +", "0 +"))
    under = next(line for line in lines if re.fullmatch(r" +0 .* 10 *", line))
    assert (top.count("o"), bottom.count("o")) == (1, 2)
    assert (bottom.index("o"), top.index("o"), bottom.rindex("o")) == tuple(under.index(x) for x in ("0", "5", "10"))


@pytest.mark.parametrize("typed", ["", "by speed", "histogram by speed", "lineup", "fit", "data on trees"])
def test_the_terminal_keeps_to_its_width_and_alphabet(typed):
    plot = result(f"{CARS} {typed}")
    for width in (40, 80, 100):
        plain, coloured = plot.text(Style(width)), plot.text(Style(width, colour=True))
        assert max(map(width_of, plain.split("\n"))) <= width and "\x1b" not in plain
        assert re.sub("\x1b\\[[0-9;]*m", "", coloured).split() == plain.split()
        assert plot.text(Style(width, unicode=False)).isascii()


def test_extreme_rows_are_labelled_in_both_renderers():
    plot = result(f"{CARS} residuals")
    assert {"23", "35", "49"} <= set(re.findall(r"•(\d+)", plot.text()))
    (axes,) = plot.figure.axes
    assert {"23", "35", "49"} <= {text.get_text() for text in axes.texts}
    assert any(np.array_equal(own.get_offsets(), plot.table.select("x", "y").to_numpy()) for own in axes.collections)


@pytest.mark.parametrize("name", NAMES)
def test_users_text_shows_as_written(name, caplog):
    shown = name.replace("\x1b", "\\x1b")
    for plot in named(name):
        assert shown[:8] in plot.text() and "\x1b" not in plot.text()
        with warnings.catch_warnings(action="error"):
            plot.figure.canvas.draw()
        texts = [text for text in plot.figure.findobj(Text) if text.get_text().startswith(shown[:8])]
        assert not any(text.get_parse_math() or text.get_usetex() for text in texts)
        assert len(texts) >= 1 or not name.isascii()
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


def test_a_figure_leaves_the_host_alone():
    program = f"""
import sys, residql
plot = residql.run("{CARS}")[-1]
plot.text(), plot.to_dict()
assert "matplotlib" not in sys.modules
import matplotlib
before = list(dict.items(matplotlib.rcParams))
plot.figure.canvas.draw(), plot._repr_html_()
assert "matplotlib.pyplot" not in sys.modules and list(dict.items(matplotlib.rcParams)) == before
"""
    finished = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (finished.returncode, finished.stdout, finished.stderr) == (0, "", "")


def test_a_hosts_tex_setting_never_sees_users_text():
    with matplotlib.rc_context({"text.usetex": True}):
        figure = named("a_b & 5%")[1].figure
        figure.canvas.draw()
    assert not [text for text in figure.findobj(Text) if text.get_usetex() and text.get_text()]


def test_files_are_of_the_kind_that_their_names_say(tmp_path):
    residql.run(f'{CARS} qq to "a.png"; plot qq to "a.SVG"; plot qq to "a.pdf"', files=tmp_path)
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")
    assert ElementTree.parse(tmp_path / "a.SVG").getroot().tag.endswith("svg")
    assert ".png, .svg or .pdf" in refusal(f'{CARS} to "a.csv"', tmp_path)
    assert "outside" in refusal(f'{CARS} to "../a.png"', tmp_path)
    assert len(list(tmp_path.iterdir())) == 3


def test_a_failed_drawing_keeps_the_old_file(tmp_path, monkeypatch):
    (tmp_path / "a.png").write_text("old")
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: 1 / 0)
    with pytest.raises(residql.ResidqlError):
        residql.run(f'{CARS} qq to "a.png"', files=tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_the_command_says_when_no_window_can_open(monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    command = [sys.executable, "-m", "residql", "-e", f"{CARS} qq with window = true"]
    finished = subprocess.run(command, capture_output=True, text=True)
    assert finished.returncode == 2 and "no window can be opened" in finished.stderr


@pytest.mark.parametrize(
    ("axis", "texts"),
    [
        (Axis("", low=-0.05, high=1.05), ["0.0", "0.5", "1.0"]),
        (Axis("", low=1.7e9 - 1, high=1.7e9 + 5), ["1700000000", "1700000002", "1700000004"]),
        (Axis("", low=0, high=4.2e-9), ["0", "2e-09", "4e-09"]),
        (Axis("", "whole", low=0, high=2.1), ["0", "1", "2"]),
        (Axis("", "date", low=19_700, high=20_000), ["2024-01", "2024-04", "2024-07", "2024-10"]),
        (Axis("", "date", low=0.4, high=1.3), ["1970-01-01 12:00", "18:00", "1970-01-02 00:00", "06:00"]),
    ],
)
def test_ticks_are_round_and_distinct(axis, texts):
    assert [text for _, text in ticks(axis, 4)] == texts


def test_a_stack_of_dots_has_no_gap_in_the_terminal():
    table = {"y": [0.0] * 15 + [1.0]}
    lines = result("fit y ~ 1 on t; plot dots", tables={"t": table}).text().split("\n")
    stacked = [at for at, line in enumerate(lines) if "•" in line]
    assert stacked == list(range(stacked[0], stacked[0] + 15))


def test_a_window_is_shown_and_then_closed(tmp_path):
    (tmp_path / "pane.py").write_text("""
from matplotlib.backend_bases import FigureManagerBase
from matplotlib.backends.backend_agg import FigureCanvasAgg

class Manager(FigureManagerBase):
    def show(self):
        self.canvas.draw()
        print("showing", self.canvas.figure.axes[0].get_title(loc="left"))

    def destroy(self):
        print("closed")

class FigureCanvas(FigureCanvasAgg):
    manager_class, required_interactive_framework = Manager, "headless"
""")
    path = os.pathsep.join([str(tmp_path), *sys.path])
    command = [sys.executable, "-m", "residql", "-e", f"{CARS} qq with window = true"]
    settings = os.environ | {"MPLBACKEND": "module://pane", "PYTHONPATH": path, "DISPLAY": "", "WAYLAND_DISPLAY": ""}
    said = subprocess.run(command, capture_output=True, text=True, env=settings, check=True).stdout
    assert "showing Normal QQ plot\nclosed" in said and "normal quantile" not in said


def test_an_embedded_session_opens_no_window():
    assert "result.figure" in refusal(f"{CARS} with window = true")
