"""Opening `NAME@REV` for reading. Every file is checked against its hash before it is used."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ranni_datasets.catalog import CatalogEntry, read_catalog, split_reference
from ranni_datasets.errors import RanniError
from ranni_datasets.manifest import SHORT_ID_LENGTH, Manifest, TableName
from ranni_datasets.store import Store, Workspace

if TYPE_CHECKING:
    import duckdb
    import polars as pl


@dataclass(frozen=True)
class Revision:
    store: Store = field(repr=False)
    name: str
    id: str
    manifest: Manifest = field(repr=False)
    _verified: dict[TableName, list[Path]] = field(default_factory=dict, repr=False)

    def __str__(self) -> str:
        return f"{self.name}@{self.id[:SHORT_ID_LENGTH]}"

    @property
    def reference(self) -> str:
        return f"{self.name}@{self.id}"

    def totals(self) -> dict[str, Any]:
        return {
            "dataset": self.name,
            "revision": self.id,
            "episodes": sum(shard.episode_count for shard in self.manifest.shards),
            "steps": sum(shard.step_count for shard in self.manifest.shards),
        }

    def paths(self, table: TableName) -> list[Path]:
        """The table's Parquet files."""
        if table not in ("episodes", "steps"):
            raise RanniError(f"There is no table {table!r}. Choose episodes or steps.")
        if table not in self._verified:
            files = [getattr(shard, table) for shard in self.manifest.shards]
            self._verified[table] = [self.store.verified_path(file) for file in files]
        return self._verified[table]

    def polars(self, table: TableName = "steps") -> pl.LazyFrame:
        """The table as a lazy frame. Each episode's rows are together and in order."""
        import polars as pl

        return pl.scan_parquet(self.paths(table), glob=False, hive_partitioning=False)

    def duckdb(self) -> duckdb.DuckDBPyConnection:
        """A connection with the views `episodes` and `steps`."""
        from ranni_datasets.sql import connect

        return connect(self)


def open_dataset(reference: str | Revision, workspace: Workspace = None) -> Revision:
    """Open `NAME[@REV]`. A bare name means the catalog's pin, or else the latest revision."""
    if isinstance(reference, Revision):
        return reference
    store = Store(workspace)
    name, wanted = split_reference(reference)
    entry = read_catalog(store.workspace).datasets.get(name, CatalogEntry())
    revision = wanted or entry.pin or "latest"
    revision_id = store.find(name, revision)
    if revision_id is not None:
        return Revision(store, name, revision_id, store.manifest(name, revision_id))
    if name not in store.names():
        others = f" It has: {', '.join(store.names())}." if store.names() else ""
        raise RanniError(
            f"The workspace {store.workspace} has no dataset '{name}'.{others} "
            f"Create it with `ingest import PATH --dataset {name}`."
        )
    pinned = "" if wanted else ", which catalog.yaml pins"
    raise RanniError(
        f"'{name}' has no revision '{revision}'{pinned}. `datasets log {name}` lists those it has."
    )
