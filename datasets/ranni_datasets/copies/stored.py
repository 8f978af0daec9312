"""Finding duplicates among stored episodes, so that none leaks from training into a test."""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from ranni_datasets.copies.index import ANCHORS_FOLDER, Content, EpisodeIndex, Overlap
from ranni_datasets.copies.overlaps import DISTANCE, anchors_of, rounding
from ranni_datasets.episodes.episode import IDENTITY, content_id
from ranni_datasets.errors import RanniError
from ranni_datasets.schema import SIMULATED, TABLE
from ranni_datasets.splits import same_side
from ranni_datasets.storage.manifest import Shard
from ranni_datasets.storage.shards import episode_ids, read_episodes, read_table
from ranni_datasets.storage.store import Store
from ranni_datasets.util.files import write_bytes

MIN_REPEATED_ANCHORS = 0.1  # the share above which an episode is compared row by row


def is_firsthand(summary: dict[str, Any]) -> bool:
    """Play that was recorded here, or that has its own video, is never a copy."""
    return summary["policy"] is not None or summary["video"] is not None


def stored_copies(store: Store, revision_id: str, shards: Sequence[Shard]) -> list[str]:
    """The episodes that repeat another, or that overlap one in a different split.

    An import stores none, but earlier releases did, and `add_episodes` stores what it is given.
    """
    path = store.derived / revision_id / f"copies-{ANCHORS_FOLDER}.json"
    with suppress(OSError, ValueError):
        return json.loads(path.read_bytes())
    tables = (read_table(store, x, "episodes", ["source", "policy", "video"]) for x in shards)
    if not any(_may_be_copy(summary) for table in tables for summary in table.to_pylist()):
        return []
    index, copies = EpisodeIndex(store, shards), set()
    for id in index.repetitive(MIN_REPEATED_ANCHORS):
        content = index.content(id)
        for overlap in index.overlaps(content, anchors_of(content.signals), but=id):
            copies.add(_copy_of_pair(content, overlap))
    found = sorted(copies - {None})
    with suppress(OSError):  # The workspace may be read-only.
        write_bytes(path, json.dumps(found).encode())
    return found


def copies_of(
    original_ids: Collection[str],
    originals: EpisodeIndex,
    store: Store,
    shards: Iterable[Shard],
    among: Collection[str],
) -> Iterator[str]:
    """The ids in `among` of episodes that overlap any of the originals.

    An original that is not in the index is matched by id, which finds only unchanged copies.
    """
    shards = (x for x in shards if any(y in among for y in episode_ids(store, x)))
    for episode in read_episodes(store, shards):
        if (id := episode.summary["episode_id"]) in among:
            content = Content.of(episode)
            columns = {x: episode.steps[x].to_numpy().astype(float) for x in IDENTITY}
            unchanged = "boss_anim_id" in content.columns and content_id(columns) in original_ids
            if unchanged or next(originals.overlaps(content, anchors_of(content.signals)), None):
                yield id


def find_episodes(store: Store, wanted: Collection[str], revision_id: str) -> EpisodeIndex:
    """Index these episodes, from that revision or else from any other in the workspace."""
    revisions = [(name, id) for name in store.names() for id in store.revision_ids(name)]
    latest = {store.refs(name).latest for name in store.names()}
    revisions.sort(key=lambda x: (x[1] != revision_id, x[1] not in latest))
    missing, shards = set(wanted), []
    for shard in readable_shards(store, revisions):
        if here := missing.intersection(episode_ids(store, shard)):
            shards.append(shard)
            missing -= here
        if not missing:
            break
    return EpisodeIndex(store, shards, set(wanted))


def readable_shards(store: Store, revisions: Iterable[tuple[str, str]]) -> Iterator[Shard]:
    """Each intact shard once. Damage is skipped, since the user did not ask for these datasets."""
    listed = set()
    for name, revision_id in revisions:
        with suppress(RanniError):
            for shard in store.manifest(name, revision_id).shards:
                if shard not in listed and store.holds(shard.episodes) and store.holds(shard.steps):
                    yield shard
                listed.add(shard)


def _may_be_copy(summary: dict[str, Any]) -> bool:
    return summary["source"] != SIMULATED and not is_firsthand(summary)


def _copy_of_pair(content: Content, overlap: Overlap) -> str | None:
    original, copy = (x.summary for x in sorted((content, overlap.other), key=_precedence))
    apart = not same_side(original["episode_id"], copy["episode_id"])
    redundant = overlap.steps == copy["steps"]
    return copy["episode_id"] if _may_be_copy(copy) and (apart or redundant) else None


def _precedence(content: Content) -> tuple:
    """The likeliest original sorts first."""
    summary = content.summary
    return (
        _may_be_copy(summary),
        summary["source"] == TABLE,
        -summary["steps"],
        -len(content.columns),
        rounding(content.signals[DISTANCE]),
        summary["episode_id"],
    )
