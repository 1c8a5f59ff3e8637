"""Times a process, or a statement through each of residql's interfaces."""

import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

RESIDQL = [sys.executable, "-m", "residql"]
# A child's peak memory starts at its parent's size, so a bare interpreter launches what is measured.
_LAUNCHER = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss / 1024)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def process(command: Sequence[str], folder: Path) -> Cost:
    done = subprocess.run([sys.executable, "-S", "-c", _LAUNCHER, *command], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(command)} failed:\n{done.stderr}")
    return Cost(*map(float, done.stdout.split()))


def in_turns(commands: dict[str, Sequence[str]], folder: Path, repeats: int) -> dict[str, Cost]:
    """Medians. The commands take turns, so that a drift in the machine's speed falls on all alike."""
    rounds = [{name: process(command, folder) for name, command in commands.items()} for _ in range(repeats)]
    return {name: Cost(*map(statistics.median, zip(*(r[name] for r in rounds), strict=True))) for name in commands}


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    def once() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(repeats))


def in_r(before: str, work: str, folder: Path, patience: int = 60) -> float | str:
    """Seconds for one expression, with its packages already loaded."""
    packages = "".join(f'\nloadNamespace("{name}")' for name in re.findall(r"(\w+)::", work))
    script = f'{before.rstrip("; ")}{packages}\ncat("", system.time({work})[["elapsed"]])'
    try:
        done = subprocess.run(
            ["Rscript", "-"], input=script, cwd=folder, capture_output=True, text=True, timeout=patience
        )
    except subprocess.TimeoutExpired:
        return f"over {patience}"
    return "failed" if done.returncode else float(done.stdout.split()[-1])


def at_the_prompt(statements: Iterable[str], folder: Path) -> list[float]:
    """From each statement's Enter to the answer to a marker typed after it, less the marker's own time."""
    import pexpect

    home = {"XDG_STATE_HOME": str(folder), "XDG_DATA_HOME": str(folder), "PROMPT_TOOLKIT_NO_CPR": "1"}
    repl = pexpect.spawn(RESIDQL[0], RESIDQL[1:], cwd=str(folder), env=os.environ | home, timeout=3600)
    repl.delaybeforesend = None
    repl.expect("rq>")

    def run(statement: str) -> None:
        repl.send(f"{statement}; help ohm\r")
        repl.expect("textbook")
        repl.expect("rq>")

    run("show tables")
    marker = seconds(lambda: run(""), 3)
    times = [max(seconds(lambda statement=statement: run(statement)) - marker, 0) for statement in statements]
    repl.close()
    return times
