"""Simulated recordings: the twin's play, in the form of episodes."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from ranni_datasets.episodes.episode import Episode, build_episode
from ranni_datasets.schema import SIMULATED
from ranni_features.runs import split_runs
from ranni_models.policies.policy import Policy
from ranni_models.runtime import prepare_jax
from ranni_models.twin.sim.dodge import Trajectory, simulate
from ranni_models.twin.sim.params import twin_params
from ranni_models.twin.tables import Twin


def trajectory_rows(trajectory: Trajectory) -> pl.DataFrame:
    """Simulated play as rows, in the form that `Selection.steps` gives."""
    episode, step = np.indices(trajectory.dodge.shape, np.int32).reshape(2, -1)
    columns = {name: values.ravel() for name, values in trajectory._asdict().items()}
    return pl.DataFrame({"episode_id": episode, "step": step, **columns}).with_columns(
        flagged=False
    )


def simulated_episodes(twin: Twin, policy: Policy, count: int, seed: int) -> Iterator[Episode]:
    """HP is refilled after each hit, as in the public recordings."""
    prepare_jax()
    played = simulate(twin_params(twin), policy, count, seed)
    return trajectory_episodes(played, twin, f"twin-seed{seed}")


def trajectory_episodes(
    trajectory: Trajectory, twin: Twin, name: str, policy: str | None = None
) -> Iterator[Episode]:
    """`twin` gives the boss, the step rate and the HP."""
    steps = trajectory_rows(trajectory).with_columns(
        *split_runs("boss_anim_id", "boss_anim"),
        hero_hp=twin.constant("hero_hp")
        - pl.col("damage_taken").shift(fill_value=0).over("episode_id"),
        boss_hp=twin.constant("boss_hp"),
        dodge_prob=pl.col("dodge_prob").cast(pl.Float64).round(6),
    )
    for index, rows in enumerate(steps.partition_by("episode_id")):
        recorded = rows.drop("episode_id", "step", "flagged", "boss_anim_run")
        yield build_episode(
            {column.name: column.to_numpy() for column in recorded},
            source=SIMULATED,
            source_name=f"{name}-{index}",
            boss=twin.card.provenance.boss,
            step_hz=twin.step_hz,
            policy=policy,
        )
