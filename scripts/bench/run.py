"""The benchmark: `python scripts/bench/run.py PART ...`. It prints Markdown tables.

Peers that are not installed are left out. They need statsmodels and pyarrow; Rscript with data.table, fixest, lmtest
and sandwich; and gretlcli. `tasks` also needs R's emmeans, lme4, nlme, robustbase and survival.
"""

import argparse
import shutil
import statistics
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path

from tables import SHAPES, Panel, Shape, folder_with
from tasks import TASKS, X
from timing import RESIDQL, at_the_prompt, in_r, in_turns, process, seconds

import residql

FIT = "fit log(y) ~ . + x1^2 using hc3"
JOB = 'fit log(y) ~ . + x1^2 on "d.csv" using hc3; check residuals; smear predict to "means.parquet"'
IN_R = 'library(fixest); setFixest_nthreads(0); data.table::setDTthreads(0); d <- data.table::fread("d.csv")'
CARS = "fit log(y) ~ x + x^2 on cars; check residuals; smear predict"
STATEMENTS = (
    'load "d.csv"',
    "describe",
    f"{FIT} as m",
    "check residuals",
    "test breusch_pagan",
    "show residuals",
    "show anova",
    "show vif",
    "impact rows 1, 2",
    "predict",
    "smear predict",
    'smear predict to "means.parquet"',
    "smear predict by g",
    "smear predict at x1 = 2..4",
    "explain x1",
    "expect r_squared > 0",
    "plot",
    'plot to "plot.png"',
    "plot data y vs x1",
    'report to "report.html"',
    "validate",
    "refit . ~ . - x2 as fewer",
    "compare fewer, m",
    "improve",
    "derive z = x1 * x2",
)


def show(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(f'{cell:.3g}' if isinstance(cell, float) else str(cell) for cell in row)} |", flush=True)


def peers(options: argparse.Namespace) -> None:
    """One job, whole process, in each tool."""
    runners = {"statsmodels.py": [sys.executable], "lm.R": ["Rscript"], "fixest.R": ["Rscript"]}
    runners |= {"gretl.inp": ["gretlcli", "-b"]}
    commands = {"residql": [*RESIDQL, "-e", JOB]}
    for name, runner in runners.items():
        if shutil.which(runner[0]) and (name != "statsmodels.py" or find_spec("statsmodels")):
            commands[name.partition(".")[0]] = [*runner, str(options.peers.resolve() / f"job_{name}")]
    extras = {
        "the cars line": [*RESIDQL, "-e", CARS],
        "bare imports": [sys.executable, "-c", "import numpy, polars, scipy.special, lark"],
    }
    for rows in (50, 100_000, 1_000_000):
        folder = folder_with(Shape(rows), options.scratch, options.seed)
        costs = in_turns(commands | (extras if rows == 50 else {}), folder, options.repeats)
        table = (
            (name, cost.seconds, cost.seconds / costs["residql"].seconds, round(cost.megabytes))
            for name, cost in costs.items()
        )
        show((f"{rows:,} rows", "seconds", "times residql's", "peak MB"), table)


def panels(options: argparse.Namespace) -> None:
    """Reading a million rows and one fit, whole process, beside fixest."""
    absorbed, logistic = f"y ~ {X} | worker + firm + year", f"left ~ {X} + factor(year)"
    within = (f"fit {absorbed} using cluster(firm)", f"feols({absorbed}, d, cluster = ~firm)")
    jobs = {
        "three absorbed effects": (0, *within),
        "the same, poorly connected": (3, *within),
        "logistic": (0, f"fit {logistic} using logistic", f"feglm({logistic}, d, binomial)"),
    }
    rows = []
    for name, (reach, ours, theirs) in jobs.items():
        commands = {"residql": [*RESIDQL, "-e", f'{ours} on "d.csv"']}
        commands["fixest"] = ["Rscript", "-e", f"{IN_R}; print({theirs})"]
        folder = folder_with(Panel(1_000_000, reach), options.scratch, options.seed)
        own, peer = in_turns(commands, folder, options.repeats).values()
        rows.append((name, own.seconds, peer.seconds, peer.seconds / own.seconds))
    show(("1,000,000 rows", "residql, seconds", "fixest, seconds", "ratio"), rows)


def tasks(options: argparse.Namespace) -> None:
    """Each estimator and question through every interface, and in R. Only the command counts starting and reading."""

    def timed(folder: Path) -> Iterator[tuple[object, ...]]:
        for task in TASKS:
            before, session = f'load "d.csv"; {task.after[0]}', residql.Session(files=folder)
            session.run(before)
            times: list[object] = [seconds(lambda s=session, t=task: s.run(t.statement)[-1].text())]
            times += at_the_prompt([before, task.statement], folder)[1:] if "repl" in options.interfaces else [""]
            command = [*RESIDQL, "-e", f"{before}; {task.statement}"]
            times.append(process(command, folder).seconds if "command" in options.interfaces else "")
            yield task.name, *times, in_r(f"{IN_R}; {task.after[1]}", task.in_r, folder) if task.in_r else ""

    for rows in options.rows:
        folder = folder_with(Panel(rows), options.scratch, options.seed)
        show((f"{rows:,} rows, seconds", "Session", "REPL", "command", "R"), timed(folder))


