"""What a policy is told at each step, the same from the twin, a recording and the live game."""

from collections.abc import Callable
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import numpy as np
import polars as pl

from ranni_models.lanes import pack_lanes, scan_episodes

UNKNOWN_ANIM_ID = -1
REPLAY_BATCH_STEPS = 2**19


class Reading(NamedTuple):
    """Row t's observation, with the action and the outcome of row t-1."""

    boss_anim_id: Any
    hero_anim_id: Any
    distance: Any  # NaN when unknown
    pressed: Any
    was_hit: Any


class Policy(NamedTuple):
    """`act(parameters, memory, reading)` gives the next memory and the chance of pressing.

    A pilot is the same for the whole fight: it takes a `Scene`, and gives a chance for each key.
    """

    act: Callable[..., tuple[Any, Any]]
    parameters: Any
    blank_memory: Any


def recorded_readings(steps: pl.DataFrame) -> Reading:
    def before(happened: pl.Expr) -> pl.Expr:
        return (happened.shift() & (pl.col("step") > 0)).fill_null(False)

    columns = steps.select(
        pl.col("boss_anim_id", "hero_anim_id").fill_null(UNKNOWN_ANIM_ID),
        pl.col("dist_to_boss").fill_null(np.nan),
        before(pl.col("dodge")),
        before(pl.col("damage_taken") > 0),
    )
    return Reading(*(column.to_numpy() for column in columns))


def replay_policy(policy: Policy, steps: pl.DataFrame) -> np.ndarray:
    """The chance of a press on each row, given the recorded history and nothing after it."""
    return replay(policy, steps).astype(np.float64)


def replay(policy: Policy, steps: pl.DataFrame, read: Callable = recorded_readings) -> Any:
    """Whatever `policy.act` gives for each row, from what `read` makes of the rows."""
    episode_start = pl.int_range(pl.len()) - pl.col("step")
    batches = steps.with_columns(batch=episode_start // REPLAY_BATCH_STEPS).partition_by("batch")
    outputs = []
    for batch in batches:
        lanes = pack_lanes(batch["step"].to_numpy())
        readings = jax.tree.map(itemgetter(lanes.rows), read(batch))
        outputs.append(jax.tree.map(lanes.to_rows, _replay(*policy, lanes.first, readings)))
    return jax.tree.map(lambda *parts: np.concatenate(parts), *outputs)


@jax.jit(static_argnums=0)
def _replay(
    act: Callable, parameters: Any, blank_memory: Any, first: np.ndarray, readings: Reading
) -> jax.Array:
    return scan_episodes(lambda *row: act(parameters, *row), blank_memory, first, readings)
