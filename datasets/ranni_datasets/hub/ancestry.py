"""What a dataset and a repository have in common, which is the base for merging the two."""

import re
from collections.abc import Iterator

from ranni_datasets.hub.remote import Snapshot
from ranni_datasets.storage.gc import lineage
from ranni_datasets.storage.manifest import SHORT_ID_LENGTH
from ranni_datasets.storage.store import Store

_REFERENCE = re.compile(rf"([\w.-]+)@([0-9a-f]{{{SHORT_ID_LENGTH}}})")


def merge_base(snapshot: Snapshot, name: str) -> str | None:
    """The newest revision of the repository that the dataset's latest revision builds on.

    That is the last one synced with it, unless a newer one reached it by another repository.
    """
    store, refs = snapshot.store, snapshot.store.refs(name)
    theirs = {id[:SHORT_ID_LENGTH]: id for id in snapshot.revision_ids}
    synced = refs.synced_with(snapshot.repo)
    # A repository that was deleted and made again no longer has what was synced with it.
    last = synced.latest if synced and synced.latest in theirs.values() else None
    if last == snapshot.index.latest:
        return last
    older = set(ancestry(store, name, last))
    ours = [id for id in ancestry(store, name, refs.latest) if id not in older]
    ours += [] if last else [one.latest[:SHORT_ID_LENGTH] for one in refs.syncs]
    return next((theirs[id] for id in ours if id in theirs), last)


def ancestry(store: Store, name: str, start: str | None) -> Iterator[str]:
    """Short ids of a revision and its ancestors, newest first. Some may not be stored locally."""
    if start is not None:
        yield start[:SHORT_ID_LENGTH]
    for id in lineage(store, name, start):
        manifest = store.manifest(name, id)
        # A manifest has one parent. Only its message names what a merge or filter drew on.
        action = manifest.message.partition(" where ")[0]
        if action.startswith(("Merge ", "Keep from ")):
            pulled = action.endswith(" from the Hub")
            yield from (x for source, x in _REFERENCE.findall(action) if pulled or source != name)
        if manifest.parent is not None:
            yield manifest.parent[:SHORT_ID_LENGTH]
