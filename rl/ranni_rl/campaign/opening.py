"""Starting a campaign in a folder, or checking that it is the one already there."""

import re
from itertools import count
from pathlib import Path
from typing import Any

import polars as pl

from ranni_datasets.edits import filter_episodes
from ranni_datasets.errors import RanniError
from ranni_datasets.revision import open_dataset
from ranni_datasets.storage.store import Store
from ranni_datasets.ui.console import counted, note
from ranni_datasets.util.files import PARTIAL_SUFFIX
from ranni_datasets.util.settings import refuse_unused
from ranni_ingest.siphon.settings import Setup
from ranni_models.twin.spatial.fitting.train import spatial_episodes
from ranni_rl.campaign.playing import SCORED
from ranni_rl.campaign.schedule import SHORTEST_ROUND_S
from ranni_rl.runs.campaign_record import RECORD, Campaign
from ranni_rl.runs.folder import LOCK
from ranni_rl.tasks.spatial.task import SpatialConfig

_OWN_KEYS = ("task", "init", "twin", "test_fold", "seed")  # of each round's config
_FIXED = ("boss", "character", "seed", "settings")  # The budget and the target may change.


def open_campaign(
    folder: Path, setup: Setup, dataset: str | None, asked: dict[str, Any]
) -> Campaign:
    name = _new_dataset_name(f"{setup.boss}-{folder.resolve().name}", setup.workspace)
    record = Campaign.parse(asked | {"boss": setup.boss, "dataset": name}, "The options")
    _check(record)
    if (folder / RECORD).is_file():
        return _resumed(Campaign.load(folder / RECORD), record, dataset, folder)
    if any(x.name != LOCK and x.suffix != PARTIAL_SUFFIX for x in folder.glob("*")):
        raise RanniError(f"{folder} holds other files. Give --out a new or empty folder.")
    note(f"Every step is stored in '{name}'.")
    return _started_from(record, dataset, setup.workspace) if dataset else record


def stored_steps(dataset: str, workspace: Path) -> int:
    if not Store(workspace).refs(dataset).latest:
        return 0
    return open_dataset(f"{dataset}@latest", workspace).totals()["steps"]


def _check(record: Campaign) -> None:
    if 3600 * record.budget_hours < SHORTEST_ROUND_S:
        raise RanniError(f"A campaign needs at least {SHORTEST_ROUND_S / 3600:.2f} game hours.")
    if own := [key for key in _OWN_KEYS if key in record.settings]:
        raise RanniError(f"A campaign sets {own[0]} itself. Leave it out of the config.")
    refuse_unused(SpatialConfig.parse(record.settings, "The config").unused(record.settings))


def _new_dataset_name(words: str, workspace: Path) -> str:
    stem = re.sub(r"[^a-z0-9]+", "-", words.lower())[:70].strip("-")
    names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    return next(name for name in names if not Store(workspace).refs(name).latest)


def _resumed(stored: Campaign, asked: Campaign, dataset: str | None, folder: Path) -> Campaign:
    changed = [key for key in _FIXED if getattr(stored, key) != getattr(asked, key)]
    changes = [f"{key} {getattr(stored, key)}, not {getattr(asked, key)}" for key in changed]
    if dataset and dataset.split("@")[0] != (stored.started_from or "").split("@")[0]:
        changes.append(f"a start from {stored.started_from or 'no data'}, not {dataset}")
    if changes:
        raise RanniError(
            f"{folder} holds a campaign with {'; '.join(changes)}. Name another --out."
        )
    note(f"Resuming after {counted(len(stored.rounds), 'round')}.")
    return stored.model_copy(update=asked.model_dump(include={"budget_hours", "target_win_rate"}))


def _started_from(record: Campaign, dataset: str, workspace: Path) -> Campaign:
    """The suitable episodes are copied, so that the given dataset stays as it is."""
    revision = open_dataset(dataset, workspace)
    suitable = spatial_episodes(revision, None).where(
        (pl.col("boss") == record.boss)
        & (pl.col("character").fill_null(record.character) == record.character)
        & ((pl.col("step_hz") / SCORED.step_hz - 1).abs() < 0.05)
    )
    note(
        f"Starting from {counted(len(suitable.ids), 'episode')} of {revision}: those of "
        f"{record.boss} and {record.character} with positions, facings and animation clocks."
    )
    known: dict[str, Any] = {"started_from": f"{revision.name}@{revision.id}"}
    if suitable.ids:
        ids = ", ".join(f"'{id}'" for id in suitable.ids)
        copy = filter_episodes(revision, f"episode_id IN ({ids})", into=record.dataset)
        known |= {"simulated": suitable.simulated, "counted_steps": copy.totals()["steps"]}
    return record.model_copy(update=known)
