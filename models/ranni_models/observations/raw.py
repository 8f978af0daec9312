"""What a policy is told at each step, the same from the twin, a recording and the live game."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
import polars as pl

from ranni_models.nn.packing import in_each_lane, run_tiles, scan_episodes

UNKNOWN_ANIM_ID = -1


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
    advance, blank = partial(_replay, *jax.device_put(policy[1:]), policy.act), policy.blank_memory
    return run_tiles(advance, partial(in_each_lane, blank), steps["step"].to_numpy(), read(steps))


@jax.jit(static_argnums=2)
def _replay(parameters: Any, blank_memory: Any, act: Callable, *tile: Any) -> Any:
    return scan_episodes(partial(act, parameters), blank_memory, *tile)
