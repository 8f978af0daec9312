"""Rolling a policy out in the world model, whose samples become its next inputs."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ranni_datasets.game.profile import USUAL_EPISODE_STEPS
from ranni_models.nn.packing import broadcast_batch
from ranni_models.observations.actions import DODGE, DODGE_ACTIONS
from ranni_models.observations.raw import UNKNOWN_ANIM_ID, RawObservation
from ranni_models.observations.tables import EncoderParams
from ranni_models.policies.policy import Policy
from ranni_models.twin.sim.dodge import Trajectory
from ranni_models.world.model import WorldModel
from ranni_models.world.network import Prediction

MAX_DISTANCE = 60


def imagine(
    model: WorldModel,
    policy: Policy,
    start: RawObservation,
    episodes: int,
    seed: int = 0,
    steps: int = USUAL_EPISODE_STEPS,
) -> Trajectory:
    """Play from the observation `start`. Damage is not modelled, so a hit counts as 1."""
    encoder, tables = model.card.encoder, jax.device_put(model.tables)
    anim_ids = jnp.append(UNKNOWN_ANIM_ID, tables.boss_anim_ids)
    hero_ids = np.zeros(model.network.hero_states, np.int32)
    hero_ids[model.tables.hero_ranges[:, 2]] = model.tables.hero_ranges[:, 0]

    def sample(
        key: Array, predicted: Prediction, raw: RawObservation, move: Array, pressed: Array
    ) -> RawObservation:
        keys = jax.random.split(key, 4)
        hit, changes = jax.random.logistic(keys[0], (2,)) < jnp.stack(
            [predicted.hit, predicted.move_changes]
        )
        other = jax.random.categorical(
            keys[1], predicted.next_move.at[jnp.array([0, move])].set(-jnp.inf)
        )
        change = predicted.distance_change + predicted.distance_spread * jax.random.laplace(keys[2])
        hero_state = jax.random.categorical(keys[3], predicted.next_hero_state)
        return raw._replace(
            boss_anim_id=jnp.where(changes, anim_ids[other], raw.boss_anim_id),
            hero_anim_id=jnp.asarray(hero_ids)[hero_state],
            dist_to_boss=jnp.clip((1 + raw.dist_to_boss) * jnp.exp(change) - 1, 0, MAX_DISTANCE),
            keys=DODGE_ACTIONS.to_keys(pressed[None]),
            was_hit=hit,
        )

    def row(carry: Any, key: Array) -> tuple[Any, Trajectory]:
        raw, encoder_state, policy_state, state = carry
        press_key, world_key = jax.random.split(key)
        policy_state, key_probs = jax.vmap(policy.step, (None, 0, 0))(params, policy_state, raw)
        pressed = jax.random.bernoulli(press_key, key_probs[:, DODGE])
        encoder_state, observation = jax.vmap(encoder, (None, 0, 0))(
            EncoderParams(tables), encoder_state, raw
        )
        observation = jax.tree.map(lambda x: x[None], observation)
        state, both = model.predict_both_actions(state, observation, jnp.zeros((1, episodes), bool))
        predicted = jax.tree.map(lambda x: x[pressed.astype(int), 0, jnp.arange(episodes)], both)
        move = encoder_state["boss_move"].clock.value
        world_keys = jax.random.split(world_key, episodes)
        following = jax.vmap(sample)(world_keys, predicted, raw, move, pressed)
        played = Trajectory.of(raw, pressed, key_probs, following.was_hit.astype(jnp.float32))
        return (following, encoder_state, policy_state, state), played

    params = jax.device_put(policy.params)
    each = broadcast_batch((start, encoder.initial_state, policy.initial_state), episodes)
    keys = jax.random.split(jax.random.key(seed), steps)
    _, trajectory = jax.jit(
        lambda: jax.lax.scan(row, (*each, model.initial_state(episodes)), keys)
    )()
    return Trajectory(*(np.asarray(column).T for column in trajectory))
