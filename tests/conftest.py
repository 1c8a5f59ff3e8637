import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture
def small_blocks(monkeypatch):
    """Splits tables into blocks of 7 rows, so that small data exercises every merge."""
    monkeypatch.setattr("residql.tables.source.BLOCK_ROWS", 7)


@pytest.fixture(params=["one block", "many blocks"])
def any_blocks(request, monkeypatch):
    """Runs a test on a table held whole, and again in blocks that are rebuilt on every pass."""
    if request.param == "many blocks":
        monkeypatch.setattr("residql.tables.source.BLOCK_ROWS", 29)
        monkeypatch.setattr("residql.model.problem._HELD_CELLS", 0)
