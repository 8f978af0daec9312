"""From a dataset to a world model."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
import polars as pl

from ranni_datasets.revision import Revision
from ranni_datasets.storage.store import Workspace
from ranni_models.episodes import training_episodes
from ranni_models.nn.train import SequenceConfig
from ranni_models.sequence_model import Recorded
from ranni_models.world.cooldowns import move_ages
from ranni_models.world.model import WorldModel, build_network
from ranni_models.world.network import Labels, WorldNetwork, world_loss

CONFIG = SequenceConfig(
    members=4,
    width=48,
    updates=1200,
    window_steps=64,
    batch_windows=16,
    learning_rate=0.02,
    weight_decay=0.15,
)


def train_world(
    dataset: str | Revision,
    out: Path | str | None = None,
    *,
    seed: int = 0,
    config: Mapping[str, Any] | None = None,
    test_fold: int | None = 0,
    force: bool = False,
    workspace: Workspace = None,
    **included: bool,
) -> WorldModel:
    """Fit a world model to the episodes outside `test_fold`. `included` is as for `train_twin`."""
    selection = training_episodes(dataset, test_fold, workspace, **included)
    return WorldModel.fit(
        _objective, selection, test_fold, CONFIG.changed(seed, config), out, force
    )


def _objective(config: SequenceConfig, recorded: Recorded) -> tuple[Callable, Any]:
    network = build_network(config, recorded.tables)

    def loss(params: Any, rows: Any, first: jax.Array) -> jax.Array:
        observation, pressed, labels, ages = rows
        state = network.initial_state(first.shape[1])._replace(move_ages=ages[0])
        outputs: Any = network.apply(params, state, observation, first, pressed)
        return world_loss(outputs[1], labels)

    pressed, ages = recorded.sequences["dodge"].to_numpy(), _ages_before(network, recorded)
    return loss, (recorded.observation, pressed, _labels(recorded), ages)


def _ages_before(network: WorldNetwork, recorded: Recorded) -> np.ndarray:
    """As [row, move], since a training subsequence is shorter than a cooldown."""
    rows = recorded.observation["boss_move"], recorded.sequences["step"].to_numpy() == 0
    initial = network.initial_state(1).move_ages
    ages = move_ages(initial, network.first_tokens, *(x[:, None] for x in rows))
    return np.roll(np.asarray(ages)[:, 0], 1, axis=0)


def _labels(recorded: Recorded) -> Labels:
    rows = recorded.sequences.select(
        "hit",
        "hit_ahead",
        "next_anim_id",
        "next_hero_state",
        move_changes=pl.col("next_anim_id") != pl.col("boss_anim_id"),
        distance_change=pl.col("next_distance").log1p() - pl.col("dist_to_boss").log1p(),
        known=~pl.col("flagged") & ~pl.col("flagged").shift(-1),
    )
    rows = rows.with_columns(known=pl.col("known") & pl.all_horizontal(pl.all().is_not_null()))
    columns = {column.name: column.fill_null(strategy="zero").to_numpy() for column in rows}
    next_move = recorded.tables.move_of(columns.pop("next_anim_id")).astype(np.int32)
    return Labels(next_move=next_move, **columns)
