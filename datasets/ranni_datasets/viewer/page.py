"""`datasets view`: one offline page. Each episode is compressed, and unpacked only when shown."""

import base64
import gzip
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ranni_datasets.episodes.quality import FLAG_REASONS
from ranni_datasets.errors import RanniError
from ranni_datasets.game.profile import load_profile
from ranni_datasets.outputs import check_outputs, output_file
from ranni_datasets.revision import Revision, open_dataset
from ranni_datasets.selection import Selection, all_episodes
from ranni_datasets.sql.database import matching_episodes
from ranni_datasets.storage.store import Workspace
from ranni_datasets.ui.console import progress
from ranni_datasets.ui.page import TEMPLATES
from ranni_datasets.viewer.videos import COMMAND, VideoFolder

MAX_STEPS = 25_000_000
UNKNOWN = np.iinfo(np.int32).min
# Each column is multiplied by its scale, and stored in the page as integers.
SCALES = {
    "time_s": 1000,
    "video_time_s": 1000,
    "boss_anim_id": 1,
    "hero_anim_id": 1,
    "dodge": 1,
    "damage_taken": 1,
    "hero_hp_frac": 1000,
    "boss_hp_frac": 1000,
    "dist_to_boss": 10,
}


def write_viewer(
    dataset: str | Revision,
    out: Path | str | None = None,
    *,
    where: str | None = None,
    force: bool = False,
    workspace: Workspace = None,
) -> Path:
    """Write the page, with only its own videos in a folder beside it, and return its path.

    `force` replaces a page or video that this function did not write, or that has been edited.
    """
    revision = open_dataset(dataset, workspace)
    out = Path(out or f"{revision.name}.html")
    check_outputs({COMMAND: out}, force=force)
    selection = all_episodes(revision)
    if where is not None:
        selection = selection.only(matching_episodes(revision, where))
    if not 0 < (steps := selection.episodes["steps"].sum()) <= MAX_STEPS:
        raise RanniError(f"That is {steps:,} steps; a page holds 1 to {MAX_STEPS:,}. Use --where.")
    episodes = selection.episodes.sort("source_name", "source_start_s").to_dicts()
    videos = VideoFolder.plan(revision, {x["video"] for x in episodes} - {None}, out, force)
    for episode in episodes:
        episode["video"] = videos.addresses.get(episode["video"])
    page = TEMPLATES.get_template("viewer.html").stream(
        title=str(revision),
        data={
            "episodes": episodes,
            "timelines": _timelines(selection),
            "scales": list(SCALES.items()),
            "reasons": FLAG_REASONS,
            "heroes": {
                boss: load_profile(boss, revision.store.workspace).hero.model_dump()
                for boss in selection.episodes["boss"].unique()
            },
        },
    )
    with output_file(out, COMMAND, force=force) as scratch:
        page.dump(str(scratch), encoding="utf-8")
    videos.update()
    return out


def _timelines(selection: Selection) -> dict[str, dict[str, Any]]:
    timelines = {}
    with progress("Packing episodes", len(selection.episodes)) as report:
        for steps in selection.step_batches([*SCALES, "flags"]):
            numbers = steps.select(
                (pl.col(name).cast(pl.Float64) * scale)
                .round()
                .cast(pl.Int32, strict=False)
                .fill_null(UNKNOWN)
                for name, scale in SCALES.items()
            ).to_numpy()
            starts = np.flatnonzero(steps["step"].to_numpy() == 0)
            ids = steps["episode_id"][starts]
            for id, rows in zip(ids, np.split(numbers, starts[1:]), strict=True):
                # Differences compress better.
                changes = np.diff(rows.T, prepend=np.int32(0)).astype("<i4")
                packed = gzip.compress(changes.tobytes(), compresslevel=4, mtime=0)
                timelines[id] = {"packed": base64.b64encode(packed).decode(), "flags": {}}
            flagged = steps.filter("flagged").select("episode_id", "step", "flags")
            for id, step, flags in flagged.rows():
                timelines[id]["flags"][step] = flags
            report(len(timelines))
    return timelines
