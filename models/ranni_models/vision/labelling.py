"""`models label`: labelling videos with the boss's animations, as a new revision."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from ranni_datasets.episodes.episode import Episode
from ranni_datasets.errors import RanniError
from ranni_datasets.revision import Revision, open_dataset
from ranni_datasets.schema import MODEL_LABELLED, STEPS
from ranni_datasets.selection import Selection, all_episodes
from ranni_datasets.storage.shards import read_episodes
from ranni_datasets.storage.store import Workspace
from ranni_datasets.writer import add_episodes, writable_name
from ranni_features.runs import split_runs
from ranni_models.vision.model import AnimationLabels, Vision

MIN_CONFIDENCE = 0.5  # over a whole move; below it the rows are flagged
UNSURE = "unsure_label"
OPENING_ROWS = 6  # a move's first rows, whose predicted times say when it began
MAX_SHIFT_ROWS = 3


def label(folder: Path | str, dataset: str, *, workspace: Workspace = None) -> Revision:
    """Label the latest revision's videos of the model's boss. Animations read from memory stay."""
    model, name = Vision.load(folder), writable_name(dataset)
    latest = open_dataset(f"{name}@latest", workspace)
    boss = model.card.provenance.boss
    selection = all_episodes(latest).with_video().where(pl.col("boss") == boss)
    ids = set(selection.ids)

    def labelled() -> Iterator[Episode]:
        found = False
        for episode in read_episodes(latest.store, latest.manifest.shards):
            unread = episode.steps["boss_anim_id"].null_count == len(episode.steps)
            if episode.summary["episode_id"] in ids and (
                unread or MODEL_LABELLED in episode.summary["assumed"]
            ):
                found = True
                yield _label_episode(model, selection, episode)
        if not found:
            raise RanniError(
                f"{latest} has no video of {boss} that lacks animations. Nothing was changed."
            )

    message = f"Label with a vision model of {model.card.provenance.reference}"
    return add_episodes(name, labelled(), message=message, replace=True, workspace=workspace)


def _label_episode(model: Vision, selection: Selection, episode: Episode) -> Episode:
    """The model samples the clip at its own step rate, and each row takes the nearest sample."""
    steps, step_hz = pl.DataFrame(episode.steps), model.card.provenance.step_hz
    row_s = steps["video_time_s"].forward_fill().fill_null(0).to_numpy()
    sample_s = row_s[0] + np.arange(round((row_s[-1] - row_s[0]) * step_hz) + 1) / step_hz
    samples = pl.DataFrame({"video_time_s": sample_s}).with_columns(
        episode_id=pl.lit(episode.summary["episode_id"]), step=pl.int_range(pl.len())
    )
    labels = model.predict(selection, samples)
    nearest = np.round((row_s - row_s[0]) * step_hz).astype(int)
    unsure = (pl.col("label_confidence").mean().over("boss_anim_run") < MIN_CONFIDENCE) | pl.col(
        "boss_anim_id"
    ).is_null()
    others = pl.col("flags").list.filter(pl.element() != UNSURE)
    steps = (
        steps.with_columns(
            boss_anim_id=pl.Series(
                _with_timed_starts(labels, step_hz)[nearest], nan_to_null=True
            ).cast(pl.Int32),
            label_confidence=labels.confidence[nearest],
        )
        .with_columns(split_runs("boss_anim_id", "boss_anim"))
        .with_columns(
            boss_anim_step=pl.when(pl.col("boss_anim_id").is_not_null()).then("boss_anim_step"),
            flags=pl.when(unsure).then(others.list.concat(pl.lit([UNSURE]))).otherwise(others),
        )
    )
    summary = episode.summary | {
        "assumed": sorted({*episode.summary["assumed"], MODEL_LABELLED}),
        "flagged_steps": int((steps["flags"].list.len() > 0).sum()),
    }
    return Episode(summary, steps.select(STEPS.names).to_arrow().cast(STEPS))


def _with_timed_starts(labels: AnimationLabels, step_hz: float) -> np.ndarray:
    """A move is recognised only once it is under way, so each is moved back to when it began."""
    anim_ids = labels.boss_anim_id.copy()
    starts = np.flatnonzero(np.diff(np.nan_to_num(anim_ids, nan=-1), prepend=-2))
    for earlier, start, end in zip(starts, starts[1:], [*starts[2:], len(anim_ids)], strict=False):
        times_s = labels.time_in_move_s[start : min(end, start + OPENING_ROWS)]
        late_rows = int(np.median(times_s * step_hz - np.arange(len(times_s))))
        anim_ids[max(start - np.clip(late_rows, 0, MAX_SHIFT_ROWS), earlier + 1) : start] = (
            labels.boss_anim_id[start]
        )
    return anim_ids
