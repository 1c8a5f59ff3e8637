"""The command, as a process."""

import json
import os
import signal
import subprocess
import sys

import pytest

import residql

COMMAND = [sys.executable, "-m", "residql"]
CARS = "fit dist ~ speed on cars"
CSV = "x,y\n1,2\n2,4\n3,7\n4,8\n"


@pytest.fixture
def run(tmp_path, environment):
    def run(*arguments, given=b"", stdout=subprocess.PIPE, **variables):
        streams = {"input": given, "stdout": stdout, "stderr": subprocess.PIPE}
        done = subprocess.run([*COMMAND, *arguments], cwd=tmp_path, env=environment | variables, timeout=120, **streams)
        assert b"Traceback" not in done.stderr
        return done.returncode, (done.stdout or b"").decode(), done.stderr.decode()

    return run


def records(output):
    return [json.loads(line) for line in output.splitlines()]


def test_the_main_job_prints_plain_text(run):
    status, out, err = run("-e", "fit log(y) ~ x + x^2 on cars; check residuals", "-e", "smear predict")
    assert (status, err) == (0, "")
    assert "log(dist) ~ speed + speed^2" in out
    assert "\x1b" not in out
    assert max(map(len, out.splitlines())) <= 80


def test_a_failed_expect_ends_piped_input_with_status_1(run):
    status, out, _ = run("--json", given=f"{CARS}\nexpect n = 50\nexpect sigma < 1\npredict".encode())
    assert status == 1
    assert [(r["kind"], r.get("passed")) for r in records(out)] == [("fit", None), ("expect", True), ("expect", False)]


def test_an_error_follows_the_results_before_it(run, tmp_path):
    (tmp_path / "a.rq").write_text(f"{CARS}\n  fit dist ~ sped\npredict")
    status, out, err = run("a.rq", "--json")
    fit, error = records(out)
    assert (status, err, fit["n"]) == (2, "", 50)
    assert [error[field] for field in ("kind", "file", "line", "column")] == ["error", "a.rq", 2, 14]


def test_nothing_runs_if_any_of_it_does_not_parse(run, tmp_path):
    (tmp_path / "a.rq").write_text(f"{CARS}\nfit dist speed")
    status, out, err = run("a.rq")
    assert (status, out) == (2, "")
    assert "at a.rq, line 2:" in err


def test_a_scripts_paths_start_at_its_folder_and_arguments_at_the_shells(run, tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub" / "near.csv").write_text(CSV)
    (tmp_path / 'far "1".csv').write_text(CSV + "5,11\n")
    (tmp_path / "sub" / "a.rq").write_text('fit y ~ x\nfit y ~ x on "near.csv"')
    status, out, _ = run('far "1".csv', "--json", "sub/a.rq")
    assert (status, [result["n"] for result in records(out)[1:]]) == (0, [5, 4])


def test_data_may_be_piped_to_e(run):
    status, out, _ = run("--json", "-e", 'load "-"; fit y ~ x', given=CSV.encode())
    assert (status, records(out)[-1]["n"]) == (0, 4)


def test_a_script_is_not_overwritten(run, tmp_path):
    script = f'{CARS}; report to "a.html"'
    (tmp_path / "a.html").write_text(script)
    assert run("a.html")[0] == 2
    assert (tmp_path / "a.html").read_text() == script


def test_scripts_saved_on_windows(run, tmp_path):
    (tmp_path / "a.rq").write_bytes("# größe\r\nfit dist ~ speed\r\n  on cars\r\nexpect n = 50\r\n".encode("utf-8-sig"))
    assert run("a.rq")[0] == 0


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["latin.r"], 'there is no file "latin.r" hint: did you mean "latin.rq"?'),
        (["latin.rq"], '"latin.rq" is not UTF-8 text, at line 2'),
        (["binary"], "binary data"),
        (["long.rq"], "the limit is 1,000,000 characters"),
        (["."], "could not be read"),
        ([CARS], "statements go after -e"),
        (["a.rq", "b.rq"], "one at a time"),
        (["--jsno"], "unrecognized arguments: --jsno"),
        (["-e", b"fit \xff"], "not UTF-8"),
    ],
)
def test_what_cannot_be_run_is_refused(run, tmp_path, arguments, said):
    (tmp_path / "latin.rq").write_bytes(b"check\n# gr\xf6\xdfe")
    (tmp_path / "binary").write_bytes(b"PAR1\0\0")
    (tmp_path / "long.rq").write_bytes(b" " * 4_000_001)
    status, out, err = run(*arguments)
    assert (status, out) == (2, "")
    assert said in " ".join(err.split())


