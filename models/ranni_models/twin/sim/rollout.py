"""Letting a policy play whole fights in the twin."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ranni_models.observations.actions import KEYS
from ranni_models.observations.raw import RawObservation
from ranni_models.policies.policy import Policy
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
    """[episode, step]. Rows after an episode's end are not `valid`."""

    raw: RawObservation
    keys: Any
    info: StepInfo
    valid: Any


def play_fights(
    params: FightParams, policy: Policy, count: int, seed: int, max_steps: int, *, refill_hp: bool
) -> Iterator[tuple[FightTrajectory, FightState]]:
    """Rows, a chunk at a time, and the states after them. Each episode draws its own abilities."""
    key = jax.random.key(seed)
    carry = _reset(params, policy.initial_state, key, count)
    for chunk in range(-(-max_steps // CHUNK_STEPS)):
        chunk_key = jax.random.fold_in(key, chunk)
        carry, rows = _play(params, policy.step, policy.params, carry, chunk_key, refill_hp)
        yield jax.device_get((rows, carry[0]))
        if not np.any(rows.valid[:, -1]):
            return


@jax.jit(static_argnums=3)
def _reset(params: FightParams, policy_state: Any, key: Array, count: int) -> tuple:
    draws = jax.random.uniform(key, (count, len(Abilities._fields)))
    return jax.vmap(lambda own: (reset_fight(params, own), policy_state))(draws)


@jax.jit(static_argnums=1)
def _play(
    params: FightParams, act: Callable, policy_params: Any, carry: tuple, key: Array, refill_hp: Any
) -> tuple[Any, FightTrajectory]:
    def step(carry: tuple[FightState, Any], uniforms: Array) -> tuple[tuple, FightTrajectory]:
        state, policy_state = carry
        raw, valid = observe_fight(params, state), (state.hero_hp > 0) & (state.boss_hp > 0)
        policy_state, key_probs = act(policy_params, policy_state, raw)
        keys = uniforms[: len(KEYS)] < key_probs
        after, info = step_fight(params, state, keys, StepNoise(*uniforms[len(KEYS) :]))
        after = after._replace(
            hero_hp=jnp.where(valid & ~refill_hp, after.hero_hp, state.hero_hp),
            boss_hp=jnp.where(valid, after.boss_hp, state.boss_hp),
        )
        return (after, policy_state), FightTrajectory(raw, keys, info, valid)

    shape = (CHUNK_STEPS, len(KEYS) + len(StepNoise._fields), len(carry[0].hero_hp))
    play = jax.vmap(lambda carry, uniforms: jax.lax.scan(step, carry, uniforms), in_axes=(0, 2))
    return play(carry, jax.random.uniform(key, shape))
