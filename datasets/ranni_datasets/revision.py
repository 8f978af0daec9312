"""Opening `NAME@REV` for reading. Every file is checked against its hash before it is used."""

import hashlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ranni_datasets.catalog import catalog_entry, split_reference
from ranni_datasets.errors import DamagedDataError, RanniError
from ranni_datasets.storage.manifest import Manifest, TableName, short_reference
from ranni_datasets.storage.store import Store, Workspace

if TYPE_CHECKING:
    import duckdb
    import numpy as np
    import polars as pl
    import pyarrow as pa


@dataclass(frozen=True)
class Revision:
    store: Store = field(repr=False)
    name: str
    id: str
    manifest: Manifest = field(repr=False)
    _verified: dict[TableName, list[Path]] = field(default_factory=dict, repr=False)

    @classmethod
    def at(cls, store: Store, name: str, revision_id: str) -> Revision:
        return cls(store, name, revision_id, store.manifest(name, revision_id))

    def __str__(self) -> str:
        return short_reference(self.name, self.id)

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

    def extra_tables(self) -> dict[str, list[Path]]:
        """The Parquet files of each table besides `episodes` and `steps`."""
        tables = self.manifest.tables.items()
        return {table: [*map(self.store.verified_path, files)] for table, files in tables}

    def all_tables(self) -> dict[str, list[Path]]:
        return self.extra_tables() | {table: self.paths(table) for table in ("episodes", "steps")}

    def polars(self, table: TableName = "steps") -> pl.LazyFrame:
        """The table as a lazy frame. Each episode's rows are together and in order."""
        from ranni_datasets.storage.parquet import scan_polars

        return scan_polars(table, self.paths(table))

    def steps_of(self, episode_ids: Sequence[str]) -> pl.LazyFrame:
        """Some episodes' rows of `steps`. Only the files that hold them are read."""
        import polars as pl

        from ranni_datasets.storage.parquet import scan_polars

        places = sorted({self._shard_of[id] for id in episode_ids} or {0})
        paths = [self.paths("steps")[place] for place in places]
        return scan_polars("steps", paths).filter(pl.col("episode_id").is_in(episode_ids))

    @cached_property
    def _shard_of(self) -> dict[str, int]:
        ids = self.polars("episodes").select("episode_id").collect().to_series()
        shards = enumerate(self.manifest.shards)
        places = (place for place, shard in shards for _ in range(shard.episode_count))
        return dict(zip(ids, places, strict=False))

    def arrow(self, table: TableName = "steps", columns: Sequence[str] | None = None) -> pa.Table:
        """The table, or some of its columns, in memory."""
        import pyarrow as pa

        from ranni_datasets.schema import check_columns
        from ranni_datasets.storage.parquet import read_arrow

        paths = self.paths(table)
        check_columns(table, columns or ())
        return pa.concat_tables(read_arrow(table, path, columns) for path in paths)

    def huggingface(self, table: TableName = "steps", columns: Sequence[str] | None = None) -> Any:
        """A Hugging Face `Dataset` over the same buffers as `arrow` gives."""
        # A submodule, since a folder named datasets would pass for the library itself.
        from datasets.arrow_dataset import Dataset

        rows = self.arrow(table, columns)
        fingerprint = hashlib.sha256(f"{self.id}{rows.column_names}".encode()).hexdigest()[:16]
        return Dataset(rows, fingerprint=fingerprint)

    def clean_ids(
        self, *, include_flagged: bool = False, include_simulated: bool = False
    ) -> list[str]:
        """The episodes that a fit or an evaluation may use. A copy of another is never one.

        Simulated episodes count only when asked for, or when the dataset holds no others.
        """
        from ranni_datasets.copies.stored import stored_copies
        from ranni_datasets.schema import SIMULATED

        episodes = self.polars("episodes").select("episode_id", "source", "flags").collect()
        copies = stored_copies(self.store, self.id, self.manifest.shards)
        episodes = episodes.filter(~episodes["episode_id"].is_in(copies))
        if not include_simulated and (real := episodes["source"] != SIMULATED).any():
            episodes = episodes.filter(real)
        if not include_flagged:
            episodes = episodes.filter(episodes["flags"].list.len() == 0)
        return episodes["episode_id"].to_list()

    def windows(
        self,
        columns: Sequence[str],
        *,
        steps: int,
        batch_size: int,
        seed: int = 0,
        episode_ids: Collection[str] | None = None,
        include_flagged: bool = False,
    ) -> Iterator[dict[str, np.ndarray]]:
        """Endless random batches of consecutive rows, as `[batch_size, steps]` arrays for JAX.

        No sequence crosses an episode's end or holds a null or, by default, a flagged row.
        """
        from ranni_datasets.storage.sequences import load_sequences

        if episode_ids is None:
            episode_ids = self.clean_ids(include_flagged=include_flagged)
        sampler = load_sequences(
            self.store, self.manifest.shards, columns, steps, episode_ids, include_flagged
        )
        return sampler.batches(batch_size, seed)

    def video(self, episode_id: str) -> Path | None:
        """The episode's video file, to be read at each row's `video_time_s`.

        None if it has none, or if its clip was kept off the Hub.
        """
        videos = dict(self.polars("episodes").select("episode_id", "video").collect().iter_rows())
        if episode_id not in videos:
            raise RanniError(f"{self} has no episode {episode_id!r}.")
        video = videos[episode_id]
        return self.media_path(video) if video and video not in self.withheld_videos else None

    @cached_property
    def withheld_videos(self) -> frozenset[str]:
        """The values of the `video` column whose clips were kept off the Hub, and are not here."""
        return frozenset(file.path for file in self.manifest.videos if self.store.withheld(file))

    def media_path(self, video: str) -> Path:
        """The file behind a value of the `video` column."""
        file = next((file for file in self.manifest.videos if file.path == video), None)
        if file is None:
            raise DamagedDataError(f"{self} does not list the video {video!r}. Import it again.")
        if self.store.withheld(file):
            raise RanniError(
                f"{self} came without the clips of other people's footage. Make them with "
                "`ingest youtube URL --again`, or drop those episodes: `datasets filter`."
            )
        return self.store.verified_path(file)

    def duckdb(self) -> duckdb.DuckDBPyConnection:
        """A connection with the views `episodes` and `steps`."""
        from ranni_datasets.storage.views import add_views, empty_database

        add_views(connection := empty_database(), self.all_tables(), "main")
        return connection


