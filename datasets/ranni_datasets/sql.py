"""DuckDB over revisions."""

import glob
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import duckdb

from ranni_datasets.errors import RanniError
from ranni_datasets.revision import Revision, open_dataset
from ranni_datasets.store import Workspace


def connect(revision: Revision) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    for table in ("episodes", "steps"):
        paths = [glob.escape(str(path)) for path in revision.paths(table)]
        connection.read_parquet(paths, hive_partitioning=False).create_view(table)
    return connection


def query(sql: str, dataset: str | Revision, workspace: Workspace = None) -> list[dict[str, Any]]:
    """Run SQL over the tables `episodes` and `steps`, and return the rows."""
    with sql_errors():
        result = connect(open_dataset(dataset, workspace)).sql(sql)
        return [dict(zip(result.columns, row, strict=True)) for row in result.fetchall()]


@contextmanager
def sql_errors() -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        raise RanniError(str(error)) from error
