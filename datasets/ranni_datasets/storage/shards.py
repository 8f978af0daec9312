"""Episodes to Parquet shards, and back."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ranni_datasets.episodes.episode import Episode
from ranni_datasets.schema import EPISODES
from ranni_datasets.storage.manifest import Shard, StoredFile, TableName
from ranni_datasets.storage.parquet import read_arrow
from ranni_datasets.storage.store import Store
from ranni_datasets.util.files import scratch_file

SHARD_STEPS = 2**19
ROW_GROUP_STEPS = 2**16
MERGE_COUNT = 8

_ENCODINGS = {"step": "DELTA_BINARY_PACKED", "dist_to_boss": "BYTE_STREAM_SPLIT"}


def write_shards(store: Store, episodes: Iterable[Episode]) -> list[Shard]:
    """Store episodes, holding no more than one shard of them in memory."""
    shards, waiting, waiting_steps = [], [], 0
    for episode in episodes:
        waiting.append(_with_stored_video(store, episode))
        waiting_steps += len(episode.steps)
        if waiting_steps >= SHARD_STEPS:
            shards.append(_write_shard(store, waiting))
            waiting, waiting_steps = [], 0
    return [*shards, _write_shard(store, waiting)] if waiting else shards


def episode_ids(store: Store, shard: Shard) -> list[str]:
    return read_table(store, shard, "episodes", ["episode_id"])["episode_id"].to_pylist()


def episodes_by_id(store: Store, shards: Iterable[Shard]) -> dict[str, dict[str, Any]]:
    tables = (read_table(store, shard, "episodes") for shard in shards)
    return {row["episode_id"]: row for table in tables for row in table.to_pylist()}


def read_table(
    store: Store, shard: Shard, table: TableName, columns: list[str] | None = None
) -> pa.Table:
    return read_arrow(table, store.verified_path(getattr(shard, table)), columns)


def read_episodes(store: Store, shards: Iterable[Shard]) -> Iterator[Episode]:
    for shard in shards:
        steps, start = read_table(store, shard, "steps"), 0
        for summary in read_table(store, shard, "episodes").to_pylist():
            yield Episode(summary, steps.slice(start, summary["steps"]))
            start += summary["steps"]


def without_episodes(store: Store, shards: Sequence[Shard], unwanted: set[str]) -> list[Shard]:
    """Rewrite only the shards that hold an unwanted episode."""
    touched = [shard for shard in shards if unwanted and unwanted & {*episode_ids(store, shard)}]
    kept = (e for e in read_episodes(store, touched) if e.summary["episode_id"] not in unwanted)
    return [shard for shard in shards if shard not in touched] + write_shards(store, kept)


def union(store: Store, first: Sequence[Shard], second: Sequence[Shard]) -> list[Shard]:
    """`first`, and the episodes of `second` whose ids it lacks."""
    present = {id for shard in first for id in episode_ids(store, shard)}
    others = [shard for shard in second if shard not in first]
    for shard in others:
        store.verified_path(shard.steps)
    return [*first, *without_episodes(store, others, present)]


def compact(store: Store, shards: Sequence[Shard]) -> list[Shard]:
    """Merge small shards of similar size, so that a row is rewritten only a few times in all."""
    tiers = defaultdict(list)
    for shard in shards:
        if shard.step_count < SHARD_STEPS // 2:
            tiers[int(math.log(shard.step_count, MERGE_COUNT))].append(shard)
    crowded = next((tier for tier in tiers.values() if len(tier) >= MERGE_COUNT), None)
    if crowded is None:
        return list(shards)
    merged = write_shards(store, read_episodes(store, crowded))
    return compact(store, [shard for shard in shards if shard not in crowded] + merged)


def _with_stored_video(store: Store, episode: Episode) -> Episode:
    if episode.write_video is None:
        return episode
    with scratch_file(store.objects) as scratch:
        episode.write_video(scratch)
        video = store.adopt(scratch, "media", ".mp4")
    return Episode(episode.summary | {"video": video.path}, episode.steps)


def _write_shard(store: Store, episodes: list[Episode]) -> Shard:
    episodes = sorted(episodes, key=lambda episode: episode.summary["episode_id"])
    summaries = pa.Table.from_pylist([episode.summary for episode in episodes], schema=EPISODES)
    steps = pa.concat_tables(episode.steps for episode in episodes).combine_chunks()
    videos = sorted({episode.summary["video"] for episode in episodes} - {None})
    return Shard(
        episodes=_write_table(store, "episodes", summaries),
        steps=_write_table(store, "steps", steps),
        media=tuple(store.describe(video) for video in videos),
        episode_count=len(summaries),
        step_count=len(steps),
    )


def _write_table(store: Store, name: TableName, table: pa.Table) -> StoredFile:
    encodings = {
        column: kind for column, kind in _ENCODINGS.items() if column in table.schema.names
    }
    by_dictionary: Any = [column for column in table.schema.names if column not in encodings]
    # In memory first: while it chunks by content, Arrow aborts the process if a write fails.
    encoded = pa.BufferOutputStream()
    pq.write_table(
        table,
        encoded,
        row_group_size=ROW_GROUP_STEPS,
        compression="zstd",
        use_dictionary=by_dictionary,
        column_encoding=encodings,
        store_schema=False,
        use_content_defined_chunking=True,  # so that the Hub is sent only changed chunks
        write_page_index=True,
    )
    with scratch_file(store.objects) as scratch:
        scratch.write_bytes(encoded.getvalue())
        return store.adopt(scratch, name, ".parquet")
