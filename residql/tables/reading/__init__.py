"""Files to tables.

A text file or sheet has its layout worked out from its two ends (`delimited`, `excel`), its cells tallied piece by
piece (`survey`), and each column decided once (`decide`). The parts that result are joined in memory or streamed.
Files whose columns have types already need no survey: `columnar`, `statistical` and `json_tables` read those.
"""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import polars as pl

from residql.engine.fold import ordered_map
from residql.errors import ResidqlError
from residql.tables.paths import Files
from residql.tables.reading.content import Recoded, Spooled, Stored, stamp_of, unreadable
from residql.tables.reading.delimited import as_text, open_delimited
from residql.tables.reading.formats import family_of, format_of
from residql.tables.reading.options import ReadOptions
from residql.tables.reading.panics import panics_unprinted
from residql.tables.reading.survey import Contents, Sheet, survey
from residql.tables.source import MemorySource, Source
from residql.tables.streaming import Runner, StreamedSource, stream_above
from residql.tables.table import Table
from residql.words import counted

_INDEX_NAMES = frozenset(("Unnamed: 0", "__index_level_0__"))  # as pandas saves them


def read_table(files: Files, typed: str, options: ReadOptions | None = None, client: Any = None) -> Table:
    """With a dask `client`, its workers read whatever files they can reach."""
    options = options or ReadOptions()
    paths = () if typed == "-" else files.matching(typed)
    originals = [_original(path, typed, paths) for path in paths] or [_standard_input(files)]
    stamps = tuple(original.stamp for original in originals if isinstance(original, Stored))
    originals, formats, options = _unpacked(originals, options)
    family = family_of(formats[0])
    if other := next((own for own, form in zip(originals, formats, strict=True) if family_of(form) != family), None):
        message = f'"{originals[0].label}" and "{other.label}" are different kinds of file'
        raise ResidqlError(message, "narrow the glob to one kind")
    run: Runner = ordered_map
    in_parts = family in ("text", "columnar") and "Excel" not in formats
    shared = client is not None and in_parts and all(isinstance(own, Stored) for own in originals)
    if shared:
        from residql.tables.cluster import Cluster

        run = Cluster(client)
    if family == "text":
        contents, hold = _read_sheets(originals, formats, options, run, shared, typed)
    elif family == "columnar":
        from residql.tables.reading.columnar import Columnar

        with panics_unprinted():
            found = Columnar(originals, formats, options)
            hold = not found.on_disk or (not shared and found.size <= stream_above())
            contents = found.contents(hold)
    elif family == "JSON":
        from residql.tables.reading.json_tables import read_json

        contents, hold = read_json(originals, options), True
    else:
        from residql.tables.reading.statistical import read_statistical

        contents, hold = read_statistical(originals, formats, options, files), True
    if (family == "columnar" or (in_parts and paths[1:])) and any("=" in path.parent.name for path in paths):
        from residql.tables.reading.partitions import keys_of, with_partitions

        keys = {own.label: keys_of(path, files.folder) for own, path in zip(originals, paths, strict=True)}
        contents = with_partitions(contents, keys, options)
    if not contents.columns:
        raise ResidqlError(f'"{typed}" is empty')
    notes = [f"Read {counted(len(paths), 'file')} as one table, in order of name."] if len(paths) > 1 else []
    if not hold:
        how = "read by the cluster's workers" if shared else "too large to hold, so it is streamed"
        notes.append(f"The table is {how}: each pass reads the columns that it needs.")
    with panics_unprinted() if family == "columnar" else nullcontext():
        source: Source = _held(contents) if hold else StreamedSource(contents.columns, contents.parts, run)
    index = contents.row_names | _INDEX_NAMES.intersection(contents.columns)
    return Table(typed, source, notes=(*notes, *contents.notes), path=typed, files=paths, stamps=stamps, index=index)


def has_changed(table: Table, files: Files) -> bool:
    """Whether the path that a table was read from would now give other rows. A pipe cannot be read again."""
    if table.path is None or not table.stamps:
        return False
    paths = files.matching(table.path)
    return paths != table.files or tuple(map(stamp_of, paths)) != table.stamps


def _read_sheets(
    originals: Sequence[Stored | Spooled],
    formats: Sequence[str],
    options: ReadOptions,
    run: Runner,
    shared: bool,
    typed: str,
) -> tuple[Contents, bool]:
    sheets: list[Sheet] = []
    copies: list[Recoded] = []
    size, empty = 0, []
    for original, form in zip(originals, formats, strict=True):
        if form == "Excel":
            from residql.tables.reading.excel import open_sheet

            sheet = open_sheet(original, options)
        else:
            text = as_text(original, options)
            sheet = open_delimited(text, options)
            size += text.size
            copies += [text] if isinstance(text, Recoded) else []
            while copies and (shared or (len(originals) > 1 and size > stream_above())):
                copies.pop().release()
        if sheet:
            sheets.append(sheet)
        else:
            empty.append(f'Skipped "{original.label}", which is empty.')
    if not sheets:
        again = 'standard input can be read only once; keep it with `load "-" as NAME`' if typed == "-" else None
        raise ResidqlError(f'"{typed}" is empty', again)
    hold = not shared and size <= stream_above()
    contents = survey(sheets, options, run, hold)
    return contents._replace(notes=[*empty[:10], *contents.notes]), hold


def _held(contents: Contents) -> MemorySource:
    names = list(contents.columns)
    frames = list(ordered_map(contents.parts, lambda part: part.read(names)))
    return MemorySource(pl.concat(frames, rechunk=False), contents.columns)


def _original(path: Path, typed: str, paths: Sequence[Path]) -> Stored | Spooled:
    label = typed if len(paths) == 1 else os.path.relpath(path, os.path.commonpath(paths))
    if stamp := stamp_of(path):
        return Stored(label, path, stamp)
    try:
        with open(path, "rb") as pipe:
            return Spooled.of(label, pipe)
    except OSError as error:
        raise unreadable(label, error) from None


def _standard_input(files: Files) -> Spooled:
    if files.stdin is None:
        hint = """pipe the data to a script given with -e, as in `cat d.csv | residql -e 'load "-"; ...'`"""
        raise ResidqlError('"-" is standard input, which is not available here', hint)
    return Spooled.of("-", files.stdin)


def _unpacked(
    originals: Sequence[Stored | Spooled], options: ReadOptions
) -> tuple[list[Stored | Spooled], list[str], ReadOptions]:
    """The files that hold the rows, their formats, and the options that are left once a zip's table is chosen."""
    contents, formats, left = [], [], options
    for original in originals:
        form = format_of(original)
        if form not in ("text", "Excel"):
            from residql.tables.reading.packed import decompressed, unzipped

            if form == "zip" and (found := unzipped(original, options.sheet)):
                original, left = found[0], options._replace(sheet=None) if found[1] else left
                form = format_of(original)
            form = "Excel" if form == "zip" else form
            original = original if form in ("text", "Excel") else decompressed(original)
        contents.append(original)
        formats.append(form)
    return contents, formats, left
