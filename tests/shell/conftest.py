import os
from pathlib import Path

import pytest


@pytest.fixture
def environment(tmp_path):
    """For a residql process whose history and caches are its own."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("LC_", "XDG_", "PYTHON"))}
    for name in ("NO_COLOR", "COLUMNS", "LINES"):
        kept.pop(name, None)
    folders = {"XDG_CACHE_HOME": str(tmp_path / ".cache"), "XDG_STATE_HOME": str(tmp_path / ".state")}
    return kept | folders | {"PYTHONPATH": str(Path(__file__).parents[2]), "LC_ALL": "C.UTF-8", "TERM": "xterm"}
