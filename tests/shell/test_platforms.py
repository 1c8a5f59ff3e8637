"""The command in the places where it is really started."""

import io
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import residql
from residql.display.text import Style

COMMAND = [sys.executable, "-m", "residql", "-e"]


@pytest.mark.parametrize("backend", ["module://matplotlib_inline.backend_inline", "module://absent", "absent", ""])
def test_a_plot_is_saved_whatever_backend_the_environment_names(tmp_path, environment, backend):
    script = 'plot data dist vs speed on cars to "p.png"'
    subprocess.run([*COMMAND, script], cwd=tmp_path, env=environment | {"MPLBACKEND": backend}, check=True)
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")


def test_a_host_keeps_its_backend_and_its_signals(environment):
    program = """
import os, signal, residql
residql.run("plot data dist vs speed on cars")[0].figure
import matplotlib
print(matplotlib.get_backend(), os.environ["MPLBACKEND"], signal.getsignal(signal.SIGTERM) is signal.SIG_DFL)
"""
    said = subprocess.check_output([sys.executable, "-c", program], env=environment | {"MPLBACKEND": "pdf"})
    assert said.split() == [b"pdf", b"pdf", b"True"]


def test_a_terminal_with_no_size():
    class Null(io.TextIOWrapper):
        def isatty(self):
            return True

    with open(os.devnull, "wb") as device:
        assert [Style.of(Null(raw)).width for raw in (device, io.BytesIO())] == [80, 80]


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize(("name", "ending"), [("SIGTERM", "xlsx"), ("SIGTERM", "parquet"), ("SIGHUP", "csv.gz")])
def test_a_request_to_end_leaves_no_draft(tmp_path, environment, name, ending):
    (folder := tmp_path / "out").mkdir()
    (folder / f"d.{ending}").write_text("earlier")
    script = f'table t: x = 1..1e6, y = sqrt(x); fit log(y) ~ x; smear predict to "d.{ending}"'
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, script], cwd=folder, env=environment, **streams) as process:
        while len(os.listdir(folder)) == 1 and process.poll() is None:
            time.sleep(0.002)
        process.send_signal(getattr(signal, name))
        assert (process.stderr.read(), process.wait()) == (b"", -getattr(signal, name))
    assert {path.name: path.read_text() for path in folder.iterdir()} == {f"d.{ending}": "earlier"}


def test_the_package_holds_no_link():
    assert [path for path in Path(residql.__file__).parent.rglob("*") if path.is_symlink()] == []
