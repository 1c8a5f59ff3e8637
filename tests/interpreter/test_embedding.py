"""One test for each promise in docs/embedding.md."""

import gc
import os
import select
import socket
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
from support import by_term, last, refusal

import residql
from residql.interpreter.registry import STATEMENTS

READING = ('load "{}"', 'describe "{}"', 'fit y ~ x on "{}"', 'fit dist ~ speed on cars; predict on "{}"')
WRITING = ('show cars to "{}.csv"', 'plot data dist on cars to "{}.png"', 'fit x ~ y on cars; report to "{}.html"')
LINE = {"x": [1, 2, 3, 4], "y": [2, 4, 6, 9]}


def said(call, *arguments, **settings):
    with pytest.raises(residql.ResidqlError) as caught:
        call(*arguments, **settings)
    assert type(caught.value) is residql.ResidqlError
    return str(caught.value)


@pytest.mark.parametrize("script", READING + WRITING)
def test_without_files_no_file_is_touched(tmp_path, monkeypatch, script):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data.csv").write_text("x,y\n1,2\n")
    for path in ("data.csv", tmp_path / "data.csv", "*.csv"):
        assert "may not use files" in refusal(script.format(path))
    assert os.listdir() == ["data.csv"]


@pytest.fixture
def home(tmp_path):
    """The session's folder, beside one whose name starts alike, with links from the first to the second."""
    home, other = tmp_path / "home", tmp_path / "home2"
    home.mkdir()
    other.mkdir()
    (other / "data.csv").write_text("x,y\n1,2\n2,5\n")
    (home / "door").symlink_to(other)
    (home / "link.csv").symlink_to(other / "data.csv")
    for ending in ("csv", "png", "html"):
        (home / f"dangling.{ending}").symlink_to(other / f"new.{ending}")
    yield home
    assert (os.listdir(other), sorted(os.listdir(tmp_path))) == (["data.csv"], ["home", "home2"])


@pytest.mark.parametrize("script", READING)
def test_nothing_outside_the_folder_is_read(home, script):
    for path in ("../home2/data.csv", f"{home}2/data.csv", "door/data.csv", "link.csv", "../*/data.csv", "li*.csv"):
        assert "outside the folder" in refusal(script.format(path), home)
    assert "no file matches" in refusal(script.format("**/data.csv"), home)


@pytest.mark.parametrize("script", WRITING)
def test_nothing_outside_the_folder_is_written(home, script):
    for path in ("../new", f"{home}2/new", "door/new", "dangling"):
        assert "outside the folder" in refusal(script.format(path), home)


def test_the_folder_stays_put_when_the_host_changes_directory(tmp_path, monkeypatch):
    (tmp_path / "sub").mkdir()
    monkeypatch.chdir(tmp_path)
    session = residql.Session(files="sub")
    monkeypatch.chdir("sub")
    session.run('show cars to "out.csv"')
    assert os.listdir(tmp_path / "sub") == ["out.csv"]


