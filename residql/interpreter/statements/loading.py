"""`load`, and its options."""

import re
from dataclasses import replace
from pathlib import PurePath

import polars as pl

from residql.interpreter.options import Options
from residql.interpreter.result import Result
from residql.interpreter.statements.tables import table_result
from residql.interpreter.workspace import Context
from residql.syntax.expressions import Expr, Items, Name, Text, literal_number
from residql.syntax.printer import quoted_name, quoted_text, text_of
from residql.syntax.statements import SubjectStatement
from residql.tables.endings import MODEL_ENDING
from residql.tables.reading import read_table
from residql.tables.reading.dates import formatted
from residql.tables.reading.options import ReadOptions
from residql.words import exact_number

_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def load(context: Context, statement: SubjectStatement) -> Result:
    assert isinstance(statement.subject, Text)
    path, given = statement.subject.value, statement.clauses.as_
    if path.lower().endswith(MODEL_ENDING):
        from residql.interpreter.statements.saving import load_model

        return load_model(context, statement)
    name = given.name if given else _name_from(path)
    table = read_table(context.files, path, _read_options(context.options), context.client)
    settings = ", ".join(f"{option} = {text_of(value)}" for option, value in context.options.given.items())
    again = f"load {quoted_text(path)} as {quoted_name(name)}" + (f" with {settings}" if settings else "")
    table = replace(table, name=name, path=None, script=(again,))
    context.keep_table(table)
    return table_result("load", table)


def _name_from(path: str) -> str:
    """sales for "2024/sales.csv.gz" and for "sales-*.csv"."""
    stem = re.split(r"[.*?]", PurePath(path).name)[0]
    return stem.rstrip("-_ ") or "data"


def _read_options(options: Options) -> ReadOptions:
    decimal = options.text("decimal")
    if decimal not in (None, ".", ","):
        raise options.refusal("decimal", '"." or ","')
    missing, text = (_texts(options, name) for name in ("missing", "text"))
    return ReadOptions(
        _separator(options),
        decimal,
        missing,
        _encoding(options),
        _sheet(options),
        _header(options),
        _dates(options),
        text,
    )


def _separator(options: Options) -> str | None:
    value = options.given.get("separator")
    if value is None:
        return None
    written = value.name if isinstance(value, Name) else value.value if isinstance(value, Text) else ""
    separator = _SEPARATORS.get(written.lower(), written)
    if len(separator) != 1 or not separator.isascii() or separator.isalnum() or separator in '"\r\n\0':
        raise options.refusal("separator", 'one punctuation mark, such as ";", or "tab" or "space"')
    return separator


def _texts(options: Options, name: str) -> tuple[str, ...]:
    def written(item: Expr) -> str:
        if isinstance(item, Text):
            return item.value.strip()
        if (number := literal_number(item)) is not None:
            return exact_number(number)
        if isinstance(item, Name) or text_of(item) == "NA":
            return item.name if isinstance(item, Name) else "NA"
        raise options.refusal(name, "text in quotes, a number, or a list of these")

    value = options.given.get(name)
    return () if value is None else tuple(map(written, value.items if isinstance(value, Items) else [value]))


def _encoding(options: Options) -> str | None:
    encoding = options.text("encoding")
    try:
        "a".encode("utf-8" if encoding is None else encoding)
    except (LookupError, ValueError):
        raise options.refusal("encoding", 'the name of a text encoding, such as "cp1252" or "utf-16"') from None
    return encoding


def _sheet(options: Options) -> str | int | None:
    value = options.given.get("sheet")
    if value is None or isinstance(value, Text | Name):
        return value.value if isinstance(value, Text) else value.name if value else None
    return options.whole("sheet", 1, 1, 100_000)


def _header(options: Options) -> int | None:
    value = options.given.get("header")
    if value is None:
        return None
    word = text_of(value).strip('"').lower()
    if word in ("true", "false"):
        return int(word == "true")
    line = literal_number(value)
    if line is None or not line.is_integer() or not 1 <= line <= 100_000:
        raise options.refusal("header", "a line number from 1 to 100,000, or false")
    return int(line)


def _dates(options: Options) -> str | None:
    form = options.text("dates")
    if form is None:
        return None
    refusal = options.refusal("dates", 'a format with a year, such as "%d/%m/%Y" or "%m/%d/%y %H:%M"')
    if not re.search("%[YyFDs]", form):
        raise refusal
    try:
        formatted(pl.Series(["1"]), form)
    except pl.exceptions.PolarsError:
        raise refusal from None
    return form
