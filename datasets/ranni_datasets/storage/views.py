"""Stored Parquet files as DuckDB views."""

import glob
from collections.abc import Mapping, Sequence
from pathlib import Path

import duckdb

from ranni_datasets.columns import COLUMNS


def empty_database() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"autoinstall_known_extensions": False})


def add_views(
    connection: duckdb.DuckDBPyConnection,
    tables: Mapping[str, Sequence[Path]],
    schema: str,
) -> None:
    for table, paths in tables.items():
        files = ", ".join(literal(glob.escape(str(path))) for path in paths)
        # A union with no rows of every current column adds those that older shards lack.
        nulls = ", ".join(f"null::{kind} as {name}" for name, kind, _ in COLUMNS.get(table, ()))
        connection.execute(
            f"create schema if not exists {quoted(schema)}; "
            f"create or replace view memory.{quoted(schema)}.{quoted(table)} as "
            + (f"select {nulls} where false union all by name " if nulls else "")
            + f"from read_parquet([{files}], hive_partitioning = false, union_by_name = true)"
        )


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
