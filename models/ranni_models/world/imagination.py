"""Letting a policy play inside the world model, which feeds on its own samples."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ranni_datasets.game.profile import USUAL_EPISODE_STEPS
from ranni_models.nn.packing import in_each_lane
from ranni_models.observations.encoder import blank_memory, encode, remember
from ranni_models.observations.raw import UNKNOWN_ANIM_ID, Policy, Reading
from ranni_models.twin.sim.dodge import Trajectory
from ranni_models.world.model import WorldModel
from ranni_models.world.network import Prediction

MAX_DISTANCE = 60


def imagine(
    model: WorldModel,
    policy: Policy,
    start: Reading,
    episodes: int,
    seed: int = 0,
    steps: int = USUAL_EPISODE_STEPS,
) -> Trajectory:
    """Play from the reading `start`. Damage is not modelled, so a hit counts as 1."""
    vocabulary = jax.device_put(model.vocabulary)
    anim_ids = jnp.append(UNKNOWN_ANIM_ID, vocabulary.boss_anim_ids)
    hero_ids = np.zeros(model.network.hero_states, np.int32)
    hero_ids[model.vocabulary.hero_ranges[:, 2]] = model.vocabulary.hero_ranges[:, 0]

    def sample(
        key: Array, predicted: Prediction, reading: Reading, move: Array, pressed: Array
    ) -> Reading:
        keys = jax.random.split(key, 4)
        hit, changes = jax.random.logistic(keys[0], (2,)) < jnp.stack(
            [predicted.hit, predicted.move_changes]
        )
        other = jax.random.categorical(
            keys[1], predicted.next_move.at[jnp.array([0, move])].set(-jnp.inf)
        )
        change = predicted.distance_change + predicted.distance_spread * jax.random.laplace(keys[2])
        return Reading(
            jnp.where(changes, anim_ids[other], reading.boss_anim_id),
            jnp.asarray(hero_ids)[jax.random.categorical(keys[3], predicted.next_hero_state)],
            jnp.clip((1 + reading.distance) * jnp.exp(change) - 1, 0, MAX_DISTANCE),
            pressed,
            hit,
        )

    def row(carry: Any, key: Array) -> tuple[Any, Trajectory]:
        reading, memory, policy_memory, state = carry
        press_key, world_key = jax.random.split(key)
        policy_memory, chance = jax.vmap(policy.act, (None, 0, 0))(
            parameters, policy_memory, reading
        )
        pressed = jax.random.bernoulli(press_key, chance)
        memory = jax.vmap(remember, (None, 0, 0))(vocabulary, memory, reading)
        observation = jax.tree.map(
            lambda x: x[None], jax.vmap(encode, (None, 0))(vocabulary, memory)
        )
        state, both = model.either_action(state, observation, jnp.zeros((1, episodes), bool))
        predicted = jax.tree.map(lambda x: x[pressed.astype(int), 0, jnp.arange(episodes)], both)
        following = jax.vmap(sample)(
            jax.random.split(world_key, episodes), predicted, reading, memory.move, pressed
        )
        trace = Trajectory._make(
            [*reading[:3], pressed, chance, following.was_hit.astype(jnp.float32)]
        )
        return (following, memory, policy_memory, state), trace

    parameters = jax.device_put(policy.parameters)
    each = in_each_lane((start, blank_memory(), policy.blank_memory), episodes)
    keys = jax.random.split(jax.random.key(seed), steps)
    _, trace = jax.jit(lambda: jax.lax.scan(row, (*each, model.initial_state(episodes)), keys))()
    return Trajectory(*(np.asarray(column).T for column in trace))
