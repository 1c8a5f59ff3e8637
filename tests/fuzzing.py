"""Seeded scripts and awkward tables. Every outcome must be a sound result or a plain refusal."""

import json
import random
import re
import traceback
import warnings
from collections import Counter
from datetime import date, timedelta
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import polars as pl

import residql
from residql.diagnose.registry import CONCERNS
from residql.display.plots.registry import PLOTS
from residql.errors import InternalError
from residql.formula.library import FUNCTIONS
from residql.infer.classical.registry import TESTS
from residql.interpreter.registry import STATEMENTS
from residql.interpreter.subjects import SUBJECTS
from residql.syntax.printer import quoted_name

ODD_NAMES = (
    "^a$",
    "*",
    "<b>",
    "a`b",
    "$x$",
    "=1",
    "row",
    "fitted",
    "note",
    "on",
    "é 日",
    "{0}",
    "(Intercept)",
    "values",
)
ODD_LEVELS = ("", " ", "<i>", "$\\x$", "=A1", '"', "a\nb", "\x1b[2J", "NA", "日本", "x" * 200)
NUMBERS = ("0", "1", "2", "3", "-1", "0.5", "10", "1e300", "-1e300", "1e-300", "1e18", "1/3", "NA", "true", "99")
PIECES = (
    *"()[],~+-*/^:=<>.;\n\"'`%#\\ \x00é\ud800",
    "..",
    " in ",
    " not ",
    " on ",
    " by ",
    " vs ",
    " as ",
    "1e999",
    "none",
)
_TOKEN = re.compile(r'`[^`]*`|"[^"]*"|\w+|\s+|.')


class Failure(NamedTuple):
    seed: int
    where: str  # the kind of fault and the line of ours that it came from
    script: str
    detail: str