def shapes(options: argparse.Namespace) -> None:
    """Reading and one fit, whole process, beside fixest with the category absorbed."""
    commands = {"residql": [*RESIDQL, "-e", 'fit log(y) ~ . + x1^2 on "d.csv" using hc1']}
    commands["fixest"] = ["Rscript", str(Path(__file__).parent.resolve() / "peers" / "fit_fixest.R")]
    rows = []
    for name in options.shapes:
        costs = in_turns(commands, folder_with(SHAPES[name], options.scratch, options.seed), options.repeats)
        rows.append((name, *(figure for cost in costs.values() for figure in (cost.seconds, round(cost.megabytes)))))
    show(("shape", "residql, seconds", "MB", "fixest, seconds", "MB"), rows)


def warm(options: argparse.Namespace) -> None:
    """Small work in a session that has run it before."""
    cars, large = residql.Session(), residql.Session(files=folder_with(Shape(1_000_000), options.scratch, options.seed))
    large.run(f'load "d.csv"; {FIT}')
    one_row = ", ".join(f"x{at} = 3" for at in range(1, 16))
    work = (
        ("`fit` on cars", cars, "fit log(y) ~ x + x^2 on cars", 200),
        ("fit, check and smear predict on cars", cars, CARS, 100),
        ("one-row `smear predict at`, 50 rows fitted", cars, "smear predict at speed = 21", 200),
        ("one-row `smear predict at`, 1,000,000 rows fitted", large, f'smear predict at {one_row}, g = "site1"', 200),
        ("`fit` and `improve` on boston", cars, "fit medv ~ crim + rm + tax + lstat on boston; improve", 3),
        ("`fit` and `improve`, 1,000,000 rows", large, "fit y ~ . on d; improve", 1),
    )
    rows = ((name, 1000 * seconds(lambda s=session, t=text: s.run(t), n)) for name, session, text, n in work)
    show(("In a warm `Session`", "ms"), rows)


def in_a_session(folder: Path) -> list[float]:
    """Each statement, with its text drawn."""
    session = residql.Session(files=folder)
    return [seconds(lambda text=text: session.run(text)[-1].text()) for text in STATEMENTS]


def alone(statement: str) -> str:
    """A script of one statement and those that it needs before it."""
    load, _, fit = STATEMENTS[:3]
    needed = [load] if statement.startswith(("load", "describe", "derive", "plot data")) else [load, fit]
    needed += [text for text in STATEMENTS if text.startswith("refit") and statement.startswith("compare")]
    return "; ".join(dict.fromkeys([*needed, statement]))


def statements(options: argparse.Namespace) -> None:
    """Every statement through every interface. A command must first load the table and fit, and that is counted."""
    in_a_session(folder_with(SHAPES["small"], options.scratch, options.seed))
    for name in options.shapes:
        folder = folder_with(SHAPES[name], options.scratch, options.seed)
        columns = {"Session": in_a_session(folder)}
        if "repl" in options.interfaces:
            columns["REPL"] = at_the_prompt(STATEMENTS, folder)
        if "command" in options.interfaces:
            columns["command"] = [process([*RESIDQL, "-e", alone(text)], folder).seconds for text in STATEMENTS]
        show((f"{name}, seconds", *columns), zip((f"`{text}`" for text in STATEMENTS), *columns.values(), strict=True))


def scaling(options: argparse.Namespace) -> None:
    """Every statement on ten times the rows."""

    def medians(rows: int) -> list[float]:
        folder = folder_with(Shape(rows), options.scratch, options.seed)
        return list(map(statistics.median, zip(*(in_a_session(folder) for _ in range(options.repeats)), strict=True)))

    few, many = medians(1_000_000), medians(10_000_000)
    rows = ((f"`{text}`", a, b, b / a) for text, a, b in zip(STATEMENTS, few, many, strict=True))
    show(("seconds", "1,000,000 rows", "10,000,000 rows", "ratio"), rows)


def streamed(options: argparse.Namespace) -> None:
    """The job on a 4 GB file, with its predictions saved."""
    folder = folder_with(Shape(30_000_000), options.scratch, options.seed)
    cost = process([*RESIDQL, "-e", JOB], folder)
    show(("30,000,000 rows", "seconds", "peak MB"), [("residql", cost.seconds, round(cost.megabytes))])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (peers, panels, shapes, tasks, warm, statements, scaling, streamed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--interfaces", nargs="*", choices=("repl", "command"), default=["repl", "command"])
    parser.add_argument("--peers", type=Path, default=Path(__file__).parent / "peers", help="where their jobs are")
    parser.add_argument("--scratch", type=Path, default=Path(tempfile.gettempdir()) / "residql-bench")
    parser.add_argument("--rows", nargs="+", type=int, default=[500, 200_000], help="for `tasks`")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--seed", type=int, default=1)
    chosen = parser.parse_args()
    for part in chosen.parts:
        parts[part](chosen)
