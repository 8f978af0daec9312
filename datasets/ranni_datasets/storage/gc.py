"""Keeping the data folder small. Everything here runs under the write lock."""

import shutil
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ranni_datasets.catalog import catalog_entry
from ranni_datasets.errors import RanniError
from ranni_datasets.storage.references import recorded_revisions
from ranni_datasets.storage.store import Store, Workspace
from ranni_datasets.ui.console import counted, note
from ranni_datasets.util.files import PARTIAL_SUFFIX, when_free

CROWDED_REVISIONS = 100  # unpacked manifests at which packing starts
LOOSE_REVISIONS = 30  # the newest stay unpacked, as a reader may have them open
MAX_PACKED_BYTES = 2**20


class Collected(NamedTuple):
    revisions: int
    files: int
    loose_bytes: int


def collect_garbage(
    *, keep_last: int | None = None, dry_run: bool = False, workspace: Workspace = None
) -> Collected:
    """Remove files that no revision needs, such as those an interrupted write left.

    Only with `keep_last` are revisions dropped: all but the newest, the tagged, the pinned, those
    last synced with the Hub, and those that a run or model in the workspace records.
    """
    store = Store(workspace)
    if keep_last is not None and keep_last < 1:
        raise RanniError("--keep-last must be at least 1.")
    if not store.root.exists():
        return Collected(0, 0, 0)
    with store.writing():
        every = {(name, id) for name in store.names() for id in store.revision_ids(name)}
        kept = _in_use(store, keep_last or 1) | (set() if keep_last else every)
        kept |= _needed_by_runs(store, every - kept)
        dropped = [store.manifest_path(*revision) for revision in every - kept]
        stored = {*store.objects.glob("*/*"), *store.pack.paths(store.objects)}
        unneeded = stored - _files_of(store, kept) | {*store.root.rglob(f"*{PARTIAL_SUFFIX}")}
        unneeded |= {*store.derived.glob("*")} - {store.derived / id for _, id in kept}
        size = sum(path.stat().st_size for path in unneeded if path.is_file())
        if not dry_run:
            _remove(store, dropped)  # first, so that no revision is ever left without its files
            _remove(store, sorted(unneeded))
        return Collected(len(dropped), len(unneeded), size)


def pack_if_crowded(store: Store, name: str) -> None:
    """Move old manifests, and the small files that only they need, into the pack."""
    if len(_loose_manifests(store, name)) < CROWDED_REVISIONS + len(store.refs(name).tags):
        return
    try:
        in_use = _in_use(store, LOOSE_REVISIONS)
        manifests = {path for name in store.names() for path in _loose_manifests(store, name)}
        manifests -= {store.manifest_path(*revision) for revision in in_use}
        tables = {*store.objects.glob("*/*.parquet")} - _files_of(store, in_use)
        small = [path for path in tables if path.stat().st_size <= MAX_PACKED_BYTES]
        store.pack.absorb([*manifests, *small])
    except (RanniError, OSError) as error:  # The write that led here has already succeeded.
        note(f"Old revisions could not be packed, and stay as they are: {error}")


def lineage(store: Store, name: str, start: str | None) -> Iterator[str]:
    """A revision and its ancestors, as far back as they are stored locally."""
    present = set(store.revision_ids(name))
    while start in present:
        yield start
        start = store.manifest(name, start).parent


def _in_use(store: Store, newest: int) -> set[tuple[str, str]]:
    in_use = set()
    for name in store.names():
        refs, pin = store.refs(name), catalog_entry(store.workspace, name).pin
        named = [refs.latest, *refs.tags.values(), pin and store.find(name, pin)]
        named += [
            *(synced.latest for synced in refs.syncs),
            *islice(lineage(store, name, refs.latest), newest),
        ]
        in_use |= {(name, id) for id in named if id}
    return in_use


def _needed_by_runs(store: Store, revisions: set[tuple[str, str]]) -> set[tuple[str, str]]:
    recorded = recorded_revisions(store.workspace) if revisions else set()
    if needed := {(name, id) for name, id in revisions if id in recorded}:
        note(f"Keeping {counted(len(needed), 'older revision')} that runs or models record.")
    return needed


def _files_of(store: Store, revisions: Iterable[tuple[str, str]]) -> set[Path]:
    manifests = (store.manifest(*revision) for revision in revisions)
    return {store.objects / path for path in {f.path for one in manifests for f in one.files}}


def _loose_manifests(store: Store, name: str) -> list[Path]:
    return list(store.manifest_path(name, "any").parent.glob("*.json"))


def _remove(store: Store, paths: list[Path]) -> None:
    store.pack.discard(paths)
    for path in paths:
        when_free(
            partial(shutil.rmtree, path) if path.is_dir() else partial(path.unlink, missing_ok=True)
        )
