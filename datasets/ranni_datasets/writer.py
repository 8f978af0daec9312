"""Adding episodes to a dataset as one new revision, atomically. Every recording comes this way."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, get_args

import pyarrow as pa
import pyarrow.parquet as pq

from ranni_datasets.catalog import catalog_entry, split_reference
from ranni_datasets.episodes.episode import Episode
from ranni_datasets.episodes.missed_steps import noting_missed_steps
from ranni_datasets.episodes.unlogged_keys import without_unlogged_keys
from ranni_datasets.errors import RanniError
from ranni_datasets.revision import Revision, open_dataset
from ranni_datasets.storage.commit import commit, latest_shards
from ranni_datasets.storage.manifest import EXTRA_NAME_PATTERN, Shard, StoredFile, TableName
from ranni_datasets.storage.shards import (
    episode_ids,
    episodes_by_id,
    without_episodes,
    write_shards,
)
from ranni_datasets.storage.store import Store, Workspace
from ranni_datasets.ui.console import note
from ranni_datasets.util.files import scratch_file

_CORRECTABLE = ("step_hz", "dodge_prob", "boss", "licence", "keybinds")  # by an import option


def add_episodes(
    dataset: str,
    episodes: Iterable[Episode],
    *,
    message: str,
    replace: bool = False,
    rows: Mapping[str, pa.Table] | None = None,
    workspace: Workspace = None,
) -> Revision:
    """Add episodes on top of the dataset's latest revision. No pin moves.

    An episode that is already there is skipped, unless it now states another step rate, press
    probability, boss, licence or key binding: then it replaces the old one, as it always does
    with `replace`.
    `rows` are appended to the extra tables that they name. With nothing new, no revision is made.
    """
    store, name = Store(workspace), writable_name(dataset)
    with store.writing():
        catch_up(store, name)
        shards = latest_shards(store, name)
        corrected, dropped = set[str](), set[str]()
        episodes = without_unlogged_keys(noting_missed_steps(episodes), store.workspace)
        added = write_shards(
            store, _new_episodes(store, shards, episodes, corrected, dropped, replace)
        )
        tables = {table: [_write_rows(store, table, x)] for table, x in (rows or {}).items()}
        kept = without_episodes(store, shards, corrected) + without_episodes(store, added, dropped)
        return Revision.at(store, name, commit(store, name, kept, message, [tables]))


def writable_name(dataset: str) -> str:
    name, revision = split_reference(dataset)
    if revision not in (None, "latest"):
        raise RanniError(f"{dataset} is a revision, and revisions never change. Write to {name}.")
    return name


def catch_up(store: Store, name: str) -> None:
    """Fetch the Hub commit that the catalog records, so that the next write builds on it."""
    if catalog_entry(store.workspace, name).hub_commit is not None:
        try:
            open_dataset(f"{name}@latest", store.workspace)
        except RanniError as error:  # A recording must be stored, whatever the network does.
            note(f"{error} Writing to what is here; `datasets pull` will merge the two.")


def _write_rows(store: Store, table: str, rows: pa.Table) -> StoredFile:
    if table in get_args(TableName) or not re.fullmatch(EXTRA_NAME_PATTERN, table):
        raise RanniError(
            f"An extra table cannot be called {table!r}. Use a new name of up to 40 lower-case "
            "letters, digits and underscores."
        )
    with scratch_file(store.objects) as scratch:
        pq.write_table(rows, scratch, compression="zstd", store_schema=False)
        return store.adopt(scratch, "tables", ".parquet")


def _new_episodes(
    store: Store,
    shards: Sequence[Shard],
    episodes: Iterable[Episode],
    corrected: set[str],
    dropped: set[str],
    replace: bool,
) -> Iterator[Episode]:
    """Yield the episodes to write, and collect the ids that they replace.

    Those go in `corrected` if they were stored before, and in `dropped` if they were just written.
    """
    shard_of = {id: place for place, shard in enumerate(shards) for id in episode_ids(store, shard)}
    summaries, seen = cache(lambda place: episodes_by_id(store, [shards[place]])), set()

    for episode in episodes:
        id = episode.summary["episode_id"]
        if episode.replaces not in (None, id):
            dropped.add(str(episode.replaces))
        if id in seen:
            continue
        seen.add(id)
        if id not in shard_of:
            yield episode
        elif replace or episode.replaces:
            corrected.add(id)
            yield episode
        elif _corrects(episode.summary, stored := summaries(shard_of[id])[id]):
            corrected.add(id)
            licence = episode.summary["licence"] or stored["licence"]
            yield episode._replace(summary=episode.summary | {"licence": licence})


def _corrects(new: dict[str, Any], old: dict[str, Any]) -> bool:
    """Whether `new` states a different value. It may not replace a stated one by a guess."""
    differences = [key for key in _CORRECTABLE if not _same(new[key], old[key])]
    if not any(_is_stated(new, key) for key in differences):
        return False
    for key in differences:
        if key != "licence" and _is_stated(old, key) and not _is_stated(new, key):
            raise RanniError(
                f"{new['source_name']} is stored with a stated {key}, which this "
                "correction would replace by a guess. State it again too."
            )
    return True


def _same(a: Any, b: Any) -> bool:
    return a == b or (isinstance(a, float) and math.isclose(a, b or 0, rel_tol=1e-3))


def _is_stated(summary: dict[str, Any], key: str) -> bool:
    return summary[key] is not None and key not in summary["assumed"]
