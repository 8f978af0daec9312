"""Edits. Each makes a new revision, which shares every shard that it leaves alone."""

import re
from collections.abc import Iterator, Sequence

from ranni_datasets.copies.deduplicate import Deduplicator
from ranni_datasets.episodes.episode import Episode
from ranni_datasets.errors import RanniError
from ranni_datasets.revision import Revision, open_dataset
from ranni_datasets.sql.database import matching_episodes
from ranni_datasets.storage.commit import commit, latest_shards
from ranni_datasets.storage.manifest import Shard
from ranni_datasets.storage.shards import read_episodes, union, without_episodes, write_shards
from ranni_datasets.storage.store import Store, Workspace
from ranni_datasets.ui.console import note
from ranni_datasets.writer import catch_up, writable_name


def merge(sources: Sequence[str | Revision], dataset: str, workspace: Workspace = None) -> Revision:
    """Add the sources' episodes to `dataset`. Of duplicates, the most complete is kept."""
    store, name = Store(workspace), writable_name(dataset)
    with store.writing():
        revisions = [open_dataset(source, workspace) for source in sources]
        catch_up(store, name)
        shards = list(latest_shards(store, name))
        for revision in revisions:
            if revision.store.root != store.root:
                raise RanniError(f"{revision} is in another workspace. Push it and pull it here.")
            shards = _union_without_copies(store, shards, revision.manifest.shards)
        tables = [revision.manifest.tables for revision in revisions]
        message = f"Merge {', '.join(map(str, revisions))}"
        return Revision.at(store, name, commit(store, name, shards, message, tables))


def _union_without_copies(
    store: Store, first: Sequence[Shard], second: Sequence[Shard]
) -> list[Shard]:
    if not first:
        return union(store, first, second)
    deduplicator, others = Deduplicator(store, first), [x for x in second if x not in first]
    left_out, replaced = set[str](), set[str]()

    def changed() -> Iterator[Episode]:
        """The episodes to rewrite. The others stay in their shards."""
        for episode in read_episodes(store, others):
            id = episode.summary["episode_id"]
            admitted = deduplicator.admit(episode, keep_id=True)
            if admitted is None or admitted.replaces or admitted.summary["episode_id"] != id:
                left_out.add(id)
            if admitted and admitted.replaces:
                replaced.add(admitted.replaces)
            if admitted and id in left_out:
                yield admitted

    rewritten = write_shards(store, changed())
    deduplicator.report()
    kept = union(store, without_episodes(store, first, replaced), rewritten)
    return union(store, kept, without_episodes(store, others, left_out))


def filter_episodes(
    dataset: str | Revision, condition: str, *, into: str | None = None, workspace: Workspace = None
) -> Revision:
    """Keep the episodes for which a SQL condition holds, in this dataset or in a new one."""
    source = open_dataset(dataset, workspace)
    store, name = source.store, writable_name(into or source.name)
    unwanted = set(source.arrow("episodes")["episode_id"].to_pylist())
    unwanted -= set(wanted := matching_episodes(source, condition, required=False))
    if not wanted:
        note(f"No episode of {source} matches, so the new revision is empty.")
    with store.writing():
        catch_up(store, name)
        if store.refs(name).latest not in (None, source.id):
            raise RanniError(
                f"The latest revision of '{name}' is not {source}, and would be replaced. "
                f"Filter {name}@latest, or give --into a new name."
            )
        shards = without_episodes(store, source.manifest.shards, unwanted)
        message = f"Keep from {source} where {_without_names(condition, source, unwanted)}"
        latest = commit(store, name, shards, message, [source.manifest.tables])
        return Revision.at(store, name, latest)


def _without_names(condition: str, source: Revision, removed: set[str]) -> str:
    """A revision's message is shared with it, so it must not name the episodes that it removed."""
    rows = source.arrow("episodes", ["episode_id", "source_name", "title", "channel"]).to_pylist()
    values = (x for row in rows if row["episode_id"] in removed for x in row.values() if x)
    names = "\n".join(values).lower()

    def hide(literal: re.Match[str]) -> str:
        pieces = re.split(r"[%*]", literal[1].replace("''", "'").lower())
        return "'...'" if any(pieces) and all(x in names for x in pieces) else literal[0]

    return re.sub(r"'((?:[^']|'')*)'", hide, condition)
