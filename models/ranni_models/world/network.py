"""The world model's network and loss.

As in Dreamer, a recurrent state summarises the past, and heads predict from it and the action what
comes next. The game's state is small and discrete, so it is predicted itself, with no latent code.
"""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from ranni_models.nn.layers import embed, recur
from ranni_models.nn.observation import Observation
from ranni_models.observations.geometry import distance_from_ramps
from ranni_models.world.cooldowns import LONG_AGO, Cooldowns, move_ages

MOTION_STEPS = 4
HIT_LOGIT = -4.0  # the heads start near the usual rates
CHANGE_LOGIT = -3.0


class Prediction(NamedTuple):
    hit: Any  # log-odds, as are the next two
    hit_ahead: Any
    move_changes: Any
    next_move: Any  # [move] logits, given that the move changes
    next_hero_state: Any  # [state] logits
    distance_change: Any  # mean of a Laplace distribution on the change in log(1 + distance)
    distance_spread: Any


class Labels(NamedTuple):
    hit: Any
    hit_ahead: Any
    move_changes: Any
    next_move: Any
    next_hero_state: Any
    distance_change: Any
    known: Any


class WorldState(NamedTuple):
    hidden: Any
    distances: Any  # [MOTION_STEPS, batch], the latest last; 0 where there is none yet
    move_ages: Any = None  # [batch, move], in a network with cooldowns


class Core(nn.Module):
    width: int
    token_count: int

    @nn.compact
    def __call__(
        self, state: WorldState, observation: Observation, first: Any
    ) -> tuple[WorldState, Array]:
        distance = distance_from_ramps(observation["distance"])
        distances, motion = _motion(state.distances, distance, first)
        seen = embed(self, observation.with_groups(motion=motion), self.width, self.token_count)
        seen = nn.relu(nn.Dense(self.width)(nn.relu(seen)))
        hidden, remembered = recur(nn.GRUCell(self.width), state.hidden, seen, first)
        belief = nn.Dense(self.width)(jnp.concatenate([seen, remembered], axis=-1))
        return WorldState(hidden, distances), belief


def _motion(earlier: Array, distance: Array, first: Any) -> tuple[Array, Array]:
    """The last few changes in distance. They show a lunge, which times a strike precisely."""

    def step(earlier: Array, row: tuple[Array, Array]) -> tuple[Array, Array]:
        distances = jnp.concatenate([earlier * ~row[1], row[0][None]])
        changes = (jnp.diff(distances, axis=0) * (distances[:-1] > 0)).T
        return distances[1:], jnp.concatenate(
            [2 * jnp.tanh(changes), jnp.tanh(8 * changes)], axis=1
        )

    return jax.lax.scan(step, earlier, (distance, first))


class WorldNetwork(nn.Module):
    width: int
    token_count: int
    first_tokens: tuple[int, ...]  # of each move
    hero_states: int
    has_cooldowns: bool = True  # Models of format version 1 have none.

    @property
    def move_count(self) -> int:
        return len(self.first_tokens)

    @nn.nowrap
    def initial_state(self, batch_size: int) -> WorldState:
        return WorldState(
            np.zeros((batch_size, self.width), np.float32),
            np.zeros((MOTION_STEPS, batch_size), np.float32),
            np.full((batch_size, self.move_count), LONG_AGO) if self.has_cooldowns else None,
        )

    def setup(self) -> None:
        self.cooldowns = Cooldowns()
        self.core = Core(self.width, self.token_count)
        self.action = nn.Dense(self.width, use_bias=False)
        self.heads = nn.Dense(
            5 + self.move_count + self.hero_states, kernel_init=nn.initializers.zeros
        )

    def __call__(
        self, state: WorldState, observation: Observation, first: Any, pressed: Any
    ) -> tuple[WorldState, Prediction]:
        """Inputs are [time, batch]. `pressed` may have leading axes, to try several actions."""
        before, cooldown_logits = state.move_ages, 0
        state, belief = self.core(state, observation, first)
        if self.has_cooldowns:
            ages = move_ages(before, self.first_tokens, observation["boss_move"], first)
            state, cooldown_logits = state._replace(move_ages=ages[-1]), self.cooldowns(ages)
        out = self.heads(
            nn.relu(belief + self.action(jnp.asarray(pressed, jnp.float32)[..., None]))
        )
        return state, Prediction(
            hit=out[..., 0] + HIT_LOGIT,
            hit_ahead=out[..., 1] + HIT_LOGIT / 2,
            move_changes=out[..., 2] + CHANGE_LOGIT,
            next_move=out[..., 5 : 5 + self.move_count] + cooldown_logits,
            next_hero_state=out[..., 5 + self.move_count :],
            distance_change=out[..., 3] / 10,
            distance_spread=0.01 + jax.nn.softplus(out[..., 4]) / 10,
        )


def world_loss(predicted: Prediction, labels: Labels) -> Array:
    """Likelihoods with no class weights, so that each head's output is a probability."""
    binary, choice = (
        optax.sigmoid_binary_cross_entropy,
        optax.softmax_cross_entropy_with_integer_labels,
    )
    error = jnp.abs(predicted.distance_change - labels.distance_change)
    by_row = (
        4 * binary(predicted.hit, labels.hit)
        + 2 * binary(predicted.hit_ahead, labels.hit_ahead)
        + binary(predicted.move_changes, labels.move_changes)
        + 4 * labels.move_changes * choice(predicted.next_move, labels.next_move)
        + 0.3 * choice(predicted.next_hero_state, labels.next_hero_state)
        + 0.1 * (error / predicted.distance_spread + jnp.log(predicted.distance_spread))
    )
    return (by_row * labels.known).mean()
