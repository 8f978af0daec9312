"""Selecting the episodes that the twin, the world model and RUDDER are trained on."""

import polars as pl

from ranni_datasets.episodes.mixing import describe_mixing
from ranni_datasets.errors import RanniError
from ranni_datasets.revision import Revision, open_dataset
from ranni_datasets.selection import Selection, usable_episodes
from ranni_datasets.storage.store import Workspace
from ranni_datasets.ui.console import counted, note
from ranni_features.runs import FIGHT_COLUMNS

MIN_HITS = MIN_PRESSES = 50


def training_episodes(
    dataset: str | Revision, test_fold: int | None, workspace: Workspace, **included: bool
) -> Selection:
    usable = usable_episodes(open_dataset(dataset, workspace), **included)
    # The models assume that forward is held, as in random play. People also steer and attack.
    forward_held = pl.col("dodge_prob").is_not_null() | (pl.col("policy") == "dodge")
    selection = _with_every_column(usable.preferring(forward_held).outside_fold(test_fold))
    hits, presses = selection.episodes.select("hits", "presses").sum().row(0)
    if hits < MIN_HITS or presses < MIN_PRESSES:
        raise RanniError(
            f"The {len(selection.episodes)} training episodes of {selection.revision} hold {hits} "
            f"hits and {presses} presses. A model needs {MIN_HITS} of each: add more recordings."
        )
    if mixing := describe_mixing(selection.episodes):
        note(mixing)
    return selection


def _with_every_column(selection: Selection) -> Selection:
    rows = selection.revision.steps_of(selection.ids).drop_nulls(list(FIGHT_COLUMNS))
    whole = selection.only(
        rows.select("episode_id").unique().collect(engine="streaming")["episode_id"].to_list()
    )
    if lacking := len(selection.episodes) - len(whole.episodes):
        note(f"Left out {counted(lacking, 'episode')} lacking an animation or the distance.")
    return whole