class Case:
    """One seed's table and script. The columns play fixed roles, under plain or odd names."""

    def __init__(self, seed: int) -> None:
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.wildness = self.pick(0, 0.1, 0.1, 0.4)
        odd = iter(self.random.sample(ODD_NAMES, len(ODD_NAMES)))
        self.names = {role: next(odd) if self.wild() else role for role in ("y", "x", "z", "k", "g", "b", "d", "id")}
        self.tables = {"t": self.table(self.pick(0, 1, 2, 3, 4, 5, 8, 8, 15, 15, 40, 40, 40, 120))}
        self.tables["new"] = self.table(self.pick(0, 1, 3, 20))
        self.statements = [self.fit("fit") + " on t", *(self.statement() for _ in range(5))]

    def pick(self, *choices):
        return self.random.choice(choices)

    def wild(self) -> bool:
        return self.random.random() < self.wildness

    def maybe(self, text: str, chance: float = 0.25) -> str:
        return text if self.random.random() < chance else ""

    def table(self, n: int) -> dict:
        draw = self.numbers
        x, z = draw.uniform(1, 9, n), draw.normal(size=n)
        y = self.pick(
            5 + x + z, np.exp(x / 3 + draw.normal(size=n)), 2 * x, draw.poisson(x / 2), x + draw.standard_t(1, n)
        )
        levels = self.random.sample(ODD_LEVELS, 3) if self.wild() else list("abcdefg")[: self.pick(2, 3, 7)]
        columns = {
            "y": self.spoiled(y),
            "x": self.spoiled(x),
            "z": self.spoiled(self.pick(z, z, z, 2 * x, draw.normal(size=n))),
            "k": self.spoiled(draw.integers(0, 4, n)),
            "g": [self.random.choice(levels) for _ in range(n)],
            "b": (draw.random(n) < 0.5).tolist(),
            "d": [date(2020, 1, 1) + timedelta(at) for at in range(n)],
            "id": [f"{levels[0]}{at}" for at in range(n)],
        }
        for role in "gbd":
            if n and self.wild():
                own = columns[role]
                columns[role] = self.pick([own[0]] * n, [None] * n, [None, *own[1:]], [own[0]] * (n - 1) + own[-1:])
        return {self.names[role]: values for role, values in columns.items()}

    def spoiled(self, values: np.ndarray) -> np.ndarray:
        values = values.astype(float)
        if not (len(values) and self.wild()):
            return values
        some, first = self.numbers.random(len(values)) < 0.3, np.arange(len(values)) == 0
        scaled = [values * scale for scale in (1e300, 1e-300, 1e90, 1e-90, 1e30, -1, 0, np.nan)]
        marked = [np.where(rows, mark, values) for rows in (some, first) for mark in (np.nan, 0, 1e12, np.inf)]
        return self.pick(*scaled, *marked, values * 0 + 3, values + 1e12, np.round(values), first * 1.0)

    def column(self, roles: str = "x x z k") -> str:
        return quoted_name(self.names[self.pick(*(self.names if self.wild() else roles.split()))])

    def number(self, usual: str = "2 3") -> str:
        return self.pick(*(NUMBERS if self.wild() else usual.split()))

    def expression(self, depth: int = 2) -> str:
        if not depth or self.random.random() < 0.3:
            return self.column() if self.random.random() < 0.8 else self.number()
        if self.random.random() < 0.4:
            operator = (
                self.pick(*"+-*/^", "=", "<", "and", "or", "in", "..", ":") if self.wild() else self.pick(*"+-*/")
            )
            return f"({self.expression(depth - 1)} {operator} {self.expression(depth - 1)})"
        name = self.pick(*FUNCTIONS)
        count = self.random.randint(*FUNCTIONS[name].arity)
        rest = [self.expression(depth - 1) if self.wild() else self.number() for _ in range(count - 1)]
        return f"{name}({', '.join([self.expression(depth - 1), *rest])})"

    def condition(self) -> str:
        number, text = self.column(), self.column("g")
        tests = (
            f"{number} > {self.number('0 2')}",
            f'{text} != "a"',
            f"{number} in [1, 2..9]",
            f"not missing({number})",
        )
        return self.expression() if self.wild() else self.pick(*tests, self.column("b"))

    def term(self) -> str:
        x, other, day = self.column(), self.column("z g b k"), self.column("d")
        curves = (f"log({x})", f"{x}^2", f"1/{x}", f"poly({x}, {self.number()})", f"spline({x}, {self.number()})")
        others = (f"smooth({x})", f"factor({self.column('k')})", f"lag({x})", f"scale({x})", f"I({self.expression()})")
        dated = (day, f"weekday({day})", f"season({day}, 7)", f"lag({self.column('y')})")
        return self.pick(
            *[x] * 10, *[other] * 6, f"{x} * {other}", f"{x}:{other}", *curves, *others, *dated, f"offset({x})", *".01"
        )

    def fit(self, verb: str) -> str:
        y = "." if verb == "refit" and not self.wild() else self.column("y")
        wrapped = (
            "log({})",
            "log({})",
            "sqrt({})",
            "1/{}",
            "boxcox({})",
            "log({} + 1)",
            "asinh({})",
            "-{}^2",
            "cbrt({})",
        )
        left = self.pick(
            *["{}"] * 8, *wrapped, "logit({} / 99)", "exp({})", f"{{}} / {self.column('x')}".replace("{0}", "0")
        )
        terms = [self.term() for _ in range(self.pick(1, 1, 2, 3))] + ["."] * (verb == "refit")
        estimator = self.pick("huber", "gamma", "poisson", f"variance({self.term()})", f"random({self.column('g k')})")
        estimator = self.pick(
            estimator, estimator, self.pick("logistic", "negbin", "two_part", "mm", "ar1", "censored(low = 0)")
        )
        clusters = self.column("g k") + self.maybe(f", {self.column('b')}")
        errors = self.pick("hc0", "hc1", "hc2", "hc3", f"cluster({clusters})", f"hac({self.number()})")
        weights = self.pick(self.column(), f"frequency({self.column('k')})", f"sampling({self.column()})")
        methods = ", ".join(filter(None, [self.maybe(estimator, 0.4), self.maybe(errors)]))
        return (
            f"{verb} {left.replace('{}', y)} ~ {' + '.join(terms)}{self.maybe(' | ' + self.column('g k'), 0.12)}"
            f"{self.maybe(f' where {self.condition()}', 0.15)}"
            f"{self.maybe(f' without rows {self.number()}', 0.1)}{self.maybe(f' weights {weights}', 0.2)}"
            f"{methods and f' using {methods}'}"
        )

    def statement(self) -> str:
        text = self._forms()[self.pick(*STATEMENTS, "check", "smear", "predict", "explain", "test", "show")]
        return self.mangled(text) if self.random.random() < 0.12 else text

    def _forms(self) -> dict[str, str]:
        anything, maybe = self.column("x z k g b d"), self.maybe
        vs, by = maybe(f" vs {anything}{maybe(f', {self.column()}', 0.15)}", 0.35), maybe(f" by {self.column('g b k')}")
        rows = maybe(f' to "out.{self.pick("csv", "tsv", "json", "parquet", "xlsx")}"', 0.15) + maybe(" as kept", 0.1)
        picture = maybe(f' to "out.{self.pick("png", "svg", "pdf")}"', 0.06)
        values = self.pick(self.number(), "1..3", f"[{self.number()}, 5]", '"a"', '"2020-01-05"')
        at = f" at {self.column()} = {values}" + maybe(f', {self.column("g")} = ["a", "b"]')
        new = f"{self.pick('', at, at, ' on new', ' on t')}{by}{maybe(f' where {self.condition()}', 0.1)}{rows}"
        level = maybe(f" with level = {self.number('0.5 0.999')}", 0.1)
        step = maybe(f" by {self.number()}{maybe('%', 0.5)}", 0.5)
        figure = self.pick("n", "sigma", "rmse", "r_squared", "aic", 'coef("x")', 'p_value("x")')
        test = self.pick(
            *TESTS, *(f"{self.pick(anything, self.term())} = {own}" for own in ("0", "0", "x", self.number()))
        )
        among = f"{maybe(' on new', 0.2)}{by}{maybe(f' where {self.condition()}', 0.2)}{rows}"
        held_out = maybe(self.pick(" on new", f" where {self.condition()}"), 0.2)
        return {
            "load": 'show t to "t.csv"; load "t.csv" as t' if self.random.random() < 0.7 else 'load "out.*"',
            "table": f"table u: a = {values}, c = {self.pick('a^2', values, self.expression())}",
            "derive": f"derive w = {self.expression()} on t; refit . ~ . + w",
            "describe": f"describe {self.pick('t', 'new', 'kept')}{rows}",
            "fit": self.fit("fit") + rows,
            "refit": self.fit("refit") + maybe(" on new", 0.1),
            "use": "use m1",
            "save": 'save to "m.rqm"' + maybe('; load "m.rqm"', 0.7),
            "show": f"show {self.pick(*SUBJECTS, 'residuals on new', 't', f't where {self.condition()}')}{rows}",
            "check": f"check {self.pick('residuals', 'residuals', self.pick(*CONCERNS) + vs)}{held_out}{rows}",
            "test": f"test {test}{f'({self.number()})' if test in ('breusch_godfrey', 'ljung_box') else ''}{vs}",
            "impact": f"impact{maybe(f' rows 1, {self.number()}', 0.5)}{rows}",
            "plot": f"plot {self.pick(*PLOTS)}{vs}{by}{held_out}{picture}",
            "plot_data": f"plot data{maybe(f' {self.expression(1)}{vs}', 0.8)}{by}{picture}",
            "predict": f"predict{new}{level}",
            "smear": f"smear predict{new}{maybe(' using ' + self.pick('duan', 'lognormal', 'variance'))}{level}",
            "explain": f"explain{maybe(f' {anything}{step}', 0.5)}{among}" + maybe(' with unit = "units"'),
            "estimate": f"estimate {self.pick(anything, self.expression(), self.term(), 'chance:x')}{rows}{level}",
            "contrast": f"contrast {anything}{maybe(':' + self.column('g b k'), 0.2)}{among}{level}",
            "suppose": f"suppose {anything} = {self.pick(values, self.expression())}{among}{level}",
            "solve": f"solve {self.column()} at y = {values}{maybe(at.replace(' at', ','))}{rows}",
            "audit": f"audit {self.pick('y', 'log(y)')} ~ {self.column()}{vs}",
            "forecast": f"forecast {self.number()}{maybe(' on new')}{rows}{level}",
            "time": f"time {self.pick('row', anything)}{by}",
            "compare": f"refit {self.pick('log(.) ~ .', '. ~ 1', '. ~ . + ' + self.term())}; compare{rows}",
            "validate": "validate" + self.pick("", " on new", " using loo", by, vs, f" with folds = {self.number()}"),
            "improve": "improve" + maybe(" as best"),
            "expect": f"expect {figure} > {self.number()}",
            "expect_no_problems": "expect no problems" + maybe(f" in {self.pick(*CONCERNS)}"),
            "report": maybe('report to "out.html"', 0.3),
            "help": f"help {self.pick(*STATEMENTS, *FUNCTIONS, *CONCERNS, *TESTS, 'nothing')}",
        }

    def mangled(self, text: str) -> str:
        tokens = _TOKEN.findall(text) or [""]
        for _ in range(self.pick(1, 1, 2, 4)):
            at, other = self.random.randrange(len(tokens)), self.pick(*tokens)
            tokens[at] = self.pick("", other, tokens[at] * 2, self.pick(*PIECES), self.pick(*NUMBERS), self.column())
        return "".join(tokens)