def open_dataset(reference: str | Revision, workspace: Workspace = None) -> Revision:
    """Open `NAME[@REV]`. A bare name means the catalog's pin, or else the latest revision."""
    if isinstance(reference, Revision):
        return reference
    store = Store(workspace)
    name, wanted = split_reference(reference)
    entry = catalog_entry(store.workspace, name)
    revision = wanted or entry.pin or "latest"
    revision_id = store.find(name, revision)
    synced = store.refs(name).synced_with(entry.repo)
    catalog_moved = entry.hub_commit is not None and entry.hub_commit != (synced and synced.commit)
    if entry.repo and (revision_id is None or (revision == "latest" and catalog_moved)):
        from ranni_datasets.hub.sync import fetch_catalogued

        revision_id = fetch_catalogued(store, name, entry, revision)
    if revision_id is not None:
        return Revision.at(store, name, revision_id)
    if name not in store.names():
        others = f" It has: {', '.join(store.names())}." if store.names() else ""
        raise RanniError(
            f"The workspace {store.workspace} has no dataset '{name}'.{others} "
            f"Create it with `ingest import PATH --dataset {name}`."
        )
    pinned = "" if wanted else ", which catalog.yaml pins"
    raise RanniError(
        f"'{name}' has no revision '{revision}'{pinned}. "
        f"`datasets log --dataset {name}` lists those it has."
    )
