"""Reading the boss's animation, and the time in it, from frames."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import jax.numpy as jnp
import numpy as np
import optax
import polars as pl
from scipy.special import log_softmax

from ranni_datasets.errors import RanniError
from ranni_datasets.revision import Revision, open_dataset
from ranni_datasets.schema import MODEL_LABELLED
from ranni_datasets.selection import Selection, clean_episodes
from ranni_datasets.storage.store import Workspace
from ranni_datasets.util.settings import with_seed
from ranni_features.gaps import Gaps, is_untimed
from ranni_features.runs import split_runs
from ranni_models.artifacts.checkpoint import load_tree, save_tree
from ranni_models.artifacts.folder import PARAMS_NAME, ModelCard, saving
from ranni_models.artifacts.output import check_model_output, save_model
from ranni_models.artifacts.provenance import Provenance, unseen_episodes
from ranni_models.evaluation.metrics import Report, bootstrap_metrics, weighted_mean
from ranni_models.evaluation.unknown_moves import unknown_moves
from ranni_models.nn.history_network import HistoryConfig, HistoryNetwork
from ranni_models.nn.history_training import (
    fit_network,
    init_params,
    open_history_data,
    run_network,
)
from ranni_models.runtime import prepare_jax

DEFAULTS = {
    "inputs": "frames",
    "history_steps": 2,
    "window_steps": 2,
    "batch_windows": 32,
    "updates": 1500,
    "learning_rate": 2e-3,
}
MIN_ROWS = 20  # for an animation to be learned; rarer ones are all "other"
MAX_TIME_S = 6
SWITCH_COST = 4.0  # in log-probability, so that a flicker does not cut a move in two
_COLUMNS = ("boss_anim_id", "video_time_s")


class VisionCard(ModelCard):
    config: HistoryConfig
    boss_anim_ids: tuple[int, ...]  # of each class after "other"
    commonest_anim_id: int
    usual_time_s: float


class AnimationLabels(NamedTuple):
    """For each row. The animation is NaN where the model recognises none."""

    boss_anim_id: np.ndarray
    time_in_move_s: np.ndarray
    confidence: np.ndarray


@dataclass(frozen=True)
class Vision:
    card: VisionCard
    params: Any

    @property
    def network(self) -> HistoryNetwork:
        """For each class it outputs a logit, and the time in the move given that class."""
        return HistoryNetwork(self.card.config, 0, 2 * (len(self.card.boss_anim_ids) + 1))

    def predict(self, selection: Selection, steps: pl.DataFrame) -> AnimationLabels:
        """`steps` are at the model's rate, with `episode_id`, `step` and `video_time_s`."""
        with open_history_data(selection, steps, None, self.card.config) as rows:
            logits, times_s = np.split(run_network(self.network, self.params, rows), 2, axis=1)
        log_probs, starts = log_softmax(logits, axis=1), np.flatnonzero(rows.step == 0)[1:]
        chosen = np.concatenate([viterbi_path(part) for part in np.split(log_probs, starts)])
        picked = np.arange(len(chosen)), chosen
        anim_ids = np.array([np.nan, *self.card.boss_anim_ids])[chosen]
        confidence = np.exp(log_probs[picked]).clip(0, 1)
        return AnimationLabels(anim_ids, times_s[picked].clip(0), confidence)

    def save(self, folder: Path) -> None:
        with saving(folder, self.card):
            save_tree(self.params, folder / PARAMS_NAME)

    @classmethod
    def load(cls, folder: Path | str) -> Self:
        prepare_jax()
        card = VisionCard.of_folder(folder, "vision")
        shapes = init_params(cls(card, None).network, None)
        return cls(card, load_tree(shapes, Path(folder) / PARAMS_NAME))


def viterbi_path(log_probs: np.ndarray) -> np.ndarray:
    """The likeliest classes when each change costs `SWITCH_COST` (Viterbi)."""
    best, sources = log_probs[0], np.zeros(log_probs.shape, int)
    for row in range(1, len(log_probs)):
        switched = best.max() - SWITCH_COST
        sources[row] = np.where(best >= switched, np.arange(len(best)), best.argmax())
        best = np.maximum(best, switched) + log_probs[row]
    path = [best.argmax()]
    for source in sources[:0:-1]:
        path.append(source[path[-1]])
    return np.array(path[::-1])


