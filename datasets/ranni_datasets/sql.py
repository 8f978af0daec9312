"""DuckDB over revisions."""

import glob
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import duckdb

from ranni_datasets.catalog import check_name
from ranni_datasets.errors import RanniError
from ranni_datasets.revision import Revision, open_dataset
from ranni_datasets.store import Workspace

Datasets = str | Revision | Sequence[str | Revision]
TABLES = ("episodes", "steps")


def connect(datasets: Datasets, workspace: Workspace = None) -> duckdb.DuckDBPyConnection:
    """`episodes` and `steps` are the first dataset's. Each also has its own: `NAME.steps`.

    `ALIAS=NAME@REV` gives a dataset another name, so that two revisions can be joined.
    """
    revisions: dict[str, Revision] = {}
    for dataset in [datasets] if isinstance(datasets, str | Revision) else datasets:
        alias, _, reference = (
            dataset.rpartition("=") if isinstance(dataset, str) else ("", "", dataset)
        )
        revision = open_dataset(reference, workspace)
        schema = check_name(alias or revision.name).lower()
        if schema in revisions:
            raise RanniError(
                f"Two datasets are named {schema}. Rename one: --dataset old={revision}"
            )
        revisions[schema] = revision
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    for place, (schema, revision) in enumerate(revisions.items()):
        for table in TABLES:
            paths = ", ".join(_literal(glob.escape(str(path))) for path in revision.paths(table))
            rows = f"from read_parquet([{paths}], hive_partitioning = false)"
            if place == 0:
                connection.execute(f"create view {table} as {rows}")
            if len(revisions) > 1:
                connection.execute(f"create schema if not exists {quoted(schema)}")
                connection.execute(f"create or replace view {quoted(schema)}.{table} as {rows}")
    return connection


def query(sql: str, datasets: Datasets, workspace: Workspace = None) -> list[dict[str, Any]]:
    """Run SQL over the tables `episodes` and `steps`, and return the rows."""
    with sql_errors():
        return row_objects(execute(connect(datasets, workspace), sql))


def execute(connection: duckdb.DuckDBPyConnection, sql: str) -> duckdb.DuckDBPyRelation | None:
    """Run every statement, and return the last one's rows if it has any."""
    # DuckDB 2.0 fails on a comment after the last semicolon, which is how many files end.
    code = [start for start, kind in duckdb.tokenize(sql) if kind != duckdb.token_type.comment]
    text = sql.encode()
    return connection.sql(text[: code[-1]].decode() if code and text[code[-1]] == ord(";") else sql)


def row_objects(result: duckdb.DuckDBPyRelation | None) -> list[dict[str, Any]]:
    if result is None:
        return []
    # Selecting again makes DuckDB tell repeated names apart. Decimals have no JSON form.
    named = result.project("*")
    columns = [
        f"{quoted(name)}{'::double' if kind.id == 'decimal' else ''}"
        for name, kind in zip(named.columns, named.types, strict=True)
    ]
    rows = named.project(", ".join(columns)).fetchall()
    return [dict(zip(named.columns, row, strict=True)) for row in rows]


def matching_episodes(revision: Revision, condition: str) -> list[str]:
    """Ids for which a condition on `episodes` holds. It may query `steps`, but no other file."""
    with sql_errors():
        connection = connect(revision)
        connection.execute(f"set allowed_directories = [{_literal(str(revision.store.objects))}]")
        connection.execute("set enable_external_access = false")
        rows = connection.view("episodes").filter(condition).project("episode_id").fetchall()
        return [id for (id,) in rows]


@contextmanager
def sql_errors() -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        raise RanniError(str(error)) from error


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
