"""Statements that make and describe tables."""

from residql.interpreter.registry.entry import StatementEntry

ENTRIES = {
    "load": StatementEntry(
        "loading:load",
        'load "path" [as NAME] [with OPTION = VALUE, ...]',
        "Reads a CSV, TSV, Excel, Parquet, Arrow, JSON, Stata, SPSS, SAS or R file as a table, zipped or not. "
        "A glob reads many files as one. A `.rqm` file, which `save` writes, becomes the current model.",
        'load "sales.csv" as sales',
        {
            "separator": 'the character between cells, such as ";" or "tab"',
            "decimal": 'the decimal mark, "." or ","',
            "missing": 'further marks for a missing value, such as "?" or [-999, "none"]',
            "encoding": 'the text encoding, such as "cp1252"; UTF-8 by default',
            "sheet": "the name or number of a sheet, or of one of the tables in a zip, JSON or R file",
            "header": "the number of the line that names the columns, or false if none does",
            "dates": 'how dates are written, such as "%d/%m/%Y"',
            "text": 'columns to keep as written, such as "rooms" or ["zip", "rooms"]',
        },
        changes=True,
    ),
    "table": StatementEntry(
        "tables:make_table",
        "table NAME: COLUMN = VALUES, ...",
        "Makes a table from lists, ranges and arithmetic on its earlier columns.",
        'table t: x = 1..4, y = x^2, g = ["a", "a", "b", "b"]',
        changes=True,
    ),
    "derive": StatementEntry(
        "tables:derive_column",
        "derive NAME = EXPR [on TABLE]",
        "Adds a column; it never replaces one. New rows that lack it get it from the same expression.",
        "derive metres = dist * 0.3048 on cars",
        changes=True,
    ),
    "time": StatementEntry(
        "timing:set_clock",
        "time COLUMN | row [by GROUP, ...] [on TABLE]",
        "Sets a table's clock, which `lag`, `hac`, `ar1`, the serial tests, `check` and `forecast` follow within each "
        "group. `time row` takes the rows as they stand.",
        "time year by state on fatalities; fit frate ~ lag(beertax)",
        changes=True,
    ),
    "describe": StatementEntry(
        "tables:describe",
        "describe [TABLE] [where COND] [by COLUMN, ...]",
        "Gives each column's type, gaps, range, skew and a small histogram: of all rows, or within groups.",
        "describe airquality; describe warpbreaks by tension",
    ),
}
