"""Damaged Arrow files are read or refused, and print nothing."""

import subprocess
import sys

_DAMAGING = """
import io, pathlib, polars, residql
whole = io.BytesIO()
polars.DataFrame({"x": [1.5, None, 3.0], "g": ["a", "b", "a"]}).write_ipc(whole)
whole, refused = whole.getvalue(), 0
for at in range(8, len(whole) - 8, 8):
    pathlib.Path("d.feather").write_bytes(whole[:at] + b"\\x7f" + whole[at + 1 :])
    try:
        residql.run('load "d.feather"', files=".")
    except residql.ResidqlError as error:
        refused += "could not be read" in error.message
print(refused)
"""


def test_a_damaged_arrow_file_prints_no_panic(tmp_path):
    done = subprocess.run([sys.executable, "-c", _DAMAGING], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert int(done.stdout) > 10
    assert done.stderr == ""
