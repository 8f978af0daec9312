"""Making a list of shards a dataset's latest revision."""

from collections.abc import Sequence

from ranni_datasets.errors import RanniError
from ranni_datasets.storage.gc import pack_if_crowded
from ranni_datasets.storage.manifest import ExtraTables, Manifest, Shard, StoredFile
from ranni_datasets.storage.shards import compact
from ranni_datasets.storage.store import Store


def latest_shards(store: Store, name: str) -> tuple[Shard, ...]:
    latest = store.refs(name).latest
    return store.manifest(name, latest).shards if latest else ()


def commit(
    store: Store, name: str, shards: Sequence[Shard], message: str, more: Sequence[ExtraTables] = ()
) -> str:
    """Make `shards` the latest revision, unless they already are, and return its id.

    The dataset keeps its extra tables, and gains the files in `more` that it lacks.
    The caller holds the write lock.
    """
    if not shards:
        raise RanniError(f"That would leave '{name}' with no episodes, so nothing was written.")
    latest = store.refs(name).latest
    held = store.manifest(name, latest).tables if latest else {}
    tables = _all_files([held, *more])
    if latest is None or set(shards) != set(latest_shards(store, name)) or tables != held:
        compacted = tuple(compact(store, shards))
        manifest = Manifest(parent=latest, message=message, shards=compacted, tables=tables)
        manifest.save(store.manifest_path(name, manifest.id))
        store.update_refs(name, latest=manifest.id)
        latest = manifest.id
        pack_if_crowded(store, name)
    return latest


def _all_files(sources: Sequence[ExtraTables]) -> dict[str, tuple[StoredFile, ...]]:
    return {
        table: tuple(dict.fromkeys(file for one in sources for file in one.get(table, ())))
        for source in sources
        for table in source
    }
