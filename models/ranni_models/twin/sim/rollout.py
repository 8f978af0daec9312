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
from ranni_models.twin.spatial import fight as spatial
from ranni_models.twin.spatial.params import SpatialParams
from ranni_models.xla import QUICK_COMPILE, UNOPTIMISED

CHUNK_STEPS = 128


class FightTrajectory(NamedTuple):
    """[episode, step]. Rows after an episode's end are not `valid`."""

    raw: RawObservation
    keys: Any
    info: StepInfo
    valid: Any


class Simulator(NamedTuple):
    """Pure functions of a twin's params and one state, which take their chances as uniforms."""

    reset: Callable
    observe: Callable
    step: Callable
    reset_draws: int
    step_draws: int


def _step_fight(params: FightParams, state: FightState, keys: Array, uniforms: Array) -> tuple:
    return step_fight(params, state, keys, StepNoise(*uniforms))


SIMULATORS = {
    FightParams: Simulator(
        reset_fight, observe_fight, _step_fight, len(Abilities._fields), len(StepNoise._fields)
    ),
    SpatialParams: Simulator(
        spatial.reset, spatial.observe, spatial.step, spatial.RESET_DRAWS, spatial.STEP_DRAWS
    ),
}
type TwinParams = FightParams | SpatialParams


def play_fights(
    params: TwinParams, policy: Policy, count: int, seed: int, max_steps: int, *, refill_hp: bool
) -> Iterator[tuple[FightTrajectory, FightState]]:
    """Rows, a chunk at a time, and the states after them. Each episode draws its own twin."""
    key = jax.random.key(seed)
    carry = _reset(params, policy.initial_state, key, count)
    for chunk in range(-(-max_steps // CHUNK_STEPS)):
        chunk_key = jax.random.fold_in(key, chunk)
        carry, rows = _play(params, policy.step, policy.params, carry, chunk_key, refill_hp)
        yield jax.device_get((rows, carry[0]))
        if not np.any(rows.valid[:, -1]):
            return


@jax.jit(static_argnums=3, compiler_options=UNOPTIMISED)
def _reset(params: TwinParams, policy_state: Any, key: Array, count: int) -> tuple:
    simulator = SIMULATORS[type(params)]
    draws = jax.random.uniform(key, (count, simulator.reset_draws))
    return jax.vmap(lambda own: (simulator.reset(params, own), policy_state))(draws)


@jax.jit(static_argnums=1, compiler_options=QUICK_COMPILE)
def _play(
    params: TwinParams, act: Callable, policy_params: Any, carry: tuple, key: Array, refill_hp: Any
) -> tuple[Any, FightTrajectory]:
    simulator = SIMULATORS[type(params)]

    def step(carry: tuple[FightState, Any], uniforms: Array) -> tuple[tuple, FightTrajectory]:
        state, policy_state = carry
        raw, valid = simulator.observe(params, state), (state.hero_hp > 0) & (state.boss_hp > 0)
        policy_state, key_probs = act(policy_params, policy_state, raw)
        keys = uniforms[: len(KEYS)] < key_probs
        after, info = simulator.step(params, state, keys, uniforms[len(KEYS) :])
        after = after._replace(
            hero_hp=jnp.where(valid & ~refill_hp, after.hero_hp, state.hero_hp),
            boss_hp=jnp.where(valid, after.boss_hp, state.boss_hp),
        )
        return (after, policy_state), FightTrajectory(raw, keys, info, valid)

    shape = (CHUNK_STEPS, len(KEYS) + simulator.step_draws, len(carry[0].hero_hp))
    play = jax.vmap(lambda carry, uniforms: jax.lax.scan(step, carry, uniforms), in_axes=(0, 2))
    return play(carry, jax.random.uniform(key, shape))
