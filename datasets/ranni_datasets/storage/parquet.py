"""Reading stored Parquet files with today's columns. Those that a file lacks are null."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.parquet as pq

from ranni_datasets.schema import SCHEMAS, refuse_later_columns

if TYPE_CHECKING:
    import polars as pl


def read_arrow(table: str, path: Path, columns: Sequence[str] | None = None) -> pa.Table:
    schema = SCHEMAS[table]
    fields = [schema.field(name).remove_metadata() for name in columns or schema.names]
    with pq.ParquetFile(path) as file:
        stored = file.schema_arrow.names
        refuse_later_columns(table, stored, path)
        rows = file.read([field.name for field in fields if field.name in stored])
    arrays = [rows[x.name] if x.name in stored else pa.nulls(len(rows), x.type) for x in fields]
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields))


def scan_polars(table: str, paths: Sequence[Path]) -> pl.LazyFrame:
    import polars as pl

    return pl.scan_parquet(
        list(paths),
        schema=pl.Schema(SCHEMAS[table]),
        missing_columns="insert",
        extra_columns="ignore",
        glob=False,
        hive_partitioning=False,
    )
