"""Files to tables."""

import polars as pl

from residql.errors import ResidqlError
from residql.tables.paths import Files
from residql.tables.source import MemorySource
from residql.tables.table import Table


def read_table(files: Files, typed: str) -> Table:
    path = files.resolve(typed)
    if not path.is_file():
        raise ResidqlError(f'there is no file "{typed}"')
    try:
        if path.suffix == ".parquet":
            frame = pl.read_parquet(path, glob=False)
        else:
            options = {"glob": False, "null_values": ["", "NA"], "try_parse_dates": True}
            try:
                frame = pl.read_csv(path, infer_schema_length=1000, **options)  # type: ignore[arg-type]
            except pl.exceptions.ComputeError:
                frame = pl.read_csv(path, infer_schema_length=None, **options)  # type: ignore[arg-type]
    except pl.exceptions.PolarsError as error:
        raise ResidqlError(f'"{typed}" could not be read: {str(error).splitlines()[0]}') from None
    return Table(typed, MemorySource(frame), path=typed, files=(path,))
