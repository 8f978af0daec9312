"""What a trained policy would have done on each recorded row."""

import polars as pl

from ranni_datasets.revision import Revision, open_dataset
from ranni_datasets.selection import all_episodes
from ranni_datasets.storage.store import Workspace
from ranni_models.observations.raw import RAW_COLUMNS
from ranni_rl.runs.run import RunLike
from ranni_rl.tasks.boss.run import BossRun


def predict(run: RunLike, dataset: str | Revision, *, workspace: Workspace = None) -> pl.DataFrame:
    """`episode_id`, `step` and `p_dodge` for every row, from that row and those before it."""
    run = BossRun.open(run)
    selection = all_episodes(open_dataset(dataset, workspace))
    selection.require_step_hz(run.provenance.step_hz)
    return pl.concat(
        steps.select("episode_id", "step", p_dodge=run.dodge_probs(selection, steps))
        for steps in selection.step_batches(RAW_COLUMNS, label="Predicting")
    )