def train_vision(
    dataset: str | Revision,
    out: Path | str | None = None,
    *,
    test_fold: int | None = 0,
    seed: int = 0,
    config: Mapping[str, Any] | None = None,
    force: bool = False,
    workspace: Workspace = None,
    **included: bool,
) -> Vision:
    """Train on recordings that have both video and animation ids read from the game's memory."""
    prepare_jax()
    checked = HistoryConfig.parse(DEFAULTS | with_seed(config, seed), "The config")
    if checked.uses_state:
        raise RanniError("A vision model reads only frames. Leave out inputs.")
    revision = open_dataset(dataset, workspace)
    clean = clean_episodes(revision, **included)
    selection = _with_video_and_labels(clean).outside_fold(test_fold)
    validation = pl.col("episode_id").is_in(selection.validation().ids)
    steps = _with_times(selection).with_columns(validation=validation)
    training = steps.filter("known", ~pl.col("validation"))
    counts = (
        training["boss_anim_id"]
        .value_counts()
        .filter(pl.col("count") >= MIN_ROWS)
        .sort("count", "boss_anim_id")
    )
    if counts.is_empty():
        raise RanniError(f"No animation fills {MIN_ROWS} frames of {revision}. Record more.")
    card = VisionCard(
        kind="vision",
        provenance=Provenance.of(selection, test_fold),
        config=checked,
        boss_anim_ids=tuple(counts["boss_anim_id"].sort()),
        commonest_anim_id=counts["boss_anim_id"][-1],
        usual_time_s=float(np.median(training["time_in_move_s"].to_numpy())),
    )
    check_model_output(out, card, force)
    classes = {id: index for index, id in enumerate(card.boss_anim_ids, 1)}
    targets = (
        steps["boss_anim_id"].replace_strict(classes, default=0).to_numpy(),
        steps["time_in_move_s"].to_numpy(),
    )
    with open_history_data(selection, steps, None, checked) as rows:
        flags = steps["known"].to_numpy(), steps["validation"].to_numpy()
        model = Vision(card, fit_network(Vision(card, None).network, rows, _loss, targets, *flags))
    save_model(out, card, model.save, force)
    return model


def evaluate_vision(
    folder: Path | str,
    dataset: str | Revision | None = None,
    *,
    seed: int = 0,
    workspace: Workspace = None,
) -> Report:
    model = Vision.load(folder)
    unseen = unseen_episodes(model.card.provenance, dataset, _with_video_and_labels, workspace)
    steps = _with_times(unseen)
    labels, known = model.predict(unseen, steps), steps["known"].to_numpy()
    anim_id, time_s = steps["boss_anim_id"].to_numpy(), steps["time_in_move_s"].to_numpy()
    mean, card = partial(weighted_mean, among=known), model.card
    right, commonest = (mean(x == anim_id) for x in (labels.boss_anim_id, card.commonest_anim_id))
    error, median = (mean(abs(x - time_s)) for x in (labels.time_in_move_s, card.usual_time_s))
    listed = [
        ("animation right", right, commonest(), "the commonest"),
        ("error in its time, s", error, median(), "the median time"),
    ]
    read = steps.filter("known")
    hit = read["damage_taken"].fill_null(0) > 0
    unknown = unknown_moves(card.boss_anim_ids, read["boss_anim_id"], hit)
    gaps = Gaps.of(len(steps), (~steps["missed"]).sum(), len(read))
    return Report.of(unseen, bootstrap_metrics(listed, steps["episode_id"], seed), gaps, unknown)


def _loss(outputs: Any, targets: tuple[Any, Any]) -> Any:
    logits, times_s = jnp.split(outputs, 2, axis=-1)
    time_s = jnp.take_along_axis(times_s, targets[0][..., None], axis=-1)[..., 0]
    class_loss = optax.softmax_cross_entropy_with_integer_labels(logits, targets[0])
    return class_loss + 2 * optax.huber_loss(time_s, targets[1], delta=0.3)


def _with_video_and_labels(selection: Selection) -> Selection:
    """Episodes with video and true labels. Those that a model labelled are left out."""
    read = selection.revision.polars().filter(pl.col("boss_anim_id").is_not_null())
    with_memory = pl.col("episode_id").is_in(
        read.select("episode_id").unique().collect().to_series().implode()
    )
    found = selection.where(
        pl.col("video").is_not_null()
        & with_memory
        & ~pl.col("assumed").list.contains(MODEL_LABELLED)
    )
    if found.episodes.is_empty():
        raise RanniError(
            f"{selection.revision} has no clean episode with both video and the boss's animations. "
            "`ingest record` makes those."
        )
    return found


def _with_times(selection: Selection) -> pl.DataFrame:
    known = pl.col("boss_anim_id").is_not_null() & ~pl.col("flagged")
    steps = selection.steps([*_COLUMNS, "damage_taken"]).with_columns(known=known)
    steps = steps.with_columns(
        pl.when("known").then("boss_anim_id").forward_fill().over("episode_id")
    )
    time_s = (pl.col("move_step") / selection.step_hz).clip(upper_bound=MAX_TIME_S).cast(pl.Float32)
    return steps.with_columns(split_runs("boss_anim_id", "move")).with_columns(
        time_in_move_s=time_s, known=pl.col("known") & ~is_untimed(steps)
    )
