"""The one way in: episodes are added to a dataset as a new revision, all of them or none."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

from ranni_datasets.catalog import split_reference
from ranni_datasets.episode import Episode
from ranni_datasets.errors import RanniError
from ranni_datasets.housekeeping import pack_if_crowded
from ranni_datasets.manifest import Manifest, Shard
from ranni_datasets.revision import Revision
from ranni_datasets.shards import compact, episode_ids, read_table, without_episodes, write_shards
from ranni_datasets.store import Store, Workspace

_CORRECTABLE = ("step_hz", "dodge_prob", "boss", "licence", "keybinds")  # by an import option


def add_episodes(
    dataset: str,
    episodes: Iterable[Episode],
    *,
    message: str,
    replace: bool = False,
    workspace: Workspace = None,
) -> Revision:
    """Add episodes on top of the dataset's latest revision. No pin moves.

    An episode that is already there is skipped, unless it now states another step rate, press
    probability, boss, licence or key binding: then it replaces the old one, as it always does
    with `replace`.
    With nothing new, no revision is made.
    """
    store, name = Store(workspace), writable_name(dataset)
    with store.writing():
        shards = latest_shards(store, name)
        corrected: set[str] = set()
        added = write_shards(store, _new_episodes(store, shards, episodes, corrected, replace))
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
        pack_if_crowded(store, name)
    return Revision.at(store, name, latest)


def _new_episodes(
    store: Store,
    shards: Sequence[Shard],
    episodes: Iterable[Episode],
    corrected: set[str],
    replace: bool,
) -> Iterator[Episode]:
    """Yield the episodes to write, and collect in `corrected` the ids that they replace."""
    shard_of = {id: place for place, shard in enumerate(shards) for id in episode_ids(store, shard)}
    seen = set()

    @cache
    def summaries(place: int) -> dict[str, dict[str, Any]]:
        return {
            row["episode_id"]: row
            for row in read_table(store, shards[place], "episodes").to_pylist()
        }

    for episode in episodes:
        id = episode.summary["episode_id"]
        if id in seen:
            continue
        seen.add(id)
        if id not in shard_of:
            yield episode
        elif replace:
            corrected.add(id)
            yield episode
        elif _corrects(episode.summary, stored := summaries(shard_of[id])[id]):
            _refuse_to_forget(episode.summary, stored)
            corrected.add(id)
            licence = episode.summary["licence"] or stored["licence"]
            yield episode._replace(summary=episode.summary | {"licence": licence})


def _corrects(new: dict[str, Any], old: dict[str, Any]) -> bool:
    return any(_is_stated(new, key) for key in _differences(new, old))


def _refuse_to_forget(new: dict[str, Any], old: dict[str, Any]) -> None:
    for key in _differences(new, old):
        if key != "licence" and _is_stated(old, key) and not _is_stated(new, key):
            raise RanniError(
                f"{new['source_name']} is stored with a stated {key}, which this "
                "correction would replace by a guess. State it again too."
            )


def _differences(new: dict[str, Any], old: dict[str, Any]) -> list[str]:
    def same(a: Any, b: Any) -> bool:
        return a == b or (isinstance(a, float) and math.isclose(a, b or 0, rel_tol=1e-3))

    return [key for key in _CORRECTABLE if not same(new[key], old[key])]


def _is_stated(summary: dict[str, Any], key: str) -> bool:
    return summary[key] is not None and key not in summary["assumed"]
