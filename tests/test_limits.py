"""Each limit refuses its script, and what lies just inside runs, in a process that is allowed 2 GB."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from residql import limits

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on memory")

PROGRAM = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
import numpy as np, residql
row = np.arange(100_000)
session_tables = {
    "big": {"y": np.sin(row), "x": np.cos(row), "a": row % 50_000, "b": row % 997, "c": row % 991},
    "wide": {"y": [1.0, 2, 4], **{f"x{at}": [1.0, at, 3] for at in range(3000)}},
}
outcomes = {}
for name, script in json.load(sys.stdin).items():
    used = {key: table for key, table in session_tables.items() if f"on {key}" in script}
    try:
        outcomes[name] = f"ran {residql.run(script, used)[-1].kind}"
    except residql.ResidqlError as error:
        outcomes[name] = error.message
print(json.dumps(outcomes))
"""


def joined(joint, pattern, count, first=0):
    return joint.join(pattern.format(at, at - 1, at - 2) for at in range(first, first + count))


CARS = "fit dist ~ speed on cars; "
SEEDS = "table t: c0 = 1..50, c1 = c0^2; "
REFUSED = {
    "script": ("#" * 1_000_001, "1,000,001 characters"),
    "calls": (f"derive z = {'abs(' * 2000}speed{')' * 2000} on cars", "nested"),
    "signs": (f"derive z = {'-' * 2000}speed on cars", "nested"),
    "sum": (f"derive z = {'speed + ' * 2000}1 on cars", "nested"),
    "range": ("table t: x = 1..1e15", "this range has"),
    "list": (f"table t: x = [{joined(', ', '1..1e6', 500)}]", "this list has"),
    "nested lists": (f"table t: x = {'[2..1e6, ' * 140}1{']' * 140}", "this list has"),
    "summed lists": (f"table t: x = {joined(' + ', '(1..1e6)', 140)}", "these lists hold"),
    "cells": (f"table t: {joined(', ', 'c{} = 1..1e6', 500)}", "11,000,000 cells"),
    "late cells": (f"table t: {joined(', ', 'c{} = 1', 1000)}, x = 1..1e6", "1,001,000,000 cells"),
    "late lists": (f"table t: {joined(', ', 'c{} = 1', 1000)}, x = c1 * (1..1e6)", "these lists and columns"),
    "typed columns": (f"table t: {joined(', ', 'c{} = 1', 2001)}", "2,001 columns"),
    "many tables": (joined("; ", "table t{}: x = 1..1e6, y = 1..1e6", 200), "would hold"),
    "one name": ("table t: x = 1..1e6, y = 1..1e6;" * 200, "would hold"),
    "as": (f"table t: x = 1..1e6; {joined('; ', 'derive c{} = 1', 100)}; show t as kept", "too many to hold"),
    "levels": ("fit y ~ factor(a) on big", "levels"),
    "crossed levels": ("fit y ~ factor(b) * factor(c) on big", "988,027 columns"),
    "crossed spline": ("fit y ~ spline(x, 100) * factor(b) on big", "100,697 columns"),
    "many splines": (f"fit y ~ {joined(' + ', 'season(x, {}, 100)', 200, 1)} on big", "curves need"),
    "product": (f"fit y ~ {joined(' * ', 'x{}', 100)} on wide", "terms"),
    "crossed powers": (f"fit y ~ {joined(':', 'poly(x{}, 30)', 20)} on wide", "terms"),
    "dot": ("fit y ~ . on wide", "3,000 terms"),
    "repeats": (f"fit y ~ {' + '.join([joined('*', 'x{}', 10)] * 100)} on wide", "with repeats"),
    "degree": ("fit dist ~ poly(speed, 1e9) on cars", "degree"),
    "knots": ("fit dist ~ spline(speed, 1e9) on cars", "from 1 to 100"),
    "harmonics": ("fit dist ~ season(speed, 7, 1e9) on cars", "from 1 to 100"),
    "lag": ("fit dist ~ lag(speed, 1e9) on cars", "from 1 to 1,000"),
    "lags": ("fit dist ~ lag(lag(speed, 1000), 1000) on cars", "look back 2,000"),
    "derived lags": (SEEDS + "derive a = lag(c0, 1000); derive b = lag(a)", "looks back 1,001"),
    "deep derive": (SEEDS + joined("; ", "derive c{} = c{} + 1", 100, 2), "nested"),
    "doubling derive": (SEEDS + joined("; ", "derive c{0} = lag(c{1}) + lag(c{1}, 2)", 40, 2), "lags"),
    "deep refit": (CARS + "refit I(.) ~ .;" * 160, "nested"),
    "doubling refit": (CARS + "refit . ~ I(. + .);" * 60, "parts"),
    "grid": ("fit mpg ~ wt + hp on mtcars; predict at wt = 1..1e6, hp = 1..1e6", "limit is 100,000"),
}
ALLOWED = {
    "deepest": f"fit {'-' * 149}dist ~ {'abs(' * 149}speed{')' * 149} on cars; predict",
    "longest chain": SEEDS
    + joined("; ", "derive c{} = c{} + c{}", 74, 2)
    + "; fit c1 ~ c75; predict at c0 = 1, c1 = 1",
    "long in": f"fit y ~ x on big where a in [{joined(',', '{}', 5000)}]; show model",
    "long interaction": f"fit y ~ {joined(':', 'asinh(x{})', 100)} on wide",
    "many powers": "fit y ~ poly(x2, 12) * poly(x4, 12) on wide",
    "most rows": "table t: x = 1..1e6, y = sqrt(x); fit y ~ x",
}


@pytest.fixture(scope="module")
def outcomes():
    scripts = {name: script for name, (script, _) in REFUSED.items()} | ALLOWED
    command = [sys.executable, "-c", PROGRAM]
    done = subprocess.run(command, input=json.dumps(scripts), capture_output=True, text=True, check=True, timeout=600)
    return json.loads(done.stdout)


@pytest.mark.parametrize("name", REFUSED)
def test_past_a_limit_the_refusal_names_it(outcomes, name):
    assert REFUSED[name][1] in outcomes[name]
    assert re.search("the limit is|from 1 to", outcomes[name])


@pytest.mark.parametrize("name", ALLOWED)
def test_inside_the_limits_a_script_runs(outcomes, name):
    assert outcomes[name].startswith("ran ")


def test_the_manual_states_every_limit():
    manual = (Path(__file__).parents[1] / "docs" / "limits.md").read_text()
    assert [name for name, value in vars(limits).items() if name.isupper() and f"| {value:,} |" not in manual] == []
