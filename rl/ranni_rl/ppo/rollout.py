"""Playing a batch of environments for a rollout.

The step after an episode's last only resets the environment, and is not `valid`. So the final
observation passes through the critic like any other, and a truncation costs no extra pass.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ranni_models.nn.observation import Observation
from ranni_models.nn.packing import select
from ranni_rl.ppo.environment import Environment
from ranni_rl.ppo.network import Network

SHARD = "shard"  # the axis over which a batch of environments is split
START_REUSE = 16  # steps that may take the same start state


class ActorState(NamedTuple):
    state: Any
    valid: Array
    first: Array
    carry: tuple


class Rollout(NamedTuple):
    """[time, environment]. Row t is the observation, the action, and what followed it."""

    observation: Observation
    action: Array
    log_prob: Array
    value: Array
    reward: Array
    terminated: Array
    valid: Array
    first: Array  # of an episode
    events: Mapping[str, Array]
    carry: tuple  # the network's carry before the row


def init_actors(env: Environment, network: Network, key: Array, count: int) -> ActorState:
    return ActorState(
        jax.vmap(env.reset)(jax.random.split(key, count)),
        jnp.ones(count, bool),
        jnp.ones(count, bool),
        network.initial_carry(count),
    )


def collect(
    env: Environment,
    network: Network,
    params: Any,
    actors: ActorState,
    key: Array,
    steps: int,
    progress: Array,
) -> tuple[ActorState, Rollout, Array]:
    """Returns the actors, their rollout, and the value of where it ended."""
    action_key, step_key, reset_key = jax.random.split(key, 3)
    count = len(actors.valid)
    # Few environments reset on any step, so all steps take their start states from one pool.
    offsets = np.arange(steps) * -(-count // START_REUSE)
    starts = jax.vmap(env.reset)(jax.random.split(reset_key, int(offsets[-1]) + count))

    def play(actors: ActorState, draws: tuple) -> tuple[ActorState, Rollout]:
        uniforms, keys, offset = draws
        observation = jax.vmap(env.observe)(actors.state)
        logits, value, carry = network.step(params, observation, actors.carry, actors.first)
        action = network.distribution.sample(uniforms, logits)
        state, timestep = jax.vmap(env.step, (0, 0, 0, None))(keys, actors.state, action, progress)
        fresh = jax.tree.map(lambda x: jax.lax.dynamic_slice_in_dim(x, offset, count), starts)
        ended = actors.valid & (timestep.terminated | timestep.truncated)
        row = Rollout(
            observation,
            action,
            network.distribution.log_prob(logits, action),
            value,
            timestep.reward,
            timestep.terminated,
            actors.valid,
            actors.first,
            {**timestep.events, "episodes": ended},
            actors.carry,
        )
        state = jax.vmap(select)(actors.valid, state, fresh)
        return ActorState(state, ~ended, ~actors.valid, carry), row

    uniforms = jax.random.uniform(action_key, (steps, count, network.distribution.count))
    keys = jax.random.split(step_key, (steps, count))
    actors, rollout = jax.lax.scan(play, actors, (uniforms, keys, offsets))
    last = jax.vmap(env.observe)(actors.state)
    return actors, rollout, network.step(params, last, actors.carry, actors.first)[1]
