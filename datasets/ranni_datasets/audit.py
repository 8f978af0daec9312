"""`datasets check`: is a revision intact, and which of its episodes are suspect?"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from ranni_datasets.episodes.episode import RANGES
from ranni_datasets.episodes.quality import FLAG_REASONS
from ranni_datasets.errors import DamagedDataError
from ranni_datasets.revision import Revision, open_dataset
from ranni_datasets.schema import OUTCOMES, SCHEMAS, refuse_later_columns
from ranni_datasets.storage.manifest import Shard, StoredFile
from ranni_datasets.storage.parquet import scan_polars
from ranni_datasets.storage.store import Store, Workspace
from ranni_datasets.ui.console import tracked
from ranni_datasets.util.files import Document

_Files = list[tuple[StoredFile, str | None]]  # each with the table whose columns it must have


class Suspect(Document):
    episode_id: str
    source_name: str
    flagged_steps: int
    left_out: bool  # the whole episode is excluded from fitting and evaluation
    flags: dict[str, int]  # the number of rows with each flag
    reason: str


class Audit(Document):
    dataset: str
    revision: str
    episodes: int
    steps: int
    damage: list[str]
    clips_withheld: int  # kept off the Hub by their owner, and so not here
    flagged_steps: int
    flags: dict[str, int]
    suspects: list[Suspect]  # the worst first


def check(dataset: str | Revision, workspace: Workspace = None) -> Audit:
    """Verify every hash, the schema, the order of steps and the ranges. `damage` lists failures."""
    revision = open_dataset(dataset, workspace)
    damage, suspects, ids = [], [], Counter()
    for shard in tracked(revision.manifest.shards, "Checking"):
        faults = list(_file_faults(revision.store, _files_of(revision.store, shard)))
        if not faults:
            episodes, steps = (_read(revision.store, shard, x) for x in ("episodes", "steps"))
            faults = [f"{shard.steps.path}: {x}." for x in _content_faults(shard, episodes, steps)]
            ids.update(episodes["episode_id"])
            suspects += [] if faults else _suspects(episodes, steps)
        damage += faults
    extra_files = (file for files in revision.manifest.tables.values() for file in files)
    damage += _file_faults(revision.store, [(file, None) for file in extra_files])
    damage += [f"Episode {id} is stored {count} times." for id, count in ids.items() if count > 1]
    return Audit(
        **revision.totals(),
        damage=damage,
        clips_withheld=len(revision.withheld_videos),
        flagged_steps=sum(suspect.flagged_steps for suspect in suspects),
        flags=sum((Counter(suspect.flags) for suspect in suspects), Counter()),
        suspects=sorted(suspects, key=lambda x: (not x.left_out, -x.flagged_steps, x.source_name)),
    )


def _read(store: Store, shard: Shard, table: str) -> pl.DataFrame:
    return scan_polars(table, [store.objects / getattr(shard, table).path]).collect()


def _files_of(store: Store, shard: Shard) -> _Files:
    tables = [(shard.episodes, "episodes"), (shard.steps, "steps")]
    return [*tables, *((video, None) for video in shard.media if not store.withheld(video))]


def _file_faults(store: Store, files: _Files) -> Iterator[str]:
    for file, table in files:
        try:
            path = store.verified_path(file)
            if table is not None and not _has_valid_columns(table, path):
                yield f"{file.path} does not have this format's columns and types."
        except DamagedDataError as error:
            yield str(error)
        except pa.ArrowException as error:
            yield f"{file.path} is not Parquet: {error}"


def _has_valid_columns(table: str, path: Path) -> bool:
    stored, schema = pq.read_schema(path), SCHEMAS[table]
    refuse_later_columns(table, stored.names, path)
    typed = all(field.type == schema.field(field.name).type for field in stored)
    return typed and {"episode_id", "flags"} <= set(stored.names)


def _content_faults(shard: Shard, episodes: pl.DataFrame, steps: pl.DataFrame) -> Iterator[str]:
    if (len(episodes), len(steps)) != (shard.episode_count, shard.step_count):
        yield "the numbers of rows are not those in the manifest"
    runs = steps["episode_id"].rle().struct.unnest()
    if runs.select("value", "len").rows() != episodes.select("episode_id", "steps").rows():
        yield "the steps are not those of its episodes, each whole and in order"
    position = pl.int_range(pl.len()).over("episode_id")
    tests = {
        "steps do not count up from 0": pl.col("step").ne_missing(position),
        "time_s runs backwards": (pl.col("time_s").diff() < 0) & (pl.col("step") > 0),
    } | {
        f"{name} is outside {low:g} to {high:g}": ~pl.col(name)
        .cast(pl.Float64)
        .is_between(low, high)
        for name, (low, high) in RANGES.items()
    }
    firsts = steps.select(pl.col("episode_id").filter(x).first().alias(k) for k, x in tests.items())
    for fault, episode_id in firsts.row(0, named=True).items():
        if episode_id is not None:
            yield f"{fault} in episode {episode_id}"
    if not (
        episodes["outcome"].is_in(OUTCOMES).all() and np.all(episodes["step_hz"].to_numpy() > 0)
    ):
        yield "an episode has no valid outcome or step rate"
    if not set(episodes["video"].drop_nulls()) <= {video.path for video in shard.media}:
        yield "an episode's video is not in the manifest"


def _suspects(episodes: pl.DataFrame, steps: pl.DataFrame) -> list[Suspect]:
    flagged = steps.select("episode_id", "flags").filter(pl.col("flags").list.len() > 0)
    counts: dict[str, dict[str, int]] = defaultdict(dict)
    grouped = flagged.explode("flags").group_by("episode_id", "flags").len()
    for id, flag, rows in grouped.sort("len", "flags", descending=True).iter_rows():
        counts[id][flag] = rows
    return [
        Suspect(
            episode_id=id,
            source_name=source_name,
            flagged_steps=flagged_steps,
            left_out=bool(own_flags),
            flags=counts[id],
            reason="; ".join(FLAG_REASONS.get(flag, flag) for flag in own_flags or counts[id]),
        )
        for id, source_name, flagged_steps, own_flags in episodes.select(
            "episode_id", "source_name", "flagged_steps", "flags"
        ).iter_rows()
        if own_flags or id in counts
    ]
