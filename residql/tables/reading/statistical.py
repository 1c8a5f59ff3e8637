"""The files of Stata, SPSS, SAS and R, as tables in memory."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

import polars as pl

from residql.engine.clock import checkpoint
from residql.errors import ResidqlError
from residql.tables.foreign.apart import damaged, read_apart
from residql.tables.foreign.dataset import Dataset, StoredVariable
from residql.tables.host_columns import converted
from residql.tables.paths import Files
from residql.tables.reading.content import Spooled, Stored, stamp_of
from residql.tables.reading.held import IF_CATEGORIES, Held, kept_as_text, unmarked
from residql.tables.reading.labels import Labelled, categories, labelled
from residql.tables.reading.layout import distinct_names
from residql.tables.reading.options import ReadOptions
from residql.tables.reading.survey import Contents, require_same_columns
from residql.tables.standard import EXACT_WHOLE, numbers_as_text, standard
from residql.tables.values import Column, column_of
from residql.words import listing

_ROW_NAMES = "rownames"


def read_statistical(
    originals: Sequence[Stored | Spooled], formats: Sequence[str], options: ReadOptions, files: Files
) -> Contents:
    datasets = [_dataset(*pair, options, files) for pair in zip(originals, formats, strict=True)]
    notes = list(dict.fromkeys(note for dataset in datasets for note in dataset.notes))
    tables, index = [], set[str]()
    for dataset in datasets:
        given = dataset.variables + ([(_ROW_NAMES, StoredVariable(dataset.row_names, {}))] if dataset.row_names else [])
        names, renamed = distinct_names([name.strip() for name, _ in given])
        pairs = list(zip(names, (variable for _, variable in given), strict=True))
        tables.append(dict(pairs[-1:] + pairs[:-1] if dataset.row_names else pairs))
        index.update(names[-1:] if dataset.row_names else ())
    require_same_columns([original.label for original in originals], tables)
    heights = [_height(table, original.label) for table, original in zip(tables, originals, strict=True)]
    text = kept_as_text(options, tables[0])
    found = {
        name: _column(name, [table[name] for table in tables], heights, options.missing, name in text or name in index)
        for name in tables[0]
    }
    if coded := [f"`{name}`" for name, own in found.items() if own.column.codes]:
        notes.append(f"Value labels name the levels of {listing(coded)}. `number(x)` gives the codes of x.")
    partly = [own.note for own in found.values() if own.note]
    notes += partly[:10] + ([f"{len(partly) - 10:,} more columns are partly labelled."] if partly[10:] else [])
    frame = pl.DataFrame([own.values.alias(name) for name, own in found.items()])
    return Contents({name: own.column for name, own in found.items()}, [Held(frame)], notes + renamed, frozenset(index))


def _dataset(original: Stored | Spooled, form: str, options: ReadOptions, files: Files) -> Dataset:
    if form == "R":
        options.allow("an R file", "missing", "text", "encoding", "sheet")
        if not find_spec("rdata"):
            hint = "install it with `pip install rdata`, or in a clone use `uv run --extra r residql`"
            raise ResidqlError(f'"{original.label}" is an R file, and reading it needs the package rdata', hint)
        return _read(original, "r_objects", options.encoding, options.sheet)
    options.allow(f"{form} files", "missing", "text", *([] if form == "SPSS portable" else ["encoding"]))
    dataset, label_sets = _read(original, "readstat", form, options.encoding)
    if form == "SAS" and (catalog := _catalog_beside(original, files)):
        return _with_catalog(dataset, label_sets, catalog, options)
    return dataset


def _read(original: Stored | Spooled, reader: str, *arguments: Any) -> Any:
    with original.opened() as file:
        return read_apart(reader, file, original.label, *arguments)


def _catalog_beside(original: Stored | Spooled, files: Files) -> Stored | None:
    """SAS keeps value labels in a file of their own."""
    if isinstance(original, Stored):
        for name in (f"{original.path.stem}.sas7bcat", "formats.sas7bcat"):
            with suppress(ResidqlError):  # a link that leaves the session's folder
                if stamp := stamp_of(path := files.resolve(str(original.path.with_name(name)))):
                    return Stored(name, path, stamp)
    return None


def _with_catalog(dataset: Dataset, label_sets: Mapping[str, str], catalog: Stored, options: ReadOptions) -> Dataset:
    def bare(name: str) -> str:
        return name.upper().rstrip("0123456789.")  # a format's name never ends in a digit: that is its width

    sets = {bare(name): own for name, own in _read(catalog, "readstat", "SAS catalog", options.encoding).items()}
    variables = [
        (name, own._replace(labels=sets.get(bare(label_sets.get(name, "")), {}))) for name, own in dataset.variables
    ]
    return Dataset(variables, [*dataset.notes, f'Took value labels from "{catalog.label}".'])


def _height(table: Mapping[str, StoredVariable], label: str) -> int:
    heights = {len(variable.values) for variable in table.values() if variable.values is not None}
    if len(heights) > 1:
        raise damaged(label, "its columns differ in length")
    return max(heights, default=0)


def _column(
    name: str, variables: Sequence[StoredVariable], heights: Sequence[int], missing: tuple[str, ...], as_text: bool
) -> Labelled:
    """One column from its variable in each file."""
    checkpoint()
    pieces = [None if own.values is None else _series(name, own) for own in variables]
    kinds = {column_of(name, own.dtype).kind for own in pieces if own is not None and own.count()}
    labels = {code: text for own in variables for code, text in own.labels.items()}
    if len(kinds) > 1 or any(own is None for own in pieces):
        what = "has different types in different files" if len(kinds) > 1 else "holds values that a model cannot use"
        unusable = f"`{name}` {what}", "give each row one number, text or date, of one type"
        return Labelled(pl.Series(dtype=pl.String).clear(sum(heights)), Column(name, "text", unusable))
    if any(not own.labels.items() <= labels.items() for own in variables):  # each file's codes are its own
        each = [_column(name, [own], [height], missing, True) for own, height in zip(variables, heights, strict=True)]
        return Labelled(pl.concat([own.values for own in each]), Column(name, "text"))
    values = pl.concat([own.to_frame() for own in pieces if own is not None], how="vertical_relaxed").to_series()
    if variables[0].is_factor:
        return categories(name, values, {code: text for code, text in labels.items() if text not in missing}, False)
    values = unmarked(values, missing)
    found = labelled(name, values, labels, missing) if labels else Labelled(values, column_of(name, values.dtype))
    if found.column.levels:
        return found
    if as_text:
        return Labelled(standard(found.values, as_text=True), Column(name, "text"))
    defect = numbers_as_text(name, values, IF_CATEGORIES) if values.dtype == pl.String else None
    return found._replace(column=found.column._replace(defect=defect, convertible=bool(defect)))


def _series(name: str, variable: StoredVariable) -> pl.Series:
    if variable.zone:
        with suppress(pl.exceptions.PolarsError):  # a zone that R's system knew and polars does not: UTC stands
            instants = pl.Series("values", variable.values).dt.replace_time_zone("UTC")
            return converted(name, instants.dt.convert_time_zone(variable.zone).dt.cast_time_unit("us")).series
    series = converted(name, variable.values).series
    is_whole = series.dtype.is_float() and ((series % 1 == 0) & (series.abs() <= EXACT_WHOLE)).all()
    return series.cast(pl.Int64) if is_whole else series