def examine(result: residql.Result) -> None:
    try:
        fields, text, table = result.to_dict(), result.text(), result.table
    except residql.ResidqlError as error:
        raise InternalError("a result could not be read") from error
    json.dumps(fields, allow_nan=False)
    assert all(isinstance(note, str) for note in fields["notes"])
    assert "\x1b" not in text, "a cell's control characters reach the terminal"
    assert isinstance(table, pl.DataFrame)


def run_case(seed: int, folder: Path, outcomes: Counter) -> list[Failure]:
    """`outcomes` counts results by their kind, and refusals."""
    with np.errstate(all="ignore"):
        case = Case(seed)
    session, done, failures = residql.Session(case.tables, folder), [], []
    for text in case.statements:
        try:
            with warnings.catch_warnings(), patch("residql.tables.source.BLOCK_ROWS", 16_384 if seed % 5 else 13):
                warnings.simplefilter("error")
                for result in session.stream(text):
                    examine(result)
                    outcomes[result.kind] += 1
            done.append(text)
        except Exception as error:
            if isinstance(error, residql.ResidqlError) and not isinstance(error, InternalError):
                outcomes["refused"] += 1
                if not session.workspace.models and text is case.statements[0]:
                    case.statements.insert(1, f"fit {case.column('y')} ~ {case.column('x')} on t")
                continue
            failures.append(_failure(seed, "; ".join([*done, text]), error))
    return failures


def _failure(seed: int, script: str, error: BaseException) -> Failure:
    while isinstance(error, InternalError) and error.__cause__:
        error = error.__cause__
    ours = [frame for frame in traceback.extract_tb(error.__traceback__) if "residql/" in frame.filename]
    place = f"{ours[-1].filename.rpartition('residql/')[2]}:{ours[-1].lineno}" if ours else "the result"
    return Failure(seed, f"{type(error).__name__} at {place}", script, str(error)[:200])
