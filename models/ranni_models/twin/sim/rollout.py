"""Letting a pilot play whole fights in the twin."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ranni_models.observations.groups import KEYS, Scene
from ranni_models.observations.raw import Policy
from ranni_models.twin.sim.dodge import StepNoise
from ranni_models.twin.sim.fight import (
    Abilities,
    FightParams,
    FightState,
    StepInfo,
    observe_fight,
    reset_fight,
    step_fight,
)

CHUNK_STEPS = 128


class FightTrajectory(NamedTuple):
    """[fight, step]. Rows after a fight's end are not `live`."""

    scene: Scene
    keys: Any
    exchange: StepInfo
    live: Any
    remarks: Any  # what a pilot gave beside its chances, as (chances, remarks)


def play_fights(
    rules: FightParams,
    pilot: Policy,
    count: int,
    seed: int,
    max_steps: int,
    *,
    refund: bool = False,
) -> Iterator[tuple[FightTrajectory, FightState]]:
    """Rows, a chunk at a time, and the states after them.

    Each fight draws its own abilities. `refund` refills the hero.
    """
    key = jax.random.key(seed)
    state = _start(rules, pilot.blank_memory, key, count)
    for chunk in range(-(-max_steps // CHUNK_STEPS)):
        state, rows = _play(
            rules, pilot.act, pilot.parameters, state, jax.random.fold_in(key, chunk), refund
        )
        yield jax.device_get((rows, state[0]))
        if not np.any(rows.live[:, -1]):
            return


@jax.jit(static_argnums=3)
def _start(rules: FightParams, memory: Any, key: Array, count: int) -> tuple[FightState, Any]:
    draws = jax.random.uniform(key, (count, len(Abilities._fields)))
    return jax.vmap(lambda own: (reset_fight(rules, own), memory))(draws)


@jax.jit(static_argnums=1)
def _play(
    rules: FightParams, act: Callable, parameters: Any, state: Any, key: Array, refund: Any
) -> tuple[Any, FightTrajectory]:
    def row(
        state: tuple[FightState, Any], uniforms: Array
    ) -> tuple[tuple[FightState, Any], FightTrajectory]:
        bout, memory = state
        scene, live = observe_fight(rules, bout), (bout.hero_hp > 0) & (bout.boss_hp > 0)
        memory, output = act(parameters, memory, scene)
        chances, remarks = output if isinstance(output, tuple) else (output, ())
        keys = uniforms[: len(KEYS)] < chances
        after, exchange = step_fight(rules, bout, keys, StepNoise(*uniforms[len(KEYS) :]))
        after = after._replace(
            hero_hp=jnp.where(live & ~refund, after.hero_hp, bout.hero_hp),
            boss_hp=jnp.where(live, after.boss_hp, bout.boss_hp),
        )
        return (after, memory), FightTrajectory(scene, keys, exchange, live, remarks)

    shape = (CHUNK_STEPS, len(KEYS) + len(StepNoise._fields), len(state[0].hero_hp))
    play = jax.vmap(lambda state, uniforms: jax.lax.scan(row, state, uniforms), in_axes=(0, 2))
    return play(state, jax.random.uniform(key, shape))
