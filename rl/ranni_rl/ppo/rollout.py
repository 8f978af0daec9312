"""Playing a batch of environments for a rollout.

The step after an episode's last only resets the environment, and is not `live`. So the final
observation passes through the critic like any other, and a truncation costs no extra pass.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ranni_models.nn.packing import select
from ranni_models.observations.encoder import Observation
from ranni_rl.ppo.environment import Environment
from ranni_rl.ppo.network import ActorCritic

SHARD = "shard"  # the axis over which a batch of environments is split
START_REUSE = 16  # steps on which a start is on offer


class Player(NamedTuple):
    state: Any
    live: Array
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
    live: Array
    first: Array  # of an episode
    events: Mapping[str, Array]
    carry: tuple  # the network's memory before the row


def start_players(env: Environment, network: ActorCritic, key: Array, count: int) -> Player:
    return Player(
        jax.vmap(env.reset)(jax.random.split(key, count)),
        jnp.ones(count, bool),
        jnp.ones(count, bool),
        network.initial_carry(count),
    )


def collect(
    env: Environment,
    network: ActorCritic,
    weights: Any,
    players: Player,
    key: Array,
    steps: int,
    progress: Array,
) -> tuple[Player, Rollout, Array]:
    """Returns the players, their rollout, and the value of where it ended."""
    action_key, step_key, reset_key = jax.random.split(key, 3)
    count = len(players.live)
    # Few lanes reset on any step, so each step's starts are a window that slides over one pool.
    offsets = np.arange(steps) * -(-count // START_REUSE)
    starts = jax.vmap(env.reset)(jax.random.split(reset_key, int(offsets[-1]) + count))

    def play(players: Player, draws: tuple) -> tuple[Player, Rollout]:
        uniforms, keys, offset = draws
        observation = jax.vmap(env.observe)(players.state)
        logits, value, carry = network.step(weights, observation, players.carry, players.first)
        action = env.head.sample(uniforms, logits)
        state, outcome = jax.vmap(env.step, (0, 0, 0, None))(keys, players.state, action, progress)
        fresh = jax.tree.map(lambda x: jax.lax.dynamic_slice_in_dim(x, offset, count), starts)
        ended = players.live & (outcome.terminated | outcome.truncated)
        row = Rollout(
            observation,
            action,
            env.head.log_prob(logits, action),
            value,
            outcome.reward,
            outcome.terminated,
            players.live,
            players.first,
            {**outcome.events, "episodes": ended},
            players.carry,
        )
        state = jax.vmap(select)(players.live, state, fresh)
        return Player(state, ~ended, ~players.live, carry), row

    uniforms = jax.random.uniform(action_key, (steps, count, env.head.count))
    keys = jax.random.split(step_key, (steps, count))
    players, rollout = jax.lax.scan(play, players, (uniforms, keys, offsets))
    last = jax.vmap(env.observe)(players.state)
    return players, rollout, network.step(weights, last, players.carry, players.first)[1]
