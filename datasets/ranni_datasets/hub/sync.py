"""Downloading revisions and merging them with local ones. Every file's sha256 is checked."""

from ranni_datasets.catalog import CatalogEntry
from ranni_datasets.errors import DamagedDataError, RanniError
from ranni_datasets.hub.ancestry import merge_base
from ranni_datasets.hub.footage import footage_licences
from ranni_datasets.hub.remote import INDEX, HubUnreachableError, Snapshot, with_retries
from ranni_datasets.storage.commit import commit
from ranni_datasets.storage.manifest import Manifest, StoredFile, short_reference
from ranni_datasets.storage.shards import episodes_by_id, union, without_episodes
from ranni_datasets.storage.store import Store, Synced, match_revision
from ranni_datasets.ui.console import note, tracked


def fetch_catalogued(store: Store, name: str, entry: CatalogEntry, revision: str) -> str | None:
    """Get a revision from the catalog's Hub commit, and return its id if it is there."""
    repo = repo_for(name, entry, None)

    def attempt() -> str | None:
        snapshot = Snapshot.of(store, repo, entry.hub_commit)
        if revision != "latest":
            return fetch_named(snapshot, name, revision)
        if _predates_last_sync(snapshot, name):
            return store.refs(name).latest  # An older catalog must not undo a later pull.
        return synchronise(snapshot, name)

    with store.writing():
        try:
            return with_retries(attempt, repo)
        except HubUnreachableError as error:
            raise HubUnreachableError(
                f"{name}@{revision} is not here as catalog.yaml records it, and must be "
                f"downloaded. {error} Connect, or name a revision that is here."
            ) from error


def repo_for(name: str, entry: CatalogEntry, asked: str | None) -> str:
    if (repo := asked or entry.repo) is None:
        raise RanniError(
            f"catalog.yaml names no Hub repository for '{name}'. Pass --repo OWNER/NAME."
        )
    if "/" not in repo:
        raise RanniError(f"{repo!r} is not a Hub repository. Write it as OWNER/NAME.")
    return repo


def _predates_last_sync(snapshot: Snapshot, name: str) -> bool:
    """A repository only gains revisions, so an older commit lacks one that a newer has."""
    synced = snapshot.store.refs(name).synced_with(snapshot.repo)
    if synced is None or synced.latest in snapshot.revision_ids:
        return False
    return synced.latest in Snapshot.of(snapshot.store, snapshot.repo).revision_ids


def fetch_named(snapshot: Snapshot, name: str, revision: str) -> str | None:
    revision_id = match_revision(name, revision, snapshot.index.tags, snapshot.revision_ids)
    if revision_id is not None:
        _fetch(snapshot, name, revision_id)
        tags = {tag: id for tag, id in snapshot.index.tags.items() if id == revision_id}
        snapshot.store.update_refs(name, tags=tags | snapshot.store.refs(name).tags)
    return revision_id


def _fetch(snapshot: Snapshot, name: str, revision_id: str) -> None:
    store, manifest = snapshot.store, snapshot.manifest(revision_id)
    absent = []
    for file in tracked(manifest.files, f"Pulling {name} from {snapshot.repo}"):
        if store.holds(file):
            continue
        if file.path in snapshot.files:
            snapshot.download(file)
        else:
            absent.append(file)
    _excuse_withheld(snapshot, manifest, absent)
    manifest.save(store.manifest_path(name, revision_id))  # last, after all its files


def _excuse_withheld(snapshot: Snapshot, manifest: Manifest, absent: list[StoredFile]) -> None:
    """Record absent third-party clips as withheld. Any other absent file is damage."""
    only_media = all(file.path.startswith("media/") for file in absent)
    footage = footage_licences(snapshot.store, manifest) if absent and only_media else {}
    if lost := [file.path for file in absent if file.path not in footage]:
        raise DamagedDataError(f"{snapshot.repo} lacks {lost[0]}. Its owner can push it again.")
    for file in absent:
        snapshot.store.note_withheld(file)
    if absent:
        note(f"{len(absent):,} clips were kept off the Hub. Their tables and links are here.")


def synchronise(snapshot: Snapshot, name: str) -> str:
    store, theirs = snapshot.store, snapshot.index.latest
    if theirs is None:
        raise RanniError(f"{snapshot.repo} has no {INDEX}, so `datasets push` did not write it.")
    _fetch(snapshot, name, theirs)
    ours, base = store.refs(name).latest, merge_base(snapshot, name)
    if ours is None or ours in (base, theirs):
        latest = theirs
    elif theirs == base:
        latest = ours
    else:
        if base and base not in store.revision_ids(name):
            _fetch(snapshot, name, base)
        latest = _merge(store, name, base, ours, theirs)
    synced = Synced(repo=snapshot.repo, commit=snapshot.commit, latest=theirs)
    store.record_sync(name, synced, latest=latest)
    return latest


def _merge(store: Store, name: str, base: str | None, ours: str, theirs: str) -> str:
    """Keep what either side added, corrected or removed. Where both changed one episode, ours."""
    local, remote = store.manifest(name, ours), store.manifest(name, theirs)
    before = episodes_by_id(store, store.manifest(name, base).shards if base else ())
    here, there = episodes_by_id(store, local.shards), episodes_by_id(store, remote.shards)
    theirs_decides = {id for id in before if here.get(id) == before[id] != there.get(id)}
    removed_here = before.keys() - here.keys()
    shards = union(
        store,
        without_episodes(store, local.shards, theirs_decides),
        without_episodes(store, remote.shards, removed_here),
    )
    source = f"{short_reference(name, theirs)} from the Hub"
    note(f"Both sides have changed. Merging {source} into {short_reference(name, ours)}.")
    return commit(store, name, shards, f"Merge {source}", [remote.tables])