def test_a_usage_error_is_json_too(run):
    status, out, _ = run("--json", "-e")
    assert (status, records(out)[0]["kind"]) == (2, "error")


@pytest.mark.parametrize(
    "variables", [{"LC_ALL": "C"}, {"LC_ALL": "C", "PYTHONUTF8": "0"}, {"LC_ALL": "", "LANG": "C"}]
)
def test_an_ascii_locale_gets_ascii(run, variables):
    status, out, err = run("-e", "table t: größe = 1..9; describe; fit größe ~ 身長".encode(), **variables)
    assert status == 2
    assert (out + err).isascii()
    assert r"gr\xf6\xdfe" in out
    assert r"no column `\u8eab\u9577`" in err


def test_a_closed_pipe_ends_it_quietly(run):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed:
        assert run("-e", "help", stdout=closed) == (141, "", "")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_is_an_error(run):
    with open("/dev/full", "wb") as full:
        status, _, err = run("--version", stdout=full)
    assert (status, "No space left" in err) == (2, True)


def test_ctrl_c_ends_it_with_status_130(environment, tmp_path):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    arguments = [*COMMAND, "--json", "-e", f'{CARS}; load "-"']
    with subprocess.Popen(arguments, env=environment, cwd=tmp_path, **pipes) as process:
        process.stdout.readline()
        process.stdin.write(b"1,2\n" * 100_000)  # more than a pipe holds, so the load has begun
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        out, err = process.communicate(timeout=120)  # in a pipeline, Ctrl-C ends the writer too
    assert (process.returncode, json.loads(out)["message"], err) == (130, "interrupted", b"")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--version"], f"residql {residql.__version__}\n"),
        (["--help"], "--scheduler"),
        (["-e", "fit y x"], "needs `~`"),
    ],
)
def test_quick_answers_import_nothing_heavy(run, arguments, said):
    _, out, err = run(*arguments, PYTHONPROFILEIMPORTTIME="1")
    assert said in out + err
    imported = {line.rpartition("|")[2].strip() for line in err.splitlines()}
    assert "residql.shell.command" in imported
    assert not imported & {"numpy", "polars", "scipy", "prompt_toolkit"}


def test_the_grammar_is_cached_privately_and_a_damaged_copy_is_rebuilt(run, tmp_path):
    first = run("-e", "fit y x")
    folder = tmp_path / ".cache" / "residql"
    (kept,) = folder.iterdir()
    assert folder.stat().st_mode & 0o777 == 0o700
    written = kept.stat().st_mtime_ns
    assert (run("-e", "fit y x"), kept.stat().st_mtime_ns) == (first, written)
    kept.write_bytes(kept.read_bytes()[:500])
    assert run("-e", "fit y x") == first
    assert kept.stat().st_size > 500


def test_a_cluster_runs_the_script_and_is_left_running(run, tmp_path):
    distributed = pytest.importorskip("distributed")
    (tmp_path / "a.csv").write_text(CSV)
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **local) as cluster:
        status, out, err = run("--json", "--scheduler", cluster.scheduler_address, "-e", 'fit y ~ x on "a.csv"')
        assert (status, err, records(out)[0]["n"]) == (0, "", 4)
        assert cluster.scheduler.n_tasks > 0
