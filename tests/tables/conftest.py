from typing import NamedTuple

import polars as pl
import pytest

import residql


class Loaded(NamedTuple):
    columns: dict
    notes: str
    types: dict


@pytest.fixture
def small_parts(monkeypatch):
    """Cuts files into parts of a few rows."""
    monkeypatch.setattr("residql.tables.reading.delimited.PART_ROWS", 5)
    monkeypatch.setattr("residql.tables.reading.columnar.PART_ROWS", 5)


@pytest.fixture(params=["whole", "in parts", "streamed"])
def load(request, tmp_path, monkeypatch):
    """Writes a file and loads it, in each of the ways that must agree."""
    if request.param != "whole":
        request.getfixturevalue("small_parts")
    if request.param == "streamed":
        monkeypatch.setenv("RESIDQL_STREAM_ABOVE", "0")

    def loaded(content=None, options="", name="d.csv"):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        (result,) = residql.run(f'load "{name}"' + (f" with {options}" if options else ""), files=tmp_path)
        frame: pl.DataFrame = result.table
        types = dict(zip(result.value["columns"], result.value["types"], strict=True))
        return Loaded(frame.to_dict(as_series=False), " ".join(result.notes), types)

    return loaded
