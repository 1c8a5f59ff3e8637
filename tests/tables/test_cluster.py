"""A real cluster of spawned worker processes on 127.0.0.1."""

import os
import signal
import socket
import sys
import time

import numpy as np
import pytest
from tables.agreement import FIT, SCRIPTS, differences, results, write_tables

import residql
from residql.tables.cluster import connect

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    import dask

    settings = {
        "distributed.worker.multiprocessing-method": "spawn",
        "temporary-directory": str(tmp_path_factory.mktemp("dask")),
    }
    unwatched = {
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0", "dashboard": False},
    }
    with (
        dask.config.set(settings),
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **unwatched) as cluster,
        connect(cluster.scheduler_address) as connected,
    ):
        yield connected


@pytest.fixture
def folder(tmp_path, monkeypatch):
    write_tables(tmp_path)
    monkeypatch.setattr("residql.tables.reading.delimited.PART_ROWS", 90)
    return tmp_path


@pytest.mark.parametrize("script", SCRIPTS, ids=range(len(SCRIPTS)))
def test_every_statement_agrees_with_memory(client, folder, script):
    assert differences(results(script, folder, client=client), results(script, folder)) == []


@pytest.mark.parametrize("path", ["p*.parquet", "p*.csv.gz"])
def test_the_workers_read_the_parts_themselves(client, folder, path):
    def process(values):
        return np.full(len(values), float(os.getpid()))

    script = f"{FIT} + lag(x); show residuals"
    assert differences(results(script, folder, path, client=client), results(script, folder)) == []
    rows = results("derive pid = process(x); describe", folder, path, client=client, functions={"process": process})[
        -1
    ]["rows"]
    assert {rows[-1]["min"], rows[-1]["max"]} <= set(client.run(os.getpid).values())


def test_a_model_fitted_in_memory_predicts_a_file_without_taking_its_rows_along(client, folder):
    x = np.linspace(1, 5, 60_000)
    tables = {"held": {"x": x, "y": np.exp(x + np.sin(40 * x))}}
    script = "fit log(y) ~ x on held; smear predict on d"
    assert (
        differences(results(script, folder, client=client, tables=tables), results(script, folder, tables=tables)) == []
    )


def test_a_refusal_on_a_worker_reaches_the_user_whole(client, folder):
    session = residql.Session(files=folder, client=client)
    session.run('load "d.csv"')
    with (folder / "d.csv").open("a") as file:
        file.write("more,1,1,1,a,1,2024-01-01\n")
    with pytest.raises(residql.ResidqlError, match="has changed") as caught:
        session.run(FIT)
    assert (caught.value.hint, caught.value.line) == ("`load` it again, and fit again", 1)


def test_the_time_limit_holds_while_waiting(client, folder):
    gate = folder / "gate"

    def stuck(values):
        while not gate.exists():
            time.sleep(0.05)
        return values

    session = residql.Session(files=folder, client=client, functions={"stuck": stuck})
    session.run('load "d.csv"')
    session.time_limit = 0.5
    try:
        with pytest.raises(residql.ResidqlError, match="time limit"):
            session.run("fit y ~ stuck(x)")
    finally:
        gate.touch()


def test_the_same_again_after_a_worker_is_killed_mid_fit(client, folder):
    fuse, workers = folder / "fuse", set(client.run(os.getpid).values())

    def fatal(values):
        if os.getpid() in workers:
            try:
                fuse.unlink()
            except FileNotFoundError:
                return values
            os.kill(os.getpid(), signal.SIGKILL)
        return values

    script, functions = "fit log(y) ~ fatal(x) + g using hc3; show residuals", {"fatal": fatal}
    held = results(script, folder, functions=functions)
    fuse.touch()
    assert differences(results(script, folder, client=client, functions=functions), held) == []
    assert len(workers & set(client.run(os.getpid).values())) == 1


def test_a_closed_client(client, folder):
    with connect(client.scheduler.address) as other:
        session = residql.Session(files=folder, client=other)
        session.run('load "d.csv"')
    with pytest.raises(residql.ResidqlError, match="connection to the scheduler is closed"):
        session.run(FIT)


def test_a_cluster_without_workers(folder, monkeypatch):
    monkeypatch.setattr("residql.tables.cluster.WORKERLESS_SECONDS", 0)
    unwatched = {
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0", "dashboard": False},
    }
    with (
        distributed.LocalCluster(n_workers=0, host="127.0.0.1", **unwatched) as empty,
        connect(empty.scheduler_address) as idle,
        pytest.raises(residql.ResidqlError, match="no workers"),
    ):
        residql.run('load "d.csv"', files=folder, client=idle)


def test_no_scheduler_answers(monkeypatch):
    monkeypatch.setattr("residql.tables.cluster.CONNECT_SECONDS", 0.5)
    with socket.socket() as closed:  # bound, so that nothing else can take the port, but not listening
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(residql.ResidqlError, match=r"no scheduler answers.*dask scheduler"):
            connect(f"tcp://127.0.0.1:{closed.getsockname()[1]}")


def test_dask_is_not_installed(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(residql.ResidqlError, match=r"dask\[distributed\]"):
        connect("")