def test_a_url_is_refused_and_never_opened(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        for url in (f"http://127.0.0.1:{server.getsockname()[1]}/data.csv", "https://data.invalid/data.csv"):
            for script in READING + WRITING:
                assert "is a URL" in refusal(script.format(url), tmp_path)
        assert select.select([server], [], [], 0)[0] == []


@pytest.mark.parametrize("term", ['__import__("os")', 'eval("1")', "np.log(speed)", "speed.__class__", "`exit()`"])
def test_no_text_is_run_as_python(term):
    assert "there is no" in refusal(f"fit dist ~ {term} on cars")


def test_nothing_prints_warns_exits_or_changes_global_state(tmp_path):
    (tmp_path / "sales.csv").write_text("x,y\n1,2\n2,5\n3,5\n")
    scripts = [entry.example for entry in STATEMENTS.values()] + [
        'fit log(dist) ~ speed on cars; plot to "a.png"; plot qq to "a.svg"; smear predict to "a.xlsx"',
        'table t: x = 1..40000, y = sqrt(x); fit y ~ x; show residuals to "a.parquet"',
        "fit dist ~ speed on cars; expect n < 0",
        "fit log(dist - 50) ~ speed on cars",
    ]
    program = f"""
import logging, os, random, signal, sys, threading, warnings
import matplotlib, matplotlib.figure, numpy, polars, scipy.linalg, scipy.optimize, scipy.stats, threadpoolctl

def state():
    return repr([
        os.getcwd(), dict(os.environ), random.getstate(), numpy.random.get_state()[1].tolist(), numpy.geterr(),
        numpy.get_printoptions(), dict.copy(matplotlib.rcParams), "matplotlib.pyplot" in sys.modules,
        polars.Config.state(), warnings.filters, logging.root.handlers, logging.root.level, sys.getrecursionlimit(),
        signal.getsignal(signal.SIGINT), sys.stdout, sys.path, threadpoolctl.threadpool_info(),
        [thread for thread in threading.enumerate() if not thread.daemon],
    ])

warnings.simplefilter("error")
numpy.seterr(all="raise")
threadpoolctl.threadpool_limits(2)
before = state()
import residql
for script in {scripts!r}:
    try:
        for result in residql.run(script, files={str(tmp_path)!r}):
            result.text(), result.to_dict(), result.table
    except residql.ResidqlError as error:
        assert "needs positive values" in error.message, error
print(state() == before)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert (done.stderr, done.stdout) == ("", "True\n")


def test_sessions_run_on_separate_threads(small_blocks):
    def work(seed):
        random = np.random.default_rng(seed)
        x = random.uniform(1, 9, 60)
        script = "fit log(y) ~ x on t using hc3; check residuals; smear predict at x = 3; plot qq"
        return [result.text() for result in residql.run(script, {"t": {"x": x, "y": x * random.lognormal(size=60)}})]

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, range(6))) == [work(seed) for seed in range(6)]


@pytest.mark.parametrize("script", ["smear predict on new", "derive speed = mph * 1 on new; smear predict on new"])
def test_one_session_predicts_on_many_threads_each_with_its_own_table(script):
    def predicted(session, speed):
        return session.run(script, {"new": {"mph" if "mph" in script else "speed": [speed]}})[-1].to_dict()

    shared, alone = residql.Session(), residql.Session()
    for session in (shared, alone):
        session.run("fit log(dist) ~ log(speed) on cars")
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda speed: predicted(shared, speed), range(1, 100)))
    assert found == [predicted(alone, speed) for speed in range(1, 100)]
    assert (shared.workspace.table.name, dict(shared.workspace.tables)) == ("cars", {})


def test_scripts_that_change_a_session_take_turns_whole():
    session = residql.Session()

    def slope_found(slope):
        line = {"x": [1, 2, 3], "y": [slope, 2 * slope, 3 * slope]}
        return session.run("fit y ~ x on t; describe; predict at x = 1", {"t": line})[-1].table["estimate"][0]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(slope_found, range(1, 41))) == pytest.approx(range(1, 41))
    assert len(session.workspace.models) == 40


def test_a_lent_table_ends_with_its_call():
    session = residql.Session({"t": LINE})
    session.run("fit y ~ x on t")
    results = session.run("derive z = x on new; describe; predict on new", {"new": {"x": [7]}})
    assert results[1].table.height == 2
    assert "no table `new`" in said(session.run, "describe new")
    assert session.run("derive w = x")[0].to_dict()["columns"] == ["x", "y", "w"]


def test_a_lent_table_is_freed(monkeypatch):
    from residql.tables import host

    session, adopt, sources = residql.Session(), host.adopt, []
    session.run("fit log(dist) ~ speed on cars")

    def watched(name, data):
        sources.append(weakref.ref((table := adopt(name, data)).source))
        return table

    monkeypatch.setattr(host, "adopt", watched)
    session.run("derive z = speed on new; smear predict on new", {"new": {"speed": [7]}})
    gc.collect()
    assert [source() for source in sources] == [None]


def test_a_lent_table_stands_in_for_one_of_its_name():
    session = residql.Session({"t": LINE})
    session.run("derive z = x on t")
    assert session.run("fit y ~ x", {"t": {"x": [1, 2, 3], "y": [1, 3, 2]}})[0].to_dict()["n"] == 3
    assert session.run("fit y ~ z on t")[0].to_dict()["n"] == 4


def test_a_model_keeps_a_lent_table_that_nothing_else_can_reach():
    session = residql.Session()
    session.run("fit dist ~ speed on cars; fit y ~ x on t", {"t": LINE})
    assert "no table to work on" in said(session.run, "describe")
    assert session.run("refit . ~ 1; derive z = x")[0].to_dict()["n"] == 4
    assert "no table `t`" in said(session.run, "describe t")


def test_a_hosts_function_is_used_like_any_other():
    def gap(a, b):
        a -= b  # its arguments are its own to change
        return a

    script = "fit y ~ gap(x, 1) + tanh(x) on t"
    data = {"x": [0, 1, 2, 3, None], "y": [*(2 * (x - 1) + 3 * np.tanh(x) for x in range(4)), 0]}
    fit = residql.run(script, {"t": data}, functions={"gap": gap, "tanh": np.tanh})[0].to_dict()
    assert list(by_term(fit).values()) == pytest.approx([0, 2, 3], abs=1e-9)
    assert "no function `gap`" in refusal(script, t=data)


@pytest.mark.parametrize(
    ("transform", "own"),
    [
        (residql.Transform(np.log, np.exp), "log(dist)"),
        (residql.Transform(np.log, np.exp, np.reciprocal), "log(dist)"),
        (residql.Transform(lambda y: -np.log(y), lambda z: np.exp(-z)), "-log(dist)"),
    ],
)
def test_a_hosts_transform_predicts_and_scores_as_our_own(transform, own):
    script = "fit {} ~ speed on cars; smear predict at speed = 20 using duan"
    ours, hosts = (residql.run(script.format(left), functions={"f": transform}) for left in (own, "f(dist)"))
    assert hosts[0].to_dict()["aic"] == pytest.approx(ours[0].to_dict()["aic"])
    for field in ("median", "estimate", "pred_low", "pred_high", "conf_low", "conf_high"):
        assert hosts[1].table[field][0] == pytest.approx(ours[1].table[field][0], rel=1e-4)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: {}["rate"], "`f` failed"),
        (lambda x: x[:1], "one number for each row"),
        (lambda x: x.astype(str), "one number for each row"),
        (lambda x: x * 1j, "one number for each row"),
        (lambda x: 1 / (x - 2), "no finite value in row 1"),
        (lambda x: x - x.mean(), "from its own row"),
        (lambda x, y: x, "is given 1 argument"),
        (residql.Transform(np.log10, np.exp), "does not undo it"),
        (residql.Transform(np.sin, np.arcsin), "does not undo it"),
    ],
)
def test_a_faulty_function_is_refused(function, message):
    assert message in said(residql.run, "fit f(dist) ~ speed on cars", functions={"f": function})


@pytest.fixture
def ticking(monkeypatch):
    """A clock that moves on one second each time that it is read."""
    ticks = count()
    for module in ("engine.clock", "interpreter.session"):
        monkeypatch.setattr(f"residql.{module}.time", SimpleNamespace(monotonic=lambda: next(ticks)))
    return ticks


@pytest.mark.parametrize(
    "statement",
    [
        *("refit using huber", "refit using random(chas)", "derive z = rm * 2", "describe", "show residuals"),
        *("show dfbetas", "check residuals", "test white", "impact rows 1", "plot", "plot data", "smear predict"),
        *('explain with unit = "units"', "compare", "validate", "improve", "expect no problems", 'report to "r.html"'),
        *(f'show boston to "out.{ending}"' for ending in ("csv", "parquet", "xlsx", "json")),
    ],
)
def test_the_time_limit_stops_a_statement_part_way(tmp_path, small_blocks, ticking, statement):
    session = residql.Session(files=tmp_path)
    session.run("fit medv ~ rm on boston; refit log(.) ~ . + lstat")
    before, session.time_limit = session.workspace, 20
    assert "time limit of 20 seconds" in said(session.run, statement)
    assert session.workspace is before
    assert os.listdir(tmp_path) == []


def test_each_call_has_the_whole_limit(ticking):
    session = residql.Session(time_limit=200)
    assert "time limit" in said(session.run, "help fit;" * 300)
    assert all(session.run("help fit") for _ in range(300))


def test_waiting_for_a_turn_counts_against_the_limit(ticking):
    entered, released = threading.Event(), threading.Event()

    def slow(values):
        entered.set()
        released.wait()
        return values

    session = residql.Session(functions={"slow": slow})
    session.run("fit dist ~ speed on cars")
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(session.run, "refit . ~ slow(speed)")
        entered.wait()
        try:
            assert session.run("show model")[0].to_dict()["name"] == "m1"
            session.time_limit = 8
            assert "time limit" in said(session.run, "use m1")
        finally:
            session.time_limit = None
            released.set()
    assert running.result()[0].kind == "fit"


def test_parse_checks_syntax_and_runs_nothing():
    assert len(residql.parse('load "nowhere.csv"; fit no ~ such + columns')) == 2
    with pytest.raises(residql.ResidqlError) as caught:
        residql.parse("describe\nfit y ~ ~ x")
    assert (caught.value.line, caught.value.column) == (2, 9)


def test_parse_needs_neither_numpy_nor_polars():
    program = "import residql, sys; residql.parse('fit y ~ x'); print({'numpy', 'polars'} & sys.modules.keys())"
    assert (
        subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout == "set()\n"
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"text": None}, "NoneType"),
        ({"text": b"describe cars"}, "bytes"),
        ({"tables": [LINE]}, "`tables` must be a dict"),
        ({"tables": LINE}, "the table `x` cannot be used"),
        ({"tables": {1: LINE}}, "named by text"),
        ({"files": True}, "path of one folder"),
        ({"files": ""}, "must be a folder"),
        ({"files": __file__}, "must be a folder"),
        ({"functions": [np.tanh]}, "`functions` must be a dict"),
        ({"functions": {"f": 3}}, "neither a function"),
        ({"functions": {"f": residql.Transform(np.log, None)}}, "neither a function"),
        ({"functions": {"log": np.log10}}, "built-in"),
        ({"functions": {"pi": np.log10}}, "built-in"),
        *(({"time_limit": bad}, "number of seconds") for bad in ("5", -1, True, float("nan"))),
        ({"client": "a name"}, "dask.distributed Client"),
    ],
)
def test_a_wrong_argument_is_named(settings, message):
    assert message in said(residql.run, **{"text": "describe cars", **settings})


def test_a_failed_expect_ends_the_script_and_not_the_host():
    assert last("fit dist ~ speed on cars; expect n < 0; describe")["passed"] is False
