import gzip
import json
from datetime import date

import pandas as pd
import pytest
from support import last, refusal

COLUMNS = {"x": [1.234, None, 3.456], "n": [1, 2, 3], "code": ["007", "012", None], "open": [True, False, True]}
RECORDS = pd.DataFrame(COLUMNS).to_json(orient="records")


@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table"])
def test_every_layout_that_pandas_writes(load, orient):
    text = pd.DataFrame(COLUMNS).to_json(orient=orient, **({"index": False} if orient == "table" else {}))
    assert load(text, name="d.json").columns == COLUMNS


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("d.jsonl", pd.DataFrame(COLUMNS).to_json(orient="records", lines=True).replace("\n", "\r\n\r\n")),
        ("d.json", pd.DataFrame(COLUMNS).to_json(orient="records", lines=True)),
        ("d.json", "\ufeff" + json.dumps(COLUMNS, indent=2)),
        ("d.json", json.dumps([list(COLUMNS), *zip(*COLUMNS.values(), strict=True)])),
        ("d.json", f'{{"count": 3, "links": [], "result": {{"rows": {RECORDS}}}}}'),
        ("d.json", RECORDS.replace('"x":null,', "")),
        ("d.json", RECORDS.replace('"x":null', '"x":NaN')),
        ("d.json.gz", gzip.compress(RECORDS.encode(), mtime=0)),
        ("download", RECORDS),
    ],
)
def test_other_layouts(load, name, text):
    assert load(text, name=name).columns == COLUMNS


def test_strings_are_decided_as_cells_are(load):
    rows = [
        {
            "day": f"2024-03-0{k + 1}",
            "price": f"{k}.5",
            "class": str(k % 2),
            "id": 2**60 + k,
            "at": {"lat": k},
            "t": [k],
        }
        for k in range(6)
    ]
    loaded = load(json.dumps(rows), name="d.json")
    first = {"day": date(2024, 3, 1), "price": 0.5, "class": "0", "id": str(2**60), "at_lat": 0, "t": "[0]"}
    assert {name: values[0] for name, values in loaded.columns.items()} == first
    assert loaded.types["t"] == "unusable"


def test_a_late_fraction_key_or_stray_word_is_not_lost(tmp_path, load):
    rows = [{"x": k, "y": k} for k in range(300)] + [{"x": 0.5, "y": "lots", "z": 1}]
    loaded = load("\n".join(map(json.dumps, rows)), name="d.jsonl")
    assert (loaded.columns["x"][-1], loaded.columns["z"][-2:]) == (0.5, [None, 1])
    assert 'row 301 has "lots"' in refusal('fit y ~ x on "d.jsonl"', tmp_path)


def test_one_of_several_lists_is_chosen_by_name(tmp_path, load):
    text = '{"shops": [{"a": 1}], "sales": [{"b": 2}]}'
    assert load(text, 'sheet = "sales"', "d.json").columns == {"b": [2]}
    assert '"shops" or "sales"' in refusal('load "d.json"', tmp_path)


def test_what_is_written_as_json_loads_again(tmp_path):
    assert last('show cars to "d.json"', tmp_path)["rows"] == last('load "d.json" as d; show d', tmp_path)["rows"]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b'{"x": 1}\n{"x": 2}\n{"x": ', "line 3"),
        (b"[1, 2]", "no table"),
        (b"[]", "empty"),
        (b" ", "empty"),
        (b'[{"x": "\xe9"}]', "encoding"),
        (b'[{"x": "\\ud800"}]', "could not be read"),
        (b'[{"x": ' + b"9" * 5000 + b"}]", "could not be read"),
        (b"[" * 1_000_000, "d.json"),
    ],
    ids=range(8),
)
def test_what_is_no_table_is_refused(tmp_path, content, said):
    (tmp_path / "d.json").write_bytes(content)
    assert said in refusal('load "d.json"', tmp_path)
