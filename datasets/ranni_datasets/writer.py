"""The one way in: episodes are added to a dataset as a new revision, all of them or none."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

from ranni_datasets.catalog import split_reference
from ranni_datasets.episode import Episode
from ranni_datasets.errors import RanniError
from ranni_datasets.manifest import Manifest, Shard
from ranni_datasets.revision import Revision
from ranni_datasets.shards import compact, episode_ids, read_table, without_episodes, write_shards
from ranni_datasets.store import Store, Workspace

_CORRECTABLE = ("step_hz", "dodge_prob", "boss")


def add_episodes(
    dataset: str, episodes: Iterable[Episode], *, message: str, workspace: Workspace = None
) -> Revision:
    """Add episodes on top of the dataset's latest revision. No pin moves.

    An episode that is already there is skipped, unless it now states another step rate, press
    probability or boss: then it replaces the old one. With nothing new, no revision is made.
    """
    store, name = Store(workspace), writable_name(dataset)
    with store.writing():
        shards = latest_shards(store, name)
        corrected: set[str] = set()
        added = write_shards(store, _new_episodes(store, shards, episodes, corrected))
        return commit(store, name, without_episodes(store, shards, corrected) + added, message)


def writable_name(dataset: str) -> str:
    name, revision = split_reference(dataset)
    if revision not in (None, "latest"):
        raise RanniError(f"{dataset} is a revision, and revisions never change. Write to {name}.")
    return name


def latest_shards(store: Store, name: str) -> tuple[Shard, ...]:
    latest = store.refs(name).latest
    return store.manifest(name, latest).shards if latest else ()


def commit(store: Store, name: str, shards: Sequence[Shard], message: str) -> Revision:
    """Make `shards` the latest revision, unless they already are. Needs the write lock."""
    if not shards:
        raise RanniError(f"That would leave '{name}' with no episodes, so nothing was written.")
    latest = store.refs(name).latest
    if latest is None or set(shards) != set(latest_shards(store, name)):
        manifest = Manifest(parent=latest, message=message, shards=tuple(compact(store, shards)))
        store.commit(name, manifest)
        latest = manifest.id
    return Revision(store, name, latest, store.manifest(name, latest))


def _new_episodes(
    store: Store, shards: Sequence[Shard], episodes: Iterable[Episode], corrected: set[str]
) -> Iterator[Episode]:
    """Yield the episodes to write, and collect in `corrected` the ids that they replace."""
    shard_of = {id: shard for shard in shards for id in episode_ids(store, shard)}
    seen = set()

    @cache
    def summaries(shard: Shard) -> dict[str, dict[str, Any]]:
        return {row["episode_id"]: row for row in read_table(store, shard, "episodes").to_pylist()}

    for episode in episodes:
        id = episode.summary["episode_id"]
        if id in seen:
            continue
        seen.add(id)
        if id not in shard_of:
            yield episode
        elif _corrects(episode.summary, summaries(shard_of[id])[id]):
            corrected.add(id)
            yield episode


def _corrects(new: dict[str, Any], old: dict[str, Any]) -> bool:
    stated = [key for key in _CORRECTABLE if key not in new["assumed"] and new[key] is not None]
    return any(
        not math.isclose(new[key], old[key] or 0, rel_tol=1e-6)
        if isinstance(new[key], int | float)
        else new[key] != old[key]
        for key in stated
    )
