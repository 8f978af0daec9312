"""DuckDB over revisions."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import duckdb

from ranni_datasets.catalog import check_name
from ranni_datasets.errors import RanniError
from ranni_datasets.revision import Revision, open_dataset
from ranni_datasets.storage.store import Workspace
from ranni_datasets.storage.views import add_views, empty_database, literal, quoted

Datasets = str | Revision | Sequence[str | Revision]
TABLES = ("episodes", "steps")
DERIVED_TABLES = ("runs", "rolls", "strikes", "vocabulary", "sequences", "windows")


class Database:
    """The bare tables are the first dataset's. With several, each also has `NAME.steps`.

    `ALIAS=NAME@REV` gives a dataset another name, so that two revisions can be joined.
    """

    def __init__(self, datasets: Datasets, workspace: Workspace = None) -> None:
        self._revisions = _by_alias(datasets, workspace)
        self.connection = empty_database()
        for place, (alias, revision) in enumerate(self._revisions.items()):
            if place == 0:
                add_views(self.connection, revision.all_tables(), "main")
            if len(self._revisions) > 1:
                add_views(self.connection, revision.all_tables(), alias)

    def execute(self, sql: str) -> duckdb.DuckDBPyRelation | None:
        """Run every statement, and return the last one's rows if it has any."""
        # DuckDB 2.0 fails on a comment after the last semicolon, which is how many files end.
        code = [start for start, kind in duckdb.tokenize(sql) if kind != duckdb.token_type.comment]
        text = sql.encode()
        sql = text[: code[-1]].decode() if code and text[code[-1]] == ord(";") else sql
        *earlier, last = self.connection.extract_statements(sql) or [None]
        for statement in earlier:
            self._run(statement)
        return None if last is None else self._run(last)

    def add_derived(self, table: str, alias: str = "main") -> None:
        from ranni_datasets.sql.derived import derived_path

        if table not in DERIVED_TABLES:
            raise RanniError(
                f"There is no table {table!r}. Choose from {', '.join(DERIVED_TABLES)}."
            )
        revision = self._revisions.get(alias) or next(iter(self._revisions.values()))
        add_views(self.connection, {table: [derived_path(revision, table)]}, alias)

    def _run(self, statement: Any) -> duckdb.DuckDBPyRelation | None:
        """A derived table is built only when a statement turns out to lack it."""
        added = set()
        while True:
            try:
                return self.connection.sql(statement)
            except duckdb.CatalogException as error:
                lacking = re.search(r"Table with name \"?(\w+)", str(error))
                table = lacking[1].lower() if lacking else ""
                if table not in DERIVED_TABLES or table in added:
                    raise
                added.add(table)
                named = re.findall(rf'([\w-]+|"[^"]+")\s*\.\s*"?{table}\b', statement.query.lower())
                for alias in {"main", *({name.strip('"') for name in named} & {*self._revisions})}:
                    self.add_derived(table, alias)


def _by_alias(datasets: Datasets, workspace: Workspace) -> dict[str, Revision]:
    revisions: dict[str, Revision] = {}
    for dataset in [datasets] if isinstance(datasets, str | Revision) else datasets:
        alias, _, reference = (
            dataset.rpartition("=") if isinstance(dataset, str) else ("", "", dataset)
        )
        revision = open_dataset(reference, workspace)
        alias = check_name(alias or revision.name).lower()
        if alias in revisions or (revisions and alias == "main"):
            raise RanniError(f"The name {alias} is taken. Give another: --dataset other={revision}")
        revisions[alias] = revision
    return revisions


def connect(
    datasets: Datasets, workspace: Workspace = None, derived: Sequence[str] = ()
) -> duckdb.DuckDBPyConnection:
    """A connection with `episodes`, `steps` and the derived tables that are named."""
    database = Database(datasets, workspace)
    for table in derived:
        database.add_derived(table)
    return database.connection


def query(sql: str, datasets: Datasets, workspace: Workspace = None) -> list[dict[str, Any]]:
    """Run SQL over the stored and derived tables, and return the rows."""
    with sql_errors():
        return row_objects(Database(datasets, workspace).execute(sql))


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


def matching_episodes(revision: Revision, condition: str, *, required: bool = True) -> list[str]:
    """Ids for which a condition on `episodes` holds. It may query `steps`, but no other file."""
    with sql_errors():
        connection = revision.duckdb()
        connection.execute(f"set allowed_directories = [{literal(str(revision.store.objects))}]")
        connection.execute("set enable_external_access = false")
        rows = connection.view("episodes").filter(condition).project("episode_id").fetchall()
    if required and not rows:
        raise RanniError(f"No episode of {revision} matches {condition}. Loosen --where.")
    return [id for (id,) in rows]


@contextmanager
def sql_errors() -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        raise RanniError(str(error)) from error
