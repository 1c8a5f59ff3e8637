"""The magic, in a real IPython shell."""

import pandas as pd
import polars as pl
import pytest
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from traitlets.config import Config


@pytest.fixture
def shell(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
    shell.run_cell("%load_ext residql").raise_error()
    yield shell
    shell.restore_sys_module_state()
    InteractiveShell.clear_instance()


def cell(shell, text):
    with capture_output() as captured:
        outcome = shell.run_cell(text)
    return outcome.success, captured


def slope(shell, text):
    assert cell(shell, f"%%rq results\n{text}")[0]
    return shell.user_ns["results"][-1].table["estimate"][1]


def test_each_result_is_shown_as_html_and_as_text(shell):
    success, captured = cell(shell, "%%rq\nfit dist ~ speed on cars\nplot residuals")
    fit, plot = (output.data for output in captured.outputs)
    assert success and "<table>" in fit["text/html"] and "3.932" in fit["text/plain"]
    assert "data:image/png" in plot["text/html"] and "•49" in plot["text/plain"]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_the_notebooks_frames_are_tables(shell, frame):
    shell.user_ns["sales"] = frame({"x": [1, 2, 3], "y": [2, 4, 6]})
    assert slope(shell, "fit y ~ x on sales") == pytest.approx(2)


def test_derived_columns_last_until_the_frame_changes(shell):
    shell.user_ns["sales"] = sales = pd.DataFrame({"x": [1, 2, 3], "y": [2, 4, 6]})
    cell(shell, "%rq derive half = x / 2 on sales")
    assert slope(shell, "fit y ~ half on sales") == pytest.approx(4)
    sales["y"] *= 10
    assert slope(shell, "fit y ~ x") == pytest.approx(20)
    assert list(sales) == ["x", "y"]


def test_a_frame_that_is_not_named_is_not_read(shell):
    shell.user_ns |= {"broken": pd.DataFrame(), "speed": pd.DataFrame(), "cars": 3}
    assert slope(shell, "fit dist ~ speed on cars") == pytest.approx(3.932409)


def test_braces_and_dollars_are_not_expanded(shell):
    shell.user_ns |= {"t": pl.DataFrame({"$a {a}": [1, 2, 3], "y": [3, 6, 9]}), "a": "oops"}
    assert cell(shell, "%rq fit y ~ `$a {a}` on t")[0]


def test_a_refusal_or_a_failed_gate_stops_the_cell_without_a_traceback(shell):
    success, captured = cell(shell, "%%rq\nfit dist ~ sped on cars")
    said = captured.stdout + captured.stderr
    assert not success and "did you mean `speed`" in said and "Traceback" not in said
    success, captured = cell(shell, "%%rq\nfit dist ~ speed on cars\nexpect sigma < 1\nplot")
    assert not success and len(captured.outputs) == 2
